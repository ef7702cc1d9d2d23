"""Numbers and dates that arrive as text give what the typed values give."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import column, one, refused, rows, seeded

from duckdb_subout.features import text_values

GROUPED = "format('{:,.2f}', x)"
NUMBERS = [
    "x::TEXT",
    f"'$' || {GROUPED}",
    f"replace({GROUPED}, ',', '''') || ' CHF'",
    f"translate({GROUPED}, ',.', ' ,')",
    f"translate({GROUPED}, ',.', '.,') || chr(160) || '€'",
    "x || '%'",
    "'EUR ' || x",
    "x || ' kg'",
    "if(x < 0, '($' || -x || ')', '$' || x)",
    "if(x < 0, -x || '-', x::TEXT)",
    "replace(x::TEXT, '-', chr(8722))",
]
DAYS = ["%Y-%m-%d", "%d %b %Y", "%B %-d, %Y", "%d-%b-%y", "%d.%m.%Y", "%-m/%-d/%Y", "%Y/%m/%d"]
SCORES = "SELECT outlier_score FROM subout.{} ORDER BY id"


@pytest.fixture
def con(con):
    con.execute("""
        CREATE TABLE t AS
        SELECT i AS id, 50 * (i % 3) + i % 7 AS other, 1 + i % 4 AS qty,
            (1500 * (i % 3 - 1) + i * 37 % 101 / 4)::DOUBLE AS x,
            DATE '2024-01-01' + (100 * (i % 3) + i % 29)::INT AS day,
            TIMESTAMP '2024-01-01' + to_minutes(99000 * (i % 3) + 41 * i) AS moment
        FROM range(150) r(i)
    """)
    return con


def respell(con, name, value, view="v"):
    con.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT * REPLACE ({value} AS {name}) FROM t")


def require_same(con, clean="t", options=""):
    """In a run, in a cluster's predicate, and between a model and what it scores."""
    features = ", features := ['other', 'qty', 'x', 'day', 'moment']"
    expected = column(con, SCORES.format(f"outliers('{clean}', 'id')"))
    assert column(con, SCORES.format(f"outliers('v', 'id'{options})")) == expected
    for fitted, scored in ((clean, ["v"]), ("v", [clean, "v"])):
        con.execute(
            f"CREATE OR REPLACE TABLE own AS FROM subout.fit('{fitted}', 'id'{features}{options})"
        )
        again = "" if fitted == "v" else options
        for name in scored:
            assert column(con, SCORES.format(f"score('own', '{name}', 'id'{again})")) == expected
    found = one(con, f"FROM subout.clusters('v', 'id'{options}) WHERE cluster_id = 1")
    selected = column(con, f"SELECT count(*) FROM v WHERE {found['predicate']}")
    assert selected == [found["predicate_size"]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("x", value) for value in NUMBERS),
        *(("day", f"strftime(day, '{day}')") for day in DAYS),
        ("moment", "strftime(moment, '%Y-%m-%dT%H:%M:%S')"),
        ("moment", "strftime(moment, '%d/%m/%Y %I:%M %p')"),
        ("moment", "strftime(moment + INTERVAL 330 MINUTE, '%Y-%m-%d %H:%M:%S+05:30')"),
    ],
)
def test_spellings(con, name, value):
    respell(con, name, value)
    require_same(con)


@pytest.mark.parametrize(
    ("name", "stray"), [("x", "#DIV/0!"), ("x", "about 3"), ("qty", "two"), ("day", "2024-02-30")]
)
def test_a_stray_cell_is_missing_and_counted(con, name, stray):
    respell(con, name, f"if(id = 4, '{stray}', {name}::TEXT)")
    respell(con, name, f"if(id = 4, NULL, {name})", "clean")
    require_same(con, "clean")
    found = one(con, "FROM subout.summary('v', 'id')")["treatments"]
    assert {t["name"]: t["stray_cells"] for t in found if stray in t["why"]} == {name: 1}
    con.execute(f"CREATE TABLE m AS FROM subout.fit('t', 'id', features := ['other', '{name}'])")
    alone = "WITH q AS (FROM v WHERE id = 4) FROM subout.score('m', 'q', 'id')"
    assert one(con, alone)["missing_features"] == [name]


