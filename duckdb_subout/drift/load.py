"""A load that arrives in small batches, on several threads."""

import threading
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..features.columns import columns_of
from ..runtime.blocks import Block, Blocks
from .baseline import Baseline
from .tally import Tally, count
from .verdicts import verdicts

_BLOCK = 1 / 4  # of the usual rows: counting takes little Python, and so they fit a core's cache


def summed(tally: Tally | None, other: Tally | None) -> Tally | None:
    return tally.merged(other) if tally and other else tally or other


class Load:
    def __init__(self, baseline: Baseline, options: Mapping[str, Any]) -> None:
        self.baseline, self._options, self._lock = baseline, options, threading.Lock()
        self._blocks = Blocks(_BLOCK)
        self._tally: Tally | None = None
        _ = baseline.edges, baseline.compared  # once, and not on each thread

    def _count(self, block: Block | None) -> None:
        if block and len(table := block.table()):
            found = count(self.baseline, columns_of(table), self._options)
            with self._lock:
                self._tally = summed(self._tally, found)

    def add(self, batch: pa.StructArray) -> None:
        self._count(self._blocks.add(batch)[1])

    def tally(self) -> Tally | None:
        """Once all rows have been added. None if there were none."""
        self._count(self._blocks.rest())
        return self._tally

    def verdicts(self) -> list[dict]:
        return verdicts(self.baseline, self.tally())
