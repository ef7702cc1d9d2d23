"""Ranks, subspaces and `explain`."""

import generate
import pytest
from support import column, load, one, refused, rows


def test_far_rows_come_first_and_ranks_follow_scores(con):
    load(con, "t", generate.blobs(3000))
    con.execute("CREATE TABLE o AS FROM subout.outliers('t', 'id')")
    assert column(con, "SELECT id FROM o WHERE outlier_rank <= 3 AND is_outlier ORDER BY 1") == [
        0,
        1,
        2,
    ]
    broken = """
        SELECT id FROM o QUALIFY outlier_rank != rank() OVER (ORDER BY outlier_score DESC)
            OR abs(outlier_percentile - 100 * cume_dist() OVER (ORDER BY outlier_score)) > 1e-6
            OR NOT isfinite(outlier_score) OR len(subspace) = 0
            OR (reason IS NULL AND (is_outlier OR outlier_rank <= 150))
    """
    assert column(con, broken) == []


def test_rows_hidden_in_two_columns_are_found_and_those_are_named(con):
    load(con, "t", generate.hidden())
    found = rows(con, "FROM subout.outliers('t', 'id') WHERE outlier_rank <= 2 ORDER BY id")
    assert [(r["id"], sorted(r["subspace"])) for r in found] == [(0, ["b", "e"]), (1, ["b", "e"])]
    assert all(row["is_outlier"] for row in found)


def test_a_row_can_fit_a_cluster_and_still_rank_first(con):
    load(con, "t", generate.blobs(300))
    con.execute("DELETE FROM t WHERE id < 3; UPDATE t SET c = 900 WHERE id = 9")
    call = "('t', 'id', scale := 'none', eps := 3, min_pts := 5, max_dims := 2)"
    top = one(con, f"FROM subout.outliers{call} WHERE outlier_rank = 1")
    (cluster,) = column(con, f"SELECT cluster_id FROM subout.memberships{call} WHERE id = 9")
    assert (top["id"], top["is_outlier"], top["subspace"][0]) == (9, False, "c")
    assert top["reason"].startswith("c 900") and cluster


def test_explain_lists_every_feature_of_the_top_rows(con):
    table = generate.hidden()
    load(con, "t", table)
    found = rows(con, "FROM subout.explain('t', 'id', top := 2) ORDER BY id, contribution DESC")
    assert [row["id"] for row in found] == [0] * 8 + [1] * 8
    assert all(float(row["value"]) == table[row["feature"]][row["id"]] for row in found)
    assert found[0]["feature"] in "be" and sum(r["contribution"] for r in found) == pytest.approx(2)
    assert abs(float(found[0]["expected"]) - float(found[0]["value"])) > 15
    assert len(rows(con, "FROM subout.explain('t', 'id')")) == 800


def test_explain_takes_keys(con):
    load(con, "t", generate.shop(100))
    query = "SELECT DISTINCT id FROM subout.explain('t', {}, keys := {}) ORDER BY id"
    assert column(con, query.format("'id'", "[40, 7]")) == [7, 40]
    (kind,) = column(con, "SELECT kind FROM t WHERE id = 7")
    assert column(con, query.format("['kind', 'id']", f"[{{'id': 7, 'kind': '{kind}'}}]")) == [7]
    refused(con, query.format("'id'", "[999]"), "no row", "999")
    refused(con, "FROM subout.explain('t', keys := [1])", "keys needs id")
    refused(con, "FROM subout.explain('t', 'id', top := 0)", "top", "at least 1")


def test_explain_takes_enum_keys(con):
    con.execute("""
        CREATE TABLE t AS SELECT ['x', 'y', 'z'][i + 1]::ENUM('x', 'y', 'z') AS k, i AS a, -i AS b
        FROM range(3) r(i)
    """)
    assert column(con, "SELECT DISTINCT k FROM subout.explain('t', 'k', keys := ['y'])") == ["y"]
