"""A model that an earlier version stored keeps opening, whole. The present format is as written."""

import json
import re
from pathlib import Path

import generate
import numpy as np
import pytest
from support import ROOT, column, load, refused, rows

from duckdb_subout.storage import table

OLD = Path(__file__).parent / "format_1"
KINDS = ["plain", "exact", "partitioned", "spelt_partitions", "known", "peers"]


@pytest.fixture
def con(con, monkeypatch):
    monkeypatch.chdir(OLD)
    con.execute("SET TimeZone = 'Asia/Tokyo'")
    return con


def scored(con, model, kind):
    meta = ", meta := 'shops.parquet'" * (kind == "peers")
    return rows(con, f"FROM subout.score('{model}', 'rows.parquet', 'id'{meta}) ORDER BY id")


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_places_rows_as_it_did(con, kind):
    now = scored(con, f"{kind}.parquet", kind)
    then = rows(con, f"FROM 'scores.parquet' WHERE model = '{kind}' ORDER BY id")
    for name in ("cluster_id", "peer_group", "peer_size", "unseen_features"):
        assert [row[name] for row in now] == [row[name] for row in then], name
    loose = [row["is_clustered"] is False for row in now]
    assert loose == [row["is_outlier"] is True for row in then] and any(loose)
    if kind == "exact":
        assert [row["is_outlier"] for row in now] == [row["is_outlier"] for row in then]


@pytest.mark.parametrize("kind", ["plain", "partitioned", "spelt_partitions", "peers"])
def test_format_1_learns_the_score_and_the_verdict_from_the_rows_that_it_holds(con, kind):
    found = scored(con, f"{kind}.parquet", kind)
    (threshold,) = column(
        con, f"SELECT DISTINCT threshold FROM subout.summary(model := '{kind}.parquet')"
    )
    assert all(row["is_outlier"] == (row["outlier_score"] > threshold) for row in found)
    top = sorted(found, key=lambda row: -row["outlier_score"])[:5]
    assert sum(row["id"] % 50 == 7 for row in top) >= 4
    assert all(row["outlier_percentile"] > 95 and row["reason"] for row in top)
    assert all(row["id"] % 50 == 7 or row["id"] % 41 == 40 for row in found if row["is_outlier"])


def test_format_1_keeps_its_known_cases(con):
    found = scored(con, "known.parquet", "known")
    moved = [row["outlier_score"] - row["unsteered_score"] for row in found]
    assert min(moved[7], moved[57], moved[107]) > 1 and max(moved[8], moved[9]) < 0


@pytest.mark.parametrize("kind", KINDS)
def test_format_1_keeps_its_columns_options_and_groups(con, kind):
    now = rows(con, f"FROM subout.summary(model := '{kind}.parquet')")
    then = rows(con, f"SELECT * EXCLUDE (model) FROM 'summaries.parquet' WHERE model = '{kind}'")
    for row in now:
        for treatment in row["treatments"] + (row["meta_treatments"] or []):
            treatment.pop("stray_cells", 0)
    assert [{name: row[name] for name in then[0]} for row in now] == then


@pytest.mark.parametrize("kind", KINDS)
def test_a_migrated_model_can_be_stored_again(con, kind):
    model = table.from_table(con.read_parquet(f"{kind}.parquet").to_arrow_table())
    load(con, "again", table.to_columns(model))
    assert column(con, "SELECT DISTINCT format FROM again") == [table.FORMAT]
    assert scored(con, "again", kind) == scored(con, f"{kind}.parquet", kind)


@pytest.fixture
def parts(con):
    con.execute("""
        CREATE TABLE t AS
        SELECT r.* REPLACE (id + 240 * copy AS id) FROM 'rows.parquet' r, range(4) c(copy);
        CREATE TABLE m AS FROM subout.fit(
            't', 'id', known := 'verdict', meta := 'shops.parquet', meta_id := 'shop'
        )
    """)
    return con.execute("SELECT content, numbers FROM m ORDER BY part").fetchall()


def test_the_stored_keys_are_those_of_the_written_schema(con, parts):
    orders = generate.dirty_orders(1000)[0]
    is_refund = np.arange(1000) % 20 == 9
    orders["total"] *= np.where(is_refund, -1, 1)
    noise = np.random.default_rng(0).normal(size=1000)
    orders["weight"] = orders["price"] + orders["hour"] + noise * np.where(is_refund, 20, 1)
    orders["customer"] = np.where(np.arange(1000) < 30, "business", "private")
    load(con, "t", orders | {"is_refund": is_refund})
    load(con, "many", generate.hidden(5000) | {"half": np.arange(5000) < 100})
    con.execute("ALTER TABLE many ADD verdict BOOLEAN; UPDATE many SET verdict = true WHERE id = 0")
    load(con, "paid", generate.accounts(0, 20, 200))
    con.execute("ALTER TABLE paid ADD verdict BOOLEAN; UPDATE paid SET verdict = true WHERE id = 0")
    followed = "entity := 'account', \"time\" := 'at', known := 'verdict'"
    keys, options = set(), "partition_by := 'half', known := 'verdict'"
    for content in [
        *(own for own, _ in parts),
        *column(con, "SELECT content FROM subout.fit('t', 'id')"),
        *column(con, f"SELECT content FROM subout.fit('paid', 'id', {followed})"),
        *column(
            con,
            f"SELECT content FROM subout.fit('many', 'id', {options})",
        ),
    ]:
        json.loads(content, object_hook=lambda own: keys.update(() if "scale" in own else own))
    page = (ROOT / "docs" / "model-format.md").read_text("utf-8").split("## The document")[1]
    cells = re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)
    assert keys - {"part", "start", "shape"} == set(re.findall(r"\w+", " ".join(cells)))


@pytest.mark.parametrize(
    "damage",
    [
        lambda group: group["clusters"][0]["subspace"].__setitem__(0, 99),
        lambda group: group["clusters"][0]["dense_rows"]["shape"].reverse(),
        lambda group: group["scales"].update(start=10**9),
        lambda group: group["ranking"]["isolation"]["columns"].pop(),
        lambda group: group["ranking"]["isolation"].update(round_tiles=5),
        lambda group: group["ranking"]["space"]["rarity_counts"].__setitem__(0, 500),
        lambda group: group["ranking"]["space"]["features"].__setitem__(0, 99),
        lambda group: group["ranking"]["known_cases"]["cleared"]["shape"].__setitem__(2, 3),
    ],
)
def test_indices_that_a_kernel_would_follow_are_checked(con, parts, damage):
    damage(group := json.loads(parts[1][0]))
    parts[1] = json.dumps(group), parts[1][1]
    checksum = table._checksum([(content, np.array(numbers)) for content, numbers in parts])
    con.execute(
        "UPDATE m SET checksum = ?, content = if(part = 1, ?, content)", [checksum, parts[1][0]]
    )
    refused(con, "FROM subout.summary(model := 'm')", "damaged")


@pytest.mark.parametrize("kind", ["plain", "partitioned"])
def test_format_1_learns_rules_for_cells_from_the_rows_that_it_holds(con, kind):
    query = "FROM subout.cells('{}', 'id', model := '{}.parquet', top := 9999) WHERE is_suspect"
    assert len(rows(con, query.format("rows.parquet", kind))) <= 2
    con.execute("CREATE TABLE t AS SELECT * REPLACE (if(id = 5, 1e6, x) AS x) FROM 'rows.parquet'")
    assert (5, "x") in [
        (cell["id"], cell["feature"]) for cell in rows(con, query.format("t", kind))
    ]
