"""All steps for some subspaces in one call, so that threads rarely wait for the GIL."""

import numpy as np

from ..runtime.jit import kernel
from .density import connected_sets, project
from .grid import thin_out
from .row_sets import pack, unpack
from .tree import build


@kernel
def cluster_rows(
    points: np.ndarray,
    weights: np.ndarray,
    columns: np.ndarray,
    stretch: np.ndarray,
    rows: np.ndarray,
    status: np.ndarray,
    eps: float,
    min_pts: float,
    min_size: float,
    allowance: int,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Members, their dense flags, the end of each cluster, and the steps; see `connected_sets`.

    It uses up `rows` and `status`.
    """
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


@kernel
def cluster_sets(
    points: np.ndarray,
    weights: np.ndarray,
    subspaces: np.ndarray,
    stretch: np.ndarray,
    given: np.ndarray,
    found: np.ndarray,
    eps: float,
    min_pts: float,
    min_size: float,
    allowance: int,
    stop: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
    """`cluster_rows` in each of some subspaces, from the sets that are `given` as `unpack` takes
    them. It adds to those `found` as `pack` does."""
    results = []
    for k in range(len(subspaces)):
        rows, status = unpack(given[k])
        members, dense, ends, steps = cluster_rows(
            points,
            weights,
            subspaces[k],
            stretch,
            rows,
            status,
            eps,
            min_pts,
            min_size,
            allowance,
            stop,
        )
        pack(members, dense, ends, found[k])
        results.append((members.copy(), dense.copy(), ends.copy(), steps))  # which frees spare room
        if stop[0]:
            break
    return results
