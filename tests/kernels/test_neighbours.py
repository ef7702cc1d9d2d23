"""Distances to reference rows, tail chances and grids, each against a naive twin."""

import generate
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.kernels import neighbours
from duckdb_subout.kernels.lookups import EDGES, place_in_grid
from duckdb_subout.kernels.regression import add_terms
from duckdb_subout.ranking import chances
from duckdb_subout.ranking.views import Pool, View, all_of

seeds, widths = st.integers(0, 1000), st.sampled_from([1, 2, 5, 17])


def staged(seed, n, width, missing=0.0):
    """Column 0 is a category whose codes 0 and 1 have the caps 1 and 2, and any other 3."""
    points = np.ascontiguousarray(generate.grid(seed, n, width, 40, missing, categorical=[0]).T)
    limits, starts = np.full(width, neighbours.FAR), np.array([0] + [2] * width)
    limits[0] = 3
    return points, neighbours.stage(points, limits, np.array([1.0, 2.0]), starts)


@seeded(30)
@given(seeds, widths, st.sampled_from([1, 3]), st.booleans())
def test_a_distance_is_to_the_nearest_of_each_small_sample(seed, width, size, is_sum):
    (points, rows), (others, sample) = staged(seed, 9, width, 0.1), staged(seed + 1, 200, width)
    rng = np.random.default_rng(seed)
    places, gains = rng.integers(0, 200, 128 * size), rng.uniform(1, 2, 128 * size)
    view = View(
        Pool(sample), np.arange(width), places, np.float32(gains), size, -np.ones(1), is_sum
    )
    gaps = naive.gaps(points, others[:, places])
    each = (gaps.sum(axis=0) if is_sum else gaps.max(axis=0)) * gains
    is_single = (naive.gaps(others, others).sum(axis=0) == 0).sum(axis=0) == 1
    each[(each == 0) & is_single[places] & ~np.isnan(points).any(axis=0)[:, None]] = neighbours.FAR
    found, parts = view.with_parts(rows)
    lanes = each.reshape(9, 2, -1, 16)
    assert found == pytest.approx(lanes.min(axis=2).mean(axis=(1, 2)), rel=1e-5)
    chosen = lanes[:, 0].argmin(axis=1) * 16 + np.arange(16)
    assert pytest.approx(np.take_along_axis(gaps, chosen[None], 2).mean(2), rel=1e-5) == parts.T


@seeded(20)
@given(seeds, st.sampled_from([1, 7, 200]))
def test_a_row_is_not_its_own_neighbour_whatever_its_sum_rounds_to(seed, width):
    points = np.random.default_rng(seed).lognormal(size=(width, 64))
    rows = neighbours.stage(
        points, np.full(width, neighbours.FAR), np.empty(0), np.zeros(width + 1, int)
    )
    each = np.abs(points[:, :, None] - points[:, None]).sum(axis=0) + np.eye(64) * neighbours.FAR
    found = Pool(rows).view(np.arange(64), 1).distances(rows)
    assert found == pytest.approx(each.reshape(64, 4, 16).min(axis=1).mean(axis=1), rel=1e-4)


def test_rows_stop_at_a_level_or_at_the_screen():
    rows, sample = staged(0, 50, 3)[1], staged(1, 300, 3)[1]
    view = Pool(sample).view(np.arange(300), 1, 3)
    first, every = Pool(sample).view(np.arange(300), 1).distances(rows), view.distances(rows)
    found = view.staged(first, 0.02).distances(rows)
    is_last = first == first.max()
    assert (found == first)[~is_last].all() and (every != first).any()
    nearest = neighbours.nearest(rows, *all_of(sample[:64]))
    assert ((view.staged(first, 0.3).distances(rows, 6) == 0) == (nearest <= 6))[nearest > 0].all()


