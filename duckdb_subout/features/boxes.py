"""A cluster's bounding box, as words and as a SQL condition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sqlglot import exp

from . import text_numbers
from .feature import CATEGORY, NUMBER, TIMESTAMP, Feature
from .keys import Key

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
        return {"feature": self.feature.name, "low": self.low, "high": self.high}

    def selects(self, values: np.ndarray) -> np.ndarray:
        if self.has_blanks:
            return ~((values < self.low) | (values > self.high))
        return (values >= self.low) & (values <= self.high)

    def _literal(self, value: float, last: bool = False) -> exp.Expression:
        text = self.feature.exact_text(value) or ""
        if self.feature.kind == TIMESTAMP and last and self.feature.nanoseconds:
            text += "999" if "." in text else ".000000999"  # to the end of its microsecond
        if self.feature.kind != NUMBER or np.isinf(value):
            return exp.Literal.string(text)  # takes the column's type
        # An exponent makes it a DOUBLE; a long DECIMAL would not convert back exactly.
        return exp.Literal(this=text + "e0" * (len(text) > 12 and "e" not in text), is_string=False)

    def condition(self) -> exp.Expression:
        feature = self.feature
        value: exp.Expression = exp.column(feature.column, quoted=True)
        if feature.kind == CATEGORY:
            labels = [feature.labels[int(self.low)], *(feature.blanks if self.has_blanks else ())]
            test: exp.Expression = value.isin(*labels) if len(labels) > 1 else value.eq(labels[0])
        else:
            if feature.element:
                value = exp.Anonymous(
                    this="list_extract", expressions=[value, exp.convert(feature.element)]
                )
            for pair in text_numbers.replacements(feature.spelling or ""):
                value = exp.Anonymous(this="replace", expressions=[value, *map(exp.convert, pair)])
            double = exp.DataType.build("DOUBLE")
            if feature.spelling:
                value = exp.TryCast(this=value, to=double)
            if self.has_blanks and feature.kind == NUMBER:
                nan = exp.Cast(this=exp.convert("NaN"), to=double.copy())
                value = exp.Nullif(this=value, expression=nan)
            test = exp.Between(
                this=value, low=self._literal(self.low), high=self._literal(self.high, last=True)
            )
        return exp.Coalesce(this=test, expressions=[exp.true()]) if self.has_blanks else test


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


def predicate(sides: dict[int, Side], partition_by: Sequence[str], partition: Key) -> str:
    tests = [
        exp.column(name, quoted=True).is_(exp.null())
        if value is None
        else exp.column(name, quoted=True).eq(value)
        for name, value in zip(partition_by, partition, strict=True)
    ] + [side.condition() for side in sides.values()]
    return " AND ".join(test.sql("duckdb", copy=False) for test in tests)
