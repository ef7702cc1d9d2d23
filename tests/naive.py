"""The model's five rules by brute force. It imports no product code.

A table is `values[row, column]` with NaN for a missing value, and categories as codes.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

EXTREME = 1e100


class Cluster(NamedTuple):
    subspace: tuple
    rows: frozenset
    dense: frozenset


def minmax(values):
    scaled = values.copy()
    for column in scaled.T:
        finite = column[np.isfinite(column)]
        if len(finite) and finite.max() > finite.min():
            column[:] = (column - finite.min()) / (finite.max() - finite.min())
    return scaled


def within(a, b, eps, categorical=()):
    """`[i, k]`: whether a[i] is within eps of b[k], on the values that both have."""
    a, b = a.clip(-EXTREME, EXTREME), b.clip(-EXTREME, EXTREME)
    total = np.zeros((len(a), len(b)))
    for j in range(a.shape[1]):
        gap = np.nan_to_num(a[:, j, None] - b[None, :, j])
        total += np.where(gap == 0, 0, np.inf) if j in categorical else gap * gap
    return total <= eps * eps


def connected_sets(values, eps, min_pts, min_size, categorical=(), weights=None):
    """Rules 1 and 2 for complete rows in all columns: pairs of rows and dense rows."""
    weights = np.ones(len(values)) if weights is None else weights
    complete = ~np.isnan(values).any(axis=1)
    near = within(values, values, eps, categorical) & complete & complete[:, None]
    dense = near @ weights >= min_pts
    found, free = [], dense.copy()
    while free.any():
        core = np.arange(len(values)) == free.argmax()
        while ((grown := near[core].any(axis=0) & dense) != core).any():
            core = grown
        free &= ~core
        reached = near[core].any(axis=0)
        if weights[reached].sum() >= min_size:
            found.append((_members(reached), _members(core)))
    return found


def _members(flags):
    return frozenset(np.flatnonzero(flags).tolist())


def clusters(
    values,
    eps,
    min_pts,
    min_size,
    min_dims=2,
    max_dims=None,
    redundancy=0.75,
    keep_redundant=False,
    categorical=(),
):
    """Rules 1 to 3."""
    width = values.shape[1]

    def kinds(subspace):
        return [place for place, j in enumerate(subspace) if j in categorical]

    def is_redundant(cluster):
        wider = [c.rows for c in every if set(c.subspace) > set(cluster.subspace)]
        shared = len(cluster.rows & frozenset().union(*wider))
        return shared > 0 and shared >= redundancy * len(cluster.rows)

    def with_incomplete_rows(cluster):
        own = values[:, cluster.subspace]
        present = (~np.isnan(own)).sum(axis=1)
        near = within(own, own[sorted(cluster.dense)], eps, kinds(cluster.subspace)).any(axis=1)
        joins = near & (min_dims <= present) & (present < len(cluster.subspace))
        return cluster._replace(rows=cluster.rows | _members(joins))

    every = [
        Cluster(subspace, *found)
        for dims in range(min_dims, (max_dims or width) + 1)
        for subspace in combinations(range(width), dims)
        for found in connected_sets(values[:, subspace], eps, min_pts, min_size, kinds(subspace))
    ]
    return {with_incomplete_rows(c) for c in every if keep_redundant or not is_redundant(c)}


def outliers(values, **options):
    """Rule 4: True or False for each row, and None where it has too few values to judge."""
    held = frozenset().union(*(cluster.rows for cluster in clusters(values, **options)))
    judged = (~np.isnan(values)).sum(axis=1) >= options.get("min_dims", 2)
    return [row not in held if judged[row] else None for row in range(len(values))]


def universe_outliers(meta, data, owners, meta_options, options):
    """Rule 5: the rows of `data` that are outliers among peers. Row k is of object `owners[k]`."""
    found = set()
    for group in clusters(meta, **meta_options):
        rows = np.flatnonzero(np.isin(owners, list(group.rows)))
        if len(rows):
            verdicts = outliers(data[rows], **options)
            found |= {int(row) for row, verdict in zip(rows, verdicts, strict=True) if verdict}
    return found


def quality(found, labels):
    """One minus the size-weighted entropy of the clusters' labels, over its greatest value."""
    entropies = []
    for cluster in found:
        shares = np.unique(labels[list(cluster.rows)], return_counts=True)[1] / len(cluster.rows)
        entropies.append(-(shares * np.log(shares)).sum())
    sizes = [len(cluster.rows) for cluster in found]
    return 1 - np.average(entropies, weights=sizes) / np.log(len(set(labels)))


