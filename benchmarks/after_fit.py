"""What follows a fit: effects, tests, means, residuals and tables of models."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.formula.api as smf

import leastwise as lw
from benchmarks.outside import FIXEST, in_r, outside
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    COMMAND,
    US,
    WITH_DEFAULT,
    mixed_frame,
    process,
    race,
    row,
    row_with_default,
)

SIZES = (531, 200_003)
MARGINAL_EFFECTS = ".venv-marginaleffects/bin/python"
GROUPS = {"": "overall", "c0": "by a variable", "c1": "by another column"}
FORMULAS = [
    "y ~ x0",
    "y ~ x0 + x1 + x2",
    "y ~ x0 + x1 + x2 + x3 + x4 + c0",
    "y ~ x0 + x1 + x2 + x3 + x4 + x5 + x6 + c0 + c1",
    "y ~ x0 * x1 + x2 + x3 + x4 + x5 + x6 + x7 + x8 + c0 + c1",
]
LARGEST = FORMULAS[-1]
WITHIN_ONE_FIT = 0.5  # no more than twice as long


def tools():
    for rows in SIZES:
        table = mixed_frame(rows)
        size = f"{rows:,} rows"
        yield from effects(table, size, target=20 if rows == SIZES[-1] else 2)
        model = lw.fit(table, LARGEST)
        fitted = smf.ols(LARGEST, table).fit()
        with in_r(table, f"{FIXEST}; m <- lm({LARGEST}, d)") as r:
            yield hypothesis(model, fitted, r, size)
            yield from means(model, r, size)
            yield residuals(model, fitted, r, size)
            yield from comparison(table, r, size)
    yield comparison_command(table, size)


def effects(table, size, target):
    model = lw.fit(table, "y ~ x0 * x1 + x0^2 + x0 * c0")
    with outside(MARGINAL_EFFECTS, "average_slopes.py", table) as peer:
        for by, name in GROUPS.items():
            contenders = {
                US: lambda by=by: np.sort(model.effects("x0", by=by or None)["estimate"]),
                "marginaleffects": peer(by),
            }
            yield row(f"`effects`, {name}, {size}", race(contenders), target)


def hypothesis(model, fitted, r, size):
    restrictions = "x2 = x3, x4 = 0"
    contenders = {
        US: lambda: model.test(restrictions)["f_value"],
        "statsmodels": lambda: fitted.f_test(restrictions).fvalue,
        **r({"car": "car::linearHypothesis(m, c('x2 = x3', 'x4 = 0'))$F[2]"}),
    }
    return row(f"`test`, {size}", race(contenders))


def means(model, r, size):
    grid = "emmeans::emmeans(m, 'c0')"
    for method, code in {
        "means": f"({grid})$emmean",
        "contrasts": f"(pairs({grid}))$estimate",
    }.items():
        contenders = {
            US: lambda method=method: np.sort(np.abs(getattr(model, method)("c0")["estimate"])),
            **r({"emmeans": f"sort(abs(summary{code}))"}),
        }
        yield row(f"`{method}`, {size}", race(contenders))


def residuals(model, fitted, r, size):
    """statsmodels refits for each external residual, so it is asked for Cook's distance alone."""
    in_lm = "i <- lm.influence(m, do.coef = FALSE); rstudent(m, i); max(cooks.distance(m, i))"
    contenders = {
        US: lambda: model.residuals()["cooks_distance"].max(),
        "statsmodels": lambda: fitted.get_influence().cooks_distance[0].max(),
        **r({"R's lm": in_lm}),
    }
    return row(f"`residuals`, {size}", race(contenders), 2)


def comparison(table, r, size):
    fits = ", ".join(f"feols({formula}, d)" for formula in FORMULAS)
    contenders = {
        US: lambda: str(lw.compare(table, *FORMULAS)),
        "one `lw.fit`": lambda: lw.fit(table, LARGEST),
        **r({"fixest": f"etable({fits})"}),
    }
    times = race(contenders, agree=None)
    one_fit = {US: times[US], "one `lw.fit`": times.pop("one `lw.fit`")}
    yield row(f"`compare` of 5, {size}", times)
    yield row("the same, against its largest model", one_fit, WITHIN_ONE_FIT)


def comparison_command(table, size):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        table.to_csv(path, index=False)
        contenders = {
            US: process(COMMAND, "compare", path, *FORMULAS),
            "one `fit`": process(COMMAND, "fit", path, LARGEST),
        }
        return row(f"the same, whole process, {size}", race(contenders), WITHIN_ONE_FIT)


def r_squared(table, formula, **options):
    return lw.fit(table, formula, **options).metrics["train"]["r_squared"]


def splines():
    """The peers' natural splines have the same knots."""
    for rows in SIZES:
        table = mixed_frame(rows)
        knots = table["x0"].quantile([0.25, 0.5, 0.75]).tolist()
        ours = partial(r_squared, table, "y ~ spline(x0, 4) + x1")
        theirs = partial(smf.ols, f"y ~ cr(x0, knots={knots}) + x1 - 1", table)
        with in_r(table, "library(splines)") as r:
            contenders = {
                US: partial(ours, **BARE),
                BY_DEFAULT: ours,
                "statsmodels": lambda theirs=theirs: theirs().fit().rsquared,
                **r({"R's lm": "summary(lm(y ~ ns(x0, 4) + x1, d))$r.squared"}),
            }
            yield row_with_default(f"A spline, {rows:,} rows", race(contenders), 2)


splines.header = WITH_DEFAULT
