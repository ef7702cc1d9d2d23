"""However a table was saved, it is read the same, or the error names the flag that helps."""

import csv
import json
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import arguments, column, refused, seeded

import duckdb_subout
from duckdb_subout import SuboutError
from duckdb_subout.cli import main
from duckdb_subout.cli.sources import load_file
from duckdb_subout.reading import files
from duckdb_subout.reading.settings import Reading

REFUSAL = SuboutError, duckdb.InvalidInputException
NAMES = ["id", "city", "day", "amount"]
ROWS = [
    (i, ["Köln", "New York"][i % 2], date(2024, 1, 1) + timedelta(3 * i), 990.25 + 7 * i)
    for i in range(1, 13)
]


def saved(separator=",", day="%Y-%m-%d", amount=str):
    rows = [[str(i), city, when.strftime(day), amount(sum_)] for i, city, when, sum_ in ROWS]
    return "".join(separator.join(row) + "\n" for row in [NAMES, *rows])


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


PLAIN = saved()


@pytest.fixture
def read(tmp_path):
    def load(content, name="t.csv", pattern=None, **flags):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with duckdb_subout.connect() as con:
            load_file(con, str(tmp_path / (pattern or name)), "t", {"encoding": None} | flags)
            own = {name: flags.get(name) for name in ("decimal_mark", "date_order", "as_text")}
            own["features"] = con.table("t").columns
            con.execute(f"FROM subout.summary('t', {arguments(own)})").fetchall()
            return con.table("t").columns, con.execute("FROM t").fetchall()

    return load


SAME = {
    "plain": PLAIN,
    "byte order mark": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "mixed line ends": PLAIN.replace("\n", "\r\n", 4),
    "empty rows": "\n" + PLAIN.replace("\n3,", "\n\n  \n,,,\n3,") + ",,,\n\n",
    "title": "Sales, by city\n\n" + PLAIN,
    "padded title": "Sales,,,\n,,,\n" + PLAIN,
    "comments": "# Exported\n# by night\n" + PLAIN.replace("\n3,", "\n# checked\n3,"),
    "quote in a title": '"Q1" report\n' + PLAIN,
    "quoted header": '"id";"city";"day";"amount"' + saved(";")[18:],
    "wide comment": "# made by a, b, c, d, e and f\n" + PLAIN,
    "many comments": "# note\n" * 30 + PLAIN,
    "units": PLAIN.replace("\n", "\n,,,EUR\n", 1),
    "rule": PLAIN.replace("\n", "\n--,----,---,------\n", 1),
    "code fence": f"```csv\n{PLAIN}```\n",
    "sep line": "sep=;\n" + saved(";"),
    "tabs": saved("\t"),
    "spaces": saved(" , "),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "decimal comma": saved(";", amount=lambda n: str(n).replace(".", ",")),
    "thousands points": saved(";", amount=german),
    "thousands spaces": saved(";", amount=lambda n: german(n).replace(".", "\xa0")),
    "thousands commas": saved(amount=lambda n: f'"{n:,}"'),
    "currency": saved(amount=lambda n: f"${n}"),
    "unit": saved(amount=lambda n: f"{n} kg"),
    "separate accents": PLAIN.replace("ö", "o\u0308", 1),
    **{
        day: saved(";", day)
        for day in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y")
    },
}


@pytest.mark.parametrize("name", SAME)
def test_spellings_of_one_table(read, con, tmp_path, name):
    assert read(SAME[name]) == (NAMES, ROWS)
    (tmp_path / "plain.csv").write_text(PLAIN, "utf-8")
    query = (
        "SELECT feature, value FROM subout.explain(?, 'id', keys := range(1, 13)) ORDER BY id, 1"
    )
    spelt, plain = (
        con.execute(query, [str(tmp_path / f)]).fetchall() for f in ("t.csv", "plain.csv")
    )
    assert spelt == plain and len(plain) == 36


