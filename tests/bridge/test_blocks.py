"""Rows go to Python in blocks, and each must get its own result back."""

import numpy as np
import pyarrow as pa
import pytest
from support import column

from duckdb_subout.bridge.streams import Stream
from duckdb_subout.runtime import blocks

RESULT = "id, outlier_score, is_clustered, subspace, if(outlier_score > 5, reason, NULL)"


@pytest.fixture
def con(con):
    """Its rows repeat every thousand, and one of those is far out."""
    con.execute("""
        CREATE TABLE long AS
        SELECT id, if(id % 1000 = 77, 90, sin(id % 1000)) AS a, id % 1000 % 13 AS b
        FROM range(200001) r(id);
        CREATE TABLE head AS FROM long LIMIT 1000;
        CREATE TABLE model AS FROM subout.fit('head', 'id')
    """)
    return con


def test_equal_rows_in_any_batch_get_equal_results(con):
    results = "count(DISTINCT (outlier_score, outlier_rank, is_clustered, subspace, reason))"
    query = f"SELECT {results} FROM subout.outliers('long', 'id') GROUP BY id % 1000"
    assert column(con, query) == [1] * 1000
    first = "SELECT DISTINCT id % 1000 FROM subout.outliers('long', 'id') WHERE outlier_rank = 1"
    assert column(con, first) == [77]


@pytest.mark.parametrize("kept", ["true", "hash(id) % 7 = 0"])
def test_a_long_stream_gives_each_row_its_own_result_once(con, kept):
    con.execute(f"CREATE VIEW some_rows AS FROM long WHERE {kept}")
    query = f"SELECT {RESULT} FROM subout.score('model', '{{}}', 'id')"
    results = {id: rest for id, *rest in con.execute(query.format("head")).fetchall()}
    ids = column(con, "SELECT id FROM some_rows ORDER BY id")
    expected = [(id, *results[id % 1000]) for id in ids]
    assert sorted(con.execute(query.format("some_rows")).fetchall()) == expected
    few = con.execute(query.format("some_rows") + " WHERE id % 1000 = 77 ORDER BY id").fetchall()
    assert few == [row for row in expected if row[0] % 1000 == 77]


def test_a_stream_reads_little_more_than_is_asked_for(con, monkeypatch):
    sent, send = [], Stream.send
    monkeypatch.setattr(Stream, "send", lambda *own: sent.append(len(own[1])) or send(*own))
    con.execute(
        "CREATE VIEW many AS SELECT id, sin(id) AS a, id % 13 AS b FROM range(2000000) r(id)"
    )
    assert column(con, "SELECT id FROM subout.score('model', 'many', 'id') LIMIT 2") == [0, 1]
    assert sum(sent) < 200_000


def test_a_stream_can_read_a_correlated_source(con):
    scored = (
        "WITH z AS (FROM head WHERE id % 3 = k) SELECT count(*) FROM subout.score('model', 'z')"
    )
    query = f"SELECT n FROM range(3) r(k), LATERAL ({scored}) s(n) ORDER BY k"
    assert column(con, query) == [334, 333, 333]


def test_a_stream_answers_each_row_once_and_a_block_at_a_time(monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 6)
    sizes = []

    def doubled(columns):
        sizes.append(len(columns["x"]))
        return pa.record_batch({"y": 2 * np.asarray(columns["x"])}).to_struct_array()

    def fetched(positions):
        return [[entry["y"] for entry in own] for own in stream.fetch(positions).to_pylist()]

    stream = Stream(doubled)
    batches = [pa.record_batch({"x": np.arange(k, k + 3)}).to_struct_array() for k in (0, 3, 6)]
    assert [stream.send(batch) for batch in batches] == [0, 3, 6]
    assert fetched(np.arange(4)) == [[0], [2], [4], [6]]
    assert fetched(np.arange(2, 9)) == [[], [], [8], [10], [12], [14], [16]]
    assert sizes == [6, 3]
