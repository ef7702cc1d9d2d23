"""A sound load passes, whatever its size; a broken one fails, with its column and its kind."""

import generate
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, load, refused, rows, seeded

import duckdb_subout
from duckdb_subout.drift import sketch
from duckdb_subout.drift.shares import percent
from duckdb_subout.features import keys


def orders(n, seed):
    table = generate.orders(n, seed)
    table["day"] = np.datetime64("2026-01-01") + (
        np.arange(n) % 30 * (seed == 0) + 40 * seed
    ).astype("m8[D]")
    return table


@pytest.fixture(scope="module")
def con():
    with duckdb_subout.connect() as con:
        load(con, "old", orders(3000, 0))
        load(con, "new", orders(600, 1))
        yield con.execute("CREATE TABLE model AS FROM subout.fit('old', 'id')")


def verdicts(con, query, model="model", options=""):
    call = f"subout.drift('{model}', 'tonight'{options})"
    return rows(con, f"WITH tonight AS ({query}) FROM {call} ORDER BY feature")


def drifted(con, query, model="model", options=""):
    found = verdicts(con, query, model, options)
    return {row["feature"]: (row["kind"], row["reason"]) for row in found if row["has_drifted"]}


def test_a_sound_load_has_a_row_for_each_feature_and_no_drift(con):
    found = verdicts(con, "FROM new")
    assert [row["feature"] for row in found] == sorted({*orders(1, 0)} - {"id", "receipt"})
    assert {(row["has_drifted"], row["kind"], row["reason"]) for row in found} == {
        (False, None, None)
    }
    assert not any(drifted(con, f"FROM new LIMIT {n}") for n in (1, 2, 10, 100))


@pytest.mark.parametrize(
    ("name", "value", "kind", "words"),
    [
        ("warmth", "warmth + 6", "shift", "warmth is"),
        ("total", "total * 100", "scale", "total is about 100 times what it was"),
        ("warmth", "-warmth", "scale", "has changed its sign"),
        ("warmth", "15 + (warmth - 15) / 3", "scale", "times as much"),
        ("warmth", "if(id % 25 = 0, warmth * 1000, warmth)", "shift", "in 24 of 600 rows (4%)"),
        ("quantity", "5", "constant", "quantity is 5 in 600 of 600 rows"),
        ("town", "'Durham'", "constant", "town is 'Durham'"),
        ("hour", "if(id % 4 = 0, NULL, hour)", "blanks", "in 150 of 600 rows (25%), against none"),
        ("hour", "'unknown'", "blanks", "unreadable in 600 of 600"),
        ("hour", "DATE '2026-01-01'", "blanks", "unreadable in 600 of 600"),
        ("total", "if(id % 20 = 0, -999, total)", "placeholder", "total is -999 in 30 of 600"),
        ("total", "if(id % 5 = 0, 0, total)", "placeholder", "total is 0 in 120 of 600"),
        ("day", "if(id % 5 = 0, DATE '1970-01-01', day)", "placeholder", "day is 1970-01-01"),
        ("product", "if(id % 5 = 0, '-1', product)", "placeholder", "product is '-1'"),
        ("day", "DATE '1970-01-20' + id::INT % 3", "shift", "day is before 2016-01-04 in 600 of"),
        ("product", "lower(product)", "new category", "a new spelling in 600 of 600"),
        ("product", "product[5:]", "new category", "unlike any in the baseline"),
        ("town", "replace(town, 'Durham', 'York')", "new category", "town is 'York'"),
        ("town", "replace(town, 'Durham', 'DURHAM')", "new category", "town is 'DURHAM'"),
        ("town", "replace(town, 'Durham', 'Exeter')", "shift", "town is 'Durham' in 0 of 600"),
        ("price", "lag(price) OVER (ORDER BY id)", "broken relation", "price no longer goes with"),
    ],
)
def test_each_fault_is_named_and_no_other_column_is_blamed(con, name, value, kind, words):
    found = drifted(con, f"SELECT * REPLACE ({value} AS {name}) FROM new")
    assert [*found] == [name] and found[name][0] == kind and words in found[name][1], found


def test_a_relation_that_two_columns_share_alone_blames_both(con):
    found = drifted(con, "SELECT * REPLACE (lag(town) OVER (ORDER BY id) AS town) FROM new")
    assert {*found} == {"town", "postcode"} and "may be in postcode" in found["town"][1]


@pytest.mark.parametrize("name", ["hour", "day", "receipt"])
def test_a_missing_column(con, name):
    query = f"SELECT * EXCLUDE ({name}), 1 AS extra FROM new"
    assert drifted(con, query) == {name: ("missing column", f"the load has no column {name}")}
    assert not drifted(con, query, options=f", exclude := '{name.upper()}'")


@pytest.mark.parametrize(
    ("query", "kind", "words"),
    [
        ("FROM new UNION ALL FROM new", "repeated rows", "600 of 1,200 rows (50%) repeat the key"),
        (
            "SELECT * EXCLUDE (id) FROM (FROM new UNION ALL (FROM new LIMIT 200))",
            "repeated rows",
            "200 of 800 rows (25%) repeat the values",
        ),
        (
            "SELECT * EXCLUDE (id) FROM (FROM new LIMIT 1), range(300)",
            "repeated rows",
            "299 of 300",
        ),
        ("FROM new LIMIT 0", "no rows", "the load has no rows"),
    ],
)
def test_a_fault_of_the_whole_load_has_no_feature(con, query, kind, words):
    found = drifted(con, query)
    assert [*found] == [None] and found[None][0] == kind and words in found[None][1], found


