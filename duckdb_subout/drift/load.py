"""A load that arrives in small batches, on several threads."""

import threading
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..features.columns import columns_of
from .baseline import Baseline
from .tally import Tally, count
from .verdicts import verdicts

_ROWS, _VALUES = 1 << 17, 1 << 21  # are gathered, so that a batch costs hardly any Python


def summed(tally: Tally | None, other: Tally | None) -> Tally | None:
    return tally.merged(other) if tally and other else tally or other


class Load:
    def __init__(self, baseline: Baseline, options: Mapping[str, Any]) -> None:
        self.baseline, self._options, self._lock = baseline, options, threading.Lock()
        self._size = min(_ROWS, _VALUES // len(baseline.judged))
        self._waiting: list[pa.RecordBatch] = []
        self._tally: Tally | None = None
        _ = baseline.edges, baseline.compared  # once, and not on each thread

    def _count(self, least: int) -> None:
        with self._lock:
            if sum(map(len, self._waiting)) < least:
                return
            batches, self._waiting = self._waiting, []
        columns = columns_of(pa.Table.from_batches(batches).combine_chunks())
        found = count(self.baseline, columns, self._options)
        with self._lock:
            self._tally = summed(self._tally, found)

    def add(self, batch: pa.RecordBatch) -> None:
        with self._lock:
            self._waiting.append(batch)
        self._count(self._size)

    def tally(self) -> Tally | None:
        """Once all rows have been added. None if there were none."""
        self._count(1)
        return self._tally

    def verdicts(self) -> list[dict]:
        return verdicts(self.baseline, self.tally())
