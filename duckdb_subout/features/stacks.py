"""The rows of many small groups in one matrix, so that a step takes all of them at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.neighbours import TILE
from ..kernels.small_groups import tally


@dataclass(frozen=True)
class Stack:
    values: np.ndarray  # [feature, row], one group after another
    sizes: np.ndarray

    @cached_property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    @cached_property
    def group(self) -> np.ndarray:
        """Of each row."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @cached_property
    def depth(self) -> int:
        """Whole tiles that hold any of its groups."""
        return -(-int(self.sizes.max()) // TILE) * TILE

    @cached_property
    def is_row(self) -> np.ndarray:
        """By group and place."""
        return np.arange(self.depth) < self.sizes[:, None]

    @cached_property
    def _rows(self) -> np.ndarray:
        """By group and place; -1 for none."""
        return np.where(self.is_row, self.starts[:, None] + np.arange(self.depth), -1)

    def padded(self, values: np.ndarray, blank: float = np.nan) -> np.ndarray:
        """From `values[..., row]` to `[..., group, place]`."""
        found = np.empty((*values.shape[:-1], values.shape[-1] + 1), values.dtype)
        found[..., :-1], found[..., -1] = values, blank
        return found.take(self._rows, axis=-1)

    def flat(self, values: np.ndarray) -> np.ndarray:
        """From `values[column, row]` to a sample in which each group's columns are its own."""
        return self.padded(values).reshape(-1, self.depth)

    def counts(self, fitted: np.ndarray, values: np.ndarray, group: np.ndarray) -> np.ndarray:
        """For each of `values[column, row]`: [0] the `fitted` ones of its group that are lower,
        and [1] those that are equal."""
        own, asked = (np.ascontiguousarray(part, float) for part in (fitted, values))
        return tally(own, self.starts, self.sizes, asked, group.astype(np.int64))
