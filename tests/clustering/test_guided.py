"""Guided search with no parameters, on tables whose clusters are known."""

import generate
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import arguments, column, load, one, rows, seeded

from duckdb_subout.clustering import search
from duckdb_subout.clustering.clusters import Settings
from duckdb_subout.explanation import boxes
from duckdb_subout.features import sampling
from duckdb_subout.features.feature import Feature

NAMES = [f"x{j}" for j in range(80)]


def found(con, table, **options):
    """Each cluster's columns and rows."""
    load(con, "t", generate.columns(table, NAMES) if isinstance(table, np.ndarray) else table)
    call = f"subout.memberships('t', {arguments({'id': 'id'} | options)})"
    query = (
        f"SELECT subspace, list(id) FROM {call} GROUP BY cluster_id, subspace ORDER BY cluster_id"
    )
    return [(set(names), set(ids)) for names, ids in con.execute(query).fetchall()]


def match(clusters, members, columns=None):
    """The best Jaccard index of some rows with a cluster, in just these columns if given."""
    wanted = set(np.asarray(members).tolist())
    names = columns and {NAMES[j] for j in columns}
    return max(
        (len(wanted & ids) / len(wanted | ids) for own, ids in clusters if names in (None, own)),
        default=0,
    )


def planted(rng, n, width, groups):
    """Uniform noise with groups of (rows, columns, spread), each around a centre of its own."""
    values, centres = rng.random((n, width)), rng.uniform(0.15, 0.85, (len(groups), width))
    for centre, (members, columns, spread) in zip(centres, groups, strict=True):
        own = rng.normal(centre[columns], spread, (len(members), len(columns)))
        values[np.ix_(members, columns)] = own
    return values


