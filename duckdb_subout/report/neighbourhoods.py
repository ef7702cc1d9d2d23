"""Choosing the rows to draw around an alert: the nearest in its subspace, and a sample."""

from functools import lru_cache, reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY
from .axes import Axis, Placed
from .results import Alert, Results, text_of

SAMPLE, NEAREST = 1000, 25
MARKED = 2  # points come in this order: the alert, what was expected, the nearest, the sample
_PROBES = 1 << 14  # rows whose nearest bound the search


class View(NamedTuple):
    axes: list[Axis]
    placed: list[Placed]
    notes: list[list[str]]  # lines that describe each point before the sample
    population: int


class Neighbourhoods:
    def __init__(self, found: Results, sample: int) -> None:
        self.found, self.sample, self._groups = found, sample, found.inquiry.evidence.group
        self._rows = lru_cache(64)(lambda group: np.flatnonzero(self._groups == group))
        self._axis = lru_cache(32)(self._axis_of)

    def _axis_of(self, group: int, j: int) -> Axis:
        rows, values = self._rows(group), self.found.values[j]
        return Axis(self.found.features[j], values if len(rows) == len(values) else values[rows])

    def of(self, alert: Alert, peers: np.ndarray | None = None) -> View:
        """Among the rows of its group, or else its `peers`."""
        found, group = self.found, self._groups[alert.row]
        rows = self._rows(group) if peers is None else peers
        own = int(np.searchsorted(rows, alert.row))
        named = [j for j in alert.subspace if not np.isnan(found.values[j, alert.row])]
        axes = [
            self._axis(group, j)
            if peers is None
            else Axis(found.features[j], found.values[j, rows])
            for j in named
        ]
        if not axes:
            return View([], [], [], len(rows))
        nearest = _nearest(axes, own)
        sample = np.random.default_rng(0).choice(len(rows), min(self.sample, len(rows)), False)
        drawn = np.concatenate([[own, own], nearest, sample[~np.isin(sample, [own, *nearest])]])
        values = np.array([axis.values[drawn] for axis in axes])
        mended = [
            alert.expected.get(j, value) for j, value in zip(named, values[:, 0], strict=True)
        ]
        values[:, 1] = mended if alert.expected.keys() & named else np.nan
        first, *others = found.labels(rows[np.append(own, nearest)])
        points = zip([first, "expected", *others], values.T.tolist(), strict=False)
        notes = [[name, *_described(axes, point)] for name, point in points]
        placed = [axis.place(column, MARKED) for axis, column in zip(axes, values, strict=True)]
        return View(axes, placed, notes, len(rows))


def _described(axes: list[Axis], point: list[float]) -> list[str]:
    pairs = zip((axis.feature for axis in axes), point, strict=True)
    return [f"{feature.name}: {text_of(feature, v)}" for feature, v in pairs if v == v]


def _nearest(axes: list[Axis], own: int) -> np.ndarray:
    """The closest rows among all that have the subspace's values, the closest first. In
    categories alone, a row that shares none is not close."""
    are_codes = all(axis.feature.kind == CATEGORY for axis in axes)

    def closest(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = rows[rows != own]
        gaps = np.sum([axis.gaps(own, rows) for axis in axes], axis=0)
        best = (
            np.argpartition(gaps, NEAREST)[:NEAREST]
            if len(rows) > NEAREST
            else np.arange(len(rows))
        )
        best = best[np.argsort(gaps[best], kind="stable")]  # NaN sorts last
        best = best[gaps[best] < (len(axes) if are_codes else np.inf)]
        return rows[best], gaps[best]

    n = len(axes[0].values)
    rows, gaps = closest(np.arange(0, n, step := n // _PROBES + 1))
    if step == 1:
        return rows
    most = float(gaps[-1]) if len(rows) == NEAREST else np.inf
    return closest(np.flatnonzero(reduce(and_, (axis.within(own, most) for axis in axes))))[0]
