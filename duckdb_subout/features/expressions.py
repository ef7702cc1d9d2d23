"""SQL expressions over Arrow columns, worked out by a database of the process's own."""

from functools import cache

import duckdb
import pyarrow as pa

from ..runtime import tasks


@cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "enable_external_access": False})


def evaluate(table: pa.Table, expressions: list[str], rows_a_task: int) -> list[pa.Array]:
    """A column for each, with a value for each row."""

    def part(start: int) -> pa.Table:
        fields = ", ".join(f"{own} AS __subout_{k}" for k, own in enumerate(expressions))
        with _database().cursor() as con:
            con.register("cells", table.slice(start, rows_a_task))
            return con.sql(f"SELECT {fields} FROM cells").to_arrow_table()

    parts = tasks.each(part, range(0, max(len(table), 1), rows_a_task))
    return [column.combine_chunks() for column in pa.concat_tables(parts).columns]
