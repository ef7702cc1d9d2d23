"""Ctrl-C. DuckDB notices it on the main thread, but then waits for the query's other threads."""

from __future__ import annotations

import atexit
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType

from . import jobs


def _let_threads_leave() -> None:
    """DuckDB 1.5 does not wait, and a thread of its that is still in Python crashes the exit."""
    time.sleep(0.4)


class _Handler:
    """Stands in front of the program's own handler, and cancels jobs only if that one raises."""

    def __init__(self, previous: Callable) -> None:
        self.previous = previous

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.previous(number, frame)
        except BaseException:
            for job in jobs.active():
                if job.arguments["main_thread"] and job.result is None:
                    job.close()
                    atexit.unregister(_let_threads_leave)
                    atexit.register(_let_threads_leave)
            raise


def watch() -> bool:
    """Call while a query is planned. True if that is on the main thread, which Ctrl-C stops."""
    if threading.current_thread() is not threading.main_thread():
        return False
    current = signal.getsignal(signal.SIGINT)
    if callable(current) and not isinstance(current, _Handler):
        signal.signal(signal.SIGINT, _Handler(current))
    return True