def witnesses(target, key):
    """For each row, the other rows with its key, and those with its target too. -1 is a blank."""
    rows = [i for i in range(len(key)) if target[i] >= 0 and key[i] >= 0]
    found = np.zeros((2, len(key)))
    for i in rows:
        others = [k for k in rows if k != i and key[k] == key[i]]
        found[:, i] = len(others), sum(target[k] == target[i] for k in others)
    return found


def slips(a, b):
    """Letters added, dropped, changed, or swapped with the next."""
    if not (a and b):
        return len(a + b)
    if a[0] == b[0]:
        return slips(a[1:], b[1:])
    ways = [(a[1:], b), (a, b[1:]), (a[1:], b[1:])]
    ways += [(a[2:], b[2:])] * (len(a) > 1 and a[:2] == b[1::-1])
    return 1 + min(slips(*way) for way in ways)


def kept_terms(data, least):
    """Backward elimination by refitting. The target is the last row of `data`."""

    def left(terms):
        basis = np.array([np.ones(data.shape[1]), *data[terms]]).T
        return np.square(data[-1] - basis @ np.linalg.lstsq(basis, data[-1], rcond=None)[0]).sum()

    kept = list(range(len(data) - 1))
    while kept:
        shares = [1 - left(kept) / left([k for k in kept if k != j]) for j in kept]
        if min(shares) >= least:
            break
        del kept[int(np.argmin(shares))]
    return kept


def gaps(points, others):
    """By column, row and other row. Column 0 has codes, which differ by the row's code plus 1."""
    found = np.abs(points[:, :, None] - others[:, None])
    found[0] = (found[0] > 0) * (points[0, :, None] + 1)
    return np.nan_to_num(found)


def discoveries(scores, rate, least):
    """The most rows above `least` of which chance alone would give at most the share `rate`."""
    chances = sorted(10.0**-score for score in scores if score > least)
    return max((k for k, p in enumerate(chances, 1) if p < rate * k / len(scores)), default=0)


def like_rows(entity, key, time, row, cut):
    """The rows of the same entity and key as `row` that lie before the time `cut`."""
    same = (entity == entity[row]) & (key == key[row]) & (key >= 0)
    return np.flatnonzero(same & (time < cut))


def rise(count, span, before, age):
    """log10 of the likelihood of two Poisson counts with a rate each, over that with one rate."""

    def likelihood(events, length, rate):
        return (events * math.log(rate) if events else 0) - rate * length

    if age <= 0 or count / span <= before / age:
        return 0
    one = (count + before) / (span + age)
    apart = likelihood(count, span, count / span) + likelihood(before, age, before / age)
    return (apart - likelihood(count, span, one) - likelihood(before, age, one)) / math.log(10)


def burst(times, weights, scores, origin, lent, lent_time, limits, longer):
    """The best score of a window that ends at the last of some like rows, given the
    `scores` of the others. It starts at one of the last times, or at a `longer` one."""
    grain, horizon, most_times, most_events, most_lent, fading = limits[:6]
    best, end = 0, times.max()
    recent = np.unique(times)[::-1][: int(most_times) + 1]
    for start in [*recent[: int(most_times)], *longer]:
        inside, past = weights[times >= start], weights[times < start].sum()
        if end - start > horizon or not weights[times == start].any():
            continue
        event = max(own @ own / own.sum() for own in (weights, inside))
        count, span, age = inside.sum() / event - 1, end - start + grain, start - origin
        damping = 1 + count / most_events
        own = rise(count, span, past / event, age) / damping
        both = rise(count, span, (past + lent) / event, age + lent_time) / damping
        score = min(both, own + most_lent * math.tanh(max(both - own, 0) / most_lent))
        peak = scores[(times >= max(start, recent[-1])) & (times < end)].max(initial=score)
        best = max(best, score - fading * (peak - score))
    return best if weights[times == end].any() else 0
