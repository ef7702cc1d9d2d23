"""The doubtful cells of some rows of a sheet, by the rules of their group.

A cell's row is its place among those rows.
"""

from collections.abc import Callable

import numpy as np

from ..runtime import tasks
from .blame import Blamed, blame
from .copies import Rows, rows_of
from .model import CellModel
from .profiles import without_placeholders
from .sheet import Sheet
from .texts import STRAY, Faults
from .verdict import repeated

Blame = Callable[[CellModel, np.ndarray, np.ndarray], Blamed]
_CHUNK_ROWS, _CHUNK_VALUES = 1 << 15, 1 << 23


def text_faults(sheet: Sheet, model: CellModel, j: int, codes: np.ndarray) -> Faults:
    """What is wrong with some of the distinct texts of a column."""
    texts, name = sheet.texts[j].values.take(codes), sheet.names[j]
    zeros = np.zeros(len(codes), int)
    if sheet.is_parsed(j):
        is_blank = np.isin(texts.to_pylist(), model.blank_words.get(name, []))
        return Faults(np.where(is_blank, 0, model.sure), zeros + STRAY, zeros)
    if (rules := model.text_rules.get(name)) is None:
        return Faults(zeros * 0.0, zeros, zeros)
    rows = rules.profile.rows_of(codes)
    if model.is_sample:  # the fitted rows had every label, though the sample may not
        rows = np.maximum(rows, codes < len(rules.labels))
    return rules.judge(texts, rows, model.sure)


def _text_evidence(sheet: Sheet, model: CellModel, j: int, codes: np.ndarray) -> np.ndarray:
    """A stored model's own categories are judged once, and not with every batch."""
    known, found = np.zeros(len(codes), bool), np.zeros(len(codes))
    if (
        sheet.is_new
        and sheet.is_category(j)
        and len(own := model.profiles[j].counts[0].astype(int))
    ):
        if j not in model.judged_labels:
            model.judged_labels[j] = text_faults(sheet, model, j, own).evidence
        places = np.searchsorted(own, codes).clip(max=len(own) - 1)
        known, found = own[places] == codes, model.judged_labels[j][places]
    if not known.all():
        found[~known] = text_faults(sheet, model, j, codes[~known]).evidence
    return found


def _by_text(sheet: Sheet, model: CellModel, rows: Rows, are_categories: bool) -> dict:
    """For each such column with any, the evidence against each row's text."""

    def of(j: int) -> np.ndarray | None:
        codes = sheet.texts[j].tally(rows)[0]
        found = _text_evidence(sheet, model, j, codes)
        if not found.any():
            return None
        evidence = np.zeros(len(sheet.texts[j].values) + 1, np.float32)
        evidence[codes] = found
        return evidence[sheet.texts[j].codes[rows]]

    places = [j for j in sheet.texts if sheet.is_category(j) == are_categories]
    places = [j for j in places if j not in model.exempt]
    found = tasks.each(of, places, alone=not isinstance(rows, slice))
    return {j: own for j, own in zip(places, found, strict=True) if own is not None}


def _lone(j: int, evidence: np.ndarray) -> Blamed:
    rows = np.flatnonzero(evidence)
    return Blamed.lone(rows, np.full(len(rows), j), evidence[rows])


def outside(sheet: Sheet, model: CellModel, rows: Rows) -> Blamed:
    """Those that the matrix does not show: free text, and text among numbers."""
    return Blamed.joined([_lone(*own) for own in _by_text(sheet, model, rows, False).items()])


def _with_respelt(blamed: Blamed, respelt: np.ndarray, model: CellModel) -> Blamed:
    """A new spelling of a known category is the mildest of faults, however well it fits its row."""
    least = np.float32(model.threshold)
    listed = np.flatnonzero(blamed.feature < len(respelt))
    listed = listed[respelt[blamed.feature[listed], blamed.row[listed]]]
    blamed.evidence[listed] = blamed.evidence[listed].clip(least)
    respelt = respelt.copy()
    respelt[blamed.feature[listed], blamed.row[listed]] = False
    return Blamed.joined([blamed, *(_lone(j, own * least) for j, own in enumerate(respelt))])


def in_matrix(sheet: Sheet, model: CellModel, rows: Rows, choose: Blame = blame) -> Blamed:
    """Those that the matrix shows, but for placeholders."""
    values, by_text = rows_of(sheet.values, rows), _by_text(sheet, model, rows, True)
    size = min(_CHUNK_ROWS, _CHUNK_VALUES // max(len(values), 1))

    @np.errstate(all="ignore")
    def in_chunk(begin: int) -> Blamed:
        span = slice(begin, begin + size)
        own = np.ascontiguousarray(without_placeholders(model.profiles, values[:, span]))
        alone = np.array([profile.wildness(own[j]) for j, profile in enumerate(model.profiles)])
        for j, evidence in by_text.items():
            alone[j] = evidence[span]
        blamed = choose(model, own, alone)
        return blamed._replace(row=blamed.row + begin)

    return Blamed.joined(tasks.each(in_chunk, range(0, values.shape[1] * bool(len(values)), size)))


def find(sheet: Sheet, model: CellModel, rows: Rows) -> Blamed:
    """All that have any evidence against them."""
    found = [outside(sheet, model, rows)]
    for j, profile in enumerate(model.profiles):
        for value, count in () if j in model.exempt else profile.placeholders:
            is_held = sheet.values[j, rows] == value
            found.append(_lone(j, is_held * np.float32(repeated(model.sure, count))))
    copies = sheet.copies(rows)
    blamed = Blamed.joined([*found, in_matrix(sheet, model, copies.among(rows)).for_all(copies)])
    return _with_respelt(blamed, rows_of(sheet.respelt, rows), model) if sheet.is_new else blamed


def context(
    sheet: Sheet, model: CellModel, rows: np.ndarray, blamed: Blamed, before: np.ndarray, j: int
) -> np.ndarray:
    """The values that column j was judged by, in `rows` of the whole sheet, which rise.

    They lack the cells of each row that come in `blamed` before its place in `before`.
    """
    values = without_placeholders(model.profiles, sheet.values.take(rows, axis=1))
    places = np.searchsorted(rows, blamed.row).clip(max=len(rows) - 1)
    earlier = (rows[places] == blamed.row) & (np.arange(len(places)) < before[places])
    earlier &= blamed.is_examined & (blamed.feature != j)
    values[blamed.feature[earlier], places[earlier]] = np.nan
    return values
