"""Groups in the subspaces that single rows suggest: the columns in which others gather near one."""

import numpy as np

from ..features.dependence import Subspace, chance_level, linked
from ..features.sampling import padded
from ..kernels.compact_groups import Bits, Table, grow
from ..kernels.windows import WORD
from ..runtime import tasks
from . import hills
from .chance import ERROR_RATE, LEAST_LIFT
from .clusters import Group, Settings, block, covered
from .survey import Survey

_SEEDS = 256  # rows in no group so far; a group of 2% of them has one in 99 tables of 100
ROWS_A_SEED = 4  # fewer than any cluster has
_INNER_SEEDS = 16  # of each group; a quarter of its rows has one in 99 groups of 100
_TAIL = 0.25  # of a group's size, up to which a group that borders it is a part of it
_HINTS = 8  # subspaces that are followed up: a budget, since each takes a search of all rows
_BATCH = 32  # seeds between chances to cancel


def as_bits(flags: np.ndarray) -> np.ndarray:
    whole = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // WORD) * WORD), bool)
    whole[..., : flags.shape[-1]] = flags
    return np.packbits(whole, axis=-1, bitorder="little").view(np.int64)


def _flags(bits: np.ndarray, n: int) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), count=n, bitorder="little").view(bool)


def least_surprise(width: int, rows: np.ndarray | int) -> np.ndarray:
    """About as many windows are tried as there are values."""
    return np.log(width * np.asarray(rows) / ERROR_RATE)


