"""Dask distributed: the work of a query on a cluster, and a model applied to many files."""

from .cluster import use_dask
from .files import drift_files, score_files

__all__ = ["drift_files", "score_files", "use_dask"]
