"""What the page says, as plain data. Every number in it is already text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..explanation.cells import listed
from ..features import keys
from ..features.feature import places_of
from ..options import OPTIONS
from ..quoting import FORMULA, PLAIN_NUMBER
from . import figures
from .figures import Figure, clipped
from .neighbourhoods import SAMPLE, Neighbourhoods
from .results import FINDINGS, Alert, Results, text_of
from .timelines import Account, accounts, histories

_COORDINATES = 150_000  # of sampled rows in the whole file; these two bound its size
_VALUES = 10_000  # in the tables of all alerts
_TABLE_ROWS, _OTHER_COLUMNS, _EXAMPLES = 1000, 20, 3
_EPISODE_COLUMNS = 6
_PER_RUN = ("eps", "min_pts", "min_size", "search")


def _cell(value: Any, most: int = 300) -> str:
    if isinstance(value, list):
        value = ", ".join(value)
    if isinstance(value, float):
        value = f"{value:,.4g}"
    text = f"{value:,}" if type(value) is int else "" if value is None else str(value)
    return clipped(text.lower() if isinstance(value, bool) else text, most)


def _count(count: int, what: str) -> str:
    return f"{count:,} {what}{'s' * (count != 1)}"


def _line(values: Iterable[Any]) -> str:
    """Of a CSV file. Text that a spreadsheet would run gets a leading apostrophe."""
    texts = ("" if value is None else str(value) for value in values)
    safe = (
        "'" * bool(re.match(FORMULA, t) and not re.fullmatch(PLAIN_NUMBER, t)) + t for t in texts
    )
    csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(safe)
    return line.getvalue()


def _table(head: list[str], rows: Sequence[Sequence], total: int = 0, rest: str = "") -> dict:
    """`rest` says where the rows that do not fit the file are."""
    cells = [[_cell(value) for value in row] for row in rows[:_TABLE_ROWS]]
    left = max(total, len(rows)) - len(cells)
    return {"head": head, "rows": cells, "rest": f"{left:,} more: {rest}." if left else ""}


def _summary(found: Results) -> dict:
    rows, flagged = len(found.is_scored), int(found.is_flagged.sum())
    faults = sum(own.entry["kind"] != "segment" for own in found.findings)
    counts = [
        (faults, "finding"),
        (len(found.findings) - faults, "segment"),
        (flagged, "flagged row"),
        (int(found.inquiry.judged.is_suspect.sum()), "suspect cell"),
    ]
    if ranking := found.inquiry.entities:
        counts.append((int(np.sum(ranking.is_outlier & ranking.is_scored)), "flagged account"))
    is_wrong = any(count for count, what in counts if what != "segment")
    unjudged, words = rows - int(found.is_scored.sum()), [_count(*own) for own in counts if own[0]]
    size = f"{_count(rows, 'row')} and {_count(sum(not f.part for f in found.features), 'column')}"
    if is_wrong:
        text = f"{listed(words)} in {size}."
        text += " There may be more findings." * (len(found.findings) == FINDINGS)
    elif unjudged < rows:
        text = f"Nothing looks wrong in {size}: no row is flagged and no cell is suspect."
    else:
        text = f"Nothing can be said: {found.alerts[0].reason}."
    text += f" {_count(unjudged, 'row')} could not be judged." * bool(unjudged)
    return {"text": text, "mood": "wrong" if is_wrong else "unsure" if unjudged else "sound"}


def _findings(found: Results) -> dict:
    items, names = [], ["finding_id", "kind", "description", "predicate", "row_count"]
    for entry, rows in found.findings:
        examples = found.labels(
            rows[np.argsort(-found.inquiry.scores[rows], kind="stable")[:_EXAMPLES]]
        )
        items.append(
            {name: entry[name] for name in names}
            | {
                "examples": "; ".join(_cell(own, 80) for own in examples)
                + "; …" * (len(rows) > _EXAMPLES)
            }
            | {"csv": _line(entry[name] for name in names)}
        )
    return {"items": items, "csv": _line(names)}


def _shortened(figure: Figure) -> Figure:
    """Later panels repeat the first but for their x values, so the page fills the rest back in."""
    own = ("name", "x", "xaxis", "showlegend")
    data = [t if t["xaxis"] == "x" else {key: t[key] for key in own} for t in figure["data"]]
    return figure | {"data": data}


def _item(
    label: str, key: Sequence, own: Alert | Account, figure: Figure | None, whose: str = ""
) -> dict:
    """What alerts and accounts have in common."""
    flagged = own.rank and str(own.is_flagged).lower()
    return {
        "id": label,
        "key": key[0] or "",
        "label": _cell(label + whose),
        "rank": _cell(own.rank) or "-",
        "score": "not judged" if own.score is None else f"{own.score:,.2f}",
        "isFlagged": own.is_flagged,
        "reason": clipped(own.reason, 1000),
        "figure": figure and _shortened(figure),
        "heading": figure and figures.heading(figure, label + whose, own.reason),
        "csv": _line([*key, own.rank, own.score and round(own.score, 4), flagged, own.reason]),
    }


def _clock(found: Results) -> list[int]:
    """The place of the `time` column, if it is a feature."""
    time = found.inquiry.source.options["time"]
    return [j for j, feature in enumerate(found.features) if feature.name == time]


def _values(found: Results, alert: Alert, others: list[list], most: int) -> dict:
    """The row's columns, those of its subspace and those with an expected value first."""
    first = {*alert.subspace, *alert.expected, *_clock(found)}
    order = sorted(
        range(len(found.features)), key=lambda j: (j not in first, -alert.contributions[j])
    )
    rows = []
    for j in [j for j in order if j in first or not found.features[j].part][:most]:
        feature, share = found.features[j], alert.contributions[j]
        (value,) = found.shown(j, np.array([alert.row]))
        expected = text_of(feature, alert.expected.get(j, np.nan))
        rows.append([feature.name, value, expected, f"{share:.0%}" if share >= 0.005 else ""])
    total = sum(not own.part for own in found.features) + len(others)
    head = ["column", "value", "expected", "part in the score"]
    return _table(head, rows + others, total, "see subout.explain")


