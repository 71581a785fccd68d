"""A fit for every group, on simulated arrays: against one fit, and against rational arithmetic."""

from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import column, exact_fit

import leastwise as lw
from leastwise.core.blocks import Block
from leastwise.core.factorisation import factorise, standardised_ridge
from leastwise.core.passes import Pass
from leastwise.core.sparse_columns import SparseColumns
from leastwise.core.stacks import piles
from leastwise.errors import DataError
from leastwise.solvers.stacks.fits import Status
from leastwise.solvers.stacks.groups import GroupsProblem

FEATURES = 3  # each width is compiled for itself, so most tests share one
SEEDS = st.integers(0, 2**32 - 1)


@dataclass
class CutRows:
    """Grouped rows in so many blocks, merged from the left or as a tree."""

    block: Block
    codes: np.ndarray
    blocks: int = 1
    as_tree: bool = False
    reads: int = 0

    def reduce(self, measure, merge):
        self.reads += 1
        edges = np.linspace(0, len(self.codes), self.blocks + 1).astype(int)
        measured = [measure(self.block[a:b], self.codes[a:b]) for a, b in pairwise(edges)]
        while self.as_tree and len(measured) > 1:
            measured = [reduce(merge, measured[at : at + 2]) for at in range(0, len(measured), 2)]
        return reduce(merge, measured)


def rows_of(X, y, codes, weights=None, **cuts):
    return CutRows(Block(dense=X, targets=y[:, None], weights=weights), np.asarray(codes), **cuts)


def solve(rows, **options):
    options.setdefault("group_count", int(rows.codes.max()) + 1)
    problem = GroupsProblem(features=tuple(range(rows.block.width - 1)), **options)
    return problem.factorise(rows).fits


def plain_groups(groups, rows, seed=0, features=FEATURES):
    random = np.random.default_rng(seed)
    codes = random.permutation(np.arange(groups * rows) % groups)
    X = random.normal(size=(len(codes), features))
    y = 1 + X.sum(axis=1) + random.normal(size=len(codes)) * (1 + np.abs(X[:, 0]))
    return X, y, codes


def hard_group(random, rows, *, may_be_redundant):
    """Columns of any scale and offset, which may be nearly or exactly collinear."""
    X = random.normal(size=(rows, FEATURES))
    kind = random.integers(6 if may_be_redundant else 3)
    if kind == 1:
        X[:, 2] = X[:, 0] + 10.0 ** -random.integers(1, 6) * X[:, 2]
    elif kind == 2:
        X[0] *= 10.0 ** random.integers(1, 5)
    elif kind == 3:
        X[:, 2] = 0.1 * X[:, 0] - 0.7 * X[:, 1]
    elif kind == 4:
        X[:, random.integers(FEATURES)] = 0.3
    elif kind == 5:
        X[:, 0] = np.arange(rows) % 2
        X[:, 1] = 1 - X[:, 0]
    y = X @ random.uniform(1, 2, FEATURES) + random.normal(size=rows) * 10.0 ** -random.integers(7)
    offsets = random.choice([0.0, 0.0, 1e3, 1e9], FEATURES + 1)
    scales = 10.0 ** random.choice([0, 0, -40, -5, 7, 40], FEATURES + 1)
    return (np.column_stack([X, y]) + offsets) * scales


def hard_groups(seed, *, weighted, may_be_redundant):
    random = np.random.default_rng(seed)
    sizes = random.choice([6, 11, 40, 300], 3)
    groups = [hard_group(random, size, may_be_redundant=may_be_redundant) for size in sizes]
    order = random.permutation(sizes.sum()) if random.random() < 0.5 else slice(None)
    columns = np.vstack(groups)[order]
    codes = np.repeat(np.arange(3), sizes)[order]
    weights = 10.0 ** random.uniform(-3, 3, len(codes)) if weighted else None
    blocks = int(random.integers(1, 6))
    return rows_of(columns[:, :-1], columns[:, -1], codes, weights, blocks=blocks)