@pytest.mark.parametrize(
    ("content", "message", "flags"),
    [
        (PLAIN.encode("latin-1"), "--encoding cp1252", {"encoding": "cp1252"}),
        (PLAIN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (PLAIN + "Total,,,12429\n", "--skip-last 1", {"skip_last": 1}),
        (PLAIN + "Exported today\n", "'Exported today'.*--skip-last", {"skip_last": 1}),
        ("key,place,time,money\n" + PLAIN, "second header. Pass --skip 1", {"skip": 1}),
        (saved(day="%d/%m/%y"), "date_order := 'dmy'", {"date_order": "dmy"}),
    ],
)
def test_the_flag_that_an_error_names_fixes_it(read, content, message, flags):
    with pytest.raises(REFUSAL, match=message):
        read(content)
    assert read(content, **flags) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("value", "flags", "expected"),
    [
        ("01/02/2024", {"date_order": "dmy"}, date(2024, 2, 1)),
        ("01/02/2024", {"date_order": "mdy"}, date(2024, 1, 2)),
        ("01/02/2024 3:04 PM", {"date_order": "mdy"}, datetime(2024, 1, 2, 15, 4)),
        ("1.234", {"decimal_mark": "comma"}, 1234),
        ("1.234", {"decimal_mark": "point"}, 1.234),
        ("1,234", {"decimal_mark": "comma"}, 1.234),
        ("1,234", {"as_text": ["V"]}, "1,234"),
    ],
)
def test_ambiguous_values_are_not_guessed(read, value, flags, expected):
    with pytest.raises(REFUSAL, match=f"'v'.*{value}.*(decimal_mark|date_order)"):
        read(f"k;v\na;{value}\n")
    assert read(f"k;v\na;{value}\n", **flags)[1] == [("a", expected)]


def test_one_column_settles_the_decimal_mark_of_another(read):
    assert read("a;b\n1.234;0,5\n")[1] == [(1234, 0.5)]


def test_codes_keep_their_zeros_and_markers_are_missing_numbers(read):
    content = "zip,n,m,land,ok\n01234,NA,?,NA,true\n99999,-999,2,DE,FALSE\n10000,3,4,DE,\n"
    assert read(content, null=["-999"])[1] == [
        ("01234", None, None, "NA", True),
        ("99999", None, 2, "DE", False),
        ("10000", 3, 4, "DE", None),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("\n , \n", "no table"),
        ('a,b\n"x\ny",1\n' + "z,2\n" * 3000 + '"open,3\nz,4\n', "fewer|quote"),
        ('a,b\n"x\ny",1\n' + "z,2\n" * 3000 + 'z,"3\nz,4\n', "fewer|quote"),
        ("a;b\n" + "z;2\n" * 30 + 'z;"3\nz;4\n', "fewer|quote"),
        ("1,2\n3,4\n5,6\n", "--header no"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "'1, 2, 3' has more"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,,,5\n", "Line: 302|'1, 2, , , 5' has more"),
        ('a,b,c\n1,x,2\n2,"y,3\n3,z,4\n4,z,5\n', "fewer|quote"),
        ('a,b,c\n1,2,x\n2,3,"y\n3,4,z\n4,5,z\n', "fewer|quote"),
        ("k,d\na,13/01/2024\nb,01/13/2024\n", "mixes.*'01/13/2024'"),
    ],
    ids=lambda text: text[:20],
)
def test_broken_files_are_refused(read, content, message):
    with pytest.raises(REFUSAL, match=message):
        read(content)


def test_no_header(read):
    assert read("1,2\n3,4\n", header="no") == (["column1", "column2"], [(1, 2), (3, 4)])


def test_an_unnamed_index_and_quoted_line_breaks(read):
    assert read(',a\n0,"x,\n""y"""\n1,z\n') == (["column1", "a"], [(0, 'x,\n"y"'), (1, "z")])


def test_a_wide_file(read):
    names = [f"x{k}" for k in range(70)]
    assert read(",".join(names) + "\n" + ",".join("1" * 70)) == (names, [(1,) * 70])


def test_a_glob_joins_files_by_column_name(read):
    read("a,b\n1,2\n", "1.csv")
    assert read("b,a\n4,3\n", "2.csv", "*.csv") == (["a", "b"], [(1, 2), (3, 4)])


def test_dates_in_json_are_not_guessed(read):
    content = json.dumps([{"d": "01-02-2024"}])
    with pytest.raises(REFUSAL, match="date_order"):
        read(content, "t.json")
    assert read(content, "t.json", date_order="mdy")[1] == [(date(2024, 1, 2),)]


