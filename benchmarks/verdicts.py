"""`subout.outliers` on real tables with their own columns, beside what a user would run instead.

The peers get standardised numbers, a column for each category, and for a code with many values the
number of its rows. Swapped cells are those of `cells.py`.
"""

from pathlib import Path

import cells
import common
import duckdb
import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, roc_auc_score

import duckdb_subout


def read(path: Path, quick: bool) -> pd.DataFrame:
    table = duckdb.read_parquet(str(path)).df().drop(columns="id", errors="ignore")
    return table.sample(300, random_state=0).reset_index(drop=True) if quick else table


def judged(table: pd.DataFrame) -> pd.DataFrame:
    con = duckdb_subout.connect()
    con.register("t", table.assign(id=table.index))
    return con.sql("FROM subout.outliers('t', 'id') ORDER BY id").df().fillna({"outlier_score": 0})


def forest(table: pd.DataFrame) -> np.ndarray:
    wide = [n for n in table if not cells.is_number(table[n]) and table[n].nunique() > 60]
    counts = {name: table[name].map(table[name].value_counts()).astype(float) for name in wide}
    values = cells.encoded(table.assign(**counts))
    return -IsolationForest(random_state=0).fit(values).score_samples(values)


def labelled(table: pd.DataFrame) -> list[str]:
    labels = table.pop("label")
    scores = judged(table)["outlier_score"], forest(table)
    measures = average_precision_score, roc_auc_score
    return [f"{measure(labels, own):.2f}" for measure in measures for own in scores]


def swapped(table: pd.DataFrame, seeds: int) -> list[str]:
    found = []
    for seed in range(seeds):
        dirty, faults = cells.swapped(table, np.random.default_rng(seed))
        scores = judged(dirty)["outlier_score"], cells.neighbour_distances(dirty), forest(dirty)
        found.append([average_precision_score(table.index.isin(faults), own) for own in scores])
    return [f"{judged(table)['is_outlier'].mean():.2%}", *(f"{x:.2f}" for x in np.mean(found, 0))]


def main() -> None:
    given = common.parser(__doc__, "labelled/ and tables/").parse_args()
    cases, plain = (common.data_sets(given.data / name) for name in ("labelled", "tables"))
    common.show(
        "Fraud and rare events",
        ["table", "average precision", "forest", "ROC AUC", "forest"],
        ([path.stem, *labelled(read(path, given.quick))] for path in cases),
    )
    common.show(
        "Rows flagged as they come, and average precision on swapped cells",
        ["table", "flagged", "subout", "nearest neighbours", "forest"],
        ([path.stem, *swapped(read(path, given.quick), 1 if given.quick else 3)] for path in plain),
    )


if __name__ == "__main__":
    main()
