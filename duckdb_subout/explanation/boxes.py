"""A cluster's bounding box, as words and as a SQL condition."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..features.columns import CATEGORY, EXACT, NUMBER, TIMESTAMP
from ..features.feature import Feature
from ..quoting import identifier, literal

_DESCRIBED = 5


class Side(NamedTuple):
    feature: Feature
    low: float
    high: float
    has_blanks: bool

    def words(self) -> str:
        name, low, high = self.feature.name, *map(self.feature.text, (self.low, self.high))
        return f"{name} = {low}" if low == high else f"{name} {low} to {high}"

    def bounds(self) -> dict:
        if self.feature.kind == CATEGORY:
            return {"feature": self.feature.name, "category": self.feature.text(self.low)}
        low, high = self.low + self.feature.origin, self.high + self.feature.origin
        return {"feature": self.feature.name, "low": low, "high": high}

    def selects(self, values: np.ndarray) -> np.ndarray:
        if self.has_blanks:
            return ~((values < self.low) | (values > self.high))
        return (values >= self.low) & (values <= self.high)

    def _literal(self, value: float, last: bool = False) -> str:
        feature = self.feature
        if feature.origin and abs(value) >= EXACT:  # the value was rounded, and the column is not
            value = np.nextafter(value, np.inf if last else -np.inf)
        text = feature.exact_text(value) or ""
        if feature.kind == TIMESTAMP and last and feature.nanoseconds:
            text += "999" if "." in text else ".000000999"  # to the end of its microsecond
        if feature.kind != NUMBER or np.isinf(value):
            return literal(text)  # takes the column's type
        # An exponent makes it a DOUBLE; a long DECIMAL would not convert back exactly.
        return text + "e0" * (len(text) > 12 and "e" not in text and not feature.origin)

    def condition(self) -> str:
        feature, value = self.feature, identifier(self.feature.column)
        if feature.kind == CATEGORY:
            blanks = feature.blanks if self.has_blanks else []
            test = _is_one_of(feature.column, feature.categories[int(self.low)] + blanks)
        else:
            value = f"list_extract({value}, {feature.element})" if feature.element else value
            value = feature.spelling.value(value) if feature.spelling else value
            if self.has_blanks and feature.kind == NUMBER and not feature.origin:
                value = f"nullif({value}, 'NaN'::DOUBLE)"
            test = f"{value} BETWEEN {self._literal(self.low)} AND {self._literal(self.high, True)}"
        return f"coalesce({test}, true)" if self.has_blanks else test


def _is_one_of(column: str, texts: Sequence[str]) -> str:
    listed = ", ".join(map(literal, texts))
    test = f"IN ({listed})" if len(texts) > 1 else f"= {listed}" if texts else "IS NULL"
    return f"{identifier(column)} {test}"


def box(
    features: Sequence[Feature], values: np.ndarray, subspace: Sequence[int], rows: np.ndarray
) -> dict[int, Side]:
    """The sides of the box around some `rows` of `values[feature, row]`, by feature."""
    sides = {}
    for j in subspace:
        own = values[j].take(rows)
        low, high = float(np.fmin.reduce(own)), float(np.fmax.reduce(own))
        sides[j] = Side(features[j], low, high, bool(np.isnan(own.min())))
    return sides


def description(sides: dict[int, Side], sample: np.ndarray) -> str:
    """The sides that hold the fewest of the group's `sample` rows, since they say the most."""

    def breadth(j: int) -> tuple[bool, float]:
        return sides[j].feature.kind != CATEGORY, round(sides[j].selects(sample[j]).mean(), 2)

    telling = sorted(sides, key=breadth)
    words = ", ".join(sides[j].words() for j in telling[:_DESCRIBED])
    rest = len(sides) - _DESCRIBED
    return words + (f" (and {rest} more column{'s' * (rest > 1)})" if rest > 0 else "")


def predicate(sides: dict[int, Side], partition: Mapping[str, Sequence[str]]) -> str:
    """`partition` has the spellings of its value in each column."""
    tests = [_is_one_of(name, spellings) for name, spellings in partition.items()]
    return " AND ".join(tests + [side.condition() for side in sides.values()])
