"""Clusters as users see them: found with no parameters, described, and selected by predicates."""

import generate
import numpy as np
import pytest
from generate import CATEGORIES, NUMBERS
from support import column, load, one, rows

AWKWARD = {
    'it\'s "x"': "['o''clock', 'a\\b', '\"; --'][1 + id % 3]",
    "select": "CASE id % 17 WHEN 1 THEN NULL WHEN 2 THEN 'NaN'::DOUBLE ELSE n / 3 END",
    "marked": "CASE id % 17 WHEN 1 THEN NULL WHEN 2 THEN 'n/a' ELSE ['x', 'y'][1 + id % 2] END",
    "endless": "if(id % 3 = 0, '-inf'::DOUBLE, n)",
    "tiny": "n * 1.1e-12::DOUBLE",
    "long": "n::BIGINT * 1000000000000001",
    "fine": "(n / 7)::DECIMAL(38, 20)",
    "nanos": "make_timestamp_ns(1700000000000000000 + n * 1000000123::BIGINT)",
    "micros": "TIMESTAMP '2020-01-01' + to_microseconds(n * 1000001::BIGINT)",
    "german": "replace((n / 4)::TEXT, '.', ',')",
    "vector": "[n / 7, n]::FLOAT[2]",
}


@pytest.mark.parametrize("columns", [NUMBERS, CATEGORIES, AWKWARD])
def test_a_predicate_selects_its_cluster_and_predicate_size_rows(con, columns):
    con.execute("""
        CREATE TABLE base AS
        SELECT i AS id, (100 + 100 * (i % 3) + i % 11)::INT AS n FROM range(150) r(i)
    """)
    listed = ", ".join(f'{v} AS "{k.replace(chr(34), 2 * chr(34))}"' for k, v in columns.items())
    con.execute(f"CREATE TABLE t AS SELECT id, {listed} FROM base")
    call = "('t', 'id', eps := 0.1, min_pts := 4, min_dims := 1, max_dims := 1)"
    con.execute(f"CREATE TABLE m AS FROM subout.memberships{call}")
    found, wrong = rows(con, f"FROM subout.clusters{call}"), []
    assert {c["subspace"][0].split("[")[0] for c in found} == set(columns)
    for cluster in found:
        selected = column(con, f"SELECT id FROM t WHERE {cluster['predicate']}")
        members = column(con, f"SELECT id FROM m WHERE cluster_id = {cluster['cluster_id']}")
        if len(selected) != cluster["predicate_size"] or not set(members) <= set(selected):
            wrong.append(cluster["predicate"])
    assert wrong == []


def test_predicates_hold_members_that_miss_values(con):
    load(con, "t", generate.shop(300))
    con.execute("""
        ALTER TABLE t ADD twice DOUBLE; UPDATE t SET twice = weight * 2;
        ALTER TABLE t ADD spelt TEXT; UPDATE t SET spelt = if(id % 19 = 0, 'NA', price::TEXT);
        UPDATE t SET twice = 'NaN' WHERE id % 23 = 0; UPDATE t SET kind = '?' WHERE id % 29 = 0;
        UPDATE t SET kind = NULL WHERE id % 31 = 0
    """)
    call = "('t', 'id', exclude := 'shelf', eps := 0.3, min_pts := 10)"
    con.execute(f"CREATE TABLE m AS FROM subout.memberships{call}")
    found = rows(con, f"FROM subout.clusters{call}")
    assert sum(cluster["size"] for cluster in found) == 300
    for cluster in found:
        selected = column(con, f"SELECT id FROM t WHERE {cluster['predicate']}")
        members = column(con, f"SELECT id FROM m WHERE cluster_id = {cluster['cluster_id']}")
        assert len(selected) == cluster["predicate_size"] and set(members) <= set(selected)


def test_descriptions_and_bounds_are_in_the_users_units(con):
    con.execute("""
        CREATE TABLE t AS SELECT ['baker', 'pilot'][1 + i % 2] AS profession,
            35 + 20 * (i % 2) + i % 13 AS age FROM range(200) r(i)
    """)
    found = rows(con, "FROM subout.clusters('t', eps := 0.2, min_pts := 5) ORDER BY description")
    assert [cluster["description"] for cluster in found] == [
        "profession = baker, age 35 to 47",
        "profession = pilot, age 55 to 67",
    ]
    assert [tuple(side.values()) for side in found[0]["bounds"]] == [
        ("age", 35, 47, None),
        ("profession", None, None, "baker"),
    ]


@pytest.mark.parametrize("count", [600, 9000])
def test_the_functions_agree_on_three_plain_groups(con, count):
    load(con, "t", generate.blobs(count))
    for function in ("outliers", "memberships", "clusters", "summary"):
        con.execute(f"CREATE TABLE {function} AS FROM subout.{function}('t', 'id')")
    members = rows(
        con,
        "SELECT cluster_id, subspace, count(*) AS size FROM memberships GROUP BY ALL ORDER BY 1",
    )
    assert members == rows(con, "SELECT cluster_id, subspace, size FROM clusters ORDER BY 1")
    assert (
        column(con, "SELECT count(DISTINCT id % 3) FROM memberships GROUP BY cluster_id") == [1] * 3
    )
    held = column(con, "SELECT id FROM memberships WHERE is_primary ORDER BY id")
    assert held == column(con, "SELECT id FROM outliers WHERE is_clustered ORDER BY id")
    assert held[0] >= 3 and len(held) >= 0.999 * count - 3
    summary = one(con, "FROM summary")
    assert (summary["cluster_count"], summary["coverage"]) == (3, pytest.approx(len(held) / count))
    assert (summary["rows_sampled"] < count) == (count == 9000)


def test_guided_search_reaches_clusters_of_many_columns(con):
    rng, names = np.random.default_rng(0), [f"x{j}" for j in range(40)]
    values = rng.random((900, 40))
    values[:400, :25] = rng.normal(0.3, 0.01, (400, 25))
    values[400:800, 20:] = rng.normal(0.7, 0.01, (400, 20))
    load(con, "t", generate.columns(values, names))
    found = rows(con, "FROM subout.clusters('t', 'id') ORDER BY len(subspace) DESC")
    assert [cluster["subspace"] for cluster in found] == [names[:25], names[20:]]
    assert [cluster["size"] for cluster in found] == pytest.approx([400, 400], abs=20)
    assert column(con, "SELECT max(len(subspace)) FROM subout.clusters('t', max_dims := 5)") == [5]


def test_a_table_with_no_structure_has_few_outliers(con):
    load(con, "t", generate.columns(np.random.default_rng(0).random((1000, 6))))
    assert column(con, "SELECT avg(is_outlier::INT) FROM subout.outliers('t', 'id')")[0] < 0.1
