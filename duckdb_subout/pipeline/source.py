"""A table with the options that a call gives for it, and its matrix of features."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from .. import options as declared
from ..clustering.model import MIN_ROWS
from ..errors import SuboutError
from ..features import selection
from ..features.columns import columns_of

KEY = "the key"  # why its columns are left out


@dataclass(frozen=True)
class Source:
    """The columns that a call names are spelt as the table spells them."""

    by_name: selection.Columns
    id: list[str]
    options: dict[str, Any]
    reserved: dict[str, str]
    prefix: str

    @staticmethod
    def of(
        table: pa.Table, id: Any, arguments: Mapping[str, Any], role: str = "id", prefix: str = ""
    ) -> Source:
        options, names = declared.parse(arguments, prefix), table.column_names
        key = declared.resolve(declared.column_names(role, id), names, role)
        by = declared.resolve(options["partition_by"], names, prefix + "partition_by")
        known = declared.resolve(declared.column_names("known", options["known"]), names, "known")
        entity = declared.resolve(options["entity"], names, "entity")
        time = declared.resolve(declared.column_names("time", options["time"]), names, "time")
        for name in sorted({*entity} & {*time}):
            raise SuboutError(f"entity and time both name {name!r}; they need a column each")
        selection.check_names(table, options, prefix)
        reserved = dict.fromkeys(known, "the known cases") | dict.fromkeys(by, "a partition column")
        options |= {"partition_by": by, "known": known[0] if known else None}
        options |= {"entity": entity, "time": time[0] if time else None}
        return Source(columns_of(table), key, options, reserved | dict.fromkeys(key, KEY), prefix)

    @property
    def table(self) -> pa.Table:
        return pa.table(self.by_name)

    @property
    def rows(self) -> int:
        return len(next(iter(self.by_name.values())))

    def reserving(self, names: list[str], why: str) -> Source:
        return replace(self, reserved=dict.fromkeys(names, why) | self.reserved)

    def spelt(self, names: list[str] | None) -> list[str]:
        """A model's columns, as this table spells them."""
        return declared.resolve(names, self.by_name, "the model")

    def columns(self, names: list[str]) -> list[pa.ChunkedArray]:
        return [self.by_name[name] for name in names]

    @property
    def identifying(self) -> list[pa.ChunkedArray]:
        """The columns that tell its rows apart: the key, or else all."""
        return self.columns(self.id) or [*self.by_name.values()]

    def known(self) -> np.ndarray | None:
        if self.options["known"] is None:
            return None
        column = self.by_name[self.options["known"]]
        if not (pa.types.is_boolean(column.type) or column.null_count == len(column)):
            raise SuboutError(
                f"known: column {self.options['known']!r} must be BOOLEAN (true for confirmed,"
                f" false for cleared, NULL for the rest), not {column.type}; cast it"
            )
        return column.cast(pa.int8()).fill_null(-1).to_numpy()

    def matrix(self, to_store: bool = False, or_text: bool = False) -> selection.Matrix:
        """With `or_text`, a column of free text will do in place of features."""
        options, prefix, needed = self.options, self.prefix, self.options["min_dims"] or 1
        matrix = selection.choose(self.by_name, options, self.reserved, prefix, to_store)
        count = len(searched := selection.searched(matrix.features))
        if count >= needed or (or_text and selection.free_text(matrix.treatments)):
            return matrix
        names = [feature.name for feature in searched]
        if options["time"] and not count and not options["features"]:  # its history is enough
            alone = replace(
                self, options=options | {"features": [options["time"]], "exclude": None}
            )
            return alone.matrix(to_store)._replace(treatments=matrix.treatments)
        if self.rows < MIN_ROWS and not options["features"]:  # often equal by chance
            spare = [t.name for t in matrix.treatments if t.why in ("constant", "all NULL")]
            if len(names + spare) >= needed:
                return replace(self, options=options | {"features": names + spare}).matrix(to_store)
        left = [f"{t.name} ({t.why})" for t in matrix.treatments if t.name not in names]
        raise SuboutError(
            f"too few usable features: found {count}"
            + (f", and {prefix}min_dims is {needed}" if needed > 1 else "")
            + f". Name columns in {prefix}features to use them anyway"
            + (f", or pass {prefix}min_dims := {count}" if count else "")
            + (f". Left out: {', '.join(left[:12])}" if left else "")
        )
