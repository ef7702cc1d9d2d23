"""Fitting and scoring views: subspaces, each with a few small mixtures that model its density.

A mixture is a run of components. A row's cost under a component is
`offset + sum(weight * min((value - centre)^2, cap))`, where the cap is 0 for a missing value, the
rarity of a category, and unbounded for a number. The row's distance in a view is the root of its
lowest cost in each mixture, averaged over the mixtures.

`layout[view]` holds the view's START in `columns`, its WIDTH, its MIXTURES, their SIZE, and its
BASE in `parts`. There each component takes `2 * width + 1` places: centres, weights, offset.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .jit import helper, kernel
from .simd import LANES, at_most, fused, load, replace, root, smaller, splat, store

START, WIDTH, MIXTURES, SIZE, BASE = range(5)
CATEGORY_GAP = 16.0  # codes lie this far apart, so any mismatch reaches the cap
MAX_NAMED = 6
_FAR = 1e30
_WITNESSES = 8  # mixtures consulted for a row's contributions


@helper
def _stage(
    points: np.ndarray, begin: int, rarity: np.ndarray, starts: np.ndarray, block: np.ndarray
) -> None:
    """Values and caps of the 16 rows from `begin`, as `block[column, 0 or 1, lane]`."""
    lanes = LANES if begin + LANES <= points.shape[1] else points.shape[1] - begin
    for j in range(len(points)):
        categories = starts[j + 1] - starts[j]
        for lane in range(lanes):
            value = points[j, begin + lane]
            block[j, 0, lane] = value if value == value else 0.0
            block[j, 1, lane] = _FAR if value == value else 0.0
        for lane in range(lanes if categories else 0):
            if block[j, 1, lane]:
                code = int(points[j, begin + lane])
                code = code if 0 <= code < categories else categories - 1  # the last is "unseen"
                block[j, 0, lane] *= CATEGORY_GAP
                block[j, 1, lane] = rarity[starts[j] + code]


@helper
def _add_cost(total: Any, value: Any, cap: Any, parts: np.ndarray, at: int, width: int) -> Any:
    difference = value - parts[np.uintp(at)]
    return fused(smaller(difference * difference, cap), parts[np.uintp(at + width)], total)


@helper
def _lowest_cost(
    block: np.ndarray, columns: np.ndarray, parts: np.ndarray, base: int, size: int
) -> tuple[Any, Any]:
    """The lowest cost under `size` components, four at a time, and the components that give it."""
    width = len(columns)
    step = 2 * width + 1
    best, nearest = splat(np.float32(_FAR)), splat(np.float32(0))
    for first in range(0, size, 4):
        at = base + first * step
        a, b = splat(parts[at + step - 1]), splat(parts[at + 2 * step - 1])
        c, d = splat(parts[at + 3 * step - 1]), splat(parts[at + 4 * step - 1])
        for j in range(width):
            value, cap = load(block, (columns[j], 0, 0)), load(block, (columns[j], 1, 0))
            a = _add_cost(a, value, cap, parts, at + j, width)
            b = _add_cost(b, value, cap, parts, at + j + step, width)
            c = _add_cost(c, value, cap, parts, at + j + 2 * step, width)
            d = _add_cost(d, value, cap, parts, at + j + 3 * step, width)
        component = first
        for cost in (a, b, c, d):
            nearest = replace(nearest, ~at_most(best, cost), component)
            best = smaller(cost, best)
            component += 1
    return best, nearest


@helper
def _contributions(
    block: np.ndarray,
    lane: int,
    columns: np.ndarray,
    view: np.ndarray,
    parts: np.ndarray,
    nearest: np.ndarray,
    witnesses: int,
    detail: np.ndarray,
) -> float:
    """Each column's cost, and the value expected there, as `detail[0 or 1]`. Returns the total."""
    width, total = len(columns), 0.0
    for j in range(width):
        detail[0, j], detail[1, j] = 0.0, 0.0
    for mixture in range(witnesses):
        at = view[BASE] + (mixture * view[SIZE] + int(nearest[mixture, lane])) * (2 * width + 1)
        for j in range(width):
            centre, cap = parts[np.uintp(at + j)], block[np.uintp(columns[j]), 1, lane]
            cost = (block[np.uintp(columns[j]), 0, lane] - centre) ** 2
            cost = (cost if cost < cap else cap) * parts[np.uintp(at + width + j)]
            detail[0, j] += cost
            total += cost
            # Numbers are averaged; a category is taken from the first mixture.
            detail[1, j] += centre / witnesses if cap >= _FAR else centre * (mixture == 0)
    return total


