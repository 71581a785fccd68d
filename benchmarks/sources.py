"""Fits from arrays, cursors and streams, on simulated rows, with standard errors on both sides."""

import sqlite3
import sys
from contextlib import closing

import duckdb
import pandas as pd
import statsmodels.api as sm

import leastwise as lw
from benchmarks.timing import US, peak_memory, race, row, shape, simulated
from leastwise.support.wording import duration

QUERY = "SELECT * FROM t"
PEER = "statsmodels"

# 1 GB of numbers, made a batch at a time, so that only the fit can hold them.
STREAM_SCRIPT = """
import numpy as np, polars as pl, leastwise as lw
def batches():
    random = np.random.default_rng(0)
    for _ in range(80):
        columns = random.random((32, 50_000))
        columns[0] += columns[1]
        yield pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)})
lw.fit(batches(), target="x0", std_errors="hc3", quiet=True)
"""


def ours(*arguments, **options):
    """It answers with the standard errors, as the peer does."""
    model = lw.fit(*arguments, std_errors="classical", quiet=True, **options)
    return model.coefficients["std_error"].to_numpy()


def theirs(X, y):
    return sm.OLS(y, sm.add_constant(X)).fit().bse


def theirs_on_frame(frame):
    return theirs(frame.drop(columns="y").to_numpy(), frame["y"].to_numpy())


def simulated_frame(rows, columns):
    X, y = simulated(rows, columns)
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


def from_arrays(rows, columns):
    X, y = simulated(rows, columns)
    times = race({US: lambda: ours(X, y), PEER: lambda: theirs(X, y)}, rounds=3)
    return row(f"Arrays, {shape(rows, columns)}", times)


def from_sqlite(rows, columns):
    with closing(sqlite3.connect(":memory:")) as connection:
        simulated_frame(rows, columns).to_sql("t", connection, index=False)
        contenders = {
            US: lambda: ours(connection.execute(QUERY), target="y"),
            f"pandas + {PEER}": lambda: theirs_on_frame(pd.read_sql(QUERY, connection)),
        }
        return row(f"A sqlite3 cursor, {shape(rows, columns)}", race(contenders, rounds=3))


def from_duckdb(rows, columns):
    with duckdb.connect() as connection:
        connection.from_df(simulated_frame(rows, columns)).create("t")
        contenders = {
            US: lambda: ours(connection.sql(QUERY), target="y"),
            f"pandas + {PEER}": lambda: theirs_on_frame(connection.sql(QUERY).df()),
        }
        return row(f"A DuckDB relation, {shape(rows, columns)}", race(contenders, rounds=3))


def sources():
    yield from_arrays(1_000, 5)
    yield from_arrays(1_000_000, 32)
    yield from_sqlite(1_000, 5)
    yield from_sqlite(300_000, 10)
    yield from_duckdb(1_000, 5)
    yield from_duckdb(1_000_000, 32)
    seconds, megabytes = peak_memory(sys.executable, "-c", STREAM_SCRIPT)
    job = "A generator of 1 GB, with HC3, whole process"
    yield [job, duration(seconds), "", f"{megabytes:,.0f} MB at the peak", ""]
