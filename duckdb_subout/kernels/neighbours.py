"""How far rows lie from the nearest of some reference rows.

`rows[row, VALUE or CAP, column]` are staged rows. The gap between two rows in a column is
`min(|difference|, cap)`: the cap is 0 for a blank, the rarity of a category, and unbounded for a
number. Their distance is the sum of their gaps, or without `is_sum` the largest.

`tiles[tile, column, 64]` hold the reference rows, and `gains[tile, 64]` a factor on the distance to
each. A *round* is `size` tiles. Each of its 16 lanes is a small sample of `4 * size` of those rows,
and a row's distance in a round is that to the nearest in each sample, averaged over the lanes.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel
from .arrays import empty, zeros
from .simd import (
    LANES,
    absolute,
    at_most,
    count_bits,
    larger,
    load,
    replace,
    smaller,
    splat,
    store,
    sum_of,
)

VALUE, CAP = 0, 1
TILE = 4 * LANES
CODE_GAP = 16.0  # codes lie this far apart, so any mismatch reaches the cap
MAX_NAMED = 6
FAR = 1e30
_NAMED_SHARE = 0.75  # of a row's excess distance, after which no more columns are named
_MINOR = 0.25  # nor one with under this share of the first one's


@kernel
def stage(points: np.ndarray, limits: np.ndarray, rarity: np.ndarray, starts: Any) -> np.ndarray:
    """Staged rows from `points[column, row]`.

    A column's codes have the caps `rarity[starts[column] :]`, and any other value has its `limits`.
    """
    rows = empty((points.shape[1], 2, len(points)), np.float32)
    for i in range(points.shape[1]):
        for j in range(len(points)):
            value, cap, codes = points[j, i], limits[j], starts[j + 1] - starts[j]
            if codes and 0 <= value < codes and value == int(value):
                cap = rarity[starts[j] + int(value)]
            rows[i, VALUE, j] = value * (CODE_GAP if codes else 1.0) if value == value else 0.0
            rows[i, CAP, j] = cap if value == value else 0.0
    return rows


@helper
def _from_tile(tiles: np.ndarray, tile: int, k: Any) -> Any:
    a, b = load(tiles, (tile, k, 0)), load(tiles, (tile, k, LANES))
    return a, b, load(tiles, (tile, k, 2 * LANES)), load(tiles, (tile, k, 3 * LANES))


@helper
def _gaps(row: np.ndarray, tiles: np.ndarray, tile: int, k: Any) -> Any:
    (p, q, r, s), value, cap = _from_tile(tiles, tile, k), splat(row[VALUE, k]), row[CAP, k]
    p, q = smaller(absolute(value - p), cap), smaller(absolute(value - q), cap)
    return p, q, smaller(absolute(value - r), cap), smaller(absolute(value - s), cap)


@helper
def _times(totals: Any, gains: np.ndarray, tile: int) -> Any:
    a, b = totals[0] * load(gains, (tile, 0)), totals[1] * load(gains, (tile, LANES))
    return (
        a,
        b,
        totals[2] * load(gains, (tile, 2 * LANES)),
        totals[3] * load(gains, (tile, 3 * LANES)),
    )


@helper
def to_tile(row: np.ndarray, tiles: np.ndarray, gains: np.ndarray, tile: int) -> Any:
    """The sums of the gaps to a tile's reference rows, as four vectors."""
    a = b = c = d = splat(np.float32(0))
    for k in range(tiles.shape[1]):
        p, q, r, s = _gaps(row, tiles, tile, k)
        a, b, c, d = a + p, b + q, c + r, d + s
    return _times((a, b, c, d), gains, tile)


@helper
def _largest_gaps(row: np.ndarray, tiles: np.ndarray, tile: int, order: Any, capped: Any) -> Any:
    a = b = c = d = splat(np.float32(0))
    for place in range(capped):
        p, q, r, s = _gaps(row, tiles, tile, order[place])
        a, b, c, d = larger(a, p), larger(b, q), larger(c, r), larger(d, s)
    for place in range(capped, np.uintp(len(order))):
        (p, q, r, s), value = _from_tile(tiles, tile, order[place]), splat(row[VALUE, order[place]])
        a, b = larger(a, absolute(value - p)), larger(b, absolute(value - q))
        c, d = larger(c, absolute(value - r)), larger(d, absolute(value - s))
    return a, b, c, d


