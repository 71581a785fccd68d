"""Tests that several coefficients are zero together."""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.covariance import Covariance

SINGULAR = 1e-13  # of a correlation matrix's root: below this, the test is not defined


class FTest(NamedTuple):
    """The figures are None where the hypothesis cannot be tested."""

    degrees_of_freedom: int
    f_value: float | None = None
    p_value: float | None = None


def wald_test(slopes: Floats, which: list[int], covariance: Covariance) -> FTest:
    """F = bᵀ V⁻¹ b / q for q of the slopes. With classical errors, the test for dropping them."""
    count = len(which)
    roots = covariance.root[1:][which]
    errors = np.linalg.norm(roots, axis=1)
    if not which or not errors.all() or count > covariance.rank:
        return FTest(count)
    whitened = slopes[which] / errors
    if count > 1:
        triangle = np.linalg.qr((roots / errors[:, None]).T)[1]
        if np.abs(triangle.diagonal()).min() < SINGULAR:
            return FTest(count)
        whitened = np.linalg.solve(triangle.T, whitened)
    return f_test(float(whitened @ whitened) / count, count, covariance.degrees_of_freedom)


def f_test(f_value: float, tested: int, residual: float) -> FTest:
    """The upper tail of F, with so many degrees of freedom tested and so many left."""
    return FTest(tested, f_value, float(special.fdtrc(tested, residual, f_value)))
