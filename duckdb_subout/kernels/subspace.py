"""All steps for some subspaces in one call, so that threads rarely wait for the GIL."""

import numpy as np

from ..runtime.jit import kernel
from .arrays import empty
from .counting import settle
from .density import connected_sets, project
from .grid import thin_out
from .row_sets import pack, unpack
from .tree import build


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
    """`connected_sets` in each of some subspaces, from the sets of rows that are `given` as
    `unpack` takes them. It adds to those `found` as `pack` does."""
    results = []
    for k in range(len(subspaces)):
        rows, status = unpack(given[k])
        values, own = project(points, weights, subspaces[k], stretch, rows)
        count = thin_out(values, own, rows, status, eps, min_pts)
        members, dense, ends, steps = (
            empty(0, np.int32),
            empty(0, np.bool_),
            empty(0, np.int64),
            0,
        )
        if count:
            tree = build(values[:count], own)
            counted = settle(tree, status, eps, min_pts, allowance, stop)
            members, dense, ends, steps = connected_sets(
                tree, status, rows, eps, min_pts, min_size, allowance - counted, stop
            )
            steps += counted
        pack(members, dense, ends, found[k])
        results.append((members, dense, ends.copy(), steps))  # a copy frees the spare room
        if stop[0]:
            break
    return results
