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


def compared(features: list[Feature], order: list[int]) -> list[int]:
    """Those of a space. Dates are left out, since their range moves on."""
    own = judged(features, order)
    own = [j for j in own if features[j].kind not in ABSOLUTE] or own
    return own + [j for j in order if features[j].part == REPEATS]


def surprise(rows: np.ndarray, counts: np.ndarray, total: np.ndarray) -> np.ndarray:
    """At so many of a `total` of rows, for a category with these `counts`."""
    return -np.log((rows + 0.5) / total + _RAREST * np.minimum(counts / ESTABLISHED, 1) ** 2)


def rarity(
    counts: np.ndarray, as_rare: np.ndarray, total: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """The distance of a category to any other, from the rows of all that are `as_rare`, and the
    `usual` surprise. Where many categories are rare, as in a long list of towns, none is far."""
    excess = np.minimum(surprise(counts, counts, total) - usual, surprise(as_rare, counts, total))
    return _MISMATCH + _PER_NAT * excess.clip(0)


def _rarities(counts: np.ndarray) -> np.ndarray:
    """For each category of a column."""
    if not len(counts):
        return counts
    ordered, total = np.sort(counts), counts.sum() + 0.5
    as_rare = ordered.cumsum()[np.searchsorted(ordered, np.maximum(counts, 1), "right") - 1]
    return rarity(counts, as_rare, total, counts @ surprise(counts, counts, total) / total)


def limits(is_repeats: np.ndarray) -> np.ndarray:
    """Of the gap between two numbers."""
    return np.where(is_repeats, 2 * _MISMATCH, neighbours.FAR)


def layout(
    sample: np.ndarray,
    ranges: np.ndarray,
    is_category: np.ndarray,
    is_repeats: np.ndarray,
    rows: np.ndarray | int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of a sample with so many `rows`: its scale; the share of rows that fill it,
    by which it counts; and whether it has two values, as a one-hot column does, and so is coded."""
    scales, (low, high), known = (
        scaling.robust(sample, ranges, is_category),
        ranges,
        sample == sample,
    )
    is_flag = ((sample == high[:, None]) | (sample == low[:, None]) | ~known).all(axis=1)
    is_flag &= (low < high) & ~is_category & ~is_repeats
    filled = known.sum(axis=1).clip(1) / rows
    scales[~is_category, scaling.GAIN :] *= filled[~is_category, None]
    scales[is_flag] = 0, 0, 1, 1, 0
    scales[is_flag, scaling.CENTRE], scales[is_flag, scaling.UNIT] = (
        low[is_flag],
        np.ptp(ranges[:, is_flag], axis=0),
    )
    return scales, filled, is_flag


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
    """From all of a group's `values`, and a `sample` with its placeholders blank."""
    own = compared(features, order.columns)
    kinds, sample = np.array([features[j].kind for j in own]), sample[own]
    midnights, ranges = midnights_of(sample, kinds == TIME), order.ranges[:, own]
    is_repeats = np.array([features[j].part == REPEATS for j in own])
    scales, filled, is_flag = layout(
        turned(sample, midnights), ranges, kinds == CATEGORY, is_repeats, sample.shape[1]
    )
    sizes, caps = [np.empty(0)] * len(own), limits(is_repeats)
    for k, j in enumerate(own):
        if kinds[k] == CATEGORY:  # the last is any new one
            sizes[k] = np.append(sizes_of(values[j]), 0)
        elif is_flag[k]:
            sizes[k] = np.array([np.count_nonzero(values[j] == end) for end in ranges[:, k]])
    rarities = [share * _rarities(counts) for share, counts in zip(filled, sizes, strict=True)]
    for k in np.flatnonzero(kinds == CATEGORY).tolist():
        caps[k] = rarities[k][-1]
    is_common = np.concatenate(sizes) >= max(ESTABLISHED, _COMMON * values.shape[1])
    starts = np.cumsum([0, *map(len, sizes)])
    return Space(
        np.array(own), scales, midnights, caps, np.concatenate(rarities), starts, is_common
    )
