"""Guided search: groups are proposed, tested against chance, and connected at their own radius."""

import itertools
from typing import NamedTuple

import numpy as np

from ..runtime import tasks
from . import compact_groups, dependent_groups
from .chance import denser_than_chance
from .clusters import (
    Cluster,
    Density,
    Group,
    Settings,
    Space,
    clusters_in,
    covered,
    without_redundant,
)
from .radius import region_of
from .regions import Region, Territories
from .survey import Survey

MIN_PTS = 5  # a row and four neighbours: the fewest whose distances say much about density
_SMALLEST = 200  # a cluster has one row in so many; rarer kinds of row are for `outliers` to find
_CLOUD = 0.9  # of the table's rows, from which on a cluster is the table itself
_THREADED = 1000  # rows, below which a group's work is too little for a thread


class Found(NamedTuple):
    clusters: list[Cluster]
    rule: Density  # with own radii, `eps` is that of the middle row's cluster
    regions: list[Region] | None  # if each cluster has its own radius


def _needed(clusters: list[Cluster], n: int, settings: Settings) -> list[Cluster]:
    """Definition 3. And the table as a whole is a cluster once, where others do not divide it."""
    if settings.keep_redundant:
        return clusters
    kept = without_redundant(clusters, np.ones(n), settings.redundancy)
    parts = [cluster for cluster in kept if len(cluster.rows) < _CLOUD * n]
    clouds = [cluster for cluster in kept if len(cluster.rows) >= _CLOUD * n]
    if not clouds or covered(parts, n).mean() >= _CLOUD:
        return parts
    return [max(clouds, key=lambda cluster: len(cluster.subspace)), *parts]


def _apart(groups: list[Group], n: int) -> list[Group]:
    """Within a subspace, a later group takes its rows from earlier ones, and replaces one that it
    holds most of: there was no valley between them."""
    is_taken, kept = {group.subspace: np.zeros(n, bool) for group in groups}, []
    for subspace, rows in reversed(groups):
        own = rows[~is_taken[subspace][rows]]
        if 2 * len(own) > len(rows):
            is_taken[subspace][own] = True
            kept.append(Group(subspace, own))
    return kept[::-1]


def _groups(survey: Survey, settings: Settings, min_size: int) -> list[Group]:
    n = survey.points.shape[1]
    finders = compact_groups.find, dependent_groups.find
    proposed = [find(survey, settings, min_size) for find in finders]
    dense = _apart(denser_than_chance(survey, proposed, min_size), n)
    kept = _needed([Cluster(*group, group.rows[:0]) for group in dense], n, settings)
    return [Group(cluster.subspace, cluster.rows) for cluster in kept]


def _at_one_radius(space: Space, groups: list[Group], rule: Density) -> list[Cluster]:
    """The clusters of Definition 2 that are mostly in a group, or hold most of one."""

    def visit(subspace: tuple[int, ...]) -> list[Cluster]:
        own = [group.rows for group in groups if group.subspace == subspace]
        labels, sizes = np.full(len(space.weights), len(own)), np.array(list(map(len, own)))
        for label, rows in enumerate(own):
            labels[rows] = label

        def matches(cluster: Cluster) -> bool:
            shared = np.bincount(labels[cluster.rows], minlength=len(own))[: len(own)]
            return bool(2 * shared.sum() >= len(cluster.rows) or (2 * shared >= sizes).any())

        return list(filter(matches, clusters_in(space, subspace, rule)))

    subspaces = list(dict.fromkeys(group.subspace for group in groups))
    return list(itertools.chain(*tasks.each(visit, subspaces)))


def _settled(
    space: Space, regions: list[Region], min_size: int, settings: Settings
) -> tuple[list[Cluster], list[Region]]:
    """Each region's rows as a model assigns them, the largest cluster first."""
    while True:
        held = Territories(regions, True).rows(space.points, settings.min_dims)
        found = [
            Cluster(tuple(region.columns.tolist()), rows, rows[:0])
            for region, rows in zip(regions, held, strict=True)
        ]
        large = [cluster for cluster in found if len(cluster.rows) >= min_size]
        kept = set(map(id, _needed(large, len(space.weights), settings)))
        order = [c for c, cluster in enumerate(found) if id(cluster) in kept]
        order.sort(key=lambda c: (-len(held[c]), held[c][0], len(found[c].subspace)))
        regions = [regions[c] for c in order]
        if len(order) == len(found):  # else rivals may take the rows of those that went
            return [found[c] for c in order], regions


def search(space: Space, survey: Survey, columns: list[int], settings: Settings) -> Found:
    """Clusters of a sample, given in the run's scale and as a `survey` of these `columns`.

    Counts in `settings` refer to the sample.
    """
    n, min_pts = len(space.weights), settings.min_pts or MIN_PTS
    min_size = settings.min_size or max(MIN_PTS, min_pts, n // _SMALLEST)
    groups = [
        Group(tuple(sorted(columns[j] for j in group.subspace)), group.rows)
        for group in _groups(survey, settings, max(min_size, MIN_PTS))
    ]
    if settings.eps:
        rule = Density(settings.eps, min_pts, min_size)
        return Found(_needed(_at_one_radius(space, groups, rule), n, settings), rule, None)
    is_other = {group.subspace: np.ones(n, bool) for group in groups}
    for subspace, rows in groups:
        is_other[subspace][rows] = False
    regions = tasks.each(
        lambda group: region_of(space, group, is_other[group.subspace], min_pts),
        groups,
        alone=n < _THREADED,
    )
    found, kept = _settled(space, list(filter(None, regions)), min_size, settings)
    radii = np.repeat([region.eps for region in kept], [len(c.rows) for c in found])
    eps = float(f"{np.median(radii):.3g}") if kept else 1.0
    return Found(found, Density(eps, min_pts, min_size), kept)
