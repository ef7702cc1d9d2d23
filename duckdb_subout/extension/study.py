"""One run on a table: its columns read, its rows grouped, and every group mined."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..errors import SuboutError
from ..features import boxes, keys, selection
from ..features.feature import CATEGORY, Column
from ..mining import groups
from ..mining.clusters import Cluster, Settings
from ..mining.fitting import MIN_ROWS, Fit
from ..mining.groups import Group
from ..mining.model import Verdicts
from .baseline import NO_PEERS, Baseline, Peers


@dataclass(frozen=True)
class Source:
    """A table, with the columns that a call names in it spelt as the table spells them."""

    table: pa.Table
    id: list[str]
    options: dict[str, Any]
    reserved: dict[str, str]
    prefix: str

    @staticmethod
    def of(
        table: pa.Table, id: Any, arguments: Mapping[str, Any], role: str = "id", prefix: str = ""
    ) -> Source:
        options, names = declared.parse(arguments, prefix), table.column_names
        key = declared.resolve(declared.column_names(role, id), names, role)
        by = declared.resolve(options["partition_by"], names, prefix + "partition_by")
        known = declared.resolve(declared.column_names("known", options["known"]), names, "known")
        selection.check_names(table, options, prefix)
        reserved = dict.fromkeys(known, "the known cases") | dict.fromkeys(by, "a partition column")
        options |= {"partition_by": by, "known": known[0] if known else None}
        return Source(table, key, options, reserved | dict.fromkeys(key, "the key"), prefix)

    def reserving(self, names: list[str], why: str) -> Source:
        return replace(self, reserved=dict.fromkeys(names, why) | self.reserved)

    def known(self) -> np.ndarray | None:
        if self.options["known"] is None:
            return None
        column = self.table[self.options["known"]]
        if not (pa.types.is_boolean(column.type) or column.null_count == len(column)):
            raise SuboutError(
                f"known: column {self.options['known']!r} must be BOOLEAN (true for confirmed,"
                f" false for cleared, NULL for the rest), not {column.type}; cast it"
            )
        return column.cast(pa.int8()).fill_null(-1).to_numpy()


class Links(NamedTuple):
    """The objects of the meta universe, and the peer groups that hold each."""

    objects: dict[keys.Key, int]
    starts: np.ndarray  # object k is in groups[starts[k] : starts[k + 1]]; the last is "unknown"
    groups: np.ndarray

    @staticmethod
    def of(key: list[Column], members: list[np.ndarray]) -> Links:
        found = keys.group(key, "meta_id")
        objects = found.codes[np.concatenate([*members, np.empty(0, int)])]
        group = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
        lone = np.flatnonzero(np.bincount(objects, minlength=len(found.keys) + 1) == 0)
        objects, group = np.append(objects, lone), np.append(group, np.full(len(lone), NO_PEERS))
        starts = np.append(0, np.bincount(objects).cumsum())
        places = {key: k for k, key in enumerate(found.keys)}
        return Links(places, starts, group[np.argsort(objects, kind="stable")])

    def pairs(self, data_key: list[Column]) -> tuple[np.ndarray, np.ndarray]:
        """Each data row once for each of its peer groups, or once with NO_PEERS."""
        found = keys.group(data_key, "data_key")
        objects = np.array([self.objects.get(key, len(self.objects)) for key in found.keys])
        objects = objects[found.codes]
        counts = self.starts[objects + 1] - self.starts[objects]
        rows = np.repeat(np.arange(len(objects)), counts)
        places = np.arange(len(rows)) + (self.starts[objects + 1] - counts.cumsum())[rows]
        return rows, self.groups[places]


def arrange(
    partitions: keys.Groups, rows: np.ndarray, peers: np.ndarray
) -> dict[tuple[keys.Key, int], np.ndarray]:
    """The rows of each pair of partition and peer group, given each of `rows` in a peer group."""
    count = int(peers.max(initial=NO_PEERS)) + 2
    codes = partitions.codes[rows] * count + peers + 1
    present, codes = (
        (np.arange(len(partitions.keys)), codes)
        if count == 1
        else np.unique(codes, return_inverse=True)
    )
    return {
        (partitions.keys[code // count], code % count - 1): rows[places]
        for code, places in zip(present.tolist(), groups.split(codes, len(present)), strict=True)
    }


def partitions_of(columns: list[Column], n: int) -> keys.Groups:
    return keys.group(columns, "partition_by") if columns else keys.Groups(np.zeros(n, int), [()])


@dataclass(frozen=True)
class Study:
    baseline: Baseline
    values: np.ndarray
    groups: list[Group]
    fits: list[Fit]
    verdicts: list[Verdicts]

    def clusters(self, group: int, with_cores: bool = False) -> list[Cluster]:
        """A group's clusters, with rows as positions in the whole table."""
        fit, own = self.fits[group], self.groups[group]
        found = (
            fit.members
            if fit.members is not None
            else fit.clusters(own.of(self.values), with_cores)
        )
        return [cluster._replace(rows=own.placed(cluster.rows)) for cluster in found]

    def coverage(self, group: int) -> float:
        rows = np.concatenate([np.empty(0, int), *(c.rows for c in self.clusters(group))])
        low = rows.min(initial=0)
        return np.count_nonzero(np.bincount(rows - low)) / self.fits[group].model.rows

    def describe(self, group: int, cluster: Cluster) -> tuple[dict[int, boxes.Side], str]:
        sides = boxes.box(self.baseline.features, self.values, cluster.subspace, cluster.rows)
        sample = self.values.take(self.groups[group].placed(self.fits[group].sample), axis=1)
        return sides, boxes.description(sides, sample)

    def counted(self) -> np.ndarray:
        """Sorted `row * groups + group` for the rows that count themselves as similar."""
        parts = zip(self.groups, self.fits, strict=True)
        codes = [g.placed(fit.counted) * len(self.groups) + k for k, (g, fit) in enumerate(parts)]
        return np.sort(np.concatenate(codes))


