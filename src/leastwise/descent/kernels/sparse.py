"""Updates from sparse rows."""

from leastwise.core.arrays import Floats, Integers
from leastwise.core.kernels.compiling import kernel
from leastwise.descent.kernels import CENTRE, DECAY, FACTOR


@kernel
def update_sparse(
    rows: tuple[Integers, Integers, Floats],
    targets: Floats,
    row_weights: Floats,
    constants: Floats,
    intercept_column: float,
    scratch: Floats,
    weights: Floats,
    velocity: Floats,
    order: Integers,
    batch_size: int,
    rates: Floats,
    momentum: float,
) -> None:
    """Step each run through the compressed rows listed in `order`, a batch at a time.

    Centring would fill in a sparse row. So the rows stay as they are: the weights are taken to
    the rows' own units, and the gradient is brought back.
    """
    starts, columns, values = rows
    slopes = scratch[0]
    sums = scratch[1]
    features = weights.shape[1] - 1
    for run in range(len(rates)):
        for first in range(0, len(order), batch_size):
            batch = order[first : first + batch_size]

            # The coefficients, in the rows' own units.
            intercept = weights[run, 0]
            for j in range(features):
                slopes[j] = weights[run, j + 1] * constants[FACTOR, j]
                sums[j] = 0.0
                intercept -= slopes[j] * constants[CENTRE, j]

            # The gradient, in the rows' own units.
            residual_sum = 0.0
            for row in batch:
                residual = intercept - targets[row]
                for entry in range(starts[row], starts[row + 1]):
                    residual += values[entry] * slopes[columns[entry]]
                row_weight = row_weights[row] if len(row_weights) else 1.0
                residual *= row_weight / len(batch)
                residual_sum += residual
                for entry in range(starts[row], starts[row + 1]):
                    sums[columns[entry]] += residual * values[entry]

            # The step, in scaled units.
            velocity[run, 0] = momentum * velocity[run, 0] + intercept_column * residual_sum
            for j in range(features):
                gradient = (sums[j] - residual_sum * constants[CENTRE, j]) * constants[FACTOR, j]
                carried = momentum * velocity[run, j + 1]
                penalty = constants[DECAY, j] * weights[run, j + 1]
                velocity[run, j + 1] = carried + gradient + penalty
            for j in range(features + 1):
                weights[run, j] -= rates[run] * velocity[run, j]
