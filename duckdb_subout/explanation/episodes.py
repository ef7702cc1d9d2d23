"""Reasons from an entity's history. Every count in one is of that entity's rows."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features import context
from ..features.categories import Key
from ..features.columns import DATE, DAY
from ..features.feature import WEEKDAY, Feature
from ..history import bursts, levels
from ..history.judging import Signals
from ..history.likeness import ALL, FIRST, NEAR, PAIR_DAYS, PAIRED, near_range
from ..history.model import History
from ..history.signals import BURSTS, GAP, SUM, Clue, Signal
from ..history.tracks import BAND, HOURS, PARTY, SIGN, Track
from .ranges import shown

_SECOND = 1.5  # the score from which on a second piece of evidence is stated
_TIMES = 1.5  # a smaller ratio is not stated
_UNITS = (DAY, "day"), (3600, "hour"), (60, "minute"), (1, "second")
_CODE = re.compile(r"[ _](id|key|no|nr|number)$", re.IGNORECASE)


def stated(signals: Signals, clues: list[Clue], alone: float) -> list[Clue | None]:
    """What a row's reason states, of its clues and, as None, its values, which score `alone`."""
    if len(clues) > 1:
        first, second = (signals.signals[clue.signal] for clue in clues[:2])
        if {first.family, second.family} <= {*levels.MEASURED} and first.track == second.track:
            clues = clues[:1]
    found = sorted([None, *clues], key=lambda clue: -(clue.score if clue else alone))
    return found[:1] + [c for c in found[1:2] if (c.score if c else alone) >= _SECOND]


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

    @cached_property
    def _places(self) -> dict[str, int]:
        return {f.name: j for j, f in enumerate(self.features) if not f.part}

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

    def _time(self, seconds: float) -> str:
        assert self.history.time is not None
        return self.history.time.text(seconds)

    def _kind(self, k: int, key: int) -> str:
        role, name = self._track(k)
        if role == SIGN:
            return f"{name} {'below 0' if key else '0 or more'}"
        if role == HOURS:
            return f"hour({name}) {key * BAND} to {(key + 1) * BAND - 1}"
        if role == WEEKDAY:
            return f"weekday({name}) {context.DAYS[key]}"
        if role == PARTY:
            return f"{name} {self.parties[k][key][0]}"
        return f"{name} {self._feature(k).text(key)}"

    def _like(self, signal: Signal, clue: Clue) -> str:
        """What the rows have in common."""
        how, k, other = signal.like
        if how == FIRST:
            return f"a new {self._track(k).name}"
        if how == PAIRED:
            role, name = self._track(other)
            kind = "the other sign" if role == SIGN else f"another {name}"
            return f"nearly the {self._track(k).name} of a row with {kind} within {PAIR_DAYS} days"
        if how == NEAR:
            low, high = (shown(self._feature(k), edge) for edge in near_range(clue.key, other))
            ends = f"-{low} to over -{high}" if clue.key & 1 else f"{low} to under {high}"
            return f"{self._track(k).name} {ends}"
        return "" if how == ALL else self._kind(k, clue.key)

    def _level(self, signal: Signal, clue: Clue, row: np.ndarray) -> str:
        feature, by_ratio = (
            self._feature(signal.track),
            levels.is_ratio(signal, self.history.signals.tracks),
        )
        value = float(row[self._places[feature.name]])
        what = "largest" if signal.side > 0 else "smallest"
        if by_ratio and (size := self._size(signal.track, value < 0)) != feature.name:
            what += f" {size}"
        what += f" with {self._like(signal, clue)}" * (signal.like.how != ALL)
        if self.history.time is None:
            what += " in other rows"
        else:
            what += " before" if math.isnan(clue.start) else f" up to {self._time(clue.start)}"
        own, before = (
            f"{feature.name} {shown(feature, value)}",
            shown(feature, clue.before * signal.side),
        )
        if by_ratio and (ratio := clue.total / clue.before) >= _TIMES:
            times = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
            return f"{own} is {times} times {self._owner} {what}, {before}"
        return f"{own}, where {self._owner} {what} is {before}"

    def _window(self, clue: Clue) -> str:
        assert self.history.time is not None
        is_date, since = self.history.time.kind == DATE, self._time(clue.since)
        if clue.since == clue.until:
            return f"{'on' if is_date else 'at'} {since}"
        length = _duration(clue.until - clue.since + DAY * is_date, True)
        return f"in {length} ({since} to {self._time(clue.until)})"

    def _burst(self, signal: Signal, clue: Clue, when: str) -> str:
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
            text, before = (
                f"{name} adds up to {feature.text(clue.total)} over {rows} {when}",
                feature.text(clue.before),
            )
        elif how == NEAR:
            text, before = f"{rows} with {' and '.join(marks)} {when}", f"{before} with {like}"
        else:
            text = f"{rows}{f' with {like}' * bool(like)} {when}"
            text += f", all with {' and '.join(marks)}" * bool(marks)
        if clue.since <= clue.start:
            return f"{text}, at the start of {self._owner} history"
        before = before if clue.before else "none"
        return f"{text}, against {before} in the {_duration(clue.since - clue.start)} before"

    def _clause(self, clue: Clue, row: np.ndarray, last: Clue | None) -> str:
        signal = self.history.signals.signals[clue.signal]
        if signal.family in levels.MEASURED:
            return self._level(signal, clue, row)
        if signal.family == GAP:
            silence, longest = _duration(clue.total), _duration(clue.before)
            return f"it comes after a gap of {silence}, where {self._owner} longest before is {longest}"
        if signal.family in BURSTS:
            is_same = (
                last is not None
                and (last.since, last.until) == (clue.since, clue.until)
                and clue.since < clue.until
            )
            return self._burst(signal, clue, "in that time" if is_same else self._window(clue))
        share = f"{clue.before:,.0f}" if clue.before else "none"
        return f"{self._like(signal, clue)}, as in {share} of {self._owner} {_counted(clue.rows, 'row')} before"

    def sentence(self, clues: list[Clue | None], row: np.ndarray, of_values: str) -> str:
        """From what `stated` gives, the row's values, and what those show alone."""
        pairs = zip(clues, [None, *clues], strict=False)
        return "; ".join(
            self._clause(clue, row, last) if clue else of_values for clue, last in pairs
        )
