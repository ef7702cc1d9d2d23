"""However a table was saved, it is read the same, or the error names the flag that helps."""

import json
from datetime import date, datetime, timedelta

import duckdb
import pytest

from duckdb_subout import SuboutError
from duckdb_subout.cli import files
from duckdb_subout.cli.flags import READING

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
        with duckdb.connect() as con:
            values = dict.fromkeys(option.name for option in READING) | flags
            files.load(con, str(tmp_path / (pattern or name)), "t", values)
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
def test_spellings_of_one_table(read, name):
    assert read(SAME[name]) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("content", "message", "flags"),
    [
        (PLAIN.encode("latin-1"), "--encoding cp1252", {"encoding": "cp1252"}),
        (PLAIN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (PLAIN + "Total,,,12429\n", "--skip-last 1", {"skip_last": 1}),
        (PLAIN + "Exported today\n", "row 13, 'Exported today'.*--skip-last", {"skip_last": 1}),
        ("key,place,time,money\n" + PLAIN, "second header. Pass --skip 1", {"skip": 1}),
        (saved(day="%d/%m/%y"), "'04/01/24'.*--date-order dmy", {"date_order": "dmy"}),
    ],
)
def test_the_flag_that_an_error_names_fixes_it(read, content, message, flags):
    with pytest.raises(SuboutError, match=message):
        read(content)
    assert read(content, **flags) == (NAMES, ROWS)


@pytest.mark.parametrize(
    ("value", "flags", "expected"),
    [
        ("01/02/2024", {"date_order": "dmy"}, date(2024, 2, 1)),
        ("01/02/2024", {"date_order": "mdy"}, date(2024, 1, 2)),
        ("01/02/2024 3:04 PM", {"date_order": "mdy"}, datetime(2024, 1, 2, 15, 4)),
        ("1.234", {"decimal": "comma"}, 1234),
        ("1.234", {"decimal": "point"}, 1.234),
        ("1,234", {"decimal": "comma"}, 1.234),
        ("1,234", {"text": ["V"]}, "1,234"),
    ],
)
def test_ambiguous_values_are_not_guessed(read, value, flags, expected):
    with pytest.raises(SuboutError, match=f"'v'.*{value}.*--d"):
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
        ("a,A\n1,2\n", "'A' twice"),
        ("1,2\n3,4\n5,6\n", "--header no"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,3\n", "data row 301, '1, 2, 3', has more"),
        ("a,b\n" + "1,2\n" * 300 + "1,2,,,5\n", "Line: 302"),
        ('a,b,c\n1,x,2\n2,"y,3\n3,z,4\n4,z,5\n', "row 2|quote"),
        ('a,b,c\n1,2,x\n2,3,"y\n3,4,z\n4,5,z\n', "row 2|quote"),
        ("k,d\na,13/01/2024\nb,01/13/2024\n", "'01/13/2024' as dmy"),
        ("k,d\na,2024-02-28\nb,2024-02-30\n", "2024-02-30"),
    ],
)
def test_broken_files_are_refused(read, content, message):
    with pytest.raises(SuboutError, match=message):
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
    with pytest.raises(SuboutError, match="--date-order"):
        read(content, "t.json")
    assert read(content, "t.json", date_order="mdy")[1] == [(date(2024, 1, 2),)]
