"""Writing files and databases. Nothing is replaced unless asked, or left half written."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..options import folded
from ..quoting import FORMULA, PLAIN_NUMBER, identifier, literal
from .database import attach, columns, is_database, scalar
from .messages import note

_FORMATS = {
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".parquet": "FORMAT parquet",
    ".json": "FORMAT json, ARRAY true",
    ".jsonl": "FORMAT json",
}
_STORAGE = "STORAGE_VERSION 'v1.0.0'"  # BI tools often bundle an older DuckDB


def _require_folder(path: str) -> None:
    if not Path(path).parent.is_dir():
        raise SuboutError(f"there is no folder {str(Path(path).parent)!r} to write {path} in")


def require_free_file(path: str, overwrite: bool) -> None:
    _require_folder(path)
    if Path(path).exists() and not overwrite:
        raise SuboutError(f"{path} exists. Pass --overwrite to replace it")


def check_output(path: str, overwrite: bool) -> None:
    if Path(path).suffix.lower() not in _FORMATS:
        raise SuboutError(f"--output must end in one of {', '.join(_FORMATS)}, and {path} does not")
    require_free_file(path, overwrite)


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    """A scratch path that becomes `path` if all goes well."""
    with tempfile.TemporaryDirectory(prefix=".subout", dir=Path(path).parent) as folder:
        scratch = Path(folder).resolve() / Path(path).name
        yield scratch
        scratch.replace(path)


def _as_text(value: str) -> str:
    formula = f"regexp_matches({value}, {literal(FORMULA)})"
    number = f"regexp_full_match({value}, {literal(PLAIN_NUMBER)})"
    return f"CASE WHEN {formula} AND NOT {number} THEN '''' || {value} ELSE {value} END"


def _for_spreadsheets(con: DuckDBPyConnection, table: str) -> str:
    """Names and text that would run as formulas get a leading apostrophe."""
    fields = []
    for name, kind in columns(con, table).items():
        value, heading = identifier(name), scalar(con, f"SELECT {_as_text(literal(name))}")
        if kind.startswith(("VARCHAR", "ENUM", "BLOB", "UNION", "VARIANT")):
            value = _as_text(f"{value}::VARCHAR")
        fields.append(f"{value} AS {identifier(heading)}")
    return f"SELECT {', '.join(fields)} FROM {table}"


def write_file(con: DuckDBPyConnection, table: str, path: str) -> None:
    options = _FORMATS[Path(path).suffix.lower()]
    query = _for_spreadsheets(con, table) if "csv" in options else f"FROM {table}"
    with replacing(path) as scratch:
        rows = scalar(con, f"COPY ({query}) TO {literal(str(scratch))} ({options})")
    note(f"wrote {rows:,} row(s) to {path}")


def check_into(con: DuckDBPyConnection, path: str, names: Iterable[str], overwrite: bool) -> None:
    """Fail before the work is done if its results could not be stored."""
    _require_folder(path)
    if not Path(path).exists():
        return
    if not is_database(con, path):
        raise SuboutError(f"--into needs a DuckDB file, and {path} is not one")
    present = con.execute(
        "SELECT table_name FROM information_schema.tables WHERE table_catalog = ?"
        " AND table_schema = 'main' ORDER BY ALL",
        [attach(con, path, "READ_WRITE")],
    ).fetchall()
    taken = [name for (name,) in present if folded(name) in map(folded, names)]
    if taken and not overwrite:
        raise SuboutError(
            f"{path} already has {', '.join(taken)}. Pass --overwrite to"
            " replace, or --prefix for other names"
        )


def store(con: DuckDBPyConnection, tables: Mapping[str, str], path: str, overwrite: bool) -> None:
    """Copy each table to its name in the database at `path`: all of them, or none."""
    catalog = identifier(attach(con, path, f"READ_WRITE, {_STORAGE}"))
    create = "CREATE OR REPLACE TABLE" if overwrite else "CREATE TABLE"
    con.begin()  # an error closes the connection, which rolls back
    for name, table in tables.items():
        con.execute(f"{create} {catalog}.main.{identifier(name)} AS FROM {table}")
    con.commit()
    note(f"stored {', '.join(tables)} in {path}")
