"""Numbers, dates and blanks that arrive as text: how a column spells them, and their values.

Where the values can be read in two ways, nothing is guessed.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from .columns import DATE, NUMBER, TIMESTAMP, where
from .expressions import evaluate
from .spellings import (
    CLOCK,
    COMMA,
    CURRENCIES,
    ISO,
    ORDERS,
    PATTERNS,
    PLAIN,
    POINT,
    WHOLE,
    Spelling,
    is_currency,
)

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-", "--", ".")
# Other text among numbers or dates is stray while it is under either share. The first is for text
# that does not repeat, since 5+ among 0 to 4 is a category.
_STRAY_ROWS, _STRAY_VALUES = 0.01, 0.05
_ERROR = r"#[A-Z/0]+[!?]|#{3,}"  # a spreadsheet's, which is stray however common
_CODE = r"0\d+|\d{20,}|9\d{18}"  # zeros or digits that a number would lose
_SAMPLE = 4096  # distinct values that show whether a column is worth parsing
_TASK_VALUES = 50_000

_SIGN = "|".join([r"[A-Z]{0,2}\p{Sc}", *CURRENCIES])
_NUMBER_LIKE = (
    rf"[-+\x{{2212}}(]*(?P<before>{_SIGN})?[-+\x{{2212}}(\pZ]*[\p{{Nd}}.,'\x{{2019}}\x{{ff0e}}\pZ]*"
    r"\p{Nd}\.?(?:[eE][-+]?\d+)?(?:\pZ?(?P<sign>\p{Sc}|%)|\pZ(?P<unit>[^\d\s)]{1,5}))?[-)]?"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_DATE_LIKE = (
    rf"(\d{{4}}[-/. ](\d\d?|{_MONTH})[-/. ]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|(\d\d?[-/.\pZ]+{_MONTH}|{_MONTH}[-/.\pZ]+\d\d?)[-/.,\pZ]+(\d{{4}}|\d\d))"
    rf"(,? {CLOCK}( ?[AaPp][Mm])?)?"
)
_ISO = {Spelling(kind, style): own for (kind, style), own in PATTERNS.items() if style == ISO}


def is_blank(text: pa.Array) -> np.ndarray:
    trimmed = pc.utf8_lower(pc.utf8_trim_whitespace(text))
    return np.asarray(pc.is_in(trimmed, pa.array(BLANKS, text.type)))


def _match(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def _evaluate(text: pa.Array, expressions: list[str]) -> list[pa.Array]:
    """SQL expressions in `v`, for each value."""
    return evaluate(pa.table({"v": text}), expressions, _TASK_VALUES)


def parse(text: pa.Array, spelling: Spelling) -> pa.Array:
    return _evaluate(pc.utf8_trim_whitespace(text), [spelling.value("v")])[0]


def option_for(kind: str) -> str:
    """The option that settles how text of that kind is read."""
    return "decimal_mark" if kind == NUMBER else "date_order"


class Guess(NamedTuple):
    """The spellings that read the most of a column, the simplest first."""

    name: str
    spellings: list[Spelling]
    example: str = ""  # a value that they read differently, or else that shows `notation`
    notation: str | None = None  # the decimal mark or date order, if the values show it

    @property
    def kind(self) -> str:
        return self.spellings[0].kind

    @property
    def option(self) -> str:
        return option_for(self.kind)

    @property
    def is_open(self) -> bool:
        return bool(self.example) and not self.notation

    def doubt(self) -> SuboutError:
        choices = (f"{self.option} := {s.style!r}" for s in self.spellings if not s.pattern)
        what = "mark could stand for thousands or decimals"
        what = what if self.kind == NUMBER else "order of day and month is ambiguous"
        return SuboutError(
            f"column {self.name!r} has values such as {self.example!r}, whose {what}."
            f" Pass {' or '.join(choices)}, or name the column in as_text"
        )

    def choose(self, given: str | None, usual: str | None = None) -> Spelling:
        """`given` is the user's or the model's notation, and `usual` that of the other columns."""
        styles = {spelling.style: spelling for spelling in self.spellings}
        if given and self.example and given not in styles and given != self.notation:
            raise SuboutError(
                f"column {self.name!r} has {self.example!r}, which does not fit {self.option} :="
                f" {given!r}, as given or as fitted. Correct the column, or pass another"
            )
        if not self.is_open:
            return self.spellings[0]
        # 1.234 is what it looks like until something says otherwise, but 1,234 is not.
        style = given or usual or (POINT if "," not in self.example else None)
        if style not in styles:
            raise self.doubt()
        return styles.get(PLAIN, styles[style]) if style == POINT else styles[style]


def usual_notations(guesses: Iterable[Guess]) -> Mapping[str, Any]:
    """By option, the notation on which all of a table's columns that show one agree."""
    shown = {(guess.option, guess.notation) for guess in guesses if guess.notation}
    counts = Counter(option for option, _ in shown)
    return {option: notation for option, notation in shown if counts[option] == 1}


