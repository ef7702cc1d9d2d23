"""Passes over every value of a table: fingerprints, scaling and ranks."""

import numpy as np

from ..runtime.jit import ZERO, kernel
from .arrays import empty

HUGE = 1e100  # stands in for infinity, so that squared distances stay finite
_PLACES = 1048573.0  # a prime, so that few values lie on the edge between two places
_MIX = np.uint64(0x9E3779B97F4A7C15)


@kernel
def range_sums(values: np.ndarray, ranges: np.ndarray, begin: int, end: int) -> np.ndarray:
    """For each column of `values[:, begin:end]`, the sum of its values' places in `ranges`.

    They are whole numbers, so the order of the rows does not change their sum.
    """
    sums = empty(len(values), np.int64)
    for j in range(len(values)):
        low, factor, total = ranges[0, j], _PLACES / (ranges[1, j] - ranges[0, j]), ZERO
        column = values[j, begin:end]
        for i in range(len(column)):
            place = (column[i] - low) * factor
            total += np.int32(place + 0.25 if 0 <= place <= 2 * _PLACES else 0)
        sums[j] = total
    return sums


@kernel
def draw_lots(ordered: np.ndarray) -> np.ndarray:
    """For sorted row hashes: a hash of the high half, and of how many before it share that."""
    lots, half, copy = empty(len(ordered), np.uint64), np.uint64(32), np.uint64(0)
    for i in range(len(ordered)):
        is_copy = i > 0 and ordered[i] >> half == ordered[i - 1] >> half
        copy = copy + np.uint64(1) if is_copy else np.uint64(0)
        mixed = (ordered[i] >> half << half | copy) * _MIX
        mixed = (mixed ^ (mixed >> half)) * _MIX
        lots[i] = (mixed ^ (mixed >> half)) * _MIX
    return lots


@kernel
def draw_fractions(lots: np.ndarray, salts: np.ndarray) -> np.ndarray:
    """For each of `salts` and `lots`, a hash of the two as a number from 0 to under 1."""
    found, half = empty((len(salts), len(lots)), np.float64), np.uint64(32)
    for j in range(len(salts)):
        for i in range(len(lots)):
            mixed = (lots[i] + (salts[j] + np.uint64(1)) * _MIX) * _MIX
            mixed = (mixed ^ (mixed >> half)) * _MIX
            found[j, i] = ((mixed ^ (mixed >> half)) * _MIX >> half) / 2.0**32
    return found


@kernel
def mix_rows(
    values: np.ndarray, ranges: np.ndarray, columns: np.ndarray, begin: int, hashes: np.ndarray
) -> None:
    """Hash `values[columns, begin:]` into `hashes`, with `ranges[0 or 1, column]` as extremes.

    The high half sees each value relative to its column's range, so a change of units keeps the
    order of hashes. The low half sees exact bits, and tells apart rows that round alike.
    """
    n = len(hashes)
    rounded, coarse = empty(n, np.float32), empty(n, np.uint64)
    rounded_bits = rounded.view(np.uint32)
    for i in range(n):
        hashes[i], coarse[i] = 1, 1
    half = np.uint64(32)
    for place, j in enumerate(columns):
        low, span = ranges[0, j], ranges[1, j] - ranges[0, j]
        column, factor = values[j, begin : begin + n], 1.0 / span
        bits = column.view(np.uint64)
        if not span > 0:  # a constant column must leave the hashes as they are without it
            for i in range(n):
                if abs(column[i]) >= HUGE or (low == low and column[i] != column[i]):
                    coarse[i] = (coarse[i] + np.uint64(3 + 2 * place + (column[i] > 0))) * _MIX
                    coarse[i] += np.uint64(column[i] < 0)
            continue
        for i in range(n):
            rounded[i] = (column[i] - low) * factor if column[i] == column[i] else -1.0
        for i in range(n):
            mixed = (coarse[i] ^ np.uint64(rounded_bits[i])) * _MIX
            coarse[i] = mixed ^ (mixed >> half)
            mixed = (hashes[i] ^ (bits[i] if column[i] == column[i] else _MIX)) * _MIX
            hashes[i] = mixed ^ (mixed >> half)
    for i in range(n):
        hashes[i] = ((coarse[i] * _MIX) >> half << half) | ((hashes[i] * _MIX) >> half)


@kernel
def rescale(values: np.ndarray, scales: np.ndarray, begin: int, end: int) -> np.ndarray:
    """Scale `values[:, begin:end]` by `scales[column]`: centre, unit, knee, gain and shift.

    A value is linear within `knee` units of the centre, and logarithmic beyond.
    """
    points = empty((len(values), end - begin), np.float64)
    for j in range(len(values)):
        centre, unit, knee = scales[j, 0], scales[j, 1], scales[j, 2]
        gain, shift = scales[j, 3], scales[j, 4]
        source, target = values[j, begin:end], points[j]
        beyond = 0
        for i in range(end - begin):
            value = (source[i] - centre) / unit
            value = HUGE if value > HUGE else -HUGE if value < -HUGE else value
            target[i] = value
            beyond += abs(value) > knee
        for i in range(end - begin if beyond else 0):
            if abs(target[i]) > knee:
                bent = knee + np.log(abs(target[i]) / knee) * knee
                target[i] = bent if target[i] > 0 else -bent
        for i in range(end - begin):
            target[i] = target[i] * gain + shift
    return points


@kernel
def sort_keys(scores: np.ndarray) -> np.ndarray:
    """Integers that sort the highest float32 score first, with its row in the low half."""
    keys = empty(len(scores), np.int64)
    for row in range(len(scores)):
        bits = np.int64(np.float32(scores[row] + np.float32(0)).view(np.int32))
        keys[row] = ~(bits ^ 0x7FFFFFFF if bits < 0 else bits) << 32 | row
    return keys


@kernel
def ranks_from_keys(keys: np.ndarray) -> np.ndarray:
    ranks, rank = empty(len(keys), np.int32), 1
    for place in range(len(keys)):
        rank = place + 1 if place and keys[place] >> 32 != keys[place - 1] >> 32 else rank
        ranks[keys[place] & 0xFFFFFFFF] = rank
    return ranks
