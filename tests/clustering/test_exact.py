"""Exact search returns precisely the model: rules 1 to 4, against the naive oracle."""

import generate
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import arguments, column, load, one, refused, rows, seeded

from duckdb_subout.clustering import exact, search
from duckdb_subout.clustering.clusters import Density, Settings, Space
from duckdb_subout.features import sampling


@st.composite
def cases(draw):
    width = draw(st.integers(2, 5))
    categorical = draw(st.sets(st.integers(0, width - 1), max_size=2))
    values = generate.grid(
        draw(st.integers(0, 1000)),
        draw(st.sampled_from([1, 7, 16, 17, 40, 90])),
        width,
        span=draw(st.sampled_from([2, 5, 12])),
        missing=draw(st.sampled_from([0, 0.03, 0.25])),
        infinite=draw(st.sampled_from([0, 0.1])),
        categorical=categorical,
    )
    min_dims = draw(st.integers(1, min(width, 3)))
    options = {
        "eps": draw(st.sampled_from([1.0, 2.0, 0.5, 1.5, 3.0, 5.0])),
        "min_pts": draw(st.integers(1, 8)),
        "min_size": draw(st.integers(1, 12)),
        "min_dims": min_dims,
        "max_dims": draw(st.none() | st.integers(min_dims, width + 1)),
        "redundancy": draw(st.sampled_from([0.75, 0.0, 0.5, 1.0])),
        "keep_redundant": draw(st.sampled_from([False, False, True])),
    }
    return values, categorical, options


def flags(values, categorical):
    return np.isin(np.arange(values.shape[1]), list(categorical))


def plain(found):
    sets = {
        naive.Cluster(c.subspace, frozenset(c.rows.tolist()), frozenset(c.rows[c.dense].tolist()))
        for c in found
    }
    assert len(sets) == len(found)
    return sets


@pytest.mark.parametrize("downwards", [False, True])
@seeded(120)
@given(case=cases())
def test_both_directions_find_the_clusters_of_the_model(downwards, case):
    values, categorical, options = case
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact._Search, "mostly_dense", lambda _: downwards)
        settings = Settings(**options, scale="none")
        columns, is_category = values.T.copy(), flags(values, categorical)
        kinds = np.where(is_category, "category", "number")
        table = search.Table(columns, kinds, sampling.order_of(columns, is_category))
        fit = search.find_clusters(table, settings)
    assert plain(fit.members) == naive.clusters(values, **options, categorical=categorical)


@pytest.mark.parametrize("dense", [90, 210])
def test_the_direction_does_not_hang_on_the_order_of_rows(dense):
    """The wrong one can cost the whole budget."""
    rng = np.random.default_rng(0)
    points = np.hstack([np.zeros((4, dense)), rng.uniform(1, 100, (4, 300 - dense))])
    for _ in range(100):
        space = Space(rng.permutation(points, axis=1), np.ones(300), np.zeros(4, bool))
        assert exact._Search(space, Density(0.1, 5, 5), Settings()).mostly_dense() == (dense > 150)


def test_clusters_that_are_not_held_in_memory_are_found_again(monkeypatch):
    monkeypatch.setattr(exact, "_KEPT_PER_ROW", -(10**9))
    values = generate.grid(3, 150, 5, span=9)
    space = Space(values.T.copy(), np.ones(len(values)), np.zeros(5, bool))
    expected = naive.clusters(values, 1.0, 4, 5)
    assert expected
    assert plain(exact.search(space, Density(1.0, 4, 5), Settings())) == expected


