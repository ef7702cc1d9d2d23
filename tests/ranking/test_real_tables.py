"""Context, and tables as they come. In each, the first five rows are the faults."""

import generate
import numpy as np
import pytest
from support import flagged, judged, load, one, refused, rows

FAULTS = set(range(5))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def readings(rng, n=6000):
    values = rng.normal(size=(n, 3))
    values[:5, 0] = [14, -15, 17, -19, 22]
    return generate.columns(values)


def assert_found(con, table, options=""):
    found = judged(con, table, options)
    assert {row["id"] for row in found if row["outlier_rank"] <= 5} == FAULTS
    assert (ids := {row["id"] for row in found if row["is_outlier"]}) >= FAULTS and len(ids) <= 8
    return found[:5]


def spending(rng, n=6000):
    user = np.arange(n) % 150
    usual = np.where(user < 5, 30, np.geomspace(10, 3000, 150)[user])
    spent = usual * rng.lognormal(0, 0.1, n)
    spent[:5] *= [8, 11, 15, 20, 30]
    return {"id": np.arange(n), "user_id": user, "spent": spent.round(2)}


def test_a_value_is_judged_for_its_user_who_is_not_the_reason(con, rng):
    for row in assert_found(con, spending(rng)):
        assert row["subspace"] == ["spent"] and f"rows with user_id {row['id']} " in row["reason"]
    assert one(con, "FROM subout.summary('t', 'id')")["context"] == ["user_id"]


def test_context_can_be_named_and_an_identifier_can_be_a_feature(con, rng):
    table = spending(rng)
    table["team"] = table.pop("user_id")
    for row in assert_found(con, table, ", context := 'TEAM', categorical := 'team'"):
        assert row["subspace"] == ["spent"]
    used = one(con, "FROM subout.summary('t', 'id', context := 'team')")
    assert (used["features"], used["context"]) == (["spent"], ["team"])
    load(con, "t", spending(rng))
    assert not one(con, "FROM subout.summary('t', 'id', features := ['user_id', 'spent'])")[
        "context"
    ]
    refused(con, "FROM subout.outliers('t', 'id', context := 'usr_id')", "context", "user_id")
    refused(con, "FROM subout.outliers('t', 'id', context := 'id')", "context", "the key")
    refused(
        con, "FROM subout.outliers('t', 'id', context := 'hour(spent)')", "hour(spent)", "dates"
    )


def traffic(rng, part):
    """Busy by day, or on working days."""
    hours = np.arange(24 * 70)
    is_quiet = hours % 24 < 6 if part == "hour" else hours // 24 % 7 >= 5
    hours = np.concatenate([rng.permutation(hours[is_quiet]), hours[~is_quiet]])
    visits = np.where(np.arange(len(hours)) < is_quiet.sum(), 100, 900) * rng.normal(
        1, 0.05, len(hours)
    )
    visits[:5] = [820, 860, 900, 940, 980]
    at = np.datetime64("2026-01-05", "s") + hours * 3600
    return {"id": np.arange(len(hours)), "at": at, "visits": visits.round()}


@pytest.mark.parametrize("part", ["hour", "weekday"])
def test_a_value_is_judged_for_its_hour_and_weekday_also_on_later_days(con, rng, part):
    for row in assert_found(con, traffic(rng, part)):
        assert row["subspace"] == ["visits"] and f"{part}(at)" in row["reason"]
    con.execute("""
        CREATE TABLE m AS FROM subout.fit('t', 'id');
        CREATE TABLE later AS SELECT * REPLACE ("at" + INTERVAL 70 DAY AS "at") FROM t;
        CREATE TABLE undated AS SELECT id, visits FROM t
    """)
    found = rows(con, "FROM subout.score('m', 'later', 'id') WHERE is_outlier")
    assert {row["id"] for row in found} >= FAULTS and len(found) <= 8
    assert not any(row["missing_features"] for row in found)
    date = one(
        con, "FROM subout.explain('later', 'id', keys := [0], model := 'm') WHERE feature = 'at'"
    )
    assert date["value"].startswith("2026-0") and date["expected"] is None
    assert len(rows(con, "FROM subout.score('m', 'undated', 'id') WHERE is_outlier")) <= 3


def test_passing_back_the_summary_repeats_the_scores(con, rng):
    table = generate.sound("ledger", 2000) | {"card": [f"c{k}" for k in np.arange(2000) % 1900]}
    expected, used = judged(con, table), one(con, "FROM subout.summary('t', 'id')")
    assert used["context"] == ["customer_id", "hour(at)", "weekday(at)", "repeats(card)"]
    given = "".join(f", {name} := {used[name]}" for name in ("features", "context", "threshold"))
    assert judged(con, table, given) == expected


