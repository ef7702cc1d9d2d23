"""The kernels that take many small groups at once, each against a naive twin."""

import itertools

import generate
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.clustering.regions import Region
from duckdb_subout.clustering.small_groups import Atlas
from duckdb_subout.features.stacks import Stack
from duckdb_subout.kernels import neighbours, small_groups
from duckdb_subout.ranking.small_groups import Pool

seeds, sizes = st.integers(0, 1000), st.lists(st.integers(3, 80), min_size=1, max_size=4)


def stack_of(seed, sizes, width=3, missing=0.0):
    values = generate.grid(seed, sum(sizes), width, 12, missing)
    return Stack(np.ascontiguousarray(values.T), np.array(sizes))


@seeded(20)
@given(seeds, sizes)
def test_counts_are_of_a_value_s_own_group(seed, sizes):
    stack = stack_of(seed, sizes, missing=0.1)
    lower, equal = stack.counts(stack.values, stack.values[:, ::-1], stack.group)
    for j, i in itertools.product(range(3), range(0, sum(sizes), 7)):
        own, value = stack.values[j, stack.group == stack.group[i]], stack.values[j, -1 - i]
        assert (lower[j, i], equal[j, i]) == ((own < value).sum(), (own == value).sum())


@seeded(15)
@given(seeds, sizes)
def test_a_distance_is_the_mean_over_all_samples_without_the_row_itself(seed, sizes):
    stack, rng = stack_of(seed, sizes), np.random.default_rng(seed)
    none = np.zeros(4, np.int64)
    rows = neighbours.stage(stack.values, np.full(3, neighbours.FAR), np.empty(0), none)
    pool, is_drawn = Pool(stack, rows), rng.random(sum(sizes)) < 0.75
    is_drawn[stack.starts], is_drawn[stack.starts + 1] = True, True
    near = pool.near(rows, stack.group)
    found, parts = pool.distances(near, stack.padded(is_drawn, False), 4, with_parts=True)
    gaps = np.abs(stack.values[:, :, None] - stack.values[:, None]).sum(axis=0)
    for i in range(0, sum(sizes), 9):
        is_own = stack.group == stack.group[i]
        is_other = (gaps[i] > 0) | ((gaps[i, is_own] == 0).sum() > 1)
        drawn = rng.choice(gaps[i, is_own & is_drawn & is_other], (20_000, 16))
        assert found[i] == pytest.approx(drawn.min(axis=1).mean(), rel=0.02, abs=0.08)
    assert parts.sum(axis=1) == pytest.approx(found, rel=1e-3)


@seeded(20)
@given(seeds)
def test_a_row_gets_the_highest_median_of_its_large_kinds(seed):
    rng = np.random.default_rng(seed)
    distances, codes = np.sort(rng.random((2, 30))), rng.choice([0, 0, 0, 1, 2, np.nan], (3, 2, 30))
    found = small_groups.kind_middles(distances, codes, np.array([5.0, 6.0]))
    for g, i in itertools.product(range(2), range(30)):
        kinds = [distances[g, own[g] == own[g, i]] for own in codes]
        middles = [own[(len(own) - 1) // 2] for own in kinds if len(own) >= 5 + g]
        assert found[g, i] == max(middles, default=0)


@seeded(30)
@given(seeds, sizes, st.sampled_from([1.0, 2.5]), st.integers(1, 3))
def test_dense_sets_are_those_of_the_definitions(seed, sizes, eps, min_pts):
    stack = stack_of(seed, sizes)
    is_own = stack.is_row & (np.arange(stack.depth) % 5 != 4)
    groups, factors = np.arange(len(sizes)), np.tile([1.0, 0.0, 1.0], (len(sizes), 1))
    points = stack.padded(stack.values)
    squares, reach = small_groups.within_subspace(points, groups, factors, is_own, min_pts)
    labels = small_groups.dense_sets(squares, is_own, np.full(len(sizes), eps**2), min_pts)
    for g, size in enumerate(sizes):
        values, own = points[[0, 2], g, :size].T, np.flatnonzero(is_own[g])
        expected = [
            own[sorted(dense)] for _, dense in naive.connected_sets(values[own], eps, min_pts, 1)
        ]
        found = [np.flatnonzero(labels[g] == label) for label in set(labels[g].tolist()) - {-1}]
        assert sorted(map(list, found)) == sorted(map(list, expected))
        rising = np.sort(np.square(values[:, None] - values[own]).sum(axis=2))
        for i, gaps in enumerate(rising):
            other = gaps[gaps > 0][:1].sum()
            assert reach[g, i] == (max(gaps[min_pts - 1], other) if is_own[g, i] else gaps[0])


@seeded(20)
@given(seeds, st.integers(1, 2))
def test_an_atlas_holds_the_rows_that_its_regions_hold(seed, min_present):
    stack, kinds = stack_of(seed, [30, 40, 5], missing=0.15), np.array([True, False, False])
    cores = generate.grid(seed + 1, 20, 3, 12)

    def region(columns, eps):
        return Region(np.array(columns), cores[:, columns], kinds, eps)

    regions = [[region([1, 2], 1.0), region([0, 1], 2.0)], [region([0, 1, 2], 3.0)], []]
    is_held = Atlas(regions, 3).distances(stack.values, stack.group, min_present) < np.inf
    expected = np.zeros(is_held.shape, bool)
    for g, own in enumerate(regions):
        for slot, one in enumerate(own):
            expected[:, slot] |= one.holds(stack.values, min_present) & (stack.group == g)
    assert (is_held == expected).all()
