"""Choosing a table's features, and reading them into a matrix."""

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
from . import text_values
from .columns import (
    ABSOLUTE,
    CATEGORY,
    NUMBER,
    is_text,
    is_vector,
    kind_of,
)
from .feature import Feature
from .recognition import (
    FREE_TEXT,
    Text,
    Unusable,
    as_category,
    as_spelt,
    as_typed,
    require_variation,
    scan_text,
)

MAX_FEATURES = 4096
LEFT_OUT = "left out"
_LATER = "an absolute date, which later rows would always be out of range for"
_ELEMENT = re.compile(r"(.*)\[\d+\]")


class Treatment(NamedTuple):
    name: str
    treatment: str
    why: str
    stray_cells: int = 0


class Matrix(NamedTuple):
    features: list[Feature]
    values: np.ndarray  # [feature, row]
    treatments: list[Treatment]


def free_text(treatments: list[Treatment]) -> list[str]:
    """The columns that are left out because their values hardly repeat."""
    return [treatment.name for treatment in treatments if treatment.why == FREE_TEXT]


def _natural(name: str) -> list:
    """Sorts x2 before x10. Features go by name, so that no result depends on column order."""
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"(\d+)", name.lower()))]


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

    def scan(name: str) -> Text:
        return scan_text(name, columns[name], name not in nominal and folded(name) not in unparsed)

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
            feature, why = as_typed(name, columns[name], is_forced, slot in nominal, out)
            return replace(feature, notation=options[text_values.option_for(feature.kind)]), why, 0
        if (guess := text.guess) is None:
            feature = as_category(name, text.values, text.codes, is_forced or slot in nominal, out)
            return feature, "named in categorical" if slot in nominal else "repeated text", 0
        if guess.kind in ABSOLUTE and not (with_dates or is_forced):
            raise Unusable(_LATER)
        return as_spelt(text, guess, options[guess.option], usual.get(guess.option), is_forced, out)

    def read(j: int) -> tuple[Feature, str, int] | None:
        try:
            result = read_slot(candidates[j], values[j])
            if candidates[j] not in forced:
                require_variation(values[j])
        except Unusable as why:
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
