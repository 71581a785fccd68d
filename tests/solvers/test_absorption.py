"""Absorbed effects against dummy variables, on simulated panels."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from leastwise.parallel.threads import single_threaded_blas
from leastwise.solvers.absorption import conjugate_gradients, cross_table, sorted_rows
from leastwise.solvers.absorption.effects import normalised, solve_effects
from leastwise.solvers.absorption.factors import Factors
from leastwise.solvers.absorption.groups import kernel_codes, take_out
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


@pytest.fixture(autouse=True)
def _quick_oracles():
    """On matrices so small, BLAS's threads only wait for each other."""
    with single_threaded_blas():
        yield


@pytest.fixture(params=["table", "rows"])
def _either_system(request, monkeypatch):
    """Small panels, solved as they are and then as large ones would be."""
    if request.param == "rows":
        monkeypatch.setattr(cross_table, "MOST_LEVELS", 0)


either_system = pytest.mark.usefixtures("_either_system")


def simulated_careers(units, firms, moves):
    """Units over 10 years, of whom 5% a year move by one of these steps around a ring of firms."""
    random = np.random.default_rng(4)
    steps = random.choice(moves, (units, 10)) * (random.random((units, 10)) < 0.05)
    steps[:, 0] = random.integers(0, firms, units)
    firm = steps.cumsum(axis=1).ravel() % firms
    return [np.repeat(np.arange(units), 10), np.tile(np.arange(10), units), firm]


def factors_of(codes, weights=None):
    return Factors.of(codes, [int(of_rows.max()) + 1 for of_rows in codes], weights)


def dummies(codes, counts):
    return np.hstack([np.eye(count)[of_rows] for of_rows, count in zip(codes, counts, strict=True)])


def by_dummies(factors, values):
    matrix = dummies(factors.codes, factors.level_counts)
    roots = (
        np.ones((len(values), 1)) if factors.weights is None else factors.weights[:, None] ** 0.5
    )
    return values - matrix @ np.linalg.lstsq(matrix * roots, values * roots, rcond=1e-11)[0]


def left_by_solver(factors, values):
    effects = solve_effects(factors, factors.sums_of(values))
    assert effects.converged
    return take_out(values, factors.codes, effects.values)


def by_fractions(factors, column):
    """The residual in exact arithmetic, by Gram-Schmidt."""
    exact = np.vectorize(Fraction, otypes=[object])
    weights = exact(factors.weights)
    vectors = [*exact(dummies(factors.codes, factors.level_counts).T), exact(column)]
    for position, vector in enumerate(vectors[:-1]):
        if length := (weights * vector) @ vector:
            for later in vectors[position + 1 :]:
                later -= vector * ((weights * vector) @ later / length)
    return vectors[-1].astype(float)


def by_sparse_lu(factors, values):
    """The residual, from the normal equations without a reference level in each component."""
    rows = np.arange(factors.row_count)
    blocks = [sparse.csc_array((np.ones(len(rows)), (rows, codes))) for codes in factors.codes]
    for position, block in enumerate(blocks[1:], start=1):
        shared = blocks[0].T @ block
        _, components = connected_components(shared.T @ shared)
        _, references = np.unique(components, return_index=True)
        blocks[position] = block[:, np.delete(np.arange(block.shape[1]), references)]
    matrix = sparse.hstack(blocks).tocsc()
    weighted = matrix.T if factors.weights is None else matrix.T * factors.weights
    factorised = splu((weighted @ matrix).tocsc())
    for _ in range(3):
        values = values - matrix @ factorised.solve(weighted @ values)
    return values


@either_system
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_what_is_left_is_the_residual_from_dummy_variables(shape, weighted):
    random = np.random.default_rng(2)
    codes = simulated_codes(shape)
    factors = factors_of(codes, random.uniform(0.1, 5, ROWS) if weighted else None)
    noise = random.normal(size=(ROWS, 2))
    absorbed = [np.sin(codes[0]), np.cos(codes[-1]), np.full(ROWS, 0.1), np.zeros(ROWS)]
    values = np.column_stack([noise, *absorbed])
    effects = solve_effects(factors, factors.sums_of(values))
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


