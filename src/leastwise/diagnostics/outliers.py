"""Outliers: which rows lie further from the fit than the noise can explain?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.suspects import MOST_NAMED, Suspects, where_checked
from leastwise.diagnostics.thresholds import ALARM_RATE, FEWEST_ROWS
from leastwise.findings import Finding
from leastwise.inference.conformal import Conformal
from leastwise.inference.estimating_equations import EstimatingEquations

LEAST_FREEDOM = 5  # with no more residual degrees of freedom than this, no row is judged
LEAST_BOUND = 4.0  # on an externally studentised residual, however few the rows
GROSS = 8.0  # robust standard deviations: so far out is outlying, whatever the bound
LEAST_GROSS_CUTOFF = 2.5  # ordinary deviations, even if most rows fit almost exactly
MEDIAN_TO_DEVIATION = 1.4826  # for the absolute values of normal noise
FEWEST_SHARING = 3  # outliers with one value, for that value to be mentioned
RARER_BY = 10  # among all the rows than among the outliers


@dataclass(frozen=True, slots=True)
class OutlierRule:
    cutoff: float  # on an internally studentised residual
    noise_curve: Conformal | None = None  # raises the cutoff where the noise is larger than usual
    usual_noise: float = 1.0

    def flags(self, studentised: Floats, fitted: Floats) -> Mask:
        if self.noise_curve is None:
            return studentised > self.cutoff
        local_noise = self.noise_curve.scale(fitted) / self.usual_noise
        return studentised > self.cutoff * np.maximum(1.0, local_noise)


def outlier_rule(
    residuals: Residuals, equations: EstimatingEquations, rows: int, is_uneven: bool
) -> OutlierRule:
    """Bonferroni's bound for so many rows, or a gross error by a robust measure of the noise."""
    freedom = equations.degrees_of_freedom
    tail = ALARM_RATE / rows / 4  # two tails, and half the rate is left for gross errors
    external = max(LEAST_BOUND, -special.stdtrit(freedom - 1, tail))
    cutoff = external * np.sqrt(freedom / (freedom - 1 + external**2))
    if freedom > FEWEST_ROWS:  # several outliers inflate the deviation, and so hide each other
        robust_deviation = MEDIAN_TO_DEVIATION * np.median(np.abs(residuals.adjusted))
        relative = robust_deviation / np.sqrt(equations.noise_variance)
        cutoff = min(cutoff, max(LEAST_GROSS_CUTOFF, GROSS * relative))
    if not is_uneven:
        return OutlierRule(cutoff)
    fitted = residuals.fitted
    curve = Conformal.of(fitted, residuals.adjusted, np.ones(len(residuals)), adapts=True)
    usual_noise = float(np.sqrt(np.mean(curve.scale(fitted) ** 2)))
    return OutlierRule(cutoff, noise_curve=curve, usual_noise=usual_noise)


def check_outliers(
    outliers: Suspects, design: Design, residuals: Residuals, saw_all_rows: bool
) -> Iterator[Finding]:
    if not outliers.count:
        return
    largest = outliers.worst[0].size
    message = (
        f"Outlying{where_checked(saw_all_rows)}: {outliers.named()}, up to {largest:.1f} standard "
        f"deviations from the fit.{_shared_value(outliers, design, residuals)} "
        "Check for errors in the data."
    )
    evidence = {"count": outliers.count, "largest": largest}
    yield Finding("outliers", message, evidence=evidence, rows=outliers.numbers)


def _shared_value(outliers: Suspects, design: Design, residuals: Residuals) -> str:
    """A sentence on a rare value that the furthest rows share, which is usually their cause."""
    block = residuals.sample.block
    most_sharing = FEWEST_SHARING - 1
    sentence = ""
    for column, slope in plain_columns(design).items():
        position = design.matrix_columns[slope] - block.sparse_width
        values = [row.values[position] for row in outliers.worst[: 2 * MOST_NAMED]]
        sharing = values.count(values[0])
        if sharing <= most_sharing:
            continue
        share_of_all = np.mean(block.dense[:, position] == values[0])
        if share_of_all < sharing / len(values) / RARER_BY:
            most_sharing = sharing
            sentence = f" Of the furthest, {sharing} have {column} = {values[0]:g}."
    return sentence
