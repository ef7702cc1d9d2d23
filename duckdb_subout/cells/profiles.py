"""What a column says of its own values: their precision, their tails, and its placeholders."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..features.columns import CATEGORY, DAY, NUMBER, TIME
from ..kernels.rows import HUGE
from . import placeholders, tails
from .keys import sizes_of
from .tails import Tails
from .verdict import LEAST

QUANTILES = 64
_LEVELS = np.linspace(0, 1, QUANTILES + 1)
_DECIMALS = 6  # a number that needs more is taken as not rounded
SINGLE = 2e-7  # the relative error of a number that was once a FLOAT
_NEARLY_ALL = 0.99
_REMOTE = 6  # times the range of all but the outer 3% on each side


@dataclass(frozen=True)
class Profile:
    typical: float  # the median, or the commonest category
    step: float = 0.0  # to which numbers are rounded, or 0
    quantiles: np.ndarray = field(default_factory=lambda: np.empty(0))  # none for a category
    tails: Tails | None = None
    placeholders: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))  # value and rows
    counts: np.ndarray = field(default_factory=lambda: np.empty((2, 0)))  # categories, and rows

    @property
    def is_number(self) -> bool:
        return len(self.quantiles) > 0

    @property
    def is_amount(self) -> bool:
        """Whole numbers may as well be codes."""
        return self.is_number and self.step < 1

    @cached_property
    def decimals(self) -> int:
        return max(0, round(-np.log10(self.step)))

    def rows_of(self, codes: np.ndarray) -> np.ndarray:
        """How many rows have each of some categories."""
        known, rows = np.append(self.counts, [[np.inf], [0]], axis=1)
        places = np.searchsorted(known[:-1], codes)
        return rows[places] * (known[places] == codes)

    def rounded(self, values: np.ndarray) -> np.ndarray:
        if not self.step:
            return values
        return np.round(np.round(values / self.step) * self.step, self.decimals) + 0.0

    def estimated(self, values: np.ndarray) -> np.ndarray:
        """Estimates as the column would have them: rounded, and not negative if it is not."""
        return self.rounded(values.clip(0 if self.quantiles[1] >= 0 else -np.inf))

    def wildness(self, values: np.ndarray) -> np.ndarray:
        return self.tails.evidence(values) if self.tails else np.zeros(len(values), np.float32)

    def is_remote(self, values: np.ndarray) -> np.ndarray:
        """Flags for values so far out that, right or wrong, they would sway any rule."""
        low, high = self.quantiles[[2, -3]] if self.is_number else (0, 0)
        reach = _REMOTE * (high - low) if low < self.typical < high else HUGE
        return (values < low - reach) | (values > high + reach) | (self.wildness(values) > LEAST)

    def is_placeholder(self, values: np.ndarray) -> np.ndarray:
        return np.isin(values, self.placeholders[:, 0])

    def share_near(self, values: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The share of the column in a range of that width around each value."""
        ends = (np.interp(values + side * widths, self.quantiles, _LEVELS) for side in (0.5, -0.5))
        return np.subtract(*ends)


def without_placeholders(profiles: list[Profile], values: np.ndarray) -> np.ndarray:
    held = [j for j, profile in enumerate(profiles) if len(profile.placeholders)]
    values = values.copy() if held else values
    for j in held:
        values[j, profiles[j].is_placeholder(values[j])] = np.nan
    return values


def step_of(ordered: np.ndarray, kind: str, share: float) -> float:
    """The coarsest round step that such a share of the values are multiples of, or 0."""
    median = ordered[len(ordered) // 2]  # it and 0 may fill most of the column
    values = np.append(ordered[(ordered != median) & (ordered != 0)], median)
    probes = values[:: len(values) // 256 + 1]
    steps = np.array([DAY, 60] * (kind != NUMBER) + [10.0**-k for k in range(_DECIMALS + 1)])
    slack = np.minimum(np.abs(probes) * SINGLE, steps[:, None] / 100)
    fits = np.abs(probes - np.round(probes / steps[:, None]) * steps[:, None]) <= slack
    found = np.flatnonzero(fits.mean(axis=1) >= share)
    return float(steps[found[0]]) if len(found) else 0.0


def profile(column: np.ndarray, sample: np.ndarray, kind: str, is_exact: bool) -> Profile:
    """Of all a column's values, from a sample of them."""
    ordered = np.sort(sample[np.abs(sample) < HUGE])
    if kind == CATEGORY and len(counts := sizes_of(column)):
        present = np.flatnonzero(counts)
        return Profile(float(counts.argmax()), counts=np.array([present, counts[present]], float))
    if not len(ordered):
        return Profile(np.nan)
    held = placeholders.find(column, ordered, kind) if is_exact else np.empty((0, 2))
    ordered = ordered[~np.isin(ordered, held[:, 0])] if len(held) else ordered
    quantiles = ordered[np.round(_LEVELS * (len(ordered) - 1)).astype(int)]
    median = float(quantiles[QUANTILES // 2])
    step = step_of(ordered, kind, _NEARLY_ALL) if is_exact else 0.0
    own = None if kind == TIME else tails.learn(ordered, median, step)  # a clock has no ends
    return Profile(median, step, quantiles, own, held)
