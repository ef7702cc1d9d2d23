"""A lookup: the values that the other rows with the same key have.

Each refines what the rules below it say, as a Dirichlet process does its base: with n other rows
of which c agree, a value's chance is (c + strength × chance below) / (n + strength). One row is
always taken off the counts, so no row vouches for itself, whether or not it was fitted.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..kernels.lookups import look_up, mix_in
from .keys import Index, KeyPart, hashed, numbered, sizes_of
from .profiles import Profile

SLIPS = 0.1  # a dependency is near-exact if a smaller share of its values could be stray draws
_STRICTER = 4  # for an amount, and for a second column in the key: those have true exceptions
_TIE = 0.01  # the least strength where two rows disagree
_TWINS = 4  # rows that may have the same slip by chance
_RARE = 20  # each other row of a value makes it so much less likely where none of them is
_ROUNDING = 1e-3  # of a value, and of its column's range
_LISTED = 0.98  # of the rows have a key that repeats
_SMALL_KEY = 2  # with more columns, rows agree because they are copies of one another


@dataclass(frozen=True)
class Lookup:
    """Keys that occur once, and pairs of a key and a value that do, are not kept."""

    key: tuple[KeyPart, ...]
    target: KeyPart
    strength: float
    is_dependency: bool  # near-exact, so that its rare exceptions do not vouch for one another
    leeway: float  # a number so near the typical one may be that, but for rounding
    rows: int  # that have a value
    keys: np.ndarray  # [part, key]
    groups: np.ndarray  # by key: its rows, their typical value, and the rows that share it
    pairs: np.ndarray  # by pair: the key's place, the value, its rows, all rows with that value

    @property
    def given(self) -> list[int]:
        return [part.column for part in self.key]

    @cached_property
    def _indexes(self) -> tuple[Index, Index]:
        hashes = hashed(self.keys)
        return Index(hashes), Index(mix_in(hashes[self.pairs[0].astype(int)], self.pairs[1]))

    @cached_property
    def _weights(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the ratio below, by key, and of the agreeing rows, by pair; last, for any other."""
        (sizes, _, support), (key, _, rows, overall) = self.groups, self.pairs
        key = key.astype(int)
        # Of two rows that disagree, either may be the right one.
        strength = np.where(support > 1, self.strength, max(self.strength, _TIE))
        others = sizes - 1 + strength
        lift = (self.rows - 1) / (overall - 1)
        if self.is_dependency:
            # Many rows of a value that is no rarer here than elsewhere are a kind of their own.
            are_stray = (rows <= _TWINS) | (rows * lift <= 2 * SLIPS * sizes[key])
            lift = np.where(are_stray & (rows <= SLIPS * support[key]), self.strength, lift)
        return np.append(strength / others, 1), np.append((rows - 1) * lift / others[key], 0)

    def _hashes(self, values: np.ndarray) -> np.ndarray:
        return hashed(part.of(values) for part in self.key)

    def find(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among the keys and among the pairs, or -1."""
        hashes, (keys, pairs) = self._hashes(values), self._indexes
        return keys.find(hashes), pairs.find(mix_in(hashes, self.target.of(values)))

    @cached_property
    def _overall(self) -> tuple[Index, np.ndarray]:
        """The rows of each value; last, of one that no key has twice."""
        values, firsts = np.unique(self.pairs[1], return_index=True)
        return Index(hashed([values])), np.append(self.pairs[3, firsts], 1)

    def ratios(self, values: np.ndarray, below: np.ndarray) -> np.ndarray:
        tables = (
            (index.slots, index.hashes, weights)
            for index, weights in zip(self._indexes, self._weights, strict=True)
        )
        targets = np.ascontiguousarray(self.target.of(values))
        found, key = look_up(self._hashes(values), targets, below, *tables)
        if self.target.edges:  # an empty range may lie just beside a full one
            least = np.append(1 / self.groups[0], 0).take(key)
            return np.maximum(found, np.minimum(least, below))
        is_final = self.is_dependency and not self.leeway
        if is_final or not len(rows := np.flatnonzero(found < below)):
            return found
        sizes, typical = (part.take(key[rows]) for part in self.groups[:2])
        own, least = values[self.target.column].take(rows), np.zeros(len(rows))
        # A rare value's few rows cannot show all the groups it may be in.
        if not self.is_dependency:
            index, overall = self._overall
            least = (sizes > _RARE) / (1 + _RARE * (overall[index.find(hashed([own]))] - 1))
        if self.leeway:
            gap = np.abs(own - typical)  # it is 0 if the row itself is the typical one
            least[(gap > 0) & (gap <= np.minimum(self.leeway, _ROUNDING * np.abs(typical)))] = 1
        found[rows] = np.maximum(found[rows], np.minimum(least, below[rows]))
        return found

    def covers(self, values: np.ndarray) -> np.ndarray:
        """Flags for the rows whose key has a value that two rows share."""
        return np.append(self.groups[2], 0)[self.find(values)[0]] > 1

    def as_dependency(self, sure: float, profiles: list[Profile]) -> Lookup:
        """With the strength of a near-exact dependency, if it is one.

        With that, an exception among the usual number of rows has the evidence `sure`.
        """
        (sizes, _, support), (key, _, rows, overall) = self.groups, self.pairs
        if len(self.key) > _SMALL_KEY or any(part.edges for part in (*self.key, self.target)):
            return self
        common = np.zeros(len(sizes))
        usual = rows == support[key.astype(int)]
        common[key[usual].astype(int)] = overall[usual] / self.rows
        broken, by_chance = (sizes - support).sum(), (sizes - 1) @ (1 - common)
        has_amount = any(profiles[part.column].is_amount for part in (*self.key, self.target))
        allowed = SLIPS / _STRICTER ** (has_amount + len(self.key) - 1)
        # An amount is a key only if it comes from a list, and else rows share it by chance.
        is_listed = any(profiles[part.column].is_amount for part in self.key)
        if (
            sizes.sum() < (_LISTED if is_listed else 0.5) * self.rows
            or max(broken, 1) > allowed * by_chance
        ):
            return self
        return replace(self, is_dependency=True, strength=float(sizes.mean() / np.exp(sure)))


def _middles(target: KeyPart, profile: Profile, bins: np.ndarray) -> np.ndarray:
    """A value that stands for each of some ranges."""
    ends = np.searchsorted(profile.quantiles, [-np.inf, *target.edges, np.inf])
    middles = profile.quantiles[np.minimum((ends[:-1] + ends[1:]) // 2, len(profile.quantiles) - 1)]
    return middles[bins.astype(int)]


def count(
    key: tuple[KeyPart, ...],
    target: KeyPart,
    strength: float,
    values: np.ndarray,
    profile: Profile,
    weights: np.ndarray | None = None,
) -> Lookup:
    """A lookup over all of `values[column, row]`, the same in any order of the rows.

    Each stands for so many equal rows as it has `weights`.
    """
    own = target.of(values)
    hashes = hashed(part.of(values) for part in key)
    numbers, firsts = numbered(mix_in(hashes, own))
    rows, value = sizes_of(numbers, weights), own[firsts]
    is_coded = target.edges or not profile.is_number
    overall_numbers = np.fmax(own, -1).astype(np.int32) if is_coded else numbered(hashed([own]))[0]
    overall = sizes_of(overall_numbers, weights)

    # From here on an entry is a pair, and they are in order of key and value.
    order = np.argsort(value)
    order = order[np.argsort(hashes[firsts[order]], kind="stable")]
    firsts, rows, value = firsts[order], rows[order], value[order]
    group, starts = numbered(hashes[firsts])
    sizes = sizes_of(group, rows)
    if profile.is_number:
        ends = rows.cumsum()
        typical = np.searchsorted(ends, (ends - rows)[starts] + sizes / 2)
    else:
        typical = np.lexsort((-rows, group))[starts]
    shown = _middles(target, profile, value[typical]) if target.edges else value[typical]
    kept, repeated = sizes > 1, rows > 1
    examples = values.take(firsts[starts[kept]], axis=1)
    pairs = np.array([kept.cumsum()[group] - 1, value, rows, overall[overall_numbers[firsts]]])
    return Lookup(
        key,
        target,
        strength,
        False,
        float(_ROUNDING * np.ptp(profile.quantiles[1:-1])) if profile.is_amount else 0.0,
        int(overall.sum()),
        np.array([part.of(examples) for part in key]),
        np.array([sizes, shown, rows[typical]]).compress(kept, axis=1),
        pairs.compress(repeated, axis=1),
    )
