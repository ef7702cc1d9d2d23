"""A category, partition or link is the same whatever its spelling, SQL type or time zone."""

import generate
import pytest
from support import column, load, one, refused, rows

RESPELT = "[kind, kind, upper(kind), ' ' || kind || ' ', kind || '.'][1 + id % 5]"


@pytest.fixture
def con(con):
    load(con, "t", generate.shop(300))
    con.execute(f"CREATE VIEW v AS SELECT * REPLACE ({RESPELT} AS kind) FROM t")
    return con


@pytest.mark.parametrize("options", ["", ", partition_by := 'kind'"])
def test_letter_case_and_spaces_make_no_new_category(con, options):
    for query in (
        "SELECT outlier_score, reason FROM subout.outliers('{}', 'id'{}) ORDER BY id",
        "SELECT * EXCLUDE (predicate) FROM subout.clusters('{}', 'id'{}) ORDER BY cluster_id",
    ):
        assert rows(con, query.format("v", options)) == rows(con, query.format("t", options))
    for found in rows(con, f"FROM subout.clusters('v', 'id'{options})"):
        selected = column(con, f"SELECT count(*) FROM v WHERE {found['predicate']}")
        assert selected == [found["predicate_size"]]


def test_a_new_spelling_scores_as_its_category_and_is_listed(con):
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    clean, spelt = (rows(con, f"FROM subout.score('m', '{s}', 'id') ORDER BY id") for s in "tv")
    assert [row["outlier_score"] for row in spelt] == [row["outlier_score"] for row in clean]
    assert [row["unseen_features"] for row in spelt[:5]] == [[], [], ["kind"], ["kind"], ["kind"]]


@pytest.mark.parametrize("option", ["categorical", "partition_by"])
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        ("id % 2 = 0", "c::INT"),
        ("id % 2", "c::BOOLEAN"),
        ("id % 2 = 0", "if(c, 'yes', 'no')"),
        ("10000000000 + id % 3", "c::DOUBLE"),
        ("(10000000000000000 + 2 * (id % 3))::DOUBLE", "c::BIGINT"),
        ("id % 3", "c::DECIMAL(9, 2)"),
        ("id % 3", "c || '.0'"),
        ("DATE '2026-03-01' + id::INT % 3", "c::TIMESTAMP_NS"),
        ("TIME '10:00' + to_hours(id % 3)", "c || '.000000'"),
        ("['1.10', '2.50', '3.25'][1 + id % 3]", "c::DOUBLE"),
        ("to_timestamp(86400 * (id % 3))", "c"),
    ],
)
def test_types_and_time_zones_may_change_after_fitting(con, option, fitted, later):
    con.execute(f"""
        SET TimeZone = 'America/New_York'; CREATE TABLE a AS SELECT *, {fitted} AS c FROM t;
        CREATE TABLE m AS FROM subout.fit('a', 'id', {option} := 'c')
    """)
    query = "SELECT outlier_score, unseen_features FROM subout.score('m', '{}', 'id') ORDER BY id"
    expected = rows(con, query.format("a"))
    con.execute(
        f"SET TimeZone = 'Asia/Tokyo'; CREATE VIEW b AS SELECT * REPLACE ({later} AS c) FROM a"
    )
    assert rows(con, query.format("b")) == expected
    assert None not in [row["outlier_score"] for row in expected]


def test_a_number_may_arrive_as_boolean(con):
    con.execute("""
        CREATE VIEW a AS SELECT *, id % 2 AS c FROM t; CREATE TABLE m AS FROM subout.fit('a', 'id');
        CREATE VIEW b AS SELECT * REPLACE (c::BOOLEAN AS c) FROM a
    """)
    query = "FROM subout.score('m', '{}', 'id') ORDER BY id"
    assert rows(con, query.format("b")) == rows(con, query.format("a"))


def test_links_ignore_the_type_of_a_key_but_not_its_letter_case(con):
    for name, table in zip(("people", "payments"), generate.bank(90), strict=True):
        load(con, name, table)
    for meta, data, linked in (
        ("person + 10000000000", "(person + 10000000000)::DOUBLE", True),
        ("'k' || person", "'K' || person", False),
    ):
        assert one(
            con,
            f"""WITH m AS (SELECT * REPLACE ({meta} AS person) FROM people),
                d AS (SELECT * REPLACE ({data} AS person) FROM payments)
            SELECT count(peer_group) > 350 AS n
            FROM subout.universe_outliers('m', 'person', 'd', 'payment')""",
        ) == {"n": linked}


def test_keys_that_would_be_one_number_are_two_objects(con):
    for name, table in zip(("people", "payments"), generate.bank(90), strict=True):
        load(con, name, table)
    respelt = "SELECT * REPLACE (person // 2 || if(person % 2, '.0', '') AS person) FROM"
    con.execute(f"CREATE VIEW m AS {respelt} people; CREATE VIEW d AS {respelt} payments")
    query = "SELECT peer_group FROM subout.universe_outliers('{}', 'person', '{}', 'payment')"
    query += " ORDER BY payment"
    assert column(con, query.format("m", "d")) == column(con, query.format("people", "payments"))


def test_a_partition_is_found_or_the_order_of_its_date_is_asked_for(con):
    con.execute("""
        CREATE VIEW a AS SELECT *, DATE '2024-02-01' + 14 * (id % 2)::INT AS c FROM t;
        CREATE TABLE m AS FROM subout.fit('a', 'id', partition_by := 'c');
        CREATE VIEW b AS SELECT * REPLACE (strftime(c, '%d/%m/%Y') AS c) FROM a WHERE id % 2 = 0
    """)
    query = "SELECT count(outlier_score) FROM subout.score('m', 'b', 'id'{})"
    refused(con, query.format(""), "'c'", "date_order")
    assert column(con, query.format(", date_order := 'dmy'")) == [150]


def test_the_predicate_of_an_interval_partition_selects_its_rows(con):
    con.execute("CREATE VIEW a AS SELECT *, to_hours(36 * (id % 2)) AS c FROM t")
    found = one(con, "FROM subout.clusters('a', 'id', partition_by := 'c') WHERE cluster_id = 1")
    selected = column(con, f"SELECT count(*) FROM a WHERE {found['predicate']}")
    assert selected == [found["predicate_size"]]
