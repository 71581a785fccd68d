"""Ridge's errors on rows that it was not fitted to, by whichever route suits the data's shape."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import NeedsPrecision
from leastwise.core.rows import ArrayRows
from leastwise.core.wide import MAX_MOMENT_COLUMNS
from leastwise.errors import DataError
from leastwise.estimators.arrays import features_of
from leastwise.estimators.base import warn_if_short
from leastwise.estimators.moments import with_dense_moments
from leastwise.estimators.rows import TrainingRows
from leastwise.estimators.splits import Split
from leastwise.solvers.direct import solve_direct
from leastwise.solvers.ridge_path import RidgeFits, RidgePath
from leastwise.solvers.solution import Solution

if TYPE_CHECKING:
    from leastwise.core.devices.block import DeviceBlock

# Where leave-one-out is out of reach, the rows are dealt into so many folds, always the same way.
STAND_IN_FOLDS = 10
STAND_IN_SEED = 0


class LeftOut(NamedTuple):
    """Leave-one-out, made ready for any alphas."""

    # Given alphas and `per_row`, as for `left_out_by_path`.
    errors: Callable[..., Floats]
    # Given an alpha for each target, the fit to all the rows, if the work done so far yields it.
    refit: Callable[[Floats], Solution | None] = lambda alphas: None


def leave_one_out(rows: TrainingRows, least_alpha: float, *, intercept: bool) -> LeftOut:
    """Decompose the products of the columns or those of the rows, whichever are the fewer."""
    block = rows.block
    features = rows.shape[1] - rows.target_count
    if rows.on_device is not None:
        count = rows.on_device.weighted_rows
        _require_two(count)
        if count <= features + intercept or rows.wide_block is not None:
            return _by_rows(rows, rows.on_device, least_alpha, intercept=intercept)
    if block is not None:
        count = block.weighted_rows
        _require_two(count)
        if block.sparse and count > MAX_MOMENT_COLUMNS and features >= MAX_MOMENT_COLUMNS:
            return _by_folds(block, intercept=intercept)
        is_dense_and_wide = rows.wide_block is not None and not block.sparse
        if count <= features + intercept or is_dense_and_wide:
            return _by_rows(rows, block, least_alpha, intercept=intercept)
    return _by_columns(rows, features, least_alpha, intercept=intercept)


def _require_two(count: int) -> None:
    if count < 2:
        raise DataError("Leaving one out needs at least 2 rows, not 1 sample.")


def _by_columns(
    rows: TrainingRows, features: int, least_alpha: float, *, intercept: bool
) -> LeftOut:
    from leastwise.solvers.leave_one_out.tall import left_out_by_path

    moments = with_dense_moments(rows, lambda moments: moments)
    _require_two(moments.rows)
    path = RidgePath.of(moments, features, least_alpha, intercept=intercept)

    def errors(alphas: Floats, *, per_row: bool) -> Floats:
        if rows.on_device is not None:
            from leastwise.solvers.leave_one_out.device import left_out_on_device

            return left_out_on_device(rows.on_device, path=path, alphas=alphas, per_row=per_row)
        return rows.add_up(partial(left_out_by_path, path=path, alphas=alphas, per_row=per_row))

    if rows.wide_block is not None:
        return LeftOut(errors=errors)
    return LeftOut(
        errors=errors, refit=partial(refit_on_moments, rows, moments, intercept=intercept)
    )


def refit_on_moments(
    rows: TrainingRows, moments: ColumnMoments, alphas: Floats, *, intercept: bool
) -> Solution | None:
    """The fit from moments that are already measured, if they are stored and precise enough."""
    at_hand = rows if isinstance(rows, ArrayRows) else rows.on_device
    if isinstance(moments, DenseMoments):
        with suppress(NeedsPrecision):
            return solve_direct(moments, alphas, intercept=intercept, rows=at_hand)
    return None


def _by_rows(
    rows: TrainingRows, block: "Block | DeviceBlock", least_alpha: float, *, intercept: bool
) -> LeftOut:
    from leastwise.solvers.leave_one_out.wide import RowSpectrum
    from leastwise.solvers.wide import RowKernel

    if isinstance(block, Block):
        if block.sparse and rows.wide_block is not None:
            return LeftOut(errors=RowSpectrum.of_sparse(block, intercept=intercept).left_out)
        block = replace(block, dense=block.features(), sparse=None)
    kernel = RowKernel.of(block, intercept=intercept)
    spectrum = RowSpectrum.of_dense(block, kernel, least_alpha)
    if rows.wide_block is None:
        return LeftOut(errors=spectrum.left_out)
    return LeftOut(errors=spectrum.left_out, refit=partial(kernel.solve, eigen=spectrum.eigen()))


def _by_folds(block: Block, *, intercept: bool) -> LeftOut:
    """Each row's residual under the fit without its fold, in memory like that of the rows."""
    warnings.warn(
        f"Exact leave-one-out needs fewer than {MAX_MOMENT_COLUMNS:,} rows or columns, so alpha is "
        f"chosen by leaving out each of {STAND_IN_FOLDS} random folds. Set cv to choose the folds.",
        stacklevel=5,
    )
    folds = np.random.default_rng(STAND_IN_SEED).permutation(len(block)) % STAND_IN_FOLDS
    weights = np.ones(len(block)) if block.weights is None else block.weights

    def errors(alphas: Floats, *, per_row: bool) -> Floats:
        residuals = np.empty((*block.targets.shape, len(alphas)))
        for fold in range(STAND_IN_FOLDS):
            held = np.flatnonzero(folds == fold)
            training = replace(block, weights=weights * (folds != fold))
            fits = _iterated_fits(training, alphas, intercept=intercept)
            residuals[held] = _residuals(fits, block.take(held))
        return residuals if per_row else _sums_of_squares(residuals, block)

    return LeftOut(errors=errors)


