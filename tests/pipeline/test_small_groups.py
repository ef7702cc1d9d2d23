"""Many small groups are mined a stack at a time."""

import numpy as np
import pytest
from support import column, load, one, rows

from duckdb_subout.pipeline import small_groups
from duckdb_subout.runtime import tasks

GROUPS, BY = 40, ", partition_by := 'shop'"
RESULT = "id, is_outlier, is_clustered, outlier_score, subspace"


def shops(seed=0):
    """Each has its own unit, and two kinds of sale. One is too small, and one too large."""
    rng = np.random.default_rng(seed)
    sizes = [5, 200, *rng.integers(small_groups.MIN_ROWS, small_groups.SMALL + 1, GROUPS - 2)]
    shop = rng.permutation(np.arange(GROUPS).repeat(sizes))
    n, is_big = len(shop), rng.random(len(shop)) < 0.5
    return {
        "id": np.arange(n),
        "shop": shop,
        "price": (rng.normal(10 + 40 * is_big, 1) * 10.0 ** (shop % 4)).round(2),
        "weight": rng.normal(5 + 20 * is_big, 0.5).round(1),
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(20, 70, n)),
        "is_card": rng.integers(0, 2, n),
        "till": rng.choice(["a", "b", "c", None], n, p=[0.5, 0.4, 0.05, 0.05]),
    }


@pytest.fixture
def con(con, monkeypatch):
    monkeypatch.setattr(small_groups, "MANY", GROUPS // 2)
    load(con, "t", shops())
    return con


def result(con, call, columns=RESULT):
    return rows(con, f"SELECT {columns} FROM subout.{call} ORDER BY ALL")


def test_scores_and_clusters_are_much_as_one_by_one(con, monkeypatch):
    stacked = result(con, f"outliers('t', 'id'{BY})")
    monkeypatch.setattr(small_groups, "MANY", 10 * GROUPS)
    alone = result(con, f"outliers('t', 'id'{BY})")
    assert stacked != alone
    a, b = (np.array([row["outlier_score"] for row in own], float) for own in (stacked, alone))
    assert np.array_equal(np.isnan(a), np.isnan(b))
    assert np.corrcoef(a[a == a], b[b == b])[0, 1] > 0.85
    agree = [x["is_clustered"] == y["is_clustered"] for x, y in zip(stacked, alone, strict=True)]
    assert np.mean(agree) > 0.9


def test_a_value_that_is_wrong_for_its_group_comes_first_with_true_counts(con):
    (wrong,) = column(con, "SELECT min(id) FROM t WHERE shop = 4")
    con.execute(f"UPDATE t SET price = 5000 WHERE id = {wrong}")  # as the shops with hundreds have
    found = one(con, f"FROM subout.outliers('t', 'id'{BY}) WHERE outlier_rank = 1")
    (size,) = column(con, "SELECT count(*) FROM t WHERE shop = 4")
    assert (found["id"], found["is_outlier"], found["subspace"][0]) == (wrong, True, "price")
    assert found["reason"].startswith("price 5,000")
    assert f"1 of {size} rows has that or more" in found["reason"]
    explained = result(con, f"explain('t', 'id', top := 1{BY})", "contribution, feature")
    assert explained[-1]["feature"] == "price"


def test_rows_that_share_a_placeholder_are_not_flagged_for_it(con):
    con.execute(
        "UPDATE t SET age = -999 WHERE id IN (SELECT id FROM t WHERE shop = 7 ORDER BY id LIMIT 4)"
    )
    (held,) = column(con, "SELECT count(*) FROM t WHERE age = -999")
    found = rows(
        con, f"FROM subout.outliers('t', 'id'{BY}) SEMI JOIN (FROM t WHERE age < 0) USING (id)"
    )
    assert len(found) == held > 2 and not any(row["is_outlier"] for row in found)


def test_no_result_depends_on_order_names_or_batches(con, monkeypatch):
    before = result(con, f"outliers('t', 'id'{BY})", "id, is_clustered, outlier_score")
    con.execute("""
        CREATE TABLE u AS SELECT till AS a, weight AS b, -shop AS shop, price AS z, age, is_card, id
        FROM t ORDER BY hash(id)
    """)
    monkeypatch.setattr(tasks, "CHUNK_VALUES", 1000)
    assert result(con, f"outliers('u', 'id'{BY})", "id, is_clustered, outlier_score") == before


def test_clusters_are_those_that_outliers_and_score_go_by(con):
    con.execute(f"""
        CREATE TABLE m AS FROM subout.memberships('t', 'id'{BY});
        CREATE TABLE model AS FROM subout.fit('t', 'id'{BY})
    """)
    clustered = column(con, f"SELECT id FROM subout.outliers('t', 'id'{BY}) WHERE is_clustered")
    assert sorted(clustered) == column(con, "SELECT DISTINCT id FROM m ORDER BY id")
    assert column(con, "SELECT min(n) FROM (SELECT count(*) n FROM m GROUP BY cluster_id)") >= [5]
    assert column(con, "SELECT mode(list_sort(subspace)) FROM m") == [["price", "weight"]]
    placed = "SELECT id, cluster_id FROM subout.score('model', 't', 'id') WHERE is_clustered"
    primary = "SELECT id, cluster_id FROM m WHERE is_primary"
    assert rows(con, f"{placed} ORDER BY id") == rows(con, f"{primary} ORDER BY id")


def test_a_stored_model_repeats_the_run_in_any_batch(con):
    con.execute(f"CREATE TABLE model AS FROM subout.fit('t', 'id'{BY})")
    fitted = result(con, f"outliers('t', 'id'{BY})")
    assert result(con, "score('model', 't', 'id')") == fitted
    con.execute("CREATE TABLE few AS FROM t WHERE id % 50 = 0")
    assert result(con, "score('model', 'few', 'id')") == fitted[::50]
    con.execute("UPDATE few SET till = 'new', shop = if(id = 0, 99, 4), price = 1e6")
    stranger, *others = result(con, "score('model', 'few', 'id')", "id, is_outlier, reason")
    assert stranger["is_outlier"] is None
    assert all(row["is_outlier"] and "none of" in row["reason"] for row in others)


@pytest.mark.parametrize(
    "columns",
    [
        "till",
        "is_card",
        "age, NULL::DOUBLE AS z",
        "if(shop % 2, price, NULL) AS a, shop % 3 AS b",
        "'inf'::DOUBLE * (id % 9 = 0)::INT AS a, price",
        "TIME '23:00' + to_minutes(id % 150) AS a",
        "DATE '2026-01-01' + (id % 90)::INT AS day, 'u' || (id // 2 + id % 7) AS code, weight",
    ],
)
def test_awkward_columns_get_finite_scores(con, columns):
    con.execute(f"CREATE TABLE u AS SELECT id, shop, {columns} FROM t")
    scores = column(con, f"SELECT outlier_score FROM subout.outliers('u', 'id'{BY})")
    known = [score for score in scores if score is not None]
    assert len(known) > 0.8 * len(scores) and np.isfinite(known).all()


def test_known_cases_and_histories_work_among_them(con):
    con.execute("CREATE TABLE u AS SELECT *, if(id = 9, true, NULL) AS fraud, id % 5 AS who FROM t")
    found = one(con, f"FROM subout.outliers('u', 'id', known := 'fraud'{BY}) WHERE id = 9")
    assert found["outlier_score"] > found["unsteered_score"]
    entities = rows(
        con, f"FROM subout.entities('u', 'id', entity := 'who', exclude := 'fraud'{BY})"
    )
    assert min(entities, key=lambda row: row["outlier_rank"] or 9)["reason"]
