"""Whether some rows are the ones that trained a model and, if so, their (XᵀWX)⁻¹.

Leverage and influence have formulas that hold only for training rows, and a model keeps no rows
to compare with. But these give its least-squares fit again, as no others would.
"""

import math
from dataclasses import replace

import numpy as np

from leastwise.core.double_double import rounded
from leastwise.core.factorisation import NOISE_MARGIN, factorise
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.inference.covariance import Covariance
from leastwise.inference.estimating_equations import least_squares_bread
from leastwise.postfit.residuals.observed import FOLD_COUNT, TRAINING, ObservedRows
from leastwise.results import Result

SAME = 1e-8  # of a sum of squares or a column's size: a hundred times what a fit's rounding leaves
DESCENT_EXCESS = 1e-2  # of the residual sum: the most that a tenth of a standard error can add


def bread_if_training(result: Result, rows: ObservedRows) -> Covariance | None:
    """None unless the rows marked for training are exactly the model's, in whatever order."""
    design = result.design
    table = rows.scan.table
    training_rows = result.summary.metrics["train"]["rows"]
    if table.is_counted and table.rows < training_rows:
        return None

    def examine(folds: list[DenseMoments]) -> Covariance | None:
        moments = folds[TRAINING].select([*design.matrix_columns, design.encoding.width])
        if moments.rows != training_rows:
            return None
        fit = factorise(moments if design.intercept else moments.about_zero(), residuals=True)
        observations = moments.total_weight if result.summary.is_by_frequency else moments.rows
        bread = least_squares_bread(moments, fit, design.intercept, observations)
        if design.absorbed:  # their effects count too
            freedom = result.summary.statistics["degrees_of_freedom"]
            bread = replace(bread, degrees_of_freedom=freedom, rank=round(observations - freedom))
        is_same = _has_same_means(result, moments) and _has_same_fit(
            result, moments, least_sum=float(fit.residual_sums[0])
        )
        return bread if is_same else None

    return with_enough_precision(rows, examine, Pass.first(rows.shape, FOLD_COUNT))


def _has_same_means(result: Result, moments: DenseMoments) -> bool:
    """Where the model knows the training rows' means."""
    covariance = result.covariance
    if covariance is None or not result.design.intercept or result.summary.has_finding("withheld"):
        return True
    means = rounded(moments.mean)[:-1]
    sizes = np.abs(means) + moments.deviations[:-1]
    return bool((np.abs(means - covariance.centre) <= SAME * sizes).all())


def _has_same_fit(result: Result, moments: DenseMoments, least_sum: float) -> bool:
    """Whether the least residual sum is the model's, and the model's coefficients attain it."""
    statistics = result.summary.statistics
    deviation = statistics.get("residual_std_error") or 0.0
    recorded_sum = deviation**2 * statistics.get("degrees_of_freedom", 0)
    own_sum = moments.squared_error(result.slopes, result.intercept)
    combination = np.append(result.slopes, 1.0)
    rounding = NOISE_MARGIN * float((moments.noise + moments.error) @ combination**2)
    if not math.isclose(least_sum, recorded_sum, rel_tol=SAME, abs_tol=rounding):
        return False
    allowed = SAME * least_sum + rounding
    if result.summary.descent:  # it ends near the optimum, even that of an exact fit
        allowed += DESCENT_EXCESS * least_sum + SAME * moments.sums_of_squares[-1]
    return bool(own_sum - least_sum <= allowed)
