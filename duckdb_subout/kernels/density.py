"""Definitions 1 and 2 of the paper on a tree: dense rows, and density-connected sets.

They keep no neighbour lists, so memory is linear in rows.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel, step
from .arrays import empty
from .simd import LANES, at_most, first_bit, load, splat
from .tree import FILLED, FIRST, PARENT, STACK, Tree, bound, gaps, weight_near

SPARSE, UNKNOWN, DENSE, LINKED = range(4)  # all LINKED rows are dense and connected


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


@helper
def _distances(points: np.ndarray, leaf: int, other: int, lane: int) -> Any:
    """Squared distances from each point of `leaf` to one point of `other`."""
    total = splat(0.0)
    for j in range(points.shape[1] - 1):
        difference = load(points, (leaf, j, 0)) - points[np.uintp(other), j, np.uintp(lane)]
        total = total + difference * difference
    return total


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
        bound(points, leaf, lanes, box)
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
    points, _, links, rows = tree
    width, limit = points.shape[1] - 1, eps * eps
    box, stack = empty((2, width), np.float64), empty(STACK, np.int64)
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
        while unknown:  # Definition 1
            lane = unknown & -unknown
            bound(points, leaf, lane, box)
            dense[leaf] |= lane * (weight_near(tree, box, limit, min_pts, stack) >= min_pts)
            unknown, steps = unknown ^ lane, steps + int(min_pts)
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
