"""Huber's fit, against R's MASS::rlm and against plain reweighting."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from leastwise.core.blocks import Block
from leastwise.core.factorisation import factorise
from leastwise.core.losses import Bisquare, Huber
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.core.sparse_columns import SparseColumns
from leastwise.solvers.robust import fit, tall
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.newton import minimise
from leastwise.solvers.robust.objective import Objective
from leastwise.solvers.robust.scale_search import Found
from leastwise.solvers.robust.scales import concomitant_scale, median_scale, median_size
from leastwise.solvers.robust.stretches import StreamedRows

REFERENCE = json.loads((Path(__file__).parents[1] / "reference" / "huber.json").read_text())


def prepared(X, y, weights=None, *, intercept=True, levels=None):
    columns = None if levels is None else SparseColumns.of(sparse.csr_array(levels))
    rows = ArrayRows(Block(dense=X, targets=y[:, None], weights=weights, sparse=columns))

    def basis_of(folds):
        (moments,) = folds
        factorisation = factorise(moments if intercept else moments.about_zero())
        return Basis.of(moments, factorisation, intercept=intercept)

    return rows, with_enough_precision(rows, basis_of, Pass.first(rows.shape))


def huber(X, y, weights=None, *, by_frequency=False, intercept=True, levels=None):
    """The intercept, the slopes and the scale."""
    rows, basis = prepared(X, y, weights, intercept=intercept, levels=levels)
    solution = fit.solve_huber(rows, basis, Huber(), by_frequency=by_frequency)
    assert solution.shortfall() is None
    return np.concatenate([solution.intercepts, solution.slopes[:, 0], solution.scales])


def reweighted(X, y, loss=None, scale=None, steps=300):
    """The same by the textbook's loop."""
    design = np.column_stack([np.ones(len(y)), X])
    weights = np.ones(len(y))
    for _ in range(steps):
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design, weighted @ y)
        residuals = y - design @ coefficients
        found = scale or np.median(np.abs(residuals)) / 0.6745
        weights = (loss or Huber()).weight(residuals / found)
    return np.append(coefficients, found)


