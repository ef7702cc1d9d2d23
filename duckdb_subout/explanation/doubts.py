"""Some doubted cells of one column: what was expected of each, by which columns, and why."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells import texts
from ..cells.blame import EXAMINED
from ..cells.estimates import Estimate
from ..cells.expectation import Expectation, expect
from ..cells.formulas import Formula
from ..cells.judging import text_faults
from ..cells.lookups import Lookup
from ..cells.model import CellModel, Rule
from ..cells.sheet import Sheet
from ..runtime import tasks
from .cells import Writer, quoted

_DIGITS = 6  # of the usual range, to which a number that is not rounded is expected
_PLAUSIBLE = 0.5  # the rest of the row may make a near spelling so much less likely, and no more


def _estimates(rule: Rule | Formula | None) -> bool:
    """Whether it says roughly where a number lies."""
    return isinstance(rule, Estimate) or (isinstance(rule, Lookup) and bool(rule.target.edges))


class Causes(NamedTuple):
    """For each cell."""

    text: np.ndarray  # what is wrong with its text, as `cells.texts` numbers it, or -1
    rule: np.ndarray  # that it breaks most, or None
    expected: np.ndarray


@dataclass(frozen=True)
class Doubts:
    sheet: Sheet
    model: CellModel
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
            faults = text_faults(self.sheet, self.model, self.j, present)
            for own, part in zip(found, faults, strict=True):
                own[codes >= 0] = part[back]
        return found

    @cached_property
    def _wildness(self) -> np.ndarray:
        return self.model.profiles[self.j].wildness(self.values[self.j])

    @cached_property
    def _estimated(self) -> np.ndarray:
        (estimate,) = (rule for rule in self.model.rules[self.j] if isinstance(rule, Estimate))
        return self.model.profiles[self.j].estimated(estimate.expected(self.values))

    @cached_property
    def _is_respelt(self) -> np.ndarray:
        sheet, j = self.sheet, self.j
        if not (sheet.is_new and sheet.is_category(j)):
            return np.zeros(len(self.rows), bool)
        return sheet.respelt[j, self.rows]

    @cached_property
    @np.errstate(all="ignore")
    def _expectation(self) -> Expectation:
        """By the rules, unless the text itself shows what was meant."""
        j, n = self.j, len(self.rows)
        if j >= len(self.values):
            return Expectation(np.full(n, np.nan), np.full(n, None), np.full(n, None), np.zeros(n))
        found, faults = expect(self.model, j, self.values), self._faults
        if (is_slip := (faults.cause == texts.SLIP) & (faults.evidence > 0)).any():
            meant = self.values.copy()
            meant[j] = faults.detail
            is_slip &= (self.model.stages(j, meant)[-1] >= _PLAUSIBLE) | np.isnan(found.value)
            is_slip &= found.value != meant[j]
            found.value[is_slip], found.source[is_slip] = meant[j, is_slip], None
        # That a wild value is in a range of its own says nothing of what it was.
        is_vague = np.array([isinstance(own, Lookup) and _estimates(own) for own in found.source])
        is_vague &= self._wildness > np.maximum(found.evidence, EXAMINED)
        found.value[is_vague], found.source[is_vague] = np.nan, None
        is_respelt = self._is_respelt & (found.evidence < EXAMINED)
        found.value[is_respelt], found.source[is_respelt] = self.values[j, is_respelt], None
        return found

    @cached_property
    def expected(self) -> np.ndarray:
        value = self._expectation.value
        if not self.sheet.is_parsed(self.j) or (profile := self.model.profiles[self.j]).step:
            return value
        spread = np.ptp(profile.quantiles[1:-1]) if profile.is_number else 0
        is_estimate = np.array([not isinstance(own, Formula) for own in self._expectation.source])
        digits = min(_DIGITS - int(np.ceil(np.log10(spread))), 300) if spread else 15
        return np.where(is_estimate, np.round(value, digits), value)

    @np.errstate(all="ignore")
    def causes(self) -> Causes:
        faults, found = self._faults, self._expectation
        text = np.where(faults.evidence > 0, faults.cause, -1)
        rule = found.cause
        if self.j < len(self.values):
            rule = np.where(self._is_wild, None, rule)  # type: ignore[call-overload]
        return Causes(np.where(self._is_respelt, texts.SLIP, text), rule, self.expected)

    @cached_property
    def _is_wild(self) -> np.ndarray:
        """Whether the value alone says more than the rest of its row."""
        found = self._expectation
        is_weak = found.evidence < np.minimum(self._wildness / 2, EXAMINED)
        return is_weak | ~found.cause.astype(bool)

    def _on_its_own(self, writer: Writer, k: int, text: str) -> tuple[str, str]:
        """The cell's value in words, and anything that is wrong with it whatever its row says."""
        j, value = self.j, self.values[self.j, k] if self.j < len(self.values) else np.nan
        evidence, cause, detail = (own[k] for own in self._faults)
        if self._is_respelt[k]:
            return quoted(text), writer.respelt(j, value)
        if evidence > 0 and cause == texts.STRAY:
            return quoted(text), writer.stray(j, text)
        if evidence > 0:
            return quoted(text), writer.of_text(self.sheet.names[j], text.strip(), cause, detail)
        if self.sheet.is_category(j):
            is_known = value < len(self.sheet.features[j].labels)
            return writer.shown(j, value) if is_known else text, ""
        if value != value:
            held = self.sheet.values[j, self.rows[k]]
            return writer.shown(j, held), writer.placeholder(j, held)
        return writer.shown(j, value), writer.far_out(j) if self._is_wild[k] else ""

    def _reason(self, writer: Writer, k: int, text: str) -> tuple[str, list[int]]:
        """And the columns that it names."""
        (shown, own), found = self._on_its_own(writer, k, text), self._expectation
        cause, source = found.cause[k], found.source[k] if self._differs[k] else None
        if (own and found.evidence[k] < EXAMINED) or (source and _estimates(cause)):
            cause = None  # it would add little, or name another value than the expected one
        rules = [cause] * bool(cause) + [source] * (source is not None and source is not cause)
        clauses = [
            writer.by_estimate(rule, self.j, self.values[:, k], self._estimated[k])
            if isinstance(rule, Estimate)
            else writer.by_rule(rule, self.j, self.values[:, k], rule is source)
            for rule in rules
        ]
        words = "; ".join([own, *clauses]) if own else ", where " + "; ".join(clauses)
        given = [j for rule in rules for j in rule.given]
        return f"{self.sheet.names[self.j]} {shown}{words}", given

    @cached_property
    def _differs(self) -> np.ndarray:
        """Whether something else than the cell's value is expected."""
        own = self.sheet.values[self.j, self.rows] if self.j < len(self.values) else np.nan
        return (self.expected == self.expected) & ((self.expected != own) | self._is_respelt)

    @cached_property
    def _spelt(self) -> list[str]:
        is_text = self.j in self.sheet.texts
        return self.sheet.spelt(self.j, self.rows) if is_text else [""] * len(self.rows)

    @np.errstate(all="ignore")
    def _explained(self) -> list[tuple[str, list[int]]]:
        """As `_reason` gives them. Rows that are equal in all that the rules read share one."""
        sheet, j, model, found = self.sheet, self.j, self.model, {}
        writer = Writer(sheet.features, model, not sheet.is_new)
        read = np.zeros((len(self.rows), 1))
        if j < len(self.values):
            given = self.values[[j, *(k for rule in model.rules[j] for k in rule.given)]]
            if any(j in formula.columns for formula in model.formulas):
                given = self.values  # the rules of its other columns count too
            read = np.column_stack([sheet.values[j, self.rows], *given])
        keys = list(zip(self._spelt, map(bytes, read), strict=True))
        for k, key in enumerate(keys):
            if key not in found:
                tasks.checkpoint()
                found[key] = self._reason(writer, k, key[0])
        return [found[key] for key in keys]

    def reasons(self) -> list[str]:
        return [reason for reason, _ in self._explained()]

    def entries(self) -> list[dict]:
        sheet, j, found = self.sheet, self.j, []
        cells = zip(self._spelt, self.expected.tolist(), self._explained(), strict=True)
        for k, (text, expected, (reason, given)) in enumerate(cells):
            entry: dict = {"feature": sheet.names[j], "value": text, "reason": reason}
            given = [i for i in dict.fromkeys(given) if i != j and not np.isnan(self.values[i, k])]
            entry["given"] = [sheet.names[i] for i in given]
            if j < len(sheet.features):
                feature, value = sheet.features[j], float(sheet.values[j, self.rows[k]])
                if self._differs[k]:
                    entry["expected"] = feature.exact_text(expected)
                    entry["expected_number"] = feature.as_number(expected)
                if sheet.is_parsed(j) and value == value:
                    entry["value"] = feature.exact_text(value)
            found.append(entry)
        return found
