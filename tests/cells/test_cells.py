"""`subout.cells` as a whole: its verdicts, its reasons, and stored rules."""

import re

import generate
import numpy as np
import pyarrow as pa
import pytest
from support import cells, column, load, refused, rows, suspects


def test_each_fault_is_one_suspect_cell_with_its_true_value(con):
    table, faults = generate.dirty_orders(3000)
    found = suspects(con, table)
    assert set(found) == {(row, name) for row, name, _ in faults}
    for row, name, true in faults:
        cell = found[row, name]
        if isinstance(true, str):
            assert cell["expected"] == (None if name == "receipt" else true)
        else:
            assert cell["expected_number"] == pytest.approx(true, abs=name == "warmth")


def test_several_faults_in_one_row(con):
    table = generate.orders(3000)
    table["total"][0] *= 10
    table["town"][0] = "Exeter" if table["town"][0] != "Exeter" else "Durham"
    table["warmth"][0] = 70
    assert set(suspects(con, table)) == {(0, "total"), (0, "town"), (0, "warmth")}


def clean_tables(n, rng):
    related = rng.normal(size=(6, 6)) @ rng.normal(size=(6, n)) / 2
    kind = rng.choice(3, n, p=[0.7, 0.25, 0.05])
    segments = rng.normal(0, 5, (4, 3))[:, kind] + rng.normal(size=(4, n))
    uniform = rng.random(n)
    for values in (related, np.exp(related).round(2), segments, rng.normal(size=(300, n))[:, :n]):
        yield {"id": np.arange(n)} | {f"x{j}": own for j, own in enumerate(values)}
    yield {"id": np.arange(n), "a": uniform, "b": uniform + rng.normal(0, 0.01, n)}
    yield generate.orders(n)


@pytest.mark.parametrize("n", [60, 400, 6000])
def test_a_sound_table_has_next_to_no_suspect_cell(con, n):
    counts = [len(suspects(con, table)) for table in clean_tables(n, np.random.default_rng(n))]
    assert sum(counts) <= 2, counts


def test_ranks_run_from_one_and_top_only_cuts_them(con):
    found = cells(con, generate.dirty_orders(1000)[0])
    assert [cell["cell_rank"] for cell in found] == list(range(1, len(found) + 1))
    verdicts = [cell["is_suspect"] for cell in found]
    assert verdicts == sorted(verdicts, reverse=True)
    for top in (1, 5, 20):
        assert (
            rows(con, f"FROM subout.cells('t', 'id', top := {top}) ORDER BY cell_rank")
            == found[:top]
        )


def condition(words):
    """SQL for the words with which a reason names a value or a range."""
    name, rest = words.split(" ", 1)
    if name in ("kind", "size"):
        return f"{name} = '{rest}'"
    forms = {
        r"(\S+) to under (\S+)": r"@ >= \1 AND @ < \2",
        r"under (\S+)": r"@ < \1",
        r"(\S+) or more": r"@ >= \1",
        r"(\S+)": r"@ = \1",
    }
    match, form = next((m, f) for p, f in forms.items() if (m := re.fullmatch(p, rest)))
    return match.expand(form).replace(",", "").replace("@", name)


def test_a_query_reproduces_every_count(con):
    rng, n = np.random.default_rng(0), 9000  # more rows than the rules are chosen on
    kind, x = rng.integers(0, 4, n), rng.normal(size=n)
    table = {
        "id": np.arange(n),
        "kind": pa.array(np.array(list("abcd"))[kind], mask=rng.random(n) < 0.1),
        "x": pa.array(x * 1000, mask=rng.random(n) < 0.1),
        "size": np.array(list("smlh"))[
            np.digitize(x + kind / 2 + rng.normal(0, 0.3, n), [0, 1, 2])
        ],
        "fee": np.where(x + rng.normal(0, 0.4, n) > 1, rng.lognormal(2, 1, n).round(2), 0),
    }
    pattern = r"([\d,]+) of ([\d,]+) rows with (.*?) ha(?:s|ve) (.*?)(?:;|, and| and \d|$)"
    checked = set()
    for cell in cells(con, table)[:400]:
        for count, size, given, what in re.findall(pattern, cell["reason"]):
            name = cell["feature"]
            where = " AND ".join(map(condition, re.split(", | and ", given)))
            own = condition(f"{name} {cell['value'] if what == 'it' else what}")
            query = f"SELECT [count(*) FILTER ({own}), count({name})] FROM t WHERE {where}"
            assert column(con, query) == [[int(k.replace(",", "")) for k in (count, size)]], cell
            checked.add((name, size))
    assert len(checked) >= 30


@pytest.mark.parametrize("n", [150, 6000])
def test_nothing_depends_on_order_names_or_threads(con, n):
    table = generate.dirty_orders(n)[0]
    con.execute("SET threads = 1")
    first = cells(con, table)
    names = {name: f"{99 - k} {name}" for k, name in enumerate(sorted(table)) if name != "id"}
    order = np.random.default_rng(0).permutation(n)
    con.execute("SET threads = 4")
    second = cells(con, {names.get(name, name): table[name][order] for name in reversed(table)})
    assert [(c["id"], names[c["feature"]], c["expected"], c["is_suspect"]) for c in first] == [
        (c["id"], c["feature"], c["expected"], c["is_suspect"]) for c in second
    ]


