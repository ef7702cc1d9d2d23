"""Names and values as SQL text, and what text a spreadsheet would run."""

from collections.abc import Mapping
from typing import Any

from sqlglot import exp

# What a spreadsheet would run as a formula, unless it is just a number.
FORMULA, PLAIN_NUMBER = r"^(\s*[=+\-@]|[\t\r])", r"[-+]?\d[\d.,]*([eE][-+]?\d+)?"


def identifier(name: str) -> str:
    return exp.to_identifier(name, quoted=True).sql("duckdb")


def literal(value: Any) -> str:
    return exp.convert(value).sql("duckdb")


def named(arguments: Mapping[str, Any]) -> str:
    """The arguments that are not None, as those of a macro call."""
    given = ((name, value) for name, value in arguments.items() if value is not None)
    return ", ".join(f"{identifier(name)} := {literal(value)}" for name, value in given)
