"""What a model says of rows, before it is put into words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..clustering.model import MIN_ROWS, NO_CLUSTER
from ..ranking.ranker import Scores

# In place of a cluster. The first leaves a row its score, and the others do not.
TOO_FEW_VALUES, NO_VALUES, TOO_FEW_ROWS, NO_MODEL = range(NO_CLUSTER - 1, NO_CLUSTER - 5, -1)
UNJUDGED = {
    NO_VALUES: "no values to judge: every feature is missing",
    TOO_FEW_ROWS: (
        f"too few rows to choose parameters from: it takes {MIN_ROWS}, or eps and min_pts"
    ),
    NO_MODEL: "the model was not fitted to this partition",
}


def with_too_few(clusters: np.ndarray, values: np.ndarray, min_dims: int) -> np.ndarray:
    """Marks the rows that have too few of the searched `values` to be in any."""
    if np.isnan(values.min()):
        clusters[(values == values).sum(axis=0) < min_dims] = TOO_FEW_VALUES
    return clusters


class Verdicts(NamedTuple):
    """One entry per row. `cluster` is the primary one, or why there is none."""

    cluster: np.ndarray
    scores: Scores

    @staticmethod
    def of(cluster: np.ndarray, scores: Scores) -> Verdicts:
        cluster[scores.named[:, 0] < 0] = NO_VALUES
        return Verdicts(cluster, scores)

    @staticmethod
    def blank(n: int, why: int = NO_MODEL) -> Verdicts:
        return Verdicts(np.full(n, why, np.int32), Scores.blank(n))

    @staticmethod
    def joined(parts: Sequence[Verdicts]) -> Verdicts:
        clusters, scores = zip(*parts, strict=True)
        return Verdicts(
            np.concatenate(clusters), Scores(*map(np.concatenate, zip(*scores, strict=True)))
        )

    @property
    def score(self) -> np.ndarray:
        return self.scores.score

    @property
    def is_scored(self) -> np.ndarray:
        return self.cluster >= TOO_FEW_VALUES

    def take(self, rows: np.ndarray | slice) -> Verdicts:
        return Verdicts(self.cluster[rows], self.scores.take(rows))
