"""Which groups are denser than chance would make them."""

from collections.abc import Iterable, Iterator
from itertools import chain, compress, groupby
from statistics import NormalDist

import numpy as np

from ..features.dependence import Subspace
from .clusters import Group, covered
from .nearest import nearest
from .survey import Survey, drawn

ERROR_RATE = 0.05  # the share of tables that may get a cluster, or a split, from chance alone
LEAST_LIFT = 1.5  # times as dense; among many rows, less is beyond chance and still no cluster
PROBES = 128  # rows that measure a group, which is enough to tell that lift from none
_SAME = 0.9  # of a group's rows: with so many in groups of its subspace, it only divides them anew
_COUNT = 4  # neighbours of a probe, as many as the smallest cluster has
_BIAS, _NOISE = 0.12, 0.8  # the mean and deviation of a probe's log lift, if chance made the rows


def _by_chance(survey: Survey, subspace: Subspace, kept: np.ndarray, is_even: bool) -> np.ndarray:
    """The subspace with every cell that is not `kept` drawn anew: a number evenly from its column's
    range, or else any from the other such cells of its column."""
    real, draws = survey.whole[list(subspace)], survey.draws(subspace)
    if is_even:
        found = real.min(axis=1, keepdims=True) + np.ptp(real, axis=1, keepdims=True) * draws
        kept = kept | survey.categorical[list(subspace), None]
    else:
        found = np.array([drawn(own[~k], d) for own, k, d in zip(real, kept, draws, strict=True)])
    return np.where(kept, real, found)


def _are_denser(
    real: np.ndarray, chance: np.ndarray, probes: list[np.ndarray], tries: int
) -> list[bool]:
    """Each probe counts the `chance` rows within the distance that holds _COUNT `real` ones. Most
    of a group's must show the lift, and together they must show one beyond doubt."""
    points, ends = real[:, np.concatenate(probes)], np.cumsum(list(map(len, probes)))
    reach = nearest(points, real, _COUNT + 1)[1][:, -1:]
    lifts = _COUNT / ((nearest(points, chance, 4 * _COUNT)[1] <= reach).sum(axis=1) + 0.5)
    doubt = _NOISE * -NormalDist().inv_cdf(ERROR_RATE / tries)
    return [
        2 * int((own >= LEAST_LIFT).sum()) > len(own)
        and (np.log(own) - _BIAS).sum() >= doubt * len(own) ** 0.5
        for own in np.split(lifts, ends[:-1])
    ]


def _size(groups: Iterable[Group]) -> int:
    return sum(len(group.rows) for group in groups)


def _holding(
    survey: Survey, groups: list[Group], is_explained: np.ndarray, min_size: int, tries: int
) -> Iterator[Group]:
    """Of some groups in one subspace, in which some cells are explained already.

    Chance spreads numbers evenly. A category's rows need not beat that, unless they may be the
    noise that earlier groups left, as most of its other rows are. A group that builds on explained
    cells must beat the shape that its columns have by themselves; if those that do hold most of the
    table, the subspace is a true one, and its other groups come with them.
    """
    subspace, counts = groups[0].subspace, is_explained.sum(axis=0)
    is_open, real = counts < len(subspace), survey.whole[list(subspace)]

    def holds(own: list[Group], is_even: bool, picks: int) -> np.ndarray:
        probes = [group.rows[is_open[group.rows]][:PROBES] for group in own]
        chance = _by_chance(survey, subspace, is_explained, is_even)
        return np.array(_are_denser(real, chance, probes, picks))

    groups = [group for group in groups if is_open[group.rows].sum() >= min_size]
    is_fresh = np.array([(is_open & (counts > 0))[g.rows].sum() < min_size for g in groups], bool)
    fresh, building = list(compress(groups, is_fresh)), list(compress(groups, ~is_fresh))
    if building:
        flags = holds(building, False, tries * survey.points.size)  # any window may have been it
        is_true = 2 * _size(compress(building, flags)) > len(counts)
        yield from compress(building, flags | is_true)
    is_category = survey.categorical[list(subspace)]
    if is_category.all() or (is_category.any() and not counts.any()):
        yield from fresh
        return
    while fresh and (flags := holds(fresh, True, tries)).any():
        flags |= is_category.any() and 2 * _size(compress(fresh, flags)) > _size(fresh)
        yield from compress(fresh, flags)
        # A large group's rows are not chance's to spread over a small one.
        is_explained = is_explained | covered(compress(fresh, flags), len(counts))
        fresh = list(compress(fresh, ~flags))


def denser_than_chance(survey: Survey, proposals: list[list[Group]], min_size: int) -> list[Group]:
    """In turn, each group must earn its place with the cells that no earlier one explains. So a
    cluster's shadow in fewer columns, the same with needless columns, a blur of several and the
    rows where two cross all fail, and a cluster within a cluster holds."""
    is_explained, n = np.zeros(survey.points.shape, bool), len(survey.lots)
    kept: list[Group] = []
    tries = sum(map(len, proposals))
    for subspace, run in chain(*(groupby(own, lambda group: group.subspace) for own in proposals)):
        is_taken, own = covered((g for g in kept if g.subspace == subspace), n), list(run)
        is_same = np.array([is_taken[group.rows].mean() >= _SAME for group in own])
        found, new = list(compress(own, is_same)), list(compress(own, ~is_same))
        if new:
            found += _holding(survey, new, is_explained[list(subspace)], min_size, tries)
        is_explained[list(subspace)] |= covered(found, n)
        kept += found
    return kept