@seeded(30)
@given(seeds, widths, st.sampled_from([1, 64, 150]))
def test_the_nearest_row_and_those_within_reach(seed, width, n):
    (points, rows), (others, sample) = staged(seed, 9, width, 0.1), staged(seed + 1, n, width)
    each, model = naive.gaps(points, others).sum(axis=0), all_of(sample)
    reach = np.float32(np.median(each, axis=1))
    assert (neighbours.nearest(rows, *model) == each.min(axis=1)).all()
    assert (neighbours.count_within(rows, *model, reach) == (each <= reach[:, None]).sum(1)).all()


@pytest.mark.parametrize(
    ("excess", "named"),
    [
        ([1, 9, 0], [11]),
        ([4, 5, 1], [11, 10]),
        ([1, 1, 1], [10, 11, 12]),
        ([-2, np.nan, -1], [12]),
        ([np.nan] * 3, []),
    ],
)
def test_the_columns_with_most_of_the_excess_are_named(excess, named):
    (found,) = neighbours.strongest(np.float32([excess]), np.arange(10, 13)).tolist()
    assert found == named + [-1] * (neighbours.MAX_NAMED - len(named))


@seeded(20)
@given(seeds, st.sampled_from([1, 16, 37]), st.sampled_from([1, 4, 30]))
def test_a_row_names_the_same_columns_among_others_as_alone(seed, n, width):
    excess = np.float32(generate.grid(seed, n, width, 9, missing=0.3) - 3)
    found = neighbours.strongest(excess, features := np.arange(width))
    assert found.tolist() == [
        neighbours.strongest(own[None], features)[0].tolist() for own in excess
    ]


@seeded(30)
@given(seeds, st.sampled_from([0, 1, 7, 8, 9, 64, 127]), st.sampled_from([1, 300]))
def test_a_value_is_placed_after_the_edges_that_it_reaches(seed, count, n):
    values = generate.grid(seed, n, 1, count + 3, missing=0.1, infinite=0.1)[:, 0].copy()
    edges, cells = np.arange(count) + 1.0, np.full(n, 2, np.int32)
    place_in_grid(values, np.append(edges, [np.nan] * (EDGES - count)), count + 2, cells)
    bins = [count + 1 if value != value else (edges <= value).sum() for value in values]
    assert (cells == 2 * (count + 2) + np.array(bins)).all()


def test_terms_are_lines_bends_and_categories():
    own, terms = np.array([0.0, 2, 5, np.nan]), np.array([[1.0, 0, 0], [0, 3, 1], [0.5, 2, 2]])
    weights = np.array([[2.0, 0], [10, 1], [100, 0]])
    add_terms(own, terms, weights, np.empty(0, np.uint8), sums := np.ones(4))
    np.testing.assert_array_equal(sums, [-51, 53, -21, np.nan])
    add_terms(own, terms, weights, np.uint8([0, 0, 1, 0]), sums := np.ones(4))
    np.testing.assert_array_equal(sums, [-51, 53, 3, 1])


@pytest.mark.parametrize("draw", ["standard_normal", "standard_exponential", "lognormal", "random"])
@pytest.mark.parametrize("n", [200, 4096])
def test_a_tail_chance_is_seldom_much_too_small(draw, n):
    sample = getattr(np.random.default_rng(n), draw)
    tails = chances.upper_tails(sample(size=(40, n)), is_deep=True)
    later = sample(size=(50_000, 1))
    assert np.median((tails.scores(later) > 3).mean(axis=0)) < 2e-3
    assert tails.scores(tails.value_at(5)) == pytest.approx(5)


def test_a_few_wild_values_do_not_stretch_the_tail():
    sample = np.random.default_rng(0).normal(size=(1, 4000))
    sample[0, :16] = 1000
    assert chances.upper_tails(sample, is_deep=True).scores(np.array([9.0])) > 5


@seeded(40)
@given(st.lists(st.floats(0, 9), max_size=30), st.sampled_from([0, 100, 100_000]))
def test_the_threshold_is_benjamini_and_hochbergs(high, ordinary):
    scores = np.append(high, np.zeros(ordinary))
    found, least = chances.threshold(scores), chances.LEAST_THRESHOLD
    strict, lenient = (naive.discoveries(scores + slack, 0.05, least) for slack in (0, 0.011))
    assert found >= least and strict <= (scores > found).sum() <= lenient
