"""The shortest SQL condition that selects some rows: a few of their values, or else their keys."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cells.formulas import Formula
from ..cells.sheet import Sheet
from ..explanation.cells import spelt_sum
from ..explanation.conditions import value_of
from ..features import keys
from ..features.columns import CATEGORY, NUMBER, Column, distinct, is_text, tally, whole
from ..features.feature import Feature
from ..pipeline.new_rows import needed
from ..quoting import identifier
from .terms import Among, Condition, Term, Within

LISTED = 100  # keys or values in a predicate, at most
_CONDITIONS = 3
_CATEGORIES = 3  # with more, a condition on a column is a list and no description
_FEW = 4  # rows or values that are as well listed as described
_STRAYS = 0.1  # as many other rows may meet the conditions too; they lie among the rows themselves
_SAFE = 1e9  # a sum or product below it fits a BIGINT or a DECIMAL, decimals and all


class Selection(NamedTuple):
    predicate: str
    rows: np.ndarray
    words: tuple[str, ...] = ()  # of its conditions; none if it lists its rows
    is_partial: bool = False  # it selects only the first of the `rows`


def _all_of(conditions: Iterable[Condition]) -> str:
    return " AND ".join(own.sql for own in conditions)


def _narrowest(
    terms: list[Term], is_other: np.ndarray, given: Sequence[Term]
) -> tuple[list[Term], int]:
    """Those `given`, and the few that shut out the most other rows; and how many are left."""
    chosen = list(given)
    left = np.flatnonzero(np.logical_and.reduce([is_other, *(t.holds(slice(None)) for t in given)]))
    while (len(left) or not chosen) and len(chosen) < len(given) + _CONDITIONS and terms:
        kept = [left[term.holds(left)] for term in terms]
        best = int(np.argmin(list(map(len, kept))))
        if chosen and len(kept[best]) == len(left):
            break
        chosen, left, terms = [*chosen, terms[best]], kept[best], terms[:best] + terms[best + 1 :]
    return chosen, len(left)


class Selector:
    def __init__(
        self,
        sheet: Sheet,
        columns: Mapping[str, Column],
        key: list[str],
        by: list[str],
        options: Mapping[str, Any],
    ) -> None:
        self.sheet, self.key, self.by, self.options = sheet, key, by, options
        # Each takes a pass over the source, and a list of rows asks once for every row.
        self.column = cache(lambda name: whole(needed(columns, [name])[0]))
        self._feature, self._has_nan = cache(self._as_spelt), cache(self._holds_nan)

    def _as_spelt(self, j: int) -> Feature:
        """A stored model does not know how new rows spell it."""
        feature = self.sheet.features[j]
        if feature.spelling or not is_text((column := self.column(feature.column)).type):
            return feature
        values, codes = distinct(column)
        spelling = feature.spelling_of(values, tally(values, codes), self.options)
        return replace(feature, spelling=spelling)

    def _holds_nan(self, j: int) -> bool:
        if self.sheet.features[j].kind != NUMBER or not np.isnan(self.sheet.values[j]).any():
            return False
        column = self.column(self.sheet.features[j].column)
        if is_text(column.type):
            return bool(pc.any(pc.match_substring(column, "nan", ignore_case=True)).as_py())
        column = pc.list_flatten(column) if self.sheet.features[j].element else column
        return bool(pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py())

    def among(self, name: str, rows: np.ndarray) -> Among:
        column = self.column(name)
        return Among(name, column, column.take(rows))

    def term(self, j: int, rows: np.ndarray) -> Term | None:
        """None if the source has no such column, or a row has no value."""
        if j >= len(self.sheet.features):
            return self.among(self.sheet.names[j], rows)
        feature, values = self.sheet.features[j], self.sheet.values[j]
        if feature.kind == CATEGORY and not feature.part:
            return self.among(feature.column, rows)
        if feature.part or np.isnan(low := values[rows].min()):
            return None
        feature, ends = self._feature(j), (float(low) + 0.0, float(values[rows].max()) + 0.0)
        return Within(feature, value_of(feature), values, *ends, self._has_nan(j))

    def terms(self, places: Iterable[int], rows: np.ndarray, most: int = _CATEGORIES) -> list[Term]:
        """Those of them, and of the partition columns, that are worth a condition."""
        found = [self.term(j, rows) for j in places] + [self.among(name, rows) for name in self.by]
        return [
            term
            for term in filter(None, found)
            if isinstance(term, Within) or len(keys.spellings(term.own)) <= most
        ]

    def _operand(self, j: int, is_large: bool) -> str:
        """Sums of narrow integers overflow."""
        feature = self._feature(j)
        kind = self.column(feature.column).type
        is_narrow = (pa.types.is_integer(kind) and kind != pa.int64()) or feature.element
        needs_cast = (is_narrow or is_large) and not pa.types.is_floating(kind)
        return value_of(feature) + "::DOUBLE" * bool(needs_cast)

    @np.errstate(all="ignore")
    def error(self, formula: Formula, rows: np.ndarray) -> Within | None:
        """By how much a formula of plain numbers is off, from the least of some rows on."""
        features, values = self.sheet.features, self.sheet.values
        if any(
            features[j].kind != NUMBER or features[j].origin or features[j].part
            for j in formula.columns
        ):
            return None
        sizes = {j: np.fmax.reduce(np.abs(values[j])) for j in formula.columns}
        products = [(formula.column,), *(own for _, own in formula.terms)]
        is_large = any(np.prod([sizes[j] for j in own]) > _SAFE for own in products)
        is_large |= any(len(own) > 2 or weight % 1 != 0 for weight, own in formula.terms)
        terms = [(1.0, products[0]), *((-weight, own) for weight, own in formula.terms)]
        sql = spelt_sum(terms, {j: self._operand(j, is_large) for j in formula.columns}, True)
        errors = np.abs(formula.error(values))
        has_nan = any(map(self._has_nan, formula.columns))
        plain = Feature("", "", NUMBER)
        return Within(
            plain, f"abs({sql})", errors, float(errors[rows].min()), np.inf, has_nan, True
        )

    def by_terms(
        self,
        rows: np.ndarray,
        terms: list[Term],
        is_like: np.ndarray | None = None,
        given: Sequence[Term] = (),
    ) -> Selection | None:
        """None if no few conditions set them apart. Rows that are like them may come in."""
        is_other = np.ones(self.sheet.values.shape[1], bool) if is_like is None else ~is_like
        is_other[rows] = False
        chosen, strays = _narrowest(terms, is_other, given)
        if not chosen or strays > _STRAYS * len(rows):
            return None
        flags, conditions = [term.holds(slice(None)) for term in chosen], []
        selected = np.flatnonzero(np.logical_and.reduce(flags))
        for k, term in enumerate(chosen):  # each widens only as far as those before it allow
            rest = flags[:k] + flags[k + 1 :]
            others = np.flatnonzero(np.logical_and.reduce(rest)) if rest else slice(None)
            term = term.widened(others) if isinstance(term, Within) else term
            flags[k] = term.holds(slice(None))
            conditions.append(term.condition())
        return Selection(_all_of(conditions), selected, tuple(own.words for own in conditions))

    def by_values(self, name: str, rows: np.ndarray) -> Selection:
        """All rows with a value that one of these has. The first rows matter most."""
        term = self.among(name, rows)
        codes = distinct(keys.comparable(term.own))[1]  # in the order in which they first come
        is_partial = bool(codes.max() >= LISTED)
        term = self.among(name, rows[codes < LISTED]) if is_partial else term
        condition = term.condition()
        rows = rows if is_partial else np.flatnonzero(term.holds(slice(None)))
        return Selection(condition.sql, rows, (condition.words,), is_partial)

    def unreadable(self, j: int, rows: np.ndarray) -> Selection | None:
        """For many different strays among numbers or dates, if those are all that do not parse."""
        feature = self._feature(j)
        column = self.column(feature.column)
        unread = np.isnan(self.sheet.values[j]).sum() - column.null_count
        if unread != len(rows) or len(keys.spellings(column.take(rows))) < _FEW:
            return None
        sql = f"{identifier(feature.column)} IS NOT NULL AND {value_of(feature)} IS NULL"
        return Selection(sql, rows) if feature.spelling and feature.spelling.pattern else None

    def _by_own_values(self, rows: np.ndarray, places: Sequence[int]) -> Iterator[list[Term]]:
        """For each row, those of its values that it takes to tell it from all but these rows."""
        order = list(dict.fromkeys([*places, *range(len(self.sheet.features))]))
        first = self.term(order[0], rows)
        is_other = first.holds(slice(None)) if first else np.ones(self.sheet.values.shape[1], bool)
        others = np.setdiff1d(np.flatnonzero(is_other), rows)
        for row in rows[:LISTED, None]:
            left = others
            found: list[Term] = []
            terms = chain((self.term(j, row) for j in order), (self.among(n, row) for n in self.by))
            for term in filter(None, terms):
                if len(kept := left[term.holds(left)]) < len(left) or not found:
                    left, found = kept, [*found, term]
                if not len(left):
                    break
            yield found

    def by_keys(self, rows: np.ndarray, places: Sequence[int]) -> Selection:
        """Or with no key, by their values, first in some columns. The first rows matter most."""
        if len(self.key) == 1:
            predicate = self.among(self.key[0], rows[:LISTED]).condition().sql
            return Selection(predicate, rows, (), len(rows) > LISTED)
        by_key = ([self.among(name, row) for name in self.key] for row in rows[:LISTED, None])
        found: Iterable[Sequence[Term]] = by_key if self.key else self._by_own_values(rows, places)
        tests = sorted({_all_of(term.condition() for term in terms) for terms in found})
        predicate = f"({' OR '.join(tests)})" if len(tests) > 1 else tests[0]
        return Selection(predicate, rows, (), len(rows) > LISTED)

    def shortest(self, rows: np.ndarray, places: Sequence[int]) -> Selection:
        """For rows that stand out in the first of some columns. A limit on that one says more than
        any list of keys; other conditions may fit a few rows by chance."""
        first = self.term(places[0], rows)
        is_enough = isinstance(first, Within) and (len(rows) >= _FEW or first.is_outermost)
        if first and is_enough and (found := self.by_terms(rows, [first])):
            return found
        listed = self.by_keys(rows, places)
        found = self.by_terms(rows, self.terms(places, rows, LISTED)) if len(rows) >= _FEW else None
        is_better = found and (listed.is_partial or len(found.predicate) < len(listed.predicate))
        return found if found and is_better else listed
