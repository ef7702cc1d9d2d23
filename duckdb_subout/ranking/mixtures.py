"""The outlier score: how sparse a row's surroundings are, in the subspace where that shows most.

The broad view measures the distance to the nearest of a few sampled rows over all columns, which
finds rows that are far from everything. Each joint view models a few dependent columns closely,
which finds rows whose values are common but never together. Distances are put on one scale, on
which 0 is a typical row, and a row's score is its highest.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..features.dependence import MIN_ROWS, Subspace, chance_level, dependent_subspaces
from ..features.sampling import shuffle
from ..kernels import mixtures as kernels
from ..runtime import tasks

_BROAD_MIXTURES, _BROAD_SIZE = 40, 12
_JOINT_MIXTURES, _JOINT_SIZE = 3, 16
_FIT_ROWS = 2048
_MISMATCH = 0.25  # squared distance between two ordinary categories
_USUAL_DEVIATION = 0.25
_CENTRAL_SHARE = 0.85

View = tuple[Subspace, np.ndarray]  # columns, and parts[mixture, component, :]


class Scores(NamedTuple):
    scores: np.ndarray
    named: np.ndarray  # [row, place]: columns in which the row stands out, then -1
    shares: np.ndarray  # [row, column]: of the distance


_NO_SCORES = Scores(
    np.empty(0, np.float32), np.empty((0, 0), np.int16), np.empty((0, 0), np.float32)
)


@dataclass(frozen=True)
class Mixtures:
    """The mixtures of some views, in the form that `kernels.mixtures` describes."""

    rarity: np.ndarray
    starts: np.ndarray
    layout: np.ndarray
    columns: np.ndarray
    parts: np.ndarray
    calibration: np.ndarray

    @staticmethod
    def of(members: list[View], rarity: np.ndarray, starts: np.ndarray) -> Mixtures:
        layout, start, base = [], 0, 0
        for subspace, parts in members:
            layout.append((start, len(subspace), *parts.shape[:2], base))
            start, base = start + len(subspace), base + parts.size
        columns = np.array([j for subspace, _ in members for j in subspace])
        flat = np.concatenate([parts.ravel() for _, parts in members])
        return Mixtures(
            rarity, starts, np.array(layout), columns, flat, np.zeros((len(members), 2))
        )

    def members(self) -> list[View]:
        """The reverse of `of`."""
        return [
            (
                tuple(self.columns[start : start + width].tolist()),
                self.parts[base:][: count * size * (2 * width + 1)].reshape(count, size, -1),
            )
            for start, width, count, size, base in self.layout.tolist()
        ]

    def _run(self, points: np.ndarray, distances: np.ndarray, outputs: Scores) -> None:
        model = self.rarity, self.starts, self.layout, self.columns, self.parts, self.calibration
        kernels.score_rows(np.ascontiguousarray(points), *model, distances, *outputs)

    def distances(self, points: np.ndarray) -> np.ndarray:
        found = np.empty((len(self.layout), points.shape[1]), np.float32)
        self._run(points, found, _NO_SCORES)
        return found

    def score(
        self, points: np.ndarray, detailed: bool = False, named: np.ndarray | None = None
    ) -> Scores:
        width, n = points.shape
        outputs = Scores(
            np.empty(n, np.float32),
            np.full((n, kernels.MAX_NAMED), -1, np.int16) if named is None else named,
            np.zeros((n, width), np.float32) if detailed else _NO_SCORES.shares,
        )
        self._run(points, np.empty((0, 0), np.float32), outputs)
        return outputs


def rarities(points: np.ndarray, categorical: np.ndarray, related: np.ndarray) -> list[np.ndarray]:
    """For each category, then for an unseen one: the squared distance to any other.

    A column that is not `related` to another says nothing of a row, unless its value is rare.
    """
    found = [np.empty(0, np.float32)] * len(points)
    for j in np.flatnonzero(categorical):
        counts = np.append(np.bincount(points[j, points[j] >= 0].astype(np.int64)), 0)
        surprise = np.log((counts.sum() + 1) / (counts + 0.5))
        entropy = (surprise * counts).sum() / max(counts.sum(), 1)
        excess = 1 + surprise if related[j] else np.maximum(1.2 * (surprise - entropy - 1), 0.01)
        found[j] = (_MISMATCH * excess / (1 + entropy)).astype(np.float32)
    return found


def flattened(rarity: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate(rarity), np.cumsum([0, *map(len, rarity)])


def components(
    rows: np.ndarray, categorical: np.ndarray, weights: np.ndarray | float
) -> np.ndarray:
    """Components that sit on `rows[column, ...]`. A missing value is taken from another row."""
    width = len(rows)
    flat = rows.reshape(width, -1) * np.where(categorical, kernels.CATEGORY_GAP, 1.0)[:, None]
    for j in np.flatnonzero(np.isnan(flat.sum(axis=1))):
        gaps = np.isnan(flat[j])
        flat[j, gaps] = np.resize(flat[j, ~gaps], gaps.sum())
    parts = np.zeros((flat.shape[1], 2 * width + 1), np.float32)
    parts[:, :width], parts[:, width:-1] = flat.T, weights
    return parts.reshape(*rows.shape[1:], -1)


def drawn(points: np.ndarray, mixtures: int, size: int) -> np.ndarray:
    """Rows for `mixtures` of `size`; a small table's rows are used several times."""
    return points[:, shuffle(mixtures * size).reshape(mixtures, size) % points.shape[1]]


