"""Checking a Gram matrix given as `precompute`. The fit itself always measures the rows."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.errors import DataError
from leastwise.estimators.rows import TrainingRows

# No tighter than scikit-learn's, which allow for a matrix that was multiplied in float32.
RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-5


def check_gram(
    precompute: ArrayLike, rows: TrainingRows, moments: ColumnMoments, *, intercept: bool
) -> None:
    """Say so if the matrix is not XᵀX, judging by the same one element as scikit-learn.

    The weights count as if they averaged 1. With a sparse X, the matrix is not looked at.
    """
    if not hasattr(precompute, "__array__") or np.ndim(precompute) == 0:
        return
    if rows.block is not None and rows.block.sparse is not None:
        return
    count, width = rows.shape
    features = width - rows.target_count
    if intercept and not np.allclose(rounded(moments.mean)[:features], 0):
        warnings.warn(
            "Gram matrix was provided but X was centered to fit intercept: "
            "recomputing Gram matrix.",
            UserWarning,
            stacklevel=2,
        )
        return

    gram = np.asarray(precompute)
    if gram.shape != (features, features):
        raise DataError(
            f"The Gram matrix in precompute has shape {gram.shape}, but X has {features:,} "
            "features. Give X.T @ X, or leave precompute out."
        )
    row = features // 2
    column = min(row + 1, features - 1)
    pair = moments.select([row, column]).about_zero()
    products = pair.cross_products() * (count / pair.total_weight)
    greatest_product = np.sqrt(products.diagonal()).prod()
    tolerance = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * greatest_product
    if not abs(gram[row, column] - products[0, 1]) <= tolerance:
        raise DataError(
            "The Gram matrix in precompute did not pass validation: its element "
            f"[{row}, {column}] is {gram[row, column]:g}, where X gives {products[0, 1]:g}. "
            "Give X.T @ X, or leave precompute out."
        )
