"""One run on a table: its columns read, its rows grouped, and a model fitted to every group."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..cells.sheet import Sheet
from ..clustering.clusters import Cluster, Settings, covered
from ..errors import SuboutError
from ..explanation import boxes
from ..features import keys
from ..features.histories import identities, time_feature
from ..features.selection import Matrix, free_text, searched
from ..runtime import tasks
from . import histories, peer_groups
from .cells import Inspection
from .evidence import Evidence
from .fitting import Fit, Plan, fit_groups
from .ledgers import Whose
from .model import Model, Peers, openings
from .partitions import NO_PEERS, Group, GroupKey, arrange, partitions_of
from .peer_groups import Links, Part
from .source import Source


@dataclass(frozen=True)
class Run:
    source: Source
    model: Model
    values: np.ndarray
    groups: list[Group]
    examples: list[int]  # for each group, a row with its partition's values
    fits: list[Fit]
    parts: list[Part]
    whose: Whose | None
    inspection: Inspection

    def _members(self, group: int, with_cores: bool = False) -> list[Cluster]:
        clustering = self.fits[group].clustering
        if clustering.members is not None and (clustering.sample is None or not with_cores):
            return clustering.members
        return clustering.assign(
            self.groups[group].of(self.values[: len(clustering.model.scales)]), with_cores
        )

    def clusters(self, group: int, with_cores: bool = False) -> list[Cluster]:
        """A group's clusters, with rows as positions in the whole table."""
        own, found = self.groups[group], self._members(group, with_cores)
        return [cluster._replace(rows=own.placed(cluster.rows)) for cluster in found]

    def coverage(self, group: int) -> float:
        return float(covered(self._members(group), self.fits[group].model.rows).mean())

    def describe(self, group: int, cluster: Cluster) -> tuple[dict[int, boxes.Side], str]:
        midnights = self.model.groups[group].clusters.midnights
        sides = boxes.box(self.model.features, self.values, cluster, midnights)
        rows = self.groups[group].placed(self.fits[group].sample)
        members = np.isin(rows, cluster.rows)
        return sides, boxes.description(sides, self.values.take(rows, axis=1), members)

    def evidence(self) -> Evidence:
        model = self.model
        n, columns = self.values.shape[1], self.source.by_name
        verdicts, group = peer_groups.combine(n, self.parts, model.is_exact)
        sheet, story = Sheet(columns, model.features, self.values, []), None
        if self.whose:
            known = self.source.known()
            model, verdicts, story = histories.learn(
                model, sheet, verdicts, group, self.whose, known
            )
        model = model.with_threshold(verdicts.score[verdicts.is_scored])
        return Evidence(model, sheet, verdicts, group, story)

    def summarised(self, model: Model) -> Model:
        return replace(model, coverage=[self.coverage(g) for g in range(len(self.groups))])

    def to_store(self) -> Model:
        evidence = self.evidence()
        model = evidence.model.with_percentiles(
            evidence.verdicts.score[evidence.verdicts.is_scored]
        )
        if evidence.story and model.history:
            model = replace(model, history=evidence.story.remembered(model.history))
        return replace(self.summarised(model), cells=self.inspection.to_store())


def _inspection(
    source: Source,
    matrix: Matrix,
    groups: dict[GroupKey, Group],
    universe: tuple[Peers, Links] | None,
) -> Inspection:
    sheet = Sheet(source.by_name, matrix.features, matrix.values, free_text(matrix.treatments))
    words = openings(list(groups), universe[0] if universe else None)
    return Inspection.of(sheet, list(groups.values()), words)


def _groups(
    source: Source, universe: tuple[Peers, Links] | None, to_store: bool
) -> tuple[dict[GroupKey, Group], list[int]]:
    by = source.columns(source.options["partition_by"])
    if not (by or universe):
        return {((), NO_PEERS): Group(None)}, [0]
    partitions = partitions_of(by, source.rows).as_categories()
    if universe:
        pairs = universe[1].pairs(source.columns(universe[0].data_key))
        groups = peer_groups.groups_to_fit(partitions, pairs, to_store)
    else:
        groups = {name: Group(rows) for name, rows in arrange(partitions).items()}
    examples = dict(zip(partitions.keys, partitions.examples.tolist(), strict=True))
    return groups, [examples[partition] for partition, _ in groups]


def _whose(source: Source) -> Whose | None:
    options = source.options
    if not (options["entity"] or options["time"]):
        return None
    time = time_feature(source.by_name, options) if options["time"] else (None, None)
    partitions = partitions_of(source.columns(options["partition_by"]), source.rows)
    return Whose(identities(source.columns(options["entity"]), partitions.as_categories()), *time)


def mine(
    source: Source,
    ranked: bool,
    to_store: bool = False,
    universe: tuple[Peers, Links] | None = None,
    with_cells: bool = False,
) -> Run:
    """Mine a table with rows. A run `to_store` must also serve rows that come later.

    `with_cells`, those are judged meanwhile, on the threads that the rows leave idle.
    """
    whose = _whose(source)
    features, values, treatments = matrix = source.matrix(to_store)
    named, examples = _groups(source, universe, to_store)
    min_dims = source.options["min_dims"] or min(
        2, len(searched(features)), source.options["max_dims"] or 2
    )
    options: dict[str, Any] = source.options | {"min_dims": min_dims}
    settings = Settings.of(options)
    groups = list(named.values())
    known = None if whose else source.known()  # with histories, cases steer those too
    plan = Plan(features, values, settings, ranked, to_store, known, len(groups))
    inspection = _inspection(source, matrix, named, universe)
    fitted, _ = tasks.together(
        lambda: fit_groups(plan, groups), lambda: with_cells and inspection.judged, not with_cells
    )
    fits = [fitted.fits[group] for group in range(len(groups))]
    model = Model(
        options,
        features,
        treatments,
        list(named),
        [fit.model for fit in fits],
        universe[0] if universe else None,
        [None] * len(fits),
        batches=fitted.batches,
    )
    return Run(source, model, values, groups, examples, fits, fitted.parts, whose, inspection)


def inspect(source: Source, universe: tuple[Peers, Links] | None) -> Inspection:
    """The cells of a table with rows. They need no clusters, and no ranking."""
    matrix = source.matrix(or_text=True)
    return _inspection(source, matrix, _groups(source, universe, False)[0], universe)


def find_peers(meta: Source, data_key: list[str], to_store: bool) -> tuple[Peers, Links]:
    """The first step of Definition 5: the clusters of the meta universe."""
    if meta.rows == 0:
        raise SuboutError("the meta table has no rows, so there are no peer groups to compare with")
    run, members, words = mine(meta, False, to_store), [], []
    by = meta.options["partition_by"]
    for group, (partition, _) in enumerate(run.model.keys):
        opening = keys.shown(by, partition) + ", " if by else ""
        for cluster in run.clusters(group):
            members.append(cluster.rows)
            words.append(opening + run.describe(group, cluster)[1])
    peers = Peers(run.model, meta.id, data_key, words, [len(rows) for rows in members])
    return peers, Links.of(meta.columns(meta.id), members)
