"""Known cases: rows move up when they resemble confirmed ones, and down near cleared ones.

Resemblance is measured with each column weighted by how much further confirmed rows lie from
normal ones there than normal rows do, so the subspace in which the cases showed counts most.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels import neighbours
from ..kernels.neighbours import CAP
from .views import BROAD_SIZE, RESOLUTION, Pool, View, all_of, row_keys

MAX_CASES = 512  # of each kind; more are sampled
NOTABLE = 1.0  # a change of score that a reason mentions
_GAIN = 4.0  # so that a row that is a third as far from a case as from the bulk is flagged
_FULL = 6.0  # a higher score moves in proportion, so that a cleared case can bring any down
_PRIOR = 0.3  # of a column's even share of the distance, added to that of either kind of row
_SOFTENING = 0.1  # of the usual distance, added to each, so that an exact match has a finite pull
_LOWEST = 0.1  # lower scores count as this, so that a case can lift the most ordinary row
_USUAL = 0.9  # of the normal rows do not move up
_UNLIKE = -0.5  # the pull below which a row is much nearer to the bulk than to a case
_FAINT = 0.05  # of such a pull counts, or one remote case would lift every row at the bulk's edge
_NORMAL_ROWS = 1024


def _view(rows: np.ndarray) -> View:
    return Pool(rows).view(np.arange(len(rows)), BROAD_SIZE)


@dataclass(frozen=True)
class KnownCases:
    """The three kinds of row are staged."""

    normal: np.ndarray
    confirmed: np.ndarray
    cleared: np.ndarray
    weights: np.ndarray  # of the columns
    softening: float
    usual_pull: float

    @cached_property
    def _normal(self) -> View:
        return _view(self.normal * self.weights)

    @cached_property
    def _cases(self) -> list[tuple[np.ndarray, np.ndarray] | None]:
        kinds = self.confirmed, self.cleared
        return [all_of(own * self.weights) if len(own) else None for own in kinds]

    def pull(self, rows: np.ndarray) -> np.ndarray:
        """A blank resembles nothing, so a row is pulled less as it fills less of the weights."""
        filled = ((rows[:, CAP] > 0) * self.weights).sum(axis=1) / self.weights.sum()
        rows = rows * self.weights
        normal = self._normal.distances(rows)
        confirmed, cleared = (neighbours.nearest(rows, *c) if c else normal for c in self._cases)
        ratio = (np.minimum(normal, cleared) + self.softening) / (confirmed + self.softening)
        return np.log(ratio) * filled**2

    def steer(self, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """A score that would fall below 1 only nears 0, which keeps the order."""
        pull = self.pull(rows) - self.usual_pull
        pull -= (1 - _FAINT) * pull.clip(0, max(_UNLIKE - self.usual_pull, 0))
        moved = _GAIN * pull * np.maximum(1, scores / _FULL)
        lifted = np.maximum(scores, 1) + np.log(scores.clip(_LOWEST, 1)) + moved
        return np.where(lifted < 1, np.exp(np.minimum(lifted, 1) - 1), lifted)


def _shares(view: View, rows: np.ndarray) -> np.ndarray:
    parts = view.with_parts(rows)[1].astype(float)
    return (parts / (parts.sum(axis=1, keepdims=True) + 1e-30)).mean(axis=0)


def learn(sample: np.ndarray, confirmed: np.ndarray, cleared: np.ndarray) -> KnownCases | None:
    """From staged rows. Those of the sample that equal a confirmed one are not normal."""
    normal = sample[~np.isin(row_keys(sample), row_keys(confirmed))][:_NORMAL_ROWS]
    confirmed, cleared = (own[(own[:, CAP] > 0).any(axis=1)] for own in (confirmed, cleared))
    if not len(normal) or not len(confirmed) + len(cleared):
        return None
    weights = np.ones(normal.shape[2])
    if len(confirmed):
        view, prior = _view(normal), _PRIOR / len(weights)
        weights = (_shares(view, confirmed) + prior) / (_shares(view, normal) + prior)
    weights = (weights / weights.mean()).astype(np.float32)
    # Where a case is blank, it is like an ordinary row.
    confirmed, cleared = (
        np.where(own[:, [CAP]] > 0, own, normal[0]) for own in (confirmed, cleared)
    )
    usual = np.median(_view(normal * weights).distances(normal * weights))
    softening = float(_SOFTENING * usual + RESOLUTION)
    found = KnownCases(normal, confirmed, cleared, weights, softening, 0.0)
    usual_pull = np.quantile(found.pull(normal), _USUAL) if len(confirmed) else 0
    return replace(found, usual_pull=float(usual_pull))
