"""A first look at whole units of a panel, whose effects can be taken out of any candidate term."""

from typing import NamedTuple

import numpy as np

from leastwise.design.absorbed.panel_rows import PanelRows, Thinning, factors_by_size, gather_panel
from leastwise.design.folds.copies import Copies
from leastwise.design.terms import Key
from leastwise.diagnostics.forward_search import outlier_bound
from leastwise.diagnostics.heteroscedasticity import (
    Heteroscedasticity,
    NoiseCurve,
    find_heteroscedasticity,
)
from leastwise.diagnostics.linearity import SPARE_ROWS
from leastwise.diagnostics.residuals import LEAST_ROWS, MOST_CELLS
from leastwise.diagnostics.within.residuals import WithinResiduals
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.solvers.absorption.singletons import find_singletons

CHECKED_ROWS = 5_000  # as many as the check for curves can use, if the effects take half


class WithinLook(NamedTuple):
    unit: Key  # the largest factor
    copies: Copies | None
    outlier_bound: float  # on an externally studentised residual
    residuals: WithinResiduals | None = None  # None if they can show no pattern
    heteroscedasticity: Heteroscedasticity | None = None

    @property
    def least_variance(self) -> float:
        return self.residuals.least_variance if self.residuals else 0.0


def look_within(
    data: TrainingData, estimate: Estimate, equations: EstimatingEquations
) -> WithinLook:
    dataset = data.dataset
    assert dataset
    assert dataset.panel
    encoding = estimate.design.encoding
    unit = factors_by_size(dataset.panel)[0]
    wanted = min(CHECKED_ROWS, max(LEAST_ROWS, MOST_CELLS // (encoding.width + 1)))
    thinning = Thinning.to(wanted / estimate.moments.rows, unit)
    panel = gather_panel(dataset.sources[:1], encoding, estimate.design.absorbed, thinning)
    is_training = np.asarray(panel.sample.block.folds) < data.splitter.training_folds
    panel = panel.take(np.flatnonzero(is_training))
    copies = None if equations.by_frequency else panel.copies()
    panel = _in_order(panel.take(panel.distinct_rows()) if copies else panel)
    bound = outlier_bound(estimate.moments.rows, max(equations.degrees_of_freedom - 1, 1))
    look = WithinLook(unit=unit.key, copies=copies, outlier_bound=bound)
    if not len(panel) or estimate.instrumented:  # an endogenous term goes with the residuals
        return look
    residuals = WithinResiduals(
        sample=panel.sample,
        factors=panel.factors,
        coefficients=estimate.coefficients,
        matrix_columns=estimate.matrix_columns,
        bread=equations.bread,
        by_frequency=equations.by_frequency,
    )
    if residuals.spare_rows < SPARE_ROWS:
        return look
    uneven = find_heteroscedasticity(residuals)
    if uneven:  # the rows that are screened have lost the values that the noise follows
        driver = uneven.driver.predict(residuals.sample.block)
        bound *= float(NoiseCurve.of(driver, residuals.adjusted).times_usual(driver).max())
    return look._replace(outlier_bound=bound, residuals=residuals, heteroscedasticity=uneven)


def _in_order(panel: PanelRows) -> PanelRows:
    """By unit and then by time or place, without the rows that sampling has left alone."""
    sample = panel.sample
    times = sample.positions if sample.identity.times is None else sample.identity.times
    order = np.lexsort([times, panel.units])
    is_alone = find_singletons(panel.factors.codes, panel.factors.level_counts)
    return panel.take(order[~is_alone[order]])