class _Search:
    def __init__(self, table: Table) -> None:
        self.table, self.none = table, np.zeros(len(table.points), np.uint8)
        self.hints: dict[Subspace, list[int]] = {}  # the seeds that gave each

    def grown(self, seeds: np.ndarray, pool: np.ndarray, start: Bits) -> list[Bits]:
        tasks.checkpoint()
        members, subspaces = (np.tile(own, (len(seeds), 1)) for own in start)
        grow(self.table, seeds, pool, members, subspaces, hints := np.zeros(subspaces.shape, bool))
        is_group = subspaces.any(axis=1)
        for s in np.flatnonzero(hints.any(axis=1) & ~is_group & (start[1] is self.none)):
            self.hints.setdefault(tuple(np.flatnonzero(hints[s]).tolist()), []).append(seeds[s])
        return [(members[s], subspaces[s].clip(0, 1)) for s in np.flatnonzero(is_group)]

    def within(self, group: Bits) -> list[Bits]:
        seeds = np.flatnonzero(_flags(group[0], self.table.rows))
        if len(seeds) < self.table.min_rows:
            return []
        count = min(_INNER_SEEDS, len(seeds) // ROWS_A_SEED)
        return self.grown(seeds[:count], self.table.every.copy(), group)

    def outermost(self) -> list[Bits]:
        """Each is sought among the rows that are in none so far, and those may be the last one."""
        found: list[Bits] = []
        (every, n), start = (self.table.every, self.table.rows), 0
        free = every.copy()
        for left in range(min(_SEEDS, n // ROWS_A_SEED), 0, -_BATCH):
            seeds = start + np.flatnonzero(_flags(free, n)[start:])[: min(left, _BATCH)]
            if not len(seeds):
                break
            found, start = found + self.grown(seeds, free, (every, self.none)), seeds[-1] + 1
        return found and found + self.within((free, self.none))

    def groups(self) -> list[Group]:
        found, groups, n = self.outermost(), [], self.table.rows
        known: dict[bytes, np.ndarray] = {}  # by subspace: flags for the rows of its groups
        for bits, columns in found:  # which grows, as groups are found within groups
            rows = np.flatnonzero(_flags(bits, n))
            before = known.setdefault(columns.tobytes(), np.zeros(n, bool))
            if 2 * before[rows].sum() < len(rows):
                before[rows] = True
                groups.append(Group(tuple(np.flatnonzero(columns).tolist()), rows))
                if len(groups) * _INNER_SEEDS <= _SEEDS:
                    found += self.within((bits, columns))
        return groups


def _box(survey: Survey, group: Group) -> tuple[np.ndarray, np.ndarray]:
    own = block(survey.points, group.subspace, group.rows)
    return np.fmin.reduce(own, axis=1)[:, None], np.fmax.reduce(own, axis=1)[:, None]


def _with_tails(survey: Survey, groups: list[Group]) -> list[Group]:
    """The few rows that just miss a group's windows can pass for a group beside it."""
    kept: list[Group] = []
    for group in sorted(groups, key=lambda group: -len(group.rows)):
        for k, (subspace, rows) in enumerate(kept):
            if subspace == group.subspace and len(group.rows) <= _TAIL * len(rows):
                (low, high), own = _box(survey, kept[k]), _box(survey, group)
                if (np.abs(own[0] + own[1] - low - high) <= 2 * (high - low)).all():
                    kept[k] = Group(subspace, np.union1d(rows, group.rows))
                    break
        else:
            kept.append(group)
    return kept


def _narrowed(survey: Survey, group: Group, width: int) -> Group:
    """To the columns in which it is tightest."""
    if len(group.subspace) <= width:
        return group
    spreads = np.nanstd(block(survey.points, group.subspace, group.rows), axis=1)
    tightest = np.argsort(spreads, kind="stable")[:width]
    return Group(tuple(sorted(group.subspace[j] for j in tightest)), group.rows)


def _surprise(survey: Survey, group: Group) -> float:
    """Its rows, times the log of how many more they are than independent columns put in its box.

    It is 0 where the box is only the crossing of two that have nothing to do with each other.
    """
    points, (low, high) = survey.points[list(group.subspace)], _box(survey, group)
    inside, size, n = ~((points < low) | (points > high)), len(group.rows), len(survey.lots)
    shares, both = inside.mean(axis=1), inside.astype(np.float32)
    expected = n * np.outer(shares, shares)
    spread = np.sqrt(expected * np.outer(1 - shares, 1 - shares))
    for part in linked(both @ both.T - expected > chance_level(len(points)) * spread):
        if 1 < len(part) < len(points) - 1:
            first, rest = inside[part].all(axis=0), np.delete(inside, part, axis=0).all(axis=0)
            if (first & rest).sum() < LEAST_LIFT * first.sum() * rest.mean():
                return 0.0
    return size * float(np.log(size / n) - np.log(shares).sum())


def _stretched(
    survey: Survey, hints: list[Group], found: list[Group], min_size: int
) -> list[Group]:
    """Groups that no box fits, such as curves: the hills at the seeds that hint at one subspace."""
    own: list[Group] = []
    followed: list[tuple[set[int], int]] = []
    for subspace, seeds in hints:
        columns = set(subspace)
        wider = (group for group in found + own if set(group.subspace) >= columns)
        seeds = seeds[~covered(wider, len(survey.lots))[seeds]]
        is_echo = any(  # of a subspace with far more seeds, but for some columns
            votes >= 2 * len(seeds) and (other < columns or columns < other)
            for other, votes in followed
        )
        is_open = len(followed) < _HINTS and len(seeds) >= hills.VOTES
        if is_open and not is_echo and not survey.categorical[list(subspace)].any():
            own += hills.around(survey, Group(subspace, seeds), min_size, _HINTS)
            followed.append((columns, len(seeds)))
    return own


def find(survey: Survey, settings: Settings, min_size: int) -> list[Group]:
    """The most surprising first."""
    width, n = survey.points.shape
    if width < 2:
        return []
    threshold = float(least_surprise(width, n))
    blanks, every = as_bits(survey.is_blank), as_bits(np.ones(n, bool))
    search = _Search(
        Table(padded(survey.points), blanks, every, survey.steps, n, threshold, min_size)
    )
    most = settings.max_dims or width
    groups = [_narrowed(survey, group, most) for group in search.groups()]
    groups = _with_tails(survey, [g for g in groups if len(g.subspace) >= settings.min_dims])
    ranked = sorted(((_surprise(survey, group), group) for group in groups), key=lambda p: -p[0])
    hints = [
        Group(subspace, np.array(seeds))
        for subspace, seeds in sorted(search.hints.items(), key=lambda hint: -len(hint[1]))
        if len(seeds) >= hills.VOTES and settings.min_dims <= len(subspace) <= most
    ]
    groups = [group for gain, group in ranked if gain > 0]
    return groups + _stretched(survey, hints, groups, min_size)
