"""From arrays to a block of rows, without copying or scanning a plain one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.passes import NotFiniteError
from leastwise.core.sparse_columns import SparseColumns
from leastwise.errors import DataError, LeastwiseError

NO_WEIGHT = "Every sample_weight is zero. At least one weight must be non-zero."


def array_block(X: Any, y: Floats, sample_weight: ArrayLike | None, first_row: int = 0) -> Block:
    """These rows as a block. X is a NumPy array or a SciPy sparse one.

    Where they are a chunk of more, `first_row` is their place, for the error messages.
    """
    count = X.shape[0]
    require_same_length(count, len(y))
    targets = y[:, None] if y.ndim == 1 else y
    weights = None if sample_weight is None else checked_weights(sample_weight, count, first_row)
    if type(X) is np.ndarray or not sparse.issparse(X):
        return Block(dense=X, targets=targets, weights=weights)
    if X.format != "csr" or not X.has_canonical_format:
        X = X.tocsr(copy=True)
        X.sum_duplicates()
    return Block(
        dense=np.empty((count, 0)), targets=targets, weights=weights, sparse=SparseColumns.of(X)
    )


def require_same_length(rows: int, targets: int) -> None:
    if targets != rows:
        raise DataError(
            f"X has {rows:,} rows and y has {targets:,}: inconsistent numbers of samples."
        )


def require_slope_for_each(coef_shape: tuple[int, ...], features: int) -> None:
    if coef_shape[-1:] != (features,):
        raise DataError(
            f"X has {features:,} features, but coef_ has shape {coef_shape}. "
            "It needs one value for each feature, in a row for each target."
        )


def features_of(block: Block) -> Floats | sparse.csr_array:
    """A block's features, as the X that it was made from."""
    return block.sparse.to_scipy() if block.sparse else block.dense


def targets_of(block: Block) -> Floats:
    """A block's targets, as a vector if there is only one."""
    return block.targets[:, 0] if block.target_count == 1 else block.targets


def checked_weights(sample_weight: ArrayLike, count: int, first_row: int) -> Floats:
    with as_data_errors():
        weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.ndim > 1:
        raise DataError(
            f"Sample weights must be 1D array or scalar, but sample_weight has shape "
            f"{weights.shape}. Give one per row."
        )
    if weights.shape != (count,):
        raise DataError(
            f"sample_weight has shape {weights.shape}, but X has {count:,} rows. Give one per row."
        )
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        is_valid = (weights >= 0) & (weights < np.inf)
        row = int(is_valid.argmin())
        raise DataError(
            f"sample_weight[{first_row + row}] is {weights[row]:g}. "
            "Negative values in data, NaN and infinity cannot be weights."
        )
    return weights


def not_finite_error(first_row: int = 0, **arrays: Floats | sparse.csr_array) -> DataError:
    """An error that names the first cell of these arrays that is NaN or infinite."""
    for name, array in arrays.items():
        suspects = array if sparse.issparse(array) else np.where(np.isfinite(array), 0, array)
        cells = sparse.coo_array(suspects)
        bad = np.flatnonzero(~np.isfinite(cells.data))
        if not len(bad):
            continue
        value = "NaN" if np.isnan(cells.data[bad[0]]) else "infinity"
        place = [int(axis[bad[0]]) for axis in cells.coords]
        place[0] += first_row
        return DataError(
            f"Input {name} contains {value}, first at {place}. Drop that row, or fill it in."
        )
    return DataError("The result is too large for float64. Change the units of X.")


@contextmanager
def naming_bad_cells(block: Block, first_row: int = 0) -> Iterator[None]:
    """Say where the NaN or infinity is, if a pass over this block meets one.

    The passes notice them for free. Only then is it worth looking for the cell.
    """
    try:
        yield
    except NotFiniteError:
        raise not_finite_error(first_row, X=features_of(block), y=targets_of(block)) from None


@contextmanager
def as_data_errors() -> Iterator[None]:
    """Turn NumPy's and scikit-learn's `ValueError` into `DataError`, with the same message."""
    try:
        yield
    except LeastwiseError:
        raise
    except ValueError as error:
        raise DataError(str(error)) from None
