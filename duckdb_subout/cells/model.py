"""The rules of one group of rows, and the evidence that they give against each cell."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .estimates import Estimate
from .formulas import Formula
from .lookups import Lookup
from .profiles import Profile
from .texts import TextRules

Rule = Estimate | Lookup
_EXPLAINED = np.log(10)  # a row that makes its value so much likelier leaves no doubt of it
_MOST = 1000  # evidence, so that sums of it stay finite
_SLIPPED = 20  # the odds on a formula's result, if it is off by a sign or a power of ten


class Segment(NamedTuple):
    """Rows with one value in the column `by`, of which a `share` have their `feature` doubted."""

    feature: int
    by: int
    value: float
    by_sign: bool  # the value is then 0, or 1 for any other
    share: float


@dataclass(frozen=True)
class CellModel:
    """Below, `values[feature, row]` have their placeholders blank."""

    order: list[int]  # of the features, by their values; it breaks ties, where names must not
    profiles: list[Profile]
    rules: list[list[Rule]]  # for each feature; each refines those before it
    formulas: list[Formula]
    text_rules: dict[str, TextRules]  # by column
    blank_words: dict[str, list[str]]  # as `Sheet.blank_words`
    sure: float  # as `verdict.sure` gives it
    threshold: float  # the evidence that makes a cell suspect
    is_sample: bool  # whether its counts are those of a sample
    segments: list[Segment] = field(default_factory=list)
    exempt: list[int] = field(default_factory=list)  # features that are never blamed
    # By feature, as they are worked out: the evidence against each of its categories.
    judged_labels: dict[int, np.ndarray] = field(default_factory=dict, init=False, compare=False)

    @cached_property
    def dependents(self) -> list[list[int]]:
        """For each feature, the others whose evidence may change with it."""
        found: list[dict[int, None]] = [{} for _ in self.rules]
        for j in self.order:
            mates = [k for own in self.formulas if j in own.columns for k in own.columns]
            for k in (*mates, *(k for rule in self.rules[j] for k in rule.given)):
                found[k][j] = None
        return [[j for j in own if j != k] for k, own in enumerate(found)]

    def is_confirmed(self, j: int, values: np.ndarray) -> np.ndarray:
        """Flags for the rows in which a formula with column j in it holds."""
        flags = (own.tested(values)[0] for own in self.formulas if j in own.columns)
        return np.logical_or.reduce([np.zeros(values.shape[1], bool), *flags])

    def stages(self, j: int, values: np.ndarray) -> list[np.ndarray]:
        """How much likelier each value is in its row than in any: at first, and after each rule."""
        found = [np.ones(values.shape[1])]
        for rule in self.rules[j]:
            found.append(rule.ratios(values, found[-1]))
        return found

    def _by_rules(self, j: int, values: np.ndarray, alone: np.ndarray) -> np.ndarray:
        """A value's evidence `alone` falls if its row explains it. That of text also rises if the
        row contradicts it; an estimate has already counted how far out a number is."""
        if not self.rules[j]:
            return alone * (values[j] == values[j])
        found = -np.log(self.stages(j, values)[-1])
        if self.profiles[j].is_number:
            explained = found + alone * (found > -_EXPLAINED)
            found = np.where(found > 0, np.maximum(found, alone), explained)
        else:
            found += alone
        return np.where(values[j] == values[j], found, 0)

    def _odds(self, formula: Formula, j: int, values: np.ndarray) -> np.ndarray:
        """The log odds that it is column j that breaks a formula: of its value as an error, and
        of the value that would mend it as a true one."""
        profile, (solved, leeway) = self.profiles[j], formula.solve(j, values)
        mended, holds = formula.mended(j, values, profile)
        share = profile.share_near(mended[j], np.maximum(2 * leeway, profile.step))
        odds = np.log(np.nan_to_num(share) * holds + 1e-12)
        for sign, own in ((1, values), (-1, mended)):
            odds += sign * self._by_rules(j, own, profile.wildness(own[j]))
        if j == formula.result:  # it is as likely to be wrong as twice all its inputs together
            powers = np.log10(np.abs(values[j] / solved))
            has_slipped = (
                np.abs(powers - np.round(powers)) * np.abs(solved) <= leeway + profile.step
            )
            odds += np.log(2 * len(formula.columns[1:]) * np.where(has_slipped, _SLIPPED, 1))
        return odds

    def by_formula(self, formula: Formula, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that break it, and the evidence against each of its columns in those."""
        rows = np.flatnonzero(formula.tested(values)[1])
        if not len(rows):
            return rows, np.empty((len(formula.columns), 0))
        broken = values.take(rows, axis=1)
        odds = np.array([self._odds(formula, j, broken) for j in formula.columns])
        odds[np.isin(formula.columns, self.exempt)] = -_MOST
        return rows, formula.evidence(self.sure) + odds - odds.max(axis=0)

    def evidence(
        self, features: Iterable[int], values: np.ndarray, alone: np.ndarray
    ) -> np.ndarray:
        """By feature and row. `alone` is the evidence that needs no other column."""
        places = {j: k for k, j in enumerate(features)}
        found = np.empty((len(places), values.shape[1]), np.float32)
        for j, k in places.items():
            found[k] = self._by_rules(j, values, alone[j])
        formulas = [own for own in self.formulas if places.keys() & own.columns]
        for formula in formulas:
            holds = formula.tested(values)[0]
            for j in places.keys() & formula.columns:
                if j in (formula.column, formula.result):  # any other fault is one in its inputs
                    found[places[j]] = np.where(holds, 0, np.minimum(found[places[j]], alone[j]))
                else:  # it can only be wrong if it was so before the result was computed
                    found[places[j], holds] -= _EXPLAINED
        for formula in formulas:
            rows, evidence = self.by_formula(formula, values)
            for j, own in zip(formula.columns, evidence, strict=True):
                if j in places:
                    found[places[j], rows] = np.maximum(found[places[j], rows], own)
        found[[places[j] for j in self.exempt if j in places]] = 0
        np.copyto(found, 0, where=found != found)
        return found.clip(-_MOST, _MOST, out=found)
