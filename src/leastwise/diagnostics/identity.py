"""An identity: is the target computed from the features, with no noise at all?"""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.factorisation import NOISE_MARGIN, is_constant
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.redundancy import constant_of, written_sum
from leastwise.findings import Finding
from leastwise.inference.estimating_equations import EstimatingEquations

SPARE_ROWS = 3  # beyond the coefficients: with fewer, small whole numbers can fit exactly by chance


def check_identity(
    design: Design, moments: ColumnMoments, slopes: Floats, equations: EstimatingEquations
) -> Iterator[Finding]:
    """A finding such as "total = walk_in + member", if the fit is exact."""
    if equations.residual_sum or equations.degrees_of_freedom < SPARE_ROWS:
        return
    if is_constant(moments)[-1]:
        return
    about_origin = moments if design.intercept else moments.about_zero()
    # A slope's own square may be beyond float64, so it is put in the target's units first.
    rounding = np.square(np.append(slopes, 1.0) * np.sqrt(moments.noise)).sum()
    contributions = np.square(slopes * np.sqrt(about_origin.sums_of_squares[:-1]))
    used = np.flatnonzero(contributions > NOISE_MARGIN * rounding)

    addends = [(float(slopes[slope]), design.names[slope]) for slope in used]
    constant = constant_of(np.append(-slopes, 1.0), moments) if design.shows_intercept else 0.0
    if constant:
        addends.insert(0, (constant, ""))
    target = design.encoding.target.name()
    effects = " + the absorbed effects" if design.absorbed else ""
    message = (
        f"{target} = {written_sum(addends)}{effects} in every training row, so there is no noise "
        "to test against. If that is how the target is computed, leave its parts out of the model."
    )
    yield Finding("identity", message, terms=tuple(design.names[slope] for slope in used))
