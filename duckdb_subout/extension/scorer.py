"""Judging new rows by a stored model, one batch at a time."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..errors import SuboutError
from ..features import keys
from ..features.feature import CATEGORY, Column, texts, whole
from ..features.reasons import NO_MODEL
from ..mining import groups, scaling
from ..mining.model import Verdicts
from .answers import one_each, packed
from .baseline import NO_PEERS, Baseline
from .judgement import Judgement, name_lists
from .schemas import require_free_names
from .study import Links, arrange, partitions_of

Columns = Mapping[str, Column]


def _needed(columns: Columns, names: list[str], role: str) -> list[Column]:
    spelling = {name.lower(): name for name in columns}
    if not all(name.lower() in spelling for name in names):
        declared.resolve(names, columns, role)
    return [columns[spelling[name.lower()]] for name in names]


def _read(baseline: Baseline, columns: Columns) -> tuple[list[Column], np.ndarray, list[Column]]:
    """The columns of the features, their values, and the partition columns."""
    role = "the model needs a column that is missing"
    sources = _needed(columns, [feature.column for feature in baseline.features], role)
    values = np.empty((len(sources), len(sources[0])))
    for feature, column, out in zip(baseline.features, sources, values, strict=True):
        feature.read(column, out)
    return sources, values, _needed(columns, baseline.options["partition_by"], role)


def _place_objects(baseline: Baseline, meta: Columns, id: list[str]) -> Links:
    """Put each object into every stored peer group that reaches its meta row."""
    key = _needed(meta, id, "meta_id")
    keys.require_unique(
        dict(zip(id, key, strict=True)), id, "meta_id", "It needs one row per object"
    )
    _, values, by = _read(baseline, meta)
    n = values.shape[1]
    members = [np.empty(0, int)] * (baseline.first_cluster[-1] - 1)
    for name, rows in arrange(partitions_of(by, n), np.arange(n), np.full(n, NO_PEERS)).items():
        if (group := baseline.group_of.get(name)) is not None:
            model = baseline.models[group]
            points = scaling.apply(values.take(rows, axis=1), model.terms)
            for c, region in enumerate(model.regions, baseline.first_cluster[group] - 1):
                members[c] = rows[region.holds(points, model.min_dims)]
    return Links.of(key, members)


class Scorer:
    def __init__(
        self, baseline: Baseline, meta: Columns | None, arguments: Mapping[str, Any]
    ) -> None:
        self.baseline, self.links, peers = baseline, None, baseline.peers
        self.id = declared.column_names("id", arguments.get("id"))
        self._partition_names = {name.lower() for name in baseline.options["partition_by"]}
        declared.resolve(
            declared.column_names("partition_by", arguments.get("partition_by")),
            baseline.options["partition_by"],
            "partition_by (of the model)",
        )
        self.names = pa.array([feature.name for feature in baseline.features])
        sizes = [len(f.labels) if f.kind == CATEGORY else np.inf for f in baseline.features]
        self._sizes = np.array(sizes)[:, None]
        self._categories = np.flatnonzero(np.isfinite(sizes))
        if (peers is None) != (meta is None):
            raise SuboutError(
                "this model has peer groups; pass meta := 'table' to place rows in them"
                if peers
                else "this model has no peer groups; leave out meta, or fit it with meta := 'table'"
            )
        if peers is not None and meta is not None:
            id = declared.column_names("meta_id", arguments.get("meta_id")) or peers.id
            self.data_key = (
                declared.column_names("data_key", arguments.get("data_key")) or peers.data_key
            )
            if not len(id) == len(self.data_key) == len(peers.id):
                raise SuboutError(f"meta_id and data_key must each name {len(peers.id)} column(s)")
            self.links = _place_objects(peers.baseline, meta, id)

    def _groups(self, columns: Columns, by: list[Column], n: int) -> dict[int | None, np.ndarray]:
        """The rows that each stored group judges; under None, those that none can."""
        baseline, pairs = self.baseline, (np.arange(n), np.full(n, NO_PEERS))
        if self.links is not None:
            pairs = self.links.pairs(_needed(columns, self.data_key, "data_key"))
        found: dict[int | None, np.ndarray] = {}
        placed, waiting = np.zeros(n, bool), []
        for (partition, peer), rows in arrange(partitions_of(by, n), *pairs).items():
            if (group := baseline.group_of.get((partition, peer))) is not None and peer != NO_PEERS:
                found[group], placed[rows] = rows, True
            else:  # a peer group that had no rows when fitting is as good as none
                waiting.append((baseline.group_of.get((partition, NO_PEERS)), rows))
        for group, rows in waiting:
            rows = rows[~placed[rows]]
            found[group], placed[rows] = np.append(found.get(group, rows[:0]), rows), True
        return dict(sorted(found.items(), key=lambda item: item[0] or 0))

    def judge(self, columns: Columns) -> Judgement:
        baseline = self.baseline
        sources, values, by = _read(baseline, columns)
        n = values.shape[1]
        if by or self.links is not None:
            parts, judged = self._groups(columns, by, n), []
            for g, rows in parts.items():
                if g is None:
                    judged.append(Verdicts.blank(len(rows)))
                    judged[-1].cluster[:] = NO_MODEL
                else:
                    judged.append(baseline.models[g].judge(values.take(rows, axis=1)))
            verdicts, group = groups.combine(n, list(parts.values()), judged)
            group = np.array([g or 0 for g in parts])[group]
        else:
            verdicts, group = baseline.models[0].judge(values), np.zeros(n, np.int32)

        def unseen(j: int, row: int) -> str:
            return texts(whole(sources[j].slice(row, 1)))[0]

        return Judgement(baseline, values, verdicts, group, np.empty(0, int), unseen)

    def percentiles(self, scores: np.ndarray) -> np.ndarray:
        levels, shares = self.baseline.score_levels
        return np.interp(scores, levels, shares, left=0.0)

    def _listed(self, flags: np.ndarray, features: np.ndarray) -> pa.Array:
        if not flags.any():
            return pa.ListArray.from_arrays(np.zeros(flags.shape[1] + 1, np.int32), self.names[:0])
        rows, places = np.nonzero(flags.T)
        return name_lists(features[places], np.bincount(rows, minlength=flags.shape[1]), self.names)

    def score(self, columns: Columns) -> pa.Array:
        """The result for one batch. A key that repeats in another batch goes unnoticed."""
        if "__subout_nothing" in columns:
            raise SuboutError("name a source, such as 'customers' or 'customers.csv'")
        id = declared.resolve(self.id, columns, "id")
        by = [name for name in columns if name.lower() in self._partition_names]
        keys.require_unique(columns, id, "id", "Name columns that identify each row", by)
        require_free_names("score", id or columns)
        judged, everything, categories = self.judge(columns), slice(None), self._categories
        values = judged.values
        found = {
            **judged.columns(self.percentiles(judged.verdicts.score)),
            **judged.peer_columns(everything),
            "subspace": judged.subspaces(everything, self.names),
            "cluster_id": judged.cluster_ids(),
            "missing_features": self._listed(values != values, np.arange(len(values))),
            "unseen_features": self._listed(
                values[categories] >= self._sizes[categories], categories
            ),
        }
        return one_each(packed("score", found))
