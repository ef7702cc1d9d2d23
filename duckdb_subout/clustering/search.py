"""From a sample of a group to its clusters: the choice of scale and search, and reuse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..errors import SuboutError
from ..features import sampling, scaling
from ..features.sampling import SAMPLE_ROWS, Sample
from ..runtime import reuse, tasks
from . import exact, guided
from .clusters import Cluster, Density, Settings, Space, in_sample
from .model import MIN_ROWS, Clustering, ClusterModel
from .regions import Region, with_incomplete

_MAX_SAMPLE_VALUES = 20_000_000
_SHOWN = 2.5  # rows that a sample should hold of a group as small as the user's counts allow
_REUSE_ROWS = 500  # fewer are mined again sooner than looked up

Found = tuple[list[Cluster], Density]


def _scales(sample: Sample, scale: str) -> np.ndarray:
    if scale == "minmax":
        return scaling.minmax(sample.order.ranges, sample.categorical)
    return sample.scales if scale == "auto" else scaling.unscaled(len(sample.values))


def _remembered(inputs: tuple, search: Callable[[], Found]) -> Found:
    if inputs[0].shape[1] < _REUSE_ROWS:
        return search()

    def size(result: Found) -> int:
        return sum(500 + 5 * len(cluster.rows) for cluster in result[0])

    return reuse.remembered(inputs, search, size)


def _large_enough(sample: Sample, settings: Settings) -> Sample:
    width, n = sample.values.shape
    size = int(_SHOWN * n / min(settings.min_pts or n, settings.min_size or n))
    if min(size, n) <= SAMPLE_ROWS:
        return sample
    if min(size, n) * width > _MAX_SAMPLE_VALUES:
        least = int(_SHOWN * n * width / _MAX_SAMPLE_VALUES) + 1
        raise SuboutError(
            f"guided search of {n:,} rows needs min_pts and min_size of at least {least};"
            " raise them, leave them out, or give eps and min_pts for an exact search"
        )
    return sample.resized(size)


def _guided(sample: Sample, scales: np.ndarray, settings: Settings) -> tuple[Space, Found]:
    """Search the sample with counts scaled down to it, and report them scaled up again."""
    sampled, n = len(sample.rows), sample.values.shape[1]
    space = usual = Space(sample.points, np.ones(sampled), sample.categorical)
    if scales is not sample.scales:
        space = replace(usual, points=scaling.apply(sample.values.take(sample.rows, 1), scales))
    given = settings.min_pts, settings.min_size
    min_pts, min_size = (count and in_sample(count, sampled, n) for count in given)
    local = replace(settings, min_pts=min_pts, min_size=min_size, search=None)
    found, rule = _remembered(
        (space.points, usual.points, space.categorical, local),
        lambda: guided.search(space, usual, sample.dependence, local),
    )
    counts = (count or chosen * n // sampled for count, chosen in zip(given, rule[1:], strict=True))
    return space, (found, Density(rule.eps, *counts))


def _exact(space: Space, rule: Density, settings: Settings) -> list[Cluster]:
    plain = replace(settings, eps=None, min_pts=None, min_size=None, search=None)
    inputs = space.points, space.weights, space.categorical, rule, plain
    return _remembered(inputs, lambda: (exact.search(space, rule, settings), rule))[0]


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


def search_for(search: str | None, eps: float | None, min_pts: int | None) -> str:
    return search or ("exact" if eps and min_pts else "guided")


def find_clusters(sample: Sample, settings: Settings) -> Clustering:
    n, scales, rule = sample.values.shape[1], _scales(sample, settings.scale), None
    if settings.eps is not None and settings.min_pts is not None:
        rule = Density(settings.eps, settings.min_pts, settings.min_size or settings.min_pts)
    search = search_for(settings.search, settings.eps, settings.min_pts)
    if rule is None and n < MIN_ROWS:
        return Clustering(ClusterModel(search, n, None, settings.min_dims, scales, []), [])
    if rule is None or search == "guided":
        sample = _large_enough(sample, settings)
        space, (found, rule) = _guided(sample, scales, settings)
        order, starts = sample.rows, None
    if search == "exact":
        order, starts = sampling.distinct_rows(sample.values, sample.order.hashes)
        points = scaling.apply(sample.values.take(order[starts[:-1]], axis=1), scales)
        space = Space(points, np.diff(starts).astype(float), sample.categorical)
        found = _exact(space, rule, settings)
    found, regions = _regions(found, space, rule.eps)
    model = ClusterModel(search, len(order), rule, settings.min_dims, scales, regions)
    if len(order) < n:
        return Clustering(model, None, space.points)
    if not space.present.all():
        found = [with_incomplete(c, space, rule.eps, settings.min_dims) for c in found]
    order = order.astype(np.int32)
    return Clustering(model, [_expanded(cluster, order, starts) for cluster in found])
