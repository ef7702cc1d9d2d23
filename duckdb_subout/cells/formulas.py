"""A formula: a column that is a sum of products of others, to the last digit, in most rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_, mul

import numpy as np

from .profiles import Profile
from .verdict import repeated

Product = tuple[int, ...]  # of distinct columns; of none for a constant
ERRORS = 0.05  # of the rows may break a formula; any more are true exceptions
_ROUNDINGS = 3  # that may add up in a result, so that it neither holds nor is broken


def product(columns: Product, values: np.ndarray) -> np.ndarray:
    return reduce(mul, map(values.__getitem__, columns)) if columns else np.ones(values.shape[1])


def _weighted(terms: list[tuple[float, Product]], values: np.ndarray) -> list[np.ndarray | float]:
    return [w * product(own, values) if own else w for w, own in terms]


def _sum(parts: Iterable[np.ndarray | float], n: int) -> np.ndarray:
    total = np.zeros(n)
    for part in parts:
        total += part
    return total


@dataclass(frozen=True)
class Formula:
    """Each column occurs at most once in a product, so the formula can be solved for any."""

    column: int
    terms: list[tuple[float, Product]]
    precision: float  # the error allowed, relative to the terms
    rounded: int  # the column that may be off by `step` too
    step: float
    scope: tuple[int, list[float]] | None = None  # a column, and the values for which it holds
    # The least and most that it has given. Where both its sides are past one, something else may
    # take over, such as a cap or a higher rate.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    holds: int = 0
    broken: int = 0
    rows: int = 0  # those, and the ones that are past its bounds or nearly hold

    @cached_property
    def columns(self) -> list[int]:
        return [self.column, *dict.fromkeys(j for _, own in self.terms for j in own)]

    @property
    def given(self) -> list[int]:
        """It can be solved for any of them."""
        return self.columns

    @property
    def free_weights(self) -> int:
        """Those that were fitted, each of which could make rows agree by chance."""
        return sum(abs(weight) != 1 for weight, _ in self.terms)

    @property
    def result(self) -> int:
        """The column that was computed from the others. Its rounding shows it, as for a ratio."""
        return self.rounded if self.step else self.column

    def sides(self, j: int) -> tuple[list[tuple[float, Product]], list[tuple[float, Product]]]:
        """Terms whose quotient is column j."""
        terms = [(-1.0, (self.column,)), *self.terms]
        above = [(weight, own) for weight, own in terms if j not in own]
        return above, [(-w, tuple(k for k in own if k != j)) for w, own in terms if j in own]

    def solve(self, j: int, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What column j should be, and by how much it could differ from that."""
        above, below = (_sum(_weighted(own, values), values.shape[1]) for own in self.sides(j))
        return above / below, self.computed(values)[1] / np.abs(below)

    def error(self, values: np.ndarray) -> np.ndarray:
        return values[self.column] - self.computed(values)[0]

    def slope(self, j: int, values: np.ndarray) -> np.ndarray:
        """By how much its two sides part as column j grows."""
        return _sum(_weighted(self.sides(j)[1], values), values.shape[1])

    def computed(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What its terms add up to, and the tolerance of that."""
        parts, n = _weighted(self.terms, values), values.shape[1]
        tolerance = self.precision * _sum(map(np.abs, parts), n)
        if self.step:
            tolerance += self.step * np.abs(self.slope(self.rounded, values))
        return _sum(parts, n), tolerance

    def _applies(self, values: np.ndarray) -> np.ndarray:
        found = reduce(and_, (values[j] == values[j] for j in self.columns))
        return found & np.isin(values[self.scope[0]], self.scope[1]) if self.scope else found

    def tested(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flags for the rows in which it holds, and for those in which it is broken."""
        (computed, tolerance), own = self.computed(values), values[self.column]
        error, applies = np.abs(computed - own), self._applies(values)
        holds = applies & (error <= tolerance) & np.isfinite(error)
        low, high = self.bounds
        is_past = (np.maximum(computed, own) <= low) | (np.minimum(computed, own) >= high)
        return holds, applies & ~(holds | is_past | (error <= _ROUNDINGS * tolerance))

    def counted(self, values: np.ndarray, weights: np.ndarray | None = None) -> Formula:
        """With its bounds and counts in these rows, in some of which it holds."""
        own = values[self.column, holds := self.tested(values)[0]]
        found = replace(self, bounds=(float(own.min()), float(own.max())))
        flags = holds, found.tested(values)[1], self._applies(values)
        counts = [int(own.sum() if weights is None else weights[own].sum()) for own in flags]
        return replace(found, holds=counts[0], broken=counts[1], rows=counts[2])

    def mended(self, j: int, values: np.ndarray, profile: Profile) -> tuple[np.ndarray, np.ndarray]:
        """The values with column j solved for and rounded, and flags for where it then holds."""
        found = values.copy()
        found[j] = profile.rounded(self.solve(j, values)[0])
        return found, self.tested(found)[0]

    def evidence(self, sure: float) -> float:
        exceptions = max(self.broken / self.rows - ERRORS, 0) if self.broken > 1 else 0
        return -float(np.log(exceptions + np.exp(-repeated(sure, max(self.broken, 1)))))
