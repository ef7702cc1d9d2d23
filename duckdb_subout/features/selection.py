"""Deciding what each source column is: a number, a category, a vector, or of no use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from ..options import folded, resolve
from ..runtime import tasks
from . import categories, text_values
from .columns import (
    ABSOLUTE,
    CATEGORY,
    EXACT,
    NUMBER,
    distinct,
    is_text,
    is_vector,
    kind_of,
    origin_of,
    tally,
    texts,
)
from .feature import Feature
from .text_values import Guess

MAX_FEATURES = 4096
LEFT_OUT = "left out"
_CODE_WORDS = "id|key|code|no|nr|zip|zipcode|postcode|phone|iban|uuid|guid|sku|account"
# Alone, "no" may as well be nitric oxide or a count of votes.
_CODE_NAME = re.compile(
    rf"(?i:(?!no$)^(.*[\W_])?({_CODE_WORDS})$|^id[\W_])|[a-z](Id|ID|Key|Code|No)$"
)
_LATER = "an absolute date, which later rows would always be out of range for"
_FOLDED_VALUES = 1000  # with more, spelling variants cannot be why most values differ
_ELEMENT = re.compile(r"(.*)\[\d+\]")
_MIN_ROWS_TO_TELL = 20  # below this, distinct values say nothing about what a column is


class Treatment(NamedTuple):
    name: str
    treatment: str
    why: str
    stray_cells: int = 0


class Matrix(NamedTuple):
    features: list[Feature]
    values: np.ndarray  # [feature, row]
    treatments: list[Treatment]


class _Unusable(Exception):
    """Why a column is left out."""


def _natural(name: str) -> list:
    """Sorts x2 before x10. Features go by name, so that no result depends on column order."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.lower()))]


def _require_repeats(counts: np.ndarray) -> None:
    count = len(counts)
    if count > 2 and count > counts.sum() / 2 and (count > 8 or counts.max() == 1):
        raise _Unusable("an identifier or free text: most of its values are different")


def _as_category(
    name: str, values: pa.Array, codes: np.ndarray, forced: bool, out: np.ndarray
) -> Feature:
    blank = np.zeros(len(values), bool)
    if is_text(values.type):
        blank = text_values.is_blank(values)
        if pc.all(pc.match_substring_regex(values.filter(~blank), "^ *[A-Z]{2,4} *$")).as_py():
            blank = blank & ~np.asarray(pc.equal(values, "NA"))  # a code among other codes
    elif pa.types.is_floating(values.type):
        blank = np.asarray(pc.is_nan(values))
    counts = tally(values, codes)[~blank]
    if not forced and len(counts) > _FOLDED_VALUES:
        _require_repeats(counts)
    words = texts(values.filter(~blank))
    merged = sorted(categories.merged([(word,) for word in words], counts.tolist()).items())
    if not forced:
        _require_repeats(np.array([sum(counts[k] for k in places) for _, places in merged]))
    spellings = [[words[k] for k in places] for _, places in merged]
    blanks = sorted(texts(values.filter(blank)))
    feature = Feature(name, name, CATEGORY, categories=spellings, blanks=blanks)
    feature.read_categories(values, codes, out)
    return feature


