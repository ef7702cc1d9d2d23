"""`subout.entities`, and rows that are judged with `entity` and `time`."""

import re

import numpy as np
import pytest
from histories import FIRST_ID, SCHEMES, WHOSE, planted
from support import arguments, column, load, one, refused, rows

import duckdb_subout

ENTITIES = f"subout.entities('t', 'id', {WHOSE})"
OUTLIERS = f"subout.outliers('t', 'id', {WHOSE})"


@pytest.fixture(scope="module")
def bank():
    with duckdb_subout.connect() as con:
        planted(con)
        con.execute(f"CREATE TABLE ranked AS FROM {ENTITIES}")
        con.execute(f"CREATE TABLE scored AS FROM {OUTLIERS} JOIN t USING (id)")
        yield con


def case(bank, scheme):
    return one(bank, f"FROM ranked WHERE account = {20 + list(SCHEMES).index(scheme)}")


def test_the_planted_accounts_are_the_flagged_ones(bank):
    flagged = column(bank, "SELECT account FROM ranked WHERE is_outlier ORDER BY 1")
    assert flagged == list(range(20, 20 + len(SCHEMES)))
    assert column(bank, "SELECT count(*) FROM ranked") == [150]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_episode_is_the_planted_rows(bank, scheme):
    found, first = case(bank, scheme), FIRST_ID * (list(SCHEMES).index(scheme) + 1)
    hits = set(found["keys"]) & set(range(first, first + len(SCHEMES[scheme])))
    assert len(hits) >= 0.75 * max(len(SCHEMES[scheme]), found["row_count"])
    times = column(bank, f'SELECT "at" FROM t WHERE id IN {found["keys"]} ORDER BY 1')
    assert (found["since"], found["until"], found["row_count"]) == (times[0], times[-1], len(times))


def test_reasons_name_the_pattern(bank):
    assert re.match(
        r"9 rows with kind cash in 8 days \(2026-01-20 09:36:00 to 2026-01-28 09:36:00\), all with"
        r" amount 9,500 to 9,900, against none in the 7\d\d days before",
        case(bank, "structuring")["reason"],
    )
    assert re.match(r"amount 90,000 is \d+ times this account's", case(bank, "spike")["reason"])
    assert "rows with a new payee_id" in case(bank, "fan_out")["reason"]


def number(text):
    return float(text.replace(",", ""))


def test_a_where_reproduces_each_level(bank):
    pattern = (
        r"this account's largest(?: with kind (\w+))? (?:before|up to ([-\d: ]+?))"
        r"(?:,| is) ([\d,.]+)"
    )
    found = [
        (row, match)
        for row in rows(bank, "FROM scored WHERE outlier_rank <= 400")
        if (match := re.search(pattern, row["reason"]))
    ]
    assert len(found) > 50
    for row, match in found:
        when = f"<= '{match[2]}'" if match[2] else f"< '{row['at']}'"
        kind = f"AND kind = '{match[1]}'" if match[1] else ""
        query = f'SELECT max(amount) FROM t WHERE account = {row["account"]} AND "at" {when} {kind}'
        assert column(bank, query) == [number(match[3])]


@pytest.mark.parametrize(
    ("measure", "opening"),
    [
        ("count(*)", r"(?P<total>\d+) rows(?: with (?P<name>kind|payee_id) (?P<value>\w+))?"),
        ("sum(amount)", r"amount adds up to (?P<total>[\d,.]+) over \d+ rows(?: with kind \w+)?"),
    ],
)
def test_a_where_reproduces_each_burst(bank, measure, opening):
    pattern = (
        rf"(?:^|; ){opening} in \d+ \w+ \((?P<since>[-\d: ]+) to (?P<until>[-\d: ]+)\)"
        r"(?:, all with [^;]*)?, against (?P<before>none|[\d,.]*\d)"
    )
    top = rows(bank, "FROM scored WHERE outlier_rank <= 1500")
    found = [(row, own.groupdict()) for row in top if (own := re.search(pattern, row["reason"]))]
    assert len(found) >= 5
    for row, own in found:
        like = f"{own['name']} = '{own['value']}'" if own.get("name") else "true"
        query = f"""
            SELECT {measure} FILTER ("at" BETWEEN '{own["since"]}' AND '{own["until"]}'),
                coalesce({measure} FILTER ("at" < '{own["since"]}'), 0)
            FROM t WHERE account = {row["account"]} AND {like}"""
        stated = number(own["total"]), number(own["before"].replace("none", "0"))
        assert bank.execute(query).fetchall() == [pytest.approx(stated, rel=1e-3)]