def simulated(rows, features, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    noise = rng.standard_t(2, rows) + rng.exponential(size=rows)
    return X, 1 + X @ np.arange(1, features + 1) + noise


@pytest.fixture(params=["held", "streamed"])
def route(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(fit, "HELD_CELLS", 0)


@pytest.mark.parametrize("name", REFERENCE["real"])
def test_real_data_agrees_with_r(name, data, route):
    case = REFERENCE["real"][name]
    table = pd.read_csv(data / case["file"])
    target, terms = case["formula"].split(" ~ ")
    intercept = not terms.startswith("0")
    found = huber(
        table[terms.removeprefix("0 + ").split(" + ")].to_numpy(float),
        table[target].to_numpy(float),
        table[case["weights"]].to_numpy(float) if case["weights"] else None,
        by_frequency=case["kind"] == "frequency",
        intercept=intercept,
    )
    expected = [*([] if intercept else [0]), *case["coefficients"], case["scale"]]
    assert found == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("case", REFERENCE["tied"])
def test_tied_rows_agree_with_r_whether_repeated_or_counted(case, route):
    table = np.array([list(case[name]) for name in "aby"], float).T
    distinct, counts = np.unique(table, axis=0, return_counts=True)
    expected = pytest.approx([*case["coefficients"], case["scale"]], abs=1e-9)
    assert huber(table[:, :2], table[:, 2]) == expected
    assert huber(distinct[:, :2], distinct[:, 2], counts * 1.0, by_frequency=True) == expected


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    powers=st.lists(st.integers(-60, 60), min_size=3, max_size=3),
    origins=st.lists(st.sampled_from([0, 1000, -1.7e9, 1.7e12]), min_size=3, max_size=3),
)
def test_units_and_origins_change_nothing(seed, powers, origins):
    table = (
        np.round(np.column_stack(simulated(40, 2, seed)) * 1024) / 1024
    )  # so that sums are exact
    units = 2.0 ** np.array(powers)
    moved = (table + origins) * units
    plain = huber(table[:, :2], table[:, 2])
    found = huber(moved[:, :2], moved[:, 2]) / units[2]
    assert found[1:3] * units[:2] == pytest.approx(plain[1:3], rel=1e-9)
    assert found[3] == pytest.approx(plain[3], rel=1e-9)


@pytest.mark.parametrize("wild", [1e9, 1e30, -1e100])
def test_how_wild_a_target_is_changes_nothing(wild, route):
    X, y = simulated(60, 2)
    y[:4] = np.sign(wild) * 1000
    expected = reweighted(X, y)
    y[:4] = wild
    assert huber(X, y) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("line", [(0, 0), (3, 0), (0.1, 0.7), (1e6, 0.3)])
@pytest.mark.parametrize("wrong", [0, 1, 6])
def test_an_exact_fit_of_most_rows_has_a_scale_of_zero(line, wrong, route):
    rng = np.random.default_rng(1)
    x = rng.normal(size=50)
    y = line[0] + line[1] * x
    y[:wrong] += 10 * rng.normal(size=wrong)
    found = huber(x[:, None], y)
    assert found[:2] == pytest.approx(line, rel=1e-12, abs=1e-10)
    assert found[2] == 0


def test_a_row_far_along_the_line_does_not_keep_the_fit_from_settling():
    X, y = simulated(60, 1)
    X[0] = 1e10
    y[0] = 1e10
    weights = np.append(0.0, np.ones(59))
    with_slope_one = huber(X[:, :0], y - X[:, 0], weights)
    found = huber(X, y)
    assert found[1] == pytest.approx(1, rel=1e-8)
    assert found[0] == pytest.approx(with_slope_one[0], abs=0.02)  # one more row is in the median


def test_a_level_of_two_wild_rows_is_put_where_reweighting_leaves_it():
    """Anywhere between them is as good."""
    X, y = simulated(60, 1)
    levels = np.eye(4)[np.append([0, 0, 1, 1], 2 + np.arange(56) % 2), 1:]
    y[[0, 2]] += 40
    X = np.hstack([levels, X])
    assert huber(X, y) == pytest.approx(reweighted(X, y), abs=1e-7)


def test_many_columns_agree_with_reweighting():
    X, y = simulated(600, 50)
    X[:, :2] = np.repeat(np.eye(300)[:, :2], 2, axis=0)  # two levels of two rows each
    y[[0, 2]] += 100
    assert huber(X, y) == pytest.approx(reweighted(X, y, steps=100), abs=1e-7)


def test_rows_of_no_weight_and_redundant_columns_change_nothing(route):
    X, y = simulated(80, 2)
    weights = np.repeat([0.0, 1.0], [30, 50])
    found = huber(np.column_stack([X, X.sum(axis=1)]), y, weights)
    assert found == pytest.approx(np.insert(reweighted(X[30:], y[30:]), 3, 0), rel=1e-9)


def test_nearly_dependent_columns_fit_as_their_span_does():
    X, y = simulated(80, 2)
    X = np.round(X * 1024)
    alike = np.column_stack([X[:, 0], X[:, 0] + X[:, 1] / 2**30])
    assert huber(alike, y)[[0, 3]] == pytest.approx(reweighted(X, y)[[0, 3]], rel=1e-6)


@pytest.mark.parametrize("count", [5, 70])
def test_sparse_columns_fit_as_dense_ones_do(count, route):
    X, y = simulated(1470, 1)
    levels = np.eye(count)[np.arange(len(y)) % count, 1:]
    weights = 1.0 + np.arange(len(y)) % 3
    expected = huber(np.hstack([levels, X]), y, weights)
    assert huber(X, y, weights, levels=levels) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("loss", [Huber(), Bisquare()])
def test_a_given_scale_is_kept(loss, route):
    X, y = simulated(100, 3)
    rows, basis = prepared(X, y)
    stretches, _ = fit.prepare(StreamedRows(rows, basis, by_frequency=False))
    start = basis.point(basis.least_squares)
    objective = Objective(stretches, loss)
    minimum = minimise(objective, start, 1.5, damping=1.0, observations=len(y), rounding=0.0)
    solution = fit.as_solution(basis, Found(minimum.point, 1.5, minimum.steps, minimum.converged))
    found = np.concatenate([solution.intercepts, solution.slopes[:, 0], solution.scales])
    assert found == pytest.approx(reweighted(X, y, loss, 1.5), rel=1e-9)


def test_falling_short_is_said():
    solution = fit.solve_huber(
        *prepared(*simulated(50, 2)), Huber(), by_frequency=False, most_steps=1
    )
    assert "short of the optimum" in solution.shortfall()


@pytest.mark.parametrize("count", [90_000, 90_001])
def test_the_streamed_median_is_exact(count):
    X, y = simulated(count, 1)
    counts = 1 + np.arange(count) % 3
    for weights in (None, counts * 1.0):
        rows, basis = prepared(X, y, weights, intercept=False)
        found = median_size(StreamedRows(rows, basis, by_frequency=True), np.zeros(1))
        assert found == np.median(np.abs(y if weights is None else np.repeat(y, counts)))


@pytest.mark.parametrize("rule", [median_scale, concomitant_scale])
@pytest.mark.parametrize("kind", ["plain", "precision", "frequency", "tied", "leverage", "rare"])
@pytest.mark.parametrize("compiled", [False, True])
def test_summing_the_rows_that_keep_their_side_changes_nothing(kind, rule, compiled, monkeypatch):
    X, y = simulated(21_001, 2)
    weights = 1.0 + np.arange(len(y)) % 4 if kind in ("precision", "frequency") else None
    if kind == "tied":
        X = np.sign(X)
        y = np.round(y / 2)
    if kind == "leverage":
        X[:300] *= 100
    if kind == "rare":
        X[:, 1] = np.arange(len(y)) < 5

    def solved():
        solution = fit.solve_huber(
            *prepared(X, y, weights),
            Huber(),
            by_frequency=kind == "frequency",
            rule=rule,
            ridge=np.diag([50.0, 50.0, 0.0]),
        )
        assert solution.shortfall() is None
        return np.concatenate([solution.intercepts, solution.slopes[:, 0], solution.scales])

    with monkeypatch.context() as patch:
        patch.setattr(StreamedRows, "is_compiled", compiled)
        by_sums = solved()
    monkeypatch.setattr(tall, "TALL_FROM_ROWS", np.inf)
    assert by_sums == pytest.approx(solved(), rel=1e-9)
