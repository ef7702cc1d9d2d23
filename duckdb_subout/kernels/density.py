"""Definitions 1 and 2 of the paper on a tree: dense rows, and density-connected sets.

Both work on a leaf of 16 rows at a time and keep no neighbour lists, so memory is linear in rows.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel, step
from .arrays import empty
from .simd import LANES, at_most, count_bits, first_bit, fused, load, replace, splat, store, sum_of
from .tree import FILLED, FIRST, PARENT, STACK, Tree, gaps, to_boxes, weight_near, wholly_within

SPARSE, UNKNOWN, DENSE, LINKED = range(4)  # all LINKED rows are dense and connected
_ROUNDING = 2.0**-22  # four times that of a float32
_COUNTED = 2**24  # rows, below which a float32 counts them exactly
_PATIENT = LANES * LANES // 2  # neighbours, which the leaves of one node seldom hold
_FAR = 1e15  # so that squares stay finite


@step
def project(
    points: np.ndarray, weights: np.ndarray, columns: np.ndarray, stretch: np.ndarray, rows: Any
) -> tuple[np.ndarray, np.ndarray]:
    """`points[columns, rows]` as `[row, column]` and times their `stretch`; and their weights."""
    values, own = empty((len(rows), len(columns)), np.float64), empty(len(rows), np.float64)
    for j in range(len(columns)):
        source, factor = points[columns[j]], stretch[columns[j]]
        for i in range(len(rows)):
            values[i, j] = source[np.uint32(rows[i])] * factor
    for i in range(len(rows)):
        own[i] = weights[np.uint32(rows[i])]
    return values, own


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
def _distances(points: np.ndarray, leaf: int, other: int, lane: int) -> Any:
    """Squared distances from each point of `leaf` to one point of `other`."""
    total = splat(0.0)
    for j in range(points.shape[1] - 1):
        difference = load(points, (leaf, j, 0)) - points[np.uintp(other), j, np.uintp(lane)]
        total = total + difference * difference
    return total


@helper
def _bound(points: np.ndarray, leaf: int, lanes: int, box: np.ndarray) -> None:
    for j in range(box.shape[1]):
        low, high, rest = np.inf, -np.inf, lanes
        while rest:
            value = points[leaf, j, first_bit(rest)]
            low = value if value < low else low
            high = value if value > high else high
            rest &= rest - 1
        box[0, j], box[1, j] = low, high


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
def _count_rows(
    rough: Tree, leaf: int, lanes: int, node: int, near: int, limits: Any, row: Any, counts: Any
) -> int:
    """Add to `counts[0 or 1, lane]` what `_count_near` gives for some lanes of a leaf. Returns the
    vector steps that it took."""
    steps = 0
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
    _bound(points, leaf, lanes, box)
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


@helper
def _dense_lanes(
    tree: Tree, rough: Tree, leaf: int, lanes: int, limit: float, min_pts: float, scratch: Any
) -> tuple[int, int]:
    """Definition 1 for some lanes of a leaf. Also returns how many vector steps it took.

    It counts in float32, and again exactly for a row that rounding leaves in doubt.
    """
    (box, stack, for_rough), dense, doubted, steps = scratch, 0, lanes, 0
    if min_pts < _COUNTED:
        dense, doubted, steps = _roughly_dense(rough, leaf, lanes, min_pts, for_rough)
    while doubted:
        lane = doubted & -doubted
        _bound(tree[0], leaf, lane, box)
        dense |= lane * (weight_near(tree, box, limit, min_pts, stack) >= min_pts)
        doubted, steps = doubted ^ lane, steps + int(min_pts)
    return dense, steps


@helper
def _set_open(links: np.ndarray, unseen: np.ndarray, leaf: int, lanes: int) -> None:
    """Set a leaf's unseen lanes. An inner node's are the children with any left."""
    node, parent = leaf, links[leaf, PARENT]
    unseen[leaf] = lanes
    while parent >= 0:
        bit = 1 << (node - links[parent, FIRST])
        unseen[parent] = unseen[parent] | bit if unseen[node] else unseen[parent] & ~bit
        node, parent = parent, links[parent, PARENT]


@helper
def _expand(
    tree: Tree, seed: int, limit: float, marks: np.ndarray, box: np.ndarray, stack: Any, stop: Any
) -> tuple[int, int]:
    """Definition 2: everything that a dense row of leaf `seed` reaches, or the waiting rows do.

    A reached row leaves the tree, so no later search meets it again. Returns the number of leaves
    listed in `touched`, whose reached lanes are in `reached`, and the vector steps taken.
    """
    points, _, links, _ = tree
    dense, unseen, reached, waiting = marks[0], marks[1], marks[2], marks[3]
    queue, touched = marks[4], marks[5]
    head, tail, steps = 0, 0, 0
    if seed >= 0:
        waiting[seed] = 1 << first_bit(dense[seed] & unseen[seed])
    for leaf in range(seed if seed >= 0 else 0, seed + 1 if seed >= 0 else len(points)):
        if waiting[leaf]:
            _set_open(links, unseen, leaf, unseen[leaf] & ~waiting[leaf])
            reached[leaf], queue[tail], touched[tail] = waiting[leaf], leaf, leaf
            tail += 1
    count = tail
    while head != tail and not stop[0]:
        leaf = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        lanes, waiting[leaf] = waiting[leaf], 0
        _bound(points, leaf, lanes, box)
        stack[0], top = len(links) - 1, 1
        while top:
            top -= 1
            node, hits = stack[top], 0
            near = unseen[node]
            if node >= len(points) or near & (near - 1):  # one point is as quickly tested directly
                near &= at_most(gaps(tree, node, box), limit)
            steps += 1
            while near:
                lane = first_bit(near)
                near &= near - 1
                steps += 1
                if node >= len(points):
                    stack[top] = links[node, FIRST] + lane
                    top += 1
                elif at_most(_distances(points, leaf, node, lane), limit) & lanes:
                    hits |= 1 << lane
            if not hits:
                continue
            _set_open(links, unseen, node, unseen[node] & ~hits)
            if not reached[node]:
                touched[count] = node
                count += 1
            if hits & dense[node] and not waiting[node]:
                queue[tail] = node
                tail = tail + 1 if tail + 1 < len(queue) else 0
            reached[node] |= hits
            waiting[node] |= hits & dense[node]
    return count, steps


@step
def _with_room(places: np.ndarray, size: int) -> np.ndarray:
    larger = empty(2 * size, np.int64)
    for i in range(len(places)):
        larger[i] = places[i]
    return larger


@kernel
def connected_sets(
    tree: Tree,
    status: np.ndarray,
    names: np.ndarray,
    eps: float,
    min_pts: float,
    min_size: float,
    allowance: int,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The density-connected sets that weigh at least `min_size`, borders included.

    `status` says what is known of each row. Returns the `names` of each set's rows, one set after
    another; flags for the dense ones; the end of each set; and the number of vector steps. It gives
    up on `stop`, or past `allowance` steps.
    """
    points, boxes, links, rows = tree
    width, limit = points.shape[1] - 1, eps * eps
    box, stack = empty((2, width), np.float64), empty(STACK, np.int64)
    rough = (
        _roughly(points, points[0, :width], eps),
        _roughly(boxes, points[0, :width], eps),
        links,
        rows,
    )
    rough_box, row = empty((2, width), np.float32), empty((2, width), np.float32)
    counts, nodes = empty((2, LANES), np.float32), empty((len(boxes), 2), np.int64)
    scratch = box, stack, (rough_box, row, counts, stack, nodes)
    marks = empty((6, len(links)), np.int64)
    dense, unseen, reached, waiting, touched = marks[0], marks[1], marks[2], marks[3], marks[5]
    for node in range(len(links)):
        dense[node], unseen[node], reached[node], waiting[node] = 0, links[node, FILLED], 0, 0
    places, ends = empty(len(names), np.int64), empty(len(names), np.int64)
    sets, size, steps = 0, 0, 0
    for leaf in range(len(points)):
        if stop[0] or steps > allowance:
            break
        unknown = ZERO
        for lane in range(LANES):
            state = status[rows[leaf, lane]] * (links[leaf, FILLED] >> lane & 1)
            unknown |= (state == UNKNOWN) << lane
            dense[leaf] |= (state >= DENSE) << lane
            waiting[leaf] |= (state == LINKED) << lane
        if unknown:
            lanes, taken = _dense_lanes(tree, rough, leaf, unknown, limit, min_pts, scratch)
            dense[leaf] |= lanes
            steps += taken
    is_counted = steps <= allowance
    for seed in range(-1, len(points)):  # -1 stands for the LINKED rows
        more = seed < 0 or dense[seed] & unseen[seed] != 0
        while more and not stop[0] and is_counted:
            count, taken = _expand(tree, seed, limit, marks, box, stack, stop)
            more = seed >= 0 and dense[seed] & unseen[seed] != 0
            begin, weight, steps = size, 0.0, steps + taken
            if size + count * LANES > len(places):
                places = _with_room(places, size + count * LANES)
            for leaf in touched[:count]:
                lanes, reached[leaf] = reached[leaf], 0
                if lanes & ~dense[leaf]:  # a border row may belong to a later set too
                    _set_open(links, unseen, leaf, unseen[leaf] | lanes & ~dense[leaf])
                while lanes:
                    places[size] = leaf << 4 | first_bit(lanes)
                    weight += points[leaf, width, first_bit(lanes)]
                    size += 1
                    lanes &= lanes - 1
            if weight < min_size or not count:
                size = begin
            else:
                ends[sets] = size
                sets += 1
    members, is_dense = empty(size, np.int32), empty(size, np.bool_)
    for i in range(size):
        leaf, lane = places[i] >> 4, places[i] & 15
        members[i], is_dense[i] = names[rows[leaf, lane]], dense[leaf] >> lane & 1
    return members, is_dense, ends[:sets], steps
