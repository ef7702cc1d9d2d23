"""Each fast kernel against a naive twin."""

import generate
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.clustering import exact
from duckdb_subout.clustering.clusters import Density, Settings, Space, clusters_in
from duckdb_subout.clustering.regions import Region
from duckdb_subout.features import sampling, scaling
from duckdb_subout.features.dependence import chance_level, dependence
from duckdb_subout.kernels import tree
from duckdb_subout.kernels.dependence import BINS, pair_dependence
from duckdb_subout.ranking import chances

seeds, widths = st.integers(0, 1000), st.integers(1, 4)
sizes = st.sampled_from([1, 2, 15, 16, 17, 33, 100, 300, 600])
spans = st.sampled_from([1, 3, 10, 60])
radii = st.sampled_from([0.5, 1.0, 2.0, 5.0, 100.0])


def counted(space, subspace, rule):
    """As exact search finds the clusters of one subspace, by counting in float32 first."""
    settings = Settings(min_dims=len(subspace), keep_redundant=True)
    return exact.search(space, rule, settings)


def finite(values):
    return values.clip(-naive.EXTREME, naive.EXTREME)


@seeded(40)
@given(seeds, sizes | st.just(6000), widths, spans)
def test_tree_holds_each_row_once_inside_every_box_above_it(seed, n, width, span):
    values = finite(generate.grid(seed, n, width, span, infinite=0.02))
    points, boxes, links, rows = tree.build(values, np.arange(1.0, n + 1))
    filled = (links[: len(points), tree.FILLED, None] >> np.arange(16) & 1).astype(bool)
    assert sorted(rows[filled]) == list(range(n))
    assert (points.transpose(0, 2, 1)[filled][:, :width] == values[rows[filled]]).all()
    assert boxes[-1, -1].sum() == n * (n + 1) / 2
    for leaf in range(len(points)):
        own, node = values[rows[leaf, filled[leaf]]], leaf
        while (parent := links[node, tree.PARENT]) >= 0:
            box = boxes[parent - len(points), :, node - links[parent, tree.FIRST]]
            assert ((box[:width] <= own) & (own <= box[width:-1])).all()
            node = parent


@pytest.mark.parametrize("search", [clusters_in, counted])
@seeded(60)
@given(seeds, sizes, widths, spans, radii, st.integers(1, 30) | st.just(200), st.integers(1, 30))
def test_connected_sets_of_weighted_rows(search, seed, n, width, span, eps, min_pts, min_size):
    values = finite(generate.grid(seed, n, width, span, missing=0.03, infinite=0.02))
    weights = np.random.default_rng(seed).integers(1, 4, n).astype(float)
    space = Space(values.T.copy(), weights, np.zeros(width, bool))
    found = search(space, tuple(range(width)), Density(eps, min_pts, min_size))
    expected = naive.connected_sets(values, eps, min_pts, min_size, weights=weights)
    assert sorted((sorted(c.rows), sorted(c.rows[c.dense])) for c in found) == sorted(
        (sorted(rows), sorted(dense)) for rows, dense in expected
    )


@pytest.mark.parametrize(("width", "min_pts"), [(2, 20), (2, 600), (3, 300), (5, 130)])
def test_rows_are_counted_across_every_level_of_a_tree(width, min_pts):
    values = np.random.default_rng(width).normal(size=(5000, width)).round(1)
    space = Space(values.T.copy(), np.ones(5000), np.zeros(width, bool))
    found = counted(space, range(width), Density(eps := 0.3 * width + 0.01, min_pts, 1))
    dense = np.flatnonzero(
        [naive.within(own[None], values, eps).sum() >= min_pts for own in values]
    )
    assert 0 < len(dense) < 5000
    assert sorted(row for c in found for row in c.rows[c.dense]) == dense.tolist()


@seeded(30)
@given(seeds, st.sampled_from([0, 1e3, 1e9, 1e20]), st.sampled_from([1e-12, 1e-8, 1e-5]))
def test_neighbours_that_float32_cannot_tell_are_counted_exactly(seed, apart, blur):
    rng = np.random.default_rng(seed)
    values = rng.integers(0, 9, (200, 2)) + rng.normal(0, blur, (200, 2))
    values[::2] += apart
    space = Space(values.T.copy(), np.ones(200), np.zeros(2, bool))
    found = counted(space, (0, 1), Density(1.0, 4, 1))
    expected = naive.connected_sets(values, 1.0, 4, 1)
    assert sorted(sorted(c.rows[c.dense]) for c in found) == sorted(sorted(d) for _, d in expected)


@seeded(60)
@given(seeds, sizes, widths, spans, radii, st.integers(1, 4), st.sampled_from([(), (0,)]))
def test_a_region_holds_rows_with_enough_cores_near(seed, n, width, span, eps, enough, kinds):
    cores = finite(generate.grid(seed, n, width, span, infinite=0.02, categorical=kinds))
    probes = finite(generate.grid(seed + 1, 70, width, span + 3, 0.15, 0.02, kinds))
    region = Region(np.arange(width), cores, np.isin(np.arange(width), kinds), eps)
    least = max(1, width - 1)
    expected = naive.within(probes, cores, eps, kinds).sum(axis=1) >= enough
    expected &= (probes == probes).sum(axis=1) >= least
    assert (region.holds(probes.T, least, enough) == expected).all()


