"""From a sample of a group to its clusters: the choice of scale and search, and reuse."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import SuboutError
from ..features import sampling, scaling
from ..features.columns import CATEGORY, TIME
from ..features.sampling import SAMPLE_ROWS, Order
from ..features.times import midnights_of, turned
from ..runtime import reuse, tasks
from . import exact, guided
from .clusters import Cluster, Density, Settings, Space, in_sample
from .guided import Found
from .model import MIN_ROWS, Clustering, ClusterModel
from .regions import Region, with_incomplete
from .survey import survey_of

_MAX_SAMPLE_VALUES = 20_000_000
_SHOWN = 2.5  # rows that a sample should hold of a group as small as the user's counts allow
_REUSE_ROWS = 500  # fewer are mined again sooner than looked up


class Table(NamedTuple):
    """A group's rows, in the features that are searched."""

    values: np.ndarray  # [column, row]
    kinds: np.ndarray  # of the columns
    order: Order

    @property
    def categorical(self) -> np.ndarray:
        return self.kinds == CATEGORY


class _Scale(NamedTuple):
    midnights: np.ndarray
    automatic: np.ndarray
    chosen: np.ndarray


def chosen_scales(
    scale: str, automatic: np.ndarray, ranges: np.ndarray, categorical: np.ndarray
) -> np.ndarray:
    if scale == "minmax":
        return scaling.minmax(ranges, categorical)
    return automatic if scale == "auto" else scaling.unscaled(len(automatic))


def _scale(table: Table, scale: str, wraps: bool) -> _Scale:
    sample, ranges = table.values.take(table.order.sample, axis=1), table.order.ranges
    is_turned = (table.kinds == TIME) & wraps
    midnights = midnights_of(sample, is_turned)
    if is_turned.any():
        sample, ranges = turned(sample, midnights), ranges.copy()
        ranges[:, is_turned] = sampling.extremes(sample[is_turned])
    automatic = scaling.robust(sample, ranges, table.categorical)
    return _Scale(midnights, automatic, chosen_scales(scale, automatic, ranges, table.categorical))


def _remembered(inputs: tuple, search: Callable[[], Found]) -> Found:
    if inputs[0].shape[1] < _REUSE_ROWS:
        return search()

    def size(found: Found) -> int:
        cores = sum(region.cores.nbytes for region in found.regions or ())
        return cores + sum(500 + 8 * len(cluster.rows) for cluster in found.clusters)

    return reuse.remembered(inputs, search, size)


def _sample(table: Table, settings: Settings) -> np.ndarray:
    width, n = table.values.shape
    size = int(_SHOWN * n / min(settings.min_pts or n, settings.min_size or n))
    if min(size, n) <= SAMPLE_ROWS:
        return table.order.sample
    if min(size, n) * width > _MAX_SAMPLE_VALUES:
        least = int(_SHOWN * n * width / _MAX_SAMPLE_VALUES) + 1
        raise SuboutError(
            f"guided search of {n:,} rows needs min_pts and min_size of at least {least};"
            " raise them, leave them out, or give eps and min_pts for an exact search"
        )
    return sampling.sample_rows(table.order.hashes, size)


