"""Guided search: choosing the subspaces worth a visit, and the parameters to visit them with.

A table is read in one of two ways. If it consists of compact groups that each stand apart in some
of the columns, perhaps amid pure noise, those subspaces are searched. Otherwise its columns vary
together, and the one subspace of all that do is searched. The reading does not depend on the
parameters that the user gave, so passing back the chosen ones repeats a run.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..kernels.blobs import grow
from ..kernels.dependence import squared_distances
from . import tasks
from .clusters import Cluster, Density, Settings, Space, Subspace, clusters_in, without_redundant
from .dependence import chance_level, dependence
from .sampling import padded

MIN_COVERAGE = 0.8
_SEEDS = 128
_PROBES = 512
_MIN_ROWS_FOR_GROUPS = 150


class Blob(NamedTuple):
    """A compact group of rows, more than chance would put together."""

    subspace: Subspace
    flags: np.ndarray


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.count_nonzero(a & b) / np.count_nonzero(a | b))


def _blobs(points: np.ndarray, settings: Settings) -> list[Blob]:
    width, n = points.shape
    block, threshold, min_rows = padded(points, 64), np.log(width * n) + 4, max(12, n // 200)

    def from_seeds(seeds: np.ndarray) -> list[Blob]:
        members = np.zeros((len(seeds), block.shape[1] // 64), np.int64)
        subspaces = np.zeros((len(seeds), width), bool)
        grow(block, n, seeds, threshold, min_rows, members, subspaces)
        flags = np.unpackbits(members.view(np.uint8), axis=1, count=n, bitorder="little").view(bool)
        grown = np.flatnonzero(subspaces.sum(axis=1) >= max(2, settings.min_dims))
        return [Blob(tuple(np.flatnonzero(subspaces[s]).tolist()), flags[s]) for s in grown]

    distinct: dict[Subspace, list[np.ndarray]] = {}
    free, count = np.ones(n, bool), min(_SEEDS, n // 8)
    for start in (0, count):  # the second round looks where the first found nothing
        seeds = start + np.flatnonzero(free[start:])[:count]
        parts = tasks.each(from_seeds, [seeds[k : k + 32] for k in range(0, len(seeds), 32)])
        for blob in sorted((b for part in parts for b in part), key=lambda b: -b.flags.sum()):
            subspace = blob.subspace
            if len(subspace) > (settings.max_dims or width):
                spread = points[list(subspace)][:, blob.flags].std(axis=1)
                tightest = np.argsort(spread, kind="stable")[: settings.max_dims]
                subspace = tuple(sorted(subspace[j] for j in tightest))
            known = distinct.setdefault(subspace, [])
            if not any((flags & blob.flags).sum() > 0.5 * blob.flags.sum() for flags in known):
                known.append(blob.flags)
                free &= ~blob.flags
    found = [
        Cluster(subspace, np.flatnonzero(flags), flags)
        for subspace, known in distinct.items()
        for flags in known
    ]
    return [Blob(c.subspace, c.dense) for c in without_redundant(found, np.ones(n), 0.6)]


def _rule_for_blobs(space: Space, blobs: list[Blob]) -> Density:
    """An `eps` that spans the widest blob, and a `min_pts` that the smallest still reaches."""
    radii = [np.sqrt(space.points[list(s)][:, flags].var(axis=1).sum()) for s, flags in blobs]
    sizes = np.array([blob.flags.sum() for blob in blobs])
    usual = np.median(np.repeat(radii, sizes))
    eps = 1.5 * max(radius for radius in radii if radius <= 2.5 * usual)
    smallest = max(sizes.min(), np.median(sizes) / 4)
    return Density(max(eps, 1e-3), max(4, int(0.3 * smallest)), max(4, int(0.5 * smallest)))


def _clusters_at(space: Space, blobs: list[Blob], rule: Density) -> list[tuple[Cluster, float]]:
    """The clusters that hold most of a blob, each with how well it matches one."""

    def visit(subspace: Subspace) -> list[tuple[Cluster, float]]:
        matches = []
        for cluster in clusters_in(space, subspace, rule)[0]:
            flags = np.zeros(len(space.weights), bool)
            flags[cluster.rows] = True
            own = [blob.flags for blob in blobs if blob.subspace == subspace]
            if any(b[cluster.rows].sum() >= 0.5 * min(b.sum(), len(cluster.rows)) for b in own):
                matches.append((cluster, max(_overlap(flags, b) for b in own)))
        return matches

    subspaces = list(dict.fromkeys(blob.subspace for blob in blobs))
    return [match for matches in tasks.each(visit, subspaces) for match in matches]


def _covered(clusters: list[Cluster], n: int) -> np.ndarray:
    flags = np.zeros(n, bool)
    for cluster in clusters:
        flags[cluster.rows] = True
    return flags


def _separate_blobs(usual: Space, settings: Settings) -> list[Blob]:
    """The blobs that are clusters too, if they explain the table; otherwise none."""
    n = len(usual.weights)
    blobs = _blobs(usual.points, settings) if n >= _MIN_ROWS_FOR_GROUPS else []
    if not blobs:
        return []
    matches = _clusters_at(usual, blobs, _rule_for_blobs(usual, blobs))
    apart = [cluster for cluster, overlap in matches if overlap >= 0.7]
    blobs = [
        blob
        for blob in blobs
        if any(c.subspace == blob.subspace and blob.flags[c.rows].mean() > 0.5 for c in apart)
    ]
    rest = usual.points[:, ~_covered(apart, n)]
    if rest.shape[1] <= 0.05 * n:
        return blobs
    noise = dependence(rest, usual.categorical).max() < chance_level(len(rest)) + 2
    return blobs if noise and 2 * len(apart) > len(matches) else []


def _shared_subspace(space: Space, scores: np.ndarray, settings: Settings) -> tuple[Subspace, bool]:
    """The columns that vary together, less those that would leave few rows comparable."""
    width, n = space.points.shape
    strength = scores.max(axis=1)
    related = strength >= chance_level(width)
    structured = bool(related.sum() >= 2)
    order = np.argsort(-strength, kind="stable").tolist()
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


def _rule_for_subspace(
    space: Space, subspace: Subspace, structured: bool, settings: Settings
) -> Density:
    """Leave out only the sparse tail, unless a smaller `eps` splits the rows into real groups."""
    rows = space.complete_rows(subspace)
    n, columns = len(rows), list(subspace)
    min_pts = settings.min_pts or 4 + n // 2000
    min_size = settings.min_size or max(min_pts, 5, n // 150)
    if n < 2:
        return Density(settings.eps or 1.0, min_pts, min_size)
    if settings.eps:
        return Density(settings.eps, min_pts, min_size)
    points = space.points[columns][:, rows]
    unit = max(float(np.median(np.abs(points - points[:, :1]).max(axis=0))), 1e-9)
    points = np.where(space.categorical[columns, None], points * 1e6, points / unit)
    block = padded((points - points[:, :1]).clip(-1e15, 1e15))
    distances = squared_distances(np.ascontiguousarray(block[:, : min(n, _PROBES)]), block)[:, :n]
    k = min(min_pts, n) - 1
    reach = np.sort(np.sqrt(np.partition(distances, k, axis=1)[:, k]))
    reach = reach[reach < 1e5].astype(float) * unit
    if len(reach) == 0:
        return Density(unit, min_pts, min_size)

    def rule_at(share: float) -> Density:
        eps = max(reach[int(share * (len(reach) - 1))], 0.02 * unit)
        return Density(float(f"{eps * 1.005:.3g}"), min_pts, min_size)

    shares = (0.93, 0.85, 0.78, 0.72, 0.66, 0.6, 0.54) if structured else (0.96,)
    rules = list(dict.fromkeys(map(rule_at, shares)))
    if not structured:
        return rules[0]
    best, best_evenness = rules[0], -1.0
    for rule in rules:
        clusters = clusters_in(space, subspace, rule, rows)[0]
        if _covered(clusters, len(space.weights)).sum() < MIN_COVERAGE * n:
            break
        if (evenness := _evenness(clusters, n)) > best_evenness + 0.05:
            best, best_evenness = rule, evenness
    while best_evenness < 0 and not settings.min_size:  # small islands: join them up
        clusters = clusters_in(space, subspace, best, rows)[0]
        if _covered(clusters, len(space.weights)).sum() >= MIN_COVERAGE * n or best.eps > 8 * unit:
            break
        best = best._replace(eps=float(f"{best.eps * 1.4:.3g}"))
    return best


def search(
    space: Space, usual: Space, scores: np.ndarray, settings: Settings
) -> tuple[list[Cluster], Density]:
    """Clusters of a sample, given in the run's scale and as `usual` in the automatic one.

    `scores` is the dependence of its columns. Counts in `settings` refer to the sample.
    """
    blobs = _separate_blobs(usual, settings)
    if not blobs:
        subspace, structured = _shared_subspace(usual, scores, settings)
        rule = _rule_for_subspace(space, subspace, structured, settings)
        return clusters_in(space, subspace, rule)[0], rule
    chosen = _rule_for_blobs(space, blobs)
    if settings.min_pts and not settings.min_size:
        settings = replace(settings, min_size=max(chosen.min_size, settings.min_pts))
    rule = Density(
        settings.eps or float(f"{chosen.eps:.3g}"),
        settings.min_pts or chosen.min_pts,
        settings.min_size or chosen.min_size,
    )
    found = [cluster for cluster, _ in _clusters_at(space, blobs, rule)]
    if not settings.keep_redundant:
        found = without_redundant(found, space.weights, settings.redundancy)
    return found, rule
