"""Work on threads. It leaves no thread behind and no setting changed, so it is safe to fork."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache, partial
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

NARROW = 200  # columns
# A fit with no more rows and cells than these is over too soon to repay limiting BLAS.
FEW_ROWS = 10_000
FEW_CELLS = 1 << 16
BRIEF_SECONDS = 0.001  # work that averages less for a chunk is mostly Python's own

T = TypeVar("T")
U = TypeVar("U")

_THREAD_NAME = "leastwise"
_WAIT_SECONDS = 0.1  # the longest that Ctrl-C goes unnoticed


def thread_count(requested: int | None = None) -> int:
    """The number requested, or else the usable cores.

    Those are held within the limit that joblib and Dask give their workers.
    """
    if requested:
        return requested
    cores = _usable_cores()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if not limit.isdigit():
        return cores
    return max(1, min(cores, int(limit)))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def result_of(future: Future[T]) -> T:
    """The future's result, waited for in short spells.

    Once polars has set its own handler for Ctrl-C, a plain wait sleeps through it.
    """
    while not wait([future], timeout=_WAIT_SECONDS).done:
        pass
    return future.result()


def in_order(tasks: Iterable[Callable[[], T]], threads: int | None = None) -> Iterator[T]:
    """Run the tasks on threads and yield their results in order, with only a few in flight."""
    threads = thread_count(threads)
    if threads == 1:
        for task in tasks:
            yield task()
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix=_THREAD_NAME)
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


def threaded_unless_brief(
    work: Callable[[U], T], items: Sequence[U], threads: int | None = None
) -> Iterator[T]:
    """The work's result for each item, in order. If it proves brief, this thread does the rest.

    Brief work is mostly Python's own, so threads would only wait for each other's GIL.
    """
    seconds: list[float] = []

    def timed(item: U) -> T:
        start = time.thread_time()
        result = work(item)
        seconds.append(time.thread_time() - start)
        return result

    def is_brief() -> bool:
        return sum(seconds) < len(seconds) * BRIEF_SECONDS

    remaining = deque(items)

    def shared_tasks() -> Iterator[Callable[[], T]]:
        while remaining and not is_brief():
            yield partial(timed, remaining.popleft())

    yield from in_order(shared_tasks(), threads)
    yield from map(work, remaining)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items, each made on another thread while the caller is busy with the last."""
    with ThreadPoolExecutor(1, thread_name_prefix=_THREAD_NAME) as pool:
        coming = pool.submit(next, items, None)
        while (item := result_of(coming)) is not None:
            coming = pool.submit(next, items, None)
            yield item


class _BlasLimit:
    """Holds BLAS to the fewest threads that any user asks for. The last to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requests: list[int] = []
        self.limit: int | None = None
        self._restoration = ExitStack()

    def acquire(self, threads: int) -> None:
        with self._lock:
            self._requests.append(threads)
            self._apply()

    def release(self, threads: int) -> None:
        with self._lock:
            self._requests.remove(threads)
            self._apply()

    def _apply(self) -> None:
        limit = min(self._requests, default=None)
        if limit == self.limit:
            return
        self._restoration.close()
        self.limit = limit
        controller = _controller(has_scipy="scipy.linalg" in sys.modules)
        if limit is not None:
            limiter = controller.limit(limits=limit, user_api="blas")
            self._restoration.callback(limiter.restore_original_limits)
        # threadpoolctl ignores other threads until the one that set a limit has left such a block.
        with controller.limit(limits=None):
            pass


_blas_limit = _BlasLimit()


@cache
def _controller(*, has_scipy: bool) -> "ThreadpoolController":
    """It knows only the libraries that were loaded when it was made, and SciPy has its own BLAS."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def limited_blas(threads: int | None) -> Iterator[None]:
    """Hold BLAS to so many threads. None, or as many as there are cores, leaves it as it is."""
    if not threads or threads >= max(2, thread_count()):
        yield
        return
    _blas_limit.acquire(threads)
    try:
        yield
    finally:
        _blas_limit.release(threads)


def single_threaded_blas() -> AbstractContextManager[None]:
    """Hold BLAS to one thread, lest passes whose own threads call it oversubscribe the cores."""
    return limited_blas(1)


def spare_threads() -> int:
    """How many threads may share the work on one matrix: as many as BLAS, or one on our threads."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return 1
    return _blas_limit.limit or thread_count()


def blas_threads(rows: int, width: int) -> AbstractContextManager[None]:
    """On narrow data BLAS gains nothing from its threads, which spin while ours have work to do."""
    return single_threaded_blas() if is_tall_and_narrow(rows, width) else nullcontext()


def is_tall_and_narrow(rows: int, width: int) -> bool:
    return width < NARROW and (rows > FEW_ROWS or rows * width > FEW_CELLS)
