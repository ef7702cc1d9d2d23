"""Asking what all the values of a text column look like."""

from __future__ import annotations

from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..features.text_numbers import BLANKS
from ..quoting import identifier, literal
from .database import scalar


class TextColumn(NamedTuple):
    con: DuckDBPyConnection
    table: str
    name: str

    @property
    def value(self) -> str:
        """SQL for the value, or NULL where a marker such as NA stands."""
        name = identifier(self.name)
        return f"CASE WHEN lower({name}) NOT IN ({', '.join(map(literal, BLANKS))}) THEN {name} END"

    def example(self, condition: str = "true") -> str | None:
        """The first value `v` that meets a condition."""
        values = f"SELECT {self.value} AS v FROM {self.table}"
        return scalar(self.con, f"FROM ({values}) WHERE v IS NOT NULL AND ({condition}) LIMIT 1")

    def all_match(self, pattern: str) -> bool:
        return self.example(f"NOT {matches(pattern)}") is None


def matches(pattern: str) -> str:
    return f"regexp_full_match(v, {literal(pattern)})"
