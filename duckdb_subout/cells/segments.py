"""Kinds of rows that a column's rules do not hold for, such as the rows with a bonus.

Errors strike rows of any kind. If a column is doubted in many of the rows that share a value, and
seldom in the others, it is the rules that have missed something. Times and ranges make no kind, so
a bad day or a bad batch is not excused.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np

from ..features.columns import CATEGORY, NUMBER
from ..runtime import tasks
from .blame import EXAMINED, Blamed
from .keys import Index, hashed, sizes_of
from .model import CellModel, Segment
from .verdict import LEAST

_ROWS = 5  # doubted cells that it takes to show one
_FIRST_ROWS = 1 << 14  # that are counted at once, and twice as many each further time
_SHARE, _TIMES = 0.25, 10  # of its rows; and how much more often than in the others


def _as_kinds(model: CellModel, j: int, by: int, by_sign: bool, values: np.ndarray) -> np.ndarray:
    """Some `values` of the column `by`, as they would name a segment of feature j."""
    profile = model.profiles[by]
    if len(profile.placeholders):  # one placeholder does not account for another
        values = np.where(profile.is_placeholder(values), np.nan, values)
    if by == j:  # only as the cap or the floor that is put on a result
        ends = profile.quantiles[[0, -1] * profile.is_number]
        ends = ends[(ends != 0) & ~(profile.wildness(ends) > EXAMINED)]
        return np.where(np.isin(values, ends), values, np.nan)
    return np.abs(np.sign(values)) if by_sign else values


def _of_column(
    model: CellModel, j: int, by: int, by_sign: bool, column: np.ndarray, doubted: np.ndarray
) -> Iterator[Segment]:
    """From the rows in which feature j is `doubted`."""
    kinds_of = partial(_as_kinds, model, j, by, by_sign)
    kinds, counts = np.unique(kinds_of(column[doubted]), return_counts=True)
    is_open = (counts >= _ROWS) & (kinds == kinds)
    rows, begin = np.zeros(len(kinds), int), 0
    while is_open.any() and begin < len(column):  # most kinds soon show too many rows
        part = kinds_of(column[begin : (begin := 2 * begin + _FIRST_ROWS)])
        found = sizes_of(Index(hashed([kinds[is_open]])).find(hashed([part])))
        rows[np.flatnonzero(is_open)[: len(found)]] += found
        is_open &= counts >= _SHARE * rows
    elsewhere = (len(doubted) - counts) / np.maximum(len(column) - rows, 1)
    for k in np.flatnonzero(is_open & (counts >= _TIMES * elsewhere * rows)).tolist():
        yield Segment(j, by, float(kinds[k]), by_sign, float(counts[k] / rows[k]))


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
    found: list[Segment] = []
    for j in np.flatnonzero(sizes_of(blamed.feature[blamed.evidence >= LEAST])).tolist():
        doubted = blamed.row[blamed.feature == j]
        for k in model.order if len(doubted) >= _ROWS else ():
            tasks.checkpoint()
            is_mostly_zero = model.profiles[k].is_number and model.profiles[k].typical == 0
            if kinds[k] in (NUMBER, CATEGORY):
                for by_sign in (False, True) if is_mostly_zero and k != j else (False,):
                    found += _of_column(model, j, k, by_sign, values[k], doubted)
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
