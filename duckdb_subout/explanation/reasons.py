"""Reasons: the evidence that set a row's score, in the user's names and units.

Every count in one is of the rows of its group, in ranges that it states.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY
from ..features.feature import REPEATS
from ..ranking.chances import ORDINARY
from ..ranking.ranker import EXTREME, IN_CLUMP, ISOLATED, Ranker
from . import voids
from .cells import listed
from .grids import Axis, Grids
from .ranges import Bins, Counts, Fact, shown

_FEW = 5  # rows; a value that no more have needs no other to be unusual
_STATED = 2, 3  # values of an isolated row: in brief, and in detail


class Row(NamedTuple):
    """As `Scores` has it, with the row's values and a way to spell a new category."""

    score: float
    cause: int
    named: list[int]
    values: np.ndarray
    label: Callable[[int], str]


def _joined(words: list[str]) -> str:
    return f"{words[0]} with {listed(words[1:])}" if len(words) > 1 else words[0]


@dataclass(frozen=True)
class Wording:
    """For the rows of one group."""

    ranker: Ranker
    grids: Grids
    counted: str  # what its rows are called
    _counts: dict[int, Counts] = field(default_factory=dict)

    @cached_property
    def _identifiers(self) -> list[int]:
        return [j for j, feature in enumerate(self.grids.features) if feature.part == REPEATS]

    @cached_property
    def _of_all(self) -> str:
        return f" of {self.grids.rows:,} {self.counted}"

    def _bins(self, axis: Axis) -> Bins:
        return Bins(self.grids.features[axis.feature], axis.edges.tolist())

    def _counts_of(self, j: int) -> Counts:
        if j not in self._counts:
            (axis,), counts = self.grids.grid([j])
            self._counts[j] = Counts(self._bins(axis), counts)
        return self._counts[j]

    def _value(self, j: int, row: Row) -> str:
        feature, value = self.grids.features[j], float(row.values[j])
        is_new = feature.kind == CATEGORY and value >= len(feature.labels)
        return f"{feature.name} {row.label(j) if is_new else shown(feature, value)}"

    def _extreme(self, row: Row) -> str:
        j, counts = row.named[0], self._counts_of(row.named[0])
        for feature, value, rows, _ in self.ranker.extremes.placeholders.tolist():
            if (feature, value) == (j, row.values[j]):
                count = Fact(int(rows), "it").text(self._of_all)
                return f"{self._value(j, row)} looks like a placeholder: {count}"
        fact = counts.fact(float(row.values[j]))
        count = f"; {fact.text(self._of_all)}" if fact else ""
        return f"{self._value(j, row)}, where most have {counts.most()}{count}"

    def _void(self, row: Row, named: list[int]) -> str:
        """Nothing if no count tells."""
        if (grid := self.grids.any_grid(named, self.ranker.subspace_features)) is None:
            return ""
        axes, bins = [axis.feature for axis in grid.axes], list(map(self._bins, grid.axes))
        cell = [own.place(row.values[j]) for own, j in zip(bins, axes, strict=True)]
        is_category = [own.feature.kind == CATEGORY for own in bins]
        if any(is_category[k] and cell[k] == len(own.edges) for k, own in enumerate(bins)):
            return ""  # it has no bin of its own
        targets = [axes.index(j) for j in named if j in axes]
        if (void := voids.find(grid.counts, cell, is_category, targets)) is None:
            return ""
        ranges = {
            k: f"{bins[k].feature.name} {bins[k].words(own.start, own.stop)}"
            for k, own in enumerate(void.box)
            if own.stop < grid.counts.shape[k]
        }
        fact = Fact(void.rows, ranges.pop(void.target))
        among = f" of {void.among:,} {self.counted} with {listed(list(ranges.values()))}"
        return f"{fact.text(among)}, against {void.overall:,} of all {self.grids.rows:,}"

    def _together(self, row: Row, in_detail: bool) -> str:
        named = row.named[: _STATED[in_detail]] if row.cause == ISOLATED else row.named
        facts = [self._counts_of(j).fact(float(row.values[j])) for j in named]
        words, among = [self._value(j, row) for j in named], self._of_all
        is_common = not facts[0] or (row.cause != ISOLATED and facts[0].rows > _FEW)
        if len(named) > 1 and in_detail and is_common and (void := self._void(row, named)):
            return f"{_joined(words)}: {void}"
        for k, fact in enumerate(facts):
            if fact:
                words[k], among = f"{words[k]} ({fact.text(among)})", ""
        if row.score < ORDINARY:
            return f"nothing stands out; least usual is {_joined(words)}"
        if any(facts):
            return _joined(words)
        return f"{_joined(words)}{' with its other values' * (len(named) == 1)}, a rare combination"

    def _repeats(self, row: Row) -> str:
        shared = ((self.grids.features[j].column, row.values[j]) for j in self._identifiers)
        words = [f"{rows:,.0f} rows have its {name}" for name, rows in shared if rows > 1]
        return f"; {listed(words)}" if words else ""

    def evidence(self, row: Row, in_detail: bool) -> str:
        """Of any kind but a contradiction. Counts of several columns come only `in_detail`."""
        if row.cause == EXTREME:
            return self._extreme(row)
        text = self._together(row, in_detail)
        return text + self._repeats(row) if self._identifiers and row.cause == ISOLATED else text

    def company(self, by: int, row: Row) -> str:
        """Why a row's score is lower than its evidence alone would make it."""
        if by == IN_CLUMP:
            return "; other rows are much like it"
        if (feature := self.grids.features[by]).part == REPEATS:
            return ""
        if feature.kind == CATEGORY:
            return f"; many rows with {self._value(by, row)} are unusual"
        usual = next(own.usual for own in self.ranker.segments if own.feature == by)
        return f"; many rows with {feature.name} other than {shown(feature, usual)} are unusual"
