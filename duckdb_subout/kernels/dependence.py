"""Which columns depend on one another."""

import numpy as np

from ..runtime.jit import kernel
from .arrays import empty
from .simd import count_bits

BINS = 4


@kernel
def pair_dependence(bins: np.ndarray, begin: int, end: int, scores: np.ndarray) -> None:
    """For columns `begin:end` against earlier ones: chi-squared, as a standard normal score.

    `bins[column, bin]` holds the rows of a bin as bits. A missing value is in no bin.
    """
    table, sums = empty((BINS, BINS), np.float64), empty((2, BINS), np.float64)
    for a in range(begin, end):
        for b in range(a):
            total = 0.0
            for p in range(BINS):
                sums[0, p], sums[1, p] = 0.0, 0.0
            for p in range(BINS):
                for q in range(BINS):
                    count = 0
                    for word in range(bins.shape[2]):
                        count += count_bits(bins[a, p, word] & bins[b, q, word])
                    table[p, q] = count
                    sums[0, p] += count
                    sums[1, q] += count
                    total += count
            statistic, rows, columns = 0.0, -1, -1
            for p in range(BINS):
                rows += sums[0, p] > 0
                columns += sums[1, p] > 0
                for q in range(BINS):
                    expected = sums[0, p] * sums[1, q] / (total + 1e-9)
                    statistic += (table[p, q] - expected) ** 2 / (expected + 0.5)
            if rows > 0 and columns > 0:  # Fisher's approximation
                score = np.sqrt(2 * statistic) - np.sqrt(2.0 * rows * columns - 1)
                scores[a, b], scores[b, a] = score, score
