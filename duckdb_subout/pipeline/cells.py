"""The cells of a table, each judged by the rules of its partition or peer group."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells import fitting, judging, segments
from ..cells.blame import Blamed
from ..cells.copies import Rows, rows_of
from ..cells.fitting import Kept
from ..cells.model import CellModel
from ..cells.sheet import Sheet
from ..explanation.doubts import Doubts
from ..features import keys
from ..features.columns import Column
from ..features.sampling import SAMPLE_ROWS
from ..runtime import tasks
from .partitions import Group, are_tiny, by_group, has_giant


def _each(task: Callable, groups: Sequence[int], sizes: Sequence[int]) -> list:
    return tasks.each(task, groups, alone=has_giant(sizes) or are_tiny(sizes))


def owners(n: int, rows: Sequence[np.ndarray | None]) -> np.ndarray:
    """For each row the first group that has it, or -1. Peer groups come largest first."""
    if len(rows) == 1 and rows[0] is None:
        return np.zeros(n, np.int32)  # which takes no memory until it is written
    found = np.full(n, -1, np.int32)
    for group in reversed(range(len(rows))):
        found[slice(None) if rows[group] is None else rows[group]] = group
    return found


class Judged(NamedTuple):
    """Every cell with any evidence against it."""

    blamed: Blamed
    is_suspect: np.ndarray


@dataclass(frozen=True)
class Inspection:
    sheet: Sheet
    group: np.ndarray  # that judges each row, or -1
    openings: list[str]  # of each group's reasons
    stored: list[CellModel | Kept] = field(default_factory=list)  # by group; or else
    fitted: list[Rows] = field(default_factory=list)  # the rows that each group learns from
    _models: dict[int, CellModel] = field(default_factory=dict)

    @staticmethod
    def of(sheet: Sheet, groups: list[Group], openings: list[str]) -> Inspection:
        """With rules from the table itself."""
        judged = [group.answers_for for group in groups]
        fitted: list[Rows] = [slice(None) if own.rows is None else own.rows for own in groups]
        return Inspection(sheet, owners(sheet.values.shape[1], judged), openings, fitted=fitted)

    def model(self, group: int) -> CellModel:
        """It is not calibrated until it has judged."""
        if group not in self._models:
            rules = self.stored[group] if self.stored else Kept.of(self.sheet, self.fitted[group])
            self._models[group] = (
                rules.learnt(self.sheet.features) if isinstance(rules, Kept) else rules
            )
        return self._models[group]

    def _in_groups(self, rows: np.ndarray, task: Callable[[int, Rows], Blamed]) -> Blamed:
        """The cells that `task` finds in each group's share of some rows, which rise."""
        parts = {group: rows[places] for group, places in by_group(self.group[rows])}
        _ = self.sheet.texts  # once, and not on each thread

        def in_group(group: int) -> Blamed:
            own = parts[group]
            found = task(group, slice(None) if len(own) == len(self.group) else own)
            return found._replace(row=own[found.row])

        found = _each(in_group, list(parts), list(map(len, parts.values())))
        return Blamed.joined(found)

    def _blame(self, group: int, rows: Rows) -> Blamed:
        return judging.find(self.sheet, self.model(group), rows)

    def _calibrate(self, group: int) -> Blamed:
        """On the rows that a group learns from. Returns their cells."""
        sheet, rows = self.sheet, self.fitted[group]
        blamed, values = self._blame(group, rows), rows_of(sheet.values, rows)
        self._models[group] = fitting.calibrated(
            self.model(group), sheet.features, values, blamed, sheet.cells
        )
        return blamed

    def _judge(self, group: int, rows: Rows) -> Blamed:
        if not self.stored:
            blamed = self._calibrate(group)
        elif isinstance(rules := self.stored[group], Kept):
            self._models[group] = rules.calibrated(self.sheet.features)
        # A peer group learns from more rows than it judges, where groups overlap.
        if self.stored or len(self.group[rows]) < len(self.group[self.fitted[group]]):
            blamed = self._blame(group, rows)
        return segments.excused(self.model(group), rows_of(self.sheet.values, rows), blamed)

    def to_store(self) -> list[CellModel | Kept]:
        """One of several small groups is kept as its rows, to be learnt from when it is asked."""

        def of(group: int) -> CellModel | Kept:
            if len(sizes) > 1 and sizes[group] <= SAMPLE_ROWS:
                rows = self.fitted[group]
                return Kept.of(self.sheet, rows).to_store(self.sheet, rows)
            self._calibrate(group)
            return self.model(group)

        tasks.announce("judging cells")
        sizes, _ = [len(self.group[rows]) for rows in self.fitted], self.sheet.blank_words
        return _each(of, range(len(sizes)), sizes)

    def ranked(self, judged: Judged, top: int, key: list[Column]) -> np.ndarray:
        """The places of the most doubtful cells. Ties go by values and keys, never by position."""
        blamed, suspect = judged
        if not len(blamed.row):
            return blamed.row
        doubt = blamed.doubt + suspect * (np.ptp(blamed.doubt.astype(float)) + 1)
        last = len(doubt) - min(top, len(doubt))
        places = np.flatnonzero(doubt >= np.partition(doubt, last)[last])
        rows, order = blamed.row[places], self._models[min(self._models)].order
        position = np.append(np.argsort(order), np.arange(len(order), len(self.sheet.names)))
        ties = [position[blamed.feature[places]]]
        ties += [keys.order([column.take(rows) for column in key])] if key else []
        ties += list(self.sheet.values.take(rows, axis=1)[order])
        return places[np.lexsort([*ties, -doubt[places]])[:top]]

    @cached_property
    def judged(self) -> Judged:
        tasks.announce("judging cells")
        blamed = self._in_groups(np.arange(len(self.group)), self._judge)
        thresholds = np.zeros(len(self.openings), np.float32)
        thresholds[list(self._models)] = [model.threshold for model in self._models.values()]
        return Judged(blamed, blamed.evidence >= thresholds[self.group[blamed.row]])

    def doubts(self, blamed: Blamed, chosen: np.ndarray) -> Iterator[tuple[np.ndarray, Doubts]]:
        """The `chosen` cells by group and column, with their places in `chosen`."""
        is_near = np.zeros(len(self.group), bool)
        is_near[blamed.row[chosen]] = True
        near = np.flatnonzero(is_near[blamed.row])
        blamed, chosen = blamed.take(near), np.searchsorted(near, chosen)
        for group, places in by_group(self.group[blamed.row[chosen]]):
            mates = np.flatnonzero(self.group[blamed.row] == group)
            for j in np.unique(blamed.feature[chosen[places]]).tolist():
                tasks.checkpoint()
                own = places[blamed.feature[chosen[places]] == j]
                own = own[np.argsort(blamed.row[chosen[own]])]
                before, rows = np.searchsorted(mates, chosen[own]), blamed.row[chosen[own]]
                yield own, self._column(group, j, rows, blamed.take(mates), before)

    def entries(self, blamed: Blamed, chosen: np.ndarray) -> list[dict]:
        """What there is to say of the `chosen` cells."""
        found: list[dict] = [{}] * len(chosen)
        for places, doubts in self.doubts(blamed, chosen):
            opening = self.openings[self.group[doubts.rows[0]]]
            for place, entry in zip(places.tolist(), doubts.entries(), strict=True):
                found[place] = entry | {"reason": opening + entry["reason"]}
        return found

    def top(self, judged: Judged, top: int, key: list[Column]) -> tuple[np.ndarray, list[dict]]:
        """The rows of the most doubtful cells, and the result for each."""
        (blamed, suspect), chosen = judged, self.ranked(judged, top, key)
        entries = zip(chosen, self.entries(blamed, chosen), strict=True)
        return blamed.row[chosen], [
            entry | {"is_suspect": bool(suspect[k]), "cell_rank": rank}
            for rank, (k, entry) in enumerate(entries, 1)
        ]

    def _column(
        self, group: int, j: int, rows: np.ndarray, blamed: Blamed, before: np.ndarray
    ) -> Doubts:
        model = self.model(group)
        values = judging.context(self.sheet, model, rows, blamed, before, j)
        return Doubts(self.sheet, model, j, rows, values)

    def expected(self, rows: np.ndarray) -> np.ndarray:
        """By feature and row: what `top` would expect, or else the feature's typical value."""
        rising, back = np.unique(rows, return_inverse=True)
        found = np.full((len(self.sheet.features), len(rising)), np.nan)
        blamed = self._in_groups(rising, self._blame)
        for group, places in by_group(self.group[rising]):
            own, mates = rising[places], blamed.take(self.group[blamed.row] == group)
            for j, profile in enumerate(self.model(group).profiles):
                tasks.checkpoint()
                if self.sheet.features[j].part:
                    continue
                before = np.full(len(own), len(mates.row))
                mine = np.flatnonzero(mates.feature == j)
                before[np.searchsorted(own, mates.row[mine])] = mine
                value = self._column(group, j, own, mates, before).expected
                found[j, places] = np.where(value == value, value, profile.typical)
        return found[:, back]
