"""Table work in a forked process.

A fork copies polars' thread pool without its threads, and the next query waits for them for ever.
So a process that was forked after polars was loaded hands each call on a table to a fresh
interpreter. The call and its outcome are pickled through a pipe between two of our own processes,
as multiprocessing does.
"""

import os
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from leastwise.errors import DataError

P = ParamSpec("P")
T = TypeVar("T")

_has_dead_pool = False


def _after_fork() -> None:
    global _has_dead_pool
    _has_dead_pool = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def safe_after_fork(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that uses polars, so that it works in a forked process too."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _has_dead_pool:
            # Pickle finds a function by its name, and that name now belongs to `call`.
            return _in_fresh_interpreter(partial(call, *arguments, **keywords))
        return function(*arguments, **keywords)

    return call


def _in_fresh_interpreter(job: Callable[[], T]) -> T:
    """Have another process `_serve` the job. Return what it returns, or raise what it raises."""
    import pickle
    import subprocess

    script = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as forks; forks._serve()"
    try:
        call = pickle.dumps(job)
    except TypeError as refusal:  # as for a generator or a cursor
        raise DataError(
            f"A forked process must hand its tables to a fresh one, but {refusal}. "
            'Pass a frame or a path, or start processes with "spawn".'
        ) from None
    served = subprocess.run(
        [sys.executable, "-c", script], input=call, stdout=subprocess.PIPE, check=True
    )
    result, error = pickle.loads(served.stdout)
    if error:
        raise error
    return result


def _serve() -> None:
    """Run the job on standard input, and write its result and its error to standard output."""
    import pickle

    job = pickle.load(sys.stdin.buffer)
    reply = sys.stdout.buffer
    sys.stdout = sys.stderr  # whatever the job prints must stay out of the reply
    outcome: tuple[object, Exception | None]
    try:
        outcome = (job(), None)
    except Exception as error:
        outcome = (None, error)
    reply.write(pickle.dumps(outcome))
    reply.flush()
