"""Values that a wide gap parts from the rest of their column, however many rows have them.

In a Pareto tail, k times the logarithm of the ratio of the k-th largest value to the next is
exponential, with the same mean for any k. A gap is far beyond that.
"""

import numpy as np

from ..kernels.rows import HUGE

_MOST = 0.3  # of the rows; more are no exception
_WIDE = 2.0  # times as far from the median as the last value before it
_WIDE_IN_POWERS = 1.5  # the same toward 0, where distance is in powers of ten
_EVIDENCE = np.log(1e5)  # so that one sound table of a hundred columns in 500 has a gap
_LIGHTEST = 0.3  # the least mean of that exponential; a normal tail has about as much
_FLOOR = 0.25  # of the median: amounts that all lie above it have a gap down to 0
_TRIED = 20  # of the widest gaps
_WITNESSES, _LEVELS = 50, 5  # rows and distinct values inside the gap, which show its tail


def _beyond(falling: np.ndarray, rows: int, wide: float) -> int:
    """How many of the `falling` distances from the median lie beyond the widest gap."""
    most = max(min(int(_MOST * rows), len(falling) - _LEVELS), 0)
    found = np.flatnonzero(falling[:most] >= wide * falling[1 : most + 1])
    found = found[found > 0]  # one row alone is left to the ranking
    gaps = np.log(falling[found] / falling[found + 1])
    for k in np.argsort(-gaps, kind="stable")[:_TRIED].tolist():
        count = int(found[k]) + 1
        inner = falling[count:]
        tail = inner[: max(min(_WITNESSES + len(inner) // 10, len(inner) // 2), 2)]
        mean = max(float(np.log(tail[:-1] / tail[-1]).mean()), _LIGHTEST)
        # Ratios are large near the median too, and a mean from few rows may be too low.
        evidence = len(tail) * np.log1p(gaps[k] / (mean / count + 1 / len(inner)) / len(tail))
        if evidence >= _EVIDENCE and np.count_nonzero(np.diff(inner)) >= _LEVELS:
            return count
    return 0


def detached(values: np.ndarray) -> list[np.ndarray]:
    """The rows beyond a gap at the top, and those beyond one at the bottom, where there is one."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)].clip(-HUGE, HUGE)
    if not (n := len(ordered)):
        return []
    median, found = ordered[n // 2], []
    above = ordered[np.searchsorted(ordered, median, "right") :][::-1]
    below = ordered[: np.searchsorted(ordered, median)]
    if count := _beyond(above - median, n, _WIDE):
        found.append(np.flatnonzero(values >= above[count - 1]))
    if count := _beyond(median - below, n, _WIDE):
        found.append(np.flatnonzero(values <= below[count - 1]))
    small = below[np.searchsorted(below, 0, "right") :]
    is_floor = ordered[0] == 0 and len(np.unique(small)) > _LEVELS and small[0] > _FLOOR * median
    if is_floor and _LEVELS <= len(below) - len(small) <= _MOST * n and not count:
        found.append(np.flatnonzero(values == 0))
    if ordered[n // 100] >= 0 and (count := _beyond(np.log(median / small), n, _WIDE_IN_POWERS)):
        found.append(np.flatnonzero((values > 0) & (values <= small[count - 1])))
    return found
