"""The evidence against the rows of many small groups at once: isolation and extreme values.

Each group has scales and tails of its own. With so few rows, a distance is averaged over all
samples, where a `View` draws some.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..features import sampling, scaling
from ..features.columns import TIME
from ..features.feature import REPEATS, Feature, are_categories
from ..features.sampling import Order
from ..features.stacks import Stack
from ..features.times import midnights_of, turned
from ..kernels import small_groups as kernels
from ..kernels.neighbours import CAP, CODE_GAP, TILE, VALUE, strongest
from ..kernels.simd import LANES
from . import chances, company, extremes, isolation, space
from .chances import LOUDEST, Tails
from .extremes import Extremes
from .ranker import EXTREME, Scores, lowered_by_company, only_named
from .views import BROAD_SIZE, RESOLUTION


class Shared(NamedTuple):
    """What all the groups show together."""

    features: list[Feature]
    columns: list[int]  # in the order of their values
    midnights: np.ndarray
    placeholders: np.ndarray  # as `Extremes` lists them

    @staticmethod
    def of(features: list[Feature], values: np.ndarray, order: Order) -> Shared:
        sample, judged = values.take(order.sample, axis=1), space.judged(features, order.columns)
        midnights = midnights_of(sample, [feature.kind == TIME for feature in features])
        held = extremes.find_placeholders(features, judged, values, sample)
        return Shared(features, order.columns, midnights, held)


def placeholder_rows(shared: Shared, stack: Stack) -> np.ndarray:
    """By placeholder and group: its rows, if several. One alone is an extreme value."""
    flags = (stack.values[int(j)] == value for j, value in shared.placeholders[:, :2].tolist())
    rows = np.array([np.add.reduceat(own, stack.starts) for own in flags])
    return rows * (rows > 1)


@dataclass(frozen=True)
class _Space:
    """As `Space`. Below, a *column* is a place in `features`."""

    shared: Shared
    stack: Stack  # with its placeholders blank

    @cached_property
    def features(self) -> np.ndarray:
        return np.array(space.compared(self.shared.features, self.shared.columns))

    @cached_property
    def is_category(self) -> np.ndarray:
        return are_categories(self.shared.features)[self.features]

    @cached_property
    def _is_repeats(self) -> np.ndarray:
        return np.array([self.shared.features[j].part == REPEATS for j in self.features])

    def _turned(self, values: np.ndarray) -> np.ndarray:
        return turned(values[self.features], self.shared.midnights[self.features])

    @cached_property
    def _layout(self) -> tuple[np.ndarray, ...]:
        """Scales by group; and by column and group, what else `space.layout` gives."""
        stack, shape = self.stack, (len(self.features), len(self.stack.sizes))
        sample = stack.flat(self._turned(stack.values))
        kinds = self.is_category.repeat(shape[1]), self._is_repeats.repeat(shape[1])
        rows = np.tile(stack.sizes, shape[0])
        scales, *rest = space.layout(sample, sampling.extremes(sample), *kinds, rows)
        by_group = np.ascontiguousarray(scales.reshape(*shape, -1).swapaxes(0, 1))
        return by_group, *(own.reshape(shape) for own in rest)

    def points(self, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        return kernels.rescale_groups(self._turned(values), self._layout[0], group)

    @cached_property
    def fitted(self) -> np.ndarray:
        return self.points(self.stack.values, self.stack.group)

    @cached_property
    def _coded(self) -> np.ndarray:
        """The columns that have codes in any group."""
        return np.flatnonzero(self.is_category | self._layout[2].any(axis=1))

    @cached_property
    def _codes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By coded column: the rows that share each fitted value; and by group, the rows with any
        and their mean surprise."""
        stack, own = self.stack, self.fitted[self._coded]
        counts = stack.counts(own, own, stack.group)[1]
        total = np.add.reduceat(counts > 0, stack.starts, axis=1) + 0.5
        surprise = space.surprise(counts, counts, total[:, stack.group]) * (counts > 0)
        usual = np.add.reduceat(surprise, stack.starts, axis=1) / total
        return np.where(counts > 0, counts, np.nan), total, usual

    def rows(self, points: np.ndarray, group: np.ndarray) -> np.ndarray:
        """Staged."""
        stack, coded, (fitted, total, usual) = self.stack, self._coded, self._codes
        filled, is_flag = (own[coded].take(group, axis=1) for own in self._layout[1:])
        if points is self.fitted:
            counts = np.fmax(fitted, 0)
        else:
            counts = stack.counts(self.fitted[coded], points[coded], group)[1]
        as_rare = stack.counts(fitted, counts.clip(1), group).sum(axis=0)
        rarity = filled * space.rarity(counts, as_rare, total[:, group], usual[:, group])
        is_category, found = self.is_category[coded, None], np.empty((2, *points.shape), np.float32)
        found[VALUE], found[CAP] = points, space.limits(self._is_repeats)[:, None]
        found[VALUE, coded] *= np.where(is_category | is_flag, CODE_GAP, 1)
        has_rarity = is_category | (is_flag & (counts > 0))
        found[CAP, coded] = np.where(has_rarity, rarity, found[CAP, coded])
        np.copyto(found, 0, where=points != points)
        return np.ascontiguousarray(found.transpose(2, 0, 1))


