"""Reasons: the evidence that set some rows' scores, in the user's names and units.

One row in twenty gets one, so they are put together a column at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.sheet import Sheet
from ..features.columns import CATEGORY
from ..features.feature import REPEATS
from ..ranking.chances import ORDINARY
from ..ranking.ranker import EXTREME, IN_CLUMP, ISOLATED, Scores
from ..runtime import tasks
from .cells import listed
from .census import Census, Facts
from .ranges import all_shown, shown

_FEW = 5  # rows; a value that no more have needs no other to be unusual
_STATED = 2, 3  # values of an isolated row: in brief, and in detail


def _joined(words: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The first so many of `words[place, row]`, as in "a with b, c and d"."""
    found = words[0].copy()
    for place in range(1, counts.max(initial=0)):
        rows = np.flatnonzero(counts > place)
        joint = np.where(counts[rows] == place + 1, " and ", ", ") if place > 1 else " with "
        found[rows] += joint + words[place, rows]
    return found


@dataclass(frozen=True)
class Reasons:
    """For some rows of a sheet. Below, *places* are among those rows."""

    census: Census
    sheet: Sheet
    rows: np.ndarray
    scores: Scores

    def _words(self, j: int, places: np.ndarray) -> np.ndarray:
        """The feature's name and value."""
        feature, rows = self.sheet.features[j], self.rows[places]
        values, back = np.unique(own := self.sheet.values[j, rows] + 0.0, return_inverse=True)
        found = np.array(all_shown(feature, values), object)[back]
        if feature.kind == CATEGORY and (is_new := own >= len(feature.labels)).any():
            found[is_new] = self.sheet.spelt(j, rows[is_new])
        return f"{feature.name} " + found

    def _stated(self, named: np.ndarray) -> tuple[np.ndarray, Facts]:
        """Words and facts for the features `named[place, row]`."""
        words, facts = np.empty(named.shape, object), Facts.none(named.shape)

        def fill(j: int) -> None:
            at = np.nonzero(named == j)
            words[at] = self._words(j, at[1])
            for whole, part in zip(facts, self.census.facts(j, self.rows[at[1]]), strict=True):
                whole[at] = part

        tasks.each(fill, np.unique(named[named >= 0]).tolist(), alone=self.census.is_cheap)
        return words, facts

    def _extreme(self, j: int, places: np.ndarray, words: np.ndarray, facts: Facts) -> np.ndarray:
        held = self.census.placeholders(j, self.rows[places])
        usual = ", where most have " + self.census.most(j, self.rows[places])
        usual += np.where(facts.rows >= 0, "; " + facts.full, "")
        return words + np.where(held.rows >= 0, " looks like a placeholder: " + held.full, usual)

    def _counted(self, words: np.ndarray, facts: Facts, counts: np.ndarray) -> np.ndarray:
        """Each rare value with its count. The first says of how many rows."""
        words, is_rare = words.copy(), facts.rows >= 0
        texts = np.where(is_rare.cumsum(axis=0) == 1, facts.full, facts.brief)
        words[is_rare] += " (" + texts[is_rare] + ")"
        found, is_ordinary = _joined(words, counts), self.scores.unsteered < ORDINARY
        found[is_ordinary] = "nothing stands out; least usual is " + found[is_ordinary]
        is_mixed = ~is_ordinary & ~is_rare.any(axis=0)
        found[is_mixed & (counts == 1)] += " with its other values"
        found[is_mixed] += ", a rare combination"
        return found

    @cached_property
    def _identifiers(self) -> list[int]:
        return [j for j, feature in enumerate(self.sheet.features) if feature.part == REPEATS]

    def _repeats(self, row: int) -> str:
        sheet = self.sheet
        shared = ((sheet.features[j].column, sheet.values[j, row]) for j in self._identifiers)
        return "; " + listed(
            [f"{rows:,.0f} rows have its {name}" for name, rows in shared if rows > 1]
        )

    def evidence(self, in_detail: np.ndarray) -> np.ndarray:
        """Of any kind but a contradiction. Counts of several columns come only `in_detail`."""
        cause, named = self.scores.cause, self.scores.named.T.copy()
        is_isolated = cause == ISOLATED
        named[is_isolated & (np.arange(len(named))[:, None] >= np.take(_STATED, in_detail))] = -1
        (words, facts), counts = self._stated(named), (named >= 0).sum(axis=0)
        found = self._counted(words, facts, counts)
        for j in np.unique(named[0, cause == EXTREME]).tolist():
            at = np.flatnonzero((cause == EXTREME) & (named[0] == j))
            found[at] = self._extreme(j, at, words[0, at], Facts(*(own[0, at] for own in facts)))
        is_common = (facts.rows[0] < 0) | (~is_isolated & (facts.rows[0] > _FEW))
        at = np.flatnonzero((counts > 1) & in_detail & is_common)
        kinds, kind = np.unique(named[:, at], axis=1, return_inverse=True)
        voids = np.empty(len(at), object)
        for k, own in enumerate(kinds.T):
            voids[kind == k] = self.census.voids(self.rows[at[kind == k]], own[own >= 0].tolist())
        at, voids = at[voids != ""], voids[voids != ""]
        found[at] = _joined(words[:, at], counts[at]) + ": " + voids
        is_repeated = (self.sheet.values[np.ix_(self._identifiers, self.rows)] > 1).any(axis=0)
        for k in np.flatnonzero(is_isolated & is_repeated).tolist():
            found[k] += self._repeats(self.rows[k])
        return found

    def company(self) -> np.ndarray:
        """Why each score is lower than its evidence alone would make it, if it is."""
        by, found = self.scores.company, np.full(len(self.rows), "", object)
        found[by == IN_CLUMP] = "; other rows are much like it"
        for j in np.unique(by[by >= 0]).tolist():
            feature, at = self.sheet.features[j], np.flatnonzero(by == j)
            if feature.kind == CATEGORY:
                found[at] = "; many rows with " + self._words(j, at) + " are unusual"
            elif feature.part != REPEATS:
                usual = shown(feature, self.census.usual(j))
                found[at] = f"; many rows with {feature.name} other than {usual} are unusual"
        return found
