"""A sample of a load's distinct rows that does not depend on how the load was cut or ordered.

It keeps those with the lowest hashes, each with the number of its copies.
"""

from typing import NamedTuple

import numpy as np

SIZE = 8192
_ERRORS = 4 / SIZE**0.5  # four standard errors of the number of distinct rows


class Sketch(NamedTuple):
    hashes: np.ndarray  # rising
    counts: np.ndarray
    values: np.ndarray  # [feature, row]

    @staticmethod
    def of(hashes: np.ndarray, values: np.ndarray, counts: np.ndarray | None = None) -> Sketch:
        ordered = np.sort(hashes)
        lowest = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])[:SIZE]
        rows = np.flatnonzero(hashes <= lowest.max(initial=0))
        places, examples = np.searchsorted(lowest, hashes[rows]), np.empty(len(lowest), int)
        examples[places] = rows
        copies = np.bincount(places, None if counts is None else counts[rows])
        return Sketch(lowest, copies.astype(np.int64), values.take(examples, axis=1))

    def merged(self, other: Sketch) -> Sketch:
        hashes, counts, values = map(np.hstack, zip(self, other, strict=True))
        return Sketch.of(hashes, values, counts)

    @property
    def fraction(self) -> float:
        """Of the distinct rows that it has."""
        return float(self.hashes[-1]) / 2**64 if len(self.hashes) == SIZE else 1.0

    def repeated(self, rows: int) -> float:
        """The share of all `rows` that are copies of an earlier one.

        Copies of many rows show in the sample; many copies of one row, in how few are distinct.
        """
        distinct = len(self.hashes) / self.fraction * (1 + _ERRORS)
        return max(1 - len(self.hashes) / max(int(self.counts.sum()), 1), 1 - distinct / rows)
