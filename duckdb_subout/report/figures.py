"""The plots, as plotly's dictionaries. The page and the notebook figures both come from here."""

import html
import textwrap
from collections import Counter
from typing import Any

import numpy as np

from ..features.columns import CATEGORY
from ..features.feature import Feature
from .axes import Axis, Placed, jitter
from .neighbourhoods import MARKED, View
from .results import Results
from .timelines import Timeline

Figure = dict[str, Any]
MAP_CLUSTERS, MAP_COLUMNS = 30, 80
_LABELLED_COLUMNS = 20  # beyond this, cells have no text
_PROBES = 4096  # rows that show where a range lies in its column
_LETTER = 7  # pixels
_RED, _BLUE, _GREY, _INK, _GRID = "#d1341f", "#2166ac", "#b4bcc6", "#1f2933", "#e8ebef"
_NUMBERS = ",.12~g"  # as the lists write them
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


def _ticks(ticks: dict[float, str], most: int = 26) -> dict:
    """Labels that become the same when they are cut get a number."""
    texts, seen = [], Counter[str]()
    for text in (_text(own, most) for own in ticks.values()):
        seen[text] += 1
        texts.append(text + f" ({seen[text]})" * (seen[text] > 1))
    return {"tickvals": list(ticks), "ticktext": texts, "ticklabeloverflow": "allow"}


def score_distribution(found: Results) -> Figure:
    scores, is_scored = found.inquiry.scores, found.is_scored
    edges = np.histogram_bin_edges(scores[is_scored], 60)
    kinds = (
        ("not flagged", is_scored & ~found.is_flagged, _BLUE),
        ("flagged", found.is_flagged, _RED),
    )
    bars = [
        {
            "type": "bar",
            "name": name,
            "x": ((edges[1:] + edges[:-1]) / 2).tolist(),
            "y": np.histogram(scores[rows], edges)[0].tolist(),
            "marker": {"color": colour, "opacity": 0.65},
            "hovertemplate": "%{y:,} rows near %{x:.2f}",
        }
        for name, rows, colour in kinds
        if rows.any()
    ]
    x = _LINES | {"title": {"text": "score"}, "tickformat": _NUMBERS}
    y = _LINES | {
        "title": {"text": "rows (log scale)"},
        "type": "log",
        "dtick": 1,
        "tickformat": ",",
    }
    return _figure(bars, 280, xaxis=x, yaxis=y, barmode="overlay", bargap=0.05, showlegend=True)


def _side(feature: Feature, bound: dict) -> list[str]:
    """A line for each end."""
    if feature.kind == CATEGORY:
        return [clipped(bound["category"] or "", 24)]
    low, high = (feature.text(bound[end] - feature.origin) for end in ("low", "high"))
    return [low] if low == high else [low, f"to {high}"]


def _level(values: np.ndarray, bound: dict) -> float:
    """The percentile of the middle of a cluster's range among a column's values."""
    if "low" not in bound:
        return 50
    middle = (values < bound["low"]).sum() + (values <= bound["high"]).sum()
    return round(50 * float(middle) / max(1, int((values == values).sum())))


