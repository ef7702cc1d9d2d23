"""Groups in the subspaces that the whole table suggests: columns that depend on one another."""

import numpy as np

from ..features.dependence import Subspace, chance_level, dependence, linked
from . import hills
from .chance import ERROR_RATE
from .clusters import Group, Settings
from .survey import Survey, divided

_MOST_COLUMNS = 128  # of a subspace: twice the widest that is sought, and a bound on time
_TELLING = 0.1  # nats that a category must tell of other columns, to be worth dividing the rows
_TIE = 0.05  # nats that another sample may move a category's worth; within it the simplest wins
_COMPARED = 16  # of a set's strongest columns, from which its name is chosen: a budget
_BINS = 16  # over a column's usual range: too few to show that values heap on round numbers
_DEEP = 4  # times lower than the hills beside it, each at least a quarter as high as a flat column
_NEARLY_ALL = 0.99  # of the rows, that a category must leave in their cells to come along free


def _in_large_cells(cells: np.ndarray, min_size: int) -> float:
    sizes = np.bincount(cells + 1)[1:]
    return float(sizes[sizes >= min_size].sum() / max(int(sizes.sum()), 1))


def _follows(cells: np.ndarray, finer: np.ndarray) -> bool:
    """Whether nearly all rows are in the largest part of their cell."""
    largest, sizes = np.zeros(cells.max() + 2), np.bincount(finer + 1)
    sizes[0] = 0
    np.maximum.at(largest, cells, sizes[finer + 1])
    return bool(largest.sum() >= _NEARLY_ALL * np.count_nonzero(cells >= 0))


def _entropy(codes: np.ndarray) -> float:
    """With Miller's correction, since many small cells would seem to tell more than they do."""
    ordered = np.sort(codes)
    shares = np.diff(np.flatnonzero(np.diff(ordered, prepend=np.nan, append=np.nan))) / len(codes)
    return float(-shares @ np.log(shares) + (len(shares) - 1) / (2 * len(codes)))


def _name(survey: Survey, columns: list[int], min_size: int) -> list[int]:
    """The category, if any, that tells most about the other columns for the cells that it makes.

    It tells nothing of two rows unless both are in cells that are large enough.
    """
    columns, nothing = columns[:_COMPARED], np.zeros(len(survey.lots), np.int64)
    if not survey.categorical[columns].any():
        return []
    codes = {}
    for j in columns:
        own = survey.plain[j]
        if not survey.categorical[j]:
            own = np.digitize(own, np.nanquantile(own, [0.25, 0.5, 0.75]), right=True) + 0 * own
        codes[j] = divided(nothing, own)
    alone = {j: _entropy(own) for j, own in codes.items()}
    worth: dict[int, float] = {}
    for j in columns:
        if survey.categorical[j] and (share := _in_large_cells(codes[j], min_size)) > 0.5:
            pairs = {
                k: _entropy(codes[j] * (len(nothing) + 1) + codes[k]) for k in columns if k != j
            }
            told = sum(max(alone[j] + alone[k] - both, 0) for k, both in pairs.items())
            worth |= {j: share**2 * told - alone[j] / 2} if told >= _TELLING else {}
    best = [j for j in worth if worth[j] >= max(worth.values()) - _TIE]
    return sorted(best, key=lambda j: (alone[j], j))[:1]


def _subspace(survey: Survey, columns: list[int], settings: Settings, min_size: int) -> Subspace:
    """The numbers among some columns, which come by falling strength, and the category that names
    their groups. Any other would cut the groups again, so it must follow from that one, or be
    needed for min_dims."""
    most = min(settings.max_dims or _MOST_COLUMNS, max(_MOST_COLUMNS, settings.min_dims))
    chosen, cells = _name(survey, columns, min_size), np.zeros(len(survey.lots), np.int64)
    numbers = [j for j in columns if not survey.categorical[j]]
    cells = divided(cells, survey.plain[chosen[0]]) if chosen else cells
    for j in [j for j in columns if survey.categorical[j] and j not in chosen]:
        is_needed = len(numbers) + len(chosen) < settings.min_dims
        if is_needed or 0 < len(chosen) < most - len(numbers):
            finer = divided(cells, survey.plain[j])
            if _in_large_cells(finer, min_size) > 0.5 if is_needed else _follows(cells, finer):
                chosen, cells = [*chosen, j], finer
    return tuple(sorted((chosen + numbers)[:most]))


