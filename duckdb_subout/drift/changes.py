"""How one column of a load has changed by itself, if it has."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..cells.placeholders import CONVENTIONAL
from ..explanation.cells import listed, quoted
from ..explanation.ranges import shown
from ..features.columns import CATEGORY, NUMBER
from ..features.feature import Feature
from .baseline import Baseline, Mix, long_ago
from .shares import Shares, Sizes, percent
from .tally import Counts, New, Tally

_RANGES = 10  # independent looks that all the edges of a column amount to
_OWN_VALUE = 0.02  # of the baseline have a value that is part of the column, and no placeholder
_STRETCHED = 1.5  # a spread that changes so many times is a change of scale
_FACTOR = 1.1  # as is one that changes so much, if the median does so too
_NAMED = 3
_FILLERS = {f"{value:.0f}" for value in CONVENTIONAL[NUMBER] if not 0 < value < 9999}


class Change(NamedTuple):
    kind: str
    reason: str


def of_rows(count: float, rows: int) -> str:
    return f"{round(count):,} of {rows:,} rows ({percent(count / rows)})"


def newcomers(new: New, quote: bool = True) -> str:
    named = sorted(new.named.items(), key=lambda own: (-own[1], own[0]))[:_NAMED]
    words = [quoted(text) if quote else text for text, _ in named]
    return listed(words + ["others"] * (sum(rows for _, rows in named) < new.rows))


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The quartiles."""
    kept = np.isfinite(values)
    if not kept.any():
        return np.full(3, np.nan)
    return np.quantile(
        values[kept], [0.25, 0.5, 0.75], weights=weights[kept], method="inverted_cdf"
    )


