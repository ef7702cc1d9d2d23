"""Hills of density among rows, and the evidence for a valley between two of them.

Evidence is a log-likelihood ratio: that rows lie thinner in the valley than on the lower of the
two hills, against that they lie as thick.
"""

from typing import NamedTuple

import numpy as np

from ..runtime.jit import ZERO, helper, kernel, step
from .arrays import empty, zeros
from .quantiles import smallest
from .simd import LANES, fused, load, store

_PARTS = 8  # of the stretch between two hills; a valley is any run of them
_SHALLOW = 0.9  # of a hill's height: a dip to so much may come from the scale, or an edge
_SOLID = 3  # dimensions. In more, neighbours reach across a valley, and radii show less of it
_RIDGE = 0.5  # keeps a direction from fitting the noise of few rows in many columns
_LEAST_RIDGE = 1e-3  # so that the matrix can be inverted in float32
_TINY = 1e-12


class Terrain(NamedTuple):
    """Rows, and how their neighbours lie."""

    points: np.ndarray  # [row, LANES], of which `width` are used
    width: int
    k: int
    reach: np.ndarray  # the distance to its `k`th neighbour
    radius: np.ndarray  # the logarithm of the mean distance to its neighbours
    growth: np.ndarray  # of the radius with the count: the inverse of the local dimension


@kernel
def climb(order: np.ndarray, neighbours: np.ndarray, hill: np.ndarray) -> int:
    """From the densest row on, each joins the `hill` of its nearest denser neighbour, or starts
    one. `hill` starts as -1. Returns the number of hills."""
    count = 0
    for row in order:
        for other in neighbours[row]:
            if hill[row] < 0:
                hill[row] = hill[other]
        if hill[row] < 0:
            hill[row], count = count, count + 1
    return count


@step
def _thinner(count: float, room: float, other: float, other_room: float) -> float:
    """The evidence that `other` rows in `other_room` lie thinner than `count` rows in `room`."""
    if count * other_room <= other * room:
        return 0.0
    rate = (count + other) / (room + other_room)
    return count * np.log(count / room / rate) + other * np.log(other / other_room / rate)