@helper
def _summed_gaps(
    row: np.ndarray, tiles: np.ndarray, tile: int, order: Any, capped: Any, own: Any
) -> Any:
    """A gap with no cap takes half the steps as 2 max(a, b) - a - b, since the sums of a and b are
    known. The row's `own` and the tile's were added up in this order, so equal rows give 0."""
    a = b = c = d = splat(np.float32(0))
    if capped < np.uintp(len(order)):
        for place in range(capped, np.uintp(len(order))):
            p, q, r, s = _from_tile(tiles, tile, order[place])
            value = splat(row[VALUE, order[place]])
            a, b = a + larger(value, p), b + larger(value, q)
            c, d = c + larger(value, r), d + larger(value, s)
        p, q, r, s = _from_tile(tiles, tile, len(order))
        a, b, c, d = a - own + (a - p), b - own + (b - q), c - own + (c - r), d - own + (d - s)
    for place in range(capped):
        p, q, r, s = _gaps(row, tiles, tile, order[place])
        a, b, c, d = a + p, b + q, c + r, d + s
    return a, b, c, d


@helper
def _gather(
    rows: np.ndarray, i: int, columns: np.ndarray, order: np.ndarray, capped: int, row: np.ndarray
) -> tuple[bool, Any, Any]:
    """Returns whether the row has a value in each column; how many need their cap in this row; and
    the sum of the others."""
    is_whole, has_cap, own = True, False, np.float32(0)
    for place in range(len(order)):
        k, j = order[place], np.uintp(columns[order[place]])
        row[VALUE, k], row[CAP, k] = rows[i, VALUE, j], rows[i, CAP, j]
        is_whole &= row[CAP, k] > 0
        if place >= capped:
            has_cap, own = has_cap | (row[CAP, k] < FAR / 2), own + row[VALUE, k]
    return is_whole, np.uintp(len(order) if has_cap else capped), own


@helper
def _is_screened(best: Any, screen: float, is_first: bool) -> bool:
    """Further tiles can only bring the mean down."""
    return at_most(best, screen) != 0 if is_first else sum_of(best) <= screen * LANES


