"""A run as pictures: plotly figures for notebooks, and one HTML file that works offline."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import SuboutError
from ..extras import require
from . import figures, page
from .findings import gather
from .neighbourhoods import SAMPLE, Neighbourhoods

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from plotly.graph_objects import Figure

__all__ = ["Report", "write_report"]


class Report:
    """The results for `source`, a name visible on `con`, with the options of `subout.outliers`.

    All queries run here, so a report outlives its connection.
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
        self._found = gather(con, source, id, top, catalog, options)

    def cluster_map(self) -> Figure:
        """The largest clusters against the columns of their subspaces."""
        return self._figure(figures.cluster_map(self._found))

    def score_distribution(self) -> Figure:
        """A histogram of `outlier_score` over all rows."""
        return self._figure(figures.score_distribution(self._found))

    def outlier(self, place: int = 1) -> Figure:
        """The row at `place` in the ranking, from 1, among its neighbours in its subspace."""
        listed = self._found.outliers
        if not 1 <= place <= len(listed):
            raise SuboutError(f"place must be from 1 to {len(listed)}, not {place}; see top=")
        view = Neighbourhoods(self._found, SAMPLE).of(listed[place - 1])
        return self._figure(figures.with_reason(figures.neighbourhood(view), listed[place - 1]))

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
