"""Known cases among entities: rows resemble a case by their values, and by the evidence that their
histories give."""

from dataclasses import dataclass

import numpy as np

from ..features import sampling
from ..features.feature import Feature, are_categories
from ..kernels.neighbours import CAP, FAR, VALUE
from ..ranking import known_cases
from ..ranking.known_cases import KnownCases
from ..ranking.ranker import Cases, Ranker
from ..runtime import tasks

_FLAGGED = 6.0  # a score that lies as far from none as the ends of a column's usual range do


@dataclass(frozen=True)
class Profiles:
    """Of the rows of one group."""

    ranker: Ranker
    values: np.ndarray  # [feature, row], and under those the score of each family
    width: int  # features

    def _staged(self, values: np.ndarray) -> np.ndarray:
        more = np.empty((values.shape[1], 2, len(values) - self.width), np.float32)
        more[:, VALUE], more[:, CAP] = (values[self.width :].T / _FLAGGED).clip(max=1) ** 2, FAR
        return np.concatenate([self.ranker.staged(values[: self.width]), more], axis=2)

    def learn(self, features: list[Feature], known: np.ndarray) -> KnownCases | None:
        is_category = np.append(
            are_categories(features), np.zeros(len(self.values) - self.width, bool)
        )
        order = sampling.order_of(self.values, is_category)
        cases = Cases.of(self.values, order.hashes, known)
        return known_cases.learn(*map(self._staged, (self.values[:, order.sample], *cases)))

    def steer(self, cases: KnownCases, scores: np.ndarray) -> np.ndarray:
        def part(span: tuple[int, int]) -> np.ndarray:
            return cases.steer(self._staged(self.values[:, slice(*span)]), scores[slice(*span)])

        return np.concatenate(tasks.each(part, tasks.chunks(len(scores), len(self.values))))
