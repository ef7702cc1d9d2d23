"""Fitting a model to each group of rows, and applying it to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..clustering.clusters import Settings
from ..clustering.model import Clustering
from ..clustering.search import find_clusters
from ..explanation.verdicts import Verdicts
from ..features import sampling
from ..ranking import ranker
from ..runtime import tasks
from .model import GroupModel
from .partitions import Group, are_tiny, has_giant

_TASK_ROWS = 20_000
_GROUP_COST = 2000  # rows that take as long as a group's fixed work


class Plan(NamedTuple):
    values: np.ndarray
    categorical: np.ndarray
    settings: Settings
    ranked: bool
    known: np.ndarray | None


@dataclass(frozen=True)
class Fit:
    """A group's model, and what only holds for the rows that it was fitted to."""

    model: GroupModel
    clustering: Clustering
    sample: np.ndarray
    counted: np.ndarray  # the rows that would find themselves among their similar rows


def fit(plan: Plan) -> Fit:
    tasks.announce("sampling")
    sample = sampling.draw(plan.values, plan.categorical)
    tasks.announce("fitting the ranking")
    ranking, counted = ranker.fit(sample, plan.known) if plan.ranked else (None, sample.rows)
    tasks.announce("searching")
    clustering = find_clusters(sample, plan.settings)
    model = GroupModel(plan.values.shape[1], clustering.model, ranking)
    return Fit(model, clustering, sample.rows, counted)


def _fit_and_judge(plan: Plan, group: Group) -> tuple[Fit, Verdicts | None]:
    tasks.checkpoint()
    values, known = group.of(plan.values), None if plan.known is None else group.of(plan.known)
    fitted = fit(plan._replace(values=values, known=known))
    if not plan.ranked:
        return fitted, None
    tasks.announce("scoring")
    if group.judged is not None:
        return fitted, fitted.model.judge(plan.values.take(group.judged, axis=1))
    return fitted, fitted.model.judge(values, fitted.clustering.primary(values.shape[1]))


def _fit_batch(plan: Plan, groups: Sequence[Group]) -> list[tuple[Fit, Verdicts | None]]:
    return [_fit_and_judge(plan, group) for group in groups]


def fit_groups(plan: Plan, groups: Sequence[Group]) -> list[tuple[Fit, Verdicts | None]]:
    """Groups run side by side, unless one is so large that it should have all the threads."""
    sizes = [plan.values.shape[1] if g.rows is None else len(g.rows) for g in groups]
    if has_giant(sizes):
        return _fit_batch(plan, groups)
    tasks.announce(f"mining {len(groups):,} groups")
    batches = tasks.batches(groups, [size + _GROUP_COST for size in sizes], _TASK_ROWS)
    alone = are_tiny(sizes)
    return [result for batch in tasks.spread(_fit_batch, plan, batches, alone) for result in batch]
