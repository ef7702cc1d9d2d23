"""Which columns belong together."""

from collections.abc import Iterator

import numpy as np

from ..kernels.dependence import BINS, pair_dependence
from ..runtime import tasks

Subspace = tuple[int, ...]
MAX_WIDTH = 5
MIN_ROWS = 120  # with fewer, chance mimics structure, so none is looked for


def _bins(points: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """Quartiles of numbers; categories are dealt out to the bins, the commonest first."""
    known = points == points
    places = np.maximum(known.sum(axis=1), 1)[:, None] * np.arange(1, BINS) // BINS
    ordered = np.sort(points, axis=1)
    cuts = np.take_along_axis(ordered, places, axis=1)
    # A cut at the lowest value would separate nothing, so it moves just above it.
    cuts = np.where(cuts == ordered[:, :1], np.nextafter(cuts, np.inf), cuts)
    bins = (points[:, None] >= cuts[:, :, None]).sum(axis=1, dtype=np.int8)
    for j in np.flatnonzero(categorical):
        _, codes, counts = np.unique(points[j], return_inverse=True, return_counts=True)
        bins[j] = (np.argsort(np.argsort(-counts, kind="stable")) % BINS)[codes]
    flags = np.zeros((len(points), BINS, -(-points.shape[1] // 64) * 64), bool)
    flags[:, :, : points.shape[1]] = (bins[:, None] == np.arange(BINS)[:, None]) & known[:, None]
    return np.packbits(flags, axis=2).view(np.int64)


def dependence(points: np.ndarray, categorical: np.ndarray, rows: int = MIN_ROWS) -> np.ndarray:
    """For each pair of columns, how many standard deviations they are from independent.

    With fewer than so many `rows`, all are 0.
    """
    width, scores = len(points), np.zeros((len(points), len(points)))
    if points.shape[1] < rows:
        return scores
    bins = _bins(points, categorical)
    tasks.each(lambda a: pair_dependence(bins, a, min(a + 64, width), scores), range(0, width, 64))
    return scores


def chance_level(width: int) -> float:
    """A score that independent columns are unlikely to reach in any of their pairs."""
    return 1.1 * float(np.sqrt(4 * np.log(max(width, 2)))) + 0.3


def linked(is_pair: np.ndarray) -> Iterator[np.ndarray]:
    """The sets of columns that pairs join."""
    is_left = is_pair.any(axis=1)
    while is_left.any():
        found = new = np.arange(len(is_pair)) == is_left.argmax()
        while new.any():
            new = is_pair[new].any(axis=0) & ~found
            found = found | new
        is_left &= ~found
        yield np.flatnonzero(found)


def dependent_subspaces(scores: np.ndarray, limit: int) -> list[Subspace]:
    """From each column, add those that depend on the set so far. The strongest sets come first."""
    level, grown = chance_level(len(scores)), {}
    for first in np.flatnonzero(scores.max(axis=1) >= level - 1).tolist():
        columns, totals, strongest = [first], scores[first].copy(), scores[first].max()
        evidence = 0.0
        while len(columns) < min(MAX_WIDTH, len(scores)):
            totals[columns] = -np.inf
            best, size = int(totals.argmax()), len(columns)
            if totals[best] < max((level - 1) * np.sqrt(size), 0.2 * strongest * size):
                break
            evidence += totals[best]
            columns.append(best)
            totals += scores[best]
        pairs = len(columns) * (len(columns) - 1) / 2
        if pairs and evidence >= level * np.sqrt(pairs):
            grown[frozenset(columns)] = evidence / np.sqrt(pairs)
    kept: list[frozenset[int]] = []
    for subspace in sorted(grown, key=lambda s: -grown[s]):
        if len(kept) < limit and all(len(subspace & k) < 0.7 * len(subspace) for k in kept):
            kept.append(subspace)
    return [tuple(sorted(subspace)) for subspace in kept]
