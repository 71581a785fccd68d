"""Running a reduce on Dask.

Workers load their own rows inside each task, so a lost worker loses no data.
"""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from leastwise.errors import ClusterError, LeastwiseError
from leastwise.parallel.threads import thread_count
from leastwise.support.optional import import_with

if TYPE_CHECKING:
    from dask.delayed import Delayed
    from dask.distributed import Client, LocalCluster

T = TypeVar("T")

CONNECT_SECONDS = 5  # a scheduler that is running answers at once
WORKER_SECONDS = 30  # its workers may still be starting

_TASKS_PER_THREAD = 2  # in a wave: one that runs, and one that waits its turn
_WAVE_WITHOUT_CLIENT = 4  # tasks, where there is no client to count the threads

_client: "ContextVar[Client | None]" = ContextVar("client", default=None)


def is_dask(data: object) -> bool:
    """Whether this is a Dask collection. It does not import Dask."""
    return hasattr(type(data), "__dask_graph__")


@contextmanager
def connected(address: str | None, workers: int | None) -> Iterator[None]:
    """Within the block, run tasks on the scheduler at this address.

    "local" starts a cluster on loopback, which lasts as long as the block. It has so many workers,
    or else one for each core. A block within another keeps the outer one's cluster.
    """
    if address is None or _client.get() is not None:
        yield
        return
    distributed = import_with("dask", "distributed")
    with ExitStack() as stack:
        # The client would log a traceback for each fault that we report in a sentence.
        client_log = logging.getLogger("distributed.client")
        stack.callback(client_log.setLevel, client_log.level)
        client_log.setLevel(logging.CRITICAL)
        with _reported_as_cluster_error(address):
            scheduler = address
            if address == "local":
                cluster = _local_cluster(distributed, thread_count(workers))
                scheduler = stack.enter_context(cluster)
            client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            stack.callback(client.close)
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        token = _client.set(client)
        stack.callback(_client.reset, token)
        with _reported_as_lost(distributed, client, address):
            yield


@contextmanager
def _reported_as_lost(distributed: ModuleType, client: "Client", address: str) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise ClusterError(
            f"Workers of the Dask cluster at {address} died on the same task several times. "
            "They may need more memory."
        ) from None
    except Exception as error:
        is_gone = client.status != "running"
        if not is_gone and not isinstance(error, CancelledError | distributed.comm.CommClosedError):
            raise
        raise ClusterError(
            f"The connection to the Dask scheduler at {address} was lost, and the work with it. "
            "Check that it is running, and try again."
        ) from None


@contextmanager
def _reported_as_cluster_error(address: str) -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise ClusterError(
            f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
        ) from None
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check that it "
            "is running, or use --scheduler local."
        ) from None


@contextmanager
def _local_cluster(distributed: ModuleType, workers: int) -> Iterator["LocalCluster"]:
    """A quiet cluster of single-threaded workers, on loopback alone, that leaves no files."""
    import tempfile

    import dask

    with (
        _environment_kept(),
        tempfile.TemporaryDirectory(prefix="leastwise-") as scratch,
        dask.config.set(temporary_directory=scratch),
        ExitStack() as stack,
    ):
        with _interrupts_held():
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                env={"POLARS_MAX_THREADS": "1"},
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,
                scheduler_kwargs={"dashboard": False},
            )
            stack.enter_context(cluster)
        yield cluster


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until after the block. Processes that the block starts never get it.

    A terminal sends it to the workers too, and each would print a traceback. We close them instead.
    """
    if sys.platform == "win32":
        yield
        return
    from multiprocessing import resource_tracker

    resource_tracker.ensure_running()  # since starting it lets interrupts through again
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Restore the environment variables after the block.

    Dask sets its workers' variables in this process too, and OMP_NUM_THREADS=1 would slow every
    later fit.
    """
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@dataclass(frozen=True)
class _Guarded:
    """A function that returns our errors as values, and passes on any that it is given.

    So the fault that is reported is the first in the table, not the first that a worker finds.
    """

    function: Callable[..., object]

    def __call__(self, *arguments: object) -> object:
        for argument in arguments:
            if isinstance(argument, LeastwiseError):
                return argument
        try:
            return self.function(*arguments)
        except LeastwiseError as error:
            return error


def task(function: Callable[..., object], *inputs: object) -> "Delayed":
    """A lazy call. The inputs are other tasks, or partitions of a Dask collection."""
    import dask

    lazy = dask.delayed(_Guarded(function), name=f"leastwise-{uuid4().hex}", traverse=False)
    return lazy(*inputs)


def gather(tasks: Sequence["Delayed"]) -> list[Any]:
    """The tasks' results, from the scheduler that `connected` names or else Dask's current one."""
    import dask

    results = list(dask.compute(*tasks, scheduler=_client.get()))
    for result in results:
        if isinstance(result, LeastwiseError):
            raise result
    return results


def merge_in_tree(tasks: Sequence["Delayed"], merge: Callable[[T, T], T]) -> T:
    """Merge neighbouring results pair by pair, so that timing cannot reorder the arithmetic."""
    while len(tasks) > 1:
        pairs = [tasks[start : start + 2] for start in range(0, len(tasks), 2)]
        tasks = [task(merge, *pair) if len(pair) == 2 else pair[0] for pair in pairs]
    return gather(tasks)[0]


def in_waves(tasks: Sequence["Delayed"]) -> Iterator[Any]:
    """The results in order, with only as many held at once as keep the workers busy."""
    size = _wave_size()
    for start in range(0, len(tasks), size):
        yield from gather(tasks[start : start + size])


def _wave_size() -> int:
    client = _client.get()
    if not client:
        return _WAVE_WITHOUT_CLIENT
    return _TASKS_PER_THREAD * sum(client.nthreads().values())