def long_file(path, last):
    """Past the rows that DuckDB or the reader would look at first."""
    path.write_text("k,n,m\n" + "".join(f"{k},{k % 7},{k % 9}\n" for k in range(30_000)) + last)
    return str(path)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("30000,2.5,1", (30_000, 2.5, 1)),
        ("30000,#DIV/0!,1", (30_000, "#DIV/0!", 1)),
        ("007,1,1", ("007", 1, 1)),
        ('"a\nb",1,1', ("a\nb", 1, 1)),
    ],
)
def test_the_last_row_counts_toward_a_columns_type(con, tmp_path, last, expected):
    path = long_file(tmp_path / "t.csv", last)
    found = con.execute("SELECT k, n, m FROM subout.outliers(?, exclude := 'k')", [path]).fetchall()
    assert len(found) == 30_001 and expected in found


@pytest.mark.parametrize("stray", ["", "4;#DIV/0!;1,5\n"])
def test_thousands_points_are_never_read_as_decimals(read, con, tmp_path, stray):
    read("k;a;b\n1;1.234;0,5\n2;850;1,25\n3;12.500;2\n" + stray)
    query = "SELECT value FROM subout.explain(?, 'k', keys := [3]) WHERE feature = 'a'"
    load_file(con, str(tmp_path / "t.csv"), "t", {"encoding": None})
    for source in ("t", str(tmp_path / "t.csv")):
        assert con.execute(query, [source]).fetchall() == [("12500",)]


@pytest.mark.parametrize(
    "content",
    [
        "k,day,at,ok,x,price\n a ,31/01/2024,2024-01-31T10:00:00,true,1.5,$3\n"
        "b,01/02/2024,,false,2,$4\n",
        "1,2.5,x\n3,4.5,y\n5,7,x\n",
        "tel,a,b\n+4415,1 ,2\n+4416,3 ,5\n",
        ",a,b\n0,NA,1\n1,2,5\n2,3,4\n",
    ],
)
def test_in_sql_source_columns_come_back_as_duckdb_reads_them(con, tmp_path, content):
    (folder := tmp_path / "shop=north").mkdir()
    (path := folder / "t.csv").write_text(content)
    plain = con.sql(f"FROM '{path}'")
    ours = con.sql(f"FROM subout.outliers('{path}')").select(*(f'"{c}"' for c in plain.columns))
    assert ours.fetchall() == plain.fetchall()


def test_a_file_that_changed_is_looked_at_again(con, tmp_path):
    for text, expected in (("a,b\n1,2\n3,5\n", 1), ("b;a\n1;2\n3;5\n", 2)):
        (tmp_path / "t.csv").write_text(text)
        assert column(con, f"SELECT min(a) FROM subout.outliers('{tmp_path}/t.csv')") == [expected]


@pytest.mark.parametrize("name", ["t.csv", "t.json"])
def test_an_empty_file_is_an_error_that_says_so(con, tmp_path, name):
    (tmp_path / name).touch()
    refused(con, f"FROM subout.outliers('{tmp_path / name}')", name, "no table")


def test_the_reader_sees_no_file_that_the_database_may_not(con, tmp_path):
    (tmp_path / "open").mkdir()
    for name in ("private.csv", "open/public.csv"):
        (tmp_path / name).write_text("Secret,\na,b\n1,2\n3,5\n")
    con.execute(
        f"SET allowed_directories = ['{tmp_path}/open']; SET enable_external_access = false"
    )
    con.execute("SET lock_configuration = true")
    assert column(con, f"SELECT max(b) FROM subout.outliers('{tmp_path}/open/public.csv')") == [5]
    refused(con, f"FROM subout.outliers('{tmp_path}/private.csv')", "disabled")
    caller = "{database: 'other', external_access: true, role: 'source'}"
    refused(
        con, f"FROM query(__subout_source_query('{tmp_path}/private.csv', {caller}))", "process"
    )


def test_files_are_read_after_the_registering_connection_has_gone(tmp_path):
    (tmp_path / "t.csv").write_text("Title,\na,b\n1,2\n3,5\n")
    with duckdb.connect(tmp_path / "x.duckdb") as con:
        duckdb_subout.register(con.cursor()).close()
        con.execute("SET file_search_path = ?", [str(tmp_path)])
        assert column(con, "SELECT max(b) FROM subout.outliers('t.csv')") == [5]


