"""Huber, MM and median regression, on simulated rows whose noise has heavy tails."""

import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import statsmodels.api as sm
from sklearn import linear_model

import leastwise as lw
from benchmarks.outside import outside
from benchmarks.timing import COMMAND, HEADER, US, process, race, row, shape
from leastwise.support.wording import duration

TALL = (500_000, 10)
SMALL = (20, 3)
WIDE = (5_000, 300)
# Where the peers would take minutes on those.
MM_TALL = (20_000, 10)
MM_WIDE = (1_000, 30)
PROGRAMME_TALL = (5_000, 10)

AGREE = 1e-3  # at their default tolerances, the peers stop short
MM_AGREE = 1e-2  # rlm's random start also leaves its scale a little high
ROUNDS = 3
BUDGET = 3.0  # seconds for each contender

BY_DEFAULT = "by default"
WITH_DEFAULT = [*HEADER, "With folds and checks"]

STATSMODELS_SCRIPT = """
import sys, pandas, statsmodels.api as sm
table = pandas.read_csv(sys.argv[1], engine="pyarrow")
model = sm.RLM if sys.argv[2] == "huber" else sm.QuantReg
y = table.pop("y")
model(y, sm.add_constant(table)).fit().summary()
"""


def heavy_tailed(rows, columns):
    """The noise is t with 3 degrees of freedom."""
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    return X, X @ random.standard_normal(columns) + random.standard_t(3, rows)


def as_table(X, y):
    return pl.DataFrame({f"x{at}": column.copy() for at, column in enumerate(X.T)} | {"y": y})


def ours(table, loss, **options):
    def run():
        model = lw.fit(table, target="y", loss=loss, **options)
        return model.coefficients["estimate"].to_numpy()[1:]

    return run


def with_statsmodels(model, X, y):
    design = sm.add_constant(X)

    def run():
        fitted = model(y, design).fit()
        assert np.isfinite(fitted.bse).all()
        return fitted.params[1:]

    return run


@contextmanager
def in_r(table, jobs):
    """A contender for each named job, or none if R is absent."""
    if not shutil.which("Rscript"):
        yield {}
        return
    with outside("Rscript", "robust.R", table.to_pandas()) as job:
        yield {name: job(one) for name, one in jobs.items()}


def against_peers(title, loss, size, jobs, *, statsmodels=None, target=1, agree=AGREE):
    """One row, if there is any peer to race."""
    X, y = heavy_tailed(*size)
    table = as_table(X, y)
    with in_r(table, jobs) as peers:
        if statsmodels:
            peers["statsmodels"] = with_statsmodels(statsmodels, X, y)
        if not peers:
            return
        bare = ours(table, loss, folds=0, no_checks=True)
        contenders = {US: bare, BY_DEFAULT: ours(table, loss), **peers}
        times = race(contenders, agree, ROUNDS, BUDGET)
    by_default = times.pop(BY_DEFAULT)
    yield [*row(f"{title}, {shape(*size)}", times, target), duration(by_default)]


def tables():
    rlm = {"rlm": "huber"}
    yield from against_peers("Huber", "huber", TALL, rlm, statsmodels=sm.RLM, target=4)
    yield from against_peers("Huber", "huber", SMALL, rlm, statsmodels=sm.RLM)
    yield from against_peers("Huber", "huber", WIDE, rlm)

    for size in (MM_TALL, SMALL, MM_WIDE):
        yield from against_peers("MM", "mm", size, {"rlm": "mm"}, agree=MM_AGREE)
    yield alone("MM", "mm", TALL)

    pfn, fn, br = ({f"rq {method}": method} for method in ("pfn", "fn", "br"))
    yield from against_peers("Median", "quantile", TALL, pfn, statsmodels=sm.QuantReg, target=3)
    yield from against_peers("Median", "quantile", SMALL, fn | br)  # statsmodels stalls
    yield from against_peers("Median", "quantile", WIDE, fn)


tables.header = WITH_DEFAULT


def alone(title, loss, size):
    table = as_table(*heavy_tailed(*size))
    contenders = {US: ours(table, loss, folds=0, no_checks=True), BY_DEFAULT: ours(table, loss)}
    times = race(contenders, AGREE, ROUNDS, BUDGET)
    return [
        f"{title}, {shape(*size)}",
        duration(times[US]),
        "",
        "",
        "",
        duration(times[BY_DEFAULT]),
    ]


def classes():
    for size in (TALL, SMALL, WIDE):
        yield of_class("HuberRegressor", size)
    for size in (PROGRAMME_TALL, SMALL, MM_WIDE):
        yield of_class("QuantileRegressor", size, alpha=0)


def of_class(name, size, **options):
    X, y = heavy_tailed(*size)

    def fit_by(library):
        return lambda: getattr(library, name)(**options).fit(X, y).coef_

    times = race({US: fit_by(lw), "sklearn": fit_by(linear_model)}, AGREE, ROUNDS, BUDGET)
    return row(f"`{name}.fit`, {shape(*size)}", times)


def commands():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        as_table(*heavy_tailed(*TALL)).write_csv(path, float_precision=5)
        for loss in ("huber", "quantile"):
            fit = [COMMAND, "fit", path, "--target", "y", "--loss", loss]
            contenders = {
                US: process(*fit, "--folds", 0, "--no-checks"),
                BY_DEFAULT: process(*fit),
                "pandas + statsmodels": process(
                    sys.executable, "-c", STATSMODELS_SCRIPT, path, loss
                ),
            }
            times = race(contenders, rounds=2, budget=BUDGET)
            by_default = times.pop(BY_DEFAULT)
            job = f"`--loss {loss}`, {shape(*TALL)} from CSV, whole process"
            yield [*row(job, times), duration(by_default)]


commands.header = WITH_DEFAULT
