"""`fit` and `score`."""

import json

import generate
import pytest
from support import column, load, one, python, refused, rows

from duckdb_subout.errors import MODEL_AS_TEXT

SHARED = "id, is_outlier, outlier_score, subspace"


@pytest.fixture
def con(con):
    load(con, "t", generate.shop(400))
    return con


def fit(con, options="", source="t"):
    con.execute(f"CREATE OR REPLACE TABLE m AS FROM subout.fit('{source}', 'id'{options})")


def scored(con, source="t", model="m"):
    return rows(con, f"FROM subout.score('{model}', '{source}', 'id') ORDER BY id")


@pytest.mark.parametrize("options", ["", ", eps := 0.03, min_pts := 5", ", partition_by := 'kind'"])
def test_scoring_the_fitted_rows_repeats_the_run(con, options):
    fit(con, options)
    found = scored(con)
    run = rows(con, f"FROM subout.outliers('t', 'id'{options}) ORDER BY id")
    for name in SHARED.split(", "):
        assert [row[name] for row in found] == [row[name] for row in run]
    percentiles = [row["outlier_percentile"] for row in run]
    assert [row["outlier_percentile"] for row in found] == pytest.approx(percentiles, abs=0.3)
    primary = f"SELECT id, cluster_id FROM subout.memberships('t', 'id'{options}) WHERE is_primary"
    assert {r["id"]: r["cluster_id"] for r in found if r["cluster_id"]} == dict(
        con.execute(primary).fetchall()
    )


def test_a_model_survives_parquet_and_a_new_process(con, tmp_path):
    fit(con, ", partition_by := 'kind'")
    con.execute(f"COPY (FROM m ORDER BY part DESC) TO '{tmp_path}/m.parquet'")
    con.execute(f"COPY t TO '{tmp_path}/t.parquet'")
    script = """
        import json, duckdb_subout
        query = "FROM subout.score('m.parquet', 't.parquet', 'id') ORDER BY id"
        with open("scores.json", "w") as file:
            json.dump(duckdb_subout.connect().execute(query).fetchall(), file)
    """
    expected = [list(row.values()) for row in scored(con)]
    python(script, cwd=tmp_path)
    assert json.loads((tmp_path / "scores.json").read_text()) == expected


def test_a_row_gets_the_same_answer_in_any_batch_and_column_order(con):
    fit(con)
    load(con, "later", generate.shop(7000, seed=1))
    con.execute("""
        CREATE VIEW few AS SELECT shelf::DOUBLE AS shelf, 1 AS extra, weight AS "WEIGHT", price,
            kind::ENUM('tea', 'cake', 'bread') AS kind, id FROM later WHERE id % 97 = 0;
        CREATE VIEW single AS FROM later WHERE id = 4321; CREATE VIEW none AS FROM later LIMIT 0
    """)
    everything = scored(con, "later")
    assert scored(con, "few") == everything[::97]
    assert scored(con, "single") == everything[4321:4322]
    assert scored(con, "none") == []


def test_unseen_categories_and_missing_values_are_listed(con):
    fit(con)
    con.execute("""
        CREATE TABLE later AS FROM t LIMIT 0;
        INSERT INTO later VALUES (1, 'soap', 100, 30, 3), (2, 'cake', 100, NULL, 3),
            (3, NULL, NULL, NULL, 3), (4, 'cake', 100, 30, 3), (5, 'cake', 1e9, 30, 3)
    """)
    unseen, blank, bare, usual, wild = scored(con, "later")
    assert (unseen["unseen_features"], unseen["is_outlier"]) == (["kind"], True)
    assert "soap" in unseen["reason"] and unseen["outlier_score"] > usual["outlier_score"]
    assert (blank["missing_features"], blank["is_outlier"]) == (["weight"], False)
    assert (bare["is_outlier"], bare["is_clustered"]) == (False, None)
    assert (usual["missing_features"], usual["unseen_features"]) == ([], [])
    assert (wild["outlier_percentile"], wild["subspace"][0]) == (100, "price")


def test_a_new_partition_gets_no_verdict(con):
    fit(con, ", partition_by := 'kind'")
    con.execute("UPDATE t SET kind = 'soap' WHERE id = 0")
    first, second = scored(con)[:2]
    assert first["is_outlier"] is None and "partition" in first["reason"]
    assert (first["outlier_score"], first["outlier_percentile"]) == (None, None)
    assert second["is_outlier"] is not None


def test_dates_are_left_out_unless_named(con):
    con.execute("CREATE VIEW dated AS SELECT *, DATE '2026-01-01' + id::INT % 30 AS day FROM t")
    fit(con, source="dated")
    assert "day" not in one(con, "FROM subout.summary(model := 'm')")["features"]
    fit(con, ", features := ['day', 'price']", "dated")
    assert one(con, "FROM subout.summary(model := 'm')")["features"] == ["day", "price"]


