"""How closely a row must obey a relation among the columns, for its prediction to be estimable.

One model, many groups and rolling windows keep their relations in different forms, but all judge a
row by these tolerances. Each is a share of the sizes that cancel in the relation.
"""

import numpy as np

from leastwise.core.arrays import Floats

LEAST_TOLERANCE = 1e-10  # well above float64's rounding, summed over any number of rows
ROUNDING_MARGIN = 256  # times the input's own rounding, which matters for float32


def relation_tolerances(precision: Floats) -> Floats:
    """For columns that were given with this relative rounding."""
    return np.maximum(LEAST_TOLERANCE, ROUNDING_MARGIN * precision)