@kernel
def valley(places: np.ndarray, left: int, radii: np.ndarray, power: float) -> float:
    """The evidence for a valley on a line, between the first `left` of `places` and the rest.

    A hill's height is that of its middle half. A line through a bend crowds the rows at its ends,
    so a valley counts as no deeper than the `radii` of its rows show it to be, if density goes
    with their inverse to that `power`. A power of 0 leaves them out.
    """
    right = len(places) - left
    a, b = smallest(places[:left], left // 4), smallest(places[:left], left - 1 - left // 4)
    c, d = smallest(places[left:], right // 4), smallest(places[left:], right - 1 - right // 4)
    if not b < c:
        return 0.0
    part, sums = (c - b) / _PARTS, zeros((3, _PARTS + 2), np.float64)
    for i in range(len(places)):
        place = places[i]
        if a < place < d:
            k = -2 if place <= b else -1 if place >= c else min(int((place - b) / part), _PARTS - 1)
            sums[0, k] += 1
            sums[1, k] += radii[i]
            sums[2, k] += radii[i] * radii[i]
    variance, best = 0.0, 0.0
    for k in (-2, -1):
        sums[1, k] /= sums[0, k] + _TINY
        variance += (sums[2, k] / (sums[0, k] + _TINY) - sums[1, k] ** 2) / 2
    for first in range(_PARTS):
        count, total = 0.0, 0.0
        for last in range(first, _PARTS):
            count, total = count + sums[0, last], total + sums[1, last]
            width, evidence = part * (last + 1 - first), np.inf
            for k, room in ((-2, b - a + _TINY), (-1, d - c + _TINY)):
                rows = count + 0.5
                if count and power:
                    rise = total / count + np.sqrt(abs(variance) / count) - sums[1, k]
                    rows = max(rows, sums[0, k] * width / room * np.exp(-power * rise) / _SHALLOW)
                evidence = min(evidence, _thinner(sums[0, k], room, rows, width))
            best = max(best, evidence)
    return best


@helper
def _add_row(target: np.ndarray, row: int, source: np.ndarray, other: int, factor: float) -> None:
    store(target, (row, 0), fused(load(source, (other, 0)), factor, load(target, (row, 0))))


@step
def _project(terrain: Terrain, rows: np.ndarray, left: int, places: np.ndarray) -> None:
    """The `places` of two groups of `rows` on the line that separates them best: Fisher's.

    Each row helped to choose the line, so its group is moved back by what that gains on average.
    """
    points, width, sizes = terrain.points, terrain.width, (left, len(rows) - left)
    work = zeros((5, LANES, LANES), np.float32)
    means, pooled, inverse = work[2], work[3], work[4]  # after the covariance of each group
    for i in range(len(rows)):
        _add_row(means, int(i >= left), points, rows[i], 1 / sizes[int(i >= left)])
    for i in range(len(rows)):
        side = int(i >= left)
        store(means, (2, 0), load(points, (rows[i], 0)) - load(means, (side, 0)))
        for j in range(width):
            _add_row(work[side], j, means, 2, means[2, j] / sizes[side])
    trace = _TINY
    for j in range(width):
        trace += work[0, j, j] + work[1, j, j]
    for j in range(width):
        _add_row(pooled, j, work[0], j, 1 / trace)
        _add_row(pooled, j, work[1], j, 1 / trace)
        pooled[j, j] += _RIDGE * (1 / sizes[0] + 1 / sizes[1]) / 4 + _LEAST_RIDGE / width
        inverse[j, j] = 1
    for j in range(width):  # Gauss-Jordan, which leaves each row to be divided by its pivot
        for other in range(width):
            if other != j:
                factor = -pooled[other, j] / pooled[j, j]
                _add_row(pooled, other, pooled, j, factor)
                _add_row(inverse, other, inverse, j, factor)
    line, gains = means[3], means[4]
    for j in range(width):
        _add_row(means, 3, inverse, j, (means[1, j] - means[0, j]) / pooled[j, j])
        for other in range(width):
            for side in range(2):
                gains[side] += inverse[j, other] / pooled[j, j] * work[side, j, other]
    for i in range(len(rows)):
        place = gains[0] / (left - 1) if i < left else -gains[1] / (sizes[1] - 1)
        for j in range(width):
            place += (points[rows[i], j] - means[0, j]) * line[j]
        places[i] = place


@step
def _at_saddle(terrain: Terrain, rows: np.ndarray, depth: float, work: np.ndarray) -> float:
    """The evidence that a saddle, whose radius is `depth`, lies thinner than a hill's middle row.

    On a line any gap between two rows can be the saddle, so there its radius is read with caution.
    """
    growth, half, k = 0.0, len(rows) / 2, terrain.k
    for i in range(len(rows)):
        work[i], growth = terrain.reach[rows[i]], growth + terrain.growth[rows[i]]
    dimension = max(min(len(rows) / growth, terrain.width), 1)
    room = (smallest(work[: len(rows)], len(rows) // 2) / depth) ** dimension + _TINY
    return _thinner(half, half * room, k, k - 1 / dimension**2)


@step
def _apart(terrain: Terrain, rows: np.ndarray, left: int, depth: float) -> float:
    """The evidence for a valley between the first `left` of `rows` and the rest. Their saddle shows
    a deep one between any shapes, and a line through all the rows a shallow one."""
    work, growth = empty((2, len(rows)), np.float32), 0.0
    a, b = rows[:left], rows[left:]
    gap = min(_at_saddle(terrain, a, depth, work[0]), _at_saddle(terrain, b, depth, work[0]))
    for i in range(len(rows)):
        work[1, i], growth = terrain.radius[rows[i]], growth + terrain.growth[rows[i]]
    _project(terrain, rows, left, work[0])
    dimension = min(len(rows) / growth, terrain.width)
    return max(gap, valley(work[0], left, work[1], dimension * max(1, dimension / _SOLID)))


@kernel
def join_pairs(
    terrain: Terrain,
    turns: np.ndarray,
    pairs: np.ndarray,
    depths: np.ndarray,
    evidence: np.ndarray,
    bar: float,
    min_size: int,
    chains: np.ndarray,
    following: np.ndarray,
    into: np.ndarray,
) -> None:
    """Join each of `pairs[pair, 0 or 1]` whose turn is the first for both its hills, unless the
    `evidence` for a valley reaches the `bar`. NaN there is worked out.

    `chains[hill]` is its first row, last row and size, and `following` links its rows. A hill that
    is joined gets the other's number in `into`.
    """
    is_taken, rows = zeros(len(into), np.bool_), empty(len(following), np.int64)
    for pair in turns:
        a, b = pairs[pair, 0], pairs[pair, 1]
        is_free = not (is_taken[a] or is_taken[b])
        if is_free and np.isnan(evidence[pair]) and min(chains[a, 2], chains[b, 2]) >= min_size:
            count = ZERO
            for hill in (a, b):
                row = chains[hill, 0]
                for _ in range(chains[hill, 2]):
                    rows[count], row, count = row, following[row], count + 1
            evidence[pair] = _apart(terrain, rows[:count], chains[a, 2], depths[pair])
        if evidence[pair] >= bar:
            continue
        is_taken[a] = is_taken[b] = True
        if is_free:
            following[chains[a, 1]], chains[a, 1] = chains[b, 0], chains[b, 1]
            chains[a, 2] += chains[b, 2]
            into[b] = a
