"""The nearest of some rows, by Euclidean distance.

`points[column, row]` is float32, padded with NaN to whole words.
"""

from typing import Any

import numpy as np

from ..runtime.jit import helper, kernel
from .arrays import empty
from .simd import LANES, at_most, first_bit, fused, load, splat, store
from .windows import WORD


@helper
def _to_word(probe: np.ndarray, points: np.ndarray, begin: int, out: np.ndarray, most: Any) -> int:
    """Squared distances to a word of rows, on the probe's values. Returns those within `most`."""
    a = b = c = d = splat(np.float32(0))
    for j in range(len(points)):
        if probe[j] == probe[j]:
            p, q = load(points, (j, begin)) - probe[j], load(points, (j, begin + LANES)) - probe[j]
            r = load(points, (j, begin + 2 * LANES)) - probe[j]
            s = load(points, (j, begin + 3 * LANES)) - probe[j]
            a, b, c, d = fused(p, p, a), fused(q, q, b), fused(r, r, c), fused(s, s, d)
    near, place = 0, 0
    for own in (a, b, c, d):
        store(out, (place,), own)
        near, place = near | at_most(own, most) << place, place + LANES
    return near


@kernel
def k_nearest(
    probes: np.ndarray,
    starts: np.ndarray,
    points: np.ndarray,
    words: int,
    rows: np.ndarray,
    squares: np.ndarray,
) -> None:
    """For each of `probes[row, column]`: its nearest `rows`, and their squared distances.

    The points are sorted by their first column, and the search spreads from a probe's place in
    that order, in `starts`, over at most so many `words` each way. `squares` starts as infinite.
    """
    k, found = rows.shape[1], empty(WORD, np.float32)
    for i in range(len(probes)):
        probe, home, is_open = probes[i], starts[i] // WORD, 3
        for step in range(2 * words):
            side = step & 1
            begin = WORD * (home - 1 - (step >> 1) if side else home + (step >> 1))
            if not is_open >> side & 1:
                if not is_open:
                    break
                continue
            if not 0 <= begin < points.shape[1]:
                is_open &= ~(1 << side)
                continue
            gap = points[0, begin + side * (WORD - 1)] - probe[0]
            if step and gap * gap > squares[i, k - 1]:
                is_open &= ~(1 << side)
                continue
            near = _to_word(probe, points, begin, found, squares[i, k - 1])
            while near:
                lane, place = first_bit(near), k - 1
                near &= near - 1
                if found[lane] < squares[i, place]:
                    while place and squares[i, place - 1] > found[lane]:
                        squares[i, place], rows[i, place] = (
                            squares[i, place - 1],
                            rows[i, place - 1],
                        )
                        place -= 1
                    squares[i, place], rows[i, place] = found[lane], begin + lane
