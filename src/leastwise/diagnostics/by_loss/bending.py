"""Bending: do so many outliers lie together that they tilt a Huber fit?

Each pulls with a bounded force, but the forces add up, and they inflate the scale that bounds them.
"""

from collections.abc import Iterator

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.bulk import Bulk
from leastwise.diagnostics.by_loss.pull import try_mm
from leastwise.diagnostics.residuals import Residuals
from leastwise.findings import Finding
from leastwise.support.wording import figure, quoted

LEAST_SHARE = 0.05  # of the rows: fewer cannot outweigh the others
LEAST_SHIFT = 1.75  # standard errors: heavy or skewed tails alone seldom move a slope so far
LEAST_CHANGE = 0.1  # of the slope: in a large table, less is beyond chance but matters little


def check_bending(
    rows: Residuals, bulk: Bulk, design: Design, slopes: Floats, errors: Floats
) -> Iterator[Finding]:
    """Compares the fit's `slopes`, which have these standard `errors`, with those of the bulk."""
    others = bulk.residuals
    assert others.bread
    share = 1 - others.observations / rows.observations
    if share < LEAST_SHARE:
        return
    in_bulk = others.coefficients.slopes[others.matrix_columns]
    bulk_errors = others.bread.slope_errors() * np.sqrt(bulk.noise_variance)
    shifts = np.abs(slopes - in_bulk)
    # The bulk may be of a sample, so its own error counts too.
    bounds = np.maximum(LEAST_SHIFT * np.hypot(errors, bulk_errors), LEAST_CHANGE * np.abs(slopes))
    bent = [at for at in design.numeric_slopes if bulk_errors[at] and shifts[at] > bounds[at]]
    if not bent:
        return
    slope = max(bent, key=lambda at: shifts[at] / bounds[at])
    term = design.names[slope]
    message = (
        f"About {share:.0%} of the rows lie far from the line that the others follow, and so many "
        f"bend Huber's fit. The slope of {quoted(term)} is {figure(float(slopes[slope]), 3)}, "
        f"where least squares without them gives {figure(float(in_bulk[slope]), 3)}. {try_mm(None)}"
    )
    evidence = {
        "share": share,
        "slope": float(slopes[slope]),
        "slope_without": float(in_bulk[slope]),
    }
    yield Finding("bent_by_outliers", message, terms=(term,), evidence=evidence)
