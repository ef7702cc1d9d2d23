"""The connection that a command works on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection, Error

from ..bridge.registration import connect
from ..quoting import literal


@contextmanager
def open_database(path: str | None, read_only: bool, catalog: str) -> Iterator[DuckDBPyConnection]:
    with connect(path or ":memory:", read_only and bool(path), catalog=catalog) as con:
        con.execute(f"SET enable_progress_bar = {sys.stderr.isatty()}")
        con.execute("SET enable_progress_bar_print = false")  # DuckDB's own bar goes to stdout
        try:
            yield con
        except BaseException:
            # After Ctrl-C, DuckDB 1.5 leaves the query running, and its threads would crash Python
            # on exit. A new query waits for them to end.
            con.interrupt()
            with suppress(Error):
                con.execute("SELECT 1")
            raise


def same_file(path: str | None, other: str | None) -> bool:
    try:
        return bool(path and other and os.path.samefile(path, other))
    except OSError:
        return False


def _opened_as(con: DuckDBPyConnection, path: str) -> str | None:
    opened = con.execute("SELECT database_name, path FROM duckdb_databases()").fetchall()
    return next((name for name, other in opened if same_file(path, other)), None)


def is_database(con: DuckDBPyConnection | None, path: str) -> bool:
    """`con` is the command's connection, once it has one."""
    # Closing any descriptor of a file drops the lock that DuckDB holds on it.
    if con is not None and _opened_as(con, path):
        return True
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        return file.read(12)[8:] == b"DUCK"


def columns(con: DuckDBPyConnection, table: str) -> dict[str, str]:
    """Column names and their types."""
    return {row[0]: row[1] for row in con.execute(f"DESCRIBE FROM {table}").fetchall()}


def scalar(con: DuckDBPyConnection, query: str) -> Any:
    """The first value of a query's result, or None if it has no rows."""
    rows = con.execute(query).fetchall()
    return rows[0][0] if rows else None


def attach(con: DuckDBPyConnection, path: str, options: str) -> str:
    """The catalog name of a database file, which is attached unless it is open already."""
    if name := _opened_as(con, path):
        return name
    name = f"__subout_file{scalar(con, 'SELECT count(*) FROM duckdb_databases()')}"
    con.execute(f"ATTACH {literal(str(Path(path).resolve()))} AS {name} ({options})")
    return name
