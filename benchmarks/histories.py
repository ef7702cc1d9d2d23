"""`entity` and `time`: card fraud, schemes planted in a real bank, and growth with rows.

On card fraud the peer is Isolation Forest on what an analyst would derive with window functions.
Each size of the growth table runs in a process of its own.
"""

from collections import Counter
from datetime import timedelta
from pathlib import Path

import common
import forest
import numpy as np
import pyarrow as pa
import scale
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score

import duckdb_subout

QUEUE = 25  # accounts that get opened
DEPOSIT, WITHDRAWAL = ("PRIJEM", "VKLAD"), ("VYDAJ", "VYBER")
RECEIVED, SENT = ("PRIJEM", "PREVOD Z UCTU"), ("VYDAJ", "PREVOD NA UCET")
# From an account's largest amount to rows: a day, a kind, and the range of the amount.
SCHEMES = {
    "one large deposit": lambda top: [(0, DEPOSIT, 6 * top, 10 * top)],
    "structuring": lambda _: [(day, DEPOSIT, 9500, 9900) for day in range(8)],
    "slow structuring": lambda _: [(day, DEPOSIT, 9000, 9900) for day in range(0, 28, 4)],
    "pass-through": lambda _: [
        (10 * k, kind, 30_000 + 5000 * k, 30_200 + 5000 * k)
        for k in range(3)
        for kind in (RECEIVED, WITHDRAWAL)
    ],
    "round trip": lambda _: [
        (day + late, kind, 24_500, 25_000)
        for day in (0, 12)
        for late, kind in ((0, SENT), (3, RECEIVED))
    ],
    "fan-out": lambda _: [(k // 2, SENT, 800, 4000) for k in range(10)],
    "fan-in": lambda _: [(k, RECEIVED, 1500, 6000) for k in range(8)],
    "draining": lambda _: [(k // 3, WITHDRAWAL, 2000, 6000) for k in range(10)],
    "rising deposits": lambda top: [
        (3 * k, DEPOSIT, *[top * 1.3 ** (k - 2)] * 2) for k in range(8)
    ],
}
GENERATED = """
    CREATE TABLE t AS SELECT i AS id, hash(i, 1) % {entities} AS account,
        TIMESTAMP '2025-01-01' + to_seconds((hash(i, 2) % 31536000)::BIGINT) AS booked,
        round(-50 * ln((hash(i, 3) % 99999 + 1) / 1e5), 2) AS amount,
        ['card', 'cash', 'in', 'out'][1 + (hash(i, 4) % 4)::INT] AS kind,
        hash(i, 5) % 20 + account % 1000 AS payee_id
    FROM range({rows}) AS r(i)
"""


def card_fraud(path: Path, quick: bool) -> list[str]:
    con = duckdb_subout.connect()
    table = con.read_parquet(str(path)).limit(2000 if quick else 10**9).to_arrow_table()
    labels = table["label"].to_numpy()
    con.register("t", table.drop_columns("label").append_column("id", [np.arange(len(table))]))
    codes = [
        name for name in table.column_names if name not in ("entity_id", "at", "amount", "label")
    ]
    shares = "".join(
        f", ln(count(*) OVER (PARTITION BY entity_id, {name}) / count(*) OVER own)"
        for name in codes
    )
    derived = con.sql(f"""
        SELECT ln(1 + abs(amount)) AS size, size - median(size) OVER own, hour("at"),
            ln(1 + coalesce(epoch("at") - epoch(lag("at") OVER past), 1e6)),
            count(*) OVER (past RANGE INTERVAL 1 DAY PRECEDING) {shares}
        FROM t
        WINDOW own AS (PARTITION BY entity_id), past AS (PARTITION BY entity_id ORDER BY "at")
        ORDER BY id""").fetchall()
    forests = (IsolationForest(random_state=seed).fit(derived) for seed in range(3))
    peer = np.mean(
        [average_precision_score(labels, -own.score_samples(derived)) for own in forests]
    )
    by_amount = average_precision_score(labels, table["amount"])
    query = "SELECT outlier_score FROM subout.outliers('t', 'id'{}) ORDER BY id"
    ours = [
        average_precision_score(labels, con.sql(query.format(more)).fetchall())
        for more in (", entity := 'entity_id', time := 'at'", "")
    ]
    return [path.stem, *(f"{value:.2f}" for value in (*ours, peer, by_amount))]


def planted(path: Path, seed: int) -> tuple[list[str], list[str], int]:
    """The schemes that are queued and that are flagged, and how many other accounts are flagged."""
    con, random = duckdb_subout.connect(), np.random.default_rng(seed)
    con.read_parquet(str(path)).create_view("bank")
    modest = con.sql("""SELECT account_id, max(amount), max(date) FROM bank GROUP BY ALL
        HAVING count(*) > 40 AND max(amount) < 12000 ORDER BY 1""").fetchall()
    guilty, added = {}, []
    for place, (name, scheme) in zip(
        random.permutation(len(modest)), SCHEMES.items(), strict=False
    ):
        account, top, last = modest[place]
        guilty[account], start = name, last - timedelta(int(random.integers(30, 80)))
        for day, (kind, operation), low, high in scheme(top):
            row = {"account_id": account, "date": start + timedelta(day), "type": kind}
            row |= {"operation": operation, "amount": round(random.uniform(low, high), -2)}
            row["account"] = int(random.integers(1e7, 1e8)) if "PREVOD" in operation else None
            added.append(row)
    con.register("added", pa.Table.from_pylist(added))
    con.execute("""CREATE TABLE t AS SELECT row_number() OVER () AS id, *
        FROM (SELECT * EXCLUDE (trans_id, balance) FROM bank UNION ALL BY NAME FROM added)""")
    found = con.sql("""SELECT account_id, outlier_rank, is_outlier
        FROM subout.entities('t', 'id', entity := 'account_id', time := 'date')""").fetchall()
    queued = [guilty[own] for own, rank, _ in found if own in guilty and rank <= QUEUE]
    flagged = [guilty.get(own, "") for own, _, is_outlier in found if is_outlier]
    return queued, flagged, flagged.count("")


def timed(rows: int, entities: int) -> tuple[float, float, float]:
    """Seconds, the forest's seconds on the columns as they are, and the peak memory before that."""
    con = duckdb_subout.connect()
    query = scale.CONSUME + "subout.entities('t', 'id', entity := 'account', time := 'booked')"
    con.execute(GENERATED.format(rows=2000, entities=20)).execute(query).execute("DROP TABLE t")
    con.execute(GENERATED.format(rows=rows, entities=entities))
    ours, peak = common.seconds(lambda: con.execute(query).fetchall()), scale.peak()
    plain = "SELECT * REPLACE (epoch(booked) AS booked) FROM t"
    return ours, common.seconds(lambda: forest.scores(con, plain)), peak


def growth(rows: int, entities: int) -> list[str]:
    ours, peer, peak = common.call_alone(timed, rows, entities)
    return [f"{rows:,}", f"{entities:,}", f"{ours:.1f}", f"{peer / ours:.1f}", f"{peak / 1e9:.1f}"]


def main() -> None:
    given = common.parser(__doc__, "histories/ and bank/").parse_args()
    common.show(
        "Average precision on card fraud",
        ["table", "with entity and time", "without", "forest on derived features", "amount"],
        (card_fraud(path, given.quick) for path in common.data_sets(given.data / "histories")),
    )
    seeds = range(1 if given.quick else 10)
    queued, flagged, others = zip(
        *(planted(given.data / "bank" / "trans.parquet", s) for s in seeds), strict=True
    )
    counts = [Counter(name for own in part for name in own) for part in (queued, flagged)]
    common.show(
        f"Of {len(seeds)} plantings, with {np.mean(others):.1f} other accounts flagged in each",
        ["scheme", f"in the top {QUEUE}", "flagged"],
        ([name, *(str(own[name]) for own in counts)] for name in SCHEMES),
    )
    shapes = (10**6, 10**4), (10**7, 10**5), (10**6, 1), (10**6, 10**6)
    common.show(
        "subout.entities on generated payments",
        ["rows", "accounts", "seconds", "speed against the forest", "peak GB"],
        (growth(*shape) for shape in ([(5000, 50)] if given.quick else shapes)),
    )


if __name__ == "__main__":
    main()
