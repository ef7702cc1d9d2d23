"""A group's rules, from its rows: learning them, and calibrating them on what they find."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..features.feature import Feature
from ..features.sampling import Order
from ..runtime import tasks
from . import judging, learning, patterns, segments, verdict
from .blame import EXAMINED, Blamed
from .copies import Copies, Rows, rows_of
from .model import CellModel
from .sheet import Sheet
from .texts import TextRules


def _text_rules(texts: pa.Array, counts: np.ndarray) -> TextRules:
    return TextRules(patterns.learn(texts, counts), float(np.median(counts)))


@dataclass(frozen=True)
class Kept:
    """All that a group's rules are made from. A model may hold it in their place."""

    values: np.ndarray
    text_rules: dict[str, TextRules]  # of free text, which is not kept
    blank_words: dict[str, list[str]]
    cells: int  # of the whole table
    is_sample: bool = False
    # The row, place and evidence of each doubtful cell that `values` do not show.
    outside: np.ndarray = field(default_factory=lambda: np.empty((3, 0)))
    copies: Copies | None = None  # among the `values`, if they have been looked for

    @staticmethod
    def of(sheet: Sheet, rows: Rows) -> Kept:
        text_rules = {}
        for j in range(len(sheet.features), len(sheet.names)):
            tasks.checkpoint()
            codes, counts = sheet.texts[j].tally(rows)
            if len(codes):
                text_rules[sheet.names[j]] = _text_rules(sheet.texts[j].values.take(codes), counts)
        values, copies = rows_of(sheet.values, rows), sheet.copies(rows)
        return Kept(values, text_rules, sheet.blank_words, sheet.cells, copies=copies)

    def to_store(self, sheet: Sheet, rows: Rows) -> Kept:
        """Complete without the `rows` that it was made `of`, and in an order of its own."""
        found = judging.outside(sheet, self._with_text(learning.unlearnt(self.cells), {}), rows)
        found, order = found.take(found.evidence > EXAMINED), np.lexsort(self.values)
        outside = np.array([np.argsort(order)[found.row], found.feature, found.evidence], float)
        outside = outside[:, np.lexsort(outside)]
        return replace(self, values=self.values.take(order, axis=1), outside=outside, copies=None)

    def _with_text(self, model: CellModel, categories: dict[str, TextRules]) -> CellModel:
        return replace(model, text_rules=categories | self.text_rules, blank_words=self.blank_words)

    def learnt(self, features: list[Feature], firm: Order | None = None) -> CellModel:
        """See `learning.learn`."""
        copies = self.copies or Copies(self.values)
        model = learning.learn(self.values, copies, features, self.cells, self.is_sample, firm)
        categories = {}
        for feature, profile in zip(features, model.profiles, strict=True):
            if profile.counts.size and not feature.part:
                codes, counts = profile.counts.astype(int)
                labels = pa.array([feature.labels[code] for code in codes], pa.large_string())
                rules = _text_rules(labels, counts)
                categories[feature.name] = replace(rules, labels=feature.labels, profile=profile)
        return self._with_text(model, categories)

    def calibrated(self, features: list[Feature]) -> CellModel:
        """What `calibrated` gave for the rows themselves."""
        model, sheet = self.learnt(features), Sheet({}, features, self.values, [])
        rows, places = self.outside[:2].astype(int)
        outside = Blamed.lone(rows, places, self.outside[2].astype(np.float32))
        blamed = Blamed.joined([judging.find(sheet, model, slice(None)), outside])
        return calibrated(model, features, self.values, blamed, self.cells)


def calibrated(
    model: CellModel, features: list[Feature], values: np.ndarray, blamed: Blamed, cells: int
) -> CellModel:
    """With the segments and the threshold that the doubtful cells of all its rows show."""
    blamed = blamed.take(blamed.evidence > EXAMINED)
    kinds = [feature.kind for feature in features]
    model = replace(model, segments=segments.find(model, kinds, values, blamed))
    evidence = segments.excused(model, values, blamed).evidence
    return replace(model, threshold=verdict.threshold(evidence, cells))
