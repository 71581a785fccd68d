"""A small matrix is updated by a kernel only if that is loaded, which must change no bit."""

import numpy as np
import pytest

from leastwise.core import rank_one
from leastwise.core.double_double import DoubleDouble


def random_numbers(seed, *shape):
    """With every digit of both parts in use."""
    random = np.random.default_rng(seed)
    sizes = 10.0 ** random.integers(-8, 8, shape)
    return DoubleDouble.of(random.standard_normal(shape) * sizes) / 3.0


def with_outer_product():
    matrix = random_numbers(0, 9, 7)
    rank_one.add_outer(matrix, random_numbers(1, 9), random_numbers(2, 7))
    return matrix


def eliminated():
    table = random_numbers(3, 9, 9)
    rank_one.eliminate(table, 7, is_pivot=lambda k: k != 2)
    return table


@pytest.mark.parametrize("update", [with_outer_product, eliminated])
def test_the_kernels_give_the_bits_of_numpy(monkeypatch, update):
    monkeypatch.setattr(rank_one, "_has_kernels", lambda matrix: False)
    plain = update()
    monkeypatch.setattr(rank_one, "_has_kernels", lambda matrix: True)
    compiled = update()
    assert np.array_equal(compiled.high, plain.high)
    assert np.array_equal(compiled.low, plain.low)
