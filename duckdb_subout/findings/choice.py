"""From drafts to the result: the weightiest first, each said once, and counted as SQL counts."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from ..explanation.cells import listed
from ..features.expressions import evaluate
from ..runtime import tasks
from . import rows, segments, values
from .inquiry import ROWS, SEGMENT, Draft, Inquiry, weight

_SAME = 0.8  # of their rows, and two findings are one
_MISTYPED = "placeholder", "unit slip"  # their rows are no episodes
_ROWS_A_TASK = 1 << 18


class Finding(NamedTuple):
    entry: dict  # its row of the result
    rows: np.ndarray  # that its predicate selects


def _drafts(inquiry: Inquiry, top: int) -> list[Draft]:
    found = values.drafts(inquiry)
    is_mistyped = inquiry.flags(own.selection.rows for own in found if own.kind in _MISTYPED)
    episodes = rows.episodes(inquiry, top)
    found += [own for own in episodes if is_mistyped[own.selection.rows].mean() < _SAME]
    most = segments.SMALL * len(inquiry.scores)  # a larger one is a cluster
    found = [own for own in found if own.kind != "segment" or len(own.selection.rows) <= most]
    # A row can be odd even for its segment.
    is_taken = inquiry.flags(own.selection.rows for own in found) & ~inquiry.is_flagged
    is_taken |= inquiry.flags(own.selection.rows for own in found if own.kind != "segment")
    return [*found, *rows.remote(inquiry, is_taken, top), *segments.drafts(inquiry)]


def _distinct(inquiry: Inquiry, drafts: list[Draft], top: int) -> list[tuple[Draft, list[int]]]:
    """Each with the further columns in which the same rows were found."""
    kept: list[tuple[Draft, list[int]]] = []
    top = min(top, len(drafts))
    owner = np.full(len(inquiry.scores), top)
    for draft in drafts:
        own = draft.selection.rows
        shared = np.bincount(owner[own], minlength=top + 1)[: len(kept)]
        sizes = np.array([len(other.selection.rows) for other, _ in kept])
        is_same = shared >= _SAME * np.maximum(sizes, len(own))
        if draft.kind in _MISTYPED:  # it names its own cause
            is_same &= np.array([other.kind == draft.kind for other, _ in kept], bool)
        if is_same.any():
            first, more = kept[int(is_same.argmax())]
            more += [j for j in draft.subspace[:1] if j not in first.subspace + more]
        elif len(kept) < top and (draft.strength > SEGMENT or shared.sum() < _SAME * len(own)):
            owner[own] = np.minimum(owner[own], len(kept))
            kept.append((draft, []))
    return kept


def _description(inquiry: Inquiry, draft: Draft, more: list[int], count: int) -> str:
    words = f"{count:,} row{'s' * (count != 1)}"
    if draft.selection.is_partial:
        words = f"{len(draft.selection.rows):,} rows (the predicate selects {count:,} of them)"
    also = f"; also unusual in {listed(inquiry.names(more))}" * bool(more)
    if draft.example and count == 1:
        return draft.example + also
    example = f"; for example, {draft.example}" * bool(draft.example)
    return draft.description.replace(ROWS, words, 1) + also + example


def find(inquiry: Inquiry, top: int) -> list[Finding]:
    tasks.announce("grouping findings")

    def order(draft: Draft) -> tuple:
        total = float(np.sort(inquiry.scores[draft.selection.rows]).sum())
        return (
            draft.kind == "segment",
            -weight(draft.strength, len(draft.selection.rows)),
            -total,
            draft.selection.predicate,
        )

    kept = _distinct(inquiry, sorted(_drafts(inquiry, top), key=order), top)
    predicates, found = [draft.selection.predicate for draft, _ in kept], []
    flags = evaluate(inquiry.source.table, predicates, _ROWS_A_TASK) if kept else []
    for number, ((draft, more), own) in enumerate(zip(kept, flags, strict=True), 1):
        selected = pc.indices_nonzero(own).to_numpy().astype(np.int64)
        entry = {
            "finding_id": number,
            "kind": draft.kind,
            "description": _description(inquiry, draft, more, len(selected)),
            "predicate": draft.selection.predicate,
            "row_count": len(selected),
            "subspace": inquiry.names(draft.subspace + more),
        }
        found.append(Finding(entry, selected))
    return found
