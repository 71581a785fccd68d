"""Table work in a forked process.

A fork copies polars' thread pool without its threads, and the next query waits for them for ever. So a
process that was forked after polars was loaded hands each call on a table to a fresh interpreter.
"""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_has_dead_pool = False


def _after_fork() -> None:
    global _has_dead_pool
    _has_dead_pool = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def safe_after_fork(function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        if not _has_dead_pool:
            return function(*arguments, **keywords)
        import pickle  # between two of our own processes, through a pipe, as multiprocessing does
        import subprocess

        command = [
            sys.executable,
            "-c",
            f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as f; f._serve()",
        ]
        request = pickle.dumps((call, arguments, keywords))
        result, error = pickle.loads(
            subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True).stdout
        )
        if error:
            raise error
        return result

    return call


def _serve() -> None:
    import pickle

    function, arguments, keywords = pickle.load(sys.stdin.buffer)
    reply, sys.stdout = sys.stdout.buffer, sys.stderr
    outcome: tuple[Any, Exception | None]
    try:
        outcome = function(*arguments, **keywords), None
    except Exception as error:
        outcome = None, error
    reply.write(pickle.dumps(outcome))
    reply.flush()
