"""Learning the rules of a group of rows: choosing them on a sample, and counting on all."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ..features import dependence, sampling
from ..features.columns import CATEGORY
from ..features.feature import REPEATS, Feature, are_categories
from ..features.sampling import Order
from ..runtime import tasks
from . import estimate_search, formula_sets, lookup_search, lookups, robust, verdict
from .columns import SampleColumn
from .copies import Copies
from .estimates import Estimate
from .formula_sets import DEGREE, Trial
from .formulas import Formula
from .keys import KeyPart
from .lookup_search import STRAYS
from .lookups import Lookup
from .model import CellModel, Rule
from .profiles import profile, without_placeholders

_MIN_ROWS = 20  # with fewer, chance mimics any rule
_MEDIAN_ROWS = 1 << 16  # that the medians of codes come from
_SHARP = 0.4  # of a column's deviations: a sum of terms follows a product more closely than that
_ALL_PAIRS = 32  # in a wider table a column is tried with half as many others
_Start = tuple[Estimate | None, list[Lookup]]  # a column's estimate, or else its dependencies


def _candidates(columns: list[SampleColumn], sample: np.ndarray) -> list[list[SampleColumn]]:
    """For each column, the others that may say something about it; the likeliest first."""
    places = [column.place for column in columns]
    is_category = np.array([column.kind == CATEGORY for column in columns])
    scores = dependence.dependence(sample[places], is_category)
    if len(columns) > _ALL_PAIRS:
        # Codes with many values show little in so coarse a test, so they are tried with each other.
        is_code = np.array([c.kind == CATEGORY and len(c.exact.sizes) > _MIN_ROWS for c in columns])
        scores = scores - dependence.chance_level(len(columns))
        scores = np.where(np.outer(is_code, is_code), scores.clip(0), scores)
        tried = _ALL_PAIRS // 2
    else:
        scores, tried = scores.clip(0), _ALL_PAIRS
    np.fill_diagonal(scores, -1)
    ranked = np.argsort(-scores, axis=1, kind="stable")[:, :tried]
    return [[columns[k] for k in own[scores[j, own] >= 0]] for j, own in enumerate(ranked)]


class _Search(NamedTuple):
    values: np.ndarray  # of the distinct rows
    weights: np.ndarray | None
    sample: np.ndarray
    larger: Callable[[], np.ndarray]
    model: CellModel  # with no rules yet

    def _count(
        self, column: SampleColumn, key: tuple[KeyPart, ...], target: KeyPart, strength: float
    ) -> Lookup:
        tasks.checkpoint()
        return lookups.count(key, target, strength, self.values, column.profile, self.weights)

    def _as_dependency(self, lookup: Lookup) -> Lookup:
        return lookup.as_dependency(self.model.sure, self.model.profiles)

    def dependencies(self, column: SampleColumn, others: list[SampleColumn]) -> list[Lookup]:
        parts = lookup_search.determinants(column, others)
        found = (self._count(column, (part,), column.exact.part, 1.0) for part in reversed(parts))
        return [own for lookup in found if (own := self._as_dependency(lookup)) is not lookup]

    def estimate(self, column: SampleColumn, others: list[SampleColumn]) -> Estimate | None:
        if not (others and column.can_be_estimated) or len(column.ordered) < _MIN_ROWS:
            return None
        if column.is_firm and not estimate_search.may_be_sharp(column, others):
            return None
        return estimate_search.search(column, others, self.sample, self.larger)

    def _is_sharp(self, column: SampleColumn, estimate: Estimate) -> bool:
        """Whether it comes near enough for products to be worth looking for."""
        errors = np.abs(column.values - estimate.expected(self.sample))
        deviations = np.abs(column.ordered - column.profile.typical)
        return robust.median(errors[errors == errors]) < _SHARP * robust.median(deviations)

    def _degree(self, column: SampleColumn, start: _Start) -> int:
        """The most columns in a product that are worth trying for it."""
        estimate, exact = start
        if exact or (estimate and self._is_sharp(column, estimate)):
            return DEGREE
        # A product of signed numbers has no trend, but its size depends on theirs.
        return 2 if column.ordered[0] < 0 else int(bool(estimate))

    def formulas(
        self, columns: list[SampleColumn], others: list[list[SampleColumn]], started: list[_Start]
    ) -> list[Formula]:
        trials = []
        for column, own, start in zip(columns, others, started, strict=True):
            if (
                own
                and column.is_spread
                and column.is_exact
                and (most := self._degree(column, start))
            ):
                given = start[0].given if start[0] else []
                trials.append(Trial(column, sorted(own, key=lambda c: c.place not in given), most))
        found = formula_sets.choose(trials, self.sample)
        return [own.counted(self.values, self.weights) for own in found]

    @np.errstate(all="ignore")
    def rules(
        self,
        column: SampleColumn,
        others: list[SampleColumn],
        estimate: Estimate | None,
        exact: list[Lookup],
    ) -> list[Rule]:
        """The estimate, lookups for the rows that `exact` dependencies leave open, and those."""
        base, is_open = np.ones(self.sample.shape[1]), column.values == column.values
        base = np.nan_to_num(estimate.ratios(self.sample), nan=1) if estimate else base
        for dependency in exact:
            is_open &= ~dependency.covers(self.sample)
        chosen, found = lookup_search.search(column, others, base, is_open), []
        for k, (key, target, strength) in enumerate(chosen):
            lookup = self._count(column, key, target, strength)
            # If a longer key predicts its exceptions, they are not errors.
            if len(key) > 1 and all(later[: len(key)] != key for later, *_ in chosen[k + 1 :]):
                lookup = self._as_dependency(lookup)
            if all(key != dependency.key for dependency in exact):
                found.append(lookup)
        refined = base
        for lookup in (own for own in found if own.target.edges):
            refined = lookup.ratios(self.sample, refined)
        gain, more = (np.log(own[is_open] + STRAYS).sum() for own in (base, refined))
        if estimate and more > 2 * gain:  # the values lie around no one centre
            return self.rules(column, others, None, exact)
        found.sort(key=lambda lookup: lookup.is_dependency)
        return [estimate, *found, *exact] if estimate else [*found, *exact]


def _columns(
    values: np.ndarray,
    kinds: list[str],
    rows: np.ndarray,
    order: list[int],
    is_sample: bool,
    is_firm: bool,
) -> Iterator[SampleColumn]:
    for j in order:
        tasks.checkpoint()
        own, is_exact = values[j, rows], kinds[j] == CATEGORY or not is_sample
        found = profile(values[j], own, kinds[j], is_exact)
        own[found.is_placeholder(own) | found.is_remote(own)] = np.nan
        yield SampleColumn(j, kinds[j], found, own, is_exact, is_firm)


def unlearnt(cells: int) -> CellModel:
    """With no column and no rule, for a table with so many cells."""
    sure, threshold = verdict.sure(cells), verdict.threshold(np.empty(0), cells)
    return CellModel([], [], [], [], {}, {}, sure, threshold, False)


@np.errstate(all="ignore")
def learn(
    values: np.ndarray,
    copies: Copies,
    features: list[Feature],
    cells: int,
    is_sample: bool,
    firm: Order | None,
) -> CellModel:
    """From `values[feature, row]`, of a table with so many `cells`.

    The numbers of a sample may be off in their last digits. With the order of the values in `firm`,
    it learns only what can make a contradiction nearly certain, and nothing about context.
    """
    kinds, n = [feature.kind for feature in features], values.shape[1]
    order, hashes, ranges, drawn = firm or sampling.order_of(values, are_categories(features))
    order = sorted(order, key=np.nan_to_num(ranges).T.tolist().__getitem__)  # parts before totals
    columns = list(_columns(values, kinds, drawn, order, is_sample, bool(firm)))
    exempt = [j for j, own in enumerate(features) if own.part or (firm and own.is_context)]
    by_place = sorted(columns, key=lambda column: column.place)
    profiles = [column.profile for column in by_place]
    model = replace(
        unlearnt(cells),
        order=order,
        profiles=profiles,
        rules=[[] for _ in order],
        is_sample=is_sample,
        exempt=exempt,
    )
    if n < _MIN_ROWS or len(order) < 2 or len(exempt) == len(order):
        return model
    values = without_placeholders(profiles, copies.values)

    @cache
    def larger() -> np.ndarray:
        return sampling.sample_values(values, hashes[copies.firsts], hashes, _MEDIAN_ROWS)

    search = _Search(values, copies.weights, np.array([c.values for c in by_place]), larger, model)
    columns = [column for column in columns if features[column.place].part != REPEATS]
    others = _candidates(columns, search.sample)
    others = [[] if c.place in exempt else own for c, own in zip(columns, others, strict=True)]
    places = range(len(columns))

    @np.errstate(all="ignore")
    def start(column: SampleColumn, own: list[SampleColumn]) -> _Start:
        exact = search.dependencies(column, own)
        return None if exact else search.estimate(column, own), exact

    started = tasks.each(lambda k: start(columns[k], others[k]), places)
    formulas = search.formulas(columns, others, started)

    def rules_for(k: int) -> list[Rule]:
        """A formula's columns are predicted without it, which shows which of them broke it."""
        tied = formula_sets.tied_to(formulas, columns[k].place)
        own = [other for other in others[k] if other.place not in tied]
        first = started[k] if len(own) == len(others[k]) else start(columns[k], own)
        return search.rules(columns[k], own, *first)

    found = {columns[k].place: own for k, own in enumerate(tasks.each(rules_for, places))}
    return replace(model, rules=[found.get(j, []) for j in range(len(order))], formulas=formulas)
