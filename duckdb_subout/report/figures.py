"""The plots, as plotly's dictionaries. The page and the notebook figures both come from here."""

import html
import textwrap
from collections import Counter
from typing import Any

import numpy as np

from ..features.columns import CATEGORY
from ..features.feature import Feature
from .axes import Axis, Placed, jitter
from .findings import Findings, Outlier
from .neighbourhoods import MARKED, View

Figure = dict[str, Any]
MAP_CLUSTERS, MAP_COLUMNS = 30, 80
_LABELLED_COLUMNS = 8  # beyond this, cells are too narrow for their text
_RED, _BLUE, _GREY, _INK, _GRID = "#d1341f", "#2166ac", "#b4bcc6", "#1f2933", "#e8ebef"
_LINES = {"gridcolor": _GRID, "zeroline": False, "automargin": True}


def clipped(text: str, most: int) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    tail = most // 3
    return text if len(text) <= most else text[: most - tail - 1] + "…" + text[-tail:]


def _text(text: str, most: int = 40) -> str:
    """Users' text for plotly, which would read tags as markup and dollars as formulas."""
    return html.escape(clipped(text, most), quote=False).replace("$", "&#36;")


def _wrapped(text: str, width: int, most: int) -> str:
    return "<br>".join(_text(line, width) for line in textwrap.wrap(clipped(text, most), width))


def _figure(data: list[dict], height: int, **layout: Any) -> Figure:
    style = {
        "height": height,
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 50, "r": 10, "t": 30, "b": 45},
        "plot_bgcolor": "white",
        "hovermode": "closest",
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    return {"data": data, "layout": style | layout}


def _message(text: str) -> Figure:
    note = {"text": text, "showarrow": False, "xref": "paper", "yref": "paper", "x": 0.5, "y": 0.5}
    return _figure([], 140, annotations=[note], xaxis={"visible": False}, yaxis={"visible": False})


def _ticks(ticks: dict[float, str], most: int = 24) -> dict:
    return {"tickvals": list(ticks), "ticktext": [_text(text, most) for text in ticks.values()]}


def score_distribution(found: Findings) -> Figure:
    edges = np.histogram_bin_edges(found.scores[~np.isnan(found.scores)], 60)
    kinds = (
        ("not flagged", found.verdicts == 0, _BLUE),
        ("outlier", found.verdicts == 1, _RED),
        ("not judged", np.isnan(found.verdicts), _GREY),
    )
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
            "y": np.histogram(found.scores[rows], edges)[0].tolist(),
            "marker": {"color": colour, "opacity": 0.65},
            "hovertemplate": "%{y:,} rows near %{x:.2f}",
        }
        for name, rows, colour in kinds
        if rows.any()
    ]
    x = _LINES | {"title": {"text": "outlier_score"}}
    y = _LINES | {"title": {"text": "rows (log scale)"}, "type": "log", "dtick": 1}
    return _figure(bars, 280, xaxis=x, yaxis=y, barmode="overlay", bargap=0.05, showlegend=True)


def _side(feature: Feature, bound: dict) -> str:
    if feature.kind == CATEGORY:
        return bound["category"] or ""
    ends = [feature.text(bound[end]) for end in ("low", "high") if bound[end] is not None]
    return " to ".join(dict.fromkeys(ends))


def _level(values: np.ndarray, bound: dict) -> float:
    """The percentile of the middle of a cluster's range among a column's values."""
    if bound["low"] is None or bound["high"] is None:
        return 50
    middle = (values < bound["low"]).sum() + (values <= bound["high"]).sum()
    return round(50 * float(middle) / max(1, int((values == values).sum())))


