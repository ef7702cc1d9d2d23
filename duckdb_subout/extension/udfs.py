"""The scalar functions that the macros in `sql/` are made of.

They are module-level functions because UDFs belong to the database and outlive the connection that
registered them. The mining code, and numba with it, is imported by the first job.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options
from ..errors import SuboutError
from ..mining import tasks
from . import interrupts, jobs
from .jobs import Job
from .schemas import RESULTS, SENTINEL, sql_type

_ARROW_SETTINGS = "arrow_lossless_conversion", "arrow_output_list_view", "produce_arrow_string_view"
_NOT_CONSTANT = "options must be constants; to try several values, use UNION ALL"


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _fields(rows: pa.ChunkedArray) -> dict[str, pa.Array]:
    """A struct's fields. Flattening it would abort the process on a UNION."""
    packed = _whole(rows)
    return {field.name: packed.field(k) for k, field in enumerate(packed.type)}


def main_thread(_: pa.ChunkedArray) -> pa.Array:
    return pa.array([interrupts.watch()] * len(_))


def open_job(function: pa.ChunkedArray, given: pa.ChunkedArray) -> pa.Array:
    """A job's token, or an error message."""
    arguments = given[0].as_py()
    try:
        if len(given) > 1:
            raise SuboutError(_NOT_CONSTANT)
        for setting in _ARROW_SETTINGS:
            if arguments[setting]:  # they turn ordinary columns into other Arrow types
                raise SuboutError(f"these functions cannot run with {setting}; RESET it first")
        for prefix in ("", options.META):
            options.parse(arguments, prefix)
    except SuboutError as error:
        return pa.array([str(error)] * len(given))
    job = Job(function[0].as_py(), arguments, tasks.Control(arguments["threads"], tasks.workers))
    jobs.add(job)
    return pa.array([job.token])


def send(token: pa.ChunkedArray, slot: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
    """Give rows to a job. Returns their positions, and NULL for the sentinel."""
    job, batch = jobs.find(token[0].as_py()), pa.record_batch(_fields(rows))
    marks = batch.column(SENTINEL)
    width = sum(getattr(kind, "list_size", 1) for kind in batch.schema.types)
    if marks.null_count == len(marks):
        first = job.receive(slot[0].as_py(), batch, width)
        return pa.array(np.arange(first, first + len(marks)))
    real = marks.is_null().to_numpy(zero_copy_only=False)
    place = int(real.argmin())
    parts = batch.slice(0, place), batch.slice(place + 1)
    firsts = [job.receive(slot[0].as_py(), part, width) for part in parts]
    positions = np.arange(len(real))
    return pa.array(
        positions + np.where(positions < place, firsts[0], firsts[1] - place - 1), mask=~real
    )


def _work(job: Job) -> Any:
    from .calls import Call
    from .functions import FUNCTIONS

    tables = {}
    for slot in list(job.batches):
        table = pa.Table.from_batches(job.batches.pop(slot)).drop_columns([SENTINEL])
        if job.arguments.get(slot) is not None:
            tables[slot] = table
    with tasks.controlled(job.control):
        call = Call(job.function, job.arguments, tables)
        if job.function == "score":
            return call.scorer()
        return None if call.is_empty else FUNCTIONS[job.function](call)


def advance(token: pa.ChunkedArray, _after: pa.ChunkedArray) -> pa.Array:
    """NULL while the job runs; then its token, or an error message."""
    if len(token) > 1:
        return pa.array([_NOT_CONSTANT] * len(token))
    job = jobs.find(token[0].as_py())
    try:
        finished = job.advance(_work)
    except BaseException:  # Ctrl-C, when this is the main thread
        job.close()
        raise
    if not finished:
        return pa.array([None], pa.string())
    error, job.error = job.error, None
    if error is not None or job.result is None:
        job.close()
    if error is None or isinstance(error, SuboutError):
        return pa.array([job.token if error is None else str(error)])
    raise error


def fetch(token: pa.ChunkedArray, positions: pa.ChunkedArray) -> pa.Array:
    job = jobs.find(token[0].as_py())
    result = job.result(_whole(positions).to_numpy())
    job.deliver(len(positions))
    return result


def score(token: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
    job = jobs.find(token[0].as_py())
    columns = _fields(rows)
    del columns[SENTINEL]
    return job.result.score(columns)


# name: function, return type, and whether each call counts
UDFS: dict[str, tuple[Callable[..., pa.Array], str, bool]] = {
    "main_thread": (main_thread, "BOOLEAN", False),
    "open": (open_job, "VARCHAR", True),
    "send": (send, "BIGINT", True),
    "advance": (advance, "VARCHAR", True),
    **{name: (score if name == "score" else fetch, sql_type(name), True) for name in RESULTS},
}