@pytest.mark.parametrize(
    ("seed", "table", "options"),
    [
        (0, {}, {}),
        (1, {"missing": 0.15}, {"redundancy": 0.0}),
        (2, {"infinite": 0.05}, {"keep_redundant": True}),
        (3, {"categorical": [1], "missing": 0.05}, {"max_dims": 3}),
        (4, {"span": 30}, {"min_dims": 1, "min_pts": 14}),
        (5, {"span": 9, "infinite": 0.02}, {"scale": "minmax", "eps": 0.125, "min_dims": 3}),
    ],
)
def test_sql_agrees_with_the_model(con, seed, table, options):
    values = generate.grid(seed, 130, 4, **{"span": 10} | table)
    load(con, "t", generate.columns(values))
    options = {"eps": 1.0, "min_pts": 3, "min_size": 4, "scale": "none"} | options
    categorical = table.get("categorical", [])
    call = f"('t', 'id', {arguments(options | {'categorical': ['abcd'[j] for j in categorical]})})"
    scaled = naive.minmax(values) if options.pop("scale") == "minmax" else values
    expected = naive.clusters(scaled, **options, categorical=categorical)
    found = rows(
        con,
        "SELECT cluster_id, subspace, list(id) AS ids, list(id) FILTER (is_core) AS dense"
        f" FROM subout.memberships{call} GROUP BY ALL",
    )
    assert len(found) == len(expected) > 0
    assert expected == {
        (tuple(map("abcd".index, c["subspace"])), frozenset(c["ids"]), frozenset(c["dense"]))
        for c in found
    }
    verdicts = column(con, f"SELECT is_outlier FROM subout.outliers{call} ORDER BY id")
    assert verdicts == naive.outliers(scaled, **options, categorical=categorical)


def test_a_border_row_belongs_to_both_clusters_and_is_primary_in_one(con):
    a = np.array([0, 0, 0, 1, 2, 3, 4, 4, 4], float)
    load(con, "t", generate.columns(np.array([a, 0 * a]).T))
    query = """
        FROM subout.memberships('t', 'id', features := ['a', 'b'], scale := 'none',
                                eps := 1, min_pts := 4, min_size := 4) WHERE id = 4
    """
    found = rows(con, query)
    assert sorted((r["is_core"], r["is_primary"]) for r in found) == [(False, False), (False, True)]


@pytest.mark.parametrize(("value", "eps"), [("1", 0.1), ("hash(i) % 1000003", 1e7)])
def test_neighbourhoods_that_span_the_table_need_no_pairs(con, value, eps):
    con.execute(f"CREATE TABLE t AS SELECT {value} AS a, a + 1 AS b FROM range(200000) r(i)")
    options = f"features := ['a', 'b'], scale := 'none', eps := {eps}, min_pts := 100000"
    assert column(con, f"SELECT size FROM subout.clusters('t', {options})") == [200_000]


def test_quality_is_the_papers_measure(con):
    values = generate.grid(1, 120, 3, span=14)
    labels = (values[:, 0] // 5).astype(int)
    load(con, "t", generate.columns(values) | {"class": labels})
    expected = naive.clusters(values, 1.0, 4, 5)
    options = "scale := 'none', eps := 1, min_pts := 4, min_size := 5"
    assert one(con, f"FROM subout.quality('t', 'id', 'class', {options})") == {
        "quality": pytest.approx(naive.quality(expected, labels)),
        "coverage": pytest.approx(len(set().union(*(c.rows for c in expected))) / 120),
        "cluster_count": len(expected),
    }


def test_a_search_past_the_budget_is_refused_with_advice(con):
    values = np.random.default_rng(0).random((300, 60))
    values[:100] = 0.5 + values[:100] / 1000
    load(con, "t", generate.columns(values, [f"x{j}" for j in range(60)]))
    call = "FROM subout.clusters('t', 'id', scale := 'none', eps := 0.02, min_pts := 20"
    refused(con, call + ")", "budget", "search := 'guided'", "max_dims")
    assert [c["size"] for c in rows(con, call + ", search := 'guided')")] == [100]


@pytest.mark.parametrize("budget", [10**5, 10**6, 2 * 10**6, 4 * 10**6, 10**7, 10**8])
def test_a_tight_budget_never_gives_part_of_the_answer(monkeypatch, budget):
    values = generate.grid(0, 400, 4, span=12)
    space = Space(values.T.copy(), np.ones(400), np.zeros(4, bool))
    whole = plain(exact.search(space, Density(1.5, 5, 5), Settings()))
    monkeypatch.setattr(exact, "BUDGET", budget)
    try:
        assert plain(exact.search(space, Density(1.5, 5, 5), Settings())) == whole
    except exact.SuboutError as error:
        assert "budget" in str(error) and budget < 10**8
