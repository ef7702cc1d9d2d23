"""Sets of rows as bits, narrowed one column at a time."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..runtime.jit import helper
from .simd import LANES, at_most, count_bits, load, splat

WORD = 64


@helper
def keep_between(points: np.ndarray, j: int, low: Any, high: Any, bits: np.ndarray) -> int:
    """Clear the `bits` of rows outside [low, high] in column j. Returns how many rows are inside.

    `points[column, row]` is float32, padded with NaN to whole words.
    """
    count, floor = 0, splat(np.float32(low))
    for word in range(len(bits)):
        inside = 0
        for part in range(0, WORD, LANES):
            value = load(points, (j, word * WORD + part))
            inside |= (at_most(value, high) & at_most(floor, value)) << part
        bits[word] &= inside
        count += count_bits(inside)
    return count
