"""The shapes of text, and spellings that are a slip apart."""

import numpy as np

from ..runtime.jit import helper, kernel
from .arrays import empty, zeros

_SPACE = 32
SHORTEST = 3  # letters in a word that can have a slip; shorter ones are codes
_LETTERS_A_SLIP = 10  # beyond the first slip
_LONGEST = 256  # letters between the first slip and the last


@kernel
def hash_texts(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Of Arrow text, by FNV-1a."""
    found = empty(len(ends) - 1, np.uint64)
    for k in range(len(found)):
        own = np.uint64(0xCBF29CE484222325)
        for byte in data[ends[k] : ends[k + 1]]:
            own = (own ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        found[k] = own
    return found


@kernel
def shapes(
    data: np.ndarray, ends: np.ndarray, table: np.ndarray, merged: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Arrow text with each byte replaced from `table`, or dropped if that has 0.

    If `merged`, a run of equal bytes becomes one.
    """
    found, starts = empty(ends[-1] - ends[0] + 1, np.uint8), empty(len(ends), np.int64)
    at = starts[0] = 0
    for k in range(len(ends) - 1):
        last = 0
        for byte in data[ends[k] : ends[k + 1]]:
            found[at] = own = table[byte]
            at += (own != 0) & ((own != last) | (not merged))
            last = own if own else last
        starts[k + 1] = at
    return found, starts


@helper
def _distance(a: np.ndarray, b: np.ndarray, most: int, table: np.ndarray) -> int:
    """Letters added, dropped, changed or swapped with the next; any larger number past `most`."""
    for j in range(len(b) + 1):
        table[0, j] = j
    for i in range(1, len(a) + 1):
        least = table[i, 0] = i
        for j in range(1, len(b) + 1):
            own = min(table[i - 1, j], table[i, j - 1]) + 1
            own = min(own, table[i - 1, j - 1] + (a[i - 1] != b[j - 1]))
            if i > 1 and j > 1 and a[i - 1] == b[j - 2] and a[i - 2] == b[j - 1]:
                own = min(own, table[i - 2, j - 2] + 1)
            table[i, j], least = own, min(least, own)
        if least > most:
            return least
    return table[len(a), len(b)]


@helper
def _slips(a: np.ndarray, b: np.ndarray, table: np.ndarray) -> tuple[int, int]:
    """The slips between two spellings, and the length of the words that they are in; or 0, 0."""
    shorter = min(len(a), len(b))
    head = tail = 0
    while tail < shorter and a[len(a) - 1 - tail] == b[len(b) - 1 - tail]:
        tail += 1
    if tail == shorter:  # a prefix changes the meaning: typical, atypical
        return 0, 0
    while head < shorter - tail and a[head] == b[head]:
        head += 1
    own = a if len(a) == shorter else b
    begin, end = head, shorter - tail
    while begin and own[begin - 1] > _SPACE:
        begin -= 1
    while end < shorter and own[end] > _SPACE:
        end += 1
    most = 1 + (end - begin) // _LETTERS_A_SLIP
    if (
        end - begin < SHORTEST
        or head + tail < min(most, SHORTEST)
        or max(len(a), len(b)) - head - tail > _LONGEST
    ):
        return 0, 0
    count = _distance(a[head : len(a) - tail], b[head : len(b) - tail], most, table)
    return (count, end - begin) if count <= most else (0, 0)


@kernel
def nearest_spellings(
    letters: np.ndarray, ends: np.ndarray, families: np.ndarray, common: int
) -> np.ndarray:
    """For each spelling: the first before it, of the first `common`, that is in its family and a
    slip or so away, or -1; the number of slips; and the length of the words that they are in."""
    found = zeros((3, len(families)), np.int64)
    table, sets = empty((_LONGEST + 1, _LONGEST + 1), np.int32), empty(common, np.int64)
    for k in range(len(families)):
        own, present = letters[ends[k] : ends[k + 1]], 0
        for letter in own:
            present |= 1 << (letter & 63)
        if k < common:
            sets[k] = present
        found[0, k], most = -1, 1 + len(own) // _LETTERS_A_SLIP
        for other in range(min(k, common)):
            if (
                families[other] != families[k]
                or abs(ends[other + 1] - ends[other] - len(own)) > most
            ):
                continue
            # Slips hardly ever strike both the first letter and the last.
            if not len(own) or (
                letters[ends[other]] != own[0] and letters[ends[other + 1] - 1] != own[-1]
            ):
                continue
            differing = sets[other] ^ present
            for _ in range(2 * most):  # a slip adds a letter, drops one, or both
                differing &= differing - 1
            if differing == 0:
                count, length = _slips(own, letters[ends[other] : ends[other + 1]], table)
                if count:
                    found[0, k], found[1, k], found[2, k] = other, count, length
                    break
    return found
