"""Command-line flags, made from `Option` declarations."""

import csv
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import typer

from ..options import Option, checked

Values = Mapping[str, Any]

ID = Option("id", list, "Key columns. Without them, a written result has every source column.")
SOURCE = (
    Option("table", str, "Table or view to read, when FILE is a DuckDB file."),
    Option("query", str, "Query to read, when FILE is a DuckDB file."),
    Option("sheet", str, "Sheet to read, when FILE is a workbook with several."),
)
CSV = (
    Option("delimiter", str, "CSV field separator. Default: detected."),
    Option("encoding", str, "CSV encoding, such as cp1252 or utf-16.", "utf-8"),
    Option("skip", int, "Non-empty CSV rows above the header. Default: detected.", least=0),
    Option("skip_last", int, "Non-empty CSV rows below the data, such as totals.", least=0),
    Option("header", str, "Whether the CSV has a header.", choices=("yes", "no")),
    Option("null", list, "CSV values that stand for a missing one."),
)
OUTPUT = Option("output", str, "Write a .csv, .tsv, .parquet, .json or .jsonl file.")
KEEP = Option("keep", list, "Source columns to give beside --id; '*' for all.")
OVERWRITE = Option("overwrite", bool, "Replace a file or table that exists.", False)
STORING = (
    Option("into", str, "Store the result in this DuckDB file."),
    Option("prefix", str, "Start of the stored tables' names. Default: the source's name."),
    OVERWRITE,
)
ROWS = Option("top", int, "Rows to give. Default: 20 when printed, all when written.", least=1)
_FLAGS = {"decimal_mark": "decimal", "as_text": "text"}
_SHORT = {"output": ["-o"], "table": ["-t"], "database": ["-d"]}
_METAVARS = {list: "NAMES", float: "NUMBER", int: "N", str: "TEXT"}


def flag_name(name: str) -> str:
    return "--" + _FLAGS.get(name, name).replace("_", "-")


def _parameter(option: Option, required: bool) -> inspect.Parameter:
    shown = option.default is not None and option.kind is not bool
    flag = typer.Option(
        flag_name(option.name),
        *_SHORT.get(option.name, []),
        help=option.help + f" Default: {option.default}." * shown + " Required." * required,
        metavar="|".join(option.choices) or _METAVARS.get(option.kind),
        show_default=False,
    )
    kind: Any = list[str] if option.kind is list else option.kind
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, flag],
    )


def _value(option: Option, given: Any) -> Any:
    """None if the flag was not given. A list is comma-separated, repeated, or both."""
    if option.kind is list and given:
        given = [item for row in csv.reader(given, skipinitialspace=True) for item in row]
    if given is None or given == []:
        return None
    return checked(option._replace(name=flag_name(option.name)), given)


def callback(
    run: Callable[[Values], None],
    argument: tuple[str, str],
    options: Iterable[Option],
    required: Iterable[str] = (),
) -> Callable[..., None]:
    """A function whose signature tells Typer the flags, and which passes their values to `run`."""
    declared, (name, about) = list(options), argument

    def command(**given: Any) -> None:
        values = given | {option.name: _value(option, given[option.name]) for option in declared}
        for missing in (name for name in required if values[name] is None):
            raise typer.BadParameter("it is required", param_hint=flag_name(missing))
        run(values)

    first = inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        annotation=Annotated[str, typer.Argument(metavar=name.upper(), help=about)],
    )
    parameters = [first, *(_parameter(option, option.name in required) for option in declared)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
