"""Chains of like rows within each entity, and bursts along them.

Entity e has the rows from `starts[e]` to `starts[e + 1]`, in the order of time. Rows with one `key`
are alike, and a key of -1 is like no other. A link to no row is -1, so the running results have a
last entry that stands for no rows.
"""

import numpy as np

from ..runtime.jit import helper, kernel
from .arrays import empty, zeros

_TWO_LN_10 = 2 * np.log(10)


@kernel
def previous(starts: np.ndarray, key: np.ndarray) -> np.ndarray:
    """For each row, the like row that stands last before it."""
    found, last = np.full(len(key), -1, np.int32), np.full(key.max() + 2, -1, np.int32)
    for e in range(len(starts) - 1):
        for i in range(starts[e], starts[e + 1]):
            if key[i] >= 0:
                if last[key[i]] >= starts[e]:
                    found[i] = last[key[i]]
                last[key[i]] = i
    return found


@kernel
def around_time(
    links: np.ndarray, key: np.ndarray, time: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each row: the last like row at an earlier time, and the last at its own."""
    earlier, last = empty(len(key), np.intp), empty(len(key), np.intp)
    for i in range(len(key)):
        is_tied = links[i] >= 0 and time[links[i]] == time[i]
        earlier[i], last[i] = earlier[links[i]] if is_tied else links[i], i if key[i] >= 0 else -1
    for i in range(len(key) - 1, -1, -1):
        if links[i] != earlier[i]:
            last[links[i]] = last[i]
    return earlier, last


@kernel
def latest(
    starts: np.ndarray, key: np.ndarray, time: np.ndarray, cut: np.ndarray, or_at: bool, keys: int
) -> np.ndarray:
    """For each row, the last like row with a time below its `cut`, which must not fall. The
    highest key is below `keys`."""
    found, last = empty(len(key), np.intp), np.full(keys + 1, -1, np.int32)
    for e in range(len(starts) - 1):
        i = j = begin = starts[e]
        while i < starts[e + 1]:  # each step moves one of the two on, with no branch to guess
            at, row = np.uintp(min(j, starts[e + 1] - 1)), np.uintp(i)
            is_below = (j == np.int64(at)) & (
                time[at] <= cut[row] if or_at else time[at] < cut[row]
            )
            last[np.uint32(key[at] + 1) * is_below] = j
            own = last[np.uint32(key[row] + 1)]
            found[row] = own if (own >= begin) & (key[row] >= 0) else -1
            i, j = i + 1 - is_below, j + is_below
    return found


@kernel
def running_sum(links: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = empty(len(links) + 1, np.float64)
    found[-1] = 0
    for i in range(len(links)):
        found[i] = found[links[i]] + values[i]
    return found


@kernel
def running_max(links: np.ndarray, values: np.ndarray) -> np.ndarray:
    """NaN is passed over."""
    found = np.full(len(links) + 1, -np.inf)
    for i in range(len(links)):
        found[i] = values[i] if values[i] > found[links[i]] else found[links[i]]
    return found


@helper
def _contrast(count: float, span: float, before: float, age: float) -> float:
    """log10 of how much likelier two Poisson counts are with a rate each than with one.

    0 unless the rate has risen.
    """
    if count * age <= before * span:
        return 0.0
    rate = (count + before) / (span + age)
    found = count * np.log10(count / span / rate)
    return found + before * np.log10(before / age / rate) if before > 0 else found


@kernel
def bursts(
    time: np.ndarray,
    age: np.ndarray,
    last: np.ndarray,
    earlier: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    lent: np.ndarray,
    lent_time: np.ndarray,
    limits: tuple[float, ...],
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best window that ends at its time: a score, and the `last` like row at its start.

    `last` and `earlier` link to the last like row at the same time and at an earlier one. `total`
    and `squares` run over the rows' weights, whose ratio is the weight that counts as one event.
    Peers add the weight `lent` to the past, over `lent_time`. A window loses more if one that ends
    within it scored higher.
    """
    grain, horizon, most_times, most_events, most_lent, fading, longest, lasting = limits
    scores, first = zeros(len(time), np.float64), last.copy()
    for i in range(len(time)):
        if stop[0] or last[i] != i or total[i] <= total[earlier[i]]:
            continue
        j, peak = np.int64(i), 0.0
        for step in range(int(most_times) + 1):
            if step == most_times:  # a burst that is longer keeps the start that it had
                start = first[earlier[i]]
                is_long = j >= start >= i - longest and scores[earlier[i]] > lasting
                j = start if is_long else np.int64(-1)
            if j < 0 or time[i] - time[j] > horizon or age[j] < 0:
                break
            weight, span = total[i] - total[earlier[j]], time[i] - time[j] + grain
            event = max(squares[i] / total[i], (squares[i] - squares[earlier[j]]) / weight)
            count, before = weight / event - 1, total[earlier[j]] / event  # one row is given
            prior, time_before = before + lent[i] / event, age[j] + lent_time[i]
            # The contrast is at most excess² / (2 ln 10 × expected), which spares most logarithms.
            expected, needed = prior * span, (scores[i] + fading * peak) / (1 + fading)
            excess, needed = count * time_before - expected, max(needed, scores[i])
            is_worth = excess > 0 and excess**2 > _TWO_LN_10 * needed * expected * time_before
            if is_worth and total[j] > total[earlier[j]]:
                damping = 1 + count / most_events
                score = _contrast(count, span, prior, time_before) / damping
                if score > scores[i]:
                    own = _contrast(count, span, before, age[j]) / damping
                    if score > own:
                        score = own + most_lent * np.tanh((score - own) / most_lent)
                    score -= fading * max(peak - score, 0)
                    if score > scores[i]:
                        scores[i], first[i] = score, j
            j = earlier[j]
            peak = max(peak, scores[j])
    return scores, first


@kernel
def hindsight(earlier: np.ndarray, first: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each row that `bursts` scores: the end of the best window that holds it."""
    ends = np.arange(len(first))
    for i in range(len(first)):
        j = earlier[i]
        while scores[i] > 0 and j >= first[i]:
            if scores[i] > scores[ends[j]]:
                ends[j] = i
            j = earlier[j]
    return ends


@kernel
def extents(
    links: np.ndarray, after: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The least and greatest value from each of `ends` back to a row that they lie `after`.

    Both are NaN if a value is.
    """
    found = empty((2, len(ends)), np.float64)
    for k in range(len(ends)):
        low, high, j = np.inf, -np.inf, ends[k]
        while j > after[k]:
            low, high, j = np.minimum(low, values[j]), np.maximum(high, values[j]), links[j]
        found[0, k], found[1, k] = low, high
    return found