def plots_of(found: Results, alerts: list[Alert]) -> list[Figure]:
    """A row that its entity's history speaks against is drawn among that entity's rows."""
    axes = sum(max(2, len(alert.subspace)) for alert in alerts)
    views = Neighbourhoods(found, min(SAMPLE, _COORDINATES // axes))
    told, plots = histories(found, np.array([alert.row for alert in alerts])), []
    for alert in alerts:
        peers, line = told.get(alert.row, (None, None))
        if line:
            plots.append(figures.timeline(found, line, "this row"))
        else:
            plots.append(figures.neighbourhood(views.of(alert, peers)))
    return plots


def _alerts(found: Results) -> dict:
    rows = np.array([alert.row for alert in found.alerts])
    plots, owners = plots_of(found, found.alerts), found.inquiry.source.options["entity"]
    whose = [keys.shown(owners, own) for own in found.spelt(owners, rows)]
    used = {f.column for f in found.features if not f.part} | {*found.inquiry.source.id}
    names = [name for name in found.inquiry.source.by_name if name not in used]
    names, items = names[:_OTHER_COLUMNS], []
    members = [np.isin(rows, own.rows) for own in found.findings]
    parts = found.alerts, found.labels(rows), found.keys(rows), found.spelt(names, rows)
    for k, (alert, label, key, spelt) in enumerate(zip(*parts, strict=True)):
        others = [
            [name, _cell(value, 80), "", ""] for name, value in zip(names, spelt, strict=True)
        ]
        items.append(
            _item(label, key, alert, plots[k], f", {whose[k]}" * bool(whose[k]))
            | {"columns": [found.features[j].name for j in alert.subspace]}
            | {"findings": [number for number, flags in enumerate(members, 1) if flags[k]]}
            | {"table": _values(found, alert, others, max(_VALUES // len(rows), 8))}
        )
    flagged, notes = int(found.is_flagged.sum()), []
    if flagged > (shown := sum(alert.is_flagged for alert in found.alerts)):
        notes.append(f"{shown:,} of the {flagged:,} flagged rows are listed; --top lists more.")
    if not found.inquiry.source.id:
        notes.append(
            "Rows are numbered from 1 in the order of the source, without its header and empty"
            " rows. With --id they go by their key."
        )
    head = [*found.key_names, "outlier_rank", "outlier_score", "is_outlier", "reason"]
    columns = [feature.name for feature in found.features]
    return {"items": items, "csv": _line(head), "note": " ".join(notes), "columns": columns}


def _episode(found: Results, rows: np.ndarray, most: int) -> dict:
    """With the time first, then the columns that it stands out in, then the source's others."""
    named = [j for j in found.inquiry.named(rows) if not found.features[j].part]
    places = places_of(found.features)
    names = [found.features[j].name for j in _clock(found) + named]
    names += found.inquiry.source.by_name
    names = [n for n in dict.fromkeys(names) if n not in found.key_names + found.entity_names]
    some, columns = rows[:most], dict[str, list]()
    for name in names[: 3 * _EPISODE_COLUMNS]:
        own = (
            found.shown(places[name], some)
            if name in places
            else [v for (v,) in found.spelt([name], some)]
        )
        if any(own) and len(columns) < _EPISODE_COLUMNS:
            columns[name] = own
    lines = list(zip(found.labels(some), *columns.values(), strict=True))
    return _table(["row", *columns], lines, len(rows), "see keys in subout.entities")


def _accounts(found: Results) -> dict | None:
    items, top = [], accounts(found)
    for own in top:
        figure = own.timeline and figures.timeline(found, own.timeline, "the episode")
        table = _episode(found, own.episode, _VALUES // _EPISODE_COLUMNS // len(top) + 10)
        items.append(_item(own.label, own.key, own, figure) | {"table": table, "columns": []})
    head = [*found.entity_names, "outlier_rank", "outlier_score", "is_outlier", "reason"]
    return {"items": items, "csv": _line(head), "note": "", "columns": []} if top else None


def _cells(found: Results) -> dict:
    rows, names = np.array([row for row, _ in found.cells], int), ["value", "expected", "reason"]
    places, lines = places_of(found.features), []
    exported: list[list] = [[*found.key_names, "feature", *names]]
    for (row, cell), label, key in zip(
        found.cells, found.labels(rows), found.keys(rows), strict=True
    ):
        value, expected, reason = map(cell.get, names)
        exported.append([*key, cell["feature"], value, expected, reason])
        if (j := places.get(cell["feature"])) is not None:
            (value,), number = found.shown(j, np.array([row])), cell.get("expected_number")
            if number is not None and not found.features[j].origin:
                expected = text_of(found.features[j], number)
        lines.append([label, cell["feature"], value, expected, reason])
    total = int(found.inquiry.judged.is_suspect.sum())
    table = _table(["row", "column", *names], lines, total, "--top or subout.cells lists them")
    return table | {"csv": "".join(map(_line, exported))}


def _tables(found: Results) -> dict[str, dict]:
    first, used = found.runs[0], {feature.name for feature in found.features}
    head = ["row_count", "rows_sampled", "cluster_count", *_PER_RUN]
    described = ["cluster_id", "size", "description"]
    if first["partition_by"]:
        head, described = ["partition_key", *head], ["partition", *described]
    shared = [o.name for o in OPTIONS if o.name not in _PER_RUN and first[o.name] not in (None, [])]
    treatments = sorted(first["treatments"], key=lambda t: t["name"] in used)
    clusters = [[own[name] for name in described] for own in found.clusters]
    columns = [[t["name"], t["treatment"], t["why"]] for t in treatments]
    runs, rest = [[run[name] for name in head] for run in found.runs], "see subout.summary"
    return {
        "runs": _table(head, runs, rest=rest),
        "options": _table(["option", "value"], [[name, first[name]] for name in shared]),
        "columns": _table(["column", "treatment", "why"], columns, rest=rest),
        "clusters": _table(described, clusters, rest="see subout.clusters"),
    }


def content(found: Results) -> dict:
    columns = {name for own in found.clusters for name in own["subspace"]}
    cut = len(found.clusters) > figures.MAP_CLUSTERS or len(columns) > figures.MAP_COLUMNS
    limits = f"At most {figures.MAP_CLUSTERS} clusters and {figures.MAP_COLUMNS} columns are drawn."
    return {
        "summary": _summary(found),
        "findings": _findings(found),
        "accounts": _accounts(found),
        "alerts": _alerts(found),
        "cells": _cells(found),
        "tables": _tables(found),
        "map": figures.cluster_map(found),
        "mapLimits": limits if cut else "",
        "scores": figures.score_distribution(found),
    }
