"""`cells` of many files by a stored model.

Such a model judges each row by itself. So workers pick out the rows with the most doubtful cells of
each batch, and the top cells of those few rows are the top cells of all.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from ... import options
from ...bridge.registration import connect
from ...errors import SuboutError
from ...features.columns import columns_of
from ...pipeline.scoring import Scorer
from ...quoting import named
from ...runtime.termination import unwinding_on_termination
from ...storage.table import from_table
from .cluster import Cluster, distributed
from .files import listed, model_table, opened, source_name


class _Picking(NamedTuple):
    model: pa.Table
    meta: Path | None
    key: list[str]
    top: int
    options: dict[str, Any]


def _doubtful_rows(picking: _Picking, source: Path) -> list[pa.RecordBatch]:
    meta, found = None, []
    if picking.meta:
        with opened(picking.meta, picking.options) as batches:
            meta = columns_of(pa.Table.from_batches(list(batches)))
    scorer = Scorer(from_table(picking.model), meta, picking.options)
    with opened(source, picking.options) as batches:
        for batch in batches:
            columns = columns_of(pa.table(batch))
            key = [columns[name] for name in options.resolve(picking.key, columns, "id")]
            inspection = scorer.inspect(columns)
            judged = inspection.judged
            rows = judged.blamed.row[inspection.ranked(judged, picking.top, key)]
            found.append(batch.take(np.unique(rows)))
    return found


def cells_files(
    client: distributed.Client,
    model: pa.Table | str | Path,
    files: str | Path | Sequence[str | Path],
    id: str | list[str] | None = None,
    *,
    top: int = 100,
    meta: str | Path | None = None,
    decimal_mark: str | None = None,
    date_order: str | None = None,
) -> pa.Table:
    """The result of `subout.cells` with that model, for `files` as one table, by `cell_rank`.

    The arguments are as for `score_files`. Only rows with doubtful cells leave the workers.
    """
    with unwinding_on_termination(), closing(Cluster(client)) as cluster:
        given: dict[str, Any] = {"decimal_mark": decimal_mark, "date_order": date_order}
        parts, key = model_table(model), options.column_names("id", id)
        by, top = from_table(parts).options["partition_by"], options.checked(options.TOP_CELLS, top)
        objects = Path(os.path.abspath(meta)) if meta else None
        picking = _Picking(parts, objects, key + by, top, options.parse(given))
        found = [own for own in cluster(_doubtful_rows, picking, listed(files)) if own]
    if not found:
        raise SuboutError("files: they have no rows")
    try:
        with connect() as con:
            con.register("model_parts", parts)
            by_schema: dict[pa.Schema, list[pa.RecordBatch]] = {}
            for batches in found:
                by_schema.setdefault(batches[0].schema, []).extend(batches)
            for k, batches in enumerate(by_schema.values()):
                con.register(f"rows_{k}", pa.Table.from_batches(batches))
            rows = " UNION ALL BY NAME ".join(f"FROM rows_{k}" for k in range(len(by_schema)))
            given |= {"id": key, "top": top, "partition_by": by or None, "model": "model_parts"}
            given["meta"] = objects and source_name(con, objects, "meta_rows")
            call = f"subout.cells('picked', {named(given)})"
            return con.sql(
                f"WITH picked AS ({rows}) FROM {call} ORDER BY cell_rank"
            ).to_arrow_table()
    except duckdb.Error as error:
        raise SuboutError(str(error)) from None
