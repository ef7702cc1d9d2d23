"""Evidence from how often like rows come: many in a short time, or one of a kind that is rare.

A burst is the window of any length, up to the horizon, whose rate is the least likely beside that
of the entity before it. Sums are counted in units of their larger rows, so one giant is no burst.

In a norm, `by_key` is the share of the peers' rows, `by_group` a row's mean weight, and `scales`
the mean score. In a clue, the like `rows` from `since` to `until` weigh `total`, and those from
`start` up to then weigh `before`. Their amounts run from `low` to `high`; they may share a `kind`.
"""

from typing import NamedTuple

import numpy as np

from ..features.columns import DAY
from ..kernels import streams
from ..runtime import tasks
from .likeness import FIRST, NEAR, SAME, Likes, size_of
from .pages import Ledger, Page, Stream, placed
from .signals import SUM, Norm, Signal, clues, group_means, of_keys
from .tracks import AMOUNT, KIND, PARTY, Track, with_role

_MONTH, _GAPS = 31 * DAY, 3  # the longest episode: a month, or so many usual gaps
_BRIEF = 1 / 32  # of the usual gap, below which times count as one
_MOST_TIMES = 32  # different times in the windows that are all tried
_LASTING, _LONGEST = 5.0, 2048  # from this score on a burst may grow beyond those, to so many rows
_MOST_EVENTS = 64  # from which on more add little, since real rates wander
_STRAYS = 0.01  # of the entities may have a time that is mistyped
_LENT_ROWS = 3  # as which the peers count in an entity's past
_MOST_LENT = 12.0  # of a score can rest on them, since some entities are like no other
_FADING = 3.0  # times its fall from a peak comes off a score; the rows after a burst are sound
_CALM = 0.35  # the mean score of rows that come at random; a burstier signal is scaled down to it
_SETTLED = 32  # rows, after which an entity's own burstiness counts as much as that of its peers
_LOOKS = 2.0  # comes off a high score, which is the best of about a hundred windows and signals
_OF_BURSTS = 0.7  # the weight of a burst, since several families see each
_ANY_KIND = 2  # rows, as which the peers' mix of kinds counts in an entity's past


class Pace(NamedTuple):
    """In seconds."""

    grain: float  # added to every span
    horizon: float
    end: float  # of the time in which entities were watched
    lent_time: np.ndarray  # by group: in which an entity has `_LENT_ROWS` rows


def totals(ledger: Ledger, tracks: list[Track]) -> np.ndarray:
    """For each entity: its first and last time, its rows, and the sum of each amount."""
    rows, count = placed(ledger.entity, ledger.time), len(ledger.forgotten)
    entity, time = ledger.entity[rows], ledger.time[rows]
    first, last = np.full(count, time.max()), np.full(count, time.min())
    np.minimum.at(first, entity, time)
    np.maximum.at(last, entity, time)
    weights = [None, *(size_of(ledger.values[k][rows]) for k in with_role(tracks, AMOUNT))]
    return np.array([first, last, *(np.bincount(entity, own, count) for own in weights)])


def learn_pace(ledger: Ledger, sample: Page, groups: int) -> Pace:
    gaps = sample.gaps[sample.gaps > 0] if (sample.gaps > 0).any() else np.array([DAY])
    usual, (first, last, rows) = float(np.median(gaps)), ledger.totals[:3]
    grain, at = max(float(gaps.min()), _BRIEF * usual), placed(ledger.entity, ledger.time)
    entity, group = ledger.entity[at], ledger.group[at]
    start, end = np.quantile(first, _STRAYS), float(np.quantile(last, 1 - _STRAYS))
    # An entity is watched from its first row on. Its rows share that time among their groups.
    spans = end - first.clip(min(start, end), end) + grain
    watched = np.bincount(group, (spans / rows.clip(1))[entity], groups)
    later = np.bincount(group, (1 - 1 / rows.clip(1))[entity], groups)
    gap = watched.sum() / (later.sum() + 1)
    lent_time = _LENT_ROWS * (watched + gap) / (later + 1)
    return Pace(grain, max(_MONTH, _GAPS * usual), end, lent_time)


class Windows(NamedTuple):
    """For each row, its best window: from the `first` time of a stream to the `last`."""

    scores: np.ndarray
    first: np.ndarray
    last: np.ndarray


def _weights(page: Page, signal: Signal) -> np.ndarray:
    if signal.family == SUM:
        return size_of(page.values[signal.track]) * page.is_counted
    return page.is_counted.astype(float)


def _lent(
    likes: Likes, stream: Stream, signal: Signal, norm: Norm, pace: Pace, totals: np.ndarray
) -> np.ndarray:
    """The weight that peers add to each row's past. It is more for an entity that is known to be
    busier, by its totals or with hindsight by its like rows, over all the time it was watched."""
    page, lent_time = likes.page, pace.lent_time[likes.page.group]
    place = 3 + with_role(likes.tracks, AMOUNT).index(signal.track) if signal.family == SUM else 2
    watched = (pace.end - totals[0, page.entity]).clip(0)
    own = totals[place, page.entity] * lent_time / (watched + lent_time)
    found = of_keys(norm.by_key, stream.key) * own.clip(_LENT_ROWS * norm.by_group[page.group])
    if not likes.hindsight:
        return found
    final = page.starts[1:] - 1
    watched = page.spread(page.age[final].clip(0) + (pace.end - page.time[final]).clip(0))
    like = stream.sums(_weights(page, signal))[stream.final]
    return np.maximum(found, like * lent_time / (watched + lent_time))


