"""Whole entities, each ranked by its highest row, and the episode that that row belongs to."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..features import keys
from ..features.columns import Column
from ..history.judging import Signals
from ..history.likeness import Likes
from ..history.signals import BURSTS, CLUE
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


def _bursts(story: Story, signals: Signals, rows: np.ndarray) -> np.ndarray:
    """For each row, the first burst that its reason states; its signal is -1 if there is none."""
    found = np.zeros(len(rows), CLUE)
    found["signal"] = -1
    for k, clues in enumerate(story.stated(signals, rows)):
        for clue in clues[::-1]:
            if clue and signals.signals[clue.signal].family in BURSTS:
                found[k] = clue
    return found


def _episodes(story: Story, signals: Signals, best: np.ndarray) -> np.ndarray:
    """The like rows in the window of each entity's burst, and its `best` row."""
    ledger, bursts = story.book.ledger, _bursts(story, signals, best)

    def of(rows: np.ndarray) -> np.ndarray:
        page = ledger.page(rows)
        own = bursts[page.entity]
        page = ledger.page(rows := rows[own["signal"] >= 0])
        if not len(rows):
            return rows
        own, likes = own[own["signal"] >= 0], Likes(page, signals.tracks, story.hindsight)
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
    """An entity's score is the chance that any of so many rows scores as high as its highest."""
    story, model, verdicts = evidence.story, evidence.model, evidence.verdicts
    assert story is not None and model.history is not None
    ledger, n = story.book.ledger, len(evidence.group)
    entity, time = ledger.entity[:n], np.fmax(ledger.time[:n], -np.inf)
    best = _highest(entity, np.where(verdicts.is_scored, verdicts.score, -np.inf), time, key)
    is_scored = verdicts.is_scored[best]
    counts = np.bincount(entity[verdicts.is_scored & (entity >= 0)], minlength=len(best))
    score = chances.of_any(verdicts.score[best], counts.clip(1))
    rank = chances.ranks(np.where(is_scored, score, -np.inf))
    given = model.options["threshold"]
    is_outlier = score > np.float64(chances.threshold(score[is_scored]) if given is None else given)
    wanted, in_detail = worth_a_reason(score, 100 - 100 * (rank - 1) / max(len(best), 1), rank)
    wanted |= is_outlier | ~is_scored
    reasons = scattered(evidence.sentences(best[wanted], in_detail[wanted]), wanted)
    rows = _episodes(story, model.history.signals, best)
    # A row with no time comes last.
    order = np.lexsort((keys.order([own.take(rows) for own in key]), ledger.time[rows]))
    return Ranking(
        is_scored, score, rank, is_outlier, reasons, np.array([rows, entity[rows], order.argsort()])
    )
