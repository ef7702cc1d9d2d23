"""Every option, declared once. Macro parameters, validation and the command line come from here."""

import difflib
import math
import string
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from .errors import SuboutError


class Option(NamedTuple):
    name: str
    kind: type  # `list` is a list of column names, or one name
    help: str
    default: Any = None
    least: float = -math.inf
    most: float = math.inf
    choices: tuple[str, ...] = ()


# How text is read. These hold for every table of a call, and may be given beside a model.
READING = (
    Option("decimal_mark", str, "Decimal mark of numbers in text.", choices=("point", "comma")),
    Option(
        "date_order", str, "Order of day, month and year in text.", choices=("dmy", "mdy", "ymd")
    ),
    Option("as_text", list, "Columns to leave as text, whatever they look like."),
)
RANKING = (
    Option("context", list, "Columns that say what to expect of others, and are never the reason."),
    Option("threshold", float, "Score above which a row is an outlier.", least=0),
    Option("entity", list, "Columns that name whose row it is: an account, a card, a device."),
    Option("time", str, "Column of dates or timestamps: when each row happened."),
)
OPTIONS = (
    Option("features", list, "Columns to use. Default: all usable columns but the key."),
    Option("exclude", list, "Columns to leave out."),
    Option("categorical", list, "Number columns to treat as categories."),
    Option("eps", float, "Radius of a neighbourhood, in scaled units.", least=1e-100, most=1e30),
    Option("min_pts", int, "Rows within eps that make a row dense, itself included.", least=1),
    Option("min_size", int, "Fewest rows in a cluster.", least=1),
    Option("min_dims", int, "Fewest columns in a cluster's subspace. Default: 2.", least=1),
    Option("max_dims", int, "Most columns in a cluster's subspace.", least=1),
    Option("redundancy", float, "Share of rows in wider clusters that drops one.", 0.75, 0, 1),
    Option("keep_redundant", bool, "Report every cluster of every subspace.", False),
    Option("scale", str, "How columns are scaled.", "auto", choices=("auto", "minmax", "none")),
    Option("search", str, "How subspaces are searched.", choices=("exact", "guided")),
    Option("partition_by", list, "Columns whose groups are mined on their own."),
    Option("known", str, "BOOLEAN column: true for confirmed cases, false for cleared ones."),
    *READING,
    *RANKING,
)
META = "meta_"
META_OPTIONS = tuple(
    o._replace(name=META + o.name)
    for o in OPTIONS
    if o.name != "known" and o not in READING + RANKING
)
TOP = Option("top", int, "How many of the highest ranked rows to explain.", 100, least=1)
TOP_CELLS = TOP._replace(help="How many of the most doubtful cells to list.")
TOP_FINDINGS = TOP._replace(help="How many findings to list, at most.", default=20)
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_KIND_WORDS = {
    list: "a column name or a list of names, such as ['a', 'b']",
    float: "a number",
    int: "a whole number",
    bool: "true or false",
    str: "text in single quotes",
}


def checked(option: Option, value: Any) -> Any:
    """The value to use. NULL, or an empty list, stands for the default."""
    if value is None or value == []:
        return option.default
    given = value
    kind: Any = option.kind
    if kind is list and isinstance(value, str):
        value = [value]
    elif kind in (int, float) and type(value) in (int, float, Decimal):
        whole = math.isfinite(value) and value == int(value)
        value = int(value) if kind is int and whole else float(value)
    if type(value) is not kind or (kind is list and not all(type(v) is str for v in value)):
        raise SuboutError(f"{option.name} must be {_KIND_WORDS[kind]}, not {_shown(given)}")
    if kind in (int, float) and not option.least <= value <= option.most:
        wanted = f"from {option.least:g} to {option.most:g}"
        if option.most == math.inf:
            wanted = f"at least {option.least:g}"
        elif option.name.endswith("eps"):
            wanted = f"greater than 0 and at most {option.most:g}"
        raise SuboutError(f"{option.name} must be {wanted}, not {given}")
    if option.choices and (value := value.lower()) not in option.choices:
        wanted = " or ".join(map(repr, option.choices))
        raise SuboutError(f"{option.name} must be {wanted}, not {given!r}")
    return value


def _shown(value: Any) -> str:
    return repr(value) if isinstance(value, str) else str(value)


def column_names(name: str, value: Any) -> list[str]:
    return checked(Option(name, list, ""), value) or []


def parse(arguments: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The options among a call's arguments, checked and with defaults filled in."""
    names = {o: o.name if o in READING else prefix + o.name for o in OPTIONS}
    values = {o.name: checked(o._replace(name=n), arguments.get(n)) for o, n in names.items()}
    if (values["max_dims"] or math.inf) < (values["min_dims"] or 1):
        raise SuboutError(
            f"{prefix}max_dims ({values['max_dims']}) is below {prefix}min_dims"
            f" ({values['min_dims']}); raise the one or lower the other"
        )
    return values


def folded(name: str) -> str:
    """As DuckDB compares names: only ASCII letters have a case."""
    return name.translate(_FOLD)


def resolve(names: Iterable[str] | None, available: Iterable[str], role: str) -> list[str]:
    """Names as `available` spells them, whatever their letter case."""
    spelling = {folded(name): name for name in available}
    for name in names or ():
        if folded(name) not in spelling:
            close = difflib.get_close_matches(folded(name), spelling, 1)
            listed = ", ".join(list(spelling.values())[:30]) + (", ..." * (len(spelling) > 30))
            hint = f"Did you mean {spelling[close[0]]!r}? " if close else ""
            raise SuboutError(
                f"{role}: there is no column {name!r}. {hint}The columns are {listed}"
            )
    return list(dict.fromkeys(spelling[folded(name)] for name in names or ()))
