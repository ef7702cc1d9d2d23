"""Everything that a run learnt: what `fit` stores and `score` needs."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..cells.copies import Rows, rows_of
from ..cells.fitting import Kept
from ..cells.model import CellModel
from ..cells.sheet import Sheet
from ..clustering.model import ClusterModel
from ..explanation.census import Census, GroupCensus
from ..explanation.grids import Grids
from ..explanation.small_groups import StackCensus
from ..explanation.verdicts import TOO_FEW_ROWS, Verdicts, with_too_few
from ..features.categories import Known
from ..features.feature import Feature
from ..features.selection import Treatment
from ..history.model import History
from ..ranking import chances
from ..ranking.kept import KeptRows
from ..ranking.ranker import Ranker
from ..runtime import tasks
from .partitions import NO_PEERS, GroupKey
from .small_groups import Batch, arrange

_PERCENTILES = 500  # stored at even steps, and as many again toward the top
_SAMPLED = 1 << 20  # scores that stand for those of all rows


def placed(
    clusters: ClusterModel, values: np.ndarray, primary: np.ndarray | None, is_any: bool = False
) -> np.ndarray:
    """Each row's cluster, as `Verdicts` has it. A search of these very rows supplies their
    `primary` ones. If `is_any`, it only matters whether a row has one."""
    found, searched = np.empty(values.shape[1], np.int32), values[: len(clusters.scales)]

    def place(span: tuple[int, int]) -> None:
        own = found[at := slice(*span)]
        if primary is None:
            points = clusters.points(searched, *span)
            own[:] = clusters.territories.primary(points, clusters.min_dims, is_any)
        else:
            own[:] = primary[at]
        with_too_few(own, searched[:, at], clusters.min_dims)

    tasks.each(place, tasks.chunks(values.shape[1], len(searched)))
    return found


@dataclass(frozen=True)
class GroupModel:
    """What was learnt from one partition or peer group."""

    rows: int
    clusters: ClusterModel
    ranking: Ranker | KeptRows | None = None
    grids: Grids | None = None

    @property
    def ranker(self) -> Ranker:
        assert self.ranking is not None
        return self.ranking.fitted[0] if isinstance(self.ranking, KeptRows) else self.ranking

    def judge(self, sheet: Sheet, rows: Rows) -> Verdicts:
        if self.clusters.rule is None:
            return Verdicts.blank(rows_of(sheet.values[:1], rows).shape[1], TOO_FEW_ROWS)
        copies = sheet.copies(rows)
        scores, found = tasks.together(
            lambda: self.ranker.score(sheet, copies.among(rows)),
            lambda: placed(self.clusters, copies.values, None),
        )
        return Verdicts.of(found, scores).take(copies.numbers)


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
    threshold: float | None = None  # None under exact search
    # [0] rising scores, [1] the percentage of rows at or below each
    percentiles: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))
    cells: list[CellModel | Kept] | None = None  # by group; only a stored model has them
    history: History | None = None  # with `entity` or `time`
    batches: list[Batch] = field(default_factory=list)  # of the groups that are stacked

    @property
    def is_exact(self) -> bool:
        return self.groups[0].clusters.search == "exact"

    @cached_property
    def first_cluster(self) -> np.ndarray:
        """The `cluster_id` of each group's first cluster. Ids run on from group to group."""
        return np.cumsum([1, *(len(group.clusters.regions) for group in self.groups)])

    @cached_property
    def group_of(self) -> dict[GroupKey, int]:
        return {key: group for group, key in enumerate(self.keys)}

    @cached_property
    def units(self) -> tuple[np.ndarray, np.ndarray]:
        """What judges each group: itself, or a batch, which is numbered after all groups. And the
        group's place in that."""
        units, slots = np.arange(len(self.groups)), np.zeros(len(self.groups), int)
        for unit, batch in enumerate(self.batches, len(self.groups)):
            units[batch.groups], slots[batch.groups] = unit, np.arange(len(batch.groups))
        return units, slots

    def batch(self, unit: int) -> Batch | None:
        return self.batches[unit - len(self.groups)] if unit >= len(self.groups) else None

    def census(self, unit: int, sheet: Sheet, group: np.ndarray) -> Census:
        """For the rows of a sheet, each of which that `group` judges."""
        counted = "fitted rows" if sheet.is_new else "rows"
        if batch := self.batch(unit):
            return StackCensus(
                batch.shared, batch.stack, counted, sheet.values, group, self.units[1]
            )
        own = self.groups[unit]
        assert own.grids is not None
        counted = "sampled rows" if own.grids.rows < own.rows else counted
        return GroupCensus(own.ranker, own.grids, counted, sheet.values)

    def with_batches(self) -> Model:
        """From the rows that it keeps of the stacked groups."""
        kept = {
            g: own.ranking.values
            for g, own in enumerate(self.groups)
            if isinstance(own.ranking, KeptRows) and own.ranking.is_stacked
        }
        if not kept:
            return self
        values, sizes = np.hstack([*kept.values()]), np.array([v.shape[1] for v in kept.values()])
        return replace(self, batches=arrange(self.features, values, sizes, np.array([*kept]))[0])

    @cached_property
    def partitions(self) -> Known:
        return Known(partition for partition, _ in self.keys)

    @cached_property
    def peer_groups(self) -> np.ndarray:
        return np.array([peer for _, peer in self.keys])

    @cached_property
    def is_peerless(self) -> np.ndarray:
        """The groups that stand in for objects with no peer group. Exact search flags none."""
        return (self.peer_groups == NO_PEERS) & (self.peers is not None)

    def with_threshold(self, scores: np.ndarray, rows: int | None = None) -> Model:
        """From the scores of its rows, or of a sample of so many `rows`."""
        if self.is_exact:
            return self
        given = self.options["threshold"]
        return replace(self, threshold=chances.threshold(scores, rows) if given is None else given)

    def with_percentiles(self, scores: np.ndarray) -> Model:
        rising = np.sort(scores if len(scores) else [0.0])
        n = len(rising)
        places = np.append(np.linspace(1, n, _PERCENTILES), np.geomspace(1, n, _PERCENTILES))
        levels = np.unique(rising[n - places.round().astype(int)])
        shares = np.searchsorted(rising, levels, "right") * 100.0 / n
        return replace(self, percentiles=np.array([levels, shares]))

    def recalibrated(self) -> Model:
        """With the threshold and the percentiles that the rows that it keeps show."""
        kept = [(g.rows, g.ranking) for g in self.groups if isinstance(g.ranking, KeptRows)]
        if not kept:
            return self
        found = tasks.each(lambda own: own[1].fitted[1].score, kept)
        rows = sum(size for size, _ in kept)
        share = min(1, _SAMPLED / rows)  # of each group's rows, so that each counts by its size
        scores = [
            np.resize(own, max(round(size * share), 1))
            for own, (size, _) in zip(found, kept, strict=True)
        ]
        return self.with_threshold(np.concatenate(scores), rows).with_percentiles(
            np.concatenate(scores)
        )
