"""Faults that a column of numbers or dates shows by its values: placeholders, slips of the unit,
and values far from all others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.placeholders import CONVENTIONAL
from ..explanation.ranges import shown
from ..features.columns import NUMBER, TIME
from ..features.feature import Feature
from ..ranking.company import REMOTE, SEVERAL
from ..ranking.ranker import EXTREME, IN_CLUMP
from . import gaps
from .inquiry import CERTAIN, ROWS, SEGMENT, Draft, Inquiry
from .predicates import Selection
from .suspects import Suspects

_PROBES = 4096  # values that stand for a column
_EXACT = 0.02  # of a power of ten: a value so near its expected one, times the factor, is that
_NEAR = 0.25  # the same for a value that is far out anyway, and whose expected one is rough
_ERRORS = 3  # standard errors by which a group's middle may miss the factor
_CHANCE = 0.1  # the share of wrong values that may be near a round factor by chance
_USUAL, _MANY = (2, 3, 6), 200  # powers of ten; and rows that pin down any other to a tenth
_GAPS = 3  # on one side of a column, one within the other
_NINES = re.compile(r"-?9+(\.9*|\.0)")


@dataclass(frozen=True)
class Numbers:
    """The feature in place j."""

    inquiry: Inquiry
    j: int
    suspects: Suspects  # of this feature

    @property
    def _feature(self) -> Feature:
        return self.inquiry.sheet.features[self.j]

    @property
    def _values(self) -> np.ndarray:
        return self.inquiry.sheet.values[self.j]

    @cached_property
    def _is_doubted(self) -> np.ndarray:
        found = self.inquiry.scores > REMOTE
        found[self.suspects.row] = True
        return found

    def _others(self, rows: np.ndarray) -> np.ndarray:
        """A sample in order, without those rows and without the suspect ones."""
        rest = np.sort(np.delete(self._values, np.append(rows, self.suspects.row)))
        rest = rest[np.isfinite(rest)]
        return rest[:: len(rest) // _PROBES + 1] if len(rest) else np.zeros(1)

    def _range(self, values: np.ndarray) -> str:
        ends = (shown(self._feature, float(end)) for end in (values.min(), values.max()))
        return " to ".join(dict.fromkeys(ends))

    def _usual(self, rows: np.ndarray) -> str:
        rest = self._others(rows)
        return (
            f"most others have {self._range(rest[len(rest) // 20 : len(rest) - len(rest) // 20])}"
        )

    def _draft(self, kind: str, words: str, found: Selection, strength: float = CERTAIN) -> Draft:
        words += self.inquiry.shared(found.rows, [self.j])
        return Draft(kind, f"{self._feature.name} {words}", found, [self.j], strength)

    def _strength(self, rows: np.ndarray) -> float:
        """Rows that nothing else doubts are a kind of their own."""
        return CERTAIN if 2 * self._is_doubted[rows].sum() > len(rows) else SEGMENT

    def _one_value(self, value: float) -> Draft:
        rows = np.flatnonzero(self._values == value)
        if not self._is_filler(value):
            return self._far(rows, "where ", self._strength(rows))
        words = (
            f"is {shown(self._feature, value, True)} in {ROWS}, a placeholder: {self._usual(rows)}"
        )
        found = self.inquiry.selector.shortest(rows, [self.j])
        return self._draft("placeholder", words, found, self._strength(rows))

    def _stuck(self, value: float) -> Draft:
        """A value that may lie among the others, and is wrong for most rows that have it."""
        cells = self.suspects.take(self._values[self.suspects.row] == value)
        found = self.inquiry.selector.shortest(np.flatnonzero(self._values == value), [self.j])
        words = f"is {shown(self._feature, value, True)} in {ROWS}"
        draft = self._draft("repeated value", words, found, float(np.median(cells.strength)))
        return draft._replace(example=cells.example(self.inquiry))

    def _is_filler(self, value: float) -> bool:
        return value in CONVENTIONAL.get(self._feature.kind, ()) or bool(
            _NINES.fullmatch(str(value))
        )

    def _repeated(self, rows: np.ndarray, are_fillers: bool) -> list[float]:
        """Values of which these rows have most, so that it is the value itself that is wrong."""
        values, counts = np.unique(self._values[rows], return_counts=True)
        least = 2 if are_fillers else max(SEVERAL, len(rows) / 2)
        pairs = zip(values[counts >= least].tolist(), counts[counts >= least], strict=True)
        return [
            value
            for value, count in pairs
            if self._is_filler(value) == are_fillers and 2 * count > np.sum(self._values == value)
        ]

    def _without(self, rows: np.ndarray, values: list[float]) -> np.ndarray:
        return rows[~np.isin(self._values[rows], values)]

    @np.errstate(all="ignore")
    def _power(self, rows: np.ndarray) -> int:
        """Of ten, that would make these rows like the others; or 0."""
        rest, values = self._others(rows), self._values[rows]
        alike = np.abs(rest[rest * np.sign(np.median(values)) > 0])
        if self._feature.kind != NUMBER or self._feature.origin or 2 * len(alike) <= len(rest):
            return 0
        is_in = np.isin(self.suspects.row, rows) & (self.suspects.expected != 0)
        powers = np.log10(self._values[self.suspects.row[is_in]] / self.suspects.expected[is_in])
        if 2 * len(powers := powers[np.isfinite(powers)]) > len(rows):
            power = round(float(np.median(powers)))
            if power and np.median(np.abs(powers - power)) <= (_NEAR if abs(power) > 1 else _EXACT):
                return power
        logs, usual = np.log10(np.abs(values)), np.log10(alike)
        middle, spread = np.median(logs) - np.median(usual), usual.std()
        miss = min(_ERRORS * spread / np.sqrt(len(rows)) + _EXACT, 2 * _NEAR)
        least = np.median(np.abs(usual - np.median(usual))) / 2
        is_alike = len(rows) >= SEVERAL and least < logs.std() < spread * _ERRORS
        # Any group beyond a gap is near some power of ten. The usual slips take few rows to show.
        is_sure = is_alike and (
            abs(round(middle)) in _USUAL or len(rows) >= _MANY * spread**2 + SEVERAL**2
        )
        return round(middle) if is_sure and abs(middle - round(middle)) <= miss else 0

    @np.errstate(all="ignore")
    def _factors(self, cells: Suspects, powers: dict[int, np.ndarray]) -> np.ndarray:
        """For each cell, the power of ten or the −1 that it is off by; or 1."""
        ratios = self._values[cells.row] / cells.expected
        logs = np.log10(np.abs(ratios))
        nearest = np.round(logs)
        is_near = np.abs(logs - nearest) <= np.where(np.isin(nearest, [*powers]), _NEAR, _EXACT)
        is_near &= (ratios > 0) | (nearest == 0)
        is_near &= self._feature.kind == NUMBER and not self._feature.origin
        return np.where(is_near, 10.0**nearest * np.sign(ratios), 1)

    def _slip(self, factor: float, rows: np.ndarray) -> Draft:
        found = self.inquiry.selector.shortest(self.inquiry.in_order(rows), [self.j])
        size = f"{max(factor, 1 / factor):,.0f} times too {'large' if factor > 1 else 'small'}"
        words = f"{'has the wrong sign' if factor < 0 else f'is {size}'} in {ROWS}"
        cells = self.suspects.take(
            np.isin(self.suspects.row, rows) & self.suspects.rule.astype(bool)
        )
        if len(cells.row):
            return self._draft("unit slip", words, found)._replace(
                example=cells.example(self.inquiry)
            )
        words += f": {self._range(self._values[rows])}, where {self._usual(rows)}"
        return self._draft("unit slip", words, found)

    def _far(self, rows: np.ndarray, how: str, strength: float) -> Draft:
        found = self.inquiry.selector.shortest(rows, [self.j])
        words = f"is {self._range(self._values[rows])} in {ROWS}, {how}{self._usual(rows)}"
        return self._draft("segment" if strength == SEGMENT else "extreme", words, found, strength)

    def _tails(self, is_taken: np.ndarray) -> Iterator[Draft]:
        """At each end of the column, the longest run of which most rows are too far out."""
        inquiry, values, cells = self.inquiry, self._values, self.suspects
        scores = inquiry.evidence.verdicts.scores
        is_sure = inquiry.is_flagged & (scores.cause == EXTREME) & (scores.named[:, 0] == self.j)
        is_sure[cells.row[~cells.rule.astype(bool)]] = True
        is_far = is_sure | (
            (scores.company == IN_CLUMP)
            & (scores.named[:, 0] == self.j)
            & (scores.cause == EXTREME)
        )
        far = values[is_far & ~is_taken]
        middle = np.nanmedian(values) if len(far) > 1 else np.nan
        for side in (1, -1):
            if len(own := side * far[side * far > side * middle]) < 2:
                continue
            rows = np.flatnonzero((side * values >= own.min()) & ~is_taken)
            rows = rows[np.argsort(-side * values[rows])]
            ends = np.flatnonzero(np.diff(values[rows], append=np.nan) != 0)
            gains = np.where(is_far[rows], 1, -0.5).cumsum()[ends]
            if gains.max() > 1:
                rows = rows[: ends[gains.argmax()] + 1]
                yield self._far(rows, "where ", CERTAIN / 2 if is_sure[rows].any() else SEGMENT)

    def _detached(self, values: np.ndarray) -> Iterator[np.ndarray]:
        """With partitions, peers or a model, a column's gaps may be as they should."""
        inspection = self.inquiry.inspection
        is_plain = len(inspection.openings) == 1 and not inspection.stored
        for _ in range(0 if self._feature.kind == TIME else _GAPS):
            if not (groups := gaps.detached(values)):
                return
            yield from (rows for rows in groups if is_plain or self._strength(rows) == CERTAIN)
            values = values.copy()
            values[np.concatenate(groups)] = np.nan

    def drafts(self) -> list[Draft]:
        held = self._repeated(self.suspects.row, are_fillers=True)
        values = (
            np.where(np.isin(self._values, held), np.nan, self._values) if held else self._values
        )
        groups, found, powers = list(self._detached(values)), [], {}
        for rows in groups:
            held += self._repeated(rows, are_fillers=True)
            if len(rows := self._without(rows, held)) > 1 and (power := self._power(rows)):
                powers[power] = rows
                continue
            held += self._repeated(rows, are_fillers=False)
            if len(rows := self._without(rows, held)) > 1:
                found.append(self._far(rows, "far from all others: ", self._strength(rows)))
        rest = np.setdiff1d(self._without(self.suspects.row, held), np.concatenate([[], *groups]))
        stuck = self._repeated(rest, are_fillers=False)
        found += [*map(self._one_value, held), *map(self._stuck, stuck)]
        cells = self.suspects.take(np.isin(self.suspects.row, self._without(rest, stuck)))
        factors = self._factors(cells, powers)
        slips = {factor: cells.row[factors == factor] for factor in np.unique(factors).tolist()}
        # Of many wrong values, a few are off by a round factor by chance.
        slips = {
            f: rows
            for f, rows in slips.items()
            if (f != 1 and _CHANCE * len(factors) < len(rows) - 1)
            or round(np.log10(abs(f))) in powers
        }
        for power, rows in powers.items():
            slips[10.0**power] = np.append(rows, slips.get(10.0**power, rows[:0]))
        found += [self._slip(factor, rows) for factor, rows in slips.items()]
        is_taken = np.zeros(len(values), bool)
        for draft in found:
            is_taken[draft.selection.rows] = True
        return found + ([] if self._feature.kind == TIME else list(self._tails(is_taken)))
