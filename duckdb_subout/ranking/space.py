"""The space in which rows are compared: which columns, in what scale, and how far apart two
categories are."""

from dataclasses import dataclass

import numpy as np

from ..cells.keys import sizes_of
from ..features import scaling
from ..features.columns import ABSOLUTE, CATEGORY, TIME
from ..features.feature import REPEATS, Feature
from ..features.sampling import Order
from ..features.times import midnights_of, turned
from ..kernels import neighbours
from ..kernels.rows import rescale

ESTABLISHED = 16  # rows, from which on a category is a kind of row and not a slip
_MISMATCH = 0.25  # between two common categories: about that between two rows in a number
_PER_NAT = 0.5  # more for a category that is rarer than those of its column usually are
_COMMON = 0.03  # of the rows, so that a sample of 128 hardly ever lacks the category
_RAREST = 0.01  # the share that an established category counts as, however small it is


def judged(features: list[Feature], order: list[int]) -> list[int]:
    """The features that can be a reason. A table of nothing but context is judged on that."""
    own = [j for j in order if not features[j].is_context]
    return own or [j for j in order if not features[j].part]


def _rarities(counts: np.ndarray) -> np.ndarray:
    """For each category: its distance to any other. The last of a column is any new one.

    Where many categories are rare, as in a long list of towns, none of them is far.
    """
    if not len(counts):
        return counts
    ordered, total = np.sort(counts), counts.sum() + 0.5
    as_rare = ordered.cumsum()[np.searchsorted(ordered, np.maximum(counts, 1), "right") - 1]
    added = 0.5 / total + _RAREST * np.minimum(counts / ESTABLISHED, 1) ** 2
    surprise = -np.log(counts / total + added)
    excess = np.minimum(surprise - counts @ surprise / total, -np.log(as_rare / total + added))
    return _MISMATCH + _PER_NAT * excess.clip(0)


@dataclass(frozen=True)
class Space:
    """Below, a *column* is a place in `features`."""

    features: np.ndarray
    scales: np.ndarray
    midnights: np.ndarray  # where the day of a time column is cut open; NaN for other columns
    limits: np.ndarray  # these three as `kernels.neighbours.stage` takes them
    rarity: np.ndarray
    starts: np.ndarray
    is_common: np.ndarray  # for each code, as `rarity` lists them

    @property
    def is_coded(self) -> np.ndarray:
        return np.diff(self.starts) > 0

    def points(self, values: np.ndarray) -> np.ndarray:
        """From `values[feature, row]`."""
        own = turned(values[self.features], self.midnights)
        return rescale(own, self.scales, 0, own.shape[1])

    def rows(self, points: np.ndarray) -> np.ndarray:
        """Staged for `kernels.neighbours`."""
        return neighbours.stage(points, self.limits, self.rarity, self.starts)

    def common(self, points: np.ndarray) -> np.ndarray:
        """The same with nothing that is rare by itself: a number is moved into its usual range,
        and a rare category is blank."""
        is_coded, caps = self.is_coded, self.is_common * _MISMATCH
        ends = np.where(is_coded, np.inf, 1)[:, None]
        limits = np.where(is_coded, 0, neighbours.FAR)
        return neighbours.stage(np.minimum(np.maximum(points, 0), ends), limits, caps, self.starts)


def learn(features: list[Feature], order: Order, values: np.ndarray, sample: np.ndarray) -> Space:
    """From all of a group's `values`, and a `sample` with its placeholders blank.

    Dates are left out, since their range moves on. A column counts by the share of rows that fill
    it, and one with two values, such as a one-hot column, is a category.
    """
    own = judged(features, order.columns)
    own = [j for j in own if features[j].kind not in ABSOLUTE] or own
    own += [j for j in order.columns if features[j].part == REPEATS]
    kinds, sample = np.array([features[j].kind for j in own]), sample[own]
    midnights = midnights_of(sample, kinds == TIME)
    sample, (low, high) = turned(sample, midnights), order.ranges[:, own]
    scales = scaling.robust(sample, np.array([low, high]), kinds == CATEGORY)
    known, is_high = sample == sample, sample == high[:, None]
    is_repeats = np.array([features[j].part == REPEATS for j in own])
    is_binary = (is_high | (sample == low[:, None]) | ~known).all(axis=1) & (low < high)
    filled = np.maximum(known.mean(axis=1), 1 / known.shape[1])
    limits = np.where(is_repeats, 2 * _MISMATCH, neighbours.FAR)
    sizes = [np.empty(0)] * len(own)
    for k, j in enumerate(own):
        if kinds[k] == CATEGORY:
            sizes[k] = np.append(sizes_of(np.fmax(values[j], -1)), 0)
        elif is_binary[k] and not is_repeats[k]:
            sizes[k] = np.array([np.count_nonzero(values[j] == end) for end in (low[k], high[k])])
            scales[k] = low[k], high[k] - low[k], 1, 1, 0
        else:
            scales[k, [scaling.GAIN, scaling.SHIFT]] *= filled[k]
    rarity = [share * _rarities(counts) for share, counts in zip(filled, sizes, strict=True)]
    for k in np.flatnonzero(kinds == CATEGORY).tolist():
        limits[k] = rarity[k][-1]
    is_common = np.concatenate(sizes) >= max(ESTABLISHED, _COMMON * values.shape[1])
    starts = np.cumsum([0, *map(len, sizes)])
    return Space(
        np.array(own), scales, midnights, limits, np.concatenate(rarity), starts, is_common
    )
