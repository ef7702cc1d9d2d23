"""A sheet of an Excel workbook, saved as the CSV file that Excel would make of it.

The one reader of CSV then finds its header and its types.
"""

import csv
import datetime as dt
import hashlib
import io
import re
import tempfile
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any

import python_calamine as calamine
from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..features.spellings import COMMA
from .settings import Reading

_SHEET = re.compile(r"(?is)(.*\.xls[xm]):([^:]+)")  # the name of a sheet has no colon
_LIKE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def split(name: str) -> tuple[str, str | None]:
    """The file and the sheet, of a name such as `book.xlsx:Orders`."""
    match = _SHEET.fullmatch(name)
    return (match[1], match[2]) if match else (name, None)


@cache
def _scratch() -> tempfile.TemporaryDirectory:
    """A query is planned before it runs, so its copy is kept until the process ends."""
    return tempfile.TemporaryDirectory(prefix="subout-", ignore_cleanup_errors=True)


def _text(cell: Any, mark: str) -> Any:
    if type(cell) is float:
        if cell.is_integer() and abs(cell) < 1e18:
            return int(cell)
        text = f"{cell:.15g}"  # all that Excel shows
        return (text + "0" * bool(_LIKE_THOUSANDS.fullmatch(text))).replace(".", mark)
    if type(cell) is dt.timedelta:
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return cell


def _sheet(book: calamine.CalamineWorkbook, wanted: str | None) -> calamine.CalamineSheet:
    """The only one that shows anything needs no name."""
    sheets = [own for own in book.sheets_metadata if own.typ == calamine.SheetTypeEnum.WorkSheet]
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is None:
        shown = (own.name for own in sheets if own.visible == calamine.SheetVisibleEnum.Visible)
        found = [own for own in map(load, shown) if own.height]
        problem = "it has several sheets" if found else "it shows no table"
        problem += "; name one with --sheet, or as in 'book.xlsx:Name'"
    else:
        names = [own.name for own in sheets if own.name.casefold() == wanted.casefold()]
        found, problem = list(map(load, names)), f"there is no sheet {wanted!r}"
    if len(found) != 1:
        raise SuboutError(f"{problem}. Its sheets are {', '.join(own.name for own in sheets)}")
    return found[0]


def _save(content: bytes, sheet: str | None, mark: str, copy: Path) -> None:
    rows = _sheet(calamine.load_workbook(io.BytesIO(content)), sheet)
    with tempfile.NamedTemporaryFile(
        "w", dir=copy.parent, encoding="utf-8", newline="", delete=False
    ) as file:
        cells = rows.iter_rows(preserve_errors=True) if rows.height else ()
        csv.writer(file).writerows([_text(cell, mark) for cell in row] for row in cells)
    Path(file.name).replace(copy)


def as_csv(con: DuckDBPyConnection, path: str, reading: Reading, folder: str | None) -> str:
    """The path of the copy. DuckDB reads the workbook, so that its limits on files hold."""
    [(name, content)] = con.execute("SELECT filename, content FROM read_blob(?)", [path]).fetchall()
    mark = "," if reading.decimal_mark == COMMA else "."
    parts = repr((name, reading.sheet, mark)).encode(), content
    own = Path(folder or _scratch().name, *(hashlib.sha256(x).hexdigest()[:32] for x in parts))
    if not (copy := own / PurePath(name).name).exists():
        for outdated in own.parent.glob("*/*"):
            if outdated.parent != own:
                outdated.unlink(missing_ok=True)
        own.mkdir(parents=True, exist_ok=True)
        try:
            _save(content, reading.sheet, mark, copy)
        except SuboutError as error:
            raise SuboutError(f"{name}: {error}") from None
        except calamine.CalamineError as error:
            raise SuboutError(f"{name} cannot be opened as a workbook: {error}") from None
    return str(copy)
