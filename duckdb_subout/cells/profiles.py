"""What a column says of its own values: their precision, their tails, and its placeholders."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..features.columns import ABSOLUTE, CATEGORY, DAY, NUMBER
from ..kernels.rows import HUGE
from .verdict import LEAST

QUANTILES = 64
_LEVELS = np.linspace(0, 1, QUANTILES + 1)
_DECIMALS = 6  # a number that needs more is taken as not rounded
SINGLE = 2e-7  # the relative error of a number that was once a FLOAT
# Of the values on one side of the median. The lighter tail counts: a small segment makes the first
# look heavy, and wrong values the second.
_TAIL_SHARES = 0.2, 0.04
_TAIL_ROWS = 8  # the fewest in a tail; as many again are assumed to have a log-normal's
_LIGHTEST_TAIL = 0.25  # the Pareto exponent's inverse that a normal tail shows at that depth
_WILD = 0.05  # the share of wrong values that are taken to lie far out
_WORTH_A_LOOK = 0.02  # the share of a column that a tail is expected to have beyond a value
_REMOTE = 6  # times the range of all but the outer 3% on each side
_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_DAYS = ["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"]
_CONVENTIONAL = {NUMBER: np.array([0, -1, -9, -99.9, -999.9, 999.9, *_NINES, *np.negative(_NINES)])}
_CONVENTIONAL |= dict.fromkeys(ABSOLUTE, np.array(_DAYS, "datetime64[D]").astype(float) * DAY)
_GAP = 0.75  # between a placeholder and the nearest value, over that value's way from the median
_ZERO_SHARE = 0.05  # a zero that is more common means "none"
_SCALE_POINTS = 5  # with fewer other values, nothing shows that a placeholder is off the scale


@dataclass(frozen=True)
class Profile:
    typical: float  # the median, or the commonest category
    step: float = 0.0  # to which numbers are rounded, or 0
    quantiles: np.ndarray = field(default_factory=lambda: np.empty(0))  # none for a category
    # Below and above the median: the distance at which the tail starts, the share of values beyond
    # that, the mean logarithm of how many times as far out they are, and the rows that showed it.
    tails: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    placeholders: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # value and rows
    counts: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # categories, and rows

    @property
    def is_number(self) -> bool:
        return len(self.quantiles) > 0

    @property
    def is_amount(self) -> bool:
        """Whole numbers may as well be codes."""
        return self.is_number and self.step < 1

    @property
    def decimals(self) -> int:
        return max(0, round(-np.log10(self.step)))

    def rows_of(self, codes: np.ndarray) -> np.ndarray:
        """How many rows have each of some categories."""
        known, rows = np.append(self.counts, [[np.inf], [0]], axis=1)
        places = np.searchsorted(known[:-1], codes)
        return rows[places] * (known[places] == codes)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if not self.step:
            return values
        return np.round(np.round(values / self.step) * self.step, self.decimals) + 0.0

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """The values between which too little evidence is found to be worth a look."""
        start, share, excess, rows = self.tails.T
        depth = np.log(np.maximum(share / _WORTH_A_LOOK, 1))
        return self.typical + start * np.exp(rows * excess * np.expm1(depth / rows)) * [-1, 1]

    def wildness(self, values: np.ndarray) -> np.ndarray:
        """The evidence against values in a tail.

        The tail is Pareto's, with its exponent averaged over all that the sample allows.
        """
        found = np.zeros(len(values), np.float32)
        if not len(self.tails):
            return found
        low, high = self._ordinary
        places = np.flatnonzero((values < low) | (values > high))
        distance = values[places].clip(-HUGE, HUGE) - self.typical
        start, share, excess, rows = self.tails.T[:, (distance > 0).astype(int)]
        depth = rows * np.log1p(np.log(np.abs(distance) / start) / (rows * excess))
        found[places] = np.logaddexp(0, depth + np.log(_WILD / share))
        return found

    def is_remote(self, values: np.ndarray) -> np.ndarray:
        """Flags for values so far out that, right or wrong, they would sway any rule."""
        low, high = self.quantiles[[2, -3]] if self.is_number else (0, 0)
        reach = _REMOTE * (high - low) if low < self.typical < high else HUGE
        return (values < low - reach) | (values > high + reach) | (self.wildness(values) > LEAST)

    def is_placeholder(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values, self.placeholders[:, 0])

    def share_near(self, values: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The share of the column in a range of that width around each value."""
        ends = (np.interp(values + side * widths, self.quantiles, _LEVELS) for side in (0.5, -0.5))
        return np.subtract(*ends)


def without_placeholders(profiles: list[Profile], values: np.ndarray) -> np.ndarray:
    held = [j for j, profile in enumerate(profiles) if len(profile.placeholders)]
    values = values.copy() if held else values
    for j in held:
        values[j, profiles[j].is_placeholder(values[j])] = np.nan
    return values