WORDS = [
    "plain",
    "a, b",
    "x; y; z",
    'say "hi"',
    "two\nlines",
    "p|q",
    "tab\there",
    "O'Neil",
    "C:\\",
    "#1",
]


@seeded(60)
@given(
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    quoted_header=st.booleans(),
    end=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Sales, 2024", 'The "Q1" report']),
    width=st.integers(2, 5),
    words=st.lists(st.sampled_from(WORDS), min_size=12, max_size=30),
)
def test_what_a_csv_writer_wrote_is_read_back(
    con, tmp_path, delimiter, quoting, quoted_header, end, title, width, words
):
    table = [(word, *(k + j / 2 for j in range(width))) for k, word in enumerate(words)]
    with open(path := tmp_path / "t.csv", "w", newline="") as file:
        file.write(title and title + end)
        for part, quotes in ([["note", *"abcde"[:width]]], int(quoted_header)), (table, quoting):
            csv.writer(file, delimiter=delimiter, quoting=quotes, lineterminator=end).writerows(
                part
            )
    assert con.execute(files.read(con, str(path), files.CSV, Reading()).query).fetchall() == table


WORDY = "".join(f"{'abc'[k % 3]},{'de'[k % 2]},f{k}\n" for k in range(9))
NUMERIC = "".join(f"{k},{k},{k % 3}.5,{k % 4}\n" for k in range(9))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("name,kind,\n" + WORDY, ["name", "kind", "column2"]),
        (",,a\n" + WORDY, ["column0", "column1", "a"]),
        ("a,,,d\n" + NUMERIC, ["a", "column1", "column2", "d"]),
        ("# a,b,c,d\n" + NUMERIC, ["# a", "b", "c", "d"]),
        ("a,b,c,d\n" + NUMERIC.replace("0,0,0.5,0", ".5,inf,#DIV/0!,None"), list("abcd")),
        ("Account,1,Currency\na,b,c,d\n" + "1,,2,3\n" * 9, list("abcd")),
        ("x,$4.50,2024-01-01\n" * 9, ["column0", "column1", "column2"]),
        ("1,2,\n" * 2 + "3,4,5\n" * 7, ["column0", "column1", "column2"]),
        ("a,b,c\nx,-,-\n" + "y,1,2\n" * 8, list("abc")),
        ("a,b,c\n,NA,#DIV/0!\n" + "y,1,2\n" * 8, list("abc")),
        ("a;b\n" + "1,5;2,5\n" * 9, ["a", "b"]),
        ("a, net;b, gross\n" + "1,5;2,5\n" * 9, ["a, net", "b, gross"]),
        ("a\tb\n" + "1\tx,y,z\n" * 9, ["a", "b"]),
    ],
    ids=lambda own: own[:12] if isinstance(own, str) else "",
)
def test_the_header_is_found_and_no_row_is_lost(con, tmp_path, content, names):
    (path := tmp_path / "t.csv").write_text(content)
    table = con.sql(files.read(con, str(path), files.CSV, Reading()).query)
    assert (table.columns, len(table.fetchall())) == (names, 9)


def test_a_short_row_with_a_numbered_key_is_no_comment(read):
    with pytest.raises(SuboutError, match="'#3'"):
        read("k,a\n#1,5\n#2,6\n#3\n#4,7\n")


def test_numbers_and_text_in_one_json_column(read):
    assert read('{"a": 1.5}\n{"a": "2.5"}\n{"a": "N/A"}', "t.jsonl")[1] == [
        ("1.5",),
        ("2.5",),
        ("N/A",),
    ]


def test_a_model_supplies_its_decimal_mark_to_a_file(con, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("old.tsv").write_text("k\ta\n" + "".join(f"r{k}\t1.{100 + k},50\n" for k in range(30)))
    Path("new.tsv").write_text("k\ta\nr1\t1.234\nr2\t2.500\n")
    assert main(["fit", "old.tsv", "-o", "m.parquet"]) == 0
    assert main(["score", "new.tsv", "--model", "m.parquet"]) == 0
    assert "a 2,500" in capsys.readouterr().out
    query = "SELECT value FROM subout.explain('new.tsv', 'k', model := 'm.parquet') ORDER BY k"
    assert column(con, query) == ["1234", "2500"]
