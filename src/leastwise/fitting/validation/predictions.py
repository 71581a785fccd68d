"""Each row's prediction by the fit that was made without its fold."""

import numpy as np

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.rows import stretches
from leastwise.core.sparse_columns import SparseColumns


def fitted_and_held_out(
    block: Block,
    coefficients: Coefficients,
    fold_coefficients: dict[int, Coefficients],
    *,
    compiled: bool = False,
) -> tuple[Floats, Floats]:
    """Each row's prediction by the model, and by the fit made without its fold if there is one."""
    assert block.folds is not None
    if not fold_coefficients:
        fitted = coefficients.predict(block, compiled=compiled)
        return fitted, fitted
    fits = [coefficients, *fold_coefficients.values()]
    last_fold = max([int(block.folds.max(initial=0)), *fold_coefficients])
    fit_of_fold = np.zeros(last_fold + 1, np.intp)
    fit_of_fold[list(fold_coefficients)] = np.arange(1, len(fits))
    own_fits = fit_of_fold.take(block.folds)

    slopes = np.array([fit.slopes for fit in fits])
    intercepts = np.array([fit.intercept for fit in fits])
    sparse_slopes, dense_slopes = np.hsplit(slopes, [block.sparse_width])
    if compiled:
        from leastwise.core.kernels import fitted as kernels

        fitted, held_out = kernels.by_first_and_own(
            block.stored, dense_slopes, intercepts, own_fits
        )
    else:
        fitted, held_out = _by_first_and_own(block.dense, dense_slopes, intercepts, own_fits)
    if block.sparse:
        of_sparse = kernels.of_sparse if compiled else _of_sparse
        fitted += of_sparse(block.sparse, sparse_slopes, None)
        held_out += of_sparse(block.sparse, sparse_slopes, own_fits)
    if block.held_out is not None:
        held_out = np.where(np.isnan(block.held_out), held_out, block.held_out)
    return fitted, held_out


def predict_by_fold(block: Block, fits: dict[int, Coefficients]) -> Floats:
    """Each row's prediction by its fold's fit alone, or NaN if its fold has none."""
    assert block.folds is not None
    own_fits = block.folds.astype(np.intp)
    fold_count = max(int(own_fits.max(initial=0)), *fits) + 1
    slopes = np.zeros((fold_count, block.width - block.target_count))
    intercepts = np.full(fold_count, np.nan)
    for fold, fit in fits.items():
        slopes[fold] = fit.slopes
        intercepts[fold] = fit.intercept
    predicted = intercepts.take(own_fits)
    for by_fit, values in zip(slopes.T[block.sparse_width :], block.dense.T, strict=True):
        predicted += by_fit.take(own_fits) * values
    if block.sparse:
        predicted += _of_sparse(block.sparse, slopes[:, : block.sparse_width], own_fits)
    return predicted


def _of_sparse(sparse: SparseColumns, slopes: Floats, own_fits: Integers | None = None) -> Floats:
    """What sparse columns add to each row by its own fit's slopes, or else by the first fit's."""
    fit_of_entries = 0 if own_fits is None else own_fits.repeat(np.diff(sparse.starts))
    own_slopes = slopes.take(fit_of_entries * sparse.width + sparse.columns)
    return sparse.row_sums(sparse.values * own_slopes)


def _by_first_and_own(
    dense: Floats, slopes: Floats, intercepts: Floats, own_fits: Integers
) -> tuple[Floats, Floats]:
    """Each row's value by the first fit, and by its own. `slopes` has a row for each fit."""
    by_first = np.empty(len(dense))
    by_own = np.empty(len(dense))
    for rows in stretches(len(dense), dense.shape[1] + len(slopes)):
        by_each = slopes @ dense[rows].T
        count = by_each.shape[1]
        by_first[rows] = by_each[0]
        # Indexing the flat array is several times quicker than indexing by fit and by row.
        by_own[rows] = by_each.take(own_fits[rows] * count + np.arange(count))
    return by_first + intercepts[0], by_own + intercepts.take(own_fits)
