"""Rows that arrive in small batches, from several threads, gathered into blocks.

A block is large enough to cost hardly any Python for each row, and small enough for any memory.
"""

import threading
from typing import NamedTuple

import pyarrow as pa

ROWS, _BYTES = 1 << 17, 1 << 25


def fields_of(rows: pa.StructArray) -> dict[str, pa.Array]:
    """Flattening the struct would abort the process on a UNION."""
    return {field.name: rows.field(k) for k, field in enumerate(rows.type)}


class Block(NamedTuple):
    first: int  # the position of its first row
    batches: list[pa.StructArray]

    def table(self) -> pa.Table:
        rows = pa.concat_arrays(self.batches) if len(self.batches) > 1 else self.batches[0]
        return pa.table(fields_of(rows))


class Blocks:
    def __init__(self, share: float = 1) -> None:
        self._size = share * ROWS
        self.rows = self.bytes = 0
        self._open, self._full, self._lock = Block(0, []), _BYTES, threading.Lock()

    def _close(self) -> Block:
        block, self._open, self._full = self._open, Block(self.rows, []), self.bytes + _BYTES
        return block

    def add(self, batch: pa.StructArray) -> tuple[int, Block | None]:
        """The position of its first row, and the block that it completes."""
        size = batch.get_total_buffer_size()
        with self._lock:
            first, self.rows, self.bytes = self.rows, self.rows + len(batch), self.bytes + size
            self._open.batches.append(batch)
            is_full = self.rows - self._open.first >= self._size or self.bytes >= self._full
            return first, self._close() if is_full else None

    def rest(self) -> Block | None:
        with self._lock:
            return self._close() if self._open.batches else None
