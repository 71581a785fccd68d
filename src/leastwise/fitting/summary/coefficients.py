"""The table of coefficients."""

import numpy as np

from leastwise.core.arrays import Mask
from leastwise.core.double_double import rounded
from leastwise.design.model_matrix import INTERCEPT
from leastwise.figures import defined
from leastwise.fitting.analysis import Analysis
from leastwise.inference.hypotheses import Estimates
from leastwise.results import CoefficientRow


def coefficient_table(analysis: Analysis, level: float) -> list[CoefficientRow]:
    """The intercept, if there is one, and then each slope. NaN marks what is undefined."""
    estimate = analysis.estimate
    moments = estimate.moments
    slopes = estimate.slopes
    estimates = np.append(estimate.coefficients.intercept, np.where(estimate.kept, slopes, np.nan))
    undefined = np.full(len(estimates), np.nan)

    standardised = estimates * np.append(1.0, analysis.column_deviations[estimate.matrix_columns])
    standardised[0] += rounded(moments.mean)[:-1] @ slopes  # the prediction at the means
    vifs = undefined if analysis.inflation is None else np.append(np.nan, analysis.inflation)
    tests = analysis.wald.coefficients(estimate.coefficients.intercept, level)
    is_untested = np.isnan(estimates) | _depends_on_names(analysis)
    tests = Estimates(*np.where(is_untested, np.nan, tests))
    t_values = estimates / np.where(np.isnan(tests.p_values), np.nan, tests.std_errors)

    table = [
        CoefficientRow(
            term=name,
            estimate=defined(estimates[at]),
            std_error=defined(tests.std_errors[at]),
            t_value=defined(t_values[at]),
            p_value=defined(tests.p_values[at]),
            ci_low=defined(tests.lows[at]),
            ci_high=defined(tests.highs[at]),
            standardised=defined(standardised[at]),
            vif=defined(vifs[at]),
        )
        for at, name in enumerate([INTERCEPT, *estimate.design.names])
    ]
    return table if estimate.design.shows_intercept else table[1:]


def _depends_on_names(analysis: Analysis) -> Mask:
    """The intercept and slopes that would change if some levels had other names.

    Of numbers in a relation, the one that the user wrote last is dropped, and the rest are tested
    without it. Which level is dropped is nobody's choice, so what depends on it gets no test.
    """
    design = analysis.design
    estimability = analysis.estimability
    if estimability is None:
        return np.zeros(1 + len(design.matrix_columns), bool)
    encoding = design.encoding
    of_levels = [
        slope
        for term, slopes in zip(encoding.terms, design.members, strict=True)
        if not encoding.is_numeric(term)
        for slope in slopes
    ]
    has_level = estimability.relations[:, of_levels].any(axis=1)
    has_constant = np.abs(estimability.constants) > estimability.slacks
    return np.append(
        (has_level & has_constant).any(), estimability.relations[has_level].any(axis=0)
    )
