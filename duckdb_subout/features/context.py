"""Context: columns that say what to expect of the others, and are never themselves the reason.

By default they are the repeated identifiers, and what is derived here: the hour and weekday of
dates and timestamps, and how many rows share an identifier that most rows have to themselves.
"""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..options import folded, resolve
from .columns import ABSOLUTE, CATEGORY, DATE, DAY, NUMBER, tally, texts, where
from .feature import HOUR, REPEATS, WEEKDAY, Feature
from .recognition import is_code_name

ITSELF = ""
_DERIVED = re.compile(rf"({HOUR}|{WEEKDAY}|{REPEATS})\((.*)\)", re.IGNORECASE | re.DOTALL)
DAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_FIRST_DAY = DAYS.index("Thursday")  # 1970-01-01
_KINDS = 20  # so few codes name kinds of row, and not accounts or products
_NEARLY_ALL = 0.9


def parse(names: Sequence[str], columns: Sequence[str], role: str) -> dict[str, set[str]]:
    """For each column that the option names: the parts that are wanted of it."""
    present, found = set(map(folded, columns)), {}  # type: ignore[var-annotated]
    for name in names:
        match = None if folded(name) in present else _DERIVED.fullmatch(name)
        (column,) = resolve([match[2] if match else name], columns, role)
        found.setdefault(column, set()).add(match[1].lower() if match else ITSELF)
    return found


def _are_identifiers(name: str, labels: pa.Array) -> bool:
    """By the column's name, or because they are single words with a digit or an @ in them."""
    words = pc.match_substring_regex(labels, r"^\s*\S*[\d@]\S*\s*$")
    return is_code_name(name) or float(np.asarray(words).mean()) >= _NEARLY_ALL


def is_identifier(feature: Feature) -> bool:
    if feature.kind != CATEGORY or len(feature.labels) <= _KINDS:
        return False
    return _are_identifiers(feature.column, pa.array(feature.labels))


def _derived(column: str, part: str, kind: str, **more: object) -> Feature:
    name = f"{part}({column})"
    return Feature(name, column, kind, part=part, is_context=True, is_searched=False, **more)  # type: ignore[arg-type]


def calendar(feature: Feature) -> list[Feature]:
    """The parts of a date or a timestamp."""
    if feature.kind not in ABSOLUTE:
        return []
    weekday = _derived(feature.column, WEEKDAY, CATEGORY, categories=[[day] for day in DAYS])
    return [weekday] if feature.kind == DATE else [_derived(feature.column, HOUR, NUMBER), weekday]


def calendar_values(part: str, seconds: np.ndarray) -> np.ndarray:
    """A timestamp with a time zone counts in UTC."""
    with np.errstate(invalid="ignore"):
        if part == HOUR:
            return np.floor(seconds / 3600) % 24
        return (np.floor(seconds / DAY) + _FIRST_DAY) % 7


def repeats(column: str, values: pa.Array, codes: np.ndarray, forced: bool) -> Feature | None:
    """From what `distinct` gives. None if no value repeats, or they are not identifiers."""
    counts = tally(values, codes)
    words = texts(where(values, counts > 1))
    if not (forced or (words and _are_identifiers(column, pa.array(words)))):
        return None
    rows = dict(sorted(zip(words, counts[counts > 1].tolist(), strict=True)))
    return _derived(column, REPEATS, NUMBER, repeats=rows)
