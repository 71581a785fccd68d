"""From a file or a frame to a model."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from sklearn import linear_model

import leastwise as lw
from benchmarks.timing import COMMAND, US, process, race, row, simulated
from leastwise.core.blocks import Block
from leastwise.core.moments import merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import ArrayRows

STATSMODELS_SCRIPT = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1])
print(sm.OLS(table.pop("y"), sm.add_constant(table)).fit().summary())
"""


def simulated_frame(rows, columns, seed=0):
    X, y = simulated(rows, columns, seed)
    return pl.DataFrame(X, [f"x{k}" for k in range(columns)], orient="row").with_columns(y=y)


def slopes(model):
    return np.array(model.coefficients["estimate"][1:])


def files():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        simulated_frame(200, 3).write_csv(path, float_precision=2)
        contenders = {
            US: process(COMMAND, "fit", path, "--target", "y"),
            "pandas + statsmodels": process(sys.executable, "-c", STATSMODELS_SCRIPT, path),
        }
        yield row("Command line, 200 rows, whole process", race(contenders), 2)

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

    frame = simulated_frame(500_000, 3).to_pandas()
    frame["shop"] = [
        f"shop {number}" for number in np.random.default_rng(0).integers(0, 1000, len(frame))
    ]

    def one_hot():
        X = pd.get_dummies(frame.drop(columns="y"), drop_first=True, dtype=float)
        return linear_model.LinearRegression().fit(X, frame.y).coef_[:3]

    times = race(
        {US: lambda: slopes(lw.fit(frame, target="y"))[:3], "sklearn, dense one-hot": one_hot}
    )
    yield row("`lw.fit`, 500,000 rows, a category of 1,000 levels", times, 10)


def inference():
    import statsmodels.api as sm

    frame = simulated_frame(1_000_000, 32).to_pandas()
    X = sm.add_constant(frame.drop(columns="y"))
    for kind, target in (("auto", 30), ("classical", 30), ("hc3", 10)):
        options = {} if kind == "auto" else {"std_errors": kind, "no_checks": True, "folds": 0}
        contenders = {
            US: lambda options=options: lw.fit(frame, target="y", **options).coefficients.std_error,
            "statsmodels": lambda kind=kind: (
                sm.OLS(frame.y, X).fit(cov_type="HC3" if kind == "hc3" else "nonrobust").bse
            ),
        }
        job = "with its default folds and checks" if kind == "auto" else f"{kind} errors alone"
        yield row(f"`lw.fit`, 1,000,000 × 32, {job}", race(contenders, rounds=3), target)


def reports():
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder, f"{rows}.html") for rows in (200, 1_000_000)}
        models = {rows: lw.fit(simulated_frame(rows, 8), target="y") for rows in paths}
        times = race(
            {
                US: lambda: models[1_000_000].report(paths[1_000_000]),
                "200 rows": lambda: models[200].report(paths[200]),
            },
            rounds=3,
        )
        megabytes = paths[1_000_000].stat().st_size / 1e6
        yield row(
            f"`model.report`, 1,000,000 rows: {megabytes:.2f} MB (target: under 2)", times, 0.5
        )
