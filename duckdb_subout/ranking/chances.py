"""Tail chances, as scores: −log10 of the share of sound rows that lie so far out."""

from typing import NamedTuple

import numpy as np

from ..kernels.regression import piecewise
from ..kernels.rows import HUGE, ranks_from_keys, sort_keys

FALSE_DISCOVERIES = 0.05  # the share of flagged rows that may be sound, if the chances are right
LEAST_THRESHOLD = 3.0  # so that no number of faults lets over one sound row in 1,000 be flagged
ORDINARY = 1.0  # the score of one sound row in ten
LOUDEST = 1e6  # so that scores stay finite and apart as FLOATs
_CERTAIN = 4.5  # a score that hardly any row of a table of everyday size reaches by chance
_STEP = 4  # each quantile that shows a tail leaves this much fewer rows beyond it than the last
_BAND = np.geomspace(0.7, 1.4, 9)[:, None]  # of each, over which it is averaged to steady it
_ROWS = 8  # beyond the median; fewer show no tail
_LIGHTEST = 0.5  # the second gap between quantiles over the first, in a few rows; a normal has 0.6
_HEAVIEST = 2  # shape, twice that of Cauchy's law
_FAR = 30  # a score beyond which chances simply add up
_KNOTS = 24
_USUAL_SHAPE = 0.3  # that of a log-normal amount, which a few rows are taken to have


class Tails(NamedTuple):
    """Generalised Pareto tails, each for the values above its `start`.

    They are read off quantiles that leave 3% of the rows beyond them, so that outliers do not
    stretch the tail that is to show them.
    """

    start: np.ndarray  # infinite where the sample shows no tail
    share: np.ndarray  # of the rows that lie beyond it
    scale: np.ndarray
    shape: np.ndarray

    def take(self, places: np.ndarray | int) -> Tails:
        return Tails(*(own[places] for own in self))

    def scores(self, values: np.ndarray) -> np.ndarray:
        beyond = (np.minimum(values, HUGE, dtype=float) - self.start) / self.scale
        depth = np.log1p(self.shape * np.maximum(beyond, 0)) / self.shape + np.minimum(beyond, 0)
        return depth / np.log(10) - np.log10(self.share)

    def exponential(self) -> Tails:
        """The tail that falls ever after as this one does just before its start."""
        scale = self.scale * (1 - float(_STEP) ** -self.shape) / self.shape / np.log(_STEP)
        return self._replace(scale=scale, shape=np.full_like(scale, 1e-9))

    def value_at(self, score: np.ndarray | float) -> np.ndarray:
        """The reverse of `scores`, from the `start` on."""
        depth = np.maximum(score * np.log(10) + np.log(self.share), 0)
        return self.start + self.scale * np.expm1(self.shape * depth) / self.shape


