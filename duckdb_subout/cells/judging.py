"""A group's rows of a sheet: learning from them, and finding their doubtful cells."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..features.columns import where
from ..features.feature import Feature
from ..runtime import tasks
from . import learning, patterns, segments
from .blame import EXAMINED, Blamed, blame
from .model import CellModel
from .profiles import without_placeholders
from .sheet import Sheet
from .texts import STRAY, Faults, Wording
from .verdict import repeated, threshold

Rows = np.ndarray | slice
_BLANK_SHARE, _BLANK_ROWS = 0.05, 10  # a word that is so common among numbers stands for no value
_CHUNK_ROWS, _CHUNK_VALUES = 1 << 15, 1 << 23


def _of(values: np.ndarray, rows: Rows) -> np.ndarray:
    return values[:, rows] if isinstance(rows, slice) else values.take(rows, axis=1)


class Kept(NamedTuple):
    """A group's rows in place of its rules, and what only their text could show.

    Few rows take less room than their rules, and need not be learnt from until they are asked.
    """

    values: np.ndarray
    wordings: dict[str, Wording]  # of free text
    blanks: dict[str, list[str]]
    cells: int  # of the whole table
    is_sample: bool = False

    def in_order(self) -> Kept:
        """So that what is stored does not depend on the order of the rows."""
        return self._replace(values=self.values.take(np.lexsort(self.values), axis=1))

    def learnt(self, features: list[Feature]) -> CellModel:
        kinds = [feature.kind for feature in features]
        model, wordings = learning.learn(self.values, kinds, self.cells, self.is_sample), {}
        for feature, profile in zip(features, model.profiles, strict=True):
            if profile.counts.size:
                codes, counts = profile.counts.astype(int)
                labels = pa.array([feature.labels[code] for code in codes], pa.large_string())
                wording = _wording(labels, counts)
                wordings[feature.name] = replace(wording, labels=feature.labels, profile=profile)
        return replace(model, wordings=wordings | self.wordings, blanks=self.blanks)


def _wording(texts: pa.Array, counts: np.ndarray) -> Wording:
    return Wording(patterns.learn(texts, counts), float(np.median(counts)))


def keep(sheet: Sheet, rows: Rows) -> Kept:
    values, wordings, blanks = _of(sheet.values, rows), {}, {}
    for j, text in sheet.texts.items():
        tasks.checkpoint()
        if not sheet.is_category(j) and len((tally := text.tally(rows))[0]):
            texts, counts = text.values.take(tally[0]), tally[1]
            if sheet.is_parsed(j):
                common = counts >= max(_BLANK_SHARE * values.shape[1], _BLANK_ROWS)
                words = where(texts, common).to_pylist()
                blanks[sheet.names[j]] = sorted(word for word in words if not word.startswith("#"))
            else:
                wordings[sheet.names[j]] = _wording(texts, counts)
    return Kept(values, wordings, blanks, sheet.cells)


def text_faults(sheet: Sheet, model: CellModel, j: int, codes: np.ndarray) -> Faults:
    """What is wrong with some of the distinct texts of a column."""
    texts, name = sheet.texts[j].values.take(codes), sheet.names[j]
    zeros = np.zeros(len(codes), int)
    if sheet.is_parsed(j):
        is_blank = np.isin(texts.to_pylist(), model.blanks.get(name, []))
        return Faults(np.where(is_blank, 0, model.sure), zeros + STRAY, zeros)
    if (wording := model.wordings.get(name)) is None:
        return Faults(zeros * 0.0, zeros, zeros)
    rows = wording.profile.rows_of(codes)
    if model.is_sample:  # the fitted rows had every label, though the sample may not
        rows = np.maximum(rows, codes < len(wording.labels))
    return wording.judge(texts, rows, model.sure)


def _by_text(sheet: Sheet, model: CellModel, j: int, rows: Rows) -> np.ndarray | None:
    """The evidence against each row's text, or None if there is none."""
    text = sheet.texts[j]
    codes = text.tally(rows)[0]
    if not len(codes) or not (found := text_faults(sheet, model, j, codes).evidence).any():
        return None
    evidence = np.zeros(len(text.values) + 1, np.float32)
    evidence[codes] = found
    return evidence[text.codes[rows]]


def _lone(j: int, evidence: np.ndarray) -> Blamed:
    rows = np.flatnonzero(evidence)
    return Blamed(
        rows, np.full(len(rows), j), evidence[rows], evidence[rows], np.zeros(len(rows), bool)
    )


