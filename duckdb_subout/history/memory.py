"""What a stored model remembers of each entity: a bounded number of its rows, and a few totals."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from ..features.categories import Key, Known
from ..features.columns import DAY
from ..runtime import tasks
from . import levels
from .bursts import Pace
from .judging import Signals
from .likeness import Likes
from .pages import Ledger, Page, Stream
from .tracks import PARTY, with_role

RECENT_ROWS = 128  # in full; rates and gaps come from these
_RECORDS = 8  # of each number, and within each kind
_ROUTINE_ROWS = 32
_PARTIES = 128  # of each column


@dataclass(frozen=True)
class Names:
    """The keys that stand for entities or parties, by their codes."""

    keys: list[Key]

    @cached_property
    def _known(self) -> tuple[Known, dict[Key, int]]:
        return Known(self.keys), {key: code for code, key in enumerate(self.keys)}

    def codes(self, keys: list[Key]) -> np.ndarray:
        """-1 for a new key."""
        known, codes = self._known
        return np.array([codes.get(known.find(key)[0], -1) for key in keys], np.int64)


@dataclass(frozen=True)
class Memory:
    entities: Names
    parties: dict[int, Names]  # by track
    ledger: Ledger  # its rows are in the order of entity and time

    @cached_property
    def until(self) -> float:
        """With `time`: that of the last fitted row."""
        return float(self.ledger.totals[1].max())

    def _rows_of(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The remembered rows of some entities, and for each its entity's place among those."""
        starts, ends = np.searchsorted(self.ledger.entity, [places, places + 1])
        entity = np.repeat(np.arange(len(places)), ends - starts)
        return np.arange(len(entity)) + (ends - (ends - starts).cumsum())[entity], entity

    def _recoded(self, track: int, codes: np.ndarray, keys: list[Key]) -> np.ndarray:
        """Remembered parties in the codes of new `keys`. Others get codes after those."""
        known = self.parties[track].codes(keys)
        table = np.append(np.arange(len(self.parties[track].keys)) + len(keys), -1)
        table[known[known >= 0]] = np.flatnonzero(known >= 0)
        return table[codes.astype(int)]

    def recalled(
        self, new: Ledger, entities: list[Key], parties: dict[int, list[Key]], pace: Pace | None
    ) -> Ledger:
        """The `new` rows, and after them what is remembered of their entities."""
        old, places = self.ledger, self.entities.codes(entities)
        new = new._replace(totals=old.totals[:, places] * (places >= 0))
        if pace is None:
            return new
        rows, entity = self._rows_of(places)
        time, values = old.time[rows], [own[rows] for own in old.values]
        for k, keys in parties.items():
            values[k] = self._recoded(k, values[k], keys)
        forgotten = np.where(places >= 0, old.forgotten[places], -np.inf)
        is_again = _are_among(np.array([entity, time, *values]), new)
        # New rows that overlap the recent ones are complete from their own start on.
        again = np.flatnonzero(np.isin(new.entity, entity[is_again & (time > forgotten[entity])]))
        np.fmin.at(forgotten, new.entity[again], np.nextafter(new.time[again], -np.inf))
        resumed = new.time[new.time > self.until].min(initial=np.inf)
        lapse = (
            self.until,
            resumed if self.until + pace.grain + DAY < resumed < np.inf else self.until,
        )
        theirs = [own[~is_again] for own in (entity, time, entity * 0, *values)]
        entity, time, group, *values = map(
            np.append, (new.entity, new.time, new.group, *new.values), theirs, strict=True
        )
        return Ledger(entity, time, group, values, forgotten, new.totals, lapse)


def _are_among(rows: np.ndarray, new: Ledger) -> np.ndarray:
    """Flags for remembered rows that are scored again, and must not count twice."""
    early = np.flatnonzero(new.time <= rows[1].max(initial=-np.inf))
    again = np.array([own[early] for own in (new.entity, new.time, *new.values)], float)

    def packed(values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(np.where(values == values, values + 0.0, np.nan).T)
        return values.view(f"V{8 * values.shape[1]}").ravel()

    return np.isin(packed(rows), packed(again)) if len(early) else np.zeros(rows.shape[1], bool)


def _among_last(stream: Stream, flags: np.ndarray, most: int) -> np.ndarray:
    """Of the flagged rows of each key, the last few. Rows at one time stay or go together."""
    backward = stream.reversed()
    return flags & (stream.key >= 0) & (backward.sums(flags[::-1])[backward.last] <= most)[::-1]


def _worth_keeping(page: Page, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
    """Flags for the recent rows, and for the older ones that later rows may be compared with."""
    likes, whole = Likes(page, signals.tracks, True), page.whole
    recent = _among_last(whole, np.ones(len(page.rows), bool), RECENT_ROWS)
    kept = _among_last(whole, likes.is_routine & ~recent, _ROUTINE_ROWS)
    measured = (s for s in signals.signals if s.family in levels.MEASURED)
    for like, own in groupby(measured, lambda signal: signal.like):
        stream = likes.stream(like)
        for signal in own:
            values = levels.numbers(signal, signals.tracks, page.values[signal.track])
            maxima = stream.maxima(values)
            is_record = (values > maxima[stream.previous]) & (values == maxima[stream.last])
            kept |= _among_last(stream, is_record, _RECORDS)
    for k in with_role(signals.tracks, PARTY):
        backward = page.stream(np.where(recent, -1, likes.codes(k))).reversed()
        is_last = ((backward.previous < 0) & (backward.key >= 0))[::-1]
        kept |= _among_last(whole, is_last, _PARTIES)
    return recent, kept


def remember(
    ledger: Ledger,
    pages: list[np.ndarray],
    signals: Signals,
    entities: list[Key],
    parties: dict[int, list[Key]],
) -> Memory:
    """With no time, the totals are all that it takes."""
    forgotten = ledger.forgotten.copy()

    def keep(rows: np.ndarray) -> np.ndarray:
        page = ledger.page(rows)  # then by values too, so that the order of rows picks none
        page = ledger.page(rows[np.lexsort((*page.values, page.time, page.entity))])
        recent, kept = _worth_keeping(page, signals)
        np.maximum.at(forgotten, page.entity[~recent], page.time[~recent])
        return page.rows[recent | kept]

    rows = np.concatenate([np.empty(0, int), *tasks.each(keep, pages if signals.pace else [])])
    values, names = [own[rows].astype(float) for own in ledger.values], {}
    for k, keys in parties.items():
        used, codes = np.unique(np.append(-1, values[k]).astype(int), return_inverse=True)
        values[k], names[k] = codes[1:] - 1.0, Names([keys[code] for code in used[1:].tolist()])
    entity, time = ledger.entity[rows], ledger.time[rows]
    return Memory(
        Names(entities), names, Ledger(entity, time, entity * 0, values, forgotten, ledger.totals)
    )
