"""What is learnt about one group's rows to rank them, and how any row is ranked by it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features import sampling, scaling
from ..features.sampling import SAMPLE_ROWS, Sample
from ..kernels.evidence import count_similar
from ..kernels.rows import ranks_from_keys, sort_keys
from . import known_cases, mixtures
from .known_cases import KnownCases
from .mixtures import Mixtures

RARE = 0.01  # a value is rare if a smaller share of the rows have a similar one
_HIGH_SCORE = 2.0
_MAX_CONTEXT = 32  # columns tried
_REFERENCE_ROWS = 2048


@dataclass(frozen=True)
class Ranker:
    scales: np.ndarray  # the automatic scale
    mixtures: Mixtures
    known_cases: KnownCases | None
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

    def _refine(self, points: np.ndarray, scores: np.ndarray, named: np.ndarray) -> None:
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

    def score(self, points: np.ndarray, named: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores with and without known cases. The columns to blame go into `named`."""
        scores = self.mixtures.score(points, named=named).scores
        self._refine(points, scores, named)
        return self.known_cases.steer(points, scores) if self.known_cases else scores, scores

    def contributions(self, values: np.ndarray) -> np.ndarray:
        """By column and row: shares of the distance behind the score."""
        points = scaling.apply(values, self.scales)
        return self.mixtures.score(points, detailed=True).shares.T


def _cases(sample: Sample, flags: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(flags)
    rows = rows[sampling.sample_rows(sample.hashes[rows], known_cases.MAX_CASES)]
    return scaling.apply(sample.values[:, rows], sample.scales)


def fit(sample: Sample, known: np.ndarray | None) -> tuple[Ranker, np.ndarray]:
    """A ranker, and the rows that would find themselves among their similar rows.

    `known[row]` is 1 if confirmed, 0 if cleared and otherwise -1.
    """
    points, rows, hashes, cases = sample.points, sample.rows, sample.hashes, None
    learnt = mixtures.fit(points, sample.categorical, sample.dependence)
    if known is not None and (known >= 0).any() and (known[rows] != 1).any():
        points, rows = points[:, known[rows] != 1], rows[known[rows] != 1]
        confirmed, cleared = _cases(sample, known == 1), _cases(sample, known == 0)
        cases = known_cases.fit(points, confirmed, cleared, sample.categorical, learnt)
    usual = scaling.usual_range(sample.values.take(rows, axis=1))
    sampled = len(hashes) > SAMPLE_ROWS
    rows = rows[:_REFERENCE_ROWS] if sampled else rows
    reference = sampling.padded(points[:, : len(rows)])
    ranker = Ranker(sample.scales, learnt, cases, reference, len(rows), usual)
    return ranker, sampling.rows_like(hashes, hashes[rows]) if sampled else rows


def ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the highest score, with ties sharing a rank."""
    keys = sort_keys(scores)
    keys.sort()
    return ranks_from_keys(keys)
