"""A tree of bounding boxes with 16 children a node, so one vector operation tests a whole node.

Nodes are numbered leaves first and root last. A tree is a tuple of four arrays:

- `points[leaf, column, lane]`: coordinates, and weights as a last column;
- `boxes[node - leaves, :, child]`: low corners, high corners, then the weight below the child;
- `links[node]`: FIRST child, PARENT, and the set of FILLED lanes;
- `rows[leaf, lane]`: where the point came from.

Rounding is monotone and every sum runs over the columns in one order, so a distance to a box
bounds the computed distance to each point in it. Pruning by boxes is therefore exact.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel, step
from .arrays import empty, zeros
from .simd import (
    LANES,
    at_most,
    count_bits,
    first_bit,
    larger,
    load,
    smaller,
    splat,
    store,
)

Tree = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
FIRST, PARENT, FILLED = 0, 1, 2
STACK = 256
_KEY_BITS = 11


@helper
def _spatial_keys(
    values: np.ndarray, order: np.ndarray, keys: np.ndarray, bits: int, scratch: Any, table: Any
) -> bool:
    """Number cells by halving the widest side `bits` times. False if all rows are equal."""
    width = values.shape[1]
    low, side, depth, halved = scratch[0], scratch[1], scratch[2], scratch[3]
    for j in range(width):
        least = most = values[order[0], j]
        for row in order:
            value = values[np.uint32(row), j]
            least = value if value < least else least
            most = value if value > most else most
        low[j], side[j] = least, most - least
    for j in range(width):
        depth[j] = 0
    for bit in range(bits):
        j = 0
        for other in range(width):
            if side[other] > side[j]:
                j = other
        if side[j] < 1e-290:
            return False
        side[j] *= 0.5
        depth[j] += 1
        halved[bits - 1 - bit] = j
    for i in range(len(order)):
        keys[i] = 0
    for j in range(width):
        if not depth[j]:
            continue
        table[0], size = 0, 1  # a cell's number along this column, spread to its bits of the key
        for bit in range(bits):
            for cell in range(size if halved[bit] == j else 0):
                table[size + cell] = table[cell] | 1 << bit
            size <<= halved[bit] == j
        start, cells = low[j], 0.999999 / side[j]
        for i in range(len(order)):
            keys[i] |= table[np.uint32((values[np.uint32(order[i]), j] - start) * cells)]
    return True


@helper
def _join_leaves(starts: np.ndarray) -> int:
    """Make one of neighbours that fit in one, which fills more lanes. Returns how many are left."""
    leaves, begin, last = 1, 0, 0
    for i in range(1, len(starts) + 1):
        if i == len(starts) or starts[i]:
            if i - begin > LANES:
                begin, leaves = last, leaves + 1
            starts[last], last = last == begin, i
    return leaves


@step
def _partition(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """An order that keeps close rows together, flags where leaves start in it, and their number."""
    n = len(values)
    order, moved, keys = empty(n, np.int32), empty(n, np.int32), empty(n, np.int32)
    starts = empty(n, np.int32)
    for i in range(n):
        order[i], starts[i] = i, 0
    scratch = empty((4, values.shape[1] + _KEY_BITS), np.float64)
    ends = empty((1 << _KEY_BITS) + 2, np.int32)
    pending = empty((n // LANES + 2, 2), np.int64)
    pending[0, 0], pending[0, 1], top = 0, n, 1
    while top:
        top -= 1
        begin, end = pending[top, 0], pending[top, 1]
        bits = ZERO + 1
        while bits < _KEY_BITS and (4 << bits) < end - begin:
            bits += 1
        if end - begin <= LANES or not _spatial_keys(
            values, order[begin:end], keys, bits, scratch, ends
        ):
            for i in range(begin, end, LANES):
                starts[i] = 1
            continue
        cells = 1 << bits
        for cell in range(cells + 2):
            ends[cell] = 0
        for i in range(end - begin):
            ends[keys[i] + 2] += 1
        for cell in range(cells):
            ends[cell + 2] += ends[cell + 1]
        for i in range(end - begin):
            moved[ends[keys[i] + 1]] = order[begin + i]
            ends[keys[i] + 1] += 1
        for i in range(end - begin):
            order[begin + i] = moved[i]
        cell = 0
        while cell < cells:  # the largest aligned run of cells that fits in a leaf
            run = 1
            while cell & run == 0 and ends[cell + 2 * run] - ends[cell] <= LANES:
                run *= 2
            first, last = begin + ends[cell], begin + ends[cell + run]
            if last - first > LANES:
                pending[top, 0], pending[top, 1] = first, last
                top += 1
            elif last > first:
                starts[first] = 1
            cell += run
    return order, starts, _join_leaves(starts)


@helper
def _enclose(tree: Tree, child: int, parent: int, slot: int) -> None:
    """Write the box and weight of `child` into its slot of `parent`."""
    points, boxes, links, _ = tree
    leaves, width = len(points), points.shape[1] - 1
    inner = child >= leaves
    source = boxes[child - leaves] if inner else points[child]
    box, filled = boxes[parent - leaves], count_bits(links[child, FILLED])
    for j in range(width):
        low, high = np.inf, -np.inf
        for lane in range(filled):
            least, most = source[j, lane], source[j + width * inner, lane]
            low = least if least < low else low
            high = most if most > high else high
        box[j, slot], box[width + j, slot] = low, high
    weight = 0.0
    for lane in range(filled):
        weight += source[len(source) - 1, lane]
    box[2 * width, slot] = weight
    links[child, PARENT] = parent
    links[parent, FILLED] |= 1 << slot


@helper
def _fill(
    tree: Tree, values: np.ndarray, weights: np.ndarray, order: np.ndarray, starts: np.ndarray
) -> None:
    points, _, links, rows = tree
    width = values.shape[1]
    leaf, lane = -1, 0
    for i in range(len(order)):
        leaf += starts[i]
        lane = 0 if starts[i] else lane + 1
        for j in range(width):
            points[leaf, j, lane] = values[order[i], j]
        points[leaf, width, lane], rows[leaf, lane] = weights[order[i]], order[i]
        links[leaf, FILLED] |= 1 << lane
    begin, end = 0, len(points)
    while end < len(links):
        for child in range(begin, end):
            parent, slot = end + ((child - begin) >> 4), (child - begin) & 15
            links[parent, FIRST] = child - slot
            _enclose(tree, child, parent, slot)
        begin, end = end, end + ((end - begin + 15) >> 4)
    links[len(links) - 1, PARENT] = -1


@kernel
def build(values: np.ndarray, weights: np.ndarray) -> Tree:
    """The tree over one or more rows of finite `values[row, column]`."""
    order, starts, leaves = _partition(values)
    level = inner = -(-leaves // LANES)
    while level > 1:
        level = -(-level // LANES)
        inner += level
    tree = (
        zeros((leaves, values.shape[1] + 1, LANES), np.float64),
        zeros((inner, 2 * values.shape[1] + 1, LANES), np.float64),
        zeros((leaves + inner, 3), np.int64),
        zeros((leaves, LANES), np.int32),
    )
    _fill(tree, values, weights, order, starts)
    return tree


@helper
def bound(points: np.ndarray, leaf: int, lanes: int, box: np.ndarray) -> None:
    """Make `box[0 or 1, column]` the least that holds some lanes of a leaf."""
    for j in range(box.shape[1]):
        low, high, rest = np.inf, -np.inf, lanes
        while rest:
            value = points[leaf, j, first_bit(rest)]
            low = value if value < low else low
            high = value if value > high else high
            rest &= rest - 1
        box[0, j], box[1, j] = low, high


@helper
def to_points(points: np.ndarray, leaf: int, box: np.ndarray) -> Any:
    """Squared distances from each point of a leaf to the nearest place in `box[0 or 1, column]`."""
    total = splat(points.dtype.type(0))
    for j in range(np.uintp(box.shape[1])):
        value = load(points, (leaf, j, 0))
        gap = value - smaller(larger(value, box[0, j]), box[1, j])
        total = total + gap * gap
    return total


@helper
def to_boxes(boxes: np.ndarray, inner: int, box: np.ndarray) -> Any:
    """The same from the children of an inner node, by its place in `boxes`."""
    width, total = np.uintp(box.shape[1]), splat(boxes.dtype.type(0))
    for j in range(width):
        low, high = load(boxes, (inner, j, 0)), load(boxes, (inner, width + j, 0))
        gap = larger(larger(low - box[1, j], splat(box[0, j]) - high), 0.0)
        total = total + gap * gap
    return total


@helper
def gaps(tree: Tree, node: int, box: np.ndarray) -> Any:
    """The same from a node's points or children."""
    points, boxes, _, _ = tree
    if node < len(points):
        return to_points(points, node, box)
    return to_boxes(boxes, node - len(points), box)


