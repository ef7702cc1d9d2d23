"""Each cause is one finding, whose predicate selects its rows and no others."""

import generate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import column, load, refused, rows, seeded

import duckdb_subout
from duckdb_subout.findings.gaps import detached

N = 1500


def findings(con, table=None, arguments="'id'"):
    """With the `ids` that each predicate selects in SQL."""
    if table is not None:
        load(con, "t", table)
    found = rows(con, f"FROM subout.findings('t', {arguments}) ORDER BY finding_id")
    assert [own["finding_id"] for own in found] == list(range(1, len(found) + 1))
    for own in found:
        own["ids"] = column(con, f"SELECT id FROM t WHERE {own['predicate']} ORDER BY id")
        assert len(own["ids"]) == own["row_count"], own
    return found


def about(found, ids):
    (own,) = (own for own in found if own["ids"] == sorted(ids))
    return own


def people(seed=0, n=N):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 9, n).round(1)
    return {
        "id": np.arange(n),
        "height": height,
        "weight": (height**2 / 420 * rng.lognormal(0, 0.08, n)).round(1),
        "income": rng.lognormal(10, 0.5, n).round(),
        "walk": rng.exponential(2, n).round(1),
        "shop": rng.choice(["north", "south", "east"], n).astype(object),
    }


def test_three_defects_are_three_findings_in_plain_words(con):
    table = people()
    table["height"][:25], table["income"][40:70] = -1, 9999999
    table["weight"][25:37] *= 1000
    found = findings(con, table)
    assert len(found) == 3
    placeholder, slip = about(found, range(25)), about(found, range(25, 37))
    assert placeholder["description"].startswith("height is -1 in 25 rows, a placeholder")
    assert (placeholder["predicate"], placeholder["subspace"]) == ('"height" = -1', ["height"])
    assert slip["description"].startswith("weight is 1,000 times too large in 12 rows")
    assert slip["predicate"].startswith('"weight" > ') and len(slip["predicate"]) < 18
    assert about(found, range(40, 70))["finding_id"] == 1
    assert [own["ids"] for own in findings(con, None, "'id', top := 1")] == [[*range(40, 70)]]


@pytest.mark.parametrize(
    ("name", "count", "factor", "words"),
    [
        ("income", 15, 1000, "1,000 times too large"),
        ("income", 300, 100, "100 times too large"),
        ("income", 40, 0.001, "1,000 times too small"),
        ("height", 200, 0.01, "100 times too small"),
        ("weight", 20, 37, "far from all others"),
    ],
)
def test_a_slip_of_the_unit_is_one_finding_however_many_rows_have_it(
    con, name, count, factor, words
):
    table = people(1)
    table[name][:count] *= factor
    assert words in about(findings(con, table), range(count))["description"]


def test_a_columns_own_gaps_hide_no_slip_and_are_no_findings(con):
    table = people(9)
    table["income"] = (
        table["height"] * np.array([50, 110, 180, 280, 900])[table["id"] % 5]
    ).round()
    table["income"][:12] *= 1000
    (found,) = findings(con, table)
    assert found["ids"] == list(range(12)) and "1,000 times too large" in found["description"]


def test_a_placeholder_just_below_small_amounts_is_found(con):
    table = people(2)
    table["walk"][:25] = -1
    assert about(findings(con, table), range(25))["kind"] == "placeholder"


def test_a_fault_of_one_source_names_it(con):
    table = people(3)
    table["shop"][:60] = "west"
    table["income"][:60] *= 100
    assert "all have shop 'west'" in about(findings(con, table), range(60))["description"]


def test_broken_formulas_dependencies_and_text_are_grouped_by_cause(con):
    table = generate.orders(N)
    table["total"][:9] += np.arange(9) + 3.3
    table["town"][10:14] = np.where(table["town"][10:14] == "Exeter", "Durham", "Exeter")
    table["town"][20:23] = [town[:2] + town[3:] for town in table["town"][20:23]]
    table["hour"] = table["hour"].astype(str).astype(object)
    table["hour"][30:32] = "#REF!"
    found = findings(con, table)
    formula = about(found, range(9))
    assert formula["description"].startswith("total is not price × quantity in 9 rows; for example")
    assert formula["predicate"] == 'abs("total" - "price" * "quantity") > 0.001'
    assert about(found, range(10, 14))["description"].startswith("town does not go with postcode")
    assert about(found, range(20, 23))["kind"] == "misspelling"
    assert about(found, [30, 31])["predicate"] == "\"hour\" = '#REF!'"
    assert len(found) == 4


