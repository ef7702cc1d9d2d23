"""The SQL in the docs and examples runs, and the reference names everything."""

import re

import pytest
from support import ROOT, column, rows, run_script

from duckdb_subout.bridge.schemas import RESULTS
from duckdb_subout.cli import main
from duckdb_subout.options import OPTIONS, TOP

BANK = ROOT / "examples" / "bank.sql"
CHECKED = ("bank.sql", "cleaning.sql", "laundering.sql", "quality_gate.sql")
OTHER_EXAMPLES = [p for p in sorted(BANK.parent.glob("*.sql")) if p.name not in CHECKED]


def blocks(page):
    return re.findall(r"^ *```sql\n(.*?)^ *```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


@pytest.fixture
def bank(con, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.execute(BANK.read_text("utf-8"))
    return con


def example(con, name):
    return run_script(con, (BANK.parent / name).read_text("utf-8"))


@pytest.mark.parametrize("path", PAGES + OTHER_EXAMPLES, ids=lambda path: path.name)
def test_the_sql_runs(bank, path):
    for text in blocks(path) if path.suffix == ".md" else [path.read_text("utf-8")]:
        assert bank.extract_statements(text), "an empty block"
        run_script(bank, text)


def test_the_laundering_example_queues_the_guilty_accounts(bank):
    tonight = example(bank, "laundering.sql")
    assert sorted(column(bank, "SELECT customer_id FROM queue WHERE is_outlier")) == [
        11,
        22,
        33,
        44,
    ]
    assert [row["customer_id"] for row in tonight] == [55, 66]
    assert all(row["reason"].startswith("among peers with") for row in tonight)


def test_the_quality_gate_stops_only_the_broken_loads(bank):
    found = example(bank, "quality_gate.sql")
    assert [(row["load"], row["feature"], row["kind"]) for row in found] == [
        ("monday", "channel", "new category"),
        ("saturday", "amount", "scale"),
        ("sunday", "hour", "blanks"),
    ]


def test_the_first_command_prints_what_the_readme_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    readme = (ROOT / "README.md").read_text("utf-8")
    line = re.search(r"^    \./run (.*)", readme, re.MULTILINE)[1]
    for command in line.replace("examples/", f"{ROOT}/examples/").split(" && ./run "):
        assert main(command.split()) == 0
    assert f"```text\n{capsys.readouterr().out}```" in readme


def test_the_cleaning_example_mends_every_fault_that_it_planted(bank):
    bank.sql((BANK.parent / "orders.sql").read_text("utf-8")).write_csv("orders.csv")
    assert example(bank, "cleaning.sql") == [{"suspect_cells": 0}]
    faults = column(bank, "SELECT order_id FROM faults ORDER BY 1")
    assert faults == [31, 77, 250, 404, 700, 1250, 1400, 1500]
    assert column(bank, "SELECT count(*) FROM orders WHERE total = price * quantity") == [2000]


def test_the_reference_names_every_function_option_and_result_column(con):
    words = set(re.findall(r"\w+", (ROOT / "docs" / "functions.md").read_text("utf-8")))
    parameters = "SELECT unnest(parameters) FROM duckdb_functions() WHERE database_name = 'subout'"
    names = {*RESULTS, TOP.name, *(name for result in RESULTS.values() for name in result)}
    names |= set(column(con, parameters + " AND function_name[1] != '_'"))
    prefixed = {f"meta_{option.name}" for option in OPTIONS}  # one rule covers them all
    assert names - prefixed - words == set()


def test_every_function_has_a_comment(con):
    query = "FROM duckdb_functions() WHERE database_name = 'subout' AND function_name[1] != '_'"
    assert {row["function_name"] for row in rows(con, query) if row["comment"]} == set(RESULTS)
