"""Groups in the subspaces that the whole table suggests: columns that depend on one another."""

from __future__ import annotations

import numpy as np

from ..features.dependence import Subspace, chance_level, dependence, linked
from . import hills
from .chance import ERROR_RATE
from .clusters import Group, Settings
from .survey import Survey, divided

_MOST_COLUMNS = 128  # of a subspace: twice the widest that is sought, and a bound on time
_TELLING = 0.1  # nats that a category must tell of other columns, to be worth dividing the rows
_NEARLY_ALL = 0.99  # of the rows, that a category must leave in their cells to come along free


def _in_large_cells(cells: np.ndarray, min_size: int) -> float:
    sizes = np.bincount(cells + 1)[1:]
    return float(sizes[sizes >= min_size].sum() / max(sizes.sum(), 1))


def _follows(cells: np.ndarray, finer: np.ndarray) -> bool:
    """Whether nearly all rows are in the largest part of their cell."""
    largest, sizes = np.zeros(cells.max() + 2), np.bincount(finer + 1)
    sizes[0] = 0
    np.maximum.at(largest, cells, sizes[finer + 1])
    return bool(largest.sum() >= _NEARLY_ALL * np.count_nonzero(cells >= 0))


def _subspace(
    survey: Survey, columns: list[int], told: np.ndarray, settings: Settings, min_size: int
) -> Subspace:
    """The numbers among some columns, and the category that tells most about the others.
    Every further category would cut the groups again, so it must follow from that one.

    `told` is what each column tells of the others, in nats. Later `columns` only make up min_dims.
    """
    most = min(settings.max_dims or _MOST_COLUMNS, max(_MOST_COLUMNS, settings.min_dims))
    chosen: list[int] = []
    cells, is_named = np.zeros(survey.points.shape[1], np.int64), False
    numbers = np.count_nonzero(~survey.categorical[columns])
    for j in columns:
        if len(chosen) < most and survey.categorical[j]:
            finer = divided(cells, survey.plain[j])
            is_needed = numbers + survey.categorical[chosen].sum() < settings.min_dims
            if is_needed or (not is_named and told[j] >= _TELLING):
                is_taken = _in_large_cells(finer, min_size) > 0.5
            else:
                is_taken = is_named and _follows(cells, finer)
            if is_taken:
                chosen, cells, is_named = [*chosen, j], finer, True
        elif len(chosen) < most:
            chosen.append(j)
    return tuple(sorted(chosen))


def _shaped(survey: Survey, columns: np.ndarray, min_dims: int) -> list[int]:
    """The numbers that are not flat, by Kolmogorov's test. Failing that, more columns."""
    ordered = np.sort(survey.whole[columns], axis=1)
    n, places = ordered.shape[1], ordered - ordered[:, :1]
    gaps = np.abs(places / places[:, -1:] - np.linspace(0, 1, n)).max(axis=1)
    is_number, is_shaped = ~survey.is_level[columns], 2 * n * gaps**2 > np.log(2 / ERROR_RATE)
    choices = columns[is_number & is_shaped], columns[is_number]
    return next((own for own in choices if len(own) >= min_dims), columns).tolist()


def find(survey: Survey, settings: Settings, min_size: int) -> list[Group]:
    """Where no column depends on another, those with a shape of their own are the one subspace."""
    width, n = survey.points.shape
    is_usable = 2 * survey.is_blank.sum(axis=1) <= n
    is_varied = np.fmin.reduce(survey.plain, axis=1) < np.fmax.reduce(survey.plain, axis=1)
    scores = dependence(survey.plain, survey.categorical, 0) * np.outer(is_usable, is_usable)
    # The start and end of one event go together, and only say when the rows came.
    is_pair = (scores >= chance_level(width)) & ~np.outer(survey.is_date, survey.is_date)
    told = (scores**2 * is_pair).sum(axis=1) / (4 * n)  # a score is the root of 2 chi-squared
    order = np.lexsort((-told, ~is_varied, ~is_usable))
    sets = [own[np.argsort(-told[own], kind="stable")].tolist() for own in linked(is_pair)]
    sets = sets or [_shaped(survey, np.flatnonzero(is_usable & is_varied), settings.min_dims)]
    subspaces = set()
    for columns in sets:
        spare = [
            j for j in order.tolist() if is_usable[j] and j not in columns[: settings.min_dims]
        ]
        columns += spare[: max(settings.min_dims - len(columns), 0)]
        subspaces.add(_subspace(survey, columns, told, settings, min_size))
    wide = sorted((s for s in subspaces if len(s) >= settings.min_dims), key=lambda s: (len(s), s))
    return [g for s in wide for g in hills.all_in(survey, s, min_size, len(wide))]
