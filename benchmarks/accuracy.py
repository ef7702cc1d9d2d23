"""ROC AUC and average precision of subout.outliers beside PyOD's detectors, all untuned."""

import warnings
from importlib.metadata import version
from pathlib import Path

import common
import numpy as np
from pyod.models.ecod import ECOD
from pyod.models.hbos import HBOS
from pyod.models.iforest import IForest
from pyod.models.knn import KNN
from pyod.models.lof import LOF
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import StandardScaler

import duckdb_subout

MOST_ROWS = 10_000
PEERS = {
    "IForest": lambda: IForest(random_state=0),
    "ECOD": ECOD,
    "HBOS": HBOS,
    "KNN": KNN,
    "LOF": LOF,
}
NAMES = ["subout", *PEERS]
MEASURES = {"ROC AUC": roc_auc_score, "average precision": average_precision_score}
FAMILIES = {"adbench": "ADBench", "hics": "HiCS"}
INTRODUCTION = """\
# Accuracy

How well `outlier_score` ranks labelled outliers, beside five detectors of PyOD {pyod}. Each
runs with its defaults and sees no labels. PyOD gets standardised columns, and Isolation Forest
(IForest) one seed. A larger set is cut to a fixed random sample of {rows:,} rows, which leaves
some sets with very few outliers and their figures noisy. The best figure of each row is bold.

ADBench (Han et al. 2022) collects real data, labelled by the sources that it cites. The HiCS sets
(Keller, Müller and Böhm 2012) are synthetic, with outliers that show only in a few columns. The
ranking was developed with these sets in view, so expect somewhat less on new data.

This command writes the page; [benchmarks/README.md](../benchmarks/README.md) describes `DATA`:

    python benchmarks/accuracy.py DATA --write
"""


def subout(values: np.ndarray) -> np.ndarray:
    with duckdb_subout.connect() as con:
        con.register("t", common.as_table(values))
        query = "SELECT outlier_score FROM subout.outliers('t', 'id') ORDER BY id"
        return con.execute(query).fetchnumpy()["outlier_score"]


def measure(path: Path, most: int) -> tuple[list[str], np.ndarray]:
    """A set's name and size, and its figures by measure and method."""
    values, labels = common.labelled(path, most)
    standard = StandardScaler().fit_transform(values)
    with warnings.catch_warnings(action="ignore"):  # PyOD's, about constant columns and ties
        scores = [peer().fit(standard).decision_scores_ for peer in PEERS.values()]
    scores.insert(0, subout(values))
    figures = [[of(labels, score) for score in scores] for of in MEASURES.values()]
    size = "{:,} x {}".format(*values.shape)
    return [path.stem, size, f"{labels.sum():,}"], np.array(figures)


def cells(figures: np.ndarray) -> list[str]:
    shown = figures.round(3)
    marked = [f"**{value:.3f}**" if value == shown.max() else f"{value:.3f}" for value in shown]
    return [*marked, f"{figures[0] / figures[1]:.2f}"]


def report(results: dict[str, list[tuple[list[str], np.ndarray]]]) -> str:
    columns, means, sections = [*NAMES, "subout ÷ IForest"], [], []
    for family, sets in results.items():
        for m, name in enumerate(MEASURES):
            figures = np.array([found[m] for _, found in sets])
            losses = (figures[:, 0].round(3) < figures[:, 1].round(3)).sum()
            means.append([family, name, *cells(figures.mean(axis=0)), f"{losses} of {len(sets)}"])
            lines = [[*about, *cells(found[m])] for about, found in sets]
            table = common.markdown(["set", "size", "outliers", *columns], lines)
            sections.append(f"## {family}: {name}\n\n{table}\n")
    table = common.markdown(["sets", "measure", *columns, "sets lost to IForest"], means)
    return "\n".join([f"## Means\n\n{table}\n", *sections])


def main() -> None:
    parser = common.parser(__doc__, "adbench/ and hics/")
    parser.add_argument("--write", action="store_true", help="also write docs/accuracy.md")
    given = parser.parse_args()
    if given.quick and given.write:
        parser.error("--write needs a full run; leave out --quick")
    most, count = (500, 2) if given.quick else (MOST_ROWS, None)
    tables = report(
        {
            family: [measure(path, most) for path in common.data_sets(given.data / folder)[:count]]
            for folder, family in FAMILIES.items()
        }
    )
    print(tables)
    if given.write:
        introduction = INTRODUCTION.format(pyod=version("pyod"), rows=most)
        (common.DOCS / "accuracy.md").write_text(f"{introduction}\n{tables}", encoding="utf-8")


if __name__ == "__main__":
    main()
