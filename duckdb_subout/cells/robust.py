"""Least squares that wrong values do not sway. `data[variable, row]` has the target last."""

from __future__ import annotations

import numpy as np

RIDGE = 1e-10  # of a variable's variance: enough to invert the covariance of equal ones


def median(values: np.ndarray) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def weights_for(errors: np.ndarray) -> np.ndarray:
    """Those of Student's t with four degrees of freedom."""
    return 1 / (1 + np.square(errors / (3 * median(np.abs(errors)) + 1e-9)))


def standardise(data: np.ndarray) -> np.ndarray:
    """Divide centred variables by their deviations, and return those."""
    units = np.sqrt(np.einsum("ij,ij->i", data, data) / data.shape[1])
    data /= np.where(units > 0, units, 1)[:, None]
    return units


def fit(data: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted covariance, the slopes, and the errors around their median."""
    weighted, total = data * np.sqrt(weights), weights.sum()
    means = data @ weights / total
    covariance = weighted @ weighted.T / total - np.outer(means, means) + RIDGE * np.eye(len(data))
    slopes = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    errors = data[-1] - slopes @ data[:-1]
    return covariance, slopes, errors - median(errors)
