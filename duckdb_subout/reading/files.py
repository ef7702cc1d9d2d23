"""From the name of a file, or a glob of them, to a query of typed rows."""

import glob
import os
import re
from collections import defaultdict
from pathlib import PurePath
from typing import NamedTuple

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..features.columns import is_text
from ..quoting import identifier, literal
from ..runtime import reuse
from . import conversions, delimited, header, workbooks
from .delimited import TOTAL, UNEVEN, Layout
from .settings import Reading

CSV, JSON, PARQUET, EXCEL = "csv", "json", "parquet", "excel"
_FORMATS = {
    CSV: ".csv .tsv .txt",
    JSON: ".json .jsonl .ndjson",
    PARQUET: ".parquet .pq",
    EXCEL: ".xlsx .xlsm",
}
_ROOT = literal("$")
_COMPRESSED = (".gz", ".zst")
# DuckDB's fastest and strictest scan stops at two things that sound files have: quoted line breaks,
# and line ends of two kinds. Its message says which, and so what to switch off.
_MODES = {
    "parallel": "parallel scanner does not support",
    "strict_mode": "reached an invalid state",
}


class Table(NamedTuple):
    query: str
    notes: tuple[str, ...] = ()


def format_of(path: str) -> str | None:
    name = PurePath(workbooks.split(path)[0].lower())
    suffix = (name.with_suffix("") if name.suffix in _COMPRESSED else name).suffix
    return next((kind for kind, suffixes in _FORMATS.items() if suffix in suffixes.split()), None)


def _only(path: str) -> str:
    """A pattern for that one file, whatever brackets its name has."""
    return glob.escape(path) if os.path.exists(path) else path


def find(con: DuckDBPyConnection, pattern: str) -> list[str]:
    paths = con.execute("FROM glob(?) ORDER BY ALL", [_only(pattern)]).fetchall()
    if not paths:
        raise SuboutError(f"there is no file {pattern!r}")
    return [path for (path,) in paths]


def _typed(
    con: DuckDBPyConnection, rows: str, reading: Reading, delimiter: str | None, *checks: str
) -> tuple[str, tuple]:
    """`rows` with types, and the values of some aggregates that are found in the same pass."""
    head: pa.Table = con.sql(f"FROM ({rows}) LIMIT {conversions.HEAD_ROWS}").to_arrow_table()
    head = head.select([name for name in head.column_names if name not in (TOTAL, UNEVEN)])
    found = conversions.candidates(head, reading, delimiter)
    levels = [conversions.level(name, own, reading.tidy) for name, own in found.items()]
    tally = f"SELECT {', '.join([*checks, *levels])} FROM ({rows})"
    results = con.execute(tally).fetchall()[0] if checks or levels else ()
    values = conversions.chosen(found, results[len(checks) :])
    for name in head.column_names if reading.tidy and delimiter else ():
        if name not in values and is_text(head[name].type):
            spaced = f"replace(replace({identifier(name)}, chr(160), ' '), chr(8239), ' ')"
            values[name] = f"nullif(nfc_normalize(trim({spaced})), '')"
    fields = (f"{values.get(n, identifier(n))} AS {identifier(n)}" for n in head.column_names)
    return f"SELECT {', '.join(fields)} FROM ({rows})", results[: len(checks)]


def _csv_rows(
    con: DuckDBPyConnection, layouts: dict[str, Layout], mode: str, reading: Reading
) -> str:
    alike: dict[tuple, list[str]] = defaultdict(list)
    for path, layout in layouts.items():
        alike[layout, reading.skip_last and path].append(_only(path))
    queries = [layout.rows(paths, mode, reading) for (layout, _), paths in alike.items()]
    for k, rows in enumerate(queries if reading.skip_last else ()):
        [(count,)] = con.execute(f"SELECT count(*) FROM ({rows})").fetchall()
        queries[k] = f"{rows} LIMIT {max(count - (reading.skip_last or 0), 0)}"
    return " UNION ALL BY NAME ".join(f"FROM ({rows})" for rows in queries)


def _require_even(uneven: str | None) -> None:
    if uneven is not None:
        raise SuboutError(
            f"the row {header.shown([uneven])} has more or fewer fields than the header. Correct"
            " it, or pass --skip, --skip-last or --delimiter"
        )


def _check_last_row(con: DuckDBPyConnection, path: str, layout: Layout, reading: Reading) -> None:
    rows = layout.rows([_only(path)], "strict_mode = false, parallel = false", reading)
    [(totals, uneven)] = con.execute(
        f"SELECT last({TOTAL}), last({UNEVEN}) FROM ({rows})"
    ).fetchall()
    if totals and reading.skip_last is None:
        raise SuboutError(
            f"the last row of {PurePath(path).name} looks like totals. Pass --skip-last 1 to leave"
            " it out, or --skip-last 0 to keep it"
        )
    _require_even(uneven)


