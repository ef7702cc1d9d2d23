"""An order of rows that depends only on their values, and samples drawn from it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels.rows import HUGE, mix_rows
from ..kernels.windows import WORD
from ..runtime import tasks
from . import scaling
from .dependence import dependence

SAMPLE_ROWS = 4096


def extremes(values: np.ndarray) -> np.ndarray:
    """The lowest and highest finite value of each column; NaN if it has none."""

    def of(block: np.ndarray) -> np.ndarray:
        found = np.array([np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)])
        return of(np.where(np.isinf(block), np.nan, block)) if np.isinf(found).any() else found

    if values.size < tasks.CHUNK_VALUES:
        return of(values)
    return np.hstack(tasks.each(of, [values[j : j + 1] for j in range(len(values))]))


def row_hashes(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    hashes, ranges = np.empty(values.shape[1], np.uint64), ranges.clip(-HUGE, HUGE)
    tasks.each(
        lambda span: mix_rows(values, ranges, span[0], hashes[span[0] : span[1]]),
        tasks.chunks(values.shape[1], len(values)),
    )
    return hashes


@lru_cache(maxsize=256)
def shuffle(count: int) -> np.ndarray:
    """A fixed permutation. RandomState's stream is the same in every NumPy version."""
    return np.random.RandomState(count).permutation(count)


def rows_like(hashes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The rows that have one of a few `wanted` hashes."""
    shift, marked = np.uint64(44), np.zeros(1 << 20, bool)
    marked[wanted >> shift] = True
    rows, wanted = np.flatnonzero(marked[(hashes >> shift).view(np.int64)]), np.sort(wanted)
    return rows[wanted.take(np.searchsorted(wanted, hashes[rows]), mode="clip") == hashes[rows]]


def sample_rows(hashes: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, in an order of which every prefix is a fair sample too.

    They are evenly spaced in hash order, so repeated rows keep their share.
    """
    n = len(hashes)
    if n <= size:
        return np.argsort(hashes)[shuffle(n)]
    wanted = np.sort(hashes)[(2 * np.arange(size) + 1) * n // (2 * size)]
    candidates = rows_like(hashes, wanted)
    candidates = candidates[np.argsort(hashes[candidates])]
    repeat = np.arange(size) - np.searchsorted(wanted, wanted)
    return candidates[np.searchsorted(hashes[candidates], wanted) + repeat][shuffle(size)]


def distinct_rows(values: np.ndarray, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All rows in hash order, and where in it each run of equal rows starts, then its end."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    new = np.ones(len(order) + 1, bool)
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1]) + 1
    new[repeats] = False
    for column in values.view(np.int64) if len(repeats) else ():  # hashes may collide
        new[repeats] |= column[order[repeats]] != column[order[repeats - 1]]
    return order, np.flatnonzero(new)


def padded(points: np.ndarray) -> np.ndarray:
    """As float32, with NaN rows added for kernels that read whole words."""
    result = np.full((len(points), -(-points.shape[1] // WORD) * WORD), np.nan, np.float32)
    result[:, : points.shape[1]] = points
    return result


def _hashes(values: np.ndarray, ranges: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Row hashes that ignore which categories occur outside these rows."""
    ranges, gapped = ranges.copy(), []
    for j in np.flatnonzero(categorical & (ranges[1] > ranges[0])):
        seen = np.bincount(values[j, values[j] >= 0].astype(np.int64)) > 0
        if not seen.all():
            gapped.append((j, np.append(seen.cumsum() - 1, np.nan)))
    values = values.copy() if gapped else values
    for j, codes in gapped:
        values[j] = codes[np.nan_to_num(values[j], nan=-1).astype(np.int64)]
        ranges[:, j] = 0, codes[-2]
    return row_hashes(values, ranges)


class Sample(NamedTuple):
    """A group's `values[column, row]`, and some of its rows in the automatic scale."""

    values: np.ndarray
    categorical: np.ndarray
    ranges: np.ndarray
    hashes: np.ndarray
    scales: np.ndarray
    rows: np.ndarray
    points: np.ndarray
    dependence: np.ndarray

    def resized(self, size: int) -> Sample:
        rows = sample_rows(self.hashes, size)
        points = scaling.apply(self.values.take(rows, axis=1), self.scales)
        scores = dependence(points, self.categorical)
        return self._replace(rows=rows, points=points, dependence=scores)


def draw(values: np.ndarray, categorical: np.ndarray) -> Sample:
    ranges = extremes(values)
    hashes = _hashes(values, ranges, categorical)
    rows = sample_rows(hashes, SAMPLE_ROWS)
    drawn = values.take(rows, axis=1)
    scales = scaling.robust(drawn, ranges, categorical)
    points = scaling.apply(drawn, scales)
    scores = dependence(points, categorical)
    return Sample(values, categorical, ranges, hashes, scales, rows, points, scores)
