"""Verdicts on rows, turned into the result columns of `outliers`, `score` and `explain`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..features.feature import CATEGORY, NUMBER
from ..features.reasons import NO_MODEL, Evidence
from ..kernels.views import MAX_NAMED
from ..mining import groups, tasks
from ..mining.model import EXPLAINED_SHARE, NO_CLUSTER, Verdicts
from ..mining.steering import NOTABLE
from .baseline import NO_PEERS, Baseline
from .study import Study

_REASONS_A_TASK = 4096
_NO_TEXT = pa.array([], pa.large_string())


def name_lists(columns: np.ndarray, counts: np.ndarray, names: pa.Array) -> pa.Array:
    """Lists of names, from their places in `names` end to end and each list's length."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return pa.LargeListArray.from_arrays(offsets, names.take(columns))


def _scattered(texts: pa.Array, rows: np.ndarray, wanted: np.ndarray) -> pa.Array:
    """`texts` at `rows`, which are the rows flagged as `wanted`, and NULL elsewhere."""
    if (rows[1:] < rows[:-1]).any():
        texts = texts.take(np.argsort(rows))
    _, ends, data = texts.buffers()
    offsets = np.frombuffer(ends, np.int64, len(texts) + 1)
    offsets = offsets.repeat(np.diff(np.flatnonzero(wanted), prepend=-1, append=len(wanted)))
    valid = pa.py_buffer(np.packbits(wanted, bitorder="little"))
    return pa.LargeStringArray.from_buffers(len(wanted), pa.py_buffer(offsets), data, valid)


def _no_label(feature: int, row: int) -> str:
    raise AssertionError("every category of the fitted rows has a label")


