"""Checks on what is read from a model. Kernels do not check bounds, so reading does."""

from typing import Any

import numpy as np

from ..features.feature import Feature


def require(condition: Any) -> None:
    if not condition:
        raise ValueError("its arrays do not fit together")


def shaped(array: np.ndarray, *shape: int | None, kind: type = np.float64) -> np.ndarray:
    """A copy for the kernels. None stands for any length."""
    require(all(wanted in (None, own) for wanted, own in zip(shape, array.shape, strict=True)))
    return np.array(array, kind, order="C")


def place(value: Any, count: int) -> int:
    require(type(value) is int and 0 <= value < count)
    return value


def places(values: Any, count: int) -> np.ndarray:
    """Some indices below `count`, from a list or an array."""
    found = np.array(values, np.int64)
    require(found.ndim == 1 and len(found) and 0 <= found.min() <= found.max() < count)
    return found


def rows_of(stored: np.ndarray, features: list[Feature]) -> np.ndarray:
    """Values by feature and row."""
    values = shaped(stored, len(features), None)
    for feature, own in zip(features, values, strict=True):
        require(not (feature.labels and ((own < 0) | (own >= len(feature.labels))).any()))
    return values
