"""Evidence from the rules of `cells`, where it is nearly certain."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..cells import fitting, judging, segments
from ..cells.blame import EXAMINED, Blamed, blame_worst
from ..cells.copies import Rows
from ..cells.estimates import Estimate, scaled
from ..cells.expectation import expect
from ..cells.fitting import Kept
from ..cells.model import CellModel
from ..cells.profiles import QUANTILES, without_placeholders
from ..cells.sheet import Sheet
from ..cells.verdict import SLACK
from ..features.sampling import Order, sample_rows
from ..kernels.neighbours import MAX_NAMED
from .chances import Tails, allowance, if_certain, upper_tails
from .company import WITNESSES, in_clump
from .followers import Followers, errors_of

_FEWEST_ROWS = 20  # for any rule
# Learning takes as long for a small group as for a large one, so among many groups it takes more.
_ROWS_A_GROUP = 0.5
_ENOUGH = 1.5  # times the fewest rows, from which on rules are believed in full
_SHARPER = 2.5  # the most that a light tail adds to a score: real errors are seldom light far out
_TELLING = 0.2  # of the middle half of a column: so far apart the codes of its context lie
_ALIKE = 0.05  # of an error
_LEAST = 2 * EXAMINED  # evidence; weaker doubts are left to `cells`


def _blamed(rules: CellModel, sheet: Sheet, rows: Rows) -> Blamed:
    return judging.in_matrix(sheet, rules, rows, partial(blame_worst, least=_LEAST))


def _estimate(rules: CellModel, j: int) -> Estimate | None:
    return next((rule for rule in rules.rules[j] if isinstance(rule, Estimate)), None)


@dataclass(frozen=True)
class Contradictions:
    rules: CellModel
    trust: float  # from 0 to 1
    errors: Tails  # of each feature's estimate: below it, and then above it
    # Rows that miss an estimate by the same amount, as bonuses do, are a clump. These are the
    # feature and the rising error of some blamed cells, and how many of all rows each stands for.
    misses: np.ndarray
    weight: float
    rows: int
    followers: Followers

    @property
    def _allowance(self) -> float:
        """By Markov's bound, one of so many cells has the evidence e with at most the chance
        cells × exp(−e). `verdict.SLACK` says how much less it is."""
        return float(np.log((len(self.rules.order) - len(self.rules.exempt) or 1) / SLACK))

    def _is_estimated(self, estimate: Estimate, values: np.ndarray) -> np.ndarray:
        """Flags for the rows in which neither the value itself nor another rule has more to say."""
        rules, j = self.rules, estimate.column
        stages, alone = -np.log(rules.stages(j, values)), rules.profiles[j].wildness(values[j])
        found = (np.maximum(stages[-1], alone) <= stages[1] + EXAMINED) & estimate.applies(values)
        for formula in (own for own in rules.formulas if j in own.columns):
            found &= ~formula.tested(values)[1]
        return found

    def _by_estimate(self, estimate: Estimate, values: np.ndarray, bound: np.ndarray) -> np.ndarray:
        """Scores by how far out an estimate's errors lie among the table's own.

        That is sharper than the `bound` where they are nearly normal, and milder where they are
        wild. Many frauds make them wild too, so with context the bound is the least.
        """
        j, errors = estimate.column, np.divide(*errors_of(estimate, values))
        tails = self.errors.take(j + len(values) * (errors > 0))
        found = np.fmin(tails.scores(np.abs(errors)) - allowance(self.errors), bound + _SHARPER)
        found = np.maximum(found, bound) if self._has_context(j) else found
        # It must name another value, and know rows of the row's own code.
        is_told = self.rules.profiles[j].estimated(estimate.expected(values)) != values[j]
        is_told &= estimate.offsets.knows(values) if estimate.offsets else True
        return found * is_told * self.followers.trust(estimate, values)

    def _has_context(self, j: int) -> bool:
        """Whether a rule for it goes by the values of context, as a price goes by its product."""
        estimate = _estimate(self.rules, j)
        keys = [k for rule in self.rules.rules[j] if rule is not estimate for k in rule.given]
        if estimate and estimate.offsets:  # unless they only add a surcharge
            quartiles = self.rules.profiles[j].quantiles[[QUANTILES // 4, 3 * QUANTILES // 4]]
            least = _TELLING * np.ptp(scaled(quartiles, estimate.shift))
            keys += [estimate.offsets.part.column] * int(estimate.offsets.numbers[0].std() >= least)
        return any(k in self.rules.exempt for k in keys)

    def _scores(self, j: int, values: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        found, estimate = (evidence - self._allowance) / np.log(10), _estimate(self.rules, j)
        if estimate:
            is_estimated = self._is_estimated(estimate, values)
            found = np.where(is_estimated, self._by_estimate(estimate, values, found), found)
        # Isolation does not see context, so what rests on that counts in full.
        found = found if self._has_context(j) else if_certain(found)
        if estimate and len(misses := self.misses[1, self.misses[0] == j]):
            own = errors_of(estimate, values)[0]
            low, high = np.searchsorted(misses, own + _ALIKE * np.abs(own) * [[-1], [1]])
            found = in_clump(found, (high - low - 1).clip(0) * self.weight, self.rows)
        return found

    def blamed(self, sheet: Sheet, rows: Rows) -> Blamed:
        return _blamed(self.rules, sheet, rows)

    @np.errstate(all="ignore")
    def of(self, blamed: Blamed, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the feature that gives it.

        Which of two numbers is blamed can be a near thing, so the score is that of either.
        """
        rules, n, each = self.rules, values.shape[1], np.arange(len(blamed.row))
        scores, features = np.zeros(n), np.zeros(n, np.int16)
        if not len(each):
            return scores, features
        excused = segments.excused(rules, values, blamed).evidence
        values = without_placeholders(rules.profiles, values.take(blamed.row, axis=1))
        numbers = [j for j in rules.order if _estimate(rules, j)]
        evidence, is_open = np.zeros(values.shape, np.float32), excused == blamed.evidence
        evidence[numbers] = rules.evidence(numbers, values, np.zeros(values.shape)) * is_open
        evidence[evidence < _LEAST] = 0
        evidence[blamed.feature, each], found = excused, np.zeros(values.shape)
        for j in np.flatnonzero(evidence.any(axis=1)).tolist():
            rows = np.flatnonzero(evidence[j])
            found[j, rows] = self._scores(j, values.take(rows, axis=1), evidence[j, rows])
        best = np.array(rules.order)[found[rules.order].argmax(axis=0)]
        most = np.minimum(found[best, each], np.where(is_open, np.inf, excused / np.log(10)))
        scores[blamed.row] = self.trust * most
        is_borne_out = found[blamed.feature, each] >= most / 2
        features[blamed.row] = np.where(is_borne_out, blamed.feature, best)
        return scores, features

    @np.errstate(all="ignore")
    def named(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """For each row its blamed feature, then those of the rule that it breaks, then -1."""
        named = np.full((len(features), MAX_NAMED), -1, np.int16)
        named[:, 0], values = features, without_placeholders(self.rules.profiles, values)
        for j in np.unique(features).tolist():
            rows = np.flatnonzero(features == j)
            found = expect(self.rules, j, own := values.take(rows, axis=1))
            for k in np.flatnonzero(found.evidence >= EXAMINED).tolist():
                rule, skipped = found.cause[k], (j, *self.rules.exempt)
                given = [i for i in dict.fromkeys(rule.given if rule else ()) if i not in skipped]
                given = [i for i in given if own[i, k] == own[i, k]][: MAX_NAMED - 1]
                named[rows[k], 1 : 1 + len(given)] = given
        return named


@np.errstate(all="ignore")
def learn(
    sheet: Sheet, order: Order, followers: Followers, groups: int
) -> tuple[Contradictions, Blamed] | None:
    """From all the rows of one of so many `groups`. It also gives the blamed cells of the
    distinct ones."""
    fewest = max(_FEWEST_ROWS, _ROWS_A_GROUP * groups)
    trust = min((sheet.values.shape[1] / fewest - 1) / (_ENOUGH - 1), 1)
    if trust <= 0:
        return None
    values, copies = sheet.values, sheet.copies()
    rules = Kept(values, {}, {}, sheet.cells, copies=copies).learnt(sheet.features, order)
    blamed = (distinct := _blamed(rules, sheet, copies.firsts)).for_all(copies)
    rules = fitting.calibrated(rules, sheet.features, values, blamed, sheet.cells)
    some = blamed.take(sample_rows(order.hashes[blamed.row], WITNESSES))
    sample = without_placeholders(rules.profiles, followers.sample)
    missed = without_placeholders(rules.profiles, values[:, some.row])
    errors, misses = np.full(sample.shape, np.nan), [np.empty((2, 0))]
    for j in range(len(values)):
        if estimate := _estimate(rules, j):
            errors[j] = np.divide(*errors_of(estimate, sample))
            if (some.feature == j).any():
                own = np.sort(errors_of(estimate, missed[:, some.feature == j])[0])
                misses.append(np.array([np.full(len(own), j), own]))
    tails = upper_tails(np.vstack([-errors, errors]), is_deep=True)
    weight, n = len(blamed.row) / max(len(some.row), 1), values.shape[1]
    return Contradictions(rules, trust, tails, np.hstack(misses), weight, n, followers), distinct
