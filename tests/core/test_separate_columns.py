"""Columns that are read where they lie give what a matrix of the same numbers gives."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import array_shapes, arrays

import leastwise as lw
from leastwise.core.blocks import Block, ungathered
from leastwise.core.extents import extents
from leastwise.core.kernels.extents import find_extents
from leastwise.core.passes import Pass
from leastwise.core.separate_columns import SeparateColumns
from leastwise.fitting.data.table import TableData
from leastwise.options import FitOptions
from leastwise.tables.cells.text import Text
from leastwise.tables.table import Chunk

ROWS = 1003


def mixed_columns():
    """Simulated, in every kind of dtype and stride."""
    numbers = 100 * np.random.default_rng(0).standard_normal((7, 2 * ROWS))
    dtypes = (np.float64, np.float32, np.int64, np.int32, np.int8)
    typed = [row[:ROWS].astype(dtype) for row, dtype in zip(numbers, dtypes, strict=False)]
    return [*typed, numbers[5, ::2], numbers[6, ::-2].astype(np.float32)[::-1]]


@pytest.mark.parametrize("rows", [None, *(np.flatnonzero(np.arange(ROWS) % n) for n in (7, 400))])
def test_moments_need_no_copy_of_the_columns(rows):
    columns = mixed_columns()
    matrix = np.column_stack(columns)[slice(None) if rows is None else rows]
    folds = np.arange(len(matrix), dtype=np.int16) % 3
    stored = SeparateColumns.of(columns[1:], rows)
    block = Block(dense=ungathered(stored), targets=matrix[:, :1], folds=folds)
    plan = Pass(fold_count=3, precise=(False,) * block.width, compiled=True)
    for fold, moments in enumerate(plan(block)):
        own = np.roll(matrix, -1, axis=1)[folds == fold]
        expected = len(own) * np.cov(own.T, bias=True)
        np.testing.assert_allclose(moments.cross_products(), expected, rtol=1e-10)
    assert block.stored is stored
    np.testing.assert_array_equal(block.dense, matrix[:, 1:])


@settings(deadline=None)
@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_extents_in_numpy_and_compiled(matrix):
    lows = np.fmin.reduce(matrix, initial=np.inf)
    highs = np.fmax.reduce(matrix, initial=-np.inf)
    expected = np.c_[lows, highs, np.isnan(matrix).sum(axis=0)]
    for stored in (matrix, SeparateColumns.of(list(matrix.T))):
        np.testing.assert_array_equal(extents(stored), expected)
        np.testing.assert_array_equal(find_extents(stored).T, expected)


def test_ranges_are_of_the_rows_that_are_used():
    rng = np.random.default_rng(2)
    a, b, y = rng.standard_normal((3, 500))
    a[7] = 1e6  # in a row that is dropped
    y[7] = np.nan
    frame = pl.DataFrame({"a": a, "b": b, "y": y})
    data = TableData.read(frame, "y ~ a + b", FitOptions(), anticipate=lambda _: None)
    for name, values in {"a": a, "b": b, "y": y}.items():
        found = data.encoder.summary.ranges[name]
        used = np.delete(values, 7)
        assert (found.low, found.high, found.missing) == (used.min(), used.max(), 0)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["unused", "c", " b", "a"])])
def test_a_long_declared_category_is_coded_in_order_of_appearance(dtype):
    cells = ["a", " b", "a", "c"] * 3000
    columns = {"g": pl.Series(cells, dtype=dtype)}
    text = Text.of(Chunk(label="", columns=columns, count=len(cells), numbering=1), "g")
    assert text.distinct.to_list() == ["a", "b", "c"]
    assert text.untrimmed.gather(text.codes).to_list() == cells


def test_a_long_frame_with_gaps_and_mixed_dtypes():
    rng = np.random.default_rng(1)
    count = 200_001
    a = rng.standard_normal(count)
    a[[5, count - 1]] = np.nan
    b = rng.standard_normal(count).astype(np.float32)
    others = rng.integers(-9, 9, (12, count))
    y = np.nan_to_num(a) - 2 * b + others.sum(axis=0) + rng.standard_normal(count)
    columns = {"a": a, "b": b} | {f"c{at}": values for at, values in enumerate(others)}
    model = lw.fit(pl.DataFrame(columns | {"constant": np.ones(count), "y": y}), target="y")
    matrix = np.column_stack([np.ones(count), *columns.values()])
    is_whole = ~np.isnan(a)
    expected, *_ = np.linalg.lstsq(matrix[is_whole], y[is_whole])
    estimates = [row["estimate"] for row in model.to_dict()["coefficients"]]
    np.testing.assert_allclose(estimates, expected, rtol=1e-9)