def _csv(con: DuckDBPyConnection, paths: list[str], reading: Reading) -> Table:
    found = {path: delimited.find(con, _only(path), reading) for path in paths}
    layouts, on = {path: layout for path, (layout, _) in found.items()}, dict.fromkeys(_MODES, True)
    checks = "count(*)", f"min({UNEVEN})", f"bool_or({TOTAL})"
    while True:
        try:
            rows = _csv_rows(con, layouts, ", ".join(f"{k} = {v}" for k, v in on.items()), reading)
            query, (count, uneven, totals) = _typed(
                con, rows, reading, layouts[paths[0]].delimiter, *checks
            )
            if count or not on["strict_mode"]:
                break
            on["strict_mode"] = False  # it gives no rows at all after a stray quote in a title
        except duckdb.Error as error:
            if not (due := [k for k, words in _MODES.items() if on[k] and words in str(error)]):
                raise
            on[due[0]] = False
    # On one thread, a strict scan drops all that follows an open quote at the start of a row.
    for path in paths if (totals or not on["parallel"]) and not reading.skip_last else ():
        _check_last_row(con, path, layouts[path], reading)
    _require_even(uneven)
    return Table(query, tuple(note for _, notes in found.values() for note in notes))


def _json(con: DuckDBPyConnection, paths: list[str], reading: Reading) -> Table:
    # With these formats given, DuckDB leaves other spellings of dates as text instead of guessing.
    rows = (
        f"FROM read_json({literal(list(map(_only, paths)))}, union_by_name = true,"
        " sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0,"
        " dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S')"
    )
    relation = con.sql(rows)  # a column of numbers and text is JSON, which keeps the text's quotes
    mixed = [
        identifier(n)
        for n, kind in zip(relation.columns, relation.types, strict=True)
        if str(kind) == "JSON"
    ]
    if mixed:
        rows = f"SELECT * REPLACE ({', '.join(f'{n} ->> {_ROOT} AS {n}' for n in mixed)}) {rows}"
    return Table(_typed(con, rows, reading, None)[0])


def _cause(error: Exception) -> str:
    if "not utf-8 encoded" in str(error):
        return (
            "it is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16"
        )
    cause = re.split(r"\s*(?:Possible (?:fixes|Solution)|file = |LINE \d+:)", str(error))[0]
    return cause.removeprefix("Invalid Input Error: ")[:500]


def _read_text(
    con: DuckDBPyConnection, pattern: str, paths: list[str], kind: str, reading: Reading
) -> Table:
    paths = [path for path in paths if not os.path.isfile(path) or os.path.getsize(path)]
    if not paths:
        raise SuboutError(f"{pattern}: there is no table in it")
    states = [os.stat(path) for path in paths if os.path.isfile(path)]
    versions = [(own.st_ino, own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in states]

    def look() -> Table:
        try:
            return (_json if kind == JSON else _csv)(con, paths, reading)
        except (SuboutError, duckdb.InvalidInputException) as error:
            raise SuboutError(f"{pattern}: {_cause(error)}") from error

    if len(versions) < len(paths):
        return look()
    return reuse.remembered((paths, versions, reading), look, lambda table: len(table.query))


def _excel(con: DuckDBPyConnection, name: str, reading: Reading, folder: str | None) -> Table:
    pattern, sheet = workbooks.split(name)
    reading = reading._replace(sheet=sheet or reading.sheet, delimiter=",")
    # Excel keeps a lock file beside a workbook that is open.
    paths = [path for path in find(con, pattern) if not PurePath(path).name.startswith("~$")]
    copies = [workbooks.as_csv(con, _only(path), reading, folder) for path in paths]
    try:
        return _read_text(con, pattern, copies, CSV, reading)
    except duckdb.PermissionException:
        cause = "a workbook is read through the temporary folder, which this database may not read"
        raise SuboutError(f"{pattern}: {cause}. Save it as CSV") from None


def read(
    con: DuckDBPyConnection, pattern: str, kind: str, reading: Reading, folder: str | None = None
) -> Table:
    """`con` only looks at the files. Any connection that may read them can run the query, for as
    long as the `folder` for copies of workbooks lasts."""
    if kind == EXCEL:
        return _excel(con, pattern, reading, folder)
    if kind == PARQUET:
        return Table(f"FROM read_parquet({literal(_only(pattern))}, union_by_name = true)")
    return _read_text(con, pattern, find(con, pattern), kind, reading)
