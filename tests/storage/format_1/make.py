"""Writes the files beside it, when run in this folder with commit 139090a installed."""

import duckdb_subout

MODELS = {
    "plain": "",
    "exact": ", eps := 0.08, min_pts := 6, scale := 'minmax', features := ['x', 'y', 'day']",
    "partitioned": ", partition_by := ['since', 'open']",
    "spelt_partitions": ", partition_by := 'kind'",
    "known": ", known := 'verdict'",
    "peers": ", meta := 'shops', meta_id := 'shop'",
}

con = duckdb_subout.connect()
con.execute("""
    SET TimeZone = 'Asia/Tokyo';
    CREATE MACRO noise(seed, salt) AS md5_number_lower(seed || salt) % 1000 / 1000;
    CREATE TABLE shops AS
    SELECT i AS shop, 50 * (i % 2) + noise(i, 'a') AS area, 9 * (i % 2) + noise(i, 'r') AS rent
    FROM range(40) r(i);
    CREATE TABLE rows AS
    SELECT
        i AS id, i % 41 AS shop, ['card', 'CARD', 'cash', 'cash'][1 + i % 4] AS kind,
        if(i % 50 = 7, 40, 10 * (i % 4) + noise(i, 'x')) AS x,
        if(i % 45 = 3, NULL, 5 * (i % 4) + noise(i, 'y')) AS y,
        format('{:,.2f}', 900 + 100 * (i % 4) + 20 * noise(i, 'p')) AS price,
        [i % 4 + noise(i, 'v'), noise(i, 'w')] AS pair,
        DATE '2026-01-01' + (30 * (i % 4) + i % 3)::INT AS day,
        TIMESTAMPTZ '2026-03-01 00:00:00+00' + to_days((i % 2)::INT) AS since,
        i % 4 < 2 AS open,
        CASE WHEN i IN (7, 57) THEN true WHEN i IN (8, 9) THEN false END AS verdict
    FROM range(240) r(i);
    COPY shops TO 'shops.parquet'; COPY rows TO 'rows.parquet'
""")
scores, summaries = [], []
for name, options in MODELS.items():
    meta = ", meta := 'shops'" * (name == "peers")
    con.execute(f"COPY (FROM subout.fit('rows', 'id'{options})) TO '{name}.parquet' (CODEC zstd)")
    named = f"SELECT '{name}' AS model, * FROM subout"
    scores.append(f"{named}.score('{name}.parquet', 'rows', 'id'{meta})")
    summaries.append(f"{named}.summary(model := '{name}.parquet')")
for name, queries in (("scores", scores), ("summaries", summaries)):
    con.execute(f"COPY ({' UNION ALL '.join(queries)}) TO '{name}.parquet' (CODEC zstd)")
