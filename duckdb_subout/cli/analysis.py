"""The commands that call one table function, and print or write its result."""

import typer
from duckdb import DuckDBPyConnection

from ..bridge.schemas import RESULTS
from ..errors import SuboutError
from ..options import folded
from ..quoting import identifier
from . import display, sources, writing
from .calling import load_inputs, result_of, stored_name
from .database import columns, scalar
from .flags import Values
from .functions import DRIFTED, FUNCTIONS, Alerts
from .messages import note, printable

_PRINTED_ROWS, _PREDICATE = 20, 100  # characters
_TREATMENTS = ("treatments", "meta_treatments")
_HEADINGS = {
    "outlier_rank": "rank",
    "outlier_score": "score",
    "outlier_percentile": "percentile",
    "is_outlier": "outlier",
    "cell_rank": "rank",
    "finding_id": "finding",
    "row_count": "rows",
    "is_suspect": "suspect",
    "peer_cluster_id": "peers",
}


def _numbered(con: DuckDBPyConnection, values: Values) -> Values:
    """The source with its rows' numbers as the key, to tell printed rows apart."""
    taken, key = {folded(name) for name in columns(con, values["source"])}, "row"
    while key in taken:
        key += "_"
    con.execute(
        "CREATE TEMP VIEW __subout_numbered AS"
        f" SELECT row_number() OVER () AS {identifier(key)}, * FROM {values['source']}"
    )
    return {**values, "source": "__subout_numbered", "id": [key]}


def _for_reading(con: DuckDBPyConnection, name: str, table: str, condition: str) -> str:
    """The key and the main result columns, rounded and under short headings."""
    kinds = columns(con, table)
    keys = [column for column in kinds if column not in RESULTS[name]]
    shown = FUNCTIONS[name].shown or list(RESULTS[name])
    fields = {column: identifier(column) for column in keys}
    for column in shown:
        heading = _HEADINGS.get(column, column)
        value = identifier(column)
        if kinds[column] == "DOUBLE":
            value = f"round({value}, 2)::DECIMAL(38, 2)"
        elif column == "predicate":
            cut = f"left({value}, {_PREDICATE})"
            value = f"{cut} || if({cut} = {value}, '', ' ...')"
        fields[column if heading in map(folded, keys) else heading] = value
    selected = ", ".join(f"{value} AS {identifier(key)}" for key, value in fields.items())
    return f"SELECT {selected} FROM {table} WHERE {condition}"


def _treatments(con: DuckDBPyConnection, summary: str, column: str) -> list[dict[str, str]]:
    return scalar(con, f"SELECT {column} FROM {summary} LIMIT 1") or []


def _note_left_out(con: DuckDBPyConnection, values: Values) -> None:
    """The search is remembered, and with a threshold its summary takes no scores."""
    summary = result_of(con, "summary", {**values, "threshold": 0.0, "keep": None})
    keys = set(map(folded, values["id"] or ()))
    for own in _treatments(con, summary, "treatments"):
        if own["treatment"] == "left out" and folded(own["name"]) not in keys:
            note(f"left out {own['name']}: {own['why']}")
        elif own["stray_cells"]:
            note(f"read {own['name']} in part: {own['why']}")


def _print_alerts(con: DuckDBPyConnection, name: str, table: str, alerts: Alerts) -> None:
    """Or one line. Rows that could not be judged are counted, so that they never look safe."""
    [(flagged, judged, rows)] = con.execute(
        f"SELECT count(*) FILTER ({alerts.flag}), count({alerts.flag}), count(*) FROM {table}"
    ).fetchall()
    words = [] if flagged else [alerts.nothing.format(judged)]
    limit = _PRINTED_ROWS if FUNCTIONS[name].per_row else flagged
    if flagged:
        query = _for_reading(con, name, table, alerts.flag)
        display.print_table(con, f"({query} LIMIT {limit})", None)
    if flagged > limit:
        count = f"{flagged:,}" + " or more" * (FUNCTIONS[name].takes_top and flagged == rows)
        words.append(f"{limit} of {count} {alerts.name}; --top shows more, --output writes all.")
    if judged < rows:
        why = scalar(con, f"SELECT min(reason) FROM {table} WHERE {alerts.flag} IS NULL")
        words = [*words[: bool(judged)], f"{rows - judged:,} could not be judged ({why})."]
    if words:
        print("\n" * bool(flagged) + printable(" ".join(words)))


def _print(con: DuckDBPyConnection, name: str, values: Values) -> str:
    function, top = FUNCTIONS[name], values.get("top")
    table, limit = result_of(con, name, values), top or _PRINTED_ROWS
    if name == "summary":
        display.print_records(con, table, _TREATMENTS, limit)
        display.print_treatments(t for kind in _TREATMENTS for t in _treatments(con, table, kind))
    elif function.alerts and not (top and function.per_row):
        _print_alerts(con, name, table, function.alerts)
    else:
        query = _for_reading(con, name, table, "true")
        display.print_table(con, f"({query})", None if name == "explain" else limit)
    return table


def _write(con: DuckDBPyConnection, name: str, values: Values) -> str:
    table = result_of(con, name, values, None if FUNCTIONS[name].takes_top else values.get("top"))
    if values["output"]:
        writing.write_file(con, table, values["output"])
    if values["into"]:
        writing.store(con, {stored_name(name, values): table}, values["into"], values["overwrite"])
    return table


def run(values: Values, name: str) -> None:
    output, into = values["output"], values["into"]
    values = {**values, "role": "score" if values.get("model") else name}
    if name == "fit" and not (output or "").lower().endswith(".parquet") and (output or not into):
        raise SuboutError("a model is kept with --output MODEL.parquet or --into FILE.duckdb")
    if output:
        writing.check_output(output, values["overwrite"])
    with sources.connect_to(values) as con:
        if into:
            writing.check_into(con, into, [stored_name(name, values)], values["overwrite"])
        values = load_inputs(con, values)
        if FUNCTIONS[name].per_row and not (values["id"] or output or into):
            values = _numbered(con, values)
        table = (_write if output or into else _print)(con, name, values)
        if name in ("outliers", "findings") and not values.get("model"):
            _note_left_out(con, values)
        has_drifted = name == "drift" and scalar(con, f"SELECT bool_or(has_drifted) FROM {table}")
    if has_drifted:
        raise typer.Exit(DRIFTED)
