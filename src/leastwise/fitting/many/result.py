"""From the figures that the solver gives many fits, to their result."""

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.design.cleaning import data_findings
from leastwise.design.dataset import Dataset
from leastwise.design.encoder import FittedEncoder
from leastwise.design.model_matrix import Design
from leastwise.fits_result import NO_ESTIMATES, FitsResult, Shortfall
from leastwise.fitting.data.records import row_counts, weights_record
from leastwise.fitting.many.baselines import Baselines
from leastwise.options import ManyOptions
from leastwise.solvers.stacks.fits import SmallFits, Status

_WITHOUT_ESTIMATES = {
    Status.NO_ROWS: Shortfall.NO_ROWS,
    Status.TOO_FEW_ROWS: Shortfall.TOO_FEW_ROWS,
    Status.OUT_OF_RANGE: Shortfall.OUT_OF_RANGE,
}


def result_of(
    fits: SmallFits,
    *,
    keys: pl.DataFrame,
    dataset: Dataset,
    encoder: FittedEncoder,
    design: Design,
    options: ManyOptions,
) -> FitsResult:
    """It takes over the arrays of the fits. As in `fit`, a penalty leaves no errors."""
    has_errors = options.penalty is None
    if not has_errors:
        fits.std_errors.fill(np.nan)
    shortfalls = _shortfalls(fits, has_errors=has_errors)
    r_squared, residual_std_error = _in_place_of_sums(fits, has_errors=has_errors)
    return FitsResult(
        design=design,
        by=dataset.specification.roles.by,
        keys=keys,
        coefficients=fits.coefficients,
        std_errors=fits.std_errors,
        rows=fits.rows,
        degrees_of_freedom=fits.degrees_of_freedom,
        r_squared=r_squared,
        residual_std_error=residual_std_error,
        shortfalls=shortfalls,
        std_error_kind=(options.std_errors or "classical") if has_errors else None,
        row_counts=row_counts(encoder),
        findings=data_findings(dataset, encoder),
        confidence=options.confidence,
        weights=weights_record(dataset.specification.roles.weights, dataset.options.weight_kind),
        ridge_strength=options.strength,
        where=options.where,
    )


def _in_place_of_sums(fits: SmallFits, *, has_errors: bool) -> tuple[Floats, Floats]:
    """R² and the residual standard error, written over the total and the residual sums."""
    fits.total_sums[fits.total_sums <= 0] = np.nan
    unexplained = np.divide(fits.residual_sums, fits.total_sums, out=fits.total_sums)
    r_squared = np.subtract(1, unexplained, out=unexplained)
    if has_errors:
        fits.residual_sums[fits.degrees_of_freedom <= 0] = np.nan
    else:
        fits.residual_sums.fill(np.nan)
    variances = np.divide(fits.residual_sums, fits.degrees_of_freedom, out=fits.residual_sums)
    return r_squared, np.sqrt(variances, out=variances)


def _shortfalls(fits: SmallFits, *, has_errors: bool) -> Integers:
    """A status names only the worst of a fit's troubles, so the others come from its figures."""
    by_status = np.zeros(len(Status), np.uint16)
    by_status[[Status.CONSTANT, Status.COLLINEAR]] = Shortfall.REDUNDANT
    by_status[list(_WITHOUT_ESTIMATES)] = list(_WITHOUT_ESTIMATES.values())
    shortfalls = by_status[fits.statuses]
    shortfalls[fits.total_sums == 0] |= Shortfall.CONSTANT_TARGET.value
    if has_errors:
        shortfalls[fits.degrees_of_freedom <= 0] |= Shortfall.NO_SPARE_ROWS.value
    return shortfalls


def explain_lacking_levels(
    result: FitsResult, baselines: Baselines, *, has_baselines: Mask, has_levels: Mask
) -> None:
    """Say which fits lack a level or a baseline, and empty what is measured from the latter.

    A fit is still said to have a redundant term only if more is redundant than that explains.
    """
    lacks = np.zeros(result.coefficients.shape, bool)
    lacks[:, baselines.level_features + result.design.intercept] = ~has_levels
    meaningless = baselines.meaningless(has_baselines)
    is_dropped = np.isnan(result.coefficients) & ~lacks
    # Each baseline that a fit lacks makes one of the terms that are measured from it redundant.
    is_explained = is_dropped.sum(axis=1) <= (~has_baselines).sum(axis=1)
    is_explained &= ~(is_dropped & ~meaningless).any(axis=1)
    lacks_level = lacks.any(axis=1) & ~result.has(NO_ESTIMATES)
    result.shortfalls[lacks_level] |= Shortfall.NO_LEVEL.value
    _leave_empty(result, meaningless, Shortfall.NO_BASELINE)
    is_explained &= result.has(Shortfall.NO_LEVEL | Shortfall.NO_BASELINE)
    result.shortfalls[is_explained] &= ~np.uint16(Shortfall.REDUNDANT)


def _leave_empty(result: FitsResult, coefficients: Mask, reason: Shortfall) -> None:
    """Take these estimates, and their errors, out of the result's own arrays."""
    loses_any = (coefficients & ~np.isnan(result.coefficients)).any(axis=1)
    result.shortfalls[loses_any] |= reason.value
    result.coefficients[coefficients] = np.nan
    result.std_errors[coefficients] = np.nan
