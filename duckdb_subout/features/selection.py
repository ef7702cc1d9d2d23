"""Choosing a table's features, and reading them into a matrix."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from ..options import folded, resolve
from ..runtime import tasks
from . import context, text_values
from .columns import (
    ABSOLUTE,
    CATEGORY,
    DATE,
    NUMBER,
    distinct,
    is_text,
    is_vector,
    kind_of,
)
from .feature import REPEATS, Feature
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
_RETURNED_ROWS = 1 << 21  # from which on freed memory is worth handing back to the system at once
LEFT_OUT = "left out"
_LATER = "not clustered on, and blank outside the fitted range, which later rows would leave"
Columns = dict[str, pa.ChunkedArray]
_Column = tuple[Feature, np.ndarray]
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


def searched(features: list[Feature]) -> list[Feature]:
    """Those in which clusters are sought. They come first."""
    return [feature for feature in features if feature.is_searched]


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


def _slots(table: Columns) -> dict[str, tuple[str, int]]:
    """The name of each possible feature, with its column and element."""
    slots: dict[str, tuple[str, int]] = {}
    for name in table:
        length = _vector_length(table[name])
        own = {f"{name}[{k}]": (name, k) for k in range(1, length + 1)} or {name: (name, 0)}
        for clash in sorted(own.keys() & slots.keys()):
            raise SuboutError(f"column {clash!r} is named like an element of a vector; rename it")
        slots |= own
    return slots


class _Read(NamedTuple):
    feature: Feature
    why: str
    stray_cells: int = 0


class _Choice:
    """A table's possible features, with the options that say what to make of each."""

    def __init__(
        self, table: Columns, options: Mapping[str, Any], prefix: str, to_store: bool
    ) -> None:
        self.options, self.prefix, self.to_store = options, prefix, to_store
        self.slots, names = _slots(table), list(table)

        def named(option: str) -> set[str]:
            own = set(resolve(options[option], [*names, *self.slots], prefix + option))
            return {slot for slot, (column, _) in self.slots.items() if {slot, column} & own}

        self.forced, self.excluded = named("features"), named("exclude")
        self.nominal, self.entity, self.time = (
            named("categorical"),
            options["entity"],
            options["time"],
        )
        self.parts = context.parse(options["context"] or (), names, prefix + "context")
        for name in {column for column, element in self.slots.values() if element}:
            table[name] = pa.chunked_array([table[name].combine_chunks()])
        self.columns = table
        self.left: dict[str, str] = {}  # why each column that is left out is
        self.texts: dict[str, Text] = {}
        self.usual: Mapping[str, Any] = {}  # notations, by the option that could give them

    def candidates(self, reserved: Mapping[str, str]) -> list[str]:
        for slot, (column, _) in self.slots.items():
            if column in reserved or slot in self.excluded:
                self.left[slot] = reserved.get(column, f"named in {self.prefix}exclude")
            elif self.forced and slot not in self.forced and not self._parts(slot) - {REPEATS}:
                self.left[slot] = f"not named in {self.prefix}features"
        found = sorted(self.slots.keys() - self.left.keys(), key=lambda s: (_natural(s), s))
        if len(found) > MAX_FEATURES:
            raise SuboutError(
                f"the source has {len(found):,} features and the limit is {MAX_FEATURES:,};"
                f" choose some with {self.prefix}features or {self.prefix}exclude"
            )
        return found

    def _parts(self, slot: str) -> set[str]:
        return self.parts.get(self.slots[slot][0], set())

    def scan(self, slots: list[str], alone: bool) -> None:
        unparsed = set(map(folded, self.options["as_text"] or ()))

        def of(name: str) -> Text:
            parsed = name not in (*self.nominal, *self.entity) and folded(name) not in unparsed
            return scan_text(name, self.columns[name], parsed)

        spelt = [slot for slot in slots if is_text(self.columns[self.slots[slot][0]].type)]
        self.texts = dict(zip(spelt, tasks.each(of, spelt, alone), strict=True))
        self.usual = text_values.usual_notations(t.guess for t in self.texts.values() if t.guess)

    def _read(self, slot: str, forced: bool, out: np.ndarray) -> _Read:
        (name, element), nominal, options = self.slots[slot], slot in self.nominal, self.options
        if element and nominal:
            raise SuboutError(f"{self.prefix}categorical cannot name a vector, as {name!r} is")
        if element:
            (feature := Feature(slot, name, NUMBER, element)).read(self.columns[name], out)
            return _Read(feature, "an element of a vector")
        if slot in self.entity and kind_of(self.columns[name].type):
            return _Read(as_category(name, *distinct(self.columns[name]), forced, out), "a code")
        if (text := self.texts.get(slot)) is None:
            feature, why = as_typed(name, self.columns[name], forced, nominal, out)
            notation = options[text_values.option_for(feature.kind)]
            return _Read(replace(feature, notation=notation), why)
        if (guess := text.guess) is None:
            feature = as_category(name, text.values, text.codes, forced or nominal, out)
            return _Read(feature, "named in categorical" if nominal else "repeated text")
        notations = options[guess.option], self.usual.get(guess.option)
        try:
            return _Read(*as_spelt(text, guess, *notations, forced, out))
        except SuboutError:
            if guess.kind in ABSOLUTE and self.to_store and not forced and slot != self.time:
                raise Unusable("dates that can be read in more than one way") from None
            raise

    def _with_role(self, slot: str, read: _Read, values: np.ndarray) -> _Read:
        feature, forced, parts = read.feature, slot in self.forced, self._parts(slot)
        is_history = slot == self.time or (slot in self.entity and not forced)
        if is_history or context.ITSELF in parts or (self.forced and not forced):
            feature = replace(feature, is_context=True, is_searched=forced)
        elif not (self.parts or forced) and context.is_identifier(feature):
            feature = replace(feature, is_context=True)
        why = read.why + "; context" * feature.is_context
        if self.to_store and feature.kind in ABSOLUTE and not forced:
            span = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
            feature, why = replace(feature, is_searched=False, span=span), f"{why}; {_LATER}"
        return read._replace(feature=feature, why=why)

    def read(self, slot: str, out: np.ndarray) -> _Read | None:
        forced = slot in self.forced or context.ITSELF in self._parts(slot)
        try:
            found = self._read(slot, forced, out)
            if not forced:
                require_variation(out)
        except Unusable as why:
            self.left[slot] = str(why)
            return None
        self.texts.pop(slot, None)
        found = self._with_role(slot, found, out)
        self.share(found.feature, out)
        return found

    def share(self, feature: Feature, row: np.ndarray) -> None:
        """A column of DOUBLEs gives way to its row of the matrix, so that it is held once."""
        column = self.columns[feature.column]
        if column.type == pa.float64() and feature.kind == NUMBER and feature.is_searched:
            blanks = np.asarray(column.is_null()) if column.null_count else None
            self.columns[feature.column] = pa.chunked_array([pa.array(row, mask=blanks)])
            if len(column) > _RETURNED_ROWS:
                del column
                pa.default_memory_pool().release_unused()

    def require_named(self, features: list[Feature]) -> None:
        kinds = {feature.name: feature.kind for feature in features}
        for name, parts in self.parts.items():
            for part in sorted(parts - {context.ITSELF}):
                if name not in self.slots or (
                    part != REPEATS and kinds.get(name, DATE) not in ABSOLUTE
                ):
                    needs = "single values" if part == REPEATS else "dates or timestamps"
                    raise SuboutError(f"context: {part}({name}) needs a column of {needs}")
        needed = {s for s in self.slots if context.ITSELF in self._parts(s)} | self.forced
        for slot in sorted(needed & self.left.keys()):
            option = self.prefix + ("features" if slot in self.forced else "context")
            raise SuboutError(f"{option} names {slot!r}, which cannot be used: {self.left[slot]}")

    def calendars(self, feature: Feature, values: np.ndarray) -> Iterator[_Column]:
        wanted = self.parts.get(feature.column, set())
        for own in context.calendar(feature):
            if not self.parts or wanted & {own.part, context.ITSELF}:
                found = context.calendar_values(own.part, values)
                if np.fmin.reduce(found) < np.fmax.reduce(found):
                    yield own, found

    def repeats(self) -> Iterator[_Column]:
        unrepeated = [name for name, why in self.left.items() if why == FREE_TEXT]
        wanted = [name for name, parts in self.parts.items() if REPEATS in parts]
        for name in sorted(wanted if self.parts else unrepeated, key=_natural):
            values, codes = (
                self.texts[name][:2] if name in self.texts else distinct(self.columns[name])
            )
            if feature := context.repeats(name, values, codes, bool(self.parts)):
                feature.read_repeats(values, codes, found := np.empty(len(codes)))
                if self.parts or np.fmax.reduce(found) > 1:
                    yield feature, found


