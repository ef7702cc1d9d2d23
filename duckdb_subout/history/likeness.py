"""When two rows of an entity are alike, and which rows are routine."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features.columns import DAY
from .pages import Page, Stream
from .tracks import AMOUNT, HOURS_STEP, KIND, PARTY, SIGN, Track, with_role

ALL = "all"
SAME = "same"  # in a kind or a party
HOURLY = "hours"  # in the time of day
NEAR = "near"  # in an amount
FIRST = "first"  # each is the first with its party
PAIRED = "paired"  # each has a row of another kind and nearly its amount beside it
PAIR_DAYS = 7  # within which money that passes through has left again
_PAIR_STEP = 0.06  # of a logarithm: amounts 3% apart, as after a fee, are always taken for one
# About a tenth apart and round, as reporting limits are. A range of near amounts is two steps.
_STEPS = "1 1.1 1.2 1.3 1.5 1.6 1.8 2 2.2 2.5 2.75 3 3.3 3.6 4 4.5 5 5.5 6 6.5 7 7.5 8 9"
_EDGES = np.array([float(f"{step}e{power}") for power in range(-9, 16) for step in _STEPS.split()])
NEAR_KEYS = len(_EDGES) + 2
_MONTH = 365.25 / 12 * DAY
_PERIODS = np.array([1, 3, 6, 12]) * _MONTH  # of salaries and bills
_SLACK, _DRIFT = 3.5 * DAY, 0.02  # by which a weekend moves them; and more, by the period's length
_HASHED = 65521  # keys for a range of amounts with its kinds; an entity has few of them
_LARGEST = 1e30  # so that sums of squares stay finite


class Likeness(NamedTuple):
    how: str
    track: int = -1
    other: int = -1  # the kind that a pair differs in, or which of two overlapping grids is meant


def size_of(values: np.ndarray) -> np.ndarray:
    """Of amounts; a blank or an infinite one has none."""
    return np.where(np.isfinite(values), np.abs(values), 0).clip(max=_LARGEST)


def _near(values: np.ndarray, steps: np.ndarray, grid: int) -> np.ndarray:
    """The last bit is the sign."""
    is_within = (steps > 1) & (steps < len(_EDGES) - 1)
    return np.where(is_within, (steps + grid) & ~1 | (values < 0), -1)


def near_range(key: int, grid: int) -> tuple[float, float]:
    """The sizes that have a key: from the first to under the second."""
    step = (key & ~1) - grid
    return float(_EDGES[step - 1]), float(_EDGES[step + 1])


def _periodic(stream: Stream) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: the like row before; whether the like rows of that time were at least half as
    many as those of its own; and whether, too, they came a period ago."""
    then, counts = stream.latest(stream.time - _SLACK), stream.counts
    now = counts[stream.last] - counts[then]
    is_like = (then >= 0) & (now <= 2 * (counts[then] - counts[then[then]]))
    rows, is_periodic = np.flatnonzero(is_like), np.zeros(len(then), bool)
    misses = np.abs(stream.time[rows] - stream.time[then[rows]] - _PERIODS[:, None])
    is_periodic[rows] = (misses <= _SLACK + _DRIFT * _PERIODS[:, None]).any(axis=0)
    return then, is_like, is_periodic


def _recurs(page: Page, stream: Stream, hindsight: bool) -> np.ndarray:
    """Flags for the rows that come by the calendar. What has not done so from the start of a
    history must come a third time, or repeating a fraud once would hide it."""
    time, age = page.time, page.since_first
    then, is_like, is_periodic = _periodic(stream)
    gaps = time - time[then]
    found = is_periodic & (is_periodic[then] | (age[then] <= gaps + _MONTH) | (gaps > 11 * _MONTH))
    if page.lapse[1] - page.lapse[0] > _SLACK:  # what recurred before is taken to have gone on
        is_across = (time[then] <= page.lapse[0]) & (time >= page.lapse[1])
        found |= is_like & is_across & (gaps > _MONTH) & found[then]
    if hindsight:
        after, _, is_periodic = (own[::-1] for own in _periodic(stream.reversed()))
        gaps = time[::-1][after] - time
        found |= is_periodic & ((age <= gaps + _MONTH) | (gaps > 11 * _MONTH))
    return found


@dataclass(frozen=True)
class Likes:
    """For the rows of a page. With `hindsight`, later rows count too."""

    page: Page
    tracks: list[Track]
    hindsight: bool

    @cached_property
    def _steps(self) -> dict[int, np.ndarray]:
        amounts = with_role(self.tracks, AMOUNT)
        return {k: np.searchsorted(_EDGES, size_of(self.page.values[k]), "right") for k in amounts}

    def codes(self, track: int) -> np.ndarray:
        """Of a category, as small numbers."""
        codes = np.fmax(self.page.values[track], -1).astype(np.int32)
        if self.tracks[track].role == PARTY and codes.max() > len(codes):
            return np.where(codes < 0, -1, np.unique(codes, return_inverse=True)[1])
        return codes

    def _around(self, key: np.ndarray) -> np.ndarray:
        """How many like rows lie near each in time."""
        stream, reach = self.page.stream(key), PAIR_DAYS * DAY
        last = stream.latest(stream.time + reach * self.hindsight, or_at=True)
        return stream.counts[last] - stream.counts[stream.latest(stream.time - reach)]

    def _paired(self, amount: int, kind: int) -> np.ndarray:
        sizes, kinds = size_of(self.page.values[amount]), self.codes(kind)
        is_known, found = (sizes > 0) & (kinds >= 0), np.zeros(len(sizes), bool)
        places = np.log(sizes.clip(_EDGES[0]) / _EDGES[0]) / _PAIR_STEP
        for offset in (0, 0.5):
            near = np.where(is_known, (places + offset).astype(np.int32), -1)
            same = np.where(is_known, near * (kinds.max() + 1) + kinds, -1)
            found |= self._around(near) > self._around(same)
        return found

    def stream(self, like: Likeness) -> Stream:
        page = self.page
        if like.how == ALL:
            return page.whole
        if like.how == NEAR:
            return page.stream(_near(page.values[like.track], self._steps[like.track], like.other))
        if like.how == HOURLY:
            return page.stream(
                (self.codes(like.track) + like.other) * HOURS_STEP % 24 // (2 * HOURS_STEP)
            )
        if like.how == PAIRED:
            return page.stream(self._paired(like.track, like.other) - 1)
        same = page.stream(self.codes(like.track))
        return same if like.how == SAME else page.stream(((same.earlier < 0) & (same.key >= 0)) - 1)

    @cached_property
    def is_routine(self) -> np.ndarray:
        """Rows of one kind and nearly one amount that come by the calendar."""
        kinds, found = np.zeros((2, len(self.page.time)), np.int64)
        if not self.page.time.any():  # with no `time`
            return found > 0
        for k in with_role(self.tracks, KIND, SIGN):
            kinds = (kinds * 64 + self.codes(k) + 1) % _HASHED
        for amount, steps in self._steps.items():
            for grid in (0, 1):
                near = _near(self.page.values[amount], steps, grid)
                stream = self.page.stream(
                    np.where(near < 0, -1, (kinds * NEAR_KEYS + near) % _HASHED)
                )
                found |= _recurs(self.page, stream, self.hindsight)
        return found > 0
