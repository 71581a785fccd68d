"""The bases by themselves: against R, and learned from any chunks in any order."""

import json
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from leastwise.core import order_statistics
from leastwise.design.bases.columns import Polynomials, straight_line
from leastwise.design.bases.learners import (
    Learner,
    PolynomialLearner,
    ScaleLearner,
    SplineLearner,
    Unlearnable,
)

SAMPLES = json.loads((Path(__file__).parents[1] / "reference/bases.json").read_text())["samples"]


def learn(learner, values, weights=None, chunks=1):
    pieces = np.array_split(np.arange(len(values)), chunks)
    values = np.asarray(values, float)
    while isinstance(learner, Learner):
        summaries = [
            learner.summarise(values[rows], None if weights is None else weights[rows])
            for rows in pieces
        ]
        learner = learner.conclude(reduce(lambda first, later: first.merge(later), summaries))
    return learner


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("columns", range(1, 8))
def test_splines_are_rs(name, columns):
    sample = SAMPLES[name]
    expected = sample["splines"][columns - 1]
    spline = learn(SplineLearner(columns), sample["x"], chunks=3)
    if np.unique(expected["knots"], return_counts=True)[1].max() > 2:
        assert "so often that 3 knots fall there" in spline.reason
        return
    assert_allclose(spline.knots, expected["knots"], rtol=1e-14)
    assert_allclose(spline.columns(np.array(sample["new"])), expected["at"], atol=1e-12)


@pytest.mark.parametrize("name", SAMPLES)
def test_polynomials_are_rs(name):
    sample = SAMPLES[name]
    polynomials = learn(PolynomialLearner(5), sample["x"], chunks=3)
    assert_allclose(polynomials.columns(np.array(sample["new"])), sample["poly"], atol=1e-10)


@pytest.mark.parametrize("learner", [ScaleLearner(), PolynomialLearner(4), SplineLearner(5), None])
def test_derivatives_and_the_straight_line(learner):
    basis = learn(learner, SAMPLES["smooth"]["x"]) if learner else Polynomials.raw(3)
    places = np.linspace(-10, 16, 50)
    slopes = (basis.columns(places + 1e-5) - basis.columns(places - 1e-5)) / 2e-5
    assert_allclose(basis.derivatives(places), slopes, rtol=1e-7, atol=1e-9)
    constant, multiples = straight_line(basis)
    assert_allclose(constant + basis.columns(places) @ multiples, places, atol=1e-12)


def test_a_high_degree_stays_orthonormal():
    values = 2000 + np.random.default_rng(0).uniform(size=5000)
    columns = learn(PolynomialLearner(25), values, chunks=7).columns(values)
    assert_allclose(columns.T @ columns, np.eye(25), atol=1e-9)


@given(
    seed=st.integers(0, 1000),
    chunks=st.integers(1, 9),
    decimals=st.sampled_from([1, 3, 17]),
    is_weighted=st.booleans(),
)
def test_any_chunks_and_counts_give_the_repeated_rows_basis(seed, chunks, decimals, is_weighted):
    random = np.random.default_rng(seed)
    values = np.round(random.standard_t(2, 300), decimals)
    counts = random.integers(1, 5, 300) if is_weighted else np.ones(300, int)
    weights = counts.astype(float) if is_weighted else None
    repeated = np.repeat(values, counts)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(order_statistics, "MOST_BINS", 32)  # so that it takes several passes
        spline = learn(SplineLearner(5), values, weights, chunks)
    assert_allclose(spline.knots, np.quantile(repeated, np.linspace(0, 1, 6)), atol=1e-13)
    assert_array_equal(spline.knots, learn(SplineLearner(5), np.sort(repeated)).knots)

    scale = learn(ScaleLearner(), values, weights, chunks)
    assert_allclose([scale.mean, scale.deviation], [repeated.mean(), repeated.std(ddof=1)])
    columns = learn(PolynomialLearner(3), values, weights, chunks).columns(repeated)
    assert_allclose(columns.T @ columns, np.eye(3), atol=1e-10)
    assert_allclose(columns.sum(axis=0), 0, atol=1e-10)


@pytest.mark.parametrize("chunks", [1, 4, 40])
@pytest.mark.parametrize("learner", [PolynomialLearner(3), SplineLearner(3)])
def test_too_few_distinct_values(learner, chunks):
    found = learn(learner, np.repeat([0.1, 0.2, 0.7], 11), chunks=chunks)
    assert found == Unlearnable(
        "has only 3 distinct values, and it takes 4", "Use 2 in place of 3."
    )
