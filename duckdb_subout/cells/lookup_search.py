"""Choosing a column's lookups, one at a time, by how well they predict the rows left out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..kernels.lookups import log_likelihoods, split_groups, witnesses
from .columns import Grouping, SampleColumn
from .keys import KeyPart, grouped, sizes_of
from .lookups import SLIPS

_MOST_LOOKUPS, _MOST_PARTS = 4, 3
_TRIED, _TUNED = np.geomspace(0.03, 300, 5), 10 ** np.arange(-2, 3.5, 0.5)  # strengths
_SMOOTHING = 2  # nats
STRAYS = 0.002  # the share of values that learning takes to be wrong, and need not explain
_LEAST_GAIN = 5  # nats; a search of some hundreds of keys gains less by chance
_WORTH = 0.01  # nats for each row that it speaks of, or a lookup is not worth its time
_DEPENDENCIES = 2  # the second serves where the first one's key is blank or wrong
_KIND = 5  # rows
_PURSUED = 12  # parts that go on from one round to the next


@dataclass(frozen=True, eq=False)
class _Target:
    grouping: Grouping

    @cached_property
    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        return grouped(self.grouping.numbers)

    @cached_property
    def rarity(self) -> np.ndarray:
        sizes = self.grouping.sizes
        return np.append((sizes.sum() - 1) / np.maximum(sizes - 1, 1), 0)[self.grouping.numbers]


@dataclass
class _Choice:
    key: tuple[KeyPart, ...]
    numbers: np.ndarray
    target: _Target
    found: np.ndarray  # as `witnesses` gives for one key
    strength: float


def _stacked(choices: list[_Choice], below: np.ndarray) -> np.ndarray:
    for choice in choices:
        (others, agreeing), strength = choice.found, choice.strength
        below = (agreeing * choice.target.rarity + strength * below) / (others + strength)
    return below


def _terms(
    target: _Target, base: np.ndarray, below: list[_Choice], above: list[_Choice]
) -> np.ndarray:
    """What `log_likelihoods` needs for a lookup between those two lists."""
    added = _stacked(above, np.zeros(len(base)))
    scale = _stacked(above, np.ones(len(base))) - added
    return np.array([target.rarity, _stacked(below, base), added + STRAYS, scale], np.float32)


def _tune(choices: list[_Choice], base: np.ndarray) -> float:
    for k, choice in enumerate(choices):
        terms = _terms(choice.target, base, choices[:k], choices[k + 1 :])
        # A range that no other row is in may still lie just beside one that many are in.
        allowed = _TUNED[(1 if choice.target.grouping.part.edges else 0) <= _TUNED]
        (sums,) = log_likelihoods(choice.found[None], terms, allowed)
        # Between those tried, so that a few other rows move it only a little.
        weights = np.exp((sums - sums.max()) / _SMOOTHING)
        choice.strength = float(np.exp(weights @ np.log(allowed) / weights.sum()))
    return float(sums.max())


def _are_explained(broken: np.ndarray, asked: np.ndarray, keys: np.ndarray) -> bool:
    """Whether a good part of the rows that break a dependency are a kind of their own."""
    for key in keys if broken.sum() > _KIND else ():
        rows, exceptions = sizes_of(key, asked), sizes_of(key, broken)
        if 4 * exceptions[(exceptions >= _KIND) & (2 * exceptions > rows)].sum() > broken.sum():
            return True
    return False


def determinants(column: SampleColumn, others: list[SampleColumn]) -> list[KeyPart]:
    """Columns whose value nearly always gives this one's, each for rows that none before covers."""
    parts = [g for other in others for g in other.keys[:1] if not g.part.edges]
    if not parts or not column.has_repeats:
        return []
    keys = np.array([part.numbers for part in parts])
    rest, agreeing = witnesses(*grouped(column.exact.numbers), keys).transpose(1, 0, 2)
    asked, agrees = rest > 0, 2 * agreeing >= rest.clip(1)
    # Agreeing counts for more where the value is rare.
    rarity = _Target(column.exact).rarity
    merits = (agrees * np.log(rarity.clip(1))).sum(axis=1)
    elsewhere = 1 - np.divide(1, rarity, out=0 * rarity, where=rarity > 0)  # a stray draw's chance
    covered = np.zeros(keys.shape[1], bool)
    found: list[KeyPart] = []
    for k in np.argsort(-merits, kind="stable").tolist():
        holds, new = agrees[k].sum(), (agrees[k] & ~covered).sum()
        if merits[k] < 2 * _LEAST_GAIN or len(found) == _DEPENDENCIES:
            break
        is_close = (
            asked[k].sum() - holds < 2 * SLIPS * (asked[k] @ elsewhere) and new > _WORTH * holds
        )
        if is_close and not _are_explained(~agrees[k] & (rest[k] > 1), asked[k], keys):
            found.append(parts[k].part)
            covered |= agrees[k]
    return found


def search(
    column: SampleColumn, others: list[SampleColumn], base: np.ndarray, is_open: np.ndarray
) -> list[tuple[tuple[KeyPart, ...], KeyPart, float]]:
    """The key, target and strength of each lookup, from the lowest, over the ratios of `base`.

    Only the rows that `is_open` flags are to be predicted.
    """
    parts = [grouping for other in others for grouping in other.keys]
    targets = [_Target(grouping) for grouping in column.groupings[:2]]
    if not parts or not targets or np.count_nonzero(is_open) < _WORTH * len(is_open) + _LEAST_GAIN:
        return []
    keys, asked = np.array([part.numbers for part in parts]), is_open.astype(np.float32)
    single = [witnesses(*target.groups, keys) * asked for target in targets]
    choices: list[_Choice] = []
    reached = float(np.log(base + STRAYS).sum())
    while len(choices) < _MOST_LOOKUPS:
        # A new key can go on top or at the bottom, or the top key can have one more part.
        trials: list[tuple] = [((), keys, single, place) for place in {0, len(choices)}]
        if choices and len((top := choices[-1]).key) < _MOST_PARTS:
            longer = split_groups(*grouped(top.numbers), keys)
            found = [witnesses(*target.groups, longer) * asked for target in targets]
            trials.append((top.key, longer, found, len(choices)))
        best, most, promise = None, 0.0, np.full(len(parts), -np.inf)
        for stem, numbers, found, place in trials:
            taken = [part.part.column in [own.column for own in stem] for part in parts]
            for target, own in zip(targets, found, strict=True):
                terms = _terms(target, base, choices[:place], choices[place:])
                sums = log_likelihoods(own, terms, _TRIED)
                gains = np.where(taken, -np.inf, sums.max(axis=1) - reached)
                promise, k = np.maximum(promise, gains), int(gains.argmax())
                if gains[k] > max(most, _LEAST_GAIN, _WORTH * np.count_nonzero(own[k, 0])):
                    key, strength = (*stem, parts[k].part), _TRIED[sums[k].argmax()]
                    best = place, _Choice(key, numbers[k], target, own[k], strength)
                    most = gains[k]
        if best is None:
            break
        choices.insert(*best)
        reached = _tune(choices, base)
        if len(choices) > 1 and len(parts) > _PURSUED:
            kept = np.sort(np.argsort(-promise, kind="stable")[:_PURSUED])
            parts, keys = [parts[k] for k in kept], keys[kept]
            single = [own[kept] for own in single]
    return [(choice.key, choice.target.grouping.part, choice.strength) for choice in choices]
