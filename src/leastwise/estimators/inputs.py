"""From whatever scikit-learn accepts to a block of rows, without copying or scanning a plain array."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.passes import NotFiniteError
from leastwise.core.sparse_columns import SparseColumns
from leastwise.errors import DataError, LeastwiseError, OptionError
from leastwise.parallel.dask_tasks import is_dask
from leastwise.support.arguments import check_number


def _is_plain(array: Any, *dimensions: int) -> bool:
    return (
        type(array) is np.ndarray
        and array.ndim in dimensions
        and array.dtype.kind in "fiub"
        and array.size > 0
    )


def from_tensor(values: Any) -> Any:
    """A framework's tensor as an array, wherever it lives and whether or not it records gradients."""
    package = type(values).__module__.partition(".")[0]
    if package == "torch":
        values = values.detach().cpu()
        return (
            values.float() if values.is_floating_point() and values.element_size() < 4 else values
        ).numpy()
    if package in ("tensorflow", "keras", "jax", "jaxlib", "mxnet"):
        array = values.asnumpy() if package == "mxnet" else np.asarray(values)
        return array.astype(np.float32) if array.dtype.kind == "V" else array  # bfloat16
    return values


def feature_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    """X as an array or CSR matrix, its width and names recorded on the estimator or checked against it."""
    if is_dask(X):
        return _dask_matrix(estimator, X, reset)
    X = from_tensor(X)
    plain = _is_plain(X, 2) and "feature_names_in_" not in vars(estimator)
    if plain and (reset or X.shape[1] == estimator.n_features_in_):
        estimator.n_features_in_ = X.shape[1]
        return X
    with as_data_errors():
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False
        )


def _dask_matrix(estimator: Any, X: Any, reset: bool) -> Any:
    from leastwise.estimators.distributed import by_rows

    if X.ndim != 2:
        raise DataError(f"X must have 2 dimensions, rows and features, not {X.ndim}.")
    with as_data_errors():  # an empty stand-in carries the width and the names
        validate_data(
            estimator,
            X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1])),
            reset=reset,
            skip_check_array=True,
        )
    return by_rows(X)


def training_block(
    estimator: Any, X: Any, y: Any, sample_weight: Any, reset: bool = True
) -> tuple[Any, bool]:
    """The rows, as a block or as Dask's, and whether the target came as a plain vector."""
    for name in ("fit_intercept", "positive"):
        if not isinstance(switch := getattr(estimator, name, False), bool | np.bool_):
            raise OptionError(f"{name} must be True or False, not {switch!r}.")
    if y is None:
        raise DataError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    X, y, sample_weight = (
        feature_matrix(estimator, X, reset),
        from_tensor(y),
        from_tensor(sample_weight),
    )
    if is_dask(X):
        from leastwise.estimators.distributed import DaskRows

        rows = DaskRows.of(X, y, sample_weight)
        if rows.target_count > 1 and not estimator.takes_several_targets:
            raise DataError(
                f"{type(estimator).__name__} takes one target, not {rows.target_count}."
            )
        return rows, rows.arrays[1].ndim == 1
    with as_data_errors():
        if not _is_plain(y, 1, 2):
            y = check_array(
                y, ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y"
            )
        if y.ndim > 1 and not estimator.takes_several_targets:
            y = column_or_1d(y, warn=True)
    return array_block(X, y, sample_weight), y.ndim == 1


def array_block(X: Any, y: Any, sample_weight: Any, first: int = 0) -> Block:
    """`first` is the place of the first row, where these are a chunk of more."""
    count = X.shape[0]
    if len(y) != count:
        raise DataError(
            f"X has {count:,} rows and y has {len(y):,}: inconsistent numbers of samples."
        )
    targets, weights = y[:, None] if y.ndim == 1 else y, _weights(sample_weight, count, first)
    if type(X) is np.ndarray or not sparse.issparse(X):
        return Block(X, targets, weights)
    if X.format != "csr" or not X.has_canonical_format:
        X = X.tocsr(copy=True)
        X.sum_duplicates()
    return Block(np.empty((count, 0)), targets, weights, sparse=SparseColumns.of(X))


def _weights(sample_weight: Any, count: int, first: int) -> Floats | None:
    if sample_weight is None:
        return None
    with as_data_errors():
        weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise DataError(
            f"sample_weight has shape {weights.shape}, but X has {count:,} rows. Give one per row."
        )
    if not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        row = int(np.argmin((weights >= 0) & (weights < np.inf)))
        raise DataError(
            f"sample_weight[{first + row}] is {weights[row]:g}. Negative values in "
            "data, NaN and infinity cannot be weights."
        )
    return weights


def require_weight(block: Block) -> None:
    if block.weights is not None and not block.weights.any():
        raise DataError("Every sample_weight is zero. At least one weight must be non-zero.")


def not_finite_error(first: int = 0, **arrays: Any) -> DataError:
    """An error that names the first cell that is NaN or infinite."""
    for name, array in arrays.items():
        cells = sparse.coo_array(
            array if sparse.issparse(array) else np.where(np.isfinite(array), 0, array)
        )
        if len(bad := np.flatnonzero(~np.isfinite(cells.data))):
            value = "NaN" if np.isnan(cells.data[bad[0]]) else "infinity"
            place = ", ".join(
                str(axis[bad[0]] + first * (at == 0)) for at, axis in enumerate(cells.coords)
            )
            return DataError(
                f"Input {name} contains {value}, first at [{place}]. Drop that row, or fill it in."
            )
    return DataError("The result is too large for float64. Change the units of X.")


@contextmanager
def naming_bad_cells(block: Block, first: int = 0) -> Iterator[None]:
    """The passes notice NaN and infinity for free. Only then is it worth looking for the cell."""
    try:
        yield
    except NotFiniteError:
        X = block.sparse.to_scipy() if block.sparse else block.dense
        raise not_finite_error(
            first, X=X, y=block.targets.squeeze(1) if block.targets.shape[1] == 1 else block.targets
        ) from None


@contextmanager
def as_data_errors() -> Iterator[None]:
    try:
        yield
    except LeastwiseError:
        raise
    except ValueError as error:
        raise DataError(str(error)) from None


def checked_alphas(alphas: Any, allow_zero: bool = True) -> Floats:
    for alpha in np.ravel(alphas).tolist() or [None]:
        check_number("Each of alphas", alpha, 0, ends="[)" if allow_zero else "()")
    return np.ravel(alphas).astype(float)
