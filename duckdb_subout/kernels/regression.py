"""Choosing the terms of a linear fit, and applying one: its sums, spreads and densities."""

from typing import Any

import numpy as np

from ..runtime.jit import helper, kernel
from .arrays import empty
from .rows import HUGE


@kernel
def piecewise(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """As `np.interp`, with no branch. `knots` rise strictly."""
    found = empty(len(values), np.float64)
    for i in range(len(values)):
        found[i] = heights[0]
    for k in range(len(knots) - 1):
        low, width = knots[k], knots[k + 1] - knots[k]
        slope = (heights[k + 1] - heights[k]) / width
        for i in range(len(values)):
            past = values[i] - low
            past = past if past > 0 else 0.0
            found[i] += slope * (past if past < width else width)
    return found


@kernel
def prune(precision: np.ndarray, owners: np.ndarray, least: float, most_owners: int) -> np.ndarray:
    """Backward elimination. Returns flags for the terms that stay.

    `precision`, which is used up, is the inverse covariance of the terms and then the target. A
    term stays if it explains the share `least` of what is left without it, and if its owner is
    among the `most_owners` whose terms explain most.
    """
    last = len(owners)
    kept, worth = np.ones(last, np.bool_), empty(last, np.float64)
    while True:
        weakest, smallest = -1, least
        for k in range(last):
            worth[k] = 0.0
        for k in range(last):
            if kept[k]:
                share = precision[k, last] ** 2 / (precision[k, k] * precision[last, last])
                worth[owners[k]] += share
                if not share >= smallest:
                    weakest, smallest = k, share
        if weakest < 0:
            count, smallest = 0, np.inf
            for k in range(last):
                count += worth[k] > 0
                if kept[k] and worth[owners[k]] < smallest:
                    weakest, smallest = k, worth[owners[k]]
            if count <= most_owners:
                return kept
        kept[weakest], pivot = False, precision[weakest]
        for k in range(last + 1):
            if k == last or kept[k]:
                row, factor = precision[k], pivot[k] / pivot[weakest]
                for i in range(last + 1):
                    row[i] -= factor * pivot[i]


@kernel
def add_terms(
    own: np.ndarray, terms: np.ndarray, weights: np.ndarray, sets: np.ndarray, sums: np.ndarray
) -> None:
    """Add the terms of one column, whose scaled values are `own`.

    Each has a mean and a knot, and is 0 for a line, 1 for a bend or 2 for a category. Its weight is
    `weights[term, sets[row]]`, and a blank adds nothing. With no `sets`, it is the first, and a
    blank makes the sum NaN.
    """
    for k in range(len(terms)):
        if len(sets):
            for i in range(len(own)):
                term = _term(own[i], terms[k, 0], terms[k, 1], terms[k, 2])
                sums[i] += weights[k, sets[i]] * (term if term == term else 0.0)
        else:
            weight, mean, knot, form = weights[k, 0], terms[k, 0], terms[k, 1], terms[k, 2]
            for i in range(len(own)):
                sums[i] += weight * _term(own[i], mean, knot, form)


@helper
def _term(value: float, mean: float, knot: float, form: float) -> float:
    value = HUGE if value > HUGE else -HUGE if value < -HUGE else value
    bent, flag = 0.0 if value < knot else value - knot, (1.0 if value == knot else 0.0) + 0 * value
    return (value if form == 0 else bent if form == 1 else flag) - mean


@kernel
def t_bell(errors: np.ndarray, spreads: np.ndarray, freedom: int) -> np.ndarray:
    """Student's density but for its constant factor, with up to 4 degrees of freedom."""
    found = empty(len(errors), np.float64)
    for i in range(len(errors)):
        narrowness = 1 / spreads[i]
        square = 1 / (1 + (errors[i] * narrowness) ** 2 * (1 / freedom))
        whole = square * square if freedom > 2 else square
        found[i] = narrowness * whole * (1.0 if freedom & 1 else np.sqrt(square))
    return found


@kernel
def widen(
    spreads: np.ndarray, variance: np.ndarray, centres: np.ndarray, seen: Any, overshoot: float
) -> None:
    """Add to `spreads` a `variance`, and an error for centres beyond the ends of those `seen`."""
    for i in range(len(spreads)):
        beyond = overshoot * (centres[i] - max(min(centres[i], seen[1]), seen[0]))
        spreads[i] = np.sqrt(spreads[i] ** 2 + (variance[i] + beyond**2))
