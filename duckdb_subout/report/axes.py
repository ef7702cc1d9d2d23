"""Where a feature's values are drawn, and how far apart they count as."""

import math
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, DATE, NUMBER
from ..features.feature import Feature

_LIMIT = 1e100  # anything beyond is drawn at the edge, like infinity
_LONG_TAIL = 8  # a top this many times further from the median than the bottom: logarithmic
_CATEGORIES = 12
_JITTER = 0.3


class Placed(NamedTuple):
    positions: list[float | None]
    ticks: dict[float, str]  # none for plain numbers, which plotly labels itself


class Axis:
    """One feature, over the rows of one partition."""

    def __init__(self, feature: Feature, values: np.ndarray) -> None:
        self.feature, self.values = feature, values
        finite = values[np.abs(values) < _LIMIT]
        finite = finite if len(finite) else np.zeros(1)
        low, usual_low, median, usual_high, high = np.percentile(finite, [0, 1, 50, 99, 100])
        long_tail = low > 0 and high > 10 * low and high - median > _LONG_TAIL * (median - low)
        self.is_log = bool(feature.kind == NUMBER and long_tail)
        margin = (high - low) / 10 or 1
        self.edges = (low / 2, high * 2) if self.is_log else (low - margin, high + margin)
        usual = np.diff(self._straight(np.array([usual_low, usual_high])))[0]
        self.span = usual or np.diff(self._straight(np.array(self.edges)))[0] or 1.0
        self.points = self._straight(values) / self.span

    def _straight(self, values: np.ndarray) -> np.ndarray:
        values = values.clip(*self.edges)
        return np.log10(values) if self.is_log else values

    def gaps(self, row: int) -> np.ndarray:
        """Each row's squared distance from `row`. Another category is a whole usual range away."""
        if self.feature.kind == CATEGORY:
            return np.where(np.isnan(self.values), np.nan, self.values != self.values[row])
        return (self.points - self.points[row]) ** 2

    def place(self, values: np.ndarray, exact: int) -> Placed:
        """Positions for `values`, of which the first `exact` are marked points, never jittered."""
        if self.feature.kind == CATEGORY:
            return self._place_categories(values, exact)
        drawn = values.clip(*self.edges)
        if self.is_log:
            return Placed([float(f"{v:.5g}") if v == v else None for v in drawn.tolist()], {})
        digits = 4 - math.floor(math.log10(self.span))
        positions = [round(v, digits) if v == v else None for v in drawn.tolist()]
        if self.feature.kind == NUMBER:
            return Placed(positions, {})
        step = 86_400 if self.feature.kind == DATE else 1
        ticks = (np.linspace(np.nanmin(drawn), np.nanmax(drawn), 4) / step).round() * step
        return Placed(positions, {tick: self.feature.text(tick) for tick in ticks.tolist()})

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
