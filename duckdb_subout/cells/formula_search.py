"""Finding the formulas of a sample that has wrong values in it."""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from ..features.columns import NUMBER
from ..kernels.regression import prune
from . import robust
from .columns import Column
from .formulas import ERRORS, Formula, Product, product
from .profiles import SINGLE

FACTORS = 7  # columns whose products are tried
_ROWS, _ROWS_A_TERM = 1024, 4
_ROUNDS = 25  # of weighting; each takes the errors of a true formula well down
_SHARP = 0.02  # the widest tolerance, as a share of the column's interquartile range
_CLEAR = 0.1  # and as a share of any term's deviation
_HOLDS = 0.8  # of the rows that it applies to
_KEPT = 0.2  # a term explains this share of what is left without it
_FEW = 12  # values of a column that can limit a formula's scope


def _exact_terms(
    column: Column, terms: list[Product], sample: np.ndarray, coarsest: float
) -> tuple[list[Product], np.ndarray] | None:
    """The terms of a fit whose errors are only those of rounding, and the rows that it fits."""
    data = np.array([*(product(own, sample) for own in terms), column.values])
    rows = np.flatnonzero(np.isfinite(data).all(axis=0))[:_ROWS]
    if len(rows) < _ROWS_A_TERM * (len(terms) + 2):
        return None
    data = data[:, rows] - np.median(data[:, rows], axis=1, keepdims=True)
    unit = robust.standardise(data)[-1]
    # Rows that are far out in any term count for less, so that none can bend the fit to itself.
    near = 1 / (1 + np.square(data).max(axis=0))
    weights, sizes = near, [np.inf] * 3
    while len(sizes) < _ROUNDS and not sizes[-1] > 0.9 * sizes[-3]:
        errors = robust.fit(data, weights)[2]
        weights = near * robust.weights_for(errors) ** 2
        sizes.append(robust.median(np.abs(errors)) + 1e-9)
    if not sizes[-1] * unit <= coarsest:
        return None
    fitted = np.abs(errors) <= 8 * sizes[-1] + 1e-6
    covariance = robust.fit(data[:, fitted], near[fitted])[0]
    kept = prune(np.linalg.inv(covariance), np.arange(len(terms)), _KEPT, len(terms))
    kept &= np.count_nonzero(data[:-1, fitted], axis=1) >= _ROWS_A_TERM
    return ([terms[k] for k in np.flatnonzero(kept)], rows[fitted]) if kept.any() else None


def _short(weight: float, doubt: float) -> float:
    """The number with the fewest digits that is within `doubt` of it."""
    short = (float(f"{weight:.{digits}g}") for digits in range(1, 18))
    return 0.0 if abs(weight) <= doubt else next(w for w in short if abs(w - weight) <= doubt)


def _weighted(terms: list[Product], values: np.ndarray, column: Column) -> list[tuple]:
    """Least squares, with the weights rounded one at a time, and last the constant."""
    data, left = np.array([product(own, values) for own in terms]), values[column.place]
    found, grain = [], column.profile.step / 2 + 1e-12 * np.abs(left).max()
    for k, own in enumerate(terms):
        centred, target = data[k:] - data[k:].mean(axis=1, keepdims=True), left - left.mean()
        units = robust.standardise(centred)
        inverse = np.linalg.pinv(centred.T)
        slopes = inverse @ target
        doubt = 5 * np.std(target - slopes @ centred) * np.linalg.norm(inverse[0])
        weight = _short(slopes[0] / units[0], (doubt + 1e-9 * abs(slopes[0])) / units[0])
        found.append((weight, own))
        left = left - weight * data[k]
    found.append((_short(robust.median(left), 1.01 * grain + np.std(left) / 2), ()))
    return [(weight, own) for weight, own in found if weight]


def _oriented(formula: Formula, values: np.ndarray, free: set[int]) -> Formula:
    """A sum is stated for its total, if that column is among the `free` ones."""

    def size(j: int, weight: float) -> float:
        return abs(weight) * float(np.abs(values[j]).mean())

    everything = [j for _, own in formula.terms for j in own]
    lone = {
        own[0]: size(own[0], weight)
        for weight, own in formula.terms
        if len(own) == 1 and own[0] in free and everything.count(own[0]) == 1 and weight == 1
    }
    if not lone or lone[total := max(lone, key=lone.__getitem__)] <= size(formula.column, 1):
        return formula
    above, _ = formula.sides(total)
    return replace(formula, column=total, terms=[(-weight, own) for weight, own in above])


