"""Choosing the terms of a linear fit, and curves made of straight pieces."""

import numpy as np

from ..runtime.jit import kernel


@kernel
def piecewise(values: np.ndarray, knots: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """As `np.interp`, with no branch. `knots` rise strictly."""
    found = np.empty(len(values), np.float64)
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
    kept, worth = np.ones(last, np.bool_), np.empty(last, np.float64)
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
def add_terms(own: np.ndarray, terms: np.ndarray, sums: np.ndarray) -> None:
    """Add the terms of one column, whose scaled values are `own`. NaN stays NaN.

    Each has a weight, a mean and a knot, and is 0 for a line, 1 for a bend or 2 for a category.
    """
    for k in range(len(terms)):
        weight, mean, knot, form = terms[k, 0], terms[k, 1], terms[k, 2], terms[k, 3]
        for i in range(len(own)):
            bent = 0.0 if own[i] < knot else own[i] - knot
            flag = (1.0 if own[i] == knot else 0.0) + 0 * own[i]
            sums[i] += weight * ((own[i] if form == 0 else bent if form == 1 else flag) - mean)
