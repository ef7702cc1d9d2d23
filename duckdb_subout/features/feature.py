"""A feature: one column of the matrix, read from an Arrow column and shown in the user's terms."""

from __future__ import annotations

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from . import text_numbers

NUMBER, CATEGORY = "number", "category"
DATE, TIMESTAMP, INSTANT, TIME, INTERVAL = "date", "timestamp", "timestamptz", "time", "interval"
ABSOLUTE = DATE, TIMESTAMP, INSTANT
_DAY = 86_400
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6}
_INTERVAL_PARTS = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])

Column: TypeAlias = pa.Array | pa.ChunkedArray


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_vector(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, lists) and kind != pa.null() and kind_of(kind.value_type) == NUMBER


def kind_of(kind: pa.DataType) -> str | None:
    """The kind of magnitude that an Arrow type holds, if any."""
    types = pa.types
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
        return NUMBER
    if types.is_timestamp(kind):
        return INSTANT if kind.tz else TIMESTAMP
    tests = (types.is_date, DATE), (types.is_time, TIME), (types.is_interval, INTERVAL)
    return next((name for test, name in tests if test(kind)), None)


def whole(column: Column) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def plain(column: Column) -> Column:
    """An ENUM as ordinary text."""
    if pa.types.is_dictionary(column.type):
        return column.cast(pa.large_string())
    return column


def distinct(column: Column) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values, and each row's place among them; NULL is one past the last."""
    column = plain(column)
    encoded = pc.dictionary_encode(column)
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    values = chunks[0].dictionary if chunks else pa.array([], column.type)
    codes = pa.chunked_array([chunk.indices for chunk in chunks], pa.int32())
    return values, (codes.fill_null(len(values)) if codes.null_count else codes).to_numpy()


def texts(values: pa.Array) -> list:
    """Values as text that does not depend on the width or scale of their type."""
    try:
        text = values.cast(pa.large_string())
        if pa.types.is_decimal(values.type) and values.type.scale > 0:
            text = pc.replace_substring_regex(
                text, r"^0E-\d+$|^(-?\d+)\.0*$|(\.\d*[1-9])0+$", r"\1\2"
            )
            text = pc.if_else(pc.equal(text, ""), pa.scalar("0", text.type), text)
        return text.to_pylist()
    except pa.ArrowException:
        return [None if value is None else str(value) for value in values.to_pylist()]


def magnitudes(array: pa.Array) -> np.ndarray:
    """Numbers as they are, and dates, times and intervals in seconds. NULL becomes NaN."""
    kind, types = array.type, pa.types
    if types.is_decimal(kind):  # rounding gives the double that SQL makes of the same digits
        return magnitudes(array.cast(pa.float64())).round(min(kind.scale, 15))
    if types.is_date32(kind):
        return magnitudes(array.cast(pa.int32())) * float(_DAY)
    if types.is_timestamp(kind) or types.is_time(kind):
        ticks = array.cast(pa.int64())
        if kind.unit == "ns":  # a double cannot hold them, so they count as their microsecond
            return magnitudes(pc.divide(ticks, 1000)) / 1e6
        return magnitudes(ticks) / _PER_SECOND[kind.unit]
    if types.is_interval(kind):
        parts = np.frombuffer(array.buffers()[1], _INTERVAL_PARTS, len(array), 16 * array.offset)
        seconds = (parts["months"] * 30.0 + parts["days"]) * _DAY + parts["nanoseconds"] / 1e9
        return np.where(array.is_null().to_numpy(zero_copy_only=False), np.nan, seconds)
    return array.to_numpy(zero_copy_only=False)


@dataclass(frozen=True)
class Feature:
    name: str
    column: str
    kind: str
    element: int = 0  # in a vector, from 1
    spelling: str | None = None  # of numbers that are stored as text
    labels: list[str] = field(default_factory=list)  # categories, in the order of their codes
    blanks: list[str] = field(default_factory=list)  # text that stands for a missing category
    nanoseconds: bool = False
    is_year: bool = False

    @cached_property
    def _codes(self) -> dict[str, float]:
        codes = dict.fromkeys(self.blanks, np.nan)
        return codes | {label: float(code) for code, label in enumerate(self.labels)}

    def read(self, column: Column, out: np.ndarray) -> None:
        """Write the column into `out`. An unseen category gets the code after the last."""
        if column.null_count == len(column):
            out[:] = np.nan
        elif self.kind == CATEGORY:
            self.read_categories(*distinct(column), out)
        elif self.element:
            self._read_element(whole(column), out)
        elif kind_of(column.type) == self.kind or {kind_of(column.type), self.kind} <= {*ABSOLUTE}:
            chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            np.concatenate([magnitudes(chunk) for chunk in chunks], out=out)
        elif is_text(column.type) and self.kind == NUMBER:
            values, codes = distinct(column)
            numbers = text_numbers.parse(values, self.spelling or text_numbers.PLAIN, self.column)
            np.append(numbers, np.nan).take(codes, out=out)
        else:
            raise SuboutError(
                f"column {self.column!r} has type {column.type}, but the model was fitted to a"
                f" {self.kind}; cast it"
            )

    def read_categories(self, values: pa.Array, codes: np.ndarray, out: np.ndarray) -> None:
        def code(label: str) -> float:
            if label not in self._codes and label.strip().lower() in text_numbers.BLANKS:
                return np.nan
            return self._codes.get(label, len(self.labels))

        np.array([*map(code, texts(values)), np.nan]).take(codes, out=out)

    def _read_element(self, lists: pa.Array, out: np.ndarray) -> None:
        try:
            out[:] = magnitudes(pc.list_element(lists, self.element - 1))
        except pa.ArrowException:
            raise SuboutError(
                f"column {self.column!r} must hold lists of at least {self.element} numbers"
            ) from None

    def exact_text(self, value: float) -> str | None:
        """A value in full, as SQL would read it."""
        if value != value:
            return None
        if self.kind == CATEGORY:
            return self.labels[int(value)] if value < len(self.labels) else "(unseen)"
        if self.kind == NUMBER:
            return repr(float(value)).removesuffix(".0")
        if self.kind == INTERVAL:
            return f"{value:.6f}".rstrip("0").rstrip(".") + " seconds"
        try:
            moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=value)
        except OverflowError:
            if abs(value) > 9e12:
                return "infinity" if value > 0 else "-infinity"
            return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00")
        if self.kind == TIME:
            return moment.time().isoformat() if value < _DAY else "24:00:00"
        zone = "+00" if self.kind == INSTANT else ""
        return moment.date().isoformat() if self.kind == DATE else moment.isoformat(" ") + zone

    def text(self, value: float) -> str:
        """A value for people to read."""
        if self.kind == INTERVAL and abs(value) < 1e13:
            return "-" * (value < 0) + str(dt.timedelta(seconds=round(abs(value), 3)))
        if self.kind != NUMBER:
            return self.exact_text(value) or "NULL"
        if not (value == 0 or 1e-9 <= abs(value) < 1e15):
            return f"{value:.4g}"
        decimals = max(2, 3 - int(np.floor(np.log10(abs(value) or 1))))
        return f"{value:{'' if self.is_year else ','}.{decimals}f}".rstrip("0").rstrip(".")
