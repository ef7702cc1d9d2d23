"""A run as the rows of `clusters` and `summary`."""

from typing import Any

import numpy as np

from .. import options as declared
from ..explanation import boxes
from ..features import keys
from ..features.columns import CATEGORY, whole
from ..features.selection import searched
from ..pipeline.model import Model
from ..pipeline.partitions import NO_PEERS
from ..pipeline.run import Run
from ..runtime import tasks


def clusters(run: Run) -> tuple[list[int], list[dict]]:
    """The group of each, and its row of the result."""
    model, groups, entries = run.model, [], []
    by = {name: whole(run.source.by_name[name]) for name in model.options["partition_by"]}
    for group in range(len(model.groups)):
        rows = run.groups[group].rows
        partition = {name: keys.spellings(column.take(rows)) for name, column in by.items()}
        values = run.groups[group].of(run.values)
        found = zip(run.clusters(group), model.groups[group].clusters.regions, strict=True)
        for number, (cluster, region) in enumerate(found, model.first_cluster[group]):
            tasks.checkpoint()
            sides, description = run.describe(group, cluster)
            selected = np.logical_and.reduce([side.selects(values[j]) for j, side in sides.items()])
            groups.append(group)
            entries.append(
                {
                    "cluster_id": int(number),
                    "subspace": [side.feature.name for side in sides.values()],
                    "size": len(cluster.rows),
                    "description": description,
                    "bounds": [side.bounds() for side in sides.values()],
                    "predicate": boxes.predicate(sides, partition),
                    "predicate_size": int(selected.sum()),
                    "radius": region.eps,
                }
            )
    return groups, entries


def _options_used(model: Model, group: int | None, prefix: str = "") -> dict[str, Any]:
    used = model.options | {
        "features": [feature.name for feature in searched(model.features)],
        "categorical": [f.name for f in model.features if f.kind == CATEGORY and not f.part],
        "context": [feature.name for feature in model.features if feature.is_context],
        "threshold": model.threshold,
        "entity": model.options["entity"] or [],
        "exclude": model.options["exclude"] or [],
        "treatments": [treatment._asdict() for treatment in model.treatments],
    }
    if group is not None:
        fitted = model.groups[group].clusters
        used |= {"search": fitted.search} | (fitted.rule._asdict() if fitted.rule else {})
        used |= {"eps": None} if fitted.has_own_radii else {}
    return {prefix + name: value for name, value in used.items()}


def summary(model: Model, group: int) -> dict[str, Any]:
    fitted, by, peers = model.groups[group], model.options["partition_by"], model.peers
    entry = _options_used(model, group) | {
        "row_count": fitted.rows,
        "rows_sampled": fitted.clusters.rows_sampled,
        "cluster_count": len(fitted.clusters.regions),
        "coverage": model.coverage[group],
        "partition_key": keys.shown(by, model.keys[group][0]) or None,
    }
    if peers is None:
        return entry
    peer, meta_group = model.keys[group][1], 0 if len(peers.meta.groups) == 1 else None
    if peer != NO_PEERS:
        meta_group = int(np.searchsorted(peers.meta.first_cluster, peer + 1, "right")) - 1
        entry["peer_cluster_id"], entry["peer_size"] = peer + 1, peers.sizes[peer]
        entry["peer_group"] = peers.descriptions[peer]
    return entry | _options_used(peers.meta, meta_group, declared.META)
