"""Choosing the rows to draw around an outlier: the nearest in its subspace, and a sample."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY
from .axes import Axis, Placed
from .findings import Findings, Outlier, label

SAMPLE, NEAREST = 1000, 25
MARKED = 2  # points come in this order: the outlier, what was expected, the nearest, the sample


class View(NamedTuple):
    axes: list[Axis]
    placed: list[Placed]
    notes: list[list[str]]  # lines that describe each point before the sample
    population: int


class Neighbourhoods:
    def __init__(self, found: Findings, sample: int) -> None:
        self.found, self.sample = found, sample
        self._rows = lru_cache(64)(lambda part: np.flatnonzero(found.partitions == part))
        self._axis = lru_cache(32)(
            lambda part, name: Axis(found.features[name], found.values[name][self._rows(part)])
        )

    def of(self, outlier: Outlier) -> View:
        found, part = self.found, self.found.partitions[outlier.row]
        rows = self._rows(part)
        own = int(np.searchsorted(rows, outlier.row))
        axes = [self._axis(part, name) for name in outlier.subspace]
        axes = [axis for axis in axes if not np.isnan(axis.values[own])]
        if not axes:
            return View([], [], [], len(rows))
        nearest = _nearest(axes, own)
        sample = np.random.default_rng(0).choice(len(rows), min(self.sample, len(rows)), False)
        drawn = np.concatenate([[own], nearest, sample[~np.isin(sample, [own, *nearest])]])
        values = np.array([np.insert(a.values[drawn], 1, _expected(outlier, a)) for a in axes])
        names = [label(found.key, found.has_id, row) for row in rows[nearest].tolist()]
        named = zip([outlier.label, "expected", *names], values.T.tolist(), strict=False)
        notes = [[name, *_described(axes, point)] for name, point in named]
        placed = [axis.place(column, MARKED) for axis, column in zip(axes, values, strict=True)]
        return View(axes, placed, notes, len(rows))


def _described(axes: list[Axis], point: list[float]) -> list[str]:
    pairs = zip((axis.feature for axis in axes), point, strict=True)
    return [f"{feature.name}: {feature.text(value)}" for feature, value in pairs if value == value]


def _nearest(axes: list[Axis], own: int) -> np.ndarray:
    """The closest rows among all that have the subspace's values, the closest first."""
    gaps = np.sum([axis.gaps(own) for axis in axes], axis=0)
    gaps[own] = np.nan
    closest = np.argpartition(gaps, min(NEAREST, len(gaps) - 1))[:NEAREST]  # NaN sorts last
    closest = closest[~np.isnan(gaps[closest])]
    return closest[np.argsort(gaps[closest], kind="stable")]


def _expected(outlier: Outlier, axis: Axis) -> float:
    """The expected value of the feature that contributes most, and the row's own of the rest."""
    feature = axis.feature
    entry = next(entry for entry in outlier.explanation if entry["feature"] == feature.name)
    field = "expected" if feature.name == outlier.subspace[0] else "value"
    if feature.kind == CATEGORY:
        return feature.labels.index(entry[field]) if entry[field] in feature.labels else np.nan
    return np.nan if entry[f"{field}_number"] is None else entry[f"{field}_number"]
