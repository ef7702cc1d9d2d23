"""A feature: one column of the matrix, read from an Arrow column and shown in the user's terms."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Context, Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError, Unreadable
from . import text_values
from .categories import Known
from .columns import (
    ABSOLUTE,
    CATEGORY,
    DATE,
    DAY,
    INSTANT,
    INTERVAL,
    NUMBER,
    TIME,
    Column,
    distinct,
    is_text,
    kind_of,
    magnitudes,
    plain,
    tally,
    texts,
    whole,
)
from .spellings import Spelling

HOUR, WEEKDAY, REPEATS = "hour", "weekday", "repeats"  # what can be derived from a column
_TELLING_ROWS = 20  # so many unreadable cells, and no other, are not strays but another column


@dataclass(frozen=True)
class Feature:
    name: str
    column: str
    kind: str
    element: int = 0  # in a vector, from 1
    spelling: Spelling | None = None  # of the text that it was read from; a model does not keep it
    notation: str | None = None  # the decimal mark or date order that later text must have
    unit: str = ""  # and the sign or unit that it may have
    origin: int = 0  # subtracted from each number
    categories: list[list[str]] = field(default_factory=list)  # by code: spellings, commonest first
    blanks: list[str] = field(default_factory=list)  # text that stood for a missing value
    nanoseconds: bool = False
    is_year: bool = False
    is_context: bool = False
    is_searched: bool = True  # for clusters. Those that are not come last.
    part: str = ""  # HOUR, WEEKDAY or REPEATS, if it is derived from its column
    repeats: dict[str, int] = field(default_factory=dict)  # rows of each identifier with several
    span: tuple[float, float] | None = None  # of a stored model's dates; others count as blank

    @property
    def is_optional(self) -> bool:
        """Whether rows can be scored without its column."""
        return bool(self.part or self.span)

    @cached_property
    def labels(self) -> list[str]:
        return [spellings[0].strip() for spellings in self.categories]

    @cached_property
    def _codes(self) -> dict[str | None, int]:
        return {text: code for code, own in enumerate(self.categories) for text in own}

    @cached_property
    def _known(self) -> Known:
        return Known((text,) for text in self._codes)

    def read_categories(self, values: pa.Array, codes: np.ndarray, out: np.ndarray) -> Any:
        """Takes what `distinct` gives. An unseen category gets the code after the last.

        Returns flags for the rows with a new spelling, or False for none.
        """
        words, get = texts(values), self._codes.get
        found = np.array([get(word, -1) for word in words] + [np.nan])
        is_new = np.zeros(len(found), bool)
        for k in np.flatnonzero(found < 0).tolist():
            found[k] = np.nan
            if words[k].strip().lower() not in text_values.BLANKS:
                (known,), is_new[k] = self._known.find((words[k],))
                found[k] = get(known, len(self.categories))
        found.take(codes, out=out, mode="clip")  # which spares a copy
        return is_new.any() and is_new[codes]

    def read_repeats(self, values: pa.Array, codes: np.ndarray, out: np.ndarray) -> None:
        """Takes what `distinct` gives."""
        words = texts(values)
        counts = np.array([self.repeats.get(word, 1) for word in words] + [np.nan])
        counts[:-1][text_values.is_blank(pa.array(words, pa.large_string()))] = np.nan
        counts.take(codes, out=out)

    def read(self, column: Column, out: np.ndarray, options: Mapping[str, Any] = {}) -> Any:
        """Write the column into `out`, whatever its type. Returns as `read_categories` does."""
        column, kind = plain(column), kind_of(column.type)
        kind = NUMBER if pa.types.is_boolean(column.type) else kind
        if column.null_count == len(column):
            out[:] = np.nan
        elif self.part == REPEATS:
            self.read_repeats(*distinct(column), out)
        elif self.kind == CATEGORY:
            return self.read_categories(*distinct(column), out)
        elif self.element:
            self._read_element(whole(column), out)
        elif kind == self.kind or {kind, self.kind} <= {*ABSOLUTE}:
            chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
            np.concatenate([magnitudes(chunk, self.origin) for chunk in chunks], out=out)
        elif is_text(column.type) and self.kind != INTERVAL:
            self._read_text(*distinct(column), out, options)
        else:
            raise Unreadable(
                f"column {self.column!r} has type {column.type}, but the model was fitted to a"
                f" {self.kind}; cast it"
            )
        return False

    def spelling_of(
        self, values: pa.Array, counts: np.ndarray, options: Mapping[str, Any]
    ) -> Spelling:
        """How new text spells it, by its distinct `values` and the rows of each."""
        guess = text_values.guess(self.column, values, counts, self.kind, self.unit)
        assert guess is not None
        return guess.choose(options.get(guess.option) or self.notation)

    def _read_text(
        self, values: pa.Array, codes: np.ndarray, out: np.ndarray, options: Mapping[str, Any]
    ) -> None:
        counts, numbers = tally(values, codes), np.full(len(values) + 1, np.nan)
        spelling = self.spelling_of(values, counts, options)
        self.read(text_values.parse(values, spelling), numbers[:-1])
        numbers.take(codes, out=out)
        if np.isnan(numbers).all():
            words, counts = text_values.filled(values, counts)
            if counts.sum() >= _TELLING_ROWS and not {*self.blanks} & {*words.to_pylist()}:
                raise Unreadable(
                    f"column {self.column!r} has only text such as {words[0].as_py()!r}, but the"
                    f" model was fitted to a {self.kind}" + f" in {self.unit}" * bool(self.unit)
                )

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
        if self.origin and np.isfinite(value):
            return f"{Context(prec=80).add(Decimal(float(value)), self.origin):f}"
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
            return moment.time().isoformat() if value < DAY else "24:00:00"
        zone = "+00" if self.kind == INSTANT else ""
        return moment.date().isoformat() if self.kind == DATE else moment.isoformat(" ") + zone

    def as_number(self, value: float) -> float | None:
        """A value as the results give it; dates and times are in seconds."""
        return None if self.kind == CATEGORY or value != value else value + self.origin

    def text(self, value: float) -> str:
        """A value for people to read."""
        if self.kind == INTERVAL and abs(value) < 1e13:
            return "-" * (value < 0) + str(dt.timedelta(seconds=round(abs(value), 3)))
        if self.kind != NUMBER or self.origin:
            return self.exact_text(value) or "NULL"
        if 1e-4 <= abs(value) < 100 or not (value == 0 or 1e-9 <= abs(value) < 1e15):
            return f"{value:.4g}"
        decimals = max(2, 3 - math.floor(math.log10(abs(value) or 1)))
        return f"{value:{'' if self.is_year else ','}.{decimals}f}".rstrip("0").rstrip(".")


def are_categories(features: list[Feature]) -> np.ndarray:
    return np.array([feature.kind == CATEGORY for feature in features], bool)


def places_of(features: list[Feature]) -> dict[str, int]:
    """By name, of the features that are not derived."""
    return {feature.name: j for j, feature in enumerate(features) if not feature.part}
