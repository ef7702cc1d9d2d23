"""`partition_by`: each group is mined as if it were the whole table."""

import generate
import pytest
from support import column, load, one, rows

EXACT = ", eps := 0.08, min_pts := 5"


@pytest.fixture
def con(con):
    load(con, "shop", generate.shop(450))
    con.execute("""
        CREATE TABLE t AS SELECT *, ['north', 'o''south', NULL][1 + id % 3] AS site FROM shop;
        UPDATE t SET price = price * 1000 WHERE site = 'north';
        CREATE VIEW north AS SELECT * EXCLUDE (site) FROM t WHERE site = 'north'
    """)
    return con


@pytest.mark.parametrize(
    ("function", "columns", "options"),
    [
        ("outliers", "id, is_outlier, outlier_score, subspace", ""),
        ("outliers", "id, is_outlier", EXACT),
        ("memberships", "id, subspace, is_core, is_primary", EXACT),
        ("clusters", "subspace, size, description, bounds, predicate_size", ""),
        ("summary", "row_count, eps, min_pts, min_size, cluster_count, coverage", ""),
        ("quality", "quality, coverage, cluster_count", ", label := 'kind'"),
        ("explain", "id, feature, value, expected, contribution", ", keys := [3, 30]"),
    ],
)
def test_a_group_gets_the_answer_that_it_would_alone(con, function, columns, options):
    query = f"SELECT {columns} FROM subout.{function}({{}}, id := 'id'{options}) {{}} ORDER BY ALL"
    alone = rows(con, query.format("'north'", ""))
    assert alone
    assert rows(con, query.format("'t', partition_by := 'SITE'", "WHERE site = 'north'")) == alone


def test_cluster_ids_and_predicates_tell_groups_apart(con):
    found = rows(con, "FROM subout.clusters('t', 'id', partition_by := 'site') ORDER BY cluster_id")
    assert [cluster["cluster_id"] for cluster in found] == list(range(1, len(found) + 1))
    assert {cluster["site"] for cluster in found} == {"north", "o'south", None}
    for cluster in found:
        selected = column(con, f"SELECT site FROM t WHERE {cluster['predicate']}")
        assert selected == [cluster["site"]] * cluster["predicate_size"]


def test_ranks_run_across_groups_and_a_tiny_group_gets_no_verdict(con):
    con.execute("UPDATE t SET site = 'kiosk' WHERE id < 3; UPDATE t SET weight = 9e3 WHERE id = 50")
    con.execute("CREATE TABLE o AS FROM subout.outliers('t', 'id', partition_by := 'site')")
    assert column(con, "SELECT id FROM o WHERE outlier_rank = 1") == [50]
    unjudged = "SELECT id FROM o WHERE is_outlier IS NULL AND reason LIKE '%too few rows%'"
    assert sorted(column(con, unjudged)) == [0, 1, 2]


def test_many_groups_of_several_columns_with_keys_unique_in_each(con):
    con.execute("""
        CREATE TABLE many AS SELECT i % 10 AS x, DATE '2026-01-01' + (i // 10 % 6)::INT AS day,
            i // 60 AS id, hash(i) % 100 AS a, hash(-i) % 100 AS b FROM range(1800) r(i)
    """)
    query = """
        SELECT count(is_outlier) AS judged, count(DISTINCT (x, day)) AS parts
        FROM many JOIN subout.outliers('many', 'id', partition_by := ['x', 'day'])
        USING (x, day, id)
    """
    assert one(con, query) == {"judged": 1800, "parts": 60}
