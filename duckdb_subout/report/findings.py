"""Asking the SQL functions for everything that a report shows."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from .. import options as declared
from ..errors import SuboutError
from ..features import keys
from ..features.columns import texts, whole
from ..features.feature import Feature
from ..features.selection import choose
from ..quoting import identifier, literal, named

_ROW = "__subout_row"  # the place of a row in the source, from 0
_PLAIN = "__subout_plain"  # the source without that column
_OTHER_COLUMNS = 20


class Outlier(NamedTuple):
    row: int
    label: str
    rank: int | None
    score: float | None
    subspace: list[str]  # the largest contribution first
    reason: str
    explanation: list[dict]  # rows of `subout.explain`, in the same order
    others: dict[str, str | None]  # columns that are neither features nor the key


class Findings(NamedTuple):
    runs: list[dict]  # rows of `subout.summary`, the largest first
    clusters: list[dict]  # rows of `subout.clusters`, the largest first
    outliers: list[Outlier]
    scores: np.ndarray
    verdicts: np.ndarray  # `is_outlier` as 1, 0 or NaN
    partitions: np.ndarray
    features: dict[str, Feature]
    values: dict[str, np.ndarray]
    key: pa.Table  # the id and partition columns, as text
    has_id: bool


def label(key: pa.Table, has_id: bool, row: int) -> str:
    """What a row is called: its key, or without one its place in the source."""
    shown = keys.shown(key.column_names, [column[row].as_py() for column in key.columns])
    return shown if has_id else ", ".join(filter(None, [f"row {row + 1}", shown]))


class _Snapshot(NamedTuple):
    """A numbered copy of the source, so that every query sees the same rows."""

    con: duckdb.DuckDBPyConnection
    table: str
    catalog: str

    def call(self, function: str, source: str, order: str, **arguments: Any) -> pa.Table:
        return self.con.sql(
            f"WITH {_PLAIN} AS (SELECT * EXCLUDE ({_ROW}) FROM {self.table})"
            f" FROM {identifier(self.catalog)}.main.{function}"
            f"({literal(source)}, {named(arguments)}) ORDER BY {order}"
        ).to_arrow_table()

    def select(self, columns: Sequence[str], as_text: bool = False) -> pa.Table:
        cast = "::VARCHAR" * as_text
        wanted = ", ".join([_ROW, *(f"{identifier(c)}{cast} AS {identifier(c)}" for c in columns)])
        query = f"SELECT {wanted} FROM {self.table} ORDER BY {_ROW}"
        return self.con.sql(query).to_arrow_table().drop_columns(_ROW)

    def columns(self) -> list[str]:
        return self.con.sql(f"SELECT * EXCLUDE ({_ROW}) FROM {self.table}").columns


@contextmanager
def _snapshot(
    con: duckdb.DuckDBPyConnection, source: str, catalog: str, options: Mapping[str, Any]
) -> Iterator[_Snapshot]:
    table = f"__subout_report_{uuid.uuid4().hex}"
    reading = ", ".join(f"{o.name} := {literal(options[o.name])}" for o in declared.READING)
    con.execute(
        f"CREATE TEMP TABLE {table} AS SELECT *, row_number() OVER () - 1 AS {_ROW}"
        f" FROM {identifier(catalog)}.main._read({literal(source)}, 'source',"
        f" struct_pack({reading}))"
    )
    try:
        yield _Snapshot(con, table, catalog)
    finally:
        with suppress(duckdb.TransactionException):  # aborted: its rollback drops the table
            con.execute(f"DROP TABLE {table}")


def _checked(options: Mapping[str, Any]) -> dict[str, Any]:
    known = [option.name for option in declared.OPTIONS]
    for name in sorted(options.keys() - set(known)):
        raise SuboutError(f"there is no option {name!r}. The options are {', '.join(known)}")
    return declared.parse(options)


def _outliers(
    verdicts: pa.Table, explained: pa.Table, top: int, key: pa.Table, has_id: bool, rest: pa.Table
) -> list[Outlier]:
    rows = np.argsort(verdicts["outlier_rank"].to_numpy(), kind="stable")[:top]
    explanations: dict[int, list[dict]] = {row: [] for row in rows.tolist()}
    for entry in explained.filter(np.isin(explained[_ROW].to_numpy(), rows)).to_pylist():
        explanations[entry[_ROW]].append(entry)
    others = {name: texts(whole(rest[name].take(rows))) for name in rest.column_names}
    listed = verdicts.select(["outlier_rank", "outlier_score", "reason"]).take(rows).to_pylist()
    return [
        Outlier(
            row,
            label(key, has_id, row),
            verdict["outlier_rank"],
            verdict["outlier_score"],
            [entry["feature"] for entry in explanations[row] if entry["in_subspace"]],
            verdict["reason"] or "",
            explanations[row],
            {name: values[place] for name, values in others.items()},
        )
        for place, (row, verdict) in enumerate(zip(rows.tolist(), listed, strict=True))
    ]


def gather(
    con: duckdb.DuckDBPyConnection,
    source: str,
    id: str | Sequence[str] | None,
    top: int,
    catalog: str,
    options: Mapping[str, Any],
) -> Findings:
    top, options = declared.checked(declared.TOP, top), _checked(options)
    names = declared.column_names("id", list(id) if isinstance(id, tuple) else id)
    with _snapshot(con, source, catalog, options) as rows:
        given = options | {"id": names or None}
        runs = rows.call("summary", _PLAIN, "row_count DESC, partition_key", **given)
        if not runs.num_rows:
            raise SuboutError(f"{source} has no rows, so there is nothing to report")
        clusters = rows.call("clusters", _PLAIN, "size DESC, cluster_id", **given)
        # The summary has checked the user's key; from here on the row's number stands in for it.
        numbered = options | {"id": _ROW, "exclude": [*(options["exclude"] or []), *names] or None}
        verdicts = rows.call("outliers", rows.table, _ROW, **numbered)
        order = "contribution DESC, feature"
        explained = rows.call("explain", rows.table, order, top=top, **numbered)
        columns = rows.columns()
        by = declared.resolve(options["partition_by"], columns, "partition_by")
        key = rows.select(declared.resolve([*names, *by], columns, "id"), as_text=True)
        table = rows.select(columns)
        summaries = runs.drop_columns(by).to_pylist()
        matrix = choose(table, summaries[0], {})
        shown = {feature.column for feature in matrix.features} | set(key.column_names)
        rest = rows.select([c for c in columns if c not in shown][:_OTHER_COLUMNS], as_text=True)
    partitions = keys.group([key[c] for c in by]).as_categories().codes if by else None
    return Findings(
        summaries,
        clusters.drop_columns(by).to_pylist(),
        _outliers(verdicts, explained, top, key, bool(names), rest),
        verdicts["outlier_score"].to_numpy(),
        verdicts["is_outlier"].cast(pa.float32()).to_numpy(),
        np.zeros(len(table), int) if partitions is None else partitions,
        {feature.name: feature for feature in matrix.features},
        {f.name: values for f, values in zip(matrix.features, matrix.values, strict=True)},
        key,
        bool(names),
    )
