"""Running work in parallel, and stopping it.

Mining code calls `each`, `together` and `spread`. They return results in order, so nothing depends
on how many threads or workers there are.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..errors import Cancelled
from .crew import Crew

CHUNK_VALUES = 1 << 18


class Workers(Protocol):
    """Other processes that can do what `spread` otherwise gives to threads."""

    def __call__(self, task: Callable[[Any, Any], Any], shared: Any, items: Sequence) -> list: ...


_offered: list[Workers] = []


@contextmanager
def offering(offered: Workers) -> Iterator[None]:
    """Runs that start in the block use these workers. Blocks may end in any order."""
    _offered.append(offered)
    try:
        yield
    finally:
        _offered.remove(offered)


def workers() -> Workers | None:
    return next(iter(_offered[-1:]), None)


class Control:
    """One run's threads, its switch for pausing and cancelling, and its progress."""

    def __init__(self, threads: int = 1, workers: Workers | None = None) -> None:
        self.threads, self.crew = threads, Crew(threads)
        self.workers = workers
        self.stop = np.zeros(1, np.int64)  # kernels watch this
        self.cancelled = self.ended = False
        self.stage, self.done, self.total = "starting", 0, 0
        self._pauses = 0
        self._running = threading.Event()
        self._running.set()
        self._switch = threading.RLock()  # a signal handler may take it on the thread that holds it

    def pause(self) -> None:
        with self._switch:
            if not self.cancelled:  # or nothing would ever wake the run to let it end
                self._running.clear()
                self._pauses += 1
                self.stop[0] = 1

    def resume(self) -> None:
        with self._switch:
            self.stop[0] = self.cancelled
            self._running.set()

    def cancel(self) -> None:
        with self._switch:
            self.cancelled = True
            self.resume()

    def checkpoint(self) -> int:
        """Wait while paused, and raise if cancelled. Returns the number of pauses so far."""
        pauses = self._pauses
        if not self._running.is_set():
            self._running.wait()
        if self.cancelled:
            raise Cancelled("the run was cancelled")
        return pauses


_control: ContextVar[Control] = ContextVar("control", default=Control())  # noqa: B039
_nested: ContextVar[bool] = ContextVar("nested", default=False)


@contextmanager
def controlled(control: Control) -> Iterator[None]:
    token = _control.set(control)
    try:
        yield
    finally:
        _control.reset(token)


def current() -> Control:
    return _control.get()


def checkpoint() -> None:
    _control.get().checkpoint()


def announce(stage: str) -> None:
    if not _nested.get():
        _control.get().stage = stage


def stoppable[Result](call: Callable[[np.ndarray], Result]) -> Result:
    """Run a kernel that gives up when its flag is set; after a mere pause, run it again."""
    control = _control.get()
    while True:
        pauses = control.checkpoint()
        undisturbed = not control.stop[0]
        result = call(control.stop)
        if undisturbed and control.checkpoint() == pauses:
            return result


def _side_by_side(calls: Sequence[Callable[[], Any]], alone: bool) -> list:
    control = _control.get()

    def make(call: Callable[[], Any]) -> Any:
        control.checkpoint()
        return call()

    if alone or control.threads < 2:
        return list(map(make, calls))
    return control.crew.run([partial(copy_context().run, make, call) for call in calls])


def each[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], alone: bool = False
) -> list[Result]:
    """`task` for each item, on this machine's threads."""
    control = _control.get()
    alone = alone or len(items) < 2 or control.threads < 2
    if alone or _nested.get():
        return _side_by_side([partial(task, item) for item in items], alone)

    def counted(item: Item) -> Result:
        _nested.set(True)
        result = task(item)
        control.done += 1
        return result

    control.done, control.total = 0, len(items)
    return _side_by_side([partial(counted, item) for item in items], alone)


def together[First, Second](
    first: Callable[[], First], second: Callable[[], Second], alone: bool = False
) -> tuple[First, Second]:
    """Two different steps at once. One that holds the GIL gains from company that does not."""
    one, other = _side_by_side([first, second], alone)
    return one, other


def spread[Item, Result](
    task: Callable[[Any, Item], Result], shared: Any, items: Sequence[Item], alone: bool = False
) -> list[Result]:
    """`task(shared, item)` for each item, on other workers if there are any. All must pickle."""
    remote = _control.get().workers
    if remote is not None and len(items) > 1 and not _nested.get():
        return remote(task, shared, items)
    return each(lambda item: task(shared, item), items, alone)


def chunks(rows: int, width: int, most: int = 16384) -> list[tuple[int, int]]:
    """Ranges of rows that fit a core's cache."""
    size = max(256, min(most, CHUNK_VALUES // max(width, 1)))
    return [(begin, min(begin + size, rows)) for begin in range(0, rows, size)]


def batches[Item](items: Sequence[Item], costs: Sequence[float], cost: float) -> list[list[Item]]:
    """Consecutive items, gathered until they are worth a task."""
    gathered: list[list[Item]] = []
    total = cost
    for item, own in zip(items, costs, strict=True):
        if total >= cost:
            gathered.append([])
            total = 0
        gathered[-1].append(item)
        total += own
    return gathered
