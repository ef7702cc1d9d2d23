"""Ctrl-C. DuckDB notices it on the main thread, but then waits for the query's other threads.

So from when a query is planned there until its jobs are done, a handler stands in front of the
program's own, and cancels them if that one raises.
"""

import ctypes
import signal
from collections.abc import Callable
from types import FrameType


class _Handler:
    def __init__(self, previous: Callable, cancel: Callable[[], None]) -> None:
        self.previous, self.cancel = previous, cancel
        self.calls = 0  # planned, and not done yet

    def __call__(self, number: int, frame: FrameType | None) -> None:
        try:
            self.previous(number, frame)
        except BaseException:
            self.cancel()
            raise


def _installed() -> _Handler | None:
    current = signal.getsignal(signal.SIGINT)
    return current if isinstance(current, _Handler) else None


def is_watching() -> bool:
    return _installed() is not None


def watch(cancel: Callable[[], None]) -> None:
    """Call on the main thread, once for each call of a function that is planned."""
    current = signal.getsignal(signal.SIGINT)
    if callable(current) and not is_watching():
        signal.signal(signal.SIGINT, _Handler(current, cancel))
    if handler := _installed():
        handler.calls += 1


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
def _restore(_: int) -> int:
    if (handler := _installed()) and not handler.calls:
        signal.signal(signal.SIGINT, handler.previous)
    return 0


def release(everything: bool = False) -> None:
    """Call on any thread when one of those calls is done, or when all are."""
    if handler := _installed():
        handler.calls = 0 if everything else max(handler.calls - 1, 0)
        # Only the main thread may set a handler. Python has it do so before its next statement.
        ctypes.pythonapi.Py_AddPendingCall(_restore, None)
