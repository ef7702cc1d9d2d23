"""Between sets of rows held as bits, and lists of rows."""

import numpy as np

from ..runtime.jit import kernel, step
from .arrays import empty
from .simd import count_bits, first_bit


@step
def unpack(sets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `sets[0]`, and for each the number of further sets that hold it."""
    count = 0
    for word in sets[0]:
        count += count_bits(word)
    rows, depth, count = empty(count, np.int32), empty(count, np.uint8), 0
    for word in range(sets.shape[1]):
        bits, a, b, c = sets[0, word], sets[1, word], sets[2, word], sets[3, word]
        while bits:
            bit = first_bit(bits)
            rows[count] = word * 64 + bit
            depth[count] = (a >> bit & 1) + (b >> bit & 1) + (c >> bit & 1)
            bits, count = bits & (bits - 1), count + 1
    return rows, depth


@step
def pack(members: np.ndarray, dense: np.ndarray, ends: np.ndarray, sets: np.ndarray) -> None:
    """Add to `sets`: all members, the dense ones, and the dense ones of the largest cluster."""
    begin, first, last = 0, 0, 0
    for end in ends:
        first, last = (begin, end) if end - begin > last - first else (first, last)
        begin = end
    for i in range(len(members)):
        word, bit = members[i] >> 6, 1 << np.int64(members[i] & 63)
        sets[0, word] |= bit
        sets[1, word] |= bit * dense[i]
        sets[2, word] |= bit * (dense[i] & (first <= i) & (i < last))


@kernel
def deal(
    rows: np.ndarray, flags: np.ndarray, label: int, places: np.ndarray, entries: np.ndarray
) -> None:
    """One step of a counting sort: put `2 * label + flag` at each row's next free place."""
    for i in range(len(rows)):
        entries[places[rows[i]]] = 2 * label + flags[i]
        places[rows[i]] += 1
