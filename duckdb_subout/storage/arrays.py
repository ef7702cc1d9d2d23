"""Checks on what is read from a model. Kernels do not check bounds, so reading does."""

from __future__ import annotations

from typing import Any

import numpy as np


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
