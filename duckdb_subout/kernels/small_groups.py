"""Steps that take many small groups at once. A group is so small that all its pairs are compared.

`group[row]` is a row's group. Arrays by group and place are padded with NaN.
"""

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel
from .arrays import empty, zeros
from .compact_groups import Table, grow
from .neighbours import CAP, TILE, VALUE, to_tile
from .rows import rescale
from .simd import LANES, store

PLACES = np.uint32(0xFF)  # the last bits of a distance, which say to which row it is
_NEGLIGIBLE = 1e-3  # the chance that a sample has none of the nearer rows


@kernel
def tally(
    fitted: np.ndarray, starts: np.ndarray, sizes: np.ndarray, values: np.ndarray, group: np.ndarray
) -> np.ndarray:
    """See `Stack.counts`."""
    found = empty((2, len(values), len(group)), np.float64)
    for j in range(len(values)):
        for i in range(len(group)):
            start, value, lower, equal = np.uintp(starts[group[i]]), values[j, i], 0, 0
            for place in range(np.uintp(sizes[group[i]])):
                lower += fitted[j, start + place] < value
                equal += fitted[j, start + place] == value
            found[0, j, i], found[1, j, i] = lower, equal
    return found


@kernel
def rescale_groups(values: np.ndarray, scales: np.ndarray, group: np.ndarray) -> np.ndarray:
    """As `rescale`, by `scales[group]`."""
    points, begin = empty(values.shape, np.float64), ZERO
    for end in range(1, len(group) + 1):
        if end == len(group) or group[end] != group[begin]:
            own = rescale(values, scales[group[begin]], begin, end)
            for j in range(len(values)):
                for i in range(end - begin):
                    points[j, begin + i] = own[j, i]
            begin = end
    return points