@pytest.mark.parametrize(
    ("name", "value", "option", "typed"),
    [
        ("x", "1 + id % 9 || ',234'", "decimal_mark := 'point'", "(1 + id % 9) * 1000 + 234"),
        ("x", "1 + id % 9 || ',250'", "decimal_mark := 'comma'", "1.25 + id % 9"),
        (
            "day",
            "1 + id % 9 || '/04/2026'",
            "date_order := 'dmy'",
            "make_date(2026, 4, 1 + id % 9)",
        ),
        (
            "day",
            "1 + id % 9 || '/04/2026'",
            "date_order := 'mdy'",
            "make_date(2026, 1 + id % 9, 4)",
        ),
    ],
)
def test_an_ambiguous_spelling_is_an_error_that_names_the_fix(con, name, value, option, typed):
    respell(con, name, value)
    respell(con, name, typed, "clean")
    refused(con, "FROM subout.outliers('v', 'id')", f"'{name}'", option, "as_text")
    require_same(con, "clean", f", {option}")
    assert name in one(con, f"FROM subout.summary('v', 'id', as_text := '{name}')")["categorical"]


def test_a_load_in_another_unit_is_not_read_as_the_models(con):
    respell(con, "x", "x || ' kg'")
    con.execute("CREATE TABLE m AS FROM subout.fit('v', 'id')")
    respell(con, "x", "x || if(id = 4, ' g', ' kg')", "later")
    query = "SELECT id FROM subout.score('m', 'later', 'id') WHERE missing_features = ['x']"
    assert column(con, query) == [4]
    respell(con, "x", "x || ' g'", "later")
    refused(con, query, "'x'", "in kg")


def test_a_load_that_contradicts_the_models_decimal_mark_is_refused(con):
    respell(con, "x", NUMBERS[3])
    respell(con, "x", NUMBERS[1], "later")
    con.execute("CREATE TABLE m AS FROM subout.fit('v', 'id')")
    refused(con, "FROM subout.score('m', 'later', 'id')", "'x'", "decimal_mark")
    assert len(rows(con, "FROM subout.score('m', 'later', 'id', decimal_mark := 'point')")) == 150


@pytest.mark.parametrize(
    "value",
    [
        "['0', '1', '2', '3+'][1 + id % 4]",
        "['$5', '€5', '£7'][1 + id % 3]",
        "['2 days', '2 weeks', '1 year'][1 + id % 3]",
        "if(id % 100 = 0, '5+', (id % 5)::TEXT)",
        "['96%', '0.64', '12%', '0.5'][1 + id % 4]",
        "'INV ' || id % 5",
        "'1.2.' || 10 + id % 3",
        "'00' || id % 4",
    ],
)
def test_text_that_only_resembles_numbers_is_a_category(con, value):
    respell(con, "x", value)
    assert one(con, "FROM subout.summary('v', 'id')")["categorical"] == ["x"]


def parsed(words):
    text = pa.array(words)
    guess = text_values.guess("x", text, np.ones(len(words), int))
    return text_values.parse(text, guess.choose(None)).to_pylist()


@seeded(40)
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    frame=st.sampled_from(["{}", "${}", "{} €", "{}%", " {} "]),
)
def test_numbers_come_back_as_they_were_written(cents, marks, frame):
    words = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert parsed([frame.format(word) for word in words]) == [n / 100 for n in cents]


@seeded(40)
@given(
    days=st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)), max_size=6),
    form=st.sampled_from([day.replace("%-", "%") for day in DAYS]),
)
def test_dates_come_back_as_they_were_written(days, form):
    days = [dt.date(2024, 1, 31), *days]
    assert parsed([day.strftime(form) for day in days]) == days
