"""What each SQL function computes. `FUNCTIONS[name](call)` gives its answer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..errors import SuboutError
from ..features import boxes, keys
from ..features.feature import CATEGORY
from ..mining import model, tasks
from ..mining.clusters import by_row
from ..mining.measures import quality as quality_of
from ..storage import table as stored
from . import answers
from .answers import Answer
from .baseline import NO_PEERS, Baseline
from .calls import Call, columns_of
from .judgement import Judgement, name_lists
from .study import Study

_SCORE_LEVELS = 500
_MAX_EXPLAINED = 5_000_000


def _names(baseline: Baseline) -> pa.Array:
    return pa.array([feature.name for feature in baseline.features])


def _carrier(study: Study, group: int) -> int:
    """A row of the group, whose partition columns the group's results come back with."""
    return int(study.groups[group].placed(np.zeros(1, int))[0])


def outliers(call: Call) -> Answer:
    judged = Judgement.of(call.study(ranked=True))
    tasks.announce("writing reasons")
    rank, n = model.ranks(judged.verdicts.score), len(judged.group)
    columns = judged.columns((n + 1 - rank) * (100 / n), rank) | {"outlier_rank": pa.array(rank)}
    table, names = pa.record_batch(columns), _names(judged.baseline)
    judged, function = replace(judged, values=np.empty((0, n))), call.function

    def answer(rows: np.ndarray) -> pa.Array:
        own = answers.as_slice(rows)
        part = table[own] if isinstance(own, slice) else table.take(rows)
        found = dict(zip(columns, part.columns, strict=True))
        found |= judged.peer_columns(own) if judged.baseline.peers else {}
        found["subspace"] = judged.subspaces(own, names)
        return answers.one_each(answers.packed(function, found))

    return answer


def memberships(call: Call) -> Answer:
    study = call.study(ranked=False)
    baseline, found, ids = study.baseline, [], []
    for group, fitted in enumerate(baseline.models):
        own = study.clusters(group, with_cores=True)
        found += [own[c] for c in fitted.priority]
        ids += [baseline.first_cluster[group] + c for c in fitted.priority]
    starts, codes = by_row(found, study.values.shape[1])
    primary, numbers, names = (
        np.zeros(len(codes) + 1, bool),
        np.array(ids, np.int64),
        _names(baseline),
    )
    primary[starts] = True
    columns = np.array([j for c in found for j in c.subspace], np.int64)
    subspaces = name_lists(columns, np.array([len(c.subspace) for c in found], int), names)

    def entries(places: np.ndarray) -> pa.Array:
        cluster, dense = codes[places] >> 1, codes[places] & 1
        own = {
            "cluster_id": pa.array(numbers[cluster]),
            "subspace": subspaces.take(cluster),
            "is_core": pa.array(dense.astype(bool)),
            "is_primary": pa.array(primary[places]),
        }
        return answers.packed("memberships", own)

    return answers.lists(starts.take, entries)


def clusters(call: Call) -> Answer:
    study = call.study(ranked=False)
    baseline, owners, entries = study.baseline, [], []
    for group, partition in enumerate(baseline.partitions):
        values = study.groups[group].of(study.values)
        for number, cluster in enumerate(study.clusters(group), baseline.first_cluster[group]):
            tasks.checkpoint()
            sides, description = study.describe(group, cluster)
            selected = np.logical_and.reduce([side.selects(values[j]) for j, side in sides.items()])
            owners.append(_carrier(study, group))
            entries.append(
                {
                    "cluster_id": int(number),
                    "subspace": [side.feature.name for side in sides.values()],
                    "size": len(cluster.rows),
                    "description": description,
                    "bounds": [side.bounds() for side in sides.values()],
                    "predicate": boxes.predicate(
                        sides, baseline.options["partition_by"], partition
                    ),
                    "predicate_size": int(selected.sum()),
                }
            )
    return answers.records("clusters", owners, entries)


def _options_used(baseline: Baseline, group: int | None, prefix: str = "") -> dict[str, Any]:
    used = baseline.options | {
        "features": [feature.name for feature in baseline.features],
        "categorical": [f.name for f in baseline.features if f.kind == CATEGORY],
        "exclude": baseline.options["exclude"] or [],
        "treatments": [treatment._asdict() for treatment in baseline.treatments],
    }
    if group is not None:
        fitted = baseline.models[group]
        used |= {"search": fitted.search} | (fitted.rule._asdict() if fitted.rule else {})
    return {prefix + name: value for name, value in used.items()}


