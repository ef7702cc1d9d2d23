"""Exact counts of a group's rows by ranges of their values. Reasons take their numbers here."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells.keys import sizes_of
from ..features import sampling, scaling
from ..features.columns import CATEGORY, DATE, DAY, NUMBER
from ..features.feature import Feature, are_categories
from ..kernels.lookups import EDGES, place_in_grid
from ..runtime import tasks

BINS = 128, 64, 32, 16, 8  # on each axis, by the number of axes: under 100,000 cells in all
_ANY_GRID_ROWS = 1 << 17  # in a larger group, a pass over the rows for one reason is too slow
# Where the edges of a column by itself lie in the automatic scale. They reach any value.
_FAR = 0.5 + 0.75 * np.geomspace(1, 40, 21)[1:]
_ALONE = np.concatenate(
    [1 - _FAR[::-1], np.linspace(-0.25, 1.25, BINS[0] - 1 - 2 * len(_FAR)), _FAR]
)
_ROUND, _SPANS = np.array([1, 2, 5]), np.array([1, 60, 900, 3600, DAY])


class Axis(NamedTuple):
    """A number has a bin below its `edges` and one from each on. A category has one for each of
    the codes in `edges`, and one for any other. The last bin is for blanks."""

    feature: int
    edges: np.ndarray


class Grid(NamedTuple):
    axes: list[Axis]
    counts: np.ndarray

    def of(self, features: Iterable[int]) -> Grid:
        """With only some of its axes."""
        kept = set(features)
        places = [k for k, axis in enumerate(self.axes) if axis.feature in kept]
        counts = np.einsum(self.counts, range(len(self.axes)), places)
        return Grid([self.axes[k] for k in places], counts)


@np.errstate(all="ignore")
def _edges(feature: Feature, sample: np.ndarray, scales: np.ndarray, bins: int) -> np.ndarray:
    """Evenly spaced in the automatic scale, as distances are, and with few digits."""
    places = _ALONE if bins == BINS[0] else np.linspace(0, 1, bins + 1)[1:-1]
    edges = scaling.undo(places[None], scales[None])[0]
    is_whole = feature.kind != NUMBER or np.array_equal(sample, sample.round(), equal_nan=True)
    gaps = np.gradient(edges).clip(1 if is_whole else 1e-300, 1e300)
    if feature.kind == NUMBER:
        powers = np.floor(np.log10(gaps))
        steps = _ROUND[np.searchsorted(_ROUND, gaps / 10**powers, "right").clip(1) - 1]
    else:
        powers, steps = 0 * gaps, _SPANS[np.searchsorted(_SPANS, gaps, "right") - 1]
        steps = steps.clip(DAY if feature.kind == DATE else 1)
    # Whole powers of ten are exact, and their inverses are not.
    up, down = 10.0 ** np.maximum(-powers, 0), steps * 10.0 ** np.maximum(powers, 0)
    edges = np.round(edges * up / down) * down / up
    if not is_whole and np.array_equal(sample.astype(np.float32), sample, equal_nan=True):
        edges = edges.astype(np.float32).astype(float)  # as SQL compares a FLOAT with them
    return np.unique(edges[np.isfinite(edges)]) + 0.0


@dataclass(frozen=True)
class Grids:
    """They are counted when first asked for. A stored model of many rows has only some."""

    features: list[Feature]
    rows: int
    sample: np.ndarray
    values: np.ndarray | None  # of all the rows
    counted: dict[tuple[int, ...], Grid] = field(default_factory=dict)
    _parts: dict[tuple, Grid] = field(default_factory=dict)
    _edges: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)

    @cached_property
    def _scales(self) -> np.ndarray:
        categorical = are_categories(self.features)
        return scaling.robust(self.sample, sampling.extremes(self.sample), categorical)

    def _edges_of(self, j: int, bins: int) -> np.ndarray:
        if (j, bins) not in self._edges:
            self._edges[j, bins] = _edges(self.features[j], self.sample[j], self._scales[j], bins)
        return self._edges[j, bins]

    def _count(self, features: tuple[int, ...]) -> Grid:
        assert self.values is not None
        tasks.checkpoint()
        axes, cells, bins = [], np.zeros(self.rows, np.int32), BINS[len(features) - 1]
        for j in features:
            own = self.values[j]
            if self.features[j].kind == CATEGORY:
                sizes = sizes_of(own)
                if len(features) == 1:
                    edges = np.flatnonzero(sizes)
                    counts = np.append(sizes[edges], [0, self.rows - sizes.sum()])
                    return Grid([Axis(j, edges.astype(float))], counts)
                codes = np.fmax(own, -1).astype(np.intp)
                edges = np.sort(np.argsort(-sizes, kind="stable")[: bins - 1])
                places = np.append(np.full(len(sizes), len(edges)), len(edges) + 1)
                places[edges] = np.arange(len(edges))
                cells = cells * np.int32(len(edges) + 2) + places.astype(np.int32)[codes]
            else:
                edges = self._edges_of(j, bins)
                padded = np.append(edges, np.full(EDGES - len(edges), np.nan))
                place_in_grid(np.ascontiguousarray(own), padded, len(edges) + 2, cells)
            axes.append(Axis(j, edges.astype(float)))
        counts = np.zeros([len(axis.edges) + 2 for axis in axes], np.int64)
        found = sizes_of(cells)
        counts.ravel()[: len(found)] = found
        return Grid(axes, counts)

    def grid(self, features: Iterable[int]) -> Grid:
        """Of a single feature, or of a subspace that the ranking has."""
        key = tuple(sorted(features))
        if key not in self.counted:
            self.counted[key] = self._count(key)
        return self.counted[key]

    def any_grid(self, features: list[int], subspaces: Iterable[list[int]]) -> Grid | None:
        """Of as many of some features as it can be had for, given the ranking's subspaces."""
        if self.values is not None and self.rows <= _ANY_GRID_ROWS:
            return self._count(tuple(sorted(features)))
        best = max(subspaces, key=lambda own: (len({*own} & {*features}), -len(own)), default=[])
        if len(shared := tuple(sorted({*best} & {*features}))) < 2:
            return None
        if (key := (tuple(best), shared)) not in self._parts:
            self._parts[key] = self.grid(best).of(shared)
        return self._parts[key]
