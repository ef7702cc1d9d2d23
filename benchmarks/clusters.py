"""Guided search with no parameters: planted subspace clusters, and real classes beside HDBSCAN."""

from collections.abc import Iterator
from pathlib import Path

import common
import numpy as np
import pyarrow.parquet as pq
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_mutual_info_score

import duckdb_subout

Cluster = tuple[set[str], set[int]]
MOST_ROWS = 100_000
MEMBERS = "FROM subout.memberships('t', 'id')"


def recovered(values: np.ndarray, truth: list[Cluster]) -> float:
    with duckdb_subout.connect() as con:
        con.register("t", common.as_table(values))
        found = con.sql(f"SELECT subspace, list(id) {MEMBERS} GROUP BY cluster_id, subspace")
        return e4sc([(set(columns), set(rows)) for columns, rows in found.fetchall()], truth)


def e4sc(clusters: list[Cluster], truth: list[Cluster]) -> float:
    """How well found clusters match true ones in their cells, and true ones the found."""
    scores = np.zeros((max(len(clusters), 1), len(truth)))
    for i, (columns, rows) in enumerate(clusters):
        for k, (true_columns, true_rows) in enumerate(truth):
            cells = len(columns) * len(rows) + len(true_columns) * len(true_rows)
            scores[i, k] = 2 * len(columns & true_columns) * len(rows & true_rows) / cells
    a, b = scores.max(axis=0).mean(), scores.max(axis=1).mean()
    return 2 * a * b / (a + b) if a else 0.0


def shape(kind: str, size: int, random: np.random.Generator) -> np.ndarray:
    width, along = random.integers(3, 8), random.uniform(-1, 1, (size, 1))
    if kind == "round":
        spread = random.uniform(0.005, 0.05)
        return random.normal(random.uniform(0.15, 0.85, width), spread, (size, width))
    if kind == "lines":
        slopes = random.uniform(0.25, 0.45, width) * random.choice([-1, 1], width)
        return random.normal(0.5 + along * slopes, 0.012)
    return random.normal(
        0.5 + 0.35 * np.sin(along * [1.5, 2, 2.5] + random.uniform(0, 6, 3)), 0.012
    )


def generated(kind: str, seed: int) -> tuple[np.ndarray, list[Cluster]]:
    """Two to five clusters of uneven size in 10 to 30 uniform columns, with up to 40% noise."""
    random = np.random.default_rng(seed)
    values, truth = random.random((random.integers(2000, 20_000), random.integers(10, 31))), []
    ends = random.uniform(1, 4, random.integers(2, 6)).cumsum()
    ends = (ends / ends[-1] * len(values) * random.uniform(0.6, 1)).astype(int)
    for rows in np.split(np.arange(len(values)), ends)[:-1]:
        own = shape(kind, len(rows), random)
        columns = random.choice(values.shape[1], own.shape[1], replace=False)
        values[np.ix_(rows, columns)] = own
        truth.append(({f"x{j}" for j in columns}, set(rows.tolist())))
    return values, truth


def published(folder: Path) -> Iterator[tuple[np.ndarray, list[Cluster]]]:
    for path in common.data_sets(folder):
        truth = pq.read_table(path.with_stem(f"{path.stem}_truth")).to_pylist()
        clusters = [({f"x{j}" for j in own["dims"]}, set(own["ids"])) for own in truth]
        yield common.labelled(path, MOST_ROWS)[0], clusters


def classes(path: Path, most: int) -> list[str]:
    values, labels = common.labelled(path, most)
    ours, peer, scaled = np.zeros(len(labels), int), HDBSCAN(copy=True), common.minmax(values)
    with duckdb_subout.connect() as con:
        con.register("t", common.as_table(values))
        query = f"SELECT id, cluster_id {MEMBERS} WHERE is_primary"
        found = con.sql(query).fetchnumpy()
        seconds = common.seconds(lambda: con.sql(query).fetchnumpy())
    ours[found["id"]], ratio = (
        found["cluster_id"],
        common.seconds(lambda: peer.fit(scaled)) / seconds,
    )
    figures = [f"{adjusted_mutual_info_score(labels, own):.2f}" for own in (ours, peer.labels_)]
    return [path.stem, "{:,} x {}".format(*values.shape), str(ours.max()), *figures, f"{ratio:.1f}"]


def main() -> None:
    given = common.parser(__doc__, "planted/ and classes/").parse_args()
    seeds, most = (range(1), 300) if given.quick else (range(20), MOST_ROWS)
    families = {"OpenSubspace": published(given.data / "planted")} | {
        kind: [generated(kind, seed) for seed in seeds] for kind in ("round", "lines", "curves")
    }
    results = {name: [recovered(*case) for case in cases] for name, cases in families.items()}
    lines = [[n, len(r), f"{np.mean(r):.2f}", f"{min(r):.2f}"] for n, r in results.items()]
    common.show("E4SC on planted clusters", ["clusters", "tables", "mean", "worst"], lines)
    common.show(
        "Adjusted mutual information of the primary cluster with real classes",
        ["set", "size", "clusters", "subout", "HDBSCAN", "times as fast"],
        [classes(path, most) for path in common.data_sets(given.data / "classes")],
    )


if __name__ == "__main__":
    main()
