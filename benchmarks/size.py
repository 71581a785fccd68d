"""Large files, sparse data and clusters."""

import os
import shutil
import statistics
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from scipy import sparse
from sklearn import linear_model

import leastwise as lw
from benchmarks.tables import simulated_frame
from benchmarks.timing import COMMAND, US, peak_memory, race, row
from leastwise.support.wording import duration

PANDAS_SCRIPT = """
import sys, pandas, sklearn.linear_model
table = getattr(pandas, "read_" + sys.argv[1].rpartition(".")[2])(sys.argv[1])
target = table.pop("y")
model = sklearn.linear_model.LinearRegression().fit(table, target)
if sys.argv[2:]:
    pandas.DataFrame({"prediction": model.predict(table)}).to_csv(sys.argv[2], index=False)
"""
PANDAS_PREDICT = """
import sys, pandas, numpy
table = pandas.read_csv(sys.argv[1]).drop(columns="y")
(table @ numpy.ones(table.shape[1])).to_csv(sys.argv[2], index=False)
"""


@contextmanager
def large_file():
    """3,000,000 rows of 22 columns, about 535 MB."""
    with tempfile.TemporaryDirectory() as folder:
        simulated_frame(3_000_000, 21).write_csv(Path(folder, "large.csv"), float_precision=5)
        yield Path(folder, "large.csv")


def measured(*arguments, rounds=3):
    runs = [peak_memory(*arguments) for _ in range(rounds + 1)][1:]
    return statistics.median(seconds for seconds, _ in runs), max(
        megabytes for _, megabytes in runs
    )


def files():
    with large_file() as path:
        parquet, model, output, tenfold = (
            path.with_name(name) for name in ("l.parquet", "m.json", "o.csv", "x10.csv")
        )
        pl.scan_csv(path).sink_parquet(parquet)
        size = f"{path.stat().st_size / 1e6:.0f} MB CSV"
        jobs = {
            f"fit, {size}": (
                ["fit", path, "--target", "y", "--save", model],
                [PANDAS_SCRIPT, path],
                3,
            ),
            "fit, the same as Parquet": (
                ["fit", parquet, "--target", "y"],
                [PANDAS_SCRIPT, parquet],
                1,
            ),
            f"predict, {size}": (
                ["predict", model, path, "--output", output],
                [PANDAS_PREDICT, path, output],
                1,
            ),
        }
        found = {}
        for job, (ours, theirs, target) in jobs.items():
            found[job], peer = measured(COMMAND, *ours), measured(sys.executable, "-c", *theirs)
            yield [
                *row(job, {US: found[job][0], "pandas + sklearn": peer[0]}, target),
                f"{found[job][1]:.0f} MB, against {peer[1]:,.0f}",
            ]
        with tenfold.open("wb") as copies:
            for copy in range(10):
                with path.open("rb") as source:
                    source.seek(len(source.readline()) if copy else 0)
                    shutil.copyfileobj(source, copies)
        (seconds, peak), (base_seconds, base_peak) = (
            measured(COMMAND, "fit", tenfold, "--target", "y", rounds=1),
            found[f"fit, {size}"],
        )
        growth = f"{seconds / base_seconds:.1f}× the time, {peak / base_peak:.2f}× the memory"
        missed = "" if seconds <= 11 * base_seconds and peak <= 1.2 * base_peak else ", **missed**"
        yield [
            "fit, ten times the CSV",
            duration(seconds),
            "",
            growth,
            f"at most 11× and 1.2×{missed}",
            f"{peak:.0f} MB",
        ]


files.header = [
    "Job, whole process",
    US,
    "Peers",
    "Speed-up",
    "Target",
    "Peak memory (target: under 700 MB)",
]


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
    import dask.array
    from dask_ml.linear_model import LinearRegression

    with large_file() as path:
        for copy in range(3):
            os.link(path, path.with_name(f"copy-{copy}.csv"))
        times = {}
        for workers in (1, 2):
            with cluster(workers) as client:
                address = client.scheduler.address
                times[workers] = race(
                    {
                        US: lambda address=address: lw.fit(
                            path.parent, target="y", scheduler=address
                        )
                    },
                    None,
                    2,
                )[US]
        yield row(
            f"`lw.fit`, {4 * path.stat().st_size / 1e9:.1f} GB of CSV, two workers",
            {US: times[2], "one worker": times[1]},
            1.6,
        )
    with cluster(2):
        X = (
            dask.array.random.default_rng(0)
            .standard_normal((4_000_000, 20), chunks=(500_000, 20))
            .persist()
        )
        y = (
            X @ np.linspace(-1, 1, 20)
            + dask.array.random.default_rng(1).standard_normal(len(X), chunks=500_000)
        ).persist()
        contenders = {
            US: lambda: lw.LinearRegression().fit(X, y).coef_,
            "dask-ml": lambda: LinearRegression(C=1e9).fit(X, y).coef_,
        }
        yield row(
            "`LinearRegression`, a Dask array of 4,000,000 × 20, two workers",
            race(contenders, 1e-3, 3),
            5,
        )


def sparse_ridge():
    random = np.random.default_rng(0)
    X = sparse.random_array((1_000_000, 100_000), density=2e-4, format="csr", rng=random)
    y = X @ random.normal(size=X.shape[1]) + random.normal(size=X.shape[0])
    for name, matrix in (
        ("even", X),
        ("uneven", sparse.csr_array(X * 10 ** random.uniform(-1, 1, X.shape[1]))),
    ):
        contenders = {
            US: lambda matrix=matrix: lw.Ridge().fit(matrix, y).coef_,
            "sklearn": lambda matrix=matrix: linear_model.Ridge(tol=1e-12).fit(matrix, y).coef_,
        }
        yield row(
            f"`Ridge`, sparse 1,000,000 × 100,000, 20 entries a row, {name} scales",
            race(contenders, 1e-8, 3),
            2,
        )
