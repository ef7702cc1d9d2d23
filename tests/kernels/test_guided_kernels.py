"""The kernels of guided search against naive twins."""

import generate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeded

from duckdb_subout.clustering.nearest import filled, nearest
from duckdb_subout.clustering.regions import Region, Territories
from duckdb_subout.features.sampling import fractions
from duckdb_subout.kernels import hills

seeds, widths = st.integers(0, 1000), st.integers(1, 5)
sizes = st.sampled_from([1, 2, 17, 63, 64, 65, 128, 700])
spans = st.sampled_from([1, 3, 10, 60])


def squares(probes, points):
    return np.nansum((probes[:, None] - points) ** 2, axis=2)


@seeded(80)
@given(seeds, sizes, widths, spans, st.sampled_from([1, 4, 13]))
def test_nearest_rows_on_the_values_that_a_probe_has(seed, n, width, span, k):
    points = generate.grid(seed, n, width, span)
    probes = generate.grid(seed + 1, 40, width, span + 4, missing=0.1) - 2
    probes = probes[~np.isnan(probes).all(axis=1)]
    rows, distances = nearest(probes.T, points.T, k)
    expected = squares(probes, points)
    assert distances**2 == pytest.approx(np.sort(expected)[:, :k], rel=1e-5)
    assert distances**2 == pytest.approx(np.take_along_axis(expected, rows, 1), rel=1e-5)
    assert all(len(set(own)) == len(own) for own in rows.tolist())


def test_a_blank_is_filled_from_the_nearest_row_that_has_it():
    points = np.array([[0, 1, 2, 50, 51, 52], [7, np.nan, 7, np.nan, 90, 91]])
    assert filled(points)[1].tolist() == [7, 7, 7, 90, 90, 91]


@seeded(80)
@given(seeds, sizes, widths, spans, st.sampled_from([(), (0,)]))
def test_a_row_goes_to_the_nearest_core_that_reaches_it(seed, n, width, span, kinds):
    is_category, regions = np.isin(np.arange(width), kinds), []
    for k, eps in enumerate((1.0, 2.0, 5.0)):
        cores = generate.grid(seed + k, n, width, span, categorical=kinds)
        cores[:, ~is_category] += k * (seed % 3) * span
        regions.append(Region(np.arange(width), cores, is_category, eps))
    probes = generate.grid(seed + 9, 70, width, 3 * span + 3, 0.1, 0, kinds)
    stretch, least = 1 + 100 * is_category, max(1, width - 1)
    near = np.array([squares(probes * stretch, r.cores * stretch).min(axis=1) for r in regions])
    near[(near > [[1], [4], [25]]) | ((probes == probes).sum(axis=1) < least)] = np.inf
    territories, points = Territories(regions, True), probes.T.copy()
    primary = territories.primary(points, least)
    assert ((primary >= 0) == (near.min(axis=0) < np.inf)).all()
    assert (near[primary, np.arange(70)] == near.min(axis=0)).all()
    assert ((territories.primary(points, least, is_any=True) >= 0) == (primary >= 0)).all()
    backwards = Territories(regions[::-1], True).primary(points, least)
    assert (np.where(backwards < 0, -1, 2 - backwards) == primary).all()


def naive_valley(left, right):
    (a, b), (c, d) = (np.sort(own)[[len(own) // 4, -1 - len(own) // 4]] for own in (left, right))
    both, edges, best = np.append(left, right), np.linspace(b, c, 9), 0
    tops = (((a < both) & (both <= b)).sum(), b - a), (((c <= both) & (both < d)).sum(), d - c)
    for first in range(8 * (b < c)):
        for last in range(first + 1, 9):
            rows = ((edges[first] < both) & (both < edges[last])).sum() + 0.5
            width, evidence = edges[last] - edges[first], []
            for count, room in tops:
                share, seen = room / (room + width), count / (count + rows)
                gain = count * np.log(seen / share) + rows * np.log((1 - seen) / (1 - share))
                evidence.append(gain * (seen > share))
            best = max(best, min(evidence))
    return best


@seeded(80)
@given(seeds, st.integers(5, 300), st.integers(5, 300), st.sampled_from([0, 2, 4, 50]))
def test_a_valley_is_the_thinnest_stretch_between_two_middle_halves(seed, a, b, apart):
    rng = np.random.default_rng(seed)
    places = np.append(rng.normal(0, 1, a), rng.normal(apart, 0.5, b)).astype(np.float32)
    expected = naive_valley(places[:a].astype(float), places[a:].astype(float))
    assert hills.valley(places, a, places, 0.0) == pytest.approx(expected, rel=1e-3, abs=1e-4)


@seeded(30)
@given(seeds, st.integers(4, 200))
def test_rows_climb_to_their_nearest_denser_neighbour(seed, n):
    rng = np.random.default_rng(seed)
    order, near, hill = rng.permutation(n), rng.integers(0, n, (n, 3)), np.full(n, -1)
    count, rank = hills.climb(order, near, hill), np.argsort(order)
    above = [[other for other in near[row] if rank[other] < rank[row]] for row in range(n)]
    assert all(hill[row] == hill[own[0]] for row, own in enumerate(above) if own)
    assert sorted(hill[[not own for own in above]]) == list(range(count))


def test_fractions_are_even_and_independent_and_follow_their_row():
    lots = np.arange(5000, dtype=np.uint64)
    found = np.vstack([fractions(lots, range(3)), fractions(lots, range(3), stream=1)])
    assert np.abs(np.sort(found) - np.linspace(0, 1, 5000)).max() < 0.03
    assert np.abs(np.corrcoef(found) - np.eye(6)).max() < 0.05
    assert (fractions(lots[::7].copy(), [2]) == found[2, ::7]).all()
