"""A small SCHISM (Sequeira and Zaki, 2004): maximal grid cells with more rows than chance allows.

It has no cap on the threshold in few dimensions, and does not merge similar cells.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

Cells = tuple[tuple[int, ...], np.ndarray, np.ndarray]  # a subspace, rows, and each row's cell


def _frequent(grid: np.ndarray, least: float, parent: Cells) -> Iterator[Cells]:
    """The cells of at least `least` rows that extend `parent` by later columns."""
    subspace, rows, cells = parent
    for j in range(subspace[-1] + 1 if subspace else 0, len(grid)):
        codes = grid[j, rows]
        finer = cells * (codes.max() + 1) + codes
        enough = np.bincount(finer) >= least
        if (kept := enough[finer]).any():
            child = (*subspace, j), rows[kept], enough.cumsum()[finer[kept]] - 1
            yield child
            yield from _frequent(grid, least, child)


def clusters(values: np.ndarray, intervals: int, tau: float, min_dims: int) -> list[np.ndarray]:
    """The rows of each cluster, for values in [0, 1].

    By the Chernoff-Hoeffding bound, a cell of p columns holds the share
    intervals^-p + sqrt(ln(1 / tau) / 2n) of uniform rows with a probability of at most tau.
    """
    n = len(values)
    grid = np.minimum(values.T * intervals, intervals - 1).astype(int)
    margin = math.sqrt(n * math.log(1 / tau) / 2)
    frequent = _frequent(grid, margin, ((), np.arange(n), np.zeros(n, int)))
    inside_wider: dict[tuple[int, ...], np.ndarray] = defaultdict(lambda: np.zeros(n, bool))
    found = []
    for subspace, rows, cells in sorted(frequent, key=lambda entry: -len(entry[0])):
        if len(subspace) < min_dims:
            break
        taken = inside_wider[subspace]
        interesting = np.bincount(cells) >= n / intervals ** len(subspace) + margin
        maximal = interesting & (np.bincount(cells, taken[rows]) == 0)
        found += [rows[cells == cell] for cell in np.flatnonzero(maximal)]
        taken[rows[interesting[cells]]] = True
        for j in range(len(subspace)):
            inside_wider[subspace[:j] + subspace[j + 1 :]] |= taken
    return found
