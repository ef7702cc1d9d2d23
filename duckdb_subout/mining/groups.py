"""Mining several groups of rows on their own: partitions, and the peer groups of Definition 5."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import fitting, tasks
from .clusters import Settings
from .fitting import Fit
from .model import NO_CLUSTER, TOO_FEW_VALUES, Verdicts

_TASK_ROWS = 20_000
_THREADED_ROWS = 300


class Group(NamedTuple):
    rows: np.ndarray | None  # None for all of them
    judged: np.ndarray | None = None  # the rows that it gives a verdict on, if not the same

    def of(self, values: np.ndarray) -> np.ndarray:
        return values if self.rows is None else values.take(self.rows, axis=-1)

    def placed(self, rows: np.ndarray) -> np.ndarray:
        """Positions in the table of some of the group's rows."""
        return rows if self.rows is None else self.rows[rows]


class Plan(NamedTuple):
    values: np.ndarray
    categorical: np.ndarray
    settings: Settings
    ranked: bool
    known: np.ndarray | None


def split(codes: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions of each code from 0 to `count - 1`."""
    order = np.argsort(codes.astype(np.uint16) if count < 1 << 16 else codes, kind="stable")
    cuts = [0, *np.bincount(codes, minlength=count).cumsum().tolist()]
    return [order[cuts[code] : cuts[code + 1]] for code in range(count)]


def _mine(plan: Plan, groups: list[Group]) -> list[tuple[Fit, Verdicts | None]]:
    results = []
    for group in groups:
        tasks.checkpoint()
        values, verdicts = group.of(plan.values), None
        known = None if plan.known is None else group.of(plan.known)
        fit = fitting.fit(values, plan.categorical, plan.settings, plan.ranked, known)
        tasks.announce("scoring")
        if plan.ranked and group.judged is not None:
            verdicts = fit.model.judge(plan.values.take(group.judged, axis=1))
        elif plan.ranked:
            verdicts = fit.judge(values)
        results.append((fit, verdicts))
    return results


def mine(plan: Plan, groups: Sequence[Group]) -> list[tuple[Fit, Verdicts | None]]:
    """Groups run side by side, unless one is so large that it should have all the threads."""
    sizes = [plan.values.shape[1] if g.rows is None else len(g.rows) for g in groups]
    if 2 * max(sizes) > sum(sizes):
        return _mine(plan, list(groups))
    tasks.announce(f"mining {len(groups):,} groups")
    batches = tasks.batches(groups, [size + 2000 for size in sizes], _TASK_ROWS)
    # Tiny groups spend their time in Python, where threads only get in each other's way.
    alone = sum(sizes) < _THREADED_ROWS * len(sizes)
    return [result for batch in tasks.spread(_mine, plan, batches, alone) for result in batch]


def combine(
    n: int, rows: Sequence[np.ndarray | None], verdicts: Sequence[Verdicts]
) -> tuple[Verdicts, np.ndarray]:
    """One verdict per row, and the group that gave it.

    By Definition 5 one group that finds a row an outlier is enough. Among the groups that agree,
    the one that scores it highest is reported.
    """
    if rows[0] is None:
        return verdicts[0], np.zeros(n, np.int32)
    places = np.concatenate([own for own in rows if own is not None])
    group = np.repeat(np.arange(len(rows), dtype=np.int32), [len(v.score) for v in verdicts])
    joined = Verdicts(*map(np.concatenate, zip(*verdicts, strict=True)))
    order = np.arange(len(places))
    if len(places) > n:
        judged, flagged = joined.cluster > TOO_FEW_VALUES, joined.cluster == NO_CLUSTER
        order = np.lexsort((-group, joined.score, judged, flagged, places))
        order = order[np.append(places[order][1:] != places[order][:-1], True)]
    chosen = np.empty(n, np.int64)
    chosen[places[order]] = order
    return joined.take(chosen), group[chosen]