def _guided(
    table: Table, rows: np.ndarray, scale: _Scale, settings: Settings
) -> tuple[Space, Found]:
    """Search some `rows` with counts scaled down to them, and report those scaled up again."""
    sampled, n, columns = len(rows), table.values.shape[1], table.order.columns
    values = turned(table.values.take(rows, axis=1), scale.midnights)
    space = Space(scaling.apply(values, scale.chosen), np.ones(sampled), table.categorical)
    given, lots = (settings.min_pts, settings.min_size), sampling.lots_of(table.order.hashes[rows])
    min_pts, min_size = (count and in_sample(count, sampled, n) for count in given)
    local = replace(settings, min_pts=min_pts, min_size=min_size, search=None)

    def search() -> Found:
        survey = survey_of(values[columns], scale.automatic[columns], table.kinds[columns], lots)
        return guided.search(space, survey, columns, local)

    found = _remembered((values, *scale, lots, columns, table.kinds, local), search)
    counts = (count or own * n // sampled for count, own in zip(given, found.rule[1:], strict=True))
    return space, found._replace(rule=Density(found.rule.eps, *counts))


def _exact(space: Space, rule: Density, settings: Settings) -> list[Cluster]:
    plain = replace(settings, eps=None, min_pts=None, min_size=None, search=None)
    inputs = space.points, space.weights, space.categorical, rule, plain
    return _remembered(inputs, lambda: Found(exact.search(space, rule, settings), rule, None))[0]


def _expanded(cluster: Cluster, order: np.ndarray, starts: np.ndarray | None) -> Cluster:
    """From the rows that the search saw to the rows that they stand for."""
    if starts is None or len(starts) > len(order):
        return cluster._replace(rows=order.take(cluster.rows))
    counts = starts[cluster.rows + 1] - starts[cluster.rows]
    places = np.arange(counts.sum()) + np.repeat(starts[cluster.rows + 1] - counts.cumsum(), counts)
    return Cluster(cluster.subspace, order[places], np.repeat(cluster.dense, counts))


def _regions(found: list[Cluster], space: Space, eps: float) -> tuple[list[Cluster], list[Region]]:
    """The clusters from the largest, and what a model keeps of each."""
    found = sorted(
        found, key=lambda c: (-space.weights.take(c.rows).sum(), c.subspace, c.rows.min())
    )
    few = len(found) > 1000 or len(space.weights) <= SAMPLE_ROWS  # too little each for threads
    return found, tasks.each(lambda cluster: Region.of(cluster, space, eps), found, alone=few)


def search_for(settings: Settings) -> str:
    return settings.search or ("exact" if settings.eps and settings.min_pts else "guided")


def can_be_searched(rows: int, settings: Settings) -> bool:
    return rows >= MIN_ROWS or (settings.eps is not None and settings.min_pts is not None)


def unsearched(rows: int, width: int, settings: Settings) -> Clustering:
    scales, midnights = scaling.unscaled(width), np.full(width, np.nan)
    search, min_dims = search_for(settings), settings.min_dims
    return Clustering(ClusterModel(search, rows, None, min_dims, scales, midnights, [], False), [])


def find_clusters(table: Table, settings: Settings) -> Clustering:
    """Of a table that `can_be_searched`."""
    n, search = table.values.shape[1], search_for(settings)
    scale, rule, regions = _scale(table, settings.scale, search == "guided"), None, None
    if settings.eps is not None and settings.min_pts is not None:
        rule = Density(settings.eps, settings.min_pts, settings.min_size or settings.min_pts)
    model = ClusterModel(
        search, n, rule, settings.min_dims, scale.chosen, scale.midnights, [], False
    )
    if rule is None or search == "guided":
        order, starts = _sample(table, settings), None
        space, (found, rule, regions) = _guided(table, order, scale, settings)
    if search == "exact":
        order, starts = sampling.distinct_rows(table.values, table.order.hashes)
        points = scaling.apply(table.values.take(order[starts[:-1]], axis=1), scale.chosen)
        space = Space(points, np.diff(starts).astype(float), table.categorical)
        found, regions = _exact(space, rule, settings), None
    has_own_radii = regions is not None
    if regions is None:
        found, regions = _regions(found, space, rule.eps)
    model = replace(
        model, rows_sampled=len(order), rule=rule, regions=regions, has_own_radii=has_own_radii
    )
    if len(order) < n:
        return Clustering(model, None, space.points)
    if not (has_own_radii or space.present.all()):
        found = [with_incomplete(c, space, rule.eps, settings.min_dims) for c in found]
    order = order.astype(np.int32)
    members = [_expanded(cluster, order, starts) for cluster in found]
    return Clustering(model, members, space.points if has_own_radii else None)