@dataclass(frozen=True)
class Judgement:
    baseline: Baseline
    values: np.ndarray
    verdicts: Verdicts
    group: np.ndarray  # that gave each row its verdict
    counted: np.ndarray  # see `Study.counted`
    unseen: Callable[[int, int], str] = _no_label

    @staticmethod
    def of(study: Study) -> Judgement:
        rows = [g.rows if g.judged is None else g.judged for g in study.groups]
        verdicts, group = groups.combine(study.values.shape[1], rows, study.verdicts)
        return Judgement(study.baseline, study.values, verdicts, group, study.counted())

    def _by_group(self, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """For each group, the places in `rows` of those that it judged."""
        if len(self.baseline.models) == 1:
            return [(0, np.arange(len(rows)))]
        present, codes = np.unique(self.group[rows], return_inverse=True)
        return list(zip(present.tolist(), groups.split(codes, len(present)), strict=True))

    def _flagged(self) -> np.ndarray:
        flagged = self.verdicts.cluster == NO_CLUSTER
        return flagged & ~self.baseline.is_peerless[self.group] if self.baseline.peers else flagged

    def _cluster_ids(self, rows: np.ndarray | slice) -> np.ndarray:
        cluster = self.verdicts.cluster[rows]
        return np.where(
            cluster >= 0, cluster + self.baseline.first_cluster[self.group[rows]], cluster
        )

    def _reasons(self, rows: np.ndarray, flagged: np.ndarray) -> pa.Array:
        baseline, group = self.baseline, self.group[rows]
        verdicts, values = self.verdicts.take(rows), self.values.take(rows, axis=1)
        counts = np.empty((len(rows), 2 + MAX_NAMED), np.int64)
        for g, own in self._by_group(rows):
            counts[own] = baseline.models[g].count_similar(
                values.take(own, axis=1), verdicts.named[own]
            )
        if len(self.counted):
            codes = rows * len(baseline.models) + group
            counts[:, 0] -= (
                self.counted.take(np.searchsorted(self.counted, codes), mode="clip") == codes
            )
        cluster = self._cluster_ids(rows)
        if baseline.peers:
            cluster = np.minimum(cluster, np.where(baseline.is_peerless[group], NO_CLUSTER, 0))
        evidence = Evidence(
            verdicts._replace(cluster=cluster),
            values,
            counts,
            group,
            flagged[rows],
            lambda j, place: self.unseen(j, int(rows[place])),
        )
        return baseline.wording.write(evidence)

    def columns(
        self, percentile: np.ndarray, rank: np.ndarray | None = None
    ) -> dict[str, pa.Array]:
        """The result columns that every function with verdicts shares."""
        verdicts, flagged = self.verdicts, self._flagged()
        unjudged = verdicts.cluster < NO_CLUSTER
        wanted = flagged | unjudged | (percentile >= 100 * (1 - EXPLAINED_SHARE))
        if rank is not None:
            wanted |= rank <= 100
        if self.baseline.options["known"]:
            wanted |= np.abs(verdicts.score - verdicts.unsteered) >= NOTABLE
        if self.baseline.peers:
            wanted |= self.baseline.is_peerless[self.group]
        rows = np.flatnonzero(wanted)
        if len(self.baseline.models) > 1:
            rows = rows[np.argsort(self.group[rows], kind="stable")]
        parts = [rows[k : k + _REASONS_A_TASK] for k in range(0, len(rows), _REASONS_A_TASK)]
        written = tasks.each(lambda part: self._reasons(part, flagged), parts)
        reasons = _scattered(pa.concat_arrays([_NO_TEXT, *written]), rows, wanted)
        return {
            "is_outlier": pa.array(flagged, mask=unjudged if unjudged.any() else None),
            "outlier_score": pa.array(verdicts.score),
            "outlier_percentile": pa.array(percentile),
            "reason": reasons,
            "unsteered_score": pa.array(verdicts.unsteered),
        }

    def subspaces(self, rows: np.ndarray | slice, names: pa.Array) -> pa.Array:
        named = self.verdicts.named[rows]
        used = named >= 0
        return name_lists(named[used], np.einsum("ij->i", used.view(np.int8)), names)

    def cluster_ids(self) -> pa.Array:
        ids = self._cluster_ids(slice(None))
        return pa.array(ids, mask=ids < 0)

    def peer_columns(self, rows: np.ndarray | slice) -> dict[str, pa.Array]:
        baseline, group = self.baseline, self.group[rows]
        if baseline.peers is None:
            nothing = pa.nulls(len(group), pa.int64())
            names = pa.nulls(len(group), pa.string())
            return {"peer_cluster_id": nothing, "peer_group": names, "peer_size": nothing}
        peer = np.array(baseline.peer_groups)[group]
        lone = (peer == NO_PEERS) | (self.verdicts.cluster[rows] == NO_MODEL)
        places = pa.array(peer, mask=lone)
        return {
            "peer_cluster_id": pa.array(peer + 1, mask=lone),
            "peer_group": pa.array(baseline.peers.descriptions, pa.string()).take(places),
            "peer_size": pa.array(baseline.peers.sizes, pa.int64()).take(places),
        }

    def explanations(self, rows: np.ndarray) -> list[list[dict]]:
        """For each row, an entry per feature, the largest contribution first."""
        found: list[list[dict]] = [[] for _ in rows]
        for group, places in self._by_group(rows):
            places = places[self.verdicts.cluster[rows[places]] != NO_MODEL]
            values = self.values.take(rows[places], axis=1)
            shares, expected = self.baseline.models[group].contributions(values)
            for k, place in enumerate(places):
                tasks.checkpoint()
                named = self.verdicts.named[rows[place]].tolist()
                for j in np.argsort(-shares[:, k], kind="stable").tolist():
                    entry = self._entry(j, int(rows[place]), float(expected[j, k]))
                    found[place].append(
                        entry | {"contribution": float(shares[j, k]), "in_subspace": j in named}
                    )
        return found

    def _entry(self, j: int, row: int, expected: float) -> dict:
        feature, value = self.baseline.features[j], float(self.values[j, row])
        is_category = feature.kind == CATEGORY
        if feature.kind == NUMBER:
            expected = float(f"{expected:.5g}")
        elif np.isfinite(expected):
            expected = round(expected)
        unseen = is_category and value >= len(feature.labels)
        return {
            "feature": feature.name,
            "value": self.unseen(j, row) if unseen else feature.exact_text(value),
            "expected": feature.exact_text(expected),
            "value_number": None if is_category or value != value else value,
            "expected_number": None if is_category else expected,
        }
