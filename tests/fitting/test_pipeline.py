"""Every kind of training data and every method takes the one route."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from oracle import simulated, table

import leastwise as lw
from leastwise.fitting.entry import fit_table_by
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.options import FitOptions

NOISE = pd.DataFrame(np.random.default_rng(3).normal(size=(200, 2)), columns=["x", "y"])


@pytest.mark.parametrize(
    ("rows", "formula"),
    [
        (NOISE, "y ~ x - 1"),
        (NOISE, "y ~ x"),
        (pd.DataFrame(table())[:3], "y ~ a + b"),
    ],
)
def test_saved_moments_and_the_table_give_the_same_findings(rows, formula):
    *from_moments, last = lw.Moments.compute(rows, formula).fit().findings
    assert last.kind == "from_moments"
    assert from_moments == lw.fit(rows, formula, no_checks=True).findings


def clipped(residuals):
    return residuals.clip(-1, 1)


class ClippedScores(LeastSquares):
    """A method with another ψ, as Huber's loss has."""

    def estimating_equations(self, data, estimate):
        return replace(super().estimating_equations(data, estimate), psi=clipped)


def test_a_sandwich_uses_the_methods_own_scores():
    X, y = simulated(80, 2)
    options = FitOptions.of(target="y", std_errors="hc0")
    result, _ = fit_table_by(ClippedScores(options), pd.DataFrame(X).assign(y=y), None, options)

    matrix = sm.add_constant(X)
    bread = np.linalg.inv(matrix.T @ matrix)
    scores = matrix * clipped(sm.OLS(y, matrix).fit().resid)[:, None]
    expected = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    errors = [row.std_error for row in result.whole.summary.coefficients]
    assert_allclose(errors, expected, rtol=1e-10)
