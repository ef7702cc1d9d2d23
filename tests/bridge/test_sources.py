"""What a call can read, and how its key comes back."""

import re

import duckdb
import generate
import pyarrow as pa
import pytest
from support import column, load, refused, rows

from duckdb_subout.bridge.schemas import RESULTS
from duckdb_subout.quoting import literal


@pytest.fixture
def con(con):
    load(con, "t", generate.blobs(90))
    return con


def ranked(con, source, before=""):
    return rows(con, f"{before} FROM subout.outliers('{source}', 'id') ORDER BY id")


def test_anything_that_the_query_could_read(con):
    con.execute("""
        CREATE TEMP TABLE passing AS FROM t; CREATE VIEW seen AS FROM t;
        CREATE SCHEMA s; CREATE TABLE s.inner_table AS FROM t; CREATE TABLE "o d.d" AS FROM t
    """)
    con.register("frame", pa.table(generate.blobs(90)))
    expected = ranked(con, "t")
    assert len(expected) == 90
    for source in ("passing", "seen", "s.inner_table", '"o d.d"', "frame"):
        assert ranked(con, source) == expected, source
    assert ranked(con, "cte", "WITH cte AS (FROM t)") == expected


def test_files_and_globs(con, tmp_path, monkeypatch):
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    con.execute("""
        COPY t TO 't.csv'; COPY t TO '../t.v2.parquet';
        COPY (FROM t WHERE id < 40) TO 'p1.parquet'; COPY (FROM t WHERE id >= 40) TO 'p2.parquet'
    """)
    expected = ranked(con, "t")
    for source in ("t.csv", "./t.csv", "../t.v2.parquet", tmp_path / "t.v2.parquet", "p*.parquet"):
        assert ranked(con, source) == expected, source