def are_shaped(points: np.ndarray, tries: np.ndarray | int) -> np.ndarray:
    """Flags for the columns that are not flat, by Kolmogorov's test of one of so many."""
    ordered, each = np.sort(points, axis=1), np.arange(len(points))
    known, places = (ordered == ordered).sum(axis=1), ordered - ordered[:, :1]
    even = np.arange(points.shape[1]) / (known[:, None] - 1)
    gaps = np.fmax.reduce(np.abs(places / places[each, known - 1, None] - even), axis=1)
    return 2 * known * gaps**2 > np.log(2 * np.maximum(tries, 1) / ERROR_RATE)


def _parted(survey: Survey, numbers: np.ndarray) -> list[int]:
    """Those with a deep valley of their own, which is plain to see in a histogram."""
    places = np.floor(survey.whole[numbers] * _BINS).astype(int)
    bins = (places + _BINS * np.arange(len(numbers))[:, None])[(places >= 0) & (places < _BINS)]
    counts = np.bincount(bins, minlength=_BINS * len(numbers)).reshape(-1, _BINS)
    tops = np.minimum(
        np.maximum.accumulate(counts, 1), np.maximum.accumulate(counts[:, ::-1], 1)[:, ::-1]
    )
    is_sure = (np.sqrt(tops) - np.sqrt(counts)) ** 2 > np.log(counts.size * _BINS / ERROR_RATE + 1)
    is_deep = (tops >= _DEEP * counts) & (tops * _BINS * _DEEP >= len(survey.lots))
    return numbers[(is_sure & is_deep).any(axis=1)].tolist()


def _sets(
    survey: Survey, is_pair: np.ndarray, usable: np.ndarray, min_dims: int
) -> list[list[int]]:
    """Columns that depend on one another; the largest set takes in any other with a valley. If
    there are none: the numbers with a shape, or all numbers, or the few columns that there are."""
    sets = sorted((own.tolist() for own in linked(is_pair)), key=len, reverse=True)
    lone = usable[~survey.categorical[usable] & ~is_pair[usable].any(axis=1)]
    parted = _parted(survey, lone[~survey.is_date[lone]])
    if sets:
        return [sets[0] + parted, *sets[1:]]
    for numbers in (lone[are_shaped(survey.whole[lone], len(lone))], lone):
        if len(numbers) >= min_dims:
            return [numbers.tolist()]
    return [usable.tolist()] if parted or len(usable) <= min_dims else []


def find(survey: Survey, settings: Settings, min_size: int) -> list[Group]:
    width, n = survey.points.shape
    is_usable = 2 * survey.is_blank.sum(axis=1) <= n
    is_varied = np.fmin.reduce(survey.plain, axis=1) < np.fmax.reduce(survey.plain, axis=1)
    scores = dependence(survey.plain, survey.categorical, 0) * np.outer(is_usable, is_usable)
    # The start and end of one event go together, and only say when the rows came.
    is_pair = (scores >= chance_level(width)) & ~np.outer(survey.is_date, survey.is_date)
    strength = (scores**2 * is_pair).sum(axis=1)
    spares = np.lexsort((-strength, ~is_varied, ~is_usable))[: is_usable.sum()].tolist()
    subspaces = set()
    for own in _sets(survey, is_pair, np.flatnonzero(is_usable & is_varied), settings.min_dims):
        columns = sorted(own, key=lambda j: -strength[j])
        if len(columns) < settings.min_dims:
            columns = list(dict.fromkeys(columns + spares))[: settings.min_dims]
        subspaces.add(_subspace(survey, columns, settings, min_size))
    wide = sorted((s for s in subspaces if len(s) >= settings.min_dims), key=lambda s: (len(s), s))
    return [group for own in wide for group in hills.all_in(survey, own, min_size, len(wide))]
