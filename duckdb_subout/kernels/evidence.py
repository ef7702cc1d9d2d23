"""What reasons are made of: counts of similar rows, and sentences as UTF-8 bytes."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..runtime.jit import ZERO, helper, kernel
from .simd import count_bits
from .windows import keep_between

SIMILAR = 0.1  # the largest difference between similar values, in units of the usual range
NOTHING, GROUPED, PLAIN = -1, -2, -3
NUMBER_BYTES = 32
_PROBES = 15


@helper
def _count(
    reference: np.ndarray, columns: np.ndarray, points: np.ndarray, row: int, bits: Any, alone: Any
) -> int:
    """Reference rows similar to `points[:, row]` in all of `columns`; and in each, `alone`."""
    for word in range(len(bits)):
        bits[word] = -1
    for place in range(len(columns)):
        j = columns[place] + ZERO
        low, high = np.float32(points[j, row] - SIMILAR), np.float32(points[j, row] + SIMILAR)
        alone[place] = keep_between(reference, j, low, high, bits)
    count = 0
    for word in range(len(bits) if len(columns) else 0):
        count += count_bits(bits[word])
    return count


@helper
def _typical(
    reference: np.ndarray, n: int, columns: np.ndarray, counts: Any, bits: Any, alone: Any
) -> int:
    """The median count of others that are similar to a few reference rows with these columns."""
    found = 0
    for row in range(n):
        complete = True
        for j in columns:
            complete &= reference[j, row] == reference[j, row]
        if complete and found < _PROBES:
            count, place = _count(reference, columns, reference, row, bits, alone) - 1, found
            while place and counts[place - 1] > count:
                counts[place] = counts[place - 1]
                place -= 1
            counts[place] = count
            found += 1
        if found == _PROBES:
            break
    return counts[found >> 1] if found else 0


@kernel
def count_similar(
    reference: np.ndarray, n: int, points: np.ndarray, named: np.ndarray, memo: np.ndarray
) -> np.ndarray:
    """For each row: similar reference rows in its named columns, what a typical row has there,
    and then the similar rows in each named column alone.

    `memo` remembers typical counts, each in one word with its subspace's hash, so threads can
    share it.
    """
    found = np.empty((len(named), 2 + named.shape[1]), np.int64)
    counts, bits = np.empty(_PROBES, np.int64), np.empty(reference.shape[1] >> 6, np.int64)
    for row in range(len(named)):
        width, key = 0, ZERO
        while width < named.shape[1] and named[row, width] >= 0:
            mixed = (np.int64(named[row, width]) + 1) * 0x2545F4914F6CDD1D
            key += (mixed ^ (mixed >> 29)) * 0x1B873593CC9E2D51
            width += 1
        columns, slot = named[row, :width], (key >> 40) & (len(memo) - 1)
        entry, alone = memo[slot], found[row, 2:]
        if entry >> 16 != key >> 16:
            entry = (key >> 16 << 16) | _typical(reference, n, columns, counts, bits, alone)
            memo[slot] = entry
        found[row, 0] = _count(reference, columns, points, row, bits, alone)
        found[row, 1] = entry & 0xFFFF
        for place in range(width, len(alone)):
            alone[place] = n
    return found


@helper
def _write_number(value: float, grouped: bool, text: np.ndarray, at: int) -> int:
    """Write `value`, below 1e15, with two decimals or four significant digits."""
    text[at] = 45  # "-"
    at += value < 0
    value = abs(value)
    decimals, unit = (2, 100.0) if value < 1e13 else (0, 1.0)
    while 0 < value * unit < 1000 and decimals < 15:
        decimals, unit = decimals + 1, unit * 10
    digits = int(value * unit + 0.5)
    while decimals and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    end, place = at, -decimals
    while digits or place <= 0:  # last digit first
        if (place == 0 and decimals) or (grouped and place > 0 and place % 3 == 0):
            text[end] = 44 if place else 46  # "," or "."
            end += 1
        text[end] = 48 + digits % 10
        digits, place, end = digits // 10, place + 1, end + 1
    for i in range((end - at) >> 1):
        text[at + i], text[end - 1 - i] = text[end - 1 - i], text[at + i]
    return end


@kernel
def write_sentences(
    tokens: np.ndarray,
    numbers: np.ndarray,
    phrases: np.ndarray,
    starts: np.ndarray,
    text: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Join `tokens[place, sentence]`: a phrase's number, NOTHING, or how to write the number."""
    at = ZERO
    for sentence in range(tokens.shape[1]):
        for place in range(len(tokens)):
            token = tokens[place, sentence]
            if token >= 0:
                phrase = phrases[starts[token] : starts[token + 1]]
                for i in range(len(phrase)):
                    text[np.uintp(at + i)] = phrase[i]
                at += len(phrase)
            elif token != NOTHING:
                at = _write_number(numbers[place, sentence], token == GROUPED, text, at)
        ends[sentence] = at
