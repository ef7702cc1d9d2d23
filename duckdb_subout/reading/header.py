"""Which of a CSV file's first rows is its header.

DuckDB's choice is not used: it takes a title that a spreadsheet padded with separators for one, and
skips rows in silence.
"""

import re
from statistics import median_high

from ..errors import SuboutError
from ..features.text_values import BLANKS
from .settings import Reading

Row = list[str]
COMMENT = r"#([ #].*)?|```\w*"  # as a first field; #17 is a value
_SHAPES = (
    re.compile(r"(?i)[-+(]?[$€£¥]? ?(\.?\d[\d.,' \xa0]*(e[-+]?\d+)?|inf)[ %)$€£¥]*"),
    re.compile(r"\d+[-/.]\d+[-/.]\d+([T ].*)?"),
)
_MOSTLY = 0.9  # of a column's cells give it its shape; the rest may be stray


def shown(row: Row) -> str:
    return repr(", ".join(filter(None, row))[:60])


def _below(rows: list[Row], k: int) -> list[str]:
    return [row[k] for row in rows[1:] if k < len(row) and row[k]]


def _shapes(rows: list[Row], k: int) -> list[re.Pattern]:
    """Those that column k has below the first row. Text has none."""
    below = _below(rows, k)
    return [s for s in _SHAPES if sum(bool(s.fullmatch(c)) for c in below) > _MOSTLY * len(below)]


def _fits(rows: list[Row]) -> list[bool]:
    """For each column of numbers or dates that the first row fills, whether its cell is one too."""
    columns = ((cell, _shapes(rows, k)) for k, cell in enumerate(rows[0] if rows else ()) if cell)
    return [any(shape.fullmatch(cell) for shape in shapes) for cell, shapes in columns if shapes]


def _is_units(row: Row, values: list[Row]) -> bool:
    """A row of dashes, or with words only above numbers. Unlike a header, it has gaps."""
    words = [k for k, cell in enumerate(row) if cell.strip("-")]
    are_units = (
        values[0][k] and _shapes(values, k) and not re.match(r"\W*\d", row[k]) for k in words
    )
    return len(words) < len(row) and all(are_units)


def _title_rows(head: list[Row], values: list[Row]) -> int:
    """Rows above the first that fills the table's width, as a header does, or that holds data."""
    filled = [sum(map(bool, row)) for row in head]
    plain = [k for k, row in enumerate(head) if not re.fullmatch(COMMENT, row[0])] or [0]
    usual = median_high(filled[k] for k in plain)
    reach = median_high(max(j + 1 for j, cell in enumerate(head[k]) if cell) for k in plain)

    def is_title(k: int) -> bool:
        # A data frame's index is written without a name.
        is_narrow = filled[k] + (not head[k][0]) < usual or len(head[k]) < reach
        return is_narrow and not (filled[k] > 1 and _SHAPES[0].fullmatch(head[k][0]))

    first = next((k for k in plain if not is_title(k)), plain[0])
    fits, cells = _fits(values[first:]), enumerate(head[first])
    is_data = all(fits) if fits else any(cell in _below(head[first:], k) for k, cell in cells)
    # Then the row above may be a header that leaves columns unnamed, or is written as a comment.
    above = head[first - 1]
    return first - bool(first and is_data and len(above) >= reach and any(above[1:]))


def find(head: list[Row], reading: Reading) -> tuple[int, int]:
    """The number of rows above the table, and of its header: 0, 1, or 2 with a row of units."""
    markers = {*BLANKS, "none", *map(str.lower, reading.null or ())}
    values = [["" if c.lower() in markers or c[:1] == "#" else c for c in row] for row in head]
    skip = _title_rows(head, values) if head and reading.skip is None else reading.skip or 0
    if len(head) <= skip:
        raise SuboutError("there is no table in it" + " after --skip" * bool(skip))
    if reading.header:
        return skip, reading.header == "yes"
    first, second = _fits(values[skip:-1]), _fits(values[skip + 1 : -1])  # the last may be totals
    is_data = bool(first) and all(first)
    if is_data and (reading.tidy or skip):
        raise SuboutError(
            f"the row {shown(head[skip])} looks like data, not column names. Pass --header no, or"
            " --header yes, or --skip with the number of rows above the header"
        )
    if not is_data and len(head) > skip + 2 and _is_units(head[skip + 1], values[skip + 1 : -1]):
        return skip, 2
    if len(second) > 1 and not any(second):
        raise SuboutError(
            f"the row {shown(head[skip + 1])} looks like a second header. Pass --skip {skip + 1} to"
            " take the names from it, delete it, or pass --header yes to read it as data"
        )
    return skip, not is_data
