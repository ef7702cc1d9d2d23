"""Rows that pass a model and do not stay. They are sent some batches before their results are
fetched, so that Python works on blocks."""

import threading
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa

from ..features.columns import Column, columns_of
from ..runtime.blocks import Block, Blocks
from . import answers
from .inputs import without_marks


class Stream:
    def __init__(self, results_of: Callable[[Mapping[str, Column]], pa.Array]) -> None:
        self._results_of, self._blocks, self._lock = results_of, Blocks(), threading.Lock()
        # By first position: a block's results, and flags for those that are still to be fetched.
        self._ready: dict[int, tuple[pa.Array, np.ndarray]] = {}
        self._answered = 0

    def _answer(self, block: Block | None) -> None:
        if block:
            results = self._results_of(columns_of(without_marks(block.table())))
            self._ready[block.first] = results, np.ones(len(results), bool)
            self._answered = block.first + len(results)

    def send(self, batch: pa.StructArray) -> int:
        """Returns the position of its first row."""
        with self._lock:
            first, block = self._blocks.add(batch)
            self._answer(block)
        return first

    def _due(self, positions: np.ndarray) -> tuple[np.ndarray, list[pa.Array]]:
        """Flags for those that have not been fetched, and their results."""
        parts, is_due = [], np.zeros(len(positions), bool)
        for first, (results, is_open) in list(self._ready.items()):
            at = slice(*positions.searchsorted([first, first + len(results)]))
            is_due[at] = is_open[rows := positions[at] - first]
            if len(rows := rows[is_due[at]]):
                parts.append(answers.taken(results, rows))
                is_open[rows] = False
            if not is_open.any():
                del self._ready[first]
        return is_due, parts

    def fetch(self, positions: np.ndarray) -> pa.Array:
        """Each row gets its result once: DuckDB 1.5 can repeat a batch that it has held back."""
        flags, parts = [], []
        with self._lock:
            if positions.max() >= self._answered:
                self._answer(self._blocks.rest())
            for rising in np.split(positions, np.flatnonzero(np.diff(positions) <= 0) + 1):
                is_due, results = self._due(rising)
                flags.append(is_due)
                parts += results
        entries = (
            parts[0] if len(parts) == 1 else pa.concat_arrays(parts or [answers.none("score")])
        )
        return pa.LargeListArray.from_arrays(np.concatenate([[0], *flags]).cumsum(), entries)
