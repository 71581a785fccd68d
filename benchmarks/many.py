"""A fit for every group of a simulated table.

The races are run with classical errors. The default reads the rows again to choose its errors.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds

import leastwise as lw
from benchmarks.timing import (
    BY_DEFAULT,
    COMMAND,
    HEADER,
    US,
    growth,
    process,
    race,
    row,
    row_with_default,
    scaled,
)

MOST_GROWTH = 12  # of the time, for ten times the groups or the rows

BARE = "polars-ds"  # coefficients alone
WITH_ERRORS = "polars-ds with errors"

GROUPS_SCRIPT = """
import sys, polars as pl, polars_ds
report = polars_ds.lin_reg_report("x1", "x2", "x3", target="y", add_bias=True).alias("fit")
fits = pl.read_csv(sys.argv[1]).group_by("store").agg(report)
fits.explode("fit").unnest("fit").write_csv(sys.argv[2])
"""


def simulated_groups(groups, rows, features, interleaved=True):
    """So many groups of so many rows. Each has a level and a first slope of its own."""
    groups = scaled(groups, floor=50)
    random = np.random.default_rng(0)
    store = np.repeat(np.arange(groups), rows)
    if interleaved:
        random.shuffle(store)
    X = 3 + random.standard_normal((features, len(store)))
    levels, slopes = random.standard_normal((2, groups))
    y = levels[store] + slopes[store] * X[0] + X.sum(axis=0) + random.standard_normal(len(store))
    return pl.DataFrame({"store": store, **{f"x{at}": x for at, x in enumerate(X, 1)}, "y": y})


def features_of(table):
    return [name for name in table.columns if name.startswith("x")]


def our_groups(table, std_errors="classical"):
    """It makes the frames of coefficients and of errors, and answers with each first slope."""
    formula = f"y ~ {' + '.join(features_of(table))}"

    def run():
        fits = lw.fit_groups(table, formula, by="store", std_errors=std_errors)
        assert len(fits.std_errors)
        return np.sort(fits.coefficients["x1"].to_numpy())

    return run


def their_groups(table):
    slope = polars_ds.lin_reg(*features_of(table), target="y", add_bias=True)
    return lambda: np.sort(table.group_by("store").agg(slope=slope)["slope"].list.first())


def against_bare(job, table, target):
    """Ours with standard errors, against the peer's coefficients alone."""
    contenders = {
        US: our_groups(table),
        BY_DEFAULT: our_groups(table, std_errors=None),
        BARE: their_groups(table),
    }
    return row_with_default(job, race(contenders), target)


def groups():
    small = simulated_groups(100_000, 23, 3)
    yield from variations(small)
    yield groups_command(simulated_groups(10_000, 23, 3))
    large = simulated_groups(3_000, 1_250, 5, interleaved=False)
    yield against_bare("3,000 groups of 1,250 × 5, rows in order", large, 2)
    yield against_bare("the same, rows interleaved", simulated_groups(3_000, 1_250, 5), 2)
    yield against_bare("50 groups of 100 × 3", simulated_groups(50, 100, 3), 1)
    for count, rows in [(1_000_000, 23), (100_000, 230)]:
        job = f"{count:,} groups of {rows} × 3, rows interleaved"
        tenfold = our_groups(simulated_groups(count, rows, 3))
        yield [*growth(job, tenfold, our_groups(small), MOST_GROWTH), ""]


groups.header = [*HEADER, "With default errors"]


def variations(table):
    """They share one race, in which the peer has the plain table and so the easiest job."""
    named = table.with_columns(store=pl.format("Store {}", "store"))
    collinear = our_groups(table.with_columns(x3=pl.col("x1") / 3 - pl.col("x2")))

    def with_other_slopes():
        collinear()

    others = {
        "the same from pandas": (our_groups(table.to_pandas()), 15),
        "the same with keys in text": (our_groups(named), 1),
        "the same with HC3 errors": (our_groups(table, std_errors="hc3"), 1),
        "the same with every group collinear": (with_other_slopes, 1),
    }
    contenders = {job: run for job, (run, _) in others.items()}
    contenders[BY_DEFAULT] = our_groups(table, std_errors=None)
    times = race({US: our_groups(table), BARE: their_groups(table), **contenders})
    plain = {name: times[name] for name in (US, BY_DEFAULT, BARE)}
    yield row_with_default("100,000 groups of 23 × 3, rows interleaved", plain, 15)
    for job, (_, target) in others.items():
        yield [*row(job, {US: times[job], BARE: times[BARE]}, target), ""]


def groups_command(table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stores.csv")
        output = Path(folder, "fits.csv")
        table.write_csv(path, float_precision=5)
        fit = [COMMAND, "groups", path, "y ~ x1 + x2 + x3", "--by", "store", "--output", output]
        contenders = {
            US: process(*fit, "--std-errors", "classical"),
            BY_DEFAULT: process(*fit),
            WITH_ERRORS: process(sys.executable, "-c", GROUPS_SCRIPT, path, output),
        }
        job = "10,000 groups of 23 × 3, from CSV to CSV, whole process"
        return row_with_default(job, race(contenders))
