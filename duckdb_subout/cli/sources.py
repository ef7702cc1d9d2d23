"""From a command's FILE, --table and --query to tables that the functions can read."""

import io
import re
import shutil
import tempfile
from contextlib import AbstractContextManager
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import MODEL_AS_TEXT, SuboutError
from ..options import folded
from ..quoting import identifier
from ..reading import files, workbooks
from ..reading.settings import Reading
from .database import attach, is_database, open_database, same_file
from .flags import CSV, Values, flag_name
from .messages import note

SOURCE = "__subout_input"
_UNREAD = (".xls", ".ods", ".zip", ".sqlite", ".sqlite3", ".arrow", ".feather")


def catalog_for(values: Values) -> str:
    """The functions' catalog. A database takes its file's name, which may be the usual one."""
    return "subout_functions" if Path(values["file"]).stem.lower() == "subout" else "subout"


def connect_to(values: Values) -> AbstractContextManager[DuckDBPyConnection]:
    """A connection to FILE if that is a database, read-only unless results go into it."""
    file = values["file"]
    if is_database(None, file):
        return open_database(file, not same_file(file, values.get("into")), catalog_for(values))
    if Path(file).exists() and (values["table"] or values["query"]):
        raise SuboutError(f"--table and --query need a DuckDB file, and {file} is not one")
    return open_database(None, False, catalog_for(values))


def name_of(values: Values) -> str:
    """What to call the source in the names of tables and files."""
    name = values["table"] or values["sheet"] or Path(values["file"]).name.split(".")[0]
    return re.sub(r"\W+", "_", name).strip("_") or "source"


def _table(con: DuckDBPyConnection, wanted: str | None, database: str | None = None) -> str:
    """The full SQL name of a database's table or view. Its only one needs no name."""
    tables = con.execute(
        "SELECT table_catalog, table_schema, table_name FROM information_schema.tables"
        " WHERE table_catalog = coalesce(?, current_database())"
        " ORDER BY table_schema <> 'main', table_schema, table_name",
        [database],
    ).fetchall()
    names = [name if schema == "main" else f"{schema}.{name}" for _, schema, name in tables]
    for name, parts in zip(names, tables, strict=True):
        spellings = folded(name), folded(".".join(parts[1:]))
        if folded(wanted) in spellings if wanted else len(tables) == 1:
            return ".".join(map(identifier, parts))
    problem = f"there is no table {wanted!r}" if wanted else "name a table with --table"
    raise SuboutError(f"{problem}. The database has: {', '.join(names[:30]) or 'no tables'}")


def _in_utf8(paths: list[str], encoding: str, folder: str) -> str:
    """A pattern for copies of the files. DuckDB alone knows only a few encodings."""
    for k, path in enumerate(paths):
        try:
            with (
                pa.input_stream(path) as stream,
                open(f"{folder}/{k:06}.csv", "w", encoding="utf-8") as copy,
            ):
                shutil.copyfileobj(io.TextIOWrapper(stream, encoding), copy)
        except (UnicodeError, LookupError) as error:
            raise SuboutError(f"{path} is not {encoding} text; pass another --encoding") from error
    return f"{folder}/*.csv"


def load_file(con: DuckDBPyConnection, pattern: str, name: str, values: Values) -> None:
    """Make the files that `pattern` matches readable under `name`."""
    if Path(pattern).is_dir():
        raise SuboutError(f"{pattern!r} is a folder. Name a file, or a glob such as 'data/*.csv'")
    paths = files.find(con, workbooks.split(pattern)[0])
    if (suffix := Path(paths[0]).suffix.lower()) in _UNREAD:
        raise SuboutError(
            f"{suffix} files cannot be read. Save {paths[0]} as CSV, .xlsx or Parquet"
        )
    kind = files.format_of(paths[0]) or files.CSV
    reading = Reading._make(map(values.get, Reading._fields))._replace(tidy=True)
    with tempfile.TemporaryDirectory() as folder:
        if kind == files.CSV and values["encoding"]:
            pattern = _in_utf8(paths, values["encoding"], folder)
        table = files.read(con, pattern, kind, reading, folder)
        con.execute(
            f"CREATE TEMP {'VIEW' if kind == files.PARQUET else 'TABLE'} {name} AS {table.query}"
        )
    for text in table.notes:
        note(text)


def load_source(con: DuckDBPyConnection, values: Values) -> str:
    if values["sheet"] and files.format_of(values["file"]) != files.EXCEL:
        raise SuboutError(f"--sheet needs an .xlsx workbook, and {values['file']} is not one")
    if not is_database(con, values["file"]):
        load_file(con, values["file"], SOURCE, values)
        return SOURCE
    for option in CSV:
        if values[option.name] is not None and not values.get("meta"):
            raise SuboutError(f"{flag_name(option.name)} applies to CSV files, not to a database")
    if not values["query"]:
        con.execute(f"CREATE TEMP VIEW {SOURCE} AS FROM {_table(con, values['table'])}")
        return SOURCE
    statements = con.extract_statements(values["query"])
    if values["table"] or [s.type for s in statements] != [duckdb.StatementType.SELECT]:
        raise SuboutError("--query takes one SELECT statement, and no --table beside it")
    con.execute(f"CREATE TEMP TABLE {SOURCE} AS {values['query']}")
    return SOURCE


def load_other(con: DuckDBPyConnection, role: str, values: Values) -> str:
    """The table that --meta or --model names."""
    name, given = f"__subout_input_{role}", values[role]
    path, _, table = (given, "", "") if Path(given).exists() else given.rpartition(":")
    if is_database(con, path):
        found = _table(con, table, attach(con, path, "READ_ONLY"))
    elif is_database(con, values["file"]) and not Path(given).exists() and "*" not in given:
        found = _table(con, given)
    elif role == "model" and files.format_of(given) == files.CSV:
        raise SuboutError(MODEL_AS_TEXT)
    else:
        load_file(con, given, name, {**values, "sheet": None})
        return name
    con.execute(f"CREATE TEMP VIEW {name} AS FROM {found}")
    return name
