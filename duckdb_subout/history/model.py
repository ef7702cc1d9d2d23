"""What was learnt about the entities of a table."""

from dataclasses import dataclass

import numpy as np

from ..features.feature import Feature
from ..ranking import chances
from ..ranking.chances import Tails
from ..ranking.known_cases import KnownCases
from .judging import Signals
from .memory import Memory

_QUANTILES = 1 << 16  # that stand for the sums of all rows
_LEAST_STEP = 1.0  # between quantiles four times as far out, as when two families rise together


@dataclass(frozen=True)
class History:
    time: Feature | None
    signals: Signals
    knots: np.ndarray  # these two as `chances.curve` gives them, for the sum of the evidence
    tail: Tails
    known_cases: dict[int, KnownCases]  # by group
    memory: Memory | None = None  # only a stored model has it

    @staticmethod
    def calibrated(
        time: Feature | None, signals: Signals, sums: np.ndarray, cases: dict[int, KnownCases]
    ) -> History:
        """The sums are of logarithms of chances, so their tail is exponential."""
        sample = np.sort(sums)[:: len(sums) // _QUANTILES + 1] if len(sums) else np.zeros(1)
        knots, tail = chances.curve(sample, _LEAST_STEP)
        return History(time, signals, knots, tail.exponential(), cases)

    @property
    def until(self) -> float | None:
        """The time of the last fitted row."""
        return self.memory.until if self.memory and self.time else None

    def scores(self, sums: np.ndarray) -> np.ndarray:
        return chances.on_curve(sums, self.knots, self.tail).astype(np.float32)
