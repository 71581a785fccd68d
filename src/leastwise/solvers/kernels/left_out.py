"""Leave-one-out residuals from fitted values and leverages, in one sweep of them."""

from leastwise.core.arrays import Floats
from leastwise.core.kernels.compiling import kernel


@kernel
def inflate_residuals(
    fitted: Floats,
    leverages: Floats,
    targets: Floats,
    weights: Floats,
    intercept_leverage: float,
    totals: Floats,
) -> None:
    """Turn fitted values into leave-one-out residuals, in place, and total their weighted squares.

    The leverages are for a unit of weight.
    """
    for row in range(len(targets)):
        weight = weights[row]
        slope_leverages = leverages[row]
        for column in range(len(totals)):
            target = targets[row, column]
            values = fitted[row, column]
            sums = totals[column]
            for at in range(len(sums)):
                leverage = weight * (intercept_leverage + slope_leverages[at])
                residual = (target - values[at]) / (1 - leverage)
                values[at] = residual
                sums[at] += weight * residual * residual
