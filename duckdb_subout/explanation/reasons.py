"""Reasons: the evidence that set a row's score, in the user's names and units.

Every count in one is of the rows of its group, in ranges that it states.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, NUMBER
from ..features.feature import REPEATS, Feature
from ..ranking.ranker import EXTREME, IN_CLUMP, ISOLATED, Ranker
from . import voids
from .cells import listed
from .grids import Axis, Grids

_RARE = 0.1  # of the rows have a value, or one further out, that is worth a count
_GAP, _GAP_BINS = 0.01, 2  # the same for one between others, with so many bins on each side
_MOST = 0.05  # on each side lie outside what most rows have
_FEW = 5  # rows; a value that no more have needs no other to be unusual
_STATED = 3  # values of an isolated row
_SHORT = 12  # characters of a number that is shown in full
_ORDINARY = 1.0  # the score of one sound row in ten


def _number(feature: Feature, value: float, in_full: bool = False) -> str:
    if feature.kind == NUMBER and not feature.origin:
        text = f"{value}" if feature.is_year else f"{value:,}"
        if in_full or (len(text) <= _SHORT and "e" not in text):
            return text.removesuffix(".0")
    return feature.text(value)


def _range(feature: Feature, axis: Axis, start: int, stop: int) -> str:
    """The values in some bins."""
    if feature.kind == CATEGORY:
        return feature.labels[int(axis.edges[start])]
    low, high = (
        _number(feature, float(axis.edges[k % len(axis.edges)]), True)
        for k in (start - 1, stop - 1)
    )
    if stop > len(axis.edges):
        return f"{low} or more" if start else "not blank"
    return f"{low} to under {high}" if start else f"under {high}"


class _Fact(NamedTuple):
    rows: int
    what: str  # they have

    def text(self, among: str) -> str:
        count = f"{self.rows:,}" if self.rows else "none"
        return f"{count}{among} {'has' if self.rows < 2 else 'have'} {self.what}"


class _Column:
    """What there is to say of one feature's values by themselves."""

    def __init__(self, feature: Feature, axis: Axis, counts: np.ndarray) -> None:
        self.feature, self.axis, self.edges = feature, axis, axis.edges.tolist()
        self.sums: list[int] = [0, *counts[:-1].cumsum().tolist()]
        self._facts: dict[int, _Fact | None] = {}

    def _between(self, start: int, stop: int) -> _Fact:
        return _Fact(
            self.sums[stop] - self.sums[start], _range(self.feature, self.axis, start, stop)
        )

    def _of_bin(self, own: int) -> _Fact | None:
        sums, last = self.sums, len(self.edges) + 1
        if self.feature.kind == CATEGORY:
            rows = sums[own + 1] - sums[own]
            is_rare = rows <= min(_RARE, 1 / (2 * last)) * sums[-1] or rows <= _GAP * sums[-1]
            return _Fact(rows, "it") if is_rare else None
        start, stop = (0, own + 1) if sums[own + 1] < sums[-1] - sums[own] else (own, last)
        if sums[stop] - sums[start] <= max(_RARE * sums[-1], 1):
            return self._between(start, stop)
        start, stop = max(own - _GAP_BINS, 0), min(own + _GAP_BINS + 1, last)
        return self._between(start, stop) if sums[stop] - sums[start] <= _GAP * sums[-1] else None

    def fact(self, value: float) -> _Fact | None:
        """If the value is rare."""
        own = place_of(self.feature, self.edges, value)
        if own not in self._facts:
            self._facts[own] = self._of_bin(own)
        return self._facts[own]

    def most(self) -> str:
        start = bisect_right(self.sums, _MOST * self.sums[-1]) - 1
        stop = bisect_right(self.sums, (1 - _MOST) * self.sums[-1])
        return self._between(start, min(stop, len(self.edges) + 1)).what.replace(" to under", " to")


def place_of(feature: Feature, edges: Sequence[float], value: float) -> int:
    """A value's bin on an axis."""
    own = bisect_right(edges, value)
    if feature.kind == CATEGORY:
        return own - 1 if own and edges[own - 1] == value else len(edges)
    return own


class Row(NamedTuple):
    """As `Scores` has it, with the row's values and a way to spell a new category."""

    score: float
    cause: int
    named: list[int]
    values: np.ndarray
    label: Callable[[int], str]


