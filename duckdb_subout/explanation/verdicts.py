"""What a model says of rows, before it is put into words."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..clustering.model import NO_CLUSTER
from ..kernels.mixtures import MAX_NAMED

# In place of a cluster. The first leaves a row its score, and the others do not.
TOO_FEW_VALUES, NO_VALUES, TOO_FEW_ROWS, NO_MODEL = range(NO_CLUSTER - 1, NO_CLUSTER - 5, -1)


class Verdicts(NamedTuple):
    """One entry per row. `cluster` is the primary one, or why there is none."""

    cluster: np.ndarray
    score: np.ndarray
    unsteered: np.ndarray
    named: np.ndarray

    @staticmethod
    def blank(n: int) -> Verdicts:
        named = np.full((n, MAX_NAMED), -1, np.int16)
        score, unsteered = np.zeros((2, n), np.float32)
        return Verdicts(np.full(n, NO_MODEL, np.int32), score, unsteered, named)

    @property
    def is_scored(self) -> np.ndarray:
        return self.cluster >= TOO_FEW_VALUES

    def take(self, rows: np.ndarray | slice) -> Verdicts:
        return Verdicts(*(part[rows] for part in self))
