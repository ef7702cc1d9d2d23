"""What the benchmarks share: arguments, reading public data, timing and Markdown tables."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

os.environ["SUBOUT_REUSE_MB"] = "0"  # a repeated query must mine again; child processes inherit it
DOCS = Path(__file__).resolve().parent.parent / "docs"


def parser(description: str | None, data: str | None = None) -> argparse.ArgumentParser:
    """`data` names the subfolders that the benchmark reads, if it reads any."""
    found = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if data:
        found.add_argument("data", type=Path, help=f"folder that holds {data}")
    found.add_argument("--quick", action="store_true", help="tiny inputs, to check that it runs")
    return found


def data_sets(folder: Path) -> list[Path]:
    paths = [path for path in folder.glob("*.parquet") if not path.stem.endswith("_truth")]
    if not paths:
        sys.exit(f"{folder} holds no Parquet files; see benchmarks/README.md for the layout")
    return sorted(paths, key=lambda path: path.name.lower())


def labelled(path: Path, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and labels of a data set, or of a fixed random sample of `most` rows."""
    table = pq.read_table(path)
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:most])
    columns = [table[name] for name in table.column_names if name not in ("id", "label")]
    labels = table["label"].to_numpy() if "label" in table.column_names else np.zeros(len(table))
    return np.column_stack(columns).astype(float)[rows], labels[rows]


def minmax(values: np.ndarray) -> np.ndarray:
    spans = np.ptp(values, axis=0)
    return (values - values.min(axis=0))[:, spans > 0] / spans[spans > 0]


def as_table(values: np.ndarray, first_id: int = 0, **more: np.ndarray) -> pa.Table:
    columns = {f"x{j}": column for j, column in enumerate(values.T)}
    return pa.table({"id": first_id + np.arange(len(values)), **columns, **more})


def seconds(call: Callable[[], object], patience: float = 0.5) -> float:
    """The median of up to five runs; no new one starts after `patience` seconds."""
    times: list[float] = []
    while not times or (len(times) < 5 and sum(times) < patience):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def python(*arguments: object, **environment: str) -> str:
    """What a new Python process prints. It can import the benchmarks' modules."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parent,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{arguments} failed:\n{done.stderr}")
    return done.stdout


def call_alone(function: Callable, *arguments: object) -> list[float]:
    """The numbers that a benchmark's function returns, when it has a process to itself."""
    module, name = Path(function.__code__.co_filename).stem, function.__name__
    program = f"import {module}; print(*{module}.{name}(*{arguments!r}))"
    return [float(word) for word in python("-c", program).splitlines()[-1].split()]


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def overall(ratios: Sequence[Sequence[float]]) -> list[list[str]]:
    """Two lines for a table of speeds, whose first two columns are a name and the peer."""
    means, worst = np.exp(np.log(ratios).mean(axis=0)), np.min(ratios, axis=0)
    return [
        [name, "", *(f"({ratio:.2g})" for ratio in own)]
        for name, own in (("geometric mean", means), ("worst", worst))
    ]


def show(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n\n{markdown(header, rows)}", flush=True)


def machine() -> str:
    import duckdb

    return (
        f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()},"
        f" Python {platform.python_version()}, DuckDB {duckdb.__version__}"
    )
