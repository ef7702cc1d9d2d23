"""What a model says of a table's rows: flags, ranks, reasons and explanations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..clustering.model import NO_CLUSTER
from ..explanation.reasons import Facts
from ..explanation.verdicts import NO_MODEL, Verdicts
from ..features import scaling
from ..features.columns import CATEGORY
from ..kernels.mixtures import MAX_NAMED
from ..ranking import ranker
from ..ranking.known_cases import NOTABLE
from ..runtime import tasks
from .model import Model
from .partitions import split

_EXPLAINED_PERCENT, _EXPLAINED_RANKS = 5, 100  # of the highest scores get a reason, as outliers do
_REASONS_A_TASK = 4096
_NO_TEXT = pa.array([], pa.large_string())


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
class Evidence:
    model: Model
    values: np.ndarray
    verdicts: Verdicts
    group: np.ndarray  # that gave each row its verdict
    counted: np.ndarray  # sorted `row * groups + group` of rows that count themselves as similar
    unseen: Callable[[int, int], str] = _no_label

    def _by_group(self, rows: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """For each group, the places in `rows` of those that it judged."""
        if len(self.model.groups) == 1:
            return [(0, np.arange(len(rows)))]
        present, codes = np.unique(self.group[rows], return_inverse=True)
        return list(zip(present.tolist(), split(codes, len(present)), strict=True))

    def flagged(self) -> np.ndarray:
        flagged = self.verdicts.cluster == NO_CLUSTER
        return flagged & ~self.model.is_peerless[self.group] if self.model.peers else flagged

    def cluster_ids(self, rows: np.ndarray | slice) -> np.ndarray:
        cluster = self.verdicts.cluster[rows]
        return np.where(cluster >= 0, cluster + self.model.first_cluster[self.group[rows]], cluster)

    def ranks(self) -> np.ndarray:
        """Rows with no score come last."""
        return ranker.ranks(np.where(self.verdicts.is_scored, self.verdicts.score, -np.inf))

    def _write(self, rows: np.ndarray, flagged: np.ndarray) -> pa.Array:
        model, group = self.model, self.group[rows]
        verdicts, values = self.verdicts.take(rows), self.values.take(rows, axis=1)
        counts = np.empty((len(rows), 2 + MAX_NAMED), np.int64)
        for g, own in self._by_group(rows):
            points = scaling.apply(values.take(own, axis=1), model.rankers[g].scales)
            counts[own] = model.rankers[g].count_similar(points, verdicts.named[own])
        if len(self.counted):
            codes = rows * len(model.groups) + group
            counts[:, 0] -= (
                self.counted.take(np.searchsorted(self.counted, codes), mode="clip") == codes
            )
        cluster = self.cluster_ids(rows)
        if model.peers:
            cluster = np.minimum(cluster, np.where(model.is_peerless[group], NO_CLUSTER, 0))
        facts = Facts(
            verdicts._replace(cluster=cluster),
            values,
            counts,
            group,
            flagged[rows],
            lambda j, place: self.unseen(j, int(rows[place])),
        )
        return model.wording.write(facts)

    def reasons(self, percentile: np.ndarray, rank: np.ndarray | None = None) -> pa.Array:
        """A sentence for the rows that someone will ask about, and NULL for the rest."""
        verdicts, flagged = self.verdicts, self.flagged()
        wanted = (verdicts.cluster < 0) | (percentile >= 100 - _EXPLAINED_PERCENT)
        if rank is not None:
            wanted |= rank <= _EXPLAINED_RANKS
        if self.model.options["known"]:
            wanted |= np.abs(verdicts.score - verdicts.unsteered) >= NOTABLE
        if self.model.peers:
            wanted |= self.model.is_peerless[self.group]
        rows = np.flatnonzero(wanted)
        if len(self.model.groups) > 1:
            rows = rows[np.argsort(self.group[rows], kind="stable")]
        parts = [rows[k : k + _REASONS_A_TASK] for k in range(0, len(rows), _REASONS_A_TASK)]
        written = tasks.each(lambda part: self._write(part, flagged), parts)
        return _scattered(pa.concat_arrays([_NO_TEXT, *written]), rows, wanted)

    def explanations(self, rows: np.ndarray, expected: np.ndarray) -> list[list[dict]]:
        """For each row, an entry per feature, the largest contribution first."""
        found: list[list[dict]] = [[] for _ in rows]
        for group, places in self._by_group(rows):
            places = places[self.verdicts.cluster[rows[places]] != NO_MODEL]
            values = self.values.take(rows[places], axis=1)
            shares = self.model.rankers[group].contributions(values)
            for k, place in enumerate(places):
                tasks.checkpoint()
                named = self.verdicts.named[rows[place]].tolist()
                for j in np.argsort(-shares[:, k], kind="stable").tolist():
                    entry = self._entry(j, int(rows[place]), float(expected[j, place]))
                    found[place].append(
                        entry | {"contribution": float(shares[j, k]), "in_subspace": j in named}
                    )
        return found

    def _entry(self, j: int, row: int, expected: float) -> dict:
        feature, value = self.model.features[j], float(self.values[j, row])
        unseen = feature.kind == CATEGORY and value >= len(feature.labels)
        return {
            "feature": feature.name,
            "value": self.unseen(j, row) if unseen else feature.exact_text(value),
            "expected": feature.exact_text(expected),
            "value_number": feature.as_number(value),
            "expected_number": feature.as_number(expected),
        }
