"""The layout of a CSV file, and the query for its rows. DuckDB finds the dialect."""

from collections import Counter
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from duckdb import DuckDBPyConnection, InvalidInputException

from ..quoting import identifier, literal
from . import header
from .header import COMMENT, Row
from .settings import Reading

UNEVEN, TOTAL = "__subout_uneven", "__subout_total"  # columns that say what is wrong with a row
_HEAD_ROWS = 200
_TOTAL = r"(?i) *(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt)( ?\(.*)?:? *"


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
        # The partitions in a Hive path are columns in SQL, unless the file has them itself.
        if reading.tidy or any(f"{name}=" in paths[0] for name in self.names):
            mode += ", hive_partitioning = false"
        first, short = fields[0], f"{fields[used - 1]} IS NULL"
        return f"""
            SELECT {", ".join(named)},
                * EXCLUDE ({", ".join(fields)}),
                CASE WHEN {short} OR trim(concat({", ".join(fields[used:])})) <> ''
                    THEN concat_ws(', ', {", ".join(fields)}) END AS {UNEVEN},
                regexp_full_match(coalesce({", ".join(values[:3])}), {literal(_TOTAL)}) AS {TOTAL}
            FROM {self.scan(paths, mode)}
            WHERE CASE WHEN trim({first}) <> ''
                THEN NOT ({short} AND regexp_full_match({first}, {literal(COMMENT)}))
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


def _evenness(head: list[Row]) -> int:
    return max(Counter(len(row) for row in head if len(row) > 1).values(), default=0)


def _split(con: DuckDBPyConnection, path: str, delimiter: str | None) -> tuple[Layout, list[Row]]:
    layout = _dialect(con, path, delimiter)
    tried = [(layout, head := _head(con, path, layout))]
    # DuckDB prefers commas and many columns, which decimal commas or lists of words give it.
    for other in "" if delimiter else ";\t":
        if any(other in cell for row in head for cell in row):
            tried.append((layout := _dialect(con, path, other), _head(con, path, layout)))
    return max(reversed(tried), key=lambda own: _evenness(own[1]))


def _names(cells: Row, body: list[Row], tidy: bool) -> tuple[str, ...]:
    """Without the empty columns that a separator at the end of a header makes."""
    filled = (k + 1 for row in [cells, *body] for k, cell in enumerate(row[: len(cells)]) if cell)
    used = max(filled) if any(cells) else len(cells)
    digits = len(str(used - 1))
    unnamed = (f"column{k + 1}" if tidy else f"column{k:0{digits}}" for k in range(used))
    return tuple(name or other for name, other in zip(cells, unnamed, strict=False))


def find(con: DuckDBPyConnection, path: str, reading: Reading) -> tuple[Layout, list[str]]:
    """A file's layout, and notes on the rows that were skipped unasked."""
    layout, head = _split(con, path, reading.delimiter)
    skip, header_rows = header.find(head, reading)
    start, cells = skip + header_rows, head[skip] if header_rows else [""] * len(head[skip])
    layout = layout._replace(names=_names(cells, head[start:], reading.tidy))
    # DuckDB counts empty lines when it skips, but does not return them.
    tries = (layout._replace(lines=lines) for lines in count(start))
    layout = next(
        own for own in tries if _head(con, path, own)[:1] in (head[start : start + 1], [])
    )
    notes = []
    if skip and reading.skip is None:
        first = header.shown(head[0])
        notes.append(f"skipped {skip} row(s) above the header, from {first}; --skip sets this")
    if header_rows > 1:
        notes.append(f"skipped the units {header.shown(head[skip + 1])}; --header yes keeps them")
    return layout, notes
