"""A table's formulas together: none follows from the others, and they make no circle."""

from typing import NamedTuple

import numpy as np

from ..runtime import tasks
from . import formula_search
from .columns import SampleColumn
from .formulas import ERRORS, Formula

DEGREE = 3  # columns in a product, as in price × quantity × discount
_PROBES = 16  # rows
_PARALLEL = 1e-2  # the angle between two gradients that rounding leaves


class Trial(NamedTuple):
    column: SampleColumn
    others: list[SampleColumn]  # the most promising first
    degree: int


def _derived(formulas: list[Formula], j: int) -> set[int]:
    """The columns that are computed from column j, directly or not."""
    direct = [own.column for own in formulas if j in own.columns[1:]]
    return {*direct, *(k for column in direct for k in _derived(formulas, column))}


def _are_linked(formulas: list[Formula], j: int, k: int) -> bool:
    return k in _derived(formulas, j) or j in _derived(formulas, k)


def tied_to(formulas: list[Formula], j: int) -> set[int]:
    """The columns that a chain of formulas ties to column j, but for its fellow inputs."""
    found, size = {j}, 0
    while size < (size := len(found)):
        found.update(*(own.columns for own in formulas if found & {*own.columns}))
    fellows = {k for own in formulas if j in own.columns[1:] for k in own.columns[1:]}
    return found - {k for k in fellows if not _are_linked(formulas, j, k)}


def _is_implied(formula: Formula, others: list[Formula], sample: np.ndarray) -> bool:
    """Whether it follows from them: where all hold, its gradient is mostly a sum of theirs."""
    formulas = [*others, formula]
    rows = np.flatnonzero(np.logical_and.reduce([own.tested(sample)[0] for own in formulas]))
    columns, probes = (
        sorted({j for own in formulas for j in own.columns}),
        sample[:, rows[:_PROBES]],
    )
    if not (len(rows) and others):
        return False
    slopes = np.array([[own.slope(j, probes) for j in columns] for own in formulas])
    slopes = slopes.transpose(2, 0, 1) * np.nanstd(sample[columns], axis=1)
    slopes = np.nan_to_num(slopes / np.linalg.norm(slopes, axis=2, keepdims=True))
    ranks = [np.linalg.matrix_rank(own, _PARALLEL) for own in (slopes, slopes[:, :-1])]
    return bool(np.mean(ranks[0] == ranks[1]) > 0.5)


def _is_new(formula: Formula, found: list[Formula], sample: np.ndarray) -> bool:
    is_linked = any(_are_linked(found, formula.column, j) for j in formula.columns[1:])
    return not (is_linked or _is_implied(formula, found, sample))


@np.errstate(all="ignore")
def _search(trial: Trial, found: list[Formula], sample: np.ndarray) -> Formula | None:
    tasks.checkpoint()
    j, taken = trial.column.place, {k for formula in found for k in formula.columns}
    others = [other for other in trial.others if not _are_linked(found, j, other.place)]
    free = {other.place for other in others} - taken
    return formula_search.search(trial.column, others, sample, free, trial.degree)


def choose(trials: list[Trial], sample: np.ndarray) -> list[Formula]:
    """The plainest come first, so that no column is spelt out in terms of what made its parts.

    Those that hold only in part come last: up to a cap, or for a column that is in no other.
    """
    found: list[Formula] = []
    partial = []
    for degree in (0, 1, DEGREE):
        waiting = [own._replace(degree=min(degree, own.degree)) for own in trials]
        waiting = [own for own in waiting if own.degree >= min(degree, 2)]
        while waiting:
            results = tasks.each(lambda trial: _search(trial, found, sample), waiting)
            count, formulas = len(found), [own for own in results if own]
            for own in sorted(formulas, key=lambda f: (f.free_weights > 0, -f.holds / f.rows)):
                if own.scope or own.holds < (1 - ERRORS) * own.rows:
                    partial.append(own)
                elif _is_new(own, found, sample):
                    found.append(own)
            # With what is now tied to them set aside, those columns may have another.
            waiting = [t for t, own in zip(waiting, results, strict=True) if own and found[count:]]
    for own in sorted(partial, key=lambda formula: -formula.holds):
        is_alone = all(own.column not in formula.columns for formula in found)
        is_capped = not own.scope and own.broken <= ERRORS * own.rows
        if (is_alone or is_capped) and _is_new(own, found, sample):
            found.append(own)
    return found
