"""Chosen rows, lags and two-way clusters on a simulated panel, against R's fixest."""

from functools import partial

import numpy as np

import leastwise as lw
from benchmarks.outside import FIXEST, in_r
from benchmarks.panels import YEARS, simulated_panel
from benchmarks.timing import BARE, BY_DEFAULT, US, WITH_DEFAULT, race, row_with_default

UNITS = (500, 100_000)
PLAIN = "y ~ x1 + x2 + x3"

# Our formula and options, and the arguments of feols.
JOBS = {
    "`where`": (
        PLAIN,
        {"where": "year >= 2013 and z > -1"},
        f"{PLAIN}, d, subset = ~year >= 2013 & z > -1",
    ),
    "Two lags, clustered by unit": (
        "y ~ x1 + lag(x1) + lag(x2, 2)",
        {"time": "year", "panel": "unit"},
        "y ~ x1 + l(x1) + l(x2, 2), d, panel.id = ~unit + year, cluster = ~unit",
    ),
    "Two-way clusters": (
        PLAIN,
        {"cluster": ["unit", "firm"]},
        f"{PLAIN}, d, cluster = ~unit + firm",
    ),
}


def estimates(table, formula, **options):
    return np.array(lw.fit(table, formula, **options).coefficients["estimate"])


def options():
    for units in UNITS:
        table = simulated_panel(units)
        with in_r(table, FIXEST) as r:
            for job, (formula, chosen, arguments) in JOBS.items():
                fit = partial(estimates, table, formula, **chosen)
                peers = r({"fixest": f"coeftable(feols({arguments}, lean = TRUE))[, 1]"})
                times = race({US: partial(fit, **BARE), BY_DEFAULT: fit, **peers})
                yield row_with_default(f"{job}, {units * YEARS:,} rows", times)


options.header = WITH_DEFAULT
