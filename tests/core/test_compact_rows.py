"""Compact rows, against the matrices that they stand for. All data is simulated."""

import numpy as np
import pytest

from leastwise.core.compact_rows import CompactRows, as_matrix, times_transposed
from leastwise.inference.row_bases import CompactBasis, orthonormal_basis, whiten_rows

WIDTH = 210
AXES = 3


def compact(seed, columns):
    """Some rows, a few of which have no entry, and their matrix."""
    random = np.random.default_rng(seed)
    entries = random.normal(size=len(columns))
    entries[:2] = 0.0
    loadings = random.normal(size=(len(columns), AXES))
    axes = random.normal(size=(AXES, WIDTH))
    matrix = np.eye(WIDTH)[columns] * entries[:, None] + loadings @ axes
    return CompactRows(columns, entries, loadings, axes), matrix


def tall(seed):
    """Many rows have their entries in one column, as a level's rows do."""
    return compact(seed, np.random.default_rng(seed).integers(0, WIDTH, 500))


def square(seed):
    return compact(seed, np.random.default_rng(seed).permutation(WIDTH))


@pytest.mark.parametrize("seed", range(5))
def test_products_and_lengths_are_the_matrixs(seed):
    rows, matrix = tall(seed)
    other, other_matrix = square(seed + 1)
    assert np.allclose(rows @ other_matrix, matrix @ other_matrix)
    assert np.allclose(matrix.T @ rows, matrix.T @ matrix)
    assert np.allclose(as_matrix(times_transposed(rows, other)), matrix @ other_matrix.T)
    assert np.allclose(rows.squared_lengths(), np.square(matrix).sum(axis=1))
    assert other.trace() == pytest.approx(other_matrix.trace())
    assert (rows.bounds() * (1 + 1e-12) >= np.abs(matrix).max(axis=1)).all()


@pytest.mark.parametrize("seed", range(5))
def test_condensed_rows_are_few_and_have_the_same_cross_products(seed):
    rows, matrix = tall(seed)
    condensed = as_matrix(rows.condensed())
    assert len(condensed) == WIDTH + AXES
    assert np.allclose(condensed.T @ condensed, matrix.T @ matrix)


def test_a_length_keeps_its_digits_where_the_entry_cancels_the_rest():
    axes = np.array([[1.0, 1e-9]])
    rows = CompactRows(np.array([0]), np.array([-1.0]), np.ones((1, 1)), axes)
    assert rows.squared_lengths()[0] == pytest.approx(1e-18, rel=1e-14, abs=0)


@pytest.mark.parametrize("seed", range(5))
def test_a_compact_basis_is_orthonormal_and_spans_its_rows(seed):
    rows, matrix = square(seed)
    basis = orthonormal_basis(rows)
    assert isinstance(basis, CompactBasis)
    orthonormal = as_matrix(basis.rows)
    assert np.allclose(orthonormal @ orthonormal.T, np.eye(WIDTH), atol=1e-7)
    assert np.allclose(basis.multiples() @ matrix, orthonormal, atol=1e-7)
    assert np.allclose(as_matrix(whiten_rows(basis, rows)), orthonormal, atol=1e-7)


def test_rows_that_are_not_independent_have_no_basis():
    rows, _ = square(0)
    rows.loadings[1] = 2 * rows.loadings[0]
    assert orthonormal_basis(rows) is None
