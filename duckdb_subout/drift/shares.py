"""The one test of drift: a share of the load's rows against the same share of the baseline's.

A change must be beyond chance, given the size of both, and large enough to matter. The first keeps
a small load from failing, and the second a huge one.
"""

from typing import NamedTuple

import numpy as np

FALSE_ALARMS = 0.01  # of sound loads, at most
# Cohen's small effect, in his measure for two shares: 50% to 60%, 10% to 17%, or none to 1%.
SMALL = 0.2


class Sizes(NamedTuple):
    """In rows that count as drawn one by one."""

    load: float
    baseline: float
    columns: int  # that are tested

    def needed(self, looks: float) -> float:
        """The evidence for a change, after so many independent looks at each column."""
        return float(np.log(self.columns * looks / FALSE_ALARMS))


def _divergence(share: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        terms = share * np.log(share / pooled), (1 - share) * np.log((1 - share) / (1 - pooled))
    return np.nansum(terms, axis=0)


class Shares(NamedTuple):
    """Of one kind of row, or of several."""

    load: np.ndarray
    baseline: np.ndarray
    sizes: Sizes

    @staticmethod
    def of(load: np.ndarray | float, baseline: np.ndarray | float, sizes: Sizes) -> Shares:
        return Shares(np.atleast_1d(load).clip(0, 1), np.atleast_1d(baseline).clip(0, 1), sizes)

    @property
    def effect(self) -> np.ndarray:
        """Cohen's h, which is positive for a rise."""
        return 2 * (np.arcsin(np.sqrt(self.load)) - np.arcsin(np.sqrt(self.baseline)))

    @property
    def evidence(self) -> np.ndarray:
        """The log likelihood ratio. Chance reaches x at most about once in exp(x)."""
        n, m, _ = self.sizes
        pooled = (n * self.load + m * self.baseline) / (n + m)
        return n * _divergence(self.load, pooled) + m * _divergence(self.baseline, pooled)

    def changed(self, looks: float = 1, least: float = SMALL) -> np.ndarray:
        return (np.abs(self.effect) >= least) & (self.evidence >= self.sizes.needed(looks))

    def risen(self, looks: float = 1, least: float = SMALL) -> np.ndarray:
        return self.changed(looks, least) & (self.effect > 0)


def percent(share: float) -> str:
    """Never 0% or 100% unless it is so."""
    gap = min(share, 1 - share)
    decimals = 0 if gap >= 0.095 or gap < 1e-12 else max(1, -int(np.log10(gap)) - 1)
    return f"{share:.{decimals}%}".replace(".0%", "%")
