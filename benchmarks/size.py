"""Large files, sparse data and clusters."""

import os
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse import linalg
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import COMMAND, HEADER, US, peak_memory, race, row, scaled, simulated_frame
from leastwise.support.wording import duration

ROWS = 2_245_000  # of 22 columns, which come to 400 MB of CSV
COPIES = 10
MOST_MEMORY_GROWTH = 1.2
WITHIN_STREAM = 0.8  # no more than 1.25 times as long

# Ridge with next to no penalty is scikit-learn's quickest least squares.
FIT_SCRIPT = """
import importlib, sys, sklearn.linear_model
library, path = sys.argv[1:]
table = getattr(importlib.import_module(library), "read_" + path.rpartition(".")[2])(path)
matrix = table.to_numpy()
sklearn.linear_model.Ridge(1e-9).fit(matrix[:, :-1], matrix[:, -1])
"""
STREAM_SCRIPT = """
import sys, polars as pl
pl.scan_csv(sys.argv[1]).sum().collect(engine="streaming")
"""
PREDICT_SCRIPT = """
import sys, polars as pl
pl.scan_csv(sys.argv[1]).select(pl.sum_horizontal(0.5 * pl.exclude("y"))).sink_csv(sys.argv[2])
"""


@contextmanager
def large_files(count):
    """So many files of different rows from one model, alone in a folder."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"part-{number}.csv") for number in range(count)]
        parts = simulated_frame(count * ROWS, 21).iter_slices(scaled(ROWS))
        for path, part in zip(paths, parts, strict=True):
            part.write_csv(path, float_precision=5)
        yield paths


def race_processes(commands):
    """Each process's median seconds, and the megabytes at its last run's peak."""
    peaks = {}

    def run(name):
        peaks[name] = peak_memory(*commands[name])

    return race({name: partial(run, name) for name in commands}), peaks


def python(script, *arguments):
    return [sys.executable, "-c", script, *arguments]


def fit(path):
    return [COMMAND, "fit", path, "--target", "y"]


def files():
    with large_files(2) as (path, _), tempfile.TemporaryDirectory() as folder:
        yield from csv_fits(path, Path(folder))
        parquet = Path(folder, "table.parquet")
        pl.scan_csv(path).sink_parquet(parquet)
        theirs = {"polars + sklearn": python(FIT_SCRIPT, "polars", parquet)}
        yield with_memory("fit, the same as Parquet", *race_processes({US: fit(parquet)} | theirs))
        output = Path(folder, "predictions.csv")
        commands = {
            US: [COMMAND, "predict", Path(folder, "model.json"), path, "--output", output],
            "polars": python(PREDICT_SCRIPT, path, output),
        }
        yield with_memory("predict, 400 MB of CSV", *race_processes(commands))


files.header = [*HEADER, "Peak memory (target: under 700 MB)"]


def with_memory(job, times, peaks, target=1):
    """A row, with our peak and that of the fastest peer."""
    fastest = min((name for name in times if name != US), key=times.get)
    return [*row(job, times, target), f"{peaks[US]:,.0f} MB, against {peaks[fastest]:,.0f}"]


def csv_fits(path, folder):
    """They share one race. Ours leaves its model in the folder."""
    copied = folder / "copied.csv"
    tenth = pl.read_csv(path, n_rows=scaled(ROWS) // COPIES)
    pl.concat([tenth] * COPIES).write_csv(copied, float_precision=5)
    commands = {
        US: [*fit(path), "--save", folder / "model.json"],
        "polars + sklearn": python(FIT_SCRIPT, "polars", path),
        "pandas + sklearn": python(FIT_SCRIPT, "pandas", path),
        "polars only streaming it": python(STREAM_SCRIPT, path),
        "copied": fit(copied),
        "twice": fit(path.parent),
    }
    times, peaks = race_processes(commands)
    for job, peers, target in [
        ("fit, 400 MB of CSV", ["polars + sklearn", "pandas + sklearn"], 2.5),
        ("the same, against no fit at all", ["polars only streaming it"], WITHIN_STREAM),
    ]:
        yield with_memory(job, {name: times[name] for name in (US, *peers)}, peaks, target)
    for job, name, most in [
        (f"the same size, with {COPIES} copies of each row", "copied", 1.1),
        ("fit, two such files", "twice", 2.2),
    ]:
        longer = times[name] / times[US]
        larger = peaks[name] / peaks[US]
        missed = "" if longer <= most and larger <= MOST_MEMORY_GROWTH else ", **missed**"
        ratios = f"{longer:.1f}× the time, {larger:.2f}× the memory"
        goal = f"at most {most}× and {MOST_MEMORY_GROWTH}×{missed}"
        yield [job, duration(times[name]), "", ratios, goal, f"{peaks[name]:,.0f} MB"]


@contextmanager
def cluster(workers):
    from distributed import Client, LocalCluster

    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        mock.patch.dict(os.environ),  # Dask would leave later suites with OMP_NUM_THREADS=1
        LocalCluster(
            n_workers=workers, threads_per_worker=1, env={"POLARS_MAX_THREADS": "1"}, **loopback
        ) as running,
        Client(running) as client,
    ):
        yield client


def clusters():
    with large_files(2) as paths, cluster(1) as one, cluster(2) as two:
        ours = partial(lw.fit, paths[0].parent, target="y")
        contenders = {
            US: partial(ours, scheduler=two.scheduler.address),
            "one worker": partial(ours, scheduler=one.scheduler.address),
        }
        yield row("`lw.fit`, 800 MB of CSV, two workers", race(contenders, agree=None), 1.6)
        yield dask_array()  # on the later cluster, whose client is the default


def dask_array():
    import dask.array

    random = dask.array.random.default_rng(0)
    chunk = scaled(500_000)
    X = random.standard_normal((8 * chunk, 20), chunks=(chunk, 20)).persist()
    y = (X @ np.linspace(-1, 1, 20) + random.standard_normal(len(X), chunks=chunk)).persist()

    def products(X, y):
        design = np.column_stack([np.ones(len(y)), X, y])
        return design.T @ design

    def by_hand():
        pairs = zip(X.to_delayed().ravel(), y.to_delayed(), strict=True)
        total = sum(dask.compute(*[dask.delayed(products)(*pair) for pair in pairs]))
        return np.linalg.solve(total[:-1, :-1], total[:-1, -1])[1:]

    contenders = {US: lambda: lw.LinearRegression().fit(X, y).coef_, "Dask by hand": by_hand}
    return row("`LinearRegression`, a Dask array of 4,000,000 × 20, two workers", race(contenders))


def by_conjugate_gradients(X, y):
    """Ridge with a strength of 1, preconditioned by the columns' sums of squares."""
    means = X.mean(axis=0)
    squares = np.bincount(X.indices, X.data**2, X.shape[1]) + 1

    def product(slopes):
        return X.T @ (X @ slopes - means @ slopes) + slopes

    system = linalg.LinearOperator((X.shape[1],) * 2, product, dtype=float)
    return linalg.cg(system, X.T @ (y - y.mean()), rtol=1e-12, M=sparse.diags_array(1 / squares))[0]


def sparse_ridge():
    random = np.random.default_rng(0)
    size = (scaled(500_000), scaled(50_000))
    X = sparse.random_array(size, density=20 / size[1], format="csr", rng=random)
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=X.shape[0])
    uneven = sparse.csr_array(X * 10 ** random.uniform(-1, 1, X.shape[1]))
    for name, matrix in (("even", X), ("uneven", uneven)):
        contenders = {
            US: lambda matrix=matrix: lw.Ridge().fit(matrix, y).coef_,
            "SciPy's preconditioned `cg`": partial(by_conjugate_gradients, matrix, y),
        }
        if matrix is X:  # with uneven scales, it takes dozens of times as long
            contenders["sklearn"] = lambda: linear_model.Ridge(tol=1e-12).fit(X, y).coef_
        job = f"`Ridge`, sparse 500,000 × 50,000, 20 entries a row, {name} scales"
        yield row(job, race(contenders, agree=1e-7), 2)