@pytest.mark.parametrize("name", ["sales.csv", "sales.2026.01.parquet", "a.b.json", "it's [1].CSV"])
def test_a_file_is_read_whatever_else_has_a_part_of_its_name(con, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    con.execute(f"COPY t TO {literal(name)} (FORMAT {name.split('.')[-1]})")
    con.execute("COPY (FROM t LIMIT 30) TO 'it''s 1.CSV' (FORMAT csv)")
    csv = parquet = json = pa.table(generate.blobs(30))  # noqa: F841
    assert len(con.execute("FROM subout.outliers(?, 'id')", [name]).fetchall()) == 90
    with pytest.raises(duckdb.Error, match=r"absent\.csv"):
        con.execute("FROM subout.outliers('absent.csv')")


def test_a_table_may_be_named_like_a_file(con):
    con.execute("CREATE SCHEMA exports; CREATE TABLE exports.csv AS FROM t")
    assert ranked(con, "exports.csv") == ranked(con, '"exports".csv') == ranked(con, "t")


def test_a_variant_column_is_read_as_its_text(con):
    con.execute("CREATE VIEW v AS SELECT * REPLACE (a::VARIANT AS a) FROM t")
    assert ranked(con, "v") == ranked(con, "t")


def test_names_that_differ_beyond_ascii_are_different_columns(con):
    con.execute("""
        CREATE VIEW v AS SELECT id AS "É", id % 2 AS "é", a AS "Δ", 9 * b AS "δ" FROM t;
        CREATE TABLE m AS FROM subout.fit('v', 'É')
    """)
    run, scored = (
        rows(con, f"FROM subout.{c} 'v', 'É') ORDER BY 1") for c in ("outliers(", "score('m',")
    )
    assert [row["outlier_score"] for row in scored] == [row["outlier_score"] for row in run]
    assert "é" not in run[0] and "é" not in scored[0]


def test_the_source_is_read_once_in_the_callers_transaction(con):
    con.execute(
        "CREATE SEQUENCE reads; CREATE VIEW v AS SELECT nextval('reads') AS id, a, b FROM t"
    )
    con.execute("BEGIN; DELETE FROM t WHERE id >= 50")
    assert [row["id"] for row in ranked(con, "v")] == list(range(1, 51))
    assert column(con, "SELECT nextval('reads')") == [51]


def test_calls_work_in_views_joins_and_prepared_statements(con):
    con.execute("CREATE VIEW v AS FROM subout.outliers('t', 'id')")
    joined = "SELECT id FROM t JOIN v USING (id) JOIN v w USING (id) WHERE v.outlier_rank <= 3"
    assert sorted(column(con, joined)) == [0, 1, 2]
    con.execute("PREPARE counted AS SELECT count(outlier_score) FROM v")
    assert column(con, "EXECUTE counted") == [90]
    con.execute("DELETE FROM t WHERE id >= 60")
    assert column(con, "EXECUTE counted") == [60]
    assert len(rows(con, "FROM subout.outliers(?, ?, min_pts := ?)", ["t", "id", 5])) == 60


def test_a_filter_on_the_result_does_not_change_what_is_mined(con):
    assert rows(con, "FROM subout.outliers('t', 'id') WHERE id = 1") == ranked(con, "t")[1:2]


@pytest.mark.parametrize(
    "key",
    [
        "'k' || id",
        "md5(id::TEXT)::UUID",
        "DATE '2020-01-01' + id::INT",
        "id + (1::HUGEINT << 100)",
        "18446744073709551615::UBIGINT - id::UBIGINT",
        "make_timestamp_ns(1700000000000000000 + id)",
        "to_timestamp(id)",
        "(id / 8)::DECIMAL(9, 3)",
        "to_hours(id)",
        "id::TEXT::BLOB",
        "{'x': id // 10, 'y': id % 10}",
    ],
)
def test_a_key_comes_back_under_its_own_name_and_type(con, key):
    con.execute(f'CREATE TABLE k AS SELECT {key} AS "My Key", a, b FROM t')
    con.execute("CREATE TABLE o AS FROM subout.outliers('k', 'MY KEY')")
    assert rows(con, "DESCRIBE o")[0] == rows(con, "DESCRIBE k")[0]
    assert column(con, 'SELECT count(*) FROM k JOIN o USING ("My Key")') == [90]
    wanted = re.sub(r"\bid\b", "17::BIGINT", key)
    explained = f"""subout.explain('k', 'my key', keys := [{wanted}]) WHERE "My Key" = {wanted}"""
    assert column(con, f"SELECT count(*) FROM {explained}") == [2]


def test_a_key_of_several_columns_or_none(con):
    con.execute("CREATE TABLE k AS SELECT id // 10 AS x, id % 10 AS y, a, b, c FROM t")
    found = rows(con, "FROM subout.outliers('k', ['X', 'y']) ORDER BY x, y")
    assert list(found[0]) == ["x", "y", *RESULTS["outliers"]]
    assert [r["outlier_score"] for r in found] == [r["outlier_score"] for r in ranked(con, "t")]
    assert list(rows(con, "FROM subout.outliers('t')")[0]) == ["id", *"abc", *RESULTS["outliers"]]


def test_columns_and_tables_may_be_named_like_parameters(con):
    con.execute("CREATE TABLE source AS SELECT id, a AS source, b AS eps, c AS job FROM t")
    found = column(con, "SELECT id FROM subout.outliers('source') ORDER BY outlier_rank LIMIT 3")
    assert sorted(found) == [0, 1, 2]


def test_bad_keys_are_shown(con):
    con.execute("CREATE VIEW twice AS FROM t UNION ALL FROM t WHERE id = 77")
    refused(con, "FROM subout.outliers('twice', 'id')", "id = 77", "repeated")
    con.execute("CREATE VIEW blank AS SELECT nullif(id, 5) AS id, a, b FROM t")
    refused(con, "FROM subout.outliers('blank', 'id')", "'id'", "NULL")
    refused(con, "FROM subout.outliers('t', 'idd')", "'idd'", "Did you mean 'id'")
    refused(con, "FROM subout.outliers('t', ['id', 'nope'])", "'nope'")
    refused(con, "FROM subout.outliers('absent', 'id')", "absent")


def test_a_returned_column_named_like_a_result_is_an_error(con):
    con.execute('CREATE VIEW v AS SELECT id, a, b AS "Reason" FROM t')
    refused(con, "FROM subout.outliers('v')", "'Reason'", "Rename")
    assert len(ranked(con, "v")) == 90


@pytest.mark.parametrize("function", ["outliers", "memberships", "clusters", "summary", "explain"])
def test_no_rows_in_gives_no_rows_out(con, function):
    con.execute("DELETE FROM t")
    assert rows(con, f"FROM subout.{function}('t', 'id')") == []
    refused(con, f"FROM subout.{function}('t', 'id', exclude := ['nope'])", "'nope'")


@pytest.mark.parametrize("count", [1, 5])
def test_too_few_rows_get_no_verdict_and_a_reason(con, count):
    con.execute(f"DELETE FROM t WHERE id >= {count}")
    found = ranked(con, "t")
    assert [row["is_outlier"] for row in found] == [None] * count
    assert all("too few rows" in row["reason"] for row in found)
    assert {(row["outlier_score"], row["outlier_rank"]) for row in found} == {(None, None)}


@pytest.mark.parametrize(
    "setting",
    [
        "arrow_large_buffer_size",
        "produce_arrow_string_view",
        "arrow_output_list_view",
        "arrow_lossless_conversion",
    ],
)
def test_arrow_settings_never_change_the_answer_silently(con, setting):
    con.execute("""
        CREATE VIEW v AS
        SELECT id, id % 2 = 0 AS flag, [a, b] AS pair, c::HUGEINT AS c, 'k' || id % 3 AS word FROM t
    """)
    expected = ranked(con, "v")
    con.execute(f"SET arrow_output_version = '1.4'; SET {setting} = true")
    try:
        assert ranked(con, "v") == expected
    except duckdb.Error as error:
        assert setting in str(error)