@kernel
def distances(
    rows: np.ndarray,
    columns: np.ndarray,
    order: np.ndarray,
    capped: int,
    tiles: np.ndarray,
    gains: np.ndarray,
    selves: np.ndarray,
    size: int,
    levels: np.ndarray,
    is_sum: bool,
    screen: float,
    references: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """Each row's distance in some `columns`, averaged over rounds.

    The `order` lists places in `columns`. After the first `capped`, their caps are mostly FAR, and
    the tiles have one more column with the sum of those.

    For a row without blanks, a distance of 0 counts as the reference row's `selves`, so that it is
    not its own neighbour.
    Only a row that is beyond `levels[round]` goes on to the next. One that is within `screen` in
    the first round, or of any row of the first tile, gets 0 as soon as that shows. If
    `parts[row, column]` has rows, it gets what each column adds to the first round's distance,
    without gains; `references[place, column]` are that round's tiles by row.
    """
    found, row = empty(len(rows), np.float32), zeros((2, len(columns) + LANES), np.float32)
    lanes, totals = empty(LANES, np.float32), empty(len(rows), np.float64)
    waiting, left = empty(len(rows), np.int64), len(rows)
    for turn in range(len(levels) + 1):  # a round's tiles stay in the first cache for all rows
        count, left, has_parts = left, 0, turn == 0 and len(parts) > 0
        for place in range(count):
            i = waiting[place] if turn else place
            is_whole, with_cap, own = _gather(rows, i, columns, order, capped, row)
            best, which = splat(np.float32(FAR)), splat(np.float32(0))
            for tile in range(turn * size, (turn + 1) * size):
                if is_sum:
                    gaps = _summed_gaps(row, tiles, tile, order, with_cap, own)
                else:
                    gaps = _largest_gaps(row, tiles, tile, order, with_cap)
                a, b, c, d = _times(gaps, gains, tile)
                least, at = smaller(smaller(a, b), smaller(c, d)), tile * TILE
                if is_whole and at_most(least, 0):
                    a, b = _unless_self(a, selves, at), _unless_self(b, selves, at + LANES)
                    c = _unless_self(c, selves, at + 2 * LANES)
                    d = _unless_self(d, selves, at + 3 * LANES)
                    least = smaller(smaller(a, b), smaller(c, d))
                if has_parts:
                    first = replace(splat(np.float32(3 * LANES)), at_most(c, least), 2 * LANES)
                    first = replace(replace(first, at_most(b, least), LANES), at_most(a, least), 0)
                    which = replace(first + at, at_most(best, least), which)
                best = smaller(least, best)
                if screen >= 0 and turn == 0 and _is_screened(best, screen, tile == 0):
                    best = splat(np.float32(0))
                    break
            if has_parts:
                store(lanes, (0,), which)
                _add_parts(row, references, lanes, parts[i])
            totals[i] = np.float64(sum_of(best)) / LANES + (totals[i] if turn else 0.0)
            found[i], waiting[left] = totals[i] / (turn + 1), i
            left += turn < len(levels) and totals[i] > levels[turn] * (turn + 1)
    return found


@helper
def _unless_self(gaps: Any, selves: np.ndarray, place: int) -> Any:
    return replace(gaps, at_most(gaps, 0), load(selves, (place,)))


@helper
def _add_parts(row: np.ndarray, references: np.ndarray, which: np.ndarray, parts: Any) -> None:
    """`row`, `references` and `parts` have whole vectors of columns."""
    for k in range(0, len(parts), LANES):
        value, cap, total = load(row, (VALUE, k)), load(row, (CAP, k)), splat(np.float32(0))
        for lane in range(LANES):
            other = load(references, (np.int64(which[lane]) + lane, k))
            total = total + smaller(absolute(other - value), cap)
        store(parts, (k,), total * (1 / LANES))


@kernel
def nearest(rows: np.ndarray, tiles: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each row's distance to the nearest of all the reference rows, in all columns."""
    found, lanes = empty(len(rows), np.float32), empty(LANES, np.float32)
    for i in range(len(rows)):
        best, tile = splat(np.float32(FAR)), ZERO
        while tile < len(tiles):
            for own in to_tile(rows[i], tiles, gains, tile):
                best = smaller(own, best)
            tile += 1
        store(lanes, (0,), best)
        found[i] = lanes[0]
        for lane in range(LANES):
            found[i] = min(found[i], lanes[lane])
    return found


@kernel
def count_within(rows: np.ndarray, tiles: np.ndarray, gains: Any, reach: np.ndarray) -> np.ndarray:
    """For each row, the reference rows that are within its `reach` in all columns."""
    counts = empty(len(rows), np.int64)
    for i in range(len(rows)):
        count, tile = 0, ZERO
        while tile < len(tiles):
            for own in to_tile(rows[i], tiles, gains, tile):
                count += count_bits(at_most(own, reach[i]))
            tile += 1
        counts[i] = count
    return counts


@kernel
def strongest(excess: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For each row of `excess[row, column]`: the `features` of the columns that hold most of it,
    the largest first, and then -1. A column with NaN is never named."""
    named, none = empty((len(excess), MAX_NAMED), np.int16), splat(np.float32(0))
    left, found = empty((len(features), LANES), np.float32), empty(LANES, np.float32)
    for begin in range(0, len(excess), LANES):  # a row in each lane
        count, rest, least, is_open = min(LANES, len(excess) - begin), none, none - FAR / 2, -1
        for lane in range(LANES):
            for k in range(len(features)):
                left[k, lane] = excess[np.uintp(begin + min(lane, count - 1)), k]
        for k in range(len(features)):
            rest = rest + larger(load(left, (k, 0)), 0) * _NAMED_SHARE
        for place in range(MAX_NAMED):
            most, best = none - FAR, none
            for k in range(len(features) if is_open else 0):
                own = larger(load(left, (k, 0)), most)
                best, most = replace(splat(np.float32(k)), at_most(own, most), best), own
            store(found, (0,), best)
            is_open &= at_most(least, most)
            for lane in range(count):
                column = np.uint32(found[lane])
                named[begin + lane, place] = features[column] | (is_open >> lane & 1) - 1
                left[column, lane] = -FAR
            rest, least = rest - most, least if place else most * _MINOR
            is_open &= ~at_most(rest, 0)
    return named
