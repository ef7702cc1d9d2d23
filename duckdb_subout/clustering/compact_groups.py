"""Groups in the subspaces that single rows suggest: the columns in which others gather near one."""

from __future__ import annotations

import numpy as np

from ..features.dependence import chance_level, linked
from ..features.sampling import padded
from ..kernels.compact_groups import Bits, Table, grow
from ..kernels.windows import WORD
from ..runtime import tasks
from .chance import ERROR_RATE, LEAST_LIFT
from .clusters import Group, Settings, block
from .survey import Survey

_SEEDS = 256  # rows in no group so far; a group of 2% of them has one in 99 tables of 100
_ROWS_A_SEED = 4  # fewer than any cluster has
_INNER_SEEDS = 16  # of each group; a quarter of its rows has one in 99 groups of 100
_TAIL = 0.25  # of a group's size, up to which a group that borders it is a part of it
_BATCH = 32  # seeds between chances to cancel


def _bits(flags: np.ndarray) -> np.ndarray:
    whole = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // WORD) * WORD), bool)
    whole[..., : flags.shape[-1]] = flags
    return np.packbits(whole, axis=-1, bitorder="little").view(np.int64)


def _flags(bits: np.ndarray, n: int) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), count=n, bitorder="little").view(bool)


def _grown(
    table: Table, seeds: np.ndarray, pool: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> list[Bits]:
    """The rows and columns of the groups that grow from seeds, within some `rows` and `columns`."""
    tasks.checkpoint()
    members, subspaces = np.tile(rows, (len(seeds), 1)), np.tile(columns, (len(seeds), 1))
    grow(table, seeds, pool, members, subspaces)
    return [(members[s], subspaces[s].clip(0, 1)) for s in np.flatnonzero(subspaces.any(axis=1))]


def _within(table: Table, rows: np.ndarray, columns: np.ndarray) -> list[Bits]:
    seeds = np.flatnonzero(_flags(rows, table.rows))
    if len(seeds) < table.min_rows:
        return []
    count = min(_INNER_SEEDS, len(seeds) // _ROWS_A_SEED)
    return _grown(table, seeds[:count], table.every.copy(), rows, columns)


def _outermost(table: Table) -> list[Bits]:
    """Each is sought among the rows that are in none so far, and those may be the last one."""
    found: list[Bits] = []
    free, none, start = table.every.copy(), np.zeros(len(table.points), np.uint8), 0
    for left in range(min(_SEEDS, table.rows // _ROWS_A_SEED), 0, -_BATCH):
        seeds = start + np.flatnonzero(_flags(free, table.rows)[start:])[: min(left, _BATCH)]
        if not len(seeds):
            break
        found, start = found + _grown(table, seeds, free, table.every, none), seeds[-1] + 1
    return found and found + _within(table, free, none)


def _search(table: Table) -> list[Group]:
    found, groups = _outermost(table), []
    known: dict[bytes, np.ndarray] = {}  # by subspace: flags for the rows of its groups
    for bits, columns in found:  # which grows, as groups are found within groups
        rows = np.flatnonzero(_flags(bits, table.rows))
        before = known.setdefault(columns.tobytes(), np.zeros(table.rows, bool))
        if 2 * before[rows].sum() < len(rows):
            before[rows] = True
            groups.append(Group(tuple(np.flatnonzero(columns).tolist()), rows))
            if len(groups) * _INNER_SEEDS <= _SEEDS:
                found += _within(table, bits, columns)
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


def find(survey: Survey, settings: Settings, min_size: int) -> list[Group]:
    """The most surprising first."""
    width, n = survey.points.shape
    threshold = float(np.log(width * n / ERROR_RATE))  # about so many windows are tried
    blanks, every = _bits(survey.is_blank), _bits(np.ones(n, bool))
    table = Table(padded(survey.points), blanks, every, survey.steps, n, threshold, min_size)
    groups = _search(table) if width > 1 else []
    groups = [_narrowed(survey, group, settings.max_dims or width) for group in groups]
    groups = [group for group in groups if len(group.subspace) >= settings.min_dims]
    ranked = [(_surprise(survey, group), group) for group in _with_tails(survey, groups)]
    return [group for gain, group in sorted(ranked, key=lambda pair: -pair[0]) if gain > 0]
