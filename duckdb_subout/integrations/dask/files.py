"""A stored model applied to many files, each of which a worker streams by itself."""

import concurrent.futures
import glob
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ... import options
from ...bridge.answers import record_type
from ...bridge.registration import connect
from ...bridge.schemas import HISTORY_UNTIL
from ...bridge.sources import source_rows
from ...drift.baseline import Baseline
from ...drift.load import Load, summed
from ...drift.tally import Tally
from ...drift.verdicts import verdicts
from ...errors import MODEL_AS_TEXT, Cancelled, SuboutError
from ...quoting import literal, named
from ...reading import files as reader
from ...runtime import tasks
from ...runtime.termination import unwinding_on_termination
from ...storage.table import from_table
from .cluster import POLL, Cluster, distributed

_BATCH_ROWS = 1 << 14
_FILES_A_ROUND = 256  # whose counts the client holds at once


class _Scoring(NamedTuple):
    model: pa.Table
    arguments: dict[str, Any]
    scratch: Path


def _execute(con: duckdb.DuckDBPyConnection, sql: str) -> list[tuple]:
    """Run a statement, and interrupt it if the run is cancelled."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(con.execute, sql)
        while not concurrent.futures.wait([running], POLL).done:
            try:
                tasks.checkpoint()
            except Cancelled:
                con.interrupt()
                raise
        return running.result().fetchall()


def _source(con: duckdb.DuckDBPyConnection, path: str | Path, view: str) -> str:
    """What to call a file in SQL. One whose name does not give its format is Parquet."""
    if reader.format_of(str(path)):
        return str(path)
    con.read_parquet(glob.escape(str(path))).create_view(view)
    return view


def _score_file(scoring: _Scoring, paths: tuple[Path, Path]) -> int:
    (source, target), meta = paths, scoring.arguments["meta"]
    unfinished = scoring.scratch / secrets.token_hex(16)
    try:
        with connect(config={"threads": 1}) as con:  # Dask runs one task for each thread it has
            con.register("model_parts", scoring.model)
            tables = {"source": _source(con, source, "source_rows"), "model": "model_parts"}
            tables["meta"] = meta and _source(con, meta, "meta_rows")
            scores = f"FROM subout.score({named(scoring.arguments | tables)})"
            [(rows,)] = _execute(
                con, f"COPY ({scores}) TO {literal(str(unfinished))} (FORMAT parquet)"
            )
    except duckdb.Error as error:
        raise SuboutError(f"could not score {source}: {error}") from None
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished.replace(target)
    return rows


def _sources(files: str | Path | Sequence[str | Path]) -> list[Path]:
    names = (
        sorted(glob.glob(str(files), recursive=True)) if isinstance(files, str | Path) else files
    )
    sources = list(dict.fromkeys(Path(os.path.abspath(name)) for name in names))
    if not sources:
        raise SuboutError(f"files: nothing matches {files!r}")
    for source in sources:
        if not source.is_file():
            raise SuboutError(f"files: {source} is not a file; name files, or use a pattern")
    return sources


def _targets(sources: list[Path], folder: Path, overwrite: bool) -> list[Path]:
    """Each file keeps its path below the folder that holds them all."""
    root = os.path.commonpath([source.parent for source in sources])
    is_text = [reader.format_of(source.name) not in (reader.PARQUET, None) for source in sources]
    targets = [
        folder / f"{source.relative_to(root)}{'.parquet' * text}"
        for source, text in zip(sources, is_text, strict=True)
    ]
    read = {source.resolve() for source in sources}
    for target in targets:
        if target.resolve() in read:
            raise SuboutError(f"{target} is one of the files to score; choose another folder")
        if target.exists() and not overwrite:
            raise SuboutError(f"{target} exists; choose another folder, or pass overwrite=True")
    return targets


def _model(path: pa.Table | str | Path) -> pa.Table:
    if isinstance(path, pa.Table):
        return path
    if reader.format_of(str(path)) == reader.CSV:
        raise SuboutError(MODEL_AS_TEXT)
    return pq.read_table(path)


def score_files(
    client: distributed.Client,
    model: pa.Table | str | Path,
    files: str | Path | Sequence[str | Path],
    folder: str | Path,
    id: str | list[str] | None = None,
    *,
    meta: str | Path | None = None,
    overwrite: bool = False,
    decimal_mark: str | None = None,
    date_order: str | None = None,
) -> dict[Path, int]:
    """Score `files`, a pattern or a list, into `folder`. Returns each result's row count.

    `model` is the result of `subout.fit`, as an Arrow table or a Parquet file. `meta` is a
    file, for a model of peer groups. Workers must see the same paths as the caller. A result
    appears under its name only when it is complete.
    """
    with unwinding_on_termination(), closing(Cluster(client)) as cluster:
        key, sources = options.column_names("id", id), _sources(files)
        folder = Path(os.path.abspath(folder))
        targets = _targets(sources, folder, overwrite)
        parts = _model(model)
        if HISTORY_UNTIL in parts.column_names:
            raise SuboutError(
                "this model follows time, so a row's score rests on rows in other files;"
                " score them together with subout.score"
            )
        arguments: dict[str, Any] = {"id": key, "meta": meta and os.path.abspath(meta)}
        arguments |= {"decimal_mark": decimal_mark, "date_order": date_order}
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory("", ".subout-", folder, ignore_cleanup_errors=True) as tmp:
            scoring = _Scoring(parts, arguments, Path(tmp))
            rows = cluster(_score_file, scoring, list(zip(sources, targets, strict=True)))
    return dict(zip(targets, rows, strict=True))


class _Counting(NamedTuple):
    model: pa.Table
    exclude: list[str]
    options: dict[str, Any]

    def baseline(self) -> Baseline:
        return Baseline.of(from_table(self.model), self.exclude)


def _count_file(counting: _Counting, source: Path) -> Tally | None:
    load = Load(counting.baseline(), counting.options)
    try:
        with connect(config={"threads": 1}) as con:
            query = source_rows(
                "subout", _source(con, source, "source_rows"), "score", counting.options
            )
            for batch in con.sql(query).to_arrow_reader(_BATCH_ROWS):
                tasks.checkpoint()
                load.add(batch.to_struct_array())
        return load.tally()
    except (duckdb.Error, SuboutError, OSError) as error:
        raise SuboutError(f"could not read {source}: {error}") from None


def drift_files(
    client: distributed.Client,
    model: pa.Table | str | Path,
    files: str | Path | Sequence[str | Path],
    *,
    exclude: str | list[str] | None = None,
    decimal_mark: str | None = None,
    date_order: str | None = None,
) -> pa.Table:
    """The result of `subout.drift` for the load that `files`, a pattern or a list, make up.

    `model` is as for `score_files`. Only counts and a small sample leave the workers.
    """
    with unwinding_on_termination(), closing(Cluster(client)) as cluster:
        reading = options.parse({"decimal_mark": decimal_mark, "date_order": date_order})
        counting = _Counting(_model(model), options.column_names("exclude", exclude), reading)
        baseline, sources, tally = counting.baseline(), _sources(files), None
        for start in range(0, len(sources), _FILES_A_ROUND):
            parts = cluster(_count_file, counting, sources[start : start + _FILES_A_ROUND])
            tally = reduce(summed, parts, tally)
    return pa.Table.from_struct_array(pa.array(verdicts(baseline, tally), record_type("drift")))
