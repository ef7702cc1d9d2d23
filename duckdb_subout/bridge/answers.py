"""A finished result, handed back to DuckDB for a batch of source rows at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import duckdb.sqltypes
import numpy as np
import pyarrow as pa

from ..runtime.blocks import fields_of
from .schemas import ANSWERS

Answer = Callable[[np.ndarray], pa.Array]  # from positions in the source to their results
_SIMPLE = {
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "varchar": pa.string(),
}


def _arrow_type(kind: duckdb.sqltypes.DuckDBPyType) -> pa.DataType:
    if kind.id == "list":
        return pa.list_(_arrow_type(kind.children[0][1]))  # type: ignore[arg-type]
    if kind.id == "struct":
        return pa.struct([(name, _arrow_type(child)) for name, child in kind.children])  # type: ignore[arg-type]
    return _SIMPLE[kind.id]


@cache
def record_type(function: str) -> pa.DataType:
    kinds = ANSWERS[function].items()
    return pa.struct(
        [(name, _arrow_type(duckdb.sqltypes.DuckDBPyType(kind))) for name, kind in kinds]
    )


def packed(function: str, columns: Mapping[str, pa.Array]) -> pa.Array:
    names = list(ANSWERS[function])
    return pa.StructArray.from_arrays([columns[name] for name in names], names)


def name_lists(columns: np.ndarray, counts: np.ndarray, names: pa.Array) -> pa.Array:
    """Lists of names, from their places in `names` end to end and each list's length."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return pa.LargeListArray.from_arrays(offsets, names.take(columns))


def one_each(entries: Callable[[np.ndarray], pa.Array]) -> Answer:
    """Every source row has one entry."""
    return lambda rows: pa.LargeListArray.from_arrays(np.arange(len(rows) + 1), entries(rows))


def none(function: str) -> pa.Array:
    return pa.array([], record_type(function))


def columns_at(columns: Mapping[str, pa.Array], rows: np.ndarray) -> dict[str, pa.Array]:
    """Rows mostly come back in the order they were sent, which saves copying."""
    if (rows[1:] - rows[:-1] != 1).any():
        places = pa.array(rows)
        return {name: own.take(places) for name, own in columns.items()}
    return {name: own.slice(int(rows[0]), len(rows)) for name, own in columns.items()}


def taken(entries: pa.StructArray, rows: np.ndarray) -> pa.Array:
    """Field by field, since DuckDB 1.5 ignores a struct's offset."""
    fields = columns_at(fields_of(entries), rows)
    return pa.StructArray.from_arrays(fields.values(), fields=list(entries.type))


def lists(
    bounds: Callable[[np.ndarray], np.ndarray], entries: Callable[[np.ndarray], pa.Array]
) -> Answer:
    """Source row r has the entries from `bounds(r)` to `bounds(r + 1)`."""
    nothing = cache(lambda: entries(np.empty(0, np.int64)))

    def answer(rows: np.ndarray) -> pa.Array:
        if np.ptp(bounds(np.array([rows.min(), rows.max() + 1]))) == 0:  # as for most batches
            return pa.LargeListArray.from_arrays(np.zeros(len(rows) + 1, np.int64), nothing())
        starts, ends = bounds(rows), bounds(rows + 1)
        offsets = np.append(0, (ends - starts).cumsum())
        places = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], ends - starts)
        return pa.LargeListArray.from_arrays(offsets, entries(places))

    return answer


def records(function: str, owners: Sequence[int], entries: list[dict]) -> Answer:
    """A few result rows, each carried by a source row whose key or partition it gets."""
    order = np.argsort(owners, kind="stable")
    array = pa.array([entries[k] for k in order], record_type(function))
    return lists(np.array(owners, np.int64)[order].searchsorted, array.take)
