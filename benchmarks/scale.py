"""Start-up, growth with rows, and streaming through subout.score, beside Isolation Forest.

Each figure comes from a process of its own, which reads Parquet files of 20 DOUBLE columns. Peak
memory is that process's whole resident size. A full run writes 8 GB to the temporary folder.
"""

import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import common
import duckdb
import generators
import pyarrow.parquet as pq

WIDTH = 20
MB = 1e6
# Every result column is read, so that DuckDB cannot leave one out.
CONSUME = "SELECT count(COLUMNS(*)) FROM "


def write(folder: Path, count: int, rows: int) -> list[str]:
    paths = [str(folder / f"{rows}-{part}.parquet") for part in range(count)]
    for part, path in enumerate(paths):
        table = common.as_table(generators.planted(rows, WIDTH, part), part * rows)
        pq.write_table(table, path, 122_880, use_dictionary=False, compression="none")
    return paths


def peak() -> float:
    """In bytes. On Linux ru_maxrss starts from the parent's peak, so it is no use there."""
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def subout(call: str, files: list[str], small: str, model: str | None) -> tuple[float, float]:
    import duckdb_subout  # each process imports only what it measures

    con = duckdb_subout.connect()
    if model:
        con.read_parquet(model).create_view("model")
    con.read_parquet(small).create_view("t")
    con.execute(CONSUME + call).fetchall()  # loads the kernels
    con.read_parquet(files).create_view("t")
    return common.seconds(lambda: con.execute(CONSUME + call).fetchall()), peak()


def forest_at_once(files: list[str]) -> tuple[float, float]:
    import forest

    con = duckdb.connect()
    con.read_parquet(files).create_view("t")
    return common.seconds(partial(forest.scores, con, "FROM t")), peak()


def forest_by_file(files: list[str]) -> tuple[float, float]:
    import forest

    model = forest.fit(forest.matrix(pq.read_table(files[0])))
    start = time.perf_counter()
    for path in files:
        forest.score(model, forest.matrix(pq.read_table(path)))
    return time.perf_counter() - start, peak()


def start_up(small: str, cache: Path) -> None:
    import forest

    connect = "import duckdb_subout; con = duckdb_subout.connect()"
    query = f"{connect}; con.execute(\"FROM subout.outliers(?, 'id')\", [{small!r}]).fetchall()"
    peer = common.seconds(partial(common.python, "-c", forest.program(small)), patience=3)
    lines = [["Isolation Forest on 2,000 rows", f"{peer:.2f}", "1.00"]]
    for name, program, patience in (
        ("import and connect", connect, 3),
        ("first query on 2,000 rows, which compiles", query, 0),
        ("the same in a later process", query, 3),
    ):
        run = partial(common.python, "-c", program, NUMBA_CACHE_DIR=str(cache))
        taken = common.seconds(run, patience)
        lines.append([name, f"{taken:.2f}", f"{taken / peer:.2f}"])
    common.show("Start-up", ["whole process", "seconds", "÷ Isolation Forest"], lines)


def growth(files: list[str], rows: int, small: str) -> None:
    lines, first = [], None
    for count in (1, 10):
        own, held = common.call_alone(
            subout, "subout.outliers('t', 'id')", files[:count], small, None
        )
        peer, peer_held = common.call_alone(forest_at_once, files[:count])
        first, raw = first or own, count * rows * WIDTH * 8
        ours = f"{own:.2f}", f"{own / first:.1f}", f"{held / MB:,.0f}", f"{held / raw:.1f}"
        theirs = f"{peer:.2f}", f"{peer_held / MB:,.0f}", f"{peer / own:.1f}"
        lines.append([f"{count * rows:,}", *ours, *theirs])
    header = ["rows", "seconds", "÷ first row", "peak MB", "÷ raw data", "forest seconds"]
    common.show("subout.outliers", [*header, "forest MB", "times as fast"], lines)


def streaming(files: list[str], rows: int, small: str, model: Path) -> None:
    import duckdb_subout

    with duckdb_subout.connect() as con:
        con.sql("FROM subout.fit(?, 'id')", params=[files[0]]).write_parquet(str(model))
    peer, peer_held = common.call_alone(forest_by_file, files[:5])
    peer_rate = 5 * rows / peer
    lines = [
        ["Isolation Forest", f"{5 * rows:,}", f"{peer_rate:,.0f}", f"{peer_held / MB:,.0f}", "1.0"]
    ]
    for count in (5, 50):
        call = "subout.score('model', 't', 'id')"
        own, held = common.call_alone(subout, call, files[:count], small, str(model))
        rate = count * rows / own
        figures = (
            f"{count * rows:,}",
            f"{rate:,.0f}",
            f"{held / MB:,.0f}",
            f"{rate / peer_rate:.1f}",
        )
        lines.append(["subout.score", *figures])
    header = ["method", "rows", "rows a second", "peak MB", "times as fast"]
    common.show("Scoring by a fitted model", header, lines)


def main() -> None:
    rows = 2000 if common.parser(__doc__).parse_args().quick else 1_000_000
    print(f"{common.machine()}.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        [small] = write(folder, 1, 2000)
        start_up(small, folder / "kernels")
        files = write(folder, 50, rows)
        growth(files, rows, small)
        streaming(files, rows, small, folder / "model.parquet")


if __name__ == "__main__":
    main()
