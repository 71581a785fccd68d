"""Where to start without an earlier fit: least squares, raised or lowered to the quantile."""

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.rows import Rows

SAMPLE_ROWS = 20_000  # they place the quantile to within about 0.4% of the rows
CONVINCING = 3  # standard errors; on less evidence, the mean of all the rows is the better guess


def at_quantile(fit: Coefficients, rows: Rows, quantile: float) -> Coefficients:
    """The fit with its intercept moved, if a sample shows that the wrong share lies below it."""
    stride = max(1, rows.shape[0] // SAMPLE_ROWS)

    def sampled_residuals(block: Block) -> Floats:
        places = np.arange(0, len(block), stride)
        if block.weights is not None:
            places = places[block.weights[places] > 0]
        sample = block.take(places)
        return sample.targets[:, 0] - fit.predict(sample)

    residuals = rows.reduce(sampled_residuals, np.append)
    expected = quantile * len(residuals)
    surplus = np.count_nonzero(residuals < 0) - expected
    if surplus**2 <= CONVINCING**2 * expected * (1 - quantile):
        return fit
    rank = int(expected)
    return fit._replace(intercept=fit.intercept + np.partition(residuals, rank)[rank])
