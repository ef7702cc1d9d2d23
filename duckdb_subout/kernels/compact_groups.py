"""Growing a compact group of rows, and its subspace, from one seed row.

A column's window is the set of rows near the seed in that column, held as bits. Intersecting the
windows that overlap far more than independent columns would takes one step per column, so it
reaches a 60-dimensional cluster without visiting its projections.
"""

from __future__ import annotations

import numpy as np

from ..runtime.jit import ZERO, helper, kernel
from .simd import count_bits, first_bit
from .windows import keep_between

HALF_WIDTH = 0.06  # of a window at first, in units of the column's usual range
_STARTS = 12
_KEPT = 0.45


@helper
def _surprise(rows: np.ndarray, size: int, window: np.ndarray, share: float) -> float:
    """Log-likelihood ratio that `window`, with `share` of the table, favours these `size` rows."""
    both = 0
    for word in range(len(rows)):
        both += count_bits(rows[word] & window[word])
    if both <= size * share * 1.05:
        return 0.0
    rest = size - both + 1e-9
    return both * np.log(both / (size * share)) + rest * np.log(rest / (size * (1 - share)))


@helper
def _intersect(
    windows: np.ndarray,
    shares: np.ndarray,
    n: int,
    threshold: float,
    min_rows: int,
    rows: np.ndarray,
    chosen: np.ndarray,
    whole: bool,
) -> int:
    """Choose columns greedily, from the most surprising pair on. Returns the rows left.

    If `whole`, stop at the first group that holds together, and leave groups nested in it alone.
    """
    width = len(windows)
    best, column, ceiling = threshold, -1, 0.9
    for _ in range(_STARTS):  # pairs start at the fullest windows, where a cluster would be
        first = -1
        for j in range(width):
            chosen[j] = False
            if shares[j] < ceiling and (first < 0 or shares[j] > shares[first]):
                first = j
        if first < 0:
            break
        ceiling = shares[first]
        for j in range(width):
            gain = _surprise(windows[first], int(ceiling * n), windows[j], shares[j])
            if j != first and gain > best:
                best, column = gain, first
    size, settled = n, False
    for word in range(len(rows)):
        rows[word] = -1
    while column >= 0:
        kept = ZERO
        for word in range(len(rows)):
            kept += count_bits(rows[word] & windows[column, word])
        if whole and settled and kept < 0.72 * size:
            break
        chosen[column], settled, size = True, size < n and kept >= 0.8 * size, kept
        for word in range(len(rows)):
            rows[word] &= windows[column, word]
        best, column = threshold, -1
        for j in range(width if size >= min_rows else 0):
            gain = 0.0 if chosen[j] else _surprise(rows, size, windows[j], shares[j])
            if gain > best:
                best, column = gain, j
    return size if size < n else 0


@helper
def _prune(windows: np.ndarray, rows: np.ndarray, chosen: np.ndarray, twice: np.ndarray) -> int:
    """Drop columns in which the group is not concentrated. Returns the rows left.

    A window can be surprising and still cut an arbitrary slice from a group that is spread evenly
    there. So each must keep a good share of the rows that all the other windows select.
    """
    while True:
        size, columns = 0, 0
        for word in range(len(rows)):
            rows[word], twice[word] = -1, 0
        for j in range(len(windows)):
            columns += chosen[j]
            for word in range(len(rows) if chosen[j] else 0):
                twice[word] |= ~rows[word] & ~windows[j, word]
                rows[word] &= windows[j, word]
        if columns < 2:
            return 0
        for word in range(len(rows)):
            size += count_bits(rows[word])
        worst, most = -1, size * (1 / _KEPT - 1)
        for j in range(len(windows)):
            lost = 0
            for word in range(len(rows) if chosen[j] else 0):
                lost += count_bits(~windows[j, word] & ~twice[word])
            if lost > most:
                worst, most = j, lost
        if worst < 0:
            return size
        chosen[worst] = False


@helper
def _some_row(rows: np.ndarray, start: int) -> int:
    word = start % len(rows)
    while not rows[word]:
        word = (word + 1) % len(rows)
    return word * 64 + first_bit(rows[word])


@kernel
def grow(
    points: np.ndarray,
    n: int,
    seeds: np.ndarray,
    threshold: float,
    min_rows: int,
    members: np.ndarray,
    subspaces: np.ndarray,
) -> None:
    """For each seed, set the bits of its group's `members` and the flags of its `subspaces`.

    `points[column, row]` is padded with NaN from `n` rows to a multiple of 64.
    """
    width = len(points)
    windows = np.empty((width, members.shape[1]), np.int64)
    shares, scratch = np.empty(width, np.float64), np.empty(members.shape[1], np.int64)
    for s in range(len(seeds)):
        rows, chosen, seed = members[s], subspaces[s], seeds[s]
        for attempt in range(5):
            if attempt == 1:  # a seed that is noise met the group in only a few of its columns
                seed = _some_row(rows, seed)
            for j in range(width):
                centre, half = np.float64(points[j, seed]), HALF_WIDTH
                count, total, squares = 0, 0.0, 0.0
                for word in range(len(rows) if attempt > 1 else 0):
                    bits = rows[word] & windows[j, word]
                    while bits:
                        offset = points[j, word * 64 + first_bit(bits)] - centre
                        count, total, squares = count + 1, total + offset, squares + offset**2
                        bits &= bits - 1
                if count:
                    centre += total / count
                    if chosen[j]:
                        half = 3.5 * np.sqrt(abs(squares / count - (total / count) ** 2))
                        half = 0.04 if half < 0.04 else 0.12 if half > 0.12 else half
                for word in range(len(rows)):
                    windows[j, word] = -1
                low, high = np.float32(centre - half), np.float32(centre + half)
                size = keep_between(points, j, low, high, windows[j])
                shares[j] = (size + (j + 1) / (width + 1)) / (n + 1)  # no two shares are equal
            size = _intersect(windows, shares, n, threshold, min_rows, rows, chosen, s % 2 == 0)
            if attempt > 1 and size:
                size = _prune(windows, rows, chosen, scratch)
            if size < (min_rows if attempt > 1 else 1):
                for j in range(width):
                    chosen[j] = False
                break
