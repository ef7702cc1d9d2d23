"""A table as its cells are judged: the matrix of features, and the text that that leaves out."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..features import columns, text_values
from ..features.columns import CATEGORY, Column
from ..features.feature import Feature
from ..runtime import tasks
from .copies import Copies, Rows, find_copies, rows_of
from .keys import sizes_of

_BLANK_SHARE, _BLANK_ROWS = 0.05, 10  # a word that is so common among numbers stands for no value


class Texts(NamedTuple):
    """Distinct texts, and each row's place among them, which is -1 for a blank."""

    values: pa.Array
    codes: np.ndarray

    @staticmethod
    def of(column: Column) -> Texts:
        if not columns.is_text((column := columns.plain(column)).type):
            column = pa.array(columns.texts(columns.whole(column)), pa.large_string())
        values, codes = columns.distinct(pc.utf8_trim_whitespace(column))
        is_blank = np.append(text_values.is_blank(values), True)
        places = np.where(is_blank, -1, (~is_blank).cumsum() - 1).astype(np.int32)
        return Texts(columns.where(values, ~is_blank[:-1]).cast(pa.large_string()), places[codes])

    def tally(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The places of the texts that `rows` have, and how many have each."""
        codes = self.codes[rows]
        if len(codes) < len(self.values):
            return np.unique(codes[codes >= 0], return_counts=True)
        counts = sizes_of(codes)
        return np.flatnonzero(counts), counts[counts > 0]


def _only(column: Column, wanted: np.ndarray) -> Texts:
    codes, rows = np.full(len(wanted), -1, np.int32), np.flatnonzero(wanted)
    values, codes[rows] = Texts.of(column.take(rows))
    return Texts(values, codes)


@dataclass(frozen=True)
class Sheet:
    """A cell's place is that of its feature, or after those that of its column of free text."""

    source: Mapping[str, Column]
    features: list[Feature]
    values: np.ndarray
    free: list[str]  # columns of identifiers or free text
    unseen: np.ndarray | None = None  # by feature and row: a spelling that a model never saw

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features] + self.free

    @property
    def cells(self) -> int:
        return self.values.shape[1] * (len(self.names) - sum(bool(f.part) for f in self.features))

    def _find_copies(self, rows: Rows) -> Copies:
        """Categories that a stored model never saw share one code."""
        values, are_new = rows_of(self.values, rows), None
        for j in filter(self.is_category, range(len(values) * self.is_new)):
            if (own := values[j] == len(self.features[j].labels)).any():
                are_new = own if are_new is None else are_new | own
        return find_copies(values, are_new)

    @cached_property
    def _copies(self) -> Copies:
        return self._find_copies(slice(None))

    def copies(self, rows: Rows = slice(None)) -> Copies:
        return self._copies if isinstance(rows, slice) else self._find_copies(rows)

    def _text(self, j: int) -> Texts | None:
        if j >= len(self.features):
            return Texts.of(self.source[self.names[j]])
        feature, own = self.features[j], self.values[j]
        if feature.part:
            return None
        if feature.kind != CATEGORY:
            column = columns.plain(self.source.get(feature.column, pa.nulls(0)))
            may_stray = columns.is_text(column.type) and np.isnan(own).any()
            return _only(column, np.isnan(own)) if may_stray else None
        labels = pa.array(feature.labels, pa.large_string())
        codes = np.where(own == own, own, -1).astype(np.int32)
        if not (is_new := codes == len(labels)).any():
            return Texts(labels, codes)
        new = _only(self.source[feature.column], is_new)
        codes = np.where(is_new, np.where(new.codes >= 0, new.codes + len(labels), -1), codes)
        return Texts(pa.concat_arrays([labels, new.values]), codes)

    @property
    def is_new(self) -> bool:
        """Whether a stored model judges it, and not rules of its own."""
        return self.unseen is not None

    @cached_property
    def respelt(self) -> np.ndarray:
        """By feature and row: flags for new spellings of categories that a stored model knows."""
        assert self.unseen is not None
        known = np.array([len(feature.labels) for feature in self.features])
        return self.unseen & (self.values < known[:, None])

    @cached_property
    def texts(self) -> dict[int, Texts]:
        """A category's labels and then its new values; the text among numbers that is not one;
        and free text."""
        found = tasks.each(self._text, range(len(self.names)))
        return {j: text for j, text in enumerate(found) if text is not None}

    @cached_property
    def blank_words(self) -> dict[str, list[str]]:
        """By column of numbers or dates: the words that stand for no value."""
        found = {}
        for j in filter(self.is_parsed, self.texts):
            codes, counts = self.texts[j].tally(slice(None))
            common = codes[counts >= max(_BLANK_SHARE * self.values.shape[1], _BLANK_ROWS)]
            words = self.texts[j].values.take(common).to_pylist()
            found[self.names[j]] = sorted(word for word in words if not word.startswith("#"))
        return {name: words for name, words in found.items() if words}

    def is_category(self, j: int) -> bool:
        return j < len(self.features) and self.features[j].kind == CATEGORY

    def is_parsed(self, j: int) -> bool:
        return j < len(self.features) and not self.is_category(j)

    def spelt(self, j: int, rows: np.ndarray) -> list[str]:
        """Cells as the source has them."""
        name = self.features[j].column if j < len(self.features) else self.names[j]
        return columns.texts(columns.whole(columns.plain(self.source[name].take(rows))))
