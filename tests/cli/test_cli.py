"""The commands: what they print, write and refuse."""

import csv
import json
import re
from pathlib import Path

import duckdb
import pytest
from shop import ODD_ROW, PEERS
from support import ROOT

import duckdb_subout
from duckdb_subout.cli import commands, main
from duckdb_subout.cli.flags import flag_name
from duckdb_subout.cli.functions import FUNCTIONS
from duckdb_subout.options import OPTIONS


def first_row(printed):
    return printed.splitlines()[1].split()


def rows_of(database, query):
    with duckdb.connect(database, read_only=True) as con:
        return con.execute(query).fetchall()


@pytest.mark.parametrize(
    "source",
    [
        ["items.csv"],
        ["items.csv.gz"],
        ["items.parquet"],
        ["items.json"],
        ["shop.duckdb", "--table", "ITEMS"],
        ["shop.duckdb", "--query", "FROM items ORDER BY item;"],
    ],
)
def test_outliers_prints_the_flagged_rows_with_reasons_and_notes_what_it_left_out(capsys, source):
    assert main(["outliers", *source]) == 0
    printed, notes = capsys.readouterr()
    assert first_row(printed)[:2] == [str(ODD_ROW), "1"]
    assert "y 500" in printed and len(printed.splitlines()) == 2
    assert "left out name: an identifier" in notes


def test_with_nothing_wrong_one_line_says_so_and_top_gives_rows_all_the_same(subout):
    assert subout("outliers items.csv --exclude y") == "No outliers among 300 rows.\n"
    assert subout("findings items.csv --exclude y,name") == "No findings.\n"
    assert subout("cells items.csv --exclude y,name") == "No suspect cells.\n"
    assert len(subout("outliers items.csv --exclude y --top 20").splitlines()) == 23
    assert subout("outliers items.csv --threshold 0.1").splitlines()[22].startswith("20 of 2")
    few = subout("outliers shop.duckdb --query", "FROM items LIMIT 5")
    assert few.startswith("5 could not be judged (too few rows")


def test_keep_gives_source_columns_beside_the_key(subout):
    subout("outliers items.csv --id item --keep NAME,y --top 1 -o kept.csv")
    (row,) = csv.DictReader(Path("kept.csv").read_text().splitlines())
    assert [*row.items()][:4] == [
        ("item", "77"),
        ("name", "name 77"),
        ("y", "500.0"),
        ("is_outlier", "true"),
    ]
    assert first_row(subout("cells items.csv --id item --keep *"))[:4] == ["77", "name", "77", "17"]
    assert "--keep: there is no column 'nope'" in subout("outliers items.csv --keep nope", code=1)


def test_findings_prints_a_condition_for_each(subout):
    assert subout("findings items.csv --id item").splitlines()[1].endswith('"y" = 500')


def test_drift_has_an_exit_code_of_its_own(subout, capsys):
    subout("fit items.csv --id item -o model.parquet")
    assert subout("drift items.json --model model.parquet") == "No drift in 4 columns.\n"
    load = ["drift", "shop.duckdb", "--query", "SELECT * REPLACE (x * 100 AS x) FROM items"]
    assert main([*load, "--model", "model.parquet"]) == 3
    assert first_row(capsys.readouterr().out)[:2] == ["x", "scale"]
    assert main([*load, "--model", "model.parquet", "-o", "drift.json"]) == 3
    assert sum(own["has_drifted"] for own in json.loads(Path("drift.json").read_text())) == 1
    assert main([*load, "--model", "model.parquet", "--exclude", "x"]) == 0


def test_outliers_searches_once(subout, monkeypatch):
    from duckdb_subout.clustering import guided

    searches, search = [], guided.search
    monkeypatch.setattr(guided, "search", lambda *a: searches.append(1) or search(*a))
    query = "SELECT i % 7 + i / 9973 AS a, i % 7 + i % 97 / 991 AS b FROM range(3000) t(i)"
    subout("outliers shop.duckdb --search guided --query", query)
    assert searches == [1]


