"""Finding the table in a CSV file.

DuckDB splits the fields. Its detection of headers is not used: it skips rows silently when a file
has a title or a stray line.
"""

from __future__ import annotations

import io
import os
import re
import shutil
import tempfile
from itertools import count
from typing import NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..features.text_numbers import BLANKS
from ..quoting import identifier, literal
from .database import scalar
from .flags import Values
from .messages import note

_DELIMITERS = (",", ";", "\t", "|")
_HEAD_ROWS = 200
_FIRST_WIDTH = 64
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)
_tables = count()

Row = list[str]


class Table(NamedTuple):
    query: str  # all columns are text
    delimiter: str


def _scan(path: str, delimiter: str, width: int, strict: bool) -> str:
    """Fields c0, c1, ... of each row. An empty field is '', and one that the row lacks is NULL."""
    fields = ", ".join(f"c{k}: 'VARCHAR'" for k in range(width))
    return (
        f"read_csv({literal(path)}, auto_detect = false, header = false, columns = {{{fields}}},"
        f" delim = {literal(delimiter)}, quote = '\"', escape = '\"', nullstr = chr(1),"
        f" null_padding = true, strict_mode = {strict}, parallel = false)"
    )


def _cells(row: tuple) -> Row:
    return [cell.strip() for cell in row if cell is not None]


def _head(con: DuckDBPyConnection, path: str, delimiter: str) -> list[Row]:
    """The first rows that are not empty."""
    width = _FIRST_WIDTH
    while True:
        scan = _scan(path, delimiter, width, strict=False)
        rows = con.execute(f"FROM {scan} LIMIT {_HEAD_ROWS}").fetchall()
        if all(row[-1] is None for row in rows):
            return [cells for cells in map(_cells, rows) if any(cells)]
        width *= 8


def _evenness(head: list[Row]) -> tuple[int, bool, int]:
    """How well a delimiter splits: rows of the usual width, whether the first is, the width."""
    widths = [len(row) for row in head]
    usual = max(set(widths), key=lambda width: (widths.count(width), width), default=1)
    return (widths.count(usual), widths[0] == usual, usual) if usual > 1 else (0, False, 0)