@either_system
@pytest.mark.parametrize("decades", [0, 4, 8])
@pytest.mark.parametrize("seed", range(4))
def test_wild_weights_agree_with_rational_arithmetic(seed, decades):
    random = np.random.default_rng(seed)
    codes = [random.integers(0, count, 36) for count in (10, 6, 3)]
    factors = factors_of(codes, 10 ** random.uniform(0, decades, 36))
    values = random.normal(size=(36, 1))
    expected = by_fractions(factors, values[:, 0])
    assert left_by_solver(factors, values)[:, 0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("decades", [0, 6])
@pytest.mark.parametrize(
    "moves", [(-1, 1), range(-20, 21), range(700)], ids=["chain", "near", "far"]
)
def test_poorly_linked_panels_take_few_steps(moves, decades):
    random = np.random.default_rng(5)
    codes = simulated_careers(5000, 700, moves)
    order = random.permutation(50_000)
    weights = np.repeat(10 ** random.uniform(0, decades, 5000), 10)[order] if decades else None
    factors = factors_of([of_rows[order] for of_rows in codes], weights)
    firm = factors.codes[2]
    values = np.column_stack([random.normal(size=50_000) + np.sin(firm / 100), firm / 1000])
    effects = solve_effects(factors, factors.sums_of(values))
    assert effects.converged
    assert effects.iterations < 60
    error = take_out(values, factors.codes, effects.values) - by_sparse_lu(factors, values)
    assert np.average(error**2, axis=0, weights=weights).max() ** 0.5 < 1e-9


def test_one_link_between_two_well_mixed_markets_is_not_overlooked():
    random = np.random.default_rng(6)
    unit = np.arange(20_000) // 10
    firm = random.integers(0, 350, 20_000) + 350 * (unit % 2)
    firm[0] = 699
    factors = factors_of([unit, firm])
    values = random.normal(size=(20_000, 1))
    assert left_by_solver(factors, values) == pytest.approx(by_sparse_lu(factors, values), abs=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_chain_between_two_smaller_factors_takes_few_steps(weighted):
    random = np.random.default_rng(13)
    link = random.integers(0, 1600, 20_000)
    codes = [np.arange(20_000) // 10, link // 2, (link + 1) // 2]
    factors = factors_of(codes, random.uniform(0.1, 5, 20_000) if weighted else None)
    values = np.column_stack([np.sin(codes[1]) + np.cos(codes[2]) + np.sin(codes[0])])
    effects = solve_effects(factors, factors.sums_of(values))
    assert effects.converged
    assert effects.iterations < 60
    assert np.abs(take_out(values, codes, effects.values)).max() < 1e-9


@either_system
@pytest.mark.parametrize("seed", range(4))
def test_a_plateau_is_not_taken_for_the_end(seed):
    """With nearly as many levels as rows, and wild weights, steps may gain nothing for long."""
    random = np.random.default_rng(seed)
    codes = [random.integers(0, count, 250) for count in (70, 40, 40, 70)]
    factors = factors_of(codes, 10 ** random.uniform(0, 6, 250))
    values = random.normal(size=(250, 2))
    error = left_by_solver(factors, values) - by_dummies(factors, values)
    assert np.average(error**2, axis=0, weights=factors.weights).max() ** 0.5 < 1e-9


@either_system
def test_a_relation_among_three_factors_is_solved_though_not_counted():
    random = np.random.default_rng(7)
    year = random.integers(0, 12, ROWS)
    cohort = random.integers(0, 40, ROWS)
    factors = factors_of([year, cohort, year - cohort + 39])
    values = np.column_stack([random.normal(size=ROWS), 0.1 * year])
    assert left_by_solver(factors, values) == pytest.approx(by_dummies(factors, values), abs=1e-9)
    rank = np.linalg.matrix_rank(dummies(factors.codes, factors.level_counts))
    assert Linkage.of(factors).rank == rank + 1


@either_system
def test_a_fold_is_left_out_by_subtracting_its_sums():
    random = np.random.default_rng(8)
    factors = factors_of(simulated_codes("three"))
    values = random.normal(size=(ROWS, 2))
    is_held = (random.random(ROWS) < 0.2) | (factors.codes[2] == 3)
    whole = factors.sums_of(values)
    sums = list(map(np.subtract, whole, factors.take(is_held).sums_of(values[is_held])))
    kept = factors.take(~is_held)
    effects = solve_effects(kept, sums)
    left = take_out(values[~is_held], kept.codes, effects.values)
    assert left == pytest.approx(by_dummies(kept, values[~is_held]), abs=1e-9)
    assert not effects.values[2][3].any()


def test_no_bit_depends_on_the_threads(monkeypatch):
    monkeypatch.setattr(sorted_rows, "PIECE_ROWS", 1000)
    factors = factors_of(simulated_careers(5000, 700, range(-20, 21)))
    sums = factors.sums_of(np.random.default_rng(9).normal(size=(50_000, 2)))
    alone = solve_effects(factors, sums, threads=1)
    shared = solve_effects(factors, sums, threads=3)
    assert alone.converged
    assert all(map(np.array_equal, alone.values, shared.values))


def test_falling_short_is_reported(monkeypatch):
    monkeypatch.setattr(conjugate_gradients, "MOST_ITERATIONS", 2)
    factors = factors_of(simulated_careers(5000, 700, range(-20, 21)))
    values = np.random.default_rng(10).normal(size=(50_000, 1))
    effects = solve_effects(factors, factors.sums_of(values))
    assert not effects.converged
    assert effects.error > 1e-6


def test_a_code_beyond_the_levels_never_reaches_a_kernel():
    with pytest.raises(IndexError):
        kernel_codes(np.arange(40) - 1, 40)


def test_references_and_counts_are_those_of_fixest():
    """fixest 0.14 counts 11 effects here, or 10 with `K.exact`, and has the same references."""
    unit = np.repeat(np.arange(8), 4)
    factors = factors_of([unit, np.arange(32) % 2 + 2 * (unit // 4)])
    linkage = Linkage.of(factors)
    assert linkage.nominal_count == 11
    assert linkage.rank == 10
    _, second = normalised([np.zeros(8), np.array([1.0, 3.0, 7.0, 4.0])], linkage)
    assert second.tolist() == [0, 2, 0, -3]


@pytest.mark.parametrize("in_order", [True, False])
@pytest.mark.parametrize("firms", [50, 4000])
def test_components_are_those_of_the_graph(firms, in_order):
    unit, _, firm = simulated_careers(8000, firms, range(-3, 4))
    rows = np.arange(80_000) if in_order else np.random.default_rng(12).permutation(80_000)
    _, firm = np.unique(firm, return_inverse=True)
    (pair,) = Linkage.of(factors_of([unit[rows], firm[rows]])).pairs
    nodes = 8001 + firm.max()
    graph = sparse.coo_array((np.ones(80_000), (unit, 8000 + firm)), shape=(nodes, nodes))
    count, expected = connected_components(graph, directed=False)
    found = np.concatenate([pair.of_first, pair.of_second])
    assert pair.count == count == len(set(zip(found, expected, strict=True))) == found.max() + 1


def test_a_small_panel_does_not_load_numba():
    program = """
import sys
import numpy as np
from leastwise.solvers.absorption.effects import solve_effects
from leastwise.solvers.absorption.factors import Factors
factors = Factors.of([np.arange(4360) // 8, np.arange(4360) % 8], [545, 8])
assert solve_effects(factors, [totals[:, None] for totals in factors.totals]).converged
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
