"""Evidence from one number: it exceeds the largest that its entity had.

One of n + 1 like numbers is the largest, so a record has the chance 1 / (n + 1). That falls
exponentially with the margin, as fast as it does for the records of peers.

In a norm, `by_group` is each group's mean, `by_key` how far above it a high number lies, `scales`
the usual margin, and `shift` what comes off the score. In a clue, `total` is the number and
`before` the largest; `start` is the last time that this covers, if a later row has exceeded it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..kernels.rows import HUGE
from .likeness import Likes, size_of
from .pages import Ledger, Page, Stream
from .signals import GAP, KIND_LEVEL, LEVEL, Norm, Signal, clues, group_means, of_keys
from .tracks import MEASURE, Track, changes_within

MEASURED = LEVEL, KIND_LEVEL  # the families that measure a track
_HIGH = 0.9  # the quantile of the peers that stands in for a history
_SHORT = 4  # rows of its own, at which an entity's largest counts as much as that
_SETTLED = 16  # rows, at which margins are twice as wide as those of a long history
_LAGGING = 0.25  # of its age at most: the recent rows that may be part of an episode
_FEWEST = 3  # rows, as which a shorter history counts; its records are common
_MOST = 256  # and a longer one, since a busy entity too has rows that come once a year
_RECORD_SCORES = np.log10(np.arange(_MOST + 1).clip(_FEWEST) + 1)  # by the rows before
_RECORDS = 8  # as which the default margin counts
_MARGIN = 0.2  # the default, of a logarithm or of the usual change of a measure
_NARROWEST, _WIDEST = 0.25, 1.5  # times the default, so that 5% more is never much, and double is
COMMON, _COMMON_SCORE = 0.25, 1.5  # what this share of the entities show scores no more for them
QUIET_ENTITIES = 12  # added to them, so that a few do not excuse each other
_OF_GAPS = 0.5  # the weight of a silence, which is no alert until something follows it


class Past(NamedTuple):
    """For each row: a number, and the entity's numbers that it is compared with."""

    values: np.ndarray
    largest: np.ndarray
    rows: np.ndarray
    peaks: np.ndarray  # of those, that were as large as any before them
    start: np.ndarray  # as in a clue


def is_ratio(signal: Signal, tracks: list[Track]) -> bool:
    return signal.family == GAP or tracks[signal.track].role != MEASURE


def numbers(signal: Signal, tracks: list[Track], values: np.ndarray) -> np.ndarray:
    """What a signal other than a gap measures of its track's values."""
    if not is_ratio(signal, tracks):
        return np.where(np.isinf(values), np.nan, signal.side * values).clip(-HUGE, HUGE)
    sizes = size_of(values)
    return np.where(sizes > 0, sizes, np.nan)


def earlier(page: Page, stream: Stream, values: np.ndarray, lag: float) -> Past:
    """The last `lag` seconds are left out, so that an episode does not vouch for itself."""
    if lag not in stream.lagged:
        stream.lagged[lag] = stream.latest(page.time - np.minimum(lag, _LAGGING * page.since_first))
    then = stream.lagged[lag]
    maxima, counts = stream.maxima(values), stream.sums(values == values)
    start = np.where(maxima[stream.earlier] > maxima[then], page.time[then], np.nan)
    peaks = stream.sums(values == maxima[stream.last])
    return Past(values, maxima[then], counts[then], peaks[then], start)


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
    largest, peaks = (
        np.where(values == largest, second, largest),
        np.where(second == largest, count, 1),
    )
    return Past(values, largest, (count - 1).clip(0), peaks, np.full(len(values), np.nan))


@np.errstate(all="ignore")
def _scaled(values: np.ndarray, by_ratio: bool) -> np.ndarray:
    if not by_ratio:
        return values
    is_size = values > 0  # the logarithm of any other takes many times as long
    return np.where(is_size, np.log(np.where(is_size, values, 1)), np.nan)


@np.errstate(invalid="ignore")
def _margins(past: Past, high: np.ndarray, by_ratio: bool) -> np.ndarray:
    """As they would be after a long history; NaN after none."""
    largest = _scaled(past.largest, by_ratio)
    largest = largest + (high - largest).clip(0) * _SHORT / (past.rows + _SHORT)
    return (_scaled(past.values, by_ratio) - largest) / (1 + _SETTLED / (past.rows + 1))


