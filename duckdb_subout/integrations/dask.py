"""Dask distributed behind the task interface of the thread pool, and scoring of many files."""

import concurrent.futures
import glob
import os
import pickle
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from .. import extras, options
from ..bridge.registration import connect
from ..bridge.schemas import HISTORY_UNTIL
from ..errors import MODEL_AS_TEXT, Cancelled, SuboutError
from ..quoting import literal, named
from ..reading import files as reader
from ..runtime import tasks
from ..runtime.termination import unwinding_on_termination

if TYPE_CHECKING:
    import distributed
else:
    distributed = extras.require("distributed", "dask")

_POLL = 0.1  # seconds between checkpoints while waiting


class _Shared(distributed.WorkerPlugin):
    """What the tasks of one run share on a worker. Removing it stops them.

    The scheduler gives a plugin once to every worker, also to one that joins later. Scattered data
    would die with the workers that hold it, and Dask drops its replicas between two rounds.
    """

    def __init__(self, data: Any) -> None:
        self.data = data

    def setup(self, worker: distributed.Worker) -> None:
        self.control = tasks.Control()

    def teardown(self, worker: distributed.Worker) -> None:
        self.control.cancel()


def _perform(name: str, task: Callable[[Any, Any], Any], item: Any) -> bytes:
    """Pickled here, because Dask's own transport does not keep arrays aligned for the kernels."""
    shared: Any = distributed.get_worker().plugins[name]
    with tasks.controlled(shared.control):
        return pickle.dumps(task(shared.data, item), protocol=5)


class _Loan:
    """Data lent to the workers until `end`, or until the run that lent it has ended."""

    def __init__(self, client: distributed.Client, data: Any) -> None:
        self.client, self.data, self.name = client, data, f"subout-{secrets.token_hex(8)}"
        self.ending = threading.Event()
        self._keeper = threading.Thread(
            target=self._keep, args=(tasks.current(),), name="subout loan", daemon=True
        )

    def begin(self) -> None:
        try:
            self.client.register_plugin(_Shared(self.data), name=self.name)
        finally:
            self._keeper.start()

    def _keep(self, run: tasks.Control) -> None:
        while not run.ended and not self.ending.wait(_POLL):
            pass
        self.ending.set()
        self.data = None
        # A worker that has died holds nothing, and an error here must not hide the run's own.
        with suppress(Exception):
            self.client.unregister_worker_plugin(self.name)

    def end(self) -> None:
        self.ending.set()
        self._keeper.join()

    def wait(self, future: distributed.Future) -> None:
        """Return when the task has finished; raise its error, or the run's cancellation."""
        while True:
            tasks.checkpoint()
            if self.ending.is_set():
                raise SuboutError("use_dask ended during this query; read its result in the block")
            if future.done():
                break
            with suppress(TimeoutError):
                distributed.wait(future, timeout=_POLL)
        if future.status != "finished":
            future.result()


class _Cluster:
    """A `tasks.Workers`. A run has one thread, and one loan at a time."""

    def __init__(self, client: distributed.Client) -> None:
        if not isinstance(client, distributed.Client) or client.asynchronous:
            raise SuboutError(f"client must be a synchronous distributed.Client, not {client!r}")
        if client.status != "running":
            raise SuboutError(f"the Dask client is {client.status}; connect a new one")
        self._client, self._run = client, threading.local()
        self._loans: list[_Loan] = []
        self._lock = threading.Lock()

    def _lend(self, shared: Any) -> _Loan:
        if (loan := getattr(self._run, "loan", None)) is not None:
            if loan.data is shared:
                return loan
            loan.end()
        loan = self._run.loan = _Loan(self._client, shared)
        loan.begin()
        with self._lock:
            self._loans = [other for other in self._loans if other.data is not None] + [loan]
        return loan

    def __call__(self, task: Callable[[Any, Any], Any], shared: Any, items: Sequence) -> list:
        loan, futures = self._lend(shared), []
        try:
            for item in items:
                tasks.checkpoint()
                # In a partial, Dask does not take an item's tuples and strings for tasks and keys.
                call = partial(_perform, loan.name, task, item)
                futures.append(self._client.submit(call, key=f"subout-{secrets.token_hex(16)}"))
            for future in futures:  # in order, so that the error is the one a local run gives
                loan.wait(future)
            return [pickle.loads(result) for result in self._client.gather(futures)]
        except BaseException:
            for future in futures:
                future.release()
            loan.end()
            raise

    def close(self) -> None:
        for loan in self._loans:
            loan.end()


@contextmanager
def use_dask(client: distributed.Client) -> Iterator[None]:
    """Run exact search, partitions and peer groups on `client`'s workers.

    It holds for the queries that start inside the block, on every connection of this process.
    """
    with closing(_Cluster(client)) as cluster, tasks.offering(cluster):
        yield


