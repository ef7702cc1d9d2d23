"""Keeping NumPy's linear algebra to one thread while runs last.

Its matrices here are small, and its idle threads spin on the cores that the run needs.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_lock, _limit, _runs = threading.Lock(), ExitStack(), 0


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Blocks may end in any order. The last gives the program its own setting back."""
    global _runs
    with _lock:
        if not _runs:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _runs += 1
    try:
        yield
    finally:
        with _lock:
            _runs -= 1
            if not _runs:
                _limit.close()
