"""Reading CSV, JSON and Parquet files as typed tables."""

from __future__ import annotations

import glob
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..options import resolve
from ..quoting import identifier, literal
from . import dates, delimited, numbers
from .database import columns
from .flags import Values
from .text_column import TextColumn

_COMPRESSED = (".gz", ".zst")
_UNREAD = (".xlsx", ".xls", ".ods", ".zip", ".sqlite", ".sqlite3", ".arrow", ".feather")


def format_of(path: str) -> str:
    """The extension that names a file's format."""
    name = Path(path.lower())
    return (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix


def _paths(pattern: str) -> list[str]:
    found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
    if not found:
        raise SuboutError(f"there is no file {pattern!r}")
    if Path(found[0]).is_dir():
        raise SuboutError(f"{found[0]!r} is a folder. Name a file, or a glob such as 'data/*.csv'")
    return found


def _typed(con: DuckDBPyConnection, table: str, values: Values, delimiter: str | None) -> str:
    """A query that converts text columns: dates, and in a CSV file numbers and truth values."""
    kinds = columns(con, table)
    kept = {name.lower() for name in values["text"] or ()}
    if not (values.get("meta") or values.get("model")):  # or the name may be the other table's
        resolve(values["text"], kinds, "--text")
    converted, found = {}, []
    for name, kind in kinds.items():
        column = TextColumn(con, table, name)
        if kind != "VARCHAR" or name.lower() in kept or (first := column.example()) is None:
            continue
        if delimiter and (number := numbers.detect(column, first)):
            found.append(number)
        elif delimiter and column.all_match("(?i)true|false"):
            converted[name] = f"({column.value})::BOOLEAN"
        elif date := dates.conversion(column, first, values["date_order"]):
            converted[name] = date
    converted |= numbers.conversions(found, values["decimal"], delimiter or "")
    fields = (f"{converted.get(name, identifier(name))} AS {identifier(name)}" for name in kinds)
    return f"SELECT {', '.join(fields)} FROM {table}"


def _delimited(con: DuckDBPyConnection, path: str, values: Values) -> delimited.Table:
    try:
        return delimited.read(con, path, values)
    except SuboutError as error:
        raise SuboutError(f"{path}: {error}") from error


def load(con: DuckDBPyConnection, pattern: str, name: str, values: Values) -> None:
    """Make the files that `pattern` matches readable under `name`."""
    paths = _paths(pattern)
    kind, listed = format_of(paths[0]), literal([glob.escape(path) for path in paths])
    if kind in _UNREAD:
        raise SuboutError(f"{kind} files cannot be read. Save {paths[0]} as CSV, Parquet or JSON")
    if kind in (".parquet", ".pq"):
        con.execute(f"CREATE TEMP VIEW {name} AS FROM read_parquet({listed}, union_by_name = true)")
        return
    text, delimiter = f"{name}_text", None
    if kind in (".json", ".jsonl", ".ndjson"):
        # With ISO formats given, DuckDB leaves other date spellings as text instead of guessing.
        con.execute(
            f"CREATE TEMP TABLE {text} AS FROM read_json({listed}, union_by_name = true,"
            " sample_size = -1, dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S')"
        )
    else:
        tables = [_delimited(con, path, values) for path in paths]
        union = " UNION ALL BY NAME ".join(table.query for table in tables)
        con.execute(f"CREATE TEMP VIEW {text} AS {union}")
        delimiter = tables[0].delimiter
    con.execute(f"CREATE TEMP TABLE {name} AS {_typed(con, text, values, delimiter)}")
    staged = "SELECT table_name FROM duckdb_tables() WHERE temporary AND table_name SIMILAR TO ?"
    for (table,) in con.execute(staged, [f"__subout_csv.*|{text}"]).fetchall():
        con.execute(f"DROP TABLE {table}")
