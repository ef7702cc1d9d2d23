"""An estimate: where a number should lie, and how closely, by a few other columns.

Its centre is a sum of terms, plus the median of what is left for the row's code. In logarithms
that covers products, and a price within its product. Its errors have Student's t distribution.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..kernels.regression import add_terms, piecewise
from ..kernels.rows import HUGE
from .keys import Index, KeyPart, hashed
from .robust import RIDGE

LINE, BEND, IS = "line", "bend", "is"
_OVERSHOOT = 0.25  # the error of a centre beyond those seen, as a share of how far beyond


def scaled(values: np.ndarray, shift: float) -> np.ndarray:
    """As they are if `shift` is 0, and else in logarithms."""
    values = values.clip(0 if shift else -HUGE, HUGE)
    return np.log(values + shift) if shift else values


class Term(NamedTuple):
    """A column's scaled value, what it has beyond a `knot`, or whether it `IS` that category."""

    column: int
    form: str
    shift: float = 0.0
    knot: float = 0.0

    def of(self, own: np.ndarray) -> np.ndarray:
        if self.form == IS:
            return (own == self.knot) + 0 * own
        return np.maximum(own - self.knot, 0) if self.form == BEND else own


def evaluate(terms: list[Term], values: np.ndarray) -> np.ndarray:
    own = {(j, shift): scaled(values[j], shift) for j, shift in {(t[0], t[2]) for t in terms}}
    found = np.empty((len(terms), values.shape[1]))
    for k, term in enumerate(terms):
        found[k] = term.of(own[term.column, term.shift])
    return found


@dataclass(frozen=True)
class ByKey:
    """Numbers for each value or range of a column. Their last entry is for any other."""

    part: KeyPart
    keys: np.ndarray
    numbers: np.ndarray

    @cached_property
    def _index(self) -> Index:
        return Index(hashed([self.keys]))

    def _places(self, values: np.ndarray) -> np.ndarray:
        return self._index.find(hashed([self.part.of(values)]))

    def knows(self, values: np.ndarray) -> np.ndarray:
        return self._places(values) >= 0

    def of(self, values: np.ndarray) -> np.ndarray:
        return self.numbers.take(self._places(values), axis=-1)


@dataclass(frozen=True)
class Trend:
    """A sum of terms. Those that are blank in a row are estimated from the others."""

    terms: list[Term]
    weights: np.ndarray
    means: np.ndarray
    covariance: np.ndarray
    level: float

    @cached_property
    def given(self) -> list[int]:
        return list(dict.fromkeys(term.column for term in self.terms))

    @cached_property
    def _by_column(self) -> dict[tuple[int, float], np.ndarray]:
        """As `add_terms` takes them. BLAS will not do, since its rounding depends on the batch."""
        found: dict[tuple[int, float], list] = {}
        for term, weight, mean in zip(self.terms, self.weights, self.means, strict=True):
            numbers = weight, mean, term.knot, (LINE, BEND, IS).index(term.form)
            found.setdefault((term.column, term.shift), []).append(numbers)
        return {key: np.array(own, float) for key, own in found.items()}

    @cached_property
    def _without(self) -> tuple[np.ndarray, np.ndarray]:
        """For each set of blank columns, as bits: the weights, and the variance that is lost."""
        bits = np.array([self.given.index(term.column) for term in self.terms])
        known = (np.arange(1 << len(self.given))[:, None] >> bits & 1) == 0
        unit = np.sqrt(self.covariance.diagonal())
        related, weights = self.covariance / np.outer(unit, unit), self.weights * unit
        inner = related * (known[:, None] & known[:, :, None]) + RIDGE * np.eye(len(unit))
        found = np.linalg.solve(inner, (related @ weights * known)[:, :, None])[:, :, 0]
        lost = weights - found
        return (found / unit).T, np.maximum(((lost @ related) * lost).sum(axis=1), 0)

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums, and the variance that blanks add to each."""
        sums, variance = np.full(values.shape[1], self.level), np.zeros(values.shape[1])
        for (j, shift), own in self._by_column.items():
            add_terms(scaled(values[j], shift), own, sums)
        if len(rows := np.flatnonzero(sums != sums)):
            some, (weights, lost) = values.take(rows, axis=1), self._without
            blanks = sum(np.isnan(some[j]) << k for k, j in enumerate(self.given))
            terms = evaluate(self.terms, some) - self.means[:, None]
            np.copyto(terms, 0, where=terms != terms)
            sums[rows] = sum(weights.take(blanks, axis=1) * terms, self.level)
            variance[rows] = lost[blanks]
        return sums, variance


def centres(
    trend: Trend, offsets: ByKey | None, own: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the scaled values `own` should be, the variance that blanks and unknown codes add,
    and a factor on the spread for codes with few rows."""
    centre, variance = trend.of(values)
    if offsets is None:
        return centre, variance, np.ones(1)
    median, runner_up, added, factor = offsets.of(values)
    is_own = np.abs(own - centre - median) <= 1e-12 * np.abs(own)  # it may be the median itself
    return centre + np.where(is_own, runner_up, median), variance + added, factor


def log_density(errors: np.ndarray, spreads: np.ndarray, freedom: float) -> np.ndarray:
    height = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)
    bell = np.log(1 + np.square(errors / spreads) / freedom)
    return height - math.log(freedom * math.pi) / 2 - np.log(spreads) - (freedom + 1) / 2 * bell


@dataclass(frozen=True)
class Estimate:
    column: int
    shift: float
    trend: Trend
    offsets: ByKey | None  # by code: as `centres` takes them
    spreads: np.ndarray  # rising centres, and the spread at each
    factors: ByKey | None  # on the spread
    rounding: float  # the least spread, in the user's units
    freedom: float
    # Rising scaled values, and the log density of any row's value at each.
    marginal: np.ndarray = field(default_factory=lambda: np.zeros((2, 1)))

    @property
    def given(self) -> list[int]:
        return [self.offsets.part.column, *self.trend.given] if self.offsets else self.trend.given

    def applies(self, values: np.ndarray) -> np.ndarray:
        return np.logical_or.reduce([values[j] == values[j] for j in self.given])

    def distribution(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scaled values, their centres and their spreads."""
        own = scaled(values[self.column], self.shift)
        centre, variance, factor = centres(self.trend, self.offsets, own, values)
        knots, heights = self.spreads
        spread = piecewise(centre, knots, heights) * factor
        spread *= self.factors.of(values) if self.factors else 1
        variance += np.square(_OVERSHOOT * (centre - centre.clip(knots[0], knots[-1])))
        least = (
            self.rounding * np.exp(-centre.clip(*knots[[0, -1]])) if self.shift else self.rounding
        )
        return own, centre, np.sqrt(np.square(np.maximum(spread, least)) + variance)

    def ratios(self, values: np.ndarray, below: np.ndarray | None = None) -> np.ndarray:
        """No rule is `below` it. Beyond the values seen, a wrong one follows Cauchy's law."""
        own, centre, spread = self.distribution(values)
        knots, heights = self.marginal
        beyond = np.abs(own - own.clip(knots[0], knots[-1])) / (knots[-1] - knots[0])
        logs = log_density(own - centre, spread, self.freedom) - piecewise(own, knots, heights)
        rows = np.flatnonzero(beyond > 0)
        logs[rows] += 2 * np.log1p(2 * beyond[rows])
        return np.exp(logs.clip(-80, 15) * self.applies(values))

    def expected(self, values: np.ndarray) -> np.ndarray:
        centre = self.distribution(values)[1]
        return np.maximum(np.exp(centre.clip(max=700)) - self.shift, 0) if self.shift else centre
