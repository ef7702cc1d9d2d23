"""Dask distributed behind the task interface of the thread pool."""

import pickle
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from ... import extras
from ...errors import SuboutError
from ...runtime import tasks

if TYPE_CHECKING:
    import distributed
else:
    distributed = extras.require("distributed", "dask")

POLL = 0.1  # seconds between checkpoints while waiting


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
        while not run.ended and not self.ending.wait(POLL):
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
                distributed.wait(future, timeout=POLL)
        if future.status != "finished":
            future.result()


class Cluster:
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
    with closing(Cluster(client)) as cluster, tasks.offering(cluster):
        yield