def cluster_map(found: Results) -> Figure:
    """The page gives it at least the width in `meta`, so that no text is cut."""
    clusters = found.clusters[:MAP_CLUSTERS]
    if not clusters:
        return _message("No cluster was found.")
    uses = Counter(name for cluster in clusters for name in cluster["subspace"])
    kept = dict(uses.most_common(MAP_COLUMNS))
    places = {f.name: j for j, f in enumerate(found.features) if f.name in kept}
    names, probes = list(places), found.values[:, :: found.values.shape[1] // _PROBES + 1]
    levels, sides, notes = (
        np.full((len(clusters), len(names)), blank, object) for blank in (None, "", "")
    )
    letters = 2
    for line, cluster in enumerate(clusters):
        for bound in (bound for bound in cluster["bounds"] if bound["feature"] in places):
            name, j = bound["feature"], places[bound["feature"]]
            cell, side = (line, names.index(name)), _side(found.features[j], bound)
            levels[cell] = _level(probes[j] + float(found.features[j].origin), bound)
            notes[cell] = f"{_text(name)}: {_text(' '.join(side), 80)}"
            if len(names) <= _LABELLED_COLUMNS:
                sides[cell], letters = "<br>".join(map(_text, side)), max(letters, *map(len, side))
    cells = {
        "type": "heatmap",
        "z": levels.tolist(),
        "text": sides.tolist(),
        "texttemplate": "%{text}",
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
    rows = [
        f"{own['cluster_id']}: {own['size']:,} rows"
        + f", {own['partition']}" * bool(own["partition"])
        for own in clusters
    ]
    bare = _LINES | {"showgrid": False, "ticks": "", "fixedrange": True}
    x = bare | _ticks(dict(enumerate(names))) | {"side": "top"}
    y = bare | _ticks(dict(enumerate(rows)), 48) | {"autorange": "reversed"}
    width = 130 + _LETTER * (min(max(map(len, rows)), 48) + (letters + 1) * len(names))
    height = 120 + _LETTER * min(max(map(len, names)), 26) // 2 + 36 * len(clusters)
    return _figure([cells], height, xaxis=x, yaxis=y, meta={"width": width})


def _axis(axis: Axis, placed: Placed) -> dict:
    text = _wrapped(axis.feature.name + " (log scale)" * axis.is_log, 32, 90)
    title = {"text": text, "font": {"size": 12}, "standoff": 8}
    layout = _LINES | {"title": title, "type": "log" if axis.is_log else "linear", "showline": True}
    layout |= {"linecolor": _GREY, "tickformat": "d" if axis.feature.is_year else _NUMBERS}
    if axis.feature.kind == CATEGORY:
        layout["range"] = [-0.6, len(placed.ticks) - 0.4]
    return layout | (_ticks(placed.ticks) if placed.ticks else {"nticks": 5})


def _strip(count: int, exact: int) -> tuple[dict, list]:
    """An axis for rows that have no second value to be drawn by."""
    title = {"text": "rows, spread out", "font": {"size": 12}}
    axis = {"title": title, "showticklabels": False, "showgrid": False, "zeroline": False}
    return axis, jitter(count, exact).tolist()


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
        if any(own is not None for own in view.placed[0].positions[points])
    ]


def neighbourhood(view: View) -> Figure:
    """The feature that contributes most against each other one, or alone along a strip."""
    if not view.axes:
        return _message("There is nothing to draw for this row.")
    pairs = zip(view.axes, view.placed, strict=True)
    up, *across = [(_axis(axis, placed), placed.positions) for axis, placed in pairs]
    if not across:
        strip = _strip(len(up[1]), MARKED)
        across, up = ([strip], up) if view.axes[0].feature.kind == CATEGORY else ([up], strip)
    data, layout, width = [], {"yaxis": up[0]}, 1 / len(across)
    for panel, (axis, positions) in enumerate(across):
        suffix, domain = str(panel + 1) if panel else "", [panel * width, (panel + 0.9) * width]
        layout[f"xaxis{suffix}"] = axis | {"domain": domain, "anchor": "y"}
        data += [
            trace
            | {"x": positions[points], "y": up[1][points], "xaxis": f"x{suffix}"}
            | {"showlegend": not panel}
            for points, trace in _layers(view)
        ]
    return _figure(data, 360, **layout)


def timeline(found: Results, line: Timeline, marked: str) -> Figure:
    """An entity's rows in time. The legend calls some of them `marked`."""
    times = [(line.clock.exact_text(own) or "")[:19] for own in line.times.tolist()]
    notes = [_text(label, 60) for label in found.labels(line.rows[: line.marked])]
    if line.measure is None:
        y, heights = _strip(len(times), 0)
    else:
        axis = Axis(found.features[line.measure], found.values[line.measure, line.rows])
        placed = axis.place(axis.values, 0)
        y, heights = _axis(axis, placed), placed.positions
    others = "some of " * (len(times) < line.population) + "the account's other rows"
    layers: tuple[tuple[slice, str, dict, list], ...] = (
        (slice(line.marked, None), others, {"color": "#8894a2", "size": 5}, []),
        (slice(line.marked), marked, {"color": _RED, "size": 8}, notes),
    )
    data = [
        {"type": "scatter", "mode": "markers", "name": name, "marker": marker, "xaxis": "x"}
        | {"x": times[points], "y": heights[points], "hovertext": own, "hoverinfo": "x+y+text"}
        for points, name, marker, own in layers
    ]
    span: dict = {"type": "rect", "x0": times[0], "x1": times[line.marked - 1], "yref": "paper"}
    span |= {"y0": 0, "y1": 1, "fillcolor": _RED, "opacity": 0.12, "line": {"color": _RED}}
    x = _LINES | {"title": {"text": _text(line.clock.name)}, "type": "date"}
    return _figure(data, 320, xaxis=x, yaxis=y, shapes=[span], showlegend=True)


def heading(figure: Figure, label: str, reason: str) -> dict:
    """A layout with a title, for where no page around the figure says whose it is."""
    text = f"<b>{_text(label, 90)}</b><br>{_wrapped(reason, 110, 550)}"
    layout, room = figure["layout"], 40 + 18 * text.count("<br>")
    title = {"text": text, "font": {"size": 13}, "x": 0.01, "y": 0.95, "yanchor": "top"}
    margin = layout["margin"] | {"t": layout["margin"]["t"] + room}
    return {"title": title, "margin": margin, "height": layout["height"] + room}
