"""Known cases: rows move up when they resemble confirmed ones, and down near cleared ones.

Resemblance is measured with each column weighted by how much further confirmed rows lie from
normal ones there than normal rows do, so the subspace in which the cases showed counts most.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .mixtures import Mixtures, components, drawn

MAX_CASES = 512  # of each kind; more are sampled
NOTABLE = 1.0  # a change of score that a reason mentions
_GAIN = 9.0


@dataclass(frozen=True)
class KnownCases:
    mixtures: Mixtures  # distances to normal rows, confirmed cases and cleared cases
    softening: float
    usual_pull: float

    def _pull(self, points: np.ndarray) -> np.ndarray:
        normal, confirmed, cleared = self.mixtures.distances(points) + np.float32(self.softening)
        confirmed = np.where(self.mixtures.calibration[1, 0], confirmed, normal)
        return np.log(np.minimum(normal, cleared) / confirmed)

    def steer(self, points: np.ndarray, scores: np.ndarray) -> np.ndarray:
        change = _GAIN * (self._pull(points) - self.usual_pull)
        return (scores + change * np.maximum(1, scores / 6)).astype(np.float32)


def fit(
    normal: np.ndarray,
    confirmed: np.ndarray,
    cleared: np.ndarray,
    categorical: np.ndarray,
    base: Mixtures,
) -> KnownCases:
    """All rows are in the automatic scale. `normal` is a sample without the confirmed ones."""
    width, weights = len(normal), np.ones(len(normal))
    if confirmed.shape[1]:
        usual = base.score(normal[:, :512], True).shares.mean(axis=0)
        cases = base.score(confirmed, True).shares.mean(axis=0)
        prior = 0.3 / width
        weights = (cases + prior) / (usual + prior)
        weights /= weights.mean()

    def view(rows: np.ndarray) -> tuple[tuple[int, ...], np.ndarray]:
        return tuple(range(width)), components(rows, categorical, weights)

    def all_of(rows: np.ndarray) -> np.ndarray:
        return rows[:, None, np.arange(-(-rows.shape[1] // 4) * 4) % rows.shape[1]]

    typical = view(drawn(normal, 16, 16))
    members = [view(all_of(rows)) if rows.shape[1] else typical for rows in (confirmed, cleared)]
    mixtures = Mixtures.of([typical, *members], base.rarity, base.starts)
    mixtures.calibration[1, 0] = confirmed.shape[1]
    softening = 0.1 * float(np.median(mixtures.distances(normal[:, :512])[0])) + 0.01
    pulls = KnownCases(mixtures, softening, 0.0)._pull(normal[:, :1024])
    return KnownCases(mixtures, softening, float(np.median(pulls)))
