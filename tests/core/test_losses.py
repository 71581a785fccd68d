"""Each loss's functions are the derivatives of each other."""

import numpy as np
import pytest

from leastwise.core.losses import Bisquare, Check, Huber, Loss

RESIDUALS = np.linspace(-7, 7, 100)  # none of which is at a corner
STEP = 1e-6


@pytest.mark.parametrize("loss", [Huber(), Bisquare(), Bisquare(1.548), Check(0.9)])
def test_the_derivatives_are_those_of_the_loss(loss: Loss) -> None:
    for function, derivative in ((loss.rho, loss.psi), (loss.psi, loss.psi_slope)):
        rise = function(RESIDUALS + STEP) - function(RESIDUALS - STEP)
        assert derivative(RESIDUALS) == pytest.approx(rise / (2 * STEP), abs=1e-7)
    assert loss.rho(np.zeros(1)) == 0


@pytest.mark.parametrize("loss", [Huber(), Bisquare()])
def test_a_weight_is_the_pull_for_each_unit_of_residual(loss: Loss) -> None:
    assert loss.weight(RESIDUALS) * RESIDUALS == pytest.approx(loss.psi(RESIDUALS))
    assert loss.weight(np.array([0, np.inf])).tolist() == [1, 0]