def each_group(rows):
    return (rows.block.take(np.flatnonzero(rows.codes == code)) for code in np.unique(rows.codes))


@settings(max_examples=25)
@given(SEEDS, st.booleans(), st.booleans())
def test_hard_columns_give_the_digits_of_rational_arithmetic(seed, weighted, intercept):
    rows = hard_groups(seed, weighted=weighted, may_be_redundant=False)
    fits = solve(rows, intercept=intercept)
    for at, group in enumerate(each_group(rows)):
        if fits.statuses[at] == Status.FITTED:
            exact = exact_fit(group.dense, group.targets[:, 0], group.weights, intercept)
            allowed = 1e-11 * np.abs(exact) + 1e-10 * fits.std_errors[at]
            assert (np.abs(fits.coefficients[at] - exact) <= allowed).all()
        else:
            assert not precise_fit(group, intercept=intercept)[0].kept.all()


def precise_fit(group, *, intercept, strength=0.0):
    """One fit in double-double, and how far even that may have moved each sum of squares."""
    (moments,) = Pass(fold_count=1, precise=(True,) * group.width, compiled=False)(group)
    ridge = standardised_ridge(moments, strength)
    moments = moments if intercept else moments.about_zero()
    return factorise(moments, 1, ridge, residuals=True), moments.error


@settings(max_examples=150)
@given(SEEDS, st.booleans(), st.booleans(), st.sampled_from([0.0, 0.0, 1e-3, 2.0]))
def test_the_rank_rule_is_that_of_one_fit(seed, weighted, intercept, strength):
    rows = hard_groups(seed, weighted=weighted, may_be_redundant=True)
    fits = solve(rows, intercept=intercept, ridge=strength)
    for at, group in enumerate(each_group(rows)):
        one, error = precise_fit(group, intercept=intercept, strength=strength)
        slopes = fits.coefficients[at, -FEATURES:]
        assert (~np.isnan(slopes)).tolist() == one.kept.tolist()
        spread = np.sqrt(one.residual_sums[0]) * np.linalg.norm(one.root, axis=1)
        relative_error = 1e-10 + error[:-1] @ (one.root**2).sum(axis=1)
        allowed = relative_error * (np.abs(one.slopes[:, 0]) + spread)
        assert (np.abs(np.nan_to_num(slopes) - one.slopes[:, 0]) <= allowed).all()
        if not strength:
            inherited = error[-1] + error[:-1] @ one.slopes[:, 0] ** 2
            expected = pytest.approx(one.residual_sums[0], rel=1e-10, abs=inherited)
            assert fits.residual_sums[at] == expected


def single_fit(X, y, weights, formula, **options):
    table = {"a": X[:, 0], "b": X[:, 1], "c": X[:, 2], "y": y, "w": weights}
    return lw.fit(table, formula, weights="w", folds=0, **options)


@pytest.mark.parametrize("errors", ["classical", "hc0", "hc1", "hc2", "hc3"])
@pytest.mark.parametrize("kind", ["precision", "frequency"])
@pytest.mark.parametrize("intercept", [True, False])
def test_errors_are_those_of_one_fit(errors, kind, intercept):
    X, y, codes = plain_groups(3, 20)
    weights = np.random.default_rng(1).integers(0, 5, len(y)).astype(float)
    X[codes == 1, 1] = 2 * X[codes == 1, 0]
    X[codes == 2, 0] += 1e3
    X[codes == 2, 2] = 0.0
    alone = np.flatnonzero(codes == 2)[3]
    X[alone, 2] = 1.0
    weights[alone] = 1.0
    rows = rows_of(X, y, codes, weights, blocks=2)
    fits = solve(rows, intercept=intercept, by_frequency=kind == "frequency", errors=errors)
    formula = "y ~ a + b + c" if intercept else "y ~ a + b + c - 1"
    for code in range(3):
        own = codes == code
        model = single_fit(
            X[own], y[own], weights[own], formula, weight_kind=kind, std_errors=errors
        )
        np.testing.assert_allclose(fits.coefficients[code], column(model), rtol=1e-11)
        np.testing.assert_allclose(fits.std_errors[code], column(model, "std_error"), rtol=1e-9)


