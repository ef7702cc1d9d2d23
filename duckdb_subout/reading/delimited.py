"""Finding the table in a CSV file.

DuckDB finds the dialect and splits the fields. Its choice of header is not used: it takes a title
that a spreadsheet padded with separators for one, and skips rows in silence.
"""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from duckdb import DuckDBPyConnection, InvalidInputException

from ..errors import SuboutError
from ..features.text_values import BLANKS
from ..quoting import identifier, literal
from .settings import Reading

UNEVEN, TOTAL = "__subout_uneven", "__subout_total"  # columns that say what is wrong with a row
_HEAD_ROWS = 200
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = r"(?i) *(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt):? *"

Row = list[str]


class Layout(NamedTuple):
    delimiter: str
    escape: str
    width: int  # one more field than any of the first rows has
    lines: int = 0  # above the data
    names: tuple[str, ...] = ()

    @property
    def fields(self) -> list[str]:
        return [f"__subout_{k}" for k in range(self.width)]

    def scan(self, paths: list[str], mode: str) -> str:
        """An empty field is '', and one that the row lacks is NULL."""
        return (
            f"read_csv({literal(paths)}, auto_detect = false, header = false, skip = {self.lines},"
            f" columns = {dict.fromkeys(self.fields, 'VARCHAR')},"
            f" delim = {literal(self.delimiter)}, quote = '\"', escape = {literal(self.escape)},"
            f" nullstr = chr(1), null_padding = true, {mode})"
        )

    def rows(self, paths: list[str], mode: str, reading: Reading) -> str:
        """The rows that are not empty or a comment, as text, with UNEVEN and TOTAL."""
        fields, used = self.fields, len(self.names)
        values = [f"nullif({field}, '')" for field in fields[:used]]
        if markers := ", ".join(map(literal, reading.null or ())):
            values = [f"CASE WHEN trim({v}) NOT IN ({markers}) THEN {v} END" for v in values]
        named = (f"{v} AS {identifier(name)}" for v, name in zip(values, self.names, strict=True))
        first, short = fields[0], f"{fields[used - 1]} IS NULL"
        return f"""
            SELECT {", ".join(named)},
                * EXCLUDE ({", ".join(fields)}),  -- the partitions in a Hive path
                CASE WHEN {short} OR trim(concat({", ".join(fields[used:])})) <> ''
                    THEN concat_ws(', ', {", ".join(fields)}) END AS {UNEVEN},
                regexp_full_match(coalesce({", ".join(values[:3])}), {literal(_TOTAL)}) AS {TOTAL}
            FROM {self.scan(paths, mode)}
            WHERE CASE WHEN trim({first}) <> '' THEN NOT (starts_with({first}, '#') AND {short})
                ELSE trim(concat({", ".join(fields)})) <> '' END
        """


def _head(con: DuckDBPyConnection, path: str, layout: Layout) -> list[Row]:
    """The first rows that are not empty."""
    scan = layout.scan([path], "strict_mode = false, parallel = false, hive_partitioning = false")
    rows = con.execute(f"FROM {scan} LIMIT {_HEAD_ROWS}").fetchall()
    cells = ([cell.strip() for cell in row if cell is not None] for row in rows)
    return [row for row in cells if any(row)]


def _dialect(con: DuckDBPyConnection, path: str, delimiter: str | None) -> Layout:
    given = ", delim = " + literal(delimiter.replace("\\t", "\t")) if delimiter else ""
    sniff = (
        f"SELECT Delimiter, Escape, len(Columns) FROM sniff_csv({literal(path)}, header = false,"
        f" all_varchar = true, comment = '', null_padding = true,"
        f" sample_size = {_HEAD_ROWS}{given},"
    )
    width = 0
    with suppress(InvalidInputException):
        [(found, escape, width)] = con.execute(f"{sniff} quote = '\"')").fetchall()
    if width < 2:  # so an open quote or mixed line ends make it look
        [(found, escape, width)] = con.execute(
            f"{sniff} quote = '', strict_mode = false)"
        ).fetchall()
    return Layout(found, escape if escape == "\\" else '"', width + 1)


def _title_rows(head: list[Row]) -> int:
    """Rows above the first that fills the table's width, as a header does, or that holds data."""
    widths = [sum(map(bool, row)) for row in head]
    usual = sorted(widths)[len(widths) // 2]
    # A data frame's index is written without a name.
    return next(k for k, row in enumerate(head) if widths[k] + (not row[0]) >= usual)


def _numbers_in(row: Row, body: list[Row]) -> list[bool]:
    """For each column of numbers in `body` that `row` fills, whether its cell is a number too."""
    found = []
    for k, cell in enumerate(row):
        below = [other[k] for other in body if k < len(other) and other[k]]
        if cell and below and all(map(_NUMBER.fullmatch, below)):
            found.append(bool(_NUMBER.fullmatch(cell)))
    return found


def shown(row: Row) -> str:
    return repr(", ".join(filter(None, row))[:60])


def _has_header(rows: list[Row], skip: int, reading: Reading) -> bool:
    if reading.header:
        return reading.header == "yes"
    markers = {*BLANKS, *map(str.lower, reading.null or ())}
    rows = [["" if cell.lower() in markers else cell for cell in row] for row in rows]
    first, second = _numbers_in(rows[0], rows[1:-1]), _numbers_in(rows[:2][-1], rows[2:-1])
    if first and all(first) and (reading.tidy or skip):
        raise SuboutError(
            f"the row {shown(rows[0])} looks like data, not column names. Pass --header no, or"
            " --header yes, or --skip with the number of rows above the header"
        )
    if len(second) > 1 and not any(second):
        raise SuboutError(
            f"the row {shown(rows[1])} looks like a second header. Pass --skip {skip + 1} to take"
            " the names from it, delete it, or pass --header yes to read it as data"
        )
    return not (first and all(first))


def _names(header: Row, body: list[Row], tidy: bool) -> tuple[str, ...]:
    """Without the empty columns that a separator at the end of each line makes."""
    used = max(
        k + 1 for row in [header, *body] for k, cell in enumerate(row[: len(header)]) if cell
    )
    digits = len(str(used - 1))
    unnamed = (f"column{k + 1}" if tidy else f"column{k:0{digits}}" for k in range(used))
    return tuple(name or other for name, other in zip(header, unnamed, strict=False))


def find(con: DuckDBPyConnection, path: str, reading: Reading) -> tuple[Layout, str | None]:
    """A file's layout, and a note if rows were skipped unasked."""
    layout = _dialect(con, path, reading.delimiter)
    head = _head(con, path, layout)
    skip = _title_rows(head) if head and reading.skip is None else reading.skip or 0
    if len(head) <= skip:
        raise SuboutError("there is no table in it" + " after --skip" * bool(skip))
    start = skip + _has_header(head[skip:], skip, reading)
    header = head[skip] if start > skip else [""] * len(head[skip])
    layout = layout._replace(names=_names(header, head[start:], reading.tidy))
    # DuckDB counts empty lines when it skips, but does not return them.
    tries = (layout._replace(lines=lines) for lines in count(start))
    layout = next(
        own for own in tries if _head(con, path, own)[:1] in (head[start : start + 1], [])
    )
    note = f"skipped {skip} row(s) above the header, from {shown(head[0])}; --skip sets this"
    return layout, note if skip and reading.skip is None else None
