"""Rows with the same values get the same verdict, so only the first of them is judged.

Tables of categories, counts and flags often have far fewer distinct rows than rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features.sampling import SAMPLE_ROWS, exact_hashes
from ..runtime import tasks
from .keys import numbered, sizes_of

Rows = np.ndarray | slice
_GLANCE = 2 * SAMPLE_ROWS  # rows that show whether to look for copies; fewer cost little to judge
_SEEN = 0.01  # of those are copies, if a table has no more than 400,000 equally common rows
_WORTH = 0.25  # of all rows, from which on copies save more than it costs to hand out verdicts


def rows_of(values: np.ndarray, rows: Rows) -> np.ndarray:
    return values[:, rows] if isinstance(rows, slice) else values.take(rows, axis=1)


@dataclass(frozen=True)
class Copies:
    """Of the rows of a matrix. Where few are copies, each row stands for itself."""

    values: np.ndarray  # [feature, distinct row]
    firsts: Rows = slice(None)  # the row that stands for each; they rise
    numbers: Rows = slice(None)  # each row's place among those

    @cached_property
    def weights(self) -> np.ndarray | None:
        """The rows that each stands for."""
        return None if isinstance(self.numbers, slice) else sizes_of(self.numbers).astype(float)

    def among(self, rows: Rows) -> Rows:
        """The first rows, as places in the table whose `rows` the matrix holds."""
        if isinstance(rows, slice):
            return self.firsts
        return rows[self.firsts]

    def spread(self, places: np.ndarray) -> tuple[np.ndarray, Rows]:
        """For entries that belong to distinct rows: each row that one holds for, and which it is.

        A row keeps its entries in their order.
        """
        if isinstance(self.numbers, slice):
            return places, slice(None)
        counts = np.bincount(places, minlength=self.values.shape[1])
        rows = np.flatnonzero((counts > 0)[self.numbers])
        ends, counts = counts.cumsum()[self.numbers[rows]], counts[self.numbers[rows]]
        entries = np.arange(counts.sum()) + np.repeat(ends - counts.cumsum(), counts)
        return np.repeat(rows, counts), np.argsort(places, kind="stable")[entries]


def _numbered(values: np.ndarray, are_apart: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    hashes = exact_hashes(values)
    if are_apart is not None:
        hashes[are_apart] = exact_hashes(np.flatnonzero(are_apart)[None] + 0.5)
    return numbered(hashes)


def find_copies(values: np.ndarray, are_apart: np.ndarray | None = None) -> Copies:
    """In `values[feature, row]`. Rows that `are_apart` differ in ways that those do not show."""
    n, none = values.shape[1], Copies(values)
    if n < _GLANCE or not len(values):
        return none
    if len(_numbered(values[:, :_GLANCE], None)[1]) > (1 - _SEEN) * _GLANCE:
        return none
    numbers, firsts = _numbered(values, are_apart)
    if len(firsts) > (1 - _WORTH) * n:
        return none
    numbers, distinct = numbers.astype(np.intp), values.take(firsts, axis=1)

    def is_copied(span: tuple[int, int]) -> bool:  # two rows may share a hash by chance
        own, copied = values[:, slice(*span)], distinct.take(numbers[slice(*span)], axis=1)
        return bool(((own == copied) | ((own != own) & (copied != copied))).all())

    is_right = all(tasks.each(is_copied, tasks.chunks(n, len(values))))
    return Copies(distinct, firsts.astype(np.intp), numbers) if is_right else none