def test_a_clump_a_lone_row_and_a_segment(con):
    table, rng = generate.sound("normal", 3000), np.random.default_rng(0)
    table["u"], table["v"] = rng.normal(0, 1, (2, 3000))
    table["v"] = table["u"] + 0.1 * table["v"]
    table["u"][:8], table["v"][:8] = rng.normal(1.9, 0.02, 8), rng.normal(-0.7, 0.02, 8)
    table["w"] = rng.normal(0, 1, 3000)
    table["w"][10] = 40
    table["kind"] = np.where(np.arange(3000) >= 2900, "firm", "person")
    for name in "abc":
        table[name][2900:] += 2.5 * np.ptp(table[name]) * rng.random(100) / 3 + 3
    found = findings(con, table)
    assert set(about(found, range(8))["subspace"]) >= {"u", "v"}
    assert about(found, [10])["description"].startswith("w 40")
    segment = about(found, range(2900, 3000))
    assert (segment["kind"], segment["predicate"]) == ("segment", "\"kind\" = 'firm'")
    assert segment["finding_id"] == len(found)


@pytest.mark.parametrize("kind", generate.SOUND)
def test_a_sound_table_has_next_to_no_findings(con, kind):
    found = findings(con, generate.sound(kind, 1200, seed=4))
    assert sum(own["row_count"] for own in found if own["kind"] != "segment") <= 2, found


def test_order_and_threads_change_nothing(con):
    table = generate.dirty_orders(800)[0]
    found = findings(con, table)
    assert len(found) >= 5
    con.execute("SET threads = 1")
    assert findings(con, {name: own[::-1] for name, own in reversed(table.items())}) == found


@pytest.mark.parametrize("key", ["NULL", "['id', 'receipt']", "NULL, exclude := 'hour'"])
def test_rows_are_told_apart_with_any_key_or_none(con, key):
    table = generate.dirty_orders(800)[0]
    table["id"] = table["id"] + 0.5  # no key that could stand in
    del table["receipt" if key.startswith("NULL") else "hour"]
    selected = [
        own["ids"]
        for own in findings(
            con,
            table,
            key + ", features := ['product', 'price', 'quantity', 'total', 'postcode', 'town']",
        )
    ]
    assert [1.5] in selected and [2.5] in selected and [4.5, 5.5] in selected
    assert {id for own in selected for id in own} <= {k + 0.5 for k in range(8)}


@pytest.mark.parametrize(
    "key",
    [
        "id / 3",
        "md5(id::TEXT)::UUID",
        "unhex(md5(id::TEXT))",
        "{'a': id}",
        "[id]",
        "to_days(id::INT)",
    ],
)
def test_a_list_of_keys_of_any_type(con, key):
    load(con, "o", generate.dirty_orders(300)[0])
    con.execute(f"CREATE TABLE t AS SELECT *, {key} AS k FROM o")
    assert about(findings(con, None, "'k', exclude := 'id'"), [3])["subspace"][0] == "warmth"


def test_a_fault_in_many_partitions_is_one_finding_and_their_levels_are_none(con):
    table = people(5)
    table["income"] *= np.where(table["shop"] == "east", 1000, 1)
    table["height"][:30] = -999
    (found,) = findings(con, table, "'id', partition_by := 'shop'")
    assert found["ids"] == list(range(30))


def test_a_model_judges_new_rows_as_they_are_spelt(con):
    load(con, "old", people(6))
    con.execute("CREATE TABLE m AS FROM subout.fit('old', 'id')")
    table = people(7, 300)
    table["weight"][:6] *= 1000
    table["shop"][10:13] = "NORTH"
    table["weight"] = np.array([f"{value:,.1f}" for value in table["weight"]])
    found = findings(con, table, "'id', model := 'm'")
    assert "1,000 times too large" in about(found, range(6))["description"]
    assert about(found, range(10, 13))["predicate"] == "\"shop\" = 'NORTH'"


def test_a_model_finds_one_cause_where_a_whole_load_is_wrong(con):
    load(con, "old", people(6))
    con.execute("CREATE TABLE m AS FROM subout.fit('old', 'id')")
    table = people(7, 300)
    table["weight"] *= 100
    table["income"][:], table["shop"][:30] = -1, "abroad"
    found = {own["kind"]: own for own in findings(con, table, "'id', model := 'm'")}
    assert found["unit slip"]["description"].startswith("weight is 100 times too large in 300 rows")
    assert found["placeholder"]["predicate"] == '"income" = -1'
    assert "most fitted rows have" in found["placeholder"]["description"]
    assert found["new category"]["ids"] == list(range(30)) and len(found) == 3


