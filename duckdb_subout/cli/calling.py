"""Calling the table functions with a command's flags."""

from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from ..bridge.schemas import RESULTS
from ..errors import SuboutError
from ..options import folded, resolve
from ..quoting import identifier, named
from . import sources
from .database import columns, scalar
from .flags import Values
from .functions import FUNCTIONS, INPUTS


def load_inputs(con: DuckDBPyConnection, values: Values) -> dict[str, Any]:
    """The flags' values, with the names of loaded tables for `source`, `meta` and `model`."""
    tables = {"source": sources.load_source(con, values)}
    tables |= {role: sources.load_other(con, role, values) for role in INPUTS if values.get(role)}
    return {**values, **tables}


def _with_source(con: DuckDBPyConnection, query: str, name: str, values: Values) -> str:
    """A result with the source columns of --keep after its key."""
    present, source = list(columns(con, values["source"])), values["source"]
    wanted = present if "*" in values["keep"] else resolve(values["keep"], present, "--keep")
    key = [column for column in columns(con, f"({query})") if column not in RESULTS[name]]
    if not (kept := [column for column in wanted if column not in key]):
        return query
    for column in kept:
        if folded(column) in RESULTS[name]:
            raise SuboutError(f"--keep: the result has a column {column!r} of its own; name others")
    if scalar(
        con,
        f"SELECT true FROM {source} GROUP BY {', '.join(map(identifier, key))} HAVING count(*) > 1",
    ):
        raise SuboutError(f"--keep needs a key, and {', '.join(key)} is repeated")
    fields = [f"result.{identifier(column)}" for column in key]
    fields += [f"source.{identifier(column)}" for column in kept]
    fields += [f"result.{identifier(column)}" for column in RESULTS[name]]
    links = (f"result.{own} IS NOT DISTINCT FROM source.{own}" for own in map(identifier, key))
    joined = f"({query}) AS result JOIN {source} AS source ON {' AND '.join(links)}"
    return f"SELECT {', '.join(fields)} FROM {joined}"


def result_of(con: DuckDBPyConnection, name: str, values: Values, limit: int | None = None) -> str:
    """Call a function, and return the name of a temporary table with its result, in order."""
    function, table = FUNCTIONS[name], f"__subout_result_{name}"
    arguments: Mapping[str, Any] = {function.source: values["source"]} | {
        option.name: values.get(option.name) for option in function.arguments
    }
    query = f"FROM {sources.catalog_for(values)}.{name}({named(arguments)})"
    query = _with_source(con, query, name, values) if values.get("keep") else query
    query += f" ORDER BY {function.order}" * bool(function.order) + f" LIMIT {limit}" * bool(limit)
    con.execute(f"CREATE TEMP TABLE {table} AS {query}")
    return table


def stored_name(name: str, values: Values) -> str:
    prefix = values["prefix"] or sources.name_of(values)
    return f"{prefix}_{'model' if name == 'fit' else name}"
