"""The `scale` option. `scales` has five numbers per column, as `kernels.rows.rescale` takes."""

import numpy as np

from ..kernels.rows import HUGE, rescale

CENTRE, UNIT, KNEE, GAIN, SHIFT = range(5)
_IDENTITY = np.array([0.0, 1.0, np.inf, 1.0, 0.0])
_KNEE_DEVIATIONS = 2.5


def apply(values: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return rescale(np.ascontiguousarray(values), scales, 0, values.shape[1])


def undo(points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Scaled `points[column, row]` back in the user's units."""
    centre, unit, knee, gain, shift = scales.T[:, :, None]
    with np.errstate(all="ignore"):
        bent = (points - shift) / gain
        straight = np.sign(bent) * knee * np.exp(np.abs(bent) / knee - 1)
    return np.where(np.abs(bent) > knee, straight, bent) * unit + centre


def unscaled(width: int) -> np.ndarray:
    return np.repeat(_IDENTITY[None], width, axis=0)


def minmax(ranges: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    scales, span = unscaled(len(categorical)), ranges[1] - ranges[0]
    varies = (span > 0) & ~categorical
    scales[varies, CENTRE], scales[varies, UNIT] = ranges[0, varies], span[varies]
    return scales


def usual_range(sample: np.ndarray, outer: float = 0.01) -> np.ndarray:
    """Of each column's finite values: the ends without such a share on each side, and between them
    the median. NaN if it has none."""
    ordered = np.sort(np.where(np.abs(sample) < HUGE, sample, np.nan), axis=1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    trim = np.where(last < 4, 0, -(-last // round(1 / outer)))
    return ordered[np.arange(len(sample)), np.array([trim, last // 2, last - trim])]


def robust(sample: np.ndarray, ranges: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """`scale := 'auto'`: the usual range becomes [0, 1], and long tails become logarithmic."""
    (low, median, high), ranges = usual_range(sample), ranges.clip(-HUGE, HUGE)
    median = np.where(median == median, median, ranges[0])
    flat = ~(high > low)  # nearly constant: the few other values set the unit
    low, high = np.where(flat, ranges[0], low), np.where(flat, ranges[1], high)
    deviations = np.abs(sample.clip(low[:, None], high[:, None]) - median[:, None])
    known = deviations == deviations
    unit = _KNEE_DEVIATIONS * np.where(known, deviations, 0).sum(1) / np.maximum(known.sum(1), 1)
    unit = np.where(flat | ~(unit > 0), high - low, unit)
    scales = unscaled(len(sample))
    scales[:, CENTRE], scales[:, KNEE] = np.where(median == median, median, 0), 1.0
    scales[:, UNIT] = np.where(unit > 0, unit, np.maximum(np.abs(scales[:, CENTRE]), 1))
    bottom, top = apply(np.array([low, high]).T, scales).T
    varies = top > bottom
    scales[varies, GAIN] = 1 / (top - bottom)[varies]
    scales[varies, SHIFT] = -(bottom * scales[:, GAIN])[varies]
    scales[categorical] = _IDENTITY
    return scales
