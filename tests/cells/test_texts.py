"""Wrong categories and text."""

import numpy as np
import pytest
from support import cells, suspects

N = 1200
ROWS = np.arange(N)


def column_of(values, **wrong):
    """The values in turn, with those at rows r0, r1 and so on replaced."""
    found = [values(k) if callable(values) else values[k % len(values)] for k in range(N)]
    for row, value in wrong.items():
        found[int(row[1:])] = value
    return {"id": ROWS, "c": found}


@pytest.mark.parametrize("slip", ["Londn", "Lodnon", "Londoon", "Lomdon"])
def test_a_slip_is_mended(con, slip):
    found = suspects(con, column_of(["London", "Paris", "Madrid"], r0=slip))
    assert [(key, c["value"], c["expected"], c["reason"]) for key, c in found.items()] == [
        ((0, "c"), slip, "London", f"c '{slip}' is nearly 'London', which 399 rows have")
    ]


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("typical", "atypical"),
        ("Class A", "Class B"),
        ("Route 66", "Route 67"),
        ("North East", "North West"),
        ("card", " CARD"),
        ("card", "cheque"),
        ("card", ""),
        ("card", None),
    ],
)
def test_a_rare_category_or_a_blank_is_not_a_fault(con, common, rare):
    assert suspects(con, column_of([common, "other"], r0=rare)) == {}


@pytest.mark.parametrize(
    ("values", "wrong", "words"),
    [
        (lambda k: f"AB-{k:04}", "AB0007", "'A9', where 1,199 of 1,200 rows have 'A-9'"),
        (lambda k: f"AB-{k:04}", "AB-007", "'AA-999', where 1,199 of 1,200 rows have 'AA-9999'"),
        (lambda k: f"{'jo.' * (k % 2)}u{k}@example.org", "u0example.org", "where 1,199 of 1,200"),
        (lambda k: f"{k * 2654435761 % 2**32:08x}", "0a1", "have 'XXXXXXXX'"),
        (lambda k: f"AB-{k:04}", "xxx", "looks like a placeholder"),
    ],
)
def test_an_identifier_has_a_pattern(con, values, wrong, words):
    found = suspects(con, column_of(values, r0=wrong))
    assert [(key, cell["value"], cell["expected"]) for key, cell in found.items()] == [
        ((0, "c"), wrong, None)
    ]
    assert words in found[0, "c"]["reason"]


def test_prose_and_growing_numbers_have_no_pattern(con):
    endings = ["", " (again)", ", twice", " - 3 times", "!", " & more"] + [""] * 60
    note = column_of(lambda k: f"call {k} about the bill{endings[k % 66]}")["c"]
    assert suspects(con, column_of(lambda k: f"C{k * 17}") | {"note": note}) == {}


def test_text_among_numbers_is_suspect_unless_it_is_how_the_column_says_blank(con):
    amounts = column_of(lambda k: "none" if k % 5 == 4 else f"{k / 7:.2f}", r0="#DIV/0!", r1="ten")
    amounts["c"][2] = "N/A"
    assert {key: cell["reason"] for key, cell in suspects(con, amounts).items()} == {
        (0, "c"): "c '#DIV/0!' is not a number",
        (1, "c"): "c 'ten' is not a number",
    }


def places(size):
    """Postcodes of so many rows each, five to a town."""
    town = [f"town {chr(65 + k % 26)}{chr(65 + k // 26)}" for k in ROWS // size // 5]
    return {"id": ROWS, "postcode": 10_000 + ROWS // size, "town": town}


@pytest.mark.parametrize("size", [4, 40])
def test_a_dependency_is_learnt_from_dirty_rows(con, size):
    table, wrong = places(size), range(0, N, 41)
    true = list(table["town"])
    for row in wrong:
        table["town"][row] = true[(row + N // 2) % N]
    found = suspects(con, table)
    assert {key: c["expected"] for key, c in found.items()} == {(r, "town"): true[r] for r in wrong}
    assert found[0, "town"]["reason"] == (
        f"town {table['town'][0]}, where {size - 1} of {size} rows with postcode 10000 have town AA"
    )


def test_of_two_rows_that_disagree_neither_vouches_for_itself(con):
    table = places(2)
    table["town"][0] = table["town"][-1]
    found = cells(con, table)
    assert {cell["id"] for cell in found[:2]} == {0, 1}
    assert [cell["id"] for cell in found if cell["is_suspect"]] in ([], [0])


def test_a_rule_that_holds_for_one_category_only(con):
    rng = np.random.default_rng(0)
    role = rng.choice(["Husband", "Wife", "Child"], 9000, p=[0.45, 0.1, 0.45])
    sex = np.where(role == "Child", rng.choice(["Female", "Male"], 9000), "Female").astype(object)
    sex[role == "Husband"] = "Male"
    row, husbands = int(np.argmax(role == "Husband")), (role == "Husband").sum()
    sex[row] = "Female"
    table = {"id": np.arange(9000), "role": role, "sex": sex, "married": role != "Child"}
    found = suspects(con, table | {"age": rng.normal(np.where(role == "Child", 22, 55), 4).round()})
    assert [key[0] for key in found] == [row]
    assert next(iter(found.values()))["reason"] == (
        f"sex Female, where {husbands - 1:,} of {husbands:,} rows with role Husband have Male"
    )


def test_exceptions_that_another_column_accounts_for_are_not_errors(con):
    table, is_abroad = places(40), ROWS % 40 == 0
    table["town"] = [
        f"{town} abroad" if own else town
        for town, own in zip(table["town"], is_abroad, strict=True)
    ]
    assert suspects(con, table | {"abroad": is_abroad}) == {}


def test_a_small_kind_of_row_is_not_an_error(con):
    operation = np.array(["cash", "transfer", "interest"])[ROWS % 3]
    kind = np.where(ROWS % 90 == 0, "counter", np.array(["out", "in", "in"])[ROWS % 3])
    assert suspects(con, {"id": ROWS, "operation": operation, "kind": kind}) == {}
