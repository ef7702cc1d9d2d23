"""One model of evidence for a row.

Four kinds of evidence each give a tail chance, with allowance for how many columns, subspaces or
cells they looked at. The least chance sets the score, and is what the reason states.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..cells.copies import Rows, rows_of
from ..cells.sheet import Sheet
from ..features import sampling
from ..features.feature import are_categories
from ..features.sampling import Order
from ..kernels.neighbours import CAP, MAX_NAMED, strongest
from ..runtime import tasks
from . import company, contradictions, extremes, isolation, known_cases, space, subspaces
from .chances import LOUDEST, if_certain
from .company import REMOTE, Clumps, Segments
from .contradictions import Contradictions
from .extremes import Extremes
from .followers import Followers
from .isolation import Isolation
from .known_cases import NOTABLE, KnownCases
from .space import Space
from .subspaces import Subspace

CAUSES = "isolation", "extreme", "subspace", "contradiction"
ISOLATED, EXTREME, EMPTY, CONTRADICTS = range(len(CAUSES))
ALONE, IN_CLUMP = -1, -2  # in place of the feature that names a row's segment


class Scores(NamedTuple):
    """One entry per row."""

    score: np.ndarray
    unsteered: np.ndarray  # without known cases
    cause: np.ndarray  # the kind of evidence that set it
    subspace: np.ndarray  # the one in which the row is emptiest
    named: np.ndarray  # [row, place]: the features in which it stands out, and then -1
    company: np.ndarray  # what lowered it notably

    @staticmethod
    def blank(n: int) -> Scores:
        score, unsteered = np.zeros((2, n), np.float32)
        named, by = np.full((n, MAX_NAMED), -1, np.int16), np.full(n, ALONE, np.int16)
        return Scores(score, unsteered, np.zeros(n, np.int8), np.zeros(n, np.int16), named, by)

    def take(self, rows: Rows) -> Scores:
        return Scores(
            *(part[rows] if isinstance(rows, slice) else part.take(rows, 0) for part in self)
        )


def only_named(rows: np.ndarray, features: np.ndarray, named: np.ndarray) -> np.ndarray:
    """Staged rows, made blank in those of their `features` that they do not stand out in."""
    rows[:, CAP] *= (named[:, :, None] == features).any(axis=1)
    return rows


def lowered_by_company(
    found: Scores, rows: np.ndarray, others: np.ndarray, among: np.ndarray | int
) -> None:
    """For `rows` that so many `others` are like, in groups with `among` rows."""
    scores = found.score[rows]
    found.score[rows] = company.in_clump(scores, others, among)
    is_notable = (scores - found.score[rows] >= NOTABLE) & (others >= company.SEVERAL)
    found.company[rows[is_notable]] = IN_CLUMP


class _Signals(NamedTuple):
    """Each kind of evidence by itself."""

    scores: np.ndarray  # [cause, row]
    blamed: np.ndarray  # [cause, row]: a feature, where the cause has one
    found: Scores  # with the features of isolation, and the subspace

    def completed(self, contradicted: tuple[np.ndarray, np.ndarray] | None) -> _Signals:
        if contradicted:
            self.scores[CONTRADICTS], self.blamed[CONTRADICTS] = contradicted
        self.scores.clip(max=LOUDEST, out=self.scores)
        return self


@dataclass(frozen=True)
class Ranker:
    sample: np.ndarray  # [feature, row], in the user's units
    space: Space
    isolation: Isolation
    extremes: Extremes
    subspaces: list[Subspace]
    contradictions: Contradictions | None
    segments: list[Segments]
    clumps: Clumps | None = None
    known_cases: KnownCases | None = None

    @property
    def subspace_features(self) -> list[list[int]]:
        return [self.space.features[own.view.columns].tolist() for own in self.subspaces]

    def _points(self, values: np.ndarray) -> np.ndarray:
        return self.space.points(extremes.blanked(self.extremes.placeholders, values))

    def staged(self, values: np.ndarray) -> np.ndarray:
        return self.space.rows(self._points(values))

    def _emptiness(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the subspace that gives it."""
        best, which = np.zeros(points.shape[1]), np.zeros(points.shape[1], np.int16)
        rows = self.space.common(points) if self.subspaces else points
        for k, subspace in enumerate(self.subspaces):
            far, scores = subspace.of(rows)
            is_best = scores > best[far]
            best[far[is_best]], which[far[is_best]] = scores[is_best], k
        # The way to certainty doubles what comes off before it, which is too much for all of this.
        half = np.log10(len(self.subspaces) or 1) / 2
        return if_certain(best - half) - half, which

    def _signals(self, values: np.ndarray) -> _Signals:
        """With no contradictions yet."""
        shape, found = (len(CAUSES), values.shape[1]), Scores.blank(values.shape[1])
        scores, blamed = np.zeros(shape, np.float32), np.zeros(shape, np.int16)

        def fill(span: tuple[int, int]) -> None:
            points = self._points(values[:, (at := slice(*span))])
            scores[ISOLATED, at], excess = self.isolation.of(self.space.rows(points))
            found.named[at] = strongest(excess, self.space.features)
            scores[EXTREME, at], blamed[EXTREME, at] = self.extremes.of(values[:, at])
            scores[EMPTY, at], found.subspace[at] = self._emptiness(points)

        tasks.each(fill, tasks.chunks(shape[1], len(values)))
        return _Signals(scores, blamed, found)

    def _parts(self, subspace: Subspace, points: np.ndarray) -> np.ndarray:
        """As `Subspace.needed`, with what a number lies beyond its usual range added again."""
        beyond = (np.abs(points - 0.5) - 0.5).clip(0) * ~self.space.is_coded[:, None]
        return subspace.needed(self.space.common(points)) + beyond[subspace.view.columns].T

    def _name(self, values: np.ndarray, found: Scores, blamed: np.ndarray) -> None:
        """Name the features of the evidence that set each score, where that is not isolation."""
        rows = np.flatnonzero(found.cause == EXTREME)
        found.named[rows, 0], found.named[rows, 1:] = blamed[EXTREME, rows], -1
        if self.contradictions and len(rows := np.flatnonzero(found.cause == CONTRADICTS)):
            own = values.take(rows, axis=1)
            found.named[rows] = self.contradictions.named(own, blamed[CONTRADICTS, rows])
        rows = np.flatnonzero(found.cause == EMPTY)
        for k in np.unique(found.subspace[rows]).tolist():
            tasks.checkpoint()
            own, subspace = rows[found.subspace[rows] == k], self.subspaces[k]
            parts = self._parts(subspace, self._points(values.take(own, axis=1)))
            falling = np.argsort(-parts, axis=1, kind="stable")
            features = self.space.features[subspace.view.columns][falling]
            found.named[own] = -1
            is_named = np.isfinite(np.take_along_axis(parts, falling, axis=1))
            found.named[own, : parts.shape[1]] = np.where(is_named, features, -1)

    def _combined(self, values: np.ndarray, signals: _Signals) -> Scores:
        """Before clumps and known cases have their say."""

        def fill(span: tuple[int, int]) -> None:
            at = slice(*span)
            found, alone = signals.found.take(at), signals.scores[:, at]
            scores, by = company.excused(self.segments, alone, values[:, at])
            found.score[:] = scores.max(axis=0)
            for cause in (CONTRADICTS, EMPTY, EXTREME, ISOLATED):  # the plainest wins a tie
                np.copyto(found.cause, cause, where=scores[cause] == found.score)
            rows = np.flatnonzero(alone.max(axis=0) - found.score >= NOTABLE)
            found.company[rows] = by[found.cause[rows], rows]
            self._name(values[:, at], found, signals.blamed[:, at])

        tasks.each(fill, tasks.chunks(values.shape[1], 1, most=1 << 18))
        return signals.found

    def _in_clumps(self, values: np.ndarray, found: Scores, rows: np.ndarray) -> None:
        """Lower the scores of `rows` by their company in the features that they stand out in."""
        assert self.clumps is not None
        staged = only_named(
            self.staged(values.take(rows, 1)), self.space.features, found.named[rows]
        )
        others = self.clumps.companions(staged, self.isolation.view.distances(staged))
        lowered_by_company(found, rows, others, self.clumps.rows)

    def _finished(self, values: np.ndarray, found: Scores) -> Scores:
        remote = np.flatnonzero(found.score > REMOTE) if self.clumps else np.empty(0, int)
        spans = tasks.chunks(len(remote), 16 * len(values))
        tasks.each(lambda span: self._in_clumps(values, found, remote[slice(*span)]), spans)
        found.unsteered[:] = found.score
        if cases := self.known_cases:

            def steer(span: tuple[int, int]) -> None:
                at = slice(*span)
                found.score[at] = cases.steer(self.staged(values[:, at]), found.score[at])

            tasks.each(steer, tasks.chunks(values.shape[1], len(values)))
        return found

    def score(self, sheet: Sheet, rows: Rows) -> Scores:
        """Some rows of a sheet. Each gets the same whatever the others are."""
        values, rules = rows_of(sheet.values, rows), self.contradictions
        contradicted, signals = tasks.together(
            lambda: rules.of(rules.blamed(sheet, rows), values) if rules else None,
            lambda: self._signals(values),
        )
        return self._finished(values, self._combined(values, signals.completed(contradicted)))

    def contributions(self, values: np.ndarray, found: Scores) -> np.ndarray:
        """By feature and row: shares of the evidence behind the score."""
        points, parts = self._points(values), np.zeros((len(values) + 1, values.shape[1]))
        broad = np.flatnonzero(found.cause == ISOLATED)
        excess = self.isolation.of(self.space.rows(points)[broad])[1]
        parts[np.ix_(self.space.features, broad)] = excess.T
        for k in np.unique(found.subspace[found.cause == EMPTY]).tolist():
            own = np.flatnonzero((found.cause == EMPTY) & (found.subspace == k))
            needed = self._parts(self.subspaces[k], points.take(own, axis=1))
            parts[np.ix_(self.subspace_features[k], own)] = needed.T
        parts = np.nan_to_num(parts).clip(0)
        parts[found.named[:, 0], np.arange(values.shape[1])] += parts.sum(axis=0) == 0
        return (parts / parts.sum(axis=0))[:-1]


