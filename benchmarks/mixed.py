"""The main functions on real tables of mixed columns, beside Isolation Forest.

Each table is timed as it is. The two with the most values are also drawn up to 500,000 rows, with
their fractions blurred by a thousandth. Entities and partitions are drawn at random, 50 rows each.
"""

from functools import partial
from pathlib import Path

import common
import forest
import generators
import pyarrow.parquet as pq

import duckdb_subout

CALLS = {
    "outliers": "outliers('t', 'id') ORDER BY outlier_rank LIMIT 100",
    "cells": "cells('t', 'id')",
    "findings": "findings('t', 'id')",
    "score": "score('model', 't', 'id') ORDER BY outlier_score DESC LIMIT 100",
    "drift": "drift('model', 't')",
    "entities": "entities('timed', 'id', entity := 'part', \"time\" := 'happened')",
}
PARTITIONS = "outliers('parted', 'id', partition_by := 'part') ORDER BY outlier_rank LIMIT 100"


def times(path: Path, rows: int | None, calls: list[str]) -> tuple[str, float, list[float]]:
    """The table's name and size, the forest's seconds, and those of each call."""
    with duckdb_subout.connect() as con:
        table = pq.read_table(path)
        table = table.drop_columns([name for name in table.column_names if name == "id"])
        if rows:
            table = generators.drawn(table, rows)
        con.register("rows", table)
        con.execute(f"""
            CREATE TABLE t AS SELECT row_number() OVER () AS id, * FROM rows;
            CREATE TABLE parted AS SELECT *, hash(id) % {len(table) // 50} AS part FROM t;
            CREATE TABLE timed AS
            SELECT *, DATE '2026-01-01' + (hash(id, 1) % 365)::INT AS happened FROM parted;
            CREATE TABLE model AS FROM subout.fit('t', 'id');
            CREATE VIEW few AS FROM timed LIMIT 2000
        """)
        con.execute(
            f"FROM subout.{CALLS['entities'].replace('timed', 'few')}"
        ).fetchall()  # loads kernels
        peer = common.seconds(partial(forest.scores, con, "FROM t"))
        own = [
            common.seconds(lambda call=call: con.sql(f"FROM subout.{call}").fetchall(), patience=2)
            for call in calls
        ]
    return "{}, {:,} x {}".format(path.stem, *table.shape), peer, own


def report(title: str, paths: list[Path], rows: int | None, calls: dict[str, str]) -> None:
    lines, ratios = [], []
    for path in paths:
        name, peer, own = times(path, rows, list(calls.values()))
        lines.append([name, f"{peer:.2f}", *(f"{taken:.2f} ({peer / taken:.2g})" for taken in own)])
        ratios.append([peer / taken for taken in own])
    common.show(title, ["table", "Isolation Forest", *calls], lines + common.overall(ratios))


def main() -> None:
    given = common.parser(__doc__, "tables/").parse_args()
    paths = common.data_sets(given.data / "tables")
    sizes = {path: (meta := pq.read_metadata(path)).num_rows * meta.num_columns for path in paths}
    print(f"Seconds, and in brackets times as fast as Isolation Forest. {common.machine()}.")
    report("As they are", paths[: 1 if given.quick else None], None, CALLS)
    largest, rows = sorted(paths, key=sizes.__getitem__)[-2:], 1000 if given.quick else 500_000
    report("Drawn up", largest, rows, CALLS | {"partitions": PARTITIONS})


if __name__ == "__main__":
    main()
