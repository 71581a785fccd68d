"""Huber, MM and median regression, on simulated rows whose noise has heavy tails."""

import tempfile
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model

import leastwise as lw
from benchmarks.outside import HAS_R, in_r, r_process
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    COMMAND,
    US,
    WITH_DEFAULT,
    as_table,
    process,
    race,
    row,
    row_with_default,
    scaled,
    shape,
)

TALL = (500_000, 10)
FROM_FILE = (200_000, 10)
SMALL = (20, 3)
WIDE = (2_000, 150)
# Where the peers would take minutes on those.
MM_TALL = (10_000, 10)
MM_WIDE = (1_000, 20)
PROGRAMME_TALL = (4_000, 10)

AGREE = 1e-3  # at their default tolerances, the peers stop short
MM_AGREE = 1e-2  # rlm's random start also leaves its scale a little high

# R starts from the matrix, which is quicker than a formula. summary gives rlm's standard errors.
MATRIX = "y <- d$y; x <- cbind(1, as.matrix(d[names(d) != 'y']))"
HUBER = {"rlm": "summary(MASS::rlm(x, y))$coefficients[-1, 1]"}
MM = {"lmrob": "set.seed(1); robustbase::lmrob.fit(x, y, robustbase::lmrob.control())$coef[-1]"}
RLM_MM = {"rlm": "set.seed(1); summary(MASS::rlm(x, y, method = 'MM'))$coefficients[-1, 1]"}


def rq(method):
    return {f"rq {method}": f"quantreg::rq.fit(x, y, method = '{method}')$coefficients[-1]"}


def heavy_tailed(rows, columns):
    """The noise is t with 3 degrees of freedom."""
    rows = scaled(rows, floor=1_000)
    columns = scaled(columns, floor=20)
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    return X, X @ random.standard_normal(columns) + random.standard_t(3, rows)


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


def against_peers(title, loss, size, jobs, *, stand_in=None, target=1, agree=AGREE):
    """statsmodels is slower than R, so its model takes part only where R is absent."""
    X, y = heavy_tailed(*size)
    table = as_table(X, y)
    contenders = {US: ours(table, loss, **BARE), BY_DEFAULT: ours(table, loss)}
    if stand_in and not HAS_R:
        contenders["statsmodels"] = with_statsmodels(stand_in, X, y)
    with in_r(table, MATRIX) as r:
        times = race(contenders | r(jobs), agree)
    return row_with_default(f"{title}, {shape(*size)}", times, target)


def tables():
    yield against_peers("Huber", "huber", TALL, HUBER, stand_in=sm.RLM, target=4)
    for size in (SMALL, WIDE):
        yield against_peers("Huber", "huber", size, HUBER, stand_in=sm.RLM)
    yield against_peers("Median", "quantile", TALL, rq("pfn"), stand_in=sm.QuantReg, target=3)
    yield against_peers("Median", "quantile", SMALL, rq("fn") | rq("br"))
    yield against_peers("Median", "quantile", WIDE, rq("fn"))
    for size, jobs in ((MM_TALL, MM), (SMALL, MM | RLM_MM), (MM_WIDE, MM)):
        yield against_peers("MM", "mm", size, jobs, agree=MM_AGREE)


tables.header = WITH_DEFAULT


def classes():
    for size in (TALL, SMALL, WIDE):
        yield of_class("HuberRegressor", size)
    for size in (PROGRAMME_TALL, SMALL, MM_WIDE):
        yield of_class("QuantileRegressor", size, alpha=0)


def of_class(name, size, **options):
    X, y = heavy_tailed(*size)

    def fit_by(library):
        return lambda: getattr(library, name)(**options).fit(X, y).coef_

    times = race({US: fit_by(lw), "sklearn": fit_by(linear_model)}, AGREE)
    return row(f"`{name}.fit`, {shape(*size)}", times)


def commands():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        as_table(*heavy_tailed(*FROM_FILE)).write_csv(path, float_precision=5)
        for loss, jobs in (("huber", HUBER), ("quantile", rq("pfn"))):
            [(peer, code)] = jobs.items()
            fit = [COMMAND, "fit", path, "--target", "y", "--loss", loss]
            contenders = {
                US: process(*fit, "--folds", 0, "--no-checks"),
                BY_DEFAULT: process(*fit),
                **r_process(peer, f"{MATRIX}; {code}", path),
            }
            job = f"`--loss {loss}`, {shape(*FROM_FILE)} from CSV, whole process"
            yield row_with_default(job, race(contenders))


commands.header = WITH_DEFAULT
