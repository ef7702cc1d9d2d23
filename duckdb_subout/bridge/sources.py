"""From the name of a source to the query that reads it.

A file is looked at through a cursor of the caller's own database, so that its limits on file access
and its credentials hold there too.
"""

import hmac
import os
import re
import secrets
import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from .. import options
from ..errors import MODEL_AS_TEXT, SuboutError
from ..quoting import identifier, literal, named
from ..reading import files
from ..reading.settings import Reading

_FLAGS = ". Those are flags of the subout command; in SQL, pass a CTE that calls read_csv"
# Weak, or a database would stay open and locked after its user has let go of it.
_databases: weakref.WeakKeyDictionary[DuckDBPyConnection, str] = weakref.WeakKeyDictionary()
_lock, _KEY = threading.Lock(), secrets.token_bytes(16)


def _signed(number: str) -> str:
    """So that SQL cannot pass for a database with other limits by making up a name."""
    return f"{number}:{hmac.new(_KEY, number.encode(), 'sha256').hexdigest()[:16]}"


def enrol(con: DuckDBPyConnection, database: str | None = None) -> str:
    """Remember a connection of a database. Returns that database's name here."""
    with _lock:
        _databases[con] = database = (
            database or _databases.get(con) or _signed(secrets.token_hex(8))
        )
    return database


def _cursor(caller: Mapping[str, Any]) -> DuckDBPyConnection:
    """Once the connections that registered have gone, a database with the same limit stands in."""
    database = caller["database"]
    if database != _signed(database.partition(":")[0]):
        raise SuboutError("the functions were not registered by this process")
    with _lock:
        known = [con for con, own in _databases.items() if own == database]
    for con in known:
        with suppress(duckdb.ConnectionException):  # closed
            return con.cursor()
    return duckdb.connect(config={"enable_external_access": caller["external_access"]})


def _is_schema(con: DuckDBPyConnection, name: str) -> bool:
    query = "FROM duckdb_schemas() WHERE lower($1) IN (lower(database_name), lower(schema_name))"
    return bool(con.execute(query, [name]).fetchall())


def _file_query(name: str, kind: str, caller: Mapping[str, Any]) -> str | None:
    """None for a table that only looks like a file, as `exports.csv` in the schema `exports`."""
    with _cursor(caller) as con:
        if not os.path.exists(name) and _is_schema(con, name.rsplit(".", 2)[-2].strip('"')):
            return None
        if kind != files.PARQUET:
            for setting, value in (
                ("file_search_path", caller["search_path"]),
                ("enable_progress_bar", False),
            ):
                if con.execute("SELECT current_setting(?)", [setting]).fetchall() != [(value,)]:
                    con.execute(f"SET {setting} = {literal(value)}")
        given = {o.name: options.checked(o, caller[o.name]) for o in options.READING}
        return files.read(con, name, kind, Reading(**given, role=caller["role"])).query


def source_rows(catalog: str, name: str, role: str, given: Mapping[str, Any]) -> str:
    """A query for the rows that the functions would read, with the options that were `given`."""
    reading = named({option.name: given[option.name] or [] for option in options.READING})
    arguments = f"{literal(name)}, {literal(role)}, struct_pack({reading})"
    return f"FROM {identifier(catalog)}.main._read({arguments})"


def query_for(name: str, caller: Mapping[str, Any]) -> str:
    """A refusal is a query too, so that DuckDB reports it as its own error."""
    kind = files.format_of(name)
    try:
        if kind in (files.CSV, files.EXCEL) and caller["role"] == "model":
            raise SuboutError(MODEL_AS_TEXT)
        if kind and (query := _file_query(name, kind, caller)):
            return query
    except (SuboutError, duckdb.Error) as error:
        return f"FROM range(error({literal(str(error) + _FLAGS * (' --' in str(error)))})::BIGINT)"
    # Unquoted, the dots of a path would mark a schema, and its end a Python variable.
    is_path = re.match(r'[^"]*[/\\*]', name) or os.path.isfile(name)
    return f"FROM query_table({literal(identifier(name) if is_path else name)})"