def test_written_result_equals_the_sql_function(subout):
    subout("outliers items.csv --id item --features x,y --eps 0.3 --min-pts 5 -o out.parquet")
    with duckdb_subout.connect() as con:
        call = "subout.outliers('items.parquet', 'item', features := ['x', 'y'], eps := 0.3,"
        expected = con.execute(f"FROM {call} min_pts := 5) ORDER BY item").fetchall()
        assert con.execute("FROM 'out.parquet' ORDER BY item").fetchall() == expected


def test_json_output_is_ranked_and_has_every_column_without_a_key(subout):
    subout("outliers items.csv --top 3 -o out.json")
    rows = json.loads(Path("out.json").read_text())
    assert len(rows) == 3
    assert (rows[0]["name"], rows[0]["outlier_rank"]) == (f"name {ODD_ROW}", 1)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("clusters items.csv", r"cluster_id +size +description\n +1 "),
        ("memberships items.csv --id item", r"item +cluster_id +subspace"),
        ("summary items.csv --min-pts 7", r"(?s)row_count +300\n.*min_pts +7\n.*kind +category"),
        ("quality items.csv --label kind --features x,y", r"quality +coverage.*\n +1\.00"),
        ("cells items.csv --id item --top 1", rf"reason\n +{ODD_ROW} +1 +true +y .*y 500"),
        ("explain items.csv --id item --top 1", rf"\n +{ODD_ROW} +1 +y +500"),
        ("explain items.csv --id item --keys 5", r"contribution\n +5 "),
        ("explain items.csv --id name --keys", r"contribution\nname 5 "),
        (
            f"universe-outliers items.csv --meta shops.csv --id shop --data-id item {PEERS}",
            rf"reason\n +{ODD_ROW} +17 +1 ",
        ),
        (
            f"universe-outliers shop.duckdb -t items --meta shops --id shop --data-id item {PEERS}",
            rf"reason\n +{ODD_ROW} +17 +1 ",
        ),
    ],
)
def test_each_function_has_a_command(subout, line, expected):
    assert re.search(expected, subout(line, *["name 5"] * line.endswith("--keys")))


@pytest.mark.parametrize(
    ("keep", "model"),
    [("-o m.parquet", "m.parquet"), ("--into shop.duckdb", "shop.duckdb:items_model")],
)
def test_fit_then_score(subout, keep, model):
    subout(f"fit items.csv --id item {keep}")
    assert first_row(subout(f"score items.json --id item --model {model}"))[0] == str(ODD_ROW)
    subout(f"score items.csv --id item --model {model} --into shop.duckdb")
    assert rows_of("shop.duckdb", "SELECT count(*) FROM items_score") == [(300,)]


@pytest.mark.parametrize(
    ("line", "code", "cause"),
    [
        ("outliers nothing.csv", 1, "no file 'nothing.csv'"),
        ("outliers .", 1, "is a folder"),
        ("outliers shop.duckdb", 1, "--table. The database has: items, shops"),
        ("outliers shop.duckdb -t item", 1, "no table 'item'"),
        ("outliers shop.duckdb --query CHECKPOINT", 1, "one SELECT"),
        ("outliers items.csv -t items", 1, "need a DuckDB file"),
        ("outliers items.csv --features x,yy", 1, "Did you mean 'y'"),
        ("outliers items.csv --id kind", 1, "kind"),
        ("outliers items.csv --min-pts 0", 1, "--min-pts must be at least 1"),
        ("outliers items.csv --eps wide", 2, "--eps"),
        ("outliers items.csv --epsilon 1", 2, "--epsilon"),
        ("outliers items.csv -o out.xlsx", 1, ".parquet"),
        ("outliers items.csv -o no/out.csv", 1, "no folder 'no'"),
        ("outliers items.csv --into items.csv --overwrite", 1, "needs a DuckDB file"),
        ("quality items.csv", 2, "--label"),
        ("fit items.csv -o m.csv", 1, "MODEL.parquet"),
        ("sql SELEC", 1, "syntax error"),
        ("sql nothing.sql", 1, "nothing.sql"),
    ],
)
def test_errors_are_one_line(subout, line, code, cause):
    assert cause in subout(line, code=code)


