"""Wrong numbers: formulas, estimates, wild values and placeholders."""

import datetime as dt

import numpy as np
import pyarrow as pa
import pytest
from support import cells, column, load, suspects

N = 1500
RNG = np.random.default_rng(0)
PRICE, QUANTITY = RNG.lognormal(3, 0.7, N).round(2), RNG.integers(1, 9, N)
NET, NOISE = (PRICE * QUANTITY).round(2), RNG.normal(size=(3, N))
OFF, FEE = RNG.choice([0, 0.1, 0.25], N, p=[0.85, 0.1, 0.05]), RNG.choice([0, 4.99, 9.99], N)
TAX, PARTS = (NET * 0.19).round(2), RNG.uniform(1, 50, (12, N)).round(2)
SOLD = {"price": PRICE, "quantity": QUANTITY}
FORMULAS = {
    "product": (SOLD, NET, "price"),
    "rare discount": (
        SOLD | {"off": OFF, "fee": FEE},
        (NET * (1 - OFF) + FEE).round(2),
        "− off",
    ),
    "chain": (SOLD | {"net": NET, "tax": TAX}, (NET + TAX).round(2), "+ tax"),
    "long sum": ({f"m{k}": own for k, own in enumerate(PARTS)}, PARTS.sum(0).round(2), "+ m11"),
    "ratio": ({"a": PARTS[0], "b": PRICE}, (PARTS[0] / PRICE).round(3), "÷ b"),
    "signed": ({"a": NOISE[0], "b": NOISE[1]}, NOISE[0] * NOISE[1], "× b"),
    "FLOAT": ({"price": PRICE.astype("f4"), "quantity": QUANTITY}, NET.astype("f4"), "price"),
}


def table(**columns):
    return {"id": np.arange(len(next(iter(columns.values())))), **columns}


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_found_in_dirty_data_and_mends_its_result(con, name):
    inputs, true, words = FORMULAS[name]
    result = true.copy()
    result[:20] *= 10
    found = suspects(con, table(**inputs, result=result, noise=NOISE[2]))
    assert set(found) == {(row, "result") for row in range(20)}
    for (row, _), cell in found.items():
        assert cell["expected_number"] == pytest.approx(true[row], rel=1e-6, abs=0.011)
        assert words in cell["reason"]
        assert cell["reason"].endswith("that holds in 1,480 of 1,500 rows")


def test_the_reason_of_a_product(con):
    price, quantity, total = PRICE.copy(), QUANTITY.copy(), NET.copy()
    price[0], quantity[0], total[0] = 10.3, 4, 412
    (cell,) = suspects(con, table(price=price, quantity=quantity, total=total)).values()
    assert cell | {"given": sorted(cell["given"])} == {
        "id": 0,
        "feature": "total",
        "value": "412",
        "expected": "41.2",
        "expected_number": 41.2,
        "given": ["price", "quantity"],
        "is_suspect": True,
        "cell_rank": 1,
        "reason": "total 412.00, where price 10.30 × quantity 4 is 41.20;"
        " that holds in 1,499 of 1,500 rows",
    }


def test_an_input_is_blamed_if_it_is_the_implausible_one(con):
    quantity = QUANTITY.copy()
    quantity[0] = 700
    found = suspects(con, table(price=PRICE, quantity=quantity, total=NET))
    assert [(key, cell["expected_number"]) for key, cell in found.items()] == [
        ((0, "quantity"), QUANTITY[0])
    ]


def test_blanks_neither_hide_a_formula_nor_are_suspect(con):
    blank = np.random.default_rng(1).random((3, N)) < 0.2
    blank[:, 0] = False
    columns = zip("pqt", (PRICE, QUANTITY, NET * np.append(10, np.ones(N - 1))), blank, strict=True)
    found = suspects(con, table(**{name: pa.array(own, mask=mask) for name, own, mask in columns}))
    assert set(found) == {(0, "t")}


def test_rows_of_another_kind_do_not_break_a_formula(con):
    kind = np.where(np.arange(N) % 25 == 1, "refund", "sale")
    total = np.where(kind == "refund", -NET, NET)
    total[0] *= 10
    found = suspects(con, table(**SOLD, total=total, kind=kind))
    assert set(found) == {(0, "total")}
    assert found[0, "total"]["reason"].endswith("1,439 of 1,440 rows with kind sale")


def test_a_close_relation_is_not_called_a_formula(con):
    total = (NET * np.exp(NOISE[0] / 100)).round(2)
    assert not any("holds in" in cell["reason"] for cell in cells(con, table(**SOLD, total=total)))


def test_a_duration_mends_a_time(con):
    start = np.datetime64("2026-01-01", "s") + (PARTS[0] * 200_000).astype(int)
    minutes = (PARTS[1] * 5).astype(int)
    stop = start + minutes * 60
    true, stop[0] = stop[0].astype(dt.datetime), np.datetime64("2062-01-01")
    found = suspects(con, table(start=start, minutes=minutes, stop=stop))
    assert {key: cell["expected"] for key, cell in found.items()} == {(0, "stop"): str(true)}


def test_a_slipped_point_is_mended_by_columns_that_are_in_proportion(con):
    x, y, z = ((np.exp(NOISE[0] / 4 + own / 80) * 5).round(2) for own in RNG.normal(size=(3, N)))
    true, z[0] = z[0], z[0] * 10
    found = suspects(con, table(x=x, y=y, z=z))
    assert set(found) == {(0, "z")}
    assert found[0, "z"]["expected_number"] == pytest.approx(true, rel=0.05)
    assert sorted(found[0, "z"]["given"]) == ["x", "y"]


