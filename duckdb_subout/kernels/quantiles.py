"""Quantiles of a few values inside a kernel, without a sort."""

import numpy as np

from ..runtime.jit import step

_HALVINGS = 24  # the bits of a float32


@step
def smallest(values: np.ndarray, rank: int) -> float:
    """The value that has `rank` others below it, among finite float32 `values`."""
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
    for _ in range(_HALVINGS):
        middle, below = (low + high) * np.float32(0.5), np.int32(0)
        for i in range(len(values)):
            below = np.int32(below + (values[i] < middle))
        if below > rank:
            high = middle
        else:
            low = middle
        if below == rank:
            break
    least = np.float32(np.inf)
    for value in values:
        least = value if low <= value < least else least
    return float(least)
