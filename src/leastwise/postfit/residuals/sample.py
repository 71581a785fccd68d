"""The residuals in a sample of a table, for the charts of a model that holds no rows."""

from dataclasses import replace

import numpy as np

from leastwise.design.sample import draw_sample
from leastwise.diagnostics.residuals import Residuals, training_sample
from leastwise.errors import DataError
from leastwise.inference.covariance import Covariance
from leastwise.postfit.estimable_rows import is_predictable
from leastwise.postfit.new_rows import open_with_target
from leastwise.results import Result
from leastwise.support.frames import TableSource


def sampled_residuals(result: Result, data: TableSource) -> Residuals:
    """Of the rows that have both a target and a prediction."""
    design = result.design
    source = open_with_target(design, data)
    if design.absorbed:
        from leastwise.postfit.absorbed.sample import sample_within

        sample = sample_within(result, source)
    else:
        sample = draw_sample([source], design.encoding)
        sample = sample.take(np.flatnonzero(is_predictable(result, sample.block)))
    if len(sample.block) == 0:
        table = source.scan.table
        raise DataError(f"No row of {table.label} has both a target and a prediction.")
    return Residuals(
        sample=training_sample(sample, training_folds=1),
        coefficients=result.coefficients,
        matrix_columns=list(design.matrix_columns),
        bread=_bread(result),
        by_frequency=False,
    )


def _bread(result: Result) -> Covariance | None:
    """(XᵀX)⁻¹, where the model still holds it: a whole classical covariance is that times σ²."""
    covariance = result.covariance
    if covariance is None or result.summary.std_errors != "classical":
        return None
    if result.design.endogenous or result.design.absorbed or result.summary.loss:
        return None
    if covariance.withheld or covariance.is_exact_fit:
        return None
    return replace(covariance, root=covariance.root / np.sqrt(covariance.typical_noise_variance))