UNEVEN = [
    (range(3000), [0, 1, 2, 3, 4], 0.04),
    (range(3000, 4000), [3, 4, 5, 6, 7, 8], 0.003),
    (range(4000, 4150), [1, 8, 9, 10], 0.01),
    (range(4150, 4900), [11, 12], 0.008),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("blanks", [0, 0.05])
def test_groups_of_any_size_spread_and_width_are_found_side_by_side(con, seed, blanks):
    rng = np.random.default_rng(seed)
    values = planted(rng, 6000, 16, UNEVEN)
    values[rng.random(values.shape) < blanks] = np.nan
    clusters = found(con, values)
    assert len(clusters) == len(UNEVEN)
    assert min(match(clusters, members, columns) for members, columns, _ in UNEVEN) > 0.8


def test_groups_within_and_across_others_are_found_but_not_where_they_cross(con):
    groups = [
        (range(600), [0, 1, 2], 0.01),
        (range(250), [3, 4], 0.01),
        (range(600, 1000), [5, 6, 7], 0.01),
        (range(850, 1300), [8, 9, 10], 0.01),
    ]
    clusters = found(con, planted(np.random.default_rng(0), 1600, 12, groups))
    groups[1] = range(250), [0, 1, 2, 3, 4], 0
    assert len(clusters) == 4
    assert min(match(clusters, members, columns) for members, columns, _ in groups) > 0.95


@pytest.mark.parametrize("blanks", [0, 0.1])
def test_a_group_of_sixty_columns_is_found(con, blanks):
    rng = np.random.default_rng(0)
    values = planted(rng, 1000, 80, [(range(150), list(range(60)), 0.02)])
    values[rng.random(values.shape) < blanks] = np.nan
    clusters = found(con, values)
    assert len(clusters) == 1 and match(clusters, range(150), range(60)) > 0.97


def test_a_table_of_nothing_but_groups_loses_none(con):
    groups = [
        (range(k * 700, k * 700 + 700), list(range(3 * k, 3 * k + 5)), 0.03) for k in range(3)
    ]
    clusters = found(con, planted(np.random.default_rng(0), 2100, 20, groups))
    assert min(match(clusters, members, columns) for members, columns, _ in groups) > 0.95


def cloud(kind, n, rng):
    normal, turn = rng.normal(size=(n, 5)), rng.uniform(0, 2 * np.pi, n)
    mixed = normal @ rng.normal(size=(5, 5))
    return {
        "independent": normal,
        "correlated": mixed,
        "skewed": np.exp(mixed / 3),
        "heavy": mixed / np.sqrt(rng.chisquare(4, (n, 1))),
        "rounded": mixed.round(),
        "line": normal[:, :1] + normal[:, 1:] / 30,
        "ring": np.c_[np.cos(turn), np.sin(turn)] + normal[:, :2] / 15,
    }[kind]


@pytest.mark.parametrize("n", [200, 5000])
@pytest.mark.parametrize(
    "kind", ["independent", "correlated", "skewed", "heavy", "rounded", "line", "ring"]
)
def test_one_cloud_is_one_cluster(con, kind, n):
    clusters = found(con, cloud(kind, n, np.random.default_rng(0)))
    assert len(clusters) == 1 and match(clusters, range(n)) >= 0.97


@pytest.mark.parametrize(("n", "width"), [(300, 2), (300, 30), (5000, 3), (5000, 12)])
def test_noise_has_no_clusters(con, n, width):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        extra = {"flag": rng.integers(0, 2, n), "kind": rng.choice(list("abc"), n)}
        assert found(con, generate.columns(rng.random((n, width)), NAMES) | extra) == []


@pytest.mark.parametrize("strewn", [0, 500])
def test_rings_around_each_other_are_two_clusters(con, strewn):
    rng = np.random.default_rng(0)
    turn, radius = rng.uniform(0, 2 * np.pi, 2000), rng.normal(1 + np.arange(2000) % 2, 0.07)
    rings = np.c_[radius * np.cos(turn), radius * np.sin(turn)]
    clusters = found(con, np.vstack([rings, rng.uniform(-3, 3, (strewn, 2))]))
    assert len(clusters) == 2
    assert min(match(clusters, range(k, 2000, 2)) for k in range(2)) > 0.85


@pytest.mark.parametrize("seed", range(3))
def test_lines_and_arcs_are_found_in_columns_that_they_partly_share(con, seed):
    rng = np.random.default_rng(seed)
    values, t = rng.random((4000, 12)), rng.random((1000, 1))
    shapes = {
        (0, 1, 2, 3): 0.5 + (t - 0.5) * [0.8, -0.6, 0.7, 0.9],
        (3, 4, 5): np.hstack([0.2 + 0.6 * t, 0.2 + 2.4 * (t - 0.5) ** 2, 0.8 - t**2 / 2]),
        (1, 5, 6, 7, 8): 0.5 + rng.normal(size=(1000, 1)) * [0.1, 0.1, -0.1, 0.1, -0.1],
    }
    for k, (columns, own) in enumerate(shapes.items()):
        values[1000 * k : 1000 * k + 1000, columns] = rng.normal(own, 0.01)
    clusters = found(con, values)
    assert len(clusters) == 3
    assert all(
        match(clusters, range(1000 * k, 1000 * k + 1000), c) > 0.9 for k, c in enumerate(shapes)
    )


@pytest.mark.parametrize("small", [300, 40])
def test_a_small_group_beside_a_large_one_is_found(con, small):
    values = np.random.default_rng(0).normal(size=(3000, 2))
    values[:small] += 6
    clusters = found(con, values)
    assert len(clusters) == 2 and match(clusters, range(small)) > 0.9


def test_a_valley_in_one_column_shows_beside_others_that_go_together(con):
    values, side = np.random.default_rng(0).normal(size=(2000, 4)), np.arange(2000) % 2
    values[:, 0] += 10 * side
    values[:, 1] += values[:, 2]
    assert min(match(found(con, values), range(k, 2000, 2)) for k in range(2)) > 0.99


def test_amounts_are_grouped_by_their_order_of_magnitude(con):
    rng, kind = np.random.default_rng(0), np.arange(3000) % 3
    values = np.c_[rng.normal(30 + 8 * kind, 8), 8000 * 6.0**kind * rng.lognormal(0, 0.3, 3000)]
    clusters = found(con, values.round())
    assert min(match(clusters, range(k, 3000, 3)) for k in range(3)) > 0.95


def test_blanks_in_few_columns_make_no_group_of_their_own(con):
    rng, centres = np.random.default_rng(0), np.array([[0, 0, 0], [10, 10, 0], [0, 10, 10]])
    values = rng.normal(centres[np.arange(3000) % 3])
    clusters = found(con, np.where(rng.random(values.shape) < 0.2, np.nan, values))
    assert len(clusters) == 3 and min(match(clusters, range(k, 3000, 3)) for k in range(3)) > 0.85


def test_independent_categories_and_flags_have_no_clusters(con):
    rng = np.random.default_rng(0)
    assert found(con, generate.columns(rng.choice(list("abcd"), (2000, 4)), NAMES)) == []
    assert found(con, rng.integers(0, 2, (2000, 6))) == []


def test_a_description_leaves_out_the_strays_of_a_side_that_they_would_blur():
    amount, members = np.arange(200.0), np.arange(200) >= 160
    members[0] = True
    sides = {0: boxes.Side(Feature("amount", "amount", "number"), 0, 199, False)}
    assert boxes.description(sides, amount[None], members) == "amount mostly 161 to 197"


def test_long_groups_side_by_side_are_told_apart(con):
    rng = np.random.default_rng(0)
    along, across = rng.normal(0, 10, 1500), rng.normal(6 * (np.arange(1500) % 2), 1)
    clusters = found(con, np.c_[along + across, along - across, along + rng.normal(size=1500)])
    assert min(match(clusters, range(k, 1500, 2)) for k in range(2)) > 0.95


def test_groups_that_blur_together_lose_their_border_and_then_are_one(con):
    noise, side = np.random.default_rng(0).normal(size=(3000, 4)), np.arange(3000) % 2
    matches = []
    for apart in (8, 5, 4, 3.5, 3, 2, 0):
        clusters = found(con, noise + side[:, None] * apart / 2)
        assert len(clusters) <= 2 and len(set().union(*(ids for _, ids in clusters))) > 2950
        matches.append(min(match(clusters, range(k, 3000, 2)) for k in range(2)))
    assert matches[2] > 0.9 and matches[-1] == pytest.approx(0.5, abs=0.02)
    assert (np.diff(matches) < 0.02).all()


def species(n=450):
    """Three kinds that overlap in size, each of two sexes that differ a little."""
    rng, kind, sex = np.random.default_rng(0), np.arange(n) % 3, np.arange(n) % 2
    return {
        "id": np.arange(n),
        "kind": np.array(["finch", "lark", "wren"])[kind],
        "sex": np.array(["f", "m"])[sex],
        "wing": rng.normal(60 + 9 * kind + 2 * sex, 2).round(),
        "mass": rng.normal(20 + 5 * kind + 1.5 * sex, 1.2).round(1),
        "year": rng.integers(2020, 2023, n),
    }


def test_the_category_that_tells_most_names_the_clusters_and_no_other_cuts_them(con):
    clusters = found(con, species())
    assert [match(clusters, range(k, 450, 3)) for k in range(3)] == [1, 1, 1]
    words = column(con, "SELECT description FROM subout.clusters('t', 'id') ORDER BY 1")
    assert [own.split(",")[0] for own in words] == ["kind = finch", "kind = lark", "kind = wren"]
    assert not any("sex" in own or "year" in own for own in words)


def test_a_category_joins_the_subspace_of_a_group_that_shares_it(con):
    rng = np.random.default_rng(0)
    table = generate.columns(planted(rng, 2000, 8, [(range(300), [0, 1, 2], 0.01)]), NAMES)
    table["shop"] = np.where(np.arange(2000) < 300, "c", rng.choice(list("abcde"), 2000))
    ((names, ids),) = found(con, table)
    assert names == {"x0", "x1", "x2", "shop"} and ids == set(range(300))


def test_a_night_shift_is_one_cluster_across_midnight_in_a_stored_model_too(con):
    rng, night = np.random.default_rng(0), np.arange(900) % 2
    seconds = rng.normal(43200 * (1 + night), 4000).round().astype(int) % 86400
    load(con, "s", {"id": np.arange(900), "s": seconds, "pay": rng.normal(20 + 9 * night)})
    con.execute("CREATE TABLE t AS SELECT id, TIME '00:00' + to_seconds(s) AS clock, pay FROM s")
    clusters = rows(con, "FROM subout.clusters('t', 'id') ORDER BY bounds[2].low")
    assert [cluster["size"] for cluster in clusters] == [450, 450]
    assert clusters[1]["bounds"][0]["low"] > clusters[1]["bounds"][0]["high"]
    selected = column(con, f"SELECT id FROM t WHERE {clusters[1]['predicate']} ORDER BY id")
    assert selected == list(range(1, 900, 2)) and clusters[1]["predicate_size"] == 450
    con.execute("CREATE TABLE model AS FROM subout.fit('t', 'id')")
    assert rows(con, "SELECT id, cluster_id FROM subout.score('model', 't', 'id') ORDER BY 1") == (
        rows(con, "SELECT id, cluster_id FROM subout.memberships('t', 'id') ORDER BY 1")
    )


def test_the_start_and_end_of_events_make_no_cluster_for_each_day(con):
    load(con, "s", generate.blobs(1200))
    con.execute("""
        CREATE TABLE t AS SELECT *, opened + to_seconds(id % 97) AS closed FROM (
            SELECT *, TIMESTAMP '2026-01-01' + to_days(id::INT // 3 % 20)
                + to_minutes((hash(id) % 480)::INT) AS opened FROM s)
    """)
    assert column(con, "SELECT subspace FROM subout.clusters('t', 'id')") == [["a", "b", "c"]] * 3


def touching(n):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(n, 3)) + 2.6 * (np.arange(n) % 3)[:, None]).round(1)
    values[rng.random(values.shape) < 0.02] = np.nan
    return values


