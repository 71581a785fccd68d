"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # float64, except for features, which keep the dtype they came in
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

EPSILON = float(np.finfo(np.float64).eps)  # the gap between 1 and the next float64
SINGLE_EPSILON = float(np.finfo(np.float32).eps)

# Of the standard error that might be expected: a smaller one is zero, but for rounding. So is its
# estimate where two levels have one constant target, and their ratio would pass for a real t.
LEAST_ERROR = 1e-12