def test_a_price_is_judged_within_its_product(con):
    product, quantity = np.arange(N) % 150, (PARTS[0] * 10).astype(int)
    paid = (quantity * PRICE[product] ** 2 * np.exp(NOISE[0] / 20)).round(2)
    true, paid[0] = paid[0], paid[0] * 4.1
    found = suspects(con, table(product=[f"p{k}" for k in product], quantity=quantity, paid=paid))
    assert [row for row, _ in found] == [0]
    (((_, name), cell),) = found.items()
    wanted = true if name == "paid" else quantity[0] * 4.1
    assert cell["expected_number"] == pytest.approx(wanted, rel=0.2)


def test_the_same_error_counts_only_where_the_spread_is_small(con):
    is_rough = np.arange(N) % 2 == 1
    y = PARTS[0] + NOISE[0] * np.where(is_rough, 3, 0.05)
    y[:2] = PARTS[0, :2] + 3
    found = suspects(con, table(x=PARTS[0], y=y, gauge=np.where(is_rough, "rough", "fine")))
    assert [row for row, _ in found] == [0]


@pytest.mark.parametrize("n", [100, N])
def test_one_wild_value_hides_no_other_fault(con, n):
    a = NOISE[0, :n].copy()
    a[:2] = -1
    b = a + NOISE[1, :n] / 50
    b[:2] = 1, 5000
    found = suspects(con, table(a=a, b=b))
    assert sorted(row for row, _ in found) == [0, 1]
    assert found[1, "b"]["expected_number"] == pytest.approx(-1, abs=0.05)


@pytest.mark.parametrize("wild", [1e6, -1e6, np.inf])
def test_one_column_is_enough_for_a_wild_value_of_which_nothing_is_expected(con, wild):
    found = suspects(con, table(amount=np.append(wild, PRICE)))
    assert [(key, c["expected"], c["given"]) for key, c in found.items()] == [
        ((0, "amount"), None, [])
    ]


@pytest.mark.parametrize("placeholder", [-999, -1, 0, 9999])
def test_placeholders(con, placeholder):
    height = (172 + NOISE[0] * 9).round()
    height[:25] = placeholder
    found = suspects(con, table(height=height, noise=NOISE[1]))
    assert set(found) == {(row, "height") for row in range(25)}
    assert "looks like a placeholder: 25 rows have it" in found[0, "height"]["reason"]


def test_a_date_can_be_a_placeholder(con):
    born = np.datetime64("1960-01-01") + (PARTS[0] * 300).astype(int)
    born[:9] = np.datetime64("1900-01-01")
    assert set(suspects(con, table(born=born))) == {(row, "born") for row in range(9)}


def test_zero_and_minus_one_are_values_where_they_belong(con):
    tolls, count = np.where(OFF > 0, PRICE + 50, 0), RNG.poisson(3, N)
    assert suspects(con, table(tolls=tolls, count=count, mood=RNG.integers(-1, 2, N))) == {}


@pytest.mark.parametrize(
    ("values", "wrong"),
    [
        (PRICE, -25),
        (QUANTITY, -3),
        (QUANTITY % 5 + 1, 9),
        ((PARTS[0] * 7).round(), 999),
        (OFF * PRICE, -5),
        (np.full(N, 0.19), 19),
    ],
)
def test_a_value_off_the_end_of_its_scale(con, values, wrong):
    assert set(suspects(con, table(x=np.append(wrong, values)))) == {(0, "x")}


def test_an_interval_is_shown_as_one(con):
    waits = [dt.timedelta(seconds=100_000 if k == 0 else 60 + k % 50) for k in range(500)]
    load(con, "u", table(wait=waits))
    (reason,) = column(con, "SELECT reason FROM subout.cells('u', 'id') WHERE is_suspect")
    assert reason.startswith("wait 1 day, 3:46:40, where most rows have 0:01:")


def test_a_cell_that_a_formula_confirms_is_not_blamed(con):
    is_pay = np.arange(N) % 5 == 1
    debit, credit, opening = np.where(is_pay, 0, PRICE), np.where(is_pay, NET, 0), PARTS[0] * 100
    kind = np.where(is_pay | (np.arange(N) == 0), "salary", "card")
    ledger = {"debit": debit, "credit": credit, "opening": opening.round(2), "kind": kind}
    found = suspects(con, table(**ledger, closing=(opening - debit + credit).round(2)))
    assert {key: cell["expected"] for key, cell in found.items()} == {(0, "kind"): "card"}


def test_placeholders_in_one_row_do_not_excuse_each_other(con):
    x, y = (5 + NOISE[:2] / 3).round(2)
    x[:8] = y[:8] = 0
    assert set(suspects(con, table(x=x, y=y))) == {(k, name) for k in range(8) for name in "xy"}


def test_nothing_negative_is_expected_of_a_column_that_never_is(con):
    load(con, "old", table(a=PARTS[0] + 50, b=PARTS[1], gap=PARTS[0] + 55 - PARTS[1] + NOISE[0]))
    con.execute("CREATE TABLE m AS FROM subout.fit('old', 'id')")
    con.execute("CREATE TABLE t AS SELECT 1 AS id, 50 AS a, 56 AS b, 0.5 AS gap")
    query = "SELECT expected FROM subout.explain('t', 'id', model := 'm') WHERE feature = 'gap'"
    assert column(con, query) == ["0"]


@pytest.mark.parametrize("change", [-7.5, 7.5])
def test_an_amount_does_not_vouch_for_itself_against_one_other_row(con, change):
    paid = PARTS[0, np.arange(N) // 2] + 10
    paid[0] += change
    found = cells(
        con,
        table(order_id=np.arange(N) // 2, paid=paid.round(2)),
        ", features := ['order_id', 'paid']",
    )
    assert {cell["id"] for cell in found[:2]} == {0, 1}
