"""What each SQL function computes. `FUNCTIONS[name](call)` gives its answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..clustering.clusters import Settings, by_row
from ..clustering.quality import quality as quality_of
from ..clustering.search import search_for
from ..drift.baseline import Baseline
from ..drift.load import Load
from ..errors import SuboutError
from ..features import keys
from ..findings.choice import find
from ..findings.inquiry import Inquiry
from ..pipeline.entities import rank_entities
from ..quoting import named
from ..storage import table as stored
from . import answers, descriptions, results
from .answers import Answer, name_lists
from .calls import Call
from .schemas import HISTORY_UNTIL
from .streams import Stream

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
        evidence = scorer.judge(source.by_name, hindsight=True)[0]
    else:
        evidence = call.run(ranked=True).evidence()
    return results.entities(rank_entities(evidence, source.identifying))


def score(call: Call) -> Stream | Answer:
    """Rows stream past a model, unless it follows them in time."""
    scorer = call.scorer()
    scores = results.Scores(scorer, declared.column_names("id", call.arguments["id"]))
    if call.has_source:
        return answers.one_each(partial(answers.taken, scores(call.source.by_name)))
    if scorer.model.options["time"]:
        raise SuboutError(
            f"a model that follows time needs a source, and its own column {HISTORY_UNTIL}"
        )
    return Stream(scores)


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
    groups, entries = descriptions.clusters(run)
    return answers.records("clusters", [run.examples[group] for group in groups], entries)


def summary(call: Call) -> Answer:
    if "model" in call.tables:
        if call.has_source or call.arguments["partition_by"]:
            raise SuboutError(
                "summary of a model takes no source and no options: summary(model := 'm')"
            )
        model = stored.from_table(call.tables["model"])
        owners = [0] * len(model.groups)
    else:
        options = call.source.options
        search = search_for(Settings.of(options))
        if search == "guided" and options["threshold"] is None:  # only that takes the scores
            model = (run := call.run(ranked=True)).evidence().model
        else:
            model = (run := call.run(ranked=False)).model.with_threshold(np.empty(0))
        model = run.summarised(model)
        owners = run.examples
    return answers.records(
        "summary", owners, [descriptions.summary(model, g) for g in range(len(owners))]
    )


def quality(call: Call) -> Answer:
    run = call.run(ranked=False)
    classes = keys.group([call.source.by_name[call.label]]).as_categories()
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
    rows = None
    if wanted is not None:
        rows = keys.find(call.source.by_name, call.source.id, wanted)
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
    rows, entries = inspection.top(inspection.judged, top, key)
    return answers.records("cells", rows.tolist(), entries)


def findings(call: Call) -> Answer:
    top = declared.checked(declared.TOP_FINDINGS, call.arguments["top"])
    evidence, inspection = call.examined(in_full=True)
    found = find(Inquiry(call.source, evidence, inspection, inspection.judged), top)
    return answers.records("findings", [0] * len(found), [own.entry for own in found])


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
