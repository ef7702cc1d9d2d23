"""Kinds of rows that a column's rules do not hold for, such as the rows with a bonus.

Errors strike rows of any kind. If a column is doubted in many of the rows that share a value, and
seldom in the others, it is the rules that have missed something. Times and ranges make no kind, so
a bad day or a bad batch is not excused.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, NUMBER
from .blame import EXAMINED, Blamed
from .keys import hashed, numbered, sizes_of
from .model import CellModel, Segment
from .verdict import LEAST

_ROWS = 5  # doubted cells that it takes to show one
_SHARE, _TIMES = 0.25, 10  # of its rows; and how much more often than in the others


class _Kinds(NamedTuple):
    values: np.ndarray
    doubted: np.ndarray
    rows: np.ndarray


def _kinds(column: np.ndarray, doubted: np.ndarray) -> _Kinds | None:
    """The values that `doubted` rows have, with how many of those and of all rows have each."""
    values, counts = np.unique(column[doubted], return_counts=True)
    repeated = (counts >= _ROWS) & (values == values)
    values, counts = values[repeated], counts[repeated]
    if not len(values):
        return None
    numbers = numbered(hashed([np.append(values, column)]))[0]
    return _Kinds(values, counts, sizes_of(numbers)[: len(values)] - 1)


def find(model: CellModel, kinds: list[str], values: np.ndarray, blamed: Blamed) -> list[Segment]:
    """From all the rows of a group, and their cells that a segment could excuse."""
    found, n = [], values.shape[1]
    strong = sizes_of(blamed.feature[blamed.evidence >= LEAST])
    for j in np.flatnonzero(strong).tolist():
        doubted = blamed.row[(blamed.feature == j) & (blamed.evidence > EXAMINED)]
        for k in model.order if len(doubted) >= _ROWS else ():
            profile, column = model.profiles[k], values[k]
            if kinds[k] not in (NUMBER, CATEGORY):
                continue
            ways = [(column, False)]
            if k == j:  # only as the cap or the floor that is put on a result
                ends = [own for own in profile.quantiles[[0, -1] * profile.is_number] if own]
                ends = [own for own in ends if not profile.wildness(np.array([own]))[0] > EXAMINED]
                ways = [(np.where(np.isin(column, ends), column, np.nan), False)]
            elif profile.is_number and profile.typical == 0:
                ways.append((np.abs(np.sign(column)), True))
            for own, by_sign in ways:
                for value, count, rows in zip(*(_kinds(own, doubted) or ()), strict=True):
                    elsewhere = (len(doubted) - count) / max(n - rows, 1)
                    if count >= max(_SHARE, _TIMES * elsewhere) * rows:
                        found.append(Segment(j, k, float(value), by_sign, float(count / rows)))
    return found


def shares(model: CellModel, values: np.ndarray, blamed: Blamed) -> np.ndarray:
    """For each cell, the share of its segment's rows that are doubted too; 0 outside any."""
    found = np.zeros(len(blamed.row))
    for segment in model.segments:
        places = np.flatnonzero(blamed.feature == segment.feature)
        own = values[segment.by, blamed.row[places]]
        places = places[(np.abs(np.sign(own)) if segment.by_sign else own) == segment.value]
        found[places] = np.maximum(found[places], segment.share)
    return found
