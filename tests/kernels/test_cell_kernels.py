"""The kernels behind `cells`, against brute force."""

import itertools
import re

import naive
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.cells import estimates, keys, lookups, patterns
from duckdb_subout.cells.profiles import Profile
from duckdb_subout.kernels import lookups as kernels
from duckdb_subout.kernels import regression, text

SEEDS = st.integers(0, 10**6)
NUMBERS = st.lists(st.sampled_from([0.0, -0.0, 1.0, 2.5, -3.0, np.nan, np.inf, 1e300]), max_size=40)


def codes(rng, n, count):
    return rng.integers(-1, min(count, n), n).astype(np.int32)


@seeded(40)
@given(NUMBERS, SEEDS)
def test_keys_are_equal_if_their_values_are(values, seed):
    a = np.array(values)
    b = np.random.default_rng(seed).permutation(a)
    hashes = keys.hashed([a, b])
    numbers, firsts = keys.numbered(hashes)
    for i, k in itertools.product(range(len(a)), repeat=2):
        assert (numbers[i] == numbers[k] >= 0) == (a[i] == a[k] and b[i] == b[k])
    assert keys.Index(hashes[firsts]).find(hashes).tolist() == numbers.tolist()


@seeded(30)
@given(NUMBERS)
def test_bins_and_curves_agree_with_numpy(values):
    values, knots, heights = np.array(values), np.array([-1, 0, 2.5]), np.array([4.0, 1.0, 2.0])
    known = values == values
    bins = np.where(known, np.searchsorted(knots, values, "right"), np.nan)
    np.testing.assert_array_equal(kernels.bin_numbers(values, knots), bins)
    curve = regression.piecewise(values[known], knots, heights)
    np.testing.assert_allclose(curve, np.interp(values[known], knots, heights))


@seeded(30)
@given(SEEDS, st.sampled_from([0, 1, 2, 101, 5000]), st.sampled_from([1, 3, 2000]))
def test_keys_are_counted_as_numbers_and_as_values_with_blanks(seed, n, count):
    numbers = np.random.default_rng(seed).integers(-1, count, n)
    expected = np.bincount(numbers[numbers >= 0]).tolist()
    assert keys.sizes_of(numbers).tolist() == expected
    assert keys.sizes_of(np.where(numbers < 0, np.nan, numbers)).tolist() == expected


@pytest.mark.parametrize("freedom", [1, *estimates.FREEDOMS])
def test_the_density_of_errors_is_students(freedom):
    errors = np.tan(np.linspace(-np.pi / 2, np.pi / 2, 200_001)[1:-1])
    found = estimates.density(errors, np.full(len(errors), 2.0), freedom)
    bell = (1 + errors**2 / 4 / freedom) ** (-(freedom + 1) / 2)
    np.testing.assert_allclose(found, bell / np.trapezoid(bell, errors), rtol=1e-3)


@seeded(40)
@given(SEEDS, st.integers(1, 60))
def test_witnesses_of_single_and_longer_keys(seed, n):
    rng = np.random.default_rng(seed)
    target, stem, key = codes(rng, n, 3), codes(rng, n, 4), codes(rng, n, 5)
    longer = kernels.split_groups(*keys.grouped(stem), key[None])[0]
    found = kernels.witnesses(*keys.grouped(target), np.array([key, longer]))
    both = np.where((stem >= 0) & (key >= 0), stem * 10 + key, -1)
    np.testing.assert_array_equal(found, [naive.witnesses(target, own) for own in (key, both)])


@pytest.mark.parametrize("n", [1, 127, 4097])
def test_log_likelihoods(n):
    rng, strengths = np.random.default_rng(n), np.array([0.01, 30])
    found, terms = rng.integers(0, 9, (3, 2, n)).astype("f4"), rng.uniform(0.01, 9, (4, n))
    rarity, below, added, scale = terms
    sums = [
        [np.log(added + scale * (c * rarity + a * below) / (m + a)).sum() for a in strengths]
        for m, c in found
    ]
    np.testing.assert_allclose(
        kernels.log_likelihoods(found, terms.astype("f4"), strengths), sums, rtol=1e-4
    )


@seeded(30)
@given(SEEDS)
def test_a_lookup_gives_each_row_what_the_other_rows_say(seed):
    rng = np.random.default_rng(seed)
    target, key = codes(rng, 50, 4), codes(rng, 50, 12)
    values = np.where(np.array([target, key]) < 0, np.nan, [target, key])
    lookup = lookups.count((keys.KeyPart(1),), keys.KeyPart(0), 2.0, values, Profile(0))
    others, agreeing = naive.witnesses(target, key)
    shares = np.array([((target == own).sum() - 1) / ((target >= 0).sum() - 1) for own in target])
    ratios = (agreeing / shares.clip(1e-9) + 2 * 0.7) / (others + 2)
    found = lookup.ratios(values, np.full(50, 0.7))
    np.testing.assert_allclose(found[target >= 0], ratios[target >= 0])


@seeded(20)
@given(SEEDS)
def test_pruning_keeps_what_refitting_keeps(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(7, 7)) @ rng.normal(size=(7, 80))
    data[-1] += rng.normal(size=80) * 3
    kept = regression.prune(np.linalg.inv(np.cov(data)), np.arange(6), 0.05, 6)
    assert np.flatnonzero(kept).tolist() == naive.kept_terms(data, 0.05)
    owners = np.arange(6) // 2
    assert len(set(owners[regression.prune(np.linalg.inv(np.cov(data)), owners, 1e-9, 2)])) == 2


@seeded(60)
@given(st.lists(st.text("aZ09 -@é日", max_size=8), min_size=1, max_size=5))
def test_shapes(texts):
    exact = [re.sub(r"\d", "9", re.sub(r"[^\W\d]", "A", own)) for own in texts]
    runs = [re.sub(r"(.)\1+", r"\1", own) for own in exact]
    marks = [re.sub("@+", "@", re.sub("[^@]", "", own)) for own in texts]
    sliced = pa.array(["before", *texts])[1:]
    for grain, shapes in ((patterns.EXACT, exact), (patterns.RUNS, runs), (patterns.MARKS, marks)):
        assert patterns.shapes_of(sliced, grain, "@").to_pylist() == shapes


@seeded(300)
@given(st.text("abc", min_size=1, max_size=5), st.text("abc", min_size=1, max_size=5))
def test_short_words_are_near_if_one_slip_apart(a, b):
    letters = np.frombuffer((a + b).encode("utf-32-le"), np.uint32)
    ends = np.array([0, len(a), len(a + b)])
    near, slips, _ = text.nearest_spellings(letters, ends, np.zeros(2, np.int64), 1)[:, 1]
    is_prefixed = a.endswith(b) or b.endswith(a)
    is_near = naive.slips(a, b) == 1 and min(len(a), len(b)) >= text.SHORTEST and not is_prefixed
    assert (near, slips) == ((0, 1) if is_near else (-1, 0))
