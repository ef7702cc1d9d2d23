"""Fitting a model to each group of rows, and applying it to them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from ..cells.sheet import Sheet
from ..clustering.clusters import Settings
from ..clustering.model import Clustering
from ..clustering.search import Table, can_be_searched, find_clusters, search_for, unsearched
from ..explanation.grids import Grids
from ..explanation.verdicts import TOO_FEW_ROWS, Verdicts
from ..features import sampling
from ..features.feature import Feature, are_categories
from ..features.sampling import SAMPLE_ROWS
from ..features.selection import searched
from ..ranking import ranker
from ..ranking.kept import KeptRows
from ..ranking.ranker import Cases, Ranker, Scores
from ..runtime import tasks
from . import small_groups
from .model import GroupModel, placed
from .partitions import Group, are_tiny, has_giant
from .peer_groups import Part
from .small_groups import Batch

_TASK_ROWS = 20_000
_GROUP_COST = 2000  # rows that take as long as a group's fixed work
_KEPT_ROWS = 256  # one of several groups that is no larger is stored as its rows


class Plan(NamedTuple):
    features: list[Feature]
    values: np.ndarray
    settings: Settings
    ranked: bool
    to_store: bool
    known: np.ndarray | None
    groups: int


@dataclass(frozen=True)
class Fit:
    """A group's model, and what only holds for the rows that it was fitted to."""

    model: GroupModel
    clustering: Clustering
    sample: np.ndarray


def _to_store(model: GroupModel, plan: Plan, cases: Cases | None) -> GroupModel:
    """With the counts that reasons will need, in place of the rows."""
    grids, learnt = model.grids, model.ranker
    assert grids is not None
    if model.rows > SAMPLE_ROWS:
        keys = [[j] for j in range(len(plan.features))] + learnt.subspace_features
        tasks.each(grids.grid, keys)
    grids = replace(grids, values=learnt.sample if model.rows <= SAMPLE_ROWS else None)
    if plan.groups > 1 and model.rows <= _KEPT_ROWS:
        kept = KeptRows(plan.features, learnt.sample, cases, plan.groups)
        return replace(model, ranking=kept, grids=grids)
    return replace(model, grids=grids)


def _fit_and_judge(plan: Plan, group: Group) -> tuple[Fit, Verdicts | None]:
    tasks.checkpoint()
    features, values = plan.features, group.of(plan.values)
    width, n = len(searched(features)), values.shape[1]
    if not can_be_searched(n, plan.settings):
        clustering = unsearched(n, width, plan.settings)
        judged = n if group.judged is None else len(group.judged)
        unjudged = Verdicts.blank(judged, TOO_FEW_ROWS) if plan.ranked else None
        return Fit(GroupModel(n, clustering.model), clustering, np.arange(n)), unjudged
    tasks.announce("sampling")
    categorical = are_categories(features)
    order = sampling.order_of(values[:width], categorical[:width])
    kinds = np.array([feature.kind for feature in features[:width]])
    table, sample = Table(values[:width], kinds, order), order.sample
    if not plan.ranked:
        tasks.announce("searching")
        clustering = find_clusters(table, plan.settings)
        return Fit(GroupModel(n, clustering.model), clustering, sample), None

    copies = (sheet := Sheet({}, features, values, [])).copies()

    def search() -> tuple[Clustering, np.ndarray]:
        tasks.announce("searching")
        found = find_clusters(table, plan.settings)
        primary = None if (own := found.primary(n)) is None else own[copies.firsts]
        return found, placed(found.model, copies.values, primary, is_any=True)[copies.numbers]

    def rank() -> tuple[Ranker, Scores, Cases | None]:
        tasks.announce("fitting the ranking")
        own = order if width == len(values) else sampling.order_of(values, categorical)
        cases = None if plan.known is None else Cases.of(values, own.hashes, group.of(plan.known))
        return *ranker.fit(sheet, own, cases, plan.groups), cases

    # Exact search fills all threads by itself, and may be refused.
    is_exact = search_for(plan.settings) == "exact"
    (clustering, clusters), (learnt, scores, cases) = tasks.together(search, rank, is_exact)
    model = GroupModel(n, clustering.model, learnt, Grids(features, n, learnt.sample, values))
    verdicts = Verdicts.of(clusters, scores)
    if group.judged is not None:
        verdicts = verdicts.take(np.searchsorted(group.placed(np.arange(n)), group.judged))
    model = _to_store(model, plan, cases) if plan.to_store else model
    return Fit(model, clustering, sample), verdicts


