"""R² for a loss, and the moments from which the variables' shares of it are worked out."""

from dataclasses import replace

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.factorisation import Factorisation, factorise
from leastwise.core.losses import Bisquare
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import Rows
from leastwise.diagnostics.by_loss.scores import Scoring
from leastwise.fitting.estimate import Estimate, Explained
from leastwise.fitting.methods.by_loss.rows import ChangedRows
from leastwise.fitting.submodels import Submodels

# E w(z) / E z ψ(z) for the bisquare and normal z. It makes up for the large residuals that get
# little weight, so that on normal noise the robust R² is that of least squares.
BISQUARE_CORRECTION = 1.207617


def robustly_explained(estimate: Estimate, rows: Rows, scoring: Scoring) -> Explained:
    """Renaud and Victoria-Feser's (2010) R², as in robustbase: ESS / (ESS + correction · RSS).

    Both sums have bisquare weights, even for Huber's fit. Under Huber's own weights a wild row's
    part of RSS would grow without bound.
    """
    fit = estimate.coefficients
    bisquare = scoring._replace(loss=Bisquare())
    reweighted = ChangedRows(rows, lambda block: _reweighted(block, bisquare))

    def explain(folds: list[DenseMoments]) -> Explained:
        (moments,) = folds
        residual_sum = moments.squared_error(fit.slopes, fit.intercept) if scoring.scale else 0.0
        moments = moments.select([*estimate.matrix_columns, moments.width - 1])
        of_fitted, factorisation, variation = _fitted_values(estimate, moments)
        total = variation + BISQUARE_CORRECTION * residual_sum
        return Explained(
            kind="robust",
            r_squared=variation / total if total else None,
            moments=of_fitted,
            factorisation=factorisation,
            total=total,
            has_unique_shares=True,
        )

    return with_enough_precision(reweighted, explain, Pass.first(rows.shape))


def explained_by_quantile(estimate: Estimate, objective: float, baseline: float) -> Explained:
    """Koenker and Machado's (1999) R¹: the part of the baseline's loss that the model removes.

    The variables share it in proportion to their parts in the variation of the fitted quantile.
    What it would lose without each of them could only be found by fitting again.
    """
    assert isinstance(estimate.moments, DenseMoments)
    r_squared = max(0.0, 1 - objective / baseline) if baseline else None
    of_fitted, factorisation, variation = _fitted_values(estimate, estimate.moments.settled())
    return Explained(
        kind="quantile",
        r_squared=r_squared,
        moments=of_fitted,
        factorisation=factorisation,
        total=variation / r_squared if r_squared else 0.0,
        has_unique_shares=False,
    )


def _fitted_values(
    estimate: Estimate, moments: DenseMoments
) -> tuple[DenseMoments, Factorisation, float]:
    """The moments with the fitted values as their target, factorised; and those values' squares."""
    count = moments.width - 1
    combination = np.append(estimate.slopes, 0.0)
    of_fitted = moments.extended(combination[None]).select([*range(count), count + 1])
    factorisation = factorise(of_fitted if estimate.design.intercept else of_fitted.about_zero())
    return of_fitted, factorisation, Submodels(estimate).total_sum_of_squares(of_fitted)


def _reweighted(block: Block, scoring: Scoring) -> Block:
    fitted = scoring.coefficients.predict(block)
    robustness = scoring.weights_in(block, block.targets[:, 0] - fitted)
    # A wild target that has no weight must not take the digits of the others.
    targets = np.where(robustness > 0, block.targets[:, 0], fitted)
    weights = robustness if block.weights is None else robustness * block.weights
    return replace(block, targets=targets[:, None], weights=weights)
