"""A job that Python runs by itself, for a client that needs several results of one run."""

from collections.abc import Callable, Mapping
from typing import Any

from duckdb import DuckDBPyConnection

from ..errors import SuboutError
from ..quoting import identifier, literal
from ..runtime import tasks
from .calls import Call
from .jobs import Job
from .sources import source_rows
from .udfs import ARROW_SETTINGS, check

_SETTINGS = "threads", "memory_limit", "enable_progress_bar", *ARROW_SETTINGS
_BATCH_ROWS = 1 << 16


def run[Result](
    con: DuckDBPyConnection,
    catalog: str,
    function: str,
    arguments: Mapping[str, Any],
    work: Callable[[Call], Result],
) -> Result:
    """`work` on a call of the function, under the limits and settings of `con`."""
    wanted = ", ".join(f"current_setting({literal(name)})" for name in _SETTINGS)
    given = dict(zip(_SETTINGS, con.execute(f"SELECT {wanted}").fetchall()[0], strict=True))
    given |= {"progress": given["enable_progress_bar"], "plan": {"on_main_thread": False}}
    given |= {"query": {"connection": None, "number": None}, **arguments}
    check(given)
    job = Job(function, given, tasks.Control(given["threads"], tasks.workers()))

    def on_rows(_: Job) -> Result:
        with tasks.controlled(job.control):
            return work(Call(function, given, {"source": job.inputs["source"].take()}))

    rows = source_rows(catalog, given["source"], "source", given)
    query = f"SELECT {identifier(catalog)}.main._for_arrow(COLUMNS(*)) AS '\\0' {rows}"
    try:
        for batch in con.sql(query).to_arrow_reader(_BATCH_ROWS):
            job.receive("source", batch.to_struct_array())
        if not job.rows:
            raise SuboutError(f"{given['source']} has no rows")
        while not job.advance(on_rows):
            pass
    finally:
        job.close()
    if job.error is not None:
        raise job.error
    return job.result
