"""Every kind of column."""

import math

import generate
import pytest
from generate import CATEGORIES, NUMBERS
from support import column, load, one, python, refused, rows

LEFT_OUT = {
    "same": ("7", "constant"),
    "nothing": ("NULL::DOUBLE", "NULL"),
    "note": ("'a note on ' || md5(id::TEXT)", "free text"),
    "serial": ("id + 1000", "identifier"),
    "token": ("md5(id::TEXT)::UUID", "identifier"),
    "bytes": ("'x'::BLOB", "type"),
    "record": ("{'x': n}", "type"),
    "ragged": ("range(1 + id % 3)", "type"),
}


@pytest.fixture
def con(con):
    con.execute("""
        CREATE TABLE base AS
        SELECT i AS id, if(i = 0, 5000, 100 + 100 * (i % 3) + i % 11)::INT AS n,
               50 * (i % 3) + i % 7 AS other
        FROM range(150) r(i)
    """)
    return con


def make(con, **columns):
    listed = ", ".join(f'{value} AS "{name}"' for name, value in columns.items())
    con.execute(f"CREATE OR REPLACE TABLE t AS SELECT id, other, {listed} FROM base")


def treatments(con, options=""):
    found = one(con, f"FROM subout.summary('t', 'id'{options})")["treatments"]
    return {entry["name"]: (entry["treatment"], entry["why"]) for entry in found}


def test_summary_says_how_each_column_was_treated(con):
    make(con, **NUMBERS, **CATEGORIES, **{name: value for name, (value, _) in LEFT_OUT.items()})
    found = treatments(con)
    assert {name: kind for name, (kind, _) in found.items()} == (
        dict.fromkeys([*NUMBERS, "other"], "number")
        | dict.fromkeys(CATEGORIES, "category")
        | dict.fromkeys([*LEFT_OUT, "id"], "left out")
    )
    assert all(why in found[name][1] for name, (_, why) in LEFT_OUT.items())


def test_each_kind_of_number_is_a_magnitude(con):
    make(con, **NUMBERS)
    for name in NUMBERS:
        query = f"FROM subout.outliers('t', 'id', features := ['{name}', 'other'])"
        top = one(con, query + " WHERE outlier_rank = 1")
        assert (top["id"], top["subspace"][0]) == (0, name)


@pytest.mark.parametrize("kind", ["FLOAT[3]", "DOUBLE[]", "INTEGER[]"])
def test_a_vector_gives_a_feature_per_element(con, kind):
    make(con, v=f"if(id = 9, NULL, [id % 5, id % 4, n])::{kind}")
    assert {"v[1]", "v[2]", "v[3]"} < treatments(con, ", exclude := ['v[2]']").keys()
    top = one(con, "FROM subout.outliers('t', 'id') WHERE outlier_rank = 1")
    assert (top["id"], top["subspace"][0]) == (0, "v[3]")


def test_a_column_in_features_is_used_or_the_call_fails(con):
    make(con, same="7", serial="id + 1000", bytes="'x'::BLOB")
    found = treatments(con, ", features := ['same', 'serial']")
    assert [found[name][0] for name in ("same", "serial")] == ["number", "number"]
    refused(con, "FROM subout.summary('t', 'id', features := ['other', 'bytes'])", "'bytes'")
    refused(
        con,
        "FROM subout.summary('t', 'id', exclude := 'other')",
        "too few usable features",
        "same (constant)",
    )


def test_blanks_make_no_outlier_and_infinity_does(con):
    load(con, "t", generate.blobs(300))
    con.execute("""
        DELETE FROM t WHERE id < 3;
        UPDATE t SET a = NULL WHERE id = 10; UPDATE t SET b = 'NaN' WHERE id = 11;
        UPDATE t SET a = NULL, b = 'NaN' WHERE id = 12;
        UPDATE t SET a = NULL, b = NULL, c = NULL WHERE id = 13;
        UPDATE t SET a = 'inf' WHERE id = 14; UPDATE t SET c = '-inf' WHERE id = 15
    """)
    found = {row["id"]: row for row in rows(con, "FROM subout.outliers('t', 'id')")}
    assert [found[k]["is_outlier"] for k in range(10, 16)] == [*[False] * 3, None, True, True]
    assert found[12]["is_clustered"] is None
    assert {found[14]["outlier_rank"], found[15]["outlier_rank"]} <= {1, 2}
    assert [found[13][name] for name in ("outlier_score", "outlier_rank")] == [None, None]
    assert "no values" in found.pop(13)["reason"]
    assert len(found) == 296 and all(math.isfinite(r["outlier_score"]) for r in found.values())
    assert max(row["outlier_percentile"] for row in found.values()) == 100