def _with_respelt(blamed: Blamed, respelt: np.ndarray, model: CellModel) -> Blamed:
    """A new spelling of a known category is the mildest of faults, however well it fits its row."""
    least = np.float32(model.threshold)
    listed = np.flatnonzero(blamed.feature < len(respelt))
    listed = listed[respelt[blamed.feature[listed], blamed.row[listed]]]
    blamed.evidence[listed] = blamed.evidence[listed].clip(least)
    respelt = respelt.copy()
    respelt[blamed.feature[listed], blamed.row[listed]] = False
    return Blamed.joined([blamed, *(_lone(j, own * least) for j, own in enumerate(respelt))])


@np.errstate(all="ignore")
def find(sheet: Sheet, model: CellModel, rows: Rows) -> Blamed:
    """The cells with any evidence against them, with their rows as places in `rows`."""
    values = _of(sheet.values, rows)
    (width, n), is_small = values.shape, values.size < tasks.CHUNK_VALUES
    found = tasks.each(lambda j: _by_text(sheet, model, j, rows), list(sheet.texts), is_small)
    by_text = {j: own for j, own in zip(sheet.texts, found, strict=True) if own is not None}
    lone = [_lone(j, by_text.pop(j)) for j in list(by_text) if not sheet.is_category(j)]
    for j, profile in enumerate(model.profiles):
        for value, count in profile.placeholders:
            lone.append(_lone(j, (values[j] == value) * np.float32(repeated(model.sure, count))))

    @np.errstate(all="ignore")
    def in_chunk(begin: int) -> Blamed:
        span = slice(begin, begin + size)
        own = np.ascontiguousarray(without_placeholders(model.profiles, values[:, span]))
        alone = np.array([profile.wildness(own[j]) for j, profile in enumerate(model.profiles)])
        for j, evidence in by_text.items():
            alone[j] = evidence[span]
        blamed = blame(model, own, alone)
        return blamed._replace(row=blamed.row + begin)

    size = min(_CHUNK_ROWS, _CHUNK_VALUES // max(width, 1))
    blamed = Blamed.joined(
        [Blamed.none(), *lone, *tasks.each(in_chunk, range(0, n * bool(width), size))]
    )
    return _with_respelt(blamed, _of(sheet.respelt, rows), model) if sheet.is_new else blamed


def _excusable(sheet: Sheet, model: CellModel, values: np.ndarray, blamed: Blamed) -> np.ndarray:
    """Text among numbers and a negative placeholder are wrong in any kind of row."""
    found = np.ones(len(blamed.row), bool)
    for j in (j for j in np.unique(blamed.feature).tolist() if sheet.is_parsed(j)):
        own = values[j, blamed.row[places := blamed.feature == j]]
        found[places] = (own == own) & ~(model.profiles[j].is_placeholder(own) & (own < 0))
    return found


def calibrated(sheet: Sheet, model: CellModel, rows: Rows, blamed: Blamed) -> CellModel:
    """With the segments and the threshold that the doubtful cells of all its rows show."""
    values, kinds = _of(sheet.values, rows), [feature.kind for feature in sheet.features]
    blamed = blamed.take(blamed.evidence > EXAMINED)
    open_to_excuse = blamed.take(_excusable(sheet, model, values, blamed))
    model = replace(model, segments=segments.find(model, kinds, values, open_to_excuse))
    evidence = excused(sheet, model, rows, blamed).evidence
    return replace(model, threshold=threshold(evidence, sheet.cells))


def excused(sheet: Sheet, model: CellModel, rows: Rows, blamed: Blamed) -> Blamed:
    """In a segment a cell is only as doubtful as it is unusual to be doubted there."""
    if not model.segments:
        return blamed
    values = _of(sheet.values, rows)
    shares = segments.shares(model, values, blamed) * _excusable(sheet, model, values, blamed)
    most = np.where(shares > 0, -np.log(shares.clip(1e-9) / 2), np.inf).astype(np.float32)
    return blamed._replace(
        evidence=blamed.evidence.clip(max=most), doubt=blamed.doubt.clip(max=most)
    )


def context(
    sheet: Sheet, model: CellModel, rows: np.ndarray, blamed: Blamed, before: np.ndarray, j: int
) -> np.ndarray:
    """The values that column j was judged by in `rows`, which rise: without the cells of each row
    that come in `blamed` before its place in `before`."""
    values = without_placeholders(model.profiles, sheet.values.take(rows, axis=1))
    places = np.searchsorted(rows, blamed.row).clip(max=len(rows) - 1)
    earlier = (rows[places] == blamed.row) & (np.arange(len(places)) < before[places])
    earlier &= blamed.is_examined & (blamed.feature != j)
    values[blamed.feature[earlier], places[earlier]] = np.nan
    return values
