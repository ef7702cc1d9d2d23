"""Dates and times written as text. The order of day and month is never guessed."""

from __future__ import annotations

import re
from itertools import product

from ..errors import SuboutError
from ..quoting import literal
from .text_column import TextColumn, matches

_CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_ISO = r"\d{4}-\d\d-\d\d"
_PART = r"(\d{1,2}|[A-Za-z]{3,9})"
_DAY = rf"(\d{{4}}[-/.]{_PART}[-/.]\d{{1,2}}|{_PART}[-/. ]+{_PART}[-/., ]+(\d{{4}}|\d\d))"
_DATE = rf"{_DAY}(,? {_CLOCK}( ?[AaPp][Mm])?)?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")
_ORDERS = {"dmy": "%d {m} {y}", "mdy": "{m} %d {y}", "ymd": "{y} {m} %d"}


def _parsed(text: str, order: str) -> str:
    # %Y would read 24 as the year 24, so %y is tried first.
    parts = product(("%y", "%Y"), ("%m", "%b", "%B"), _CLOCKS)
    formats = [_ORDERS[order].format(y=year, m=month) + clock for year, month, clock in parts]
    spaced = f"regexp_replace({text}, '(?i)(\\d)([ap]m)$', '\\1 \\2')"
    return f"try_strptime(regexp_replace({spaced}, '[-/., ]+', ' ', 'g'), {literal(formats)})"


def _order(column: TextColumn, first: str, given: str | None) -> str | None:
    """The one order that reads every value, or None if the column does not hold dates."""
    year = re.search(r"\d{4}", first)
    orders = list(_ORDERS) if not year else ["dmy", "mdy"] if year.start() else ["ymd"]
    orders = [given] if given in orders else orders
    misfits = {order: column.example(f"{_parsed('v', order)} IS NULL") for order in orders}
    fitting = [order for order in orders if misfits[order] is None]
    if not fitting:
        failures = [f"{misfits[order]!r} as {order}" for order in orders]
        if not year or (not given and set(misfits.values()) == {first}):
            return None
        raise SuboutError(
            f"column {column.name!r} holds dates, but cannot be read with {' or '.join(failures)}."
            " Correct the value, change --date-order, or name the column in --text"
        )
    for other in fitting[1:]:
        if example := column.example(f"{_parsed('v', fitting[0])} <> {_parsed('v', other)}"):
            raise SuboutError(
                f"column {column.name!r} has dates such as {example!r}, whose order of day and"
                f" month is ambiguous. Pass {' or '.join(f'--date-order {o}' for o in fitting)}"
            )
    return fitting[0]


def conversion(column: TextColumn, first: str, given_order: str | None) -> str | None:
    """SQL that gives the column's dates or times, or None if it holds other text."""
    for pattern, kind in (
        (_CLOCK, "TIME"),
        (_ISO, "DATE"),
        (rf"{_ISO}([T ]{_CLOCK})?", "TIMESTAMP"),
        (rf"{_ISO}[T ]{_CLOCK}{_ZONE}", "TIMESTAMPTZ"),
    ):
        misfit = f"NOT {matches(pattern)} OR TRY_CAST(v AS {kind}) IS NULL"
        if re.fullmatch(pattern, first) and column.example(misfit) is None:
            return f"({column.value})::{kind}"
    if not re.fullmatch(_DATE, first) or not (order := _order(column, first, given_order)):
        return None
    kind = "TIMESTAMP" if column.example("contains(v, ':')") else "DATE"
    return f"{_parsed(column.value, order)}::{kind}"
