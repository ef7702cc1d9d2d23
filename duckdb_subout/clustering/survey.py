"""A sample as guided search sees it: each column in a scale that suits it, no two values equal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features import scaling
from ..features.columns import ABSOLUTE, CATEGORY
from ..features.dependence import Subspace
from ..features.sampling import extremes, fractions
from ..kernels.neighbours import CODE_GAP
from ..kernels.rows import HUGE

_SPECK = 0.01  # the width of a category: far below the gaps between two, and above rounding
_SKEWED = 1.5  # times as tight by its logarithm: so is a log-normal column from a sigma of 0.7
_JITTER, _STAND_INS, _CHANCE = range(3)  # each draws other numbers


@dataclass(frozen=True)
class Survey:
    """Its columns are in an order that their values decide, and its rows in a random one.

    A number with only two values counts as a category.
    """

    plain: np.ndarray  # [column, row]
    points: np.ndarray  # the same, with each value spread over the step that it was rounded to
    steps: np.ndarray
    categorical: np.ndarray
    is_date: np.ndarray
    lots: np.ndarray  # of the rows, which keep their random numbers as other rows come and go

    @cached_property
    def is_blank(self) -> np.ndarray:
        return np.isnan(self.points)

    @cached_property
    def whole(self) -> np.ndarray:
        """The points, with a random value of its column standing in for each blank."""
        found = self.points.copy()
        for j in np.flatnonzero(self.is_blank.any(axis=1)).tolist():
            blank, (draws,) = self.is_blank[j], fractions(self.lots, [j], _STAND_INS)
            found[j, blank] = drawn(self.points[j, ~blank], draws[blank])
        return found

    def draws(self, subspace: Subspace) -> np.ndarray:
        """For each cell of some columns, a random number from 0 to 1."""
        return fractions(self.lots, subspace, _CHANCE)


def drawn(pool: np.ndarray, draws: np.ndarray) -> np.ndarray:
    return pool[(draws * len(pool)).astype(int)] if len(pool) else np.zeros(len(draws))


def divided(cells: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each row's cell, once `cells` are divided by one more category. With a blank it is -1."""
    keys = cells * (np.fmax.reduce(codes) + 1) + codes
    values, found = np.unique(np.where((cells < 0) | np.isnan(keys), -1, keys), return_inverse=True)
    return found - (values[0] < 0)


def _steps(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usual gap between each column's distinct values, and how many gaps there are."""
    gaps = np.diff(np.sort(values, axis=1), axis=1, append=np.nan)
    is_gap = gaps > 0
    counts, ordered = is_gap.sum(axis=1), np.sort(np.where(is_gap, gaps, np.inf), axis=1)
    return np.where(counts, ordered[np.arange(len(values)), (counts - 1) // 2], 0), counts


def _skewed(values: np.ndarray) -> np.ndarray:
    """Flags for amounts, whose groups differ by factors, by Box and Cox's likelihood."""
    found = np.fmin.reduce(values, axis=1) > 0
    if found.any():
        low, _, high = scaling.usual_range(values[found])[:, :, None]
        usual = values[found].clip(low, high) / high
        logs = np.log(usual)
        by_log = np.nanstd(logs, axis=1) * np.exp(np.nanmean(logs, axis=1))
        found[found] = np.nanstd(usual, axis=1) > _SKEWED * by_log
    return found


def survey_of(
    values: np.ndarray, scales: np.ndarray, kinds: np.ndarray, lots: np.ndarray, groups: int = 1
) -> Survey:
    """From the automatic `scales`. Without the spreading, each whole number or rounded price would
    be a hill of its own. Several `groups` come as `Stack.flat` lays them out."""
    noise = (fractions(lots, range(len(values) // groups), _JITTER) - 0.5).repeat(groups, axis=0)
    values = values.clip(-HUGE, HUGE)
    (steps, gaps), scales = _steps(values), scales.copy()
    is_flag = (gaps <= 1) & (kinds != CATEGORY)
    categorical = is_flag | (kinds == CATEGORY)
    values[is_flag] = np.sign(values[is_flag] - np.fmin.reduce(values[is_flag], 1, keepdims=True))
    scales[is_flag], steps[categorical] = scaling.unscaled(is_flag.sum()), 0
    spread = values + noise * steps[:, None]
    if len(logged := np.flatnonzero(~categorical)[_skewed(values[~categorical])]):
        steps[logged] /= scaling.usual_range(values[logged])[1]
        spread[logged] = np.log(np.maximum(spread[logged], values[logged] / 2))
        values[logged] = logs = np.log(values[logged])
        scales[logged] = scaling.robust(logs, extremes(logs), categorical[logged])
    points = scaling.apply(spread, scales)
    points[categorical] = points[categorical] * CODE_GAP + noise[categorical] * _SPECK
    steps = np.where(categorical, 1, steps * scales[:, scaling.GAIN] / scales[:, scaling.UNIT])
    plain, is_date = scaling.apply(values, scales), np.isin(kinds, ABSOLUTE)
    return Survey(plain, points, steps, categorical, is_date, lots)