def _is_serial(values: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers count rows: all different, with hardly a gap."""
    n = len(values)
    if n < _MIN_ROWS_TO_TELL or not n - 1 <= high - low <= 1.1 * n or np.isnan(values.sum()):
        return False
    return bool(np.bincount((values - low).astype(np.int64)).max() == 1)


def _as_magnitude(name: str, column: Any, forced: bool, out: np.ndarray) -> tuple[Feature, str]:
    """A column of numbers, dates or times, unless it turns out to hold codes."""
    kind = kind_of(column.type) or NUMBER
    feature = Feature(name, name, kind, nanoseconds=getattr(column.type, "unit", None) == "ns")
    feature.read(column, out)
    if kind != NUMBER or not all(np.array_equal(v, v.round(), True) for v in (out[:64], out)):
        return feature, "by type"
    if _CODE_NAME.search(name):
        return _as_category(name, *distinct(column), forced, out), "its name marks it as a code"
    low, high = np.fmin.reduce(out), np.fmax.reduce(out)
    if max(-low, high) >= EXACT and (origin := origin_of(column)):
        feature = replace(feature, origin=origin)
        feature.read(column, out)
        low, high = np.fmin.reduce(out), np.fmax.reduce(out)
    if not forced and not pa.types.is_floating(column.type) and _is_serial(out, low, high):
        raise _Unusable("an identifier: it numbers the rows")
    return replace(feature, is_year=bool(low >= 1800 and high <= 2200)), "by type"


class _Text(NamedTuple):
    """A text column as `distinct` gives it, and what it may spell."""

    values: pa.Array
    codes: np.ndarray
    guess: Guess | None


def _scan_text(name: str, column: pa.ChunkedArray, parsed: bool) -> _Text:
    values, codes = distinct(column)
    parsed = parsed and not _CODE_NAME.search(name)
    return _Text(
        values, codes, text_values.guess(name, values, tally(values, codes)) if parsed else None
    )


def _as_spelt(
    text: _Text, guess: Guess, given: str | None, usual: str | None, forced: bool, out: np.ndarray
) -> tuple[Feature, str, int]:
    """Text that holds numbers or dates. Also gives the number of stray cells."""
    spelling = guess.choose(given, usual)
    values = text_values.parse(text.values, spelling)
    column = pa.concat_arrays([values, pa.nulls(1, values.type)]).take(text.codes)
    feature, _ = _as_magnitude(guess.name, column, forced, out)
    notation = given or guess.notation or (usual if guess.is_open else None)
    strays = np.asarray(values.is_null()) & ~text_values.is_blank(text.values)
    counts = tally(text.values, text.codes)[strays]
    common = np.flatnonzero(strays)[counts > 1]
    count, blanks = int(counts.sum()), sorted(t.strip() for t in texts(text.values.take(common)))
    why = f"text that holds {'numbers' if guess.kind == NUMBER else 'dates or times'}"
    if count:
        example = pc.min(text.values.filter(strays)).as_py()
        why += f"; {count:,} stray cell{'s' * (count > 1)}, such as {example!r}, taken as missing"
    return replace(feature, spelling=spelling, notation=notation, blanks=blanks), why, count


def _as_typed(
    name: str, column: pa.ChunkedArray, forced: bool, as_category: bool, out: np.ndarray
) -> tuple[Feature, str]:
    kind = column.type
    if kind_of(kind) and not as_category:
        return _as_magnitude(name, column, forced, out)
    if pa.types.is_null(kind):
        column = column.cast(pa.string())
    elif not (kind_of(kind) or pa.types.is_boolean(kind) or pa.types.is_dictionary(kind)):
        raise _Unusable(f"its type, {kind}, is neither a number nor a category")
    why = "named in categorical" if as_category else "by type"
    return _as_category(name, *distinct(column), True, out), why


def _require_variation(values: np.ndarray) -> None:
    if np.fmin.reduce(values[:64]) < np.fmax.reduce(values[:64]):
        return
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not low < high:
        raise _Unusable("constant" if low == high else "all NULL")


def _vector_length(column: pa.ChunkedArray) -> int:
    """The one length of a column's lists, or 0."""
    if not is_vector(column.type):
        return 0
    lengths = pc.min_max(pc.list_value_length(column)).as_py()
    return lengths["min"] or 0 if lengths["min"] == lengths["max"] else 0


def _slots(table: pa.Table) -> dict[str, tuple[str, int]]:
    """The name of each possible feature, with its column and element."""
    slots: dict[str, tuple[str, int]] = {}
    for name in table.column_names:
        length = _vector_length(table[name])
        own = {f"{name}[{k}]": (name, k) for k in range(1, length + 1)} or {name: (name, 0)}
        for clash in sorted(own.keys() & slots.keys()):
            raise SuboutError(f"column {clash!r} is named like an element of a vector; rename it")
        slots |= own
    return slots


def choose(
    table: pa.Table,
    options: Mapping[str, Any],
    reserved: Mapping[str, str],
    prefix: str = "",
    with_dates: bool = True,
) -> Matrix:
    """The features of a table with rows. `reserved` says why some columns cannot be features."""
    slots = _slots(table)

    def named(option: str) -> set[str]:
        names = set(resolve(options[option], [*table.column_names, *slots], prefix + option))
        return {slot for slot, (column, _) in slots.items() if {slot, column} & names}

    forced, excluded, nominal = named("features"), named("exclude"), named("categorical")
    left: dict[str, str] = {}
    for slot, (column, _) in slots.items():
        if column in reserved or slot in excluded:
            left[slot] = reserved.get(column, f"named in {prefix}exclude")
        elif forced and slot not in forced:
            left[slot] = f"not named in {prefix}features"
        elif not (with_dates or forced) and kind_of(table[column].type) in ABSOLUTE:
            left[slot] = _LATER
    candidates = sorted(slots.keys() - left.keys(), key=lambda slot: (_natural(slot), slot))
    if len(candidates) > MAX_FEATURES:
        raise SuboutError(
            f"the source has {len(candidates):,} features and the limit is {MAX_FEATURES:,};"
            f" choose some with {prefix}features or {prefix}exclude"
        )
    values = np.empty((len(candidates), table.num_rows))
    columns = {name: table[name] for name in table.column_names}
    columns |= {c: columns[c].combine_chunks() for c in {c for c, k in slots.values() if k}}

    tasks.announce("reading columns")
    alone, unparsed = values.size < tasks.CHUNK_VALUES, set(map(folded, options["as_text"] or ()))

    def scan(name: str) -> _Text:
        return _scan_text(name, columns[name], name not in nominal and folded(name) not in unparsed)

    spelt = [slot for slot in candidates if is_text(columns[slots[slot][0]].type)]
    scanned = dict(zip(spelt, tasks.each(scan, spelt, alone), strict=True))
    usual = text_values.usual_notations(text.guess for text in scanned.values() if text.guess)

    def read_slot(slot: str, out: np.ndarray) -> tuple[Feature, str, int]:
        (name, element), is_forced = slots[slot], slot in forced
        if element and slot in nominal:
            raise SuboutError(f"{prefix}categorical cannot name a vector, as {name!r} is")
        if element:
            (feature := Feature(slot, name, NUMBER, element)).read(columns[name], out)
            return feature, "an element of a vector", 0
        if (text := scanned.pop(slot, None)) is None:
            return *_as_typed(name, columns[name], is_forced, slot in nominal, out), 0
        if (guess := text.guess) is None:
            feature = _as_category(name, text.values, text.codes, is_forced or slot in nominal, out)
            return feature, "named in categorical" if slot in nominal else "repeated text", 0
        if guess.kind in ABSOLUTE and not (with_dates or is_forced):
            raise _Unusable(_LATER)
        return _as_spelt(
            text, guess, options[guess.option], usual.get(guess.option), is_forced, out
        )

    def read(j: int) -> tuple[Feature, str, int] | None:
        try:
            result = read_slot(candidates[j], values[j])
            if candidates[j] not in forced:
                _require_variation(values[j])
        except _Unusable as why:
            left[candidates[j]] = str(why)
            return None
        return result

    results = tasks.each(read, range(len(candidates)), alone)
    for slot in sorted(forced & left.keys()):
        raise SuboutError(f"{prefix}features names {slot!r}, which cannot be used: {left[slot]}")
    used = [j for j, result in enumerate(results) if result]
    for place, j in enumerate(used):  # in place: a copy would double the memory
        if place != j:
            values[place] = values[j]
    kept = [result for result in results if result]
    treatments = [
        Treatment(f.name, CATEGORY if f.kind == CATEGORY else NUMBER, why, strays)
        for f, why, strays in kept
    ]
    treatments += [Treatment(slot, LEFT_OUT, left[slot]) for slot in sorted(left, key=_natural)]
    return Matrix([feature for feature, *_ in kept], values[: len(used)], treatments)


def check_names(table: pa.Table, options: Mapping[str, Any], prefix: str = "") -> None:
    """What `choose` would say of unknown columns, for a table with no rows."""
    for option in ("features", "exclude", "categorical"):
        known = {folded(name) for name in table.column_names}
        names = [n if folded(n) in known else _ELEMENT.sub(r"\1", n) for n in options[option] or ()]
        resolve(names, table.column_names, prefix + option)
