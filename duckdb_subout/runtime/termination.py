"""Cleaning up after SIGTERM and SIGHUP, which by default end Python on the spot."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Stop the block as Ctrl-C would, then exit. A handler of the program's own is left alone."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if callable(handler := signal.getsignal(signal.SIGINT)):
            handler(signal.SIGINT, frame)
        raise KeyboardInterrupt

    taken = [s for s in _SIGNALS if on_main_thread() and signal.getsignal(s) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            raise SystemExit(128 + received[0])