def choose(
    table: Columns,
    options: Mapping[str, Any],
    reserved: Mapping[str, str],
    prefix: str = "",
    to_store: bool = False,
) -> Matrix:
    """The features of a table with rows. `reserved` says why some columns cannot be features.

    It may put equal columns that take less memory in place of the table's.
    """
    choice, n = _Choice(table, options, prefix, to_store), len(next(iter(table.values())))
    slots = choice.candidates(reserved)
    # Rows that stay spare cost no memory, since they are never written.
    kinds = [column.type for column in choice.columns.values()]
    spare = len(choice.parts) + 2 * sum(is_text(k) or kind_of(k) in ABSOLUTE for k in kinds)
    values = np.empty((len(slots) + spare, n))
    tasks.announce("reading columns")
    choice.scan(slots, alone := len(slots) * n < tasks.CHUNK_VALUES)
    results = tasks.each(lambda j: choice.read(slots[j], values[j]), range(len(slots)), alone)
    read = {j: result for j, result in enumerate(results) if result}
    choice.require_named([own.feature for own in read.values()])
    first = [(own.feature, values[j]) for j, own in read.items() if own.feature.is_searched]
    last = [
        (own.feature, values[j].copy()) for j, own in read.items() if not own.feature.is_searched
    ]
    if not prefix:  # the meta table is only clustered
        last += [c for j, own in read.items() for c in choice.calendars(own.feature, values[j])]
        last += choice.repeats()
    # In place, since a copy would double the memory.
    for place, (feature, own) in enumerate(first + last):
        if not np.may_share_memory(own, values[place]):
            values[place] = own
            choice.share(feature, values[place])
    treatments = [
        Treatment(f.name, CATEGORY if f.kind == CATEGORY else NUMBER, why, strays)
        for f, why, strays in read.values()
    ]
    treatments += [
        Treatment(s, LEFT_OUT, choice.left[s]) for s in sorted(choice.left, key=_natural)
    ]
    features = [feature for feature, _ in first + last]
    return Matrix(features, values[: len(features)], treatments)


def check_names(table: pa.Table, options: Mapping[str, Any], prefix: str = "") -> None:
    """What `choose` would say of unknown columns, for a table with no rows."""
    for option in ("features", "exclude", "categorical"):
        known = {folded(name) for name in table.column_names}
        names = [n if folded(n) in known else _ELEMENT.sub(r"\1", n) for n in options[option] or ()]
        resolve(names, table.column_names, prefix + option)
    context.parse(options["context"] or (), table.column_names, prefix + "context")
