"""Least squares that wrong values do not sway. `data[variable, row]` has the target last."""

import numpy as np

RIDGE = 1e-10  # of a variable's variance: enough to invert the covariance of equal ones
_ROUNDS = 3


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


def nearness(data: np.ndarray) -> np.ndarray:
    """Weights that fall with a row's Mahalanobis distance, so that none bends a fit to itself."""
    weights = 1 / (1 + np.square(data).max(axis=0))
    for _ in range(_ROUNDS):
        centred = data - (data @ weights / weights.sum())[:, None]
        scatter = centred * weights @ centred.T / weights.sum() + RIDGE * np.eye(len(data))
        distances = np.einsum("ij,ij->j", np.linalg.inv(scatter) @ centred, centred)
        weights = 1 / (1 + np.square(distances / (4 * median(distances) + 1e-9)))
    return weights


def fit(
    data: np.ndarray, weights: np.ndarray, ridge: float = RIDGE
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted covariance, the slopes, and the errors around their median."""
    weighted, total = data * np.sqrt(weights), weights.sum()
    means = data @ weights / total
    covariance = weighted @ weighted.T / total - np.outer(means, means) + ridge * np.eye(len(data))
    slopes = np.linalg.solve(covariance[:-1, :-1], covariance[:-1, -1])
    errors = data[-1] - slopes @ data[:-1]
    return covariance, slopes, errors - median(errors)
