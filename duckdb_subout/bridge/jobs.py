"""Jobs: the state that one query's UDF calls share, from its first batch to its last.

A macro cannot say when its query ends, so a job is freed on any of these signs: all its rows were
delivered; its connection began another query; DuckDB let go of the last batch that it was given;
or calls have stopped, which a watchdog notices.
"""

import threading
import time
import uuid
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import SuboutError
from ..runtime import blas, tasks
from ..runtime.crew import in_background
from ..runtime.progress import Progress
from ..runtime.termination import on_main_thread
from . import interrupts
from .inputs import Input

MAX_ROWS = 1_000_000_000
_TICK = 0.1
# In ticks of the watchdog, which stand still when the process does.
_PAUSE_AFTER, _LET_GO_AFTER, _SPARE_AFTER, _CANCEL_AFTER, _EXPIRE_AFTER = 3, 10, 20, 30, 9000
# A result that shows none of the signs may still be wanted. Past this many rows of such results
# the oldest go; each counts for at least 1/256 of it, and a model that has scored for a quarter.
_SPARE_ROWS = 20_000_000
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}

_jobs: dict[str, Job] = {}
_lock = threading.RLock()  # a signal handler may take it on the thread that holds it
_watchdog: threading.Thread | None = None
_working: set[Job] = set()  # cancelled or not
_interrupted = threading.Event()


def token_of(id: uuid.UUID | str) -> str:
    return f"job {id}"


class Job:
    def __init__(self, function: str, arguments: Mapping[str, Any], control: tasks.Control) -> None:
        self.function, self.arguments, self.control = function, arguments, control
        self.token = token_of(uuid.uuid4())
        self.connection, self.query = arguments["query"].values()
        # Source rows pass it by, so it cannot count them.
        self.streams = function in ("score", "drift") and arguments["source"] is None
        self.inputs = {slot: Input() for slot in ("source", "meta", "model")}
        self.result: Any = None
        self.error: BaseException | None = None
        self.idle = self.replies = self.delivered = 0
        self.running, self.is_watched = False, arguments["plan"]["on_main_thread"]
        self._lent: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
        self.lock = threading.Lock()
        self._started, self._finished = False, threading.Event()
        self._progress = Progress(bool(arguments["progress"]))
        amount, _, unit = arguments["memory_limit"].partition(" ")
        self._memory = float(amount) * _UNITS[unit] if unit in _UNITS else float("inf")

    @property
    def rows(self) -> int:
        return self.inputs["source"].rows

    def receive(self, slot: str, batch: pa.StructArray) -> int:
        """Keep a batch. Returns the position of its first row."""
        first = self.inputs[slot].add(batch)
        if sum(own.needed for own in self.inputs.values()) > self._memory or first > MAX_ROWS:
            self.close()
            limit = f"memory_limit ({self.arguments['memory_limit']})"
            raise SuboutError(
                f"the source does not fit in {limit if first <= MAX_ROWS else 'one run'}, which"
                f" its first {self.inputs[slot].rows:,} rows fill. Raise memory_limit, select fewer"
                " columns, or use subout.fit on a sample and stream the table through subout.score"
            )
        return first

    def _run(self, work: Callable[[Job], Any]) -> None:
        try:
            with blas.on_one_thread():
                self.result = work(self)
        except BaseException as error:
            self.error = error
        finally:
            pa.default_memory_pool().release_unused()
            self.running, self.control.ended = False, True
            _working.discard(self)
            self._finished.set()

    def advance(self, work: Callable[[Job], Any]) -> bool:
        """Wait a moment for `work`, then let DuckDB check for an interrupt. True once done."""
        self.control.resume()
        if not self._started:
            self._started = self.running = True
            _working.add(self)
            in_background("job", lambda: self._run(work))
        finished = self._finished.wait(_TICK)
        self._progress.show(self.control, finished or self.control.cancelled)
        if finished:
            self.replies += 1
            self._unwatch()
        return finished

    def deliver(self, result: pa.Array) -> pa.Array:
        """Count a batch of lists, and tie to it a buffer that shows if DuckDB has it."""
        valid = np.full((result.offset + len(result)) // 8 + 1, 255, np.uint8)
        with self.lock:
            self.delivered += len(result)
            self._lent[id(valid)] = valid
        if not self.streams and self.delivered >= self.rows:
            self.close()
        buffers = [pa.py_buffer(valid), result.buffers()[1]]
        return pa.Array.from_buffers(
            result.type, len(result), buffers, offset=result.offset, children=[result.values]
        )

    @property
    def is_being_read(self) -> bool:
        return len(self._lent) > 0

    def _unwatch(self) -> None:
        with _lock:
            watched, self.is_watched = self.is_watched, False
        if watched:
            interrupts.release()

    def close(self) -> None:
        self.control.cancel()
        self._progress.show(self.control, True)
        self._unwatch()
        with _lock:
            _jobs.pop(self.token, None)


def _age_jobs() -> None:
    jobs, spare = sorted(active(), key=lambda job: job.idle), 0
    # While one call of a query is busy, the others wait for it.
    silence = {job.connection: job.idle for job in reversed(jobs)}
    for job in jobs:
        job.idle += 1
        idle = silence[job.connection]
        if job.running:
            if idle > _CANCEL_AFTER:
                job.close()
            elif job.idle > _PAUSE_AFTER:
                job.control.pause()
        elif idle > _EXPIRE_AFTER:
            job.close()
        elif job.result is None or job.is_being_read:
            continue
        elif job.delivered and not job.streams and job.idle > _LET_GO_AFTER:
            job.close()  # not so for a stream, whose source may be between the parts of a UNION
        elif idle > _SPARE_AFTER:
            if spare >= _SPARE_ROWS:
                job.close()
            spare += max(job.rows, _SPARE_ROWS // (4 if job.delivered else 256))


def _watch() -> None:
    global _watchdog
    unused = 0
    while True:
        time.sleep(_TICK)
        with _lock:
            if not _jobs and not interrupts.is_watching():
                _watchdog = None
                return
        _age_jobs()
        unused = 0 if any(job.is_watched for job in active()) else unused + 1
        if unused > _LET_GO_AFTER:  # a call was planned, but never ran
            interrupts.release(everything=True)
            unused = 0


def _start_watchdog() -> None:
    global _watchdog
    with _lock:
        if _watchdog is None or not _watchdog.is_alive():
            _watchdog = threading.Thread(target=_watch, name="subout watchdog", daemon=True)
            _watchdog.start()


def _cancel_watched() -> None:
    _interrupted.set()
    for job in active():
        if job.is_watched:
            job.close()
    interrupts.release(everything=True)


def expect() -> bool:
    """Call while a query is planned. True if that is on the main thread, which Ctrl-C stops."""
    if on_main_thread():
        interrupts.watch(_cancel_watched)
        _start_watchdog()
    return on_main_thread()


def add(job: Job) -> None:
    for other in active():  # a connection runs one query at a time
        if other.connection == job.connection and other.query != job.query:
            other.close()
    with _lock:
        _jobs[job.token] = job
        _start_watchdog()


def active() -> list[Job]:
    with _lock:
        return list(_jobs.values())


def are_working() -> bool:
    return bool(_working)


def were_interrupted() -> bool:
    return _interrupted.is_set()


def find(token: str) -> Job:
    job = _jobs.get(token)
    if job is None:
        raise SuboutError(
            "the run was interrupted, or left unread for too long; run the query again"
        )
    job.idle = 0
    return job