def _split(con: DuckDBPyConnection, path: str, values: Values) -> tuple[str, list[Row]]:
    given = values["delimiter"]
    heads, errors = {}, []
    for delimiter in [given.replace("\\t", "\t")] if given else _DELIMITERS:
        try:
            heads[delimiter] = _head(con, path, delimiter)
        except duckdb.InvalidInputException as error:  # quotes make no sense with this delimiter
            errors.append(error)
    if not heads:
        raise errors[0]
    return max(heads.items(), key=lambda item: _evenness(item[1]))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _title_rows(head: list[Row]) -> int:
    """Rows above the first that fills the table's width, as a header does, or that holds data."""
    widths = sorted(map(_filled, head))
    usual = widths[len(widths) // 2]
    # A data frame's index is written without a name.
    return next(k for k, row in enumerate(head) if _filled(row) + (not row[0]) >= usual)


def _numbers_in(row: Row, body: list[Row]) -> list[bool]:
    """For each column of numbers in `body` that `row` fills, whether its cell is a number too."""
    found = []
    for k, cell in enumerate(row):
        below = [other[k] for other in body if k < len(other) and other[k]]
        if cell and below and all(map(_NUMBER.fullmatch, below)):
            found.append(bool(_NUMBER.fullmatch(cell)))
    return found


def _require_one_header(rows: list[Row], skip: int, nulls: list[str]) -> None:
    rows = [["" if c.lower() in BLANKS or c in nulls else c for c in row] for row in rows]
    first, second = _numbers_in(rows[0], rows[1:-1]), _numbers_in(rows[:2][-1], rows[2:-1])
    if first and all(first):
        raise SuboutError(
            f"the row {_shown(rows[0])} looks like data, not column names. Pass --header no, or"
            " --header yes, or --skip with the number of rows above the header"
        )
    if len(second) > 1 and not any(second):
        raise SuboutError(
            f"the row {_shown(rows[1])} looks like a second header. Pass --skip {skip + 1} to take"
            " the names from it, delete it, or pass --header yes to read it as data"
        )


def _shown(row: Row) -> str:
    return repr(", ".join(filter(None, row))[:60])


def _names(header: Row) -> list[str]:
    names = [name or f"column{k + 1}" for k, name in enumerate(header)]
    seen: set[str] = set()
    for name in names:
        if name.lower() in seen:
            raise SuboutError(
                f"the header has the name {name!r} twice. Rename one, or pass --skip with the"
                " number of rows above the real header"
            )
        seen.add(name.lower())
    return names


def _load(con: DuckDBPyConnection, scan: str, width: int) -> str:
    """A table of the non-empty rows, trimmed. Its rowid counts them from 0."""
    table = f"__subout_csv{next(_tables)}"
    filled = " OR ".join(f"c{k} <> ''" for k in range(width))
    con.execute(
        f"CREATE TEMP TABLE {table} AS FROM (SELECT"
        " nfc_normalize(trim(replace(replace(COLUMNS(*), chr(160), ' '), chr(8239), ' ')))"
        f" FROM {scan}) AS t({', '.join(f'c{k}' for k in range(width))}) WHERE {filled}"
    )
    return table


def _last_row(con: DuckDBPyConnection, table: str, values: Values) -> int:
    last = scalar(con, f"SELECT max(rowid) FROM {table}")
    row = _cells(con.execute(f"FROM {table} WHERE rowid = {last}").fetchall()[0])
    if values["skip_last"] is None and last and _TOTAL.fullmatch(next(filter(None, row), "")):
        raise SuboutError(
            f"the last row, {_shown(row)}, looks like totals. Pass --skip-last 1 to leave it out,"
            " or --skip-last 0 to keep it"
        )
    return last - (values["skip_last"] or 0)


def _require_width(con: DuckDBPyConnection, body: str, used: int, width: int, start: int) -> None:
    uneven = [f"c{used - 1} IS NULL", *(f"c{k} <> ''" for k in range(used, width))]
    query = f"SELECT rowid, * FROM {body} AND ({' OR '.join(uneven)}) ORDER BY rowid LIMIT 1"
    for position, *row in con.execute(query).fetchall():
        cells = _cells(tuple(row))
        raise SuboutError(
            f"data row {position - start + 1}, {_shown(cells)}, has"
            f" {'fewer' if len(cells) < used else 'more'} fields than the header's {used}. Correct"
            " it, or pass --skip, --skip-last or --delimiter"
        )


def _table(con: DuckDBPyConnection, path: str, values: Values) -> Table:
    delimiter, head = _split(con, path, values)
    skip = _title_rows(head) if head and values["skip"] is None else values["skip"] or 0
    if len(head) <= skip:
        raise SuboutError("there is no table in it" + " after --skip" * bool(skip))
    if values["header"] is None:
        _require_one_header(head[skip:], skip, values["null"] or [])
    if skip and values["skip"] is None:
        note(f"skipped {skip} row(s) above the header, from {_shown(head[0])}; --skip sets this")
    header, start = head[skip], skip + (values["header"] != "no")
    width = max(map(len, head)) + 1  # later rows may end in a delimiter
    table = _load(con, _scan(path, delimiter, width, strict=True), width)
    body = f"{table} WHERE rowid BETWEEN {start} AND {_last_row(con, table, values)}"
    while not header[-1] and not scalar(
        con, f"SELECT bool_or(c{len(header) - 1} <> '') FROM {body}"
    ):
        header = header[:-1]  # a delimiter at the end of each line
    _require_width(con, body, len(header), width, start)
    blanks = ", ".join(map(literal, ["", *(values["null"] or [])]))
    fields = (
        f"CASE WHEN c{k} NOT IN ({blanks}) THEN c{k} END AS {identifier(name)}"
        for k, name in enumerate(_names(header if start > skip else [""] * len(header)))
    )
    return Table(f"SELECT {', '.join(fields)} FROM {body}", delimiter)


def read(con: DuckDBPyConnection, path: str, values: Values) -> Table:
    """Read a copy in UTF-8 with one kind of line end, which DuckDB can check strictly."""
    encoding = values["encoding"] or "utf-8"
    with tempfile.TemporaryDirectory() as folder:
        plain = os.path.join(folder, "plain.csv")
        try:
            with (
                pa.input_stream(path) as stream,
                open(plain, "w", encoding="utf-8", newline="\n") as copy,
            ):
                shutil.copyfileobj(io.TextIOWrapper(stream, encoding), copy)
        except (UnicodeError, LookupError) as error:
            raise SuboutError(
                f"it is not {encoding} text. Name its encoding, as in --encoding cp1252 or"
                " --encoding utf-16"
            ) from error
        try:
            return _table(con, plain, values)
        except duckdb.InvalidInputException as error:
            cause = re.split(r"\s*Possible (?:fixes|Solution)|\s*file = ", str(error))[0]
            raise SuboutError(cause.removeprefix("Invalid Input Error: ")[:300]) from error
