"""What a model says of a table's rows: flags, ranks, reasons and explanations."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..cells.copies import Rows
from ..cells.profiles import without_placeholders
from ..cells.sheet import Sheet
from ..clustering.model import NO_CLUSTER
from ..explanation.doubts import Doubts
from ..explanation.episodes import Narrator
from ..explanation.reasons import Reasons
from ..explanation.verdicts import NO_MODEL, UNJUDGED, Verdicts
from ..features.columns import CATEGORY
from ..ranking import chances
from ..ranking.known_cases import NOTABLE
from ..ranking.ranker import CONTRADICTS, Scores
from ..runtime import tasks
from .histories import Story
from .model import Model, openings
from .partitions import by_group

_EXPLAINED_PERCENT, _EXPLAINED_RANKS = 5, 100  # of the highest scores get a reason, as outliers do
_DETAILED_RANKS = 25  # get counts of several columns, which take a search, however low they score
_REASONS_A_TASK = 1 << 15


def scattered(texts: list[str], wanted: np.ndarray) -> pa.Array:
    """`texts` at the rows flagged as `wanted`, and NULL elsewhere."""
    _, ends, data = pa.array(texts, pa.large_string()).buffers()
    offsets = np.frombuffer(ends, np.int64, len(texts) + 1)
    offsets = offsets.repeat(np.diff(np.flatnonzero(wanted), prepend=-1, append=len(wanted)))
    valid = pa.py_buffer(np.packbits(wanted, bitorder="little"))
    return pa.LargeStringArray.from_buffers(len(wanted), pa.py_buffer(offsets), data, valid)


def gets_detail(score: np.ndarray, rank: np.ndarray | None) -> np.ndarray:
    return (score > chances.LEAST_THRESHOLD) | (rank is not None and rank <= _DETAILED_RANKS)


def worth_a_reason(
    score: np.ndarray, percentile: np.ndarray, rank: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Flags for the high scores that get a reason, and for those that get it in detail."""
    detailed = gets_detail(score, rank)
    wanted = detailed | (percentile >= 100 - _EXPLAINED_PERCENT)
    return wanted if rank is None else wanted | (rank <= _EXPLAINED_RANKS), detailed


def _change(verdicts: Verdicts) -> np.ndarray:
    """By known cases."""
    return (verdicts.score - verdicts.scores.unsteered) * verdicts.is_scored