@dataclass(frozen=True)
class Comparison:
    """Of the feature in place j."""

    baseline: Baseline
    mix: Mix
    tally: Tally
    sizes: Sizes
    j: int

    @property
    def _feature(self) -> Feature:
        return self.baseline.judged[self.j]

    @property
    def _counts(self) -> Counts:
        return self.tally.counts[self.j]

    @cached_property
    def _rows(self) -> int:
        return int(self.tally.rows.sum())

    @cached_property
    def _fitted(self) -> tuple[np.ndarray, np.ndarray]:
        """The baseline's values in order, and the share of its rows before each and in all."""
        own = self.mix.values[self.j]
        order = np.argsort(own)[: np.count_nonzero(own == own)]
        return own[order], np.append(0, self.mix.weights[order].cumsum())

    def _ranks(self, values: np.ndarray | float) -> np.ndarray:
        """As `Counts.ranks`, in shares of the baseline's rows."""
        ordered, sums = self._fitted
        return np.array([sums[np.searchsorted(ordered, values, own)] for own in ("left", "right")])

    def _among_filled(self, load: np.ndarray | float, fitted: np.ndarray) -> Shares:
        """From rows of the load, and shares of the baseline."""
        filled, known = self._counts.filled, self._fitted[1][-1]
        sizes = self.sizes._replace(
            load=self.sizes.load * filled / self._rows, baseline=self.sizes.baseline * known
        )
        return Shares.of(load / np.float64(filled), fitted / known, sizes)

    def _words(self, what: str, rows: float, fitted: float) -> str:
        share = percent(fitted)
        if not self.mix.is_whole:
            share = {"0%": "hardly any", "100%": "nearly all"}.get(share, f"about {share}")
        share = "none" if share == "0%" else share
        return f"{what} in {of_rows(rows, self._rows)}, against {share} in the baseline"

    def _is(self, value: float) -> str:
        feature = self._feature
        if feature.kind == CATEGORY:
            return f"{feature.name} is {quoted(feature.labels[int(value)])}"
        return f"{feature.name} is {shown(feature, float(value), in_full=True)}"

    @cached_property
    def _at_edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The load's rows that have each edge as their value, and the baseline's share."""
        fitted = self._ranks(self.baseline.edges[self.j])
        return np.diff(self._counts.ranks, axis=0)[0], np.diff(fitted, axis=0)[0]

    def _blanks(self) -> Change | None:
        rows, fitted = self._rows - self._counts.filled, max(1 - self._fitted[1][-1], 0)
        if not Shares.of(rows / self._rows, fitted, self.sizes).changed(2)[0]:
            return None
        what = "is blank" if self._feature.kind == CATEGORY else "is blank or unreadable"
        return Change("blanks", self._words(f"{self._feature.name} {what}", rows, fitted))

    def _new(self) -> Change | None:
        new, (usual, rows) = self._counts.new, self.baseline.novelty(self.j)
        sizes = self.sizes._replace(baseline=rows)
        if not Shares.of(new.rows / self._counts.filled, usual, sizes).risen()[0]:
            return None
        words = f"{self._feature.name} is {newcomers(new)}, which the baseline never has,"
        return Change("new category", f"{words} in {of_rows(new.rows, self._rows)}")

    def _strange(self) -> Change | None:
        """New identifiers that are no ordinary newcomers: placeholders, or of another length."""
        new, lengths = self._counts.new, [len(label) for label in self._feature.labels]
        usual = range(min(lengths), max(lengths) + 2)  # a serial number may gain a digit
        odd = {t: n for t, n in new.named.items() if t in _FILLERS or len(t.strip()) not in usual}
        rows = new.rows * sum(odd.values()) / max(new.named.total(), 1)
        if not self._among_filled(rows, np.zeros(1)).risen()[0]:
            return None
        count = "about " * (new.named.total() < new.rows) + of_rows(rows, self._rows)
        words = newcomers(New(round(rows), Counter(odd)))
        kind = "placeholder" if odd.keys() <= _FILLERS else "new category"
        return Change(
            kind, f"{self._feature.name} is {words}, unlike any in the baseline, in {count}"
        )

    def _respelt(self) -> Change | None:
        """Known identifiers in a new spelling."""
        rows = self._counts.new.rows - self._at_edges[0][-1]
        usual = self.baseline.novelty(self.j, only_spellings=True)[0]
        if not self._among_filled(rows, np.array([usual])).risen()[0]:
            return None
        words = f"{self._feature.name} has a known value in a new spelling"
        return Change("new category", f"{words} in {of_rows(rows, self._rows)}")

    def _long_ago(self) -> Change | None:
        """Dates from long before the baseline, as when seconds are read as milliseconds."""
        edge = long_ago(self._feature)
        rows = self._counts.ranks[0, np.searchsorted(self.baseline.edges[self.j], edge)]
        if not self._among_filled(rows, np.zeros(1)).risen()[0]:
            return None
        what = f"{self._feature.name} is before {shown(self._feature, edge)}"
        return Change("shift", self._words(what, rows, 0))

    def _constant(self) -> Change | None:
        _, filled, value, high, _ = self._counts
        if value != high or (self._feature.kind == CATEGORY and value == len(self._feature.labels)):
            return None
        fitted = np.diff(self._ranks(value))
        shares = self._among_filled(filled, fitted)
        rest = shares.sizes._replace(load=shares.sizes.load - 1)  # the first row sets the value
        if not shares._replace(sizes=rest).risen()[0]:
            return None
        return Change("constant", self._words(self._is(value), filled, fitted[0]))

    @cached_property
    def _in_ranges(self) -> Shares:
        """Below each edge, and then up to each."""
        fitted = self._ranks(self.baseline.edges[self.j])
        return self._among_filled(self._counts.ranks.ravel(), fitted.ravel())

    def _placeholder(self) -> Change | None:
        """A usual one that has become common, unless the whole column has moved past it."""
        edges, (rows, fitted) = self.baseline.edges[self.j], self._at_edges
        shares = self._among_filled(rows, fitted)
        found = shares.risen() & np.isin(edges, CONVENTIONAL.get(self._feature.kind, []))
        found &= (fitted <= _OWN_VALUE) | (edges < 0)
        if not self._feature.span:
            moved = np.abs(self._in_ranges.load - self._in_ranges.baseline)
            found &= 2 * shares.load >= moved[self._in_ranges.changed(_RANGES)].max(initial=0)
        if not found.any():
            return None
        k = int(np.argmax(rows * found))
        return Change("placeholder", self._words(self._is(edges[k]), rows[k], fitted[k]))

    def _other_mix(self) -> Change | None:
        rows, fitted = (own[:-1] for own in self._at_edges)
        shares = self._among_filled(rows, fitted)
        if not (found := shares.changed(2 * len(rows))).any():
            return None
        k = int(np.argmax(shares.evidence * found))
        return Change("shift", self._words(self._is(k), rows[k], fitted[k]))

    def _scale(self) -> str:
        """In words, if that is how the bulk has changed."""
        sample, feature = self.tally.sample, self._feature
        new = _quantiles(sample.values[self.j], sample.counts)
        old = _quantiles(self.mix.values[self.j], self.mix.weights)
        spread, size = np.ptp(new) / np.ptp(old), new[1] / old[1]
        if feature.kind != NUMBER or feature.origin or not 0 < spread < np.inf:
            return ""
        if size < 0 and abs(np.log(-size / spread)) < np.log(_FACTOR):
            return f"{feature.name} has changed its sign: "
        grown = abs(np.log(size))
        if np.log(_FACTOR) <= grown < np.inf and abs(np.log(spread / size)) < grown / 2:
            power = 10.0 ** np.round(np.log10(size))  # a sample is too small to tell 94 from 100
            size = power if abs(np.log(size / power)) < grown / 10 else float(f"{size:.2g}")
            return f"{feature.name} is about {size:,.12g} times what it was: "
        if abs(np.log(spread)) >= np.log(_STRETCHED):
            times, now, then = float(f"{spread:.2g}"), feature.text(new[1]), feature.text(old[1])
            words = f"varies about {times:,.12g} times as much, around {now} and not {then}"
            return f"{feature.name} {words.removesuffix(f' and not {now}')}: "
        return ""

    def _moved(self) -> Change | None:
        shares, edges = self._in_ranges, self.baseline.edges[self.j]
        if not (found := shares.changed(2 * _RANGES)).any():
            return None
        # Of the edges that tell equally much, the nearest to the baseline's middle says most.
        telling = np.flatnonzero(found & (shares.evidence >= shares.evidence[found].max() - 1e-6))
        k = telling[np.argmin(np.abs(edges[telling % len(edges)] - np.median(self._fitted[0])))]
        rows, fitted = self._counts.ranks.ravel()[k], shares.baseline[k] * self._fitted[1][-1]
        edge, is_up_to = shown(self._feature, float(edges[k % len(edges)]), True), k >= len(edges)
        what = f"{edge} or less" if is_up_to else f"under {edge}"
        if shares.effect[k] < 0:
            what = f"over {edge}" if is_up_to else f"{edge} or more"
            rows, fitted = self._counts.filled - rows, max(self._fitted[1][-1] - fitted, 0)
        scale = self._scale()
        words = self._words(f"{'it' if scale else self._feature.name} is {what}", rows, fitted)
        return Change("scale" if scale else "shift", scale + words)

    @np.errstate(all="ignore")
    def change(self) -> Change | None:
        """The first that holds. Dates move on and identifiers come and go, so neither counts."""
        feature, tests = self._feature, [self._constant, self._placeholder, self._moved]
        if feature.span:
            tests = [self._placeholder, self._long_ago]
        elif feature.is_context and feature.kind == CATEGORY:
            tests = [self._strange, self._respelt, self._constant]
        elif feature.kind == CATEGORY:
            tests = [self._new, self._constant, self._other_mix]
        tests = tests if self._counts.filled and len(self._fitted[0]) else []
        return next(filter(None, (test() for test in [self._blanks, *tests])), None)
