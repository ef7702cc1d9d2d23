"""Numbers in a CSV file. One decimal mark holds for a file, so columns settle each other's."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import SuboutError
from ..quoting import literal
from .text_column import TextColumn, matches

_WHOLE = r"[-+]?(0|[1-9]\d{0,17})"
_CODE = r"0\d+|\d{19,}"  # zeros or digits that a number would lose
_UNIT = re.compile(r"([$€£¥] ?)?[-+]?[\d.,' ]*\d( ?[$€£¥%]| [^\d\s]{1,5})?")
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # decimals, thousands


def _pattern(mark: str) -> str:
    decimals, thousands = _MARKS[mark]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} ']\d{{3}})+)"
    return rf"[-+]?(({whole}([{decimals}]\d*)?|[{decimals}]\d+)([eE][-+]?\d+)?|(?i:inf|infinity))"


class Numbers(NamedTuple):
    column: TextColumn
    marks: list[str]  # the decimal marks with which every value is a number
    unit: tuple[str, str] = ("", "")
    whole: bool = False


def detect(column: TextColumn, first: str) -> Numbers | None:
    if column.all_match(_WHOLE):
        return Numbers(column, list(_MARKS), whole=True)
    written = _UNIT.fullmatch(first)
    before, after = (written[1] or "", written[2] or "") if written else ("", "")
    marks = [m for m in _MARKS if column.all_match(rf"\Q{before}\E{_pattern(m)}\Q{after}\E")]
    if not marks or column.example(matches(_CODE)):
        return None
    return Numbers(column, marks, (before, after))


def _mark(numbers: Numbers, settled: set[str], given: str | None, delimiter: str) -> str:
    column, marks = numbers.column, numbers.marks
    if given and given not in marks:
        example = column.example(f"contains(v, '{_MARKS[marks[0]][0]}')") or column.example()
        raise SuboutError(
            f"column {column.name!r} has {example!r}, which does not fit --decimal {given}"
        )
    if given or len(marks) == 1:
        return given or marks[0]
    example = column.example("regexp_matches(v, '[.,]')")
    if example is None:
        return "point"
    if len(settled) == 1:
        return next(iter(settled))
    if delimiter != ";" and "," not in example and not settled:
        return "point"
    raise SuboutError(
        f"column {column.name!r} has numbers such as {example!r}, where the mark could stand for"
        " decimals or thousands. Pass --decimal point or --decimal comma"
    )


def conversions(found: list[Numbers], given: str | None, delimiter: str) -> dict[str, str]:
    """SQL that gives each column's numbers."""
    settled = {numbers.marks[0] for numbers in found if len(numbers.marks) == 1}
    converted = {}
    for numbers in found:
        text = numbers.column.value
        if not numbers.whole:
            decimals, thousands = _MARKS[_mark(numbers, settled, given, delimiter)]
            for noise in filter(None, (*numbers.unit, thousands, " ", "'")):
                text = f"replace({text}, {literal(noise)}, '')"
            text = f"replace({text}, '{decimals}', '.')"
        converted[numbers.column.name] = f"({text})::{'BIGINT' if numbers.whole else 'DOUBLE'}"
    return converted
