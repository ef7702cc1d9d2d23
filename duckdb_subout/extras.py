"""Importing what an optional extra installs."""

import importlib
from types import ModuleType

from .errors import SuboutError


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SuboutError(
            f"{module} is not installed. In a clone of duckdb_subout, run: pip install '.[{extra}]'"
        ) from error
