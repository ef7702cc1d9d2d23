"""Evidence that takes one value alone: it lies far out in its column, or is a placeholder."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells import placeholders
from ..features.columns import CATEGORY, TIME
from ..features.feature import Feature
from . import chances
from .chances import Tails
from .company import named_level

_WORTH_A_LOOK = 2.0  # a lower score seldom exceeds a row's isolation
_SURE = 2  # added to the score of one row in all, for a placeholder that hardly any row has


@dataclass(frozen=True)
class Extremes:
    features: np.ndarray
    tails: Tails  # of each feature's negated values, and then of its values
    placeholders: np.ndarray  # by placeholder: its feature, its value, its rows and its score

    @cached_property
    def _allowance(self) -> float:
        return chances.allowance(self.tails)

    @cached_property
    def _ordinary(self) -> np.ndarray:
        return self.tails.value_at(_WORTH_A_LOOK + self._allowance).reshape(2, -1, 1)

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the feature that gives it."""
        own, (below, above) = blanked(self.placeholders, values)[self.features], self._ordinary
        columns, rows = np.divmod(np.flatnonzero((own < -below) | (own > above)), own.shape[1])
        is_above = (far := own[columns, rows]) > above[columns, 0]
        tails = self.tails.take(columns + is_above * len(own))
        scores = tails.scores(np.where(is_above, far, -far)) - self._allowance
        found = [(rows, self.features[columns], chances.if_certain(scores))]
        for j, value, _, score in self.placeholders.tolist():
            rows = np.flatnonzero(values[int(j)] == value)
            found.append((rows, np.full(len(rows), int(j)), np.full(len(rows), score)))
        rows, features, scores = map(np.concatenate, zip(*found, strict=True))
        best, blamed = np.zeros(values.shape[1]), np.zeros(values.shape[1], np.int16)
        rising = np.argsort(scores, kind="stable")  # of a row's values, the last is kept
        best[rows[rising]], blamed[rows[rising]] = scores[rising], features[rising]
        return best, blamed


def blanked(held: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Without the placeholders, as `Extremes` lists them."""
    values = values.copy() if len(held) else values
    for j, value in held[:, :2].tolist():
        values[int(j), values[int(j)] == value] = np.nan
    return values


def learn(
    features: list[Feature], judged: list[int], values: np.ndarray, sample: np.ndarray
) -> Extremes:
    """From all of a group's `values` and a sample. A clock has no ends."""
    numbers, n = [j for j in judged if features[j].kind not in (CATEGORY, TIME)], values.shape[1]
    found = []
    for j in numbers:
        if len(ordered := np.sort(sample[j, np.isfinite(sample[j])])):
            for value, rows in placeholders.find(values[j], ordered, features[j].kind):
                most = np.log10(n / rows) + _SURE * (rows < n / 100)
                found.append((j, value, rows, min(named_level(rows), most)))
    held = np.array(found, float).reshape(-1, 4)
    own = blanked(held, sample)[numbers]
    tails = chances.upper_tails(np.vstack([-own, own]), is_deep=True)
    return Extremes(np.array(numbers, np.int64), tails, held)
