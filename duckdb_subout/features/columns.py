"""Arrow columns: what kind of value each type holds, and those values as numbers or text."""

from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NUMBER, CATEGORY = "number", "category"
DATE, TIMESTAMP, INSTANT, TIME, INTERVAL = "date", "timestamp", "timestamptz", "time", "interval"
ABSOLUTE = DATE, TIMESTAMP, INSTANT
DAY = 86_400
EXACT = 2**53  # a DOUBLE holds every whole number below it
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6}
_INTERVAL_PARTS = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])

type Column = pa.Array | pa.ChunkedArray


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def is_vector(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, lists) and kind != pa.null() and kind_of(kind.value_type) == NUMBER


def kind_of(kind: pa.DataType) -> str | None:
    """The kind of magnitude that an Arrow type holds, if any."""
    types = pa.types
    if types.is_floating(kind) or types.is_integer(kind) or types.is_decimal(kind):
        return NUMBER
    if types.is_timestamp(kind):
        return INSTANT if kind.tz else TIMESTAMP
    tests = (types.is_date, DATE), (types.is_time, TIME), (types.is_interval, INTERVAL)
    return next((name for test, name in tests if test(kind)), None)


def columns_of(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def whole(column: Column) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def plain(column: Column) -> Column:
    """An ENUM as ordinary text."""
    if pa.types.is_dictionary(column.type):
        return column.cast(pa.large_string())
    return column


def distinct(column: Column) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct values, and each row's place among them; NULL is one past the last."""
    column = plain(column)
    encoded = pc.dictionary_encode(column)
    chunks = encoded.chunks if isinstance(encoded, pa.ChunkedArray) else [encoded]
    values = chunks[0].dictionary if chunks else pa.array([], column.type)
    codes = pa.chunked_array([chunk.indices for chunk in chunks], pa.int32())
    return values, (codes.fill_null(len(values)) if codes.null_count else codes).to_numpy()


def by_row(values: pa.Array, codes: np.ndarray) -> pa.Array:
    """The reverse of `distinct`."""
    return values.take(pa.array(codes, mask=codes == len(values)))


def where(values: pa.Array, flags: np.ndarray) -> pa.Array:
    return values.filter(pa.array(flags, pa.bool_()))


def tally(values: pa.Array, codes: np.ndarray) -> np.ndarray:
    """How many rows have each of the values that `distinct` gave."""
    return np.bincount(codes, minlength=len(values))[: len(values)]


def texts(values: pa.Array) -> list:
    """Values as text that does not depend on the width, scale or time zone of their type."""
    kind, types = values.type, pa.types
    if types.is_timestamp(kind) and kind.tz:
        return [text and text + "+00" for text in texts(values.cast(pa.timestamp(kind.unit)))]
    try:
        text = values.cast(pa.large_string())
    except pa.ArrowException:
        return [None if value is None else str(value) for value in values.to_pylist()]
    if types.is_decimal(kind) or types.is_timestamp(kind) or types.is_time(kind):
        text = pc.replace_substring_regex(text, r"^(0)E-\d+$|\.0*$|(\.\d*[1-9])0+$", r"\1\2")
    if types.is_floating(kind):
        return [f"{Decimal(t):f}" if t and "e+" in t else t for t in text.to_pylist()]
    return text.to_pylist()


def bytes_of(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Text as kernels take it: its bytes, and where each value starts and the last ends."""
    values = values.cast(pa.large_string())
    ends = np.frombuffer(values.buffers()[1], np.int64, len(values) + 1, 8 * values.offset).copy()
    data = np.frombuffer(values.buffers()[2] or b"", np.uint8)
    data.flags.writeable = False  # so that one compiled form serves all
    return data, ends


def origin_of(column: Column) -> int:
    """What to subtract from exact numbers that are too large for a DOUBLE to tell apart."""
    if not (pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)):
        return 0
    filled = column.drop_null()
    middle = int(filled[pc.sort_indices(filled)[len(filled) // 2].as_py()].as_py())
    return middle if abs(middle) >= EXACT else 0


def magnitudes(array: pa.Array, origin: int = 0) -> np.ndarray:
    """Numbers as they are, and dates, times and intervals in seconds. NULL becomes NaN."""
    kind, types = array.type, pa.types
    if origin and not types.is_floating(kind):
        wide = pa.decimal256(75, getattr(kind, "scale", 0))
        return magnitudes(pc.subtract(array.cast(wide), pa.scalar(Decimal(origin), wide)))
    if types.is_decimal(kind):  # rounding gives the double that SQL makes of the same digits
        return magnitudes(array.cast(pa.float64())).round(min(kind.scale, 15))
    if types.is_date32(kind):
        return magnitudes(array.cast(pa.int32())) * float(DAY)
    if types.is_timestamp(kind) or types.is_time(kind):
        ticks = array.cast(pa.int64())
        if kind.unit == "ns":  # a double cannot hold them, so they count as their microsecond
            return magnitudes(pc.divide(ticks, 1000)) / 1e6
        return magnitudes(ticks) / _PER_SECOND[kind.unit]
    if types.is_interval(kind):
        parts = np.frombuffer(array.buffers()[1], _INTERVAL_PARTS, len(array), 16 * array.offset)
        seconds = (parts["months"] * 30.0 + parts["days"]) * DAY + parts["nanoseconds"] / 1e9
        return np.where(array.is_null().to_numpy(zero_copy_only=False), np.nan, seconds)
    if types.is_boolean(kind):
        return magnitudes(array.cast(pa.int8()))
    return array.to_numpy(zero_copy_only=False) - float(origin) if origin else array.to_numpy(False)