@np.errstate(all="ignore")
def upper_tails(
    samples: np.ndarray,
    least: float = 0.0,
    is_deep: bool = False,
    heaviest: float = _HEAVIEST,
    sizes: np.ndarray | None = None,
) -> Tails:
    """One for each of `samples[variable, row]`. Its quantiles are at `least` so far apart.

    The shape is Pickands's estimate. With `is_deep` one more quantile may make it heavier, as the
    columns of sound tables often are further out; that one rests on few rows, so the variables
    share half of it. Groups with several `sizes` come as `Stack.flat` lays them out.
    """
    sizes = np.array(samples.shape[1:]) if sizes is None else sizes
    ordered, each = np.sort(samples.clip(-HUGE, HUGE), axis=1), np.arange(len(samples))
    known = np.count_nonzero(ordered == ordered, axis=1)
    median = ordered[each, known // 2]
    above = np.count_nonzero(ordered > median[:, None], axis=1)

    def leaving(rows: np.ndarray) -> np.ndarray:
        place = np.minimum(known - rows * _BAND - 0.5, known - 2).clip(0)  # never by the last row
        low, high = ordered[each, place.astype(int)], ordered[each, np.ceil(place).astype(int)]
        return (low + (high - low) * (place % 1)).mean(axis=0)

    inner = above / _STEP
    outer = np.maximum(inner / _STEP, np.minimum(inner / 2, 3))  # a few rows may be outliers
    middle, start = leaving(inner), leaving(outer)
    first, tied = middle - median, ordered[each, (known - outer - 1).astype(int).clip(0)]
    below = np.count_nonzero(ordered < tied[:, None], axis=1)
    step = tied - ordered[each, (below - 1).clip(0)]  # whole numbers have ties
    second = (start - middle) * np.log(_STEP) / np.log(inner / outer)
    lightest = np.maximum(first * _LIGHTEST / np.sqrt(1 + outer / _ROWS), step)
    second = np.maximum(second, np.maximum(lightest, least))
    shape = np.log(second / np.maximum(first, least)) / np.log(_STEP)
    if is_deep:  # less its standard error, or chance would make some of many columns heavy
        third = leaving(last := np.maximum(outer / _STEP, np.minimum(outer, _ROWS))) - start
        deep, error = np.nan_to_num(np.log(third / second) / np.log(_STEP)).clip(-1, 1), last**-0.5
        is_shown = (above >= _ROWS).reshape(-1, len(sizes))
        count = is_shown.sum(axis=0)
        own = deep.reshape(is_shown.shape) - error.reshape(is_shown.shape) / count**0.5
        own = np.sort(np.vstack([np.where(is_shown, own, np.nan), count * np.nan]), axis=0)
        middles = own[[(count - 1) // 2, count // 2], np.arange(len(sizes))]
        usual = np.resize(np.nan_to_num(middles.mean(axis=0)), len(samples))
        shape = np.fmax(shape, (deep - error + usual) / 2)
    shape = (shape.clip(0, heaviest) * outer + _USUAL_SHAPE * _ROWS) / (outer + _ROWS)
    scale = second * shape / (1 - float(_STEP) ** -shape)
    is_shown = above >= _ROWS
    found = (start, np.inf), (outer / np.resize(sizes, len(outer)), 1), (scale, 1), (shape, 1)
    return Tails(*(np.where(is_shown, own, otherwise) for own, otherwise in found))


def distance_tails(
    samples: np.ndarray,
    least: float,
    sizes: np.ndarray,
    is_deep: bool = False,
    heaviest: float = _HEAVIEST,
) -> Tails:
    """For the distances of each of some groups. Each has one, even if nearly all rows are alike."""
    tails = upper_tails(samples, least, is_deep, heaviest, sizes)
    start = np.sort(samples, axis=1)[np.arange(len(sizes)), (sizes - 1) * 3 // 4].clip(least)
    share = np.maximum((samples > start[:, None]).sum(axis=1), 0.5) / sizes
    pairs = zip(tails, (start, share, start, 1 / _ROWS), strict=True)
    return Tails(*(np.where(tails.start < np.inf, own, otherwise) for own, otherwise in pairs))


def curve(
    sample: np.ndarray, least: float, is_deep: bool = False, heaviest: float = _HEAVIEST
) -> tuple[np.ndarray, Tails]:
    """For distances: rising knots with the score at each, and a tail from the last one on."""
    ordered, n = np.sort(sample.astype(float)), len(sample)
    tail = distance_tails(ordered[None], least, np.array([n]), is_deep, heaviest).take(0)
    places = (n * (1 - np.geomspace(1, tail.share, _KNOTS))).astype(int)
    knots = np.unique(ordered[places.clip(0, n - 1)])
    knots = knots[(knots > 0) & (knots < tail.start)]
    shares = np.maximum((n - 0.5 - np.searchsorted(ordered, knots)) / n, tail.share * 1.01)
    return np.array([np.r_[0, knots, tail.start], -np.log10(np.r_[1, shares, tail.share])]), tail


def on_curve(values: np.ndarray, knots: np.ndarray, tail: Tails) -> np.ndarray:
    """Their scores, by what `curve` gives."""
    scores, far = piecewise(values.astype(float), *knots), np.flatnonzero(values > tail.start)
    scores[far] = tail.scores(values[far])
    return scores


def allowance(tails: Tails, groups: int = 1) -> np.ndarray:
    """What comes off a score for having looked at all those of a group."""
    return np.log10((tails.start < np.inf).reshape(-1, groups).sum(axis=0).clip(1))


@np.errstate(divide="ignore")
def of_any(scores: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """For the highest of so many scores: that of the chance that any is as high (Šidák)."""
    near = scores.clip(0, _FAR).astype(float)
    chance = -np.expm1(looks * np.log1p(-(10**-near)))
    return (scores - near - np.log10(chance)).clip(0).astype(np.float32)


def if_certain(scores: np.ndarray) -> np.ndarray:
    """For evidence from a few columns. Real tables have many rows that are a little odd in some,
    so it counts in full only where it is nearly certain, and isolation orders the rest."""
    return np.minimum(scores, 2 * scores - _CERTAIN)


def threshold(scores: np.ndarray, rows: int | None = None) -> float:
    """Benjamini and Hochberg's: it falls as more rows lie far out. It has two decimals.

    The scores may be a sample of so many `rows`.
    """
    falling = np.sort(scores[scores > LEAST_THRESHOLD])[::-1]
    needed = np.log10(max(len(scores), 1) / FALSE_DISCOVERIES / np.arange(1, len(falling) + 1))
    for_one = np.log10((rows or len(scores) or 1) / FALSE_DISCOVERIES)
    found = needed[falling > needed].min(initial=for_one)
    return max(float(np.floor(100 * found)) / 100, LEAST_THRESHOLD)


def ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the highest score, with ties sharing a rank."""
    keys = sort_keys(scores)
    keys.sort()
    return ranks_from_keys(keys)
