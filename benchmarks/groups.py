"""Groups of 50 and 80 rows, mined together and one by one: what each way finds, and its time."""

import time

import common
import numpy as np
from clusters import e4sc
from sklearn.metrics import average_precision_score

import duckdb_subout
from duckdb_subout.pipeline import small_groups

BY = "'t', 'id', partition_by := 'part'"
MEMBERS = f"SELECT subspace, list(id) FROM subout.memberships({BY}) GROUP BY cluster_id, subspace"


def planted(groups: int, size: int) -> tuple[np.ndarray, list]:
    """Each group has two clusters, in three to five of eight columns, and a tenth of noise."""
    random, truth = np.random.default_rng(size), []
    values = random.random((groups * size, 8))
    for own in np.arange(len(values)).reshape(groups, size)[:, size // 10 :]:
        for rows in np.array_split(own, 2):
            columns = random.choice(8, random.integers(3, 6), replace=False)
            centre = random.uniform(0.1, 0.9, len(columns))
            values[np.ix_(rows, columns)] = random.normal(centre, 0.015, (len(rows), len(columns)))
            truth.append(({f"x{j}" for j in columns}, set(rows.tolist())))
    return values, truth


def voids(groups: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each of five pairs of columns fills three corners of a square. One row in 200 lies in the
    fourth corner of the first pair."""
    random = np.random.default_rng(size)
    labels, corner = random.random(n := groups * size) < 0.005, random.integers(0, 3, (n, 5))
    corner[labels, 0] = 3
    return random.normal(np.hstack(np.divmod(corner, 2)), 0.03), labels


def both_ways(values: np.ndarray, truth: np.ndarray | list, size: int) -> list[str]:
    figures, seconds = [], []
    with duckdb_subout.connect() as con:
        con.register("t", common.as_table(values, part=np.arange(len(values)) // size))
        for small_groups.MANY in (len(values), 1):
            start = time.perf_counter()
            if isinstance(truth, list):
                found = [(set(columns), set(rows)) for columns, rows in con.sql(MEMBERS).fetchall()]
                seconds.append(time.perf_counter() - start)
                figures.append(e4sc(found, truth))
            else:
                found = con.sql(f"SELECT outlier_score FROM subout.outliers({BY}) ORDER BY id")
                scores = found.fetchnumpy()["outlier_score"]
                seconds.append(time.perf_counter() - start)
                figures.append(average_precision_score(truth, scores))
    return [*(f"{own:.2f}" for own in figures), f"{seconds[0] / seconds[1]:.0f}"]


def main() -> None:
    given = common.parser(__doc__, "adbench/").parse_args()
    groups, lines = 4 if given.quick else 250, []
    both_ways(*voids(4, 50), 50)  # loads the kernels
    for size in (50, 80):
        cases = {"planted clusters, E4SC": planted(groups, size)}
        cases["rows in a void, average precision"] = voids(max(groups, 20), size)
        for name in ("donors", "shuttle"):
            values, labels = common.labelled(given.data / f"adbench/{name}.parquet", groups * size)
            order = np.random.default_rng(0).permutation(len(values))
            cases[f"ADBench {name}, average precision"] = values[order], labels[order]
        lines += [[name, size, *both_ways(*case, size)] for name, case in cases.items()]
    header = ["data and measure", "rows a group", "one by one", "together", "times as fast"]
    common.show(f"{groups} groups ({common.machine()})", header, lines)


if __name__ == "__main__":
    main()