def _matrix(source: Source, with_dates: bool) -> selection.Matrix:
    options, prefix = source.options, source.prefix
    matrix = selection.choose(source.table, options, source.reserved, prefix, with_dates)
    count, n = len(matrix.features), source.table.num_rows
    if count >= options["min_dims"]:
        return matrix
    if n < MIN_ROWS and not options["features"]:  # a few rows are often equal by chance
        spare = [t.name for t in matrix.treatments if t.why in ("constant", "all NULL")]
        names = [feature.name for feature in matrix.features] + spare
        if len(names) >= options["min_dims"]:
            named = options | {"features": names}
            return selection.choose(source.table, named, source.reserved, prefix, with_dates)
    left = [f"{t.name} ({t.why})" for t in matrix.treatments if t.treatment == selection.LEFT_OUT]
    raise SuboutError(
        f"too few usable features: found {count}, and {prefix}min_dims is {options['min_dims']}."
        f" Name columns in {prefix}features to use them anyway"
        + (f", or pass {prefix}min_dims := {count}" if count else "")
        + (f". Left out: {', '.join(left[:12])}" if left else "")
    )


def _groups(source: Source, pairs: tuple[np.ndarray, np.ndarray] | None, complete: bool) -> dict:
    """The groups to mine. All rows of a partition stand in for objects that have no peers."""
    n, by = source.table.num_rows, source.options["partition_by"]
    if pairs is None and not by:
        return {((), NO_PEERS): Group(None)}
    partitions = partitions_of([source.table[name] for name in by], n)
    whole = arrange(partitions, np.arange(n), np.full(n, NO_PEERS))
    if pairs is None:
        return {name: Group(rows) for name, rows in whole.items()}
    parts, found = arrange(partitions, *pairs), {}
    for name in whole:
        if complete or name in parts:
            found[name] = Group(whole[name], parts.get(name, np.empty(0, int)))
    found |= {name: Group(rows) for name, rows in parts.items() if name[1] != NO_PEERS}
    place = {key: k for k, key in enumerate(partitions.keys)}
    return dict(sorted(found.items(), key=lambda item: (place[item[0][0]], item[0][1])))


def study(
    source: Source,
    ranked: bool,
    to_store: bool = False,
    universe: tuple[Peers, Links] | None = None,
) -> Study:
    """Mine a table with rows. A study `to_store` must also serve rows that come later."""
    matrix, pairs = _matrix(source, not to_store), None
    peers = universe[0] if universe else None
    if universe:
        pairs = universe[1].pairs([source.table[name] for name in universe[0].data_key])
    named = _groups(source, pairs, to_store)
    given: dict[str, Any] = source.options | {"as_peers": source.prefix == declared.META}
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    categorical = np.array([feature.kind == CATEGORY for feature in matrix.features])
    plan = groups.Plan(matrix.values, categorical, settings, ranked, source.known())
    fits, verdicts = zip(*groups.mine(plan, list(named.values())), strict=True)
    partitions, peer_groups = map(list, zip(*named, strict=True))
    baseline = Baseline(
        source.options,
        matrix.features,
        matrix.treatments,
        partitions,
        peer_groups,
        [fit.model for fit in fits],
        peers,
        [],
        np.empty((2, 0)),
    )
    return Study(baseline, matrix.values, list(named.values()), list(fits), list(verdicts))


def peer_groups(meta: Source, data_key: list[str], to_store: bool) -> tuple[Peers, Links]:
    """The first step of Definition 5: the clusters of the meta universe."""
    if meta.table.num_rows == 0:
        raise SuboutError("the meta table has no rows, so there are no peer groups to compare with")
    mined, members, words = study(meta, False, to_store), [], []
    by = meta.options["partition_by"]
    for group, partition in enumerate(mined.baseline.partitions):
        for cluster in mined.clusters(group):
            members.append(cluster.rows)
            words.append(
                (keys.shown(by, partition) + ", ") * bool(by) + mined.describe(group, cluster)[1]
            )
    peers = Peers(mined.baseline, meta.id, data_key, words, [len(rows) for rows in members])
    return peers, Links.of([meta.table[name] for name in meta.id], members)
