"""Printing tables."""

import sys
from collections.abc import Iterable, Mapping, Sequence

from duckdb import DuckDBPyConnection
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..quoting import identifier
from .database import columns, scalar
from .messages import printable

_UNWRAPPED = 100_000  # in a pipe, a row stays on one line
_NUMBERS = ("INT", "INTEGER", "DOUBLE", "FLOAT", "DECIMAL")


def _text(value: str | None) -> Text:
    encoding = sys.stdout.encoding
    return Text(printable(value or "").encode(encoding, "backslashreplace").decode(encoding))


def print_rows(
    headings: Sequence[str], rows: Iterable[Sequence], right: Sequence[str] = ()
) -> None:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(
            _text(heading), justify="right" if heading in right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_text, row))
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_table(con: DuckDBPyConnection, table: str, limit: int | None) -> None:
    kinds = columns(con, table)
    # DuckDB spells the values, so that every type prints as it does in SQL.
    rows = con.execute(f"SELECT COLUMNS(*)::VARCHAR FROM {table} LIMIT ?", [limit]).fetchall()
    right = [name for name, kind in kinds.items() if kind.split("(")[0].endswith(_NUMBERS)]
    print_rows(list(kinds), rows, right)
    total = scalar(con, f"SELECT count(*) FROM {table}")
    if total > len(rows) or not total:
        more = "; --top shows more, --output writes all" * bool(total)
        print(f"\n{len(rows):,} of {total:,} rows{more}")


def print_records(con: DuckDBPyConnection, table: str, hidden: Sequence[str], limit: int) -> None:
    """Each row down the page, for results with many columns."""
    names = [name for name in columns(con, table) if name not in hidden]
    fields = ", ".join(f"{identifier(name)}::VARCHAR" for name in names)
    for row in con.execute(f"SELECT {fields} FROM {table} LIMIT {limit}").fetchall():
        filled = (pair for pair in zip(names, row, strict=True) if pair[1] is not None)
        print_rows(["name", "value"], filled)
        print()
    if (total := scalar(con, f"SELECT count(*) FROM {table}")) > limit:
        print(f"{limit:,} of {total:,} groups; --top shows more, --output writes all\n")


def print_treatments(treatments: Iterable[Mapping[str, str]]) -> None:
    print_rows(
        ["column", "treatment", "why"], ([t["name"], t["treatment"], t["why"]] for t in treatments)
    )