def test_faults_that_many_rows_share_do_not_excuse_each_other(con):
    table = generate.orders(3000)
    table["town"][:120] = "Exeter"
    wrong = np.flatnonzero(table["town"] != generate.orders(3000)["town"])
    assert about(findings(con, table), wrong)["kind"] == "broken relation"
    table = people(10, 3000)
    table["shop"][:25], table["height"][100:200] = "nroth", 0
    table["age"] = np.where(table["id"] // 100 == 3, 0, 18 + table["id"] * 7 % 62)
    found = findings(con, table)
    assert about(found, range(25))["kind"] == "misspelling"
    assert about(found, range(100, 200))["kind"] == "placeholder"
    assert about(found, range(300, 400))["description"].startswith("age is 0 in 100 rows")


def test_a_wrong_sign_is_no_placeholder_and_a_slip_is_no_episode(con):
    table = generate.orders(3000)
    table["quantity"][:40] *= -1
    assert "wrong sign" in about(findings(con, table), range(40))["description"]
    table = people(11, 3000) | {"card": np.arange(3000) % 200}
    table["income"][:20] *= 1000
    assert [own["kind"] for own in findings(con, table, "'id', entity := 'card'")] == ["unit slip"]


def test_an_episode_is_one_finding_that_names_its_entity(con):
    rng, n = np.random.default_rng(0), 4000
    table = {
        "id": np.arange(n),
        "card": np.append([7] * 15, rng.integers(0, 80, n - 15)),
        "at": np.datetime64("2026-01-01", "s") + rng.integers(0, 300 * 86400, n),
        "amount": rng.lognormal(3, 0.4, n).round(2),
    }
    table["at"][:15] = np.datetime64("2026-08-01", "s") + 60 * np.arange(15)
    (found,) = findings(con, table, "'id', entity := 'card', \"time\" := 'at'")
    assert found["kind"] == "episode" and found["description"].startswith("card = 7: ")
    assert found["ids"] == list(range(15))
    assert found["predicate"].startswith('"card" = 7 AND "at" BETWEEN')


@pytest.mark.parametrize(
    "value",
    [
        "x::FLOAT",
        "x::DECIMAL(18, 3)",
        "(x * 10)::UINTEGER",
        "(x * 10)::HUGEINT + 100000000000000000000",
        "if(id % 99 = 50, 'NaN'::DOUBLE, x)",
        "if(id < 12, 'inf'::DOUBLE, x)",
        "if(id % 99 = 50, 'NaN', x::VARCHAR)",
        "'$' || format('{:,.2f}', x)",
        "[x, sin(id)]",
        "DATE '2020-01-01' + x::INT",
        "TIMESTAMPTZ '2020-01-01' + to_seconds(x)",
        "(TIMESTAMP '2020-01-01' + to_seconds(x))::TIMESTAMP_NS",
        "to_seconds(x)",
    ],
)
def test_a_predicate_is_exact_for_a_column_of_any_type_and_name(con, value):
    load(con, "p", people(8, 400))
    con.execute(f"""
        SET TimeZone = 'Asia/Tokyo';
        CREATE TABLE t AS SELECT id, walk, {value} AS "it's ""x""; --"
        FROM (SELECT *, height * if(id < 12, 1000, 1) AS x FROM p)
    """)
    assert findings(con)[0]["ids"] == list(range(12))


def test_narrow_integers_do_not_overflow_in_a_formula(con):
    con.execute("""
        CREATE TABLE t AS SELECT id, a, b, a::INT * b + if(id < 6, 1000 + 37 * id, 0) AS c
        FROM (
            SELECT i AS id, (20 + hash(i) % 100)::TINYINT AS a,
                (20 + hash(-i, 1) % 100)::TINYINT AS b
            FROM range(600) r(i)
        )
    """)
    assert about(findings(con), range(6))["kind"] == "broken formula"


def test_more_rows_than_a_list_of_keys_should_hold(con):
    table, rng = generate.orders(8000), np.random.default_rng(1)
    table["town"][:170] = rng.permutation(table["town"][:170])
    first = findings(con, table)[0]
    assert (
        first["row_count"] == 100 and "(the predicate selects 100 of them)" in first["description"]
    )
    assert max(first["ids"]) < 170


def test_tables_that_cannot_be_judged_and_bad_options(con):
    load(con, "t", people(n=5))
    assert findings(con) == findings(con, people(n=0)) == []
    load(con, "t", people(n=50))
    refused(con, "FROM subout.findings('t', 'id', top := 0)", "top must be at least 1")


@pytest.mark.filterwarnings("ignore:invalid value encountered in multiply")
@seeded(15)
@given(st.integers(0, 10**6))
def test_any_mess_gives_predicates_that_hold(seed):
    rng = np.random.default_rng(seed)
    table = people(seed, n := int(rng.integers(20, 400)))
    for _ in range(rng.integers(1, 6)):
        name, some = rng.choice(["height", "weight", "walk"]), rng.random(n) < rng.random() ** 3
        table[name][some] *= rng.choice([0, -1, 1e3, 1e-3, 1e200, np.nan, np.inf])
        table["shop"][rng.integers(n)] = rng.choice([None, "nroth", "'", "XXX"])
    key = rng.choice(["'id'", "NULL", "'id', partition_by := 'shop'", "'id', search := 'exact'"])
    with duckdb_subout.connect() as con:
        for own in findings(con, table, key):
            assert own["row_count"] and "\0" not in own["description"]


@pytest.mark.parametrize(
    "draw", ["normal", "lognormal", "exponential", "standard_cauchy", "poisson"]
)
def test_a_smooth_tail_has_no_gap(draw):
    rng = np.random.default_rng(0)
    columns = [getattr(rng, draw)(size=n).astype(float) for n in [30, 300, 3000] * 30]
    assert sum(len(detached(own)) for own in columns) <= 1
