"""`known`: confirmed and cleared cases steer the ranking."""

import generate
import numpy as np
import pytest
from support import column, load, one, rows

STEERED = "subout.outliers('t', 'id', known := 'verdict')"


@pytest.fixture
def con(con):
    """Rows 0 to 9 are odd in a, and 10 to 19 odder in d. Three of each have a verdict."""
    values = np.random.default_rng(0).normal(0, 1, (800, 4))
    values[:20] *= 0.3
    values[:10, 0] += 5
    values[10:20, 3] += 9
    verdict = [True] * 3 + [None] * 7 + [False] * 3 + [None] * 787
    load(con, "t", generate.columns(values) | {"verdict": verdict})
    return con


def test_rows_like_confirmed_cases_rise_and_rows_like_cleared_ones_fall(con):
    found = rows(con, f"FROM {STEERED} ORDER BY id")
    like_confirmed, like_cleared = found[3:10], found[13:20]
    assert all(row["outlier_rank"] <= 10 and "moved up" in row["reason"] for row in like_confirmed)
    assert all(row["outlier_score"] < row["unsteered_score"] for row in like_cleared)
    assert all("moved down" in row["reason"] for row in like_cleared)
    plain = "SELECT outlier_score FROM subout.outliers('t', 'id', exclude := 'verdict') ORDER BY id"
    assert [row["unsteered_score"] for row in found] == column(con, plain)


def test_the_column_is_no_feature_and_without_cases_moves_nothing(con):
    assert one(con, "FROM subout.summary('t', 'id', known := 'VERDICT')")["features"] == [*"abcd"]
    con.execute("UPDATE t SET verdict = NULL")
    assert column(con, f"SELECT count(*) FROM {STEERED} WHERE outlier_score = unsteered_score") == [
        800
    ]


@pytest.mark.parametrize("verdict", ["true", "false", "id > 0"])
def test_a_verdict_on_every_row_leaves_scores_finite(con, verdict):
    con.execute(f"UPDATE t SET verdict = {verdict}")
    assert column(con, f"SELECT count(*) FROM {STEERED} WHERE isfinite(outlier_score)") == [800]


def test_the_verdict_follows_the_steered_score(con):
    found = rows(con, f"FROM {STEERED} ORDER BY id")
    assert all(row["is_outlier"] for row in found[:10])
    assert not any(row["is_outlier"] for row in found[10:13])
    assert sum(row["is_outlier"] for row in found[20:]) <= 0.02 * 780
    assert min(row["outlier_score"] for row in found) >= 0


def test_a_blank_resembles_no_case(con):
    con.execute("""
        UPDATE t SET a = NULL WHERE id % 10 = 3 AND id > 20;
        UPDATE t SET a = NULL, b = NULL, c = NULL, d = NULL, verdict = true WHERE id = 30
    """)
    found = rows(con, f"FROM {STEERED} ORDER BY id")
    assert not any(row["is_outlier"] for row in found[23::10])
    assert found[30]["reason"] == "no values to judge: every feature is missing"


def test_a_model_keeps_what_was_learnt(con):
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id', known := 'verdict')")
    con.execute("CREATE VIEW later AS SELECT * EXCLUDE (verdict) FROM t")
    query = "SELECT outlier_score, unsteered_score FROM {} ORDER BY id"
    expected = rows(con, query.format(STEERED))
    assert rows(con, query.format("subout.score('m', 'later', 'id')")) == expected


def test_one_remote_case_does_not_flag_the_edge_of_the_bulk(con):
    rng = np.random.default_rng(0)
    amount = np.append(np.where(rng.random(5000) < 0.8, 10, rng.uniform(10, 30, 5000)), 500)
    load(con, "t", {"id": np.arange(5001), "amount": amount, "verdict": [None] * 5000 + [True]})
    assert column(con, f"SELECT id FROM {STEERED} WHERE is_outlier") == [5000]
