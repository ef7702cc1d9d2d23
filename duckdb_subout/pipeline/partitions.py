"""Splitting a table's rows into the groups that are mined on their own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..features import keys
from ..features.columns import Column

NO_PEERS = -1
_THREADED_ROWS = 300  # smaller groups spend their time in Python, where threads get in the way
GroupKey = tuple[keys.Key, int]  # a partition, and a peer group or NO_PEERS


class Group(NamedTuple):
    rows: np.ndarray | None  # None for all of them
    judged: np.ndarray | None = None  # the rows that it gives a verdict on, if not the same

    @property
    def answers_for(self) -> np.ndarray | None:
        """The rows that it gives a verdict on, or None for all of them."""
        return self.rows if self.judged is None else self.judged

    def of(self, values: np.ndarray) -> np.ndarray:
        return values if self.rows is None else values.take(self.rows, axis=-1)

    def placed(self, rows: np.ndarray) -> np.ndarray:
        """Positions in the table of some of the group's rows."""
        return rows if self.rows is None else self.rows[rows]


def has_giant(sizes: Sequence[int]) -> bool:
    """Whether one of some groups is so large that it should have all the threads."""
    return 2 * max(sizes, default=0) > sum(sizes)


def are_tiny(sizes: Sequence[int]) -> bool:
    """Whether some groups are too small to gain from running side by side."""
    return sum(sizes) < _THREADED_ROWS * len(sizes)


def split(codes: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions of each code from 0 to `count - 1`."""
    order = np.argsort(codes.astype(np.uint16) if count < 1 << 16 else codes, kind="stable")
    cuts = [0, *np.bincount(codes, minlength=count).cumsum().tolist()]
    return [order[cuts[code] : cuts[code + 1]] for code in range(count)]


def by_group(groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each group that some rows are in, and their places. Those in -1 are in none."""
    parts = split(groups + 1, int(groups.max(initial=0)) + 2)[1:]
    return ((group, places) for group, places in enumerate(parts) if len(places))


def partitions_of(columns: list[Column], n: int) -> keys.Groups:
    """Rows by the values of the partition columns, as they are spelt."""
    return keys.group(columns) if columns else keys.Groups(np.zeros(n, int), [()], np.zeros(1, int))


def arrange(
    partitions: keys.Groups, pairs: tuple[np.ndarray, np.ndarray] | None = None
) -> dict[GroupKey, np.ndarray]:
    """The rows of each group, given `pairs` of a row and a peer group that holds it."""
    if pairs is None:
        parts = split(partitions.codes, len(partitions.keys))
        return {(key, NO_PEERS): rows for key, rows in zip(partitions.keys, parts, strict=True)}
    rows, peers = pairs
    count = int(peers.max(initial=NO_PEERS)) + 2
    present, codes = np.unique(partitions.codes[rows] * count + peers + 1, return_inverse=True)
    return {
        (partitions.keys[code // count], code % count - 1): rows[places]
        for code, places in zip(present.tolist(), split(codes, len(present)), strict=True)
    }
