"""`subout report`."""

from pathlib import Path

from ..options import OPTIONS, TOP
from ..report import write_report
from . import sources, writing
from .flags import Values
from .messages import note


def run(values: Values) -> None:
    path = values["output"] or f"{sources.name_of(values)}.html"
    writing.require_free_file(path, values["overwrite"])
    title = values["title"] or values["table"] or Path(values["file"]).name
    options = {o.name: values[o.name] for o in (TOP, *OPTIONS) if values[o.name] is not None}
    with sources.connect_to(values) as con, writing.replacing(path) as scratch:
        source = sources.load_source(con, values)
        write_report(con, source, scratch, values["id"], title=title, **options)
    note(f"wrote {path}")
