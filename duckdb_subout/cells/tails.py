"""How far out a number is, whatever the rest of its row says."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.rows import HUGE

# Of the values on one side of the median. The lighter tail counts: a small segment makes the first
# look heavy, and wrong values the second.
_SHARES = 0.2, 0.04
_ROWS = 8  # the fewest in a tail; as many again are assumed to have a log-normal's
_NORMAL = 0.25  # the mean excess that a normal tail shows at that depth; none is taken as lighter
# A column ends at a cliff, as a scale does, if its last value is under 1.3 times as far out as its
# outer 5% start. A normal tail goes twice as far.
_CLIFF_SHARE, _CLIFF_REACH, _CLIFF_ROWS, _CLIFF = 0.05, 1.3, 200, 0.05
_WILD = 0.05  # the share of wrong values that are taken to lie far out
_SIGN = np.log(100)  # more for a negative value beyond a cliff that is not below 0
_SKEW = 1.5  # a column that reaches so much further up than down has such a cliff at 0
_WORTH_A_LOOK = 0.02  # the share of a column that a tail is expected to have beyond a value


@dataclass(frozen=True)
class Tails:
    """A Pareto tail on each side, with its exponent averaged over all that the sample allows."""

    median: float
    # Below and above: the distance at which it starts; the share of values beyond that; the mean
    # logarithm of how many times as far out they are; the rows that showed it; and `_SIGN` or 0.
    sides: np.ndarray

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """The values between which too little evidence is found to be worth a look."""
        start, share, excess, rows, _ = self.sides.T
        depth = np.log(np.maximum(share / _WORTH_A_LOOK, 1))
        return self.median + start * np.exp(rows * excess * np.expm1(depth / rows)) * [-1, 1]

    def evidence(self, values: np.ndarray) -> np.ndarray:
        found, (low, high) = np.zeros(len(values), np.float32), self._ordinary
        places = np.flatnonzero((values < low) | (values > high))
        distance = values[places].clip(-HUGE, HUGE) - self.median
        start, share, excess, rows, sign = self.sides.T[:, (distance > 0).astype(int)]
        depth = rows * np.log1p(np.log(np.abs(distance) / start) / (rows * excess))
        found[places] = np.logaddexp(0, depth + np.log(_WILD / share)) + sign * (values[places] < 0)
        return found


def _slope(distances: np.ndarray, total: int) -> list[float]:
    """From the rising distances of the values on one side of the median."""
    found: list[list[float]] = []
    for share in _SHARES:
        count = max(int(share * len(distances)), _ROWS)
        if len(distances) > count and (not found or count > 2 * _ROWS):
            start, rows = distances[-count - 1], count + _ROWS
            excess = np.log(distances[-count // 2] / start) / np.log(2)  # by the median
            excess = (count * excess + _ROWS * 2 * _NORMAL) / rows
            found.append([start, count / total, max(excess, _NORMAL), rows, 0])
    return min(found, key=lambda tail: tail[2], default=[])


def _cliff(distances: np.ndarray, total: int, step: float, to_zero: float) -> list[float]:
    """The end is the last value that no wide gap parts from the bulk."""
    count = int(_CLIFF_SHARE * total)
    if total < _CLIFF_ROWS or len(distances) < count:
        return []
    outer = distances[-count:]
    gap = max(outer[-count // 5] - outer[0], step) * 1.001
    parted = np.flatnonzero(np.diff(outer[-count // 5 :], append=np.inf) > gap)[0]
    end = outer[-count // 5 :][parted]
    if end > _CLIFF_REACH * outer[0]:
        return []
    is_positive = end <= to_zero
    start = min(end + 1.5 * gap, to_zero if is_positive else np.inf)
    return [start, 1 / total, _CLIFF, 2 * _ROWS, _SIGN * is_positive]


def learn(ordered: np.ndarray, median: float, step: float) -> Tails | None:
    """From a sample in order. A side with too few values is judged by the distances on both."""
    n = len(ordered)
    sides = (median - ordered[ordered < median])[::-1], ordered[ordered > median] - median
    found = [
        (_cliff(side, n, step, to_zero) if median else []) or _slope(side, n)
        for side, to_zero in zip(sides, (median, -1), strict=True)
    ]
    low, high = ordered[[n // 20, -1 - n // 20]]
    is_amount = median >= 0 and high - median > _SKEW * (median - low)
    if n >= _CLIFF_ROWS and is_amount and ordered[1 + n // 500] >= 0 and not any(found[0][4:]):
        found[0] = [median or (step or high / 1000) / 2, 1 / n, _CLIFF, 2 * _ROWS, _SIGN]
    if not all(found):
        both = _slope(np.sort(np.concatenate(sides)), n)
        if not both and median and n > 4 * _ROWS:  # nearly constant: only its size gives a scale
            both = [abs(median), (sum(map(len, sides)) + 1) / n, _NORMAL, 2 * _ROWS, 0]
        found = [own or both for own in found]
    return Tails(median, np.array(found, float)) if all(found) else None