def test_a_shared_identifier_raises_a_row_and_is_no_alert(con, rng):
    table = readings(rng) | {"card": [f"c{max(k, 20) if k > 9 else k}" for k in range(6000)]}
    found = judged(con, table)
    assert not any(row["is_outlier"] for row in found[10:21])
    assert np.median([row["outlier_score"] for row in found[10:21]]) > 1
    assert all("11 rows have its card" in row["reason"] for row in found[10:21] if row["reason"])
    table["card"] = ["c0", "c0", *(f"c{k}" for k in range(2, 6000))]
    assert_found(con, table)


@pytest.mark.parametrize(
    "extra",
    [
        lambda rng, n: np.where(rng.random(n) < 0.01, rng.normal(50, 5, n), np.nan),
        lambda rng, n: (rng.random(n) < 0.01) * rng.lognormal(2, 0.5, n),
        lambda rng, n: (rng.random(n) < 0.01).astype(int),
        lambda rng, n: np.where(rng.random(n) < 0.006, "abroad", "home"),
        lambda rng, n: np.where(rng.random(n) < 0.005, -999, rng.normal(20, 3, n)),
    ],
    ids=["mostly blank", "mostly zero", "one-hot", "rare category", "placeholder"],
)
def test_an_odd_column_neither_hides_faults_nor_floods_the_top(con, rng, extra):
    assert_found(con, readings(rng) | {"extra": extra(rng, 6000)})


def test_a_placeholder_hides_no_fault_in_its_own_column(con, rng):
    table = readings(rng)
    table["a"][100:300] = -999
    assert_found(con, table)


def test_a_small_named_segment_is_judged_among_itself(con, rng):
    table = readings(rng, 20_000) | {
        "kind": np.where(np.arange(20_000) % 400 == 9, "firm", "person")
    }
    table["b"][table["kind"] == "firm"] += 25
    assert_found(con, table)
    table["b"][9] = 4000
    assert 9 in flagged(con, table)


def test_an_amount_that_is_far_too_small_is_an_outlier(con, rng):
    income = rng.lognormal(10, 0.6, 6000).round()
    income[:5] = [8, 15, 33, 50, 70]
    assert_found(con, {"id": np.arange(6000), "income": income, "age": rng.integers(20, 70, 6000)})


def test_a_value_at_an_hour_that_always_has_0_is_an_outlier(con, rng):
    hours = np.append([1, 26, 51, 76, 97], np.arange(120, 4000))
    sun = 800 * np.sin((hours % 24 - 7) / 11 * np.pi).clip(0) * rng.uniform(0.6, 1, len(hours))
    sun[:5] = [300, 400, 500, 600, 700]
    at = np.datetime64("2026-01-05", "s") + hours * 3600
    assert_found(con, {"id": np.arange(len(hours)), "at": at, "sun": sun.round(1)})


def test_one_wild_cell_among_many_columns(con, rng):
    values = rng.normal(size=(1000, 300))
    values[range(5), rng.integers(0, 300, 5)] = 16
    table = generate.columns(values, [f"x{j}" for j in range(300)])
    assert all(row["reason"].split()[1] == "16," for row in assert_found(con, table))


def test_a_row_beside_a_tight_group_counts_though_a_loose_group_is_sparser(con, rng):
    beside = [[2, 2], [3, 0], [0, 3], [-2.5, 1], [1, -2.5]]
    groups = rng.normal(0, 0.1, (1000, 2)), rng.normal(30, 4, (1000, 2))
    assert_found(con, generate.columns(np.vstack([beside, *groups])))


def test_a_broken_formula_and_a_broken_dependency_are_outliers(con):
    table = generate.orders(3000)
    table["total"][0] += 1.25
    table["town"][1] = "Exeter" if table["town"][1] != "Exeter" else "Durham"
    first, second = judged(con, table)[:2]
    assert first["is_outlier"] and {*first["subspace"]} == {"total", "price", "quantity"}
    assert second["is_outlier"] and second["subspace"] == ["town"]
    assert f"with postcode {table['postcode'][1]}" in second["reason"]


def test_a_time_of_day_wraps_at_midnight(con, rng):
    seconds = rng.normal(0, 3600, 2000) % 86400
    seconds[0] = 12 * 3600
    load(con, "s", {"id": np.arange(2000), "seconds": seconds.astype(int)})
    con.execute("CREATE TABLE t AS SELECT id, TIME '00:00' + to_seconds(seconds) AS clock FROM s")
    assert [
        row["id"] for row in rows(con, "FROM subout.outliers('t', 'id') WHERE outlier_rank = 1")
    ] == [0]
