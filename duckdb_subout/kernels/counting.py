"""Which rows of a tree are dense, counted in float32.

That settles nearly all of them, and leaves to `density` those that rounding puts in doubt.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, step
from .arrays import empty
from .density import DENSE, SPARSE, UNKNOWN
from .simd import LANES, at_most, count_bits, first_bit, fused, load, replace, splat, store, sum_of
from .tree import FILLED, FIRST, PARENT, STACK, Tree, bound, to_boxes, to_points, wholly_within

_ROUNDING = 2.0**-22  # four times that of a float32
_COUNTED = 2**24  # rows, below which a float32 counts them exactly
_PATIENT = LANES * LANES // 2  # neighbours, which the leaves of one node seldom hold
_FAR = 1e15  # so that squares stay finite


@step
def _roughly(exact: np.ndarray, origin: np.ndarray, eps: float) -> np.ndarray:
    """A tree's points or boxes as float32, in units of `eps` from the `origin`. Weights stay."""
    rough, last = empty(exact.shape, np.float32), exact.shape[1] - 1
    for j in range(last + 1):
        start, unit = (origin[j % len(origin), 0], 1 / eps) if j < last else (0.0, 1.0)
        for node in range(len(exact)):
            for lane in range(LANES):
                rough[node, j, lane] = min(max((exact[node, j, lane] - start) * unit, -_FAR), _FAR)
    return rough


@helper
def _count_near(rough: Tree, node: int, lanes: int, row: np.ndarray, limits: Any) -> Any:
    """The weight within the first and the second of two `limits` of `row[0]`, in some `lanes` of a
    node whose children are leaves."""
    points, boxes, links, _ = rough
    width, none = np.uintp(row.shape[1]), splat(np.float32(0))
    near = at_most(to_boxes(boxes, node - len(points), row), limits[1]) & lanes
    sure, possible, first, steps = none, none, links[node, FIRST], count_bits(near) + 1
    while near:
        leaf, near, squares = np.uintp(first + first_bit(near)), near & (near - 1), none
        for j in range(width):
            gap = load(points, (leaf, j, 0)) - row[0, j]
            squares = fused(gap, gap, squares)
        weights = load(points, (leaf, width, 0))
        sure = sure + replace(none, at_most(squares, limits[0]), weights)
        possible = possible + replace(none, at_most(squares, limits[1]), weights)
    return sum_of(sure), sum_of(possible), steps


@helper
def _rough_limits(box: np.ndarray) -> tuple[Any, Any]:
    """Squared distances between rough points, from one in the box: within the first they are surely
    neighbours, and beyond the second surely not."""
    size = 2.0
    for j in range(box.shape[1]):
        size = max(size, 2 - box[0, j], 2 + box[1, j])
    error = (np.sqrt(box.shape[1]) * size + box.shape[1]) * _ROUNDING
    return np.float32((1 - error) * abs(1 - error)), np.float32((1 + error) * (1 + error))


@helper
def _reached(rough: Tree, leaf: int, node: int, children: int, limit: Any, box: Any) -> int:
    """The lanes of a leaf that are within the `limit` of any of some children of a node."""
    boxes, inner, width, lanes = rough[1], np.uintp(node - len(rough[0])), np.uintp(box.shape[1]), 0
    while children:
        child, children = np.uintp(first_bit(children)), children & (children - 1)
        for j in range(width):
            box[0, j], box[1, j] = boxes[inner, j, child], boxes[inner, width + j, child]
        lanes |= at_most(to_points(rough[0], leaf, box), limit)
    return lanes


@helper
def _count_rows(
    rough: Tree, leaf: int, lanes: int, node: int, near: int, limits: Any, row: Any, counts: Any
) -> int:
    """Add to `counts[0 or 1, lane]` what `_count_near` gives for some lanes of a leaf. Returns the
    vector steps that it took."""
    steps = 0
    if 2 * count_bits(near) <= count_bits(lanes):  # then asking each leaf is quicker than each row
        lanes &= _reached(rough, leaf, node, near, limits[1], row)
    while lanes:
        lane, lanes = np.uintp(first_bit(lanes)), lanes & (lanes - 1)
        for j in range(np.uintp(row.shape[1])):
            row[0, j] = row[1, j] = rough[0][np.uintp(leaf), j, lane]
        sure, possible, taken = _count_near(rough, node, near, row, limits)
        counts[0, lane] += sure
        counts[1, lane] += possible
        steps += taken
    return steps


