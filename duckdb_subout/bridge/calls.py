"""A call to one of the functions: its arguments and tables, checked against each other."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from .. import options as declared
from ..errors import SuboutError
from ..features import keys
from ..features.columns import columns_of
from ..pipeline.cells import Inspection
from ..pipeline.evidence import Evidence
from ..pipeline.model import Peers
from ..pipeline.peer_groups import Links
from ..pipeline.run import Run, find_peers, inspect, mine
from ..pipeline.scoring import Scorer
from ..pipeline.source import Source
from ..storage.table import from_table
from .schemas import require_free_names

_UNIQUE = "Name columns that identify each row, or leave the argument out"


class Call:
    def __init__(
        self, function: str, arguments: Mapping[str, Any], tables: dict[str, pa.Table]
    ) -> None:
        self.function, self.arguments, self.tables = function, arguments, tables
        self.has_source = "source" in tables
        self.meta: Source | None = None
        self.data_key: list[str] = []
        if "model" in tables:
            self._require_no_options()
        if function in ("score", "drift") and "model" not in tables:
            raise SuboutError("name a model: a table or file that holds the result of subout.fit")
        if not self.has_source:
            is_streamed = function == "score" or arguments.get("streamed")
            if "model" not in tables or not (is_streamed or function == "summary"):
                raise SuboutError("name a source, such as 'customers' or 'customers.csv'")
            return
        names = [name for own in tables.values() for name in own.column_names]
        table, role = tables.pop("source"), "data_id" if function == "universe_outliers" else "id"
        self.source = Source.of(table, arguments.get("id"), arguments, role)
        if "meta" in tables and "model" not in tables:
            self._link(tables["meta"])
        elif "meta" not in tables:
            self._require_no_meta_options()
        declared.resolve(self.source.options["as_text"], names, "as_text")
        if function == "quality":
            label = declared.column_names("label", arguments["label"])
            if len(label) != 1:
                raise SuboutError("label must name the one column that holds each row's class")
            (self.label,) = declared.resolve(label, table.column_names, "label")
            self.source = self.source.reserving([self.label], "the label")
        source, advice = self.source, _UNIQUE
        key, by = source.id, source.options["partition_by"]
        if function == "universe_outliers" and not key:
            key, advice = (
                self.data_key,
                "With several data rows per object, name their key in data_id",
            )
        keys.require_unique(table, key, role, advice, by)
        per_row = function in ("outliers", "universe_outliers", "memberships", "explain", "cells")
        returned = [*key, *self.data_key] if key else table.column_names
        if function == "entities":
            if not source.options["entity"]:
                raise SuboutError(
                    "entities needs entity := 'column', which names whose row each is"
                )
            require_free_names(function, [*source.options["entity"], *by])
        elif function not in ("fit", "score", "findings"):
            require_free_names(function, [*returned, *by] if per_row else by)

    def _given(self, options: Iterable[declared.Option]) -> list[str]:
        values = ((o, declared.checked(o, self.arguments.get(o.name))) for o in options)
        return [option.name for option, value in values if value != option.default]

    def _require_no_options(self) -> None:
        allowed = "partition_by", "entity", "time", *(option.name for option in declared.READING)
        for name in self._given(declared.OPTIONS + declared.META_OPTIONS):
            if name not in allowed:
                raise SuboutError(f"{name} cannot change a stored model; pass it to subout.fit")

    def _require_no_meta_options(self) -> None:
        links = [name for name in ("meta_id", "data_key") if self.arguments.get(name)]
        for name in self._given(declared.META_OPTIONS) + links:
            raise SuboutError(f"{name} needs meta := 'table', the table that describes the objects")

    def _link(self, table: pa.Table) -> None:
        role = "id" if self.function == "universe_outliers" else "meta_id"
        meta = Source.of(table, self.arguments.get("meta_id"), self.arguments, role, declared.META)
        if not meta.id:
            raise SuboutError(f"{role} must name the key of the meta table")
        keys.require_unique(table, meta.id, role, "The meta table needs one row per object")
        names = declared.column_names("data_key", self.arguments.get("data_key")) or meta.id
        role = "data_key (the columns of the data that refer to the meta table)"
        self.data_key = declared.resolve(names, self.source.by_name, role)
        if len(self.data_key) != len(meta.id):
            raise SuboutError("data_key must name as many columns as the key of the meta table has")
        self.meta, self.source = meta, self.source.reserving(self.data_key, "the key of the object")

    @property
    def is_empty(self) -> bool:
        return self.has_source and self.source.rows == 0

    def _universe(self, to_store: bool) -> tuple[Peers, Links] | None:
        return find_peers(self.meta, self.data_key, to_store) if self.meta else None

    def run(self, ranked: bool, to_store: bool = False, with_cells: bool = False) -> Run:
        return mine(self.source, ranked, to_store, self._universe(to_store), with_cells)

    def inspection(self) -> Inspection:
        if "model" in self.tables:
            return self.scorer().inspect(self.source.by_name)
        return inspect(self.source, self._universe(to_store=False))

    def examined(self, in_full: bool = False) -> tuple[Evidence, Inspection]:
        """Its rows and its cells. `in_full`, a model judges with hindsight, and all cells will be
        asked for."""
        if "model" in self.tables:
            return self.scorer().explain(self.source.by_name, in_full)
        run = self.run(ranked=True, with_cells=in_full)
        return run.evidence(), run.inspection

    def scorer(self) -> Scorer:
        meta = columns_of(self.tables["meta"]) if "meta" in self.tables else None
        return Scorer(from_table(self.tables["model"]), meta, self.arguments)
