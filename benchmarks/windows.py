"""A fit for every row's window, on simulated series. Only ours have standard errors."""

import sys
import tempfile
from pathlib import Path

import polars as pl
import polars_ds
import polars_ols

import leastwise as lw
from benchmarks.timing import COMMAND, US, process, race, row, shape, simulated
from leastwise.support.wording import duration

WINDOW = 252  # the trading days of a year
SERIES_ROWS = 2_500  # and of ten, for each stock
LONG_WINDOW = 100_000
MOST_GROWTH = 12  # of the time, for ten times the rows
SAME_TIME = 1.1  # what timing's own noise may add

POLARS_OLS_SCRIPT = """
import sys, polars, polars_ols
table = polars.read_csv(sys.argv[1])
fit = polars.col("y").least_squares.rolling_ols(
    "x1", window_size=252, min_periods=252, add_intercept=True, mode="coefficients"
)
table.select(fit).unnest("coefficients").write_parquet(sys.argv[2])
"""


def simulated_series(rows, columns):
    X, y = simulated(rows, columns)
    return pl.from_numpy(X, [f"x{j + 1}" for j in range(columns)]).with_columns(y=y)


def simulated_stocks(rows):
    """A row for each day and stock, by day. The stocks are named in text."""
    stocks = rows // SERIES_ROWS
    number = pl.int_range(pl.len())
    return simulated_series(rows, 1).with_columns(
        stock=pl.format("Stock {}", number % stocks), day=(number // stocks).cast(pl.Date)
    )


def features_of(table):
    return [name for name in table.columns if name.startswith("x")]


def ours(table, window=WINDOW, **options):
    """It answers with the last slopes of the first feature, as the peers do."""
    formula = "y ~ " + " + ".join(features_of(table))

    def run():
        fits = lw.fit_rolling(table, formula, window=window, **options)
        coefficients, _ = fits.coefficients, fits.std_errors
        return coefficients["x1"].tail(WINDOW).to_numpy()

    return run


def peers(table, by=None):
    """Each is given a polars frame, or else makes one."""
    features = features_of(table)
    in_ols = polars_ols.compute_rolling_least_squares(
        "y",
        *features,
        add_intercept=True,
        mode="coefficients",
        rolling_kwargs=polars_ols.RollingKwargs(window_size=WINDOW, min_periods=WINDOW),
    )
    in_ds = polars_ds.rolling_lin_reg(*features, target="y", window_size=WINDOW, add_bias=True)

    def contender(fits, first_slope):
        def run():
            frame = table if isinstance(table, pl.DataFrame) else pl.from_pandas(table)
            found = frame.select(fit=fits.over(by) if by else fits)
            return found.tail(WINDOW).select(first_slope).to_numpy()

        return run

    fields = pl.col("fit").struct
    return {
        "polars-ols": contender(in_ols, fields.field("x1")),
        "polars-ds": contender(in_ds, fields.field("coeffs").list.first()),
    }


def rolling():
    narrow = simulated_series(2_000_000, 1)
    wide = simulated_series(1_000_000, 5)
    for table, target in ((narrow, 6), (wide, 5)):
        job = f"Windows of {WINDOW}, {shape(len(table), table.width - 1)}"
        yield row(job, race({US: ours(table), **peers(table)}), target)
    frame = wide.to_pandas()
    yield row("the same from pandas", race({US: ours(frame), **peers(frame)}))

    stocks = simulated_stocks(len(narrow))
    within = {"by": "stock", "time": "day"}
    job = f"{shape(len(stocks), 1)}, by day, for {len(stocks) // SERIES_ROWS} stocks named in text"
    yield row(job, race({US: ours(stocks, **within), **peers(stocks, "stock")}))
    job = f"the same with a span of {WINDOW} days, against the peers' count of rows"
    yield row(job, race({US: ours(stocks, f"{WINDOW}d", **within), **peers(stocks, "stock")}))

    small = simulated_series(SERIES_ROWS, 1)
    yield row(shape(len(small), 1), race({US: ours(small), **peers(small)}))
    yield command(narrow)

    job = f"Windows of {LONG_WINDOW:,}, against {WINDOW}, {shape(len(wide), 5)}"
    yield growth(job, ours(wide, LONG_WINDOW), ours(wide), SAME_TIME)
    yield growth("expanding windows, likewise", ours(wide, "expanding"), ours(wide), SAME_TIME)
    tenfold = simulated_series(10 * len(narrow), 1)
    job = f"{shape(len(tenfold), 1)}, against a tenth of the rows"
    yield growth(job, ours(tenfold), ours(narrow), MOST_GROWTH)


def command(table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        output = Path(folder, "fits.parquet")
        table.write_csv(path, float_precision=5)
        fit = [COMMAND, "rolling", path, "y ~ x1", "--window", WINDOW, "--output", output]
        peer = [sys.executable, "-c", POLARS_OLS_SCRIPT, path, output]
        times = race({US: process(*fit), "polars-ols": process(*peer)}, rounds=3)
    return row(f"{shape(len(table), 1)}, from CSV to Parquet, whole process", times)


def growth(job, larger, smaller, most):
    times = race({US: larger, "smaller": smaller}, agree=None, rounds=3)
    ratio = times[US] / times["smaller"]
    missed = "" if ratio <= most else ", **missed**"
    return [job, duration(times[US]), "", f"{ratio:.2f}× the time", f"at most {most:g}×{missed}"]