@cache
def _missed(depth: int, size: int) -> np.ndarray:
    """As `to_samples` takes it, for the samples of a round with so many tiles."""
    rows, nearer = np.ogrid[: depth + 1, : depth + 2]
    return ((rows - nearer).clip(0) / rows.clip(1)) ** (size * TILE // LANES)


class Pool:
    """The staged rows of each group, with its median in place of a blank."""

    def __init__(self, stack: Stack, rows: np.ndarray) -> None:
        values = np.where(rows[:, CAP] > 0, rows[:, VALUE], np.nan).T
        for own in (own for own in values if np.isnan(own).any()):
            medians = np.nan_to_num(scaling.usual_range(stack.padded(own.astype(float)))[1])
            np.copyto(own, medians[stack.group], where=own != own)
        padded, groups = stack.padded(values, 0), len(stack.sizes)
        tiles = padded.reshape(len(values), groups, -1, TILE).transpose(1, 2, 0, 3)
        self._tiles = np.ascontiguousarray(tiles)
        self._gains = stack.padded(np.ones(len(rows), np.float32)).reshape(groups, -1, TILE)
        self._references = np.ascontiguousarray(padded.transpose(1, 2, 0))

    def to_all(self, rows: np.ndarray, group: np.ndarray) -> np.ndarray:
        return kernels.to_all(rows, group, self._tiles, self._gains)

    def nearest(self, rows: np.ndarray, group: np.ndarray) -> np.ndarray:
        bits = (found := self.to_all(rows, group)).view(np.uint32)
        bits &= ~kernels.PLACES
        bits |= np.arange(bits.shape[1], dtype=np.uint32)
        bits.sort(axis=1)
        return found

    def distances(
        self, near: _Near, is_drawn: np.ndarray, size: int, with_parts: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """And what each column adds to them."""
        rows, group, nearest = near
        parts = np.zeros((len(rows) * with_parts, rows.shape[2]), np.float32)
        missed = _missed(is_drawn.shape[1], size)
        found = kernels.to_samples(nearest, group, is_drawn, missed, rows, self._references, parts)
        return found, parts

    def near(self, rows: np.ndarray, group: np.ndarray) -> _Near:
        return _Near(rows, group, self.nearest(rows, group))


class _Near(NamedTuple):
    rows: np.ndarray  # staged
    group: np.ndarray
    nearest: np.ndarray  # as `to_samples` takes them


def _central(stack: Stack, distances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """By group and place: flags for the bulk, as `isolation` chooses it."""
    own = stack.padded(distances.astype(float))
    order = np.argsort(own, axis=1, kind="stable")
    kinds = stack.padded(np.vstack([np.zeros(len(distances)), codes]))
    kinds = np.ascontiguousarray(np.take_along_axis(kinds, order[None], axis=2))
    rising = np.take_along_axis(own, order, axis=1)
    rising -= kernels.kind_middles(rising, kinds, isolation.KIND * stack.sizes)
    np.put_along_axis(own, order, rising, axis=1)
    last = (isolation.CENTRAL * (stack.sizes - 1)).astype(int)
    return own <= np.sort(rising, axis=1)[np.arange(len(own)), last, None]


@dataclass(frozen=True)
class StackRanker:
    """Arrays are by group, and some by place too."""

    space: _Space
    held: np.ndarray  # as `placeholder_rows` gives them
    extremes: Extremes
    pool: Pool
    is_central: np.ndarray
    usual: np.ndarray  # as `Isolation` has them
    distances: np.ndarray  # of the fitted rows
    tails: Tails
    is_remote: np.ndarray | None = None

    def _isolation(self, distances: np.ndarray, group: np.ndarray) -> np.ndarray:
        stack, tails = self.space.stack, self.tails.take(group)
        nearer = stack.counts(self.distances[None], distances[None], group)[0, 0]
        shares = np.maximum(1 - (nearer + 0.5) / stack.sizes[group], tails.share)
        return np.where(distances > tails.start, tails.scores(distances), -np.log10(shares))

    def _extremes(self, values: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shared, sizes = self.space.shared, self.space.stack.sizes
        scores, blamed = self.extremes.of(_plain(shared, self.held, values, group), group)
        for j, rows, counts in _held(shared, self.held, values, group):
            own = extremes.placeholder_score(counts, sizes[group[rows]])
            rows, own = rows[own > scores[rows]], own[own > scores[rows]]
            scores[rows], blamed[rows] = own, j
        return scores, blamed

    def _alone(
        self, values: np.ndarray, near: _Near, distances: np.ndarray, parts: np.ndarray
    ) -> Scores:
        found, (rows, group, _) = Scores.blank(values.shape[1]), near
        excess = isolation.excess(rows, parts, self.usual[group])
        found.named[:] = strongest(excess, self.space.features)
        isolated, (extreme, blamed) = (
            self._isolation(distances, group),
            self._extremes(values, group),
        )
        found.score[:] = np.maximum(isolated, extreme).clip(max=LOUDEST)
        at = np.flatnonzero(extreme > isolated)
        found.cause[at], found.named[at, 0], found.named[at, 1:] = EXTREME, blamed[at], -1
        return found

    def _finished(self, near: _Near, found: Scores) -> Scores:
        assert self.is_remote is not None
        at = np.flatnonzero(found.score > company.REMOTE)
        rows, group = (
            only_named(near.rows[at], self.space.features, found.named[at]),
            near.group[at],
        )
        gaps = self.pool.distances(self.pool.near(rows, group), self.is_central, BROAD_SIZE)[0]
        is_like = (self.pool.to_all(rows, group) <= gaps[:, None] / 2) & self.is_remote[group]
        others = (is_like.sum(axis=1) - 1).clip(0) * (gaps > 0)
        lowered_by_company(found, at, others, self.space.stack.sizes[group])
        found.unsteered[:] = found.score
        return found

    def score(self, values: np.ndarray, group: np.ndarray) -> Scores:
        points = self.space.points(_plain(self.space.shared, self.held, values, group), group)
        near = self.pool.near(self.space.rows(points, group), group)
        measured = self.pool.distances(near, self.is_central, BROAD_SIZE, with_parts=True)
        return self._finished(near, self._alone(values, near, *measured))


def _held(
    shared: Shared, held: np.ndarray, values: np.ndarray, group: np.ndarray
) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """For each placeholder: its feature, the rows that have it, and its rows in their groups."""
    found = []
    for (j, value, *_), counts in zip(shared.placeholders.tolist(), held, strict=True):
        rows = np.flatnonzero((values[int(j)] == value) & (counts[group] > 0))
        found.append((int(j), rows, counts[group[rows]]))
    return found


def _plain(shared: Shared, held: np.ndarray, values: np.ndarray, group: np.ndarray) -> np.ndarray:
    found = values.copy() if len(held) else values
    for j, rows, _ in _held(shared, held, values, group):
        found[j, rows] = np.nan
    return found


def fit(shared: Shared, stack: Stack) -> tuple[StackRanker, Scores]:
    """And the scores of its rows."""
    held, group, sizes = placeholder_rows(shared, stack), stack.group, stack.sizes
    plain = Stack(_plain(shared, held, stack.values, group), sizes)
    within, judged = _Space(shared, plain), space.judged(shared.features, shared.columns)
    numbers = extremes.with_ends(shared.features, judged)
    far_out = extremes.of_sample(numbers, plain.flat(plain.values[numbers]), sizes)
    pool = Pool(stack, rows := within.rows(within.fitted, group))
    near, is_central = pool.near(rows, group), stack.is_row
    for _ in range(isolation.PASSES):
        rough = pool.distances(near, is_central, isolation.ROUGH_SIZE)[0]
        is_central = _central(stack, rough, within.fitted[within.is_category])
    distances, parts = pool.distances(near, is_central, BROAD_SIZE, with_parts=True)
    usual = (stack.padded(parts.T, 0) * is_central).sum(axis=2) / is_central.sum(axis=1)
    usual = np.where(np.isin(within.features, judged), usual.T, np.nan).astype(np.float32)
    tails = chances.distance_tails(stack.padded(distances.astype(float)), RESOLUTION, sizes)
    ranker = StackRanker(within, held, far_out, pool, is_central, usual, distances, tails)
    found = ranker._alone(stack.values, near, distances, parts)
    ranker = replace(ranker, is_remote=stack.padded(found.score > company.REMOTE, False))
    return ranker, ranker._finished(near, found)
