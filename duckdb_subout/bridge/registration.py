"""Adding the functions to a DuckDB database."""

import os
import threading
from functools import cache
from pathlib import Path
from string import Template
from typing import Any

import duckdb

from ..errors import SuboutError
from ..options import META_OPTIONS, OPTIONS, READING, Option
from ..quoting import identifier, literal
from . import sources
from .udfs import UDFS

_MARK = "duckdb_subout functions of "
# Batches that `score` reads ahead: so many rows outweigh the Python of a block. On DuckDB 1.5 each
# doubles the time that it takes to plan a correlated call.
_DELAY = 8 if duckdb.__version__.startswith("1.") else 32
_lock = threading.Lock()  # UDFs belong to the database, and creating one twice fails


def _parameters(options: tuple[Option, ...]) -> str:
    return ", ".join(f'"{o.name}" := {literal(o.default)}' for o in options)


def _fields(options: tuple[Option, ...]) -> str:
    return ", ".join(f'"{option.name}" := "{option.name}"' for option in options)


@cache
def _template() -> Template:
    package = Path(__file__).parent.parent
    folder = package / "sql" if (package / "sql").is_dir() else package.parent / "sql"
    return Template("\n".join(path.read_text("utf-8") for path in sorted(folder.glob("*.sql"))))


def _macros(catalog: str, database: str) -> str:
    """The text of `sql/`, for a catalog of that name."""
    return _template().substitute(
        subout=identifier(catalog) + ".main",
        database=literal(database),
        delay_starts="(FROM " * _DELAY,
        delay_ends=" QUALIFY lead(__subout_position, 1, 0) OVER () >= 0)" * _DELAY,
        mark=literal(_MARK + database),
        options=_parameters(OPTIONS),
        option_fields=_fields(OPTIONS),
        reading=_parameters(READING),
        reading_fields=_fields(READING),
        meta_options=_parameters(META_OPTIONS),
        meta_option_fields=_fields(META_OPTIONS),
    )


def _registered_as(con: duckdb.DuckDBPyConnection, catalog: str) -> str | None:
    """The database's name in `sources`; None if `catalog` is free; an error if it is the user's."""
    taken = con.execute(
        "SELECT database_name, schema_name FROM duckdb_schemas()"
        " WHERE lower($1) IN (lower(database_name), lower(schema_name))",
        [catalog],
    ).fetchall()
    if not taken:
        return None
    ours = (
        "SELECT comment FROM duckdb_functions()"
        " WHERE lower(database_name) = lower(?) AND starts_with(comment, ?)"
    )
    if len(taken) == 1 and (marks := con.execute(ours, [catalog, _MARK]).fetchall()):
        return marks[0][0].removeprefix(_MARK)
    raise SuboutError(
        f"a database or schema is already named {catalog!r}. Choose another name for the functions"
        " with catalog=, as in duckdb_subout.register(con, catalog='mining')"
    )


def register(con: duckdb.DuckDBPyConnection, catalog: str = "subout") -> duckdb.DuckDBPyConnection:
    """Add the functions to `con`'s database, as `catalog.outliers` and so on. Returns `con`.

    They live in a catalog in memory, so nothing is written to the user's file. Registering again
    does nothing.
    """
    # A cursor keeps this out of the caller's transaction.
    with _lock, con.cursor() as own:
        if database := _registered_as(own, catalog):
            sources.enrol(con, database)
            return con
        for name, (function, returns) in UDFS.items():
            try:
                own.create_function(
                    f"__subout_{name}",
                    function,
                    None,
                    own.sqltype(returns),
                    type="arrow",  # type: ignore[call-overload]
                    null_handling="special",
                )
            except duckdb.CatalogException:  # registered under another catalog name
                break
        own.execute(f"ATTACH ':memory:' AS {identifier(catalog)} (READ_WRITE)")
        own.execute(_macros(catalog, sources.enrol(con)))
    return con


def connect(
    database: str | os.PathLike = ":memory:",
    read_only: bool = False,
    config: dict[str, Any] | None = None,
    *,
    catalog: str = "subout",
) -> duckdb.DuckDBPyConnection:
    """`duckdb.connect`, with the functions registered."""
    con = duckdb.connect(os.fspath(database), read_only, config or {})
    try:
        return register(con, catalog)
    except BaseException:
        con.close()
        raise