def verdicts(found):
    return {(c["id"], c["feature"]): (c["expected"], c["given"], c["is_suspect"]) for c in found}


@pytest.mark.parametrize(
    ("n", "options"), [(150, ""), (5000, ""), (900, ", partition_by := 'part'")]
)
def test_stored_rules_give_a_fitted_row_the_same_in_any_batch(con, n, options):
    table = generate.dirty_orders(n)[0] | ({"part": np.arange(n) % 6 == 0} if options else {})
    fitted = verdicts(cells(con, table, options))
    con.execute(f"CREATE TABLE m AS FROM subout.fit('t', 'id'{options})")
    assert verdicts(cells(con, table, ", model := 'm'")) == fitted
    few = verdicts(cells(con, {name: own[:3] for name, own in table.items()}, ", model := 'm'"))
    assert few == {key: own for key, own in fitted.items() if key[0] < 3}
    assert few[0, "total"][2]


def test_stored_rules_judge_new_rows(con):
    load(con, "old", generate.orders(3000, seed=1))
    con.execute("CREATE TABLE m AS FROM subout.fit('old', 'id')")
    table, faults = generate.dirty_orders(200)
    table["town"][8], table["product"][9] = table["town"][8].upper(), "SKU-2000"
    table["hour"] = ["#REF!" if row == 10 else str(hour) for row, hour in enumerate(table["hour"])]
    found = suspects(con, table, ", model := 'm'")
    others = {(8, "town"), (9, "product"), (10, "hour")}
    assert set(found) == {(row, name) for row, name, _ in faults} | others
    town = table["town"][8]
    assert found[8, "town"]["reason"] == f"town '{town}' is a new spelling of '{town.title()}'"
    assert found[8, "town"]["expected"] == town.title()
    assert "is in none of 3,000 fitted rows" in found[9, "product"]["reason"]
    assert found[0, "total"]["reason"].endswith("3,000 of 3,000 fitted rows")
    del table["receipt"]  # free text is not needed
    assert (0, "total") in suspects(con, table, ", model := 'm'")


def test_a_model_holds_no_identifier(con):
    load(con, "t", generate.orders(100))
    assert "R000" not in "".join(column(con, "SELECT content FROM subout.fit('t', 'id')"))


def test_each_partition_has_its_own_rules(con):
    rng = np.random.default_rng(0)
    net, rate = rng.uniform(10, 900, 600).round(2), np.tile([0.07, 0.19], 300)
    tax = (net * np.append(0.19, rate[1:])).round(2)
    table = {"id": np.arange(600), "rate": rate, "net": net, "tax": tax}
    (cell,) = suspects(con, table, ", partition_by := 'rate'").values()
    assert (cell["id"], cell["rate"], cell["feature"]) == (0, 0.07, "tax")
    assert cell["reason"].endswith("that holds in 299 of 300 rows")


def test_peer_groups_have_their_own_rules(con):
    rng, rich = np.random.default_rng(0), np.arange(400) % 2
    meta = {
        "age": 25 + 40 * rich + rng.normal(size=400),
        "pay": 9 + 80 * rich + rng.normal(size=400),
    }
    load(con, "people", {"id": np.arange(400), **meta})
    spent = 20 + 900 * np.append(1, rich[1:]) + rng.normal(size=400)
    found = suspects(
        con, {"id": np.arange(400), "spent": spent}, ", meta := 'people', meta_id := 'id'"
    )
    assert set(found) == {(0, "spent")}
    assert found[0, "spent"]["reason"].startswith("among peers with ")


@pytest.mark.parametrize("options", ["", ", model := 'm'"])
def test_explain_expects_the_same(con, options):
    load(con, "t", generate.dirty_orders(1500)[0])
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    pairs = rows(
        con,
        f"""
        SELECT c.expected AS cells, e.expected AS explain
        FROM subout.cells('t', 'id', top := 300{options}) c
        JOIN subout.explain('t', 'id', top := 1500{options}) e USING (id, feature)
        WHERE c.expected IS NOT NULL
    """,
    )
    assert len(pairs) > 20
    assert [pair for pair in pairs if pair["cells"] != pair["explain"]] == []


def test_tables_with_nothing_to_learn_from(con):
    load(con, "t", generate.orders(50))
    for query in ("FROM t LIMIT 0", "FROM t LIMIT 1", "FROM t LIMIT 5", "SELECT id, town FROM t"):
        found = rows(con, f"WITH u AS ({query}) FROM subout.cells('u', 'id') WHERE is_suspect")
        assert found == []


def test_bad_calls_are_refused(con):
    load(con, "t", generate.orders(50) | {"value": np.arange(50) / 2})
    refused(con, "FROM subout.cells('t', 'id', top := 0)", "top", "at least 1")
    refused(con, "FROM subout.cells('t')", "'value'", "result column")
    refused(con, "FROM subout.cells('t', 'town')", "id")
