"""The threads of one run. Calls may hand out calls of their own, to any depth.

A free thread joins the oldest batch that still has calls, so large parts run side by side before
their small ones do, and no thread waits while there is work.
"""

import queue
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

_idle: dict[str, list[tuple[threading.Thread, queue.SimpleQueue]]] = defaultdict(list)


def _serve(role: str, inbox: queue.SimpleQueue) -> None:
    while True:
        inbox.get()()
        _idle[role].append((threading.current_thread(), inbox))


def in_background(role: str, work: Callable[[], None]) -> None:
    """Threads are kept, each for one role, since the allocator holds freed memory for each of them.

    They are no ThreadPoolExecutor, which refuses work once the program's main thread has ended.
    """
    try:
        thread, inbox = _idle[role].pop()
    except IndexError:
        thread = None
    if thread is None or not thread.is_alive():  # as after a fork
        inbox = queue.SimpleQueue()
        threading.Thread(
            target=_serve, args=[role, inbox], name=f"subout {role}", daemon=True
        ).start()
    inbox.put(work)


def started[Result](work: Callable[[], Result]) -> Future[Result]:
    future = Future[Result]()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    in_background("helper", settle)
    return future


class _Batch:
    def __init__(self, calls: Sequence[Callable[[], Any]]) -> None:
        self.waiting, self.running = deque(enumerate(calls)), 0
        self.results: dict[int, Any] = {}
        self.errors: dict[int, BaseException] = {}


class Crew:
    """Its private methods are called with `_turn` held."""

    def __init__(self, threads: int) -> None:
        self._spare = threads - 1  # besides the one that calls `run`
        self._open: list[_Batch] = []
        self._turn = threading.Condition(threading.Lock())

    def _recruit(self, own: int = 0) -> None:
        """For all waiting calls but the caller's `own`."""
        for _ in range(min(self._spare, sum(len(batch.waiting) for batch in self._open) - own)):
            self._spare -= 1
            in_background("helper", self.help)

    def _make_next(self, batch: _Batch) -> None:
        place, call = batch.waiting.popleft()
        batch.running += 1
        self._turn.release()
        try:
            batch.results[place] = call()
        except BaseException as error:
            batch.errors[place] = error
        self._turn.acquire()
        batch.running -= 1
        if batch.errors:
            batch.waiting.clear()
        if not (batch.running or batch.waiting):
            self._turn.notify_all()

    def help(self) -> None:
        with self._turn:
            while self._spare >= 0 and (batch := next((b for b in self._open if b.waiting), None)):
                self._make_next(batch)
            self._spare += 1

    def run[Result](self, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """Their results in order, or the error of the first that fails."""
        batch = _Batch(calls)
        with self._turn:
            self._open.append(batch)
            self._recruit(own=1)
            while batch.waiting:
                self._make_next(batch)
            self._open.remove(batch)
            if batch.running:  # another thread may work while this one waits
                self._spare += 1
                self._recruit()
                self._turn.wait_for(lambda: not batch.running)
                self._spare -= 1
        if batch.errors:
            raise batch.errors[min(batch.errors)]
        return [batch.results[place] for place in range(len(calls))]
