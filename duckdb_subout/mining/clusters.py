"""Definitions 1 to 3 of the paper: the clusters of one subspace, and which are redundant."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels import density, tree
from . import tasks

Subspace = tuple[int, ...]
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
    as_peers: bool = False  # the clusters are peer groups, which should be large and hold most rows


class Density(NamedTuple):
    eps: float
    min_pts: int
    min_size: int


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


def stretch(categorical: np.ndarray, eps: float) -> np.ndarray:
    """Factors that put different categories further than `eps` apart."""
    return np.where(categorical, 2 * eps + 1, 1.0)


def clusters_in(
    space: Space,
    subspace: Subspace,
    rule: Density,
    rows: np.ndarray | None = None,
    status: np.ndarray | None = None,
    allowance: int = UNLIMITED,
) -> tuple[list[Cluster], int]:
    """The clusters among `rows`, and the vector steps taken. Past `allowance` they are invalid.

    `status` may say of each row that it is already known to be dense, or known not to be.
    """
    rows = space.complete_rows(subspace) if rows is None else rows
    if len(rows) == 0:
        return [], 0
    factors = stretch(space.categorical, rule.eps)
    values = density.project(space.points, np.array(subspace), factors, rows)
    index = tree.build(values, space.weights[rows])
    del values
    before = np.full(len(rows), density.UNKNOWN, np.uint8) if status is None else status
    ends, limits = (
        np.empty(len(rows), np.int64),
        (float(rule.eps), float(rule.min_pts), float(rule.min_size), allowance),
    )

    def connect(stop: np.ndarray) -> tuple[np.ndarray, np.ndarray, int, int]:
        settled, room = before.copy(), 2 * len(rows)
        while True:
            members = np.empty(room, np.int32)
            count, room, steps = density.connected_sets(
                index, settled, *limits, members, ends, stop
            )
            if room <= len(members):
                return settled, members[:room], count, steps

    settled, members, count, steps = tasks.stoppable(connect)
    found, dense = rows[members].astype(np.int32), settled[members] == density.DENSE
    cuts = [0, *ends[:count].tolist()]
    spans = [slice(*cuts[c : c + 2]) for c in range(count)]
    return [Cluster(subspace, found[span], dense[span]) for span in spans], steps


def covered(clusters: list[Cluster], n: int) -> np.ndarray:
    """Flags for the rows that are in some cluster. The others are the outliers of Definition 4."""
    flags = np.zeros(n, bool)
    for cluster in clusters:
        flags[cluster.rows] = True
    return flags


def is_redundant(cluster: Cluster, above: np.ndarray, weights: np.ndarray, share: float) -> bool:
    """Whether the rows flagged in `above`, clustered in supersets, make `share` of the cluster."""
    own = weights[cluster.rows]
    shared = own[above[cluster.rows]].sum()
    return bool(shared > 0 and shared >= share * own.sum())


def without_redundant(found: list[Cluster], weights: np.ndarray, share: float) -> list[Cluster]:
    """For a short list of clusters, where every pair can be compared."""
    kept, subspaces = [], [frozenset(cluster.subspace) for cluster in found]
    for cluster, subspace in zip(found, subspaces, strict=True):
        wider = [c for c, other in zip(found, subspaces, strict=True) if other > subspace]
        above = covered(wider, len(weights))
        if not is_redundant(cluster, above, weights, share):
            kept.append(cluster)
    return kept
