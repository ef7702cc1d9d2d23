"""Each command's name, help and flags. The module that does its work is imported when it runs."""

from functools import partial
from importlib import import_module
from typing import Annotated

import typer

from ..options import OPTIONS, TOP, Option
from .flags import CSV, ID, KEEP, OUTPUT, OVERWRITE, ROWS, SOURCE, STORING, Values, callback
from .functions import FUNCTIONS

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_FILE = ("file", "A CSV, Excel, Parquet or JSON file, a quoted glob of them, or a DuckDB file.")
_CATALOG = Option("catalog", str, "Name under which the functions are registered.", "subout")


def _run(module: str, values: Values, **fixed: str) -> None:
    import_module(f"{__package__}.{module}").run(values, **fixed)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"subout {version('duckdb-subout')}, DuckDB {version('duckdb')}")
        raise typer.Exit


@app.callback()
def _subout(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Subspace clusters and explained outliers. Start with: subout outliers FILE"""


for _name, _function in FUNCTIONS.items():
    _rows = [] if _function.takes_top or _name in ("fit", "drift") else [ROWS]
    _rows += [KEEP] if _function.per_row and _name != "entities" else []
    app.command(_name.replace("_", "-"), help=_function.help)(
        callback(
            partial(_run, "analysis", name=_name),
            _FILE,
            (*SOURCE, *_rows, OUTPUT, *STORING, *_function.arguments, *CSV),
            _function.required,
        )
    )

app.command("store", help="Store all results in a DuckDB file, for BI tools.")(
    callback(partial(_run, "store"), _FILE, (*SOURCE, *STORING, TOP, ID, *OPTIONS, *CSV), ["into"])
)
app.command("report", help="Write an HTML report that works offline.")(
    callback(
        partial(_run, "report"),
        _FILE,
        (
            *SOURCE,
            Option("output", str, "The file to write. Default: the source's name with .html."),
            OVERWRITE,
            Option("title", str, "The report's title. Default: the source's name."),
            TOP,
            ID._replace(help="Key columns."),
            *OPTIONS,
            *CSV,
        ),
    )
)
app.command("sql", help="Run a query or script with the functions registered.")(
    callback(
        partial(_run, "script"),
        ("sql", "SQL text, a .sql file, or - for standard input."),
        (
            Option("database", str, "DuckDB file to open or create. Default: one in memory."),
            Option("read_only", bool, "Open the database read-only.", False),
            ROWS._replace(help="Rows to give. Default: 1,000 when printed, all when written."),
            OUTPUT,
            OVERWRITE,
            _CATALOG,
        ),
    )
)
app.command("serve", help="Serve a database and the functions over Quack.")(
    callback(
        partial(_run, "serve"),
        ("database", "The DuckDB file. The token is $SUBOUT_TOKEN, or else a random one."),
        (
            Option("port", int, "Port on 127.0.0.1.", 9494, 1, 65535),
            Option("write", bool, "Let clients change the database.", False),
            Option("allow_dir", list, "Folders whose files clients may read and write."),
            _CATALOG,
        ),
    )
)