def _fit_some(plan: Plan, groups: Sequence[Group]) -> list[tuple[Fit, Verdicts | None]]:
    return [_fit_and_judge(plan, group) for group in groups]


def _one_by_one(plan: Plan, groups: Sequence[Group]) -> list[tuple[Fit, Verdicts | None]]:
    """Groups run side by side, unless one is so large that it should have all the threads."""
    sizes = [plan.values.shape[1] if g.rows is None else len(g.rows) for g in groups]
    if has_giant(sizes):
        return _fit_some(plan, groups)
    lists = tasks.batches(groups, [size + _GROUP_COST for size in sizes], _TASK_ROWS)
    return [own for some in tasks.spread(_fit_some, plan, lists, are_tiny(sizes)) for own in some]


def _mine_batch(how: tuple[Settings, bool], batch: Batch) -> tuple[list, Verdicts | None]:
    return batch.mine(*how)


class Fitted(NamedTuple):
    fits: dict[int, Fit]  # by group
    parts: list[Part]  # if ranked
    batches: list[Batch]


def _stacked(plan: Plan, rows_of: dict[int, np.ndarray]) -> Fitted:
    rows, sizes = np.concatenate([*rows_of.values()]), np.array([*map(len, rows_of.values())])
    values, groups = plan.values.take(rows, axis=1), np.array([*rows_of])
    batches, places = small_groups.arrange(plan.features, values, sizes, groups)
    mined = tasks.spread(_mine_batch, (plan.settings, plan.ranked), batches)
    found, everyone = Fitted({}, [], batches), np.arange(sizes.max())
    for batch, own, (clusterings, verdicts) in zip(batches, places, mined, strict=True):
        tasks.checkpoint()
        stack = batch.stack
        for group, start, clustering in zip(batch.groups, stack.starts, clusterings, strict=True):
            n = clustering.model.rows_sampled
            kept = KeptRows(
                plan.features, stack.values[:, start : start + n], None, plan.groups, True
            )
            found.fits[group] = Fit(GroupModel(n, clustering.model, kept), clustering, everyone[:n])
        if verdicts:
            found.parts.append(Part(rows[own], batch.groups[stack.group], verdicts))
    return found


def _to_stack(plan: Plan, groups: Sequence[Group]) -> dict[int, np.ndarray]:
    """The rows of each. A group with known cases needs a ranker of its own."""
    rows_of = {
        g: own.rows for g, own in enumerate(groups) if own.rows is not None and own.judged is None
    }
    flags = small_groups.are_stacked(np.array([*map(len, rows_of.values())], int), plan.settings)
    return {
        g: rows
        for g, rows in compress(rows_of.items(), flags)
        if plan.known is None or plan.known[rows].max() < 0
    }


def fit_groups(plan: Plan, groups: Sequence[Group]) -> Fitted:
    if len(groups) > 1:
        tasks.announce(f"mining {len(groups):,} groups")
    rows_of = _to_stack(plan, groups)
    found = _stacked(plan, rows_of) if rows_of else Fitted({}, [], [])
    others = {g: own for g, own in enumerate(groups) if g not in rows_of}
    for g, (fit, verdicts) in zip(others, _one_by_one(plan, [*others.values()]), strict=True):
        found.fits[g] = fit
        if verdicts:
            found.parts.append(Part(others[g].answers_for, g, verdicts))
    return found
