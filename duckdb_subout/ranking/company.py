"""Company: a row that many others are like is less of an outlier, however far out they all lie.

A *segment* is a group that one value names, such as the business accounts among private ones. Its
rows are judged among themselves. A *clump* is any other group of remote rows that lie together. It
ranks after rows that stand alone, and from about 1% of the rows on it is not flagged.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells.keys import sizes_of
from ..features.columns import CATEGORY, NUMBER
from ..features.feature import REPEATS, Feature
from ..kernels import neighbours
from .chances import FALSE_DISCOVERIES
from .space import ESTABLISHED
from .views import all_of

REMOTE = 2.0  # the score from which on a row's company is counted
WITNESSES = 2048  # remote rows that are kept to count it among
_SEGMENT_SCORE = 1.5  # of a segment's middle row: unusual, and far from flagged
_SEGMENT_SHARE = 0.01
SEVERAL = 5  # rows of a segment or a clump; fewer hardly excuse each other
_MANY = 0.25  # of a kind's rows are unusual, where chance would make 3% so
_MOSTLY = 0.9  # of the rows have one number, so that any other names a kind of row
_MARGIN = 0.5  # by which a clump's score passes the threshold that its rows alone would set
_FEW = 20  # divided by a row's companions and added to that, so that a few hardly count
_KEPT = 0.1  # of the logarithm of the score that a clump loses, which keeps its rows in order


def named_level(rows: np.ndarray | float) -> np.ndarray:
    """The most that a value scores for itself, if so many rows have it."""
    return _SEGMENT_SCORE + np.square(ESTABLISHED / np.asarray(rows))


class Segments(NamedTuple):
    """Those that one feature names, in one kind of evidence."""

    cause: int
    feature: int
    usual: float  # the value of most rows, if any other names the segment; NaN for categories
    codes: np.ndarray  # rising
    numbers: np.ndarray  # by segment: the score of its middle row, what that becomes, and a gain

    def excuse(self, scores: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The scores of some rows, with their `values` of the feature."""
        codes = _codes(values, self.usual)
        places = np.searchsorted(self.codes, codes).clip(max=len(self.codes) - 1)
        middle, level, gain = self.numbers[:, places]
        within = np.maximum(level + (scores - middle) * gain, 1)
        return np.where(self.codes[places] == codes, np.minimum(scores, within), scores)


def _codes(values: np.ndarray, usual: float) -> np.ndarray:
    if usual != usual:
        return np.fmax(values, -1).astype(np.int32)
    return ((values != usual) & (values == values)) - np.int32(1)


def _within(
    codes: np.ndarray, named: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The median of each `named` segment, and the gain that gives it a sound table's spread.

    From the `codes` and falling `scores` of the rows that score high.
    """
    is_in = np.isin(codes, named)
    order = np.argsort(codes[is_in], kind="stable")
    codes, falling = codes[is_in][order], np.append(scores[is_in][order], _SEGMENT_SCORE)
    starts, ends = np.searchsorted(codes, named), np.searchsorted(codes, named, "right")
    places = starts + np.array([sizes // 2, np.minimum(sizes // 10 + 1, sizes // 2)])
    median, upper = falling[np.where(places < ends, places, -1)]
    return median, 1 / np.maximum((upper - median) / np.log10(5), 1)


def segments(
    features: list[Feature],
    order: list[int],
    values: np.ndarray,
    sample: np.ndarray,
    scores: np.ndarray,
) -> list[Segments]:
    """From all of a group's `values`, and their `scores[cause, row]`."""
    high = [np.flatnonzero(own > _SEGMENT_SCORE) for own in scores]
    high = [rows[np.argsort(-own[rows])] for rows, own in zip(high, scores, strict=True)]
    unusual, found = np.unique(np.concatenate(high)), []
    middle = np.sort(sample, axis=1)[:, sample.shape[1] // 2]
    is_usual = (sample == middle[:, None]).mean(axis=1) >= _MOSTLY
    for j in order:
        is_repeats, kind = features[j].part == REPEATS, features[j].kind
        fewest = 1 if is_repeats else SEVERAL
        is_name = is_repeats or kind == CATEGORY or (kind == NUMBER and is_usual[j])
        if not is_name or len(unusual) < fewest:
            continue
        usual = np.nan if kind == CATEGORY else 1.0 if is_repeats else float(middle[j])
        sizes = sizes_of(values[j] if kind == CATEGORY else _codes(values[j], usual))
        counts = sizes_of(_codes(values[j, unusual], usual))
        # Several odd rows of one account are an alert, so it takes most of its rows to excuse them.
        shares = np.where((counts >= ESTABLISHED) & (not features[j].is_context), _MANY, 0.5)
        named = np.flatnonzero((counts > shares * sizes[: len(counts)]) & (counts >= fewest))
        # An identifier is no alert, however few rows share one.
        level = named_level(np.where(is_repeats, np.inf, sizes[named]))
        causes = high[:1] if is_repeats else high  # only isolation, the first, sees those
        for cause, rows in enumerate(causes if len(named) else ()):
            codes = _codes(values[j, rows], usual)
            median, gain = _within(codes, named, sizes[named], scores[cause, rows])
            found.append(Segments(cause, j, usual, named, np.array([median, level, gain])))
    return found


def excused(
    found: list[Segments], scores: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`scores[cause, row]` within their segments, and the feature that lowered each most, or -1."""
    lowered, by = scores.copy(), np.full(scores.shape, -1, np.int16)
    high = [np.flatnonzero(own > 1) for own in scores] if found else []
    for own in found:
        rows = high[own.cause]
        within = own.excuse(scores[own.cause, rows], values[own.feature, rows])
        is_lower = within < lowered[own.cause, rows]
        rows = rows[is_lower]
        lowered[own.cause, rows], by[own.cause, rows] = within[is_lower], own.feature
    return lowered, by


def in_clump(scores: np.ndarray, others: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
    """The scores of rows that so many `others` are like, in a group with so many `rows`."""
    share = (others + 1) / rows
    size = np.minimum(np.minimum(share / _SEGMENT_SHARE, 2 * others / ESTABLISHED), 1)
    flagged = (_MARGIN - np.log10(FALSE_DISCOVERIES) + _FEW / (others + 1e-9)) * (1 - size**3)
    most = np.maximum(flagged - np.log10(share), REMOTE)
    return np.minimum(scores, most) + _KEPT * np.log1p((scores - most).clip(0))


@dataclass(frozen=True)
class Clumps:
    witnesses: np.ndarray  # staged rows
    weight: float  # the remote rows that each stands for
    rows: int  # of the whole group

    @cached_property
    def _tiles(self) -> tuple[np.ndarray, np.ndarray]:
        return all_of(self.witnesses)

    def companions(self, rows: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        """Of staged rows that lie `gaps` from the bulk, in the columns that they have.

        They are nearer to a row than half of that. One is taken off for the row itself.
        """
        others = neighbours.count_within(rows, *self._tiles, gaps / 2) - 1
        return others.clip(0) * (gaps > 0) * self.weight
