"""A stored model applied to eight Parquet files of 20 columns, on one and two Dask workers.

Each worker is a process with one thread. The peer is the same function in SQL, on all cores.
"""

import tempfile
from functools import partial
from pathlib import Path

import common
import distributed
import generators
import pyarrow.parquet as pq

import duckdb_subout
from duckdb_subout.integrations.dask import cells_files, drift_files, score_files

FILES, WIDTH = 8, 20


def on_workers(count: int, folder: Path, files: list[Path]) -> list[float]:
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=count, **local) as cluster,
        cluster.get_client() as client,
    ):
        given = client, folder / "model.parquet"
        calls = [
            lambda own: score_files(*given, own, folder / "scores", "id", overwrite=True),
            lambda own: cells_files(*given, own, "id"),
            lambda own: drift_files(*given, own),
        ]
        for call in calls:
            call(files[:count])  # loads the kernels
        return [common.seconds(partial(call, files)) for call in calls]


def main() -> None:
    rows = 2000 if common.parser(__doc__).parse_args().quick else 250_000
    with tempfile.TemporaryDirectory() as name, duckdb_subout.connect() as con:
        files = [Path(name, f"part-{part}.parquet") for part in range(FILES)]
        for part, path in enumerate(files):
            pq.write_table(
                common.as_table(generators.planted(rows, WIDTH, part), part * rows), path
            )
        con.execute("CREATE TABLE model AS FROM subout.fit(?, 'id')", [str(files[0])])
        con.table("model").write_parquet(str(Path(name, "model.parquet")))
        con.read_parquet(list(map(str, files))).create_view("t")
        calls = [
            lambda: con.sql("FROM subout.score('model', 't', 'id')").write_parquet(f"{name}/all"),
            lambda: con.sql("FROM subout.cells('t', 'id', model := 'model')").fetchall(),
            lambda: con.sql("FROM subout.drift('model', 't')").fetchall(),
        ]
        times = [
            list(map(common.seconds, calls)),
            *(on_workers(n, Path(name), files) for n in (1, 2)),
        ]
    lines = [
        [function, *(f"{FILES * rows / taken:,.0f}" for taken in own), f"{own[1] / own[2]:.1f}"]
        for function, *own in zip(["score", "cells", "drift"], *times, strict=True)
    ]
    header = ["function", "in SQL", "one worker", "two workers", "two ÷ one"]
    common.show(f"Rows a second, of {FILES * rows:,} ({common.machine()})", header, lines)


if __name__ == "__main__":
    main()
