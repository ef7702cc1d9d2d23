"""Every function and every way in, on many shapes of table, beside Isolation Forest.

All runs use no parameters. A figure in brackets is Isolation Forest's time divided by subout's, so
above 1 subout is faster. The forest's time covers fetching the same rows, fitting and scoring.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import common
import duckdb
import forest
import generators
import pyarrow as pa
import sqlalchemy

import duckdb_subout

OBJECTS = 500  # values of the column `part`: the objects of the meta universe
SHAPES = [
    ("small, narrow", generators.numbers, 2000, 5),
    ("small, wide", generators.numbers, 2000, 200),
    ("large, narrow", generators.numbers, 500_000, 5),
    ("large, wide", generators.numbers, 50_000, 100),
    ("categories", generators.categories, 100_000, 12),
    ("NULLs", generators.nulls, 100_000, 12),
    ("skew", generators.skew, 100_000, 12),
    ("duplicates", generators.duplicates, 100_000, 12),
]
CALLS = {
    "outliers": "'t', 'id'",
    "cells": "'t', 'id'",
    "memberships": "'t', 'id'",
    "clusters": "'t', 'id'",
    "summary": "'t', 'id'",
    "quality": "'labelled', 'id', 'part'",
    "explain": "'t', 'id'",
    "universe_outliers": "'objects', 'part', 'labelled', 'id'",
    "fit": "'t', 'id'",
    "score": "'model', 't', 'id'",
}
OUTLIERS = "SELECT * FROM subout.outliers('t', 'id')"


def fetch(con: duckdb.DuckDBPyConnection, query: str) -> Callable[[], pa.Table]:
    return lambda: con.sql(query).to_arrow_table()


def beside(peer: float, call: Callable[[], object]) -> str:
    own = common.seconds(call, patience=0.2)
    return f"{own:.3f} ({peer / own:.1f})"


def load(con: duckdb.DuckDBPyConnection, table: pa.Table) -> None:
    con.from_arrow(table).create("t")
    con.from_arrow(generators.objects(OBJECTS)).create("objects")
    con.execute(f"CREATE VIEW labelled AS SELECT *, id % {OBJECTS} AS part FROM t")
    con.execute("CREATE TABLE model AS FROM subout.fit('t', 'id')")
    fetch(con, OUTLIERS)()  # loads the kernels that this shape needs


def through_sqlalchemy(database: Path, peer: float) -> str:
    """As a dashboard asks: the top rows. Python objects for all rows would time SQLAlchemy."""
    engine = sqlalchemy.create_engine(f"duckdb:///{database}?plugin=subout")
    query = sqlalchemy.text(f"{OUTLIERS} ORDER BY outlier_rank LIMIT 100")
    with engine.connect() as connection:
        cell = beside(peer, lambda: connection.execute(query).fetchall())
    engine.dispose()
    return cell


def measure(table: pa.Table) -> tuple[list[str], list[str]]:
    """One table's cells: for each function in SQL, and for the other ways in."""
    with tempfile.TemporaryDirectory() as folder:
        database, file = Path(folder, "sweep.duckdb"), Path(folder, "t.parquet")
        with duckdb_subout.connect(str(database)) as con:
            load(con, table)
            con.table("t").write_parquet(str(file))
            peer = common.seconds(partial(forest.scores, con, "FROM t"))
            queries = [f"FROM subout.{name}({arguments})" for name, arguments in CALLS.items()]
            functions = [beside(peer, fetch(con, query)) for query in queries]
        script = common.seconds(partial(common.python, "-c", forest.program(file)))
        command = partial(common.python, "-m", "duckdb_subout", "outliers", file, "--id", "id")
        clients = [through_sqlalchemy(database, peer), f"{script:.3f}", beside(script, command)]
    return [f"{peer:.3f}", *functions], [f"{peer:.3f}", *clients]


def partitions(rows: int, groups: int) -> list[str]:
    with duckdb_subout.connect() as con:
        con.from_arrow(generators.grouped(rows, 8, groups)).create("t")
        peer = common.seconds(partial(forest.scores, con, "FROM t"))
        whole = common.seconds(fetch(con, "FROM subout.outliers('t', 'id', exclude := 'part')"))
        own = common.seconds(fetch(con, "FROM subout.outliers('t', 'id', partition_by := 'part')"))
    times = [f"{peer:.3f}", *(f"{taken:.3f} ({peer / taken:.2f})" for taken in (whole, own))]
    return [f"{groups:,} of {rows // groups:,} rows", *times, f"{own / whole:.1f}"]


def main() -> None:
    quick = common.parser(__doc__).parse_args().quick
    functions, clients, ratios = [], [], []
    for name, generate, rows, width in SHAPES[3 if quick else 0 :]:
        rows, width = (1000, min(width, 6)) if quick else (rows, width)
        in_sql, others = measure(generate(rows, width))
        functions.append([f"{name}, {rows:,} x {width}", *in_sql])
        ratios.append([float(in_sql[0]) / float(cell.split()[0]) for cell in in_sql[1:]])
        clients.append([functions[-1][0], *others])
    print(f"Seconds, and in brackets times as fast as Isolation Forest. {common.machine()}.")
    header = ["table", "Isolation Forest", *CALLS]
    common.show("Functions in SQL", header, functions + common.overall(ratios))
    header = ["table", "Isolation Forest", "SQLAlchemy", "forest as a script", "command line"]
    common.show("subout.outliers from other clients", header, clients)
    sizes = [(2000, 40), (2000, 4)] if quick else [(500_000, 10_000), (100_000, 500), (500_000, 4)]
    common.show(
        "Partitions of 8 columns, beside one forest for all rows",
        ["partitions", "Isolation Forest", "unpartitioned", "partitioned", "÷ unpartitioned"],
        [partitions(*size) for size in sizes],
    )


if __name__ == "__main__":
    main()
