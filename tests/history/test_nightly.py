"""Stored models that remember entities."""

import re

import numpy as np
import pytest
from histories import FIRST_ID, SCHEMES, WHOSE, planted
from support import column, one, refused, rows

import duckdb_subout


def split(con, day, arguments=WHOSE):
    cut = f"DATE '2024-01-01' + {day}"
    con.execute(f'CREATE OR REPLACE TABLE past AS FROM t WHERE "at" < {cut}')
    con.execute(f'CREATE OR REPLACE TABLE fresh AS FROM t WHERE "at" >= {cut}')
    con.execute(f"CREATE OR REPLACE TABLE m AS FROM subout.fit('past', 'id', {arguments})")


def scores(con, source, where="true"):
    return rows(con, f"FROM subout.score('m', '{source}', 'id') WHERE {where} ORDER BY id")


@pytest.fixture(scope="module")
def bank():
    with duckdb_subout.connect() as con:
        planted(con, busy=3)
        split(con, 750)
        yield con


def test_new_rows_are_judged_with_the_stored_history(bank):
    flagged = [row["id"] for row in scores(bank, "fresh", "is_outlier")]
    assert {own // FIRST_ID for own in flagged if own >= FIRST_ID} == {1, 2, 3, 4, 5}
    assert sum(own < FIRST_ID for own in flagged) <= 3
    tenth = column(
        bank, "SELECT avg((outlier_score > 1)::INT) FROM subout.score('m', 'fresh', 'id')"
    )
    assert 0.03 < tenth[0] < 0.15
    queue = f"subout.entities('fresh', 'id', {WHOSE}, model := 'm')"
    flagged = column(bank, f"SELECT account FROM {queue} WHERE is_outlier ORDER BY 1")
    assert flagged == list(range(20, 20 + len(SCHEMES)))


def test_a_party_from_before_the_recent_rows_is_not_new_in_them(bank):
    (found,) = scores(bank, "fresh", f"id = {4 * FIRST_ID + 13}")
    count, days = re.search(r"new payee_id .* against (\w+) in the (\d+)", found["reason"]).groups()
    firsts = 'SELECT min("at") AS first FROM past WHERE account = 23 GROUP BY payee_id'
    since = f"DATE '2026-01-20' - {days}"
    wanted = column(bank, f"SELECT count(*) FROM ({firsts}) WHERE first >= {since}")
    assert [int(count.replace("none", "0"))] == wanted


def test_a_row_is_judged_on_what_came_before_it_in_any_order(bank):
    bank.execute(
        "CREATE OR REPLACE VIEW early AS FROM fresh WHERE \"at\" < '2026-01-25' ORDER BY hash(id)"
    )
    assert scores(bank, "early") == scores(bank, "fresh", "id IN (SELECT id FROM early)")


def test_fitted_rows_that_come_again_do_not_count_twice(bank):
    bank.execute(
        "CREATE OR REPLACE VIEW overlap AS FROM t WHERE \"at\" >= '2026-01-10' AND account > 2"
    )
    new = "id IN (SELECT id FROM fresh WHERE account > 2)"
    again, once = (
        [row["outlier_score"] for row in scores(bank, own, new)] for own in ("overlap", "fresh")
    )
    assert again == pytest.approx(once, abs=0.05)
    assert (
        len(
            scores(
                bank, "past", "is_outlier AND id IN (SELECT id FROM t WHERE \"at\" > '2025-02-01')"
            )
        )
        <= 3
    )


def test_the_nights_between_a_model_and_its_source_are_no_silence(con):
    planted(con)
    split(con, 550)
    con.execute("DELETE FROM fresh WHERE \"at\" < '2026-01-20'")
    found = rows(con, f"FROM subout.entities('fresh', 'id', {WHOSE}, model := 'm')")
    assert {row["account"] for row in found if row["is_outlier"]} == {20, 21, 22, 23, 24}
    assert np.mean([row["outlier_score"] > 1 for row in scores(con, "fresh")]) < 0.15


def test_a_late_row_opens_no_gap(bank):
    bank.execute(
        "CREATE OR REPLACE VIEW late AS FROM fresh UNION ALL"
        " SELECT -1, 0, TIMESTAMP '2024-02-01 12:00', 30, 'card', 11"
    )
    own = "id IN (SELECT id FROM fresh WHERE account = 0)"
    late, plain = (
        [row["outlier_score"] for row in scores(bank, name, own)] for name in ("late", "fresh")
    )
    assert late == pytest.approx(plain, abs=0.1)


def test_an_episode_may_span_the_model_and_the_new_rows(con):
    planted(con)
    split(con, 756)
    found = scores(con, "fresh", f"id = {2 * FIRST_ID + 8}")[0]
    assert found["is_outlier"] and "9 rows with kind cash in 8 days" in found["reason"]
    explained = f"FROM subout.explain('fresh', 'id', model := 'm', keys := {2 * FIRST_ID + 8})"
    assert {row["feature"] for row in rows(con, explained) if row["contribution"]} == {
        "kind",
        "at",
    }


def test_a_new_entity_is_judged_against_its_peers(bank):
    bank.execute(
        f"""CREATE OR REPLACE VIEW newcomers AS SELECT * REPLACE (account + 1000 AS account)
        FROM fresh WHERE account IN (21, 40, 41, 42) AND (account > 21 OR id >= {FIRST_ID})"""
    )
    found = rows(
        bank, f"FROM subout.entities('newcomers', 'id', {WHOSE}, model := 'm') ORDER BY account"
    )
    assert [row["is_outlier"] for row in found] == [True, False, False, False]


def test_a_yearly_bill_is_remembered_among_many_rows(con):
    yearly = [(-365, "card", 60_000, 11), (1, "card", 61_000, 11)]
    planted(con, schemes={"yearly": yearly, "once": yearly[1:]}, count=40, busy=22)
    split(con, 750)
    found = scores(con, "fresh", f"id >= {FIRST_ID}")
    assert [row["is_outlier"] for row in found] == [False, True]


def test_the_model_does_not_grow_with_a_history(con):
    sizes = []
    for days in (400, 2000):
        planted(con, schemes={}, count=20, busy=20, days=days)
        split(con, days)
        sizes += column(con, "SELECT len(numbers) FROM m WHERE content LIKE '%forgotten%'")
    assert sizes[1] < 1.3 * sizes[0] < 20 * 300 * 7


def test_only_a_model_that_follows_time_says_where_it_ends(bank):
    assert column(bank, "SELECT DISTINCT history_until FROM m") == column(
        bank, 'SELECT max("at") FROM past'
    )
    assert (
        "history_until" not in rows(bank, "FROM subout.fit('fresh', 'id', entity := 'account')")[0]
    )
    found = one(bank, "FROM subout.summary(model := 'm')")
    assert (found["entity"], found["time"]) == (["account"], "at")


def test_with_no_time_a_fitted_row_scores_as_it_did_in_any_batch(con):
    planted(con, count=60, days=400, day=350)
    con.execute('ALTER TABLE t DROP COLUMN "at"')
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id', entity := 'account')")
    con.execute("CREATE VIEW some_rows AS FROM t WHERE id % 5 = 0")
    fitted = "FROM subout.outliers('t', 'id', entity := 'account') WHERE id % 5 = 0 ORDER BY id"
    new, old = scores(con, "some_rows"), rows(con, fitted)
    assert [row["outlier_score"] for row in new] == [row["outlier_score"] for row in old]


def test_known_cases_move_like_episodes_up_or_down(con):
    def run(days):
        return [(2 * day, "card", 200 + day, 11) for day in range(days)]

    planted(con, schemes={"reviewed": run(6), "like it": run(6)}, day=700)
    con.execute(f'UPDATE t SET "at" = "at" + INTERVAL 60 DAY WHERE id >= {2 * FIRST_ID}')
    found = {}
    for verdict in ("true", "NULL", "false"):
        con.execute(
            f"CREATE OR REPLACE TABLE t AS SELECT COLUMNS(lambda c: c != 'seen'),"
            f" if(id // {FIRST_ID} = 1, {verdict}, NULL)::BOOLEAN AS seen FROM t"
        )
        split(con, 750, WHOSE + ", known := 'seen'")
        queue = rows(con, f"FROM subout.entities('fresh', 'id', {WHOSE}, model := 'm')")
        found[verdict] = next(row["outlier_score"] for row in queue if row["account"] == 21)
        assert np.sum([row["is_outlier"] for row in queue if row["account"] != 21]) <= 1
    assert found["true"] - 1 > found["NULL"] > found["false"] + 1


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("subout.score('m', 'fresh', entity := 'kind')", ["entity cannot change", "account"]),
        ("subout.entities('fresh', entity := 'account', model := 'm')", ["pass \"time\" := 'at'"]),
        ("subout.score('m', 'timeless')", ["missing", "'at'"]),
        ("subout.score('cut', 'fresh')", ["history_until"]),
    ],
)
def test_what_a_model_needs_is_named(bank, query, words):
    bank.execute('CREATE OR REPLACE VIEW timeless AS SELECT * EXCLUDE ("at") FROM fresh')
    bank.execute("CREATE OR REPLACE VIEW cut AS SELECT * EXCLUDE (history_until) FROM m")
    refused(bank, f"FROM {query}", *words)
