"""Results do not depend on how threads meet."""

from functools import cached_property

import generate
import pytest
from support import load, rows

QUERIES = [
    "FROM subout.outliers('t', 'id')",
    "FROM subout.cells('t', 'id')",
    "FROM subout.clusters('t', 'id')",
    "FROM subout.explain('t', 'id', keys := [0, 1])",
    "WITH m AS (FROM subout.fit('t', 'id')) FROM subout.score('m', 't', 'id')",
]


@pytest.mark.parametrize("query", QUERIES)
def test_a_cached_property_may_be_worked_out_twice(con, monkeypatch, query):
    """It has no lock, so two threads can each get an object of their own."""
    monkeypatch.setenv("SUBOUT_REUSE_MB", "0")
    load(con, "t", generate.dirty_orders(600)[0])
    expected, cache = rows(con, query + " ORDER BY ALL"), cached_property.__get__

    def anew(self, instance, owner=None):
        is_ours = type(instance).__module__.startswith("duckdb_subout.")
        return self.func(instance) if is_ours else cache(self, instance, owner)

    monkeypatch.setattr(cached_property, "__get__", anew)
    assert expected and rows(con, query + " ORDER BY ALL") == expected