def test_summary_and_explain_take_a_model(con):
    fit(con)
    assert one(con, "FROM subout.summary(model := 'm')") == one(
        con, "FROM subout.summary('t', 'id')"
    )
    query = "FROM subout.explain('t', 'id', top := 3{}) ORDER BY id, feature"
    assert rows(con, query.format(", model := 'm'")) == rows(con, query.format(""))
    refused(con, query.format(", model := 'm', eps := 1"), "eps", "stored model")


def test_damaged_and_newer_models_are_refused(con):
    fit(con, ", partition_by := 'kind'")
    for damage, *words in [
        ("FROM m WHERE part != 1", "damaged"),
        ("FROM m WHERE part < (SELECT max(part) FROM m)", "damaged"),
        ("FROM m UNION ALL FROM m", "damaged"),
        ("SELECT * EXCLUDE (numbers) FROM m", "damaged"),
        ("SELECT * REPLACE (content[:-5] AS content) FROM m", "damaged"),
        ("SELECT * REPLACE (numbers::FLOAT[] AS numbers) FROM m", "damaged"),
        ("SELECT * REPLACE (NULL::DOUBLE[] AS numbers) FROM m", "damaged"),
        ("SELECT * REPLACE (format + 1 AS format) FROM m", "newer", "upgrade"),
        ("FROM m LIMIT 0", "empty"),
        ("FROM t", "subout.fit"),
    ]:
        refused(con, f"WITH bad AS ({damage}) FROM subout.score('bad', 't', 'id')", *words)


def test_sources_that_do_not_fit_the_model_are_refused(con):
    fit(con)
    for source, *words in [
        ("SELECT * EXCLUDE (price) FROM t", "'price'", "missing"),
        ("SELECT * REPLACE (current_date AS price) FROM t", "'price'", "cast"),
        ("SELECT * REPLACE ('dear' AS price) FROM t", "'price'", "'dear'"),
        ("SELECT * REPLACE (1 AS id) FROM t", "id = 1", "repeated"),
    ]:
        refused(con, f"WITH bad AS ({source}) FROM subout.score('m', 'bad', 'id')", *words)
    refused(con, "FROM subout.score('m', 't', 'id', meta := 't')", "no peer groups")


def test_a_new_object_is_placed_in_the_stored_peer_groups(con):
    for name, table in zip(("people", "payments"), generate.bank(), strict=True):
        load(con, name, table)
    con.execute("""
        CREATE TABLE m AS
        FROM subout.fit('payments', 'payment', meta := 'people', meta_id := 'person');
        INSERT INTO people VALUES (900, 'baker', 25), (901, 'pilot', 65), (902, 'clown', 99);
        CREATE TABLE later AS
        SELECT i AS payment, 900 + i AS person, 100 AS amount, 6 AS hour FROM range(4) r(i)
    """)
    query = "FROM subout.score('m', 'later', 'payment'{}) ORDER BY payment"
    baker, pilot, clown, stranger = rows(con, query.format(", meta := 'people'"))
    assert "baker" in baker["peer_group"] and not baker["is_outlier"]
    assert "pilot" in pilot["peer_group"] and pilot["is_outlier"]
    for row in (clown, stranger):
        assert (row["peer_cluster_id"], row["is_outlier"]) == (None, False)
    refused(con, query.format(""), "meta :=")
    scores = "SELECT outlier_score FROM subout.{} ORDER BY payment"
    con.execute("DELETE FROM people WHERE person >= 900")
    assert column(
        con, scores.format("score('m', 'payments', 'payment', meta := 'people')")
    ) == column(con, scores.format("universe_outliers('people', 'person', 'payments', 'payment')"))


def test_a_link_of_the_wrong_width_is_refused(con):
    for name, table in zip(("people", "payments"), generate.bank(90), strict=True):
        load(con, name, table)
    con.execute(
        "CREATE TABLE m AS FROM subout.fit('payments', meta := 'people', meta_id := 'person')"
    )
    query = "FROM subout.score('m', 'payments', meta := 'people', data_key := ['person', 'hour'])"
    refused(con, query, "data_key", "column")


def test_a_new_partition_is_not_explained_by_another(con):
    fit(con, ", partition_by := 'kind'")
    con.execute("UPDATE t SET kind = 'soap' WHERE id = 0")
    query = "SELECT count(expected) FROM subout.explain('t', 'id', model := 'm', keys := [{}])"
    assert [column(con, query.format(key)) for key in (0, 1)] == [[0], [3]]


def test_a_model_saved_as_csv_is_refused_with_the_way_to_recover_it(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit(con)
    con.execute(
        "COPY m TO 'model.csv'; CREATE VIEW v AS SELECT * REPLACE (numbers::TEXT AS numbers) FROM m"
    )
    for model in ("model.csv", "v"):
        refused(con, f"FROM subout.score('{model}', 't', 'id')", "CSV", "Parquet")
    con.execute(MODEL_AS_TEXT[MODEL_AS_TEXT.index("COPY") :])
    assert scored(con, model="model.parquet") == scored(con)
