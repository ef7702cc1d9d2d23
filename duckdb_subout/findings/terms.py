"""What a predicate can put a condition on, and the condition that some rows meet."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cells.columns import between
from ..explanation.cells import listed, quoted
from ..explanation.conditions import bound, is_one_of
from ..explanation.ranges import shown
from ..features import keys
from ..features.columns import EXACT, NUMBER, Column, plain
from ..features.feature import Feature
from ..quoting import identifier

_CLOSE = 1e-5  # two numbers so near may have no other between them, as FLOATs
_CENT = 0.001  # a tolerance that people would write, where any would do
_SHORT = 12  # characters of a number that a person would write out
_NAMED = 3  # values of a condition that its words give


class Condition(NamedTuple):
    sql: str
    words: str


@dataclass(frozen=True)
class Among:
    """A source column, with the values that some rows have."""

    name: str
    values: Column  # of every row
    own: Column

    def holds(self, rows: np.ndarray | slice) -> np.ndarray:
        values = self.values[rows] if isinstance(rows, slice) else self.values.take(rows)
        return np.asarray(pc.is_in(keys.comparable(values), pc.unique(keys.comparable(self.own))))

    def condition(self) -> Condition:
        kind, texts = plain(self.own).type, keys.spellings(self.own)
        are_numbers = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
        texts = sorted(texts, key=int) if pa.types.is_integer(kind) else texts
        sql = is_one_of(self.name, texts, are_numbers)
        if texts and self.own.null_count:
            sql = f"({sql} OR {identifier(self.name)} IS NULL)"
        words = [text if are_numbers else quoted(text) for text in texts[:_NAMED]]
        words += ["others"] * (len(texts) > _NAMED)
        return Condition(sql, f"{self.name} {listed(words, 'or') or 'blank'}")


@dataclass(frozen=True)
class Within:
    """A feature, or a sum of several, with the range that some rows have."""

    feature: Feature
    sql: str
    values: np.ndarray  # of every row
    low: float
    high: float
    has_nan: bool = False  # which SQL takes for the greatest number
    is_error: bool = False  # its sound values are 0, but for rounding
    # Below and above: whether other rows lie there, and whether the end lies in a gap.
    is_closed: tuple[bool, bool] = (True, True)
    is_in_gap: tuple[bool, bool] = (False, False)

    def holds(self, rows: np.ndarray | slice) -> np.ndarray:
        low = self.low if self.is_closed[0] else -np.inf
        high = self.high if self.is_closed[1] else np.inf
        return (self.values[rows] >= low) & (self.values[rows] <= high)

    @property
    def is_outermost(self) -> bool:
        return not ((self.values < self.low).any() and (self.values > self.high).any())

    def _end(self, inner: float, beyond: np.ndarray) -> float:
        """A round number in the gap from its last value to those `beyond`, or else that value."""
        if not len(beyond) or self.feature.kind != NUMBER or self.feature.origin:
            return inner
        outer = float(beyond.max() if beyond[0] < inner else beyond.min())
        size = max(abs(inner), abs(outer))
        if not _CLOSE * size < abs(outer - inner) <= 2 * size < EXACT:
            return inner
        if self.is_error:
            least = max(2 * outer, min(inner / 100, _CENT))
            if (tolerance := 10.0 ** np.ceil(np.log10(least))) < inner / 2:
                return float(tolerance)
        if inner < 0 < outer or outer < 0 < inner:
            return 0.0
        end = between(*sorted([0.9 * inner + 0.1 * outer, 0.1 * inner + 0.9 * outer]))
        return inner if inner % 1 == outer % 1 == 0 != end % 1 and not self.is_error else end

    def widened(self, others: np.ndarray | slice) -> Within:
        """As simple as it can be with none of the `others` let in."""
        if self.low == self.high and len(repr(self.low)) <= _SHORT:
            return self
        rest = self.values[others]
        below, above = rest[rest < self.low], rest[rest > self.high]
        low, high = self._end(self.low, below), self._end(self.high, above)
        is_closed = bool(len(below) or not len(above)), bool(len(above))
        is_in_gap = low != self.low, high != self.high
        return replace(self, low=low, high=high, is_closed=is_closed, is_in_gap=is_in_gap)

    def condition(self) -> Condition:
        feature, sql, (is_over, is_under) = self.feature, self.sql, self.is_in_gap
        first, last = shown(feature, self.low, True), shown(feature, self.high, True)
        start, stop = bound(feature, self.low), bound(feature, self.high, True)
        if start == stop:
            sql, words = f"{sql} = {start}", first
        elif all(self.is_closed):
            sql, words = f"{sql} BETWEEN {start} AND {stop}", f"{first} to {last}"
        elif self.is_closed[1]:
            sql += f" {'<' if is_under else '<='} {stop}"
            words = f"under {last}" if is_under else f"{last} or less"
        else:
            sql += f" {'>' if is_over else '>='} {start}" + f" AND NOT isnan({sql})" * self.has_nan
            words = f"over {first}" if is_over else f"{first} or more"
        return Condition(sql, f"{feature.name} {words}")


type Term = Among | Within