def _scan(
    likes: Likes, stream: Stream, signal: Signal, norm: Norm, pace: Pace, totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    page, lent_time = likes.page, pace.lent_time[likes.page.group]
    weights = _weights(page, signal) * ~likes.is_routine
    lent = _lent(likes, stream, signal, norm, pace, totals)
    fixed = _MOST_TIMES, _MOST_EVENTS, _MOST_LENT, _FADING, _LONGEST, _LASTING
    limits = tuple(map(float, (pace.grain, pace.horizon, *fixed)))
    sums = stream.sums(weights), stream.sums(weights * weights)
    links = stream.last, stream.earlier
    given = page.time, page.age, *links, *sums, lent, lent_time, limits
    return tasks.stoppable(lambda stop: streams.bursts(*given, stop))


def windows(
    likes: Likes, stream: Stream, signal: Signal, norm: Norm, pace: Pace, totals: np.ndarray
) -> Windows:
    """With hindsight, a row has the best window that holds it."""
    page, (scores, first) = likes.page, _scan(likes, stream, signal, norm, pace, totals)
    is_in = (stream.key >= 0) & ~likes.is_routine
    heard = page.whole.sums(scores[stream.last] * is_in)[page.whole.earlier[first]]
    usual = (heard + _SETTLED * norm.scales[0]) / (page.rows_before[first] + _SETTLED)
    scores /= np.maximum(usual / _CALM, 1)
    scores *= _OF_BURSTS * scores / (scores + _LOOKS)
    last = stream.last
    if likes.hindsight:
        last = streams.hindsight(stream.earlier, first, scores)[last]
    return Windows(scores[last] * is_in, first[last], last)


def shown_tracks(tracks: list[Track], signal: Signal) -> tuple[int, int]:
    """The amount and the kind of a clue, or -1."""
    own = signal.like.track if signal.like.how == NEAR else signal.track
    amounts, kinds = with_role(tracks, AMOUNT), with_role(tracks, KIND)
    return own if own >= 0 else [*amounts, -1][0], [*kinds, -1][0]


def facts(
    likes: Likes, stream: Stream, signal: Signal, found: Windows, rows: np.ndarray
) -> np.ndarray:
    page, first, last = likes.page, found.first[rows], found.last[rows]
    after, sums = stream.earlier[first], stream.sums(_weights(page, signal))
    _, one, places = np.unique(last, return_index=True, return_inverse=True)
    (low, high), (kind, other) = (
        streams.extents(stream.previous, after[one], last[one], page.values[k])[:, places]
        if k >= 0
        else np.full((2, len(rows)), np.nan)
        for k in shown_tracks(likes.tracks, signal)
    )
    return clues(
        rows,
        rows=stream.counts[last] - stream.counts[after],
        key=page.values[signal.like.track][rows] if signal.like.how == SAME else stream.key[rows],
        since=page.time[first],
        until=page.time[last],
        start=page.time[first] - page.age[first],
        total=sums[last] - sums[after],
        before=sums[after],
        low=low,
        high=high,
        kind=np.where(kind == other, kind, np.nan),
    )


def rarity(page: Page, stream: Stream, signal: Signal, norm: Norm) -> tuple[np.ndarray, np.ndarray]:
    """How much likelier a row's kind is among its peers than in its own past, which bounds its
    chance; and the like rows in that past. Parties differ, so a new one counts by its chance."""
    before = stream.sums(page.is_counted)[stream.earlier]
    share = 1 if signal.like.how == FIRST else np.maximum(of_keys(norm.by_key, stream.key), 1e-9)
    ratio = share * (page.rows_before + _ANY_KIND) / (before + _ANY_KIND * share)
    return np.log(ratio.clip(1)) / np.log(10) * (stream.key >= 0), before


def learn_mix(ledger: Ledger, likes: Likes, stream: Stream, signal: Signal, groups: int) -> Norm:
    """From a sample of entities. Parties are too many for a share each, so all have that of the
    rows that repeat the party of the row before."""
    is_later, like = likes.page.rows_before > 0, signal.like
    later, rows = stream.key[is_later], max(int(is_later.sum()), 1)
    shares = np.append(np.bincount(later + 1, minlength=1)[1:], 0) / rows
    if like.how == SAME and likes.tracks[like.track].role == PARTY:
        before = stream.earlier[is_later]
        is_repeat = (before >= 0) & (
            stream.time[before] == stream.time[likes.page.whole.earlier[is_later]]
        )
        shares = np.array([is_repeat.sum() / rows])
    weight = np.ones(groups)
    if signal.family == SUM:
        weight = group_means(ledger, size_of(ledger.values[signal.track]), groups)
    return Norm(shares, np.zeros(1), weight, 0.0)


def learn(
    likes: Likes, stream: Stream, signal: Signal, mix: Norm, pace: Pace, totals: np.ndarray
) -> Norm:
    """The mean score is that of exponential scores with the same ninth decile, which a few
    episodes hardly move."""
    scores = _scan(likes, stream, signal, mix, pace, totals)[0][stream.last] * (stream.key >= 0)
    return mix._replace(scales=np.quantile(scores, [0.9]) / np.log(10))
