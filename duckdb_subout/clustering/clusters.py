"""Definitions 1 to 3 of the paper: the clusters of one subspace, and which are redundant."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..features.dependence import Subspace
from ..kernels import density, row_sets, tree
from ..runtime import tasks

UNLIMITED = 1 << 62


@dataclass(frozen=True)
class Settings:
    """The options that shape clusters. None means "choose from the data", or "no limit"."""

    eps: float | None = None
    min_pts: int | None = None
    min_size: int | None = None
    min_dims: int = 2
    max_dims: int | None = None
    redundancy: float = 0.75
    keep_redundant: bool = False
    scale: str = "auto"
    search: str | None = None

    @staticmethod
    def of(options: Mapping[str, Any]) -> Settings:
        return Settings(**{field.name: options[field.name] for field in fields(Settings)})


class Density(NamedTuple):
    eps: float
    min_pts: int
    min_size: int


class Group(NamedTuple):
    """Rows that may be a cluster."""

    subspace: Subspace
    rows: np.ndarray


class Cluster(NamedTuple):
    subspace: Subspace
    rows: np.ndarray
    dense: np.ndarray  # a flag for each of `rows`


@dataclass(frozen=True)
class Space:
    """Scaled `points[column, row]`, where a row stands for `weights[row]` equal ones."""

    points: np.ndarray
    weights: np.ndarray
    categorical: np.ndarray

    @cached_property
    def present(self) -> np.ndarray:
        return self.points == self.points

    def complete_rows(self, subspace: Subspace) -> np.ndarray:
        return np.flatnonzero(self.present[list(subspace)].all(axis=0))


def block(values: np.ndarray, columns: Sequence[int], rows: np.ndarray) -> np.ndarray:
    """Some columns and rows of `values[column, row]`."""
    return values.take(columns, axis=0).take(rows, axis=1)


def in_sample(count: int, sampled: int, rows: int) -> int:
    """What a count among all `rows` comes to in a sample of them."""
    return -(-count * sampled // rows)


def stretch(categorical: np.ndarray, eps: np.ndarray | float) -> np.ndarray:
    """Factors that put different categories further than `eps` apart."""
    return categorical * (2 * eps) + 1


class Connected(NamedTuple):
    """The clusters of one subspace, end to end."""

    members: np.ndarray
    dense: np.ndarray
    ends: np.ndarray
    steps: int

    def clusters(self, subspace: Subspace) -> list[Cluster]:
        spans = itertools.starmap(slice, itertools.pairwise([0, *self.ends.tolist()]))
        return [Cluster(subspace, self.members[span], self.dense[span]) for span in spans]


def clusters_in(space: Space, subspace: Subspace, rule: Density) -> list[Cluster]:
    if not len(rows := space.complete_rows(subspace).astype(np.int32)):
        return []
    values = (
        block(space.points, subspace, rows).T * stretch(space.categorical, rule.eps)[[*subspace]]
    )
    index = tree.build(np.ascontiguousarray(values), space.weights.take(rows))
    eps, min_pts, min_size = map(float, rule)
    given = index, np.full(len(rows), density.UNKNOWN, np.uint8), rows, eps, min_pts, min_size
    found = tasks.stoppable(lambda stop: density.connected_sets(*given, UNLIMITED, stop))
    return Connected(*found).clusters(subspace)


def covered(clusters: Iterable[Cluster | Group], n: int) -> np.ndarray:
    """Flags for the rows that are in some cluster. The others are the outliers of Definition 4."""
    flags = np.zeros(n, bool)
    for cluster in clusters:
        flags[cluster.rows] = True
    return flags


def by_row(clusters: list[Cluster], n: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each row's memberships start; and each as `2 * cluster + dense`, in cluster order."""
    places = np.zeros(n + 2, np.int64)
    for cluster in clusters:
        places[2:][cluster.rows] += 1
    np.cumsum(places, out=places)
    codes = np.empty(places[-1], np.int32)
    for label, cluster in enumerate(clusters):
        row_sets.deal(
            cluster.rows.astype(np.int32, copy=False), cluster.dense, label, places[1:], codes
        )
    return places[:-1], codes


def are_redundant(
    rows: np.ndarray, starts: np.ndarray, above: np.ndarray, weights: np.ndarray, share: float
) -> np.ndarray:
    """For clusters whose `rows` stand end to end: whether those flagged in `above`, which are
    clustered in supersets, make such a `share` of each."""
    own = weights.take(rows)
    shared = np.add.reduceat(own * above.take(rows), starts)
    return (shared > 0) & (shared >= share * np.add.reduceat(own, starts))


def without_redundant(found: list[Cluster], weights: np.ndarray, share: float) -> list[Cluster]:
    """For a short list of clusters, where every pair can be compared."""
    kept, subspaces = [], [frozenset(cluster.subspace) for cluster in found]
    for cluster, subspace in zip(found, subspaces, strict=True):
        wider = [c for c, other in zip(found, subspaces, strict=True) if other > subspace]
        above = covered(wider, len(weights))
        if not are_redundant(cluster.rows, np.zeros(1, int), above, weights, share)[0]:
            kept.append(cluster)
    return kept
