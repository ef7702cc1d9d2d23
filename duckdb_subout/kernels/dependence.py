"""Which columns depend on one another, and how far rows lie apart."""

from __future__ import annotations

import numpy as np

from ..runtime.jit import kernel
from .simd import LANES, count_bits, fused, larger, load, splat, store

BINS = 4


@kernel
def pair_dependence(bins: np.ndarray, begin: int, end: int, scores: np.ndarray) -> None:
    """For columns `begin:end` against earlier ones: chi-squared, as a standard normal score.

    `bins[column, bin]` holds the rows of a bin as bits. A missing value is in no bin.
    """
    table, sums = np.empty((BINS, BINS), np.float64), np.empty((2, BINS), np.float64)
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


@kernel
def squared_distances(probes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From each of `probes[column, row]` to each of the padded `points`, on values both have."""
    distances = np.empty((probes.shape[1], points.shape[1]), np.float32)
    for i in range(probes.shape[1]):
        for begin in range(0, points.shape[1], LANES):
            total = splat(np.float32(0))
            for j in range(len(points)):
                difference = load(points, (j, begin)) - probes[j, i]
                total = fused(larger(difference * difference, 0), 1, total)
            store(distances, (i, begin), total)
    return distances
