"""The score is a tail chance, and `is_outlier` is the top of the ranking."""

from itertools import pairwise

import generate
import numpy as np
import pytest
from support import column, flagged, judged, load, one, refused, rows


def broken(n, faults, seed=0):
    """In the first rows b has the value of -a, and elsewhere it follows a."""
    values = np.random.default_rng(seed).normal(size=(n, 4))
    values[:faults, 0] = np.linspace(0.7, 1.8, faults) * (-1) ** np.arange(faults)
    values[:, 1] = values[:, 0] * np.where(np.arange(n) < faults, -1, 1) + values[:, 1] / 30
    return generate.columns(values)


@pytest.mark.parametrize("kind", generate.SOUND)
@pytest.mark.parametrize("n", [150, 2000, 12_000])
def test_a_sound_table_is_quiet_and_its_scores_are_tail_chances(con, kind, n):
    found = judged(con, generate.sound(kind, n))
    scores = np.array([row["outlier_score"] for row in found])
    assert sum(row["is_outlier"] for row in found) <= 1 + n // 1000
    assert 0.05 < (scores > 1).mean() < 0.15 and (scores > 3).sum() <= 1 + n // 300
    assert scores.min() >= 0


@pytest.mark.parametrize(("n", "faults"), [(40, 1), (300, 2), (5000, 1), (20_000, 100)])
def test_there_are_about_as_many_outliers_as_faults(con, n, faults):
    found = flagged(con, broken(n, faults))
    assert found >= set(range(faults)) and len(found) <= 1.2 * faults + 1


@pytest.mark.parametrize("options", ["", ", partition_by := 'part'"])
def test_the_threshold_is_reported_stored_and_can_be_given(con, options):
    load(con, "t", broken(1200, 6) | {"part": np.arange(1200) % 6 < 1})
    (threshold,) = column(con, f"SELECT DISTINCT threshold FROM subout.summary('t', 'id'{options})")
    for given, level in (("", threshold), (", threshold := 1.5", 1.5)):
        con.execute(f"CREATE OR REPLACE TABLE m AS FROM subout.fit('t', 'id'{options}{given})")
        assert column(con, "SELECT DISTINCT threshold FROM subout.summary(model := 'm')") == [level]
        for call in (f"outliers('t', 'id'{options}{given})", "score('m', 't', 'id')"):
            found = rows(con, f"FROM subout.{call}")
            assert all(row["is_outlier"] == (row["outlier_score"] > level) for row in found)
            assert all(row["is_outlier"] for row in found if row["id"] < 6)
    refused(con, "FROM subout.outliers('t', 'id', threshold := -1)", "threshold", "at least 0")


@pytest.mark.parametrize("n", [20, 23, 300])
@pytest.mark.parametrize("wild", [1e6, -1e308])
def test_a_wild_value_is_flagged_in_a_table_of_any_size(con, n, wild):
    table = generate.columns(np.random.default_rng(0).normal(size=(n, 2)))
    table["a"][3] = wild
    assert flagged(con, table) == {3}


def test_exact_search_keeps_the_papers_meaning(con):
    options = ", eps := 0.02, min_pts := 8, threshold := 9"
    found = judged(con, broken(300, 2), options)
    assert all(row["is_outlier"] != row["is_clustered"] for row in found)
    assert all(row["reason"].endswith("in no cluster") for row in found if row["is_outlier"])
    assert sum(row["is_outlier"] for row in found) > 10
    assert one(con, f"FROM subout.summary('t', 'id'{options})")["threshold"] is None


def test_peer_groups_share_one_threshold(con):
    people, payments = generate.bank()
    load(con, "people", people)
    load(con, "payments", payments)
    found = rows(con, "FROM subout.universe_outliers('people', 'person', 'payments', 'payment')")
    assert {row["payment"] for row in found if row["is_outlier"]} == {0, 1, 2}


@pytest.mark.parametrize("kind", generate.SOUND)
@pytest.mark.parametrize("n", [300, 6000])
def test_score_gives_a_fitted_row_what_outliers_gave_it(con, kind, n):
    table = generate.sound(kind, n)
    table[name := list(table)[-2 if kind != "shop" else 2]][0] *= 500
    expected = judged(con, table)
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    found = rows(con, "FROM subout.score('m', 't', 'id') ORDER BY id")
    for name in ("outlier_score", "is_outlier", "subspace"):
        assert [row[name] for row in found] == [row[name] for row in expected]


def test_lone_rows_come_before_a_clump_and_a_segment_is_not_flagged(con):
    values = np.random.default_rng(0).normal(size=(10_000, 3))
    values[:3] += [[30, 0, 0], [0, -30, 0], [0, 0, 30]]
    values[3:23, 0] -= 60
    values[23:173, 1] += 60
    found = judged(con, generate.columns(values))
    ranks = np.array([row["outlier_rank"] for row in found])
    assert ranks[:3].max() == 3 and ranks[3:23].max() == 23
    assert all(row["is_outlier"] and "much like it" in row["reason"] for row in found[3:23])
    assert not any(row["is_outlier"] for row in found[23:173])


@pytest.mark.parametrize("n", [20, 100, 120, 4096])
def test_nothing_jumps_at_a_row_count(con, n):
    table = generate.sound("normal", n + 2)
    table["c"][0] = 40
    scores = [
        np.array([r["outlier_score"] for r in judged(con, {k: v[:size] for k, v in table.items()})])
        for size in (n, n + 1, n + 2)
    ]
    for fewer, more in pairwise(scores):
        assert more[0] == pytest.approx(fewer[0], rel=0.25)
        assert np.abs(more[1 : len(fewer)] - fewer[1:]).mean() < 0.15


@pytest.mark.parametrize("kind", ["skewed", "shop", "ledger"])
def test_names_change_nothing_and_a_few_other_rows_little(con, kind):
    table = {name: np.asarray(own) for name, own in generate.sound(kind, 6000).items()}
    scores = np.array([row["outlier_score"] for row in judged(con, table)])
    renamed = {f"{9 - k} {name}" if k else name: own for k, (name, own) in enumerate(table.items())}
    assert [row["outlier_score"] for row in judged(con, renamed)] == pytest.approx(scores, abs=1e-4)
    kept = (scores > 1) | (np.arange(6000) % 100 > 0)
    after = judged(con, {name: own[kept] for name, own in table.items()})
    top = {row["id"] for row in after if row["outlier_rank"] <= 45}
    assert len(top & set(np.argsort(-scores)[:30])) >= 27
