"""The paper's section 3: quality and coverage of its model, SUBCLU and SCHISM on labelled data."""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np
import schism
from matplotlib.figure import Figure

import duckdb_subout
from duckdb_subout.clustering.quality import quality

MOST_ROWS, MOST_COLUMNS, MIN_DIMS = 1000, 12, 2
LOW, HIGH = 0.8, 0.9  # the coverage that the paper reports
EPS = (0.005, 0.01, 0.02, 0.04, 0.06, 0.09, 0.12, 0.16, 0.2, 0.25, 0.3, 0.4)
DENSITY_GRID = list(itertools.product(EPS, (4, 8, 16)))
SCHISM_GRID = list(itertools.product((2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30), (0.9, 0.5, 0.01)))


class Trial(NamedTuple):
    quality: float
    coverage: float
    clusters: int
    setting: str


def density(
    options: str, values: np.ndarray, labels: np.ndarray, eps: float, min_pts: int
) -> Trial:
    with duckdb_subout.connect() as con:
        con.register("t", common.as_table(values, label=labels))
        [(purity, coverage, count)] = con.execute(
            "SELECT quality, coverage, cluster_count FROM subout.quality('t', 'id', 'label',"
            f" scale := 'none', search := 'exact', min_dims := {MIN_DIMS}, eps := {eps},"
            f" min_pts := {min_pts}, {options.format(size=2 * min_pts)})"
        ).fetchall()
    return Trial(purity, coverage, count, f"eps {eps}, min_pts {min_pts}")


def grid(values: np.ndarray, labels: np.ndarray, intervals: int, tau: float) -> Trial:
    found = schism.clusters(values, intervals, tau, MIN_DIMS)
    covered = np.zeros(len(values), bool)
    for rows in found:
        covered[rows] = True
    purity = quality([labels[rows] for rows in found], labels)
    return Trial(purity, covered.mean(), len(found), f"ξ {intervals}, τ {tau}")


METHODS: dict[str, tuple[Callable[..., Trial], list]] = {
    "model, redundancy 0": (partial(density, "min_size := {size}, redundancy := 0"), DENSITY_GRID),
    "model, redundancy 0.75": (
        partial(density, "min_size := {size}, redundancy := 0.75"),
        DENSITY_GRID,
    ),
    "SUBCLU": (partial(density, "min_size := 1, keep_redundant := true"), DENSITY_GRID),
    "SCHISM": (grid, SCHISM_GRID),
}


def trials(path: Path, quick: bool) -> dict[str, list[Trial]]:
    values, labels = common.labelled(path, 100 if quick else MOST_ROWS)
    values = common.minmax(values[:, : 4 if quick else MOST_COLUMNS])
    return {
        name: [run(values, labels, *setting) for setting in settings[:: 9 if quick else 1]]
        for name, (run, settings) in METHODS.items()
    }


def best(tried: list[Trial], high: float) -> Trial | None:
    return max((trial for trial in tried if LOW <= trial.coverage <= high), default=None)


def rows(name: str, methods: dict[str, list[Trial]]) -> list[list[object]]:
    lines: list[list[object]] = []
    peer = best(methods["SUBCLU"], 1)
    for method, tried in methods.items():
        cells: list[object] = ["none"] * 5
        if top := best(tried, 1):
            ratio = f"{top.quality / peer.quality:.2f}" if peer and peer.quality else "none"
            share = f"{top.coverage:.0%}"
            cells = [f"{top.quality:.3f}", ratio, share, f"{top.clusters:,}", top.setting]
        banded = best(tried, HIGH)
        lines.append([name, method, *cells, f"{banded.quality:.3f}" if banded else "none"])
    return lines


def plot(results: dict[str, dict[str, list[Trial]]], path: Path) -> None:
    figure = Figure((3.2 * len(results), 3.8), layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for panel, (name, methods) in zip(panels, results.items(), strict=True):
        panel.axvspan(LOW, HIGH, color="0.92")
        for (method, tried), marker in zip(methods.items(), "o+sx", strict=True):
            points = [(trial.coverage, trial.quality) for trial in tried if trial.clusters]
            panel.plot(*np.reshape(points, (-1, 2)).T, marker, label=method, ms=5, mfc="none")
        panel.set(title=name, xlabel="coverage", xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    panels[0].set_ylabel("quality")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = common.parser(__doc__, "classes/")
    parser.add_argument("--plot", type=Path, help="where to save every trial as a picture")
    given = parser.parse_args()
    results = {
        path.stem: trials(path, given.quick) for path in common.data_sets(given.data / "classes")
    }
    header = ["data", "method", "quality", "÷ SUBCLU", "coverage", "clusters", "setting"]
    common.show(
        f"Best quality at a coverage of {LOW:.0%} or more",
        [*header, f"best at {LOW:.0%} to {HIGH:.0%}"],
        [line for name, methods in results.items() for line in rows(name, methods)],
    )
    if given.plot:
        plot(results, given.plot)


if __name__ == "__main__":
    main()
