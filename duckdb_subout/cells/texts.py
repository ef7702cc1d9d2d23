"""What is wrong with a piece of text, whatever the rest of its row says."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..features.categories import folded
from ..features.columns import where
from ..kernels.text import nearest_spellings
from ..runtime import tasks
from .patterns import Pattern
from .profiles import Profile
from .verdict import repeated

STRAY, PLACEHOLDER, SLIP, BREAK, NEW = range(5)
_FILLER = r"^(?i:-9{2,}(\.0+)?|0{3,}|9{4,}|x{3,}|z{3,}|\?{2,}|tbd|tba|todo)$|^#[A-Z/0]+[!?]$"
_COMMON = 1000  # spellings that slips are looked for in
_TIMES = 10  # how much commoner than its slip one is
_BATCH = 4096
# Two words of n letters are one slip apart about once in 4 n³, and two slips 30 times as often.
_WORD_ODDS, _SLIP_ODDS = 4, 30
_SEPARATORS = str.maketrans("-_/", "\1\2\3")  # they end a word, as a space does


def _has_word(text: str) -> bool:
    return any(a.isalpha() and b.isalpha() for a, b in pairwise(text))


class Faults(NamedTuple):
    """For each of some texts."""

    evidence: np.ndarray
    cause: np.ndarray
    detail: np.ndarray  # the category that a SLIP is near, or the pattern that is broken


class _Vocabulary(NamedTuple):
    codes: np.ndarray  # of the common categories, the commonest first
    words: list[str]
    rows: np.ndarray


def _nearest(words: list[str], common: int) -> np.ndarray:
    """Words with different digits are different things, however near."""
    words = [folded(word).translate(_SEPARATORS) for word in words]
    numbers: dict[str, int] = {}
    families = [numbers.setdefault(re.sub(r"\D+", "", word), len(numbers)) for word in words]
    letters = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32)
    return nearest_spellings(letters, np.cumsum([0, *map(len, words)]), np.array(families), common)


@dataclass(frozen=True)
class TextRules:
    """How a column of text is written. Only a category has `labels` and a `profile`."""

    patterns: list[Pattern]
    usual_rows: float  # that a value has
    labels: list[str] = field(default_factory=list)
    profile: Profile = field(default_factory=lambda: Profile(np.nan))

    @property
    def counts(self) -> np.ndarray:
        return self.profile.counts

    @cached_property
    def _common(self) -> _Vocabulary:
        codes, rows = self.counts[:, np.argsort(-self.counts[1], kind="stable")[:_COMMON]]
        codes, rows = codes[rows >= _TIMES].astype(int), rows[rows >= _TIMES]
        return _Vocabulary(codes, [self.labels[code] for code in codes], rows)

    def _slips(self, texts: pa.Array, rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """The places of those that are near a common category, their evidence, and that category.

        The odds are the common one's rows against the rare values that might be near it by chance.
        """
        common, count = self._common, len(self._common.words)
        if not count:
            return np.empty(0, int), np.empty(0), np.empty(0, int)
        is_rare = rows * _TIMES <= common.rows[0]
        texts_at = zip(np.flatnonzero(is_rare), where(texts, is_rare).to_pylist(), strict=True)
        words_at = {place: text for place, text in texts_at if _has_word(text)}
        places, rare = np.array([*words_at], int), [*words_at.values()]
        batches = [common.words + rare[k : k + _BATCH] for k in range(0, len(rare) + 1, _BATCH)]
        found = tasks.each(lambda words: _nearest(words, count), batches)
        near, slips, length = np.hstack([own[:, count:] for own in found])
        odds = common.rows[near] / np.maximum(rows[places], 1)
        chance = _SLIP_ODDS ** (slips - 1.0) / (_WORD_ODDS * np.maximum(length, 1) ** 3.0)
        # Common words that are near each other show that chance, unless one may be a slip.
        nearest, apart = found[0][:2, :count]
        chance += np.count_nonzero(apart * (_TIMES * common.rows > common.rows[nearest])) / count**2
        evidence = np.log(odds / chance / self._rivals)
        kept = (near >= 0) & (odds >= _TIMES)
        return places[kept], evidence[kept], common.codes[near[kept]]

    @cached_property
    def _rivals(self) -> float:
        """Rare categories in their own right; at least half of the rare ones are taken for such."""
        return 1 + np.count_nonzero(self.counts[1] * _TIMES <= self.counts[1].max()) / 2

    def judge(self, texts: pa.Array, rows: np.ndarray, sure: float) -> Faults:
        """`rows` says how many fitted rows had each text."""
        evidence, details = np.zeros((NEW + 1, len(texts))), np.zeros((NEW + 1, len(texts)), int)
        for k, pattern in enumerate(self.patterns):
            own = pattern.broken(texts) * (pattern.evidence - np.log(np.maximum(rows, 1)))
            details[BREAK, own > evidence[BREAK]] = k
            evidence[BREAK] = np.maximum(evidence[BREAK], own)
        fillers = np.asarray(pc.match_substring_regex(texts, _FILLER))
        # 9999 is a code like any other, unless it is far commoner than the others.
        is_plain = np.asarray(pc.utf8_is_digit(texts)) & (rows < _TIMES * self.usual_rows)
        fillers = fillers & ~is_plain
        evidence[PLACEHOLDER, fillers] = repeated(sure, np.maximum(rows[fillers], 1))
        if self.counts.size:
            places, evidence_of_slips, near = self._slips(texts, rows)
            evidence[SLIP, places], details[SLIP, places] = evidence_of_slips, near
            # Good and Turing: new values come about as often as values that were seen once.
            novelty = self.counts[1].sum() / (np.count_nonzero(self.counts[1] == 1) + 1)
            evidence[NEW, rows == 0] = np.log(novelty)
        cause = np.where(evidence[SLIP] > 0, SLIP, evidence.argmax(axis=0))
        cause[fillers] = PLACEHOLDER
        return Faults(evidence.max(axis=0), cause, details[cause, np.arange(len(texts))])
