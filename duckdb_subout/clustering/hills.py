"""Dividing the rows of one subspace into hills of density, and the noise between them."""

import numpy as np

from ..features.dependence import Subspace
from ..features.sampling import fractions
from ..kernels.hills import valley
from ..kernels.simd import LANES
from .chance import ERROR_RATE, PROBES
from .clusters import Group, block
from .nearest import filled, nearest
from .survey import Survey, divided
from .valleys import joined

VOTES = 3  # seeds that must agree on a subspace, and on a hill in it; fewer do so by chance
_MANY_VOTES = 16  # earn a search of all rows; fewer only where a glance shows noise around them
_NEIGHBOURS = 12  # through which hills touch; with fewer, chance gaps part the rows on a line
_NOISE_SPAN = 6.5  # quartile deviations, or four sigma: all the radii that even noise has
_CUTS = 12  # that are tried between two layers
_GLANCE = 512  # rows that show whether there is noise, at a fraction of the cost of all
_STREWN = 0.1  # of the rows: no cloud has so many as thin as it is anywhere, but in two columns
_TINY = 1e-9


def _axes(points: np.ndarray) -> np.ndarray:
    """Up to LANES principal axes. The rest mostly hold noise, and would cost time."""
    if len(points) <= LANES:
        return np.eye(len(points))
    return np.linalg.eigh(points @ points.T)[1][:, -LANES:].T


def _neighbours(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, distances = nearest(points, points, _NEIGHBOURS + 1)
    return rows[:, 1:], np.maximum(distances[:, 1:], _TINY)


def _thinnest(radii: np.ndarray, cuts: np.ndarray, tries: int) -> np.ndarray | None:
    """Flags for the `radii` above the one of some rising `cuts` near which the fewest lie, if that
    is a valley. A cloud thins out without one."""
    counts = np.searchsorted(np.sort(radii), cuts)
    is_loose = radii > cuts[(counts[2:] - counts[:-2]).argmin() + 1]
    dense, loose = radii[~is_loose], radii[is_loose]
    if min(len(dense), len(loose)) > _NEIGHBOURS:
        both = np.append(dense, loose)
        if valley(both, len(dense), both, 0.0) >= np.log(tries / ERROR_RATE):
            return is_loose
    return None


class _Layout:
    """`points[column, row]` on their axes, and their neighbours."""

    def __init__(self, points: np.ndarray) -> None:
        points = points - points.mean(axis=1, keepdims=True)
        axes, low = _axes(points), points.min(axis=1, keepdims=True)
        draws = fractions(np.arange(PROBES, dtype=np.uint64), range(len(points)))
        self.points, anywhere = axes @ points, low + np.ptp(points, axis=1, keepdims=True) * draws
        self.near, self.distances = _neighbours(self.points)
        self.radii = np.log(self.distances.mean(axis=1))
        around = nearest(axes @ anywhere, self.points, _NEIGHBOURS)[1].mean(axis=1)
        self.anywhere = np.log(np.sort(around)[np.arange(1, 4) * PROBES // 4] + _TINY)  # quartiles

    def strewn(self) -> np.ndarray | None:
        """Flags for noise between the hills: a layer of rows as thin as it is anywhere."""
        low, middle, high = self.anywhere
        cuts = middle - (high - middle) * np.linspace(_NOISE_SPAN, 1, _CUTS)
        found = _thinnest(self.radii, cuts, len(self.radii))
        return found if found is not None and np.median(self.radii[found]) >= low else None

    def looser(self, seeds: np.ndarray) -> np.ndarray | None:
        """Flags for the layers of rows that lie thinner than these, which are known to gather."""
        own, middle = np.median(self.radii[seeds]), self.anywhere[1]
        return _thinnest(self.radii, np.linspace(own, middle, _CUTS), 1) if own < middle else None

    def hills(self, is_noise: np.ndarray | None, min_size: int, searches: int) -> list[np.ndarray]:
        """The rows of each, in one of so many `searches`."""
        rows, points, around = np.arange(len(self.radii)), self.points, (self.near, self.distances)
        if is_noise is not None:
            rows, points = rows[~is_noise], points[:, ~is_noise]
            around = _neighbours(points)
        hill = joined(points, *around, min_size, searches)
        order = np.argsort(hill, kind="stable")
        return np.split(rows[order], np.flatnonzero(np.diff(hill[order])) + 1)


def _judged(survey: Survey, numbers: list[int]) -> np.ndarray:
    """Flags for the rows that have most of some numbers."""
    return 2 * survey.is_blank[numbers].sum(axis=0) < max(len(numbers), 1)


def _numbers(survey: Survey, numbers: list[int], rows: np.ndarray) -> np.ndarray:
    points = block(survey.points, numbers, rows)
    return filled(points[~np.isnan(points).all(axis=1)])


def all_in(survey: Survey, subspace: Subspace, min_size: int, subspaces: int) -> list[Group]:
    """The hills of one of so many `subspaces`. A hill has one value of each category."""
    numbers, found = [j for j in subspace if not survey.categorical[j]], []
    cells = np.where(_judged(survey, numbers), 0, -1)
    for j in subspace:
        if survey.categorical[j]:
            cells = divided(cells, survey.plain[j])
    large = np.flatnonzero(np.bincount(cells + 1)[1:] >= min_size)
    for cell in large.tolist():
        rows = np.flatnonzero(cells == cell)
        if len(rows) < 2 * min_size or not len(points := _numbers(survey, numbers, rows)):
            found.append(rows)
        else:
            layout, searches = _Layout(points), subspaces * len(large)
            found += [rows[own] for own in layout.hills(layout.strewn(), min_size, searches)]
    return [Group(subspace, rows) for rows in found if len(rows) >= min_size]


def around(survey: Survey, seeds: Group, min_size: int, subspaces: int) -> list[Group]:
    """The hills of a subspace of numbers that hold some seeds, if they stand out from the rest."""
    numbers = list(seeds.subspace)
    rows = np.flatnonzero(_judged(survey, numbers))
    places = np.flatnonzero(np.isin(rows, seeds.rows))
    if len(places) < VOTES or len(rows) < 2 * min_size:
        return []
    if len(places) < _MANY_VOTES:
        glance = _Layout(_numbers(survey, numbers, rows[:_GLANCE]))
        if np.quantile(glance.radii, 1 - _STREWN) < glance.anywhere[0]:
            return []
    layout = _Layout(_numbers(survey, numbers, rows))
    if (is_noise := layout.looser(places)) is None:
        return []
    found = layout.hills(is_noise, min_size, subspaces)
    found = [own for own in found if len(own) >= min_size and np.isin(places, own).sum() >= VOTES]
    return [Group(seeds.subspace, rows[own]) for own in found]