@helper
def _name(
    block: np.ndarray,
    lane: int,
    columns: np.ndarray,
    costs: Any,
    total: float,
    joint: bool,
    named: Any,
) -> None:
    """List the columns in which a row stands out, the costliest first."""
    top = 0.0
    for place in range(MAX_NAMED):
        best = -1
        for j in range(len(columns)):
            if (
                costs[j] >= 0
                and block[columns[j], 1, lane]
                and (best < 0 or costs[j] > costs[best])
            ):
                best = j
        if best < 0:
            break
        if place == 0:
            top, value = costs[best], block[columns[best], 0, lane]
            # A number far outside its usual range needs no other column to make it unusual.
            joint &= block[columns[best], 1, lane] < _FAR or -0.25 < value < 1.25
        elif not joint and (place == 4 or costs[best] <= 0.25 * top or total < 0):
            break
        total -= costs[best] / 0.75
        named[place], costs[best] = columns[best], -1.0


@kernel
def score_rows(
    points: np.ndarray,
    rarity: np.ndarray,
    starts: np.ndarray,
    layout: np.ndarray,
    columns: np.ndarray,
    parts: np.ndarray,
    calibration: np.ndarray,
    distances: np.ndarray,
    scores: np.ndarray,
    named: np.ndarray,
    details: np.ndarray,
) -> None:
    """Fill those outputs that have rows.

    `distances[view, row]`; `scores[row]`, the highest `(distance - typical) * gain` by
    `calibration[view]`; `named[row]`, the columns to blame; and `details[row, 0 or 1, column]`,
    their shares of the cost and expected values. View 0 spans all columns; the rest are joint.
    """
    n, views = points.shape[1], len(layout)
    block = np.empty((len(points), 2, LANES), np.float32)
    nearest = np.empty((views, _WITNESSES, LANES), np.float32)
    found, detail = np.empty((views, LANES), np.float32), np.empty((2, len(points)), np.float32)
    for begin in range(0, n, LANES):
        _stage(points, begin, rarity, starts, block)
        for v in range(views):
            view, total = layout[v], splat(np.float32(0))
            own = columns[view[START] : view[START] + view[WIDTH]]
            for mixture in range(view[MIXTURES]):
                base = view[BASE] + mixture * view[SIZE] * (2 * view[WIDTH] + 1)
                cost, component = _lowest_cost(block, own, parts, base, view[SIZE])
                total = total + root(cost)
                if mixture < _WITNESSES:
                    store(nearest, (v, mixture, 0), component)
            store(found, (v, 0), total * (1 / view[MIXTURES]))
        for lane in range(LANES if begin + LANES <= n else n - begin):
            row, winner, best = begin + lane, 0, -np.inf
            for v in range(views):
                score = (found[v, lane] - calibration[v, 0]) * calibration[v, 1]
                winner, best = (v, score) if score > best else (winner, best)
                if distances.shape[1]:
                    distances[v, row] = found[v, lane]
            if not len(scores):
                continue
            scores[row], view = best, layout[winner]
            own = columns[view[START] : view[START] + view[WIDTH]]
            witnesses = _WITNESSES if best > 0.5 else 1
            witnesses = witnesses if witnesses < view[MIXTURES] else view[MIXTURES]
            cost = _contributions(block, lane, own, view, parts, nearest[winner], witnesses, detail)
            for j in range(len(own) if len(details) else 0):
                details[row, 0, own[j]] = detail[0, j] / (cost + 1e-30)
                details[row, 1, own[j]] = detail[1, j]
            _name(block, lane, own, detail[0], cost, winner > 0, named[row])


