"""An order of rows that depends only on their values, and samples drawn from it."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..kernels.lookups import count_keys, mix_in
from ..kernels.rows import HUGE, draw_fractions, draw_lots, mix_rows, range_sums
from ..kernels.windows import WORD
from ..runtime import tasks

SAMPLE_ROWS = 4096
_HALF = np.uint64(32)


def extremes(values: np.ndarray) -> np.ndarray:
    """The lowest and highest finite value of each column; NaN if it has none. Never -0."""

    def of(block: np.ndarray) -> np.ndarray:
        found = np.array([np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)])
        return (
            of(np.where(np.isinf(block), np.nan, block)) if np.isinf(found).any() else found + 0.0
        )

    step = tasks.CHUNK_VALUES // max(values.shape[1], 1) + 1
    return np.hstack(tasks.each(of, np.split(values, range(step, len(values), step))))


def _hashes(values: np.ndarray, ranges: np.ndarray, columns: list[int]) -> np.ndarray:
    hashes, order = np.empty(values.shape[1], np.uint64), np.array(columns, np.int64)
    tasks.each(
        lambda span: mix_rows(values, ranges, order, span[0], hashes[span[0] : span[1]]),
        tasks.chunks(values.shape[1], len(values)),
    )
    return hashes


def exact_hashes(values: np.ndarray) -> np.ndarray:
    """Of rows, for no other use than to tell them apart. None is 0."""
    width = len(values)
    ranges = np.array([np.zeros(width), np.ones(width)])
    return _hashes(np.ascontiguousarray(values), ranges, list(range(width))) | np.uint64(1)


def _column_order(values: np.ndarray, ranges: np.ndarray) -> list[int]:
    """By where each column's mean lies in its range, which neither names nor units change."""
    spans = tasks.chunks(values.shape[1], len(values))
    keys = sum(
        tasks.each(lambda span: range_sums(values, ranges, *span), spans),
        np.zeros(len(values), int),
    ).tolist()
    # Columns with the very same values differ only in how they go with the others.
    counts, joint = Counter(keys), np.zeros(len(values), np.uint64)
    if len(counts) < len(keys):
        lone = sorted((j for j, key in enumerate(keys) if counts[key] == 1), key=keys.__getitem__)
        rows = _hashes(values, ranges, lone) >> _HALF | np.uint64(1)
        for j in (j for j, key in enumerate(keys) if counts[key] > 1):
            joint[j] = mix_in(rows, values[j]).sum()
    return np.lexsort((joint, keys)).tolist()


class Order(NamedTuple):
    """Of a table's columns and rows, by their values alone."""

    columns: list[int]
    hashes: np.ndarray  # of the rows
    ranges: np.ndarray  # as `extremes` gives them
    sample: np.ndarray  # up to SAMPLE_ROWS rows, as `sample_rows` gives them


def order_of(values: np.ndarray, categorical: np.ndarray) -> Order:
    """It ignores which categories occur outside these rows."""
    ranges, gapped = extremes(values), []
    for j in np.flatnonzero(categorical & (ranges[1] > ranges[0])):
        seen = count_keys(np.ascontiguousarray(values[j])) > 0
        if not seen.all():
            gapped.append((j, np.append(seen.cumsum() - 1, np.nan)))
    values, own = (
        values.copy() if gapped else np.ascontiguousarray(values),
        ranges.clip(-HUGE, HUGE),
    )
    for j, codes in gapped:
        values[j] = codes[np.fmax(values[j], -1).astype(np.int64)]
        own[:, j] = 0, codes[-2]
    columns = _column_order(values, own)
    hashes = _hashes(values, own, columns)
    return Order(columns, hashes, ranges, sample_rows(hashes, SAMPLE_ROWS))


@lru_cache(maxsize=256)
def shuffle(count: int) -> np.ndarray:
    """A fixed permutation. RandomState's stream is the same in every NumPy version."""
    return np.random.RandomState(count).permutation(count)


def _rows_like(hashes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The rows that have one of a few `wanted` hashes."""
    shift, marked = np.uint64(44), np.zeros(1 << 20, bool)
    marked[wanted >> shift] = True
    rows, wanted = np.flatnonzero(marked[(hashes >> shift).view(np.int64)]), np.sort(wanted)
    return rows[wanted.take(np.searchsorted(wanted, hashes[rows]), mode="clip") == hashes[rows]]


def _drawn(hashes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The rising hashes of a sample of fewer than all rows, and the order of their lots."""
    lots = draw_lots(ordered := np.sort(hashes))
    places = np.sort(np.argpartition(lots, size)[:size])
    return ordered[places], np.argsort(lots[places])


def sample_values(values: np.ndarray, own: np.ndarray, hashes: np.ndarray, size: int) -> np.ndarray:
    """Those of `sample_rows`, from the `values` of distinct rows with their `own` hashes."""
    if len(own) == len(hashes):
        return values.take(sample_rows(hashes, size), axis=1)
    if len(hashes) <= size:
        wanted, turns = hashes, sample_rows(hashes, size)
    else:
        wanted, turns = _drawn(hashes, size)
    order = np.argsort(own)
    return values.take(order[np.searchsorted(own[order], wanted)][turns], axis=1)


def sample_rows(hashes: np.ndarray, size: int) -> np.ndarray:
    """Up to `size` rows, in an order of which every prefix is a fair sample too.

    Each row draws a lot from its hash, so other rows that come or go leave it in or out. The
    copies of a repeated row each draw their own.
    """
    if len(hashes) <= size:
        order = np.argsort(hashes)
        return order[np.argsort(draw_lots(hashes[order]))]
    wanted, turns = _drawn(hashes, size)
    candidates = _rows_like(hashes, wanted)
    candidates = candidates[np.argsort(hashes[candidates])]
    repeat = np.arange(size) - np.searchsorted(wanted, wanted)
    return candidates[np.searchsorted(hashes[candidates], wanted) + repeat][turns]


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


def lots_of(hashes: np.ndarray) -> np.ndarray:
    """What the rows of a sample drew."""
    order, lots = np.argsort(hashes, kind="stable"), np.empty_like(hashes)
    lots[order] = draw_lots(hashes[order])
    return lots


def fractions(lots: np.ndarray, columns: Sequence[int], stream: int = 0) -> np.ndarray:
    """`[column, row]` of random numbers from 0 to under 1, which the rows' `lots` decide."""
    return draw_fractions(lots, np.array(columns, np.uint64) + np.uint64(stream << 32))
