"""Where to start without an earlier fit: least squares, raised or lowered to the quantile."""

from collections.abc import Callable

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.rows import Rows

SAMPLE_ROWS = 20_000  # they place the quantile to within about 0.4% of the rows
CONVINCING = 3  # standard errors; on less evidence, the mean of all the rows is the better guess


def at_quantile(fit: Coefficients, rows: Rows, quantile: float) -> Coefficients:
    """The fit with its intercept moved, if a sample shows that the wrong share lies below it."""
    residuals = sampled(rows, lambda sample: sample.targets[:, 0] - fit.predict(sample))
    expected = quantile * len(residuals)
    surplus = np.count_nonzero(residuals < 0) - expected
    if surplus**2 <= CONVINCING**2 * expected * (1 - quantile):
        return fit
    rank = int(expected)
    return fit._replace(intercept=fit.intercept + np.partition(residuals, rank)[rank])


def sampled(rows: Rows, measure: Callable[[Block], Floats]) -> Floats:
    """A number for each of some evenly spaced rows that have weight."""
    stride = max(1, rows.shape[0] // SAMPLE_ROWS) | 1  # odd, since data often alternates

    def of_block(block: Block) -> Floats:
        places = np.arange(0, len(block), stride)
        if block.weights is not None:
            places = places[block.weights[places] > 0]
        return measure(block.take(places))

    return rows.reduce(of_block, np.append)