def _with_tolerance(
    formula: Formula, columns: dict[int, Column], sample: np.ndarray, widest: float
) -> Formula | None:
    """With the narrowest tolerance that takes in about as many rows as any."""
    # Every term must vary by far more than the tolerance, or it could be there by chance.
    for weight, own in (term for term in formula.terms if term[1]):
        widest = min(widest, _CLEAR * abs(weight) * np.nanstd(product(own, sample)))
    options, ordered = [formula], [columns[j].ordered for j in formula.columns]
    if any((own == own.astype(np.float32)).all() and (own % 0.25).any() for own in ordered):
        options = [formula := replace(formula, precision=2 * SINGLE)]
    for j in formula.columns:
        options.append(replace(formula, rounded=j, step=columns[j].profile.step))
    rated = [
        (width, np.count_nonzero(option.tested(sample)[0]), option)
        for option in options
        if (width := np.nanmedian(option.tolerance(sample))) <= widest
    ]
    most = max((holds for _, holds, _ in rated), default=0)
    enough = (own for own in rated if own[1] >= most - most // 200)
    return min(enough, key=lambda own: own[0])[2] if most else None


def _with_scope(formula: Formula, others: list[Column], sample: np.ndarray) -> Formula:
    """Limited to some values of one column, if its other values account for the broken rows."""
    holds, broken = formula.tested(sample)
    best, fewest = None, broken.sum() / 2
    for other in others if broken.sum() > _ROWS_A_TERM else ():
        numbers, sizes = other.exact.numbers, other.exact.sizes
        if other.place in formula.columns or not len(sizes):
            continue
        if len(sizes) > _FEW:  # its commonest value against all others, as no discount and some
            numbers = np.where(numbers == sizes.argmax(), 0, -1)
        good, bad = (np.bincount(numbers + 1, own)[1:] for own in (holds, broken))
        kept = np.flatnonzero(good > bad)
        outside = ~np.isin(numbers, kept)
        if bad[kept].sum() < fewest and broken[outside].sum() > holds[outside].sum() and len(kept):
            values = np.unique(other.values[~outside]).tolist()
            best, fewest = (other.place, values), bad[kept].sum()
    return replace(formula, scope=best)


def search(
    column: Column, others: list[Column], sample: np.ndarray, free: set[int]
) -> Formula | None:
    """A formula with `column` in it. The most promising of the `others` come first."""
    numbers = [c.place for c in others if c.profile.is_number and len(c.exact.sizes) > 1]
    factors = [c.place for c in others if c.place in numbers and c.kind == NUMBER][:FACTORS]
    low, high = np.quantile(column.ordered, [0.25, 0.75])
    widest, columns = _SHARP * (high - low), {c.place: c for c in (column, *others)}
    # Rows with a blank are of no use, so the fullest and most promising columns are tried alone too.
    full = [j for j in numbers if len(columns[j].ordered) >= (1 - ERRORS) * len(column.ordered)]
    tried: list[list[Product]] = []
    for degree in (1, 2, 3):
        for sums, own in ((numbers, factors), (full, factors), (factors[:4],) * 2, (factors[:2],) * 2):
            terms: list[Product] = [(j,) for j in sums]
            own = [j for j in own if j in sums]
            terms += [t for size in range(2, degree + 1) for t in combinations(own, size)]
            if terms and terms not in tried:
                tried.append(terms)
                complete = np.isfinite(sample[[column.place, *sums]]).all(axis=0).sum()
                if complete < _ROWS_A_TERM * (len(terms) + 2):
                    continue
                if exact := _exact_terms(column, terms, sample, widest / 2):
                    fitted = sample.take(exact[1], axis=1)
                    weighted = _weighted(exact[0], fitted, column)
                    formula = Formula(column.place, weighted, 1e-12, column.place, 0.0)
                    formula = _oriented(formula, fitted, free)
                    if len(formula.columns) > 1 and (
                        found := _with_tolerance(formula, columns, sample, widest)
                    ):
                        found = _with_scope(found, others, sample)
                        holds, broken = (own.sum() for own in found.tested(sample))
                        if holds >= _HOLDS * (holds + broken):
                            return found
                break
    return None
