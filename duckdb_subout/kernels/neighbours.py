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
    rows = np.empty((points.shape[1], 2, len(points)), np.float32)
    for i in range(points.shape[1]):
        for j in range(len(points)):
            value, cap, codes = points[j, i], limits[j], starts[j + 1] - starts[j]
            if codes and 0 <= value < codes and value == int(value):
                cap = rarity[starts[j] + int(value)]
            rows[i, VALUE, j] = value * (CODE_GAP if codes else 1.0) if value == value else 0.0
            rows[i, CAP, j] = cap if value == value else 0.0
    return rows


@helper
def _add_gap(total: Any, other: Any, value: Any, cap: Any, is_sum: bool) -> Any:
    gap = smaller(absolute(other - value), cap)
    return total + gap if is_sum else larger(total, gap)


@helper
def to_tile(row: np.ndarray, tiles: np.ndarray, gains: np.ndarray, tile: int, is_sum: bool) -> Any:
    """The distances to a tile's reference rows, as four vectors."""
    a = b = c = d = splat(np.float32(0))
    for k in range(tiles.shape[1]):
        value, cap = splat(row[VALUE, k]), splat(row[CAP, k])
        a = _add_gap(a, load(tiles, (tile, k, 0)), value, cap, is_sum)
        b = _add_gap(b, load(tiles, (tile, k, LANES)), value, cap, is_sum)
        c = _add_gap(c, load(tiles, (tile, k, 2 * LANES)), value, cap, is_sum)
        d = _add_gap(d, load(tiles, (tile, k, 3 * LANES)), value, cap, is_sum)
    a, b = a * load(gains, (tile, 0)), b * load(gains, (tile, LANES))
    return a, b, c * load(gains, (tile, 2 * LANES)), d * load(gains, (tile, 3 * LANES))


@helper
def _gather(rows: np.ndarray, i: int, columns: np.ndarray, row: np.ndarray) -> bool:
    """Returns whether the row has a value in each of them."""
    is_whole = True
    for k in range(len(columns)):
        j = np.uintp(columns[k])
        row[VALUE, k], row[CAP, k] = rows[i, VALUE, j], rows[i, CAP, j]
        is_whole &= row[CAP, k] > 0
    return is_whole


@helper
def _is_screened(best: Any, screen: float, is_first: bool) -> bool:
    """Further tiles can only bring the mean down."""
    return at_most(best, screen) != 0 if is_first else sum_of(best) <= screen * LANES


@kernel
def distances(
    rows: np.ndarray,
    columns: np.ndarray,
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

    For a row without blanks, a distance of 0 counts as the reference row's `selves`, so that it is
    not its own neighbour.
    Only a row that is beyond `levels[round]` goes on to the next. One that is within `screen` in
    the first round, or of any row of the first tile, gets 0 as soon as that shows. If
    `parts[row, column]` has rows, it gets what each column adds to the first round's distance,
    without gains; `references[place, column]` are that round's tiles by row.
    """
    found, row = np.empty(len(rows), np.float32), np.zeros((2, len(columns) + LANES), np.float32)
    lanes = np.empty(LANES, np.float32)
    for i in range(len(rows)):
        itself = np.float32(0 if _gather(rows, i, columns, row) else -1)
        total, rounds, tile = 0.0, 0, ZERO
        while rounds == 0 or (rounds <= len(levels) and total > levels[rounds - 1] * rounds):
            best, which = splat(np.float32(FAR)), splat(np.float32(0))
            for _ in range(size):
                place = tile * TILE
                for gaps in to_tile(row, tiles, gains, tile, is_sum):
                    own = replace(gaps, at_most(gaps, itself), load(selves, (place,)))
                    which = replace(which, ~at_most(best, own), place)
                    best, place = smaller(own, best), place + LANES
                tile += 1
                if screen >= 0 and rounds == 0 and _is_screened(best, screen, tile == 1):
                    best = splat(np.float32(0))
                    break
            total += np.float64(sum_of(best)) / LANES
            rounds += 1
            if rounds == 1 and len(parts):
                store(lanes, (0,), which)
                _add_parts(row, references, lanes, parts[i])
        found[i] = total / rounds
    return found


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
    found, lanes = np.empty(len(rows), np.float32), np.empty(LANES, np.float32)
    for i in range(len(rows)):
        best, tile = splat(np.float32(FAR)), ZERO
        while tile < len(tiles):
            for own in to_tile(rows[i], tiles, gains, tile, True):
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
    counts = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        count, tile = 0, ZERO
        while tile < len(tiles):
            for own in to_tile(rows[i], tiles, gains, tile, True):
                count += count_bits(at_most(own, reach[i]))
            tile += 1
        counts[i] = count
    return counts


@kernel
def strongest(excess: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For each row of `excess[row, column]`: the `features` of the columns that hold most of it,
    the largest first, and then -1. A column with NaN is never named."""
    named, left = np.empty((len(excess), MAX_NAMED), np.int16), np.empty(len(features), np.float32)
    for i in range(len(excess)):
        rest, least = np.float32(0), np.float32(-FAR / 2)
        for k in range(len(left)):
            left[k] = excess[i, k] if excess[i, k] > -FAR else -FAR
            rest += max(left[k], np.float32(0)) * np.float32(_NAMED_SHARE)
        for place in range(MAX_NAMED):
            most, best = np.float32(-FAR), 0
            for k in range(len(left) if place == 0 or rest > 0 else 0):
                best = k if left[k] > most else best
                most = max(most, left[k])
            named[i, place] = features[best] if most >= least else -1
            rest = rest - most if most >= least else np.float32(0)
            least, left[best] = most * np.float32(_MINOR) if place == 0 else least, -FAR
    return named
