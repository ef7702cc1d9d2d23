"""What findings are made from, and a finding before it is ranked."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..cells.keys import sizes_of
from ..cells.model import CellModel
from ..cells.sheet import Sheet
from ..features import keys
from ..features.columns import is_text
from ..features.recognition import is_code_name
from ..options import folded
from ..pipeline.cells import Inspection, Judged
from ..pipeline.entities import Ranking, rank_entities
from ..pipeline.evidence import Evidence
from ..pipeline.source import Source
from ..ranking import chances
from .predicates import Selection, Selector

CERTAIN = 10.0  # the strength of a fault that can be named; no score counts for more
SEGMENT = 1.0  # that of rows which are only another kind
_CHANCE = 1e-4  # that rows share a category, below which it is worth saying
ROWS = "\0rows"  # in a description, stands for the count of its rows


class Draft(NamedTuple):
    kind: str
    description: str
    selection: Selection
    subspace: list[int]  # places in the sheet
    strength: float  # of the evidence against one of its rows, as a score
    example: str = ""  # the reason of one row, which is the whole description if it is alone


def weight(strength: float, rows: int) -> float:
    """How much a finding matters. Many rows do more than one, but not in proportion."""
    return min(strength, CERTAIN) * float(np.log2(1 + rows))


@dataclass(frozen=True)
class Inquiry:
    source: Source
    evidence: Evidence
    inspection: Inspection
    judged: Judged
    _ordered: dict[int, np.ndarray] = field(default_factory=dict)

    @property
    def sheet(self) -> Sheet:
        return self.inspection.sheet

    @cached_property
    def by(self) -> list[str]:
        """The partition columns, as the source spells them."""
        return self.source.spelt(self.evidence.model.options["partition_by"])

    @cached_property
    def selector(self) -> Selector:
        columns = self.source.by_name
        return Selector(self.sheet, columns, self._key(columns), self.by, self.source.options)

    def _key(self, columns: dict[str, pa.ChunkedArray]) -> list[str]:
        """With no `id`, a column of whole numbers or text that is no feature may serve as one."""
        if id := self.source.id:
            return id if not self.by or keys.identify([columns[n] for n in id]) else self.by + id
        used = {folded(feature.column) for feature in self.sheet.features if not feature.part}
        spare = [name for name in sorted(columns) if folded(name) not in used]
        numbers = [name for name in spare if pa.types.is_integer(columns[name].type)]
        texts = sorted(
            (n for n in spare if is_text(columns[n].type)), key=lambda n: not is_code_name(n)
        )
        return next(([name] for name in numbers + texts if keys.identify([columns[name]])), [])

    @cached_property
    def scores(self) -> np.ndarray:
        verdicts = self.evidence.verdicts
        return np.where(verdicts.is_scored, verdicts.score, 0)

    @cached_property
    def is_flagged(self) -> np.ndarray:
        """By the score, even under exact search."""
        threshold = self.evidence.model.threshold
        return self.scores > (chances.threshold(self.scores) if threshold is None else threshold)

    @cached_property
    def entities(self) -> Ranking | None:
        if not self.evidence.model.options["entity"]:
            return None
        return rank_entities(self.evidence, self.source.identifying)

    @cached_property
    def rules(self) -> CellModel:
        """Of the group that judges the most rows."""
        return self.inspection.model(int(np.append(sizes_of(self.inspection.group), 0).argmax()))

    def _in_order(self, j: int) -> np.ndarray:
        if j not in self._ordered:
            values = self.sheet.values[j]
            self._ordered[j] = np.sort(values[np.isfinite(values)])
        return self._ordered[j]

    def median(self, j: int) -> float:
        """New rows may all be wrong, so a stored model gives it."""
        if self.sheet.is_new:
            return self.rules.profiles[j].typical
        ordered = self._in_order(j)
        middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
        return float(middle.mean()) if len(middle) else np.nan

    def others(self, j: int, rows: np.ndarray) -> np.ndarray:
        """A feature's finite values in order, without those of some distinct `rows`."""
        values, ordered = self.sheet.values[j], self._in_order(j)
        own = np.sort(values[rows[np.isfinite(values[rows])]])
        copy = np.arange(len(own)) - np.searchsorted(own, own)
        return np.delete(ordered, np.searchsorted(ordered, own) + copy)

    def flags(self, parts: Iterable[np.ndarray]) -> np.ndarray:
        """For the rows that are in any of the parts."""
        found = np.zeros(len(self.scores), bool)
        for rows in parts:
            found[rows] = True
        return found

    def named(self, rows: np.ndarray) -> list[int]:
        """The features in which most of some rows stand out, the commonest first."""
        named = self.evidence.verdicts.scores.named[rows]
        uses = Counter(named[named >= 0].tolist()).most_common()
        return [j for k, (j, count) in enumerate(uses) if not k or 2 * count >= len(rows)]

    def ties(self, rows: np.ndarray) -> np.ndarray:
        """Numbers that order rows by their keys or values, and never by their position."""
        source = self.source
        columns = source.columns(self.selector.key) or source.identifying
        return keys.order([column.take(rows) for column in columns])

    def in_order(self, rows: np.ndarray) -> np.ndarray:
        """The highest score first."""
        return rows[np.lexsort((self.ties(rows), -self.scores[rows]))]

    def shared(self, rows: np.ndarray, named: list[int]) -> str:
        """Words for the category that all these rows have and few others do, if there is one."""
        sheet, found = self.sheet, []
        for j in filter(sheet.is_category, range(len(sheet.features))):
            own = sheet.values[j, rows]
            if j not in named and not sheet.features[j].part and (own == own[0]).all():
                found.append((float((sheet.values[j] == own[0]).mean()), sheet.names[j], j))
        share, name, j = min(found, default=(1, "", 0))
        if share > 0.5 or share ** (len(rows) - 1) > _CHANCE:
            return ""
        return f"; all have {self.selector.among(name, rows).condition().words}"

    def reason(self, row: int) -> str:
        return self.evidence.sentences(np.array([row]), np.ones(1, bool))[0]

    def names(self, places: list[int]) -> list[str]:
        return [self.sheet.names[j] for j in places]
