"""Evidence that takes one value alone: it lies far out in its column, or is a placeholder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells import placeholders
from ..features import scaling
from ..features.columns import CATEGORY, TIME
from ..features.feature import Feature
from ..kernels.rows import HUGE
from . import chances
from .chances import Tails
from .company import named_level

_WORTH_A_LOOK = 2.0  # a lower score seldom exceeds a row's isolation
_SKEW = 1.5  # a positive column that reaches so much further up than down holds amounts
_SMALLEST = 1e-3  # of the median, as after a slip between thousands and ones
_SURE = 2  # added to the score of one row in all, for a placeholder that hardly any row has


def _lowness(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How low values are. An amount, which has a unit, is low by how many times too small it is."""
    with np.errstate(all="ignore"):
        return -np.where(units > 0, np.arcsinh(values / units), values)


def _units(sample: np.ndarray) -> np.ndarray:
    """For each column of amounts, the size below which it is as good as 0; else 0."""
    low, median, high = scaling.usual_range(sample)
    gaps = np.diff(np.sort(sample.clip(-HUGE, HUGE), axis=1), axis=1)
    steps = np.where(gaps > 0, gaps, median[:, None]).min(axis=1, initial=HUGE)
    is_amount = (low > 0) & (high - median > _SKEW * (median - low))
    return np.where(is_amount, np.maximum(median * _SMALLEST, steps), 0)


@dataclass(frozen=True)
class Extremes:
    features: np.ndarray
    units: np.ndarray  # as `_lowness` takes them
    tails: Tails  # of each feature's lowness, and then of its values
    placeholders: np.ndarray  # by placeholder: its feature, its value, its rows and its score

    @cached_property
    def _allowance(self) -> float:
        return chances.allowance(self.tails)

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """The values between which a score is too low to be worth a look."""
        lowness, high = self.tails.value_at(_WORTH_A_LOOK + self._allowance).reshape(2, -1)
        with np.errstate(all="ignore"):
            low = np.where(self.units > 0, np.sinh(-lowness) * self.units, -lowness)
        return np.array([low, high])[:, :, None]

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the feature that gives it."""
        own, (below, above) = blanked(self.placeholders, values)[self.features], self._ordinary
        columns, rows = np.divmod(np.flatnonzero((own < below) | (own > above)), own.shape[1])
        is_above = (far := own[columns, rows]) > above[columns, 0]
        tails = self.tails.take(columns + is_above * len(own))
        far = np.where(is_above, far, _lowness(far, self.units[columns]))
        scores = tails.scores(far) - self._allowance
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
    units = _units(own)
    amounts = np.where((own > 0) | (units[:, None] == 0), own, np.nan)  # 0 is not a small amount
    lowness = _lowness(amounts, units[:, None])
    tails = chances.upper_tails(np.vstack([lowness, own]), is_deep=True)
    return Extremes(np.array(numbers, np.int64), units, tails, held)