def test_explain_blames_the_columns_of_the_history(bank):
    found = rows(bank, f"FROM subout.explain('t', 'id', {WHOSE}, keys := {2 * FIRST_ID + 4})")
    assert {row["feature"] for row in found if row["contribution"]} == {"kind", "at"}
    assert sum(row["contribution"] for row in found) == pytest.approx(1)


def test_passing_back_what_summary_reports_repeats_the_run(bank):
    used = one(bank, f"FROM subout.summary('t', 'id', {WHOSE})")
    names = "features", "categorical", "context", "entity", "time", "threshold"
    again = f"subout.outliers('t', 'id', {arguments({name: used[name] for name in names})})"
    verdicts = "SELECT outlier_score, is_outlier FROM {} ORDER BY id"
    assert rows(bank, verdicts.format(again)) == rows(bank, verdicts.format("scored"))


@pytest.mark.parametrize("days", [400, 800])
def test_salaries_bills_and_busy_accounts_are_no_alerts(con, days):
    """In 400 days most accounts have their yearly bill only once."""
    planted(con, 2, schemes={}, days=days, busy=10)
    found = rows(con, f"FROM {ENTITIES} ORDER BY account")
    assert not any(row["is_outlier"] for row in found)
    assert np.median([row["outlier_rank"] for row in found[:10]]) > 150 / 4
    shares = "avg((outlier_score > 1)::INT) AS tenth, sum(is_outlier::INT) AS flagged"
    assert one(con, f"SELECT {shares} FROM {OUTLIERS}") == {
        "tenth": pytest.approx(0.1, abs=0.02),
        "flagged": 0,
    }


def test_a_large_payment_that_comes_every_year_is_routine(con):
    yearly = [(-730, "card", 60_000, 11), (-366, "card", 61_000, 11), (1, "card", 62_000, 11)]
    planted(con, schemes={"yearly": yearly, "once": yearly[-1:]})
    assert column(con, f"SELECT account FROM {ENTITIES} WHERE is_outlier") == [21]


def test_a_monthly_payroll_is_routine_and_a_single_one_is_not(con):
    def payroll(months):
        return [
            (-round(30.44 * m), "cash", 1500 + 3 * k, 500 + k) for m in months for k in range(30)
        ]

    planted(con, schemes={"monthly": payroll(range(25)), "once": payroll([0])})
    assert column(con, f"SELECT account FROM {ENTITIES} WHERE is_outlier") == [21]


@pytest.mark.parametrize("days", [31, 91])
def test_one_repeat_does_not_make_a_routine(con, days):
    planted(con, day=600, schemes={"twice": [(day, "card", 500_000, 11) for day in (0, days)]})
    found = rows(con, f"FROM {OUTLIERS} WHERE id >= {FIRST_ID} ORDER BY id")
    assert found[0]["is_outlier"] and found[1]["outlier_rank"] <= 5


@pytest.mark.parametrize("is_new", [False, True])
def test_a_long_burst_is_one_episode_also_in_a_new_account(con, is_new):
    planted(con, count=60, schemes={"long": [(k / 300, "cash", 95, 11) for k in range(400)]})
    con.execute(f"DELETE FROM t WHERE account = 20 AND id < {FIRST_ID} AND {is_new}")
    found = one(con, f"FROM {ENTITIES} WHERE is_outlier")
    assert found["account"] == 20 and found["row_count"] >= (200 if is_new else 380)


