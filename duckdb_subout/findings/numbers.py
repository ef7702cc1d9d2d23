"""Faults that a column of numbers or dates shows by its values: placeholders, slips of the unit,
and values far from all others."""

import re
from collections import defaultdict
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
from . import gaps, slips
from .inquiry import CERTAIN, ROWS, SEGMENT, Draft, Inquiry
from .predicates import Selection
from .suspects import Suspects

_PROBES = 4096  # values that stand for a column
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
        """A sample in order, without those rows and the suspect ones; or of a model's rows."""
        if self.inquiry.sheet.is_new and len(own := self.inquiry.rules.profiles[self.j].quantiles):
            return own[1:-1]
        rest = self.inquiry.others(self.j, np.union1d(rows, self.suspects.row))
        return rest[:: len(rest) // _PROBES + 1] if len(rest) else np.zeros(1)

    def _range(self, values: np.ndarray) -> str:
        ends = (shown(self._feature, float(end)) for end in (values.min(), values.max()))
        return " to ".join(dict.fromkeys(ends))

    def _usual(self, rows: np.ndarray) -> str:
        rest = self._others(rows)
        most = self._range(rest[len(rest) // 20 : len(rest) - len(rest) // 20])
        return f"most {'fitted rows' if self.inquiry.sheet.is_new else 'others'} have {most}"

    def _draft(self, kind: str, words: str, found: Selection, strength: float = CERTAIN) -> Draft:
        words += self.inquiry.shared(found.rows, [self.j])
        return Draft(kind, f"{self._feature.name} {words}", found, [self.j], strength)

    def _strength(self, rows: np.ndarray) -> float:
        """Rows that nothing else doubts are a kind of their own."""
        return CERTAIN if 2 * self._is_doubted[rows].sum() > len(rows) else SEGMENT

    def _one_value(self, value: float) -> Draft:
        rows = np.flatnonzero(self._values == value)
        if not self._is_filler(value) or (value == 0 and self._strength(rows) == SEGMENT):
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
    def _ratios(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Those of the rows that are suspect, and their values over the expected ones."""
        cells = self.suspects.take(np.isin(self.suspects.row, rows))
        return cells.row, self._values[cells.row] / cells.expected

    @property
    def _has_unit(self) -> bool:
        return self._feature.kind == NUMBER and not self._feature.origin

    def _factor(self, rows: np.ndarray) -> float:
        """The power of ten by which all these rows are off, or 1."""
        if not self._has_unit or len(rows) < 2:
            return 1
        return 10.0 ** slips.power_of(self._values[rows], self._ratios(rows)[1], self._others(rows))

    def _slipped(self, rows: np.ndarray, known: list[float]) -> dict[float, np.ndarray]:
        """Those of the rows that are each off by a factor."""
        rows, ratios = self._ratios(rows)
        if len(rows) >= SEVERAL and (factor := self._factor(rows)) != 1:
            known = [*known, factor]
        found = slips.by_factor(ratios, known) if self._has_unit else {}
        return {factor: rows[places] for factor, places in found.items()}

    def _fillers(self) -> list[float]:
        """Among the suspect cells; not those that a factor explains along with other values."""
        rows = self.suspects.row
        for own in self._slipped(rows, []).values():
            if np.ptp(self._values[own]):
                rows = np.setdiff1d(rows, own)
        return self._repeated(rows, are_fillers=True)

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

    def _tails(self, is_taken: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
        """At each end of the column, the longest run of which most rows are too far out; and its
        strength."""
        inquiry, values, cells = self.inquiry, self._values, self.suspects
        scores = inquiry.evidence.verdicts.scores
        is_extreme = (scores.cause == EXTREME) & (scores.named[:, 0] == self.j)
        is_sure = is_extreme & inquiry.is_flagged
        is_sure[cells.row[~cells.rule.astype(bool)]] = True
        is_far = is_sure | (is_extreme & (scores.company == IN_CLUMP))
        far = values[is_far & ~is_taken]
        middle = inquiry.median(self.j) if len(far) > 1 else np.nan
        for side in (1, -1):
            if len(own := side * far[side * far > side * middle]) < 2:
                continue
            rows = np.flatnonzero((side * values >= own.min()) & ~is_taken)
            rows = rows[np.argsort(-side * values[rows])]
            ends = np.flatnonzero(np.diff(values[rows], append=np.nan) != 0)
            gains = np.where(is_far[rows], 1, -0.5).cumsum()[ends]
            if gains.max() > 1:
                rows = rows[: ends[gains.argmax()] + 1]
                yield rows, CERTAIN / 2 if is_sure[rows].any() else SEGMENT

    def _detached(self, held: list[float]) -> Iterator[np.ndarray]:
        """With partitions, peers or a model, a column's gaps may be as they should."""
        inspection = self.inquiry.inspection
        is_plain = len(inspection.openings) == 1 and not inspection.stored
        values = np.where(np.isin(self._values, held), np.nan, self._values)
        for _ in range(0 if self._feature.kind == TIME else _GAPS):
            if not (groups := gaps.detached(values)):
                return
            yield from (rows for rows in groups if is_plain or self._strength(rows) == CERTAIN)
            values[np.concatenate(groups)] = np.nan

    def drafts(self) -> list[Draft]:
        held, found, is_taken = self._fillers(), [], np.zeros(len(self._values), bool)
        slipped: dict[float, list[np.ndarray]] = defaultdict(list)
        for rows in self._detached(held):
            is_taken[rows] = True
            held += self._repeated(rows, are_fillers=True)
            if (factor := self._factor(rows := self._without(rows, held))) != 1:
                slipped[factor].append(rows)
                continue
            held += self._repeated(rows, are_fillers=False)
            if len(rows := self._without(rows, held)) > 1:
                found.append(self._far(rows, "far from all others: ", self._strength(rows)))
        rest = self._without(self.suspects.row[~is_taken[self.suspects.row]], held)
        stuck = self._repeated(rest, are_fillers=False)
        for factor, rows in self._slipped(self._without(rest, stuck), [*slipped]).items():
            slipped[factor].append(rows)
            is_taken[rows] = True
        is_taken |= np.isin(self._values, held + stuck)
        for rows, strength in () if self._feature.kind == TIME else self._tails(is_taken):
            # A tail of the table's own is near some factor too, so it takes more to be a slip.
            factor = self._factor(rows) if slipped or self.inquiry.sheet.is_new else 1
            if factor in slipped or (factor != 1 and self.inquiry.sheet.is_new):
                slipped[factor].append(rows)
            else:
                found.append(self._far(rows, "where ", strength))
        found += [*map(self._one_value, held), *map(self._stuck, stuck)]
        return found + [self._slip(factor, np.concatenate(own)) for factor, own in slipped.items()]
