"""Applying a stored model to new rows, one block at a time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .. import options as declared
from ..cells.sheet import Sheet
from ..errors import SuboutError
from ..explanation.verdicts import Verdicts
from ..features import keys
from ..features.feature import Feature
from ..features.histories import identities
from ..features.selection import free_text, searched
from ..history.tracks import PARTY
from ..quoting import named
from ..runtime import tasks
from . import histories, new_rows
from .cells import Inspection, owners
from .evidence import Evidence
from .ledgers import Whose
from .model import Model, openings
from .new_rows import Columns, NewRows, needed
from .partitions import NO_PEERS, are_tiny, arrange
from .peer_groups import Links, Part, combine
from .small_groups import Judge


class Scorer:
    def __init__(self, model: Model, meta: Columns | None, arguments: Mapping[str, Any]) -> None:
        self.model, self.links, peers = model, None, model.peers
        self._judges = cache(self._judge_of)
        self.options = declared.parse(arguments)
        declared.resolve(
            self.options["partition_by"],
            model.options["partition_by"],
            "partition_by (of the model)",
        )
        for name in ("entity", "time"):
            given, fitted = (
                [declared.folded(own) for own in declared.column_names(name, options[name])]
                for options in (self.options, model.options)
            )
            if given and sorted(given) != sorted(fitted):
                words = named({name: model.options[name]}) if fitted else f"no {name}"
                raise SuboutError(f"{name} cannot change a stored model, which has {words}")
        if (peers is None) != (meta is None):
            raise SuboutError(
                "this model has peer groups; pass meta := 'table' to place rows in them"
                if peers
                else "this model has no peer groups; leave out meta, or fit it with meta := 'table'"
            )
        if peers is not None and meta is not None:
            id = declared.column_names("meta_id", arguments.get("meta_id")) or peers.id
            self.data_key = (
                declared.column_names("data_key", arguments.get("data_key")) or peers.data_key
            )
            if not len(id) == len(self.data_key) == len(peers.id):
                raise SuboutError(f"meta_id and data_key must each name {len(peers.id)} column(s)")
            self.links = self._place_objects(peers.meta, meta, id)

    def _read(self, features: list[Feature], columns: Columns) -> NewRows:
        rows = new_rows.read(features, columns, self.options)
        for own, feature in zip(rows.values, features, strict=True):
            if feature.span:
                own[(own < feature.span[0]) | (own > feature.span[1])] = np.nan
        return rows

    def _place_objects(self, model: Model, meta: Columns, id: list[str]) -> Links:
        """Put each object into every stored peer group that reaches its meta row."""
        key = needed(meta, id, "meta_id")
        named = dict(zip(id, key, strict=True))
        keys.require_unique(named, id, "meta_id", "It needs one row per object")
        values = self._read(searched(model.features), meta).values
        members = [np.empty(0, int)] * (model.first_cluster[-1] - 1)
        for name, rows in arrange(new_rows.partitions(model, meta, self.options)).items():
            if (group := model.group_of.get(name)) is not None:
                clusters = model.groups[group].clusters
                points = clusters.points(values.take(rows, axis=1), 0, len(rows))
                held = clusters.territories.rows(points, clusters.min_dims)
                for c, own in enumerate(held, model.first_cluster[group] - 1):
                    members[c] = rows[own]
        return Links.of(key, members)

    def _groups(self, columns: Columns, n: int) -> dict[int | None, np.ndarray]:
        """The rows that each stored group judges; under None, those that none can."""
        model, pairs = self.model, None
        if self.links is not None:
            pairs = self.links.pairs(needed(columns, self.data_key, "data_key"))
        found: dict[int | None, np.ndarray] = {}
        placed, waiting = np.zeros(n, bool), []
        for (partition, peer), rows in arrange(
            new_rows.partitions(model, columns, self.options), pairs
        ).items():
            if (group := model.group_of.get((partition, peer))) is not None and peer != NO_PEERS:
                found[group], placed[rows] = rows, True
            else:  # a peer group that had no rows when fitting is as good as none
                waiting.append((model.group_of.get((partition, NO_PEERS)), rows))
        for group, rows in waiting:
            rows = rows[~placed[rows]]
            found[group], placed[rows] = np.append(found.get(group, rows[:0]), rows), True
        return dict(sorted(found.items(), key=lambda item: item[0] or 0))

    def inspect(self, columns: Columns) -> Inspection:
        return self._inspection(columns, self._read(self.model.features, columns))

    def judge(self, columns: Columns, hindsight: bool = False) -> tuple[Evidence, np.ndarray]:
        """Also gives flags, by feature and row, for the spellings that the model never saw."""
        reading = self._read(self.model.features, columns)
        return self._evidence(columns, reading, hindsight), reading.unseen

    def explain(self, columns: Columns, hindsight: bool) -> tuple[Evidence, Inspection]:
        reading = self._read(self.model.features, columns)
        return self._evidence(columns, reading, hindsight), self._inspection(columns, reading)

    def _inspection(self, columns: Columns, reading: NewRows) -> Inspection:
        """Columns of free text are judged if the source has them."""
        model, (sources, values, unseen) = self.model, reading
        n, present = values.shape[1], set(map(declared.folded, columns))
        free = [name for name in free_text(model.treatments) if declared.folded(name) in present]
        found = sources | dict(zip(free, needed(columns, free), strict=True))
        assert model.cells is not None
        parts, none = self._groups(columns, n), np.empty(0, int)
        return Inspection(
            Sheet(found, model.features, values, free, unseen),
            owners(n, [parts.get(group, none) for group in range(len(model.groups))]),
            openings(model.keys, model.peers),
            model.cells,
        )

    def _whose(self, columns: Columns, n: int, time: Feature | None) -> Whose:
        entity = needed(columns, self.model.options["entity"] or [])
        entities = identities(entity, new_rows.partitions(self.model, columns, self.options))
        if time is None:
            return Whose(entities, None, None)
        time.read(needed(columns, [time.column])[0], times := np.empty(n), self.options)
        return Whose(entities, time, times)

    def _evidence(self, columns: Columns, reading: NewRows, hindsight: bool = False) -> Evidence:
        evidence, history = self._by_values(columns, reading), self.model.history
        if history is None:
            return evidence
        parties = [track.name for track in history.signals.tracks if track.role == PARTY]
        sources = reading.sources | dict(zip(parties, needed(columns, parties), strict=True))
        sheet, group = replace(evidence.sheet, source=sources), evidence.group
        whose = self._whose(columns, len(group), history.time)
        verdicts, story = histories.apply(
            self.model, sheet, evidence.verdicts, group, whose, hindsight
        )
        return Evidence(self.model, sheet, verdicts, group, story)

    def _by_values(self, columns: Columns, reading: NewRows) -> Evidence:
        model, (sources, values, _) = self.model, reading
        # A new spelling of a known category is no evidence against a row.
        sheet = Sheet(sources, model.features, values, [], np.zeros(values.shape, bool))
        n = values.shape[1]
        if not model.options["partition_by"] and self.links is None:
            verdicts = model.groups[0].judge(sheet, slice(None))
            return Evidence(model, sheet, verdicts, np.zeros(n, np.int32))
        parts = self._parts(sheet, self._groups(columns, n))
        return Evidence(model, sheet, *combine(n, parts, model.is_exact))

    def _judge_of(self, unit: int) -> Judge:
        batch = self.model.batch(unit)
        assert batch is not None
        return Judge(batch, [self.model.groups[group].clusters for group in batch.groups])

    def _parts(self, sheet: Sheet, rows_of: dict[int | None, np.ndarray]) -> list[Part]:
        model, (units, slots) = self.model, self.model.units
        lost = rows_of.pop(None, np.empty(0, int))
        groups_of: dict[int, list] = defaultdict(list)
        for group in rows_of:
            groups_of[int(units[group])].append(group)

        def of(unit: int) -> Part:
            if not model.batch(unit):
                return Part(rows_of[unit], unit, model.groups[unit].judge(sheet, rows_of[unit]))
            own = [rows_of[group] for group in groups_of[unit]]
            rows, group = np.concatenate(own), np.repeat(groups_of[unit], list(map(len, own)))
            return Part(rows, group, self._judges(unit)(sheet.values.take(rows, 1), slots[group]))

        alone = are_tiny([sum(len(rows_of[g]) for g in own) for own in groups_of.values()])
        return [Part(lost, 0, Verdicts.blank(len(lost))), *tasks.each(of, list(groups_of), alone)]
