"""The counts that reasons state. Each is of the rows of one group, in a range that it names."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from ..features.columns import CATEGORY
from ..ranking.ranker import Ranker
from ..runtime import tasks
from . import voids
from .cells import listed
from .grids import Axis, Grids
from .ranges import Bins, Counts, Fact


class Facts(NamedTuple):
    """For some values: how few rows have each, or -1 if many do; and that in words, without and
    with the number of all rows."""

    rows: np.ndarray
    brief: np.ndarray
    full: np.ndarray

    @staticmethod
    def none(shape: tuple[int, ...]) -> Facts:
        return Facts(np.full(shape, -1), np.full(shape, "", object), np.full(shape, "", object))

    @staticmethod
    def of(facts: Sequence[tuple[Fact | None, str]], places: np.ndarray) -> Facts:
        """From distinct facts, each with the words for all rows, and each value's place there."""
        found = Facts.none((len(facts),))
        for k, (fact, among) in enumerate(facts):
            if fact:
                found.rows[k], found.brief[k] = fact.rows, fact.text("")
                found.full[k] = fact.text(among)
        return Facts(*(own[places] for own in found))


class Census(Protocol):
    """What reasons ask about feature j of some `rows` of a table."""

    @property
    def is_cheap(self) -> bool:
        """Whether asking about a feature takes too little for a thread."""

    def facts(self, j: int, rows: np.ndarray) -> Facts: ...

    def placeholders(self, j: int, rows: np.ndarray) -> Facts: ...

    def most(self, j: int, rows: np.ndarray) -> np.ndarray:
        """The range that most rows have."""

    def usual(self, j: int) -> float:
        """The number that most rows have, where any other names a segment."""

    def voids(self, rows: np.ndarray, named: list[int]) -> np.ndarray:
        """For each, the count of those features that shows it to be in a void, if one does."""


@dataclass(frozen=True)
class GroupCensus:
    ranker: Ranker
    grids: Grids
    counted: str  # what its rows are called
    values: np.ndarray  # of the table that it is asked about

    @property
    def is_cheap(self) -> bool:
        return self.grids.values is None or self.grids.values.size < tasks.CHUNK_VALUES

    @property
    def _of_all(self) -> str:
        return f" of {self.grids.rows:,} {self.counted}"

    def _bins(self, axis: Axis) -> Bins:
        return Bins(self.grids.features[axis.feature], axis.edges.tolist())

    def _counts(self, j: int) -> Counts:
        (axis,), counts = self.grids.grid([j])
        return Counts(self._bins(axis), counts)

    def facts(self, j: int, rows: np.ndarray) -> Facts:
        counts = self._counts(j)
        bins, places = np.unique(counts.bins.places(self.values[j, rows]), return_inverse=True)
        return Facts.of([(counts.fact(own), self._of_all) for own in bins.tolist()], places)

    def placeholders(self, j: int, rows: np.ndarray) -> Facts:
        held, places = self.ranker.extremes.placeholders, np.zeros(len(rows), int)
        facts: list[tuple[Fact | None, str]] = [(None, "")]
        for _, value, count, _ in held[held[:, 0] == j].tolist():
            places[self.values[j, rows] == value] = len(facts)
            facts.append((Fact(int(count), "it"), self._of_all))
        return Facts.of(facts, places)

    def most(self, j: int, rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self._counts(j).most(), object)

    def usual(self, j: int) -> float:
        return next(own.usual for own in self.ranker.segments if own.feature == j)

    def voids(self, rows: np.ndarray, named: list[int]) -> np.ndarray:
        if (grid := self.grids.any_grid(named, self.ranker.subspace_features)) is None:
            return np.full(len(rows), "", object)
        axes, bins = [axis.feature for axis in grid.axes], list(map(self._bins, grid.axes))
        places = (
            own.places(self.values[j, rows]).tolist() for own, j in zip(bins, axes, strict=True)
        )
        targets = [axes.index(j) for j in named if j in axes]
        of_cell = cache(partial(self._void, grid.counts, bins, targets))
        return np.array(list(map(of_cell, zip(*places, strict=True))), object)

    def _void(
        self, counts: np.ndarray, bins: list[Bins], targets: list[int], cell: tuple[int, ...]
    ) -> str:
        tasks.checkpoint()
        is_category = [own.feature.kind == CATEGORY for own in bins]
        if any(is_category[k] and cell[k] == len(own.edges) for k, own in enumerate(bins)):
            return ""  # it has no bin of its own
        if (void := voids.find(counts, list(cell), is_category, targets)) is None:
            return ""
        ranges = {
            k: f"{bins[k].feature.name} {bins[k].words(own.start, own.stop)}"
            for k, own in enumerate(void.box)
            if own.stop < counts.shape[k]
        }
        fact = Fact(void.rows, ranges.pop(void.target))
        among = f" of {void.among:,} {self.counted} with {listed(list(ranges.values()))}"
        return f"{fact.text(among)}, against {void.overall:,} of all {self.grids.rows:,}"
