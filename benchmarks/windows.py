"""A fit for every row's window, on simulated series. Only ours have standard errors."""

import sys
import tempfile
from pathlib import Path

import polars as pl
import polars_ds
import polars_ols

import leastwise as lw
from benchmarks.timing import COMMAND, US, growth, process, race, row, scaled, shape, simulated

WINDOW = 252  # the trading days of a year
SERIES_ROWS = 2_500  # and of ten, for each stock
LONG_WINDOW = 100_000
MOST_GROWTH = 12  # of the time, for ten times the rows
SAME_TIME = 1.1  # what timing's own noise may add

COVARIANCE = "polars `rolling_cov`"

POLARS_SCRIPT = """
import sys, polars as pl
slope = pl.rolling_cov("x1", "y", window_size=252) / pl.col("x1").rolling_var(252)
intercept = pl.col("y").rolling_mean(252) - slope * pl.col("x1").rolling_mean(252)
pl.scan_csv(sys.argv[1]).select(slope=slope, intercept=intercept).sink_parquet(sys.argv[2])
"""


def simulated_series(rows, columns):
    X, y = simulated(rows, columns)
    return pl.from_numpy(X, [f"x{j + 1}" for j in range(columns)]).with_columns(y=y)


def simulated_stocks(rows):
    """A row for each day and stock, by day. The stocks are named in text."""
    stocks = scaled(rows) // SERIES_ROWS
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


def peers(table):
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
        return lambda: table.select(fit=fits).tail(WINDOW).select(first_slope).to_numpy()

    fields = pl.col("fit").struct
    return {
        "polars-ols": contender(in_ols, fields.field("x1")),
        "polars-ds": contender(in_ds, fields.field("coeffs").list.first()),
    }


def by_covariance(table, by=None):
    """With one feature, polars alone gives the slope and the intercept."""
    x = pl.col("x1")
    slope = pl.rolling_cov(x, "y", window_size=WINDOW) / x.rolling_var(WINDOW)
    intercept = pl.col("y").rolling_mean(WINDOW) - slope * x.rolling_mean(WINDOW)
    fits = [slope.alias("slope"), intercept.alias("intercept")]
    query = table.lazy().select([one.over(by) for one in fits] if by else fits)
    return {COVARIANCE: lambda: query.collect()["slope"].tail(WINDOW).to_numpy()}


def rolling():
    narrow = simulated_series(2_000_000, 1)
    library = {"polars-ols": peers(narrow)["polars-ols"]}
    times = race({US: ours(narrow), **library, **by_covariance(narrow)})
    job = f"Windows of {WINDOW}, 2,000,000 × 1"
    yield row(job, times)
    yield row(job, times, 6, against="polars-ols")

    wide = simulated_series(1_000_000, 5)
    times = race({US: ours(wide), "pandas": ours(wide.to_pandas()), **peers(wide)})
    from_pandas = times.pop("pandas")
    yield row(f"Windows of {WINDOW}, 1,000,000 × 5", times, 5)
    yield row("the same from pandas, against the peers on polars", times | {US: from_pandas})

    stocks = simulated_stocks(2_000_000)
    within = {"by": "stock", "time": "day"}
    peer = by_covariance(stocks, "stock")
    job = "2,000,000 × 1, by day, for 800 stocks named in text"
    yield row(job, race({US: ours(stocks, **within), **peer}))
    job = f"the same with a span of {WINDOW} days, against the peer's count of rows"
    yield row(job, race({US: ours(stocks, f"{WINDOW}d", **within), **peer}))

    small = simulated_series(SERIES_ROWS, 1)
    yield row(shape(SERIES_ROWS, 1), race({US: ours(small), **by_covariance(small)}))
    yield command(narrow)

    job = f"Windows of {LONG_WINDOW:,}, against {WINDOW}, {shape(len(wide), 5)}"
    yield growth(job, ours(wide, scaled(LONG_WINDOW)), ours(wide), SAME_TIME)
    yield growth("expanding windows, likewise", ours(wide, "expanding"), ours(wide), SAME_TIME)
    tenfold = ours(simulated_series(10_000_000, 1))
    tenth = ours(simulated_series(1_000_000, 1))
    yield growth("10,000,000 × 1, against a tenth of the rows", tenfold, tenth, MOST_GROWTH)


def command(table):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "series.csv")
        output = Path(folder, "fits.parquet")
        table.write_csv(path, float_precision=5)
        fit = [COMMAND, "rolling", path, "y ~ x1", "--window", WINDOW, "--output", output]
        peer = [sys.executable, "-c", POLARS_SCRIPT, path, output]
        times = race({US: process(*fit), COVARIANCE: process(*peer)})
    return row(f"{shape(len(table), 1)}, from CSV to Parquet, whole process", times)