def _step(values: np.ndarray, kind: str) -> float:
    """The coarsest round step that nearly all values are multiples of."""
    probes = values[:: len(values) // 256 + 1]
    steps = np.array([DAY, 60] * (kind != NUMBER) + [10.0**-k for k in range(_DECIMALS + 1)])
    slack = np.minimum(np.abs(probes) * SINGLE, steps[:, None] / 100)
    fits = np.abs(probes - np.round(probes / steps[:, None]) * steps[:, None]) <= slack
    found = np.flatnonzero(fits.mean(axis=1) >= 0.99)
    return float(steps[found[0]]) if len(found) else 0.0


def _tail(distances: np.ndarray, total: int) -> list[float]:
    """From the rising distances of the values on one side of the median."""
    found: list[list[float]] = []
    for share in _TAIL_SHARES:
        count = max(int(share * len(distances)), _TAIL_ROWS)
        if len(distances) > count and (not found or count > 2 * _TAIL_ROWS):
            start, rows = distances[-count - 1], count + _TAIL_ROWS
            excess = np.log(distances[-count // 2] / start) / np.log(2)  # by the median
            excess = (count * excess + _TAIL_ROWS * 2 * _LIGHTEST_TAIL) / rows
            found.append([start, count / total, max(excess, _LIGHTEST_TAIL), rows])
    return min(found, key=lambda tail: tail[2], default=[])


def _tails(ordered: np.ndarray, median: float) -> np.ndarray:
    """A side with too few values of its own is judged by the distances on both."""
    sides = (median - ordered[ordered < median])[::-1], ordered[ordered > median] - median
    found = [_tail(side, len(ordered)) for side in sides]
    if not all(found):
        both = _tail(np.sort(np.concatenate(sides)), len(ordered))
        found = [own or both for own in found]
    return np.array(found, float).reshape(-1, 4)


def _is_placeholder(value: float, count: int, rest: np.ndarray) -> bool:
    """Whether a conventional value stands apart from the `rest` of a sample, which is in order."""
    if np.count_nonzero(np.diff(rest)) + 1 < _SCALE_POINTS:
        return False
    median, place = rest[len(rest) // 2], int(np.searchsorted(rest, value))
    if min(place, len(rest) - place) > len(rest) // 100:
        return False
    inner = rest[place if value < median else place - 1]
    if value == -1 and place == 0 and inner >= 0 and median >= 2 * _SCALE_POINTS:
        # Among amounts that are never negative; but not as the thin end of a scale through 0.
        is_spike = count > 2 * np.count_nonzero(rest == 0)
        return bool(inner > 0 or is_spike or (rest % 1).any())
    return abs(value - inner) > _GAP * abs(inner - median) and abs(value - inner) > 1


def _placeholders(column: np.ndarray, ordered: np.ndarray, kind: str) -> list[tuple[float, int]]:
    if kind not in _CONVENTIONAL:
        return []
    conventional = _CONVENTIONAL[kind]
    counts = np.searchsorted(ordered, conventional, "right") - np.searchsorted(
        ordered, conventional
    )
    seen = (counts > 0) | (conventional == np.fmin.reduce(column))
    seen |= conventional == np.fmax.reduce(column)
    if kind == NUMBER:
        seen &= (conventional != 0) | (counts <= _ZERO_SHARE * len(ordered))
    if not seen.any():
        return []
    found, rest = [], ordered
    middle = np.median(np.unique(ordered))
    for k in sorted(np.flatnonzero(seen), key=lambda k: -abs(conventional[k] - middle)):
        value, others = conventional[k], rest[rest != conventional[k]]
        if not _is_placeholder(value, counts[k], others):
            continue
        if (rows := np.count_nonzero(column == value)) > 1:
            found.append((value, int(rows)))
            rest = others
    return found


def profile(column: np.ndarray, sample: np.ndarray, kind: str, is_exact: bool) -> Profile:
    """Of all a column's values, from a sample of them."""
    ordered = np.sort(sample[np.abs(sample) < HUGE])
    if kind == CATEGORY and len(known := column[column == column]):
        counts = np.bincount(known.astype(np.intp))
        present = np.flatnonzero(counts)
        return Profile(float(counts.argmax()), counts=np.array([present, counts[present]], float))
    if not len(ordered):
        return Profile(np.nan)
    placeholders = np.array(_placeholders(column, ordered, kind) if is_exact else [], float)
    if len(placeholders):
        ordered = ordered[~np.isin(ordered, placeholders[:, 0])]
    quantiles = ordered[np.round(_LEVELS * (len(ordered) - 1)).astype(int)]
    median = quantiles[QUANTILES // 2]
    step = (
        _step(np.append(ordered[(ordered != median) & (ordered != 0)], median), kind)
        if is_exact
        else 0.0
    )
    tails = _tails(ordered, median)
    return Profile(float(median), step, quantiles, tails, placeholders.reshape(-1, 2))
