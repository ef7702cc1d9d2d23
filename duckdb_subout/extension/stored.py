"""A model as an ordinary table, and back. docs/models.md describes the format."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import SuboutError
from ..features.feature import Feature
from ..features.selection import Treatment
from ..mining import reuse, tasks
from ..mining.clusters import Density
from ..mining.model import Model, Ranker
from ..mining.ranking import Views
from ..mining.regions import Region
from ..mining.steering import Steering
from .baseline import Baseline, Peers

FORMAT = 1
_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        Baseline,
        Peers,
        Feature,
        Treatment,
        Model,
        Density,
        Region,
        Ranker,
        Views,
        Steering,
    )
}
_ARRAY_TYPES = ("float64", "float32", "int64", "bool")
_COLUMNS = ("format", "part", "content", "numbers", "checksum")


def _encode(value: Any, numbers: list[np.ndarray], parts: list) -> Any:
    if isinstance(value, np.ndarray):
        numbers.append(value.ravel().astype(float))
        return {"array": value.dtype.name, "shape": value.shape}
    if isinstance(value, Model) and parts[-1] is not value:  # each gets a row of its own
        return {"part": _add_part(value, parts)}
    if type(value).__name__ in _RECORDS:
        names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
        fields = {name: _encode(getattr(value, name), numbers, parts) for name in names}
        return {"record": type(value).__name__, "fields": fields}
    if isinstance(value, list | tuple):
        return [_encode(item, numbers, parts) for item in value]
    if isinstance(value, dict):
        return {"map": value}
    return value.item() if isinstance(value, np.generic) else value


def _add_part(record: Any, parts: list) -> int:
    tasks.checkpoint()
    number, numbers = len(parts), [np.empty(0)]
    parts.append(record)
    content = json.dumps(_encode(record, numbers, parts), separators=(",", ":"))
    parts[number] = content, np.concatenate(numbers)
    return number


def _checksum(parts: list[tuple[str, np.ndarray]]) -> str:
    digest = hashlib.sha256()
    for content, numbers in parts:
        digest.update(content.encode())
        digest.update(np.where(numbers == numbers, numbers + 0.0, np.nan).astype("<f8").data)
    return digest.hexdigest()


def to_columns(baseline: Baseline) -> dict[str, pa.Array]:
    parts: list = []
    _add_part(baseline, parts)
    contents, numbers = zip(*parts, strict=True)
    offsets = np.cumsum([0, *map(len, numbers)])
    return {
        "format": pa.array([FORMAT] * len(parts), pa.int32()),
        "part": pa.array(range(len(parts)), pa.int32()),
        "content": pa.array(contents, pa.large_string()),
        "numbers": pa.LargeListArray.from_arrays(offsets, np.concatenate(numbers)),
        "checksum": pa.array([_checksum(parts)] * len(parts)),
    }


def _decode_part(parts: list[tuple[str, np.ndarray]], number: int) -> Any:
    content, rest = parts[number]

    def decode(value: Any) -> Any:
        nonlocal rest
        if isinstance(value, list):
            return [decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "array" in value:
            size, kind = int(np.prod(value["shape"])), _ARRAY_TYPES.index(value["array"])
            own, rest = rest[:size], rest[size:]
            return own.astype(_ARRAY_TYPES[kind]).reshape(value["shape"])
        if "record" in value:
            return _RECORDS[value["record"]](**{k: decode(v) for k, v in value["fields"].items()})
        return _decode_part(parts, value["part"]) if "part" in value else value["map"]

    return decode(json.loads(content))


def _check(baseline: Baseline) -> Baseline:
    """Kernels do not check bounds, so no stored index may point outside its array."""
    for model in baseline.models:
        if not model.is_sound(len(baseline.features)):
            raise ValueError("its arrays do not fit together")
    if baseline.peers:
        _check(baseline.peers.baseline)
    return baseline


def from_table(table: pa.Table) -> Baseline:
    table = table.rename_columns([name.lower() for name in table.column_names])
    if table.num_rows == 0 or not {"format", "part"} <= {*table.column_names}:
        raise SuboutError("the model is empty or is not a table that subout.fit made")
    formats = table["format"].unique().to_pylist()
    if any(isinstance(number, int) and number > FORMAT for number in formats):
        raise SuboutError(
            f"the model has format {max(filter(None, formats))}, newer than the {FORMAT} that this"
            " version reads; upgrade duckdb_subout, or fit the model again"
        )
    try:
        _, numbers, contents, lists, sums = table.select(_COLUMNS).sort_by("part").columns
        arrays = (np.asarray(item.values, float) for item in lists)
        parts = list(zip(contents.to_pylist(), arrays, strict=True))
        if formats != [FORMAT] or numbers.to_pylist() != list(range(len(parts))):
            raise ValueError("parts are missing or repeated")
        if sums.unique().to_pylist() != [checksum := _checksum(parts)]:
            raise ValueError("its checksum does not match")
        size = 3 * table.nbytes
        return reuse.remembered(
            (checksum,), lambda: _check(_decode_part(parts, 0)), lambda _: size, tasks.checkpoint
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SuboutError(
            f"the model is damaged ({error}); restore all its rows and columns, or fit it again"
        ) from None