@helper
def _partly_near(rough: Tree, node: int, lanes: int, box: Any, limits: Any, counts: Any) -> int:
    """Of some children of an inner node: adds to all `counts` the weight of those that are near all
    of a box, and returns the others that are near some of it."""
    boxes, inner = rough[1], node - len(rough[0])
    near = at_most(to_boxes(boxes, inner, box), limits[1]) & lanes
    if not near:
        return 0
    inside = wholly_within(boxes, inner, box, limits[0]) & near
    weights = load(boxes, (inner, boxes.shape[1] - 1, 0))
    weight = sum_of(replace(splat(np.float32(0)), inside, weights))
    for side in range(2):
        store(counts, (side, 0), load(counts, (side, 0)) + weight)
    return near & ~inside


@helper
def _roughly_dense(
    rough: Tree, leaf: int, lanes: int, min_pts: float, scratch: Any
) -> tuple[int, int, int]:
    """Of some lanes of a leaf: those that are surely dense, and those left in doubt by rounding.
    Also returns how many vector steps it took.

    It goes outwards from the leaf, since in a dense region the nearest leaves settle it. If that
    takes many, single rows wait until all leaves that count whole have been counted.
    """
    (points, _, links, _), (box, row, counts, stack, waiting) = rough, scratch
    leaves, enough, is_patient = len(points), splat(np.float32(min_pts)), min_pts > _PATIENT
    bound(points, leaf, lanes, box)
    for side in range(2):
        store(counts, (side, 0), splat(np.float32(0)))
    limits, open_lanes, steps = _rough_limits(box), lanes, 0
    top, searched, skip, done, listed = 0, leaf, -1, 0, 0
    while open_lanes:
        is_last = not top and links[searched, PARENT] < 0
        if done < listed and (is_last or not is_patient):
            node, near, done = waiting[done, 0], waiting[done, 1], done + 1
            steps += _count_rows(rough, leaf, open_lanes, node, near, limits, row, counts)
        elif is_last:
            break
        else:
            if not top:
                skip, searched = searched, links[searched, PARENT]
                stack[0], top = searched, 1
            top -= 1
            node, near, steps = stack[top], links[stack[top], FILLED], steps + 2
            if node == searched and skip >= leaves:
                near &= ~(1 << (skip - links[node, FIRST]))
            near = _partly_near(rough, node, near, box, limits, counts)
            if links[node, FIRST] < leaves:
                waiting[listed, 0], waiting[listed, 1], listed = node, near, listed + (near != 0)
            while near and links[node, FIRST] >= leaves:
                stack[top] = links[node, FIRST] + first_bit(near)
                near, top = near & (near - 1), top + 1
        open_lanes &= ~at_most(enough, load(counts, (0, 0)))
    return lanes & ~open_lanes, open_lanes & at_most(enough, load(counts, (1, 0))), steps


@step
def settle(
    tree: Tree, status: np.ndarray, eps: float, min_pts: float, allowance: int, stop: Any
) -> int:
    """Make the `status` of UNKNOWN rows DENSE or SPARSE. Returns the number of vector steps, and
    gives up on `stop` or past the `allowance`."""
    points, boxes, links, rows = tree
    width, steps = points.shape[1] - 1, 0
    origin = points[0, :width]
    rough = _roughly(points, origin, eps), _roughly(boxes, origin, eps), links, rows
    box, row = empty((2, width), np.float32), empty((2, width), np.float32)
    counts, waiting = empty((2, LANES), np.float32), empty((len(boxes), 2), np.int64)
    scratch = box, row, counts, empty(STACK, np.int64), waiting
    for leaf in range(len(points) if min_pts < _COUNTED else 0):
        if stop[0] or steps > allowance:
            break
        lanes = ZERO
        for lane in range(LANES):
            lanes |= (status[rows[leaf, lane]] == UNKNOWN) << lane
        lanes &= links[leaf, FILLED]
        if lanes:
            dense, doubted, taken = _roughly_dense(rough, leaf, lanes, min_pts, scratch)
            lanes, steps = lanes & ~doubted, steps + taken
            while lanes:
                lane, lanes = first_bit(lanes), lanes & (lanes - 1)
                status[rows[leaf, lane]] = DENSE if dense >> lane & 1 else SPARSE
    return steps
