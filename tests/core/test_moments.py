"""Every route to the moments, against rational arithmetic."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from leastwise.core.blocks import Block
from leastwise.core.column_moments import all_but_each, merge_all
from leastwise.core.double_double import DoubleDouble
from leastwise.core.moments import merge_foldwise
from leastwise.core.passes import Pass
from leastwise.core.rows import ArrayRows
from leastwise.core.sparse_columns import SparseColumns
from leastwise.errors import DataError

ROUTES = [(compiled, precise) for compiled in (False, True) for precise in (False, True)]
exact = np.vectorize(lambda value: Fraction(float(value)), otypes=[object])

# The largest relative error allowed in a cross-product.
FAST_ERROR = 1e-13
PRECISE_ERROR = 1e-27


def measure(block, *, compiled, precise, fold_count=1):
    precise_columns = tuple(np.broadcast_to(precise, block.width))
    return Pass(fold_count=fold_count, precise=precise_columns, compiled=compiled)(block)


def cross_errors(moments, table, weights):
    """Each cross-product's error, relative to the lengths of its two centred columns."""
    table = exact(table)
    weights = exact(weights)
    centred = table - weights @ table / weights.sum()
    truth = (centred.T * weights) @ centred
    cross = DoubleDouble.of(moments.cross)
    errors = np.abs(exact(cross.high) + exact(cross.low) - truth).astype(float)
    lengths = np.sqrt(truth.diagonal().astype(float))
    return errors / np.outer(lengths, lengths)


def awkward_table(seed, rows, columns):
    """Columns of very different sizes, some far from zero, and weights with exact roots."""
    random = np.random.default_rng(seed)
    spread = 10.0 ** random.integers(-6, 6, columns)
    table = (random.normal(size=(rows, columns)) + random.choice([0, 1e3, 1e9], columns)) * spread
    return table, random.integers(1, 4, rows) ** 2.0


@pytest.mark.parametrize(("compiled", "precise"), ROUTES)
@given(
    seed=st.integers(0, 999),
    cuts=st.lists(st.integers(0, 40), max_size=4),
    order=st.sampled_from("CF"),
)
def test_any_chunking_gives_the_exact_moments(compiled, precise, seed, cuts, order):
    table, weights = awkward_table(seed, 40, 4)
    block = Block(np.asarray(table[:, :3], order=order), table[:, 3:], weights)
    chunks = [block[slice(*ends)] for ends in pairwise([0, *sorted(cuts), 40])]
    moments = merge_all(measure(chunk, compiled=compiled, precise=precise)[0] for chunk in chunks)
    assert moments.rows == 40
    assert cross_errors(moments, table, weights).max() < (PRECISE_ERROR if precise else FAST_ERROR)


@pytest.mark.parametrize(("compiled", "precise"), ROUTES)
@pytest.mark.parametrize("columns", [1, 7, 15, 26])
def test_folds_and_sparse_columns(compiled, precise, columns):
    table, weights = awkward_table(columns, 300, columns + 1)
    levels = sparse.random_array((300, 3), density=0.4, format="csr", rng=1)
    folds = np.random.default_rng(2).integers(0, 3, 300)
    block = Block(table[:, :-1], table[:, -1:], weights, folds, SparseColumns.of(levels))
    moments = measure(block, compiled=compiled, precise=precise, fold_count=3)
    whole = np.hstack([levels.toarray(), table])
    errors = cross_errors(moments[1], whole[folds == 1], weights[folds == 1])
    assert errors.max() < (PRECISE_ERROR if precise else FAST_ERROR)


def test_a_confined_pass_is_precise_against_every_column():
    table, weights = awkward_table(5, 60, 20)
    wanted = np.isin(np.arange(20), [2, 11, 19])
    block = Block(table[:, :-1], table[:, -1:], weights)
    (moments,) = measure(block, compiled=True, precise=wanted)
    errors = cross_errors(moments, table, weights)
    assert errors[wanted].max() < PRECISE_ERROR
    assert errors.max() < FAST_ERROR


def test_an_outlier_in_one_fold_costs_the_others_nothing():
    table, weights = awkward_table(1, 50, 3)
    table[0] = 1e18
    folds = np.arange(50) % 5
    block = Block(table[:, :2], table[:, 2:], weights, folds)
    moments = measure(block, compiled=False, precise=False, fold_count=5)
    all_but_first = next(all_but_each(moments))
    assert cross_errors(all_but_first, table[folds > 0], weights[folds > 0]).max() < FAST_ERROR


def test_the_thread_count_changes_no_digit():
    table = np.random.default_rng(0).normal(size=(400_000, 30))
    block = Block(table[:, 1:], table[:, :1])
    plan = Pass.first((400_000, 30))
    (one,) = ArrayRows(block, threads=1).reduce(plan, merge_foldwise)
    (three,) = ArrayRows(block, threads=3).reduce(plan, merge_foldwise)
    assert np.array_equal(one.cross, three.cross)


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_sizes_that_cannot_be_squared_are_refused(size):
    column = np.arange(5.0)[:, None]
    with pytest.raises(DataError, match="Change its units"):
        measure(Block(size * column, column), compiled=False, precise=False)
