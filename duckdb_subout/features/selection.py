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
from ..mining import tasks
from ..options import resolve
from . import text_numbers
from .feature import (
    ABSOLUTE,
    CATEGORY,
    NUMBER,
    Feature,
    distinct,
    is_text,
    is_vector,
    kind_of,
    texts,
)

MAX_FEATURES = 4096
LEFT_OUT = "left out"
_CODE_WORDS = "id|key|code|no|nr|zip|zipcode|postcode|phone|iban|uuid|guid|sku|account"
_CODE_NAME = re.compile(rf"(?i:(^|[\W_])({_CODE_WORDS})$|^id[\W_])|[a-z](Id|ID|Key|Code|No)$")
_ELEMENT = re.compile(r"(.*)\[\d+\]")
_MIN_ROWS_TO_TELL = 20  # below this, distinct values say nothing about what a column is


class Treatment(NamedTuple):
    name: str
    treatment: str
    why: str


class Matrix(NamedTuple):
    features: list[Feature]
    values: np.ndarray  # [feature, row]
    treatments: list[Treatment]


class _Unusable(Exception):
    """Why a column is left out."""


def _natural(name: str) -> list:
    """Sorts x2 before x10. Features go by name, so that no result depends on column order."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.lower()))]


def _as_category(
    name: str, values: pa.Array, codes: np.ndarray, forced: bool, out: np.ndarray
) -> Feature:
    blank = np.zeros(len(values), bool)
    if is_text(values.type):
        blank = text_numbers.is_blank(values).to_numpy(zero_copy_only=False)
        if pc.all(
            pc.match_substring_regex(values.filter(pa.array(~blank)), "^[A-Z]{2,4}$")
        ).as_py():
            blank = blank & ~np.asarray(pc.equal(values, "NA"))  # a code among other codes
    elif pa.types.is_floating(values.type):
        blank = np.asarray(pc.is_nan(values))
    count, filled = (~blank).sum(), np.bincount(codes, minlength=len(blank))[: len(blank)][~blank]
    if not forced and count > 2 and count > filled.sum() / 2 and (count > 8 or filled.max() == 1):
        raise _Unusable("an identifier or free text: most of its values are different")
    labels, blanks = (sorted(texts(values.filter(pa.array(flags)))) for flags in (~blank, blank))
    feature = Feature(name, name, CATEGORY, labels=labels, blanks=blanks)
    feature.read_categories(values, codes, out)
    return feature


def _is_serial(values: np.ndarray, low: float, high: float) -> bool:
    """Whether whole numbers count rows: all different, with hardly a gap."""
    n = len(values)
    if n < _MIN_ROWS_TO_TELL or not n - 1 <= high - low <= 1.1 * n or np.isnan(values.sum()):
        return False
    return bool(np.bincount((values - low).astype(np.int64)).max() == 1)


def _read_column(
    name: str, column: pa.ChunkedArray, forced: bool, as_category: bool, out: np.ndarray
) -> tuple[Feature, str]:
    """Fill `out` and say why the column is read that way, or raise `_Unusable`."""
    kind, spelling, why = kind_of(column.type), None, "by type"
    if as_category or kind is None:
        nominal = pa.types.is_boolean(column.type) or pa.types.is_dictionary(column.type)
        if not (kind or nominal or is_text(column.type) or pa.types.is_null(column.type)):
            raise _Unusable(f"its type, {column.type}, is neither a number nor a category")
        values, codes = distinct(column.cast(pa.string()) if column.type == pa.null() else column)
        if not (as_category or nominal or _CODE_NAME.search(name)):
            spelling = text_numbers.spelling_of(values, name)
            stray = None if spelling else text_numbers.stray_text(values)
            if stray is not None:
                raise SuboutError(
                    f"column {name!r} holds numbers, but also text such as {stray!r}. Convert it"
                    " with TRY_CAST, or name it in categorical or exclude"
                )
        if spelling is None:
            why = "named in categorical" if as_category else why if nominal else "repeated text"
            return _as_category(name, values, codes, forced or as_category or nominal, out), why
        kind, why = NUMBER, "text that holds numbers"
    nanoseconds = getattr(column.type, "unit", None) == "ns"
    feature = Feature(name, name, kind, spelling=spelling, nanoseconds=nanoseconds)
    feature.read(column, out)
    if kind != NUMBER or not all(np.array_equal(v, v.round(), True) for v in (out[:64], out)):
        return feature, why
    if _CODE_NAME.search(name):
        return _as_category(name, *distinct(column), forced, out), "its name marks it as a code"
    low, high = np.fmin.reduce(out), np.fmax.reduce(out)
    if not forced and not pa.types.is_floating(column.type) and _is_serial(out, low, high):
        raise _Unusable("an identifier: it numbers the rows")
    return replace(feature, is_year=bool(low >= 1800 and high <= 2200)), why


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


def choose(
    table: pa.Table,
    options: Mapping[str, Any],
    reserved: Mapping[str, str],
    prefix: str = "",
    with_dates: bool = True,
) -> Matrix:
    """The features of a table with rows. `reserved` says why some columns cannot be features."""
    slots: dict[str, tuple[str, int]] = {}  # feature name: column and element
    for name in table.column_names:
        length = _vector_length(table[name])
        own = {f"{name}[{k}]": (name, k) for k in range(1, length + 1)} or {name: (name, 0)}
        for clash in sorted(own.keys() & slots.keys()):
            raise SuboutError(f"column {clash!r} is named like an element of a vector; rename it")
        slots |= own

    def named(option: str) -> set[str]:
        names = set(resolve(options[option], [*table.column_names, *slots], prefix + option))
        return {slot for slot, (column, _) in slots.items() if {slot, column} & names}

    forced, excluded, categories = named("features"), named("exclude"), named("categorical")
    left: dict[str, str] = {}
    for slot, (column, _) in slots.items():
        if column in reserved or slot in excluded:
            left[slot] = reserved.get(column, f"named in {prefix}exclude")
        elif forced and slot not in forced:
            left[slot] = f"not named in {prefix}features"
        elif not (with_dates or forced) and kind_of(table[column].type) in ABSOLUTE:
            left[slot] = "an absolute date, which later rows would always be out of range for"
    candidates = sorted(slots.keys() - left.keys(), key=lambda slot: (_natural(slot), slot))
    if len(candidates) > MAX_FEATURES:
        raise SuboutError(
            f"the source has {len(candidates):,} features and the limit is {MAX_FEATURES:,};"
            f" choose some with {prefix}features or {prefix}exclude"
        )
    values = np.empty((len(candidates), table.num_rows))
    columns = {name: table[name] for name in table.column_names}
    columns |= {c: columns[c].combine_chunks() for c in {c for c, k in slots.values() if k}}

    def read(j: int) -> tuple[Feature, str] | None:
        slot = candidates[j]
        name, element = slots[slot]
        try:
            if element and slot in categories:
                raise SuboutError(f"{prefix}categorical cannot name a vector, as {name!r} is")
            if element:
                result = Feature(slot, name, NUMBER, element), "an element of a vector"
                result[0].read(columns[name], values[j])
            else:
                flags = slot in forced, slot in categories
                result = _read_column(name, columns[name], *flags, values[j])
            if slot not in forced:
                _require_variation(values[j])
        except _Unusable as why:
            left[slot] = str(why)
            return None
        return result

    tasks.announce("reading columns")
    results = tasks.each(read, range(len(candidates)), alone=values.size < tasks.CHUNK_VALUES)
    for slot in sorted(forced & left.keys()):
        raise SuboutError(f"{prefix}features names {slot!r}, which cannot be used: {left[slot]}")
    used = [j for j, result in enumerate(results) if result]
    for place, j in enumerate(used):  # in place: a copy would double the memory
        if place != j:
            values[place] = values[j]
    kept = [result for result in results if result]
    treatments = [Treatment(f.name, CATEGORY if f.kind == CATEGORY else NUMBER, w) for f, w in kept]
    treatments += [Treatment(slot, LEFT_OUT, left[slot]) for slot in sorted(left, key=_natural)]
    return Matrix([feature for feature, _ in kept], values[: len(used)], treatments)


def check_names(table: pa.Table, options: Mapping[str, Any], prefix: str = "") -> None:
    """What `choose` would say of unknown columns, for a table with no rows."""
    for option in ("features", "exclude", "categorical"):
        known = {name.lower() for name in table.column_names}
        names = [n if n.lower() in known else _ELEMENT.sub(r"\1", n) for n in options[option] or ()]
        resolve(names, table.column_names, prefix + option)
