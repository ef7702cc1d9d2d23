"""Guided search for a table made of compact groups that each stand apart in some columns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..features.dependence import MIN_ROWS, chance_level, dependence
from ..features.sampling import padded
from ..kernels.compact_groups import grow
from ..runtime import tasks
from .clusters import Cluster, Density, Settings, Space, Subspace, clusters_in, covered
from .regions import with_incomplete

_SEEDS = 128


class Candidate(NamedTuple):
    """A compact group of rows, more than chance would put together."""

    subspace: Subspace
    flags: np.ndarray


def _overlap(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.count_nonzero(a & b) / np.count_nonzero(a | b))


def _grow(points: np.ndarray, settings: Settings) -> list[Candidate]:
    width, n = points.shape
    block, threshold, min_rows = padded(points), np.log(width * n) + 4, max(12, n // 200)

    def from_seeds(seeds: np.ndarray) -> list[Candidate]:
        members = np.zeros((len(seeds), block.shape[1] // 64), np.int64)
        subspaces = np.zeros((len(seeds), width), bool)
        grow(block, n, seeds, threshold, min_rows, members, subspaces)
        flags = np.unpackbits(members.view(np.uint8), axis=1, count=n, bitorder="little").view(bool)
        grown = np.flatnonzero(subspaces.sum(axis=1) >= max(2, settings.min_dims))
        return [Candidate(tuple(np.flatnonzero(subspaces[s]).tolist()), flags[s]) for s in grown]

    distinct: dict[Subspace, list[np.ndarray]] = {}
    free, count = np.ones(n, bool), min(_SEEDS, n // 8)
    for start in (0, count):  # the second round looks where the first found nothing
        seeds = start + np.flatnonzero(free[start:])[:count]
        parts = tasks.each(from_seeds, [seeds[k : k + 32] for k in range(0, len(seeds), 32)])
        for candidate in sorted((b for part in parts for b in part), key=lambda b: -b.flags.sum()):
            subspace = candidate.subspace
            if len(subspace) > (settings.max_dims or width):
                spread = points[list(subspace)][:, candidate.flags].std(axis=1)
                tightest = np.argsort(spread, kind="stable")[: settings.max_dims]
                subspace = tuple(sorted(subspace[j] for j in tightest))
            known = distinct.setdefault(subspace, [])
            if not any(
                (flags & candidate.flags).sum() > 0.5 * candidate.flags.sum() for flags in known
            ):
                known.append(candidate.flags)
                free &= ~candidate.flags
    kept: list[Candidate] = []
    for subspace in sorted(distinct, key=len, reverse=True):
        wider = [candidate.flags for candidate in kept if set(candidate.subspace) > set(subspace)]
        above = np.logical_or.reduce([np.zeros(n, bool), *wider])
        kept += [Candidate(subspace, own) for own in distinct[subspace] if above[own].mean() < 0.7]
    return [candidate for candidate in kept if not _is_intersection(candidate, kept)]


def _is_intersection(candidate: Candidate, others: list[Candidate]) -> bool:
    """Whether it is only where two larger candidates meet, which says nothing that they do not."""
    columns = set(candidate.subspace)
    around = [
        set(other.subspace)
        for other in others
        if set(other.subspace) < columns and other.flags[candidate.flags].mean() >= 0.8
    ]
    return columns == set().union(*around)


def rule_for(space: Space, candidates: list[Candidate]) -> Density:
    """An `eps` that spans the widest candidate, and a `min_pts` that the smallest still reaches."""
    radii = [np.sqrt(space.points[list(s)][:, flags].var(axis=1).sum()) for s, flags in candidates]
    sizes = np.array([candidate.flags.sum() for candidate in candidates])
    usual = np.median(np.repeat(radii, sizes))
    eps = 1.5 * max(radius for radius in radii if radius <= 2.5 * usual)
    smallest = max(sizes.min(), np.median(np.repeat(sizes, sizes)) / 4)
    return Density(max(eps, 1e-3), max(4, int(0.3 * smallest)), max(4, int(0.5 * smallest)))


def clusters_at(
    space: Space, candidates: list[Candidate], rule: Density
) -> list[tuple[Cluster, float]]:
    """The clusters that hold most of a candidate, each with how well it matches one."""

    def visit(subspace: Subspace) -> list[tuple[Cluster, float]]:
        matches = []
        for cluster in clusters_in(space, subspace, rule):
            flags = covered([cluster], len(space.weights))
            own = [candidate.flags for candidate in candidates if candidate.subspace == subspace]
            if any(b[cluster.rows].sum() >= 0.5 * min(b.sum(), len(cluster.rows)) for b in own):
                matches.append((cluster, max(_overlap(flags, b) for b in own)))
        return matches

    subspaces = list(dict.fromkeys(candidate.subspace for candidate in candidates))
    return [match for matches in tasks.each(visit, subspaces) for match in matches]


def _stands_apart(space: Space, candidate: Candidate) -> bool:
    """Whether the candidate is a cluster of its own at the density that suits it best."""
    rule, points = rule_for(space, [candidate]), space.points[list(candidate.subspace)]
    ties = not points[:, candidate.flags].var(axis=1).sum() > 1e-4
    if ties and not space.categorical[list(candidate.subspace)].any():
        return False  # rows that share a few zeros are not alike for that
    offsets = points - points[:, candidate.flags].mean(axis=1, keepdims=True)
    nearby = np.flatnonzero(np.einsum("ij,ij->j", offsets, offsets) <= (4 * rule.eps) ** 2)
    clusters = clusters_in(space, candidate.subspace, rule, nearby)
    return any(
        _overlap(covered([c], len(candidate.flags)), candidate.flags) >= 0.7 for c in clusters
    )


def _are_rivals(candidates: list[Candidate], width: int) -> bool:
    """Whether they are many readings of the same values, as ties in sparse columns give."""
    claims = np.zeros((width, len(candidates[0].flags)), np.int16)
    for candidate in candidates:
        claims[list(candidate.subspace)] += candidate.flags
    return bool(claims.sum() > 1.4 * np.count_nonzero(claims))


def find(usual: Space, settings: Settings) -> list[Candidate]:
    """The candidates that are clusters too, if they leave only few rows or noise. Else none."""
    width, n = usual.points.shape
    if n < MIN_ROWS:
        return []
    found = _grow(usual.points, settings)
    apart = tasks.each(lambda candidate: _stands_apart(usual, candidate), found)
    candidates = [candidate for candidate, holds in zip(found, apart, strict=True) if holds]
    if not candidates or _are_rivals(candidates, width):
        return []
    rule = rule_for(usual, candidates)
    clusters = [
        with_incomplete(cluster, usual, rule.eps, settings.min_dims)
        for cluster, overlap in clusters_at(usual, candidates, rule)
        if overlap
        >= 0.3  # two or three candidates that touch at the shared eps still make a cluster
    ]
    candidates = [
        candidate
        for candidate in candidates
        if any(
            c.subspace == candidate.subspace and candidate.flags[c.rows].mean() > 0.25
            for c in clusters
        )
    ]
    rest = usual.points[:, ~covered(clusters, n)]
    if rest.shape[1] <= 0.12 * n:
        return candidates
    telling = rest.shape[1] >= 200 or rest.shape[1] <= 0.22 * n
    noise = telling and dependence(rest, usual.categorical).max() < chance_level(width) + 2
    return candidates if noise else []
