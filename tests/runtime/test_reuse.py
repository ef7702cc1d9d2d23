"""Several queries on the same data mine it once, and never see a stale answer."""

from collections import OrderedDict

import generate
import pytest
from support import load, rows

from duckdb_subout.clustering import exact, guided
from duckdb_subout.runtime import reuse


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.delenv("SUBOUT_REUSE_MB", raising=False)
    monkeypatch.setattr(reuse, "_entries", OrderedDict())


@pytest.mark.parametrize(
    ("module", "options"), [(guided, ""), (exact, ", eps := 0.1, min_pts := 5")]
)
def test_a_dashboard_pays_for_one_search(con, monkeypatch, module, options):
    calls, search = [], module.search
    monkeypatch.setattr(module, "search", lambda *given: calls.append(1) or search(*given))
    load(con, "t", generate.blobs(600))
    for function in ("outliers", "clusters", "memberships"):
        assert rows(con, f"FROM subout.{function}('t', 'id'{options})")
    assert len(calls) == 1


def test_a_change_of_data_or_options_is_never_missed(con, monkeypatch):
    load(con, "t", generate.blobs(600))
    answers = []
    for change, options in [
        ("SELECT 1", "eps := 0.1"),
        ("UPDATE t SET a = 45 WHERE id = 300", "eps := 0.1"),
        ("UPDATE t SET id = 599 - id", "eps := 0.1"),
        ("ALTER TABLE t RENAME c TO z", "eps := 0.1"),
        ("SELECT 1", "eps := 0.1, keep_redundant := true"),
        ("SELECT 1", "eps := 0.01"),
    ]:
        con.execute(change)
        query = f"FROM subout.memberships('t', 'id', min_pts := 5, {options}) ORDER BY ALL"
        answers.append(rows(con, query))
        with monkeypatch.context() as patch:
            patch.setenv("SUBOUT_REUSE_MB", "0")
            assert answers[-1] == rows(con, query)
        assert answers[-1] not in answers[:-1]


def test_what_is_remembered_is_bounded_and_failures_are_not(monkeypatch):
    monkeypatch.setenv("SUBOUT_REUSE_MB", "1")

    def ask(key, compute):
        return reuse.remembered((key,), compute, lambda _: 400_000)

    assert [ask(key, lambda: "old") for key in "abc"] == ["old"] * 3
    assert [ask(key, lambda: "new") for key in "cba"] == ["old", "old", "new"]
    with pytest.raises(ZeroDivisionError):
        ask("d", lambda: 1 / 0)
    assert ask("d", lambda: "fine") == "fine"