def _summary(baseline: Baseline, group: int) -> dict[str, Any]:
    fitted, by, peers = baseline.models[group], baseline.options["partition_by"], baseline.peers
    entry = _options_used(baseline, group) | {
        "row_count": fitted.rows,
        "rows_sampled": fitted.rows_sampled,
        "cluster_count": len(fitted.regions),
        "coverage": baseline.coverage[group],
        "partition_key": keys.shown(by, baseline.partitions[group]) or None,
    }
    if peers is None:
        return entry
    peer, meta_group = baseline.peer_groups[group], 0 if len(peers.baseline.models) == 1 else None
    if peer != NO_PEERS:
        meta_group = int(np.searchsorted(peers.baseline.first_cluster, peer + 1, "right")) - 1
        entry["peer_cluster_id"], entry["peer_size"] = peer + 1, peers.sizes[peer]
        entry["peer_group"] = peers.descriptions[peer]
    return entry | _options_used(peers.baseline, meta_group, declared.META)


def _with_coverage(study: Study) -> Baseline:
    return replace(study.baseline, coverage=[study.coverage(g) for g in range(len(study.groups))])


def summary(call: Call) -> Answer:
    if "model" in call.tables:
        if "source" in call.tables or call.arguments["partition_by"]:
            raise SuboutError(
                "summary of a model takes no source and no options: summary(model := 'm')"
            )
        baseline = stored.from_table(call.tables["model"])
        owners = [0] * len(baseline.models)
    else:
        study = call.study(ranked=False)
        baseline = _with_coverage(study)
        owners = [_carrier(study, group) for group in range(len(study.groups))]
    return answers.records("summary", owners, [_summary(baseline, g) for g in range(len(owners))])


def quality(call: Call) -> Answer:
    study = call.study(ranked=False)
    classes = keys.group([call.source.table[call.label]], "label")
    missing = np.array([key == (None,) for key in classes.keys])
    labels, entries = np.where(missing[classes.codes], -1, classes.codes), []
    for group, own in enumerate(study.groups):
        found = study.clusters(group)
        purity = quality_of([labels[cluster.rows] for cluster in found], own.of(labels))
        entries.append(
            {"quality": purity, "coverage": study.coverage(group), "cluster_count": len(found)}
        )
    return answers.records("quality", [_carrier(study, g) for g in range(len(entries))], entries)


def explain(call: Call) -> Answer:
    top, wanted = declared.checked(declared.TOP, call.arguments["top"]), call.arguments["keys"]
    table, rows = call.source.table, None
    if wanted is not None:
        wanted = wanted if isinstance(wanted, list) else [wanted]
        rows = keys.find(table, call.source.id, wanted) if wanted else np.empty(0, int)
    if "model" in call.tables:
        judged = call.scorer().judge(columns_of(table))
    else:
        judged = Judgement.of(call.study(ranked=True))
    rank = model.ranks(judged.verdicts.score)
    rows = np.flatnonzero(rank <= top) if rows is None else rows
    if len(rows) * len(judged.values) > _MAX_EXPLAINED:
        raise SuboutError(
            f"that explains {len(rows):,} rows (ties share a rank) in all features,"
            f" and the limit is {_MAX_EXPLAINED:,} values; lower top, or pass fewer keys"
        )
    owners, entries = [], []
    for row, own in zip(rows.tolist(), judged.explanations(rows), strict=True):
        owners += [row] * len(own)
        entries += [entry | {"outlier_rank": int(rank[row])} for entry in own]
    return answers.records("explain", owners, entries)


def fit(call: Call) -> Answer:
    study = call.study(ranked=True, to_store=True)
    rising = np.sort(Judgement.of(study).verdicts.score)
    n = len(rising)
    # Evenly spaced, and ever closer toward the top, where percentiles are read most finely.
    places = np.append(np.linspace(1, n, _SCORE_LEVELS), np.geomspace(1, n, _SCORE_LEVELS))
    levels = np.unique(rising[n - places.round().astype(int)])
    shares = np.searchsorted(rising, levels, "right") * (100 / n)
    baseline = replace(_with_coverage(study), score_levels=np.array([levels, shares]))
    parts = answers.packed("fit", stored.to_columns(baseline))
    return answers.lists(np.zeros(len(parts), np.int64).searchsorted, parts.take)


FUNCTIONS: dict[str, Callable[[Call], Answer]] = {
    "universe_outliers": outliers,
    **{f.__name__: f for f in (outliers, memberships, clusters, summary, quality, explain, fit)},
}
