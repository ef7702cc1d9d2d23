"""From one group of rows to a model of it, and its clusters."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..errors import SuboutError
from ..kernels.rows import rescale
from . import exact, guided, ranking, reuse, sampling, scaling, steering, tasks
from .clusters import Cluster, Density, Settings, Space
from .dependence import dependence
from .model import NO_CLUSTER, Model, Ranker, Verdicts
from .regions import Region, with_incomplete

SAMPLE_ROWS = 4096
MIN_ROWS = 20  # to choose parameters from
_REFERENCE_ROWS = 2048
_MAX_SAMPLE_VALUES = 20_000_000
_REUSE_ROWS = 500  # fewer are mined again sooner than looked up

Found = tuple[list[Cluster], Density]


class Sample(NamedTuple):
    rows: np.ndarray
    space: Space  # in the automatic scale
    dependence: np.ndarray


@dataclass(frozen=True)
class Fit:
    """A model, and what only holds for the rows that it was fitted to."""

    model: Model
    members: list[Cluster] | None  # None if the search saw only a sample
    sample: np.ndarray
    counted: np.ndarray  # the rows that would find themselves among their similar rows
    neighbours: np.ndarray | None = None  # the sample that the search saw, scaled

    def judge(self, values: np.ndarray) -> Verdicts:
        if self.members is None:
            return self.model.judge(values)
        primary = np.full(values.shape[1], NO_CLUSTER, np.int32)
        for c in reversed(self.model.priority):
            primary[self.members[c].rows] = c
        return self.model.judge(values, primary)

    def clusters(self, values: np.ndarray, with_cores: bool = False) -> list[Cluster]:
        """Each cluster's rows. After a sample, `dense` is only right if `with_cores`."""
        if self.members is not None:
            return self.members
        model, sample = self.model, self.neighbours
        assert model.rule is not None and sample is not None
        enough, judges = _in_sample(model.rule.min_pts, sample.shape[1], model.rows), []
        for region in model.regions:
            rows = sample[region.columns].T
            judges.append(replace(region, cores=rows[~np.isnan(rows).any(axis=1)]))

        def assign(span: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
            points, found = rescale(values, model.terms, *span), []
            for region, judge in zip(model.regions, judges, strict=True):
                rows = np.flatnonzero(region.holds(points, model.min_dims))
                dense = np.zeros(len(rows), bool)
                if with_cores:
                    dense = judge.holds(points[:, rows], len(region.columns), enough)
                found.append(((rows + span[0]).astype(np.int32), dense))
            return found

        parts = zip(*tasks.each(assign, tasks.chunks(values.shape[1], len(values))), strict=True)
        return [
            Cluster(tuple(region.columns.tolist()), *map(np.concatenate, zip(*part, strict=True)))
            for region, part in zip(model.regions, parts, strict=True)
        ]


def _in_sample(count: int, sampled: int, rows: int) -> int:
    return -(-count * sampled // rows)


def _hashes(values: np.ndarray, ranges: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Row hashes that ignore which categories occur outside these rows."""
    ranges, gapped = ranges.copy(), []
    for j in np.flatnonzero(categorical & (ranges[1] > ranges[0])):
        seen = np.bincount(values[j, values[j] >= 0].astype(np.int64)) > 0
        if not seen.all():
            gapped.append((j, np.append(seen.cumsum() - 1, np.nan)))
    values = values.copy() if gapped else values
    for j, codes in gapped:
        values[j] = codes[np.nan_to_num(values[j], nan=-1).astype(np.int64)]
        ranges[:, j] = 0, codes[-2]
    return sampling.row_hashes(values, ranges)


def _sample(values: np.ndarray, rows: np.ndarray, terms: np.ndarray, kinds: np.ndarray) -> Sample:
    points = scaling.apply(values.take(rows, axis=1), terms)
    return Sample(rows, Space(points, np.ones(len(rows)), kinds), dependence(points, kinds))


def _remembered(inputs: tuple, search: Callable[[], Found]) -> Found:
    if inputs[0].shape[1] < _REUSE_ROWS:
        return search()

    def size(result: Found) -> int:
        return sum(500 + 5 * len(cluster.rows) for cluster in result[0])

    return reuse.remembered(inputs, search, size)


def _guided(space: Space, sample: Sample, settings: Settings, rows: int) -> Found:
    """Search the sample with counts scaled down to it, and report them scaled up again."""
    sampled = len(sample.rows)
    given = settings.min_pts, settings.min_size
    min_pts, min_size = (count and _in_sample(count, sampled, rows) for count in given)
    local = replace(settings, min_pts=min_pts, min_size=min_size, search=None)
    found, rule = _remembered(
        (space.points, sample.space.points, space.categorical, local),
        lambda: guided.search(space, sample.space, sample.dependence, local),
    )
    counts = (
        count or chosen * rows // sampled for count, chosen in zip(given, rule[1:], strict=True)
    )
    return found, Density(rule.eps, *counts)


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


def _ranker(
    values: np.ndarray,
    hashes: np.ndarray,
    sample: Sample,
    terms: np.ndarray,
    known: np.ndarray | None,
) -> tuple[Ranker, np.ndarray]:
    points, kinds, rows = sample.space.points, sample.space.categorical, sample.rows
    views, steer = ranking.fit(points, kinds, sample.dependence), None
    if known is not None and (known >= 0).any() and (known[rows] != 1).any():
        points, rows = points[:, known[rows] != 1], rows[known[rows] != 1]
        cases = []
        for verdict in (1, 0):
            own = np.flatnonzero(known == verdict)
            own = own[sampling.sample_rows(hashes[own], steering.MAX_CASES)]
            cases.append(scaling.apply(values[:, own], terms))
        steer = steering.fit(points, cases[0], cases[1], kinds, views)
    usual = scaling.usual_range(values.take(rows, axis=1))
    sampled = len(hashes) > SAMPLE_ROWS
    rows = rows[:_REFERENCE_ROWS] if sampled else rows
    ranker = Ranker(views, steer, sampling.padded(points[:, : len(rows)]), len(rows), usual)
    return ranker, sampling.rows_like(hashes, hashes[rows]) if sampled else rows


def fit(
    values: np.ndarray,
    categorical: np.ndarray,
    settings: Settings,
    ranked: bool,
    known: np.ndarray | None = None,
) -> Fit:
    """Fit `values[column, row]`. `known[row]` is 1 if confirmed, 0 if cleared and otherwise -1."""
    width, n = values.shape
    tasks.announce("sampling")
    ranges = sampling.extremes(values)
    hashes = _hashes(values, ranges, categorical)
    rows = sampling.sample_rows(hashes, SAMPLE_ROWS)
    terms = automatic = scaling.robust(values.take(rows, axis=1), ranges, categorical)
    if settings.scale != "auto":
        minmax = settings.scale == "minmax"
        terms = scaling.minmax(ranges, categorical) if minmax else scaling.unscaled(width)
    given = settings.eps is not None and settings.min_pts is not None
    search = settings.search or ("exact" if given else "guided")
    sample = _sample(values, rows, automatic, categorical)
    ranker, counted = None, rows
    if ranked:
        tasks.announce("fitting the ranking")
        ranker, counted = _ranker(values, hashes, sample, automatic, known)
    model = Model(n, n, search, None, settings.min_dims, terms, automatic, [], ranker)
    if not given and n < MIN_ROWS:
        return Fit(model, [], rows, counted)

    tasks.announce("searching")
    starts = None
    if given and search == "exact":
        assert settings.eps is not None and settings.min_pts is not None
        rule = Density(settings.eps, settings.min_pts, settings.min_size or settings.min_pts)
    else:
        # The sample must be large enough to show a few rows of what the user's counts ask for.
        size = int(2.5 * n / min(settings.min_pts or n, settings.min_size or n))
        if min(size, n) > SAMPLE_ROWS:
            if min(size, n) * width > _MAX_SAMPLE_VALUES:
                least = int(2.5 * n * width / _MAX_SAMPLE_VALUES) + 1
                raise SuboutError(
                    f"guided search of {n:,} rows needs min_pts and min_size of at least {least};"
                    " raise them, leave them out, or give eps and min_pts for an exact search"
                )
            sample = _sample(values, sampling.sample_rows(hashes, size), automatic, categorical)
        order, space = sample.rows, sample.space
        if terms is not automatic:
            space = replace(space, points=scaling.apply(values.take(order, axis=1), terms))
        found, rule = _guided(space, sample, settings, n)
    if search == "exact":
        order, starts = sampling.distinct_rows(values, hashes)
        points = scaling.apply(values.take(order[starts[:-1]], axis=1), terms)
        space = Space(points, np.diff(starts).astype(float), categorical)
        found = _exact(space, rule, settings)
    found = sorted(
        found, key=lambda c: (-space.weights.take(c.rows).sum(), c.subspace, c.rows.min())
    )
    few = len(found) > 1000 or len(order) <= SAMPLE_ROWS  # too little each to be worth threads
    regions = tasks.each(lambda cluster: Region.of(cluster, space, rule.eps), found, alone=few)
    model = replace(model, rows_sampled=len(order), rule=rule, regions=regions)
    if len(order) < n:
        return Fit(model, None, rows, counted, space.points)
    if not space.present.all():
        found = [with_incomplete(c, space, rule.eps, settings.min_dims) for c in found]
    order = order.astype(np.int32)
    return Fit(model, [_expanded(cluster, order, starts) for cluster in found], rows, counted)
