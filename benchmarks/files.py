"""What reading a CSV file by its name costs, beside DuckDB's reader with the options spelt out."""

import tempfile
from functools import partial
from pathlib import Path

import common
import numpy as np

import duckdb_subout

TOP = "FROM subout.outliers('{}', 'id') ORDER BY outlier_rank LIMIT 100"
# name: how a number is written, the options to write with, and those that DuckDB needs to read it
SAVED = {
    "plain": ("{}", "", ""),
    "decimal commas": (
        "replace({}::TEXT, '.', ',')",
        ", DELIMITER ';'",
        ", decimal_separator = ','",
    ),
}


def measure(rows: int, width: int, name: str) -> list[str]:
    number, writing, reading = SAVED[name]
    with tempfile.TemporaryDirectory() as folder, duckdb_subout.connect() as con:
        con.execute("SET enable_progress_bar = false")
        values = np.random.default_rng(0).lognormal(4, 1, (rows, width)).round(2)
        con.register("t", common.as_table(values))
        path, columns = Path(folder, "t.csv"), number.format("COLUMNS('^x')")
        con.execute(f"COPY (SELECT id, {columns} FROM t) TO '{path}' (FORMAT csv{writing})")
        told = f"WITH told AS (FROM read_csv('{path}'{reading})) {TOP.format('told')}"
        con.execute(told).fetchall()
        peer, own = (
            common.seconds(lambda query=query: con.execute(query).fetchall())
            for query in (told, TOP.format(path))
        )
        command = common.seconds(partial(common.python, "-m", "duckdb_subout", "outliers", path))
    times = [f"{peer:.3f}", f"{own:.3f} ({own / peer:.1f})", f"{command:.2f}"]
    return [f"{name}, {rows:,} x {width}", *times]


def main() -> None:
    quick = common.parser(__doc__).parse_args().quick
    shapes = [(500, 4)] if quick else [(2000, 10), (2000, 500), (500_000, 10)]
    print(f"Seconds, and in brackets times as long as with read_csv. {common.machine()}.")
    header = ["file", "read_csv in a CTE", "by name", "command line"]
    common.show("CSV files", header, [measure(*s, name) for s in shapes for name in SAVED])


if __name__ == "__main__":
    main()
