"""The scalar functions that the macros in `sql/` are made of.

They are module-level functions because UDFs belong to the database and outlive the connection that
registered them. The mining code, and numba with it, is imported by the first job.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options
from ..errors import SuboutError
from ..features.columns import whole
from ..runtime import tasks
from ..runtime.blocks import fields_of
from . import answers, interrupts, jobs, shutdown, sources
from .jobs import Job
from .schemas import RESULTS, SENTINEL, sql_type

ARROW_SETTINGS = "arrow_lossless_conversion", "arrow_output_list_view", "produce_arrow_string_view"
_REPEATED = (
    "DuckDB would repeat this call for each outer row of its subquery. Join to the call instead,"
    " or use IN. Options must be constants; to try several values, use UNION ALL"
)
_LONGEST_MESSAGE = 4000
_plans = itertools.count()
_NOT_CONSTANT = "options must be constants; to try several values, use UNION ALL"


def plan(is_run: pa.ChunkedArray) -> pa.Array:
    """DuckDB folds this into a constant. Its number keeps two equal calls from sharing a job."""
    is_watched = is_run[0].as_py() and jobs.expect()
    return pa.array([{"number": next(_plans), "on_main_thread": is_watched}] * len(is_run))


def source_query(source: pa.ChunkedArray, caller: pa.ChunkedArray) -> pa.Array:
    """The SQL that reads a source. DuckDB asks while it binds a query."""
    shutdown.admit()
    return pa.array([shutdown.tracked(sources.query_for)(source[0].as_py(), caller[0].as_py())])


def check(arguments: Mapping[str, Any]) -> None:
    """What can be refused before any row is read."""
    for setting in ARROW_SETTINGS:
        if arguments[setting]:  # they turn ordinary columns into other Arrow types
            raise SuboutError(f"these functions cannot run with {setting}; RESET it first")
    for prefix in ("", options.META):
        options.parse(arguments, prefix)


def open_job(function: pa.ChunkedArray, given: pa.ChunkedArray, query: pa.ChunkedArray) -> pa.Array:
    """A job's token, or an error message."""
    fields = fields_of(whole(given))
    keys = fields.pop("keys", None)  # stay in Arrow, which holds values that Python cannot
    arguments = {name: values[0].as_py() for name, values in fields.items()}
    arguments |= {"query": query[0].as_py(), "keys": keys if keys and keys[0].is_valid else None}
    try:
        if len(given) > 1:
            raise SuboutError(_NOT_CONSTANT)
        check(arguments)
    except SuboutError as error:
        if arguments["plan"]["on_main_thread"]:
            interrupts.release(everything=True)
        return pa.array([str(error)] * len(given))
    job = Job(function[0].as_py(), arguments, tasks.Control(arguments["threads"], tasks.workers()))
    jobs.add(job)
    return pa.array([job.token])


def _around_sentinel(rows: pa.ChunkedArray) -> list[pa.StructArray]:
    """A batch, or its two parts before and after the sentinel."""
    marks = (batch := whole(rows)).field(SENTINEL)
    if marks.null_count == len(marks):
        return [batch]
    place = int(np.asarray(marks.is_valid()).argmax())
    return [batch.slice(0, place), batch.slice(place + 1)]


def send(token: pa.ChunkedArray, slot: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
    """Give rows to a job. Returns their positions, and NULL for the sentinel."""
    job = jobs.find(token[0].as_py())
    first, *rest = (
        np.arange(len(part)) + job.receive(slot[0].as_py(), part) for part in _around_sentinel(rows)
    )
    if not rest:
        return pa.array(first)
    positions = np.concatenate([first, [-1], *rest])
    return pa.array(positions, mask=positions < 0)


def _work(job: Job) -> Any:
    from .calls import Call
    from .functions import FUNCTIONS

    given = [slot for slot in job.inputs if job.arguments.get(slot) is not None]
    with tasks.controlled(job.control):
        call = Call(job.function, job.arguments, {slot: job.inputs[slot].take() for slot in given})
        return None if call.is_empty else FUNCTIONS[job.function](call)


def advance(token: pa.ChunkedArray, _step: pa.ChunkedArray, sent: pa.ChunkedArray) -> pa.Array:
    """NULL while the job runs; then its token, or an error message."""
    job = jobs.find(token[0].as_py())
    try:
        # DuckDB may ask once more before its LIMIT takes effect, but not again and again.
        if sent[0].as_py() != sum(own.rows for own in job.inputs.values()) or job.replies > 2:
            raise SuboutError(_REPEATED)
        finished = job.advance(_work)
    except BaseException:  # Ctrl-C, when this is the main thread
        job.close()
        raise
    if not finished:
        return pa.nulls(len(token), pa.string())
    error, job.error = job.error, None
    if error is not None or job.result is None:
        job.close()
    if error is None or isinstance(error, SuboutError):
        return pa.repeat(job.token if error is None else str(error)[:_LONGEST_MESSAGE], len(token))
    raise error


def fetch(token: pa.ChunkedArray, positions: pa.ChunkedArray) -> pa.Array:
    job = jobs.find(token[0].as_py())
    return job.deliver(job.result(whole(positions).to_numpy()))


def feed(token: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
    """Give rows to the stream of `score`. Returns a list with the position of each."""
    job = jobs.find(token[0].as_py())
    with tasks.controlled(job.control):
        places = np.arange(len(rows) + 1)
        return pa.LargeListArray.from_arrays(places, places[:-1] + job.result.send(whole(rows)))


def score(id: pa.ChunkedArray, positions: pa.ChunkedArray) -> pa.Array:
    job = jobs.find(jobs.token_of(id[0].as_py()))
    with tasks.controlled(job.control):
        return job.deliver(job.result.fetch(whole(positions).to_numpy()))


def tally(token: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
    """Give rows to the load of `drift`."""
    job = jobs.find(token[0].as_py())
    for part in _around_sentinel(rows):
        job.result.add(part)
    return pa.repeat(True, len(rows))


def drift(token: pa.ChunkedArray, _counted: pa.ChunkedArray) -> pa.Array:
    job = jobs.find(token[0].as_py())
    try:
        with tasks.controlled(job.control):
            return pa.array([job.result.verdicts()], pa.list_(answers.record_type("drift")))
    finally:
        job.close()


_JOB: dict[str, tuple[Callable[..., pa.Array], str]] = {
    "plan": (plan, "STRUCT(number BIGINT, on_main_thread BOOLEAN)"),
    "open": (open_job, "VARCHAR"),
    "send": (send, "BIGINT"),
    "advance": (advance, "VARCHAR"),
    **{name: (score if name == "score" else fetch, sql_type(name)) for name in RESULTS},
    "feed": (feed, "BIGINT[]"),
    "tally": (tally, "BOOLEAN"),
    "drift": (drift, sql_type("drift")),
    "score_whole": (fetch, sql_type("score")),
}
# name: function and return type
UDFS = {name: (shutdown.tracked(udf), returns) for name, (udf, returns) in _JOB.items()}
UDFS["source_query"] = source_query, "VARCHAR"
