"""Outliers: which rows lie further from the fit than the noise can explain?"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Integers, Mask
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.weights import precisions_of
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.forward_search import outlier_bound
from leastwise.diagnostics.heteroscedasticity import Heteroscedasticity, NoiseCurve
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.residuals import Residuals
from leastwise.diagnostics.suspects import MOST_NAMED, Suspects
from leastwise.findings import Finding
from leastwise.inference.covariance import Covariance

LEAST_REMAINDER = 1e-13  # of the residual sum, once a row is left out: any less is rounding
ONE_DECIMAL_BELOW = 100  # standard deviations, in a message
FEWEST_SHARING = 3  # outliers with one value, for that value to be mentioned
RARER_BY = 10  # among all the rows than among the outliers


def externally_studentised(internal: Floats, freedom: float) -> Floats:
    """Each residual over its standard error, with the noise estimated from the other rows."""
    remainder = np.maximum(freedom - internal**2, LEAST_REMAINDER * freedom)
    return internal * np.sqrt((freedom - 1) / remainder)


def internally_studentised(external: float, freedom: float) -> float:
    """The inverse of `externally_studentised`."""
    return float(external * np.sqrt(freedom / (freedom - 1 + external**2)))


class OutlierRule(NamedTuple):
    """Bonferroni's bound, raised where the noise is larger than usual."""

    bound: float  # on an externally studentised residual
    driver: Coefficients | None = None  # of uneven noise
    noise_curve: NoiseCurve | None = None

    def excess(self, studentised: Floats, block: Block) -> Floats:
        """Each row's size as a multiple of its bound."""
        if self.driver is None or self.noise_curve is None:
            return studentised / self.bound
        return studentised / self.bound / self.noise_curve.times_usual(self.driver.predict(block))

    def flags(self, studentised: Floats, block: Block) -> Mask:
        return self.excess(studentised, block) > 1


def outlier_rule(
    residuals: Residuals, uneven: Heteroscedasticity | None, rows: int, freedom: float
) -> OutlierRule:
    """For so many rows, where the other rows estimate the noise with so many degrees of freedom."""
    bound = outlier_bound(rows, freedom)
    if uneven is None:
        return OutlierRule(bound)
    if residuals.bread and residuals.bread.stand_in:  # it follows a first stage, and no column
        return OutlierRule(bound * uneven.ratio)
    curve = NoiseCurve.of(uneven.driver.predict(residuals.sample.block), residuals.adjusted)
    return OutlierRule(bound, driver=uneven.driver, noise_curve=curve)


class BulkRule(NamedTuple):
    """Judges rows by the fit to the bulk, from which no outlier can hide."""

    coefficients: Coefficients
    bread: Covariance
    matrix_columns: list[int]
    noise_variance: float
    by_frequency: bool
    rule: OutlierRule
    least_leverage: float = 0.0  # among the bulk: a row with less is passed over

    @classmethod
    def of(cls, bulk: Bulk, uneven: Heteroscedasticity | None, rows: int) -> "BulkRule":
        residuals = bulk.residuals
        assert residuals.bread
        rule = outlier_rule(residuals, uneven, rows, residuals.bread.degrees_of_freedom)
        # The bulk may hold rows that only a curve explains. An outlier is further out than any.
        sizes = np.abs(residuals.adjusted) / np.sqrt(bulk.noise_variance)
        widest = rule.excess(sizes, residuals.sample.block).max()
        return cls(
            coefficients=residuals.coefficients,
            bread=residuals.bread,
            matrix_columns=residuals.matrix_columns,
            noise_variance=bulk.noise_variance,
            by_frequency=residuals.by_frequency,
            rule=rule._replace(bound=rule.bound * max(1.0, float(widest))),
        )

    def far_rows(self, block: Block, *, compiled: bool = False) -> tuple[Integers, Floats]:
        """The outliers, and each one's error over the standard error of predicting it."""
        precisions = precisions_of(block, self.by_frequency)
        errors = np.abs(block.targets[:, 0] - self.coefficients.predict(block, compiled=compiled))
        sizes = errors * np.sqrt(precisions / self.noise_variance)
        rows = np.flatnonzero(sizes > self.rule.bound)
        candidates = block.take(rows)
        uncertainty = precisions[rows] * self.bread.mean_variances(candidates, self.matrix_columns)
        sizes = sizes[rows] / np.sqrt(1 + uncertainty)
        is_far = self.rule.flags(sizes, candidates) & (uncertainty >= self.least_leverage)
        return rows[is_far], sizes[is_far]


def outliers_to_name(alone: Suspects, together: Suspects) -> Suspects:
    """Those that stand out from the bulk's fit, if it shows more than the model's own does."""
    return together if together.count > alone.count else alone


def check_outliers(
    alone: Suspects, together: Suspects, design: Design, residuals: Residuals
) -> Iterator[Finding]:
    """The rows that stand out `alone` from the model's fit, or `together` from the bulk's."""
    outliers = outliers_to_name(alone, together)
    are_masked = outliers is together
    if not outliers.count:
        return
    largest = outliers.worst[0].size
    lies = outliers.extent(f"{largest:.1f}" if largest < ONE_DECIMAL_BELOW else None)
    advice = "Check for errors in the data."
    if are_masked and outliers.count > 1:
        advice = "Check for errors in the data, or for something that sets these rows apart."
    extent = f"{lies} standard deviations from a fit to the other rows."
    evidence = {"count": outliers.count, "largest": largest}
    if design.endogenous:  # only a refit would give that distance
        extent = "The noise cannot explain so large a residual."
        del evidence["largest"]
    shared_value = _shared_value(outliers, design, residuals)
    message = f"Outlying: {outliers.named()}. {extent}{shared_value} {advice}"
    yield Finding("outliers", message, evidence=evidence, rows=outliers.numbers)


def _shared_value(outliers: Suspects, design: Design, residuals: Residuals) -> str:
    """A sentence on a rare value that the furthest rows share, which is usually their cause."""
    if design.absorbed:  # the rows no longer have their own values
        return ""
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
