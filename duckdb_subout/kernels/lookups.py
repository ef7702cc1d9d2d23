"""Counting rows by key, and how well the other rows with a key predict a row's value."""

from typing import Any

import numpy as np

from ..runtime.jit import helper, kernel
from .arrays import empty, zeros
from .simd import LANES, at_most, count_bits, load

_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_ONE = np.uint64(1)
NO_KEYS = np.empty(0, np.uint64)
EDGES = 9 * LANES  # of which at most 127 are not NaN
_LANES = 128  # running products, so that one logarithm serves many rows
_BLOCK = 1024  # values that stay in the first cache while every edge passes over them
_FACTORS = 32  # of at least 1e-9 and at most 1e9 each fit a double


@kernel
def bin_numbers(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many of `edges` are at or below each value. NaN stays NaN."""
    bins = empty(len(values), np.float64)
    for begin in range(0, len(values), _BLOCK):
        own, found = values[begin : begin + _BLOCK], bins[begin : begin + _BLOCK]
        for i in range(len(own)):
            found[i] = 0.0 if own[i] == own[i] else np.nan
        for edge in edges:
            for i in range(len(own)):
                found[i] += 1.0 if own[i] >= edge else 0.0
    return bins


@kernel
def place_in_grid(values: np.ndarray, edges: np.ndarray, size: int, cells: np.ndarray) -> None:
    """Add an axis with `size` bins to the grid that `cells` are places in. A value's bin is the
    number of `edges` at or below it, and the last is for blanks.

    There are EDGES of them, which rise and are padded with NaN. Every eighth is asked first.
    """
    eighths = empty(LANES, np.float64)
    for k in range(LANES):
        eighths[k] = edges[8 * k + 7]
    coarse = load(eighths, (0,))
    for i in range(len(values)):
        place = 8 * count_bits(at_most(coarse, values[i]))
        place += count_bits(at_most(load(edges, (place,)), values[i]))
        cells[i] = cells[i] * size + (place if values[i] == values[i] else size - 1)


@helper
def _mixed(shorter: Any, value: float) -> Any:
    mixed = (shorter ^ np.float64(value + 0.0).view(np.uint64)) * _MIX
    mixed = (mixed ^ (mixed >> _HALF)) * _MIX
    is_known = (shorter != 0) & (value == value)
    return (mixed ^ (mixed >> _HALF)) | _ONE if is_known else np.uint64(0)


@kernel
def mix_in(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Hashes of keys that are one value longer, or with NO_KEYS of the values alone. A key with a
    blank in it has the hash 0."""
    longer = empty(len(values), np.uint64)
    for i in range(len(values)):
        longer[i] = _mixed(hashes[i] if len(hashes) else _ONE, values[i])
    return longer


@helper
def _slot(slots: np.ndarray, keys: np.ndarray, key: np.uint64) -> np.uint64:
    """Where `key` is in an open-addressing table of places in `keys`, or where it would go."""
    mask = np.uint64(len(slots) - 1)
    slot = (key >> _HALF) & mask
    while slots[slot] >= 0 and keys[np.uint32(slots[slot])] != key:
        slot = (slot + _ONE) & mask
    return slot


@kernel
def number_keys(hashes: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's number among the distinct keys, -1 for a blank; and each key's first row.

    `slots` are all -1, and are a power of two. It stops short when the keys fill half of them.
    """
    numbers, firsts = empty(len(hashes), np.int32), empty(len(hashes), np.int32)
    keys, count = empty(len(hashes), np.uint64), 0
    for i in range(len(hashes)):
        slot = _slot(slots, keys, hashes[i])
        if slots[slot] < 0 and hashes[i]:
            if 2 * count >= len(slots):
                return numbers[:i], firsts[:count]
            slots[slot], keys[count], firsts[count] = count, hashes[i], i
            count += 1
        numbers[i] = slots[slot]
    return numbers, firsts[:count]


@kernel
def find_keys(slots: np.ndarray, keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """The place of each hash among distinct `keys`, for which `number_keys` filled `slots`."""
    places = empty(len(hashes), np.int32)
    for i in range(len(hashes)):
        places[i] = slots[_slot(slots, keys, hashes[i])]
    return places


@kernel
def look_up(
    hashes: np.ndarray, targets: np.ndarray, below: np.ndarray, keys: Any, pairs: Any
) -> tuple[np.ndarray, np.ndarray]:
    """For each row: its key's weight times what is `below`, plus the weight of the pair of its key
    and target; and the place of the key.

    `keys` and `pairs` each have slots and hashes as `find_keys` takes them, and weights, of which
    the last is for any other.
    """
    found, places = empty(len(hashes), np.float64), empty(len(hashes), np.int32)
    for i in range(len(hashes)):
        key = keys[0][_slot(keys[0], keys[1], hashes[i])]
        pair = pairs[0][_slot(pairs[0], pairs[1], _mixed(hashes[i], targets[i]))]
        found[i], places[i] = keys[2][key] * below[i] + pairs[2][pair], key
    return found, places


@kernel
def count_keys(numbers: np.ndarray) -> np.ndarray:
    """As `np.bincount`, which holds the GIL, for whole numbers that may be -1 or NaN."""
    places, size = empty(len(numbers), np.uint32), np.uint32(1)
    for i in range(len(numbers)):
        places[i] = np.int32(numbers[i] + 1 if numbers[i] >= 0 else 0)
        size = np.uint32(max(size, np.uint32(places[i] + np.uint32(1))))
    # With few keys, each count would wait for the one before it, so two halves count apart.
    apart, half = np.uintp(size if size < _BLOCK else 0), np.uintp(len(numbers) // 2)
    counts = zeros(np.int64(size + apart), np.int64)
    for i in range(half):
        counts[places[i]] += 1
        counts[places[half + i] + apart] += 1
    for i in range(half + half, np.uintp(len(numbers))):
        counts[places[i]] += 1
    for i in range(apart):
        counts[i] += counts[apart + i]
    return counts[1:size]


@kernel
def split_groups(order: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Numbers for the pairs of a group and each of `keys[candidate, row]`.

    Group g has the rows `order[starts[g] : starts[g + 1]]`. Here and below, a key is less than the
    number of rows, and is -1 for a blank.
    """
    split, latest = empty(keys.shape, np.int32), empty(keys.shape[1], np.int32)
    for candidate in range(len(keys)):
        key, own, count = keys[candidate], split[candidate], 0
        for i in range(len(key)):
            own[i], latest[i] = -1, -1
        for group in range(len(starts) - 1):
            first = count
            for i in order[starts[group] : starts[group + 1]]:
                if key[i] >= 0:
                    if latest[key[i]] < first:
                        latest[key[i]] = count
                        count += 1
                    own[i] = latest[key[i]]
    return split


@kernel
def witnesses(order: np.ndarray, starts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """For each row in a group: the other rows with its key, and those in its own group too."""
    found = zeros((len(keys), 2, keys.shape[1]), np.float32)
    counts = empty(keys.shape[1] + 1, np.int32)
    for candidate in range(len(keys)):
        key = keys[candidate]
        for i in range(len(counts)):
            counts[i] = 0
        for group in range(len(starts)):  # the last is all of them together
            is_last = group == len(starts) - 1
            rows = order if is_last else order[starts[group] : starts[group + 1]]
            own = found[candidate, 1 - is_last]
            for i in rows:
                counts[np.uint32(key[i] + 1)] += 1
            counts[0] = 1
            for i in rows:
                own[i] = counts[np.uint32(key[i] + 1)] - 1
            for i in rows[: 0 if is_last else len(rows)]:
                counts[np.uint32(key[i] + 1)] = 0
    return found


@kernel
def log_likelihoods(found: np.ndarray, terms: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """For each candidate of `witnesses` and each strength a, the sum over rows of

        log(added + scale * (agreeing * rarity + a * below) / (others + a)).

    `terms` has a row each for rarity, below, added and scale.
    """
    sums, products = zeros((len(found), len(strengths)), np.float64), empty(_LANES, np.float64)
    n = found.shape[2]
    for candidate in range(len(found)):
        for k in range(len(strengths)):
            a = np.float32(strengths[k])
            for block in range(0, n, _LANES * _FACTORS):
                for i in range(_LANES):
                    products[i] = 1.0
                for begin in range(block, min(block + _LANES * _FACTORS, n), _LANES):
                    others, agreeing = found[candidate, 0, begin:], found[candidate, 1, begin:]
                    rarity, below = terms[0, begin:], terms[1, begin:]
                    added, scale = terms[2, begin:], terms[3, begin:]
                    for i in range(min(_LANES, n - begin)):
                        ratio = (agreeing[i] * rarity[i] + a * below[i]) / (others[i] + a)
                        products[i] *= added[i] + scale[i] * ratio
                for i in range(_LANES):
                    sums[candidate, k] += np.log(products[i])
    return sums
