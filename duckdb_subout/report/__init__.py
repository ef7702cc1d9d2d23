"""A run as pictures: plotly figures for notebooks, and one HTML file that works offline."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import options as declared
from ..bridge import direct
from ..errors import SuboutError
from ..extras import require
from . import figures, page
from .content import plots_of
from .results import gather

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from plotly.graph_objects import Figure

__all__ = ["Report", "write_report"]


class Report:
    """The results for `source`, a name visible on `con`, with the options of `subout.outliers`.

    The source is mined here, so a report outlives its connection.
    """

    def __init__(
        self,
        con: DuckDBPyConnection,
        source: str,
        id: str | Sequence[str] | None = None,
        *,
        top: int = 100,
        title: str | None = None,
        catalog: str = "subout",
        **options: Any,
    ) -> None:
        self._figure = require("plotly.graph_objects", "report").Figure  # before the long part
        self.title = title or f"Outliers in {source}"
        known, top = (
            [option.name for option in declared.OPTIONS],
            declared.checked(declared.TOP, top),
        )
        for name in sorted(options.keys() - set(known)):
            raise SuboutError(f"there is no option {name!r}. The options are {', '.join(known)}")
        arguments = declared.parse(options) | {"source": source}
        arguments["id"] = list(id) if isinstance(id, tuple) else id
        self._found = direct.run(
            con, catalog, "findings", arguments, lambda call: gather(call, top)
        )

    def cluster_map(self) -> Figure:
        """The largest clusters against the columns of their subspaces."""
        return self._figure(figures.cluster_map(self._found))

    def score_distribution(self) -> Figure:
        """A histogram of `outlier_score` over all rows."""
        return self._figure(figures.score_distribution(self._found))

    def outlier(self, place: int = 1) -> Figure:
        """The row at `place` in the ranking, from 1, among its neighbours in its subspace."""
        listed = self._found.alerts
        if not 1 <= place <= len(listed):
            raise SuboutError(f"place must be from 1 to {len(listed)}, not {place}; see top=")
        alert = listed[place - 1]
        (figure,) = plots_of(self._found, [alert])
        (label,) = self._found.labels(np.array([alert.row]))
        figure["layout"] |= figures.heading(figure, f"{alert.rank or '-'}. {label}", alert.reason)
        return self._figure(figure)

    def write(self, path: str | os.PathLike) -> None:
        """Write the HTML file, replacing any file at `path`."""
        Path(path).write_text(page.render(self._found, self.title), "utf-8")


def write_report(
    con: DuckDBPyConnection,
    source: str,
    path: str | os.PathLike,
    id: str | Sequence[str] | None = None,
    *,
    top: int = 100,
    title: str | None = None,
    **options: Any,
) -> None:
    """Write the report on `source` to `path`. See `Report`."""
    Report(con, source, id, top=top, title=title, **options).write(path)
