"""The HTML file: plotly.js, the page's own scripts and style, and its content as JSON."""

import html
import json
from importlib.resources import files
from string import Template

from ..extras import require
from .content import content
from .results import Results

_SCRIPTS = "parts.js", "queue.js", "page.js"


def render(found: Results, title: str) -> str:
    def asset(name: str) -> str:
        return files(__package__).joinpath(name).read_text("utf-8")

    data = json.dumps(content(found), separators=(",", ":"), allow_nan=False, ensure_ascii=False)
    return Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("page.css"),
        content=data.replace("<", "\\u003c"),  # so that no text can end the script element
        plotly=require("plotly.offline", "report").get_plotlyjs(),
        script="\n".join(map(asset, _SCRIPTS)),
    )