class _Scoring(NamedTuple):
    model: pa.Table
    arguments: dict[str, Any]
    scratch: Path


def _execute(con: duckdb.DuckDBPyConnection, sql: str) -> list[tuple]:
    """Run a statement, and interrupt it if the run is cancelled."""
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(con.execute, sql)
        while not concurrent.futures.wait([running], _POLL).done:
            try:
                tasks.checkpoint()
            except Cancelled:
                con.interrupt()
                raise
        return running.result().fetchall()


def _source(con: duckdb.DuckDBPyConnection, path: str | Path, view: str) -> str:
    """What to call a file in SQL. One whose name does not give its format is Parquet."""
    if reader.format_of(str(path)):
        return str(path)
    con.read_parquet(glob.escape(str(path))).create_view(view)
    return view


def _score_file(scoring: _Scoring, paths: tuple[Path, Path]) -> int:
    (source, target), meta = paths, scoring.arguments["meta"]
    unfinished = scoring.scratch / secrets.token_hex(16)
    try:
        with connect(config={"threads": 1}) as con:  # Dask runs one task for each thread it has
            con.register("model_parts", scoring.model)
            tables = {"source": _source(con, source, "source_rows"), "model": "model_parts"}
            tables["meta"] = meta and _source(con, meta, "meta_rows")
            scores = f"FROM subout.score({named(scoring.arguments | tables)})"
            [(rows,)] = _execute(
                con, f"COPY ({scores}) TO {literal(str(unfinished))} (FORMAT parquet)"
            )
    except duckdb.Error as error:
        raise SuboutError(f"could not score {source}: {error}") from None
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished.replace(target)
    return rows


def _sources(files: str | Path | Sequence[str | Path]) -> list[Path]:
    names = (
        sorted(glob.glob(str(files), recursive=True)) if isinstance(files, str | Path) else files
    )
    sources = list(dict.fromkeys(Path(os.path.abspath(name)) for name in names))
    if not sources:
        raise SuboutError(f"files: nothing matches {files!r}")
    for source in sources:
        if not source.is_file():
            raise SuboutError(f"files: {source} is not a file; name files, or use a pattern")
    return sources


def _targets(sources: list[Path], folder: Path, overwrite: bool) -> list[Path]:
    """Each file keeps its path below the folder that holds them all."""
    root = os.path.commonpath([source.parent for source in sources])
    is_text = [reader.format_of(source.name) in (reader.CSV, reader.JSON) for source in sources]
    targets = [
        folder / f"{source.relative_to(root)}{'.parquet' * text}"
        for source, text in zip(sources, is_text, strict=True)
    ]
    read = {source.resolve() for source in sources}
    for target in targets:
        if target.resolve() in read:
            raise SuboutError(f"{target} is one of the files to score; choose another folder")
        if target.exists() and not overwrite:
            raise SuboutError(f"{target} exists; choose another folder, or pass overwrite=True")
    return targets


def _model_file(path: str | Path) -> pa.Table:
    if reader.format_of(str(path)) == reader.CSV:
        raise SuboutError(MODEL_AS_TEXT)
    return pq.read_table(path)


def score_files(
    client: distributed.Client,
    model: pa.Table | str | Path,
    files: str | Path | Sequence[str | Path],
    folder: str | Path,
    id: str | list[str] | None = None,
    *,
    meta: str | Path | None = None,
    overwrite: bool = False,
    decimal_mark: str | None = None,
    date_order: str | None = None,
) -> dict[Path, int]:
    """Score `files`, a pattern or a list, into `folder`. Returns each result's row count.

    `model` is the result of `subout.fit`, as an Arrow table or a Parquet file. `meta` is a
    file, for a model of peer groups. Workers must see the same paths as the caller. A result
    appears under its name only when it is complete.
    """
    with unwinding_on_termination(), closing(_Cluster(client)) as cluster:
        key, sources = options.column_names("id", id), _sources(files)
        folder = Path(os.path.abspath(folder))
        targets = _targets(sources, folder, overwrite)
        parts = model if isinstance(model, pa.Table) else _model_file(model)
        if HISTORY_UNTIL in parts.column_names:
            raise SuboutError(
                "this model follows time, so a row's score rests on rows in other files;"
                " score them together with subout.score"
            )
        arguments: dict[str, Any] = {"id": key, "meta": meta and os.path.abspath(meta)}
        arguments |= {"decimal_mark": decimal_mark, "date_order": date_order}
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory("", ".subout-", folder, ignore_cleanup_errors=True) as tmp:
            scoring = _Scoring(parts, arguments, Path(tmp))
            rows = cluster(_score_file, scoring, list(zip(sources, targets, strict=True)))
    return dict(zip(targets, rows, strict=True))
