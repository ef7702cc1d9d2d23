"""`findings` and `drift` on real tables with planted faults, and the cost of the report.

Findings: three columns of amounts each get a defect, which counts as found if one of the first ten
findings selects nearly the same rows (Jaccard 0.8). Drift: a model is fitted to half of a table,
and loads are drawn from the other half, as they are or with one column broken.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import common
import duckdb
import generators
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import duckdb_subout
from duckdb_subout.report import write_report

SHAPES = [("numbers", 5), ("numbers", 20), ("categories", 12), ("skew", 12)]


def amounts(table: pd.DataFrame) -> list[str]:
    numbers = table.select_dtypes("number")
    is_amount = (numbers.nunique() > 30) & (numbers.min() >= 0) & ((numbers > 0).mean() > 0.98)
    return [name for name in numbers if is_amount[name] and not name.endswith("_id")]


def defects_found(table: pd.DataFrame, rng: np.random.Generator) -> int:
    con, dirty = duckdb_subout.connect(), table.copy()
    names, order = rng.choice(amounts(table), 3, replace=False), rng.permutation(len(table))
    parts = order[:10], order[10:40], order[40 : 40 + len(table) // 30]
    dirty.loc[parts[0], names[0]] *= 100
    dirty.loc[parts[1], names[1]] = -1
    dirty.loc[parts[2], names[2]] = 99999999
    con.register("t", dirty.assign(id=dirty.index))
    found = con.sql("SELECT predicate FROM subout.findings('t', 'id', top := 10)").fetchall()
    rows = [{*con.sql(f"SELECT id FROM t WHERE {own}").df()["id"]} for (own,) in found]
    return sum(any(len(a & b) >= 0.8 * len(a | b) for b in rows) for a in map(set, parts))


def broken(column: pd.Series, rng: np.random.Generator) -> Iterator[pd.Series]:
    some = rng.random(len(column))
    yield from (column * 100, column * 0 + column.median(), column.where(some > 0.2))
    yield column.where(some > 0.05, -999)


def drift_counts(table: pd.DataFrame, rng: np.random.Generator, runs: int) -> list[str]:
    con, half, names = duckdb_subout.connect(), len(table) // 2, amounts(table)
    con.register("old", table[:half])
    con.execute("CREATE TABLE model AS FROM subout.fit('old')")

    def blamed(load: pd.DataFrame) -> list[str]:
        con.register("t", load)
        query = "SELECT feature FROM subout.drift('model', 't') WHERE has_drifted"
        return [name for (name,) in con.sql(query).fetchall()]

    sizes = np.geomspace(100, half, 4 * runs).astype(int)
    alarms = sum(bool(blamed(table[half:].sample(size, random_state=rng))) for size in sizes)
    named = []
    for name in rng.choice(names, runs):
        load = table[half:].sample(400, random_state=rng)
        named += [blamed(load.assign(**{name: own})) == [name] for own in broken(load[name], rng)]
    return [f"{alarms} of {len(sizes)}", f"{sum(named)} of {len(named)}"]


def costs(shape: str, rows: int, width: int, page: Path) -> list[str]:
    con, table = duckdb_subout.connect(), getattr(generators, shape)(rows, width)
    con.from_arrow(table).create("t")
    con.execute("CREATE TABLE model AS FROM subout.fit('t', 'id')")
    values = generators.planted(rows, width)
    forest = common.seconds(lambda: IsolationForest(n_jobs=-1).fit(values).score_samples(values))
    outliers, *others = (
        common.seconds(lambda call=call: con.execute(f"CREATE OR REPLACE TABLE r AS FROM {call}"))
        for call in (
            "subout.outliers('t', 'id')",
            "subout.findings('t', 'id')",
            "subout.drift('model', 't')",
        )
    )
    report = common.seconds(lambda: write_report(con, "t", page, "id"))
    speeds = [f"{own:.2f} ({forest / own:.1f})" for own in (outliers, *others)]
    return [
        f"{forest:.2f}",
        *speeds,
        f"{report / outliers:.1f}",
        f"{page.stat().st_size / 1e6:.1f}",
    ]


def main() -> None:
    given = common.parser(__doc__, "tables/").parse_args()
    rng, runs, lines = np.random.default_rng(0), 1 if given.quick else 10, []
    for path in common.data_sets(given.data / "tables"):
        table = duckdb.read_parquet(str(path)).df().sample(frac=1, random_state=rng)
        if len(table) >= 1000 and len(names := amounts(table)) >= 3:
            table = table.reset_index(drop=True).astype(dict.fromkeys(names, float))
            found = sum(defects_found(table, rng) for _ in range(runs))
            lines.append([path.stem, f"{found} of {3 * runs}", *drift_counts(table, rng, runs)])
    head = ["table", "defects found", "sound loads that fail", "broken column named alone"]
    common.show("Planted faults", head, lines)
    rows = 5000 if given.quick else 1_000_000
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        costs("numbers", 3000, 5, page)  # loads the kernels
        lines = [[f"{shape}, {width}", *costs(shape, rows, width, page)] for shape, width in SHAPES]
    head = ["columns", "Isolation Forest", "outliers", "findings", "drift"]
    common.show(
        f"{rows:,} rows, {common.machine()}", [*head, "report ÷ outliers", "report MB"], lines
    )


if __name__ == "__main__":
    main()
