"""A cluster as a model keeps it: its dense rows, which decide what else belongs to it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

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
    def bounds(self) -> np.ndarray:
        """The low and high corner of a box around it."""
        margin = np.where(self.categorical[self.columns], 0.5, self.eps * 1.001)
        margin = margin + 1e-12 * np.abs(self.cores).max(axis=0)
        return np.array([self.cores.min(axis=0) - margin, self.cores.max(axis=0) + margin])

    @cached_property
    def _index(self) -> tuple[tree.Tree, np.ndarray, np.ndarray]:
        factors = stretch(self.categorical, self.eps)
        values = np.ascontiguousarray(self.cores * factors[self.columns])
        return tree.build(values, np.ones(len(values))), self.bounds, factors

    def claim(
        self, points: np.ndarray, min_present: int, found: np.ndarray, label: int, enough: int = 1
    ) -> None:
        """Put `label` in the negative places of `found` whose rows have `enough` cores near."""
        index, bounds, factors = self._index
        arguments = self.columns, factors, self.eps, float(enough), min_present, found, label
        tree.has_neighbours(index, bounds, points, *arguments)

    def holds(self, points: np.ndarray, min_present: int, enough: int = 1) -> np.ndarray:
        found = np.full(points.shape[1], -1, np.int32)
        if len(self.cores):
            self.claim(np.ascontiguousarray(points), min_present, found, 0, enough)
        return found == 0


def turn(region: Region) -> tuple:
    """Ties between rivals go by this, since it does not depend on how they are numbered."""
    return region.eps, region.cores.sum(axis=1).max(), region.cores.tobytes()


class _Rivals:
    """Regions of one subspace. A row goes to the one with the nearest core that reaches it."""

    def __init__(self, regions: list[Region], labels: list[int]) -> None:
        labels = sorted(labels, key=lambda c: turn(regions[c]))
        own, self.labels = [regions[label] for label in labels], np.array(labels)
        radii, sizes = np.array([r.eps for r in own]), [len(r.cores) for r in own]
        self.columns, self.limit = own[0].columns, float(radii.max() ** 2)
        self.factors = stretch(own[0].categorical, radii.max())
        cores = np.concatenate([r.cores for r in own]) * self.factors[self.columns]
        self.index = tree.build(np.ascontiguousarray(cores), np.repeat(radii**2, sizes))
        self.owners = np.repeat(np.arange(len(own)), sizes)
        low, high = np.swapaxes([r.bounds for r in own], 0, 1)
        self.bounds = np.array([low.min(axis=0), high.max(axis=0)])
        met = [((low < b) & (a < high)).all(axis=1).sum() for a, b in zip(low, high, strict=True)]
        self.sure = np.where(np.array([met, [len(own)] * len(own)]) > 1, 0, np.inf)

    def claim(self, points: np.ndarray, min_present: int, found: np.ndarray, is_any: bool) -> None:
        sure = np.full_like(self.sure, np.inf) if is_any else self.sure
        where = self.index, self.bounds, points, self.columns, self.factors, self.limit
        tree.nearest_owners(*where, self.owners, sure, self.labels, min_present, found)


@dataclass(frozen=True)
class Territories:
    """Which rows a group's regions hold. If they `are_rivals`, those of one subspace share none."""

    regions: list[Region]
    are_rivals: bool

    @cached_property
    def _families(self) -> list[_Rivals]:
        """The widest first."""
        labels: dict[bytes, list[int]] = {}
        for label in self.priority:
            labels.setdefault(self.regions[label].columns.tobytes(), []).append(label)
        return [_Rivals(self.regions, own) for own in labels.values()]

    @cached_property
    def priority(self) -> list[int]:
        """A row's primary cluster is its widest, and then its largest."""
        return sorted(range(len(self.regions)), key=lambda c: -len(self.regions[c].columns))

    def rows(self, points: np.ndarray, min_present: int) -> list[np.ndarray]:
        """Those of `points[column, row]` that each region holds."""
        if not self.are_rivals:
            return [np.flatnonzero(region.holds(points, min_present)) for region in self.regions]
        held: dict[int, np.ndarray] = {}
        points = np.ascontiguousarray(points)
        for family in self._families:
            family.claim(
                points, min_present, found := np.full(points.shape[1], -1, np.int32), False
            )
            held |= {label: np.flatnonzero(found == label) for label in family.labels.tolist()}
        return [held[label] for label in range(len(self.regions))]

    def primary(self, points: np.ndarray, min_present: int, is_any: bool = False) -> np.ndarray:
        """Each row's primary cluster, or -1. If `is_any`, whichever of its clusters is quickest."""
        found = np.full(points.shape[1], -1, np.int32)
        if not self.are_rivals:
            for c in self.priority:
                self.regions[c].claim(points, min_present, found, c)
        elif is_any:
            for family in self._families:
                family.claim(points, min_present, found, True)
        else:  # a row goes on to narrower subspaces only if no wider one holds it
            for _, families in groupby(self._families, lambda family: len(family.columns)):
                before = found.copy()
                for family in families:
                    family.claim(points, min_present, own := before.copy(), False)
                    np.copyto(found, own, where=(own >= 0) & ((found < 0) | (own < found)))
        return found


def with_incomplete(cluster: Cluster, space: Space, eps: float, min_dims: int) -> Cluster:
    """The cluster, with the rows that miss some of its columns but fit it on the others."""
    rows = np.flatnonzero(~space.present[list(cluster.subspace)].all(axis=0))
    if len(rows):
        rows = rows[Region.of(cluster, space, eps).holds(space.points[:, rows], min_dims)]
    dense = np.append(cluster.dense, np.zeros(len(rows), bool))
    return Cluster(cluster.subspace, np.append(cluster.rows, rows.astype(np.int32)), dense)
