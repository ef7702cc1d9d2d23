"""Keys, partitions and links between tables: rows grouped by the values of some columns."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError
from ..kernels.text import hash_texts
from ..options import folded
from . import categories
from .categories import Key
from .columns import Column, bytes_of, distinct, plain, texts, whole

_ODD = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    codes: np.ndarray  # of each row, in the order of the values
    keys: list[Key]  # as text, so that an INTEGER matches a BIGINT
    examples: np.ndarray  # for each, a row that has it

    def renamed(self, rename: Callable[[Key], Key]) -> Groups:
        """Groups that get the same name become one."""
        places: dict[Key, int] = {}
        merged = np.array([places.setdefault(rename(key), len(places)) for key in self.keys])
        firsts = np.unique(merged, return_index=True)[1]
        return Groups(merged[self.codes], list(places), self.examples[firsts])

    def as_categories(self) -> Groups:
        """Spellings of one category become one group, under the commonest."""
        usual = np.empty(len(self.keys), int)
        for places in categories.merged(self.keys, np.bincount(self.codes).tolist()).values():
            usual[places] = places[0]
        kept, merged = np.unique(usual, return_inverse=True)
        return Groups(merged[self.codes], [self.keys[k] for k in kept], self.examples[kept])


def comparable(column: Column) -> Column:
    """Arrow cannot sort or hash every type, but each has a text."""
    kind = column.type
    if pa.types.is_interval(kind):  # as SQL reads it
        parts = (
            own and f"{own[0]} months {own[1]} days {own[2] // 1000} us"
            for own in column.to_pylist()
        )
        return pa.array(parts, pa.large_string())
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return pa.array(texts(whole(column)), pa.large_string())
    return plain(column)


def _codes(columns: Sequence[Column], ordered: bool = True) -> tuple[np.ndarray, list[tuple]]:
    combined = np.zeros(len(columns[0]), np.int64)
    parts: list[tuple] = []
    for column in columns:
        values, codes = distinct(comparable(column))
        place = np.full(len(values) + 1, len(values))
        place[pc.sort_indices(values).to_numpy() if ordered else slice(-1)] = np.arange(len(values))
        combined = combined * len(place) + place[codes]
        if parts:
            combined = np.unique(combined, return_inverse=True)[1]
        parts.append((values, codes))
    return combined, parts


def group(columns: Sequence[Column]) -> Groups:
    codes, parts = _codes(columns)
    examples = np.empty(codes.max(initial=-1) + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    words = [np.array([*texts(v), None], object)[own[examples]] for v, own in parts]
    return Groups(codes, list(zip(*words, strict=True)), examples)


def order(columns: Sequence[Column]) -> np.ndarray:
    """Numbers that sort the rows as their values do."""
    return _codes(columns)[0]


def hashes(columns: Sequence[Column]) -> np.ndarray:
    """Of each row's key, the same in any batch. They are not evenly spread."""
    found = np.zeros(len(columns[0]), np.uint64)
    for column in (whole(comparable(own)) for own in columns):
        if pa.types.is_integer(column.type):
            own = column.fill_null(0).to_numpy().astype(np.uint64)
        else:
            own = hash_texts(*bytes_of(column.cast(pa.large_string(), safe=False)))
        found = (found + own) * _ODD
    return found


def spellings(column: Column) -> list:
    """The distinct values as SQL reads them from text; none if they are NULL."""
    values = distinct(comparable(column))[0]
    if pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type):
        return sorted("".join(f"\\x{byte:02X}" for byte in own) for own in values.to_pylist())
    return sorted(texts(values))


def shown(names: Sequence[str], key: Sequence[str | None]) -> str:
    pairs = zip(names, key, strict=True)
    return ", ".join(f"{name} = {'NULL' if value is None else value}" for name, value in pairs)


def _repeated_row(columns: Sequence[Column]) -> int | None:
    simple = len(columns) == 1 and pa.types.is_integer(columns[0].type)
    codes = columns[0].to_numpy() if simple else _codes(columns, ordered=False)[0]
    ordered = codes if (codes[1:] > codes[:-1]).all() else np.sort(codes)
    repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
    return int(np.argmax(codes == ordered[repeats[0]])) if len(repeats) else None


def identify(columns: Sequence[Column]) -> bool:
    """Whether they could be a key."""
    return not any(column.null_count for column in columns) and _repeated_row(columns) is None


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
    row = _repeated_row(columns)
    if row is not None and within:
        names = [*within, *names]
        columns = [table[name] for name in names]
        row = _repeated_row(columns)
    if row is not None:
        key = [texts(whole(column.slice(row, 1)))[0] for column in columns]
        raise SuboutError(f"{role}: the key {shown(names, key)} is repeated. {advice}")


def _key_columns(wanted: pa.Array, names: Sequence[str], kinds: list) -> list[pa.Array]:
    """From values, or for several columns lists or structs, to a column for each name."""
    if len(names) == 1 and (pa.types.is_nested(kinds[0]) or not pa.types.is_nested(wanted.type)):
        return [wanted]
    if pa.types.is_struct(wanted.type):
        fields = {folded(field.name): wanted.field(k) for k, field in enumerate(wanted.type)}
        if names and fields.keys() >= set(map(folded, names)):
            return [fields[folded(name)] for name in names]
    elif pa.types.is_nested(wanted.type) and {len(key) for key in wanted} == {len(names)}:
        return [pc.list_element(wanted, k) for k in range(len(names))]
    raise SuboutError("keys needs id, and one value for each id column: a struct, if several")


def find(table: Mapping[str, Column], names: Sequence[str], given: pa.Array) -> np.ndarray:
    """The rows with the keys in `given[0]`, which is one key or a list of them."""
    wanted = given[0].values if isinstance(given[0], pa.ListScalar) else given
    if not len(wanted):
        return np.empty(0, int)
    columns = [plain(table[name]) for name in names]
    pairs = zip(_key_columns(wanted, names, [c.type for c in columns]), columns, strict=True)
    try:
        parts = [comparable(own.cast(column.type)) for own, column in pairs]
    except pa.ArrowException as error:
        raise SuboutError(f"keys do not have the type of id: {error}") from None
    columns = [comparable(column) for column in columns]
    likely = np.flatnonzero(np.asarray(pc.is_in(columns[0], parts[0])))
    found = zip(*(texts(whole(column.take(likely))) for column in columns), strict=True)
    places = dict(zip(found, likely.tolist(), strict=True))
    keys = list(zip(*map(texts, parts), strict=True))
    for key in keys:
        if key not in places:
            raise SuboutError(f"keys: no row has {shown(names, key)}")
    return np.unique([places[key] for key in keys])
