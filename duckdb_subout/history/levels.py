"""Evidence from one number: it exceeds the largest that its entity had.

One of n + 1 like numbers is the largest, so a record has the chance 1 / (n + 1). That falls
exponentially with the margin, as fast as it does for the records of peers.

In a norm, `by_group` is each group's mean, `by_key` how far above it a high number lies, `scale`
the usual margin, and `shift` what comes off the score. In a clue, `total` is the number and
`before` the largest; `start` is the last time that this covers, if a later row has exceeded it.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.rows import HUGE
from .likeness import size_of
from .pages import Ledger, Page, Stream
from .signals import GAP, KIND_LEVEL, LEVEL, Norm, Signal, clues, group_means
from .tracks import MEASURE, Track

MEASURED = LEVEL, KIND_LEVEL  # the families that measure a track
_HIGH = 0.9  # the quantile of the peers that stands in for a history
_SHORT = 4  # rows of its own, at which an entity's largest counts as much as that
_SETTLED = 16  # rows, at which margins are twice as wide as those of a long history
_LAGGING = 0.25  # of its age at most: the recent rows that may be part of an episode
_FEWEST = 3  # rows, as which a shorter history counts; its records are common
_RECORDS = 8  # as which the default margin counts
_MARGIN = 0.2  # the default, of a logarithm or of the usual change of a measure
_NARROWEST, _WIDEST = 0.25, 1.5  # times the default, so that 5% more is never much, and double is
_OF_GAPS = 0.5  # the weight of a silence, which is no alert until something follows it


class Past(NamedTuple):
    """For each row: a number, and the entity's numbers that it is compared with."""

    values: np.ndarray
    largest: np.ndarray
    rows: np.ndarray
    start: np.ndarray  # as in a clue


def is_ratio(signal: Signal, tracks: list[Track]) -> bool:
    return signal.family == GAP or tracks[signal.track].role != MEASURE


def numbers(signal: Signal, tracks: list[Track], values: np.ndarray) -> np.ndarray:
    """What a signal other than a gap measures of its track's values."""
    if not is_ratio(signal, tracks):
        return (signal.side * values).clip(-HUGE, HUGE)
    sizes = size_of(values)
    return np.where(sizes > 0, sizes, np.nan)


def earlier(page: Page, stream: Stream, values: np.ndarray, lag: float) -> Past:
    """The last `lag` seconds are left out, so that an episode does not vouch for itself."""
    age = page.time - page.spread(page.time[page.starts[:-1]])
    then = stream.latest(page.time - np.minimum(lag, _LAGGING * age))
    maxima, counts = stream.maxima(values), stream.sums(values == values)
    start = np.where(maxima[stream.earlier] > maxima[then], page.time[then], np.nan)
    return Past(values, maxima[then], counts[then], start)


def totals(entity: np.ndarray, values: np.ndarray, entities: int) -> np.ndarray:
    """For each entity: how many numbers it has, the largest, and the next."""
    is_known = (entity >= 0) & (values == values)
    entity, values = entity[is_known], values[is_known]
    largest, second = np.full((2, entities), -np.inf)
    np.maximum.at(largest, entity, values)
    is_top = values == largest[entity]
    is_alone = np.bincount(entity[is_top], minlength=entities)[entity] == 1
    np.maximum.at(second, entity, np.where(is_top & is_alone, -np.inf, values))
    return np.array([np.bincount(entity, minlength=entities), largest, second])


def others(values: np.ndarray, known: np.ndarray) -> Past:
    """With no time, from each row's `totals`. A fitted row and a new one get the same."""
    count, largest, second = known
    largest = np.where(values == largest, second, largest)
    return Past(values, largest, (count - 1).clip(0), np.full(len(values), np.nan))


@np.errstate(all="ignore")
def _scaled(values: np.ndarray, by_ratio: bool) -> np.ndarray:
    return np.log(values) if by_ratio else values


@np.errstate(invalid="ignore")
def _margins(past: Past, high: np.ndarray, by_ratio: bool) -> np.ndarray:
    """As they would be after a long history; NaN after none."""
    largest = _scaled(past.largest, by_ratio)
    largest = largest + (high - largest).clip(0) * _SHORT / (past.rows + _SHORT)
    return (_scaled(past.values, by_ratio) - largest) / (1 + _SETTLED / (past.rows + 1))


def scores(
    past: Past, page: Page, stream: Stream, norm: Norm, signal: Signal, by_ratio: bool
) -> np.ndarray:
    margins = _margins(past, norm.of_keys(stream.key) + norm.by_group[page.group], by_ratio)
    found = np.log10(np.maximum(past.rows, _FEWEST) + 1) + margins / norm.scale / np.log(10)
    found = np.where(past.rows > 0, np.fmax(found - norm.shift, 0), 0)
    return found * (_OF_GAPS if signal.family == GAP else 1)


def facts(past: Past, page: Page, stream: Stream, rows: np.ndarray) -> np.ndarray:
    time, (values, largest, count, start) = page.time[rows], (own[rows] for own in past)
    seen = {"total": values, "before": largest, "rows": count, "start": start}
    return clues(rows, since=time, until=time, key=stream.key[rows], **seen)


def centres(ledger: Ledger, signal: Signal, tracks: list[Track], groups: int) -> np.ndarray:
    if groups == 1 or signal.family == GAP:
        return np.zeros(groups)
    values = numbers(signal, tracks, ledger.values[signal.track])
    return group_means(ledger, _scaled(values, is_ratio(signal, tracks)), groups)


def learn(
    past: Past, page: Page, stream: Stream, means: np.ndarray, by_ratio: bool, looks: int
) -> Norm:
    """From a sample of entities, for one of so many signals of its family."""
    above = _scaled(past.values, by_ratio) - means[page.group]
    is_known = above == above
    kinds = [is_known & (stream.key == key) for key in range(stream.key.max() + 1)] + [is_known]
    high = [
        np.quantile(above[own if own.any() else is_known], _HIGH) if is_known.any() else 0.0
        for own in kinds
    ]
    norm = Norm(np.array(high), means, 1.0, 0.0)
    margins = _margins(past, norm.of_keys(stream.key) + means[page.group], by_ratio)
    is_settled = (past.rows >= _SETTLED / 2) & is_known
    records = margins[is_settled & (margins > 0)]
    default = _MARGIN
    if not by_ratio:
        changes = np.abs(np.diff(past.values))[page.entity[1:] == page.entity[:-1]]
        default *= np.median(changes[changes > 0]) * 2 if (changes > 0).any() else 1
    usual = np.median(records) if len(records) else default
    usual = (usual * len(records) + default * _RECORDS) / (len(records) + _RECORDS)
    scale = np.clip(usual, _NARROWEST * default, _WIDEST * default if by_ratio else np.inf)
    # A number that drifts sets more records than chance would.
    surplus = (len(records) + _RECORDS) / ((1 / (past.rows[is_settled] + 1)).sum() + _RECORDS)
    return norm._replace(scale=float(scale), shift=float(np.log10(max(surplus, 1) * looks)))
