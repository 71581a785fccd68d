"""Tests and summary figures of a least-squares fit. What is undefined is None."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.covariance import Covariance


class Test(NamedTuple):
    degrees: int
    f_value: float | None = None
    p_value: float | None = None


def wald_test(slopes: Floats, which: list[int], covariance: Covariance) -> Test:
    """That these slopes are all zero. With classical errors it is the F test for dropping them."""
    rows = covariance.root[1:][which]
    lengths = np.linalg.norm(rows, axis=1)
    if not which or not lengths.all() or len(which) > covariance.rank:
        return Test(len(which))
    whitened = slopes[which] / lengths
    if len(which) > 1:
        triangle = np.linalg.qr((rows / lengths[:, None]).T)[1]
        if np.abs(triangle.diagonal()).min() < 1e-13:
            return Test(len(which))
        whitened = np.linalg.solve(triangle.T, whitened)
    return f_test(
        float(whitened @ whitened) / len(which), len(which), covariance.degrees_of_freedom
    )


def f_test(value: float, above: int, below: float) -> Test:
    return Test(above, value, float(special.fdtrc(above, below, value)))


def information(
    residual_sum: float, observations: float, parameters: int, log_weights: float
) -> dict[str, float | None]:
    """As statsmodels counts them. R also counts the noise's variance, which adds 2 to AIC and log n to BIC."""
    if residual_sum <= 0:
        return dict.fromkeys(("log_likelihood", "aic", "bic"))
    likelihood = (
        log_weights - observations * (math.log(2 * math.pi * residual_sum / observations) + 1)
    ) / 2
    return {
        "log_likelihood": likelihood,
        "aic": 2 * parameters - 2 * likelihood,
        "bic": math.log(observations) * parameters - 2 * likelihood,
    }
