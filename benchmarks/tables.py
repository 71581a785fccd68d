"""From a file or a frame to a model."""

import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn import linear_model, preprocessing

import leastwise as lw
from benchmarks.outside import FIXEST, in_r
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    US,
    WITH_DEFAULT,
    race,
    row,
    row_with_default,
    scaled,
    simulated_frame,
)
from leastwise.core.blocks import Block
from leastwise.core.moments import merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import ArrayRows
from leastwise.support.wording import duration

# For a category of 4,900 levels: a tenth of what the fit once took.
WITH_SHOP = "y ~ x0 + x1 + x2 + shop"  # a category of so many levels is left out unless named
MOST_SECONDS = 3
MOST_MEGABYTES = 310


def slopes(model):
    return np.array(model.coefficients["estimate"][1:])


def files():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        simulated_frame(1_000_000, 21).write_csv(path, float_precision=5)

        def unchecked():
            """What a clean file would cost if nothing about it were examined: parse, and reduce."""
            table = pl.read_csv(path).to_numpy()
            ArrayRows(Block(table[:, :-1], table[:, -1:])).reduce(
                Pass.first(table.shape), merge_foldwise
            )

        times = race(
            {US: lambda: slopes(lw.fit(path, target="y")), "polars and bare moments": unchecked}
        )
        yield row("`lw.fit` on a clean CSV, 1,000,000 × 22: the cost of the checks", times, 0.87)


def by_sparse_one_hot(frame):
    """It gives no standard errors."""
    levels = preprocessing.OneHotEncoder(drop="first").fit_transform(frame[["shop"]])
    X = sparse.hstack([frame.filter(like="x").to_numpy(), levels], format="csr")
    return linear_model.LinearRegression().fit(X, frame.y).coef_[:3]


def first_slopes(frame, **options):
    return slopes(lw.fit(frame, WITH_SHOP, **options))[:3]


def categories():
    for rows, levels in [(500_000, 1_000), (100_000, 4_900)]:
        frame = simulated_frame(rows, 3).to_pandas()
        shops = np.random.default_rng(0).integers(0, scaled(levels, floor=10), len(frame))
        frame["shop"] = [f"shop {number}" for number in shops]
        frame["y"] += np.sin(shops)  # so that a fit without the category would not agree
        with in_r(frame, FIXEST) as r:
            contenders = {
                US: partial(first_slopes, frame, **BARE),
                BY_DEFAULT: partial(first_slopes, frame),
                "sklearn's sparse one-hot": partial(by_sparse_one_hot, frame),
                **r({"fixest": "m <- feols(y ~ x0 + x1 + x2 | shop, d); fixef(m); coef(m)"}),
            }
            job = f"`lw.fit`, {rows:,} rows, a category of {levels:,} levels"
            yield row_with_default(job, race(contenders, agree=1e-5))
    yield cost("the same by default, with its summary", frame)
    yield cost("the same with HC3 errors", frame, std_errors="hc3")


def cost(job, frame, **options):
    def summarise():
        lw.fit(frame, WITH_SHOP, **options).summary()

    summarise()
    start = time.process_time()
    summarise()
    seconds = time.process_time() - start
    tracemalloc.start()
    summarise()
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    missed = "" if seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES else ", **missed**"
    used = f"{duration(seconds)} of CPU, {megabytes:,.0f} MB in arrays at the peak"
    goal = f"at most {MOST_SECONDS} s and {MOST_MEGABYTES} MB{missed}"
    return [job, used, "", "", goal, ""]


categories.header = WITH_DEFAULT


def reports():
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.html") for rows in (200, 1_000_000)}
        models = {rows: lw.fit(simulated_frame(rows, 8), target="y") for rows in paths}
        times = race(
            {
                US: lambda: models[1_000_000].report(paths[1_000_000]),
                "200 rows": lambda: models[200].report(paths[200]),
            },
        )
        megabytes = paths[1_000_000].stat().st_size / 1e6
        yield row(
            f"`model.report`, 1,000,000 rows: {megabytes:.2f} MB (target: under 2)", times, 0.5
        )
