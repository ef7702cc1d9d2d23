"""Calling the table functions with a command's flags."""

from collections.abc import Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from ..quoting import named
from . import sources
from .flags import Values
from .functions import FUNCTIONS, INPUTS


def load_inputs(con: DuckDBPyConnection, values: Values) -> dict[str, Any]:
    """The flags' values, with the names of loaded tables for `source`, `meta` and `model`."""
    tables = {"source": sources.load_source(con, values)}
    tables |= {role: sources.load_other(con, role, values) for role in INPUTS if values.get(role)}
    return {**values, **tables}


def result_of(con: DuckDBPyConnection, name: str, values: Values, limit: int | None = None) -> str:
    """Call a function, and return the name of a temporary table with its result, in order."""
    function, table = FUNCTIONS[name], f"__subout_result_{name}"
    arguments: Mapping[str, Any] = {function.source: values["source"]} | {
        option.name: values.get(option.name) for option in function.arguments
    }
    query = f"FROM {sources.catalog_for(values)}.{name}({named(arguments)})"
    query += f" ORDER BY {function.order}" * bool(function.order) + f" LIMIT {limit}" * bool(limit)
    con.execute(f"CREATE TEMP TABLE {table} AS {query}")
    return table


def stored_name(name: str, values: Values) -> str:
    prefix = values["prefix"] or sources.name_of(values)
    return f"{prefix}_{'model' if name == 'fit' else name}"
