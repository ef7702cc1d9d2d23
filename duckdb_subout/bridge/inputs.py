"""A table that a job is sent in batches."""

from concurrent.futures import Future

import pyarrow as pa

from ..runtime.blocks import Blocks
from ..runtime.crew import started
from .schemas import EACH, SENTINEL

_BYTES_PER_VALUE, _BYTES_PER_ROW = 8, 120  # that mining takes beyond the rows themselves


def without_marks(table: pa.Table) -> pa.Table:
    return table.drop_columns([name for name in (SENTINEL, EACH) if name in table.column_names])


class Input:
    """Each block is made whole as it fills, which frees DuckDB's batches for the next. That is
    left to another thread, since DuckDB sends on one to keep the order of the rows."""

    def __init__(self) -> None:
        self._blocks, self._width = Blocks(), 0
        self._tables: dict[int, Future[pa.Table]] = {}

    @property
    def rows(self) -> int:
        return self._blocks.rows

    @property
    def needed(self) -> int:
        """Bytes, to mine the rows so far."""
        return self._blocks.bytes + self.rows * (self._width * _BYTES_PER_VALUE + _BYTES_PER_ROW)

    def add(self, batch: pa.StructArray) -> int:
        """Returns the position of its first row."""
        self._width = self._width or sum(getattr(f.type, "list_size", 1) for f in batch.type)
        first, block = self._blocks.add(batch)
        if block:
            self._tables[block.first] = started(block.table)
        return first

    def take(self) -> pa.Table:
        """Once all its rows have come. It no longer holds them then."""
        rest = [block.table()] if (block := self._blocks.rest()) else []
        tables = [self._tables.pop(first).result() for first in sorted(self._tables)]
        return without_marks(pa.concat_tables(tables + rest))
