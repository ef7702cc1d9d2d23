"""Evidence that takes one value alone: it lies far out in its column, or is a placeholder."""

from dataclasses import dataclass, replace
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
    found, is_amount = -values, units > 0
    with np.errstate(all="ignore"):
        found[is_amount] = np.arcsinh((found[is_amount].T / units[is_amount]).T)
    return found


def _units(sample: np.ndarray) -> np.ndarray:
    """For each column of amounts, the size below which it is as good as 0; else 0."""
    low, median, high = scaling.usual_range(sample)
    gaps = np.diff(np.sort(sample.clip(-HUGE, HUGE), axis=1), axis=1)
    steps = np.where(gaps > 0, gaps, median[:, None]).min(axis=1, initial=HUGE)
    is_amount = (low > 0) & (high - median > _SKEW * (median - low))
    return np.where(is_amount, np.maximum(median * _SMALLEST, steps), 0)


@dataclass(frozen=True)
class Extremes:
    """Of one group, or of several as `Stack.flat` lays them out."""

    features: np.ndarray
    units: np.ndarray  # as `_lowness` takes them
    tails: Tails  # of each feature's lowness, and then of its values
    placeholders: np.ndarray  # by placeholder: its feature, its value, its rows and its score
    groups: int = 1

    @cached_property
    def _allowance(self) -> np.ndarray:
        """By group."""
        return chances.allowance(self.tails, self.groups)

    @cached_property
    def _ordinary(self) -> np.ndarray:
        """By feature and group, the values between which a score is too low to be worth a look."""
        least = np.resize(_WORTH_A_LOOK + self._allowance, len(self.tails.start))
        lowness, high = self.tails.value_at(least).reshape(2, -1)
        with np.errstate(all="ignore"):
            low = np.where(self.units > 0, np.sinh(-lowness) * self.units, -lowness)
        return np.array([low, high]).reshape(2, -1, self.groups)

    def of(
        self, values: np.ndarray, group: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the feature that gives it."""
        own = blanked(self.placeholders, values)[self.features]
        below, above = self._ordinary if group is None else self._ordinary.take(group, axis=2)
        columns, rows = np.divmod(np.flatnonzero((own < below) | (own > above)), own.shape[1])
        groups = np.zeros(len(rows), int) if group is None else group[rows]
        places, far = columns * self.groups + groups, own[columns, rows]
        is_above = far > self._ordinary[1, columns, groups]
        tails = self.tails.take(places + is_above * len(self.units))
        far = np.where(is_above, far, _lowness(far, self.units[places]))
        scores = tails.scores(far) - self._allowance[groups]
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


def with_ends(features: list[Feature], judged: list[int]) -> list[int]:
    """A clock has none."""
    return [j for j in judged if features[j].kind not in (CATEGORY, TIME)]


def placeholder_score(rows: np.ndarray, among: np.ndarray | int) -> np.ndarray:
    return np.minimum(named_level(rows), np.log10(among / rows) + _SURE * (rows < among / 100))


def find_placeholders(
    features: list[Feature], judged: list[int], values: np.ndarray, sample: np.ndarray
) -> np.ndarray:
    """As `Extremes` lists them, from all of a group's `values` and a sample."""
    found = []
    for j in with_ends(features, judged):
        if len(ordered := np.sort(sample[j, np.isfinite(sample[j])])):
            for value, rows in placeholders.find(values[j], ordered, features[j].kind):
                found.append((j, value, rows, placeholder_score(rows, values.shape[1])))
    return np.array(found, float).reshape(-1, 4)


def of_sample(numbers: list[int], sample: np.ndarray, sizes: np.ndarray) -> Extremes:
    """With no placeholders, from those features in groups with such `sizes`."""
    units = _units(sample)
    amounts = np.where((sample > 0) | (units[:, None] == 0), sample, np.nan)  # 0 is no small amount
    both = np.vstack([_lowness(amounts, units), sample])
    tails = chances.upper_tails(both, is_deep=True, sizes=sizes)
    return Extremes(np.array(numbers, np.int64), units, tails, np.empty((0, 4)), len(sizes))


def learn(
    features: list[Feature], judged: list[int], values: np.ndarray, sample: np.ndarray
) -> Extremes:
    """From all of a group's `values` and a sample."""
    held, numbers = find_placeholders(features, judged, values, sample), with_ends(features, judged)
    found = of_sample(numbers, blanked(held, sample)[numbers], np.array(sample.shape[1:]))
    return replace(found, placeholders=held)
