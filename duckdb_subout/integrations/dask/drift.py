"""`drift` for a load of many files, each of which a worker counts."""

from collections.abc import Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from ... import options
from ...bridge.answers import record_type
from ...drift.baseline import Baseline
from ...drift.load import Load, summed
from ...drift.tally import Tally
from ...drift.verdicts import verdicts
from ...runtime.termination import unwinding_on_termination
from ...storage.table import from_table
from .cluster import Cluster, distributed
from .files import listed, model_table, opened

_FILES_A_ROUND = 256  # whose counts the client holds at once


class _Counting(NamedTuple):
    model: pa.Table
    exclude: list[str]
    options: dict[str, Any]

    def baseline(self) -> Baseline:
        return Baseline.of(from_table(self.model), self.exclude)


def _count_file(counting: _Counting, source: Path) -> Tally | None:
    load = Load(counting.baseline(), counting.options)
    with opened(source, counting.options) as batches:
        for batch in batches:
            load.add(batch.to_struct_array())
        return load.tally()


def drift_files(
    client: distributed.Client,
    model: pa.Table | str | Path,
    files: str | Path | Sequence[str | Path],
    *,
    exclude: str | list[str] | None = None,
    decimal_mark: str | None = None,
    date_order: str | None = None,
) -> pa.Table:
    """The result of `subout.drift` for the load that `files`, a pattern or a list, make up.

    `model` is as for `score_files`. Only counts and a small sample leave the workers.
    """
    with unwinding_on_termination(), closing(Cluster(client)) as cluster:
        reading = options.parse({"decimal_mark": decimal_mark, "date_order": date_order})
        counting = _Counting(model_table(model), options.column_names("exclude", exclude), reading)
        baseline, sources, tally = counting.baseline(), listed(files), None
        for start in range(0, len(sources), _FILES_A_ROUND):
            parts = cluster(_count_file, counting, sources[start : start + _FILES_A_ROUND])
            tally = reduce(summed, parts, tally)
    return pa.Table.from_struct_array(pa.array(verdicts(baseline, tally), record_type("drift")))
