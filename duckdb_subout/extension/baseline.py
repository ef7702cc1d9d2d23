"""Everything that a run learnt: what `fit` stores and `score` needs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..features.feature import Feature
from ..features.keys import Key
from ..features.reasons import Wording
from ..features.selection import Treatment
from ..mining.model import Model

NO_PEERS = -1


@dataclass(frozen=True)
class Peers:
    """The meta universe, whose clusters are the peer groups."""

    baseline: Baseline
    id: list[str]
    data_key: list[str]
    descriptions: list[str]
    sizes: list[int]


@dataclass(frozen=True)
class Baseline:
    """One entry of `partitions`, `peer_groups`, `models` and `coverage` for each group of rows."""

    options: dict[str, Any]
    features: list[Feature]
    treatments: list[Treatment]
    partitions: list[Key]
    peer_groups: list[int]
    models: list[Model]
    peers: Peers | None
    coverage: list[float]
    score_levels: np.ndarray  # [0] rising scores, [1] the percentage of rows at or below each

    @cached_property
    def first_cluster(self) -> np.ndarray:
        """The `cluster_id` of each group's first cluster. Ids run on from group to group."""
        return np.cumsum([1, *(len(model.regions) for model in self.models)])

    @cached_property
    def group_of(self) -> dict[tuple[Key, int], int]:
        pairs = zip(self.partitions, self.peer_groups, strict=True)
        return {(tuple(key), peer): group for group, (key, peer) in enumerate(pairs)}

    @cached_property
    def is_peerless(self) -> np.ndarray:
        """The groups that stand in for objects with no peer group. They flag nothing."""
        return (np.array(self.peer_groups) == NO_PEERS) & (self.peers is not None)

    def _opening(self, peer: int) -> str:
        if self.peers is None:
            return ""
        if peer == NO_PEERS:
            return "in no peer group, so compared with all rows: "
        return f"among peers with {self.peers.descriptions[peer]}: "

    @cached_property
    def wording(self) -> Wording:
        rankers = [model.ranker for model in self.models if model.ranker is not None]
        counted = np.array([ranker.reference_rows for ranker in rankers])
        return Wording(
            self.features,
            [self._opening(peer) for peer in self.peer_groups],
            np.array([ranker.usual_range for ranker in rankers]),
            counted,
            counted < np.array([model.rows for model in self.models]),
        )
