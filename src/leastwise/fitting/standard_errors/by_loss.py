"""What a Huber, MM or quantile fit adds to the choice of standard errors."""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import EPSILON
from leastwise.core.double_double import rounded
from leastwise.core.rows import Rows
from leastwise.diagnostics.autocorrelation import measure_autocorrelation
from leastwise.errors import OptionError
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.standard_errors.classical_doubts import understates_variance
from leastwise.fitting.standard_errors.kinds import NEED_LEVERAGES
from leastwise.fitting.standard_errors.least_squares import LeastSquaresRules
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.losses.equations import LossEquations
from leastwise.inference.losses.fitted_rows import FittedRows, Weighing
from leastwise.inference.losses.m_estimates import MEquations
from leastwise.inference.losses.quantiles import QuantileEquations
from leastwise.inference.losses.thin_rows import find_thin_rows
from leastwise.results import loss_function

ROUNDINGS = 16  # that a fitted value may carry, each of its terms' size
SOLVED_TO = 1e-11  # of the fitted values' spread: how near the solver puts the rows on the fit


def loss_equations(
    data: TrainingData, estimate: Estimate, plain: EstimatingEquations, rows: Rows
) -> LossEquations:
    """`plain` are least squares' equations, and `rows` have every column and their folds."""
    record = estimate.loss
    assert record
    is_quantile = record["kind"] == "quantile"
    fitted = FittedRows(
        rows=rows,
        training_folds=data.splitter.training_folds,
        coefficients=estimate.coefficients,
        weighing=Weighing(by_frequency=plain.by_frequency, power=2 if is_quantile else 1),
    )
    if not is_quantile:
        return MEquations.of(plain, fitted, loss_function(record), record["scale"])
    equations = QuantileEquations.of(plain, fitted, record["quantile"], _rounding(estimate))
    has_precisions = data.weights is not None and not plain.by_frequency
    return equations.with_own_precisions() if has_precisions else equations


def _rounding(estimate: Estimate) -> float:
    """How far from the fit a row may seem to be, though it lies on it."""
    sizes = np.abs(estimate.slopes)
    spread = sizes @ estimate.moments.deviations[:-1]
    offset = sizes @ np.abs(rounded(estimate.moments.mean)[:-1])
    offset += abs(estimate.coefficients.intercept)
    return float(ROUNDINGS * EPSILON * offset + SOLVED_TO * spread)


class LossRules(LeastSquaresRules):
    """An exact fit has the equations of least squares, whatever its loss."""

    def look_in_time(self) -> FirstLook:
        """With each row's score for its residual, if the rows have times.

        It is the scores that must be independent, and a few wild residuals could hide their ties.
        """
        equations = self.equations
        residuals = self.first_look.residuals
        sample = residuals.sample
        if sample.identity.times is None or not equations.noise_variance:
            return self.first_look
        assert isinstance(equations, LossEquations)
        scores = equations.psi(equations.rows.noise(sample.block).residuals)
        block = replace(sample.block, targets=(scores / np.sqrt(residuals.precisions))[:, None])
        slopes = np.zeros_like(residuals.coefficients.slopes)
        residuals = replace(
            residuals,
            sample=replace(sample, block=block),
            coefficients=residuals.coefficients._replace(slopes=slopes, intercept=0.0),
        )
        autocorrelation = measure_autocorrelation(residuals)
        return self.first_look._replace(residuals=residuals, autocorrelation=autocorrelation)

    def kind_for_independent_rows(self) -> str:
        """A quantile always gets its kernel sandwich, which goes by the name of "hc0"."""
        equations = self.equations
        assert isinstance(equations, LossEquations)
        residuals = self.first_look.residuals
        ratios = equations.variance_ratios(equations.rows.noise(residuals.sample.block))
        if ratios is None:
            return "hc0"
        if self.first_look.heteroscedasticity:
            return "hc3"
        return "hc3" if understates_variance(self.estimate, residuals, ratios) else "classical"

    def completed(self, chosen: StandardErrors, *, is_automatic: bool) -> StandardErrors:
        """With the loss's own sandwich and its thin rows, or with why there are no errors."""
        equations = self.equations
        kind = chosen.kind
        assert kind
        if not isinstance(equations, LossEquations):
            return chosen
        if isinstance(equations, QuantileEquations) and kind in NEED_LEVERAGES:
            raise OptionError(
                f"--std-errors {kind} corrects squared residuals, which a quantile's errors "
                "do not use. Use --std-errors auto, or hc0 for R's kernel errors."
            )
        if equations.classical is None:
            return replace(chosen, obstacle=equations.obstacle)
        sandwiched = None
        if kind != "classical":
            sandwiched = equations.sandwiched(kind, is_automatic=is_automatic)
        thin = None
        if is_automatic or (sandwiched and sandwiched.is_singular):
            thin = find_thin_rows(equations, self.first_look.residuals.sample.block)
        return replace(chosen, sandwiched=sandwiched, thin=thin)
