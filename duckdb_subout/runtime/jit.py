"""How kernels are compiled: lazily, without the GIL, and cached on disk where that is possible."""

import gc
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

_COMMON: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
# A variable that starts as a plain 0 has a literal type, which compiles every callee twice.
ZERO: Any = np.int64(0)


@cache
def _fingerprint(folder: Path) -> str:
    sources = (path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


def _cached[Function: Callable[..., Any]](function: Function, options: dict[str, Any]) -> Function:
    if numba.config.DISABLE_JIT:  # compiled code overflows and divides by zero in silence too

        def interpreted(*arguments: Any) -> Any:
            with np.errstate(all="ignore"):
                return function(*arguments)

        return cast(Function, interpreted)
    # numba names a cache entry for the function and watches only its file, not those of callees.
    function.__qualname__ += "_" + _fingerprint(Path(function.__code__.co_filename).parent)
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache folder is writable
        return cast(Function, numba.njit(**options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that Python calls."""
    return _cached(function, _COMMON)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_COMMON)(function))


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A step that is inlined. It allocates and returns no array, so it counts no references."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options, **_COMMON)(function))


class _Compiling(event.Listener):
    """While a kernel that is not in the cache is compiled, which numba does one at a time.

    It says once why the query is slow. And it holds off the garbage collector, which would go
    through numba's many objects again and again.
    """

    def __init__(self) -> None:
        self._is_told = self._was_collecting = False
        self._depth = 0

    def on_start(self, started: event.Event) -> None:
        if not _is_ours(started):
            return
        self._depth += 1
        if self._depth == 1:
            self._was_collecting = gc.isenabled()
            gc.disable()
        if not self._is_told:
            self._is_told = True
            if sys.stderr and sys.stderr.isatty():
                print("subout: compiling kernels, once after installing ...", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        self._depth -= _is_ours(ended)
        if _is_ours(ended) and not self._depth and self._was_collecting:
            gc.enable()


def _is_ours(compiling: event.Event) -> bool:
    return compiling.data["dispatcher"].__module__.startswith("duckdb_subout.")


event.register("numba:compile", _Compiling())
