"""Jobs: the state that one query's UDF calls share, from its first batch to its last.

A macro cannot say when its query ends. So a query shows that it is alive by calling, and a
watchdog pauses and then frees a job whose calls have stopped.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..errors import SuboutError
from .progress import Progress

if TYPE_CHECKING:
    from ..mining.tasks import Control

MAX_ROWS = 1_000_000_000
_TICK = 0.1
# In ticks of the watchdog, which stand still when the process does.
_PAUSE_AFTER, _CANCEL_AFTER, _SPARE_AFTER, _EXPIRE_AFTER = 3, 30, 20, 9000
# A query that stops reading early, as under a LIMIT, leaves its result behind. Past this many rows
# of such results the oldest go; each counts for at least 1/256 of it.
_SPARE_ROWS = 20_000_000
_UNITS = {"bytes": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}
_BYTES_PER_VALUE, _BYTES_PER_ROW = 8, 120  # beyond the Arrow batches themselves

_jobs: dict[str, Job] = {}
_lock = threading.RLock()  # a signal handler may take it on the thread that holds it
_watchdog: threading.Thread | None = None


class Job:
    def __init__(self, function: str, arguments: Mapping[str, Any], control: Control) -> None:
        self.function, self.arguments, self.control = function, arguments, control
        self.token = f"job {secrets.token_hex(16)}"
        self.batches: dict[str, list[pa.RecordBatch]] = defaultdict(list)
        self.rows: dict[str, int] = defaultdict(int)
        self.result: Any = None
        self.error: BaseException | None = None
        self.idle = self.delivered = self._bytes = 0
        self.running = False
        self.lock = threading.Lock()
        self._started, self._finished = False, threading.Event()
        self._progress = Progress(bool(arguments["progress"]))
        amount, _, unit = arguments["memory_limit"].partition(" ")
        self._memory = float(amount) * _UNITS[unit] if unit in _UNITS else float("inf")

    def receive(self, slot: str, batch: pa.RecordBatch, width: int) -> int:
        """Keep a batch of `width` values a row. Returns the position of its first row."""
        size = batch.get_total_buffer_size()
        with self.lock:
            first = self.rows[slot]
            self.rows[slot] += batch.num_rows
            self.batches[slot].append(batch)
            self._bytes += size + batch.num_rows * (width * _BYTES_PER_VALUE + _BYTES_PER_ROW)
        if self._bytes > self._memory or first > MAX_ROWS:
            self.close()
            limit = f"memory_limit ({self.arguments['memory_limit']})"
            raise SuboutError(
                f"the source does not fit in {limit if first <= MAX_ROWS else 'one run'}, which"
                f" its first {self.rows[slot]:,} rows fill. Raise memory_limit, select fewer"
                " columns, or use subout.fit on a sample and stream the table through subout.score"
            )
        return first

    def _run(self, work: Callable[[Job], Any]) -> None:
        try:
            self.result = work(self)
        except BaseException as error:
            self.error = error
        finally:
            self.running = False
            self._finished.set()

    def advance(self, work: Callable[[Job], Any]) -> bool:
        """Wait a moment for `work`, then let DuckDB check for an interrupt. True once done."""
        self.control.resume()
        if not self._started:
            self._started = self.running = True
            threading.Thread(target=self._run, args=(work,), name="subout job", daemon=True).start()
        finished = self._finished.wait(_TICK)
        self._progress.show(self.control, finished or self.control.cancelled)
        return finished

    def deliver(self, count: int) -> None:
        with self.lock:
            self.delivered += count
        if self.delivered >= max(self.rows["source"], 1):
            self.close()

    def close(self) -> None:
        self.control.cancel()
        self._progress.show(self.control, True)
        with _lock:
            _jobs.pop(self.token, None)


def _watch() -> None:
    global _watchdog
    while True:
        time.sleep(_TICK)
        with _lock:
            if not _jobs:
                _watchdog = None
                return
        _age_jobs()


def _age_jobs() -> None:
    spare = 0
    for job in sorted(active(), key=lambda job: job.idle):
        job.idle += 1
        is_spare = job.idle > _SPARE_AFTER and job.result is not None
        crowded = is_spare and spare > _SPARE_ROWS
        spare += max(job.rows["source"], _SPARE_ROWS // 256) if is_spare else 0
        if crowded or job.idle > (_CANCEL_AFTER if job.running else _EXPIRE_AFTER):
            job.close()
        elif job.running and job.idle == _PAUSE_AFTER + 1:
            job.control.pause()


def add(job: Job) -> None:
    global _watchdog
    with _lock:
        _jobs[job.token] = job
        if _watchdog is None or not _watchdog.is_alive():
            _watchdog = threading.Thread(target=_watch, name="subout watchdog", daemon=True)
            _watchdog.start()


def active() -> list[Job]:
    with _lock:
        return list(_jobs.values())


def find(token: str) -> Job:
    job = _jobs.get(token)
    if job is None:
        raise SuboutError(
            "the run was interrupted, or left unread for too long; run the query again"
        )
    job.idle = 0
    return job
