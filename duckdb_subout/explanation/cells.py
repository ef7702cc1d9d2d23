"""Why a cell is doubted, in the user's names and units. Every count in it is one of rows."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..cells import patterns, texts
from ..cells.estimates import Estimate
from ..cells.formulas import Formula, Product, product
from ..cells.keys import KeyPart
from ..cells.lookups import Lookup
from ..cells.model import CellModel
from ..cells.profiles import SINGLE
from ..features.columns import CATEGORY, NUMBER, TIME
from ..features.feature import Feature

_NEARLY_ALL = 0.99
_QUOTED = 60  # characters of a text


def quoted(text: str) -> str:
    return f"'{text if len(text) <= _QUOTED else text[: _QUOTED - 1] + '…'}'"


def listed(words: list[str], joint: str = "and") -> str:
    return f" {joint} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def spelt_sum(
    terms: list[tuple[float, Product]], names: dict[int, str], in_sql: bool = False
) -> str:
    """A sum of products of the columns that have these `names`."""
    words, (minus, times, digits) = "", ("-", " * ", "") if in_sql else ("−", " × ", ",.12g")
    for weight, own in sorted(
        terms, key=lambda term: (term[0] < 0, -len(term[1]), sorted(term[1]))
    ):
        number = f"{abs(float(weight)):{digits}}".removesuffix(".0")
        factors = [number] if abs(weight) != 1 or not own else []
        sign = (f" {minus} " if weight < 0 else " + ") if words else minus * (weight < 0)
        words += sign + times.join(factors + [names[j] for j in sorted(own)])
    return words or "0"


@dataclass(frozen=True)
class Writer:
    """For the cells of one group of rows. A `row` below has a value for each feature."""

    features: list[Feature]
    model: CellModel
    is_fitted: bool  # whether the judged rows are the counted ones

    def _rows(self, count: float) -> str:
        kind = "sampled " if self.model.is_sample else "" if self.is_fitted else "fitted "
        return f"{count:,.0f} {kind}{'row' if count == 1 else 'rows'}"

    def shown(self, j: int, value: float, in_full: bool = False) -> str:
        """With as many decimals as its column has. A count that rests on it needs it `in_full`."""
        feature, profile, value = self.features[j], self.model.profiles[j], float(value) + 0.0
        if feature.kind != NUMBER or feature.origin or not 1e-9 < abs(value) + (value == 0) < 1e15:
            return feature.text(value)
        mark = "" if feature.is_year else ","
        noise = min(SINGLE * abs(value), profile.step / 100)
        if profile.step and abs(round(value, profile.decimals) - value) <= noise:
            return f"{value:{mark}.{profile.decimals}f}"
        return f"{value:{mark}}".removesuffix(".0") if in_full else feature.text(value)

    def named(self, j: int, row: np.ndarray) -> str:
        return f"{self.features[j].name} {self.shown(j, row[j])}"

    def _range(self, part: KeyPart, row: np.ndarray) -> str:
        j, edges = part
        if not edges:
            return self.shown(j, row[j], True)
        k = int(np.searchsorted(edges, row[j], "right"))
        low, high = (self.shown(j, edges[i % len(edges)], True) for i in (k - 1, k))
        if k in (0, len(edges)):
            return f"{low} or more" if k else f"under {high}"
        return f"{low} to under {high}"

    def _most(self, j: int) -> str:
        low, high = (self.shown(j, own) for own in self.model.profiles[j].quantiles[[3, -4]])
        return low if low == high else f"{low} to {high}"

    def _sum(self, terms: list[tuple[float, Product]], row: np.ndarray) -> str:
        return spelt_sum(terms, {j: self.named(j, row) for _, own in terms for j in own})

    def _formula(self, formula: Formula, j: int, row: np.ndarray) -> str:
        above, below = formula.sides(j)
        if sum(weight * product(own, row[:, None])[0] for weight, own in below) < 0:
            above, below = ([(-weight, own) for weight, own in side] for side in (above, below))
        words = self._sum(above, row)
        if below != [(1, ())]:
            divisor = self._sum(below, row)
            words = f"({words})" if len(above) > 1 else words
            words += f" ÷ ({divisor})" if len(below) > 1 or " × " in divisor else f" ÷ {divisor}"
        mended, (holds,) = formula.mended(j, row[:, None], self.model.profiles[j])
        result = self.shown(j, mended[j, 0] if holds else formula.solve(j, row[:, None])[0][0])
        counts = f"{formula.holds:,} of {self._rows(formula.rows)}"
        if formula.scope:
            k, kept = formula.scope
            counts += f" with {self.features[k].name} "
            counts += listed([self.shown(k, value, True) for value in kept], "or")
        return f"{words} is {result}; that holds in {counts}"

    def _lookup(self, lookup: Lookup, j: int, row: np.ndarray, is_source: bool) -> str:
        (key,), (pair,) = lookup.find(row[:, None])
        size, typical, support = lookup.groups[:, key]
        given = [
            f"{self.features[part.column].name} {self._range(part, row)}" for part in lookup.key
        ]
        such = f"of {self._rows(size)} with {listed(given)}"
        usual = "" if lookup.target.edges else self.shown(j, typical, True)
        has_usual = is_source and usual and 2 * support > size
        if has_usual and (lookup.is_dependency or support >= min(size - 1, _NEARLY_ALL * size)):
            return f"{support:,.0f} {such} have {usual}"
        what = self._range(lookup.target, row) if lookup.target.edges else "it"
        if pair >= 0:
            words = f"{lookup.pairs[2, pair]:,.0f} {such} have {what}"
        else:
            words = f"{'1' if self.is_fitted else 'at most 1'} {such} has {what}"
        if is_source and usual and size == 2:
            return f"1 {such} has {usual}"
        if has_usual:
            return f"{words} and {support:,.0f} have {usual}"
        if is_source and self.model.profiles[j].is_number:
            return f"{words}, and their median is about {self.shown(j, typical)}"
        return words

    def by_estimate(self, estimate: Estimate, j: int, row: np.ndarray, about: float) -> str:
        given = listed([self.named(k, row) for k in estimate.given if row[k] == row[k]])
        return f"rows with {given} have about {self.shown(j, about)}"

    def by_rule(self, rule: Lookup | Formula, j: int, row: np.ndarray, is_source: bool) -> str:
        """What a rule says of a cell. Only the `source` of the expected value names one."""
        if isinstance(rule, Lookup):
            return self._lookup(rule, j, row, is_source)
        return self._formula(rule, j, row)

    def far_out(self, j: int) -> str:
        return f", where most rows have {self._most(j)}"

    def placeholder(self, j: int, value: float) -> str:
        count = dict(self.model.profiles[j].placeholders.tolist())[value]
        others = f"most others {self._most(j)}"
        return f" looks like a placeholder: {self._rows(count)} have it, and {others}"

    def stray(self, j: int, text: str) -> str:
        kind = self.features[j].kind
        if kind == NUMBER and any(map(str.isdigit, text)) and not text.startswith("#"):
            return " is not a number as its column writes them"
        return f" is not a {kind if kind in (NUMBER, TIME) else 'date'}"

    def _break(self, pattern: patterns.Pattern, text: str) -> str:
        counts = f"{pattern.follow:,} of {self._rows(pattern.rows)}"
        if pattern.grain == patterns.WORDS:
            return f" has no letter, where {counts} have one"
        shape = patterns.shapes_of(pa.array([text]), pattern.grain, pattern.marks)[0].as_py()
        usual = listed([quoted(own) for own in pattern.usual], "or")
        if pattern.grain in (patterns.MARKS, patterns.ONCE):
            for mark in (mark for mark in pattern.usual[0] if mark not in shape):
                return f" has no {quoted(mark)}, where {counts} have the marks {usual}"
            return f" has the marks {quoted(shape)}, where {counts} have {usual}"
        return f" has the shape {quoted(shape)}, where {counts} have {usual}"

    def of_text(self, name: str, text: str, cause: int, detail: int) -> str:
        rules = self.model.text_rules[name]
        if cause == texts.BREAK:
            return self._break(rules.patterns[detail], text)
        if cause == texts.SLIP:
            rows = self._rows(rules.profile.rows_of(np.array([detail]))[0])
            return f" is nearly {quoted(rules.labels[detail])}, which {rows} have"
        if cause == texts.NEW:
            return f" is in none of {self._rows(rules.counts[1].sum())}"
        return " looks like a placeholder"

    def respelt(self, j: int, value: float) -> str:
        assert self.features[j].kind == CATEGORY
        return f" is a new spelling of {quoted(self.features[j].labels[int(value)])}"
