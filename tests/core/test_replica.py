"""NumPy's replica of the compiled accumulator gives the same bits, so either may serve a fit."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from leastwise.core.accumulators import compiled, replica
from leastwise.core.blocks import Block
from leastwise.core.double_double import DoubleDouble
from leastwise.core.error_free import fused_multiply_add
from leastwise.core.passes import provisional_centre


def test_a_fused_multiply_add_rounds_once():
    random = np.random.default_rng(0)
    # Factors just off a power of two put many sums at or beside a tie, where twice rounding fails.
    a, b = 1 + random.integers(-4, 5, (2, 3000)) * 2.0 ** -random.choice([26, 27, 52], (2, 3000))
    c = random.integers(-4, 5, 3000) + random.choice([0, 2.0**52, 2.0**53, -(2.0**53)], 3000)
    exact = [Fraction(x) * Fraction(y) + Fraction(z) for x, y, z in zip(a, b, c, strict=True)]
    assert_array_equal(fused_multiply_add(a, b, c), np.array(exact, float))
    assert (a * b + c != np.array(exact, float)).any()


@given(
    rows=st.sampled_from([0, 1, 7, 64, 65, 300, 1100]),
    features=st.sampled_from([1, 3, 8, 21, 70]),
    targets=st.integers(1, 2),
    dtype=st.sampled_from([np.float64, np.int64]),
    weighted=st.booleans(),
    folds=st.sampled_from(["none", "consecutive", "mixed"]),
    precise=st.booleans(),
)
def test_the_sums_are_the_kernels(rows, features, targets, dtype, weighted, folds, precise):
    random = np.random.default_rng(rows + features)
    rows = min(rows, 10_000 // features)
    dense = random.normal(3, size=(rows, features)) * 10.0 ** random.integers(-3, 9, features)
    labels = random.integers(0, 3, rows)
    block = Block(
        dense=dense.astype(dtype),
        targets=random.standard_cauchy((rows, targets)),
        weights=random.integers(0, 9, rows) / 7 if weighted else None,
        folds={"none": None, "consecutive": np.sort(labels), "mixed": labels}[folds],
    )
    arguments = (block, provisional_centre(block), 1 if folds == "none" else 3)
    expected = compiled.shifted_sums(*arguments, precise=np.full(block.width, precise))
    found = replica.shifted_sums(*arguments, precise=precise)
    for ours, theirs in zip(found, expected, strict=True):
        assert_array_equal(DoubleDouble.of(ours).high, DoubleDouble.of(theirs).high)
        assert_array_equal(DoubleDouble.of(ours).low, DoubleDouble.of(theirs).low)
