"""Large upper triangles, taken a few rows at a time so as to skip their zeros."""

import numpy as np

from leastwise.core.arrays import Floats

PANEL_ROWS = 96  # so few that NumPy's general solver costs nothing, and SciPy need not be loaded
PRODUCT_ROWS = 256  # enough for BLAS to reach its speed
LEAST_PIVOT = 1e-8  # of its diagonal element: a smaller one keeps under half its digits


def solve_upper(triangle: Floats, values: Floats) -> Floats:
    """triangle⁻¹ @ values, for an upper triangle."""
    solution = np.empty(values.shape)
    for first in reversed(range(0, len(triangle), PANEL_ROWS)):
        panel = slice(first, first + PANEL_ROWS)
        remainder = values[panel] - triangle[panel, panel.stop :] @ solution[panel.stop :]
        solution[panel] = np.linalg.solve(triangle[panel, panel], remainder)
    return solution


def times_upper(matrix: Floats, triangle: Floats) -> Floats:
    """matrix @ triangle, skipping the zeros that the rows of both start with."""
    product = np.zeros(matrix.shape)
    for first in range(0, len(matrix), PRODUCT_ROWS):
        panel = slice(first, first + PRODUCT_ROWS)
        used = slice(matrix[panel].any(axis=0).argmax(), None)
        np.matmul(matrix[panel, used], triangle[used, used], out=product[panel, used])
    return product


def upper_root(matrix: Floats) -> Floats | None:
    """The upper triangle U with U Uᵀ = matrix. None if its nonzero rows are nearly dependent."""
    from scipy.linalg import lapack

    reversed_matrix = np.array(matrix[::-1, ::-1])
    diagonal = reversed_matrix.diagonal().copy()
    is_empty = ~reversed_matrix.any(axis=1)
    np.fill_diagonal(reversed_matrix, diagonal + is_empty)
    lower, failed = lapack.dpotrf(reversed_matrix.T, lower=True, overwrite_a=True)
    if failed or (np.square(lower.diagonal()) < LEAST_PIVOT * diagonal).any():
        return None
    lower[is_empty] = 0.0
    return np.ascontiguousarray(lower[::-1, ::-1])
