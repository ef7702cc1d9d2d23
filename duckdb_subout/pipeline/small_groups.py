"""Many small groups, mined and judged a stack at a time, so that each costs hardly any Python."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..clustering.clusters import Settings
from ..clustering.model import MIN_ROWS, NO_CLUSTER, Clustering, ClusterModel
from ..clustering.search import search_for
from ..clustering.small_groups import Placement, search
from ..explanation.verdicts import Verdicts, with_too_few
from ..features import sampling
from ..features.feature import Feature, are_categories
from ..features.selection import searched
from ..features.stacks import Stack
from ..kernels.neighbours import TILE
from ..ranking import small_groups as ranking
from ..ranking.ranker import Scores
from ..ranking.small_groups import Shared, StackRanker
from ..runtime import tasks

SMALL = 80  # rows; in more, a void among several columns shows too often to be left out
MANY = 1000  # such groups take a quarter of a minute one by one


def are_stacked(sizes: np.ndarray, settings: Settings) -> np.ndarray:
    """Flags for groups with so many rows. A radius or a limit on columns takes the full search."""
    is_small = (sizes >= MIN_ROWS) & (sizes <= SMALL)
    is_open = search_for(settings) == "guided" and not (settings.eps or settings.max_dims)
    return is_small & (is_open and is_small.sum() >= MANY)


@dataclass(frozen=True)
class Batch:
    """What a group gets does not depend on which others are in it."""

    shared: Shared
    stack: Stack
    groups: np.ndarray  # as the model numbers them

    @cached_property
    def fitted(self) -> tuple[StackRanker, Scores]:
        return ranking.fit(self.shared, self.stack)

    def mine(self, settings: Settings, ranked: bool) -> tuple[list[Clustering], Verdicts | None]:
        shared, stack = self.shared, self.stack
        kinds = np.array([feature.kind for feature in searched(shared.features)])
        columns = [j for j in shared.columns if j < len(kinds)]
        found, is_clustered = search(
            stack, kinds, columns, shared.midnights[: len(kinds)], settings
        )
        if not ranked:
            return found, None
        clusters = np.where(is_clustered, 0, NO_CLUSTER).astype(np.int32)
        clusters = with_too_few(clusters, stack.values[: len(kinds)], settings.min_dims)
        return found, Verdicts.of(clusters, ranking.fit(shared, stack)[1])


class Judge:
    """Of new rows, by a batch and the clusters of its groups."""

    def __init__(self, batch: Batch, models: Sequence[ClusterModel]) -> None:
        self._ranker, self._first, self._placement = batch.fitted[0], models[0], Placement(models)

    def __call__(self, values: np.ndarray, group: np.ndarray) -> Verdicts:
        own = values[: len(self._first.scales)]
        clusters = with_too_few(self._placement.primary(own, group), own, self._first.min_dims)
        return Verdicts.of(clusters.astype(np.int32), self._ranker.score(values, group))


def arrange(
    features: list[Feature], values: np.ndarray, sizes: np.ndarray, groups: np.ndarray
) -> tuple[list[Batch], list[np.ndarray]]:
    """From the rows of some `groups`, one after another. Also gives the rows of each batch, which
    are in an order that their values decide."""
    order = sampling.order_of(values, are_categories(features))
    shared, rising = Shared.of(features, values, order), np.argsort(sizes, kind="stable")
    bits = np.uint64(len(sizes).bit_length())
    turns = np.argsort(rising).astype(np.uint64).repeat(sizes)
    rows = np.argsort(turns << np.uint64(64) - bits | order.hashes >> bits)
    sizes, groups = sizes[rising], groups[rising]
    starts, step = np.append(0, sizes.cumsum()), tasks.CHUNK_VALUES // TILE // len(values) + 1
    cuts = {*range(0, len(sizes), step), len(sizes), int(np.searchsorted(sizes, TILE, "right"))}
    spans = list(pairwise(sorted(cuts)))
    parts = [rows[starts[first] : starts[last]] for first, last in spans]
    return [
        Batch(shared, Stack(values.take(own, axis=1), sizes[first:last]), groups[first:last])
        for own, (first, last) in zip(parts, spans, strict=True)
    ], parts