def _some(values: np.ndarray, hashes: np.ndarray, rows: np.ndarray, size: int) -> np.ndarray:
    return values.take(rows[sampling.sample_rows(hashes[rows], size)], axis=1)


class Cases(NamedTuple):
    """The values of rows that people have reviewed."""

    confirmed: np.ndarray
    cleared: np.ndarray

    @staticmethod
    def of(values: np.ndarray, hashes: np.ndarray, known: np.ndarray) -> Cases:
        """`known[row]` is 1 if confirmed, 0 if cleared and otherwise -1."""
        rows = (np.flatnonzero(known == verdict) for verdict in (1, 0))
        return Cases(*(_some(values, hashes, own, known_cases.MAX_CASES) for own in rows))


def fit(sheet: Sheet, order: Order, cases: Cases | None, groups: int) -> tuple[Ranker, Scores]:
    """A ranker for the rows of a sheet, which is one of so many `groups`, and their scores."""
    features, values, hashes = sheet.features, sheet.values, order.hashes
    sample, copies = values.take(order.sample, axis=1), sheet.copies()
    judged = space.judged(features, order.columns)
    far_out = extremes.learn(features, judged, values, sample)
    plain = extremes.blanked(far_out.placeholders, sample)
    within = space.learn(features, order, values, plain)
    points, is_context = within.points(plain), ~np.isin(within.features, judged)
    is_category = are_categories(features)[within.features]
    rows = within.rows(points)

    def by_rules() -> tuple[Contradictions | None, tuple[np.ndarray, np.ndarray] | None]:
        learnt = contradictions.learn(sheet, order, Followers(within, plain), groups)
        return (learnt[0], learnt[0].of(learnt[1], copies.values)) if learnt else (None, None)

    def by_distances() -> tuple[Ranker, _Signals]:
        broad, narrow = tasks.together(
            lambda: isolation.learn(rows, is_category, is_context),
            lambda: subspaces.learn(within.common(points), points, within.is_coded, ~is_context),
        )
        ranker = Ranker(sample, within, broad, far_out, narrow, None, [])
        tasks.announce("scoring")
        return ranker, ranker._signals(copies.values)

    (rules, contradicted), (ranker, signals) = tasks.together(by_rules, by_distances)
    ranker, signals = replace(ranker, contradictions=rules), signals.completed(contradicted)
    scores = rows_of(signals.scores, copies.numbers)
    segments = company.segments(features, order.columns, values, sample, scores)
    found = (ranker := replace(ranker, segments=segments))._combined(copies.values, signals)
    if len(remote := np.flatnonzero((found.score > REMOTE)[copies.numbers])) > 1:
        witnesses = ranker.staged(_some(values, hashes, remote, company.WITNESSES))
        clumps = Clumps(witnesses, len(remote) / len(witnesses), len(hashes))
        ranker = replace(ranker, clumps=clumps)
    if cases is not None:
        ranker = replace(ranker, known_cases=known_cases.learn(rows, *map(ranker.staged, cases)))
    return ranker, ranker._finished(copies.values, found).take(copies.numbers)
