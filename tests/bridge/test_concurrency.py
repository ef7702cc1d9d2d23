"""Many threads and connections at once."""

import gc
from concurrent.futures import ThreadPoolExecutor

import duckdb
import generate
from support import load, rows

import duckdb_subout

QUERY = "FROM subout.outliers('t{}', 'id') ORDER BY id"


def test_threads_get_their_own_answers(con):
    for k in range(3):
        load(con, f"t{k}", generate.blobs(600 + k, seed=40 + k))

    def ask(k):
        with con.cursor() as cursor:
            return rows(cursor, QUERY.format(k % 3))

    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(ask, range(12)))
    assert [len(answer) for answer in found[:3]] == [600, 601, 602]
    assert found == [ask(k) for k in range(3)] * 4


def test_connections_register_at_once_and_outlive_the_one_that_did(tmp_path):
    path = str(tmp_path / "shared.duckdb")
    with duckdb.connect(path) as survivor:
        load(survivor, "t0", generate.blobs(90))

        def ask(_):
            with duckdb_subout.connect(path) as own:
                return rows(own, QUERY.format(0))

        with ThreadPoolExecutor(6) as pool:
            found = list(pool.map(ask, range(6)))
        gc.collect()
        assert len(found[0]) == 90
        assert found == [rows(survivor, QUERY.format(0))] * 6
