"""Numbers and dates that stand for a missing one, such as -999 and 1900-01-01."""

import numpy as np

from ..features.columns import ABSOLUTE, DAY, NUMBER

_NINES = [10.0**digits - 1 for digits in range(2, 11)]
_DAYS = ["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"]
CONVENTIONAL = {NUMBER: np.array([0, -1, -9, -99.9, -999.9, 999.9, *_NINES, *np.negative(_NINES)])}
CONVENTIONAL |= dict.fromkeys(ABSOLUTE, np.array(_DAYS, "datetime64[D]").astype(float) * DAY)
_GAP = 0.75  # between a placeholder and the nearest value, over that value's way from the median
_COMMON, _PRICE = 0.05, 999  # a value from 0 to that is meant, if so many rows have it
_SCALE_POINTS = 5  # with fewer other values, nothing shows that a placeholder is off the scale


def _stands_apart(value: float, count: int, rest: np.ndarray) -> bool:
    """From the `rest` of a sample, which is in order."""
    if (distinct := np.count_nonzero(np.diff(rest)) + 1) < _SCALE_POINTS:
        return False
    median, place = rest[len(rest) // 2], int(np.searchsorted(rest, value))
    if min(place, len(rest) - place) > len(rest) // 100:
        return False
    inner = rest[place if value < median else place - 1]
    is_amount = median >= 2 * _SCALE_POINTS or distinct > _SCALE_POINTS**2
    if value == -1 and place == 0 and inner >= 0 and is_amount:
        # Among amounts that are never negative; but not as the thin end of a scale through 0.
        is_spike = count > 2 * np.count_nonzero(rest == 0)
        return bool(inner > 0 or is_spike or (rest % 1).any())
    return abs(value - inner) > max(_GAP * abs(inner - median), 1)


def find(column: np.ndarray, ordered: np.ndarray, kind: str) -> np.ndarray:
    """Each placeholder of a column and its rows, with the help of a sample in order."""
    values, found = CONVENTIONAL.get(kind, np.empty(0)), []
    counts = np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values)
    seen = (counts > 0) | (values == np.fmin.reduce(column)) | (values == np.fmax.reduce(column))
    if kind == NUMBER:
        seen &= (values < 0) | (values > _PRICE) | (counts <= _COMMON * len(ordered))
    middle = np.median(np.unique(ordered)) if seen.any() else 0
    for k in sorted(np.flatnonzero(seen), key=lambda k: -abs(values[k] - middle)):
        rest = ordered[ordered != values[k]]
        if _stands_apart(values[k], counts[k], rest) and (rows := (column == values[k]).sum()) > 1:
            found.append((values[k], rows))
            ordered = rest
    return np.array(found, float).reshape(-1, 2)