@seeded(25)
@given(seeds, st.sampled_from([64, 192]), st.integers(2, BINS))
def test_pair_dependence_is_chi_squared(seed, n, used):
    codes = generate.grid(seed, n, 3, used, missing=0.1).T
    flags = codes[:, None] == np.arange(BINS)[:, None]
    scores = np.zeros((3, 3))
    pair_dependence(np.packbits(flags, axis=2).view(np.int64).copy(), 0, 3, scores)
    for a, b in ((0, 1), (2, 0), (1, 2)):
        table = flags[a].astype(float) @ flags[b].T
        expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
        statistic = ((table - expected) ** 2 / (expected + 0.5)).sum()
        freedom = (table.any(0).sum() - 1) * (table.any(1).sum() - 1)
        assert scores[a, b] == pytest.approx((2 * statistic) ** 0.5 - (2 * freedom - 1) ** 0.5)


def test_only_related_columns_depend_on_each_other():
    points = np.random.default_rng(0).random((5, 1000))
    points[3], points[4] = (points[0] - 0.5) ** 2, 1.0
    related = dependence(points, np.zeros(5, bool)) > chance_level(5)
    assert np.argwhere(related).tolist() == [[0, 3], [3, 0]]


@seeded(100)
@given(st.lists(st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0]), min_size=1))
def test_a_rank_is_one_more_than_the_higher_scores(scores):
    found = chances.ranks(np.array(scores, np.float32))
    assert found.tolist() == [1 + sum(other > score for other in scores) for score in scores]


def hashes_of(values):
    return sampling.order_of(values.T.copy(), np.zeros(values.shape[1], bool)).hashes


def test_hashes_do_not_depend_on_which_zero_comes_first():
    values = np.array([[0.0], [-0.0], [1.0]])
    assert hashes_of(values).tolist() == hashes_of(values[::-1])[::-1].tolist()


@seeded(60)
@given(seeds, sizes, widths, spans, st.sampled_from([1, 10, 64, 1000]))
def test_a_sample_depends_only_on_the_values(seed, n, width, span, size):
    values = generate.grid(seed, n, width, span, missing=0.1, infinite=0.05)
    shuffled = np.random.default_rng(seed).permutation(values)
    first, second = (sampling.sample_rows(hashes_of(v), size) for v in (values, shuffled))
    assert len(set(first.tolist())) == min(size, n)
    np.testing.assert_array_equal(values[first], shuffled[second])


def test_a_sample_hardly_changes_with_other_rows_units_or_the_order_of_columns():
    values = np.random.default_rng(0).lognormal(0, [1, 0.5, 0.1], (5000, 3)).round(1)
    kept = np.union1d(np.arange(50, 5000), [values.argmin(axis=0), values.argmax(axis=0)])
    first = values[sampling.sample_rows(hashes_of(values), 500)]
    second = values[kept][sampling.sample_rows(hashes_of(values[kept, ::-1] * 1024), 500)]
    assert len({*map(tuple, first)} - {*map(tuple, second)}) <= 15


def test_repeated_rows_keep_their_share_of_a_sample():
    values = np.random.default_rng(0).random((5000, 2))
    values[:2000] = 0.5
    assert (sampling.sample_rows(hashes_of(values), 500) < 2000).sum() == pytest.approx(200, abs=30)


@seeded(30)
@given(seeds, sizes, widths, st.sampled_from([3, 10]), st.booleans())
def test_runs_of_distinct_rows_hold_equal_rows_only(seed, n, width, span, colliding):
    values = generate.grid(seed, n, width, span)
    hashes = hashes_of(values) % np.uint64(2) if colliding else hashes_of(values)
    order, starts = sampling.distinct_rows(values.T.copy(), hashes)
    assert sorted(order) == list(range(n))
    assert (values[order] == np.repeat(values[order[starts[:-1]]], np.diff(starts), axis=0)).all()
    assert colliding or len(starts) - 1 == len(np.unique(values, axis=0))


@seeded(20)
@given(seeds, st.sampled_from([1e-6, 1.0, 1e9]))
def test_the_automatic_scale_keeps_order_ignores_units_and_can_be_undone(seed, unit):
    values = np.sort(np.random.default_rng(seed).lognormal(0, 2, (1, 300)))

    def scaled(values):
        terms = scaling.robust(values, sampling.extremes(values), np.zeros(1, bool))
        return scaling.apply(values, terms), terms

    points, terms = scaled(values * unit)
    assert (np.diff(points) > 0).all()
    assert points == pytest.approx(scaled(values)[0], abs=1e-9)
    assert scaling.undo(points, terms) == pytest.approx(values * unit)
    values[0, -2:] = 1e30, 1e90
    assert scaled(values)[0][0, :-2] == pytest.approx(points[0, :-2], abs=1e-9)