@helper
def wholly_within(boxes: np.ndarray, inner: int, box: np.ndarray, limit: float) -> int:
    """Those children that lie within the squared distance `limit` of all of `box`."""
    width, total = np.uintp(box.shape[1]), splat(boxes.dtype.type(0))
    for j in range(width):
        low, high = load(boxes, (inner, j, 0)), load(boxes, (inner, width + j, 0))
        span = larger(high - box[0, j], splat(box[1, j]) - low)
        total = total + span * span
    return at_most(total, limit)


@helper
def weight_near(tree: Tree, box: np.ndarray, limit: float, enough: float, stack: Any) -> float:
    """Of the points within the squared distance `limit` of a box, as far as is `enough`."""
    points, _, links, _ = tree
    stack[0], top, weight = len(links) - 1, 1, 0.0
    while top and weight < enough:
        top -= 1
        node = stack[top]
        distances = gaps(tree, node, box)
        near = at_most(distances, limit) & links[node, FILLED]
        nearest = at_most(distances, limit * 0.125)
        while near:  # the nearest children go on the stack last, to be tried first
            lane = first_bit(near & ~nearest if near & ~nearest else near)
            near ^= 1 << lane
            if node < len(points):
                weight += points[node, box.shape[1], lane]
            else:
                stack[top] = links[node, FIRST] + lane
                top += 1
    return weight


