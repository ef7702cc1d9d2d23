"""Whether wrong numbers are right ones in another unit: off by a power of ten, or by their sign.

A *ratio* is a value over the one that was expected.
"""

from collections.abc import Collection

import numpy as np

from ..ranking.company import SEVERAL

_EXACT = 0.02  # of a power of ten: a value so near its expected one, times the factor, is that
_NEAR = 0.25  # the same for a value that is far out anyway, and whose expected one is rough
_ERRORS = 3  # standard errors by which a group's middle may miss the factor
_CHANCE = 0.1  # the share of wrong values that may be near a round factor by chance
_USUAL = 2, 3, 6  # powers of ten: cents, thousands and millions
_PINNED = 0.07  # the standard error in powers of ten that it takes to name any other


def _by_shape(values: np.ndarray, alike: np.ndarray) -> int:
    """Any group beyond a gap is near some power of ten, so it must also spread as the rest does."""
    logs, usual = np.log10(np.abs(values)), np.log10(np.abs(alike))
    middle, spread = np.median(logs) - np.median(usual), usual.std()
    least = np.median(np.abs(usual - np.median(usual))) / 2
    if len(values) < SEVERAL or not least < logs.std() < _ERRORS * spread:
        return 0
    power, error = round(middle), spread / np.sqrt(len(values))
    is_pinned = len(values) >= SEVERAL**2 and error <= _PINNED
    is_near = abs(middle - power) <= _ERRORS * error + _EXACT
    return power if is_near and (is_pinned or abs(power) in _USUAL) else 0


@np.errstate(all="ignore")
def power_of(values: np.ndarray, ratios: np.ndarray, rest: np.ndarray) -> int:
    """That which would make a group of values like the `rest` of their column, or 0. Some of them
    have `ratios`."""
    alike = rest[rest * np.sign(np.median(values)) > 0]
    if 2 * len(alike) <= len(rest):
        return 0
    powers = np.log10(ratios)
    if 2 * len(powers := powers[np.isfinite(powers)]) > len(values):
        power = round(float(np.median(powers)))
        if power and np.median(np.abs(powers - power)) <= (_NEAR if abs(power) > 1 else _EXACT):
            return power
    return _by_shape(values, alike)


@np.errstate(all="ignore")
def by_factor(ratios: np.ndarray, known: Collection[float]) -> dict[float, np.ndarray]:
    """The places of the ratios that are each power of ten, or −1. Some are `known` to occur."""
    logs = np.log10(np.abs(ratios))
    factors = 10.0 ** np.round(logs) * np.sign(ratios)
    is_near = np.abs(logs - np.round(logs)) <= np.where(np.isin(factors, [*known]), _NEAR, _EXACT)
    is_near &= (factors != 1) & ((factors > 0) | (factors == -1))
    found = {
        f: np.flatnonzero(is_near & (factors == f)) for f in np.unique(factors[is_near]).tolist()
    }
    return {
        f: own for f, own in found.items() if f in known or len(own) > 1 + _CHANCE * len(ratios)
    }