@helper
def _refit(
    blocks: np.ndarray, owner: np.ndarray, categorical: np.ndarray, parts: Any, sums: Any
) -> None:
    """Move each component to the rows it owns. One with too few is switched off."""
    width, size = len(categorical), len(sums)
    step = 2 * width + 1
    for c in range(size):
        for j in range(width):
            sums[c, j, 0], sums[c, j, 1], sums[c, j, 2] = 1e-9, 0.0, 0.0
        sums[c, width, 0] = 0.0
    for row in range(len(owner)):
        c, values = int(owner[row]), blocks[row >> 4]
        if c < 0:
            continue
        sums[c, width, 0] += 1
        for j in range(width):
            if values[j, 1, row & 15]:
                offset = values[j, 0, row & 15] - parts[c * step + j]
                offset = offset != 0 if categorical[j] else offset
                sums[c, j, 0] += 1
                sums[c, j, 1] += offset
                sums[c, j, 2] += offset * offset
    lowest = _FAR
    for c in range(size):
        offset = -2 * np.log(sums[c, width, 0] + 1e-9)
        for j in range(width):
            count = sums[c, j, 0]
            mean = sums[c, j, 1] / count
            if categorical[j]:  # `mean` is the share of rows in another category
                mean = (mean * count + 0.5) / (count + 1)
                parts[c * step + width + j] = 8 * np.log(1 / mean)
                offset -= 2 * np.log(1 - mean)
            else:
                variance = (sums[c, j, 2] - count * mean * mean + 0.01) / (count + 1) + 4e-4
                parts[c * step + j] += mean
                parts[c * step + width + j] = 1 / variance
                offset += np.log(variance)
        offset = offset if sums[c, width, 0] >= 5 + len(owner) / 128 else _FAR
        parts[c * step + step - 1] = offset
        lowest = parts[c * step + step - 1] if offset < lowest else lowest
    for c in range(size):
        parts[c * step + step - 1] -= lowest


@helper
def _revive(blocks: np.ndarray, costs: np.ndarray, parts: Any, sums: Any, start: int) -> None:
    """Move the smallest component onto a costly row, in case the mixture missed a group there."""
    width, smallest, worst = blocks.shape[1], 0, start
    for c in range(len(sums)):
        smallest = c if sums[c, width, 0] < sums[smallest, width, 0] else smallest
    for row in range(start, start + 40 if start + 40 < len(costs) else len(costs)):
        worst = row if costs[row] > costs[worst] else worst
    at = smallest * (2 * width + 1)
    for j in range(width):
        if blocks[worst >> 4, j, 1, worst & 15]:
            parts[at + j] = blocks[worst >> 4, j, 0, worst & 15]
        parts[at + width + j] = 50.0 if blocks[worst >> 4, j, 1, worst & 15] >= _FAR else 20.0
    parts[at + 2 * width] = 4.0


@kernel
def fit_mixtures(
    points: np.ndarray, rarity: np.ndarray, starts: np.ndarray, parts: np.ndarray, size: int
) -> None:
    """Improve each mixture `parts[mixture]` by hard EM on all columns of `points`.

    Rows that cost far more than the average own nothing, so outliers stretch no component.
    """
    width, n = points.shape
    count = (n + LANES - 1) >> 4
    blocks = np.empty((count, width, 2, LANES), np.float32)
    columns, categorical = np.empty(width, np.int64), np.empty(width, np.int64)
    for j in range(width):
        columns[j], categorical[j] = j, starts[j + 1] > starts[j]
    for b in range(count):
        _stage(points, b * LANES, rarity, starts, blocks[b])
    found = np.empty((2, count * LANES), np.float32)
    sums = np.empty((size, width + 1, 3), np.float64)
    for mixture in range(len(parts)):
        for turn in range(9):
            for b in range(count):
                cost, component = _lowest_cost(blocks[b], columns, parts[mixture], 0, size)
                store(found, (0, b * LANES), root(cost))
                store(found, (1, b * LANES), component)
            mean = 0.0
            for row in range(n):
                mean += found[0, row] / n
            for row in range(n):
                if found[0, row] > 2.2 * mean:
                    found[1, row] = -1
            _refit(blocks, found[1, :n], categorical, parts[mixture], sums)
            if turn < 5:
                _revive(blocks, found[0, :n], parts[mixture], sums, (turn * 3 + mixture) * n // 16)
