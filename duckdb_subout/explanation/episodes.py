"""Reasons from an entity's history. Every count in one is of that entity's rows."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..features import context
from ..features.categories import Key
from ..features.columns import DATE, DAY, TIMESTAMP
from ..features.feature import WEEKDAY, Feature, places_of
from ..history import bursts, levels
from ..history.likeness import ALL, FIRST, HOURLY, NEAR, PAIR_DAYS, PAIRED, near_range
from ..history.model import History
from ..history.signals import GAP, SUM, Clue, Signal
from ..history.tracks import HOURS, HOURS_STEP, PARTY, SIGN, Track
from .ranges import shown

_SECOND = 1.5  # the score from which on a second piece of evidence is stated
_TIMES = 1.5  # a smaller ratio is not stated
_UNITS = (DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second")
_CODE = re.compile(r"[ _](id|key|no|nr|number)$", re.IGNORECASE)


class Stated(NamedTuple):
    """What the reasons of some rows state: the strongest evidence about each by itself, and its
    strongest burst, unless the weaker is slight."""

    marks: np.ndarray  # clues; the signal -1 stands for the row's values
    episodes: np.ndarray
    has_mark: np.ndarray
    has_episode: np.ndarray

    @staticmethod
    def of(alone: np.ndarray, marks: np.ndarray, episodes: np.ndarray) -> Stated:
        marks["signal"][marks["score"] <= alone] = -1
        own = marks["score"] = np.maximum(marks["score"], alone)
        best = np.maximum(own, episodes["score"])
        least = np.minimum(best, _SECOND)
        has_episode = (episodes["score"] >= least) & (episodes["signal"] >= 0)
        return Stated(marks, episodes, own >= least, has_episode)

    @property
    def has_values(self) -> np.ndarray:
        return self.has_mark & (self.marks["signal"] < 0)


def _counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (count != 1)}"


def _duration(seconds: float, is_bound: bool = False) -> str:
    """Rounded up if it `is_bound` to hold a window."""
    size, unit = next(
        (own for own in _UNITS if seconds >= 2 * own[0] or seconds == own[0]), _UNITS[-1]
    )
    return _counted(max(math.ceil(seconds / size) if is_bound else round(seconds / size), 1), unit)


@dataclass(frozen=True)
class Narrator:
    history: History
    features: list[Feature]
    entity: list[str]
    parties: dict[int, list[Key]]
    lapse: tuple[float, float]

    @cached_property
    def _places(self) -> dict[str, int]:
        return places_of(self.features)

    @cached_property
    def _owner(self) -> str:
        if len(self.entity or ()) != 1:
            return "this entity's" if self.entity else "the table's"
        return f"this {_CODE.sub('', self.entity[0])}'s"

    def _track(self, k: int) -> Track:
        return self.history.signals.tracks[k]

    def _feature(self, k: int) -> Feature:
        return self.features[self._places[self._track(k).name]]

    def _size(self, k: int, is_negative: bool) -> str:
        """The name of an amount without its sign."""
        name = self._track(k).name
        is_signed = is_negative or Track(SIGN, name) in self.history.signals.tracks
        return f"abs({name})" if is_signed else name

    @cached_property
    def _clock(self) -> Feature:
        """Timestamps that are all at midnight are dates."""
        time, tracks = self.history.time, self.history.signals.tracks
        assert time is not None
        is_date = time.kind == TIMESTAMP and Track(HOURS, time.name) not in tracks
        return replace(time, kind=DATE) if is_date else time

    def _time(self, seconds: float) -> str:
        assert self.history.time is not None
        return (self.history.time if seconds % DAY else self._clock).text(seconds)

    def _kind(self, k: int, key: int) -> str:
        role, name = self._track(k)
        if role == SIGN:
            return f"{name} {'below 0' if key else '0 or more'}"
        if role == WEEKDAY:
            return f"weekday({name}) {context.DAYS[key]}"
        if role == PARTY:
            return f"{name} {self.parties[k][key][0]}"
        is_new = key >= len(self._feature(k).labels)
        return (
            f"a {name} that is new to the model"
            if is_new
            else f"{name} {self._feature(k).text(key)}"
        )

    def _like(self, signal: Signal, clue: Clue) -> str:
        """What the rows have in common."""
        how, k, other = signal.like
        if how == FIRST:
            return f"a new {self._track(k).name}"
        if how == HOURLY:
            first = (2 * clue.key - other) * HOURS_STEP
            return f"hour({self._track(k).name}) {first % 24} to {first + 2 * HOURS_STEP - 1}"
        if how == PAIRED:
            role, name = self._track(other)
            kind = "the other sign" if role == SIGN else f"another {name}"
            return f"{kind} and nearly the same {self._track(k).name}"
        if how == NEAR:
            low, high = (shown(self._feature(k), edge) for edge in near_range(clue.key, other))
            ends = f"-{low} to over -{high}" if clue.key & 1 else f"{low} to under {high}"
            return f"{self._track(k).name} {ends}"
        return "" if how == ALL else self._kind(k, clue.key)

    def _level(self, signal: Signal, clue: Clue, row: np.ndarray) -> str:
        feature = self._feature(signal.track)
        by_ratio = levels.is_ratio(signal, self.history.signals.tracks)
        value = float(row[self._places[feature.name]])
        what = "largest" if signal.side > 0 else "smallest"
        if by_ratio and (size := self._size(signal.track, value < 0)) != feature.name:
            what += f" {size}"
        what += f" with {self._like(signal, clue)}" * (signal.like.how != ALL)
        if self.history.time is None:
            what += " in other rows"
        else:
            what += " before" if math.isnan(clue.start) else f" up to {self._time(clue.start)}"
        own = f"{feature.name} {shown(feature, value)}"
        before = shown(feature, clue.before * signal.side)
        if by_ratio and (ratio := clue.total / clue.before) >= _TIMES:
            times = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
            return f"{own} is {times} times {self._owner} {what}, {before}"
        return f"{own}, where {self._owner} {what} is {before}"

    def _window(self, clue: Clue) -> str:
        is_date, since = self._clock.kind == DATE, self._time(clue.since)
        if clue.since == clue.until:
            return f"{'on' if is_date else 'at'} {since}"
        length = _duration(clue.until - clue.since + DAY * is_date, True)
        return f"in {length} ({since} to {self._time(clue.until)})"

    def _burst(self, clue: Clue) -> str:
        signal, when = self.history.signals.signals[clue.signal], self._window(clue)
        amount, kind = bursts.shown_tracks(self.history.signals.tracks, signal)
        like, how, marks = self._like(signal, clue), signal.like.how, []
        if clue.kind == clue.kind and signal.like.track != kind:
            marks.append(self._kind(kind, int(clue.kind)))
        if signal.family != SUM and clue.low == clue.low:
            ends = dict.fromkeys(shown(self._feature(amount), end) for end in (clue.low, clue.high))
            marks.append(f"{self._track(amount).name} {' to '.join(ends)}")
        rows, before = _counted(clue.rows, "row"), f"{clue.before:,.0f}"
        if signal.family == SUM:
            feature, name = self._feature(amount), self._size(amount, clue.low < 0)
            rows += "".join(f" with {mark}" for mark in marks)
            text = f"{name} adds up to {feature.text(clue.total)} over {rows} {when}"
            before = feature.text(clue.before)
        elif how == NEAR:
            text, before = f"{rows} with {' and '.join(marks)} {when}", f"{before} with {like}"
        elif how == PAIRED:
            text = f"{rows} {when}{''.join(f' with {mark}' for mark in marks[-1:])}"
            text += f", each within {PAIR_DAYS} days of one with {like}"
        else:
            text = f"{rows}{f' with {like}' * bool(like)} {when}"
            text += f", all with {' and '.join(marks)}" * bool(marks)
        if clue.since <= clue.start:
            return f"{text}, at the start of {self._owner} history"
        before = before if clue.before else "none"
        span, (start, end) = _duration(clue.since - clue.start), self.lapse
        seen = " that were seen" if start < end <= clue.since else ""
        return f"{text}, against {before} in the {span}{seen} before"

    def _mark(self, clue: Clue, row: np.ndarray) -> str:
        signal, owner = self.history.signals.signals[clue.signal], self._owner
        if signal.family in levels.MEASURED:
            return self._level(signal, clue, row)
        if signal.family == GAP:
            silence, longest = _duration(clue.total), _duration(clue.before)
            return f"a row after a gap of {silence}, where {owner} longest before is {longest}"
        share, rows = f"{clue.before:,.0f}" if clue.before else "none", _counted(clue.rows, "row")
        return f"{self._like(signal, clue)}, as in {share} of {owner} {rows} before"

    def sentences(self, stated: Stated, values: np.ndarray, of_values: list[str]) -> list[str]:
        """From `values[row, feature]`, and the words for each row that `has_values`."""
        found, waiting = [], iter(of_values)
        for row, *own, has_mark, has_episode in zip(
            values, *(p.tolist() for p in stated), strict=True
        ):
            (mark, episode), parts = map(Clue._make, own), []
            if has_mark:
                parts.append(next(waiting) if mark.signal < 0 else self._mark(mark, row))
            if has_episode:
                parts.insert(mark.score >= episode.score, self._burst(episode))
            found.append("; ".join(parts))
        return found
