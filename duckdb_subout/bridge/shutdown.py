"""Exiting while a query runs: a thread of DuckDB's that enters a dying Python would abort it."""

import atexit
import functools
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

from ..errors import Cancelled
from ..runtime.termination import on_main_thread
from . import jobs

_SETTLE = 0.4  # seconds without a call, after which DuckDB has wound up a failed query
_PATIENCE = 30.0  # seconds; longer than any one kernel takes to compile
_calls: set[object] = set()
_last_call, _exiting = 0.0, False
_querying: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def tracked(udf: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(udf)
    def call(*arguments: Any) -> Any:
        global _last_call
        _calls.add(mark := object())
        try:
            return udf(*arguments)
        finally:
            _last_call = time.monotonic()
            _calls.discard(mark)

    return call


def admit() -> None:
    """Call when a query is planned. Once the program is exiting, only its main thread may."""
    if on_main_thread():
        return
    _querying.add(threading.current_thread())
    if _exiting:
        time.sleep(_PATIENCE)  # an error at once would only make a loop try again
        raise Cancelled("the program is exiting")


@atexit.register
def _wind_up() -> None:
    global _exiting, _last_call
    _exiting, deadline = True, time.monotonic() + _PATIENCE
    if any(job.idle <= 1 for job in jobs.active()):
        _last_call = time.monotonic()
    while time.monotonic() < deadline:
        for job in jobs.active():
            job.close()
        # DuckDB 1.5 leaves a query running after Ctrl-C.
        unattended = jobs.were_interrupted() or any(thread.is_alive() for thread in _querying)
        recent = time.monotonic() - _last_call < _SETTLE
        if not (_calls or jobs.are_working() or (unattended and recent)):
            return
        time.sleep(0.01)