def _broad(points: np.ndarray, categorical: np.ndarray, rarity: list[np.ndarray]) -> View:
    """Rows drawn from all but the most remote, so a clump of outliers cannot vouch for itself."""
    deviations = np.where(points == points, points.clip(-2, 3), 0.5).std(axis=1)
    weights = np.where(categorical, 1.0, (_USUAL_DEVIATION / np.maximum(deviations, 0.02)) ** 0.5)
    columns = tuple(range(len(points)))
    # Categories split a table into many small groups, all of them normal; a tiny one has no clumps.
    if categorical.any() or points.shape[1] < MIN_ROWS:
        size = _BROAD_SIZE * (2 if categorical.any() else 1)
        return columns, components(drawn(points, _BROAD_MIXTURES // 2, size), categorical, weights)
    rough = columns, components(drawn(points, 16, 8), categorical, weights)
    distances = Mixtures.of([rough], *flattened(rarity)).distances(points)[0]
    place = int(_CENTRAL_SHARE * len(distances))
    central = points[:, distances <= np.partition(distances, place)[place]]
    return columns, components(drawn(central, _BROAD_MIXTURES, _BROAD_SIZE), categorical, weights)


def fit(points: np.ndarray, categorical: np.ndarray, dependence: np.ndarray) -> Mixtures:
    """The views of a sample in the automatic scale, given the dependence of its columns."""
    width, n = points.shape
    related = (dependence.max(axis=1) >= chance_level(width) - 1) | (n < MIN_ROWS)
    rarity = rarities(points, categorical, related)

    def joint(subspace: Subspace) -> View:
        columns, size = list(subspace), min(_JOINT_SIZE, n // 200 * 4 + 4)
        own = np.ascontiguousarray(points[columns, :_FIT_ROWS])
        parts = components(drawn(own, _JOINT_MIXTURES, size), categorical[columns], 1.0)
        table = flattened([rarity[j] for j in columns])
        kernels.fit_mixtures(own, *table, parts.reshape(_JOINT_MIXTURES, -1), size)
        return subspace, parts

    broad = _broad(points, categorical, rarity)
    subspaces = dependent_subspaces(dependence, width // 2 + 4) if n >= MIN_ROWS else []
    members = [broad, *tasks.each(joint, subspaces)]
    fitted = Mixtures.of(members, *flattened(rarity))
    distances = np.sort(fitted.distances(points), axis=1)
    places = [int(share * (n - 1)) for share in (0.5, 0.9, 0.95, 0.99)]
    median, high, higher, highest = distances[:, places].T.astype(float)
    # A joint view is one of many, so it only speaks for rows past its 99th percentile. If outliers
    # reach down that far, the 95th says where it would be without them.
    tail = np.maximum(np.minimum(highest - median, 4 * (higher - median)), 0.5)
    typical, spread = median + tail, tail / 2
    typical[0], spread[0] = median[0], max(high[0] - median[0], 0.1 * median[0], 0.01 + 3 / n)
    fitted.calibration[:, 0], fitted.calibration[:, 1] = typical, 1 / spread
    return fitted
