"""Peer groups: rule 5."""

import generate
import naive
import numpy as np
import pytest
from support import arguments, column, load, one, refused, rows

PINNED = "meta_scale := 'none', meta_eps := 3, meta_min_pts := 4"


@pytest.fixture
def con(con):
    for name, table in zip(("people", "payments"), generate.bank(), strict=True):
        load(con, name, table)
    return con


def call(options=PINNED):
    return f"subout.universe_outliers('people', 'person', 'payments', 'payment', {options})"


@pytest.mark.parametrize(("seed", "each"), [(0, 1), (1, 3), (2, 3)])
def test_overlapping_groups_follow_the_model(con, seed, each):
    meta = generate.grid(seed, 70, 3, span=9, missing=0.03)
    data = generate.grid(seed + 9, 70 * each, 3, span=7, missing=0.05)
    owners = np.random.default_rng(seed).permutation(len(data)) % 70
    load(con, "m", generate.columns(meta))
    load(con, "d", generate.columns(data) | {"owner": owners})
    rule, meta_rule = ({"eps": 1.0, "min_pts": count, "min_size": count} for count in (3, 5))
    options = rule | {"scale": "none", "meta_scale": "none", "data_key": "owner"}
    options |= {f"meta_{name}": value for name, value in meta_rule.items()}
    query = f"FROM subout.universe_outliers('m', 'id', 'd', 'id', {arguments(options)})"
    found, expected = rows(con, query), naive.universe_outliers(meta, data, owners, meta_rule, rule)
    groups = [cluster.rows for cluster in naive.clusters(meta, **meta_rule)]
    assert expected and sum(map(len, groups)) > len(frozenset().union(*groups))
    assert sorted(row["id"] for row in found) == list(range(len(data)))
    assert {row["id"] for row in found if row["is_outlier"]} == expected
    for row in found:
        assert row["peer_size"] in ([len(g) for g in groups if row["owner"] in g] or [None])


def test_a_payment_normal_for_the_bank_stands_out_among_peers(con):
    found = rows(con, f"FROM {call('meta_eps := NULL')} WHERE outlier_rank <= 3 ORDER BY payment")
    assert [(r["payment"], r["is_outlier"]) for r in found] == [(0, True), (1, True), (2, True)]
    for row, job in zip(found, ("baker", "nurse", "pilot"), strict=True):
        assert f"job = {job}" in row["peer_group"] and row["peer_group"] in row["reason"]
        assert set(row["subspace"]) <= {"amount", "hour"}


def test_peer_groups_are_the_clusters_of_the_meta_table(con):
    peers = f"SELECT DISTINCT peer_cluster_id, peer_group, peer_size FROM {call()} ORDER BY 1"
    clusters = """
        SELECT cluster_id, description, size
        FROM subout.clusters('people', 'person', scale := 'none', eps := 3, min_pts := 4) ORDER BY 1
    """
    summary = f"""
        SELECT peer_cluster_id, peer_group, peer_size
        FROM subout.summary('payments', 'payment', meta := 'people', meta_id := 'person', {PINNED})
        WHERE meta_eps = 3 AND features = ['amount', 'hour'] ORDER BY 1
    """
    first, *others = (con.execute(query).fetchall() for query in (peers, clusters, summary))
    assert len(first) == 3 and others == [first, first]


def test_rows_without_peers_are_judged_among_all_rows(con):
    con.execute("""
        INSERT INTO people VALUES (900, 'clown', 99), (901, 'baker', 25);
        INSERT INTO payments VALUES (5000, 900, 1e6, 3), (5001, 777, 1e6, 3), (5002, NULL, 1e6, 3)
    """)
    found = rows(con, f"FROM {call()} ORDER BY payment")
    assert len(found) == 1203
    for row in found[-3:]:
        assert (row["peer_cluster_id"], row["peer_size"], row["is_clustered"]) == (None, None, None)
        assert "no peer group" in row["reason"] and row["is_outlier"]
    exact = rows(con, f"FROM {call()[:-1]}, eps := 0.1, min_pts := 5) WHERE payment >= 5000")
    assert [row["is_outlier"] for row in exact] == [False] * 3


def test_a_group_with_few_rows_gets_no_verdict(con):
    con.execute("""
        INSERT INTO people SELECT 900 + i, 'clown', 99 FROM range(5) r(i);
        INSERT INTO payments SELECT 5000 + i, 900 + i, 50 + i, 3 FROM range(5) r(i)
    """)
    found = rows(con, f"FROM {call()} WHERE payment >= 5000")
    assert [(row["peer_size"], row["is_outlier"]) for row in found] == [(5, None)] * 5
    assert "too few rows" in found[0]["reason"]


def test_no_groups_at_all_and_no_data(con):
    query = f"SELECT count(*), count(peer_group), bool_or(is_outlier) FROM {call()}"
    assert con.execute(query.replace("pts := 4", "pts := 999")).fetchall() == [(1200, 0, False)]
    con.execute("DELETE FROM payments")
    assert rows(con, f"FROM {call()}") == []


def test_one_row_per_object_needs_no_data_id(con):
    query = "FROM subout.universe_outliers('people', 'person', 'payments')"
    refused(con, query, "repeated", "data_id")
    con.execute("DELETE FROM payments WHERE payment >= 300; ALTER TABLE payments DROP payment")
    assert sorted(column(con, f"SELECT person {query} WHERE outlier_rank <= 3")) == [0, 1, 2]


@pytest.mark.parametrize("kind", ["INTEGER", "DOUBLE", "DECIMAL(9, 2)", "TEXT"])
def test_keys_link_whatever_their_types(con, kind):
    con.execute(f"ALTER TABLE payments ALTER person TYPE {kind}")
    assert column(con, f"SELECT count(peer_group) FROM {call()}") == [1200]


def test_partitions_of_either_universe(con):
    con.execute("ALTER TABLE payments ADD half INT; UPDATE payments SET half = payment // 600")
    options = "partition_by := 'half', meta_partition_by := 'job', meta_min_dims := 1, " + PINNED
    found = rows(con, f"FROM {call(options)} ORDER BY outlier_rank")
    assert len(found) == 1200 and {row["half"] for row in found} == {0, 1}
    assert {row["payment"] for row in found[:3]} == {0, 1, 2}


def test_explain_compares_with_peers(con):
    query = f"""
        FROM subout.explain('payments', 'payment', keys := [0], meta := 'people',
                            meta_id := 'person', {PINNED}) WHERE feature = 'amount'
    """
    found = one(con, query)
    assert float(found["value"]) > 450 and 80 <= float(found["expected"]) <= 200


def test_bad_links_are_errors(con):
    refused(con, "FROM " + call("data_key := 'nope'"), "data_key", "'nope'")
    refused(con, "FROM " + call("data_key := ['person', 'hour']"), "data_key", "as many")
    refused(con, "FROM " + call("meta_eps := -1"), "meta_eps")
    refused(con, "FROM " + call("meta_features := ['amount']"), "meta_features", "'amount'")
    con.execute("INSERT INTO people VALUES (7, 'baker', 30)")
    refused(con, f"FROM {call()}", "person = 7", "repeated")
    con.execute("DELETE FROM people")
    refused(con, f"FROM {call()}", "meta table has no rows")