def test_a_huge_load_passes_with_a_tiny_shift_however_it_is_cut_and_fails_if_sent_twice(con):
    load(con, "huge", orders(300_000, 2))
    assert not drifted(con, "SELECT * REPLACE (warmth + 0.05 AS warmth) FROM huge")
    broken = "SELECT * REPLACE (total * 10 AS total, 'x' || id % 3000 AS town) FROM huge"
    found = verdicts(con, broken)
    assert {row["feature"] for row in found if row["has_drifted"]} == {"total", "town"}
    assert verdicts(con, f"SELECT * FROM ({broken}) ORDER BY hash(id)") == found
    assert "about 50% of 600,000" in drifted(con, "FROM huge UNION ALL FROM huge")[None][1]


@pytest.mark.parametrize("kind", [*generate.SOUND[:1], *generate.SOUND[3:], "coarse"])
def test_sound_tables_of_other_kinds_pass(con, kind):
    table = (
        generate.columns(generate.grid(0, 9000, 3))
        if kind == "coarse"
        else generate.sound(kind, 9000)
    )
    load(con, "whole", table)
    con.execute("CREATE OR REPLACE VIEW part AS FROM whole WHERE id BETWEEN 3 AND 700")
    con.execute("CREATE OR REPLACE TABLE own AS FROM subout.fit('part', 'id')")
    for n in (100, 1000, 8000):
        assert not drifted(con, f"FROM whole WHERE id > 700 LIMIT {n}", "own")


def test_partitions_are_weighed_as_the_load_has_them(con):
    shops = "SELECT id, id % 3 AS shop, 10 ** (id % 3) * hour AS x, warmth FROM"
    con.execute(f"CREATE VIEW shops AS {shops} old")
    con.execute("CREATE TABLE parted AS FROM subout.fit('shops', 'id', partition_by := 'shop')")
    assert not drifted(con, f"{shops} new WHERE id % 3 = 2", "parted")
    assert [*drifted(con, f"SELECT * REPLACE (x * 9 AS x) FROM ({shops} new)", "parted")] == ["x"]
    moved = drifted(con, f"SELECT * REPLACE (shop + 1 AS shop) FROM ({shops} new)", "parted")
    assert moved["shop"][0] == "new category" and moved["shop"][1].endswith("shop = 3")
    found = verdicts(con, f"SELECT * EXCLUDE (shop) FROM ({shops} new)", "parted")
    assert [row["has_drifted"] for row in found] == [True, None, None]


def test_a_model_that_follows_time_is_a_baseline_too(con):
    options = "entity := 'product', \"time\" := 'day'"
    con.execute(f"CREATE TABLE timed AS FROM subout.fit('old', 'id', {options})")
    assert not drifted(con, "FROM new", "timed")
    assert [*drifted(con, "SELECT * REPLACE (0.5 AS hour) FROM new", "timed")] == ["hour"]


@pytest.mark.parametrize("kind", ["plain", "exact", "partitioned", "spelt_partitions", "peers"])
def test_a_model_of_format_1_is_a_baseline_too(con, kind):
    folder = ROOT / "tests" / "storage" / "format_1"
    model, source = folder / f"{kind}.parquet", f"FROM '{folder / 'rows.parquet'}'"
    assert not drifted(con, source, model)
    assert [*drifted(con, f"SELECT * REPLACE (x * 100 AS x) {source}", model)] == ["x"]


def test_bad_calls_name_their_cause(con):
    refused(con, "FROM subout.drift(NULL, 'new')", "name a model")
    refused(con, "FROM subout.drift('model', NULL)", "name a source")
    refused(con, "FROM subout.drift('new', 'model')", "not a table that subout.fit made")
    refused(con, "FROM subout.drift('model', 'new', exclude := 'twon')", "Did you mean 'town'")


@seeded(20)
@given(st.integers(0, 1000), st.integers(1, 40_000), st.integers(1, 5))
def test_a_sketch_is_the_lowest_distinct_hashes_however_rows_arrive(seed, kinds, parts):
    rng = np.random.default_rng(seed)
    hashes = rng.choice(rng.integers(1, 2**64, kinds, np.uint64), 30_000)
    found = sketch.Sketch.of(hashes[:0], np.empty((1, 0)))
    for part in np.array_split(hashes, parts):
        found = found.merged(sketch.Sketch.of(part, part[None] % 7.0))
    lowest, counts = (own[: sketch.SIZE] for own in np.unique(hashes, return_counts=True))
    assert [own.tolist() for own in found] == [
        lowest.tolist(),
        counts.tolist(),
        [(lowest % 7.0).tolist()],
    ]
    assert found.repeated(30_000) == pytest.approx(1 - len({*hashes}) / 30_000, abs=0.03)


@seeded(30)
@given(st.lists(st.text(max_size=3), min_size=1, max_size=30))
def test_keys_have_the_same_hash_only_if_they_are_the_same(texts):
    found = keys.hashes([pa.array(["", *texts], pa.string())[1:]]).tolist()
    assert len({*zip(texts, found, strict=True)}) == len({*texts}) == len({*found})


def test_a_share_is_never_rounded_to_all_or_nothing():
    shares = 0, 0.00004, 0.004, 0.05, 0.5, 0.9996, 1
    assert [*map(percent, shares)] == ["0%", "0.004%", "0.4%", "5%", "50%", "99.96%", "100%"]
