"""Structure that looks like errors, and is not."""

import numpy as np
import pyarrow as pa
import pytest
from support import cells, load, rows, suspects


def payroll(n, seed):
    """Formulas that nearly give each other, with a rare term, a cap and a higher rate."""
    rng = np.random.default_rng(seed)
    hours = rng.choice([160, 120, 80], n, p=[0.85, 0.1, 0.05])
    overtime = rng.integers(1, 20, n) * (rng.random(n) < 0.2)
    bonus = rng.choice([250, 500, 1000], n) * (rng.random(n) < 0.03)
    rate = rng.lognormal(3.3, 0.4, n).round(2)
    gross = (rate * (hours + 1.5 * overtime) + bonus).round(2)
    tax = (0.2 * (gross - 1000).clip(0) + 0.2 * (gross - 9000).clip(0)).round(2)
    pension = (gross * 0.05).clip(max=500).round(2)
    paid = {"gross": gross, "tax": tax, "pension": pension, "net": (gross - tax - pension).round(2)}
    return {
        "id": np.arange(n),
        "hours": hours,
        "extra": overtime,
        "bonus": bonus,
        "rate": rate,
        **paid,
    }


@pytest.mark.parametrize(("n", "seed"), [(300, 0), (2000, 1), (10_000, 2)])
def test_a_payroll_is_quiet_until_a_figure_is_wrong(con, n, seed):
    table = payroll(n, seed)
    assert len(suspects(con, table)) <= n // 2000
    true, table["net"][0] = table["net"][0], table["net"][0] + 100
    assert suspects(con, table)[0, "net"]["expected_number"] == pytest.approx(true)


@pytest.mark.parametrize("names", [["gross", "pension"], ["gross", "tax"]])
def test_a_cap_a_higher_rate_and_rounding_are_not_errors(con, names):
    table = payroll(5000, 0)
    assert suspects(con, {name: table[name] for name in ["id", *names]}) == {}


def test_rows_of_one_kind_are_excused_but_not_a_bad_day(con):
    rng, ids = np.random.default_rng(0), np.arange(4000)
    x, is_odd = rng.uniform(10, 20, 4000), ids < 15
    table = {
        "id": ids,
        "x": x,
        "y": x + rng.normal(0, 0.1, 4000) + is_odd * rng.uniform(3, 6, 4000),
    }
    assert suspects(con, table | {"site": np.where(is_odd, "roof", "floor")}) == {}
    found = suspects(con, table | {"day": np.datetime64("2026-01-01") + ids // 20})
    assert sorted(row for row, _ in found) == list(range(15))


def test_a_value_that_another_column_explains_is_no_placeholder(con):
    rng, ids = np.random.default_rng(0), np.arange(2000)
    is_idle = ids % 40 == 0
    pay = np.where(is_idle, 0, rng.normal(3000, 300, 2000).round())
    table = {"id": ids, "pay": pay, "status": np.where(is_idle, "unemployed", "employed")}
    assert suspects(con, table) == {}
    assert len(suspects(con, table | {"pay": np.where(is_idle, -999, pay)})) == 50


def test_times_of_day_wrap_at_midnight(con):
    start = np.random.default_rng(0).integers(0, 86_400, 3000).astype("i4")
    times = [pa.array((start + k) % 86_400, pa.time32("s")) for k in (0, 1800)]
    assert suspects(con, {"id": np.arange(3000), "start": times[0], "stop": times[1]}) == {}


def test_a_blank_that_counts_as_zero(con):
    ids = np.arange(300)
    a, b, is_blank = ids * 37 % 1000, ids % 7, ids % 25 == 0
    table = {"id": ids, "a": a, "b": pa.array(b, mask=is_blank), "c": 1000 * a + b * ~is_blank}
    assert suspects(con, table) == {}


def test_a_wrong_value_does_not_cast_doubt_on_what_predicts_it(con):
    rng, ids = np.random.default_rng(0), np.arange(3000)
    x = rng.uniform(0, 100, 3000).round(2)
    y = (2 * x + rng.uniform(0, 5, 3000) + 40 * (ids % 100 == 0)).round(2)
    found = [cell["id"] for cell in cells(con, {"id": ids, "x": x, "y": y})]
    assert sorted(found[:30]) == list(range(0, 3000, 100))
    assert len(set(found)) == len(found)


def test_a_word_for_no_value_is_one_in_every_partition(con):
    ids = np.arange(4000)
    amounts = ["closed" if k % 10 == 0 else f"{k * 37 % 1000 / 4}" for k in ids]
    table = {"id": ids, "amount": amounts, "part": ids // 80}
    assert suspects(con, table, ", partition_by := 'part'") == {}


def test_columns_with_the_same_values_are_told_apart_without_their_names(con):
    rng, ids = np.random.default_rng(0), np.arange(6000)
    x = (ids % 10 * 3 + ids // 10 % 10 + rng.uniform(0, 4, 6000)).round(1)
    load(con, "t", {"id": ids, "a": ids % 10, "b": ids // 10 % 10, "x": x})
    con.execute("CREATE VIEW u AS SELECT id, a AS z, b, x FROM t")
    query = "SELECT id, expected FROM subout.cells('{}', 'id') ORDER BY cell_rank"
    assert rows(con, query.format("t")) == rows(con, query.format("u"))