@pytest.mark.parametrize("stray", ["infinity", "-infinity", "9999-12-31", "1900-01-01"])
def test_a_time_far_from_all_others_counts_as_none(con, stray):
    planted(con, count=60, days=400, day=350)
    found = []
    for time in ("NULL", f"'{stray}'"):
        con.execute(f'UPDATE t SET "at" = {time} WHERE id % 200 = 7')
        found.append(column(con, f"SELECT account FROM {ENTITIES} WHERE is_outlier ORDER BY 1"))
        found += column(con, f"SELECT max(history_until) FROM subout.fit('t', 'id', {WHOSE})")
    assert found[:2] == found[2:] and found[0] == [20, 21, 22, 23, 24]


def test_a_small_bank_with_many_cases_flags_them(con):
    bursts = {name: SCHEMES[name] for name in ("structuring", "fan_out", "card_testing")}
    planted(con, count=26, days=150, day=120, schemes=bursts)
    assert column(con, f"SELECT account FROM {ENTITIES} WHERE is_outlier ORDER BY 1") == [
        20,
        21,
        22,
    ]


def test_a_season_that_all_accounts_share_is_no_alert(con):
    planted(con, count=100, days=400, schemes={})
    con.execute(
        """INSERT INTO t SELECT 1e6 + i, i % 100, TIMESTAMP '2024-11-29' + to_seconds(i * 150),
        10 + i % 47, 'card', 11 FROM range(1200) r(i)"""
    )
    assert column(con, f"SELECT account FROM {ENTITIES} WHERE is_outlier") == []


def test_na_is_an_entity_among_codes(con):
    con.execute(
        """CREATE TABLE t AS SELECT i AS id, ['DE', 'NA', 'FR', ''][1 + i % 4] AS land, i % 7 AS x
        FROM range(90) r(i)"""
    )
    found = column(con, "SELECT land FROM subout.entities('t', 'id', entity := 'land') ORDER BY 1")
    assert found == ["DE", "FR", "NA"]


def test_an_account_that_wakes_up(con):
    planted(con, schemes={"awake": [(day, "card", 900 + 200 * day, 11) for day in range(5)]})
    con.execute(f"DELETE FROM t WHERE account = 20 AND \"at\" > '2025-01-01' AND id < {FIRST_ID}")
    top = one(con, f"FROM {ENTITIES} WHERE outlier_rank = 1")
    assert top["account"] == 20 and top["is_outlier"] and top["row_count"] == 5


def test_with_no_time_a_row_is_compared_with_the_others_of_its_entity(con):
    rng = np.random.default_rng(0)
    device = np.repeat(np.arange(300), 40)
    heat = rng.uniform(20, 35, 300)[device] + rng.normal(0, 0.1, len(device))
    heat[85] -= 3
    load(con, "t", {"id": np.arange(len(heat)), "device": device, "heat": heat.round(2)})
    top = one(con, "FROM subout.entities('t', 'id', entity := 'device') WHERE is_outlier")
    assert (top["device"], top["keys"], top["since"]) == (2, [85], None)
    assert "device" in top["reason"] and f"heat {heat[85]:.2f}".rstrip("0") in top["reason"]


def test_times_alone_are_enough(con):
    planted(con, schemes={"burst": [(k / 500, "card", 1, 1) for k in range(25)]})
    con.execute('CREATE TABLE logins AS SELECT id, account, "at" FROM t')
    found = f"SELECT account FROM subout.entities('logins', 'id', {WHOSE}) WHERE is_outlier"
    assert column(con, found) == [20]
    con.execute("CREATE TABLE own AS SELECT * EXCLUDE (account) FROM logins WHERE account = 20")
    top = column(
        con,
        "SELECT id FROM subout.outliers('own', 'id', \"time\" := 'at') WHERE outlier_rank <= 20",
    )
    assert min(top) >= FIRST_ID