@helper
def _within(bounds: np.ndarray, points: np.ndarray, columns: np.ndarray, begin: int) -> int:
    """The lanes from `begin` on, less some whose rows are outside `bounds`."""
    n = points.shape[1]
    lanes = (1 << (LANES if begin + LANES <= n else n - begin)) - 1
    for j in range(len(columns) if begin + LANES <= n else 0):
        value = load(points, (columns[j], begin))
        lanes &= ~(at_most(value, bounds[0, j]) | at_most(splat(bounds[1, j]), value))
        if not lanes:
            break
    return lanes


@helper
def _place(box: np.ndarray, points: np.ndarray, columns: np.ndarray, stretch: Any, row: int) -> int:
    """Make `box` the row, which is anywhere where it is blank. Returns how many values it has."""
    present = 0
    for j in range(len(columns)):
        value = points[columns[j], row] * stretch[columns[j]]
        known = value == value
        box[0, j], box[1, j] = (value, value) if known else (-np.inf, np.inf)
        present += known
    return present


@kernel
def has_neighbours(
    tree: Tree,
    bounds: np.ndarray,
    points: np.ndarray,
    columns: np.ndarray,
    stretch: np.ndarray,
    eps: float,
    enough: float,
    min_present: int,
    found: np.ndarray,
    label: int,
) -> None:
    """Put `label` in each free (negative) place of `found` whose row has `enough` neighbours.

    Rows are `points[columns, row]`. One is compared on the values it has, if it has `min_present`.
    `bounds` encloses everything within `eps` of the tree, before columns are stretched.
    """
    box, stack = empty((2, len(columns)), np.float64), empty(STACK, np.int64)
    for begin in range(0, len(found), LANES):
        lanes = _within(bounds, points, columns, begin)
        while lanes:
            row, lanes = begin + first_bit(lanes), lanes & (lanes - 1)
            if found[row] < 0 and _place(box, points, columns, stretch, row) >= min_present:
                is_held = weight_near(tree, box, eps * eps, enough, stack) >= enough
                found[row] = label if is_held else -1


@helper
def _nearest_owner(
    tree: Tree, box: np.ndarray, limit: float, owners: np.ndarray, sure: np.ndarray, scratch: Any
) -> int:
    (points, _, links, rows), (stack, bounds, lanes) = tree, scratch
    stack[0], bounds[0], top, owner = len(links) - 1, 0.0, 1, -1
    while top:
        top -= 1
        node, first = stack[top], top
        if bounds[top] > limit:
            continue
        distances = gaps(tree, node, box)
        store(lanes, (0,), distances)
        near = at_most(distances, limit) & links[node, FILLED]
        while near:
            lane = first_bit(near)
            near, distance = near & (near - 1), lanes[lane]
            if node >= len(points):  # the nearest child goes on top, to be tried first
                stack[top], bounds[top] = links[node, FIRST] + lane, distance
                if top > first and bounds[top - 1] < distance:
                    stack[top], bounds[top] = stack[top - 1], bounds[top - 1]
                    stack[top - 1], bounds[top - 1] = links[node, FIRST] + lane, distance
                top += 1
            elif distance <= min(limit, points[node, box.shape[1], lane]):
                own = owners[rows[node, lane]]
                if distance < sure[own]:
                    return own
                if distance < limit or owner < 0 or own < owner:
                    limit, owner = distance, own
    return owner


@kernel
def nearest_owners(
    tree: Tree,
    bounds: np.ndarray,
    points: np.ndarray,
    columns: np.ndarray,
    stretch: np.ndarray,
    limit: float,
    owners: np.ndarray,
    sure: np.ndarray,
    labels: np.ndarray,
    min_present: int,
    found: np.ndarray,
) -> None:
    """Put in each free (negative) place of `found` the label of whoever owns the nearest point that
    reaches its row. The rest is as for `has_neighbours`.

    A point's weight is its squared reach, at most `limit`. Within `sure[0, owner]` of one, a row
    needs no further search; `sure[1]` holds for a row with blanks.
    """
    box = empty((2, len(columns)), np.float64)
    scratch = empty(STACK, np.int64), empty(STACK, np.float64), empty(LANES, np.float64)
    for begin in range(0, len(found), LANES):
        lanes = _within(bounds, points, columns, begin)
        while lanes:
            row, lanes = begin + first_bit(lanes), lanes & (lanes - 1)
            present = _place(box, points, columns, stretch, row) if found[row] < 0 else 0
            if present >= min_present:
                near = sure[int(present < len(columns))]
                owner = _nearest_owner(tree, box, limit, owners, near, scratch)
                found[row] = labels[owner] if owner >= 0 else -1
