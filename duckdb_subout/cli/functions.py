"""The table functions as the command line sees them."""

from typing import NamedTuple

from ..options import META_OPTIONS, OPTIONS, READING, TOP, TOP_CELLS, TOP_FINDINGS, Option
from .flags import ID


class Alerts(NamedTuple):
    """The rows of a result that are printed unless --top asks for others."""

    flag: str  # the result column that marks them
    name: str
    nothing: str  # to say when there are none, with the number of rows that were judged


class Function(NamedTuple):
    help: str
    arguments: tuple[Option, ...]
    order: str = ""  # result columns to sort by
    shown: tuple[str, ...] = ()  # result columns to print; all if empty
    required: tuple[str, ...] = ()
    per_row: bool = True
    source: str = "source"  # the parameter that takes FILE
    alerts: Alerts | None = None

    @property
    def takes_top(self) -> bool:
        """Whether --top is the function's own parameter, and not a limit on its result."""
        return any(option.name == "top" for option in self.arguments)


_TABLE = "a file, a table in FILE, or other.duckdb:table."
_META = Option("meta", str, f"The table that describes the objects: {_TABLE}")
_MODEL = Option("model", str, f"A model from `subout fit`: {_TABLE}")
_DATA_KEY = Option("data_key", list, "Columns that refer to the meta table. Default: its key.")
_LINK = (_META, Option("meta_id", list, "Key columns of the meta table."), _DATA_KEY)
_META_FLAGS = tuple(option._replace(help="The same for the meta table.") for option in META_OPTIONS)
_MINING = (ID, *OPTIONS)
_PEERS = (*_LINK, *_META_FLAGS)
_REPEATED = [o for o in OPTIONS if o.name in ("partition_by", "entity", "time")]  # beside a model
_VERDICT = ("outlier_score", "is_outlier", "reason")
DRIFTED = 3  # an exit code
INPUTS = ("meta", "model")  # arguments that name a table

FUNCTIONS = {
    "outliers": Function(
        "Rank the rows, most unusual first, and say why.",
        _MINING,
        "outlier_rank",
        ("outlier_rank", *_VERDICT),
        alerts=Alerts("is_outlier", "outliers", "No outliers among {:,} rows."),
    ),
    "findings": Function(
        "Group what is wrong by its cause, with a SQL condition for each group.",
        (TOP_FINDINGS, *_MINING, _MODEL, *_PEERS),
        "finding_id",
        ("finding_id", "kind", "row_count", "description", "predicate"),
        per_row=False,
        alerts=Alerts("true", "findings", "No findings."),
    ),
    "entities": Function(
        "Rank the accounts, cards or devices in --entity, each with its most unusual episode.",
        (*_MINING, _MODEL, *_PEERS),
        "outlier_rank",
        ("outlier_rank", "outlier_score", "is_outlier", "reason"),
        required=("entity",),
        alerts=Alerts("is_outlier", "outliers", "No outliers among {:,} entities."),
    ),
    "cells": Function(
        "List the values that look wrong, and what they should have been.",
        (TOP_CELLS, *_MINING, _MODEL, *_PEERS),
        "cell_rank",
        ("cell_rank", "is_suspect", "feature", "expected", "reason"),
        alerts=Alerts("is_suspect", "suspect cells", "No suspect cells."),
    ),
    "clusters": Function(
        "List the subspace clusters.",
        _MINING,
        "cluster_id",
        ("cluster_id", "size", "description"),
        per_row=False,
    ),
    "memberships": Function("List the clusters that hold each row.", _MINING, "cluster_id"),
    "summary": Function(
        "Show the options used and each column's treatment.",
        (*_MINING, *_PEERS),
        per_row=False,
    ),
    "quality": Function(
        "Measure the clusters against a label column.",
        (Option("label", str, "The column that holds each row's class."), *_MINING),
        required=("label",),
        per_row=False,
    ),
    "explain": Function(
        "Break the top rows' scores down by column.",
        (
            TOP,
            Option("keys", list, "Values of --id to explain instead."),
            *_MINING,
            _MODEL,
            *_PEERS,
        ),
        "outlier_rank, contribution DESC, feature",
        ("outlier_rank", "feature", "value", "expected", "contribution"),
    ),
    "universe_outliers": Function(
        "Rank the rows within their peer groups in --meta.",
        (
            _META,
            ID._replace(help="Key columns of the meta table."),
            Option("data_id", list, "Key columns of FILE, if it has several rows per object."),
            _DATA_KEY,
            *OPTIONS,
            *_META_FLAGS,
        ),
        "outlier_rank",
        ("outlier_rank", "peer_cluster_id", *_VERDICT),
        required=("meta", "id"),
        source="data",
    ),
    "fit": Function(
        "Write a model of the rows, for `subout score`.", (*_MINING, *_PEERS), "part", per_row=False
    ),
    "score": Function(
        "Score new rows with a model from `subout fit`.",
        (_MODEL, ID, *_REPEATED, *_LINK, *READING),
        "outlier_score DESC",
        ("outlier_percentile", *_VERDICT),
        required=("model",),
    ),
    "drift": Function(
        f"Compare a load with a model from `subout fit`. Exits with {DRIFTED} if it has drifted.",
        (_MODEL, Option("exclude", list, "Columns that may change."), *READING),
        "has_drifted DESC, feature NULLS FIRST",
        ("feature", "kind", "reason"),
        required=("model",),
        per_row=False,
        alerts=Alerts("has_drifted", "changes", "No drift in {:,} columns."),
    ),
}
# By `subout store`; the last only with --entity.
STORED = (
    "outliers",
    "explain",
    "memberships",
    "clusters",
    "summary",
    "findings",
    "cells",
    "entities",
)