def test_peers_are_the_peer_group_while_a_history_is_short(con):
    rng = np.random.default_rng(3)
    owner = np.arange(400)
    is_shop = owner % 2 == 0
    load(
        con,
        "owners",
        {
            "account": owner,
            "trade": np.where(is_shop, "shop", "pensioner"),
            "age": np.where(is_shop, 30, 80) + rng.normal(0, 2, 400),
        },
    )
    account = np.append(np.repeat(owner[2:], np.where(is_shop[2:], 200, 10)), [0] * 8 + [1] * 8)
    day = np.append(rng.integers(0, 100, len(account) - 16), [96, 96, 97, 97, 98, 98, 99, 99] * 2)
    amount = rng.lognormal(np.where(account % 2, 3, 6), 0.4)
    amount[-16:] = np.tile(rng.lognormal(6, 0.4, 8), 2)
    load(
        con,
        "t",
        {
            "id": np.arange(len(day)),
            "account": account,
            "at": day.astype("datetime64[D]"),
            "amount": amount,
        },
    )
    peers = "meta := 'owners', meta_id := 'account'"
    found = rows(con, f"FROM subout.entities('t', 'id', {WHOSE}, {peers}) ORDER BY account")
    assert (
        found[1]["outlier_rank"] == 1 and found[1]["is_outlier"] and found[0]["outlier_score"] < 2
    )
    assert found[1]["reason"].startswith("among peers with") and "pensioner" in found[1]["reason"]
    top = (
        f"subout.universe_outliers('owners', 'account', 't', 'id', {WHOSE}) WHERE outlier_rank <= 4"
    )
    assert set(column(con, f"SELECT account FROM {top}")) == {1}


def test_neither_row_order_nor_threads_nor_spelling_changes_a_result(con):
    planted(con, count=60, days=400, day=350)
    con.execute('CREATE OR REPLACE TABLE t AS SELECT * REPLACE ("at"::DATE AS "at") FROM t')
    queries = [
        f"SELECT * EXCLUDE (account, since, until) FROM {ENTITIES} ORDER BY ALL",
        f"FROM {OUTLIERS} ORDER BY id",
    ]
    before = [rows(con, query) for query in queries]
    con.execute("SET threads = 1")
    con.execute(
        """CREATE OR REPLACE TABLE t AS SELECT payee_id, kind, amount,
        strftime("at", '%d %b %Y') AS "at", account, id FROM t ORDER BY hash(id)"""
    )
    assert [rows(con, query) for query in queries] == before


def test_keys_and_times_come_back_in_their_types(con):
    planted(con, count=40, days=400, day=350)
    con.execute(
        """CREATE TABLE u AS SELECT 'x' AS batch, md5(id::TEXT)::UUID AS "time", amount, kind,
        account % 2 AS bank, if(id % 3 = 0, 'ac', ' AC') || account // 2 AS "entity",
        "at"::TIMESTAMPTZ AS "at" FROM t"""
    )
    call = "subout.entities('u', {}, entity := ['bank', 'Entity'], \"time\" := 'AT')"
    types = "SELECT typeof(keys), typeof(since), count(*) FROM {} GROUP BY ALL"
    for key, kind in [
        ("'time'", "UUID[]"),
        ("['batch', 'time']", 'STRUCT(batch VARCHAR, "time" UUID)[]'),
    ]:
        assert con.execute(types.format(call.format(key))).fetchall() == [
            (kind, "TIMESTAMP WITH TIME ZONE", 40)
        ]
    assert 90_000 in column(con, f"SELECT keys[1].amount FROM {call.format('NULL')}")


