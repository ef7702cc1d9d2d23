"""Definition 5 of the paper: rows are judged among those of objects in the same meta cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..clustering.model import NO_CLUSTER
from ..explanation.verdicts import Verdicts
from ..features import keys
from ..features.categories import Known
from ..features.columns import Column
from .partitions import NO_PEERS, Group, GroupKey, arrange


class Links(NamedTuple):
    """The objects of the meta universe, and the peer groups that hold each."""

    objects: dict[keys.Key, int]
    known: Known
    starts: np.ndarray  # object k is in groups[starts[k] : starts[k + 1]]; the last is "unknown"
    groups: np.ndarray

    @staticmethod
    def of(key: list[Column], members: list[np.ndarray]) -> Links:
        """From the meta table's key, and the rows of each of its clusters."""
        found = keys.group(key)
        objects = found.codes[np.concatenate([*members, np.empty(0, int)])]
        group = np.repeat(np.arange(len(members)), [len(rows) for rows in members])
        lone = np.flatnonzero(np.bincount(objects, minlength=len(found.keys) + 1) == 0)
        objects, group = np.append(objects, lone), np.append(group, np.full(len(lone), NO_PEERS))
        starts = np.append(0, np.bincount(objects).cumsum())
        places = {key: k for k, key in enumerate(found.keys)}
        return Links(
            places,
            Known(places, are_categories=False),
            starts,
            group[np.argsort(objects, kind="stable")],
        )

    def pairs(self, data_key: list[Column]) -> tuple[np.ndarray, np.ndarray]:
        """Each data row once for each of its peer groups, or once with NO_PEERS."""
        found = keys.group(data_key)
        known = (self.known.find(key)[0] for key in found.keys)
        objects = np.array([self.objects.get(key, len(self.objects)) for key in known])[found.codes]
        counts = self.starts[objects + 1] - self.starts[objects]
        rows = np.repeat(np.arange(len(objects)), counts)
        places = np.arange(len(rows)) + (self.starts[objects + 1] - counts.cumsum())[rows]
        return rows, self.groups[places]


def groups_to_fit(
    partitions: keys.Groups, pairs: tuple[np.ndarray, np.ndarray], to_store: bool
) -> dict[GroupKey, Group]:
    """The data rows of each peer group. A whole partition stands in where objects have no peers."""
    parts = arrange(partitions, pairs)
    found = {name: Group(rows) for name, rows in parts.items()}
    for name, rows in arrange(partitions).items():
        if to_store or name in parts:
            found[name] = Group(rows, parts.get(name, np.empty(0, int)))
    place = {key: k for k, key in enumerate(partitions.keys)}
    return dict(sorted(found.items(), key=lambda item: (place[item[0][0]], item[0][1])))


class Part(NamedTuple):
    """Verdicts on some rows, or with None on all; and the group that gave all or each."""

    rows: np.ndarray | None
    group: np.ndarray | int
    verdicts: Verdicts


def combine(n: int, parts: Sequence[Part], is_exact: bool) -> tuple[Verdicts, np.ndarray]:
    """One verdict per row, and the group that gave it: the one that scores it highest.

    A row that one group leaves in no cluster is in none, and under exact search such a group is
    the one.
    """
    if parts[0].rows is None:
        return parts[0].verdicts, np.zeros(n, np.int32)
    places = np.concatenate([own.rows for own in parts if own.rows is not None])
    group = np.concatenate([np.full(len(own.verdicts.score), own.group, np.int32) for own in parts])
    joined, order = Verdicts.joined([own.verdicts for own in parts]), np.arange(len(places))
    is_loose = joined.cluster == NO_CLUSTER
    if len(places) > n:
        standing = np.minimum(joined.cluster, NO_CLUSTER)
        order = np.lexsort((-group, joined.score, standing, is_loose & is_exact, places))
        order = order[np.append(places[order][1:] != places[order][:-1], True)]
    chosen = np.empty(n, np.int64)
    chosen[places[order]] = order
    found = joined.take(chosen)
    found.cluster[places[is_loose]] = NO_CLUSTER
    return found, group[chosen]
