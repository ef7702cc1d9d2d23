"""An estimate: where a number should lie, and how closely, by a few other columns.

Its centre is a sum of terms, plus the median of what is left for the row's code. In logarithms
that covers products, and a price within its product. Its errors have Student's t distribution.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..kernels.regression import add_terms, piecewise, t_bell, widen
from ..kernels.rows import HUGE
from .keys import Index, KeyPart, hashed
from .robust import RIDGE

LINE, BEND, IS = "line", "bend", "is"
FREEDOMS = 2, 3, 4  # no lighter tail is believed: sound rows of real tables lie further out
_NO_BLANKS = np.empty(0, np.uint8)
_LEAST_RATIO, _MOST_RATIO = np.exp([-80, 15])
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

    def places(self, values: np.ndarray) -> np.ndarray:
        return self._index.find(hashed([self.part.of(values)])).astype(np.intp)

    def knows(self, values: np.ndarray) -> np.ndarray:
        return self.places(values) >= 0

    def of(self, values: np.ndarray) -> np.ndarray:
        return self.numbers.take(self.places(values), axis=-1)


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
    def _by_column(self) -> dict[tuple[int, float], tuple[list[int], np.ndarray]]:
        """The places of its terms, and those as `add_terms` takes them. BLAS will not do, since its
        rounding depends on the batch."""
        places: dict[tuple[int, float], list[int]] = {}
        for k, term in enumerate(self.terms):
            places.setdefault((term.column, term.shift), []).append(k)
        forms = [(term.knot, (LINE, BEND, IS).index(term.form)) for term in self.terms]
        return {
            key: (own, np.array([(self.means[k], *forms[k]) for k in own], float))
            for key, own in places.items()
        }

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

    def _sums(self, columns: Any, weights: np.ndarray, blanks: np.ndarray, n: int) -> np.ndarray:
        sums = np.full(n, self.level)
        for (j, shift), (places, terms) in self._by_column.items():
            own = scaled(columns[j], shift) if shift else np.ascontiguousarray(columns[j])
            add_terms(own, terms, weights[places], blanks, sums)
        return sums

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums, and the variance that blanks add to each."""
        n = values.shape[1]
        sums, variance = self._sums(values, self.weights[:, None], _NO_BLANKS, n), np.zeros(n)
        if len(rows := np.flatnonzero(sums != sums)):
            some, (weights, lost) = {j: values[j].take(rows) for j in self.given}, self._without
            blanks = np.zeros(len(rows), np.uint8)
            for k, own in enumerate(some.values()):
                blanks |= np.isnan(own).view(np.uint8) << k
            sums[rows], variance[rows] = self._sums(some, weights, blanks, len(rows)), lost[blanks]
        return sums, variance


def centres(
    trend: Trend, offsets: ByKey | None, own: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the scaled values `own` should be, the variance that blanks and unknown codes add,
    and a factor on the spread for codes with few rows."""
    centre, variance = trend.of(values)
    if offsets is None:
        return centre, variance, np.ones(1)
    places, (medians, runners_up, added, factors) = offsets.places(values), offsets.numbers
    median = medians.take(places)
    rows = np.flatnonzero(np.abs(own - centre - median) <= 1e-12 * np.abs(own))
    median[rows] = runners_up[places[rows]]  # it may be the median itself
    return centre + median, variance + added.take(places), factors.take(places)


def density(errors: np.ndarray, spreads: np.ndarray, freedom: float) -> np.ndarray:
    """Of Student's t. The two arrays have one shape."""
    height = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    found = t_bell(errors.ravel(), spreads.ravel(), int(freedom))
    found *= height
    return found.reshape(errors.shape)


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
        spread, seen = piecewise(centre, knots, heights), (float(knots[0]), float(knots[-1]))
        if self.offsets:
            spread *= factor
        if self.factors:
            spread *= self.factors.of(values)
        least = self.rounding * np.exp(-centre.clip(*seen)) if self.shift else self.rounding
        widen(np.maximum(spread, least, out=spread), variance, centre, seen, _OVERSHOOT)
        return own, centre, spread

    def ratios(self, values: np.ndarray, below: np.ndarray | None = None) -> np.ndarray:
        """No rule is `below` it. Beyond the values seen, a wrong one follows Cauchy's law."""
        own, centre, spread = self.distribution(values)
        knots, heights = self.marginal
        found = density(own - centre, spread, self.freedom)
        found *= np.exp(piecewise(own, knots, -heights))
        rows = np.flatnonzero((own < knots[0]) | (own > knots[-1]))
        beyond = np.abs(own[rows] - own[rows].clip(knots[0], knots[-1])) / (knots[-1] - knots[0])
        found[rows] *= np.square(1 + 2 * beyond.clip(max=HUGE))
        if np.isnan(values[self.given[0]]).any():
            found[~self.applies(values) & (found == found)] = 1
        return found.clip(_LEAST_RATIO, _MOST_RATIO, out=found)

    def expected(self, values: np.ndarray) -> np.ndarray:
        centre = self.distribution(values)[1]
        return np.maximum(np.exp(centre.clip(max=700)) - self.shift, 0) if self.shift else centre
