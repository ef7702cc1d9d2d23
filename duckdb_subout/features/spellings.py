"""The ways in which text spells a number, date or time. Each is a piece of SQL.

So one definition parses a text column, types the columns of a file, and stands in a predicate.
"""

import unicodedata
from itertools import product
from typing import NamedTuple

from ..quoting import literal
from .columns import DATE, INSTANT, NUMBER, TIME, TIMESTAMP

# Styles. DuckDB's own casts read the first three; the others are values of an option.
WHOLE, PLAIN, ISO = "whole", "plain", "iso"
POINT, COMMA = "point", "comma"
ORDERS = {"dmy": "%d %m {}", "mdy": "%m %d {}", "ymd": "{} %m %d"}

CURRENCIES = ("USD", "EUR", "GBP", "CHF", "JPY", "CNY", "INR", "CAD", "AUD")
_EXPONENT = r"([eE][-+]?\d+)?"
CLOCK = r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?"
_DAY = r"\d{4}-\d\d-\d\d"
PATTERNS = {
    (NUMBER, WHOLE): r"[-+]?(0|[1-9]\d{0,17}|[1-8]\d{18})(\.0)?",
    (NUMBER, PLAIN): rf"[-+]?(((0|[1-9]\d{{0,17}})(\.\d*)?|\d*\.\d+){_EXPONENT}|(?i:inf|infinity))",
    (DATE, ISO): _DAY,
    (TIMESTAMP, ISO): rf"{_DAY}([T ]{CLOCK})?",
    (INSTANT, ISO): rf"{_DAY}[T ]{CLOCK}( ?Z| UTC|[-+]\d\d(:?\d\d)?)",
    (TIME, ISO): CLOCK,
}
_GROUPED = {
    POINT: r"\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3}",
    COMMA: r"\d+|[1-9]\d{0,2}([. ']\d{3})+",
}
# Full-width digits and marks, the minus sign, no-break spaces and a curly apostrophe.
_TYPESET = (
    "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\uff0d\u2212\xa0\u202f\u2009\u2019"
)
_TYPED = "0123456789.,--   '"
_NAMED = ("%d %b {}", "%d %B {}", "%b %d {}", "%B %d {}")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S %f", " %I:%M %p", " %I:%M:%S %p")
_TYPES = {
    NUMBER: "DOUBLE",
    DATE: "DATE",
    TIMESTAMP: "TIMESTAMP",
    INSTANT: "TIMESTAMPTZ",
    TIME: "TIME",
}


def is_currency(unit: str) -> bool:
    return unit in CURRENCIES or unicodedata.category(unit[-1]) == "Sc"


def matches(text: str, pattern: str) -> str:
    return f"regexp_full_match({text}, {literal(f'[ ]*(?:{pattern})[ ]*')})"


def _replaced(text: str, *pairs: tuple[str, str]) -> str:
    for old, new in pairs:
        text = f"replace({text}, {literal(old)}, {literal(new)})" if old else text
    return text


def _number(text: str, mark: str, unit: str) -> str:
    decimals, thousands = (".", ",") if mark == POINT else (",", ".")
    if unit and not is_currency(unit):  # a bare 0.5 is not 0.5%, but a bare 5 is $5
        text = f"if(contains({text}, {literal(unit)}) OR {text} = '0', {text}, NULL)"
    typed = f"translate({text}, {literal(_TYPESET)}, {literal(_TYPED)})"
    text = _replaced(f"if(strlen({text}) = length({text}), {text}, {typed})", (unit, ""))
    text = (
        rf"regexp_replace(trim({text}), '^\((.*)\)$|^(.*)-$', '-\1\2')"  # as accountants write it
    )
    digits = rf"({_GROUPED[mark]})([{decimals}]\d*)?|[{decimals}]\d+"
    pattern = rf"^[-+]? *(({digits}){_EXPONENT}|(?i:inf|infinity)) *$"
    text = f"regexp_extract({text}, {literal(pattern)})"
    return _replaced(text, (thousands, ""), (" ", ""), ("'", ""), (decimals, "."))


def _moment(text: str, order: str, kind: str) -> str:
    """Only digits leave the order open: a month's name or a leading year of four settles it."""
    # %Y would read 24 as the year 24, so %y is tried first.
    days = [day.format(year) for day in (*_NAMED, ORDERS[order]) for year in ("%y", "%Y")]
    days = [day for day in days if day[:2] != "%Y"] + ["Y%Y %m %d", "Y%Y %b %d"]
    formats = [day + clock for day, clock in product(days, _CLOCKS if kind == TIMESTAMP else [""])]
    text = rf"regexp_replace(replace(trim({text}), 'Sept ', 'Sep '), '^(\d{{4}})', 'Y\1')"
    text = rf"regexp_replace({text}, '(?i)(\d)([ap]m)$', '\1 \2')"
    return rf"try_strptime(regexp_replace({text}, '[-/., \xa0]+', ' ', 'g'), {literal(formats)})"


class Spelling(NamedTuple):
    kind: str
    style: str
    unit: str = ""  # a currency sign, per cent or the like, which any value may carry

    @property
    def pattern(self) -> str | None:
        """What the values look like, if a plain cast reads them."""
        return PATTERNS.get((self.kind, self.style))

    def value(self, text: str) -> str:
        """SQL for what the SQL expression `text` spells, or NULL."""
        if self.style in (POINT, COMMA):
            text = _number(text, self.style, self.unit)
        elif self.style in ORDERS:
            text = _moment(text, self.style, self.kind)
        return f"TRY_CAST({text} AS {'BIGINT' if self.style == WHOLE else _TYPES[self.kind]})"

    def fits(self, text: str) -> str:
        """SQL for whether it is spelt in this way. Casts are more lenient than that."""
        tests = [matches(text, self.pattern)] if self.pattern else []
        if self.style not in (WHOLE, PLAIN):
            tests.append(f"{self.value(text)} IS NOT NULL")
        return " AND ".join(tests)
