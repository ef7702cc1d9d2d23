"""Whether an estimate holds where a row lies.

One that fits most of a table can be wrong for a smaller group in it. It says nothing against a row
whose nearest rows, in the columns that it rests on, miss it too, and little against a
row that has no near rows there.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..cells.estimates import Estimate
from ..kernels import neighbours
from .space import Space
from .views import RESOLUTION, Pool, View, all_of

_FOLLOWS = 3  # spreads, within which a row follows an estimate
_NEIGHBOURS = 16  # about so many of the sample's rows are asked
_DISSENT = 0.2, 0.5  # shares of them that miss it: where it starts to lose trust, and has none left
_UNSEEN = (
    0.3  # the trust that is left where no rows are near, so that one with neighbours is blamed
)
_PROBES, _NEARLY_ALL = 256, 0.95


def errors_of(estimate: Estimate, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """And the spread that each should have."""
    own, centre, spread = estimate.distribution(values)
    return own - centre, spread


class _Poll(NamedTuple):
    """Of the sample, in the columns that an estimate rests on."""

    columns: np.ndarray
    view: View
    everyone: tuple[np.ndarray, np.ndarray]
    dissenters: tuple[np.ndarray, np.ndarray]
    reach: float  # within which nearly every row has its neighbours


@dataclass(frozen=True)
class Followers:
    space: Space
    sample: np.ndarray  # with its placeholders blank
    _polls: dict[int, _Poll | None] = field(default_factory=dict)

    def _staged(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.space.rows(self.space.points(values)).take(columns, axis=2)

    def _poll(self, estimate: Estimate) -> _Poll | None:
        columns = np.flatnonzero(np.isin(self.space.features, estimate.given))
        misses = np.abs(np.divide(*errors_of(estimate, self.sample))) > _FOLLOWS
        if len(columns) < len({*estimate.given}) or not misses.any():
            return None  # context is not in the space
        rows = self._staged(self.sample, columns)
        view = Pool(rows).view(np.arange(len(rows)), -(-len(rows) // (4 * _NEIGHBOURS)))
        reach = float(np.quantile(view.distances(rows[:_PROBES]), _NEARLY_ALL)) + RESOLUTION
        return _Poll(columns, view, all_of(rows), all_of(rows[misses]), reach)

    def trust(self, estimate: Estimate, values: np.ndarray) -> np.ndarray | float:
        """For each row, from 0 to 1. One that misses it is taken to be the row itself."""
        if estimate.column not in self._polls:
            self._polls[estimate.column] = self._poll(estimate)
        if (poll := self._polls[estimate.column]) is None:
            return 1.0
        reach = poll.view.distances(rows := self._staged(values, poll.columns))
        asked, missed = (neighbours.count_within(rows, *own, reach) - 1 for own in poll[2:4])
        followed = np.interp(missed / np.maximum(asked, _NEIGHBOURS / 2), _DISSENT, [1, 0])
        return followed * np.interp(reach / poll.reach, [1, 2], [1, _UNSEEN])
