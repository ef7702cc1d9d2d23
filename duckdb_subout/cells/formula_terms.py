"""Which products of columns might add up to a column, in a sample that has wrong values in it."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations

import numpy as np

from ..features.columns import NUMBER
from ..kernels.regression import prune
from . import robust
from .columns import SampleColumn
from .formulas import ERRORS, Product, product

Candidate = tuple[list[Product], np.ndarray]  # terms, and rows that they fit but for rounding
_FACTORS = 7  # columns whose products, and whose every sum and difference, are tried
_ROWS, _PROBES = 1024, 64
ROWS_A_TERM = 4
_ROUNDS, _PROGRESS = 40, 0.03  # of weighting; and the share by which two must take errors down
_RIDGE = 1e-13  # small enough to tell an exact sum from one that is a cent out
_HOPELESS = 0.3  # of the column's deviations: wrong values leave less of them after a first fit
_KEPT = 0.2  # a term explains this share of what is left without it


@cache
def _signs(count: int) -> np.ndarray:
    """Every way to add, subtract or leave out so many columns; those with fewer first."""
    signs = np.indices((3,) * count).reshape(count, -1).T - 1.0
    return signs[np.argsort(np.abs(signs).sum(axis=1), kind="stable")][1:]


def _plain_sum(column: SampleColumn, others: list[SampleColumn]) -> Candidate | None:
    """Trying them all finds it even among columns that nearly give each other, as a fit cannot."""
    data = np.array([own.values for own in (*others, column)])
    rows = np.flatnonzero(np.isfinite(data).all(axis=0))
    if len(rows) < ROWS_A_TERM**2:
        return None
    data, slack = data[:, rows], column.profile.step / 10 + 1e-12 * np.abs(column.ordered).max()
    probes = data[:, :_PROBES]
    counts = (np.abs(_signs(len(others)) @ probes[:-1] - probes[-1]) <= slack).sum(axis=1)
    if 2 * counts.max() <= probes.shape[1]:
        return None
    signs = _signs(len(others))[counts.argmax()]
    terms: list[Product] = [(others[k].place,) for k in np.flatnonzero(signs)]
    return terms, rows[np.abs(signs @ data[:-1] - data[-1]) <= slack]


def _exact_terms(
    column: SampleColumn, terms: list[Product], sample: np.ndarray, coarsest: float, is_wary: bool
) -> Candidate | None:
    """The terms of a fit whose errors are only those of rounding, and the rows that it fits.

    A wary fit is not misled by wrong inputs, but may overlook what only a few rows show.
    """
    used = [column.place, *{j for own in terms for j in own}]
    rows = np.flatnonzero(np.isfinite(sample[used]).all(axis=0))[:_ROWS]
    if len(rows) < ROWS_A_TERM * (len(terms) + 2):
        return None
    some = sample.take(rows, axis=1)
    data = np.array([product(own, some) for own in (*terms, (column.place,))])
    data -= np.sort(data, axis=1)[:, [(len(rows) - 1) // 2, len(rows) // 2]].mean(1, keepdims=True)
    unit = robust.standardise(data)[-1]
    near = 1 / (1 + np.square(data).max(axis=0))
    if robust.median(np.abs(robust.fit(data, near)[2])) > _HOPELESS * robust.median(
        np.abs(data[-1])
    ):
        return None
    near = robust.nearness(data[:-1]) if is_wary else near
    weights, sizes = near, [np.inf] * 3
    while len(sizes) < _ROUNDS and not sizes[-1] > sizes[-3] - _PROGRESS:
        errors = robust.fit(data, weights, _RIDGE)[2]
        weights = near * robust.weights_for(errors) ** 2
        sizes.append(np.log(robust.median(np.abs(errors)) + 1e-9))
    if not (usual := robust.median(np.abs(errors))) * unit <= coarsest:
        return None
    fitted = np.abs(errors) <= 12 * usual + 1e-6
    covariance = robust.fit(data[:, fitted], near[fitted], _RIDGE)[0]
    kept = prune(np.linalg.inv(covariance), np.arange(len(terms)), _KEPT, len(terms))
    kept &= np.count_nonzero(data[:-1, fitted], axis=1) >= ROWS_A_TERM
    return ([terms[k] for k in np.flatnonzero(kept)], rows[fitted]) if kept.any() else None


def _dictionaries(
    column: SampleColumn, numbers: list[SampleColumn], degree: int
) -> Iterator[list[Product]]:
    """Sums, then products of two, and so on: of as many columns as the complete rows allow."""
    full = [c for c in numbers if len(c.ordered) >= (1 - ERRORS) * len(column.ordered)]
    tried = []
    for most in range(1, degree + 1):
        for chosen in (numbers, full, numbers[:4], numbers[:2]):
            factors = [c.place for c in chosen if c.kind == NUMBER][:_FACTORS]
            terms: list[Product] = [(c.place,) for c in chosen]
            terms += [own for size in range(2, most + 1) for own in combinations(factors, size)]
            complete = np.logical_and.reduce(
                [c.values == c.values for c in (column, *chosen)]
            ).sum()
            if complete >= ROWS_A_TERM * (len(terms) + 2):
                if terms and terms not in tried:
                    tried.append(terms)
                    yield terms
                break


def candidates(
    column: SampleColumn,
    others: list[SampleColumn],
    sample: np.ndarray,
    degree: int,
    coarsest: float,
) -> Iterator[Candidate]:
    """With products of up to `degree` columns, the simplest first; with 0, a plain sum.

    Their usual error is at most `coarsest`.
    """
    numbers = [other for other in others if other.is_linear and len(other.exact.sizes) > 1]
    if numbers and not degree and (found := _plain_sum(column, numbers[:_FACTORS])):
        yield found
    for terms in _dictionaries(column, numbers, degree):
        for is_wary in (True, False):
            if not (found := _exact_terms(column, terms, sample, coarsest, is_wary)):
                break
            yield found
