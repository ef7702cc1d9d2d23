"""What each SQL function computes. `FUNCTIONS[name](call)` gives its answer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..clustering.clusters import by_row
from ..clustering.quality import quality as quality_of
from ..clustering.search import search_for
from ..drift.baseline import Baseline
from ..drift.load import Load
from ..errors import SuboutError
from ..explanation import boxes
from ..features import keys
from ..features.columns import CATEGORY, columns_of, whole
from ..features.selection import searched
from ..findings.choice import find
from ..findings.inquiry import Inquiry
from ..pipeline.entities import rank_entities
from ..pipeline.model import Model
from ..pipeline.partitions import NO_PEERS
from ..quoting import named
from ..runtime import tasks
from ..storage import table as stored
from . import answers, results
from .answers import Answer, name_lists
from .calls import Call
from .schemas import HISTORY_UNTIL

_MAX_EXPLAINED = 5_000_000


def outliers(call: Call) -> Answer:
    return results.ranked(call.function, call.run(ranked=True).evidence())


def entities(call: Call) -> Answer:
    source = call.source
    if "model" in call.tables:
        scorer = call.scorer()
        for name in ("time", "partition_by"):  # the macro must know the columns that come back
            if (fitted := scorer.model.options[name]) and not source.options[name]:
                raise SuboutError(f"beside this model, pass {named({name: fitted})}")
        evidence = scorer.judge(columns_of(source.table), hindsight=True)[0]
    else:
        evidence = call.run(ranked=True).evidence()
    return results.entities(
        rank_entities(evidence, source.columns(source.id) or source.table.columns)
    )


def score(call: Call) -> results.Scores | Answer:
    """Rows stream past a model, unless it follows them in time."""
    scorer = call.scorer()
    scores = results.Scores(scorer, declared.column_names("id", call.arguments["id"]))
    if "source" in call.tables:
        return scores(columns_of(call.source.table)).take
    if scorer.model.options["time"]:
        raise SuboutError(
            f"a model that follows time needs a source, and its own column {HISTORY_UNTIL}"
        )
    return scores


def drift(call: Call) -> Load:
    """Rows stream into it."""
    exclude = declared.column_names("exclude", call.arguments["ignored"])
    baseline = Baseline.of(stored.from_table(call.tables["model"]), exclude)
    return Load(baseline, declared.parse(call.arguments))


def memberships(call: Call) -> Answer:
    run = call.run(ranked=False)
    model, found, ids = run.model, [], []
    for group, fitted in enumerate(model.groups):
        own = run.clusters(group, with_cores=True)
        found += [own[c] for c in fitted.clusters.territories.priority]
        ids += [model.first_cluster[group] + c for c in fitted.clusters.territories.priority]
    starts, codes = by_row(found, run.values.shape[1])
    primary, numbers, names = (
        np.zeros(len(codes) + 1, bool),
        np.array(ids, np.int64),
        results.feature_names(model),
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
    run = call.run(ranked=False)
    model, owners, entries = run.model, [], []
    by = {name: whole(call.source.table[name]) for name in model.options["partition_by"]}
    for group in range(len(model.groups)):
        rows = run.groups[group].rows
        partition = {name: keys.spellings(column.take(rows)) for name, column in by.items()}
        values = run.groups[group].of(run.values)
        found = zip(run.clusters(group), model.groups[group].clusters.regions, strict=True)
        for number, (cluster, region) in enumerate(found, model.first_cluster[group]):
            tasks.checkpoint()
            sides, description = run.describe(group, cluster)
            selected = np.logical_and.reduce([side.selects(values[j]) for j, side in sides.items()])
            owners.append(run.examples[group])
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
    return answers.records("clusters", owners, entries)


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


def _summary(model: Model, group: int) -> dict[str, Any]:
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


def summary(call: Call) -> Answer:
    if "model" in call.tables:
        if "source" in call.tables or call.arguments["partition_by"]:
            raise SuboutError(
                "summary of a model takes no source and no options: summary(model := 'm')"
            )
        model = stored.from_table(call.tables["model"])
        owners = [0] * len(model.groups)
    else:
        options = call.source.options
        search = search_for(options["search"], options["eps"], options["min_pts"])
        if search == "guided" and options["threshold"] is None:  # only that takes the scores
            model = (run := call.run(ranked=True)).evidence().model
        else:
            model = (run := call.run(ranked=False)).model.with_threshold(np.empty(0))
        model = run.summarised(model)
        owners = run.examples
    return answers.records("summary", owners, [_summary(model, g) for g in range(len(owners))])


def quality(call: Call) -> Answer:
    run = call.run(ranked=False)
    classes = keys.group([call.source.table[call.label]]).as_categories()
    missing = np.array([key == (None,) for key in classes.keys])
    labels, entries = np.where(missing[classes.codes], -1, classes.codes), []
    for group, own in enumerate(run.groups):
        found = run.clusters(group)
        purity = quality_of([labels[cluster.rows] for cluster in found], own.of(labels))
        entries.append(
            {"quality": purity, "coverage": run.coverage(group), "cluster_count": len(found)}
        )
    return answers.records("quality", run.examples, entries)


def explain(call: Call) -> Answer:
    top, wanted = declared.checked(declared.TOP, call.arguments["top"]), call.arguments["keys"]
    table, rows = call.source.table, None
    if wanted is not None:
        rows = keys.find(columns_of(table), call.source.id, wanted)
    evidence, inspection = call.examined()
    rank, scored = evidence.ranks(), evidence.verdicts.is_scored
    rows = np.flatnonzero(scored & (rank <= top)) if rows is None else rows
    if len(rows) * len(evidence.sheet.values) > _MAX_EXPLAINED:
        raise SuboutError(
            f"that explains {len(rows):,} rows (ties share a rank) in all features,"
            f" and the limit is {_MAX_EXPLAINED:,} values; lower top, or pass fewer keys"
        )
    owners, entries = [], []
    explanations = evidence.explanations(rows, inspection.expected(rows))
    for row, own in zip(rows.tolist(), explanations, strict=True):
        owners += [row] * len(own)
        entries += [
            entry | {"outlier_rank": int(rank[row]) if scored[row] else None} for entry in own
        ]
    return answers.records("explain", owners, entries)


def cells(call: Call) -> Answer:
    top, source = declared.checked(declared.TOP_CELLS, call.arguments["top"]), call.source
    key = source.columns(source.id + source.options["partition_by"])
    inspection = call.inspection()
    rows, entries = inspection.top(inspection.judge(), top, key)
    return answers.records("cells", rows.tolist(), entries)


def findings(call: Call) -> Answer:
    top = declared.checked(declared.TOP_FINDINGS, call.arguments["top"])
    evidence, inspection = call.examined(hindsight=True)
    entries = find(Inquiry(call.source, evidence, inspection, inspection.judge()), top)
    return answers.records("findings", [0] * len(entries), entries)


def fit(call: Call) -> Answer:
    model = call.run(ranked=True, to_store=True).to_store()
    columns, until = stored.to_columns(model), model.history and model.history.until
    last = pa.scalar(until and round(until * 1e6), pa.timestamp("us"))
    parts = answers.packed("fit", columns | {HISTORY_UNTIL: pa.repeat(last, len(columns["part"]))})
    return answers.lists(np.zeros(len(parts), np.int64).searchsorted, parts.take)


_NAMED = (
    outliers,
    entities,
    cells,
    memberships,
    clusters,
    summary,
    quality,
    explain,
    fit,
    score,
    drift,
    findings,
)
FUNCTIONS: dict[str, Callable[[Call], Any]] = {f.__name__: f for f in _NAMED}
FUNCTIONS["universe_outliers"] = outliers