@dataclass(frozen=True)
class Wording:
    """For the rows of one group."""

    ranker: Ranker
    grids: Grids
    counted: str  # what its rows are called
    _columns: dict[int, _Column] = field(default_factory=dict)

    @cached_property
    def _identifiers(self) -> list[int]:
        return [j for j, feature in enumerate(self.grids.features) if feature.part == REPEATS]

    def _column(self, j: int) -> _Column:
        if j not in self._columns:
            (axis,), counts = self.grids.grid([j])
            self._columns[j] = _Column(self.grids.features[j], axis, counts)
        return self._columns[j]

    def _value(self, j: int, row: Row) -> str:
        feature, value = self.grids.features[j], float(row.values[j])
        if feature.kind != CATEGORY:
            return f"{feature.name} {_number(feature, value)}"
        is_known = value < len(feature.labels)
        return f"{feature.name} {feature.labels[int(value)] if is_known else row.label(j)}"

    def _of_all(self) -> str:
        return f" of {self.grids.rows:,} {self.counted}"

    def _extreme(self, row: Row) -> str:
        j, column = row.named[0], self._column(row.named[0])
        for feature, value, rows, _ in self.ranker.extremes.placeholders.tolist():
            if (feature, value) == (j, row.values[j]):
                count = _Fact(int(rows), "it").text(self._of_all())
                return f"{self._value(j, row)} looks like a placeholder: {count}"
        fact = column.fact(float(row.values[j]))
        count = f"; {fact.text(self._of_all())}" if fact else ""
        return f"{self._value(j, row)}, where most have {column.most()}{count}"

    def _void(self, row: Row, named: list[int]) -> str:
        """Nothing if no count tells."""
        features, subspaces = self.grids.features, self.ranker.subspace_features
        if (grid := self.grids.any_grid(named, subspaces)) is None:
            return ""
        own = [features[axis.feature] for axis in grid.axes]
        cell = [
            place_of(f, a.edges.tolist(), row.values[a.feature])
            for f, a in zip(own, grid.axes, strict=True)
        ]
        is_category = [feature.kind == CATEGORY for feature in own]
        if any(
            c and k == len(a.edges) for c, k, a in zip(is_category, cell, grid.axes, strict=True)
        ):
            return ""
        axes = [axis.feature for axis in grid.axes]
        void = voids.find(
            grid.counts, cell, is_category, [axes.index(j) for j in named if j in axes]
        )
        if void is None:
            return ""
        ranges = [
            f"{feature.name} {_range(feature, axis, bins.start, bins.stop)}"
            if bins.stop < size
            else ""
            for feature, axis, bins, size in zip(
                own, grid.axes, void.box, grid.counts.shape, strict=True
            )
        ]
        fact = _Fact(void.rows, ranges.pop(void.target))
        among = f" of {void.among:,} {self.counted} with {listed([own for own in ranges if own])}"
        return f"{fact.text(among)}, against {void.overall:,} of all {self.grids.rows:,}"

    def _repeats(self, row: Row) -> str:
        shared = ((self.grids.features[j].column, row.values[j]) for j in self._identifiers)
        words = [f"{rows:,.0f} rows have its {name}" for name, rows in shared if rows > 1]
        return f"; {listed(words)}" if words else ""

    def _together(self, row: Row, in_detail: bool) -> str:
        named = row.named[: _STATED - (not in_detail)] if row.cause == ISOLATED else row.named
        facts = [self._column(j).fact(float(row.values[j])) for j in named]
        words, among = [self._value(j, row) for j in named], self._of_all()
        is_plain = not facts[0] or (row.cause != ISOLATED and facts[0].rows > _FEW)
        if len(named) > 1 and in_detail and is_plain and (void := self._void(row, named)):
            return f"{words[0]} with {listed(words[1:])}: {void}"
        for k, fact in enumerate(facts):
            if fact:
                words[k], among = f"{words[k]} ({fact.text(among)})", ""
        text = f"{words[0]} with {listed(words[1:])}" if len(words) > 1 else words[0]
        if row.score < _ORDINARY:
            return f"nothing stands out; least usual is {text}"
        if not among:
            return text
        return text + (
            ", a rare combination" if len(named) > 1 else ", which is unusual with its other values"
        )

    def evidence(self, row: Row, in_detail: bool) -> str:
        """Of any kind but a contradiction. Counts of several columns come only `in_detail`."""
        if row.cause == EXTREME:
            return self._extreme(row)
        return self._together(row, in_detail) + (
            self._repeats(row) if row.cause == ISOLATED else ""
        )

    def company(self, by: int, row: Row) -> str:
        """Why a row's score is lower than its evidence alone would make it."""
        if by == IN_CLUMP:
            return "; other rows are much like it"
        feature = self.grids.features[by]
        if feature.part == REPEATS:
            return ""
        usual = next(own.usual for own in self.ranker.segments if own.feature == by)
        kind = (
            f"{feature.name} other than {_number(feature, usual)}"
            if usual == usual
            else self._value(by, row)
        )
        return f"; most rows with {kind} are unusual"
