"""The counts for the reasons of many small groups, each taken from the group's rows themselves."""

from dataclasses import dataclass

import numpy as np

from ..features import scaling
from ..features.columns import CATEGORY
from ..features.stacks import Stack
from ..ranking.small_groups import Shared, placeholder_rows
from .census import Facts
from .ranges import MOST, RARE, Fact, all_shown

_WHAT = "it", "that or less", "that or more"


@dataclass(frozen=True)
class StackCensus:
    shared: Shared
    stack: Stack
    counted: str  # what its rows are called
    values: np.ndarray  # of the table that it is asked about
    group: np.ndarray  # of each row of that, which `slots` turn into those of the stack
    slots: np.ndarray
    is_cheap = True

    def _facts(self, counts: np.ndarray, what: np.ndarray, group: np.ndarray) -> Facts:
        """A count of -1 is none."""
        shape = self.stack.depth + 2, len(_WHAT), self.stack.depth + 1
        keys = np.ravel_multi_index((counts.astype(int) + 1, what, self.stack.sizes[group]), shape)
        keys, places = np.unique(keys, return_inverse=True)
        facts = [
            (Fact(rows - 1, _WHAT[k]) if rows else None, f" of {size} {self.counted}")
            for rows, k, size in np.transpose(np.unravel_index(keys, shape)).tolist()
        ]
        return Facts.of(facts, places)

    def facts(self, j: int, rows: np.ndarray) -> Facts:
        stack, group = self.stack, self.slots[self.group[rows]]
        (lower,), (equal,) = stack.counts(stack.values[[j]], self.values[j, rows][None], group)
        known = np.add.reduceat(stack.values[j] == stack.values[j], stack.starts)[group]
        counts, what = equal, np.zeros(len(rows), int)
        if self.shared.features[j].kind != CATEGORY:
            counts = np.minimum(lower + equal, known - lower)
            what = np.where(counts < known - lower, 1, 2)
        return self._facts(np.where(counts <= np.maximum(RARE * known, 1), counts, -1), what, group)

    def placeholders(self, j: int, rows: np.ndarray) -> Facts:
        group, counts = self.slots[self.group[rows]], np.full(len(rows), -1)
        held = zip(self.shared.placeholders, placeholder_rows(self.shared, self.stack), strict=True)
        for (feature, value, *_), own in held:
            is_held = (feature == j) & (self.values[j, rows] == value) & (own[group] > 0)
            counts[is_held] = own[group[is_held]]
        return self._facts(counts, np.zeros(len(rows), int), group)

    def most(self, j: int, rows: np.ndarray) -> np.ndarray:
        own = self.stack.padded(self.stack.values[j])[self.slots[self.group[rows]]]
        low, _, high = scaling.usual_range(own, MOST)
        low, high = (
            np.array(all_shown(self.shared.features[j], end), object) for end in (low, high)
        )
        return np.where(low == high, low, low + " to " + high)

    def usual(self, j: int) -> float:
        raise LookupError("small groups have no segments")

    def voids(self, rows: np.ndarray, named: list[int]) -> np.ndarray:
        return np.full(len(rows), "", object)
