"""Joining hills of density, until only those with a valley between them are left."""

import numpy as np

from ..kernels.hills import Terrain, climb, join_pairs
from ..kernels.simd import LANES
from ..runtime import tasks
from .chance import ERROR_RATE

_CLIMBING = 3  # neighbours that a row climbs to: few, so that five rows can be a hill
_FITTED = 1.0  # nats that a valley gains by chance, from having its place fitted
_TINY = 1e-9


def _terrain(points: np.ndarray, distances: np.ndarray) -> Terrain:
    rows, logs = np.zeros((points.shape[1], LANES), np.float32), np.log(distances)
    rows[:, : len(points)] = points.T
    growth = logs[:, -1] - logs[:, :-1].mean(axis=1) + np.float32(_TINY)
    smooth = np.log(distances.mean(axis=1))
    return Terrain(rows, len(points), _CLIMBING, distances[:, _CLIMBING - 1].copy(), smooth, growth)


def _distinct(pairs: np.ndarray, count: int) -> np.ndarray:
    """Flags for the first place of each pair of different hills."""
    (a, b), n = pairs.T, len(pairs)
    keys = np.sort((np.minimum(a, b) * count + np.maximum(a, b)) * n + np.arange(n))
    is_first = np.ones(n, bool)
    is_first[keys[1:][keys[1:] // n == keys[:-1] // n] % n] = False
    return is_first & (a != b)


def _chains(hill: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order, sizes = np.argsort(hill, kind="stable"), np.bincount(hill)
    following, ends = np.empty_like(order), sizes.cumsum()
    following[order] = np.roll(order, -1)
    return np.column_stack([order[ends - sizes], order[ends - 1], sizes]), following


def _bar(hills: int, valleys: int, searches: int) -> float:
    """The evidence that a valley needs, as in Benjamini and Hochberg's procedure: the more of them
    hold, the less each is a pick among many. One alone must also meet the error rate."""
    return float(_FITTED + np.log(hills / valleys) + np.log(searches / ERROR_RATE) / valleys)


def _saddles(hill: np.ndarray, near: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, ...]:
    """For neighbours on two hills: those, and the radius at which both are dense and joined.
    The least radius comes first."""
    rows, places = np.nonzero(hill[near] != hill[:, None])
    others, radius = near[rows, places], distances[:, _CLIMBING - 1]
    depths = np.maximum(np.maximum(radius[rows], radius[others]), distances[rows, places])
    order = np.argsort(depths)
    return np.column_stack([hill[rows], hill[others]])[order], depths[order]


def _costs(
    pairs: np.ndarray, depths: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Of joining: Ward's distance, times the area around the saddle. So small and closely touching
    hills join first, and a valley is judged with all the rows on its sides."""
    (a, b), means = pairs.T, sums / sizes[:, None]
    steps = means[a] - means[b]
    return np.sqrt(np.einsum("ij,ij->i", steps, steps) / (1 / sizes[a] + 1 / sizes[b])) * depths**2


def joined(
    points: np.ndarray, near: np.ndarray, distances: np.ndarray, min_size: int, searches: int
) -> np.ndarray:
    """Each row's hill, once all that touch without a valley are one."""
    terrain, hill = _terrain(points, distances), np.full(len(near), -1)
    order = np.argsort(distances[:, :_CLIMBING].sum(axis=1), kind="stable")
    count = left = climb(order, np.ascontiguousarray(near[:, :_CLIMBING]), hill)
    pairs, depths = _saddles(hill, near, distances)
    sums = np.column_stack([np.bincount(hill, column) for column in points])
    (chains, following), evidence = _chains(hill), np.full(len(depths), np.nan)
    while (kept := _distinct(pairs, count)).any():
        tasks.checkpoint()
        pairs, depths, evidence = pairs[kept], depths[kept], evidence[kept]
        turns = np.argsort(_costs(pairs, depths, sums, chains[:, 2]))
        bar, into = _bar(count, left - 1, searches), np.arange(count)
        join_pairs(terrain, turns, pairs, depths, evidence, bar, min_size, chains, following, into)
        if not len(gone := np.flatnonzero(into != np.arange(count))):
            break
        sums[into[gone]] += sums[gone]
        is_changed = (np.bincount(into, minlength=count) > 1)[pairs := into[pairs]]
        evidence[is_changed[:, 0] | is_changed[:, 1]] = np.nan
        hill, left = into[hill], left - len(gone)
    return hill
