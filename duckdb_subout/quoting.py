"""Names and values as SQL text."""

from collections.abc import Mapping
from typing import Any

from sqlglot import exp


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def literal(value: Any) -> str:
    return exp.convert(value).sql("duckdb")


def named(arguments: Mapping[str, Any]) -> str:
    """The arguments that are not None, as those of a macro call."""
    given = ((name, value) for name, value in arguments.items() if value is not None)
    return ", ".join(f"{identifier(name)} := {literal(value)}" for name, value in given)
