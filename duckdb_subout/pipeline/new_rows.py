"""New rows, read as a stored model read its own: their features and their partitions."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..errors import Unreadable
from ..features import context, keys, text_values
from ..features.columns import ABSOLUTE, Column, by_row, distinct, is_text, tally
from ..features.feature import HOUR, WEEKDAY, Feature, places_of
from .model import Model
from .partitions import partitions_of

Columns = Mapping[str, Column]
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MISSING = "the model needs a column that is missing"


class NewRows(NamedTuple):
    sources: dict[str, Column]  # of the features
    values: np.ndarray
    unseen: np.ndarray  # flags for the values that are spelt in a new way


def needed(columns: Columns, names: list[str], role: str = _MISSING) -> list[Column]:
    if all(name in columns for name in names):
        return [columns[name] for name in names]
    found = {
        declared.folded(name): columns[name] for name in declared.resolve(names, columns, role)
    }
    return [found[declared.folded(name)] for name in names]


def read(
    features: list[Feature], columns: Columns, options: Mapping[str, Any], strict: bool = True
) -> NewRows:
    """A column that only dates or derived context come from may be missing. Unless `strict`, one
    that cannot be read is blank."""
    present, n = set(map(declared.folded, columns)), len(next(iter(columns.values())))
    names = [
        f.column for f in features if not f.is_optional or declared.folded(f.column) in present
    ]
    found = dict(zip(names, needed(columns, names), strict=True))
    sources = {f.column: found[f.column] if f.column in found else pa.nulls(n) for f in features}
    values = np.empty((len(features), n))
    unseen, places = np.zeros(values.shape, bool), places_of(features)
    for j, feature in enumerate(features):
        if feature.part in (HOUR, WEEKDAY):
            values[j] = context.calendar_values(feature.part, values[places[feature.column]])
            continue
        try:
            unseen[j] = feature.read(sources[feature.column], values[j], options)
        except Unreadable:
            if strict:
                raise
            values[j] = np.nan
    return NewRows(sources, values, unseen)


def _as_dates(name: str, column: Column, order: str | None) -> Column:
    values, codes = distinct(column)
    guess = text_values.guess(name, values, tally(values, codes))
    if guess is None or guess.kind not in ABSOLUTE or guess.spellings[0].pattern:
        return column
    return by_row(text_values.parse(values, guess.choose(order)), codes)


def partitions(model: Model, columns: Columns, options: Mapping[str, Any]) -> keys.Groups:
    """Under the model's own spelling, where it has one."""
    names = model.options["partition_by"]
    by, n = needed(columns, names), len(next(iter(columns.values())))
    # A file's dates stay text where its own rows leave the order of day and month open.
    for k, fitted in enumerate(model.keys[0][0]):
        if is_text(by[k].type) and _DAY.match(fitted or ""):
            by[k] = _as_dates(names[k], by[k], options["date_order"] or model.options["date_order"])
    return partitions_of(by, n).renamed(lambda key: model.partitions.find(key)[0])
