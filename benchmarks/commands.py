"""Whole processes, against the quickest script that does the job, in R or in Python."""

import sys
import tempfile
from pathlib import Path

from benchmarks.outside import FIXEST, r_process
from benchmarks.timing import COMMAND, US, mixed_frame, process, race, row
from leastwise.support.wording import duration

SMALL = 173
LARGE = 100_003
SMALL_ONLY = {"`sweep`", "`--report`"}  # their work on many rows is timed without the process
LONGEST_COMPILATION = 3  # seconds

INSTRUMENTED = "y ~ x2 + x3 | x0 ~ x1"
EVERY_COLUMN = "y ~ " + " + ".join([*(f"x{at}" for at in range(9)), "c0", "c1"])
RATES = "0.0003,0.001,0.003,0.01"

READ = "import sys, polars as pl\ntable = pl.read_csv(sys.argv[1])\n"
STANDARDISE = f"""{READ}from sklearn import linear_model
X = table.drop('y').to_dummies(['c0', 'c1']).to_numpy(order='c')
Z = (X - X.mean(axis=0)) / X.std(axis=0)
y = table['y'].to_numpy()
"""
PYTHON_SCRIPTS = {
    "`--penalty lasso`": f"{STANDARDISE}linear_model.LassoCV().fit(Z, y)",
    "`--solver descent`": f"{STANDARDISE}linear_model.SGDRegressor().fit(Z, y)",
    "`sweep`": f"""{STANDARDISE}for rate in ({RATES}):
    linear_model.SGDRegressor(learning_rate='constant', eta0=rate, max_iter=5, tol=None).fit(Z, y)
""",
    "`explore`": f"""{READ}print(table.describe(), table.select(pl.all().n_unique()))
print(table.drop('c0', 'c1').corr())
""",
    "`predict`": """import sys, polars as pl
numbers = sum(0.5 * pl.col(f'x{at}') for at in range(9))
effects = {f'level {at}': at / 2 for at in range(7)}
levels = sum(pl.col(name).replace_strict(effects) for name in ('c0', 'c1'))
pl.scan_csv(sys.argv[1]).select(numbers + levels).sink_csv(sys.argv[2])
""",
}
LM = "m <- lm(y ~ ., d); print(summary(m))"
R_SCRIPTS = {
    "HC3 errors": f"{FIXEST}; print(feols({EVERY_COLUMN}, d, vcov = 'hc3'))",
    "An instrument": f"{FIXEST}; print(feols({INSTRUMENTED}, d))",
    # With no interactions, the effects of a category are its coefficients.
    "`--effects`": f"{LM}; print(confint(m))",
    "`--residuals`": (
        f"{LM}; i <- lm.influence(m, do.coef = FALSE); data.table::fwrite(list(fitted(m), "
        "resid(m), i$hat, rstudent(m, i), cooks.distance(m, i)), paths[2])"
    ),
    "`--report`": (f"{LM}; pdf(paths[2]); plot(m); for (x in d[1:4]) plot(x, resid(m)); dev.off()"),
}

# Each class, its namesake in scikit-learn, and the targets for its first and later calls.
CLASSES = [
    ("LinearRegression", "LinearRegression", 0.9),
    ("RidgeCV", "RidgeCV", 0.9),
    ("HuberRegressor", "HuberRegressor", 1),
    ("LassoCV", "LassoCV", 1),
    ("GradientDescentRegressor", "SGDRegressor", 1),
]
FIRST_CALL = """import os, sys, tempfile
cache = tempfile.TemporaryDirectory()
if sys.argv[1:]:
    os.environ['NUMBA_CACHE_DIR'] = cache.name
import numpy as np
from {package} import {name}
X = np.random.default_rng(0).random((5000, 9))
{name}().fit(X[:, 1:].copy(), X[:, 0])
"""


def our_arguments(path, model, output):
    fit = ["fit", path, "--target", "y"]
    study = ["--batch-sizes", 1, "--learning-rates", RATES, "--stop", "never", "--epochs", 5]
    return {
        "HC3 errors": [*fit, "--std-errors", "hc3"],
        "An instrument": ["fit", path, INSTRUMENTED],
        "`--effects`": [*fit, "--effects", "c0"],
        "`--residuals`": [*fit, "--residuals", output],
        "`--report`": [*fit, "--report", output.with_suffix(".html")],
        "`--penalty lasso`": [*fit, "--penalty", "lasso"],
        "`--solver descent`": [*fit, "--solver", "descent"],
        "`sweep`": ["sweep", *fit[1:], *study],
        "`explore`": ["explore", *fit[1:]],
        "`predict`": ["predict", model, path, "--output", output],
    }


def script(job, *paths):
    if job in R_SCRIPTS:
        return r_process("an R script", R_SCRIPTS[job], *paths)
    return {"a Python script": process(sys.executable, "-c", PYTHON_SCRIPTS[job], *paths)}


def commands():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        model = Path(folder, "model.json")
        output = Path(folder, "out.csv")
        for rows in (SMALL, LARGE):
            mixed_frame(rows).to_csv(path, index=False)
            process(COMMAND, "fit", path, "--target", "y", "--save", model)()
            for job, arguments in our_arguments(path, model, output).items():
                if rows == LARGE and job in SMALL_ONLY:
                    continue
                times = race({US: process(COMMAND, *arguments), **script(job, path, output)})
                yield row(f"{job}, {rows:,} rows", times)


def first_calls():
    """With no compiled kernels, as after installing, and then with their cache."""
    for name, namesake, target in CLASSES:
        ours = [sys.executable, "-c", FIRST_CALL.format(package="leastwise", name=name)]
        theirs = FIRST_CALL.format(package="sklearn.linear_model", name=namesake)
        contenders = {
            US: process(*ours),
            "first": process(*ours, "with an empty cache"),
            "sklearn": process(sys.executable, "-c", theirs),
        }
        times = race(contenders)
        first = times.pop("first")
        job = f"`{name}.fit`, 5,000 × 8"
        cells = row(f"{job}, first after installing", times | {US: first}, target)
        if target == 1:
            missed = "" if first < LONGEST_COMPILATION else ", **missed**"
            cells[-1] = f"under {duration(LONGEST_COMPILATION)}{missed}"
        yield cells
        yield row(f"{job}, later", times, target)