@pytest.mark.parametrize("value", ["n * 1e304", "n * 1e-300", "if(id % 2, 'inf', '-inf')::DOUBLE"])
def test_scores_stay_finite_at_the_ends_of_the_number_line(con, value):
    make(con, x=value)
    for scale in ("auto", "minmax", "none"):
        query = f"SELECT outlier_score FROM subout.outliers('t', 'id', scale := '{scale}')"
        assert sum(map(math.isfinite, column(con, query))) == 150


def test_the_automatic_scale_ignores_units(con):
    load(con, "t", generate.blobs(300))
    con.execute("CREATE VIEW v AS SELECT id, a * 1024 AS a, b / 64 AS b, c FROM t")
    query = "SELECT is_outlier, outlier_rank FROM subout.outliers('{}', 'id') ORDER BY id"
    assert rows(con, query.format("v")) == rows(con, query.format("t"))


def test_too_many_features_are_refused(con):
    make(con, v="range(id, id + 5000)")
    refused(con, "FROM subout.outliers('t', 'id')", "5,001 features", "limit")


def test_a_union_column_is_left_out():
    """In a process of its own, since Arrow aborts on a union with a validity bitmap."""
    script = """
        import duckdb_subout
        con = duckdb_subout.connect()
        con.execute('''
            CREATE TABLE t AS
            SELECT i % 7 AS a, i % 9 AS b, union_value(x := i) FROM range(90) r(i);
            CREATE TABLE m AS FROM subout.fit('t')
        ''')
        assert con.execute("SELECT features FROM subout.summary('t')").fetchall() == [(["a", "b"],)]
        print(len(con.execute("SELECT outlier_score FROM subout.score('m', 't')").fetchall()))
    """
    assert python(script).stdout.split()[-1] == "90"


def test_one_feature_is_enough(con):
    con.execute("CREATE TABLE m AS FROM subout.fit('base', 'id', features := 'n')")
    for call in ("outliers('base', 'id', exclude := 'other')", "score('m', 'base', 'id')"):
        top = one(con, f"FROM subout.{call} ORDER BY outlier_score DESC LIMIT 1")
        assert (top["id"], top["is_outlier"], top["subspace"]) == (0, True, ["n"])
    assert one(con, "FROM subout.summary(model := 'm')")["min_dims"] == 1
    refused(con, "FROM subout.outliers('base', features := 'n', min_dims := 2)", "min_dims := 1")


def test_a_column_named_no_is_a_number_and_an_invoice_no_is_not(con):
    make(con, NO="n", invoice_no="n", InvoiceNo="n")
    found = treatments(con)
    assert [found[n][0] for n in ("NO", "invoice_no", "InvoiceNo")] == ["number", *["category"] * 2]


@pytest.mark.parametrize("kind", ["BIGINT", "UBIGINT", "HUGEINT", "DECIMAL(30, 2)", "TEXT"])
def test_whole_numbers_too_large_for_a_double_keep_their_differences(con, kind):
    query = "SELECT outlier_score FROM subout.{} ORDER BY id"
    make(con, x="n")
    expected = column(con, query.format("outliers('t', 'id')"))
    make(con, x=f"({2**62} + n)::{kind}")
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    for call in ("outliers('t', 'id')", "score('m', 't', 'id')"):
        assert column(con, query.format(call)) == pytest.approx(expected)
    top = one(con, "FROM subout.outliers('t', 'id') WHERE outlier_rank = 1")
    assert top["reason"].startswith(f"x {2**62 + 5000} ")
    clusters = rows(con, "FROM subout.clusters('t', 'id')")
    sizes = [column(con, f"SELECT count(*) FROM t WHERE {c['predicate']}")[0] for c in clusters]
    assert sizes == [cluster["predicate_size"] for cluster in clusters] != []
