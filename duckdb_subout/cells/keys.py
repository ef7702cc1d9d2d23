"""Keys: the values of a few columns, or the ranges that they fall in, and rows grouped by them."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..kernels.lookups import NO_KEYS, bin_numbers, count_keys, find_keys, mix_in, number_keys

_FEW = 1 << 15  # keys, whose table fits a core's cache; most columns have no more
_SPARSE = 1024  # keys that a small index has spare room for, so that a search seldom goes on


class KeyPart(NamedTuple):
    """A column's own values, or with `edges` the numbers of the ranges that start at them."""

    column: int
    edges: tuple[float, ...] = ()

    def of(self, values: np.ndarray) -> np.ndarray:
        own = values[self.column]
        return bin_numbers(own, np.array(self.edges)) if self.edges else own


def hashed(parts: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(mix_in, (np.ascontiguousarray(own, float) for own in parts), NO_KEYS)


def _slots(keys: int, room: int) -> np.ndarray:
    return np.full(1 << (room * keys).bit_length(), -1, np.int32)


def numbered(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the distinct keys, -1 for a blank; and each key's first row."""
    for keys in (min(_FEW, len(hashes)), len(hashes)):
        numbers, firsts = number_keys(hashes, _slots(keys, 2))
        if len(numbers) == len(hashes):
            break
    return numbers, firsts


def sizes_of(numbers: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The rows with each number from 0. Without weights, these may be a category's values."""
    if weights is None:
        return count_keys(
            np.ascontiguousarray(numbers, float if numbers.dtype == float else np.int32)
        )
    return np.bincount(numbers + 1, weights, minlength=1)[1:]


def grouped(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a key, ordered by it, and where each key's rows start and the last end."""
    starts = np.append(0, sizes_of(numbers).cumsum())
    narrow = numbers.astype(np.int16) if len(starts) < 1 << 15 else numbers  # sorts by radix
    order = np.argsort(narrow, kind="stable")
    return order[len(order) - starts[-1] :].astype(np.uint32), starts


class Index:
    """Finds keys among distinct ones."""

    def __init__(self, hashes: np.ndarray) -> None:
        self.hashes, self.slots = hashes, _slots(min(_SPARSE, 8 * len(hashes)) + len(hashes), 4)
        number_keys(hashes, self.slots)

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Their places, and -1 for one that is not there."""
        return find_keys(self.slots, self.hashes, hashes)
