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

from ..runtime.jit import ZERO, helper, kernel
from .simd import (
    LANES,
    at_most,
    first_bit,
    fused,
    larger,
    load,
    replace,
    root,
    smaller,
    splat,
    store,
)

START, WIDTH, MIXTURES, SIZE, BASE = range(5)
CATEGORY_GAP = 16.0  # codes lie this far apart, so any mismatch reaches the cap
MAX_NAMED = 6
_FAR = 1e30
_WITNESSES = 6  # mixtures consulted for a row's contributions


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
    block: np.ndarray, columns: np.ndarray, view: np.ndarray, parts: Any, nearest: Any, costs: Any
) -> Any:
    """Each column's cost under the nearest components.

    They go into `costs[column, lane]`; a missing value costs -1. Returns the total.
    """
    width, zero = len(columns), splat(np.float32(0))
    step, total = 2 * width + 1, zero
    witnesses = _WITNESSES if view[MIXTURES] > _WITNESSES else view[MIXTURES]
    for j in range(width):
        value, cap = load(block, (columns[j], 0, 0)), load(block, (columns[j], 1, 0))
        cost = zero
        for mixture in range(witnesses):
            centre, weight, chosen = zero, zero, load(nearest, (mixture, 0))
            for c in range(view[SIZE]):
                at = view[BASE] + (mixture * view[SIZE] + c) * step + j
                lanes = at_most(splat(np.float32(c)), chosen)  # later components overwrite
                centre = replace(centre, lanes, parts[np.uintp(at)])
                weight = replace(weight, lanes, parts[np.uintp(at + width)])
            cost = fused(smaller((value - centre) * (value - centre), cap), weight, cost)
        total = total + cost
        store(costs, (j, 0), replace(cost, at_most(cap, 0), -1))
    return total


@helper
def _name(
    block: np.ndarray,
    columns: np.ndarray,
    costs: np.ndarray,
    total: Any,
    lanes: int,
    joint: int,
    picks: np.ndarray,
    named: np.ndarray,
) -> None:
    """List the columns in which each of `lanes` stands out, the costliest first.

    Lanes in `joint` name all columns; the others stop at four, or at three quarters of the cost.
    """
    top, rest = total, total * 0.75
    for place in range(MAX_NAMED):
        best, column = splat(np.float32(-0.5)), splat(np.float32(0))
        for j in range(len(columns)):
            cost = load(costs, (j, 0))
            column, best = replace(column, ~at_most(cost, best), j), larger(cost, best)
        lanes &= ~at_most(best, -0.5)
        if place == 0:
            top = best
        else:
            lanes &= joint | (place < 4) * ~(at_most(best, top * 0.25) | at_most(rest, 0))
        rest = rest - best
        store(picks, (0,), column)
        remaining = lanes
        while remaining:
            lane = first_bit(remaining)
            remaining &= remaining - 1
            j = int(picks[lane])
            named[lane, place], costs[j, lane] = columns[j], -1.0
            if joint and place == 0 and block[columns[j], 1, lane] >= _FAR:
                # A number far outside its usual range needs no other column to be unusual.
                joint &= ~((abs(block[columns[j], 0, lane] - 0.5) > 0.75) << lane)
        if not lanes:
            break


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
    shares: np.ndarray,
) -> None:
    """Fill those outputs that have rows.

    `distances[view, row]`; `scores[row]`, the highest `(distance - typical) * gain` by
    `calibration[view]`; `named[row]`, the columns to blame; and `shares[row, column]`, their
    shares of the cost. View 0 spans all columns; the rest are joint.
    """
    n, views = points.shape[1], len(layout)
    block = np.empty((len(points), 2, LANES), np.float32)
    nearest = np.empty((views, _WITNESSES, LANES), np.float32)
    costs, picks = np.empty((len(points), LANES), np.float32), np.empty(LANES, np.float32)
    for begin in range(0, n, LANES):
        _stage(points, begin, rarity, starts, block)
        count = LANES if begin + LANES <= n else n - begin
        best, winner = splat(np.float32(-np.inf)), splat(np.float32(0))
        for v in range(views):
            view, total = layout[v], splat(np.float32(0))
            own = columns[view[START] : view[START] + view[WIDTH]]
            for mixture in range(view[MIXTURES]):
                base = view[BASE] + mixture * view[SIZE] * (2 * view[WIDTH] + 1)
                cost, component = _lowest_cost(block, own, parts, base, view[SIZE])
                total = total + root(cost)
                if mixture < _WITNESSES:
                    store(nearest, (v, mixture, 0), component)
            distance = total * (1 / view[MIXTURES])
            score = (distance - calibration[v, 0]) * calibration[v, 1]
            winner, best = replace(winner, ~at_most(score, best), v), larger(score, best)
            store(picks, (0,), distance)
            for lane in range(count if distances.shape[1] else 0):
                distances[v, begin + lane] = picks[lane]
        store(picks, (0,), best)
        for lane in range(count if len(scores) else 0):
            scores[begin + lane] = picks[lane]
        waiting = (1 << count) - 1 if len(scores) else 0
        for v in range(views):
            lanes, view = waiting & at_most(winner, v), layout[v]
            if not lanes:
                continue
            waiting &= ~lanes
            own = columns[view[START] : view[START] + view[WIDTH]]
            total = _contributions(block, own, view, parts, nearest[v], costs)
            store(picks, (0,), total + 1e-30)
            for lane in range(count if len(shares) else 0):
                for j in range(len(own) if lanes >> lane & 1 else 0):
                    share = costs[j, lane] / picks[lane]
                    shares[begin + lane, own[j]] = share if share > 0 else 0
            _name(block, own, costs, total, lanes, lanes * (v > 0), picks, named[begin:])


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
                cost, component = _lowest_cost(blocks[b], columns, parts[mixture], ZERO, size)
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