def filled(text: pa.Array, counts: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    text = pc.utf8_trim_whitespace(text)
    kept = ~is_blank(text) & ~_match(text, _ERROR)
    return where(text, kept), counts[kept]


def _looks_like(sample: pa.Array, counts: np.ndarray, pattern: str) -> bool:
    flags = _match(sample, pattern)
    return bool(2 * flags.sum() > len(flags) or 2 * counts[flags].sum() > counts.sum())


def _unit(sample: pa.Array) -> str:
    """The commonest currency sign, or a unit that most values have."""
    parts = pc.extract_regex(sample, f"^{_NUMBER_LIKE}$").drop_null().flatten()
    units = Counter(unit for part in parts for unit in part.to_pylist() if unit)
    unit = min(units, key=lambda own: (-units[own], own), default="")
    return unit if unit and (is_currency(unit) or 2 * units[unit] > len(sample)) else ""


def _date_candidates(sample: pa.Array) -> list[Spelling]:
    found = [spelling for spelling, pattern in _ISO.items() if _match(sample, pattern).any()]
    others = where(sample, _match(sample, _DATE_LIKE) & ~_match(sample, "|".join(_ISO.values())))
    kind = TIMESTAMP if _match(sample, ".*:.*").any() else DATE
    return found + [Spelling(kind, order) for order in ORDERS if len(others) or not found]


def _plain_numbers(name: str, text: pa.Array) -> Guess | None:
    """A shortcut for the commonest cases, which need no parsing."""
    glance = text[:64]
    if all(_match(own, r"-?(0|[1-9]\d{0,17})").all() for own in (glance, text)):
        return Guess(name, [Spelling(NUMBER, WHOLE)])
    for notation, mark, style, pattern in (
        (POINT, ".", PLAIN, PATTERNS[NUMBER, PLAIN]),
        (COMMA, ",", COMMA, r"-?(0|[1-9]\d{0,17})(,\d+)?"),
    ):
        telling = where(glance, _match(glance, rf".*[{mark}](\d\d|\d{{4,}}|[1-9])"))
        if len(telling) and all(_match(own, pattern).all() for own in (glance, text)):
            return Guess(name, [Spelling(NUMBER, style)], telling[0].as_py(), notation)
    return None


def _are_few(strays: np.ndarray, counts: np.ndarray) -> bool:
    if np.count_nonzero(~strays) < 2:
        return not strays.any()
    rows = counts[strays].sum()
    are_slips = rows == strays.sum() <= max(1, _STRAY_ROWS * counts.sum())
    return bool(are_slips or strays.mean() <= _STRAY_VALUES)


def _best(
    name: str, text: pa.Array, counts: np.ndarray, candidates: list[Spelling], sure: bool
) -> Guess | None:
    values = [s.value("v") if s.kind == NUMBER else f"epoch({s.value('v')})" for s in candidates]
    tests = [spelling.fits("v") if spelling.pattern else "true" for spelling in candidates]
    guarded = [f"CASE WHEN {t} THEN {v}::DOUBLE END" for t, v in zip(tests, values, strict=True)]
    read = np.array([own.to_numpy(zero_copy_only=False) for own in _evaluate(text, guarded)])
    fits = read == read
    tied = np.flatnonzero((totals := fits @ counts) == totals.max())
    best, kind = tied[0], candidates[tied[0]].kind

    def first(flags: np.ndarray) -> str:
        return pc.min(where(text, flags)).as_py() or ""

    spelt = [k for k, own in enumerate(candidates) if not own.pattern]
    rivals = fits[[k for k in spelt if k not in tied]]
    telling, foreign = (
        first(fits[best] & ~rivals.all(axis=0)),
        fits[spelt].any(axis=0) & ~fits[best],
    )
    is_sound = sure or _are_few(~fits[best], counts)
    # One 12,5 among points is only a stray cell. One date in the other order casts doubt on all.
    if foreign.any() and _are_few(~fits.any(axis=0), counts) and (kind != NUMBER or not is_sound):
        raise SuboutError(
            f"column {name!r} mixes two spellings, such as {telling or first(fits[best])!r} and"
            f" {first(foreign)!r}. Correct it, or name it in as_text"
        )
    if not is_sound:
        return None
    spellings = [candidates[k] for k in tied]
    if doubt := first((fits[tied] & fits[best] & (read[tied] != read[best])).any(axis=0)):
        return Guess(name, spellings, doubt)
    shown = next((own.style for own in spellings if telling and not own.pattern), None)
    return Guess(name, spellings, telling if shown else "", shown)


def guess(
    name: str, text: pa.Array, counts: np.ndarray, kind: str | None = None, unit: str = ""
) -> Guess | None:
    """How distinct values with these counts are spelt, or None if they are other text.

    With a model's `kind` and `unit`, they are taken for that, and there is always a guess.
    """
    if kind in (None, NUMBER) and len(text) and (plain := _plain_numbers(name, text)):
        return plain
    step = len(text) // _SAMPLE + 1
    if kind is None and not _match(text[::step], r"(?s).*\p{Nd}.*").any():
        return None
    sample, weights = filled(text[::step], counts[::step])
    if kind is None and _looks_like(sample, weights, "|".join([_DATE_LIKE, *_ISO.values()])):
        return _best(name, *filled(text, counts), _date_candidates(sample), False)
    if kind is None and not _looks_like(sample, weights, _NUMBER_LIKE):
        return None
    text, counts = filled(text, counts)
    if kind not in (None, NUMBER):
        return _best(name, text, counts, _date_candidates(sample), True)
    if kind is None and _match(text, _CODE).any():
        return None
    if plain := _plain_numbers(name, text):
        return plain
    unit = unit or _unit(sample)
    marked = [Spelling(NUMBER, mark, unit) for mark in (POINT, COMMA)]
    candidates = [Spelling(NUMBER, WHOLE), Spelling(NUMBER, PLAIN), *marked]
    return _best(name, text, counts, candidates, kind is not None)
