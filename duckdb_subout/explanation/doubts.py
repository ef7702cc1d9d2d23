"""Some doubted cells of one column: what was expected of each, by which columns, and why."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells import texts
from ..cells.blame import EXAMINED
from ..cells.expectation import Expectation, expect
from ..cells.formulas import Formula
from ..cells.judging import text_faults
from ..cells.model import CellModel
from ..cells.sheet import Sheet
from .cells import Writer, quoted

_DIGITS = 6  # of the usual range, to which a number that is not rounded is expected
_PLAUSIBLE = 0.5  # the rest of the row may make a near spelling so much less likely, and no more


@dataclass(frozen=True)
class Doubts:
    sheet: Sheet
    model: CellModel
    is_fitted: bool
    j: int
    rows: np.ndarray
    values: np.ndarray  # [feature, row], as the cells were judged by them

    @cached_property
    def _faults(self) -> texts.Faults:
        """Of each cell's text; no evidence where it has none."""
        found = texts.Faults(np.zeros(len(self.rows)), *np.zeros((2, len(self.rows)), int))
        if text := self.sheet.texts.get(self.j):
            codes = text.codes[self.rows]
            present, back = np.unique(codes[codes >= 0], return_inverse=True)
            for own, part in zip(
                found, text_faults(self.sheet, self.model, self.j, present), strict=True
            ):
                own[codes >= 0] = part[back]
        return found

    @cached_property
    def _is_respelt(self) -> np.ndarray:
        sheet, j = self.sheet, self.j
        if sheet.unseen is None or not sheet.is_category(j):
            return np.zeros(len(self.rows), bool)
        return sheet.unseen[j, self.rows] & (self.values[j] < len(sheet.features[j].labels))

    @cached_property
    @np.errstate(all="ignore")
    def _expectation(self) -> Expectation:
        """By the rules, unless the text itself shows what was meant."""
        j, n = self.j, len(self.rows)
        if j >= len(self.values):
            return Expectation(np.full(n, np.nan), *np.full((2, n), None), np.zeros(n))
        found, faults = expect(self.model, j, self.values), self._faults
        if (is_slip := (faults.cause == texts.SLIP) & (faults.evidence > 0)).any():
            meant = self.values.copy()
            meant[j] = faults.detail
            is_slip &= (self.model.stages(j, meant)[-1] >= _PLAUSIBLE) | np.isnan(found.value)
            is_slip &= found.value != meant[j]
            found.value[is_slip], found.source[is_slip] = meant[j, is_slip], None
        is_respelt = self._is_respelt & (found.evidence < EXAMINED)
        found.value[is_respelt], found.source[is_respelt] = self.values[j, is_respelt], None
        return found

    @property
    def expected(self) -> np.ndarray:
        value = self._expectation.value
        if not self.sheet.is_parsed(self.j) or (profile := self.model.profiles[self.j]).step:
            return value
        spread = np.ptp(profile.quantiles[1:-1]) if profile.is_number else 0
        is_estimate = np.array([not isinstance(own, Formula) for own in self._expectation.source])
        digits = _DIGITS - int(np.ceil(np.log10(spread))) if spread else 15
        return np.where(is_estimate, np.round(value, digits), value)

    def _reason(self, writer: Writer, k: int, text: str) -> tuple[str, list[int]]:
        """And the columns that it names."""
        j, row, name = self.j, self.values[:, k], self.sheet.names[self.j]
        (alone, cause, detail), found = (own[k] for own in self._faults), self._expectation
        rule, evidence = found.cause[k], found.evidence[k]
        opening, words = f"{name} {quoted(text)}", ""
        if self._is_respelt[k]:
            words = writer.respelt(j, row[j])
        elif alone > 0:
            is_stray = cause == texts.STRAY
            words = (
                writer.stray(j) if is_stray else writer.of_text(name, text.strip(), cause, detail)
            )
        elif self.sheet.is_category(j):
            opening = writer.named(j, row)
        else:
            value, profile = self.sheet.values[j, self.rows[k]], self.model.profiles[j]
            opening = f"{name} {writer.shown(j, value)}"
            if row[j] != row[j]:
                words = writer.placeholder(j, value)
            elif evidence < min(profile.wildness(row[j : j + 1])[0] / 2, EXAMINED) or not rule:
                words, rule = writer.far_out(j), None
        if words and not (evidence >= EXAMINED and rule):
            rule = (
                found.source[k]
                if found.value[k] != self.sheet.values[min(j, len(row) - 1), self.rows[k]]
                else None
            )
        if rule is None:
            return opening + words, []
        by_rule = writer.by_rule(rule, j, row)
        words += "; " + by_rule.removeprefix(", where ") if words else by_rule
        return opening + words, rule.given + getattr(found.source[k], "given", [])

    @np.errstate(all="ignore")
    def entries(self) -> list[dict]:
        sheet, j, found = self.sheet, self.j, []
        writer = Writer(sheet.features, self.model, self.is_fitted)
        spelt = sheet.spelt(j, self.rows) if j in sheet.texts else [""] * len(self.rows)
        for k, (text, expected) in enumerate(zip(spelt, self.expected.tolist(), strict=True)):
            reason, given = self._reason(writer, k, text)
            entry: dict = {"feature": sheet.names[j], "value": text, "reason": reason}
            given = [i for i in dict.fromkeys(given) if i != j and not np.isnan(self.values[i, k])]
            entry["given"] = [sheet.names[i] for i in given]
            if j < len(sheet.features):
                feature, value = sheet.features[j], float(sheet.values[j, self.rows[k]])
                if expected != value or self._is_respelt[k]:
                    entry["expected"] = feature.exact_text(expected)
                    entry["expected_number"] = feature.as_number(expected)
                if sheet.is_parsed(j) and value == value:
                    entry["value"] = feature.exact_text(value)
            found.append(entry)
        return found
