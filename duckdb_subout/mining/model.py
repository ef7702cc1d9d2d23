"""What is learnt from one group of rows, and how any row is judged by it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.evidence import count_similar
from ..kernels.rows import ranks_from_keys, rescale, sort_keys
from ..kernels.views import MAX_NAMED
from . import scaling, tasks
from .clusters import Density
from .ranking import Views
from .regions import Region
from .steering import Steering

NO_CLUSTER, TOO_FEW_VALUES, TOO_FEW_ROWS = -1, -2, -3
EXPLAINED_SHARE = 0.05  # of the highest scores get a reason, as all outliers do
RARE = 0.01  # a value is rare if a smaller share of the rows have a similar one
_HIGH_SCORE = 2.0
_MAX_CONTEXT = 32  # columns tried


class Verdicts(NamedTuple):
    """One entry per row. `cluster` is the primary one, or why there is none."""

    cluster: np.ndarray
    score: np.ndarray
    unsteered: np.ndarray
    named: np.ndarray

    @staticmethod
    def blank(n: int) -> Verdicts:
        named = np.full((n, MAX_NAMED), -1, np.int16)
        score, unsteered = np.zeros((2, n), np.float32)
        return Verdicts(np.full(n, NO_CLUSTER, np.int32), score, unsteered, named)

    def take(self, rows: np.ndarray | slice) -> Verdicts:
        return Verdicts(*(part[rows] for part in self))


@dataclass(frozen=True)
class Ranker:
    views: Views
    steering: Steering | None
    reference: np.ndarray  # padded sample in the automatic scale, without confirmed cases
    reference_rows: int
    usual_range: np.ndarray  # [low, median or high, column], in the user's units

    @cached_property
    def memo(self) -> np.ndarray:
        return np.zeros(
            64 if self.reference_rows < 500 else 1024 if self.reference_rows < 2000 else 32768,
            np.int64,
        )

    def count_similar(self, points: np.ndarray, named: np.ndarray) -> np.ndarray:
        """See `kernels.evidence.count_similar`."""
        points = np.ascontiguousarray(points, np.float32)
        return count_similar(self.reference, self.reference_rows, points, named, self.memo)

    def refine(self, points: np.ndarray, scores: np.ndarray, named: np.ndarray) -> None:
        """Make the columns named for high scores ones in which the row really has few neighbours.

        Values that are rare on their own need no other column. Common ones need their context.
        """
        rows = np.flatnonzero(scores >= _HIGH_SCORE)
        if not len(rows) or RARE * self.reference_rows <= 1:
            return
        own, points = named[rows], points[:, rows]
        counts = self.count_similar(points, own)
        rare = counts[:, 2:] < RARE * self.reference_rows
        narrowed = np.take_along_axis(np.where(rare, own, -1), np.argsort(~rare, 1, "stable"), 1)
        named[rows] = np.where(rare[:, :1], narrowed, own)
        weak = ~rare[:, 0] & (5 * counts[:, 0] > counts[:, 1]) & (own[:, 2] < 0)
        if weak.any():
            named[rows[weak]] = self._with_context(points[:, weak], own[weak], counts[weak])

    def _with_context(
        self, points: np.ndarray, named: np.ndarray, counts: np.ndarray
    ) -> np.ndarray:
        """Add the one column that most thins out each row's neighbours, against a typical row's."""
        best, ratio = named.copy(), 0.5 * (counts[:, 0] + 1) / (counts[:, 1] + 1)
        free = np.arange(len(named)), (named >= 0).sum(axis=1)
        for j in range(min(len(points), _MAX_CONTEXT)):
            wider = named.copy()
            wider[free] = j
            similar, typical = self.count_similar(points, wider).T[:2] + 1
            better = (similar < ratio * typical) & (points[j] == points[j])
            best[better], ratio[better] = wider[better], (similar / typical)[better]
        return best


@dataclass(frozen=True)
class Model:
    rows: int
    rows_sampled: int
    search: str
    rule: Density | None  # None if there were too few rows to choose one
    min_dims: int
    terms: np.ndarray  # the scaling for clusters
    automatic: np.ndarray  # the scaling for ranking
    regions: list[Region]  # the largest cluster first
    ranker: Ranker | None

    @cached_property
    def priority(self) -> list[int]:
        """A row's primary cluster is its widest, and then its largest."""
        return sorted(range(len(self.regions)), key=lambda c: -len(self.regions[c].columns))

    def judge(self, values: np.ndarray, primary: np.ndarray | None = None) -> Verdicts:
        """Judge `values[column, row]`. An exact search supplies the `primary` clusters it found."""
        verdicts = Verdicts.blank(values.shape[1])
        shared = np.array_equal(self.terms, self.automatic)

        def judge_chunk(span: tuple[int, int]) -> None:
            own = verdicts.take(slice(*span))
            points = rescale(values, self.terms, *span)
            if primary is None:
                for c in self.priority:
                    self.regions[c].claim(points, self.min_dims, own.cluster, c)
            else:
                own.cluster[:] = primary[slice(*span)]
            if self.rule is None:
                own.cluster[:] = TOO_FEW_ROWS
            elif np.isnan(points.min()):
                own.cluster[(points == points).sum(axis=0) < self.min_dims] = TOO_FEW_VALUES
            if self.ranker is not None:
                points = points if shared else rescale(values, self.automatic, *span)
                scores = self.ranker.views.score(points, named=own.named).scores
                self.ranker.refine(points, scores, own.named)
                steering = self.ranker.steering
                own.unsteered[:] = scores
                own.score[:] = scores if steering is None else steering.steer(points, scores)

        tasks.each(judge_chunk, tasks.chunks(values.shape[1], len(values)))
        return verdicts

    def count_similar(self, values: np.ndarray, named: np.ndarray) -> np.ndarray:
        assert self.ranker is not None
        return self.ranker.count_similar(scaling.apply(values, self.automatic), named)

    def contributions(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By column and row: shares of the distance behind the score, and the values expected."""
        assert self.ranker is not None
        points, views = scaling.apply(values, self.automatic), self.ranker.views
        shares, expected = views.score(points, detailed=True).details.transpose(1, 2, 0)
        broad = views.broad().score(points, detailed=True).details[:, 1].T
        expected = np.where(expected == expected, expected, broad).astype(float)
        return np.nan_to_num(shares), scaling.undo(views.uncoded(expected), self.automatic)


def ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the highest score, with ties sharing a rank."""
    keys = sort_keys(scores)
    keys.sort()
    return ranks_from_keys(keys)