def _record_score(past: Past) -> np.ndarray:
    return _RECORD_SCORES.take(past.rows.astype(int), mode="clip")


def scores(
    past: Past, page: Page, stream: Stream, norm: Norm, signal: Signal, by_ratio: bool
) -> np.ndarray:
    margins = _margins(past, of_keys(norm.by_key, stream.key) + norm.by_group[page.group], by_ratio)
    found = _record_score(past) + margins / of_keys(norm.scales, stream.key) / np.log(10)
    rows = np.flatnonzero((found > norm.shift) & (past.values <= past.largest))
    found[rows] -= np.log10(past.peaks[rows].clip(1))  # as at a fixed price
    found = np.where(past.rows > 0, np.fmax(found - norm.shift, 0), 0)
    return found * (_OF_GAPS if signal.family == GAP else 1)


def facts(past: Past, page: Page, stream: Stream, rows: np.ndarray) -> np.ndarray:
    time, (values, largest, count, _, start) = page.time[rows], (own[rows] for own in past)
    seen = {"total": values, "before": largest, "rows": count, "start": start}
    return clues(rows, since=time, until=time, key=stream.key[rows], **seen)


def centres(ledger: Ledger, signal: Signal, tracks: list[Track], groups: int) -> np.ndarray:
    if groups == 1 or signal.family == GAP:
        return np.zeros(groups)
    values = numbers(signal, tracks, ledger.values[signal.track])
    return group_means(ledger, _scaled(values, is_ratio(signal, tracks)), groups)


def _by_key(
    measure: Callable[[np.ndarray], float], values: np.ndarray, stream: Stream
) -> np.ndarray:
    """Of the values that are not NaN: for each key, and then for any. NaN for a key with none."""
    key, values = stream.key[values == values], values[values == values]
    kinds = [values[key == own] for own in range(stream.key.max() + 1)]
    return np.array([measure(own) if len(own) else np.nan for own in [*kinds, values]])


def _usual_margins(
    margins: np.ndarray, past: Past, page: Page, stream: Stream, by_ratio: bool
) -> np.ndarray:
    """By key. That of a kind is no narrower than that of all."""
    default = _MARGIN
    if not by_ratio:
        changes = changes_within(page.entity, past.values)
        default *= 2 * np.median(changes[changes > 0]) if (changes > 0).any() else 1

    def usual(records: np.ndarray) -> float:
        return (np.median(records) * len(records) + default * _RECORDS) / (len(records) + _RECORDS)

    found = np.nan_to_num(
        _by_key(usual, np.where(margins > 0, margins, np.nan), stream), nan=default
    )
    widest = _WIDEST * default if by_ratio else np.inf
    return np.maximum(found, found[-1]).clip(_NARROWEST * default, widest)


def _common_margin(margins: np.ndarray, past: Past, page: Page, shift: float) -> float:
    """The least scale at which few entities stand out. What many have once, such as their first
    yearly bill, is too rare among rows to show in the usual margin."""
    rows = np.maximum(page.spread(np.diff(page.starts)), _FEWEST + 1)
    room = _COMMON_SCORE + shift + np.log10(rows) - _record_score(past)
    needed = np.maximum.reduceat(np.fmax(margins / room / np.log(10), 0), page.starts[:-1])
    return np.quantile(np.append(needed, np.zeros(QUIET_ENTITIES)), 1 - COMMON)


def learn(
    past: Past, likes: Likes, stream: Stream, means: np.ndarray, by_ratio: bool, looks: int
) -> Norm:
    """From a sample of entities, for one of so many signals."""
    page = likes.page
    above = _scaled(past.values, by_ratio) - means[page.group]
    highs = _by_key(lambda own: np.quantile(own, _HIGH), above, stream)
    highs = np.nan_to_num(highs, nan=np.nan_to_num(highs[-1]))
    margins = _margins(past, of_keys(highs, stream.key) + means[page.group], by_ratio)
    margins[likes.is_routine | (past.rows < _SETTLED / 2)] = np.nan
    # A number that drifts sets more records than chance would.
    by_chance = (1 / (past.rows[margins == margins] + 1)).sum()
    surplus = (np.count_nonzero(margins > 0) + _RECORDS) / (by_chance + _RECORDS)
    shift = float(np.log10(max(surplus, 1) * looks))
    scales = _usual_margins(margins, past, page, stream, by_ratio)
    return Norm(highs, scales.clip(_common_margin(margins, past, page, shift)), means, shift)