@dataclass(frozen=True)
class Evidence:
    model: Model
    sheet: Sheet
    verdicts: Verdicts
    group: np.ndarray  # that gave each row its verdict
    story: Story | None = None  # with `entity` or `time`

    @property
    def _alone(self) -> Scores:
        """What each row's own values show."""
        return self.story.alone if self.story else self.verdicts.scores

    def flagged(self, rows: Rows = slice(None)) -> np.ndarray:
        """The verdict, or under exact search Definition 4 or 5."""
        if self.model.threshold is not None:
            return self.verdicts.score[rows] > np.float64(self.model.threshold)
        return (self.verdicts.cluster[rows] == NO_CLUSTER) & ~self.model.is_peerless[
            self.group[rows]
        ]

    def cluster_ids(self) -> np.ndarray:
        cluster = self.verdicts.cluster
        return np.where(cluster >= 0, cluster + self.model.first_cluster[self.group], cluster)

    def ranks(self) -> np.ndarray:
        """Rows with no score come last."""
        return chances.ranks(np.where(self.verdicts.is_scored, self.verdicts.score, -np.inf))

    def _label(self, row: int, j: int) -> str:
        return self.sheet.spelt(j, np.array([row]))[0]

    def contradictions(self, group: int, rows: np.ndarray) -> Iterator[Doubts]:
        """The cells that set the score of some of a group's rows, by column."""
        rows = rows[self._alone.cause[rows] == CONTRADICTS]
        features = self._alone.named[rows, 0]
        for j in np.unique(features).tolist():
            evidence = self.model.groups[group].ranker.contradictions
            assert evidence is not None
            own = rows[features == j]
            values = without_placeholders(evidence.rules.profiles, self.sheet.values.take(own, 1))
            yield Doubts(self.sheet, evidence.rules, j, own, values)

    def _in_unit(self, unit: int, rows: np.ndarray, in_detail: np.ndarray) -> np.ndarray:
        census, scores = self.model.census(unit, self.sheet, self.group), self._alone.take(rows)
        found, at = np.empty(len(rows), object), np.flatnonzero(scores.cause != CONTRADICTS)
        found[at] = Reasons(census, self.sheet, rows[at], scores.take(at)).evidence(in_detail[at])
        order = np.argsort(rows)
        for doubts in self.contradictions(unit, rows):  # as `cells` would put them
            found[order[np.searchsorted(rows, doubts.rows, sorter=order)]] = doubts.reasons()
        return found + Reasons(census, self.sheet, rows, scores).company()

    def _of_values(self, rows: np.ndarray, in_detail: np.ndarray) -> list[str]:
        found = np.empty(len(rows), object)
        for unit, at in by_group(self.model.units[0][self.group[rows]]):
            found[at] = self._in_unit(unit, rows[at], in_detail[at])
        return found.tolist()

    def _write(self, rows: np.ndarray, in_detail: np.ndarray) -> list[str]:
        """For rows with a score."""
        if self.story is None or self.model.history is None:
            return self._of_values(rows, in_detail)
        stated, book, entity = (
            self.story.stated(rows),
            self.story.book,
            self.model.options["entity"],
        )
        history, features = self.model.history, self.model.features
        words = Narrator(history, features, entity, book.parties, book.ledger.lapse)
        by_values = stated.has_values
        texts = self._of_values(rows[by_values], in_detail[by_values])
        return words.sentences(stated, self.sheet.values.take(rows, axis=1).T, texts)

    def sentences(self, rows: np.ndarray, in_detail: np.ndarray) -> list[str]:
        """The reasons of some rows."""
        model, verdicts = self.model, self.verdicts.take(rows)
        texts, is_scored = np.empty(len(rows), object), verdicts.is_scored
        texts[~is_scored] = [UNJUDGED[why] for why in verdicts.cluster[~is_scored].tolist()]
        scored = np.flatnonzero(is_scored)
        scored = scored[np.argsort(model.units[0][self.group[rows[scored]]], kind="stable")]
        for begin in range(0, len(scored), _REASONS_A_TASK):
            tasks.checkpoint()
            at = scored[begin : begin + _REASONS_A_TASK]
            texts[at] = self._write(rows[at], in_detail[at])
        if model.peers:
            placed = verdicts.cluster != NO_MODEL
            words = np.array(openings(model.keys, model.peers), object)[self.group[rows[placed]]]
            texts[placed] = words + texts[placed]
        if model.threshold is None:
            texts[self.flagged(rows)] += "; it is in no cluster"
        change = _change(verdicts)
        texts[change >= NOTABLE] += "; moved up by known cases"
        texts[change <= -NOTABLE] += "; moved down by known cases"
        return texts.tolist()

    def reasons(
        self, flagged: np.ndarray, percentile: np.ndarray, rank: np.ndarray | None
    ) -> pa.Array:
        """A sentence for the rows that someone will ask about, and NULL for the rest."""
        verdicts = self.verdicts
        wanted, in_detail = worth_a_reason(verdicts.scores.unsteered, percentile, rank)
        wanted |= flagged | ~verdicts.is_scored | (np.abs(_change(verdicts)) >= NOTABLE)
        wanted |= self.model.is_peerless[self.group]
        return scattered(self.sentences(np.flatnonzero(wanted), in_detail[wanted]), wanted)

    def contributions(self, rows: np.ndarray) -> np.ndarray:
        """By feature and row: shares of the evidence, or NaN with no score."""
        verdicts, features = self.verdicts.take(rows), self.model.features
        shares = np.full((len(features), len(rows)), np.nan)
        for group, places in by_group(np.where(verdicts.is_scored, self.group[rows], -1)):
            values, scores = self.sheet.values.take(rows[places], 1), self._alone.take(rows[places])
            shares[:, places] = self.model.groups[group].ranker.contributions(values, scores)
        told = self.story.leading()[rows] >= 0 if self.story else False
        for k in np.flatnonzero(told & verdicts.is_scored):
            named = [j for j in verdicts.scores.named[k].tolist() if j >= 0]
            shares[:, k], shares[named, k] = 0, 1 / len(named)
        return shares

    def explanations(self, rows: np.ndarray, expected: np.ndarray) -> list[list[dict]]:
        """For each row, an entry per feature, the largest contribution first."""
        verdicts, features = self.verdicts.take(rows), self.model.features
        shares = self.contributions(rows)

        def of(k: int) -> list[dict]:
            tasks.checkpoint()
            named, own = verdicts.scores.named[k].tolist(), shares[:, k].tolist()
            return [
                self._entry(j, int(rows[k]), float(expected[j, k]))
                | {"contribution": own[j] if verdicts.is_scored[k] else None}
                | {"in_subspace": j in named}
                for j in np.argsort(-shares[:, k], kind="stable").tolist()
                if not features[j].part
            ]

        return [[] if why == NO_MODEL else of(k) for k, why in enumerate(verdicts.cluster.tolist())]

    def _entry(self, j: int, row: int, expected: float) -> dict:
        feature, value = self.model.features[j], float(self.sheet.values[j, row])
        unseen = feature.kind == CATEGORY and value >= len(feature.labels)
        if feature.span and value != value:  # a date that the model has nothing to say about
            unseen, expected = True, np.nan
        return {
            "feature": feature.name,
            "value": self._label(row, j) if unseen else feature.exact_text(value),
            "expected": feature.exact_text(expected),
            "value_number": feature.as_number(value),
            "expected_number": feature.as_number(expected),
        }
