"""Keys, partitions and links between tables: rows grouped by the values of some columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from .feature import Column, distinct, plain, texts, whole

Key = tuple[str | None, ...]  # as text, so that an INTEGER matches a BIGINT


class Groups(NamedTuple):
    codes: np.ndarray  # of each row, in the order of the values
    keys: list[Key]


def _codes(
    columns: Sequence[Column], name: str, ordered: bool = True
) -> tuple[np.ndarray, list[tuple]]:
    combined = np.zeros(len(columns[0]), np.int64)
    parts: list[tuple] = []
    for column in columns:
        try:
            values, codes = distinct(column)
            order = pc.sort_indices(values).to_numpy() if ordered else slice(-1)
        except pa.ArrowNotImplementedError:
            raise SuboutError(f"{name} cannot be of type {column.type}; cast it to text") from None
        place = np.full(len(values) + 1, len(values))
        place[order] = np.arange(len(values))
        combined = combined * len(place) + place[codes]
        if parts:
            combined = np.unique(combined, return_inverse=True)[1]
        parts.append((values, codes))
    return combined, parts


def group(columns: Sequence[Column], role: str) -> Groups:
    codes, parts = _codes(columns, role)
    examples = np.empty(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    words = [np.array([*texts(values), None], object)[own[examples]] for values, own in parts]
    return Groups(codes, list(zip(*words, strict=True)))


def shown(names: Sequence[str], key: Sequence[str | None]) -> str:
    pairs = zip(names, key, strict=True)
    return ", ".join(f"{name} = {'NULL' if value is None else value}" for name, value in pairs)


def _repeated_row(columns: Sequence[Column], role: str) -> int | None:
    simple = len(columns) == 1 and pa.types.is_integer(columns[0].type)
    codes = columns[0].to_numpy() if simple else _codes(columns, role, ordered=False)[0]
    ordered = codes if (codes[1:] > codes[:-1]).all() else np.sort(codes)
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
    return int(np.argmax(codes == ordered[repeats[0]])) if len(repeats) else None


def require_unique(
    table: Mapping[str, Column],
    names: Sequence[str],
    role: str,
    advice: str,
    within: Sequence[str] = (),
) -> None:
    """Raise, with an example, unless the columns identify each row `within` its partition."""
    if not names or len(table[names[0]]) == 0:
        return
    columns = [table[name] for name in names]
    for name, column in zip(names, columns, strict=True):
        if column.null_count:
            raise SuboutError(
                f"{role}: column {name!r} has a NULL, which identifies no row. {advice}"
            )
    row = _repeated_row(columns, role)
    if row is not None and within:
        names = [*within, *names]
        columns = [table[name] for name in names]
        row = _repeated_row(columns, role)
    if row is not None:
        key = [texts(whole(column.slice(row, 1)))[0] for column in columns]
        raise SuboutError(f"{role}: the key {shown(names, key)} is repeated. {advice}")


def find(table: Mapping[str, Column], names: Sequence[str], wanted: list) -> np.ndarray:
    """The rows with the `wanted` keys: values, or for several columns lists or structs."""
    rows = []
    for key in wanted:
        if isinstance(key, dict):
            by_name = {name.lower(): value for name, value in key.items()}
            key = [by_name.get(name.lower()) for name in names]
        rows.append(list(key) if isinstance(key, list | tuple) else [key])
    if not names or any(len(row) != len(names) for row in rows):
        raise SuboutError("keys needs id, and one value for each id column: a struct, if several")
    table = {name: plain(table[name]) for name in names}
    try:
        given = [
            pa.array(v).cast(table[n].type)
            for n, v in zip(names, zip(*rows, strict=True), strict=True)
        ]
    except pa.ArrowException as error:
        raise SuboutError(f"keys do not have the type of id: {error}") from None
    likely = np.flatnonzero(np.asarray(pc.is_in(table[names[0]], given[0])))
    found = zip(*(texts(whole(table[name].take(likely))) for name in names), strict=True)
    places = dict(zip(found, likely.tolist(), strict=True))
    keys = list(zip(*map(texts, given), strict=True))
    for key in keys:
        if key not in places:
            raise SuboutError(f"keys: no row has {shown(names, key)}")
    return np.unique([places[key] for key in keys])
