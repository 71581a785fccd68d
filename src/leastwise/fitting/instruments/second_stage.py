"""An instrumented fit as its second stage sees it, which is how its noise and slopes are judged."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.two_stages import TwoStages
from leastwise.diagnostics.collinearity import HIGH_VIF, variance_inflation
from leastwise.diagnostics.residuals import Residuals
from leastwise.fitting.estimate import Estimate


def on_fitted_regressors(residuals: Residuals, estimate: Estimate) -> Residuals:
    """The same residuals, in rows that have the first stage's fit for each endogenous column.

    The noise is related to those columns by design, so its size would seem to change along them.
    """
    assert estimate.instrumented
    stages = estimate.instrumented.stages
    design = estimate.design
    block = residuals.sample.block
    assert block.joint is not None
    features = np.array(block.features(), np.float64)
    for term in design.endogenous:  # its baselines have no first stage
        features[:, list(design.encoding.term_columns[design.encoding.terms.index(term)])] = 0.0

    places = [stages.columns.regressors.index(column) for column in stages.columns.endogenous]
    columns = [estimate.matrix_columns[place] for place in places]
    joint_means = rounded(stages.moments.mean)[:-1]
    multiples = stages.fitted_regressors[places, :-1]
    features[:, columns] = (block.joint.features() - joint_means) @ multiples.T
    features[:, columns] += joint_means[stages.columns.endogenous]

    fitted_block = replace(block, dense=features, sparse=None)
    targets = estimate.coefficients.predict(fitted_block) + residuals.raw
    fitted_block = replace(fitted_block, targets=targets[:, None])
    return replace(residuals, sample=replace(residuals.sample, block=fitted_block))


def second_stage_inflation(stages: TwoStages) -> Floats:
    """Each slope's VIF among the fitted regressors, which are what its variance comes from."""
    moments = stages.fitted_moments.select([*stages.columns.regressors, stages.target])
    return variance_inflation(moments, stages.second, intercept=True)  # or already about zero


def only_where_collinear(inflation: Floats, estimate: Estimate) -> Floats:
    """With 1 for a column that resembles no other, and whose VIF only a first stage raises."""
    assert estimate.factorisation
    plain = variance_inflation(estimate.moments, estimate.factorisation, estimate.design.intercept)
    return np.where(plain <= HIGH_VIF, 1.0, inflation)
