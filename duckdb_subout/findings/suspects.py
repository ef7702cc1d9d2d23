"""The suspect cells of a table, each with its cause."""

from typing import NamedTuple

import numpy as np

from .inquiry import Inquiry


class Suspects(NamedTuple):
    """The most doubtful first."""

    place: np.ndarray  # among the judged cells
    row: np.ndarray
    feature: np.ndarray
    strength: np.ndarray  # its evidence, as a score
    text: np.ndarray  # these three as `Causes` has them
    rule: np.ndarray
    expected: np.ndarray

    def take(self, places: np.ndarray) -> Suspects:
        return Suspects(*(own[places] for own in self))

    @staticmethod
    def of(inquiry: Inquiry) -> Suspects:
        blamed, is_suspect = inquiry.judged
        places = np.flatnonzero(is_suspect)
        places = places[np.lexsort((inquiry.ties(blamed.row[places]), -blamed.doubt[places]))]
        causes = np.empty(len(places), int), np.empty(len(places), object), np.empty(len(places))
        for own, doubts in inquiry.inspection.doubts(blamed, places):
            for whole, part in zip(causes, doubts.causes(), strict=True):
                whole[own] = part
        strength = blamed.evidence[places] / np.log(10)
        return Suspects(places, blamed.row[places], blamed.feature[places], strength, *causes)

    def example(self, inquiry: Inquiry) -> str:
        """The reason of the first."""
        return inquiry.inspection.entries(inquiry.judged.blamed, self.place[:1])[0]["reason"]
