"""A short guided search of many small groups at once.

Each group's candidates are its compact groups, and one cloud in the other numbers that go together
or have a shape. A candidate's clusters are its density-connected sets, at a radius of its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..features import sampling, scaling
from ..features.columns import CATEGORY
from ..features.dependence import chance_level
from ..features.stacks import Stack
from ..features.times import turned
from ..kernels import small_groups as kernels
from . import compact_groups, guided, radius
from .clusters import Density, Settings, stretch
from .dependent_groups import are_shaped
from .model import NO_CLUSTER, Clustering, ClusterModel
from .regions import Region, turn
from .search import chosen_scales
from .survey import Survey, survey_of

_APART = 1e60  # between two categories, before any radius is known
_PARTED = 2.0  # times the usual radius, which chance gaps within one cloud hardly reach
_PAIRS = 1 << 18  # of rows, whose distances fit a core's cache


class _Candidates(NamedTuple):
    group: np.ndarray
    rows: np.ndarray  # flags by place
    columns: np.ndarray  # flags


def _compact(stack: Stack, survey: Survey, min_size: int) -> tuple[np.ndarray, np.ndarray]:
    """By group and seed: flags for the rows that no earlier seed's group has, and the columns."""
    points = survey.points.reshape(-1, len(stack.sizes), stack.depth).swapaxes(0, 1)
    width, as_bits = points.shape[1], compact_groups.as_bits
    tables = (
        np.ascontiguousarray(points, np.float32),
        as_bits(np.isnan(points) & stack.is_row[:, None]),
        as_bits(stack.is_row),
        np.ascontiguousarray(survey.steps.reshape(width, -1).T),
        stack.sizes,
        compact_groups.least_surprise(width, stack.sizes),
    )

    def grown(is_free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seeds, counts = np.argsort(~is_free, axis=1, kind="stable"), is_free.sum(axis=1)
        counts //= compact_groups.ROWS_A_SEED
        members = as_bits(is_free)[:, None].repeat(counts.max(), axis=1)
        subspaces = np.zeros((len(counts), counts.max(), width), np.uint8)
        kernels.grow_in_all(*tables, min_size, seeds, counts, members, subspaces)
        members *= subspaces.any(axis=2, keepdims=True)
        members[:, 1:] &= ~np.bitwise_or.accumulate(members, axis=1)[:, :-1]
        rows = np.unpackbits(members.view(np.uint8), axis=2, bitorder="little").view(bool)
        return rows & is_free[:, None], subspaces > 0

    rows, columns = grown(stack.is_row)
    is_taken = rows.any(axis=1)  # and the rest may be one more group
    more = grown(stack.is_row & ~is_taken & is_taken.any(axis=1, keepdims=True))
    return np.append(rows, more[0], axis=1), np.append(columns, more[1], axis=1)


@np.errstate(all="ignore")
def _cloud(stack: Stack, survey: Survey, is_free: np.ndarray, least: int) -> np.ndarray:
    """By group: flags for the free numbers that correlate, if so many do; or else have a shape."""
    shape = len(is_free.T), len(stack.sizes)
    known = (~survey.is_blank).sum(axis=1).reshape(shape).T
    is_free = is_free & ~survey.categorical.reshape(shape).T & (2 * known >= stack.sizes[:, None])
    tries = np.tile(is_free.sum(axis=1), shape[0])
    is_shaped = are_shaped(survey.points, tries).reshape(shape).T
    own = np.where(survey.is_blank, 0, survey.points).reshape(*shape, -1).swapaxes(0, 1)
    own = (own - (own.sum(axis=2) / known)[:, :, None]) * (own != 0)
    shared = own @ own.swapaxes(1, 2)
    spread = np.sqrt(np.einsum("gii->gi", shared))
    scores = np.abs(shared) / spread[:, None] / spread[:, :, None] * np.sqrt(known)[:, None]
    is_date = survey.is_date.reshape(shape)[:, 0]
    is_apart = np.eye(shape[0], dtype=bool) | np.outer(is_date, is_date)
    is_pair = (scores >= chance_level(shape[0])) & ~is_apart & is_free[:, None]
    is_linked = is_free & is_pair.any(axis=2)
    return np.where(is_linked.sum(axis=1, keepdims=True) >= least, is_linked, is_free & is_shaped)


def _candidates(stack: Stack, survey: Survey, rule: Density, min_dims: int) -> _Candidates:
    rows, columns = _compact(stack, survey, max(rule.min_size, guided.MIN_PTS))
    columns &= (rows.sum(axis=2) >= rule.min_size)[:, :, None]
    cloud = _cloud(stack, survey, ~columns.any(axis=1), min_dims)
    rows = np.append(rows, stack.is_row[:, None], axis=1)
    columns = np.append(columns, cloud[:, None], axis=1)
    at = np.nonzero(columns.sum(axis=2) >= min_dims)
    return _Candidates(at[0], rows[at], columns[at])


@np.errstate(all="ignore")
def _connected(
    points: np.ndarray, found: _Candidates, categorical: np.ndarray, rule: Density
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By candidate: the labels of `dense_sets`, flags for those with enough rows, and its radius.
    That is narrower if it then has more clusters."""
    has_blank = (np.isnan(points[:, found.group]) & found.columns.T[:, :, None]).any(axis=0)
    is_own, each = found.rows & ~has_blank, np.arange(len(found.group))
    factors = found.columns * np.where(categorical, _APART, 1)
    squares, reach = kernels.within_subspace(points, found.group, factors, is_own, rule.min_pts)
    reach = np.sqrt(np.where(reach < _APART, reach, np.nan))
    rising = np.sort(np.where(is_own, reach, np.nan), axis=1)
    low, high = rising[each, np.array([[1], [3]]) * (rising == rising).sum(axis=1) // 4]
    crowded = np.fmin.reduce(np.where(is_own, np.inf, reach), axis=1)
    eps = radius.first_radius(low, high, crowded * (1 - 2 * radius.LEAST), radius.LEAST)
    radii = np.array([eps, np.minimum(eps, (_PARTED * high).clip(radius.LEAST))])
    labels = np.array([kernels.dense_sets(squares, is_own, r**2, rule.min_pts) for r in radii])
    keys = labels + np.arange(radii.size).reshape(2, -1, 1) * labels.shape[2]
    is_large = np.bincount(keys[labels >= 0], minlength=labels.size) >= rule.min_size
    wide, narrow = (is_large := is_large.reshape(labels.shape)).sum(axis=2)
    chosen = (narrow > wide).astype(int), each
    return labels[chosen], is_large[chosen], radii[chosen]


def _regions(
    points: np.ndarray, found: _Candidates, categorical: np.ndarray, rule: Density
) -> list[list[Region]]:
    """By group. Their dense rows alone are enough for a cluster, whatever their rivals take."""
    regions: list[list[Region]] = [[] for _ in range(points.shape[1])]
    step = _PAIRS // points.shape[2] ** 2
    for begin in range(0, len(found.group), step):
        own = _Candidates(*(part[begin : begin + step] for part in found))
        labels, is_large, radii = _connected(points, own, categorical, rule)
        for c, label in np.argwhere(is_large).tolist():
            columns, group = own.columns[c].nonzero()[0], own.group[c]
            cores = points[columns, group].compress(labels[c] == label, axis=1).T
            regions[group].append(Region(columns, cores, categorical, float(radii[c])))
    return regions


class Atlas:
    """The regions of many groups. A group's *slots* are its regions in the order given."""

    def __init__(self, regions: Sequence[Sequence[Region]], width: int) -> None:
        listed = [region for own in regions for region in own]
        counts = np.array(list(map(len, regions)))
        is_filled = np.arange(max(counts.max(), 1)) < counts[:, None]
        self._regions = np.where(is_filled, is_filled.cumsum().reshape(len(counts), -1) - 1, -1)
        flags, radii = np.zeros((len(listed) + 1, width), bool), np.array([r.eps for r in listed])
        for own, region in zip(flags, listed, strict=False):
            own[region.columns] = True
        categorical = listed[0].categorical if listed else np.zeros(width, bool)
        self._model = (
            flags[:-1] * stretch(categorical, radii[:, None]),
            radii**2,
            np.concatenate([np.empty(0), *(region.cores.T.ravel() for region in listed)]),
            np.cumsum([0, *(region.cores.size for region in listed)]),
        )
        self.cores = np.array([*(len(region.cores) for region in listed), 0])[self._regions]
        self.widths = (flags := flags[self._regions]).sum(axis=2)
        # By group and two slots: whether the second has all the columns of the first.
        self.is_within = ~(flags[:, :, None] & ~flags[:, None]).any(axis=3)

    def distances(self, points: np.ndarray, group: np.ndarray, min_present: int) -> np.ndarray:
        """By row and slot, as `to_regions` gives them."""
        return kernels.to_regions(points, self._regions[group], *self._model, min_present)


class Placement:
    """Which clusters of many groups hold new rows, as their `Territories` would have it."""

    def __init__(self, models: Sequence[ClusterModel]) -> None:
        self._first, self._scales = models[0], np.array([model.scales for model in models])
        turns = [sorted(enumerate(m.regions), key=lambda own: turn(own[1])) for m in models]
        self._atlas = Atlas([[region for _, region in own] for own in turns], len(self._scales[0]))
        self._labels = np.zeros(self._atlas.widths.shape, np.int32)
        for labels, own in zip(self._labels, turns, strict=True):
            labels[: len(own)] = [label for label, _ in own]

    def primary(self, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        atlas, labels, first = self._atlas, self._labels[group], self._first
        points = kernels.rescale_groups(turned(values, first.midnights), self._scales, group)
        gaps = atlas.distances(points, group, first.min_dims)
        are_rivals = (atlas.is_within & atlas.is_within.swapaxes(1, 2))[group]
        winners = np.where(are_rivals, gaps[:, None], np.inf).argmin(axis=2)
        is_held = (winners == np.arange(gaps.shape[1])) & (gaps < np.inf)
        best = (is_held * (atlas.widths[group] * gaps.shape[1] - labels)).argmax(axis=1)
        return np.where(is_held.any(axis=1), labels[np.arange(len(best)), best], NO_CLUSTER)


def _settled(
    stack: Stack, points: np.ndarray, regions: list[list[Region]], settings: Settings
) -> tuple[list[list[Region]], np.ndarray]:
    """Without the redundant ones and the largest first; and flags for the rows that they hold."""
    atlas = Atlas(regions, len(points))
    is_held = atlas.distances(points, stack.group, settings.min_dims) < np.inf
    is_wider = (atlas.is_within & ~atlas.is_within.swapaxes(1, 2))[stack.group]
    is_above = (is_wider & is_held[:, None]).any(axis=2)
    sizes, shared = (np.add.reduceat(own, stack.starts) for own in (is_held, is_held & is_above))
    is_kept = (shared < settings.redundancy * atlas.cores) | (shared == 0) | settings.keep_redundant
    order = np.argsort(-sizes * is_kept, axis=1, kind="stable").tolist()
    counts = (is_kept & (sizes > 0)).sum(axis=1).tolist()
    kept = [
        [own[k] for k in turns[:n]] for own, turns, n in zip(regions, order, counts, strict=True)
    ]
    return kept, (is_held & is_kept[stack.group]).any(axis=1)


def search(
    stack: Stack, kinds: np.ndarray, columns: list[int], midnights: np.ndarray, settings: Settings
) -> tuple[list[Clustering], np.ndarray]:
    """In the first features, of those `kinds`, which have the order `columns` by their values. Also
    gives flags for the rows that are in a cluster."""
    width, groups, categorical = len(kinds), len(stack.sizes), kinds == CATEGORY
    values, min_pts = turned(stack.values[:width], midnights), settings.min_pts or guided.MIN_PTS
    rule = Density(1.0, min_pts, settings.min_size or max(guided.MIN_PTS, min_pts))
    sample, stacked = stack.flat(values[columns]), kinds[columns].repeat(groups)
    ranges, back = sampling.extremes(sample), np.argsort(columns)
    automatic = scaling.robust(sample, ranges, stacked == CATEGORY)
    survey = survey_of(sample, automatic, stacked, np.arange(stack.depth, dtype=np.uint64), groups)
    found = _candidates(stack, survey, rule, settings.min_dims)
    scales = chosen_scales(settings.scale, automatic, ranges, stacked == CATEGORY)
    scales = np.ascontiguousarray(scales.reshape(width, groups, -1)[back].swapaxes(0, 1))
    points = kernels.rescale_groups(np.ascontiguousarray(values), scales, stack.group)
    found = found._replace(columns=found.columns.take(back, axis=1))
    regions = _regions(stack.padded(points), found, categorical, rule)
    regions, is_clustered = _settled(stack, points, regions, settings)
    clusterings = []
    for own, start, n, scale in zip(
        regions, stack.starts, stack.sizes.tolist(), scales, strict=True
    ):
        typical = rule._replace(eps=own[0].eps) if own else rule
        model = ClusterModel("guided", n, typical, settings.min_dims, scale, midnights, own, True)
        clusterings.append(Clustering(model, None, points[:, start : start + n]))
    return clusterings, is_clustered
