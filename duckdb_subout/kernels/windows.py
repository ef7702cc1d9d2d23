"""Sets of rows as bits."""

from typing import Any

import numpy as np

from ..runtime.jit import step
from .simd import LANES, at_most, count_bits, load, splat

WORD = 64


@step
def between(points: np.ndarray, j: int, low: Any, high: Any, among: Any, bits: np.ndarray) -> int:
    """Set `bits` to the rows, `among` some, within [low, high] in column j. Returns their number.

    `points[column, row]` is float32, padded with NaN to whole words.
    """
    count, floor = 0, splat(np.float32(low))
    for word in range(len(bits)):
        inside = 0
        for part in range(0, WORD, LANES):
            value = load(points, (j, word * WORD + part))
            inside |= (at_most(value, high) & at_most(floor, value)) << part
        bits[word] = inside & among[word]
        count += count_bits(bits[word])
    return count
