"""Subspace clustering and explained outliers as DuckDB table functions."""

from typing import TYPE_CHECKING, Any

from .errors import SuboutError

if TYPE_CHECKING:
    from .bridge.registration import connect, register

__all__ = ["SuboutError", "connect", "register"]


def __getattr__(name: str) -> Any:
    """Import DuckDB and Arrow on first use, so that `subout --help` does not wait for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .bridge import registration

    return getattr(registration, name)
