"""`subout sql`."""

import sys
from pathlib import Path

import duckdb

from ..errors import SuboutError
from . import display, writing
from .database import open_database
from .flags import Values

_PRINTED_ROWS = 1000
_RECEIPTS = (["Count"], ["Success"])  # what DuckDB 2 answers to statements without a result
_RESULT = "__subout_result"


def _text(given: str) -> str:
    if given == "-":
        return sys.stdin.read()
    is_script = given.lower().endswith(".sql") and (" " not in given or Path(given).is_file())
    return Path(given).read_text("utf-8-sig") if is_script else given


def _keep_result(con: duckdb.DuckDBPyConnection, statement: duckdb.Statement) -> bool:
    """Run a statement. True if it has a result, which is then in a table."""
    relation = con.sql(statement)
    if relation is None:
        return False
    if statement.type == duckdb.StatementType.EXPLAIN:
        print(*(plan for _, plan in relation.fetchall()), sep="\n")
        return False
    if statement.type != duckdb.StatementType.SELECT and relation.columns in _RECEIPTS:
        relation.fetchall()
        return False
    con.register("__subout_relation", relation)
    con.execute(f"CREATE OR REPLACE TEMP TABLE {_RESULT} AS FROM __subout_relation")
    con.unregister("__subout_relation")
    return True


def run(values: Values) -> None:
    text, output, top = _text(values["sql"]), values["output"], values["top"]
    if output:
        writing.check_output(output, values["overwrite"])
    catalog = values["catalog"] or "subout"
    with open_database(values["database"], bool(values["read_only"]), catalog) as con:
        results = 0
        for statement in con.extract_statements(text):
            if _keep_result(con, statement):
                results += 1
                if not output:
                    print(end="\n" * (results > 1))
                    display.print_table(con, _RESULT, top or _PRINTED_ROWS)
        if output and not results:
            raise SuboutError("the SQL ran, but gave no result for --output to write")
        if output:
            writing.write_file(con, f"(FROM {_RESULT} LIMIT {top})" if top else _RESULT, output)
