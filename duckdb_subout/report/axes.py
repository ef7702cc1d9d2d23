"""Where a feature's values are drawn, how they are labelled, and how far apart they count as."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, DATE, DAY, NUMBER
from ..features.feature import Feature
from .results import text_of

_LIMIT = 1e100  # anything beyond is drawn at the edge, like infinity
_LONG_TAIL = 8  # a top this many times further from the median than the bottom: logarithmic
_CATEGORIES = 10
_JITTER = 0.3
_PROBES = 1 << 14  # rows that give the percentiles
_TICKS = 5  # at most, which fit under the narrowest panel


class Placed(NamedTuple):
    positions: list[float | None]
    ticks: dict[float, str]  # none for plain numbers, which plotly labels itself


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        ticks = [float(f"{step}e{power}") for power in powers for step in steps]
        if len(ticks := [tick for tick in ticks if low <= tick <= high]) <= _TICKS:
            break
    return ticks[:: math.ceil(len(ticks) / _TICKS)] if len(ticks) > 1 else [low, high]


class Axis:
    """One feature, over some rows."""

    def __init__(self, feature: Feature, values: np.ndarray) -> None:
        self.feature, self.values = feature, values
        is_finite = (values > -_LIMIT) & (values < _LIMIT)
        finite = (
            values if is_finite.all() else values[is_finite] if is_finite.any() else np.zeros(1)
        )
        low, high, probes = finite.min(), finite.max(), finite[:: len(finite) // _PROBES + 1]
        usual_low, median, usual_high = np.percentile(probes, [1, 50, 99])
        long_tail = low > 0 and high > 10 * low and high - median > _LONG_TAIL * (median - low)
        self.is_log = bool(feature.kind == NUMBER and long_tail and not feature.origin)
        margin = (high - low) / 10 or 1
        self.edges = (low / 2, high * 2) if self.is_log else (low - margin, high + margin)
        self._middle = self._straight(np.array(median))
        usual = np.diff(self._straight(np.array([usual_low, usual_high])))[0]
        self.span = usual or np.diff(self._straight(np.array(self.edges)))[0] or 1.0

    def _straight(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(*self.edges)
        return np.log10(values) if self.is_log else values

    @cached_property
    @np.errstate(over="ignore")
    def _points(self) -> np.ndarray:
        return ((self._straight(self.values) - self._middle) / self.span).astype(np.float32)

    def gaps(self, row: int, rows: np.ndarray) -> np.ndarray:
        """Their squared distances from `row`. Another category is a whole usual range away."""
        if self.feature.kind == CATEGORY:
            return np.abs(np.sign(self.values[rows] - self.values[row]))
        return np.square(self._points[rows] - self._points[row])

    def within(self, row: int, gap: float) -> np.ndarray:
        """Flags for the rows that have at most such a squared distance, and perhaps a few more."""
        if self.feature.kind == CATEGORY:
            return (self.values == self.values[row]) | (gap >= 1)
        centre, reach = float(self._points[row]), 1.001 * math.sqrt(gap)
        return (self._points >= centre - reach) & (self._points <= centre + reach)

    def place(self, values: np.ndarray, exact: int) -> Placed:
        """Positions for `values`, of which the first `exact` are marked points, never jittered."""
        feature = self.feature
        if feature.kind == CATEGORY:
            return self._place_categories(values, exact)
        drawn = values.clip(*self.edges)
        low, high = float(np.fmin.reduce(drawn)), float(np.fmax.reduce(drawn))
        if self.is_log:
            positions = [float(f"{v:.5g}") if v == v else None for v in drawn.tolist()]
            ticks = _log_ticks(low, high)
        else:
            digits = 4 - math.floor(math.log10(self.span))
            positions = [round(v, digits) if v == v else None for v in drawn.tolist()]
            ticks = (
                [] if feature.kind == NUMBER and not feature.origin else self._time_ticks(low, high)
            )
        return Placed(
            positions, {tick: text_of(feature, tick).removesuffix(" 00:00:00") for tick in ticks}
        )

    def _time_ticks(self, low: float, high: float) -> list[float]:
        """Three, on whole days, hours or minutes if the range has room for that."""
        steps = [own for own in (DAY, 3600, 60) if high - low >= 4 * own]
        step = DAY if self.feature.kind == DATE else [*steps, 1][0]
        return (np.round((low + (high - low) * np.array([0.15, 0.5, 0.85])) / step) * step).tolist()

    def _place_categories(self, codes: np.ndarray, exact: int) -> Placed:
        present, counts = np.unique(codes[codes == codes], return_counts=True)
        marked = np.isin(present, codes[:exact])
        kept = np.sort(present[np.lexsort((-counts, ~marked))[:_CATEGORIES]]).tolist()
        ticks = {float(place): self.feature.text(code) for place, code in enumerate(kept)}
        if len(kept) < len(present):
            ticks[len(kept)] = "(others)"
        places = np.where(np.isin(codes, kept), np.searchsorted(kept, codes), len(kept))
        # Seeded by name, so that two category axes do not shake in step.
        shifts = jitter(len(codes), exact, self.feature.name)
        drawn = np.where(codes == codes, places + shifts, np.nan)
        return Placed([round(v, 2) if v == v else None for v in drawn.tolist()], ticks)


def jitter(count: int, exact: int, seed: str = "") -> np.ndarray:
    shifts = np.random.default_rng([0, *seed.encode()]).uniform(-_JITTER, _JITTER, count)
    shifts[:exact] = 0
    return shifts.round(2)
