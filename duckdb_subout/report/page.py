"""The HTML file: plotly.js, the page's own script and style, and the findings as JSON."""

import html
import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from ..extras import require
from ..options import OPTIONS
from . import figures
from .figures import clipped
from .findings import Findings, Outlier
from .neighbourhoods import SAMPLE, Neighbourhoods

_COORDINATES = 200_000  # of sampled rows in the whole file, which bounds its size
_TABLE_ROWS, _EXPLAINED = 100, 8
_PER_RUN = ("eps", "min_pts", "min_size", "search")


def _cell(value: Any) -> str:
    if isinstance(value, list):
        value = ", ".join(value)
    text = f"{value:,}" if type(value) is int else "NULL" if value is None else str(value)
    return clipped(text.lower() if isinstance(value, bool) else text, 300)


def _table(head: list[str], rows: list[list], most: int = _TABLE_ROWS) -> dict:
    cells = [[_cell(value) for value in row] for row in rows[:most]]
    return {"head": head, "rows": cells, "more": max(0, len(rows) - most)}


def _facts(found: Findings) -> list[tuple[str, str]]:
    clustered = sum(run["coverage"] * run["row_count"] for run in found.runs)
    facts = [
        (f"{len(found.scores):,}", "rows"),
        (f"{len(found.features):,}", "columns used"),
        (f"{len(found.clusters):,}", "clusters"),
        (f"{clustered / len(found.verdicts):.1%}", "of rows in a cluster"),
        (f"{np.sum(found.verdicts == 1):,}", "flagged"),
    ]
    if unjudged := np.isnan(found.verdicts).sum():
        facts.append((f"{unjudged:,}", "not judged"))
    if found.runs[0]["partition_by"]:
        facts.append((f"{len(found.runs):,}", "partitions"))
    return facts


def _tables(found: Findings) -> dict[str, dict]:
    first = found.runs[0]
    head = ["row_count", "rows_sampled", "cluster_count", *_PER_RUN]
    head = ["partition_key", *head] if first["partition_by"] else head
    shared = [o.name for o in OPTIONS if o.name not in _PER_RUN and first[o.name] not in (None, [])]
    treatments = sorted(first["treatments"], key=lambda t: t["name"] in found.features)
    described = ["cluster_id", "size", "description"]
    return {
        "runs": _table(head, [[run[name] for name in head] for run in found.runs]),
        "options": _table(["option", "value"], [[name, first[name]] for name in shared]),
        "columns": _table(
            ["column", "treatment", "why"],
            [[t["name"], t["treatment"], t["why"]] for t in treatments],
        ),
        "clusters": _table(described, [[c[name] for name in described] for c in found.clusters]),
    }


def _shortened(figure: dict) -> dict:
    """Later panels repeat the first but for their x values, so page.js fills the rest back in."""
    own = ("name", "x", "xaxis", "showlegend")
    data = [t if t["xaxis"] == "x" else {key: t[key] for key in own} for t in figure["data"]]
    return figure | {"data": data}


def _outlier(outlier: Outlier, views: Neighbourhoods) -> dict:
    explanation = [
        [entry["feature"], entry["value"], entry["expected"], f"{entry['contribution'] or 0:.0%}"]
        for entry in outlier.explanation
    ]
    others = (f"{name}: {clipped(_cell(value), 80)}" for name, value in outlier.others.items())
    return {
        "rank": outlier.rank,
        "label": _cell(outlier.label),
        "score": outlier.score,
        "subspace": _cell(outlier.subspace),
        "reason": clipped(outlier.reason, 1000),
        "others": " · ".join(others),
        "explanation": _table(
            ["column", "value", "expected", "contribution"], explanation, _EXPLAINED
        ),
        "figure": _shortened(figures.neighbourhood(views.of(outlier))),
    }


def _content(found: Findings) -> dict:
    axes = sum(max(2, len(outlier.subspace)) for outlier in found.outliers)
    views = Neighbourhoods(found, min(SAMPLE, _COORDINATES // axes))
    cut = len(found.clusters) > figures.MAP_CLUSTERS or len(found.features) > figures.MAP_COLUMNS
    limits = f"At most {figures.MAP_CLUSTERS} clusters and {figures.MAP_COLUMNS} columns are drawn."
    return {
        "facts": _facts(found),
        "tables": _tables(found),
        "map": figures.cluster_map(found),
        "mapLimits": limits if cut else "",
        "scores": figures.score_distribution(found),
        "outliers": [_outlier(outlier, views) for outlier in found.outliers],
    }


def render(found: Findings, title: str) -> str:
    def asset(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    content = json.dumps(
        _content(found), separators=(",", ":"), allow_nan=False, ensure_ascii=False
    )
    return Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("page.css"),
        content=content.replace("<", "\\u003c"),  # so that no text can end the script element
        plotly=require("plotly.offline", "report").get_plotlyjs(),
        script=asset("page.js"),
    )
