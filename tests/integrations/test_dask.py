"""A real cluster of two worker processes on the loopback interface."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from support import eventually, rows

from duckdb_subout import SuboutError
from duckdb_subout.clustering import exact
from duckdb_subout.errors import Cancelled
from duckdb_subout.pipeline import small_groups
from duckdb_subout.runtime import tasks

distributed = pytest.importorskip("distributed")

import cloudpickle  # noqa: E402

from duckdb_subout.integrations.dask import cells_files, drift_files, score_files, use_dask  # noqa: E402

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import the tests

GIVEN = "scale := 'none', eps := 0.05, min_pts := 10, min_size := 30"
QUERIES = {
    "exact": f"FROM subout.memberships('t', 'id', exclude := 'shop', {GIVEN}) ORDER BY ALL",
    "partitions": "FROM subout.outliers('t', 'id', partition_by := 'shop') ORDER BY id",
    "peers": "FROM subout.universe_outliers('shops', 'shop', 't', 'id', meta_scale := 'none',"
    " meta_eps := 0.5, meta_min_pts := 2, meta_min_size := 2) ORDER BY id",
}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, env={"SUBOUT_REUSE_MB": "0"}, **options) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


@pytest.fixture(autouse=True)
def tables(con, monkeypatch):
    monkeypatch.setenv("SUBOUT_REUSE_MB", "0")
    monkeypatch.setattr(exact, "_TASK_WORK", 200_000)  # several tasks a level on a small table
    random, n = np.random.default_rng(0), 3000
    values = random.random((6, n))
    values[:4, :1000] = random.normal(0.3, 0.01, (4, 1000))
    values[3:, 1000:2000] = random.normal(0.7, 0.01, (3, 1000))
    columns = {"id": np.arange(n), "shop": np.arange(n) % 24}
    con.register("t", pa.table(columns | {f"x{j}": column for j, column in enumerate(values)}))
    con.execute(
        "CREATE TABLE shops AS SELECT i AS shop, i // 2 + i / 100 AS a, i // 2 - i / 100 AS b"
        " FROM range(24) r(i)"
    )


def loans(client):
    held = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for names in held.values() for name in names if name.startswith("subout")]


class Recorder(distributed.WorkerPlugin):
    """Counts the tasks that start. With a `victim` file, the worker that removes it is killed."""

    name = "recorder"

    def __init__(self, victim=None):
        self.victim, self.started = victim, 0

    def transition(self, key, start, finish, **kwargs):
        self.started += finish == "executing"
        if self.victim and finish == "memory":  # it dies with a result that nobody has fetched
            try:
                self.victim.unlink()
            except FileNotFoundError:
                return
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))


def started(client):
    return sum(client.run(lambda dask_worker: dask_worker.plugins["recorder"].started).values())


@pytest.mark.parametrize("name", QUERIES)
def test_results_equal_the_local_ones(con, client, name):
    local = con.execute(QUERIES[name]).fetchall()
    client.register_plugin(Recorder())
    with use_dask(client):
        assert con.execute(QUERIES[name]).fetchall() == local != []
        eventually(lambda: not loans(client))
    assert started(client) > 1
    assert tasks.workers() is None


def test_blocks_may_end_in_the_order_in_which_they_began(client):
    first, second = use_dask(client), use_dask(client)
    first.__enter__()
    second.__enter__()
    latest = tasks.workers()
    first.__exit__(None, None, None)
    assert tasks.workers() is latest is not None
    second.__exit__(None, None, None)
    assert tasks.workers() is None


class Counted:
    """Leaves a file each time that a process unpickles it."""

    def __init__(self, folder):
        self.folder = folder

    def __setstate__(self, state):
        self.__dict__.update(state)
        (self.folder / f"{os.getpid()}-{os.urandom(8).hex()}").touch()


def test_shared_data_reaches_each_worker_once(client, tmp_path):
    shared = Counted(tmp_path)
    with use_dask(client):
        for _ in range(3):
            assert tasks.workers()(lambda _, i: i * i, shared, range(6)) == [0, 1, 4, 9, 16, 25]
    arrivals = [int(path.name.partition("-")[0]) for path in tmp_path.iterdir()]
    assert sorted(arrivals) == sorted(client.run(os.getpid).values())
    assert not loans(client)


def spin(folder, item):
    (folder / f"started-{item}").touch()
    try:
        eventually(tasks.checkpoint)
    except Cancelled:
        (folder / f"stopped-{item}").touch()


def test_cancelling_stops_running_tasks_and_drops_waiting_ones(client, tmp_path):
    def cancel():
        eventually(lambda: len(list(tmp_path.glob("started-*"))) == 2)
        control.cancel()

    with use_dask(client):
        control = tasks.Control(1, tasks.workers())
        threading.Thread(target=cancel).start()
        with tasks.controlled(control), pytest.raises(Cancelled):
            tasks.spread(spin, tmp_path, range(20))
        eventually(lambda: len(list(tmp_path.glob("stopped-*"))) == 2)
        eventually(lambda: not any(client.processing().values()))
    assert len(list(tmp_path.glob("started-*"))) == 2


def test_leaving_the_block_ends_a_run_on_another_thread(client, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        with use_dask(client):
            run = pool.submit(tasks.workers(), spin, tmp_path, range(2))
            eventually(lambda: any(tmp_path.iterdir()))
        with pytest.raises(SuboutError, match="use_dask ended"):
            run.result()


def test_an_error_on_a_worker_keeps_its_message(con, client):
    def refuse(shared, item):
        raise SuboutError(f"item {item} is refused")

    with use_dask(client), pytest.raises(SuboutError, match="item 0 is refused"):
        tasks.workers()(refuse, None, range(4))
    with pytest.raises(SuboutError, match=r"distributed\.Client"), use_dask("127.0.0.1"):
        pass


@pytest.fixture
def files(con, tmp_path):
    """The table in four files with equal, awkward names."""
    paths = [tmp_path / "in" / f"it's {part}" / "rows [1].parquet" for part in range(4)]
    for part, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        con.sql(f"FROM t WHERE id % 4 = {part}").write_parquet(str(path))
    con.execute("CREATE TABLE model AS FROM subout.fit('t', 'id', exclude := 'shop')")
    con.table("model").write_parquet(str(tmp_path / "model.parquet"))
    return paths


def scored(con, folder):
    return con.read_parquet(str(folder / "**" / "*.parquet")).order("id").fetchall()


def test_files_are_scored_by_a_model_of_peer_groups(con, client, files, tmp_path):
    model = con.sql(
        "FROM subout.fit('t', 'id', meta := 'shops', meta_id := 'shop', meta_scale := 'none',"
        " meta_eps := 0.5, meta_min_pts := 2, meta_min_size := 2)"
    ).to_arrow_table()
    con.register("peers", model)
    con.table("shops").write_parquet(meta := str(tmp_path / "shops.parquet"))
    score_files(client, model, f"{tmp_path}/in/**/*.parquet", tmp_path / "out", "id", meta=meta)
    local = con.execute("FROM subout.score('peers', 't', 'id', meta := 'shops') ORDER BY id")
    assert local.fetchall() == scored(con, tmp_path / "out")


@pytest.mark.parametrize(
    ("fitted", "judged"),
    [("exclude := 'shop'", ""), ("partition_by := 'shop'", ", partition_by := 'shop'")],
)
def test_the_top_cells_of_files_are_those_of_one_table(con, client, files, fitted, judged):
    model = con.sql(f"FROM subout.fit('t', 'id', {fitted})").to_arrow_table()
    con.register("rules", model)
    con.execute("CREATE TABLE new AS SELECT * REPLACE (if(id % 97, x0, id) AS x0) FROM t")
    for part, path in enumerate(files):  # of which one is empty
        con.sql(f"FROM new WHERE id % 3 = {part}").write_parquet(str(path))
    call = f"subout.cells('new', 'id', top := 40, model := 'rules'{judged})"
    local = rows(con, f"FROM {call} ORDER BY cell_rank")
    assert len(local) == 40 and local[0]["is_suspect"]
    assert cells_files(client, model, files, "id", top=40).to_pylist() == local
    with pytest.raises(SuboutError, match=r"rows \[1\]\.parquet.*no column 'key'"):
        cells_files(client, model, files, "key")


def test_many_small_groups_are_mined_on_the_workers(con, client, monkeypatch):
    monkeypatch.setattr(small_groups, "MANY", 2)
    monkeypatch.setattr(tasks, "CHUNK_VALUES", 8000)
    query = "FROM subout.outliers('u', 'id', partition_by := 'till') ORDER BY id"
    con.execute("CREATE TABLE u AS SELECT *, id % 60 AS till FROM t")
    with use_dask(client):
        remote = rows(con, query)
    assert remote == rows(con, query)


def test_files_are_one_load_for_drift(con, client, files, tmp_path):
    model, pattern = tmp_path / "model.parquet", f"{tmp_path}/in/**/*.parquet"
    assert not any(drift_files(client, model, pattern)["has_drifted"].to_pylist())
    con.sql("SELECT * EXCLUDE (x1) FROM t").write_parquet(f"{tmp_path}/in/more.parquet")
    found = drift_files(client, model, pattern).to_pylist()
    assert found == rows(con, f"FROM subout.drift('model', '{pattern}')")
    assert [(own["feature"], own["kind"]) for own in found if own["has_drifted"]] == [
        ("x1", "blanks")
    ]
    with pytest.raises(SuboutError, match="no column 'nope'"):
        drift_files(client, model, pattern, exclude="nope")


def test_a_csv_file_is_read_as_sql_reads_it(con, client, files, tmp_path):
    con.execute(f"""
        COPY (SELECT * REPLACE (replace(x0::TEXT, '.', ',') || ' €' AS x0) FROM t)
        TO '{tmp_path}/t.csv' (DELIMITER ';')
    """)
    found = score_files(
        client, tmp_path / "model.parquet", tmp_path / "t.csv", tmp_path / "out", "id"
    )
    assert found == {tmp_path / "out" / "t.csv.parquet": 3000}
    local = con.execute("FROM subout.score('model', 't', 'id') ORDER BY id").fetchall()
    assert scored(con, tmp_path / "out") == local


def test_a_model_that_follows_time_is_refused(con, client, files, tmp_path):
    con.execute("CREATE VIEW dated AS SELECT *, DATE '2026-01-01' + id::INT AS day FROM t")
    model = con.sql("FROM subout.fit('dated', 'id', \"time\" := 'day')").to_arrow_table()
    with pytest.raises(SuboutError, match="follows time"):
        score_files(client, model, files, tmp_path / "out")


def test_scoring_replaces_nothing_unasked(client, files, tmp_path):
    model, out = tmp_path / "model.parquet", tmp_path / "out"
    with pytest.raises(SuboutError, match="one of the files to score"):
        score_files(client, model, files, tmp_path / "in", overwrite=True)
    with pytest.raises(SuboutError, match="nothing matches"):
        score_files(client, model, tmp_path / "*.missing", out)
    [result] = score_files(client, model, files[:1], out)
    with pytest.raises(SuboutError, match="overwrite=True"):
        score_files(client, model, files[:1], out)
    before = result.read_bytes()
    duckdb.sql("SELECT 1 AS id").write_parquet(str(files[0]))
    with pytest.raises(SuboutError, match=r"rows \[1\]\.parquet.*no column 'x0'"):
        score_files(client, model, files[:1], out, overwrite=True)
    assert list(out.iterdir()) == [result]
    assert result.read_bytes() == before


@pytest.fixture
def victim(client, tmp_path):
    """One worker is killed when it has finished its first task."""
    (path := tmp_path / "victim").touch()
    before = set(client.run(os.getpid).values())
    client.register_plugin(Recorder(path))
    yield
    assert not path.exists()
    client.wait_for_workers(2)
    assert len(before & set(client.run(os.getpid).values())) == 1


def test_exact_search_survives_a_killed_worker(con, client, victim):
    with use_dask(client):
        remote = con.execute(QUERIES["exact"]).fetchall()
    assert remote == con.execute(QUERIES["exact"]).fetchall() != []


def test_scoring_survives_a_killed_worker(con, client, files, victim, tmp_path):
    out = tmp_path / "out"
    rows = score_files(client, tmp_path / "model.parquet", files, out, "id")
    assert rows == {out / path.parent.name / path.name: 750 for path in files}
    assert {path for path in out.rglob("*") if path.is_file()} == set(rows)
    local = con.execute("FROM subout.score('model', 't', 'id') ORDER BY id").fetchall()
    assert scored(con, out) == local
