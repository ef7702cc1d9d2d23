"""What peers show of each signal, and the evidence against the rows of a page.

Families overlap, so the strongest counts in full and each further one less. The sum is no chance
until `Calibration` has made it one.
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
from .likeness import Likes
from .pages import Ledger, Page, Stream
from .signals import BURSTS, CLUE, FAMILIES, GAP, LEVELS, STATED, Norm, Signal, clues
from .tracks import Track

_FURTHER = 0.6  # the weight of each family, against that of the one before
_CLUES = 2  # that a reason may state


class Found(NamedTuple):
    """For the rows of a page."""

    families: np.ndarray  # [family, row]: the score of its best signal
    clues: np.ndarray  # of the best families, the strongest first
    is_routine: np.ndarray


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

    def _streams(self, likes: Likes) -> Iterator[tuple[int, Signal, Stream]]:
        for like, own in groupby(enumerate(self.signals), lambda item: item[1].like):
            stream = likes.stream(like)
            for number, signal in own:
                tasks.checkpoint()
                yield number, signal, stream

    def _past(self, ledger: Ledger, page: Page, stream: Stream, number: int) -> levels.Past:
        if (signal := self.signals[number]).family == GAP:
            return levels.earlier(page, stream, page.gaps, 0)
        values = levels.numbers(signal, self.tracks, page.values[signal.track])
        if self.pace is None:
            return levels.others(values, ledger.totals[3 * number : 3 * number + 3, page.entity])
        return levels.earlier(page, stream, values, self.pace.horizon)

    def _measure(
        self, ledger: Ledger, likes: Likes, stream: Stream, number: int
    ) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Each row's score, and a way to get the clues of some rows."""
        page, signal, norm = likes.page, self.signals[number], self.norms[number]
        if signal.family in LEVELS:
            past, by_ratio = (
                self._past(ledger, page, stream, number),
                levels.is_ratio(signal, self.tracks),
            )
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
        likes, shape = Likes(page, self.tracks, hindsight), (len(FAMILIES), len(page.rows))
        is_routine = likes.is_routine if self.pace else np.zeros(shape[1], bool)
        best, seen = np.zeros(shape, np.float32), [np.empty(0, CLUE)]
        winner, families = (
            np.zeros(shape, np.int32),
            [FAMILIES.index(s.family) for s in self.signals],
        )
        for number, _, stream in self._streams(likes):
            scores, facts = self._measure(ledger, likes, stream, number)
            scores, family = (
                scores.clip(max=LOUDEST).astype(np.float32) * ~is_routine,
                families[number],
            )
            rows = np.flatnonzero((scores >= STATED) & (scores > best[family]))
            np.maximum(best[family], scores, out=best[family])
            seen.append(own := facts(rows))
            own["signal"], own["score"], winner[family, rows] = number, scores[rows], number
        found = np.concatenate(seen, dtype=CLUE)
        row, family = found["row"], np.array(families, int)[found["signal"]]
        stronger = (best[:, row] > found["score"]).sum(axis=0)
        found = found[(winner[family, row] == found["signal"]) & (stronger < _CLUES)]
        found = found[np.argsort(-found["score"], kind="stable")]
        found["row"] = page.rows[found["row"]]
        return Found(best, found, is_routine)

    def learnt(self, ledger: Ledger, sample: Page, groups: int) -> Signals:
        """With the norms that a `sample` of the ledger's entities shows."""
        likes, norms = Likes(sample, self.tracks, True), []
        for number, signal, stream in self._streams(likes):
            if signal.family in LEVELS:
                looks = sum(
                    own.family == signal.family and own.like == signal.like for own in self.signals
                )
                past = self._past(ledger, sample, stream, number)
                means = levels.centres(ledger, signal, self.tracks, groups)
                norm = levels.learn(
                    past, sample, stream, means, levels.is_ratio(signal, self.tracks), looks
                )
            else:
                norm = bursts.learn_mix(ledger, likes, stream, signal, groups)
                if self.pace and signal.family in BURSTS:
                    norm = bursts.learn(likes, stream, signal, norm, self.pace, ledger.totals)
            norms.append(norm)
        return replace(self, norms=norms)
