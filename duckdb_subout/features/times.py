"""Times of day on a line: the day is cut open where few rows are, and not at midnight."""

from collections.abc import Sequence

import numpy as np

from .columns import DAY

_FEW = 50  # a quiet stretch may hold one row in so many, so that a stray time does not end it


def _quietest(times: np.ndarray) -> float:
    """The middle of the longest stretch of the day that few of the times fall in."""
    ordered = np.sort(times[times == times] % DAY)
    ahead = np.append(ordered, ordered + DAY)[len(ordered) // _FEW + 1 :][: len(ordered)]
    return float((ordered + ahead)[(ahead - ordered).argmax()] / 2 % DAY) if len(ordered) else 0.0


def midnights_of(sample: np.ndarray, is_time: Sequence[bool] | np.ndarray) -> np.ndarray:
    """Where the day is cut in each time column of `sample[column, row]`; NaN for other columns."""
    found = np.full(len(sample), np.nan)
    for j in np.flatnonzero(is_time):
        found[j] = _quietest(sample[j])
    return found


def turned(values: np.ndarray, midnights: np.ndarray) -> np.ndarray:
    """`values[column, row]`, with each time counted from its column's cut."""
    columns = np.flatnonzero(midnights == midnights)
    if len(columns):
        values = values.copy()
        values[columns] = (values[columns] - midnights[columns, None]) % DAY
    return values
