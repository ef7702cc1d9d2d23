"""Guided search for a table whose columns vary together: one wide subspace, and its density."""

from __future__ import annotations

import numpy as np

from ..features.dependence import chance_level
from ..features.sampling import padded
from ..features.scaling import usual_range
from ..kernels.dependence import squared_distances
from ..runtime import tasks
from .clusters import Cluster, Density, Settings, Space, Subspace, clusters_in, covered

_MIN_COVERAGE = 0.79
_MAX_CLUSTERS = 95
_PROBES = 512
_DENSE_SHARES = (0.89, 0.84, 0.79, 0.75, 0.71, 0.66)


def subspace_of(space: Space, scores: np.ndarray, settings: Settings) -> tuple[Subspace, bool]:
    """The columns that vary together, less those that would leave few rows comparable."""
    width, n = space.points.shape
    strength = scores.max(axis=1)
    related = strength >= chance_level(width)
    structured = bool(related.sum() >= 2)
    if structured:  # an unrelated column adds only noise, unless it has rare values
        offsets = np.abs(np.nan_to_num(space.points - usual_range(space.points)[1, :, None]))
        related |= ~space.categorical & (offsets.max(axis=1) > 8 * offsets.mean(axis=1))
    order = np.lexsort((-strength, ~related)).tolist()
    if space.present.all() and not space.categorical.any():
        count = max(settings.min_dims, related.sum() if structured else width)
        return tuple(sorted(order[: min(count, settings.max_dims or width)])), structured
    chosen: list[int] = []
    complete, cells = np.ones(n, bool), np.zeros(n, np.int64)
    for j in order:
        rows, split = complete & space.present[j], cells
        if space.categorical[j]:
            codes = np.nan_to_num(space.points[j]).astype(np.int64)
            split = np.unique(cells * (codes.max() + 1) + codes, return_inverse=True)[1]
        sizes = np.bincount(split[rows], minlength=1)
        readable = sizes[sizes >= max(10, n // 50)].sum() >= 0.93 * rows.sum()
        wanted = related[j] or not structured or len(chosen) < settings.min_dims
        if (
            wanted
            and readable
            and rows.mean() >= 0.7
            and len(chosen) < (settings.max_dims or width)
        ):
            chosen.append(j)
            complete, cells = rows, split
    chosen += [j for j in order if j not in chosen][: max(0, settings.min_dims - len(chosen))]
    return tuple(sorted(chosen)), structured


def _evenness(clusters: list[Cluster], n: int) -> float:
    """The entropy of the cluster sizes, times the share of rows covered. 0 for one cluster."""
    sizes = np.array([len(cluster.rows) for cluster in clusters])
    return float(-(sizes / n * np.log(sizes / sizes.sum())).sum())


def _reaches(space: Space, subspace: Subspace, rows: np.ndarray, min_pts: int) -> np.ndarray:
    """In rising order, the smallest `eps` at which each of a few rows would be dense."""
    points, categorical = space.points[list(subspace)][:, rows], space.categorical[list(subspace)]
    points = points - points[:, :1]
    unit = (
        float(np.sort(np.abs(points[~categorical]).max(axis=0, initial=0))[len(rows) // 2]) or 1.0
    )
    block = padded(np.where(categorical[:, None], points * 1e6, points / unit).clip(-1e15, 1e15))
    probes, k = block[:, : min(len(rows), _PROBES)], min(min_pts, len(rows)) - 1

    def reach(begin: int) -> np.ndarray:
        distances = squared_distances(np.ascontiguousarray(probes[:, begin : begin + 128]), block)
        return np.partition(distances[:, : len(rows)], k, axis=1)[:, k]

    found = np.sqrt(np.concatenate(tasks.each(reach, range(0, probes.shape[1], 128))))
    found = np.sort(found[found < 1e5]).astype(float)  # no radius reaches another category
    return np.maximum(found if len(found) else np.ones(1), 0.02) * unit * 1.005


def _without_specks(rule: Density, clusters: list[Cluster], n: int) -> Density:
    """Raise `min_size` past clumps that are tiny beside the main clusters; they are outliers."""
    sizes = np.sort([len(cluster.rows) for cluster in clusters])
    spare = min(0.05, sizes.sum() / n - _MIN_COVERAGE - 0.01)
    specks = (sizes.cumsum() <= spare * n) & (sizes <= min(sizes[-1] / 25, n / 50))
    if not specks.any():
        return rule
    return rule._replace(min_size=int(min(sizes[specks].max() + 1, sizes[~specks].min())))


def rule_for(space: Space, subspace: Subspace, structured: bool, settings: Settings) -> Density:
    """Leave out only the sparse tail, unless a smaller `eps` splits the rows into real groups."""
    rows = space.complete_rows(subspace)
    n = len(rows)
    min_pts = settings.min_pts or 3 + n // 4000
    min_size = settings.min_size or max(min_pts, 5, n // (100 if settings.as_peers else 500))
    if settings.eps or n < 2:
        return Density(settings.eps or 1.0, min_pts, min_size)
    reaches = _reaches(space, subspace, rows, min_pts)

    def rule_at(share: float, factor: float = 1.0) -> Density:
        eps = reaches[int(share * (len(reaches) - 1))] * factor
        return Density(float(f"{eps:.3g}"), min_pts, min_size)

    def readable(rule: Density) -> tuple[Density, list[Cluster]]:
        """With `min_size` raised to leave few clusters; none, if those cover too few rows."""
        clusters = clusters_in(space, subspace, rule, rows)
        if len(clusters) > _MAX_CLUSTERS and not settings.min_size:
            size = sorted(len(cluster.rows) for cluster in clusters)[-_MAX_CLUSTERS - 1] + 1
            rule, clusters = (
                rule._replace(min_size=size),
                [c for c in clusters if len(c.rows) >= size],
            )
        enough = covered(clusters, len(space.weights)).sum() >= _MIN_COVERAGE * n
        return rule, clusters if enough else []

    if not structured and not space.categorical[list(subspace)].any():
        return rule_at(0.98)
    shares = _DENSE_SHARES if structured and not settings.as_peers else (0.98,)
    rules = list(dict.fromkeys(map(rule_at, shares)))
    best, found, evenness = rules[0], [], -1.0  # type: ignore[var-annotated]
    for rule, clusters in tasks.each(readable, rules, alone=n < 1000):
        if clusters and _evenness(clusters, n) > evenness * 1.02 + 0.02:
            best, found, evenness = rule, clusters, _evenness(clusters, n)
    for step in range(1, 16):  # the rows lie on small islands; join them up
        if found:
            break
        best, found = readable(rule_at(shares[0], 1.4**step))
    return (
        _without_specks(best, found, n)
        if found and not (settings.min_size or settings.as_peers)
        else best
    )
