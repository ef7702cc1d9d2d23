"""Whole entities, each ranked by its highest row, and the episode that that row belongs to."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..explanation.episodes import Stated
from ..features import keys
from ..features.columns import Column
from ..history.judging import Signals
from ..history.likeness import Likes
from ..ranking import chances
from ..runtime import tasks
from .evidence import Evidence, scattered, worth_a_reason
from .histories import Story


class Ranking(NamedTuple):
    """An entry per entity."""

    is_scored: np.ndarray
    score: np.ndarray
    rank: np.ndarray
    is_outlier: np.ndarray
    reasons: pa.Array
    episodes: np.ndarray  # [0] rows, which rise; [1] their entities; [2] their order in time

    def episode(self, entity: int) -> np.ndarray:
        """Its rows, in the order of time."""
        rows, _, order = self.episodes[:, self.episodes[1] == entity]
        return rows[np.argsort(order)]


def _highest(
    entity: np.ndarray, scores: np.ndarray, time: np.ndarray, key: list[Column]
) -> np.ndarray:
    """Each entity's row with the highest score; of several, the latest."""
    rows = np.flatnonzero(entity >= 0)
    best = np.full(entity.max() + 1, -np.inf, scores.dtype)
    np.maximum.at(best, entity[rows], scores[rows])
    rows = rows[scores[rows] == best[entity[rows]]]
    rows = rows[np.lexsort((keys.order([own.take(rows) for own in key]), time[rows], entity[rows]))]
    return rows[np.diff(entity[rows], append=-1) != 0]


def _episodes(story: Story, signals: Signals, best: np.ndarray, stated: Stated) -> np.ndarray:
    """The like rows in the window of each entity's burst, and its `best` row."""
    ledger = story.book.ledger

    def of(rows: np.ndarray) -> np.ndarray:
        if not len(rows := rows[stated.has_episode[ledger.entity[rows]]]):
            return rows
        page = ledger.page(rows)
        own, likes = stated.episodes[page.entity], Likes(page, signals.tracks, story.hindsight)
        found = (page.time >= own["since"]) & (page.time <= own["until"])
        for number in np.unique(own["signal"]).tolist():
            key = likes.stream(signals.signals[number].like).key
            found &= (own["signal"] != number) | (
                key == page.spread(key[rows == best[page.entity]])
            )
        return rows[found]

    rows = np.unique(np.concatenate([best, *tasks.each(of, story.book.pages)]))
    return rows[rows < len(story.alone.score)]


def rank_entities(evidence: Evidence, key: list[Column]) -> Ranking:
    """An entity's score is the chance that any of so many rows scores as high as its highest. The
    rows of a burst score together, so they count as one."""
    story, model, verdicts = evidence.story, evidence.model, evidence.verdicts
    assert story is not None and model.history is not None
    ledger, n = story.book.ledger, len(evidence.group)
    entity, time = ledger.entity[:n], np.fmax(ledger.time[:n], -np.inf)
    best = _highest(entity, np.where(verdicts.is_scored, verdicts.score, -np.inf), time, key)
    is_scored = verdicts.is_scored[best]
    counts = np.bincount(entity[verdicts.is_scored & (entity >= 0)], minlength=len(best))
    rows = _episodes(story, model.history.signals, best, stated := story.stated(best))
    is_burst = stated.episodes["score"] >= stated.marks["score"]
    looks = counts / np.where(is_burst, np.bincount(entity[rows]), 1)
    score = chances.of_any(verdicts.score[best], looks.clip(1))
    rank = chances.ranks(np.where(is_scored, score, -np.inf))
    given = model.options["threshold"]
    is_outlier = score > np.float64(chances.threshold(score[is_scored]) if given is None else given)
    wanted, in_detail = worth_a_reason(score, 100 - 100 * (rank - 1) / max(len(best), 1), rank)
    wanted |= is_outlier | ~is_scored
    reasons = scattered(evidence.sentences(best[wanted], in_detail[wanted]), wanted)
    # A row with no time comes last.
    order = np.lexsort((keys.order([own.take(rows) for own in key]), ledger.time[rows]))
    return Ranking(
        is_scored, score, rank, is_outlier, reasons, np.array([rows, entity[rows], order.argsort()])
    )