@kernel
def to_all(rows: np.ndarray, group: np.ndarray, tiles: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The distances of staged rows to those of their group, which has `tiles[group]`."""
    found = empty((len(rows), tiles.shape[1] * TILE), np.float32)
    for i in range(len(rows)):
        place = 0
        for tile in range(tiles.shape[1]):
            for own in to_tile(rows[i], tiles[group[i]], gains[group[i]], tile):
                store(found, (i, place), own)
                place += LANES
    return found


@kernel
def to_samples(
    nearest: np.ndarray,
    group: np.ndarray,
    is_drawn: np.ndarray,
    missed: np.ndarray,
    rows: np.ndarray,
    references: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """Each row's distance to the nearest of a sample, averaged over all samples of the rows of its
    group that are flagged in `is_drawn[group]`. It is not its own neighbour.

    `nearest[row]` are its rising distances, with PLACES. Of m rows, a sample has none of some r
    with the chance `missed[m, r]`. `parts[row, column]`, if it has rows, gets what a column adds;
    `references[group, place]` are the values of the staged rows.
    """
    found, bits = empty(len(nearest), np.float32), nearest.view(np.uint32)
    places, gaps = empty(nearest.shape[1], np.uint32), empty(nearest.shape[1], np.uint32)
    drawn = 0
    for i in range(len(nearest)):
        own, first = is_drawn[group[i]], int(bits[i, 0] <= PLACES < bits[i, 1])
        if i == 0 or group[i] != group[i - 1]:
            drawn = 0
            for flag in own:
                drawn += flag
        chances, passed, k = missed[drawn - first * own[bits[i, 0] & PLACES]], np.uintp(0), first
        while k < len(own) and not (passed and chances[passed] < _NEGLIGIBLE):
            places[passed], gaps[passed] = bits[i, k] & PLACES, bits[i, k] & ~PLACES
            passed, k = passed + np.uintp(own[places[passed]]), k + 1
        total = 0.0
        for turn in range(passed):
            weight = chances[turn] - chances[turn + np.uintp(1)]
            total += weight * np.uint32(gaps[turn]).view(np.float32)
            if len(parts):
                other, share = references[group[i], places[turn]], np.float32(weight)
                for j in range(parts.shape[1]):
                    parts[i, j] += share * min(abs(other[j] - rows[i, VALUE, j]), rows[i, CAP, j])
        found[i] = total
    return found


@kernel
def kind_middles(distances: np.ndarray, codes: np.ndarray, least: np.ndarray) -> np.ndarray:
    """For rows by rising `distances[group]`: the highest median among the rows that share one of
    its `codes[column, group]`, if those are `least[group]`."""
    found = zeros(distances.shape, np.float64)
    places, is_seen = (
        empty(distances.shape[1] + 1, np.uintp),
        empty(distances.shape[1], np.bool_),
    )
    for k in range(len(codes)):
        for g in range(len(distances)):
            own, is_seen[:] = codes[k, g], False
            for i in range(len(own)):
                if is_seen[i] or own[i] != own[i]:
                    continue
                size = 0
                for other in range(np.uintp(i), np.uintp(len(own))):
                    places[np.uintp(size)] = other
                    size += own[other] == own[i]
                middle = distances[g, places[(size - 1) // 2]] if size >= least[g] else 0.0
                for other in places[:size]:
                    found[g, other], is_seen[other] = max(found[g, other], middle), True
    return found


@kernel
def grow_in_all(
    points: np.ndarray,
    blanks: np.ndarray,
    every: np.ndarray,
    steps: np.ndarray,
    sizes: np.ndarray,
    thresholds: np.ndarray,
    min_rows: int,
    seeds: np.ndarray,
    counts: np.ndarray,
    members: np.ndarray,
    subspaces: np.ndarray,
) -> None:
    """`grow` in each group, from so many of its `seeds`. All arrays are by group."""
    hints = empty(subspaces.shape[1:], np.bool_)
    for g in range(len(points)):
        table = Table(points[g], blanks[g], every[g], steps[g], sizes[g], thresholds[g], min_rows)
        grow(table, seeds[g, : counts[g]], every[g].copy(), members[g], subspaces[g], hints)


@kernel
def within_subspace(
    points: np.ndarray, group: np.ndarray, factors: np.ndarray, is_own: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For candidates, each of which has some rows of `points[column, group]` and the columns with
    `factors[candidate]`: the squared distances from each of its rows to all of the group. Also, by
    row: that within which it has so many of the candidate's rows and another value, or else that to
    the nearest of them."""
    depth = points.shape[2]
    squares = zeros((len(group), depth, depth), np.float64)
    reach, nearest = np.full((len(group), depth), np.nan), empty(count, np.float64)
    for c in range(len(group)):
        for i in range(depth):
            row, other = squares[c, i], np.inf
            for j in range(len(points) if is_own[c, i] else 0):
                own, factor = points[j, group[c]], factors[c, j]
                for k in range(depth if factor else 0):
                    row[k] += ((own[k] - own[i]) * factor) ** 2
            if not is_own[c, i]:
                continue
            nearest[:] = np.inf
            for k in range(depth):
                if not is_own[c, k]:
                    reach[c, k] = row[k] if not reach[c, k] <= row[k] else reach[c, k]
                    continue
                other = row[k] if 0 < row[k] < other else other
                _insert(nearest, row[k])
            reach[c, i] = max(nearest[count - 1], other if other < 1e100 else 0.0)
    return squares, reach


@helper
def _insert(rising: np.ndarray, value: float) -> None:
    """In place of the last, if it is less."""
    for place in range(len(rising)):
        rising[place], value = min(rising[place], value), max(rising[place], value)


@kernel
def dense_sets(
    squares: np.ndarray, is_own: np.ndarray, limits: np.ndarray, min_pts: int
) -> np.ndarray:
    """Definitions 1 and 2 on what `within_subspace` gives. A dense row gets the place of the first
    one that it is connected to, and any other -1."""
    labels, depth = np.full(is_own.shape, -1, np.int64), is_own.shape[1]
    is_open, waiting = empty(depth, np.bool_), empty(depth, np.int64)
    for c in range(len(squares)):
        for i in range(depth):
            count = 0
            for k in range(depth if is_own[c, i] else 0):
                count += is_own[c, k] & (squares[c, i, k] <= limits[c])
            is_open[i] = count >= min_pts
        for first in range(depth):
            top = 1 if is_open[first] else 0
            waiting[0], is_open[first] = first, False
            while top:
                top -= 1
                i = waiting[top]
                labels[c, i] = first
                for k in range(depth):
                    if is_open[k] & (squares[c, i, k] <= limits[c]):
                        is_open[k], waiting[top] = False, k
                        top += 1
    return labels


@helper
def _to_cores(
    points: np.ndarray, i: int, factors: Any, cores: np.ndarray, min_present: int, squares: Any
) -> float:
    width, present, least = 0, 0, np.inf
    for factor in factors:
        width += factor > 0
    count, at = np.uintp(len(cores) // width), np.uintp(0)
    for k in range(count):
        squares[k] = 0.0
    for j in range(len(points)):
        factor, value = factors[j], points[j, i] * factors[j]
        if factor > 0:
            if value == value:
                present += 1
                for k in range(count):
                    squares[k] += (cores[at + k] * factor - value) ** 2
            at += count
    for k in range(count):
        least = min(least, squares[k])
    return least if present >= min_present else np.inf


@kernel
def to_regions(
    points: np.ndarray,
    regions: np.ndarray,
    factors: np.ndarray,
    limits: np.ndarray,
    cores: np.ndarray,
    starts: np.ndarray,
    min_present: int,
) -> np.ndarray:
    """The squared distance of each of `points[column, row]` to the nearest core of each of its
    `regions[row]`, if that is within the region's limit; else infinity. A row is compared on the
    values it has, if it has `min_present`. `cores[starts[region] :]` go column by column.
    """
    found, squares = empty(regions.shape, np.float64), empty(len(cores), np.float64)
    for i in range(len(regions)):
        for slot in range(regions.shape[1]):
            r, least = regions[i, slot], np.inf
            if r >= 0:
                own = cores[starts[r] : starts[r + 1]]
                least = _to_cores(points, i, factors[r], own, min_present, squares)
                least = least if least <= limits[r] else np.inf
            found[i, slot] = least
    return found
