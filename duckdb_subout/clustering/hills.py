"""Dividing the rows of one subspace at the valleys in their density."""

from __future__ import annotations

import numpy as np

from ..features.dependence import Subspace
from ..features.sampling import fractions
from ..kernels.hills import Terrain, climb, join_pairs, valley
from ..kernels.simd import LANES
from ..runtime import tasks
from .chance import ERROR_RATE, PROBES
from .clusters import Group, block
from .nearest import filled, nearest
from .survey import Survey, divided

_CLIMBING = 3  # neighbours that a row climbs to: few, so that five rows can be a hill
_NEIGHBOURS = 12  # through which hills touch; with fewer, chance gaps part the rows on a line
_FITTED = 1.0  # nats that a valley gains by chance, from having its place fitted
_CUTS = np.arange(1, 7, 0.5)  # where that valley is sought: in quartile deviations, so to 4 sigma
_TINY = 1e-9


def _axes(points: np.ndarray) -> np.ndarray:
    """Up to LANES principal axes. The rest mostly hold noise, and would cost time."""
    if len(points) <= LANES:
        return np.eye(len(points))
    return np.linalg.eigh(points @ points.T)[1][:, -LANES:].T


def _neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, distances = nearest(points, points, _NEIGHBOURS + 1)
    return rows[:, 1:], np.maximum(distances[:, 1:], _TINY)


def _background(radii: np.ndarray, anywhere: np.ndarray) -> np.ndarray:
    """Flags for rows strewn between the hills: their neighbours are as far as those of `anywhere`,
    and a valley parts their `radii` from the others'. The edge of a cloud has no such valley."""
    low, middle, high = np.sort(anywhere)[np.arange(1, 4) * len(anywhere) // 4]
    cuts, ordered = middle - (high - middle) * _CUTS, np.sort(radii)
    is_loose = (
        radii
        > cuts[
            (np.searchsorted(ordered, cuts[:-2]) - np.searchsorted(ordered, cuts[2:])).argmin() + 1
        ]
    )
    dense, loose = radii[~is_loose], radii[is_loose]
    if min(len(dense), len(loose)) > _NEIGHBOURS and np.median(loose) >= low:
        both = np.append(dense, loose)
        if valley(both, len(dense), both, 0.0) >= np.log(len(radii) / ERROR_RATE):
            return is_loose
    return np.zeros(len(radii), bool)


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


def _joined(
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


def _divide(points: np.ndarray, min_size: int, searches: int) -> list[np.ndarray]:
    """The rows of each hill of `points[column, row]`, in one of so many `searches`."""
    rows, least = np.arange(points.shape[1]), max(min_size, _CLIMBING + 2)
    if not len(points) or len(rows) < 2 * least:
        return [rows]
    points = points - points.mean(axis=1, keepdims=True)
    axes, draws = (
        _axes(points),
        fractions(np.arange(PROBES, dtype=np.uint64), range(len(points))),
    )
    anywhere = points.min(axis=1, keepdims=True) + np.ptp(points, axis=1, keepdims=True) * draws
    points = axes @ points
    near, distances = _neighbours(points)
    around = nearest(axes @ anywhere, points, _NEIGHBOURS)[1]
    is_noise = _background(np.log(distances.mean(axis=1)), np.log(around.mean(axis=1) + _TINY))
    if is_noise.any():
        rows, points = rows[~is_noise], points[:, ~is_noise]
        near, distances = _neighbours(points)
    hill = _joined(points, near, distances, least, searches)
    order = np.argsort(hill, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(hill[order])) + 1)


def groups(
    survey: Survey, subspace: Subspace, rows: np.ndarray, min_size: int, subspaces: int
) -> list[Group]:
    """The hills among some `rows`, in one of so many `subspaces`. A hill has one value of each
    category, and its rows have most of the numbers."""
    numbers, found = [j for j in subspace if not survey.categorical[j]], []
    blanks = block(survey.is_blank, numbers, rows).sum(axis=0)
    cells = np.where(2 * blanks < max(len(numbers), 1), 0, -1)
    for j in subspace:
        if survey.categorical[j]:
            cells = divided(cells, survey.plain[j, rows])
    large = np.flatnonzero(np.bincount(cells + 1)[1:] >= min_size)
    for cell in large.tolist():
        own = rows[cells == cell]
        points = block(survey.points, numbers, own)
        points = filled(points[~np.isnan(points).all(axis=1)])
        found += [own[hill] for hill in _divide(points, min_size, subspaces * len(large))]
    return [Group(subspace, own) for own in found if len(own) >= min_size]
