"""Running a reduce on Dask. Workers load their own rows inside each task, so a lost worker loses no data."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from leastwise.errors import ClusterError, LeastwiseError
from leastwise.support.optional import import_with

CONNECT_SECONDS, WORKER_SECONDS = 5, 30

_client: ContextVar[Any] = ContextVar("client", default=None)


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__")


@contextmanager
def connected(address: str | None, workers: int) -> Iterator[None]:
    """Use the scheduler at this address, or with "local" a cluster on loopback that lasts as long as the block."""
    if address is None:
        yield
        return
    distributed = import_with("dask", "distributed")
    with ExitStack() as stack:
        try:
            scheduler = (
                stack.enter_context(_local_cluster(distributed, workers))
                if address == "local"
                else address
            )
            client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            stack.callback(client.close)
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise ClusterError(
                f"The Dask scheduler at {address} has no workers. Start one with: dask worker {address}"
            ) from None
        except (OSError, ValueError) as error:
            raise ClusterError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Check that it "
                "is running, or use --scheduler local."
            ) from None
        stack.callback(_client.reset, _client.set(client))
        yield


@contextmanager
def _local_cluster(distributed: Any, workers: int) -> Iterator[Any]:
    import tempfile

    import dask

    with (
        _environment_kept(),
        tempfile.TemporaryDirectory(prefix="leastwise-") as scratch,
        dask.config.set(temporary_directory=scratch),
    ):
        loopback = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "worker_dashboard_address": "127.0.0.1:0",
        }
        quiet = {"silence_logs": logging.CRITICAL, "scheduler_kwargs": {"dashboard": False}}
        with distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            env={"POLARS_MAX_THREADS": "1"},
            **loopback,
            **quiet,
        ) as cluster:
            yield cluster


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Dask sets its workers' variables in this process too, and OMP_NUM_THREADS=1 would slow every later fit."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@dataclass(frozen=True)
class _Guarded:
    """Carries bad input back as a value, so that the first fault in the table is the one reported."""

    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, LeastwiseError):
                return argument
        try:
            return self.function(*arguments)
        except LeastwiseError as error:
            return error


def task(function: Callable[..., Any], *inputs: Any) -> Any:
    """A lazy call. The inputs are other tasks, or partitions of a Dask collection."""
    import dask

    return dask.delayed(_Guarded(function), name=f"leastwise-{uuid4().hex}", traverse=False)(
        *inputs
    )


def gather(tasks: Sequence[Any]) -> list[Any]:
    """On the scheduler that `connected` names, or else on Dask's current one."""
    import dask

    results = list(dask.compute(*tasks, scheduler=_client.get()))
    for result in results:
        if isinstance(result, LeastwiseError):
            raise result
    return results


def merge_in_tree(tasks: Sequence[Any], merge: Callable[[Any, Any], Any]) -> Any:
    """Neighbours merge pair by pair, so the order of the arithmetic never depends on timing."""
    while len(tasks) > 1:
        tasks = [
            task(merge, *tasks[at : at + 2]) if at + 1 < len(tasks) else tasks[at]
            for at in range(0, len(tasks), 2)
        ]
    return gather(tasks)[0]


def in_waves(tasks: Sequence[Any]) -> Iterator[Any]:
    """The results in order, with only as many held at once as keep the workers busy."""
    client = _client.get()
    size = 2 * sum(client.nthreads().values()) if client else 4
    for start in range(0, len(tasks), size):
        yield from gather(tasks[start : start + size])
