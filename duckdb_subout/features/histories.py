"""The columns that `entity` and `time` name, and others that name a party."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import SuboutError
from . import keys, selection, text_values
from .categories import Key
from .columns import ABSOLUTE, NUMBER, Column, is_text, kind_of, plain
from .feature import Feature

_NO_TIMES = "time: column {!r} must hold dates or timestamps, but {}"


class Identities(NamedTuple):
    codes: np.ndarray  # of each row, in the order of the keys; -1 for a blank
    keys: list[Key]


def _is_blank(text: str | None) -> bool:
    return text is None or text.strip().lower() in text_values.BLANKS


def identities(columns: Sequence[Column], within: keys.Groups | None = None) -> Identities:
    """Rows by their values, which are compared as categories are, and `within` partitions."""
    if not columns:
        assert within is not None
        return Identities(within.codes, within.keys)
    found = keys.group(columns)
    if any(is_text(plain(column[:0]).type) for column in columns):
        found = found.as_categories()
    is_named = np.array([not all(map(_is_blank, key)) for key in found.keys], bool)
    codes = np.where(is_named, is_named.cumsum() - 1, -1)[found.codes]
    names = [key for key, flag in zip(found.keys, is_named.tolist(), strict=True) if flag]
    if within is None or within.keys == [()]:
        return Identities(codes, names)
    pairs, codes[codes >= 0] = np.unique(
        (within.codes * len(names) + codes)[codes >= 0], return_inverse=True
    )
    parts = (divmod(pair, len(names)) for pair in pairs.tolist())
    return Identities(codes, [within.keys[part] + names[own] for part, own in parts])


def time_feature(table: pa.Table, options: Mapping[str, Any]) -> tuple[Feature, np.ndarray]:
    """The `time` column of a table with rows, and its values."""
    name, alone = options["time"], dict.fromkeys(["exclude", "categorical", "context", "time"])
    column = table.select([name])
    if column[name].null_count == len(column):
        raise SuboutError(_NO_TIMES.format(name, "it is all NULL"))
    named = {**options, **alone, "features": [name], "entity": [], "as_text": None}
    is_readable = is_text(kind := plain(column[name][:0]).type) or pa.types.is_temporal(kind)
    if is_readable:
        (feature, *_), (values, *_), _ = selection.choose(
            column.cast(pa.schema({name: kind})), named, {}
        )
        if feature.kind in ABSOLUTE and np.isfinite(values).any():
            return feature, values
    example = keys.spellings(column[name].drop_null()[:1])[0]
    advice = (
        "Convert it, as to_timestamp(seconds) does" if kind_of(kind) == NUMBER else "Name another"
    )
    raise SuboutError(_NO_TIMES.format(name, f"it has values such as {example!r}. {advice}"))
