"""Rows by entity and time. A *page* holds whole entities, and a *stream* the like rows of each."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels import streams
from ..runtime import tasks

_PAGE_ROWS = 1 << 15  # with what is derived from them, they fit a core's cache


class Ledger(NamedTuple):
    """The first four parts have an entry per row, and the next two one per entity."""

    entity: np.ndarray  # -1 for none
    time: np.ndarray  # in seconds; NaN for none
    group: np.ndarray  # the partition or peer group that judges it
    values: list[np.ndarray]  # by track
    forgotten: np.ndarray  # up to this time, a stored model has only some of an entity's rows
    totals: np.ndarray  # [number, entity], as `bursts.totals` or with no time `levels.totals` gives
    lapse: tuple[float, float] = 0.0, 0.0  # between these times, no row of any entity was seen

    def page(self, rows: np.ndarray) -> Page:
        """Of some rows that `paginate` has put in order."""
        at = rows.astype(np.intp)
        entity, values = self.entity[at], [own[at].astype(float, copy=False) for own in self.values]
        time, group = self.time[at], self.group[at]
        is_counted = time > self.forgotten[entity]
        return Page(rows, starts_of(entity), entity, time, group, values, is_counted, self.lapse)


def placed(entity: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The rows that have both."""
    return np.flatnonzero((entity >= 0) & (time == time))


def starts_of(entity: np.ndarray) -> np.ndarray:
    """Where each entity starts among rows that are in order, and then the end."""
    return np.flatnonzero(np.diff(entity, prepend=-1, append=-1))


def paginate(entity: np.ndarray, time: np.ndarray) -> list[np.ndarray]:
    """The rows of each page, in order. Those with no entity or no time are on none."""
    rows = placed(entity, time)
    keys = entity[rows].astype(np.int64) << 32 | rows
    keys.sort()
    cuts = np.unique(np.searchsorted(keys, keys[::_PAGE_ROWS] >> 32 << 32))

    def in_order(keys: np.ndarray) -> np.ndarray:
        rows = (keys & 0xFFFFFFFF).astype(np.int32)
        return rows[np.lexsort((time[rows], keys >> 32))]

    return tasks.each(in_order, np.split(keys, cuts)[1:])


@dataclass(frozen=True)
class Page:
    rows: np.ndarray  # in the ledger
    starts: np.ndarray  # of each entity, and then the end
    entity: np.ndarray
    time: np.ndarray
    group: np.ndarray
    values: list[np.ndarray]
    is_counted: np.ndarray  # whether its entity's rows are complete from its time on
    lapse: tuple[float, float]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a value for each entity to one for each row."""
        return values.repeat(np.diff(self.starts))

    def stream(self, key: np.ndarray) -> Stream:
        return Stream(self.starts, self.time, key.astype(np.int32))

    @cached_property
    def whole(self) -> Stream:
        """All rows are alike in it."""
        return self.stream(np.zeros(len(self.time)))

    @cached_property
    def since_first(self) -> np.ndarray:
        """The time since the first row of each row's entity, counted or not."""
        return self.time - self.spread(self.time[self.starts[:-1]])

    @cached_property
    def age(self) -> np.ndarray:
        """For how long each row's entity has been watched; negative if it is not counted."""
        clock = self.time - (self.time.clip(*self.lapse) - self.lapse[0])
        origin = np.minimum.reduceat(np.where(self.is_counted, clock, np.inf), self.starts[:-1])
        return np.where(self.is_counted, clock - self.spread(origin), -1)

    @cached_property
    def rows_before(self) -> np.ndarray:
        """Counted rows of the same entity, at earlier times."""
        return self.whole.sums(self.is_counted)[self.whole.earlier]

    @cached_property
    def gaps(self) -> np.ndarray:
        """Since the entity's last time before each row's; NaN at its first. Rows may have come
        in the lapse, so only the longer side of that counts."""
        last, (start, end) = self.time[self.whole.earlier], self.lapse
        is_across = (last <= start) & (self.time >= end) & (start < end)
        found = np.where(is_across, np.maximum(start - last, self.time - end), self.time - last)
        return np.where((self.rows_before > 0) & (found > 0), found, np.nan)


@dataclass(frozen=True)
class Stream:
    """As `kernels.streams` has it. Rows at one time are read together, so their order is of no
    account."""

    starts: np.ndarray
    time: np.ndarray
    key: np.ndarray
    lagged: dict[float, np.ndarray] = field(default_factory=dict)  # as `levels.earlier` finds them

    def latest(self, cut: np.ndarray, or_at: bool = False) -> np.ndarray:
        return streams.latest(self.starts, self.key, self.time, cut, or_at, self.key.max() + 1)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return streams.running_sum(self.previous, values.astype(float, copy=False))

    def maxima(self, values: np.ndarray) -> np.ndarray:
        return streams.running_max(self.previous, values)

    def reversed(self) -> Stream:
        return Stream(len(self.key) - self.starts[::-1], -self.time[::-1], self.key[::-1].copy())

    @cached_property
    def previous(self) -> np.ndarray:
        return streams.previous(self.starts, self.key)

    @cached_property
    def _around(self) -> tuple[np.ndarray, np.ndarray]:
        return streams.around_time(self.previous, self.key, self.time)

    @property
    def earlier(self) -> np.ndarray:
        """The last like row at an earlier time."""
        return self._around[0]

    @property
    def last(self) -> np.ndarray:
        """The last like row at the same time."""
        return self._around[1]

    @cached_property
    def final(self) -> np.ndarray:
        """The last like row of all."""
        return self.latest(np.full(len(self.key), np.inf))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.sums(np.ones(len(self.key)))
