"""Signals: what is measured along the tracks. Those of one family say much the same."""

from typing import NamedTuple

import numpy as np

from ..features.feature import WEEKDAY
from .likeness import ALL, FIRST, HOURLY, NEAR, PAIRED, SAME, Likeness
from .pages import Ledger
from .tracks import AMOUNT, HOURS, KIND, MEASURE, PARTY, SIGN, SIZE, Track, with_role

LEVELS = LEVEL, KIND_LEVEL, GAP = "level", "level_in_kind", "gap"
BURSTS = COUNT, SUM, ALIKE, NEW, PAIRS = "count", "sum", "alike", "new", "pairs"
RARE = "rare"
FAMILIES = *LEVELS, *BURSTS, RARE
EVERY_ROW = Likeness(ALL)
_DIRECTIONS = 2  # kinds that may tell money in from money out; such a column has few values
STATED = 1.0  # the score from which on a signal leaves a clue


class Clue(NamedTuple):
    """What a signal saw at a row. `levels` and `bursts` say what they put in the fields."""

    row: int
    signal: int
    score: float
    key: int  # what the like rows share
    rows: int
    since: float
    until: float
    start: float
    total: float
    before: float
    low: float
    high: float
    kind: float


CLUE = np.dtype(
    [(name, "i4" if kind is int else "f8") for name, kind in Clue.__annotations__.items()]
)


class Clues(NamedTuple):
    """At most one for each row of a table."""

    found: np.ndarray
    places: np.ndarray  # of each row's, or -1

    @staticmethod
    def of(parts: list[np.ndarray], n: int) -> Clues:
        """Those of the first `n` rows."""
        none = clues(np.array([n]), signal=np.array([-1]))
        found = np.concatenate([*(own[own["row"] < n] for own in parts), none], dtype=CLUE)
        places = np.full(n, -1, np.int32)
        places[found["row"][:-1]] = np.arange(len(found) - 1)
        return Clues(found, places)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """A row with no clue gets one with the signal -1 and the score 0."""
        return self.found[self.places[rows]]


class Signal(NamedTuple):
    family: str
    like: Likeness
    track: int = -1  # the number that it measures
    side: int = 1  # -1 for how low that is

    @property
    def tracks(self) -> list[int]:
        """All that it reads."""
        kind = self.like.other if self.like.how == PAIRED else -1
        return [k for k in (self.track, self.like.track, kind) if k >= 0]


class Norm(NamedTuple):
    """What peers show of a signal. `levels` and `bursts` say what the numbers are."""

    by_key: np.ndarray  # the last entry of these two is for any other key
    scales: np.ndarray
    by_group: np.ndarray
    shift: float


def of_keys(table: np.ndarray, key: np.ndarray) -> np.ndarray:
    """From `by_key` or `scales`."""
    return table.take(key, mode="clip") if len(table) > 1 else table[0]


def group_means(ledger: Ledger, values: np.ndarray, groups: int) -> np.ndarray:
    """Of a value for each row. A group with none gets the mean of all."""
    is_known = values == values
    group, values = ledger.group[is_known], values[is_known]
    sums, counts = np.bincount(group, values, groups), np.bincount(group, minlength=groups)
    return np.where(counts > 0, sums / counts.clip(1), sums.sum() / max(len(values), 1))


def signals_of(tracks: list[Track], sizes: list[int], is_timed: bool) -> list[Signal]:
    """Those that read one stream stand together. `sizes` counts the values of each track."""
    found = [Signal(LEVEL, EVERY_ROW, k) for k in with_role(tracks, AMOUNT, SIZE, MEASURE)]
    found += [Signal(LEVEL, EVERY_ROW, k, -1) for k in with_role(tracks, MEASURE)]
    if not is_timed:
        return found
    amounts, kinds = with_role(tracks, AMOUNT), with_role(tracks, SIGN, KIND)
    found += [Signal(GAP, EVERY_ROW), Signal(COUNT, EVERY_ROW)]
    found += [Signal(SUM, EVERY_ROW, k) for k in amounts]
    for like in (Likeness(SAME, k) for k in kinds):
        found += [Signal(KIND_LEVEL, like, amount) for amount in amounts]
        found += [Signal(COUNT, like), Signal(RARE, like)]
    for like in (Likeness(HOURLY, k, grid) for k in with_role(tracks, HOURS) for grid in (0, 1)):
        found += [Signal(COUNT, like), Signal(RARE, like)]
    found += [Signal(RARE, Likeness(SAME, k)) for k in with_role(tracks, WEEKDAY)]
    for k in with_role(tracks, PARTY):
        first = Likeness(FIRST, k)
        found += [Signal(COUNT, Likeness(SAME, k)), Signal(NEW, first), Signal(RARE, first)]
    found += [Signal(ALIKE, Likeness(NEAR, k, grid)) for k in amounts for grid in (0, 1)]
    directions = sorted(kinds, key=sizes.__getitem__)[:_DIRECTIONS]
    return found + [Signal(PAIRS, Likeness(PAIRED, k, d)) for k in amounts[:1] for d in directions]


def clues(rows: np.ndarray, /, **fields: np.ndarray) -> np.ndarray:
    found = np.zeros(len(rows), CLUE)
    for name, values in (fields | {"row": rows}).items():
        found[name] = values
    return found
