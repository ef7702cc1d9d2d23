"""Ranges of one feature's values in words, and how few rows have them."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, NUMBER
from ..features.feature import Feature

RARE = 0.1  # of the rows have a value, or one further out, that is worth a count
_GAP, _GAP_BINS = 0.01, 2  # the same for one between others, with so many bins on each side
MOST = 0.05  # on each side lie outside what most rows have
_SHORT = 12  # characters of a number that is shown in full
_SMALL = 1e5  # below which a DOUBLE holds all the decimals of those


def shown(feature: Feature, value: float, in_full: bool = False) -> str:
    """A count that rests on a number needs it `in_full`."""
    if feature.kind == NUMBER and not feature.origin:
        if (
            in_full
            and abs(value) < 1e38
            and value % 1
            and float(single := np.float32(value)) == value
        ):
            value = min(value, float(str(single)), key=lambda own: len(repr(own)))
        text = f"{value}" if feature.is_year else f"{value:,}"
        if in_full or (len(text) <= _SHORT and "e" not in text):
            return text.removesuffix(".0")
    return feature.text(value)


def all_shown(feature: Feature, values: np.ndarray) -> list[str]:
    """It spares writing out the numbers that have too many decimals to be shown in full."""
    small = values.clip(-_SMALL, _SMALL)
    pairs = zip(values.tolist(), (small.round(_SHORT - 2) != small).tolist(), strict=True)
    return [feature.text(value) if is_long else shown(feature, value) for value, is_long in pairs]


class Bins(NamedTuple):
    """A feature on an axis of a grid."""

    feature: Feature
    edges: Sequence[float]

    def places(self, values: np.ndarray) -> np.ndarray:
        own = np.searchsorted(self.edges, values, "right")
        if self.feature.kind != CATEGORY:
            return own
        return np.where(np.append(self.edges, np.nan)[own - 1] == values, own - 1, len(self.edges))

    def words(self, start: int, stop: int) -> str:
        """For the values in some of the bins."""
        feature, edges = self
        if feature.kind == CATEGORY:
            return feature.labels[int(edges[start])]
        low, high = (shown(feature, edges[(k - 1) % len(edges)], True) for k in (start, stop))
        if stop > len(edges):
            return f"{low} or more" if start else "not blank"
        return f"{low} to under {high}" if start else f"under {high}"


class Fact(NamedTuple):
    rows: int
    what: str  # they have

    def text(self, among: str) -> str:
        count = f"{self.rows:,}" if self.rows else "none"
        return f"{count}{among} {'has' if self.rows < 2 else 'have'} {self.what}"


class Counts:
    """What there is to say of one feature's values by themselves."""

    def __init__(self, bins: Bins, counts: np.ndarray) -> None:
        self.bins, self.last = bins, len(bins.edges) + 1
        self.sums: list[int] = [0, *counts[:-1].cumsum().tolist()]

    def _within(self, start: int, stop: int, share: float) -> Fact | None:
        rows = self.sums[stop] - self.sums[start]
        if rows > max(share * self.sums[-1], 1):
            return None
        return Fact(
            rows, "it" if self.bins.feature.kind == CATEGORY else self.bins.words(start, stop)
        )

    def fact(self, own: int) -> Fact | None:
        """If the values of that bin are rare."""
        sums, last = self.sums, self.last
        if self.bins.feature.kind == CATEGORY:  # under half of an even share
            return self._within(own, own + 1, max(min(RARE, 1 / (2 * last)), _GAP))
        tail = (0, own + 1) if sums[own + 1] < sums[-1] - sums[own] else (own, last)
        around = max(own - _GAP_BINS, 0), min(own + _GAP_BINS + 1, last)
        return self._within(*tail, RARE) or self._within(*around, _GAP)

    def most(self) -> str:
        start = bisect_right(self.sums, MOST * self.sums[-1]) - 1
        stop = bisect_right(self.sums, (1 - MOST) * self.sums[-1])
        if start == 0 and stop >= self.last:  # over 5% are at each end of the number line
            start = int(self.sums[1] < self.sums[-1] / 2)
            stop = self.last if start else 1
        return self.bins.words(min(start, self.last - 1), min(stop, self.last))
