"""The top entities, each with the rows to draw of its history."""

from typing import NamedTuple

import numpy as np

from ..features import keys
from ..features.columns import NUMBER
from ..features.feature import Feature, places_of
from ..pipeline.partitions import split
from .results import Results

_POINTS = 40_000  # of the timelines of one list, which bounds the file's size
_MOST = 2000  # of one


class Timeline(NamedTuple):
    clock: Feature
    times: np.ndarray  # of the episode's rows, and then of the others
    measure: int | None  # the feature that gives their height
    rows: np.ndarray
    marked: int  # how many are the episode's
    population: int  # of the entity


class Account(NamedTuple):
    label: str
    key: tuple
    rank: int
    score: float
    is_flagged: bool
    reason: str
    episode: np.ndarray  # rows, in the order of time
    timeline: Timeline | None


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, most).astype(int)] if len(rows) > most else rows


def _measure(found: Results, episode: np.ndarray) -> int | None:
    """A number in which the episode stands out, or else one that its history follows."""
    evidence = found.inquiry.evidence
    assert evidence.model.history is not None
    places = places_of(found.features)
    followed = [places.get(track.name, -1) for track in evidence.model.history.signals.tracks]
    best = episode[np.argmax(found.inquiry.scores[episode])]
    for j in (*evidence.verdicts.scores.named[best].tolist(), *followed):
        is_number = j >= 0 and found.features[j].kind == NUMBER and not found.features[j].part
        if is_number and not np.isnan(found.values[j, episode]).all():
            return j
    return None


def _timeline(found: Results, rows: np.ndarray, episode: np.ndarray, most: int) -> Timeline | None:
    history, story = found.inquiry.evidence.model.history, found.inquiry.evidence.story
    assert history is not None and story is not None
    times = story.book.ledger.time
    if history.time is None or not len(episode := episode[np.isfinite(times[episode])]):
        return None
    others = np.setdiff1d(rows[np.isfinite(times[rows])], episode)
    episode, others = _evenly(episode, most // 2), others[np.argsort(times[others], kind="stable")]
    # The rows just before and after it are all drawn, since they are what makes it a burst.
    middle, room = np.searchsorted(times[others], times[episode[0]]), most - len(episode)
    near = others[max(middle - room // 4, 0) : middle + room // 4]
    drawn = np.append(
        episode,
        np.union1d(near, _evenly(others, max(room - len(near), 1)))
        if len(others) > room
        else others,
    )
    measure = _measure(found, episode)
    return Timeline(history.time, times[drawn], measure, drawn, len(episode), len(rows))


def _most(count: int) -> int:
    return max(min(_MOST, _POINTS // max(count, 1)), 20)


def _rows_of(found: Results, entities: np.ndarray) -> list[np.ndarray]:
    """Of each of some distinct entities."""
    assert found.inquiry.evidence.story is not None
    owners = found.inquiry.evidence.story.book.ledger.entity
    places = np.full(owners.max() + 2, len(entities))
    places[entities] = np.arange(len(entities))
    return split(places[owners], len(entities) + 1)[:-1]


def histories(found: Results, rows: np.ndarray) -> dict[int, tuple[np.ndarray, Timeline | None]]:
    """For those of some rows that their entity's history speaks against: its rows, and a timeline
    with the row marked."""
    if (story := found.inquiry.evidence.story) is None:
        return {}
    owners = story.book.ledger.entity
    rows = rows[(story.leading()[rows] >= 0) & (owners[rows] >= 0)]
    entities, places = np.unique(owners[rows], return_inverse=True)
    owned, most = _rows_of(found, entities), _most(len(rows))
    return {
        row: (owned[k], _timeline(found, owned[k], np.array([row]), most))
        for row, k in zip(rows.tolist(), places.tolist(), strict=True)
    }


def accounts(found: Results) -> list[Account]:
    inquiry = found.inquiry
    if (ranking := inquiry.entities) is None or inquiry.evidence.story is None:
        return []
    listed = np.flatnonzero(ranking.is_scored & np.asarray(ranking.reasons.is_valid()))
    listed = listed[np.argsort(ranking.rank[listed], kind="stable")][: found.top]
    names, most, result = found.entity_names, _most(len(listed)), []
    for number, own in zip(listed.tolist(), _rows_of(found, listed), strict=True):
        episode = ranking.episode(number)
        (key,) = found.spelt(names, episode[:1])
        verdict = (
            int(ranking.rank[number]),
            float(ranking.score[number]),
            bool(ranking.is_outlier[number]),
        )
        reason, timeline = ranking.reasons[number].as_py(), _timeline(found, own, episode, most)
        result.append(Account(keys.shown(names, key), key, *verdict, reason, episode, timeline))
    return result
