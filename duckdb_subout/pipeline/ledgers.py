"""From a table to its rows by entity and time, and the signals that suit its columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..cells.sheet import Sheet
from ..errors import SuboutError
from ..features.categories import Key
from ..features.feature import REPEATS, WEEKDAY, Feature, places_of
from ..features.histories import Identities, identities
from ..features.selection import free_text
from ..history import bursts, levels, tracks
from ..history.judging import Signals
from ..history.model import History
from ..history.pages import Ledger, paginate, starts_of
from ..history.signals import signals_of
from ..history.tracks import HOURS, KIND, PARTY, Track
from ..runtime import tasks
from .model import Model

_SAMPLE_ROWS = 1 << 16  # of whole entities, that show what is usual
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and share no period with the keys
_ENTITY_ROWS = 4096  # of one of many entities at most, in that sample


class Whose(NamedTuple):
    """The entity and the time of each row of a sheet."""

    entities: Identities
    time: Feature | None
    times: np.ndarray | None  # one outside the feature's span counts as none

    @property
    def seconds(self) -> np.ndarray:
        """With no `time`, all rows are at one."""
        if self.times is None:
            return np.zeros(len(self.entities.codes))
        assert self.time and self.time.span
        first, last = self.time.span
        return np.where((self.times >= first) & (self.times <= last), self.times, np.nan)


class Book(NamedTuple):
    """A ledger that starts with the rows of a sheet, and the keys that its codes stand for."""

    ledger: Ledger
    pages: list[np.ndarray]
    entities: list[Key]
    parties: dict[int, list[Key]]  # by track


def _sample(entity: np.ndarray, time: np.ndarray, pages: list[np.ndarray]) -> np.ndarray:
    """The earliest rows of some entities, in order."""
    rows = np.concatenate(pages)
    starts = starts_of(entity[rows])
    sizes = np.diff(starts).clip(max=max(_ENTITY_ROWS, _SAMPLE_ROWS // (len(starts) - 1)))
    is_taken = np.arange(len(sizes)) * _GOLDEN % 1 < _SAMPLE_ROWS / sizes.sum()
    until = np.where(is_taken, time[rows[starts[:-1] + sizes - 1]], -np.inf)
    return rows[time[rows] <= until.repeat(np.diff(starts))]


def ledger_of(
    followed: list[Track], sheet: Sheet, whose: Whose, group: np.ndarray
) -> tuple[Ledger, dict[int, list[Key]]]:
    """With no totals yet; and the keys of the parties."""
    places, values, parties = places_of(sheet.features), [], {}
    time = whose.seconds
    for k, track in enumerate(followed):
        if track.role == PARTY:
            own, parties[k] = identities([sheet.source[track.name]])
        else:
            own = time if track.role in (HOURS, WEEKDAY) else sheet.values[places[track.name]]
        values.append(track.values(own))
    never = np.full(len(whose.entities.keys), -np.inf)
    return Ledger(whose.entities.codes, time, group, values, never, np.empty((0, 0))), parties


def _choose(model: Model, sheet: Sheet, whose: Whose, rows: np.ndarray) -> Signals:
    """From a sample of `rows`. The signals have no norms yet."""
    options, places = model.options, places_of(sheet.features)
    own = {*options["entity"], options["time"]}
    features = [sheet.features[j] for name, j in places.items() if name not in own]
    values = np.array([sheet.values[places[feature.name], rows] for feature in features])
    shared = {f.column for f in sheet.features if f.part == REPEATS} - places.keys()
    free = sorted({*free_text(model.treatments), *shared} - own) if options["time"] else []
    codes = {name: identities([sheet.source[name].take(rows)]).codes for name in free}
    time = None if whose.times is None else (options["time"], whose.times[rows])
    followed = tracks.choose(features, values, codes, whose.entities.codes[rows], time)
    sizes = [len(sheet.features[places[t.name]].labels) if t.role == KIND else 0 for t in followed]
    return Signals(followed, signals_of(followed, sizes, time is not None), [], None)


def _with_totals(ledger: Ledger, signals: Signals, is_timed: bool) -> Ledger:
    if is_timed:
        return ledger._replace(totals=bursts.totals(ledger, signals.tracks))
    numbers = (levels.numbers(s, signals.tracks, ledger.values[s.track]) for s in signals.signals)
    found = [levels.totals(ledger.entity, own, len(ledger.forgotten)) for own in numbers]
    return ledger._replace(totals=np.reshape(found, (-1, len(ledger.forgotten))))


def learn(model: Model, sheet: Sheet, whose: Whose, group: np.ndarray) -> tuple[Signals, Book]:
    tasks.announce("ordering histories")
    if not (pages := paginate(whose.entities.codes, time := whose.seconds)):
        both = " and a time" * (whose.times is not None)
        raise SuboutError(
            f"entity: no row has a value in {', '.join(model.options['entity'])}{both}"
        )
    rows, groups = _sample(whose.entities.codes, time, pages), len(model.groups)
    signals = _choose(model, sheet, whose, rows)
    ledger, parties = ledger_of(signals.tracks, sheet, whose, group)
    ledger = _with_totals(ledger, signals, whose.times is not None)
    sample = ledger.page(rows)
    if whose.times is not None:
        signals = replace(signals, pace=bursts.learn_pace(ledger, sample, groups))
    return signals.learnt(ledger, sample, groups), Book(ledger, pages, whose.entities.keys, parties)


def recall(history: History, sheet: Sheet, whose: Whose, group: np.ndarray) -> Book:
    """New rows, with what a stored model remembers of their entities."""
    assert history.memory is not None
    ledger, parties = ledger_of(history.signals.tracks, sheet, whose, group)
    ledger = history.memory.recalled(ledger, whose.entities.keys, parties, history.signals.pace)
    return Book(ledger, paginate(ledger.entity, ledger.time), whose.entities.keys, parties)
