"""The clusters of one group as a model keeps them, and which rows belong to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..features import scaling
from ..features.times import turned
from ..kernels.rows import rescale
from ..runtime import tasks
from .clusters import Cluster, Density, in_sample
from .regions import Region, Territories

MIN_ROWS = 20  # to choose parameters from
NO_CLUSTER = -1


@dataclass(frozen=True)
class ClusterModel:
    search: str
    rows_sampled: int
    rule: Density | None  # None if there were too few rows to choose one
    min_dims: int
    scales: np.ndarray
    midnights: np.ndarray  # where the day of each time column is cut open; else NaN
    regions: list[Region]  # the largest cluster first
    has_own_radii: bool  # then `rule.eps` is only a typical one, and regions are rivals

    @cached_property
    def territories(self) -> Territories:
        return Territories(self.regions, self.has_own_radii)

    def points(self, values: np.ndarray, begin: int, end: int) -> np.ndarray:
        """Some rows of `values[feature, row]`, in the scale of the regions."""
        if np.isnan(self.midnights).all():
            return rescale(values, self.scales, begin, end)
        return scaling.apply(turned(values[:, begin:end], self.midnights), self.scales)


@dataclass(frozen=True)
class Clustering:
    """A model, and what only holds for the rows that were searched."""

    model: ClusterModel
    members: list[Cluster] | None  # None if the search saw only a sample
    sample: np.ndarray | None = None  # scaled; None if the members say which rows are dense

    def primary(self, n: int) -> np.ndarray | None:
        """As the model gives it, if the search saw all `n` rows."""
        if self.members is None:
            return None
        found = np.full(n, NO_CLUSTER, np.int32)
        for c in reversed(self.model.territories.priority):
            found[self.members[c].rows] = c
        return found

    def assign(self, values: np.ndarray, with_cores: bool) -> list[Cluster]:
        """Each cluster's rows, as the model assigns them. `dense` is only set `with_cores`."""
        model, sample = self.model, self.sample
        assert model.rule is not None and sample is not None
        enough, judges = in_sample(model.rule.min_pts, sample.shape[1], values.shape[1]), []
        for region in model.regions if with_cores else ():
            rows = sample[region.columns].T
            judges.append(replace(region, cores=rows[~np.isnan(rows).any(axis=1)]))

        def assign_chunk(span: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
            points, found = model.points(values, *span), []
            for c, rows in enumerate(model.territories.rows(points, model.min_dims)):
                dense = np.zeros(len(rows), bool)
                if with_cores:
                    dense = judges[c].holds(points[:, rows], len(judges[c].columns), enough)
                found.append(((rows + span[0]).astype(np.int32), dense))
            return found

        parts = zip(
            *tasks.each(assign_chunk, tasks.chunks(values.shape[1], len(values))), strict=True
        )
        return [
            Cluster(tuple(region.columns.tolist()), *map(np.concatenate, zip(*part, strict=True)))
            for region, part in zip(model.regions, parts, strict=True)
        ]