def test_output_replaces_a_file_only_when_asked_and_only_on_success(subout):
    Path("out.csv").write_text("mine")
    assert "--overwrite" in subout("outliers items.csv -o out.csv", code=1)
    subout("outliers items.csv -o out.csv --overwrite --id nothing", code=1)
    assert Path("out.csv").read_text() == "mine"
    subout("outliers items.csv -o out.csv --overwrite")
    assert len(Path("out.csv").read_text().splitlines()) == 301


@pytest.mark.parametrize("into", ["shop.duckdb", "results.duckdb"])
def test_plain_duckdb_reads_stored_results(subout, into):
    subout(f"store shop.duckdb -t items --id item --into {into}")
    query = """
        SELECT (SELECT item FROM items_outliers WHERE outlier_rank = 1),
            (SELECT any_value(item) FROM items_explain WHERE outlier_rank = 1),
            (SELECT count(DISTINCT cluster_id) FROM items_memberships JOIN items_clusters
                USING (cluster_id)) = (SELECT cluster_count FROM items_summary)
    """
    assert rows_of(into, query) == [(ODD_ROW, ODD_ROW, True)]


def test_store_changes_all_tables_or_none(subout):
    line, tables = "store items.csv --id item --into shop.duckdb", "SHOW TABLES"
    subout("sql -d shop.duckdb", "CREATE VIEW items_summary AS SELECT 1")
    before = rows_of("shop.duckdb", tables)
    assert "already has items_summary" in subout(line, code=1)
    subout(f"{line} --overwrite", code=1)  # the last table fails: a view has its name
    assert rows_of("shop.duckdb", tables) == before
    subout("sql -d shop.duckdb", "DROP VIEW items_summary; CREATE TABLE items_summary (a INT)")
    subout(f"{line} --overwrite")
    assert rows_of("shop.duckdb", "SELECT row_count FROM items_summary") == [(300,)]
    assert rows_of("shop.duckdb", "SELECT row_count FROM items_findings") == [(1,)]
    assert rows_of("shop.duckdb", "SELECT item FROM items_cells WHERE is_suspect") == [(ODD_ROW,)]
    assert ("items_entities",) not in rows_of("shop.duckdb", tables)
    subout(f"{line} --overwrite --entity shop")
    assert rows_of("shop.duckdb", "SELECT count(*) FROM items_entities") == [(20,)]


def test_stray_text_among_numbers_is_missing_and_reported(capsys):
    Path("items.csv").write_text(Path("items.csv").read_text().replace("500.0", "#DIV/0!"))
    assert main(["outliers", "items.csv"]) == 0
    assert re.search(r"read y in part: .*1 stray cell, such as '#DIV/0!'", capsys.readouterr().err)
    assert main(["outliers", "items.csv", "--null", "#DIV/0!"]) == 0
    assert "stray" not in capsys.readouterr().err


def test_an_ambiguous_value_names_its_flag(subout):
    Path("days.csv").write_text("day,x\n01/02/2024,1\n03/02/2024,5\n")
    assert "--date-order dmy or --date-order mdy" in subout("outliers days.csv", code=1)
    assert "2024-02-03" in subout("outliers days.csv --id day --date-order dmy --top 2")
    assert "03/02/2024" in subout("outliers days.csv --id day --text day --top 2")


def test_a_failed_run_creates_no_database(subout):
    subout("outliers items.csv --id nothing --into new.duckdb", code=1)
    assert not Path("new.duckdb").exists()


def test_a_database_may_have_the_name_of_the_catalog(subout):
    Path("shop.duckdb").rename("subout.duckdb")
    assert first_row(subout("outliers subout.duckdb -t items"))[0] == str(ODD_ROW)
    assert "--catalog" in subout("sql -d subout.duckdb", "SELECT 1", code=1)


