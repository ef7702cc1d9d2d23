"""All steps for one subspace in one call, so that threads rarely wait for the GIL."""

import numpy as np

from ..runtime.jit import kernel
from .density import connected_sets, project
from .grid import thin_out
from .tree import build


@kernel
def cluster_rows(
    points: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    stretch: np.ndarray,
    given_rows: np.ndarray,
    given_status: np.ndarray,
    eps: float,
    min_pts: float,
    min_size: float,
    allowance: int,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Members, their dense flags, the end of each cluster, and the steps; see `connected_sets`."""
    rows, status = np.empty(len(given_rows), np.int32), np.empty(len(given_rows), np.uint8)
    for i in range(len(rows)):
        rows[i], status[i] = given_rows[i], given_status[i]
    values, own = project(points, weights, columns, stretch, rows)
    count = thin_out(values, own, rows, status, eps, min_pts)
    members, dense = np.empty(count, np.int32), np.empty(count, np.bool_)
    ends = np.empty(count, np.int64)
    if count == 0:
        return members, dense, ends, 0
    tree = build(values[:count], own)
    while True:
        sets, size, steps = connected_sets(
            tree, status, eps, min_pts, min_size, allowance, rows, members, dense, ends, stop
        )
        if size <= len(members):
            return members[:size], dense[:size], ends[:sets], steps
        # Border rows that are in several clusters need more room.
        members, dense = np.empty(size, np.int32), np.empty(size, np.bool_)
