"""Evidence from a few columns that depend on one another: each value is common, and yet the row
lies in a void.

Distance here is the largest gap in any column, in units of the reference row's own distance to
its neighbours. So a row beside a tight group counts, though a loose group is sparser.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..features import dependence
from ..kernels.neighbours import CAP
from ..runtime import tasks
from . import chances
from .chances import Tails
from .views import RESOLUTION, Pool, View, lowest

_ROWS, _FEWEST_ROWS = 2048, 32  # of the sample that have all of a subspace's values
_ROWS_A_TILE, _SIZE = 16, 32  # each small sample has a quarter of the rows, and at most 128
_ROUNDS = 4
_CENTRAL = 0.9, 0.99, 0.99  # shares of the rows that are references, as the sparse ones join
_NEAR = 0.7  # a row with a reference row so near is central, without a further look
_LEAST_RADIUS = 0.1  # of the usual one, so that a few rows that coincide are no tight group
_FINEST = RESOLUTION / 40  # added to a radius too, with the step between a column's values
_LEAST_GAP = 0.1  # between the quantiles of its tail
_HEAVIEST = 0.1  # shape of it, which the step from the inside of groups to their edge inflates
# Rows made of stray values show how much of a subspace is void: so many of them reach this score
# where it starts to count, and where it counts in full.
_DEEP, _EMPTY = 3.0, (0.003, 0.01)
_NEEDED = 0.7  # a column is not named if a row is this far out without it


@dataclass(frozen=True)
class Subspace:
    view: View
    tail: Tails
    trust: float  # from 0 to 1

    def of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of those that reach the tail, and their scores.

        A row with a blank or a rare category in it may be of a kind that the pool lacks.
        """
        ratios = self.view.distances(rows, float(self.tail.start))
        far = np.flatnonzero(ratios > self.tail.start)
        far = far[(rows[far, CAP][:, self.view.columns] > 0).all(axis=1)]
        return far, self.trust * self.tail.scores(ratios[far])

    def needed(self, rows: np.ndarray) -> np.ndarray:
        """By row and column: what it adds to the distance, or NaN if it is as empty without."""
        ratios, parts = self.view.with_parts(rows := rows.copy())
        each, columns = np.arange(len(rows)), self.view.columns
        for least in np.argsort(parts, axis=1, kind="stable").T[:-1]:
            caps = rows[each, CAP, columns[least]]
            rows[each, CAP, columns[least]] = 0
            is_needed = self.view.distances(rows) < _NEEDED * ratios
            rows[each, CAP, columns[least]] = caps * is_needed
        return np.where(rows[:, CAP, columns] > 0, parts, np.nan)


def pool_of(sample: np.ndarray, columns: np.ndarray) -> Pool:
    own = sample.take(columns, axis=2)
    return Pool(own[(own[:, CAP] > 0).all(axis=1)][:_ROWS])


def _subspace(sample: np.ndarray, columns: np.ndarray, step: float) -> Subspace | None:
    pool = pool_of(sample, columns)
    if (n := len(pool.rows)) < _FEWEST_ROWS:
        return None

    def local(places: np.ndarray, radii: np.ndarray, rounds: int = 1) -> View:
        view = pool.view(places, min(n // _ROWS_A_TILE, _SIZE), rounds)
        return replace(view, gains=1 / radii[view.references], is_sum=False)

    ratios = local(np.arange(n), np.ones(n, np.float32)).distances(pool.rows)
    radii = ratios + np.float32(_LEAST_RADIUS * np.median(ratios) + step + _FINEST)
    for share in _CENTRAL[:-1]:
        ratios = local(lowest(ratios, share), radii).distances(pool.rows, _NEAR)
    view = local(lowest(ratios, _CENTRAL[-1]), radii, _ROUNDS).staged(ratios, 1 - _CENTRAL[0])
    tail = chances.curve(view.distances(pool.rows), _LEAST_GAP, True, _HEAVIEST)[1]
    # A row is in no void if it is as near to another as that one's own neighbours are.
    tail = tail._replace(start=np.maximum(tail.start, 1))
    stray = np.stack(
        [np.roll(pool.rows[:, :, k], k * n // len(columns), 0) for k in range(len(columns))], 2
    )
    deep = float(tail.value_at(_DEEP))
    trust = float(np.interp(np.mean(view.distances(stray, deep) > deep), _EMPTY, [0, 1]))
    return Subspace(replace(view, columns=columns), tail, trust) if trust else None


def learn(
    sample: np.ndarray, points: np.ndarray, is_coded: np.ndarray, is_judged: np.ndarray
) -> list[Subspace]:
    """From rows as `Space.common` stages them, and their `points`. Judged columns come first.

    Categories that only go with each other are left to the rules of `cells`.
    """
    points, is_coded = (
        np.where(sample[:, CAP].T > 0, points, np.nan)[is_judged],
        is_coded[is_judged],
    )
    points[is_coded & ((points == points).mean(axis=1) < _CENTRAL[0])] = np.nan
    scores = dependence.dependence(points, is_coded, _FEWEST_ROWS)
    found = map(np.array, dependence.dependent_subspaces(scores, len(points) // 2 + 4))
    chosen = [columns for columns in found if not is_coded[columns].all()]
    gaps = np.diff(np.sort(points, axis=1), axis=1)
    steps = np.where(is_coded, RESOLUTION, np.where(gaps > 0, gaps, 1).min(axis=1, initial=1))
    learnt = tasks.each(lambda columns: _subspace(sample, columns, steps[columns].max()), chosen)
    return [own for own in learnt if own]
