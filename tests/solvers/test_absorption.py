"""Absorbed effects against dummy variables, on simulated panels."""

import numpy as np
import pytest

from leastwise.solvers.absorption.effects import normalised, solve_effects
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import group_sums, take_out
from leastwise.solvers.absorption.linkage import Linkage
from leastwise.solvers.absorption.singletons import find_singletons

ROWS = 600


def simulated_codes(shape, rows=ROWS):
    random = np.random.default_rng(1)
    unit = random.integers(0, rows // 6, rows)
    year = random.integers(0, 7, rows)
    firm = random.integers(0, rows // 20, rows)
    return {
        "one": [unit],
        "two": [year, unit],
        "three": [unit, year, firm],
        "four": [firm, unit, year, random.integers(0, 3, rows)],
        "disconnected": [unit, unit % 4 * 7 + year],
        "chain": [np.arange(rows) // 4, (np.arange(rows) + 2) // 4],
        "nested": [unit // 10, year, unit],
        "only nested": [unit, unit // 10],
        "repeated": [unit, year, year],
        "gaps": [3 * unit, 2 * year + 1],
    }[shape]


SHAPES = ["one", "two", "three", "four", "disconnected", "chain", "nested", "only nested"]
SHAPES += ["repeated", "gaps"]


def factors_of(codes, weights=None):
    return Factors.of(codes, [int(of_rows.max()) + 1 for of_rows in codes], weights)


def dummies(codes, counts):
    return np.hstack([np.eye(count)[of_rows] for of_rows, count in zip(codes, counts, strict=True)])


def sums_of(factors, values):
    return [
        group_sums(codes, count, values, factors.weights)
        for codes, count in zip(factors.codes, factors.level_counts, strict=True)
    ]


def by_dummies(factors, values):
    matrix = dummies(factors.codes, factors.level_counts)
    roots = (
        np.ones((len(values), 1)) if factors.weights is None else factors.weights[:, None] ** 0.5
    )
    return values - matrix @ np.linalg.lstsq(matrix * roots, values * roots, rcond=1e-11)[0]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_left_is_the_residual_from_dummy_variables(shape, weighted):
    random = np.random.default_rng(2)
    codes = simulated_codes(shape)
    factors = factors_of(codes, random.uniform(0.1, 5, ROWS) if weighted else None)
    noise = random.normal(size=(ROWS, 2))
    absorbed = [np.sin(codes[0]), np.cos(codes[-1]), np.full(ROWS, 0.1), np.zeros(ROWS)]
    values = np.column_stack([noise, *absorbed])
    effects = solve_effects(factors, sums_of(factors, values))
    assert effects.converged
    expected = by_dummies(factors, values)
    assert take_out(values, codes, effects.values) == pytest.approx(expected, abs=1e-9)
    moved = normalised(effects.values, Linkage.of(factors))
    assert take_out(values, codes, moved) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_rank_and_what_is_estimable_are_those_of_the_dummy_variables(shape):
    factors = factors_of(simulated_codes(shape))
    matrix = dummies(factors.codes, factors.level_counts)
    linkage = Linkage.of(factors)
    assert linkage.rank == np.linalg.matrix_rank(matrix)
    random = np.random.default_rng(3)
    new = [random.integers(0, count, 300) for count in factors.level_counts]
    rows = dummies(new, factors.level_counts)
    outside = rows - rows @ np.linalg.pinv(matrix, 1e-10) @ matrix
    assert np.array_equal(linkage.is_estimable(new), np.abs(outside).max(axis=1) < 1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_singletons_are_removed_until_none_is_left(seed):
    random = np.random.default_rng(seed)
    codes = [random.integers(0, count, 150) for count in (70, 50, 4)]
    frequencies = random.choice([0, 1, 1, 1, 1, 2], 150) if seed % 2 else np.ones(150)
    left = frequencies.astype(float)
    for _ in range(150):
        for of_rows in codes:
            left[np.bincount(of_rows, left)[of_rows] == 1] = 0
    found = find_singletons(codes, (70, 50, 4), frequencies if seed % 2 else None)
    assert np.array_equal(found, left != frequencies)