@pytest.mark.parametrize("errors", ["classical", "hc3"])
def test_a_far_origin_changes_no_error_of_a_slope(errors):
    X, y, codes = plain_groups(3, 20)
    far = solve(rows_of(X + 1e9, y + 1e9, codes), errors=errors)
    near = solve(rows_of(X + 1e9 - 1e9, y + 1e9 - 1e9, codes), errors=errors)
    np.testing.assert_allclose(far.std_errors[:, 1:], near.std_errors[:, 1:], rtol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
def test_ridge_is_on_the_scale_of_one_fit(intercept):
    X, y, codes = plain_groups(2, 15)
    X = X * [1, 100, 1e-3] + 5
    weights = np.linspace(1, 3, len(y))
    fits = solve(rows_of(X, y, codes, weights), intercept=intercept, ridge=0.3, errors="hc3")
    own = codes == 1
    formula = "y ~ a + b + c" if intercept else "y ~ a + b + c - 1"
    model = single_fit(X[own], y[own], weights[own], formula, penalty="ridge", strength=0.3)
    np.testing.assert_allclose(fits.coefficients[1], column(model), rtol=1e-11)
    residuals = y[own] - X[own] @ column(model)[-FEATURES:] - intercept * column(model)[0]
    assert fits.residual_sums[1] == pytest.approx(weights[own] @ residuals**2, rel=1e-10)
    assert np.isnan(fits.std_errors).all()


@pytest.mark.parametrize("errors", ["classical", "hc1", "hc3"])
def test_a_poor_group_gets_a_status_and_stops_no_other(errors):
    X, y, codes = plain_groups(10, 8)
    weights = np.ones(len(y))
    y[codes == 1] = 0.1
    weights[np.flatnonzero(codes == 2)[4:]] = 0
    X[codes == 3, 1] = 1e9 + 0.1
    X[codes == 4, 2] = X[codes == 4, 0] / 3
    weights[np.flatnonzero(codes == 5)[3:]] = 0
    X[codes == 6, 0] *= 1e200
    weights[codes == 7] = 0
    X[codes == 8, 0] *= 1e-140
    codes[codes == 9] = -1
    fits = solve(rows_of(X, y, codes, weights), group_count=10, errors=errors)
    assert fits.statuses.tolist() == [*range(8), Status.OUT_OF_RANGE, Status.NO_ROWS]
    assert fits.rows.tolist() == [8, 8, 4, 8, 8, 3, 8, 0, 8, 0]
    assert (~np.isnan(fits.coefficients)).sum(axis=1).tolist() == [4, 4, 4, 3, 3, 0, 0, 0, 0, 0]
    assert (~np.isnan(fits.std_errors)).sum(axis=1).tolist() == [4, 4, 0, 3, 3, 0, 0, 0, 0, 0]
    assert fits.coefficients[1].tolist() == [0.1, 0, 0, 0]


def test_only_doubt_or_robust_errors_take_another_read():
    X, y, codes = plain_groups(200, 20)
    X[codes == 0, 1] = 7.0
    codes[np.flatnonzero(codes == 1)[2:]] = -1
    rows = rows_of(X + 1e9, y - 1e9, codes)
    solve(rows)
    assert rows.reads == 1
    solve(rows, errors="hc0")
    assert rows.reads == 3


@pytest.mark.parametrize("in_order", [True, False])
def test_threads_change_no_digit_and_cuts_only_the_last(in_order, monkeypatch):
    monkeypatch.setattr(piles, "SHARED_FROM_CELLS", 1)
    monkeypatch.setattr(piles, "FEWEST_PILED_CELLS", 1)
    X, y, codes = plain_groups(50, 150)
    codes = np.sort(codes) if in_order else codes
    X[codes % 3 == 0, 2] = X[codes % 3 == 0, 1]
    whole = solve(rows_of(X, y, codes), errors="hc3", threads=1)
    for as_tree in (False, True):
        rows = rows_of(X, y, codes, blocks=23, as_tree=as_tree)
        on_one = solve(rows, errors="hc3", threads=1)
        np.testing.assert_equal(solve(rows, errors="hc3", threads=5), on_one)
        for figures, expected in zip(on_one, whole, strict=True):
            np.testing.assert_allclose(figures, expected, rtol=1e-11)


def test_a_long_group_of_few_values_loses_no_digits():
    """Rounding is then the same at every row, so a plain running sum would drift."""
    pattern = np.array([[0.1, 0.7, 0.3], [0.7, 0.1, 0.9], [0.1, 0.7, 0.2], [0.7, 0.1, 1.3]])
    y = np.array([0.3, 1.1, 0.6, 0.2])
    repeats = 250_000
    codes = np.zeros(4 * repeats, int)
    fits = solve(rows_of(np.tile(pattern, (repeats, 1)), np.tile(y, repeats), codes))
    assert fits.statuses[0] == Status.COLLINEAR
    np.testing.assert_allclose(
        fits.coefficients[0, [0, 1, 3]], exact_fit(pattern[:, ::2], y), 1e-14
    )
    pattern[0, 1] = 0.2
    pattern = np.vstack([pattern, [0.9, 0.9, 0.4]])
    y = np.append(y, 1.7)
    rows = rows_of(np.tile(pattern, (repeats, 1)), np.tile(y, repeats), np.zeros(5 * repeats, int))
    np.testing.assert_allclose(solve(rows).coefficients[0], exact_fit(pattern, y), rtol=1e-12)
    assert rows.reads == 1


def test_sparse_levels_and_many_columns():
    X, y, codes = plain_groups(3, 90, features=4)
    levels = np.arange(len(y)) % 7
    levels[(codes == 1) & (levels == 4)] = 0
    sparse = SparseColumns(np.arange(len(y) + 1), levels, np.ones(len(y)), width=7)
    block = Block(dense=X.astype(np.float32), targets=y[:, None], sparse=sparse)
    problem = GroupsProblem(group_count=3, features=tuple(range(1, 11)))
    fits = problem.factorise(CutRows(block, codes, blocks=2)).fits
    assert fits.statuses.tolist() == [Status.FITTED, Status.CONSTANT, Status.FITTED]
    for code in range(3):
        features = block.features()[codes == code, 1:]
        kept = features.any(axis=0)
        expected = exact_fit(features[:, kept], y[codes == code])
        np.testing.assert_allclose(fits.coefficients[code, [True, *kept]], expected, rtol=1e-11)


def test_many_columns_that_are_doubtful_keep_their_digits_and_robust_errors():
    X, y, codes = plain_groups(2, 200, features=9)
    X[:, 4] = X[:, 1] + 1e-5 * X[:, 4]
    weights = np.linspace(0.5, 2, len(y))
    rows = rows_of(X, y, codes, weights, blocks=2)
    fits = solve(rows, errors="hc3")
    assert rows.reads == 3
    own = codes == 1
    exact = exact_fit(X[own], y[own], weights[own])
    np.testing.assert_allclose(fits.coefficients[1], exact, rtol=1e-14)
    table = {**dict(zip("abcdefghi", X[own].T, strict=True)), "y": y[own], "w": weights[own]}
    formula = f"y ~ {' + '.join('abcdefghi')}"
    model = lw.fit(table, formula, weights="w", folds=0, std_errors="hc3")
    np.testing.assert_allclose(fits.std_errors[1], column(model, "std_error"), rtol=1e-9)


def test_too_large_a_stack_is_refused_before_any_row_is_read():
    with pytest.raises(DataError, match=r"30,000,000 groups .* the limit is 13,888,888"):
        GroupsProblem(group_count=30_000_000, features=(0, 1, 2)).factorise(None)
    with pytest.raises(DataError, match="2,001 columns, and the limit is 1,000"):
        GroupsProblem(group_count=2, features=tuple(range(2000))).factorise(None)
