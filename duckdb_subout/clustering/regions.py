"""A cluster as a model keeps it: its dense rows, which decide what else belongs to it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels import tree
from .clusters import Cluster, Space, stretch


@dataclass(frozen=True)
class Region:
    """Everything within `eps` of `cores[row, column]`, which are scaled values of `columns`."""

    columns: np.ndarray
    cores: np.ndarray
    categorical: np.ndarray  # of all columns
    eps: float

    @staticmethod
    def of(cluster: Cluster, space: Space, eps: float) -> Region:
        columns = np.array(cluster.subspace)
        rows = cluster.rows[cluster.dense]
        cores = np.array([space.points[j].take(rows) for j in cluster.subspace]).T
        return Region(columns, cores, space.categorical, eps)

    @cached_property
    def _index(self) -> tuple[tree.Tree, np.ndarray, np.ndarray]:
        factors = stretch(self.categorical, self.eps)
        margin = np.where(self.categorical[self.columns], 0.5, self.eps * 1.001)
        margin = margin + 1e-12 * np.abs(self.cores).max(axis=0)
        bounds = np.array([self.cores.min(axis=0) - margin, self.cores.max(axis=0) + margin])
        values = np.ascontiguousarray(self.cores * factors[self.columns])
        return tree.build(values, np.ones(len(values))), bounds, factors

    def claim(
        self, points: np.ndarray, min_present: int, found: np.ndarray, label: int, enough: int = 1
    ) -> None:
        """Put `label` in the negative places of `found` whose rows have `enough` cores near."""
        index, bounds, factors = self._index
        arguments = self.columns, factors, self.eps, float(enough), min_present, found, label
        tree.has_neighbours(index, bounds, points, *arguments)

    def holds(self, points: np.ndarray, min_present: int, enough: int = 1) -> np.ndarray:
        found = np.full(points.shape[1], -1, np.int32)
        self.claim(np.ascontiguousarray(points), min_present, found, 0, enough)
        return found == 0


def with_incomplete(cluster: Cluster, space: Space, eps: float, min_dims: int) -> Cluster:
    """The cluster, with the rows that miss some of its columns but fit it on the others."""
    rows = np.flatnonzero(~space.present[list(cluster.subspace)].all(axis=0))
    if len(rows):
        rows = rows[Region.of(cluster, space, eps).holds(space.points[:, rows], min_dims)]
    dense = np.append(cluster.dense, np.zeros(len(rows), bool))
    return Cluster(cluster.subspace, np.append(cluster.rows, rows.astype(np.int32)), dense)
