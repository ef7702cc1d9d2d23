"""Everything that a run learnt: what `fit` stores and `score` needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..cells.fitting import Kept
from ..cells.model import CellModel
from ..clustering.model import ClusterModel
from ..explanation.reasons import Wording
from ..explanation.verdicts import NO_VALUES, TOO_FEW_ROWS, TOO_FEW_VALUES, Verdicts
from ..features.categories import Known
from ..features.feature import Feature
from ..features.selection import Treatment
from ..kernels.rows import rescale
from ..ranking.ranker import Ranker
from ..runtime import tasks
from .partitions import NO_PEERS, GroupKey


@dataclass(frozen=True)
class GroupModel:
    """What was learnt from one partition or peer group."""

    rows: int
    clusters: ClusterModel
    ranker: Ranker | None

    def judge(self, values: np.ndarray, primary: np.ndarray | None = None) -> Verdicts:
        """Judge `values[column, row]`. A search of these rows supplies their `primary` clusters."""
        verdicts, clusters, ranker = Verdicts.blank(values.shape[1]), self.clusters, self.ranker
        assert ranker is not None
        if clusters.rule is None:
            verdicts.cluster[:] = TOO_FEW_ROWS
            return verdicts
        shared = np.array_equal(clusters.scales, ranker.scales)

        def judge_chunk(span: tuple[int, int]) -> None:
            own, points = verdicts.take(slice(*span)), rescale(values, clusters.scales, *span)
            own.cluster[:] = clusters.primary(points) if primary is None else primary[slice(*span)]
            if np.isnan(points.min()):
                present = (points == points).sum(axis=0)
                own.cluster[present < clusters.min_dims] = TOO_FEW_VALUES
                own.cluster[present == 0] = NO_VALUES
            points = points if shared else rescale(values, ranker.scales, *span)
            own.score[:], own.unsteered[:] = ranker.score(points, own.named)

        tasks.each(judge_chunk, tasks.chunks(values.shape[1], len(values)))
        return verdicts


@dataclass(frozen=True)
class Peers:
    """The meta universe, whose clusters are the peer groups."""

    meta: Model
    id: list[str]
    data_key: list[str]
    descriptions: list[str]
    sizes: list[int]


def openings(keys: list[GroupKey], peers: Peers | None) -> list[str]:
    """The words with which each group's reasons start."""
    if peers is None:
        return [""] * len(keys)
    return [
        "in no peer group, so compared with all rows: "
        if peer == NO_PEERS
        else f"among peers with {peers.descriptions[peer]}: "
        for _, peer in keys
    ]


@dataclass(frozen=True)
class Model:
    """`keys`, `groups` and `coverage` have an entry for each group of rows."""

    options: dict[str, Any]
    features: list[Feature]
    treatments: list[Treatment]
    keys: list[GroupKey]
    groups: list[GroupModel]
    peers: Peers | None
    coverage: list[float | None]
    percentiles: np.ndarray  # [0] rising scores, [1] the percentage of rows at or below each
    cells: list[CellModel | Kept] | None = None  # by group; only a stored model has them

    @cached_property
    def first_cluster(self) -> np.ndarray:
        """The `cluster_id` of each group's first cluster. Ids run on from group to group."""
        return np.cumsum([1, *(len(group.clusters.regions) for group in self.groups)])

    @cached_property
    def group_of(self) -> dict[GroupKey, int]:
        return {key: group for group, key in enumerate(self.keys)}

    @cached_property
    def partitions(self) -> Known:
        return Known(partition for partition, _ in self.keys)

    @cached_property
    def peer_groups(self) -> np.ndarray:
        return np.array([peer for _, peer in self.keys])

    @cached_property
    def is_peerless(self) -> np.ndarray:
        """The groups that stand in for objects with no peer group. They flag nothing."""
        return (self.peer_groups == NO_PEERS) & (self.peers is not None)

    @cached_property
    def rankers(self) -> list[Ranker]:
        return [group.ranker for group in self.groups if group.ranker is not None]

    @cached_property
    def wording(self) -> Wording:
        counted = np.array([ranker.reference_rows for ranker in self.rankers])
        return Wording(
            self.features,
            openings(self.keys, self.peers),
            np.array([ranker.usual_range for ranker in self.rankers]),
            counted,
            counted < np.array([group.rows for group in self.groups]),
        )
