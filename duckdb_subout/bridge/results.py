"""Evidence as the result columns of `outliers`, `universe_outliers` and `score`."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..clustering.model import NO_CLUSTER
from ..errors import SuboutError
from ..explanation.verdicts import NO_MODEL
from ..features import keys
from ..features.columns import Column
from ..pipeline.entities import Ranking
from ..pipeline.evidence import Evidence
from ..pipeline.model import Model
from ..pipeline.partitions import NO_PEERS
from ..pipeline.scoring import Scorer
from ..runtime import tasks
from . import answers
from .answers import Answer, name_lists
from .schemas import NOTHING, require_free_names


def feature_names(model: Model) -> pa.Array:
    return pa.array([feature.name for feature in model.features], pa.large_string())


def _masked(values: np.ndarray, absent: np.ndarray) -> pa.Array:
    return pa.array(values, mask=absent if absent.any() else None)


def _verdict_columns(
    evidence: Evidence, percentile: np.ndarray, rank: np.ndarray | None = None
) -> dict[str, pa.Array]:
    model, verdicts = evidence.model, evidence.verdicts
    unscored, unplaced = ~verdicts.is_scored, verdicts.cluster < NO_CLUSTER
    unjudged = unplaced if model.is_exact else unscored
    if model.peers:
        unplaced = unplaced | model.is_peerless[evidence.group]
    flagged = evidence.flagged()
    return {
        "is_outlier": _masked(flagged, unjudged),
        "is_clustered": _masked(verdicts.cluster >= 0, unplaced),
        "outlier_score": _masked(verdicts.score, unscored),
        "outlier_percentile": _masked(percentile, unscored),
        "reason": evidence.reasons(flagged, percentile, rank),
        "unsteered_score": _masked(verdicts.scores.unsteered, unscored),
    } | ({} if rank is None else {"outlier_rank": _masked(rank, unscored)})


def _subspaces(named: np.ndarray, names: pa.Array) -> pa.Array:
    used = named >= 0
    return name_lists(named.compress(used.ravel()), np.einsum("ij->i", used.view(np.int8)), names)


def _peer_columns(evidence: Evidence) -> dict[str, pa.Array]:
    model, group = evidence.model, evidence.group
    if model.peers is None:
        nothing, names = pa.nulls(len(group), pa.int64()), pa.nulls(len(group), pa.string())
        return {"peer_cluster_id": nothing, "peer_group": names, "peer_size": nothing}
    peer = model.peer_groups[group]
    lone = (peer == NO_PEERS) | (evidence.verdicts.cluster == NO_MODEL)
    places = pa.array(peer, mask=lone)
    return {
        "peer_cluster_id": pa.array(peer + 1, mask=lone),
        "peer_group": pa.array(model.peers.descriptions, pa.large_string()).take(places),
        "peer_size": pa.array(model.peers.sizes, pa.int64()).take(places),
    }


def ranked(function: str, evidence: Evidence) -> Answer:
    tasks.announce("writing reasons")
    n = max(int(np.count_nonzero(evidence.verdicts.is_scored)), 1)
    rank = evidence.ranks()
    columns = _verdict_columns(evidence, (n + 1 - rank) * 100.0 / n, rank)
    columns |= _peer_columns(evidence) if evidence.model.peers else {}
    named, names = evidence.verdicts.scores.named, feature_names(evidence.model)

    def entries(rows: np.ndarray) -> pa.Array:
        """Lists of names are made for each batch, since all would outweigh the other columns."""
        own = {"subspace": _subspaces(named.take(rows, axis=0), names)}
        return answers.packed(function, answers.columns_at(columns, rows) | own)

    return answers.one_each(entries)


def entities(ranking: Ranking) -> Answer:
    """Each row of an entity's episode carries the entity's result."""
    unscored = ~ranking.is_scored
    columns = {
        "is_outlier": _masked(ranking.is_outlier, unscored),
        "outlier_score": _masked(ranking.score, unscored),
        "outlier_rank": _masked(ranking.rank, unscored),
        "reason": ranking.reasons,
        "__subout_entity": pa.array(np.arange(len(unscored))),
    }
    rows, entity, places = ranking.episodes

    def entries(own: np.ndarray) -> pa.Array:
        found = {name: column.take(entity[own]) for name, column in columns.items()}
        return answers.packed("entities", found | {"__subout_place": pa.array(places[own])})

    return answers.lists(rows.searchsorted, entries)


class Scores:
    """The result of `score`, for one block of source rows at a time."""

    def __init__(self, scorer: Scorer, id: list[str]) -> None:
        self.scorer, self.id, self.names = scorer, id, feature_names(scorer.model)
        self._needed = np.array([[not feature.is_optional] for feature in scorer.model.features])
        self._partition_names = set(map(declared.folded, scorer.model.options["partition_by"]))

    def _listed(self, flags: np.ndarray) -> pa.Array:
        places, rows = np.divmod(np.flatnonzero(flags), flags.shape[1])
        counts = np.bincount(rows, minlength=flags.shape[1])
        return name_lists(places[np.argsort(rows, kind="stable")], counts, self.names)

    def __call__(self, columns: Mapping[str, Column]) -> pa.Array:
        """A key that repeats in another block goes unnoticed."""
        if NOTHING in columns:
            raise SuboutError("name a source, such as 'customers' or 'customers.csv'")
        id = declared.resolve(self.id, columns, "id")
        by = [name for name in columns if declared.folded(name) in self._partition_names]
        keys.require_unique(columns, id, "id", "Name columns that identify each row", by)
        require_free_names("score", id or columns)
        evidence, unseen = self.scorer.judge(columns)
        levels, shares = evidence.model.percentiles
        ids = evidence.cluster_ids()
        found = {
            **_verdict_columns(evidence, np.interp(evidence.verdicts.score, levels, shares, 0.0)),
            **_peer_columns(evidence),
            "subspace": _subspaces(evidence.verdicts.scores.named, self.names),
            "cluster_id": _masked(ids, ids < 0),
            "missing_features": self._listed(np.isnan(evidence.sheet.values) & self._needed),
            "unseen_features": self._listed(unseen),
        }
        return answers.packed("score", found)
