"""Neighbours among the rows of a sample, and the blanks that they fill."""

import numpy as np

from ..features.sampling import SAMPLE_ROWS, padded
from ..kernels.nearest_rows import k_nearest
from ..kernels.windows import WORD
from ..runtime import tasks

_WORDS = 2 * SAMPLE_ROWS // WORD  # searched each way, which keeps a larger sample's time linear
_PROBES_A_TASK = 1024
_FAR = 1e15  # units; the square of more would overflow
_COMPLETE = 0.2  # of the rows: so many still show each small cluster a few times
_DONORS = 8  # one of so many rows has the value, unless most of a column is blank


def nearest(probes: np.ndarray, points: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """For each of `probes[column, row]`: the `k` nearest `points` and their distances, in rising
    order. Probes may have some blanks."""
    k, columns = min(k, points.shape[1]), np.arange(len(points))
    widest = int(points.var(axis=1).argmax())
    columns[[0, widest]] = widest, 0
    order = np.argsort(points[widest])
    block, own = padded(points[columns].take(order, axis=1)), probes[columns].T
    own = np.ascontiguousarray(own, np.float32)
    starts = np.searchsorted(block[0, : len(order)], own[:, 0])
    rows, squares = np.zeros((len(own), k), np.int64), np.full((len(own), k), np.inf, np.float32)

    def search(begin: int) -> None:
        at = slice(begin, begin + _PROBES_A_TASK)
        k_nearest(own[at], starts[at], block, _WORDS + k // WORD, rows[at], squares[at])

    tasks.each(search, range(0, len(own), _PROBES_A_TASK))
    return order[rows], np.sqrt(squares)


def in_units(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Moved and scaled to where float32 holds them, whatever the `scale`; and the unit."""
    middle = min(points.shape[1], WORD) // 2
    offsets = points - np.sort(points[:, :WORD])[:, middle, None]
    sizes = np.abs(offsets).max(axis=0)
    unit = float(np.sort(sizes[:WORD])[middle] or sizes.max() or 1)
    return (offsets / unit).clip(-_FAR, _FAR), unit


def filled(points: np.ndarray) -> np.ndarray:
    """With each blank taken from the nearest row that has the value. No row or column is empty.

    Where few rows are complete, the others are compared with medians in their blanks.
    """
    is_blank = np.isnan(points)
    is_whole = ~is_blank.any(axis=0)
    if is_whole.all():
        return points
    rows = np.flatnonzero(~is_whole)
    donors = np.flatnonzero(is_whole | (is_whole.mean() < _COMPLETE))
    found = np.where(is_blank, np.nanmedian(points, axis=1, keepdims=True), points)
    block = in_units(found)[0]
    near = nearest(np.where(is_blank, np.nan, block)[:, rows], block[:, donors], _DONORS)[0]
    columns, places = np.nonzero(is_blank[:, rows])
    near = donors[near[places]]
    first = (~is_blank[columns[:, None], near]).argmax(axis=1)
    found[columns, rows[places]] = found[columns, near[np.arange(len(first)), first]]
    return found
