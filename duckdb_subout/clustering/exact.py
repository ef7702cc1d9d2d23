"""Exact search: every cluster of Definition 3, or a refusal.

Clusters only grow when a column is dropped. So the rows clustered in a subspace lie among those
clustered in each of its subsets, and redundancy needs only the direct supersets. The search uses
that in one of two directions, a level of equally wide subspaces at a time:

- upwards from pairs, on the rows that all subsets kept, until no cluster is left;
- downwards from the widest subspaces, if most rows are dense in all columns at once, until every
  row is clustered. All subspaces below that point can hold only redundant clusters.

Subspaces and sets of rows are held as the bits of Python integers.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import SuboutError
from ..features.sampling import shuffle
from ..kernels.subspace import cluster_sets
from ..runtime import tasks
from .clusters import Cluster, Connected, Density, Settings, Space, are_redundant, stretch

# Work is counted in vector steps over one column, of which a core does about 500 million a second.
BUDGET = 200_000_000_000
MAX_MEMBERSHIPS = 200_000_000
MAX_LEVEL_BITS = 8_000_000_000  # rows times subspaces in one level; each takes about five bits
_SUBSPACE_WORK, _ROW_WORK = 50_000, 30
_PILOT = 16
_LEAD, _MOST_PROBES = 9, 200  # with 70% of one kind, the other gains such a lead once in 2,000
_TASK_WORK = 1_500_000
_KEPT_PER_ROW = 32  # memberships held for the next level; past that they are found again


class Visit(NamedTuple):
    """A subspace to search, with bounds on its rows."""

    columns: int
    rows: int
    may_be_dense: int
    surely_dense: int = 0
    connected: int = 0  # some of those, known to be in one cluster
    above: int | None = None  # the rows clustered in supersets, if those have been searched


class Outcome(NamedTuple):
    clustered: int
    dense: int
    largest: int  # the dense rows of the largest cluster
    clusters: Connected | None  # None once reported, or if there was no room to keep them
    work: int
    reported: Sequence[Cluster] = ()


def _bits(flags: np.ndarray) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _flags(bits: int, count: int) -> np.ndarray:
    packed = np.frombuffer(bits.to_bytes(-(-count // 8), "little"), np.uint8)
    return np.unpackbits(packed, count=count, bitorder="little")


def _members(columns: int) -> Iterator[int]:
    while columns:
        yield (columns & -columns).bit_length() - 1
        columns &= columns - 1


def _joined(a: int, b: int) -> int:
    """Two connected sets of dense rows are one if they share a row. Else keep the larger."""
    return a | b if a & b else max(a, b, key=int.bit_count) if a else b


def _least_work(rows: int, width: int) -> int:
    return _SUBSPACE_WORK + rows * (_ROW_WORK + 4 * width)


def _to_report(
    space: Space, columns: int, found: Connected, above: int, share: float
) -> list[Cluster]:
    """The clusters that are not redundant, given the rows clustered in supersets."""
    clusters = found.clusters(tuple(_members(columns)))
    if not (above and clusters):
        return clusters
    is_above, starts = _flags(above, len(space.weights)), np.append(0, found.ends[:-1])
    flags = are_redundant(found.members, starts, is_above, space.weights, share)
    return list(itertools.compress(clusters, ~flags))


def _search(space: Space, job: tuple[Density, float, int, list[Visit]]) -> list[Outcome]:
    rule, share, allowance, visits = job
    size = 8 * -(-len(space.weights) // 64)
    subspaces = np.array([list(_members(visit.columns)) for visit in visits])
    packed = bytearray().join([bits.to_bytes(size, "little") for v in visits for bits in v[1:5]])
    given, width = np.frombuffer(packed, np.int64).reshape(len(visits), 4, -1), subspaces.shape[1]
    where = space.points, space.weights, subspaces, stretch(space.categorical, rule.eps), given
    eps, min_pts, min_size = map(float, rule)

    def connect(stop: np.ndarray) -> tuple[np.ndarray, list]:
        sets = np.zeros((len(visits), 3, size // 8), np.int64)
        return sets, cluster_sets(*where, sets, eps, min_pts, min_size, allowance // width, stop)

    outcomes = []
    for visit, sets, own in zip(visits, *tasks.stoppable(connect), strict=True):
        found = Connected(*own)
        work = _least_work(visit.rows.bit_count(), width) + found.steps * width
        clustered, dense, largest = (int.from_bytes(bits.data, "little") for bits in sets)
        if visit.above is None:
            outcomes.append(Outcome(clustered, dense, largest, found, work))
        else:
            kept = _to_report(space, visit.columns, found, visit.above, share)
            outcomes.append(Outcome(clustered, dense, largest, None, work, kept))
    return outcomes


class _Search:
    def __init__(self, space: Space, rule: Density, settings: Settings) -> None:
        self.space, self.rule, self.settings = space, rule, settings
        self.width, self.n = space.points.shape
        self.max_dims = min(settings.max_dims or self.width, self.width)
        self.present = [_bits(column) for column in space.present]
        self.heaviest = float(space.weights.max())
        self.found: list[Cluster] = []
        self.work = self.memberships = 0

    def afford(self, work: float, why: str) -> None:
        if self.work + work > BUDGET:
            raise SuboutError(
                f"exact search would pass its work budget ({why}). Use search := 'guided', or lower"
                " eps, raise min_pts or min_size, set max_dims, or name fewer features"
            )

    def afford_level(self, count: int, work: float, width: int) -> None:
        if count * self.n > MAX_LEVEL_BITS or self.work + work > BUDGET:
            self.afford(math.inf, f"{count:,} subspaces of {width} columns, or more")

    def complete(self, columns: int) -> Visit:
        rows = -1
        for j in _members(columns):
            rows &= self.present[j]
        return Visit(columns, rows, rows)

    def level(self, width: int) -> list[Visit]:
        count = math.comb(self.width, width)
        self.afford_level(count, count * _least_work(self.n, width), width)
        subspaces = itertools.combinations([1 << j for j in range(self.width)], width)
        return [self.complete(sum(columns)) for columns in subspaces]

    def run(self, visits: list[Visit]) -> Iterator[tuple[int, Outcome]]:
        """Search in rounds, so that a level far over budget is refused after its first."""
        if not visits:
            return
        width = visits[0].columns.bit_count()
        why = f"{len(visits):,} subspaces of {width} columns"
        tasks.announce(f"searching {why}")
        costs = [_least_work(visit.rows.bit_count(), width) for visit in visits]
        least = sum(costs)
        self.afford(least, why)
        # Counting takes longer the further it has to count; small batches keep all threads busy.
        batch_work = min(_TASK_WORK / (1 + self.rule.min_pts / 100), least / 8)
        batches, done = tasks.batches(visits, costs, batch_work), 0
        size = max(16, min(128, 20_000_000 // self.n))
        for begin in range(0, len(batches), size):
            part = batches[begin : begin + size]
            allowance = (BUDGET - self.work) // min(len(batches) - begin, 16)
            jobs = [(self.rule, self.settings.redundancy, allowance, batch) for batch in part]
            outcomes = itertools.chain.from_iterable(tasks.spread(_search, self.space, jobs))
            for visit, outcome in zip(itertools.chain.from_iterable(part), outcomes, strict=True):
                self.work += outcome.work
                least, done = least - costs[done], done + 1
                self.afford(math.inf if outcome.work > allowance else least, why)
                yield visit.columns, outcome

    def report(self, kept: Sequence[Cluster]) -> None:
        self.found += kept
        self.memberships += sum(len(cluster.rows) for cluster in kept)
        if self.memberships > MAX_MEMBERSHIPS:
            self.afford(math.inf, f"over {MAX_MEMBERSHIPS:,} memberships")

    def supersets(self, level: dict[int, Outcome]) -> list[Visit]:
        """The subspaces one wider whose subsets all hold clusters, and share a dense row."""
        families: dict[int, list[int]] = defaultdict(list)
        for columns in level:
            last = 1 << (columns.bit_length() - 1)
            families[columns ^ last].append(last)
        visits, least = [], 0
        for stem, lasts in families.items():
            tasks.checkpoint()
            stem_bits = [1 << j for j in _members(stem)]
            for a, b in itertools.combinations(lasts, 2):
                columns = stem | a | b
                rows = dense = -1
                for bit in (a, b, *stem_bits):
                    subset = level.get(columns ^ bit)
                    dense = dense & subset.dense if subset else 0
                    if not (subset and dense):
                        break
                    rows &= subset.clustered
                else:
                    visits.append(Visit(columns, rows, dense))
                    least += _least_work(rows.bit_count(), len(stem_bits) + 2)
                    self.afford_level(len(visits), least, len(stem_bits) + 2)
        return visits

    def look_ahead(self, level: dict[int, Outcome]) -> None:
        """Widen one subspace greedily. All its subsets hold clusters, so all would be visited."""
        columns = max(level, key=lambda c: level[c].clustered.bit_count())
        best, width = level[columns], columns.bit_count()
        while columns.bit_count() < min(self.max_dims, 30):
            wider = []
            for j in range(self.width):
                rows = best.clustered & self.present[j]
                if not columns >> j & 1:
                    wider.append(Visit(columns | 1 << j, rows, best.dense & rows))
            columns, best = max(self.run(wider), key=lambda p: p[1].clustered.bit_count())
            if not best.clustered:
                return
            dims = columns.bit_count()
            count = sum(math.comb(dims, k) for k in range(width + 1, dims + 1))
            why = f"a cluster spans {dims} columns or more"
            self.afford(count * _least_work(best.clustered.bit_count(), width), why)

    def keep_level(self, visits: list[Visit]) -> dict[int, Outcome]:
        """The subspaces with clusters. Members are kept only while that stays linear in rows."""
        level, room = {}, _KEPT_PER_ROW * self.n + 4_000_000
        width, dense = visits[0].columns.bit_count() if visits else 0, 0
        whole = len(visits) == math.comb(self.width, width) and width < self.max_dims
        visits = [visits[k] for k in shuffle(len(visits))] if whole else visits
        for done, (columns, outcome) in enumerate(self.run(visits), 1):
            dense += outcome.dense.bit_count()
            if whole and done == _PILOT and dense >= 0.95 * _PILOT * self.n:
                # Nearly everything is dense here, so all of the next level is sure to follow.
                count = math.comb(self.width, width + 1)
                self.afford_level(count, count * _least_work(self.n // 2, width + 1), width + 1)
            if outcome.clusters is not None and outcome.clustered:
                room -= len(outcome.clusters.members)
                level[columns] = outcome if room > 0 else outcome._replace(clusters=None)
        return level

    def report_level(self, level: dict[int, Outcome], above: dict[int, int]) -> None:
        again, share = [], self.settings.redundancy
        for columns, (clustered, dense, _, clusters, *_) in level.items():
            # Too few rows may be left over for even the smallest cluster to be worth reporting.
            least = len(clusters.members) if clusters and len(clusters.ends) == 1 else 0
            left = (clustered & ~above[columns]).bit_count() * self.heaviest
            if not left or left + 1 <= (1 - share) * max(least, self.rule.min_size):
                continue
            if clusters is None:
                again.append(Visit(columns, clustered, dense, dense, above=above[columns]))
            else:
                self.report(_to_report(self.space, columns, clusters, above[columns], share))
        for _, outcome in self.run(again):
            self.report(outcome.reported)

    def upwards(self) -> None:
        visits, looked = self.level(min(2, self.settings.min_dims)), False
        below: dict[int, Outcome] = {}
        for width in range(min(2, self.settings.min_dims), self.max_dims + 2):
            level = self.keep_level(visits)
            above: dict[int, int] = defaultdict(int)
            for columns, outcome in () if self.settings.keep_redundant else level.items():
                for j in _members(columns):
                    above[columns ^ 1 << j] |= outcome.clustered
            if width > self.settings.min_dims:
                self.report_level(below, above)
            if len(level) > 5 * self.width and self.max_dims > 16 and not looked:
                self.look_ahead(level)
                looked = True
            below, visits = level, self.supersets(level) if width < self.max_dims else []

    def downwards(self) -> None:
        visits = [visit._replace(above=0) for visit in self.level(self.max_dims)]
        everyone = (1 << self.n) - 1
        for width in range(self.max_dims, self.settings.min_dims - 1, -1):
            covered: dict[int, int] = defaultdict(int)
            dense: dict[int, int] = defaultdict(int)
            connected: dict[int, int] = defaultdict(int)
            open_supersets: dict[int, int] = defaultdict(int)
            for columns, outcome in self.run(visits):
                self.report(outcome.reported)
                if outcome.clustered != everyone and width > self.settings.min_dims:
                    for subset in (columns ^ 1 << j for j in _members(columns)):
                        covered[subset] |= outcome.clustered
                        dense[subset] |= outcome.dense
                        connected[subset] = _joined(connected[subset], outcome.largest)
                        open_supersets[subset] += 1
            visits = [
                self.complete(columns)._replace(
                    surely_dense=dense[columns],
                    connected=connected[columns],
                    above=covered[columns],
                )
                for columns, count in open_supersets.items()
                if count == self.width - width + 1 and covered[columns] != everyone
            ]

    def mostly_dense(self) -> bool:
        """Whether most rows are dense in all columns at once. Probes go on until one kind leads."""
        weights = self.space.weights
        shares = (shuffle(_MOST_PROBES) + 0.5) / _MOST_PROBES
        probes = np.searchsorted(weights.cumsum(), shares * weights.sum())
        step = max(1, self.n // 5_000)
        factors = stretch(self.space.categorical, self.rule.eps)[:, None]
        others, lead = self.space.points[:, ::step] * factors, 0
        for row in probes:
            gaps = others - self.space.points[:, row : row + 1] * factors
            near = np.einsum("ij,ij->j", gaps, gaps) <= self.rule.eps**2
            near[row // step] = False
            is_dense = weights[::step][near].sum() * step + weights[row] >= self.rule.min_pts
            lead += 1 if is_dense else -1
            if abs(lead) == _LEAD:
                break
        return lead > 0


def search(space: Space, rule: Density, settings: Settings) -> list[Cluster]:
    run = _Search(space, rule, settings)
    if settings.min_dims > run.width:
        return []
    if not settings.keep_redundant and 2 * run.max_dims > run.width and run.mostly_dense():
        run.downwards()
    else:
        run.upwards()
    return run.found
