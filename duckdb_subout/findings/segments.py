"""Small groups that one value names, and that are unlike the rest in other columns.

Their rows are judged among themselves, so they are not flagged. Here each is reported once.
"""

from collections.abc import Iterator

import numpy as np

from ..cells.keys import sizes_of
from ..explanation.cells import listed
from ..ranking.chances import ORDINARY
from ..ranking.company import SEVERAL
from ..runtime import tasks
from .inquiry import ROWS, SEGMENT, Draft, Inquiry

SMALL = 0.1  # of the rows, the most that a segment has
_MOSTLY = 0.75  # of its rows are unusual
# Its middle row lies half as far out again as the outer 2% of the others start.
_OUTER, _BEYOND = 0.02, 1.5
_TRIED, _NAMED = 10, 3  # segments of one feature, and columns of one segment


def _candidates(inquiry: Inquiry, j: int, high: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of a category, or those on one side of a number that most rows share."""
    values = inquiry.sheet.values[j]
    if inquiry.sheet.is_category(j):
        codes = np.fmax(values, -1)
    elif (inquiry.evidence.verdicts.scores.company == j).any():
        codes = np.fmax(np.sign(values - inquiry.median(j)) + 1, -1)
    else:
        return
    counts = sizes_of(codes[high])
    sizes = sizes_of(codes)[: len(counts)]
    found = np.flatnonzero(
        (counts >= np.maximum(_MOSTLY * sizes, SEVERAL)) & (sizes <= SMALL * len(codes))
    )
    for code in found[np.argsort(-sizes[found], kind="stable")[:_TRIED]].tolist():
        yield np.flatnonzero(codes == code)


def _unlike(inquiry: Inquiry, j: int, rows: np.ndarray) -> str:
    """In words, if their middle value of a number lies beyond nearly all others."""
    values, feature = inquiry.sheet.values[j], inquiry.sheet.features[j]
    if not inquiry.sheet.is_parsed(j):
        return ""
    own, rest = values[rows[np.isfinite(values[rows])]], inquiry.others(j, rows)
    if 2 * len(own) < len(rows) or not len(rest):
        return ""
    places = np.round(np.array([_OUTER, 0.5, 1 - _OUTER]) * (len(rest) - 1)).astype(int)
    low, usual, high = rest[places].tolist()
    middle = float(np.quantile(own, 0.5, method="nearest"))
    if _BEYOND * (low - usual) <= middle - usual <= _BEYOND * (high - usual):
        return ""
    return f"{feature.name} {feature.text(middle)} against {feature.text(usual)}"


def drafts(inquiry: Inquiry) -> Iterator[Draft]:
    high, named = np.flatnonzero(inquiry.scores > ORDINARY), inquiry.evidence.verdicts.scores.named
    for j, feature in enumerate(inquiry.sheet.features):
        for rows in () if feature.part else _candidates(inquiry, j, high):
            tasks.checkpoint()
            uses = sizes_of(named[rows].ravel())
            others = [k for k in np.argsort(-uses, kind="stable").tolist() if uses[k] and k != j]
            unlike = {k: text for k in others[:_NAMED] if (text := _unlike(inquiry, k, rows))}
            term = inquiry.selector.term(j, rows) if unlike else None
            if term and (found := inquiry.selector.by_terms(rows, [term])):
                words = f"{ROWS} with {found.words[0]} are unlike the rest, with a median"
                words += f" {listed(list(unlike.values()))}"
                yield Draft("segment", words, found, [j, *unlike], SEGMENT)
