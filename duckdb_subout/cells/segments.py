"""Kinds of rows that a column's rules do not hold for, such as the rows with a bonus.

Errors strike rows of any kind. If a column is doubted in many of the rows that share a value, and
seldom in the others, it is the rules that have missed something. Times and ranges make no kind, so
a bad day or a bad batch is not excused.
"""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from ..features.columns import CATEGORY, NUMBER
from ..runtime import tasks
from .blame import EXAMINED, Blamed
from .keys import Index, hashed, sizes_of
from .model import CellModel, Segment
from .verdict import LEAST

_ROWS = 5  # doubted cells that it takes to show one
_SHARE, _TIMES = 0.25, 10  # of its rows; and how much more often than in the others


def _kinds(column: np.ndarray, doubted: np.ndarray) -> Iterator[tuple[float, int, int]]:
    """The values that `doubted` rows have, with how many of those and of all rows have each."""
    values, counts = np.unique(column[doubted], return_counts=True)
    repeated = (counts >= _ROWS) & (values == values)
    values, counts = values[repeated], counts[repeated]
    if len(values):
        rows = sizes_of(Index(hashed([values])).find(hashed([column])))
        yield from zip(values.tolist(), counts.tolist(), rows.tolist(), strict=True)


def _excusable(model: CellModel, values: np.ndarray, blamed: Blamed) -> np.ndarray:
    """Text among numbers and a negative placeholder are wrong in any kind of row."""
    found = np.ones(len(blamed.row), bool)
    for j in np.unique(blamed.feature[blamed.feature < len(values)]).tolist():
        own = values[j, blamed.row[places := blamed.feature == j]]
        found[places] = (own == own) & ~(model.profiles[j].is_placeholder(own) & (own < 0))
    return found


def find(model: CellModel, kinds: list[str], values: np.ndarray, blamed: Blamed) -> list[Segment]:
    """From all the rows of a group, and their doubted cells."""
    blamed = blamed.take(_excusable(model, values, blamed))
    found, n = [], values.shape[1]
    strong = sizes_of(blamed.feature[blamed.evidence >= LEAST])
    for j in np.flatnonzero(strong).tolist():
        doubted = blamed.row[blamed.feature == j]
        for k in model.order if len(doubted) >= _ROWS else ():
            tasks.checkpoint()
            profile, column = model.profiles[k], values[k]
            if kinds[k] not in (NUMBER, CATEGORY):
                continue
            if len(profile.placeholders):  # one placeholder does not account for another
                column = np.where(profile.is_placeholder(column), np.nan, column)
            ways = [(column, False)]
            if k == j:  # only as the cap or the floor that is put on a result
                ends = [own for own in profile.quantiles[[0, -1] * profile.is_number] if own]
                ends = [own for own in ends if not profile.wildness(np.array([own]))[0] > EXAMINED]
                ways = [(np.where(np.isin(column, ends), column, np.nan), False)]
            elif profile.is_number and profile.typical == 0:
                ways.append((np.abs(np.sign(column)), True))
            for own, by_sign in ways:
                for value, count, rows in _kinds(own, doubted):
                    elsewhere = (len(doubted) - count) / max(n - rows, 1)
                    if count >= max(_SHARE, _TIMES * elsewhere) * rows:
                        found.append(Segment(j, k, value, by_sign, count / rows))
    return found


def excused(model: CellModel, values: np.ndarray, blamed: Blamed) -> Blamed:
    """In a segment a cell is only as doubtful as it is unusual to be doubted there."""
    if not model.segments:
        return blamed
    most = np.full(len(blamed.row), np.inf, np.float32)
    excusable = _excusable(model, values, blamed)
    for (j, by, by_sign), alike in groupby(model.segments, lambda s: (s.feature, s.by, s.by_sign)):
        kinds, shares = np.array([(segment.value, segment.share) for segment in alike]).T
        # The blame may fall on a column that it predicts, too.
        features = {j, *(model.dependents[j] if j < len(values) else ())} - ({by} - {j})
        places = np.flatnonzero(excusable & np.isin(blamed.feature, list(features)))
        own = values[by, blamed.row[places]]
        kind = Index(hashed([kinds])).find(hashed([np.abs(np.sign(own)) if by_sign else own]))
        most[places] = np.minimum(most[places], np.append(np.log(2 / shares), np.inf)[kind])
    return blamed._replace(
        evidence=blamed.evidence.clip(max=most), doubt=blamed.doubt.clip(max=most)
    )
