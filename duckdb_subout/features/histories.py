"""The columns that `entity` and `time` name, and others that name a party."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import SuboutError
from . import keys, selection
from .categories import Key
from .columns import ABSOLUTE, DAY, NUMBER, Column, is_text, kind_of, plain, whole
from .feature import Feature
from .recognition import blanks_among

_NO_TIMES = "time: column {!r} must hold dates or timestamps, but {}"
_STRAYS = 0.1  # of the times at either end may be placeholders
_SPANS, _YEARS = 5, 20  # times the span of the rest, and at least: how far beyond it a time may lie
_ENDLESS = 7000 * 365 * DAY  # so that the year 9999 is never a time


class Identities(NamedTuple):
    codes: np.ndarray  # of each row, in the order of the keys; -1 for a blank
    keys: list[Key]


def _are_blank(values: pa.Array) -> np.ndarray:
    is_null = values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    if not is_text((values := plain(values)).type):
        return is_null
    return is_null | blanks_among(values.fill_null(""))


def identities(columns: Sequence[Column], within: keys.Groups | None = None) -> Identities:
    """Rows by their values, which are compared as categories are, and `within` partitions."""
    if not columns:
        assert within is not None
        return Identities(within.codes, within.keys)
    found = keys.group(columns)
    if any(is_text(plain(column[:0]).type) for column in columns):
        found = found.as_categories()
    is_named = ~np.all([_are_blank(whole(own.take(found.examples))) for own in columns], axis=0)
    codes = np.where(is_named, is_named.cumsum() - 1, -1)[found.codes]
    names = [key for key, flag in zip(found.keys, is_named.tolist(), strict=True) if flag]
    if within is None or within.keys == [()]:
        return Identities(codes, names)
    pairs, codes[codes >= 0] = np.unique(
        (within.codes * len(names) + codes)[codes >= 0], return_inverse=True
    )
    parts = (divmod(pair, len(names)) for pair in pairs.tolist())
    return Identities(codes, [within.keys[part] + names[own] for part, own in parts])


def _believable(times: np.ndarray) -> tuple[float, float]:
    """Times far from all others, such as 1900-01-01 or 9999-12-31, stand for none."""
    first, last = np.quantile(times[np.isfinite(times)], [_STRAYS, 1 - _STRAYS], method="nearest")
    reach = max(_SPANS * (last - first), _YEARS * 365 * DAY)
    return max(float(first - reach), -_ENDLESS), min(float(last + reach), _ENDLESS)


def time_feature(
    table: selection.Columns, options: Mapping[str, Any]
) -> tuple[Feature, np.ndarray]:
    """The `time` column of a table with rows, and its values."""
    name, alone = options["time"], dict.fromkeys(["exclude", "categorical", "context", "time"])
    if (column := table[name]).null_count == len(column):
        raise SuboutError(_NO_TIMES.format(name, "it is all NULL"))
    named = {**options, **alone, "features": [name], "entity": [], "as_text": None}
    is_readable = is_text(kind := plain(column[:0]).type) or pa.types.is_temporal(kind)
    if is_readable:
        (feature, *_), (values, *_), _ = selection.choose({name: column.cast(kind)}, named, {})
        if feature.kind in ABSOLUTE and np.isfinite(values).any():
            return replace(feature, span=_believable(values)), values
    example = keys.spellings(column.drop_null()[:1])[0]
    advice = (
        "Convert it, as to_timestamp(seconds) does" if kind_of(kind) == NUMBER else "Name another"
    )
    raise SuboutError(_NO_TIMES.format(name, f"it has values such as {example!r}. {advice}"))
