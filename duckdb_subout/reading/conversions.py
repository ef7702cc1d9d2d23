"""Giving types to a file's text columns.

The first rows suggest how a column is spelt, and one pass over all rows confirms it. A column with
a value that does not fit stays text, so nothing is lost; the functions parse it, or say why not.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from ..features import text_values
from ..features.columns import DATE, NUMBER, TIMESTAMP, distinct, is_text, tally
from ..features.spellings import COMMA, ISO, PLAIN, POINT, WHOLE, Spelling, matches
from ..options import folded
from ..quoting import identifier, literal
from .settings import Reading

HEAD_ROWS = 2048
_READ_BY_DUCKDB = {WHOLE: r"[^+]+", PLAIN: r" *[^+ ]\S*"}
_TRUTH = "(?i:true|false)"


class Conversion(NamedTuple):
    """SQL for whether a value fits, and for what it becomes."""

    fits: str
    value: str
    is_marked: bool = False  # it reads a decimal mark that other columns may rely on


def _guesses(head: pa.Table) -> dict[str, text_values.Guess]:
    found = {}
    for name in head.column_names:
        values, codes = distinct(head[name])
        with suppress(SuboutError):  # it only matters if the column is used, and is raised then
            if guess := text_values.guess(name, values, tally(values, codes)):
                found[name] = guess
    return found


def _widenings(spelling: Spelling, mark: str | None) -> list[Spelling]:
    """The spelling, and what later rows may turn out to need."""
    if spelling.style == WHOLE:
        return [spelling, Spelling(NUMBER, COMMA if mark == COMMA else PLAIN)]
    return [spelling, Spelling(TIMESTAMP, ISO)] if spelling == (DATE, ISO, "") else [spelling]


def _duckdb_reads(spelling: Spelling, column: pa.ChunkedArray) -> bool:
    """Whether DuckDB's reader would give the column this type by itself."""
    if spelling.style in (ISO, POINT, COMMA):
        return spelling.style == ISO
    pattern = _READ_BY_DUCKDB.get(spelling.style, r" *[-\d/.]+( \d+:\d\d:\d\d( [AP]M)?)?")
    return pc.all(pc.match_substring_regex(column, f"^(?:{pattern}| *)$")).as_py() is not False


def candidates(
    head: pa.Table, reading: Reading, delimiter: str | None
) -> dict[str, list[Conversion]]:
    """For each column that may have a type, the narrowest first. JSON has no `delimiter`."""
    kept = set(map(folded, reading.as_text or ()))
    head = head.select(
        [f.name for f in head.schema if is_text(f.type) and folded(f.name) not in kept]
    )
    guesses, found = _guesses(head), {}
    usual = text_values.usual_notations(guesses.values())
    mark = reading.decimal_mark or usual.get("decimal_mark")
    for name in head.column_names:
        text, guess, column = identifier(name), guesses.get(name), head[name]
        spellings = _widenings(Spelling(NUMBER, WHOLE), mark) * (column.null_count == len(column))
        unsettled = guess and guess.kind == NUMBER and guess.is_open and not mark
        if guess and unsettled and delimiter == ";":
            raise guess.doubt()  # where semicolons separate, even 1.234 may be a thousand
        if guess and not (unsettled and reading.role == "score"):
            with suppress(SuboutError):
                chosen = guess.choose(getattr(reading, guess.option), usual.get(guess.option))
                spellings = _widenings(chosen, mark)
        if not reading.tidy or reading.role == "fit":
            spellings = [s for s in spellings if _duckdb_reads(s, column)]
        found[name] = [
            Conversion(s.fits(text), s.value(text), s.kind == NUMBER and not s.pattern)
            for s in spellings
            if delimiter or s.kind != NUMBER
        ]
        if delimiter and pc.all(pc.match_substring_regex(column, f"^ *{_TRUTH} *$")).as_py():
            found[name] = [Conversion(matches(text, _TRUTH), f"TRY_CAST(trim({text}) AS BOOLEAN)")]
    return {name: own for name, own in found.items() if own}


def level(name: str, conversions: list[Conversion], tidy: bool) -> str:
    """An aggregate: the place of the first conversion that all values fit, or one past the last."""
    text = identifier(name)
    blanks = ", ".join(map(literal, text_values.BLANKS if tidy else ("", "nan")))
    cases = " ".join(f"WHEN {own.fits} THEN {k}" for k, own in enumerate(conversions))
    return (
        f"max(CASE {cases} WHEN lower(trim({text})) NOT IN ({blanks}) THEN {len(conversions)} END)"
    )


def chosen(found: Mapping[str, list[Conversion]], levels: tuple) -> dict[str, str]:
    """SQL for each column that gets a type."""
    pairs = [(name, k) for name, k in zip(found, levels, strict=True) if k is not None]
    picked = {name: found[name][k] for name, k in pairs if k < len(found[name])}
    # A column that stays text may need to see the others' decimal marks.
    hidden = any(own.is_marked for name, _ in pairs if name not in picked for own in found[name])
    return {name: own.value for name, own in picked.items() if not (hidden and own.is_marked)}
