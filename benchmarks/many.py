"""A fit for every group of a simulated table."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import polars_ds

import leastwise as lw
from benchmarks.timing import COMMAND, US, process, race, row
from leastwise.support.wording import duration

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


def our_groups(table, **options):
    """It makes the frames of coefficients and of errors, and answers with each first slope."""
    formula = f"y ~ {' + '.join(features_of(table))}"

    def run():
        fits = lw.fit_groups(table, formula, by="store", **options)
        assert len(fits.std_errors)
        return np.sort(fits.coefficients["x1"].to_numpy())

    return run


def their_groups(table, errors=False):
    """A pandas table is converted, as its user would have to."""
    features = features_of(table)
    if errors:
        fit = polars_ds.lin_reg_report(*features, target="y", add_bias=True)
        slope = fit.struct.field("beta").first()
    else:
        slope = polars_ds.lin_reg(*features, target="y", add_bias=True)

    def run():
        frame = table if isinstance(table, pl.DataFrame) else pl.from_pandas(table)
        slopes = frame.group_by("store").agg(slope=slope)["slope"]
        return np.sort((slopes if errors else slopes.list.first()).to_numpy())

    return run


def against_bare(job, table, target):
    """Ours with standard errors, against the peer's coefficients alone."""
    contenders = {
        US: our_groups(table),
        BARE: their_groups(table),
        WITH_ERRORS: their_groups(table, errors=True),
    }
    return row(job, race(contenders, rounds=3), target, against=BARE)


def groups():
    small = simulated_groups(100_000, 23, 3)
    yield against_bare("100,000 groups of 23 × 3, rows interleaved", small, 15)
    yield against_bare("the same from pandas", small.to_pandas(), 15)
    named = small.with_columns(store=pl.format("Store {}", "store"))
    yield against_bare("the same with keys in text", named, 1)
    contenders = {US: our_groups(small, std_errors="hc3"), BARE: their_groups(small)}
    yield row("the same with HC3 errors", race(contenders, rounds=3))
    yield all_collinear(small)
    yield groups_command(small)
    large = simulated_groups(3_000, 1_250, 5, interleaved=False)
    yield against_bare("3,000 groups of 1,250 × 5, rows in order", large, 2)
    yield against_bare("the same, rows interleaved", simulated_groups(3_000, 1_250, 5), 2)
    yield against_bare("50 groups of 100 × 3", simulated_groups(50, 100, 3), 1)
    for count, rows in [(1_000_000, 23), (100_000, 230)]:
        job = f"{count:,} groups of {rows} × 3, rows interleaved"
        yield growth(job, our_groups(simulated_groups(count, rows, 3)), our_groups(small))


def all_collinear(table):
    """Every group is then summed again, in double-double."""
    collinear = table.with_columns(x3=pl.col("x1") / 3 - pl.col("x2"))
    contenders = {US: our_groups(collinear), BARE: their_groups(table)}
    job = "the same with every group collinear; the peer's are not"
    return row(job, race(contenders, agree=None, rounds=3))


def groups_command(table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stores.csv")
        output = Path(folder, "fits.csv")
        table.write_csv(path, float_precision=5)
        formula = "y ~ x1 + x2 + x3"
        contenders = {
            US: process(COMMAND, "groups", path, formula, "--by", "store", "--output", output),
            WITH_ERRORS: process(sys.executable, "-c", GROUPS_SCRIPT, path, output),
        }
        return row("the same from CSV to CSV, whole process", race(contenders, rounds=3))


def growth(job, tenfold, tenth):
    times = race({US: tenfold, "a tenth": tenth}, agree=None, rounds=3)
    ratio = times[US] / times["a tenth"]
    missed = "" if ratio <= MOST_GROWTH else ", **missed**"
    goal = f"at most {MOST_GROWTH}×{missed}"
    return [job, duration(times[US]), "", f"{ratio:.1f}× the time", goal]
