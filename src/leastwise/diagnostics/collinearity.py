"""Collinearity: can a column be largely predicted from the other terms?"""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import ColumnMoments
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.plain_columns import plain_columns
from leastwise.findings import Finding
from leastwise.support.wording import figure, listed

HIGH_VIF = 10.0


def variance_inflation(
    moments: ColumnMoments, factorisation: Factorisation, intercept: bool
) -> Floats:
    """Each slope's VIF: 1 / (1 − R²) of its column on the others. NaN for a redundant one."""
    if not intercept:
        moments = moments.about_zero()
    inverse_diagonal = np.square(factorisation.root).sum(axis=1)
    return np.where(factorisation.kept, inverse_diagonal * moments.sums_of_squares[:-1], np.nan)


def check_collinearity(design: Design, inflation: Floats) -> Iterator[Finding]:
    # Powers and products are collinear with their own columns by design, so those are passed over.
    uses = Counter(factor.column for term in design.encoding.terms for factor in term)
    high = {
        column: float(inflation[slope])
        for column, slope in plain_columns(design).items()
        if inflation[slope] > HIGH_VIF and uses[column] == 1
    }
    if not high:
        return
    worst_first = sorted(high, key=lambda column: -high[column])
    worst = high[worst_first[0]]
    message = (
        f"Collinear: {listed(worst_first)} can be largely predicted from the other terms (VIF up "
        f"to {figure(worst, 3)}), so standard errors are up to {figure(worst**0.5, 2)} times as "
        "large. Predictions are sound; for separate effects, keep one of each such set, or use "
        "--penalty ridge."
    )
    yield Finding("collinearity", message, terms=tuple(worst_first), evidence=high)
