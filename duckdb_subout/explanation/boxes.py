"""A cluster's bounding box, as words and as a SQL condition."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..clustering.clusters import Cluster
from ..features.columns import CATEGORY, NUMBER
from ..features.feature import Feature
from .conditions import bound, is_one_of, value_of

_MOST_SIDES, _USUAL_SIDES = 5, 3  # of a description, which should read as a name
_NARROWS = 0.95  # a side is needed if it leaves at most this share of what the others select
_STRAYS = 0.05  # of a cluster's rows, at each end of a side
_TELLING = 0.75  # and is worth naming if it selects at most this share of all rows


class Side(NamedTuple):
    """Times of day that pass midnight have `low` above `high`."""

    feature: Feature
    low: float
    high: float
    has_blanks: bool
    is_usual: bool = False  # it holds only most of the rows

    def words(self) -> str:
        name, low, high = self.feature.name, *map(self.feature.text, (self.low, self.high))
        if self.is_usual:
            return f"{name} mostly {low}" + f" to {high}" * (low != high)
        return f"{name} = {low}" if low == high else f"{name} {low} to {high}"

    def bounds(self) -> dict:
        if self.feature.kind == CATEGORY:
            return {"feature": self.feature.name, "category": self.feature.text(self.low)}
        low, high = self.low + self.feature.origin, self.high + self.feature.origin
        return {"feature": self.feature.name, "low": low, "high": high}

    def selects(self, values: np.ndarray) -> np.ndarray:
        above, below = values >= self.low, values <= self.high
        inside = above | below if self.low > self.high else above & below
        return inside | np.isnan(values) if self.has_blanks else inside

    def condition(self) -> str:
        feature = self.feature
        if feature.kind == CATEGORY:
            blanks = feature.blanks if self.has_blanks else []
            test = is_one_of(feature.column, feature.categories[int(self.low)] + blanks)
        else:
            value = value_of(feature)
            if self.has_blanks and feature.kind == NUMBER and not feature.origin:
                value = f"nullif({value}, 'NaN'::DOUBLE)"
            low, high = bound(feature, self.low), bound(feature, self.high, True)
            test = f"{value} BETWEEN {low} AND {high}"
            if self.low > self.high:
                test = f"({value} >= {low} OR {value} <= {high})"
        return f"coalesce({test}, true)" if self.has_blanks else test


def box(
    features: Sequence[Feature], values: np.ndarray, cluster: Cluster, midnights: np.ndarray
) -> dict[int, Side]:
    """The sides of the box around a cluster of `values[feature, row]`, by feature."""
    sides = {}
    for j in cluster.subspace:
        own = values[j].take(cluster.rows)
        low, high = float(np.fmin.reduce(own)) + 0.0, float(np.fmax.reduce(own)) + 0.0  # not -0
        if low < midnights[j] <= high:
            low, high = float(own[own >= midnights[j]].min()), float(own[own < midnights[j]].max())
        sides[j] = Side(features[j], low, high, bool(np.isnan(own.min())))
    return sides


def _usual(side: Side, sample: np.ndarray, members: np.ndarray) -> Side:
    """The side without a few stray `members`, if those alone make it twice as wide."""
    own = np.sort(sample[members & (sample == sample)])
    if side.low < side.high and (few := int(_STRAYS * len(own))):
        usual = side._replace(
            low=float(own[few]) + 0.0, high=float(own[-1 - few]) + 0.0, is_usual=True
        )
        if 2 * usual.selects(sample).sum() <= side.selects(sample).sum():
            return usual
    return side


def description(sides: dict[int, Side], sample: np.ndarray, members: np.ndarray) -> str:
    """The sides that set it apart among the group's `sample` rows, a category first; then others
    that say much, if those are few. `members` flags its own."""
    sides = {j: _usual(side, sample[j], members) for j, side in sides.items()}
    inside = {j: side.selects(sample[j]) for j, side in sides.items()}
    left = sorted(sides, key=lambda j: (sides[j].feature.kind != CATEGORY, inside[j].sum()))
    named = [left.pop(0)]
    rows = inside[named[0]]
    while left and len(named) < _MOST_SIDES:
        best = min(left, key=lambda j: np.count_nonzero(rows & inside[j]))
        if np.count_nonzero(rows & inside[best]) >= _NARROWS * rows.sum():
            break
        left.remove(best)
        named, rows = [*named, best], rows & inside[best]
    is_plain = inside[named[0]].mean() > _TELLING  # nothing sets it apart
    for j in left:
        is_new = sides[j].low != sides[j].high or not inside[j][rows].all()
        if len(named) < _USUAL_SIDES and is_new and (is_plain or inside[j].mean() <= _TELLING):
            named.append(j)
    return ", ".join(sides[j].words() for j in named)


def predicate(sides: dict[int, Side], partition: Mapping[str, Sequence[str]]) -> str:
    """`partition` has the spellings of its value in each column."""
    tests = [is_one_of(name, spellings) for name, spellings in partition.items()]
    return " AND ".join(tests + [side.condition() for side in sides.values()])
