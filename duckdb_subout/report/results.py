"""Everything that a report shows, from one run on the source."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..bridge import descriptions
from ..bridge.calls import Call
from ..explanation.ranges import shown
from ..features import keys
from ..features.columns import CATEGORY, NUMBER, plain, texts
from ..features.feature import Feature
from ..findings.choice import Finding, find
from ..findings.inquiry import Inquiry
from ..pipeline.evidence import gets_detail
from ..pipeline.partitions import by_group

FINDINGS = 50
_LONG = 1e12


class Alert(NamedTuple):
    row: int
    rank: int | None
    score: float | None
    is_flagged: bool
    reason: str
    subspace: list[int]  # features, the largest contribution first
    contributions: np.ndarray  # by feature
    expected: dict[int, float]  # for the features that the rest of the row speaks against


def text_of(feature: Feature, value: float) -> str:
    """The one way in which a report writes a value, which is that of the reasons."""
    return "" if value != value else shown(feature, float(value))


@dataclass(frozen=True)
class Results:
    inquiry: Inquiry
    runs: list[dict]  # rows of `subout.summary`, the largest first
    clusters: list[dict]  # rows of `subout.clusters` with their `partition`, the largest first
    findings: list[Finding]
    alerts: list[Alert]
    cells: list[tuple[int, dict]]  # the most doubtful suspect ones, each with its row
    top: int

    @property
    def features(self) -> list[Feature]:
        return self.inquiry.sheet.features

    @property
    def values(self) -> np.ndarray:
        return self.inquiry.sheet.values

    @cached_property
    def is_scored(self) -> np.ndarray:
        return self.inquiry.evidence.verdicts.is_scored

    @cached_property
    def is_flagged(self) -> np.ndarray:
        return self.inquiry.evidence.flagged() & self.is_scored

    @property
    def key_names(self) -> list[str]:
        """Of the columns that `keys` gives. With no key, the first is a row's place, from 1."""
        source = self.inquiry.source
        return list(dict.fromkeys((source.id or ["row"]) + source.options["partition_by"]))

    @property
    def entity_names(self) -> list[str]:
        options = self.inquiry.source.options
        return options["entity"] and list(
            dict.fromkeys(options["entity"] + options["partition_by"])
        )

    def spelt(self, names: list[str], rows: np.ndarray) -> list[tuple]:
        """For each row, its values of some source columns as text."""
        found = [texts(plain(self.inquiry.selector.column(name).take(rows))) for name in names]
        return list(zip(*found, strict=True)) if found else [()] * len(rows)

    def shown(self, j: int, rows: np.ndarray) -> list[str]:
        """Values of a feature. Text, and a number that would lose digits, are the source's."""
        feature, values = self.features[j], self.values[j, rows]
        found = [text_of(feature, value) for value in values.tolist()]
        is_spelt = (feature.kind == CATEGORY) | np.isnan(values)
        is_spelt |= (np.abs(values) >= _LONG) & (feature.kind == NUMBER)
        if is_spelt.any() and not (feature.part or feature.element):
            spelt = self.spelt([feature.column], rows)
            found = [
                own[0] or "" if flag else text
                for text, own, flag in zip(found, spelt, is_spelt, strict=True)
            ]
        return found

    def keys(self, rows: np.ndarray) -> list[tuple]:
        if self.inquiry.source.id:
            return self.spelt(self.key_names, rows)
        rest = self.spelt(self.key_names[1:], rows)
        return [(str(row + 1), *own) for row, own in zip(rows.tolist(), rest, strict=True)]

    def labels(self, rows: np.ndarray) -> list[str]:
        """What rows are called."""
        found = [keys.shown(self.key_names, key) for key in self.keys(rows)]
        return found if self.inquiry.source.id else [own.replace(" = ", " ", 1) for own in found]


def _expected(inquiry: Inquiry, rows: np.ndarray) -> dict[int, dict[int, float]]:
    """By row and feature: of its suspect cells, and of the one that its reason speaks against."""
    (blamed, is_suspect), evidence, values = inquiry.judged, inquiry.evidence, inquiry.sheet.values
    chosen = np.flatnonzero(is_suspect & np.isin(blamed.row, rows) & (blamed.feature < len(values)))
    cells = [doubts for _, doubts in inquiry.inspection.doubts(blamed, chosen)]
    for group, places in by_group(
        np.where(evidence.verdicts.is_scored[rows], evidence.group[rows], -1)
    ):
        cells += evidence.contradictions(group, rows[places])
    found: dict[int, dict[int, float]] = {row: {} for row in rows.tolist()}
    for doubts in cells:
        for row, value in zip(doubts.rows.tolist(), doubts.expected.tolist(), strict=True):
            if value == value != values[doubts.j, row]:
                found[row][doubts.j] = value
    return found


def _alerts(inquiry: Inquiry, top: int) -> list[Alert]:
    evidence, verdicts = inquiry.evidence, inquiry.evidence.verdicts
    scores = np.where(verdicts.is_scored, verdicts.score, -np.inf)
    last = max(len(scores) - top, 0)
    rows = np.flatnonzero(scores >= np.partition(scores, last)[last])
    rows = rows[np.lexsort((inquiry.ties(rows), -scores[rows]))[:top]]
    ranks = np.searchsorted(-scores[rows], -scores[rows]) + 1
    reasons = evidence.sentences(rows, gets_detail(verdicts.scores.unsteered[rows], ranks))
    expected, shares, found = _expected(inquiry, rows), evidence.contributions(rows).T, []
    for row, rank, reason, own in zip(rows.tolist(), ranks.tolist(), reasons, shares, strict=True):
        named = sorted(
            (j for j in verdicts.scores.named[row].tolist() if j >= 0), key=lambda j: -own[j]
        )
        is_flagged, parts = bool(evidence.flagged(slice(row, row + 1))[0]), np.nan_to_num(own)
        alert = Alert(
            row, rank, float(scores[row]), is_flagged, reason, named, parts, expected[row]
        )
        unjudged = alert._replace(rank=None, score=None, is_flagged=False)
        found.append(alert if verdicts.is_scored[row] else unjudged)
    return found


def _cells(inquiry: Inquiry, top: int) -> list[tuple[int, dict]]:
    judged, source = inquiry.judged, inquiry.source
    if not (count := min(top, int(judged.is_suspect.sum()))):
        return []
    key = source.columns(source.id + source.options["partition_by"])
    rows, entries = inquiry.inspection.top(judged, count, key)
    return list(zip(rows.tolist(), entries, strict=True))


def gather(call: Call, top: int) -> Results:
    run = call.run(ranked=True, with_cells=True)
    evidence, inspection = run.evidence(), run.inspection
    inquiry = Inquiry(call.source, evidence, inspection, inspection.judged)
    model = evidence.model
    runs = [descriptions.summary(model, group) for group in range(len(model.groups))]
    clusters = [
        entry | {"partition": runs[group]["partition_key"]}
        for group, entry in zip(*descriptions.clusters(run), strict=True)
    ]
    return Results(
        inquiry,
        sorted(runs, key=lambda own: -own["row_count"]),
        sorted(clusters, key=lambda own: -own["size"]),
        find(inquiry, FINDINGS),
        _alerts(inquiry, top),
        _cells(inquiry, top),
        top,
    )
