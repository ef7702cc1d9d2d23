"""Exact search through SQL, beside three ways to run SUBCLU's level-wise search.

The two DBSCAN peers visit a subspace only if all its subsets hold clusters, on the rows that all of
them clustered. No peer removes redundant clusters, so subout is timed with and without that step.
Each peer has a process of its own and a time cap. Start-up and reading the input are not timed.
"""

import itertools
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import common
import generators
import numpy as np

CAP = 8.0  # seconds for one peer on one case; 6 cases and 3 peers stay under 4 minutes
# Debian's elki-cli adds plotting libraries that do not load on Java 17; the core needs none.
ELKI = "java -cp /usr/share/java/elki.jar de.lmu.ifi.dbs.elki.application.KDDCLIApplication"
START_UP = 3.0  # for ELKI to start and read its input, on top of the cap


class Case(NamedTuple):
    name: str
    values: np.ndarray
    eps: float
    min_pts: int


def cases(data: Path, quick: bool) -> list[Case]:
    def public(name: str, eps: float, min_pts: int) -> Case:
        values, _ = common.labelled(data / f"{name}.parquet", 10_000)
        return Case(name, common.minmax(values), eps, min_pts)

    if quick:
        return [
            Case("generated", generators.planted(400, 4), 0.03, 10),
            public("planted/D05", 0.05, 64),
        ]
    return [
        public("classes/glass", 0.06, 4),
        public("planted/D05", 0.05, 64),
        public("planted/D10", 0.05, 64),
        Case("generated", generators.planted(10_000, 10), 0.02, 50),
        Case("generated", generators.planted(100_000, 6), 0.01, 100),
        Case("generated", generators.planted(500_000, 5), 0.005, 150),
    ]


def level_wise(values: np.ndarray, dbscan: Callable[[np.ndarray], np.ndarray]) -> int:
    """The number of clusters in subspaces of two columns or more."""
    n, width = values.shape
    level: dict[tuple[int, ...], np.ndarray] = {(j,): np.ones(n, bool) for j in range(width)}
    count = 0
    while level:
        below, level = level, {}
        for subspace in ((*stem, j) for stem in below for j in range(stem[-1] + 1, width)):
            subsets = list(itertools.combinations(subspace, len(subspace) - 1))
            if not all(subset in below for subset in subsets):
                continue
            rows = np.flatnonzero(np.all([below[subset] for subset in subsets], axis=0))
            if len(rows) and (labels := dbscan(values[rows[:, None], list(subspace)])).max() >= 0:
                level[subspace] = np.bincount(rows[labels >= 0], minlength=n) > 0
                count += len(np.unique(labels[labels >= 0]))
    return count


def _give_up() -> None:
    print(math.inf, 0, flush=True)
    os._exit(0)


def _timed(path: str, dbscan: Callable[[np.ndarray], np.ndarray]) -> tuple[float, int]:
    """Seconds and clusters. The cap starts here, so that a slow import does not count."""
    values, counts = np.load(path), []
    timer = threading.Timer(CAP, _give_up)
    timer.daemon = True
    timer.start()
    return common.seconds(lambda: counts.append(level_wise(values, dbscan))), counts[0]


def scikit_learn(path: str, eps: float, min_pts: int) -> tuple[float, int]:
    from sklearn.cluster import DBSCAN

    return _timed(path, DBSCAN(eps, min_samples=min_pts, n_jobs=-1).fit_predict)


def dbscan_package(path: str, eps: float, min_pts: int) -> tuple[float, int]:
    from dbscan import DBSCAN

    return _timed(path, lambda points: DBSCAN(points, eps=eps, min_samples=min_pts)[0])


def elki(case: Case, command: str, folder: str) -> float:
    """The seconds that ELKI logs, without an index; infinite past the cap, and NaN if it fails."""
    np.savetxt(
        path := f"{folder}/values.txt", case.values, "%.12f"
    )  # ELKI reads longer ones as labels
    options = (
        f"-algorithm clustering.subspace.SUBCLU -subclu.epsilon {case.eps}"
        f" -subclu.minpts {case.min_pts} -time -evaluator NoAutomaticEvaluation"
        " -resulthandler DiscardResultHandler"
    )
    arguments = [*shlex.split(command), "-dbc.in", path, *options.split()]
    try:
        done = subprocess.run(arguments, capture_output=True, text=True, timeout=CAP + START_UP)
        log = done.stderr + done.stdout
    except subprocess.TimeoutExpired:
        return math.inf
    except OSError as error:
        log = str(error)
    if logged := re.search(r"SUBCLU\.runtime: (\d+) ms", log):
        return int(logged[1]) / 1000
    print(f"{command} gave no run time:", *log.splitlines()[:1], file=sys.stderr)
    return math.nan


def peers(case: Case, elki_command: str) -> tuple[list[float], list[int]]:
    """Each peer's seconds, infinite past the cap, and the cluster counts of the DBSCAN peers."""
    times, counts = [], []
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := f"{folder}/values.npy", case.values)
        for peer in (dbscan_package, scikit_learn):
            taken, count = common.call_alone(peer, path, case.eps, case.min_pts)
            times.append(taken)
            if math.isfinite(taken):
                counts.append(int(count))
        return [*times, elki(case, elki_command, folder)], counts


def subout(case: Case, keep_redundant: bool) -> tuple[float, int]:
    import duckdb_subout  # not at the top: the peers' processes import this module

    query = (
        f"SELECT cluster_count FROM subout.summary('t', 'id', scale := 'none', eps := {case.eps},"
        f" min_pts := {case.min_pts}, min_size := 1, keep_redundant := {keep_redundant})"
    )
    with duckdb_subout.connect() as con:
        con.from_arrow(common.as_table(case.values)).create("t")
        [(count,)] = con.execute(query).fetchall()  # also loads the kernels
        return common.seconds(lambda: con.execute(query).fetchall()), count


def beside(peer: float, own: float) -> str:
    if math.isinf(peer):
        return f"> {CAP:g} (> {CAP / own:.0f}x)"
    return "failed" if math.isnan(peer) else f"{peer:.2f} ({peer / own:.1f}x)"


def main() -> None:
    parser = common.parser(__doc__, "classes/ and planted/")
    parser.add_argument("--elki", default=ELKI, help="command that starts ELKI's CLI")
    given = parser.parse_args()
    lines, ratios = [], []
    for case in cases(given.data, given.quick):
        (own, _), (complete, count) = subout(case, False), subout(case, True)
        times, counts = peers(case, given.elki)
        ratios.append([(CAP if math.isinf(taken) else taken) / own for taken in times])
        size = "{:,} x {}".format(*case.values.shape)
        lines.append(
            [case.name, size, f"{case.eps}, {case.min_pts}", f"{own:.3f}", f"{complete:.3f}"]
            + [beside(taken, own) for taken in times]
            + [" / ".join(f"{c:,}" for c in (count, *counts))]
        )
    means = ["" if np.isnan(m) else f"{m:.1f}x" for m in np.exp(np.log(ratios).mean(axis=0))]
    header = ["data", "size", "eps, min_pts", "subout", "with keep_redundant", "dbscan package"]
    common.show(
        f"Exact search, in seconds and as a multiple of subout's time ({common.machine()})",
        [*header, "scikit-learn", "ELKI SUBCLU", "all clusters: subout / DBSCAN peers"],
        [*lines, ["geometric mean, a capped run counted at the cap", *[""] * 4, *means, ""]],
    )


if __name__ == "__main__":
    main()
