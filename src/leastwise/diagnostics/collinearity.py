"""Collinearity: can a column be largely predicted from the other terms?"""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import Factorisation
from leastwise.core.row_lengths import squared_lengths
from leastwise.design.model_matrix import Design
from leastwise.design.terms import columns_of
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.diagnostics.thresholds import ALARM_RATE
from leastwise.findings import Finding
from leastwise.inference.estimability import Estimability
from leastwise.support.wording import figure, listed

HIGH_VIF = 10.0


def variance_inflation(
    moments: ColumnMoments, factorisation: Factorisation, intercept: bool
) -> Floats:
    """Each slope's VIF: 1 / (1 − R²) of its column on the others. NaN for a redundant one."""
    if not intercept:
        moments = moments.about_zero()
    inverse_diagonal = squared_lengths(factorisation.root)
    return np.where(factorisation.kept, inverse_diagonal * moments.sums_of_squares[:-1], np.nan)


def check_collinearity(
    design: Design,
    inflation: Floats,
    estimability: Estimability | None,
    degrees_of_freedom: float,
    can_penalise: bool,
) -> Iterator[Finding]:
    """`degrees_of_freedom` are those of the fit's residuals.

    A slope in an exact relation is passed over: its VIF depends on which column was dropped.
    """
    least = max(HIGH_VIF, _chance_inflation(int(np.isfinite(inflation).sum()), degrees_of_freedom))
    # Powers and products are collinear with their own columns by design, so those are passed over.
    uses = Counter(column for term in design.encoding.terms for column in columns_of(term))
    high = {
        column: float(inflation[slope])
        for column, slope in plain_columns(design).items()
        if inflation[slope] > least
        and uses[column] == 1
        and not (estimability and estimability.relations[:, slope].any())
    }
    if not high:
        return
    worst_first = sorted(high, key=lambda column: -high[column])
    worst = high[worst_first[0]]
    ridge = ", or use --penalty ridge" if can_penalise else ""
    message = (
        f"Collinear: {listed(worst_first)} can be largely predicted from the other terms (VIF up "
        f"to {figure(worst, 3)}), so standard errors are up to {figure(worst**0.5, 2)} times as "
        f"large. That does not itself harm predictions. For separate effects, keep one of each "
        f"such set{ridge}."
    )
    yield Finding("collinearity", message, terms=tuple(worst_first), evidence=high)


def _chance_inflation(slopes: int, degrees_of_freedom: float) -> float:
    """The VIF that some one of so many unrelated columns would reach at the alarm rate.

    It comes from the F test of one column's fit on the others.
    """
    others = slopes - 1
    freedom = degrees_of_freedom + 1
    if others < 1 or freedom < 1:
        return np.inf
    f_value = special.fdtri(others, freedom, 1 - ALARM_RATE / slopes)
    return float(1 + f_value * others / freedom)