def test_names_and_values_stay_text(subout):
    names = ["=key", 'x"); DROP TABLE t; --', "it's <script>[red]", "note"]
    notes = ["=1+1", "@SUM(A1)", "-2+3", "-2.5", "<script>\x1b[2J"]
    with open("it's [odd].csv", "w", newline="") as file:
        rows = ([f"=A{i}", i % 7 - 9.5, i % 5 + 0.5, notes[i % 5]] for i in range(100))
        csv.writer(file).writerows([names, *rows])
    printed = subout("outliers --id note,=key --top 100", "it's [odd].csv")
    assert "<script>\\x1b[2J" in printed and "\x1b" not in printed and names[2] in printed
    subout("outliers -o out.csv", "it's [odd].csv", "--features", ",".join(names[1:3]))
    with open("out.csv", newline="") as file:
        header, *written = csv.reader(file)
    assert header[:4] == ["'=key", *names[1:]]
    assert {row[3] for row in written} == {"'=1+1", "'@SUM(A1)", "'-2+3", "-2.5", notes[4]}
    assert all(float(row[1]) < 0 for row in written)


def test_sql_runs_a_script_and_prints_each_result(subout):
    Path("run.sql").write_text(
        "CREATE TABLE o AS FROM subout.outliers('items', 'item'); -- a ; in a comment\n"
        "SELECT item FROM o WHERE outlier_rank = 1; PIVOT items ON kind USING count(*) GROUP BY x"
        " LIMIT 1; SELECT TIMESTAMPTZ '2024-01-01' IS NULL AS t, now(); DESCRIBE o; EXPLAIN FROM o"
    )
    printed = subout("sql run.sql -d shop.duckdb")
    assert first_row(printed) == [str(ODD_ROW)]
    assert "false" in printed and "outlier_percentile" in printed
    assert rows_of("shop.duckdb", "SELECT count(*) FROM o") == [(300,)]
    assert "read-only" in subout("sql -d shop.duckdb --read-only", "DROP TABLE o", code=1)


def test_sql_writes_the_last_result(subout):
    subout("sql -o out.jsonl", "SELECT 1 AS a; SELECT 2 AS b; SET threads = 1")
    assert json.loads(Path("out.jsonl").read_text()) == {"b": 2}


def test_report(subout):
    pytest.importorskip("plotly")
    subout("report items.csv --id item --top 5 --features x,y --title Stock")
    assert "<title>Stock" in Path("items.html").read_text("utf-8")
    assert "--overwrite" in subout("report items.csv", code=1)


def test_flags_match_the_parameters_of_the_macros(con):
    query = "SELECT function_name, parameters FROM duckdb_functions() WHERE database_name = ?"
    macros = {n: set(p) for n, p in con.execute(query, ["subout"]).fetchall() if n[0] != "_"}
    macros["summary"].remove("model")
    flags = {name: {f.source, *(o.name for o in f.arguments)} for name, f in FUNCTIONS.items()}
    assert flags == macros


def test_every_command_and_flag_is_documented(subout):
    manual = "".join(
        (ROOT / "docs" / page).read_text("utf-8") for page in ("cli.md", "files.md", "bi.md")
    )
    for command in commands.app.registered_commands:
        assert f"subout {command.name}" in manual
        flags = set(re.findall(r"^  (?:-\w, )?(--[a-z-]+)", subout(f"{command.name} --help"), re.M))
        derived = {flag_name(prefix + o.name) for o in OPTIONS for prefix in ("", "meta_")}
        assert flags and not {flag for flag in flags - derived if flag not in manual}


def test_entities_of_a_file_and_of_new_rows(subout):
    dated = "SELECT *, strftime(DATE '2026-01-13' + item::INT, '%d.%m.%Y') AS day FROM 'items.csv'"
    duckdb.execute(f"COPY ({dated}) TO 'dated.csv' (DELIMITER ';')")
    whose = "dated.csv --id item --entity shop --time day"
    subout(f"fit {whose} -o model.parquet")
    for more in ("", "--model model.parquet"):
        subout(f"entities {whose} {more} --top 1 -o queue.json --overwrite")
        assert duckdb.execute("SELECT shop, keys FROM 'queue.json'").fetchall() == [(17, [ODD_ROW])]
