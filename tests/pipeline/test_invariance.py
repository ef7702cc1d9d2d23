"""No result depends on row order, column order or the number of threads."""

import generate
import numpy as np
import pytest
from support import load, rows

GRID = generate.grid(0, 6000, 3, span=14, missing=0.02)
REPEATS = generate.columns(GRID + 30 * (np.arange(6000) % 3 == 0)[:, None])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        pytest.param(generate.shop(400), "", id="mixed"),
        pytest.param(generate.shop(400), ", eps := 0.05, min_pts := 5", id="exact"),
        pytest.param(generate.shop(400), ", partition_by := 'kind'", id="partitions"),
        pytest.param(generate.hidden(6000), "", id="sampled"),
        pytest.param(REPEATS, "", id="sampled duplicates"),
    ],
)
def test_order_and_threads_change_nothing(con, monkeypatch, table, options):
    monkeypatch.setenv("SUBOUT_REUSE_MB", "0")
    load(con, "t", table)
    con.execute(f"CREATE TABLE u AS SELECT {', '.join(reversed(table))} FROM t ORDER BY hash(id)")
    for function, key in (
        ("outliers", "id"),
        ("memberships", "id, cluster_id"),
        ("clusters", "ALL"),
    ):
        query = f"FROM subout.{function}('{{}}', 'id'{options}) ORDER BY {key}"
        con.execute("SET threads = 1")
        first = rows(con, query.format("t"))
        con.execute("SET threads = 4")
        second = rows(con, query.format("u"))
        assert first
        assert [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]][:2] == []
