"""The one threaded reduce. It leaves no thread behind and no setting changed, so it is safe to fork."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def thread_count(requested: int | None = None) -> int:
    """The request or else the usable cores, within the limit that joblib and Dask give their workers."""
    if requested:
        return requested
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def result_of(future: Future[T]) -> T:
    """Waits in short spells: once polars has set its own handler for Ctrl-C, a plain wait sleeps through it."""
    while not wait([future], timeout=0.1).done:
        pass
    return future.result()


def in_order(tasks: Iterable[Callable[[], T]], threads: int | None = None) -> Iterator[T]:
    """Run the tasks on threads and yield their results in order, with only a few in flight."""
    threads = thread_count(threads)
    if threads == 1:
        yield from (task() for task in tasks)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="leastwise")
    running: deque[Future[T]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(task))
            if len(running) > threads:
                yield result_of(running.popleft())
        while running:
            yield result_of(running.popleft())
    finally:
        pool.shutdown(cancel_futures=True)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the caller is busy with the last."""
    with ThreadPoolExecutor(1, thread_name_prefix="leastwise") as pool:
        coming = pool.submit(next, items, None)
        while (item := result_of(coming)) is not None:
            coming = pool.submit(next, items, None)
            yield item


class _BlasLimit:
    """Counts its users, so that when calls overlap only the last to leave restores the setting."""

    lock, users = threading.Lock(), 0
    limiter: Any = None


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """For passes whose own threads call BLAS, which would otherwise oversubscribe the cores."""
    with _BlasLimit.lock:
        if not _BlasLimit.users:
            _BlasLimit.limiter = _controller().limit(limits=1, user_api="blas")
        _BlasLimit.users += 1
    try:
        yield
    finally:
        with _BlasLimit.lock:
            _BlasLimit.users -= 1
            if not _BlasLimit.users:
                _BlasLimit.limiter.restore_original_limits()
