"""A column of the sample that rules are learnt from, in the forms that they need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..features.columns import NUMBER, TIME
from .formulas import ERRORS
from .keys import KeyPart, hashed, numbered, sizes_of
from .profiles import Profile, step_of

_RANGES = 16, 4  # into which a number is cut: fine for itself, coarse beside other columns
_LEVELS = 24  # a number with no more values is a scale, a code or the hour
_MOSTLY = 0.8
_REPEATED = 0.02  # the share of values that must occur twice for a column to serve as a key


@dataclass(frozen=True, eq=False)
class Grouping:
    """A sample's rows, numbered by one part of a key."""

    part: KeyPart
    numbers: np.ndarray

    @cached_property
    def sizes(self) -> np.ndarray:
        return sizes_of(self.numbers)


def between(low: float, high: float) -> float:
    """A number with few digits that is above `low` and at most `high`."""
    for digits in range(-int(np.log10(max(abs(low), abs(high)))) - 1, 17):
        if low < (edge := round((low + high) / 2, digits)) <= high:
            return edge + 0.0
    return high


@dataclass(frozen=True, eq=False)
class SampleColumn:
    place: int
    kind: str
    profile: Profile
    values: np.ndarray  # with placeholders and wild values blank
    is_exact: bool  # whether later rows will repeat its numbers to the last bit
    is_firm: bool = False  # only for rules that can be nearly certain, which ranges cannot

    @cached_property
    def ordered(self) -> np.ndarray:
        return np.sort(self.values)[: np.count_nonzero(self.values == self.values)]

    @cached_property
    def ranks(self) -> np.ndarray:
        """Around 0, which blanks have."""
        ordered, order = self.ordered, np.argsort(self.values)[: len(self.ordered)]
        found = np.zeros(len(self.values))
        found[order] = np.searchsorted(ordered, ordered) + np.searchsorted(
            ordered, ordered, "right"
        )
        found[order] -= len(ordered)
        return found

    @cached_property
    def exact(self) -> Grouping:
        return Grouping(KeyPart(self.place), numbered(hashed([self.values]))[0])

    @cached_property
    def step(self) -> float:
        """To which its right values are rounded. Wrong ones may have more digits."""
        return step_of(self.ordered, self.kind, 1 - 2 * ERRORS)

    @cached_property
    def is_single(self) -> bool:
        """Whether its fractions were once FLOATs."""
        own = self.ordered
        return bool((own == own.astype(np.float32)).all() and (own % 0.25).any())

    @property
    def is_linear(self) -> bool:
        """Whether it can be added to. A time of day wraps at midnight."""
        return self.profile.is_number and self.kind != TIME

    @cached_property
    def is_spread(self) -> bool:
        """Whether it is a number of which no one value fills half the rows."""
        sizes = self.exact.sizes
        return self.is_linear and len(sizes) > 2 and 2 * sizes.max() <= sizes.sum()

    @property
    def can_be_estimated(self) -> bool:
        """Without ranges, nothing else shows that a number is 0 at night."""
        sizes = self.exact.sizes
        is_varied = self.is_linear and len(sizes) > _LEVELS and sizes.max() <= _MOSTLY * sizes.sum()
        return self.is_spread or (self.is_firm and is_varied)

    def edges(self, ranges: int) -> tuple[float, ...]:
        """Ranges with about equal shares. A value that fills one has it to itself."""
        ordered, size = self.ordered, len(self.ordered) / ranges
        cuts = ordered[(np.arange(1, ranges) * size).astype(int)]
        starts, ends = np.searchsorted(ordered, cuts), np.searchsorted(ordered, cuts, "right")
        places = np.unique(np.append(starts, ends[ends - starts >= size]))
        found = set()
        for place in places[(places > 0) & (places < len(ordered))].tolist():
            low, high = ordered[place - 1 : place + 1].tolist()
            if not self.is_exact:
                found.add(between(low + (high - low) / 4, high - (high - low) / 4))
            elif self.kind != NUMBER or ordered[min(place + 1, len(ordered) - 1)] == high:
                found.add(high)
            else:
                found.add(between(low, ordered[min(place + int(size) // 8, len(ordered) - 1)]))
        return tuple(sorted(found))

    @property
    def keys(self) -> list[Grouping]:
        """A magnitude is no firm key, since its values say nothing of the ones beside them."""
        is_magnitude = self.profile.is_number and len(self.exact.sizes) > _LEVELS
        return [] if self.is_firm and is_magnitude else self.groupings

    @cached_property
    def has_repeats(self) -> bool:
        """Whether its own values group enough rows to serve in a key."""
        sizes = self.exact.sizes
        is_repeated = sizes[sizes > 1].sum() >= _REPEATED * sizes.sum()
        return bool(self.is_exact and len(sizes) > 1 and is_repeated)

    @cached_property
    def groupings(self) -> list[Grouping]:
        """The ways in which it can be part of a key, the finest first."""
        sizes, found = self.exact.sizes, []
        if len(sizes) < 2:
            return []
        if self.has_repeats:
            found.append(self.exact)
        for ranges in _RANGES if self.profile.is_number and not self.is_firm else ():
            ranges = min(ranges, int(np.sqrt(len(self.ordered) / 2)) + 1)
            if (len(sizes) > ranges or not found) and (edges := self.edges(ranges)):
                part = KeyPart(self.place, edges)
                bins = KeyPart(0, edges).of(self.values[None])
                found.append(Grouping(part, np.nan_to_num(bins, nan=-1).astype(np.int32)))
        return found
