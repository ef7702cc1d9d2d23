"""What peers show of each signal, and the evidence against the rows of a page.

Families overlap, so the strongest counts in full and each further one less. The sum is no chance
until `History` has made it one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..ranking.chances import LOUDEST
from ..runtime import tasks
from . import bursts, levels
from .bursts import Pace
from .likeness import Likeness, Likes
from .pages import Ledger, Page, Stream
from .signals import (
    BURSTS,
    CLUE,
    COUNT,
    EVERY_ROW,
    FAMILIES,
    GAP,
    LEVELS,
    STATED,
    Norm,
    Signal,
    clues,
)
from .tracks import Track

_FURTHER = 0.7  # the weight of each family, against that of the one before

type _Facts = Callable[[np.ndarray], np.ndarray]  # from some rows to their clues


class Found(NamedTuple):
    """For the rows of a page."""

    families: np.ndarray  # [family, row]: the score of its best signal
    marks: np.ndarray  # clues: the strongest about each row by itself
    episodes: np.ndarray  # and the strongest burst that it is part of
    is_routine: np.ndarray


class _Strongest:
    """Each row's best clue of those that are offered."""

    def __init__(self, n: int) -> None:
        self._scores, self._clues = np.full(n, STATED, np.float32), [np.empty(0, CLUE)]

    def offer(self, signal: int, scores: np.ndarray, facts: _Facts) -> None:
        if len(rows := np.flatnonzero(scores > self._scores)):
            self._clues.append(found := facts(rows))
            self._scores[rows] = found["score"] = scores[rows]
            found["signal"] = signal

    def clues(self, page: Page) -> np.ndarray:
        parts = [own[own["score"] == self._scores[own["row"]]] for own in self._clues]
        found = np.concatenate(parts, dtype=CLUE)
        found["row"] = page.rows[found["row"]]
        return found


def summed(scores: np.ndarray) -> np.ndarray:
    """From `scores[family, row]`."""
    rising = np.sort(np.ascontiguousarray(scores.T), axis=1)
    return (rising * _FURTHER ** np.arange(len(scores), dtype=np.float32)[::-1]).sum(axis=1)


@dataclass(frozen=True)
class Signals:
    tracks: list[Track]
    signals: list[Signal]
    norms: list[Norm]
    pace: Pace | None  # None with no time

    def _by_likeness(self) -> list[tuple[Likeness, list[int]]]:
        """The numbers of the signals that share each stream."""
        runs = groupby(range(len(self.signals)), lambda number: self.signals[number].like)
        return [(like, list(numbers)) for like, numbers in runs]

    def _streams(self, likes: Likes) -> Iterator[tuple[int, Signal, Stream]]:
        for like, numbers in self._by_likeness():
            stream = likes.stream(like)
            for number in numbers:
                tasks.checkpoint()
                yield number, self.signals[number], stream

    def _past(self, ledger: Ledger, page: Page, stream: Stream, number: int) -> levels.Past:
        if (signal := self.signals[number]).family == GAP:
            return levels.earlier(page, stream, page.gaps, 0)
        values = levels.numbers(signal, self.tracks, page.values[signal.track])
        if self.pace is None:
            return levels.others(values, ledger.totals[3 * number : 3 * number + 3, page.entity])
        return levels.earlier(page, stream, values, self.pace.horizon)

    def _measure(
        self, ledger: Ledger, likes: Likes, stream: Stream, number: int
    ) -> tuple[np.ndarray, _Facts]:
        """Each row's score."""
        page, signal, norm = likes.page, self.signals[number], self.norms[number]
        if signal.family in LEVELS:
            past = self._past(ledger, page, stream, number)
            by_ratio = levels.is_ratio(signal, self.tracks)
            scores = levels.scores(past, page, stream, norm, signal, by_ratio)
            return scores, lambda rows: levels.facts(past, page, stream, rows)
        assert self.pace is not None
        if signal.family in BURSTS:
            found = bursts.windows(likes, stream, signal, norm, self.pace, ledger.totals)
            return found.scores, lambda rows: bursts.facts(likes, stream, signal, found, rows)
        scores, before = bursts.rarity(page, stream, signal, norm)
        facts = {"key": stream.key, "rows": page.rows_before, "before": before}
        return scores, lambda rows: clues(rows, **{k: own[rows] for k, own in facts.items()})

    def judge(self, ledger: Ledger, page: Page, hindsight: bool) -> Found:
        likes, n = Likes(page, self.tracks, hindsight), len(page.rows)
        families = np.zeros((len(FAMILIES), n), np.float32)
        marks, episodes = _Strongest(n), _Strongest(n)
        for number, signal, stream in self._streams(likes):
            scores, facts = self._measure(ledger, likes, stream, number)
            scores = scores.clip(max=LOUDEST).astype(np.float32) * ~likes.is_routine
            np.maximum(own := families[FAMILIES.index(signal.family)], scores, out=own)
            (episodes if signal.family in BURSTS else marks).offer(number, scores, facts)
        return Found(families, marks.clues(page), episodes.clues(page), likes.is_routine)

    def _norm(self, ledger: Ledger, likes: Likes, stream: Stream, number: int, groups: int) -> Norm:
        tasks.checkpoint()
        if (signal := self.signals[number]).family not in LEVELS:
            norm = bursts.learn_mix(ledger, likes, stream, signal, groups)
            if self.pace and signal.family in BURSTS:
                return bursts.learn(likes, stream, signal, norm, self.pace, ledger.totals)
            return norm
        looks = sum(own.family == signal.family and own.like == signal.like for own in self.signals)
        past = self._past(ledger, likes.page, stream, number)
        means = levels.centres(ledger, signal, self.tracks, groups)
        return levels.learn(past, likes, stream, means, levels.is_ratio(signal, self.tracks), looks)

    def learnt(self, ledger: Ledger, sample: Page, groups: int) -> Signals:
        """With the norms that a `sample` of the ledger's entities shows."""
        likes, overall = Likes(sample, self.tracks, True), 0.0
        _ = likes.is_routine  # once, and not on each thread

        def of(run: tuple[Likeness, list[int]]) -> list[Norm]:
            stream = likes.stream(run[0])
            return [self._norm(ledger, likes, stream, number, groups) for number in run[1]]

        norms = [norm for own in tasks.each(of, self._by_likeness()) for norm in own]
        for number, signal in enumerate(self.signals):
            if self.pace and signal.family in BURSTS:
                # Where all rows come in bursts, so do those that are too few to show it.
                overall = norms[number].scales[0] if signal == Signal(COUNT, EVERY_ROW) else overall
                norms[number] = norms[number]._replace(scales=norms[number].scales.clip(overall))
        return replace(self, norms=norms)
