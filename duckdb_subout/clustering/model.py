"""The clusters of one group as a model keeps them, and which rows belong to them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels.rows import rescale
from ..runtime import tasks
from .clusters import Cluster, Density, in_sample
from .regions import Region

MIN_ROWS = 20  # to choose parameters from
NO_CLUSTER = -1


@dataclass(frozen=True)
class ClusterModel:
    search: str
    rows_sampled: int
    rule: Density | None  # None if there were too few rows to choose one
    min_dims: int
    scales: np.ndarray
    regions: list[Region]  # the largest cluster first

    @cached_property
    def priority(self) -> list[int]:
        """A row's primary cluster is its widest, and then its largest."""
        return sorted(range(len(self.regions)), key=lambda c: -len(self.regions[c].columns))

    def primary(self, points: np.ndarray) -> np.ndarray:
        """Definition 4: the primary cluster of each scaled row, or NO_CLUSTER for an outlier."""
        found = np.full(points.shape[1], NO_CLUSTER, np.int32)
        for c in self.priority:
            self.regions[c].claim(points, self.min_dims, found, c)
        return found


@dataclass(frozen=True)
class Clustering:
    """A model, and what only holds for the rows that were searched."""

    model: ClusterModel
    members: list[Cluster] | None  # None if the search saw only a sample
    sample: np.ndarray | None = None  # which is then this, scaled

    def primary(self, n: int) -> np.ndarray | None:
        """As the model gives it, if the search saw all `n` rows."""
        if self.members is None:
            return None
        found = np.full(n, NO_CLUSTER, np.int32)
        for c in reversed(self.model.priority):
            found[self.members[c].rows] = c
        return found

    def assign(self, values: np.ndarray, with_cores: bool) -> list[Cluster]:
        """Each cluster's rows, after a search of a sample. `dense` is only set `with_cores`."""
        model, sample = self.model, self.sample
        assert model.rule is not None and sample is not None
        enough, judges = in_sample(model.rule.min_pts, sample.shape[1], values.shape[1]), []
        for region in model.regions:
            rows = sample[region.columns].T
            judges.append(replace(region, cores=rows[~np.isnan(rows).any(axis=1)]))

        def assign_chunk(span: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
            points, found = rescale(values, model.scales, *span), []
            for region, judge in zip(model.regions, judges, strict=True):
                rows = np.flatnonzero(region.holds(points, model.min_dims))
                dense = np.zeros(len(rows), bool)
                if with_cores:
                    dense = judge.holds(points[:, rows], len(region.columns), enough)
                found.append(((rows + span[0]).astype(np.int32), dense))
            return found

        parts = zip(
            *tasks.each(assign_chunk, tasks.chunks(values.shape[1], len(values))), strict=True
        )
        return [
            Cluster(tuple(region.columns.tolist()), *map(np.concatenate, zip(*part, strict=True)))
            for region, part in zip(model.regions, parts, strict=True)
        ]
