"""The operations of `simd` in NumPy: what each means, and what runs under NUMBA_DISABLE_JIT."""

from typing import Any

import numpy as np

LANES = 16
_BITS = 1 << np.arange(LANES, dtype=np.int64)


def _lanes_of(array: np.ndarray, index: tuple) -> np.ndarray:
    return array[tuple(map(int, index[:-1]))][int(index[-1]) :][:LANES]


def _like(vector: np.ndarray, other: Any) -> np.ndarray:
    return np.asarray(other).astype(vector.dtype)


def load(array: np.ndarray, index: tuple) -> np.ndarray:
    """The 16 values from `array[index]` on, along the last axis."""
    return _lanes_of(array, index).copy()


def store(array: np.ndarray, index: tuple, vector: np.ndarray) -> None:
    _lanes_of(array, index)[:] = vector


def splat(value: Any) -> np.ndarray:
    return np.full(LANES, value)


def smaller(a: np.ndarray, b: Any) -> np.ndarray:
    """The minimum; `b` where `a` is NaN."""
    return np.where(a < _like(a, b), a, _like(a, b))


def larger(a: np.ndarray, b: Any) -> np.ndarray:
    """The maximum; `b` where `a` is NaN."""
    return np.where(a > _like(a, b), a, _like(a, b))


def fused(a: np.ndarray, b: Any, c: Any) -> np.ndarray:
    """`a * b + c`, perhaps rounded only once."""
    return _like(a, a.astype(float) * _like(a, b) + _like(a, c))


def absolute(a: np.ndarray) -> np.ndarray:
    return np.abs(a)


def sum_of(a: np.ndarray) -> Any:
    """Of the lanes, by halves."""
    return sum_of(np.add(*np.split(a, 2))) if len(a) > 1 else a[0]


def at_most(a: np.ndarray, b: Any) -> Any:
    """The set of lanes where `a <= b`."""
    return (a <= _like(a, b)) @ _BITS


def replace(vector: np.ndarray, lanes: Any, other: Any) -> np.ndarray:
    """`vector`, with `other` in the given lanes."""
    return np.where(lanes & _BITS, _like(vector, other), vector)


def count_bits(bits: Any) -> Any:
    return np.int64((int(bits) % 2**64).bit_count())


def first_bit(bits: Any) -> Any:
    return np.int64((int(bits) & -int(bits)).bit_length() - 1)
