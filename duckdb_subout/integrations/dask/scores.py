"""`score` for many files, each of which a worker streams into a file of results."""

import concurrent.futures
import os
import secrets
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa

from ... import options
from ...bridge.registration import connect
from ...bridge.schemas import HISTORY_UNTIL
from ...errors import Cancelled, SuboutError
from ...quoting import literal, named
from ...reading import files as reader
from ...runtime import tasks
from ...runtime.termination import unwinding_on_termination
from .cluster import POLL, Cluster, distributed
from .files import listed, model_table, source_name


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


def _score_file(scoring: _Scoring, paths: tuple[Path, Path]) -> int:
    (source, target), meta = paths, scoring.arguments["meta"]
    unfinished = scoring.scratch / secrets.token_hex(16)
    try:
        with connect(config={"threads": 1}) as con:  # Dask runs one task for each thread it has
            con.register("model_parts", scoring.model)
            tables = {"source": source_name(con, source, "source_rows"), "model": "model_parts"}
            tables["meta"] = meta and source_name(con, meta, "meta_rows")
            scores = f"FROM subout.score({named(scoring.arguments | tables)})"
            [(rows,)] = _execute(
                con, f"COPY ({scores}) TO {literal(str(unfinished))} (FORMAT parquet)"
            )
    except duckdb.Error as error:
        raise SuboutError(f"could not score {source}: {error}") from None
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished.replace(target)
    return rows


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
        key, sources = options.column_names("id", id), listed(files)
        folder = Path(os.path.abspath(folder))
        targets = _targets(sources, folder, overwrite)
        parts = model_table(model)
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
