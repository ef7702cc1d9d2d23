"""With `entity` or `time`: each row's score again, from its values and its entity's history."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..cells.sheet import Sheet
from ..explanation.episodes import Stated
from ..explanation.verdicts import Verdicts
from ..features.feature import places_of
from ..history import levels, memory, steering
from ..history.judging import Signals, summed
from ..history.model import History
from ..history.signals import FAMILIES, STATED, Clues
from ..history.tracks import PARTY
from ..ranking.known_cases import KnownCases
from ..ranking.ranker import Scores
from ..runtime import tasks
from . import ledgers
from .ledgers import Book, Whose
from .model import Model
from .partitions import by_group

_STRONG = 5.0  # the score of a burst that is certainly not chance


@dataclass(frozen=True)
class Story:
    """What the histories showed of the rows of a sheet."""

    book: Book
    hindsight: bool  # whether later rows were read too
    alone: Scores  # from each row's values
    marks: Clues  # these two as `judging.Found` has them
    episodes: Clues

    def leading(self) -> np.ndarray:
        """The signal of each row's strongest evidence, or -1 if that is in its values."""
        found, best = np.full(len(self.alone.score), -1, np.int16), self.alone.score.copy()
        for own in (self.marks.found[:-1], self.episodes.found[:-1]):
            is_stronger = own["score"] > best[own["row"]]
            rows = own["row"][is_stronger]
            found[rows], best[rows] = own["signal"][is_stronger], own["score"][is_stronger]
        return found

    def stated(self, rows: np.ndarray) -> Stated:
        return Stated.of(self.alone.score[rows], self.marks.at(rows), self.episodes.at(rows))

    def remembered(self, history: History) -> History:
        ledger, pages, entities, parties = self.book
        kept = memory.remember(ledger, pages, history.signals, entities, parties)
        return replace(history, memory=kept)


class _Seen(NamedTuple):
    story: Story
    sums: np.ndarray
    families: np.ndarray  # [family, row]; with no known cases it has no rows


def _look(
    signals: Signals, book: Book, sheet: Sheet, scores: Scores, hindsight: bool, to_steer: bool
) -> _Seen:
    """A routine row is not odd for the values that make it routine. A table with nothing but
    context has only its histories to go by."""
    n, followed = len(scores.score), {t.name for t in signals.tracks if t.role != PARTY}
    is_followed = np.array([feature.name in followed for feature in sheet.features])
    alone = scores.score * any(not feature.is_context for feature in sheet.features)
    sums, families = alone.copy(), np.zeros((len(FAMILIES), n * to_steer), np.float32)

    def of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = signals.judge(book.ledger, book.ledger.page(rows), hindsight)
        routine, own = rows[found.is_routine & (rows < n)], found.families[:, rows < n]
        routine, rows = routine[is_followed[scores.named[routine, 0]]], rows[rows < n]
        alone[routine] = alone[routine].clip(max=STATED)
        sums[rows] = summed(np.vstack([own, alone[rows]]))
        if to_steer:
            families[:, rows] = own
        return found.marks, found.episodes

    tasks.announce("reading histories")
    found = tasks.each(of, book.pages)
    marks, episodes = (Clues.of([own[k] for own in found], n) for k in (0, 1))
    scores = scores._replace(score=alone, unsteered=alone)
    return _Seen(Story(book, hindsight, scores, marks, episodes), sums, families)


def _named(history: History, sheet: Sheet, story: Story) -> np.ndarray:
    """The features of each row's strongest evidence."""
    places, signals, alone = places_of(sheet.features), history.signals, story.alone
    table = np.full((len(signals.signals), alone.named.shape[1]), -1, alone.named.dtype)
    for own, signal in zip(table, signals.signals, strict=True):
        names = [signals.tracks[k].name for k in signal.tracks]
        if history.time and signal.family not in levels.MEASURED:
            names.append(history.time.name)
        found = [places[name] for name in dict.fromkeys(names) if name in places]
        own[: len(found)] = found
    leading, named = story.leading(), alone.named.copy()
    rows = np.flatnonzero(np.append(table[:, 0], -1)[leading] >= 0)
    named[rows] = table[leading[rows]]
    return named


def _profiles(
    model: Model, sheet: Sheet, seen: _Seen, group: int, rows: np.ndarray
) -> steering.Profiles:
    values = np.vstack([sheet.values.take(rows, axis=1), seen.families[:, rows]])
    return steering.Profiles(model.groups[group].ranker, values, len(sheet.features))


def _finished(
    model: Model, sheet: Sheet, verdicts: Verdicts, group: np.ndarray, seen: _Seen
) -> Verdicts:
    history = model.history
    assert history is not None
    unsteered = history.scores(seen.sums)
    score = unsteered.copy()
    for g, rows in by_group(np.where(verdicts.is_scored, group, -1)) if history.known_cases else ():
        if cases := history.known_cases.get(g):
            score[rows] = _profiles(model, sheet, seen, g, rows).steer(cases, score[rows])
    named = _named(history, sheet, seen.story)
    return verdicts._replace(
        scores=verdicts.scores._replace(score=score, unsteered=unsteered, named=named)
    )


def _certain(story: Story) -> np.ndarray:
    """The rows of strong bursts, which would stretch the tail that is to show them. None if many
    entities have one, as in a season."""
    found, book = story.episodes.found, story.book
    rows = found["row"][found["score"] > _STRONG]
    share = len(np.unique(book.ledger.entity[rows])) / (len(book.entities) + levels.QUIET_ENTITIES)
    return rows if share < levels.COMMON else rows[:0]


def learn(
    model: Model,
    sheet: Sheet,
    verdicts: Verdicts,
    group: np.ndarray,
    whose: Whose,
    known: np.ndarray | None,
) -> tuple[Model, Verdicts, Story]:
    """From the `verdicts` that each `group` gave its rows, with no known cases."""
    signals, book = ledgers.learn(model, sheet, whose, group)
    seen = _look(signals, book, sheet, verdicts.scores, True, known is not None)
    cases: dict[int, KnownCases] = {}
    if known is not None:
        for g, rows in by_group(np.where(verdicts.is_scored, group, -1)):
            if (known[rows] >= 0).any() and (
                own := _profiles(model, sheet, seen, g, rows).learn(sheet.features, known[rows])
            ):
                cases[g] = own
    is_sound = verdicts.is_scored
    is_sound[_certain(seen.story)] = False
    history = History.calibrated(whose.time, signals, seen.sums[is_sound], cases)
    model = replace(model, history=history)
    return model, _finished(model, sheet, verdicts, group, seen), seen.story


def apply(
    model: Model, sheet: Sheet, verdicts: Verdicts, group: np.ndarray, whose: Whose, hindsight: bool
) -> tuple[Verdicts, Story]:
    """With a stored model."""
    history = model.history
    assert history is not None
    book = ledgers.recall(history, sheet, whose, group)
    seen = _look(
        history.signals, book, sheet, verdicts.scores, hindsight, bool(history.known_cases)
    )
    return _finished(model, sheet, verdicts, group, seen), seen.story
