"""The result columns of each function, after those that come from the source."""

from collections.abc import Iterable

from ..errors import SuboutError
from ..options import META_OPTIONS, OPTIONS, RANKING, READING, folded

SENTINEL = "__subout_end"  # marks the extra row that carries the columns of an empty source
EACH = "__subout_each"  # keeps DuckDB from making one call for equal rows
NOTHING = "__subout_nothing"  # the one column of a table that was not given
HISTORY_UNTIL = "history_until"  # only a model with `time` has it, so that a macro can tell
_SQL_TYPES = {list: "VARCHAR[]", float: "DOUBLE", int: "BIGINT", bool: "BOOLEAN", str: "VARCHAR"}
_TREATMENTS = "STRUCT(name VARCHAR, treatment VARCHAR, why VARCHAR, stray_cells BIGINT)[]"
_PEERS = {"peer_cluster_id": "BIGINT", "peer_group": "VARCHAR", "peer_size": "BIGINT"}
_OUTLIERS = {
    "is_outlier": "BOOLEAN",
    "outlier_score": "DOUBLE",
    "outlier_rank": "BIGINT",
    "outlier_percentile": "DOUBLE",
    "subspace": "VARCHAR[]",
    "reason": "VARCHAR",
    "unsteered_score": "DOUBLE",
}
_CLUSTERED = {"is_clustered": "BOOLEAN"}

RESULTS = {
    "outliers": _OUTLIERS | _CLUSTERED,
    "universe_outliers": _PEERS | _OUTLIERS | _CLUSTERED,
    # `keys`, `since` and `until` have the types of the source's columns.
    "entities": {name: _OUTLIERS[name] for name in ("is_outlier", "outlier_score", "outlier_rank")}
    | {"row_count": "BIGINT", "since": "", "until": "", "keys": "", "reason": "VARCHAR"},
    "score": {name: kind for name, kind in _OUTLIERS.items() if name != "outlier_rank"}
    | {"cluster_id": "BIGINT", "missing_features": "VARCHAR[]", "unseen_features": "VARCHAR[]"}
    | _PEERS
    | _CLUSTERED,
    "memberships": {
        "cluster_id": "BIGINT",
        "subspace": "VARCHAR[]",
        "is_core": "BOOLEAN",
        "is_primary": "BOOLEAN",
    },
    "clusters": {
        "cluster_id": "BIGINT",
        "subspace": "VARCHAR[]",
        "size": "BIGINT",
        "description": "VARCHAR",
        "bounds": "STRUCT(feature VARCHAR, low DOUBLE, high DOUBLE, category VARCHAR)[]",
        "predicate": "VARCHAR",
        "predicate_size": "BIGINT",
        "radius": "DOUBLE",
    },
    "summary": {
        "row_count": "BIGINT",
        "rows_sampled": "BIGINT",
        "cluster_count": "BIGINT",
        "coverage": "DOUBLE",
    }
    | {
        option.name: _SQL_TYPES[option.kind]
        for option in OPTIONS
        if option not in READING and option not in RANKING
    }
    | {"treatments": _TREATMENTS, "partition_key": "VARCHAR"}
    | _PEERS
    | {option.name: _SQL_TYPES[option.kind] for option in META_OPTIONS}
    | {"meta_treatments": _TREATMENTS}
    | {option.name: _SQL_TYPES[option.kind] for option in READING + RANKING},
    "quality": {"quality": "DOUBLE", "coverage": "DOUBLE", "cluster_count": "BIGINT"},
    "explain": {
        "outlier_rank": "BIGINT",
        "feature": "VARCHAR",
        "value": "VARCHAR",
        "expected": "VARCHAR",
        "contribution": "DOUBLE",
        "in_subspace": "BOOLEAN",
        "value_number": "DOUBLE",
        "expected_number": "DOUBLE",
    },
    "cells": {
        "feature": "VARCHAR",
        "value": "VARCHAR",
        "expected": "VARCHAR",
        "expected_number": "DOUBLE",
        "given": "VARCHAR[]",
        "is_suspect": "BOOLEAN",
        "cell_rank": "BIGINT",
        "reason": "VARCHAR",
    },
    "findings": {
        "finding_id": "BIGINT",
        "kind": "VARCHAR",
        "description": "VARCHAR",
        "predicate": "VARCHAR",
        "row_count": "BIGINT",
        "subspace": "VARCHAR[]",
    },
    "drift": {
        "feature": "VARCHAR",
        "has_drifted": "BOOLEAN",
        "kind": "VARCHAR",
        "reason": "VARCHAR",
    },
    "fit": {
        "format": "INTEGER",
        "part": "INTEGER",
        "content": "VARCHAR",
        "numbers": "DOUBLE[]",
        "checksum": "VARCHAR",
        HISTORY_UNTIL: "TIMESTAMP",
    },
}
# What Python hands back. The macro of `entities` gathers the rows of each episode.
ANSWERS = RESULTS | {
    "entities": {name: _OUTLIERS[name] for name in RESULTS["entities"] if name in _OUTLIERS}
    | {"__subout_entity": "BIGINT", "__subout_place": "BIGINT"}
}


def sql_type(function: str) -> str:
    """Each source row gets a list of result rows."""
    fields = ", ".join(f'"{name}" {kind}' for name, kind in ANSWERS[function].items())
    return f"STRUCT({fields})[]"


def require_free_names(function: str, returned: Iterable[str]) -> None:
    for name in returned:
        if folded(name) in RESULTS[function]:
            raise SuboutError(
                f"the source column {name!r} would come back beside a result column of that name."
                " Rename it, or pass a key as id so that only the key comes back"
            )
