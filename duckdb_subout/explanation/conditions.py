"""A feature and its values as SQL on the source."""

from collections.abc import Sequence

import numpy as np

from ..features.columns import EXACT, NUMBER, TIMESTAMP
from ..features.feature import Feature
from ..quoting import identifier, literal


def value_of(feature: Feature) -> str:
    """Of a number, date or time."""
    value = identifier(feature.column)
    value = f"list_extract({value}, {feature.element})" if feature.element else value
    return feature.spelling.value(value) if feature.spelling else value


def bound(feature: Feature, value: float, last: bool = False) -> str:
    """The first value of a range, or its `last`."""
    if feature.origin and abs(value) >= EXACT:  # the value was rounded, and the column is not
        value = np.nextafter(value, np.inf if last else -np.inf)
    text = feature.exact_text(value) or ""
    if feature.kind == TIMESTAMP and last and feature.nanoseconds:
        text += "999" if "." in text else ".000000999"  # to the end of its microsecond
    if feature.kind != NUMBER or np.isinf(value):
        return literal(text)  # takes the column's type
    # An exponent makes it a DOUBLE; a long DECIMAL would not convert back exactly.
    return text + "e0" * (len(text) > 12 and "e" not in text and not feature.origin)


def is_one_of(column: str, texts: Sequence[str], are_numbers: bool = False) -> str:
    listed = ", ".join(texts if are_numbers else map(literal, texts))
    test = f"IN ({listed})" if len(texts) > 1 else f"= {listed}" if texts else "IS NULL"
    return f"{identifier(column)} {test}"