def cluster_map(found: Findings) -> Figure:
    clusters = found.clusters[:MAP_CLUSTERS]
    if not clusters:
        return _message("No cluster was found.")
    uses = Counter(name for cluster in clusters for name in cluster["subspace"])
    kept = sorted(found.features, key=lambda name: -uses[name])[:MAP_COLUMNS]
    names = [name for name in found.features if name in kept]
    levels, sides, notes = (
        np.full((len(clusters), len(names)), blank, object) for blank in (None, "", "")
    )
    for line, cluster in enumerate(clusters):
        for bound in cluster["bounds"]:
            if (name := bound["feature"]) in names:
                cell, side = (line, names.index(name)), _side(found.features[name], bound)
                levels[cell], sides[cell] = _level(found.values[name], bound), _text(side, 24)
                notes[cell] = f"cluster {cluster['cluster_id']}<br>{_text(name)}: {_text(side, 60)}"
    cells = {
        "type": "heatmap",
        "z": levels.tolist(),
        "text": sides.tolist(),
        "texttemplate": "%{text}" if len(names) <= _LABELLED_COLUMNS else "",
        "textfont": {"size": 11, "color": _INK},
        "hovertext": notes.tolist(),
        "hoverinfo": "text",
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "#7fb2dd"], [0.5, "#d9d6cf"], [1, "#f2a35e"]],
        "colorbar": {"thickness": 8, "outlinewidth": 0} | _ticks({5: "low", 95: "high"}),
    }
    rows = [f"{cluster['cluster_id']}: {cluster['size']:,} rows" for cluster in clusters]
    bare = _LINES | {"showgrid": False, "ticks": ""}
    x = bare | _ticks(dict(enumerate(names))) | {"side": "top"}
    y = bare | _ticks(dict(enumerate(rows))) | {"autorange": "reversed"}
    return _figure([cells], max(280, 110 + 24 * len(clusters)), xaxis=x, yaxis=y)


def _axis(axis: Axis, placed: Placed, letters: int) -> dict:
    text = _wrapped(axis.feature.name + " (log scale)" * axis.is_log, letters, 3 * letters)
    title = {"text": text, "font": {"size": 12}, "standoff": 8}
    layout = _LINES | {"title": title, "type": "log" if axis.is_log else "linear"}
    if axis.is_log:  # plotly's own labels between the powers of ten are bare digits
        layout["tickformat"] = ",~g"
    return layout | (_ticks(placed.ticks) if placed.ticks else {})


def _layers(view: View) -> list[tuple[slice, dict]]:
    """Which points each trace draws and how, from the back to the front."""
    noted, total = len(view.notes), len(view.placed[0].positions)
    notes = ["<br>".join(_text(line, 60) for line in lines) for lines in view.notes]
    others = "other rows" if total - 1 == view.population else "sample of other rows"
    ring = {"color": "white", "width": 1.5}
    styles = (
        (slice(noted, None), others, {"color": _GREY, "size": 4, "opacity": 0.6}),
        (slice(MARKED, noted), "nearest rows", {"color": _BLUE, "size": 6, "opacity": 0.8}),
        (slice(1, MARKED), "expected", {"color": _INK, "size": 11, "symbol": "diamond-open"}),
        (slice(0, 1), "this row", {"color": _RED, "size": 13, "line": ring}),
    )
    return [
        (
            points,
            {"type": "scatter", "mode": "markers", "name": name, "legendgroup": name}
            | {"marker": marker, "hovertext": notes[points]}
            | {"hoverinfo": "text" if notes[points] else "skip"},
        )
        for points, name, marker in styles
    ]


def neighbourhood(view: View) -> Figure:
    """The feature that contributes most against each other one, or alone along a strip."""
    if not view.axes:
        return _message("There is nothing to draw for this row.")
    pairs = zip(view.axes, view.placed, strict=True)
    letters = min(40, 90 // max(1, len(view.axes) - 1))  # that fit under a panel
    up, *across = [(_axis(axis, placed, letters), placed.positions) for axis, placed in pairs]
    if not across:
        across, up = [up], ({"visible": False}, jitter(len(up[1]), MARKED).tolist())
    data, layout, width = [], {"yaxis": up[0]}, 1 / len(across)
    for panel, (axis, positions) in enumerate(across):
        suffix = str(panel + 1) if panel else ""
        layout[f"xaxis{suffix}"] = axis | {"domain": [panel * width, (panel + 0.94) * width]}
        data += [
            trace
            | {"x": positions[points], "y": up[1][points], "xaxis": f"x{suffix}"}
            | {"showlegend": not panel}
            for points, trace in _layers(view)
        ]
    return _figure(data, 360, **layout)


def with_reason(figure: Figure, outlier: Outlier) -> Figure:
    """The figure under a title, for where no page around it gives the reason."""
    heading = f"{outlier.rank or '-'}. {_text(outlier.label, 80)}"
    text = f"<b>{heading}</b><br>{_wrapped(outlier.reason, 90, 500)}"
    layout, room = figure["layout"], 40 + 18 * text.count("<br>")
    title = {"text": text, "font": {"size": 13}, "x": 0.01, "y": 0.95, "yanchor": "top"}
    margin = layout["margin"] | {"t": layout["margin"]["t"] + room}
    layout = layout | {"title": title, "margin": margin, "height": layout["height"] + room}
    return figure | {"layout": layout}
