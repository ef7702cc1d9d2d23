"""A pattern: the few shapes that nearly all of a column's text has, such as AA-9999."""

import string
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..features.columns import bytes_of, distinct
from ..kernels.text import shapes

# How closely a shape follows the text: character by character; the same, with letters and digits
# alike; by runs of letters and of digits; by the order of a few marks, or their number; or, in a
# column of words, only by whether there is a letter.
GRAINS = ("exact", "length", "runs", "marks", "once", "words")
EXACT, LENGTH, RUNS, MARKS, ONCE, WORDS = GRAINS
_USUAL = 0.05  # a shape that so many rows have is usual; and fewer than so many may have others
_FOLLOWERS = 10  # distinct values that it takes to show a pattern
# How much likelier a break is to be an error than its share alone suggests. Each makes a break
# suspect if 99% of the rows have one length, or 95% one kind of shape.
_ODDS = {EXACT: 10, LENGTH: 10, RUNS: 50, MARKS: 50, ONCE: 10, WORDS: 2}
_FORMAT = 50  # so many rows of one other length, if they are 0.5%, have a format of their own
_GLANCE = 256  # values


@lru_cache(64)
def _table(grain: str, marks: str) -> np.ndarray:
    table = np.arange(256, dtype=np.uint8)
    table[list(string.ascii_letters.encode())] = table[0xC0:] = ord("A")
    table[list(string.digits.encode())] = ord("9")
    table[0x80:0xC0] = 0  # the later bytes of a letter
    if grain == LENGTH:
        table[np.isin(table, list(b"A9"))] = ord("X")
    return table * np.isin(table, list(marks.encode())) if grain in (MARKS, ONCE) else table


def shapes_of(texts: pa.Array, grain: str, marks: str = "") -> pa.Array:
    data, ends = shapes(*bytes_of(texts), _table(grain, marks), grain in (RUNS, MARKS))
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(data))


@dataclass(frozen=True)
class Pattern:
    grain: str
    marks: str  # that the grain MARKS keeps
    usual: list[str]  # the commonest first
    follow: int
    rows: int

    def broken(self, texts: pa.Array) -> np.ndarray:
        if self.grain == WORDS:
            return ~np.asarray(pc.match_substring_regex(texts, r"\pL"))
        found = shapes_of(texts, self.grain, self.marks)
        return ~np.asarray(pc.is_in(found, pa.array(self.usual, found.type)))

    @property
    def evidence(self) -> float:
        return float(np.log(_ODDS[self.grain] * self.follow / max(self.rows - self.follow, 1)))


def _pattern(texts: pa.Array, counts: np.ndarray, grain: str, marks: str) -> Pattern | None:
    found, codes = distinct(shapes_of(texts, grain, marks))
    rows, total = np.bincount(codes, counts), counts.sum()
    if grain in (RUNS, MARKS):
        usual = np.flatnonzero(rows >= _USUAL * total)
    elif rows.max() < (1 - _USUAL) * total:
        return None
    else:
        usual = np.flatnonzero((rows == rows.max()) | (rows >= max(_USUAL / 10 * total, _FORMAT)))
    followers = np.isin(codes, usual).sum()
    if rows[usual].sum() < (1 - _USUAL) * total or followers < max(_FOLLOWERS, len(texts) / 2):
        return None
    ranked = sorted(zip(-rows[usual], found.take(usual).to_pylist(), strict=True))
    return Pattern(grain, marks, [s for _, s in ranked], int(rows[usual].sum()), int(total))


def _share(texts: pa.Array, counts: np.ndarray, pattern: str) -> float:
    return float(counts[np.asarray(pc.match_substring_regex(texts, pattern))].sum() / counts.sum())


def learn(texts: pa.Array, counts: np.ndarray) -> list[Pattern]:
    """The patterns of distinct, trimmed `texts` that so many rows have."""
    if len(texts) < _FOLLOWERS:
        return []
    # A glance only rules out what it shows to be far off, so the order of rows does not matter.
    total = counts.sum()
    glance = texts.take(np.searchsorted(counts.cumsum(), np.linspace(1, total, _GLANCE)))
    words, is_prose = glance.to_pylist(), _share(texts, counts, " .* ") >= 0.5
    marks = "".join(
        mark
        for mark in ("" if is_prose else string.punctuation)
        if 2 * sum(mark in word for word in words) > len(words)
        and _share(texts, counts, "\\" + mark) >= 1 - _USUAL
    )
    grains = [MARKS, ONCE] * bool(marks)
    for grain in (EXACT, LENGTH):
        grains += [grain] * bool(
            2 * np.bincount(distinct(shapes_of(glance, grain))[1]).max() > _GLANCE
        )
    is_code = (marks or _share(texts, counts, r"\d") > 0.5) and not is_prose
    has_runs = bool(is_code) and "@" not in marks  # the parts of an address are free
    found = [
        _pattern(texts, counts, grain, "@" if grain == ONCE and "@" in marks else marks)
        for grain in [RUNS] * has_runs + grains
    ]
    if not is_code and (lettered := _share(texts, counts, r"\pL")) >= 1 - _USUAL / 5:
        found.append(Pattern(WORDS, "", [], round(lettered * total), int(total)))
    return [pattern for pattern in found if pattern]
