"""A bounded memory of recent work, so that several queries on the same data do it once.

An entry's key is a SHA-256 of everything that the work depends on, so it cannot go stale.
"""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from . import tasks

_entries: OrderedDict[bytes, tuple[Any, int]] = OrderedDict()
_lock = threading.Lock()
_working: dict[bytes, threading.Event] = {}


def _capacity() -> int:
    return int(float(os.environ.get("SUBOUT_REUSE_MB", "256")) * 2**20)


def remembered[Result](
    inputs: tuple, compute: Callable[[], Result], size: Callable[[Result], int]
) -> Result:
    """`compute()`, which depends on `inputs` alone. If another thread is at it, wait for that."""
    if not (capacity := _capacity()):
        return compute()
    digest = hashlib.sha256()
    for part in inputs:
        is_array = isinstance(part, np.ndarray)
        digest.update(repr((part.shape, part.dtype.str) if is_array else part).encode())
        digest.update(np.ascontiguousarray(part).data if is_array else b"")
    key, mine = digest.digest(), threading.Event()
    while True:
        with _lock:
            if key in _entries:
                _entries.move_to_end(key)
                return _entries[key][0]
            other = _working.setdefault(key, mine)
        if other is mine:
            break
        other.wait(0.1)
        tasks.checkpoint()
    try:
        result = compute()
        with _lock:
            _entries[key] = result, size(result) + capacity // 256  # so at most 256 entries
            if _entries[key][1] > capacity:
                del _entries[key]
            while sum(held for _, held in _entries.values()) > capacity:
                _entries.popitem(last=False)
        return result
    finally:
        del _working[key]
        mine.set()
