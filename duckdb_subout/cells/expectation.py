"""What a value should have been, and the rule that speaks most strongly against it."""

import operator
from typing import NamedTuple

import numpy as np

from .blame import EXAMINED
from .estimates import Estimate
from .formulas import Formula
from .lookups import Lookup
from .model import CellModel, Rule
from .verdict import LEAST


class Expectation(NamedTuple):
    """For each row."""

    value: np.ndarray  # NaN if the rules point to none
    source: np.ndarray  # the rule that gave it, or None
    cause: np.ndarray  # the rule with the most evidence, or None
    evidence: np.ndarray  # of the rules, without that of the value alone


def _by_lookup(rule: Lookup, own: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    """The typical value of the rows with each row's key; whether most of the others have it; and
    whether they outweigh the rules below."""
    key = rule.find(values)[0]
    sizes, typical, support = np.append(rule.groups, np.full((3, 1), np.nan), axis=1)[:, key]
    others = sizes - (own == own)
    # Of two rows that disagree, the lookup keeps one value only, which may be the row's own.
    typical[(sizes == 2) & (support == 1) & (typical == own)] = np.nan
    is_usual = (2 * (support - (typical == own)) > others) & (not rule.target.edges)
    return [typical, is_usual, (others >= rule.strength) & (typical == typical)]


def expect(model: CellModel, j: int, values: np.ndarray) -> Expectation:
    n, profile, rules = values.shape[1], model.profiles[j], model.rules[j]
    value, source = np.full(n, np.nan), np.full(n, None, object)
    logs = -np.log(model.stages(j, values))
    causes = np.array([None, *rules], object)
    cause = causes[np.diff(logs, axis=0, prepend=0).argmax(axis=0)]
    evidence = np.where(values[j] == values[j], logs[-1], 0)

    def offer(rule: Rule | Formula, own: np.ndarray, rows: np.ndarray) -> None:
        # A cause that already points to this value stays its source, so that one rule says it all.
        is_settled = (own == value) & np.fromiter(
            map(operator.is_, source, cause, strict=True), bool, n
        )
        source[rows & ~is_settled], value[rows] = rule, own[rows]
        source[np.isnan(value)] = None

    # Each rule overrules those before it, where it has enough to go on.
    is_estimated, is_broken = np.zeros((2, n), bool)
    for rule in rules:
        if isinstance(rule, Estimate):
            is_estimated = rule.applies(values)
            offer(rule, profile.estimated(rule.expected(values)), is_estimated)
            continue
        typical, is_usual, outweighs = _by_lookup(rule, values[j], values)
        # That a value is missing or a placeholder may be why the row is unlike the others.
        applies = (values[j] == values[j]) | rule.is_dependency
        applies &= outweighs | np.isnan(value)
        if profile.is_number:
            offer(rule, typical, applies & (is_usual | ~is_estimated))
        else:
            usual = np.where(is_usual, typical, np.nan)
            offer(rule, usual, applies & (is_usual | (typical != value)))
    formulas = (own for own in model.formulas if j in own.columns)
    for formula in sorted(formulas, key=lambda own: -own.step):  # an exact one has the last word
        (mended, mends), holds = formula.mended(j, values, profile), formula.tested(values)[0]
        solved, mends = np.where(holds, values[j], mended[j]), mends | holds
        is_bad_input = holds & (evidence >= EXAMINED) & (j != formula.result)
        offer(formula, solved, mends & ~(is_broken & holds) & ~is_bad_input)
        rows, found = model.by_formula(formula, values)
        own = found[formula.columns.index(j)]
        stronger = own > np.minimum(evidence[rows] - 1, LEAST)
        rows = rows[stronger]
        cause[rows], evidence[rows] = formula, np.maximum(own[stronger], evidence[rows])
        is_cause = np.isin(np.arange(n), rows)
        offer(formula, solved, mends & is_cause)
        is_broken |= is_cause
    return Expectation(profile.rounded(value), source, cause, evidence)
