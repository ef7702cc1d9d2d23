"""Equal rows are judged once, and no result shows it."""

import generate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import load, rows, seeded

from duckdb_subout.cells import copies
from duckdb_subout.runtime import reuse

ROWS = 9000


def repeated(seed, distinct=300):
    values = generate.grid(seed, distinct, 3, 9, missing=0.1, infinite=0.05).T
    return values.take(np.random.default_rng(seed).integers(0, distinct, ROWS), axis=1)


@seeded(10)
@given(st.integers(0, 1000))
def test_each_row_has_a_first_with_its_values_and_entries_reach_all_copies(seed):
    found = copies.find_copies(values := repeated(seed))
    np.testing.assert_array_equal(values[:, found.firsts][:, found.numbers], values)
    assert len(found.firsts) == len({own.tobytes() for own in values.T})
    assert found.weights.tolist() == np.bincount(found.numbers).tolist()
    places = np.random.default_rng(seed).integers(0, len(found.firsts), 40)
    expected = [
        (row, k) for row, own in enumerate(found.numbers) for k in np.flatnonzero(places == own)
    ]
    assert list(zip(*found.spread(places), strict=True)) == expected


def test_rows_that_only_share_a_hash_are_no_copies(monkeypatch):
    hashes = copies.exact_hashes
    monkeypatch.setattr(copies, "exact_hashes", lambda values: hashes(values[:1]))
    assert copies.find_copies(repeated(0)).values.shape[1] == ROWS


def test_rows_that_are_apart_stand_for_themselves():
    found = copies.find_copies(repeated(0), are_apart := np.arange(ROWS) % 100 == 0)
    assert (found.weights[found.numbers[are_apart]] == 1).all() and found.weights.max() > 1


def orders(seed):
    """With a formula, a dependency and some faults, in rows that mostly repeat."""
    rng = np.random.default_rng(seed)
    item, count = rng.integers(0, 30, ROWS), rng.integers(1, 9, ROWS)
    price, shelf = 2.25 + 1.5 * item, np.array(["garden", "kitchen", "office"], object)[item % 3]
    total = price * count
    total[::1500], shelf[7::1500] = total[::1500] * 10, "garden"
    item = np.char.add("item ", item.astype(str))
    return {
        "id": np.arange(ROWS),
        "item": item,
        "shelf": shelf,
        "n": count,
        "price": price,
        "total": total,
    }


@pytest.mark.parametrize(
    "call",
    [
        "outliers('t', 'id') ORDER BY id",
        "cells('t', 'id') ORDER BY cell_rank",
        "findings('t', 'id') ORDER BY finding_id",
        "score('m', 'later', 'id') ORDER BY id",
        "cells('later', 'id', model := 'm') ORDER BY cell_rank",
    ],
)
def test_results_are_those_of_judging_every_row(con, monkeypatch, call):
    later = orders(1)
    later["shelf"][[3, 3003, 6003]] = "kitchn", "attic", "tbd"  # one code, but three verdicts
    for name in ("item", "n", "price", "total"):
        later[name][[3003, 6003]] = later[name][3]
    load(con, "t", orders(0))
    load(con, "later", later)
    monkeypatch.setattr(reuse, "remembered", lambda _inputs, work, _size: work())

    def result():
        con.execute("CREATE OR REPLACE TABLE m AS FROM subout.fit('t', 'id')")
        return rows(con, f"FROM subout.{call}")

    once = result()
    monkeypatch.setattr(copies, "_GLANCE", ROWS + 1)
    assert once and once == result()
