"""`lw.fit` on a tall simulated frame: against our own class, against peers, and on more threads."""

import os
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import leastwise as lw
from benchmarks.by_hand import NUMPY, clustered_errors_by_hand, errors_by_hand
from benchmarks.outside import FIXEST, in_r
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    HEADER,
    MANY_CORES,
    US,
    WITH_DEFAULT,
    needs_many_cores,
    race,
    row,
    row_with_default,
    simulated,
    simulated_frame,
)

SIZE = (1_000_000, 32)
TALLER = (4_000_000, 32)
CLUSTERS = 1_000
FEATURES = " + ".join(f"x{at}" for at in range(SIZE[1]))
WITHIN_CLASS = 0.333  # no more than three times as long
WITHIN_READ = 0.5
SCALING = {2: 1.9, MANY_CORES: 8}  # the speed-up over one thread


def with_firms(frame):
    return frame.with_columns(firm=np.random.default_rng(0).integers(0, CLUSTERS, len(frame)))


def errors(table, **options):
    """A contender that answers with the slopes' standard errors."""
    return lambda: np.array(lw.fit(table, f"y ~ {FEATURES}", **options).coefficients["std_error"])[
        1:
    ]


def whole_fit(table):
    """A model makes its table of variables only when asked."""
    return lw.fit(table, target="y").variables


def overhead():
    X, y = simulated(*SIZE)
    frame = simulated_frame(*SIZE)
    for kind, table in (("polars", frame), ("pandas", frame.to_pandas())):
        contenders = {
            US: partial(whole_fit, table),
            "our `LinearRegression`": lambda: lw.LinearRegression().fit(X, y),
        }
        yield row(f"A {kind} frame of 1,000,000 × 32", race(contenders, agree=None), WITHIN_CLASS)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.parquet")
        simulated_frame(*TALLER).write_parquet(path)
        contenders = {
            US: partial(whole_fit, path),
            "polars reading it": lambda: pl.read_parquet(path).height,
        }
        yield row("Parquet of 4,000,000 × 32", race(contenders, agree=None), WITHIN_READ)


def threads():
    frame = with_firms(simulated_frame(*TALLER))
    jobs = {"By default": {}, "HC3": {"std_errors": "hc3"}, "Clusters": {"cluster": "firm"}}
    for name, options in jobs.items():
        for count, target in SCALING.items():
            job = f"{name}, 4,000,000 × 32, {count} threads"
            if count == MANY_CORES and os.cpu_count() < MANY_CORES:
                yield [*needs_many_cores(job, f"{target}×"), ""]
                continue
            shared = errors(frame, threads=count, **options)
            times = race({US: shared, "one thread": errors(frame, threads=1, **options)})
            yield [*row(job, times, target), f"{main_thread_share(shared):.0%}"]


threads.header = [*HEADER, "Share of CPU time on the main thread"]


def main_thread_share(run):
    main = time.thread_time()
    every = time.process_time()
    run()
    return (time.thread_time() - main) / (time.process_time() - every)


def inference():
    X, y = simulated(*SIZE)
    frame = with_firms(simulated_frame(*SIZE))

    def against(job, peers, **options):
        ours = {US: errors(frame, **options, **BARE), BY_DEFAULT: errors(frame, **options)}
        return row_with_default(f"{job}, 1,000,000 × 32", race(ours | peers))

    peers = {NUMPY: lambda: errors_by_hand(X, y)}
    yield against("classical errors", peers, std_errors="classical")
    peers = {NUMPY: lambda: errors_by_hand(X, y, hc3=True)}
    yield against("HC3 errors", peers, std_errors="hc3")
    with in_r(frame, FIXEST) as r:
        peers = r({"fixest": f"se(feols(y ~ {FEATURES}, d, cluster = ~firm, lean = TRUE))[-1]"})
        peers[NUMPY] = lambda: clustered_errors_by_hand(X, y, frame["firm"].to_numpy())
        yield against(f"{CLUSTERS:,} clusters", peers, cluster="firm", std_errors="cluster")


inference.header = WITH_DEFAULT
