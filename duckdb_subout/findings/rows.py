"""Findings from whole rows: episodes of an entity, clumps and lone rows."""

from collections.abc import Iterator

import numpy as np

from ..explanation.cells import listed
from ..features import keys
from ..features.feature import places_of
from ..ranking.chances import ORDINARY
from ..ranking.company import SEVERAL
from ..ranking.ranker import IN_CLUMP
from ..runtime import tasks
from .inquiry import ROWS, SEGMENT, Draft, Inquiry, weight

_SHARED, _KINDS = 0.6, 1000  # of their features, in so many groups of lone rows at most


def _strength(inquiry: Inquiry, rows: np.ndarray) -> float:
    return float(np.median(inquiry.scores[rows]))


def episodes(inquiry: Inquiry, top: int) -> Iterator[Draft]:
    """One for each flagged entity."""
    source, selector, options = inquiry.source, inquiry.selector, inquiry.evidence.model.options
    if (ranking := inquiry.entities) is None:
        return
    entity = source.spelt(options["entity"])
    flagged = np.flatnonzero(ranking.is_outlier & ranking.is_scored)
    time = places_of(inquiry.sheet.features).get(options["time"])
    for number in flagged[np.argsort(ranking.rank[flagged], kind="stable")][: 2 * top].tolist():
        tasks.checkpoint()
        rows = inquiry.in_order(ranking.episode(number))
        named = inquiry.named(rows)
        whose = [selector.among(name, rows) for name in entity]
        places = [j for j in dict.fromkeys([time, *named]) if j is not None]
        found = selector.by_terms(rows, selector.terms(places, rows), given=whose)
        if not found or len(found.rows) > len(rows) or len(rows) < SEVERAL:
            found = selector.by_keys(rows, places)
        name = keys.shown(entity, [keys.spellings(own.own)[0] for own in whose])
        words = f"{name}: {ranking.reasons[number].as_py()}"
        yield Draft("episode", words, found, named, float(ranking.score[number]))


def _near(inquiry: Inquiry, rows: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Those of `rows` that are nearer to the rows `like` than half their way from the bulk."""
    for j in inquiry.named(like):
        values = inquiry.sheet.values[j]
        if inquiry.sheet.is_category(j):
            rows = rows[values[rows] == values[like[0]]]
        else:
            centre = np.median(values[like])
            rows = rows[np.abs(values[rows] - centre) <= abs(centre - inquiry.median(j)) / 2]
    return rows


def _clump(inquiry: Inquiry, rows: np.ndarray) -> Draft | None:
    named = inquiry.named(rows)
    terms = inquiry.selector.terms(named, rows)
    if not (found := inquiry.selector.by_terms(rows, terms, inquiry.scores > ORDINARY)):
        return None
    words = f"{ROWS} with {listed(list(found.words))} lie together, apart from the rest"
    words, strength = words + inquiry.shared(found.rows, named), _strength(inquiry, rows)
    kind, strength = ("clump", strength) if inquiry.is_flagged[rows].any() else ("segment", SEGMENT)
    return Draft(kind, words, found, named, strength, inquiry.reason(rows[0]))


def _alike(inquiry: Inquiry, rows: np.ndarray) -> Draft:
    """Rows that stand out in the same columns, each in its own way."""
    named = inquiry.named(rows)
    words = f"{ROWS} are unusual in {listed(inquiry.names(named))}"
    found, strength = inquiry.selector.shortest(rows, named), _strength(inquiry, rows)
    return Draft("unusual", words, found, named, strength, inquiry.reason(rows[0]))


def _by_subspace(inquiry: Inquiry, rows: np.ndarray) -> list[np.ndarray]:
    """Each row goes with the first that stands out in much the same features."""
    named = inquiry.evidence.verdicts.scores.named[rows]
    found: list[np.ndarray] = []
    while len(rows) and len(found) < _KINDS:
        first = named[0][named[0] >= 0]
        shared, sizes = np.isin(named, first).sum(axis=1), (named >= 0).sum(axis=1)
        is_like = shared >= _SHARED * np.maximum(sizes, len(first))
        found.append(rows[is_like])
        rows, named = rows[~is_like], named[~is_like]
    return found


@np.errstate(all="ignore")
def remote(inquiry: Inquiry, is_taken: np.ndarray, top: int) -> Iterator[Draft]:
    """Of the rows that are flagged, or would be but for their company."""
    scores = inquiry.evidence.verdicts.scores
    left = np.flatnonzero((inquiry.is_flagged | (scores.company == IN_CLUMP)) & ~is_taken)
    if inquiry.entities and (story := inquiry.evidence.story):  # its episode speaks for an entity
        left = left[~np.append(inquiry.entities.is_outlier, False)[story.book.ledger.entity[left]]]
    if not len(left := inquiry.in_order(left)):
        return
    seeds = left
    for _ in range(5 * top):
        tasks.checkpoint()
        if len(seeds) < SEVERAL:
            break
        rows = _near(inquiry, left, seeds[:1])
        rows = _near(inquiry, left, rows) if len(rows) > 1 else rows
        seeds = seeds[1:][~np.isin(seeds[1:], rows)]
        if len(rows) >= SEVERAL and (found := _clump(inquiry, rows)):
            left, seeds = (own[~np.isin(own, found.selection.rows)] for own in (left, seeds))
            yield found
    groups = _by_subspace(inquiry, left[inquiry.is_flagged[left]])
    groups.sort(key=lambda own: -weight(_strength(inquiry, own), len(own)))
    yield from (_alike(inquiry, own) for own in groups[:top])
