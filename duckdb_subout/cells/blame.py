"""Which cell of a row is the wrong one.

One wrong value makes the cells that it predicts look wrong too. The blamed cell is the one whose
own evidence, with what the others lose when it is blank, is greatest. It is then left blank, and
the rest of the row is judged again.
"""

from typing import NamedTuple

import numpy as np

from ..runtime import tasks
from .copies import Copies, Rows
from .model import CellModel

EXAMINED = 2.0  # a row with less evidence is not worth a second look
_CANDIDATES = 4  # cells of a row that are tried
# The weight of the other cells, whose evidence partly repeats the cell's own. What they lose with
# it counts against it, and what they keep counts for it: a row that is odd all over has no typo.
_OTHERS = 0.4
_CONFIRMED = 0.25  # of the doubt counts toward blaming a cell that a formula confirms
_TURNS = 8  # wrong cells that are found in one row


class Blamed(NamedTuple):
    """Cells, with each row's in the order in which they were blamed."""

    row: np.ndarray
    feature: np.ndarray
    evidence: np.ndarray
    doubt: np.ndarray  # the evidence with that of the other cells, which orders them better
    is_examined: np.ndarray  # and so left blank when the later cells of its row were judged

    def take(self, places: Rows) -> Blamed:
        return Blamed(*(own[places] for own in self))

    def for_all(self, copies: Copies) -> Blamed:
        """From the cells of the distinct rows."""
        rows, places = copies.spread(self.row)
        return self.take(places)._replace(row=rows)

    @staticmethod
    def lone(rows: np.ndarray, features: np.ndarray, evidence: np.ndarray) -> Blamed:
        """Cells that the rest of their row was not asked about."""
        return Blamed(rows, features, evidence, evidence, np.zeros(len(rows), bool))

    @staticmethod
    def joined(parts: list[Blamed]) -> Blamed:
        none = Blamed.lone(np.empty(0, int), np.empty(0, int), np.empty(0, np.float32))
        return Blamed(*map(np.concatenate, zip(none, *parts, strict=True)))


def _examine(
    model: CellModel, values: np.ndarray, alone: np.ndarray, evidence: np.ndarray
) -> tuple[Blamed, np.ndarray]:
    """Each row's blamed cell, and the evidence that is left without it."""
    n, order = values.shape[1], np.array(model.order)
    ranked = order[np.argsort(-evidence[order], axis=0, kind="stable")[:_CANDIDATES]]
    most = evidence.max(axis=0)
    best = Blamed(np.arange(n), ranked[0].copy(), most.copy(), most.copy(), np.ones(n, bool))
    left, merits = evidence.copy(), np.full(n, -np.inf)
    for j in order[np.isin(order, ranked)].tolist():
        tasks.checkpoint()
        rows = np.flatnonzero((ranked == j).any(axis=0) & (evidence[j] > 0))
        others, after = model.dependents[j], evidence.take(rows, axis=1)
        own, lost = after[j].copy(), after[others]
        if others and len(rows):
            without = values.take(rows, axis=1)
            without[j] = np.nan
            after[others] = model.evidence(others, without, alone.take(rows, axis=1))
        after[j] = 0
        lost -= after[others]
        doubt = own + _OTHERS * (sum(lost) - after[order].clip(0).cumsum(axis=0)[-1])
        # If it explains the row's worst cell, that cell's evidence is evidence against it.
        own = np.maximum(own, most[rows] - after.max(axis=0).clip(0))
        merit = doubt * np.where(model.is_confirmed(j, values.take(rows, axis=1)), _CONFIRMED, 1)
        better = merit > merits[rows]
        rows = rows[better]
        merits[rows] = merit[better]
        best.feature[rows], best.evidence[rows], best.doubt[rows] = j, own[better], doubt[better]
        left[:, rows] = after[:, better]
    return best, left


def blame_worst(model: CellModel, values: np.ndarray, alone: np.ndarray, least: float) -> Blamed:
    """One cell of each row in which any has the `least` evidence."""
    evidence = model.evidence(range(len(values)), values, alone)
    if not len(rows := np.flatnonzero(evidence.max(axis=0) >= least)):
        return Blamed.joined([])
    own = (part.take(rows, axis=1) for part in (values, alone, evidence))
    return _examine(model, *own)[0]._replace(row=rows)


def blame(model: CellModel, values: np.ndarray, alone: np.ndarray) -> Blamed:
    """The cells with any evidence against them. `alone` is what needs no other column."""
    rows, order, found = np.arange(values.shape[1]), np.array(model.order), []
    evidence = model.evidence(range(len(values)), values, alone)
    least = max(EXAMINED, np.log(len(values) / 2))  # some cell of a wide row has more by chance
    for turn in range(_TURNS + 1):
        most = evidence.max(axis=0)
        examined = (most >= least) & (turn < _TURNS)
        plain = np.flatnonzero((most > 0) & ~examined)
        worst = order[evidence.take(plain, axis=1)[order].argmax(axis=0)]
        found.append(Blamed.lone(rows[plain], worst, most[plain]))
        if not examined.any():
            break
        rows, values, alone, evidence = (
            own.compress(examined, axis=-1) for own in (rows, values, alone, evidence)
        )
        best, evidence = _examine(model, values, alone, evidence)
        values[best.feature, best.row] = np.nan
        found.append(best._replace(row=rows))
    return Blamed.joined(found)
