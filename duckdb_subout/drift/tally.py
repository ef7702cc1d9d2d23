"""A load reduced to counts. Those of its parts add up, so it can stream and be spread."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..cells.keys import hashed
from ..features import keys
from ..features.columns import Column, distinct, tally, texts
from ..kernels.lookups import mix_in
from ..options import folded
from ..pipeline import new_rows
from ..pipeline.new_rows import Columns
from ..pipeline.partitions import NO_PEERS
from .baseline import Baseline
from .sketch import Sketch

_NAMED = 1000  # new values of a column that are counted one by one: the first, as text sorts
_BLANK = -np.finfo(float).max  # in a hash, which has no other way to tell blanks
_EXACT_BITS = np.uint64(11)  # what a hash loses to fit a DOUBLE


class New(NamedTuple):
    """Values that the model never saw."""

    rows: int
    named: Counter[str]

    @staticmethod
    def of(column: Column, flags: np.ndarray) -> New:
        values, codes = distinct(column.take(np.flatnonzero(flags)))
        named = Counter(dict(zip(texts(values), tally(values, codes).tolist(), strict=True)))
        return New(0, Counter()).merged(New(len(codes), named))

    def merged(self, other: New) -> New:
        named = dict(sorted((self.named + other.named).items())[:_NAMED])
        return New(self.rows + other.rows, Counter(named))


class Counts(NamedTuple):
    """Of one feature."""

    ranks: np.ndarray  # [0] values below each edge, [1] those up to it
    filled: int
    low: float
    high: float
    new: New

    @staticmethod
    def of(values: np.ndarray, edges: np.ndarray, new: New) -> Counts:
        ordered = np.sort(values)
        ordered = ordered[: np.searchsorted(ordered, np.nan)]
        ranks = np.array([np.searchsorted(ordered, edges, side) for side in ("left", "right")])
        low, high = ordered[[0, -1]] if len(ordered) else (np.inf, -np.inf)
        return Counts(ranks, len(ordered), low + 0.0, high + 0.0, new)

    def merged(self, other: Counts) -> Counts:
        ends = min(self.low, other.low), max(self.high, other.high)
        filled = self.filled + other.filled
        return Counts(self.ranks + other.ranks, filled, *ends, self.new.merged(other.new))


class Tally(NamedTuple):
    """All but `strangers` and `missing` are of the rows in partitions that the model has."""

    rows: np.ndarray  # by group
    strangers: New  # by partition
    missing: frozenset[str]  # columns; one that only some parts lack is blank in those
    counts: dict[int, Counts]  # by feature
    sample: Sketch  # by the features; its last values are the groups
    keyed: Sketch  # by the key too; empty if the load has none

    def merged(self, other: Tally) -> Tally:
        return Tally(
            self.rows + other.rows,
            self.strangers.merged(other.strangers),
            self.missing & other.missing,
            {j: own.merged(other.counts[j]) for j, own in self.counts.items()},
            self.sample.merged(other.sample),
            self.keyed.merged(other.keyed),
        )


def row_hashes(baseline: Baseline, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return hashed([groups, *(np.fmax(values[j], _BLANK) for j in baseline.compared)])


def _groups(baseline: Baseline, columns: Columns, options: Mapping[str, Any]) -> tuple[Any, New]:
    """Each row's group, or -1."""
    model, found = baseline.model, new_rows.partitions(baseline.model, columns, options)
    groups = np.array([model.group_of.get((key, NO_PEERS), -1) for key in found.keys], int)
    sizes, by = np.bincount(found.codes, minlength=len(groups)), model.options["partition_by"]
    named = {keys.shown(by, found.keys[k]): int(sizes[k]) for k in np.flatnonzero(groups < 0)}
    return groups[found.codes], New(sum(named.values()), Counter(named))


def count(baseline: Baseline, columns: Columns, options: Mapping[str, Any]) -> Tally:
    """Of some of a load's rows. A column that is missing is read as blank."""
    features, present = list(baseline.judged.values()), set(map(folded, columns))
    n, wanted = len(next(iter(columns.values()))), [f.column for f in features] + baseline.others
    missing = frozenset(name for name in wanted if folded(name) not in present)
    columns = {**columns, **dict.fromkeys(missing, pa.nulls(n, pa.string()))}
    groups, strangers = _groups(baseline, columns, options)
    if strangers.rows:
        columns = {name: own.filter(groups >= 0) for name, own in columns.items()}
        groups = groups[groups >= 0]
    sources, read, unseen = new_rows.read(features, columns, options, strict=False)
    values, counts = np.full((len(baseline.model.features) + 1, len(groups)), np.nan), {}
    values[-1] = groups
    for (j, feature), own, is_new in zip(baseline.judged.items(), read, unseen, strict=True):
        new = New.of(sources[feature.column], is_new) if is_new.any() else New(0, Counter())
        counts[j] = Counts.of(own, baseline.edges[j], new)
        values[j] = np.nan if feature.span else own
    hashes = row_hashes(baseline, values, values[-1])
    keyed = hashes[:0]
    if baseline.key and present >= set(map(folded, baseline.key)):
        keyed = keys.hashes(new_rows.needed(columns, baseline.key)) << np.uint64(1) | np.uint64(1)
        keyed = mix_in(keyed, (hashes >> _EXACT_BITS).astype(float))
    rows = np.bincount(groups, minlength=len(baseline.model.groups))
    samples = Sketch.of(hashes, values), Sketch.of(keyed, np.empty((0, len(keyed))))
    return Tally(rows, strangers, missing, counts, *samples)
