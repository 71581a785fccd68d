"""Fits from arrays, cursors and streams, on simulated rows, with standard errors on both sides."""

import sqlite3
import sys
from contextlib import closing

import duckdb
import numpy as np

import leastwise as lw
from benchmarks.by_hand import NUMPY, errors_by_hand
from benchmarks.timing import (
    BARE,
    BY_DEFAULT,
    US,
    WITH_DEFAULT,
    peak_memory,
    race,
    row_with_default,
    scaled,
    shape,
    simulated,
    simulated_frame,
)

QUERY = "SELECT * FROM t"

# 1 GB of numbers, made a batch at a time, so that only the fit can hold them.
STREAM_SCRIPT = """
import sys, numpy as np, polars as pl, leastwise as lw
def batches():
    random = np.random.default_rng(0)
    for _ in range(int(sys.argv[1])):
        columns = random.random((32, 50_000))
        columns[0] += columns[1]
        yield pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)})
lw.fit(batches(), target="x0", std_errors="hc3", quiet=True)
"""


def against(job, arguments, peer, **options):
    """`arguments` makes ours afresh, since a cursor is read once. Both answer with the errors."""

    def ours(**more):
        model = lw.fit(*arguments(), std_errors="classical", quiet=True, **options, **more)
        return model.coefficients["std_error"].to_numpy()[1:]

    return row_with_default(job, race({US: lambda: ours(**BARE), BY_DEFAULT: ours, NUMPY: peer}))


def on_matrix(matrix):
    """The target is the last column."""
    return errors_by_hand(matrix[:, :-1], matrix[:, -1])


def from_arrays(rows, columns):
    X, y = simulated(rows, columns)
    return against(f"Arrays, {shape(rows, columns)}", lambda: (X, y), lambda: errors_by_hand(X, y))


def from_sqlite(rows, columns):
    with closing(sqlite3.connect(":memory:")) as connection:
        simulated_frame(rows, columns).to_pandas().to_sql("t", connection, index=False)
        return against(
            f"A sqlite3 cursor, {shape(rows, columns)}",
            lambda: [connection.execute(QUERY)],
            lambda: on_matrix(np.fromiter(connection.execute(QUERY), (float, columns + 1))),
            target="y",
        )


def from_duckdb(rows, columns):
    with duckdb.connect() as connection:
        connection.from_df(simulated_frame(rows, columns).to_pandas()).create("t")
        return against(
            f"A DuckDB relation, {shape(rows, columns)}",
            lambda: [connection.sql(QUERY)],
            lambda: on_matrix(connection.sql(QUERY).pl().to_numpy()),
            target="y",
        )


def sources():
    yield from_arrays(1_000, 5)
    yield from_arrays(500_000, 32)
    yield from_sqlite(1_000, 5)
    yield from_sqlite(100_000, 10)
    yield from_duckdb(1_000, 5)
    yield from_duckdb(500_000, 32)
    megabytes = peak_memory(sys.executable, "-c", STREAM_SCRIPT, scaled(80, floor=2))
    job = "A generator of 1 GB, with HC3, whole process"
    yield [job, f"{megabytes:,.0f} MB at the peak", "", "", "", ""]


sources.header = WITH_DEFAULT
