"""How well `subout.cells` finds and mends values that are swapped into real tables.

In one row of 50, one cell gets the value of another row: another category, or a number at least 30
percentiles away. Every column keeps its distribution, so only the rest of the row shows the fault.
The peer ranks rows by the distance to their fifth nearest neighbour.
"""

import common
import duckdb
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from sklearn.neighbors import NearestNeighbors

import duckdb_subout


def is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def swapped(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, dict]:
    """A dirty copy, and for each changed row the column."""
    repeated = [name for name in table if 1 < table[name].nunique() < len(table) / 2]
    names = [
        n for n in table if is_number(table[n]) or (n in repeated and table[n].dtype.kind != "M")
    ]
    ranks = table[[name for name in names if is_number(table[name])]].rank(pct=True)
    dirty, faults = table.copy(), {}
    while len(faults) < max(15, len(table) // 50):
        (row, donor), name = rng.integers(len(table), size=2), rng.choice(names)
        pair = table[name][[row, donor]]
        is_far = name not in ranks or np.ptp(ranks[name][[row, donor]].to_numpy()) >= 0.3
        if row not in faults and pair.nunique() == 2 and is_far:
            dirty.loc[row, name], faults[row] = table[name][donor], name
    return dirty, faults


def encoded(table: pd.DataFrame) -> np.ndarray:
    numbers = table[[name for name in table if is_number(table[name])]].astype(float)
    few = [name for name in table if name not in numbers and table[name].nunique() <= 60]
    parts = [((numbers - numbers.mean()) / numbers.std()).fillna(0)]
    parts += [pd.get_dummies(table[name], dtype=float) for name in few]
    return np.hstack(parts)


def neighbour_distances(table: pd.DataFrame) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(encoded(table)).kneighbors()[0][:, -1]


def measured(table: pd.DataFrame, seed: int) -> list[float]:
    dirty, faults = swapped(table, np.random.default_rng(seed))
    con, labels = duckdb_subout.connect(), table.index.isin(faults)
    con.register("t", dirty.assign(id=dirty.index))
    found = con.sql(f"FROM subout.cells('t', 'id', top := {len(table)}) ORDER BY cell_rank").df()
    found = found.drop_duplicates("id")
    scores = (1 / found.set_index("id")["cell_rank"]).reindex(table.index, fill_value=0)
    hits = [cell for cell in found.head(len(faults)).itertuples() if cell.id in faults]
    blamed, mended = [cell for cell in hits if cell.feature == faults[cell.id]], 0
    for cell in blamed:
        true, wrong = table[cell.feature][cell.id], dirty[cell.feature][cell.id]
        if np.isnan(cell.expected_number):
            mended += str(cell.expected).lower() == str(true).lower()
        else:
            mended += abs(cell.expected_number - true) <= abs(wrong - true) / 3
    precisions = [average_precision_score(labels, s) for s in (scores, neighbour_distances(dirty))]
    return [*precisions, len(blamed) / max(len(hits), 1), mended / max(len(blamed), 1)]


def main() -> None:
    options = common.parser(__doc__, "tables/").parse_args()
    found = {}
    for path in common.data_sets(options.data / "tables"):
        table = duckdb.read_parquet(str(path)).df().drop(columns="id", errors="ignore")
        table = table.head(300) if options.quick else table
        seeds = range(1 if options.quick else 10)
        found[path.stem] = np.mean([measured(table, seed) for seed in seeds], axis=0)
    found["mean"] = np.mean(list(found.values()), axis=0)
    common.show(
        "Swapped cells",
        ["table", "average precision", "nearest neighbours", "right column", "right value"],
        (
            [name, f"{a:.2f}", f"{b:.2f}", f"{c:.0%}", f"{d:.0%}"]
            for name, (a, b, c, d) in found.items()
        ),
    )


if __name__ == "__main__":
    main()
