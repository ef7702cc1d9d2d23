"""A workbook gives what its CSV file gives, by every route."""

import datetime as dt
from pathlib import Path

import duckdb
import generate
import pytest
from support import load, refused, rows

import duckdb_subout
from duckdb_subout.cli import main

xlsxwriter = pytest.importorskip("xlsxwriter")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, **sheets):
    with xlsxwriter.Workbook(name, {"default_date_format": "dd/mm/yyyy hh:mm"}) as book:
        for title, lines in sheets.items():
            sheet = book.add_worksheet(title)
            for r, line in enumerate(lines):
                for c, value in enumerate(line):
                    if value == "#DIV/0!":
                        sheet.write_formula(r, c, "=1/0", None, value)
                    else:
                        sheet.write(r, c, value)
            if title == "hidden":
                sheet.hide()


def read(con, name, options=""):
    return con.execute(f"FROM subout.outliers('{name}'{options}) SELECT #1, #2").fetchall()


def test_a_sheet_with_a_title_gives_what_its_csv_file_gives(con, capsys):
    load(con, "t", generate.dirty_orders(300)[0])
    con.execute("""
        CREATE VIEW v AS
        SELECT * REPLACE (round(warmth, 1) AS warmth),
            DATE '2026-01-01' + id::INT % 9 AS day, id % 3 = 0 AS paid,
            TIMESTAMP '2026-01-01' + to_minutes(90 * id) AS "at"
        FROM t;
        COPY (SELECT * REPLACE (if(id = 9, '#DIV/0!', format('{:g}', hour)) AS hour) FROM v)
        TO 'v.csv'
    """)
    lines = [list(row) for row in con.execute("FROM v").fetchall()]
    lines[9][7] = "#DIV/0!"
    head = [["Orders of January"], [], con.table("v").columns]
    save("v.xlsx", Orders=head + lines, empty=[], hidden=[["a"], [1]])
    query = "FROM subout.cells('v.{}', 'id') ORDER BY cell_rank"
    found = rows(con, query.format("xlsx"))
    assert found == rows(con, query.format("csv")) and "#DIV/0!" in [own["value"] for own in found]
    for kind in ("xlsx", "csv"):
        assert main(["outliers", f"v.{kind}", "-o", f"{kind}.json"]) == 0
    assert Path("xlsx.json").read_text() == Path("csv.json").read_text()


@pytest.mark.parametrize("options", ["", ", decimal_mark := 'comma'"])
def test_a_number_stays_that_number_beside_text_with_other_marks(con, options):
    save("n.xlsx", one=[["a", "b"], *([k + 0.234, f"{k},5"] for k in range(1, 6))])
    found = rows(con, f"FROM subout.explain('n.xlsx', eps := 1, min_pts := 2{options})")
    assert min(own["value_number"] for own in found if own["feature"] == "a") == 1.234


def test_one_of_several_sheets_needs_its_name(con, capsys):
    save(
        "b.xlsx",
        One=[["a", "b"], [1, "007"], [2, "x"]],
        Two=[["c", "d"], [3, dt.date(2026, 4, 3)], [5, None]],
    )
    assert read(con, "b.xlsx:one") == [(1, "007"), (2, "x")]
    assert read(con, "b.xlsx:Two") == [(3, dt.date(2026, 4, 3)), (5, None)]
    refused(con, "FROM subout.outliers('b.xlsx')", "several sheets", "One, Two")
    refused(con, "FROM subout.outliers('b.xlsx:Three')", "no sheet 'Three'")
    assert main(["outliers", "b.xlsx", "--sheet", "Two", "-o", "out.csv"]) == 0
    assert Path("out.csv").read_text().startswith("c,d,is_outlier")
    assert main(["outliers", "out.csv", "--sheet", "Two"]) == 1
    assert "--sheet needs an .xlsx workbook" in capsys.readouterr().err


def test_a_changed_workbook_is_read_again_and_a_glob_skips_the_lock_file(con):
    for first in (1, 7):
        save("c.xlsx", one=[["a", "b"], [first, 2], [3, 4]])
        assert read(con, "c.xlsx")[0] == (first, 2)
    save("d.xlsx", one=[["b", "a"], [6, 5]])
    Path("~$c.xlsx").write_text("locked")
    assert sorted(read(con, "*.xlsx")) == [(3, 4), (5, 6), (7, 2)]


def test_what_is_no_workbook_or_may_not_be_read_is_refused(con):
    Path("e.xlsx").write_text("a,b\n1,2\n")
    refused(con, "FROM subout.outliers('e.xlsx')", "e.xlsx cannot be opened as a workbook")
    save("f.xlsx", one=[])
    refused(con, "FROM subout.outliers('f.xlsx')", "shows no table")
    save("g.xlsx", one=[["a", "b"], [1, 2], [3, 4]])
    closed = duckdb_subout.connect(config={"enable_external_access": False})
    with closed, pytest.raises(duckdb.Error, match="disabled"):
        read(closed, "g.xlsx")
