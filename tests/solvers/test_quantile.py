"""The quantile solver against R's `rq`, HiGHS and rational arithmetic. Other data is simulated."""

import json
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import reduce
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.factorisation import factorise
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.core.sparse_columns import SparseColumns
from leastwise.solvers.quantile import fit, optimum, reduction

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "quantile.json").read_text())
KINDS = ["heavy tails", "counts", "categories", "grid", "mostly exact", "decimals", "copies"]


@dataclass
class Pieces:
    """Rows in several blocks, which count the passes over them."""

    block: Block
    passes: list = field(default_factory=list)

    @property
    def shape(self):
        return len(self.block), self.block.width

    def reduce(self, measure, merge):
        self.passes.append(measure)
        edges = np.linspace(0, len(self.block), 5).astype(int)
        return reduce(merge, (measure(self.block[cut]) for cut in map(slice, edges, edges[1:])))


def block_of(X, y, weights=None):
    return Block(dense=np.asarray(X, float), targets=np.array(y, float)[:, None], weights=weights)


def solve(block, quantile=0.5, intercept=True, start=None, rows=None):
    def use(folds):
        return folds[0], factorise(folds[0] if intercept else folds[0].about_zero())

    whole = ArrayRows(block)
    moments, factorisation = with_enough_precision(whole, use, Pass.first(whole.shape))
    return fit.solve_quantile(
        rows or whole, moments, factorisation, quantile, intercept=intercept, start=start
    )


def objective(block, solution, quantile):
    assert solution.converged.all()
    residuals = block.targets[:, 0] - solution.coefficients().predict(block)
    return np.average(residuals * (quantile - (residuals < 0)), weights=block.weights)


def by_highs(block, quantile, intercept=True):
    weights = np.ones(len(block)) if block.weights is None else block.weights
    columns = np.c_[block.features(), np.ones((len(block), int(intercept)))]
    bounds = np.outer(weights, [quantile - 1, quantile])
    dual = linprog(-block.targets[:, 0], A_eq=columns.T, b_eq=0 * columns[0], bounds=bounds)
    return -dual.fun / weights.sum()


