"""The commands that call one table function, and print or write its result."""

from duckdb import DuckDBPyConnection

from ..bridge.schemas import RESULTS
from ..errors import SuboutError
from ..options import folded
from ..quoting import identifier
from . import display, sources, writing
from .calling import load_inputs, result_of, stored_name
from .database import columns, scalar
from .flags import Values
from .functions import FUNCTIONS

_PRINTED_ROWS = 20
_TREATMENTS = ("treatments", "meta_treatments")
_HEADINGS = {
    "outlier_rank": "rank",
    "outlier_score": "score",
    "outlier_percentile": "percentile",
    "is_outlier": "outlier",
    "cell_rank": "rank",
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


def _for_reading(con: DuckDBPyConnection, name: str, table: str) -> str:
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
        fields[column if heading in map(folded, keys) else heading] = value
    selected = ", ".join(f"{value} AS {identifier(key)}" for key, value in fields.items())
    return f"(SELECT {selected} FROM {table})"


def _treatments(con: DuckDBPyConnection, summary: str, column: str) -> list[dict[str, str]]:
    return scalar(con, f"SELECT {column} FROM {summary} LIMIT 1") or []


def _print_left_out(con: DuckDBPyConnection, values: Values) -> None:
    """The search is remembered, and with a threshold its summary takes no scores."""
    summary = result_of(con, "summary", {**values, "threshold": 0.0})
    treatments = _treatments(con, summary, "treatments")
    keys = set(map(folded, values["id"] or ()))
    left = [t for t in treatments if t["treatment"] == "left out" and folded(t["name"]) not in keys]
    strays = [entry for entry in treatments if entry["stray_cells"]]
    for heading, entries in (("left out", left), ("read in part", strays)):
        if entries:
            print()
            display.print_rows([heading, "why"], ([own["name"], own["why"]] for own in entries))


def _print(con: DuckDBPyConnection, name: str, values: Values) -> None:
    if FUNCTIONS[name].per_row and not values["id"]:
        values = _numbered(con, values)
    table, limit = result_of(con, name, values), values["top"] or _PRINTED_ROWS
    if name == "summary":
        display.print_records(con, table, _TREATMENTS, limit)
        display.print_treatments(t for kind in _TREATMENTS for t in _treatments(con, table, kind))
        return
    display.print_table(con, _for_reading(con, name, table), None if name == "explain" else limit)
    if name == "outliers":
        _print_left_out(con, values)


def _write(con: DuckDBPyConnection, name: str, values: Values) -> None:
    table = result_of(con, name, values, None if FUNCTIONS[name].takes_top else values.get("top"))
    if values["output"]:
        writing.write_file(con, table, values["output"])
    if values["into"]:
        writing.store(con, {stored_name(name, values): table}, values["into"], values["overwrite"])
    if name == "outliers":
        _print_left_out(con, values)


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
        (_write if output or into else _print)(con, name, load_inputs(con, values))