@pytest.mark.parametrize("n", [1500, 6000])
def test_touching_clusters_share_no_row_and_a_model_assigns_as_the_search_did(con, n):
    clusters = found(con, touching(n))
    assert len(clusters) == 3 and sum(len(ids) for _, ids in clusters) <= n
    con.execute("CREATE TABLE model AS FROM subout.fit('t', 'id')")
    scored = "SELECT id, cluster_id FROM subout.score('model', 't', 'id') WHERE is_clustered"
    assert dict(con.execute(scored).fetchall()) == {
        row: k for k, (_, ids) in enumerate(clusters, 1) for row in ids
    }


def test_each_cluster_is_density_connected_at_its_own_radius(con):
    spread = np.array([0.02, 1, 3])[np.arange(600) % 3, None]
    values = (
        np.random.default_rng(0).normal(size=(600, 3)) * spread + 40 * np.eye(3)[np.arange(600) % 3]
    )
    clusters = found(con, values, scale="none")
    radii = column(
        con, "SELECT radius FROM subout.clusters('t', 'id', scale := 'none') ORDER BY cluster_id"
    )
    assert len(clusters) == 3 and max(radii) > 50 * min(radii)
    for (names, ids), radius in zip(clusters, radii, strict=True):
        own = values[sorted(ids)][:, [NAMES.index(name) for name in names]]
        assert [len(members) for members, _ in naive.connected_sets(own, radius, 5, 5)] == [
            len(ids)
        ]