def simulate(kind, rows, columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    slopes = random.normal(size=columns)
    noise = random.standard_t(2, rows)
    if kind in ("mostly exact", "decimals"):
        noise *= random.random(rows) < 0.3
    if kind == "categories":
        X = np.eye(columns + 1)[random.integers(0, columns + 1, rows), 1:]
    if kind == "grid":
        X = X.round()
    if kind == "decimals":
        return block_of(X.round(1), (X.round(1) @ slopes.round(1) + noise).round(2))
    if kind == "counts":
        return block_of(X, random.poisson(2, rows))
    y = X @ slopes + noise
    block = block_of(X, y.round() if kind in ("categories", "grid") else y)
    return block.take(random.integers(0, rows // 5 + 1, rows)) if kind == "copies" else block


@pytest.fixture
def small_samples(monkeypatch):
    """So that a few thousand rows count as many."""
    monkeypatch.setattr(fit, "LEAST_SIZE", 200)
    monkeypatch.setattr(fit, "SIZE_PER_ROOT", 0)


@pytest.mark.parametrize("name", REFERENCE)
def test_the_objective_is_rqs(name):
    case = REFERENCE[name]
    block = block_of(case["x"], case["y"], np.array(case["weights"], float))
    for quantile, expected in zip(case["quantiles"], case["objectives"], strict=True):
        solution = solve(block, quantile, case["intercept"])
        total = objective(block, solution, quantile) * block.weights.sum()
        rounding = 1e-15 * np.abs(block.dense @ solution.slopes).sum()  # of R's own residuals
        assert total == pytest.approx(expected, rel=1e-10, abs=rounding)


@settings(max_examples=50)
@given(
    kind=st.sampled_from(KINDS),
    rows=st.sampled_from([2, 9, 40, 150]),
    columns=st.sampled_from([1, 3, 8, 28]),
    quantile=st.sampled_from([0.001, 0.25, 0.5, 0.9, 0.999]),
    intercept=st.booleans(),
    is_weighted=st.booleans(),
    seed=st.integers(0, 10**6),
)
def test_the_optimum_is_highs_in_any_order(
    kind, rows, columns, quantile, intercept, is_weighted, seed
):
    random = np.random.default_rng(seed)
    block = simulate(kind, rows, columns, seed)
    if is_weighted:
        block = replace(block, weights=np.append(1.0, random.integers(0, 4, rows - 1)))
    solution = solve(block, quantile, intercept)
    expected = by_highs(block, quantile, intercept)
    assert objective(block, solution, quantile) == pytest.approx(expected, rel=1e-10, abs=1e-11)

    start = solution.coefficients()._replace(slopes=random.normal(size=columns))
    shuffled = solve(block.take(random.permutation(rows)), quantile, intercept, start)
    assert shuffled.slopes == pytest.approx(solution.slopes, rel=1e-9, abs=1e-9)
    assert shuffled.unique == solution.unique


@settings(max_examples=50)
@given(
    points=st.lists(st.tuples(st.integers(-2, 2), st.integers(-2, 2)), min_size=1, max_size=7),
    quantile=st.sampled_from([Fraction(1, 2), Fraction(1, 4), Fraction(2, 3)]),
)
def test_of_all_optimal_lines_it_is_the_lowest(points, quantile):
    points = [(0, 1), (1, 0), *points]
    lines = {
        (Fraction(y - v, x - u), y - x * Fraction(y - v, x - u))
        for (x, y), (u, v) in combinations(points, 2)
        if x != u
    }

    def merit(line):
        residuals = [y - line[0] * x - line[1] for x, y in points]
        return sum(r * (quantile - (r < 0)) for r in residuals), -sum(residuals), line[0]

    best = min(lines, key=merit)
    x, y = np.transpose(points)
    solution = solve(block_of(x[:, None], y), float(quantile))
    assert (solution.slopes[0, 0], solution.intercepts[0]) == tuple(map(float, best))
    assert solution.unique[0] == (sum(merit(line)[0] == merit(best)[0] for line in lines) == 1)


@pytest.mark.parametrize("quantile", [0.001, 0.5, 0.9])
@pytest.mark.parametrize("kind", KINDS)
def test_many_rows_reach_the_optimum_of_them_all(kind, quantile, request):
    block = simulate(kind, 4000, 3)
    if quantile == 0.9:
        block = replace(block, weights=np.arange(4000) % 3 * 1.5)
    whole = solve(block, quantile)
    request.getfixturevalue("small_samples")
    reduced = solve(block, quantile, rows=Pieces(block))
    expected = by_highs(block, quantile)
    assert objective(block, reduced, quantile) == pytest.approx(expected, rel=1e-10)
    assert reduced.slopes == pytest.approx(whole.slopes, rel=1e-9, abs=1e-12)
    assert reduced.unique == whole.unique


@pytest.mark.parametrize("kind", ["counts", "mostly exact", "categories"])
def test_ties_are_never_all_held(kind, monkeypatch):
    sizes = []

    def recording(programme, start):
        sizes.append(len(programme.targets))
        return optimum.optimum_of(programme, start)

    monkeypatch.setattr(fit, "optimum_of", recording)
    block = simulate(kind, 100_000, 2)
    solution = solve(block, rows=Pieces(block))
    tied = np.abs(block.targets[:, 0] - solution.coefficients().predict(block)) < 1e-12
    assert solution.converged.all()
    assert max(sizes) < 20_000 < tied.sum()


@pytest.mark.parametrize(("levels", "rows"), [(6, 600), (6, 16_000), (102, 600), (102, 13_000)])
def test_sparse_columns_with_rare_levels(levels, rows):
    random = np.random.default_rng(1)
    codes = np.append(np.arange(levels), random.geometric(0.3, rows - levels) % levels)
    dummies = sparse.csr_array(sparse.eye(levels, format="csr")[codes][:, 1:])
    x = 1e9 + random.integers(0, 100, (rows, 1))
    y = np.round(codes + (x[:, 0] - 1e9) / 10 + (1 + codes) * random.normal(size=rows))
    block = replace(block_of(x, y), sparse=SparseColumns.of(dummies))
    solution = solve(block, 0.75, rows=Pieces(block))
    near_zero = replace(block, dense=x - 1e9)
    expected = solve(block_of(near_zero.features(), y), 0.75)
    assert solution.converged.all()
    assert solution.slopes == pytest.approx(expected.slopes, rel=1e-12, abs=1e-12)


@pytest.mark.parametrize("rows", [200, 4000])
@pytest.mark.usefixtures("small_samples")
class TestWhatCannotMatter:
    def test_how_far_the_outliers_are(self, rows):
        block = simulate("heavy tails", rows, 8)
        signs = np.resize([1, 0, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 0], (rows, 1))
        near, far = (
            solve(replace(block, targets=block.targets + size * signs)) for size in (1e4, 1e15)
        )
        assert far.converged.all()
        assert far.slopes == pytest.approx(near.slopes, rel=1e-13)

    @pytest.mark.parametrize("kind", ["grid", "categories"])
    def test_units_and_origin(self, rows, kind):
        block = simulate(kind, rows, 3)
        units = np.array([2.0**-90, 1000, 2.0**90])
        moved = block_of((block.dense + 1.7e9) * units, block.targets[:, 0] + 1e14)
        assert solve(moved).slopes[:, 0] * units == pytest.approx(solve(block).slopes[:, 0])

    def test_nearly_redundant_columns(self, rows):
        random = np.random.default_rng(2)
        years = random.integers(1990, 2021, (rows, 1)).astype(float)
        y = np.sin(years[:, 0] / 4) + random.normal(size=rows)
        raw = solve(block_of(years ** [1, 2, 3, 4], y), 0.9)
        centred = solve(block_of((years - 2005) ** [1, 2, 3, 4], y), 0.9)
        assert raw.converged.all()
        assert raw.unique == centred.unique
        assert raw.slopes[-1] == pytest.approx(centred.slopes[-1], rel=1e-6)

    def test_weights_in_place_of_copies(self, rows):
        block = simulate("grid", rows, 3)
        counts = np.arange(rows) % 4
        weighted = solve(replace(block, weights=counts.astype(float)))
        repeated = solve(block.take(np.repeat(np.arange(rows), counts)))
        assert np.array_equal(weighted.slopes, repeated.slopes)


@pytest.mark.parametrize("ratio", [1e-6, 1e6])
def test_a_level_with_noise_of_another_size(ratio, small_samples, monkeypatch):
    monkeypatch.setattr(fit, "MOST_GROWTH", 2)
    random = np.random.default_rng(3)
    codes = np.arange(30_003) % 3
    y = random.normal(size=len(codes)) * np.where(codes == 2, ratio, 1)
    solution = solve(block_of(np.eye(3)[codes, 1:], y))
    medians = np.median(y.reshape(-1, 3), axis=0)
    assert solution.converged.all()
    assert solution.slopes[:, 0] == pytest.approx(medians[1:] - medians[0], rel=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_rows_that_all_fit_but_for_their_rounding(seed):
    x = np.random.default_rng(seed).normal(size=(5000, 1))
    start = Coefficients(slopes=np.array([2.0]), intercept=0.1, unseen=np.zeros(1, bool))
    solution = solve(block_of(x, 0.7 * x[:, 0] + 0.1), start=start)
    assert solution.converged.all()
    assert solution.slopes[0, 0] == pytest.approx(0.7, rel=1e-14, abs=0)


def test_a_fold_takes_few_passes_from_the_whole_fit():
    block = simulate("heavy tails", 50_000, 3)
    rows = Pieces(block[0:40_000])
    warm = solve(rows.block, start=solve(block).coefficients(), rows=rows)
    assert np.array_equal(warm.slopes, solve(rows.block).slopes)
    assert len(rows.passes) == 2


@pytest.mark.parametrize("kind", ["heavy tails", "grid", "decimals"])
@pytest.mark.parametrize("weights", [None, np.arange(4003) % 3 / 2])
def test_the_kernel_changes_nothing(kind, weights, small_samples, monkeypatch):
    block = simulate(kind, 4003, 3)
    block = replace(block, dense=np.asfortranarray(block.dense), weights=weights)
    plain = solve(block, 0.7)
    monkeypatch.setattr(reduction, "COMPILED_FROM_WORK", 0)
    compiled = solve(block, 0.7, rows=Pieces(block))
    assert compiled.converged.all()
    assert compiled.slopes == pytest.approx(plain.slopes, rel=1e-12)


@pytest.mark.parametrize("rows", [1, 10, 1000, 60_000])
@pytest.mark.parametrize("quantile", [0.001, 0.25, 0.5])
@pytest.mark.parametrize("digits", [0, 12])
def test_with_no_columns_it_is_numpys_weighted_quantile(rows, quantile, digits):
    random = np.random.default_rng(rows)
    y = 1000 + random.normal(size=rows).round(digits)
    counts = np.append(2, random.integers(0, 3, rows - 1) ** 6)
    block = block_of(np.zeros((rows, 0)), y, counts.astype(float))
    expected = np.quantile(np.repeat(y, counts), quantile, method="inverted_cdf")
    assert solve(block, quantile).intercepts[0] == expected


def test_any_value_between_two_rows_may_be_their_quantile():
    solution = solve(block_of(np.zeros((10, 0)), np.arange(10, 0, -1)), 0.3)
    assert solution.intercepts[0] == 3
    assert not solution.unique[0]


def test_a_vertex_that_is_not_proved_optimal_says_so(monkeypatch):
    monkeypatch.setattr(optimum, "TRIAL_PIVOTS", -3)
    monkeypatch.setattr(optimum, "PIVOTS_PER_COEFFICIENT", 0)
    monkeypatch.setattr(optimum, "residuals_near_optimum", lambda programme, _: programme.nudges)
    solution = solve(simulate("heavy tails", 300, 2))
    assert not solution.converged[0]
    assert "could not be proved optimal" in solution.shortfall()


def test_running_out_of_passes_says_so(monkeypatch, small_samples):
    monkeypatch.setattr(fit, "MOST_PASSES", 1)
    assert not solve(simulate("heavy tails", 4000, 2)).converged[0]
