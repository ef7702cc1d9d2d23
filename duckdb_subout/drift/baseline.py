"""What a model shows of its fitted rows: a sample of each partition."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells.fitting import Kept
from ..cells.keys import sizes_of
from ..cells.placeholders import CONVENTIONAL
from ..errors import SuboutError
from ..features import sampling
from ..features.columns import CATEGORY, DAY, NUMBER
from ..features.feature import Feature, are_categories
from ..features.selection import free_text
from ..kernels.rows import HUGE
from ..options import resolve
from ..pipeline.model import Model
from ..pipeline.partitions import NO_PEERS
from ..pipeline.source import KEY
from ..ranking.kept import KeptRows

_LEVELS = np.linspace(0, 1, 201)  # so that no bin holds a share that could matter by itself
_LATE = 3650 * DAY
_DIGITS = 3  # of an edge, or of the column's usual range if that is less


def long_ago(feature: Feature) -> float:
    """A date further before the fitted ones than they span, which no late row would have."""
    assert feature.span is not None
    first, last = np.clip(feature.span, -HUGE, HUGE).tolist()
    return (first - max(last - first, _LATE)) // DAY * DAY


def _edges(feature: Feature, sample: np.ndarray) -> np.ndarray:
    """The values at which a load is counted: round quantiles, and the usual placeholders."""
    if feature.kind == CATEGORY:
        return np.arange(len(feature.labels) + 1.0)
    found = np.array([long_ago(feature)]) if feature.span else sample[np.isfinite(sample)]
    if len(found):
        found = np.quantile(found, _LEVELS, method="nearest")
    if len(found) and feature.kind == NUMBER:
        spread = np.ptp(found[2:-2]) or np.inf
        sizes = np.minimum(np.abs(found), spread).clip(1e-290)
        digits = (_DIGITS - 1 - np.floor(np.log10(sizes))).astype(int)
        found = np.array(list(map(round, found.tolist(), digits.tolist(), strict=True)))
    return np.unique(np.append(found, CONVENTIONAL.get(feature.kind, [])) + 0.0)


class Mix(NamedTuple):
    """The sampled rows of a load's partitions, weighted as the load has those."""

    values: np.ndarray
    groups: np.ndarray
    weights: np.ndarray  # which add up to 1
    is_whole: bool  # whether its shares are those of all fitted rows

    @property
    def rows(self) -> float:
        """As many as would tell as much with no weights (Kish)."""
        return float(1 / np.square(self.weights).sum())


@dataclass(frozen=True)
class Baseline:
    model: Model
    excluded: frozenset[str]  # columns and features

    @staticmethod
    def of(model: Model, exclude: list[str]) -> Baseline:
        names = [t.name for t in model.treatments] + [f.column for f in model.features]
        found = Baseline(model, frozenset(resolve(exclude, names, "exclude (of the model)")))
        if not found.judged:
            raise SuboutError("exclude leaves no column of the model to compare")
        return found

    @cached_property
    def judged(self) -> dict[int, Feature]:
        """By their place among the model's features."""
        features = enumerate(self.model.features)
        return {j: f for j, f in features if not (f.part or {f.name, f.column} & self.excluded)}

    @cached_property
    def compared(self) -> list[int]:
        """Those that make two rows the same, in an order that no name decides. Dates do not: a
        load has few of them."""
        places = np.array([j for j, feature in self.judged.items() if not feature.span], int)
        if not len(places):
            return []
        are_codes = are_categories(self.model.features)[places]
        some = self._sample[0][places, : sampling.SAMPLE_ROWS]
        return places[sampling.order_of(np.ascontiguousarray(some), are_codes).columns].tolist()

    @cached_property
    def key(self) -> list[str]:
        found = [t.name for t in self.model.treatments if t.why == KEY]
        return [] if self.excluded & {*found} else found

    @cached_property
    def others(self) -> list[str]:
        """Columns that are no features, and that a load must have all the same."""
        free = [name for name in free_text(self.model.treatments) if name not in self.excluded]
        return [*self.model.options["partition_by"], *free]

    def _rows_of(self, group: int) -> np.ndarray:
        ranking = self.model.groups[group].ranking
        if ranking is not None:
            return ranking.values if isinstance(ranking, KeptRows) else ranking.sample
        if isinstance(kept := self.model.cells and self.model.cells[group], Kept):
            return kept.values
        raise SuboutError("the model was fitted to too few rows to compare a load with")

    @cached_property
    def groups(self) -> list[int]:
        """Those that hold all rows of a partition, whatever their peers."""
        return np.flatnonzero(self.model.peer_groups == NO_PEERS).tolist()

    @cached_property
    def _sample(self) -> tuple[np.ndarray, np.ndarray]:
        parts = [self._rows_of(group) for group in self.groups]
        return np.hstack(parts), np.repeat(self.groups, [part.shape[1] for part in parts])

    @cached_property
    def edges(self) -> dict[int, np.ndarray]:
        return {j: _edges(feature, self._sample[0][j]) for j, feature in self.judged.items()}

    def mix(self, rows: np.ndarray) -> Mix:
        """For a load with so many `rows` in each group."""
        values, groups = self._sample
        sizes, is_used = np.bincount(groups, minlength=len(rows)), rows[groups] > 0
        is_whole = len(self.groups) == 1 and len(groups) == self.rows
        groups = groups[is_used]
        return Mix(values[:, is_used], groups, rows[groups] / sizes[groups] / rows.sum(), is_whole)

    @cached_property
    def rows(self) -> int:
        return sum(self.model.groups[group].rows for group in self.groups)

    def novelty(self, j: int, only_spellings: bool = False) -> tuple[float, float]:
        """The share of a category's values that would be new in a sound load, and the rows that
        show it. As Good and Turing found, it is the share of those that were seen once."""
        feature, counts = self.judged[j], np.zeros(len(self.judged[j].labels))
        assert self.model.cells is not None
        for rules in map(self.model.cells.__getitem__, self.groups):
            if isinstance(rules, Kept):
                sizes = sizes_of(rules.values[j])
                counts[: len(sizes)] += sizes
            else:
                codes, sizes = rules.profiles[j].counts
                counts[codes.astype(int)] += sizes
        respelt = sum(map(len, feature.categories)) - len(feature.categories)
        rows = max(float(counts.sum()), 1)
        return (respelt + (0 if only_spellings else np.count_nonzero(counts == 1))) / rows, rows