def test_given_eps_clusters_are_those_of_the_definition_in_the_subspaces_found(con):
    groups = [(range(200), [0, 1, 2], 0.01), (range(200, 450), [3, 4, 5], 0.02)]
    values = planted(np.random.default_rng(0), 600, 7, groups)
    clusters = found(con, values, eps=0.02, scale="none")
    assert len(clusters) == 2
    for names, ids in clusters:
        own = values[:, sorted(map(NAMES.index, names))]
        assert ids in [set(members) for members, _ in naive.connected_sets(own, 0.02, 5, 5)]


@pytest.mark.parametrize("n", [6000, 3000])
@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 4),
        ({"min_size": 200}, 3),
        ({"min_pts": 300}, 3),
        ({"eps": 0.1}, 4),
        ({"min_size": 3}, 4),
    ],
)
def test_given_counts_are_honoured_and_summary_repeats_the_run(con, n, options, count):
    values = planted(np.random.default_rng(0), 6000, 16, UNEVEN)[:: 6000 // n]
    clusters = found(con, values, **options)
    assert len(clusters) == count
    call = f"subout.summary('t', {arguments({'id': 'id'} | options)})"
    used = one(con, f"SELECT eps, min_pts, min_size, search FROM {call}")
    assert options.items() <= used.items() and found(con, values, **used) == clusters


def test_a_small_min_size_finds_a_group_that_the_usual_sample_misses(con):
    values = np.random.default_rng(0).normal(size=(30000, 3))
    values[:40] = values[:40] / 10 + 12
    assert match(found(con, values), range(40)) == 0
    assert match(found(con, values, min_size=10), range(40)) == 1


def test_clusters_stay_as_rows_come_and_go(con):
    table = generate.columns(touching(3000), NAMES)
    clusters = found(con, table)
    fewer = found(con, {name: own[30:] for name, own in table.items()})
    assert len(fewer) == len(clusters)
    assert min(match(fewer, sorted(ids)) for _, ids in clusters) > 0.95


def test_peer_groups_are_the_clusters_of_the_meta_table(con):
    load(con, "birds", species())
    con.execute("CREATE TABLE seen AS SELECT id, hash(id) % 50 AS seeds FROM birds")
    peers = (
        "SELECT peer_group, peer_size FROM subout.summary('seen', meta := 'birds', meta_id := 'id')"
    )
    clusters = "SELECT description, size FROM subout.clusters('birds', 'id')"
    assert sorted(con.execute(peers).fetchall()) == sorted(con.execute(clusters).fetchall())


@st.composite
def awkward_tables(draw):
    """Groups on a grid, with blanks, infinities, constants and categories; and any options."""
    seed, n = draw(st.integers(0, 999)), draw(st.sampled_from([20, 21, 64, 130, 700]))
    width, span = draw(st.integers(1, 7)), draw(st.sampled_from([1, 2, 3, 20, 1000]))
    levels = tuple(range(draw(st.integers(0, min(width, 3)))))
    missing, infinite = draw(st.sampled_from([0, 0.03, 0.3, 0.7])), draw(st.sampled_from([0, 0.05]))
    values = generate.grid(seed, n, width, span, missing, infinite, levels)
    is_apart = np.arange(n)[:, None] % 3 == 0
    values += is_apart * (np.arange(width) % 4 < 3) * draw(st.sampled_from([0, 3])) * span
    values[:, len(levels) :] *= draw(st.sampled_from([1, 1e-60, 1e60]))
    least = draw(st.integers(1, min(width, 3)))
    options = {
        "min_dims": least,
        "max_dims": draw(st.sampled_from([None, least, least + 1])),
        "scale": draw(st.sampled_from(["auto", "minmax", "none"])),
        "eps": draw(st.sampled_from([None, None, None, 0.1])),
        "min_pts": draw(st.sampled_from([None, None, 1, 2, 30])),
        "min_size": draw(st.sampled_from([None, None, 1, 15])),
    }
    return values.T.copy(), np.isin(np.arange(width), levels), options


@seeded(300)
@given(awkward_tables())
def test_any_table_gives_clusters_that_keep_to_the_options(case):
    values, is_category, options = case
    kinds = np.where(is_category, "category", "number")
    table = search.Table(values, kinds, sampling.order_of(values, is_category))
    fit = search.find_clusters(table, Settings(**options, search="guided"))
    for cluster, assigned in zip(fit.members, fit.model.regions, strict=True):
        assert len(cluster.rows) >= fit.model.rule.min_size and 0 < assigned.eps < np.inf
        assert options["min_dims"] <= len(cluster.subspace) <= (options["max_dims"] or 99)
        for j in np.flatnonzero(is_category[list(cluster.subspace)]):
            own = values[cluster.subspace[j], cluster.rows]
            assert np.nanmin(own) == np.nanmax(own)
    points, n = fit.model.points(values, 0, values.shape[1]), values.shape[1]
    assert (fit.model.territories.primary(points, options["min_dims"]) == fit.primary(n)).all()
