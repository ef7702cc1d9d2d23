"""The suspect cells of a table, each with its cause."""

from typing import NamedTuple

import numpy as np

from ..cells import texts
from ..cells.judging import text_faults
from ..cells.keys import sizes_of
from ..cells.verdict import LEAST
from ..ranking.company import SEVERAL
from .inquiry import Inquiry


def _are_common_faults(inquiry: Inquiry) -> np.ndarray:
    """Flags for the judged cells with a misspelt or new category that too many rows share for
    each to be suspect."""
    sheet, blamed = inquiry.sheet, inquiry.judged.blamed
    found = np.zeros(len(blamed.row), bool)
    for j in filter(sheet.is_category, sheet.texts if len(found) else ()):
        places = np.flatnonzero(blamed.feature == j)
        codes = sheet.texts[j].codes[blamed.row[places]]
        common = np.flatnonzero(sizes_of(codes) >= SEVERAL)
        faults = text_faults(sheet, inquiry.rules, j, common)
        is_fault = (faults.evidence >= LEAST) & np.isin(faults.cause, [texts.SLIP, texts.NEW])
        found[places] = np.isin(codes, common[is_fault])
    return found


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
        places = np.flatnonzero(is_suspect | _are_common_faults(inquiry))
        places = places[np.lexsort((inquiry.ties(blamed.row[places]), -blamed.doubt[places]))]
        causes = np.empty(len(places), int), np.empty(len(places), object), np.empty(len(places))
        for own, doubts in inquiry.inspection.doubts(blamed, places):
            for whole, part in zip(causes, doubts.causes(), strict=True):
                whole[own] = part
        strength = blamed.evidence[places].clip(LEAST) / np.log(10)
        return Suspects(places, blamed.row[places], blamed.feature[places], strength, *causes)

    def example(self, inquiry: Inquiry) -> str:
        """The reason of the first."""
        return inquiry.inspection.entries(inquiry.judged.blamed, self.place[:1])[0]["reason"]
