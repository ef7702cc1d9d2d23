"""Dask distributed: the work of a query on a cluster, and a model applied to many files."""

from .cells import cells_files
from .cluster import use_dask
from .drift import drift_files
from .scores import score_files

__all__ = ["cells_files", "drift_files", "score_files", "use_dask"]
