"""Findings from cells: text that is wrong in itself, and values that break the table's rules."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..cells import texts
from ..cells.formulas import Formula
from ..cells.lookups import Lookup
from ..explanation.cells import listed, spelt_sum
from ..runtime import tasks
from .inquiry import CERTAIN, ROWS, Draft, Inquiry
from .numbers import Numbers
from .suspects import Suspects

_USUAL = 2 / 3  # of the rows with a key have the value that is right for it
_GIVEN = 3  # columns that a description names
# The kind of finding and its words, by what is wrong with the text.
_TEXT = {
    texts.STRAY: ("stray text", "holds stray text"),
    texts.PLACEHOLDER: ("placeholder", "holds a placeholder"),
    texts.SLIP: ("misspelling", "is misspelt"),
    texts.BREAK: ("broken pattern", "breaks its pattern"),
    texts.NEW: ("new category", "has a new value"),
}


def _of_text(inquiry: Inquiry, j: int, cells: Suspects) -> Iterator[Draft]:
    name = inquiry.sheet.names[j]
    for cause, (kind, words) in _TEXT.items():
        if len((own := cells.take(cells.text == cause)).row):
            is_named = cause in (texts.STRAY, texts.PLACEHOLDER)
            strength = CERTAIN if is_named else float(np.median(own.strength))
            found = inquiry.selector.unreadable(j, own.row) if cause == texts.STRAY else None
            found = found or inquiry.selector.by_values(name, own.row)
            if len(found.rows) > 2 * len(own.row):  # it takes the rest of the row to tell
                found = inquiry.selector.by_keys(own.row, [j])
            yield Draft(
                kind, f"{name} {words} in {ROWS}", found, [j], strength, own.example(inquiry)
            )


def _of_formula(inquiry: Inquiry, cells: Suspects) -> Draft:
    """It selects every row that breaks the formula, whatever else is said of some."""
    formula, selector, groups = cells.rule[0], inquiry.selector, inquiry.inspection.group
    with np.errstate(all="ignore"):
        is_broken = formula.tested(inquiry.sheet.values)[1] & np.isin(groups, groups[cells.row])
    is_broken[cells.row] = True
    rows, found = np.flatnonzero(is_broken), None
    if error := selector.error(formula, rows):
        scope = selector.terms([formula.scope[0]] if formula.scope else [], rows)
        found = selector.by_terms(rows, [error, *scope])
    found = found or selector.by_keys(cells.row, formula.columns)
    names = dict(zip(formula.columns, inquiry.names(formula.columns), strict=True))
    words = f"{names[formula.column]} is not {spelt_sum(formula.terms, names)} in {ROWS}"
    usual = cells.take(cells.feature == np.bincount(cells.feature).argmax())
    return Draft("broken formula", words, found, formula.columns, CERTAIN, usual.example(inquiry))


def _exceptions(inquiry: Inquiry, j: int, cells: Suspects, is_taken: np.ndarray) -> np.ndarray:
    """The cells' rows, and all others that break a dependency which most of them break. Many
    such rows excuse each other."""
    rule, groups, values = cells.rule[0], inquiry.inspection.group, inquiry.sheet.values
    is_shared = 2 * sum(own is rule for own in cells.rule) > len(cells.row)
    if not (isinstance(rule, Lookup) and rule.is_dependency and is_shared):
        return cells.row
    sizes, typical, support = np.append(rule.groups, [[1], [0], [0]], axis=1)[
        :, rule.find(values)[0]
    ]
    is_broken = (values[j] != typical) & (values[j] == values[j]) & (support > _USUAL * sizes)
    is_broken &= (groups == groups[cells.row[0]]) & ~is_taken
    is_broken[cells.row] = False
    return np.append(cells.row, inquiry.in_order(np.flatnonzero(is_broken)))


def _of_rest(inquiry: Inquiry, j: int, cells: Suspects, is_taken: np.ndarray) -> Draft:
    """Cells that all break a rule, or all lie far out."""
    uses = Counter(k for rule in filter(None, cells.rule) for k in rule.given if k != j)
    given = [k for k, count in uses.most_common(_GIVEN) if 3 * count >= len(cells.row)]
    given = given or [k for k, _ in uses.most_common(_GIVEN)]
    found = inquiry.selector.shortest(_exceptions(inquiry, j, cells, is_taken), [j, *given])
    words = f"does not go with {listed(inquiry.names(given))}" if given else "is far out"
    words, strength = f"{inquiry.sheet.names[j]} {words} in {ROWS}", np.median(cells.strength)
    kind = "broken relation" if given else "extreme"
    return Draft(kind, words, found, [j, *given], float(strength), cells.example(inquiry))


def _of_column(inquiry: Inquiry, j: int, cells: Suspects) -> tuple[list[Draft], np.ndarray]:
    """Also gives the places of the cells that are left for the formulas."""
    found, cells = list(_of_text(inquiry, j, cells)), cells.take(cells.text < 0)
    if inquiry.sheet.is_parsed(j) and not inquiry.sheet.features[j].is_context:
        found += Numbers(inquiry, j, cells).drafts()
    is_taken = inquiry.flags(own.selection.rows for own in found)
    cells = cells.take(~is_taken[cells.row])
    by_formula = np.array([isinstance(rule, Formula) for rule in cells.rule], bool)
    has_rule = cells.rule.astype(bool)
    for flags in (has_rule & ~by_formula, ~has_rule):
        if flags.any():
            found.append(_of_rest(inquiry, j, cells.take(flags), is_taken))
    return found, cells.place[by_formula]


def drafts(inquiry: Inquiry) -> list[Draft]:
    suspects = Suspects.of(inquiry)
    _ = inquiry.selector, inquiry.is_flagged  # once, and not on each thread
    parts = tasks.each(
        lambda j: _of_column(inquiry, j, suspects.take(suspects.feature == j)),
        range(len(inquiry.sheet.names)),
    )
    found = [draft for own, _ in parts for draft in own]
    cells = suspects.take(np.isin(suspects.place, np.concatenate([own for _, own in parts])))
    # Groups have a formula each, which is the same one if its terms are.
    forms = np.array([repr((rule.column, sorted(rule.terms))) for rule in cells.rule])
    return found + [_of_formula(inquiry, cells.take(forms == own)) for own in np.unique(forms)]