def test_each_partition_has_entities_of_its_own(con):
    planted(con, count=60, days=400, day=350)
    con.execute(
        "CREATE OR REPLACE TABLE t AS"
        " SELECT account // 30 AS bank, * REPLACE (account % 30 AS account) FROM t"
    )
    found = rows(
        con,
        f"FROM subout.entities('t', 'id', {WHOSE}, partition_by := 'bank') ORDER BY outlier_rank",
    )
    assert len(found) == 60
    assert {(row["bank"], row["account"]) for row in found[:5]} == {(0, k) for k in range(20, 25)}


def test_rows_with_no_entity_or_time_are_judged_by_their_values(con):
    planted(con, count=60, days=400, day=350)
    con.execute("UPDATE t SET account = NULL WHERE id % 50 = 1")
    con.execute(
        "UPDATE t SET \"at\" = if(id % 100 = 2, NULL, 'infinity'::TIMESTAMP)"
        " WHERE id % 50 = 2 OR account = 3"
    )
    con.execute("UPDATE t SET amount = 1e9 WHERE id IN (51, 52)")
    found = rows(con, f"FROM {OUTLIERS}")
    assert all(row["outlier_score"] is not None for row in found)
    assert {51, 52} <= {row["id"] for row in found if row["is_outlier"]}
    assert sorted(column(con, f"SELECT account FROM {ENTITIES} WHERE outlier_rank > 0")) == list(
        range(60)
    )


@pytest.mark.parametrize(
    ("account", "at"),
    [
        ("i", "to_days(i::INT)"),
        ("1", "to_days(i::INT)"),
        ("i % 9", "to_days(0)"),
        ("1", "to_days(0)"),
    ],
    ids=["a row each", "one entity", "one time", "one of each"],
)
def test_degenerate_histories_still_find_an_extreme_row(con, account, at):
    con.execute(
        f"""CREATE TABLE t AS SELECT i AS id, {account} AS account,
        DATE '2020-01-01' + {at} AS "at", if(i = 700, 1e6, 10 + hash(i) % 900 / 10) AS amount
        FROM range(900) r(i)"""
    )
    assert column(con, f"SELECT id FROM {OUTLIERS} WHERE is_outlier") == [700]
    assert 700 in one(con, f"FROM {ENTITIES} WHERE is_outlier")["keys"]


def test_too_few_rows_are_not_judged_and_none_give_none(con):
    con.execute(
        "CREATE TABLE t AS SELECT 1 AS id, 'a' AS account, DATE '2020-01-01' AS \"at\", 2.5 AS x"
    )
    found = one(con, f"FROM {ENTITIES}")
    assert (
        found["outlier_score"] is found["is_outlier"] is None and "too few rows" in found["reason"]
    )
    con.execute("DELETE FROM t")
    assert rows(con, f"FROM {ENTITIES}") == []


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("entity := 'account', \"time\" := 'amount'", ["'amount' must hold dates", "to_timestamp"]),
        ("entity := 'account', \"time\" := 'kind'", ["'kind' must hold dates", "'card'"]),
        ("entity := 'account', \"time\" := 'clock'", ["'clock' must hold dates"]),
        ("entity := 'account', \"time\" := 'never'", ["'never' must hold dates", "all NULL"]),
        ("entity := 'account', \"time\" := 'date'", ["time: there is no column 'date'"]),
        ("entity := 'acount', \"time\" := 'at'", ["entity: there is no column", "'account'"]),
        ("entity := 'never', \"time\" := 'at'", ["entity: no row has a value in never"]),
        ("entity := 'at', \"time\" := 'at'", ["both name 'at'"]),
        ("entity := 'since'", ["'since' would come back beside"]),
        ("\"time\" := 'at'", ["entities needs entity"]),
    ],
)
def test_bad_arguments_are_named(con, given, words):
    planted(con, count=5, days=100, schemes={})
    con.execute(
        'CREATE TABLE u AS SELECT *, "at"::TIME AS clock, NULL::DATE AS never, 1 AS since FROM t'
    )
    refused(con, f"FROM subout.entities('u', 'id', {given})", *words)