def training_fits(
    rows: TrainingRows, split: Split, least_alpha: float, *, intercept: bool
) -> Callable[[Floats], RidgeFits]:
    """What gives the fits at some alphas, on the training side of a split."""
    block = rows.wide_block
    if isinstance(block, Block) and block.sparse:
        training = replace(block, weights=split.training_weights)
        return partial(_iterated_fits, training, intercept=intercept)
    features = rows.shape[1] - rows.target_count
    return RidgePath.of(split.training, features, least_alpha, intercept=intercept).fits


def _iterated_fits(block: Block, alphas: Floats, *, intercept: bool) -> RidgeFits:
    from leastwise.solvers.iterative import RowSystem

    system = RowSystem(block, intercept)
    paths = [system.solve_path(target, alphas) for target in range(block.target_count)]
    solution = Solution.join(paths)
    warn_if_short([solution])
    shape = (block.target_count, len(alphas))
    return RidgeFits(
        slopes=solution.slopes.reshape(-1, *shape), intercepts=solution.intercepts.reshape(shape)
    )


def held_block(block: Block, split: Split) -> Block:
    return block.take(np.arange(len(block))[split.held_rows])


def held_out_errors(rows: TrainingRows, split: Split, fits: RidgeFits) -> Floats:
    """The weighted sums of squared residuals on the held-out side of a split: targets × alphas."""
    if rows.wide_block is None:
        return fits.squared_errors(split.held)
    assert rows.block is not None, "wide rows are split on the host"
    held = held_block(rows.block, split)
    return _sums_of_squares(_residuals(fits, held), held)


def _sums_of_squares(residuals: Floats, block: Block) -> Floats:
    weights = np.ones(len(block)) if block.weights is None else block.weights
    return np.tensordot(weights, residuals**2, 1)


def _residuals(fits: RidgeFits, block: Block) -> Floats:
    """Rows × targets × alphas."""
    products = features_of(block) @ fits.slopes.reshape(len(fits.slopes), -1)
    predictions = products.reshape(len(block), *fits.intercepts.shape) + fits.intercepts
    return block.targets[:, :, None] - predictions
