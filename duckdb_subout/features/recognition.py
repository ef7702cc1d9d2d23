"""What one column is: a magnitude, a category, a code, or of no use.

Each function fills `out` with the values, or raises `Unusable`.
"""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from . import categories, text_values
from .columns import (
    CATEGORY,
    EXACT,
    NUMBER,
    by_row,
    distinct,
    is_text,
    kind_of,
    origin_of,
    tally,
    texts,
    where,
)
from .feature import Feature
from .text_values import Guess

_CODE_WORDS = "id|key|code|no|nr|zip|zipcode|postcode|phone|iban|uuid|guid|sku|account"
# Alone, "no" may as well be nitric oxide or a count of votes.
_CODE_NAME = re.compile(
    rf"(?i:(?!no$)^(.*[\W_])?({_CODE_WORDS})$|^id[\W_])|[a-z](Id|ID|Key|Code|No)$"
)
FREE_TEXT = "an identifier or free text: most of its values are different"
_FOLDED_VALUES = 1000  # with more, spelling variants cannot be why most values differ
_MIN_ROWS_TO_TELL = 20  # below this, distinct values say nothing about what a column is


class Unusable(Exception):
    """Why a column is left out."""


def is_code_name(name: str) -> bool:
    return bool(_CODE_NAME.search(name))


def _require_repeats(counts: np.ndarray) -> None:
    count = len(counts)
    if count > 2 and count > counts.sum() / 2 and (count > 8 or counts.max() == 1):
        raise Unusable(FREE_TEXT)


def blanks_among(values: pa.Array) -> np.ndarray:
    """Flags for the distinct texts of a category that stand for no value."""
    blank = text_values.is_blank(values)
    if pc.all(pc.match_substring_regex(where(values, ~blank), "^ *[A-Z]{2,4} *$")).as_py():
        return blank & ~np.asarray(pc.equal(values, "NA"))  # a code among other codes
    return blank


def as_category(
    name: str, values: pa.Array, codes: np.ndarray, forced: bool, out: np.ndarray
) -> Feature:
    blank = np.zeros(len(values), bool)
    if is_text(values.type):
        blank = blanks_among(values)
    elif pa.types.is_floating(values.type):
        blank = np.asarray(pc.is_nan(values))
    counts = tally(values, codes)[~blank]
    if not forced and len(counts) > _FOLDED_VALUES:
        _require_repeats(counts)
    words = texts(where(values, ~blank))
    merged = sorted(categories.merged([(word,) for word in words], counts.tolist()).items())
    if not forced:
        _require_repeats(np.array([sum(counts[k] for k in places) for _, places in merged]))
    spellings = [[words[k] for k in places] for _, places in merged]
    blanks = sorted(texts(where(values, blank)))
    feature = Feature(name, name, CATEGORY, categories=spellings, blanks=blanks)
    feature.read_categories(values, codes, out)
    return feature


def _is_serial(values: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers count rows: all different, with hardly a gap."""
    n = len(values)
    if n < _MIN_ROWS_TO_TELL or not n - 1 <= high - low <= 1.1 * n or np.isnan(values.min()):
        return False
    return bool(np.bincount((values - low).astype(np.int64)).max() == 1)


def _as_magnitude(name: str, column: Any, forced: bool, out: np.ndarray) -> tuple[Feature, str]:
    """A column of numbers, dates or times, unless it turns out to hold codes."""
    kind = kind_of(column.type) or NUMBER
    feature = Feature(name, name, kind, nanoseconds=getattr(column.type, "unit", None) == "ns")
    feature.read(column, out)
    if kind != NUMBER or not all(np.array_equal(v, v.round(), True) for v in (out[:64], out)):
        return feature, "by type"
    if is_code_name(name):
        return as_category(name, *distinct(column), forced, out), "its name marks it as a code"
    low, high = np.fmin.reduce(out), np.fmax.reduce(out)
    if max(-low, high) >= EXACT and (origin := origin_of(column)):
        feature = replace(feature, origin=origin)
        feature.read(column, out)
        low, high = np.fmin.reduce(out), np.fmax.reduce(out)
    if not forced and not pa.types.is_floating(column.type) and _is_serial(out, low, high):
        raise Unusable("an identifier: it numbers the rows")
    return replace(feature, is_year=bool(low >= 1800 and high <= 2200)), "by type"


class Text(NamedTuple):
    """A text column as `distinct` gives it, and what it may spell."""

    values: pa.Array
    codes: np.ndarray
    guess: Guess | None


def scan_text(name: str, column: pa.ChunkedArray, parsed: bool) -> Text:
    values, codes = distinct(column)
    parsed = parsed and not is_code_name(name)
    return Text(
        values, codes, text_values.guess(name, values, tally(values, codes)) if parsed else None
    )


def as_spelt(
    text: Text, guess: Guess, given: str | None, usual: str | None, forced: bool, out: np.ndarray
) -> tuple[Feature, str, int]:
    """Text that holds numbers or dates. Also gives the number of stray cells."""
    spelling = guess.choose(given, usual)
    values = text_values.parse(text.values, spelling)
    feature, _ = _as_magnitude(guess.name, by_row(values, text.codes), forced, out)
    notation = given or guess.notation or (usual if guess.is_open else None)
    strays = np.asarray(values.is_null()) & ~text_values.is_blank(text.values)
    counts = tally(text.values, text.codes)[strays]
    common = np.flatnonzero(strays)[counts > 1]
    count, blanks = int(counts.sum()), sorted(t.strip() for t in texts(text.values.take(common)))
    why = f"text that holds {'numbers' if guess.kind == NUMBER else 'dates or times'}"
    if count:
        example = pc.min(where(text.values, strays)).as_py()
        why += f"; {count:,} stray cell{'s' * (count > 1)}, such as {example!r}, taken as missing"
    return (
        replace(feature, spelling=spelling, notation=notation, unit=spelling.unit, blanks=blanks),
        why,
        count,
    )


def as_typed(
    name: str, column: pa.ChunkedArray, forced: bool, nominal: bool, out: np.ndarray
) -> tuple[Feature, str]:
    kind = column.type
    if kind_of(kind) and not nominal:
        return _as_magnitude(name, column, forced, out)
    if pa.types.is_null(kind):
        column = column.cast(pa.string())
    elif not (kind_of(kind) or pa.types.is_boolean(kind) or pa.types.is_dictionary(kind)):
        raise Unusable(f"its type, {kind}, is neither a number nor a category")
    why = "named in categorical" if nominal else "by type"
    return as_category(name, *distinct(column), True, out), why


def require_variation(values: np.ndarray) -> None:
    if np.fmin.reduce(values[:64]) < np.fmax.reduce(values[:64]):
        return
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not low < high:
        raise Unusable("constant" if low == high else "all NULL")
