"""The files and the stored model that a cluster is given."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from ...bridge.registration import connect
from ...bridge.sources import source_rows
from ...errors import MODEL_AS_TEXT, SuboutError
from ...reading import files as reader
from ...runtime import tasks

_BATCH_ROWS = 1 << 15


def source_name(con: duckdb.DuckDBPyConnection, path: str | Path, view: str) -> str:
    """What to call a file in SQL. One whose name does not give its format is Parquet."""
    if reader.format_of(str(path)):
        return str(path)
    con.read_parquet(glob.escape(str(path))).create_view(view)
    return view


def listed(files: str | Path | Sequence[str | Path]) -> list[Path]:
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


def model_table(path: pa.Table | str | Path) -> pa.Table:
    if isinstance(path, pa.Table):
        return path
    if reader.format_of(str(path)) == reader.CSV:
        raise SuboutError(MODEL_AS_TEXT)
    return pq.read_table(path)


def _until_cancelled(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        tasks.checkpoint()
        yield batch


@contextmanager
def opened(path: Path, options: Mapping[str, Any]) -> Iterator[Iterator[pa.RecordBatch]]:
    """A file's rows as a stored model reads them. An error in the block names the file."""
    try:
        with connect(config={"threads": 1}) as con:
            query = source_rows("subout", source_name(con, path, "source_rows"), "score", options)
            yield _until_cancelled(con.sql(query).to_arrow_reader(_BATCH_ROWS))
    except (duckdb.Error, SuboutError, OSError) as error:
        raise SuboutError(f"could not read {path}: {error}") from None
