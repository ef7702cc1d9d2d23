"""A cheap upper bound on density, which spares the tree most rows of a sparse subspace."""

from typing import Any

import numpy as np

from ..runtime.jit import helper, step
from .arrays import empty
from .density import SPARSE, UNKNOWN

_MIN_ROWS = 256
_AXES = 3
_COARSER, _COARSEST = 0.8, 0.25  # wider cells hold too many rows to rule any out


@helper
def _spread(grid: np.ndarray, strides: Any, axes: int, reach: int) -> None:
    """Sum `grid[0]` over `reach` cells each way along each axis, into `grid[axes & 1]`."""
    size = grid.shape[1]
    for axis in range(axes):
        source, target, margin = grid[axis & 1], grid[~axis & 1], reach * strides[axis]
        for cell in range(size):
            target[cell] = 0
        inner = target[margin : size - margin]
        for offset in range(2 * reach + 1):
            shifted = source[offset * strides[axis] :]
            for cell in range(len(inner)):
                inner[cell] += shifted[cell]


@step
def thin_out(
    values: np.ndarray, weights: np.ndarray, rows: Any, status: Any, eps: float, min_pts: float
) -> int:
    """Move to the front the rows that may be dense or near one that is, and return their number.

    Rows are counted in grid cells over the widest columns. All of a row's neighbours lie in the
    cells within `eps` of its own, so with too few there it is SPARSE.
    """
    n, width = values.shape
    if n < _MIN_ROWS or width > 2 * _AXES:  # three columns say little of many
        return n
    low, span = empty(width, np.float64), empty(width, np.float64)
    for j in range(width):
        least = most = values[0, j]
        for i in range(n):
            least = values[i, j] if values[i, j] < least else least
            most = values[i, j] if values[i, j] > most else most
        low[j], span[j] = least, (most - least) / eps
    plan = empty((2, _AXES), np.int64)
    columns, strides, axes = plan[0], plan[1], _AXES if width > _AXES else width
    for axis in range(axes):
        columns[axis] = -1
        for j in range(width):
            taken = (axis > 0 and j == columns[0]) or (axis > 1 and j == columns[1])
            if not taken and (columns[axis] < 0 or span[j] > span[columns[axis]]):
                columns[axis] = j
    fineness, size = 5.0, np.inf  # cells in `eps`
    while size > 3 * n:  # the finest grid that is not much larger than the rows
        fineness, size = fineness - 1 if fineness > 1 else fineness * _COARSER, 1.0
        if fineness < _COARSEST:
            return n
        for axis in range(axes):
            strides[axis] = int(size) if size < 1e15 else 0
            size *= np.floor(span[columns[axis]] * fineness) + 1 + 2 * np.ceil(fineness)
    reach = int(np.ceil(fineness))
    cells, grid = empty(n, np.uint32), empty((2, int(size)), np.int32)
    for i in range(n):
        cells[i] = 0
    for axis in range(axes):
        j, per_unit = columns[axis], 0.999999 * fineness / eps
        for i in range(n):
            cells[i] += (int((values[i, j] - low[j]) * per_unit) + reach) * strides[axis]
    for cell in range(grid.shape[1]):
        grid[0, cell] = 0
    for i in range(n):
        grid[0, cells[i]] += int(weights[i])
    _spread(grid, strides, axes, reach)
    sums = grid[axes & 1]
    for i in range(n):
        status[i] = SPARSE if (status[i] == UNKNOWN) & (sums[cells[i]] < min_pts) else status[i]
    for cell in range(grid.shape[1]):
        grid[0, cell] = 0
    for i in range(n):
        grid[0, cells[i]] |= status[i] != SPARSE
    _spread(grid, strides, axes, reach)
    kept = 0
    for i in range(n):
        for j in range(width):
            values[kept, j] = values[i, j]
        weights[kept], rows[kept], status[kept] = weights[i], rows[i], status[i]
        kept += sums[cells[i]] > 0
    return kept
