"""A model as an ordinary table, and back. docs/model-format.md describes the format."""

import hashlib
import json
import math
from typing import Any

import numpy as np
import pyarrow as pa

from ..errors import MODEL_AS_TEXT, SuboutError
from ..pipeline.model import Model
from ..runtime import reuse, tasks
from . import format_1, schema

FORMAT = 2
_COLUMNS = ("format", "part", "content", "numbers", "checksum")

Part = tuple[str, np.ndarray]  # JSON, and the numbers of its arrays


def _add_part(document: dict, parts: list[Part]) -> int:
    """Arrays leave the JSON for the part's numbers, and each `schema.Part` for a row of its own."""
    tasks.checkpoint()
    number, numbers, size = len(parts), [np.empty(0)], 0
    parts.append(("", numbers[0]))

    def encode(value: Any) -> Any:
        nonlocal size
        if isinstance(value, schema.Part):
            return {"part": _add_part(value.document, parts)}
        if isinstance(value, np.generic):
            return value.item()
        numbers.append(value.ravel())
        size += value.size
        return {"start": size - value.size, "shape": value.shape}

    content = json.dumps(document, separators=(",", ":"), default=encode)
    parts[number] = content, np.concatenate(numbers)
    return number


def _document(parts: list[Part], number: int) -> Any:
    content, numbers = parts[number]

    def decode(value: dict) -> Any:
        if value.keys() == {"start", "shape"}:
            return numbers[value["start"] :][: math.prod(value["shape"])].reshape(value["shape"])
        return _document(parts, value["part"]) if value.keys() == {"part"} else value

    return json.loads(content, object_hook=decode)


_READERS = {1: format_1.migrate, FORMAT: lambda parts: _document(parts, 0)}


def _checksum(parts: list[Part]) -> str:
    digest = hashlib.sha256()
    for content, numbers in parts:
        digest.update(content.encode())
        digest.update(np.where(numbers == numbers, numbers + 0.0, np.nan).astype("<f8").data)
    return digest.hexdigest()


def to_columns(model: Model) -> dict[str, pa.Array]:
    parts: list[Part] = []
    _add_part(schema.write(model), parts)
    contents, numbers = zip(*parts, strict=True)
    offsets = np.cumsum([0, *map(len, numbers)])
    return {
        "format": pa.array([FORMAT] * len(parts), pa.int32()),
        "part": pa.array(range(len(parts)), pa.int32()),
        "content": pa.array(contents, pa.large_string()),
        "numbers": pa.LargeListArray.from_arrays(offsets, np.concatenate(numbers)),
        "checksum": pa.array([_checksum(parts)] * len(parts)),
    }


def from_table(table: pa.Table) -> Model:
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
        if lists.type in (pa.string(), pa.large_string()):
            raise SuboutError(MODEL_AS_TEXT)
        arrays = (np.asarray(item.values, float) for item in lists)
        parts = list(zip(contents.to_pylist(), arrays, strict=True))
        if len(formats) > 1 or numbers.to_pylist() != list(range(len(parts))):
            raise ValueError("parts are missing or repeated")
        if sums.unique().to_pylist() != [checksum := _checksum(parts)]:
            raise ValueError("its checksum does not match")
        return reuse.remembered(
            (checksum, *formats),
            lambda: schema.read(_READERS[formats[0]](parts)),
            lambda _: 3 * table.nbytes,
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise SuboutError(
            f"the model is damaged ({error}); restore all its rows and columns, or fit it again"
        ) from None
