"""What follows a fit: effects, residuals and tables of models."""

import tempfile
from pathlib import Path

import numpy as np
import statsmodels.formula.api as smf
from statsmodels.iolib.summary2 import summary_col

import leastwise as lw
from benchmarks.interfaces import mixed_frame
from benchmarks.outside import outside
from benchmarks.timing import COMMAND, US, process, race, row

SIZES = (531, 1_000_003)
MARGINAL_EFFECTS = ".venv-marginaleffects/bin/python"
GROUPS = {"": "overall", "c0": "by a variable", "c1": "by another column"}
FORMULAS = [
    "y ~ x0",
    "y ~ x0 + x1 + x2",
    "y ~ x0 + x1 + x2 + x3 + x4 + c0",
    "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + c0 + c1",
    "y ~ x0 * x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + c0 + c1",
]


def tools():
    for rows in SIZES:
        table = mixed_frame(rows)
        for job in (effects, residuals, comparison, splines):
            yield from job(table, f"{rows:,} rows", is_large=rows > 100_000)


def effects(table, size, is_large):
    model = lw.fit(table, "y ~ x0 * x1 + x0^2 + x0 * c0")
    with outside(MARGINAL_EFFECTS, "average_slopes.py", table) as peer:
        for by, name in GROUPS.items():
            contenders = {
                US: lambda by=by: np.sort(model.effects("x0", by=by or None)["estimate"]),
                "marginaleffects": peer(by),
            }
            times = race(contenders, rounds=3, budget=10)
            yield row(f"effects, {name}, {size}", times, 20 if is_large else 2)


def residuals(table, size, is_large):
    """statsmodels refits for each external residual, so it is asked for Cook's distance alone."""
    model = lw.fit(table, FORMULAS[-1])
    peer = smf.ols(FORMULAS[-1], table).fit()
    contenders = {
        US: lambda: model.residuals()["cooks_distance"].to_numpy(),
        "statsmodels": lambda: np.asarray(peer.get_influence().cooks_distance[0]),
    }
    yield row(f"residuals, {size}", race(contenders, rounds=3), 2)


def comparison(table, size, is_large):
    contenders = {
        US: lambda: str(lw.compare(table, *FORMULAS)),
        "statsmodels": lambda: str(summary_col([smf.ols(one, table).fit() for one in FORMULAS])),
        "one lw.fit": lambda: lw.fit(table, FORMULAS[-1]),
    }
    times = race(contenders, agree=None, rounds=3)
    yield row(f"compare of 5, {size}", times, 0.5, against="one lw.fit")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.to_csv(path, index=False)
        contenders = {
            US: process(COMMAND, "compare", path, *FORMULAS),
            "one fit": process(COMMAND, "fit", path, FORMULAS[-1]),
        }
        yield row(f"the same, whole process, {size}", race(contenders, rounds=3), 0.5)


def splines(table, size, is_large):
    """The peer's natural spline has the same knots, but it neither cross-validates nor checks."""
    knots = table["x0"].quantile([0.25, 0.5, 0.75]).tolist()
    formula = "y ~ spline(x0, 4) + x1"
    contenders = {
        US: lambda: lw.fit(table, formula, folds=0, no_checks=True).metrics["train"]["r_squared"],
        "statsmodels": lambda: smf.ols(f"y ~ cr(x0, knots={knots}) + x1 - 1", table).fit().rsquared,
    }
    yield row(f"a spline, no folds or checks, {size}", race(contenders, rounds=3), 2)
    contenders[US] = lambda: lw.fit(table, formula).metrics["train"]["r_squared"]
    yield row(f"a spline, by default, {size}", race(contenders, rounds=3))
