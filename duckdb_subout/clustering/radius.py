"""A group's own radius, and the density-connected set that the group is at that radius."""

from typing import Any

import numpy as np

from ..cells.keys import hashed
from ..features.sampling import distinct_rows
from .chance import PROBES
from .clusters import Cluster, Density, Group, Space, block, clusters_in
from .nearest import filled, in_units, nearest
from .regions import Region

_FENCE = 3  # interquartile ranges of the log radius, beyond which Tukey calls a row far out
_WIDEST = 2.5  # ratio of those quartiles, which rows on a line have; more comes from ties
_GROWTH = 1.5  # of the radius in a step
_STEPS = 16  # which span 650 times the first radius
_MOST = 0.9  # of a group's rows, which its radius must connect
_GAIN = 0.01  # of its rows, for which it takes one more step
_PATIENCE = 3  # steps that it takes in vain, while dense parts of the group are still apart
LEAST = 1e-6  # the radius of equal rows, and in the automatic scale far below any real gap


def _distinct(points: np.ndarray, categorical: np.ndarray) -> Space:
    """Equal rows as one, in the order of their first."""
    order, starts = distinct_rows(points, hashed(points))
    first = np.minimum.reduceat(order, starts[:-1])
    turn = np.argsort(first)
    return Space(points.take(first[turn], axis=1), np.diff(starts)[turn].astype(float), categorical)


def _usual_radii(own: Space, min_pts: int) -> tuple[float, float]:
    """The quartiles of the radii at which rows are dense and reach another value."""
    points, unit = in_units(own.points)
    rows, distances = nearest(points[:, :PROBES], points, max(min_pts, 2))
    places = (own.weights[rows].cumsum(axis=1) < min_pts).sum(axis=1)
    radii = distances[np.arange(len(rows)), np.minimum(np.maximum(places, 1), rows.shape[1] - 1)]
    low, high = np.sort(radii)[np.array([1, 3]) * len(radii) // 4].astype(float) * unit
    return low, high


@np.errstate(all="ignore")
def _fence(low: Any, high: Any) -> np.ndarray:
    """From those quartiles: the radius at which all rows but outliers are dense."""
    return np.where(low > 0, high * np.minimum(np.divide(high, low), _WIDEST) ** _FENCE, high)


def first_radius(low: Any, high: Any, crowded: Any, least: float) -> np.ndarray:
    """That, unless rows of no group are nearer. Three quarters of the rows are dense at it."""
    return np.maximum(np.maximum(np.minimum(_fence(low, high), crowded), high), least) * (1 + LEAST)


def _to_others(own: Space, others: np.ndarray, reach: float) -> np.ndarray:
    """In rising order, how far the `others[column, row]` that may be within `reach` are."""
    margin = np.where(own.categorical, 0, reach)
    low, high = own.points.min(axis=1) - margin, own.points.max(axis=1) + margin
    others = others[:, ((low[:, None] <= others) & (others <= high[:, None])).all(axis=0)]
    if not others.size:
        return np.empty(0)
    size, (both, unit) = len(own.weights), in_units(np.hstack([own.points, others]))
    return np.sort(nearest(both[:, size:], both[:, :size], 1)[1][:, 0]).astype(float) * unit


def _connected(own: Space, rule: Density, others: np.ndarray) -> tuple[Cluster | None, float]:
    """The largest cluster at the radius, from `rule.eps` up, that holds the most of a group's rows
    beyond the `others` that it would take in."""
    size, subspace = own.weights.sum(), tuple(range(len(own.points)))
    best, radius, worth = None, rule.eps, -np.inf
    for eps in (rule.eps * _GROWTH ** np.arange(_STEPS)).tolist():
        strangers = np.searchsorted(others, eps, "right")
        if size - strangers < worth + _GAIN * size:
            break
        found = clusters_in(own, subspace, rule._replace(eps=eps))
        largest = max(found, key=lambda cluster: own.weights[cluster.rows].sum(), default=None)
        count = own.weights[largest.rows].sum() if largest else 0
        apart = sum(own.weights[c.rows[c.dense]].sum() for c in found if c is not largest)
        if largest and count - strangers >= worth + _GAIN * size:
            best, radius, worth = largest, eps, count - int(strangers)
        elif count >= _MOST * size and (apart < _GAIN * size or eps > radius * _GROWTH**_PATIENCE):
            break
    return best, radius


def region_of(space: Space, group: Group, is_other: np.ndarray, min_pts: int) -> Region | None:
    """`is_other` flags the rows that are in no group of its subspace. Among such rows a radius
    must stay short. None if too few of the group's rows are connected."""
    columns, points = list(group.subspace), block(space.points, *group)
    points = points[:, 2 * np.isnan(points).sum(axis=0) < len(points)]
    size = points.shape[1]
    if size < max(min_pts, 2) or np.isnan(points).all(axis=1).any():
        return None
    own = _distinct(filled(points), space.categorical[columns])
    low, high = _usual_radii(own, min_pts)
    others = _to_others(
        own, space.points[columns][:, is_other], _GROWTH**2 * float(_fence(low, high))
    )
    crowded = others[int(_GAIN * size) :][:1].min(initial=np.inf)
    least = LEAST * float(np.ptp(own.points, axis=1).max() or 1)
    eps = float(first_radius(low, high, crowded, least))
    cluster, eps = _connected(own, Density(eps, min_pts, min_pts), others)
    if cluster is None:
        return None
    cores = own.points.T[np.sort(cluster.rows[cluster.dense])]
    return Region(np.array(columns), cores, space.categorical, eps)
