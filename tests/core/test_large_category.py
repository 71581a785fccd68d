"""A category of many levels, against dense matrices of its indicators. All data is simulated."""

import json
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import leastwise as lw
from leastwise.core.blocks import Block
from leastwise.core.column_moments import merge_all
from leastwise.core.compact_rows import CompactRows, as_matrix
from leastwise.core.factorisation import factorise
from leastwise.core.level_products import LevelProducts
from leastwise.core.passes import Pass
from leastwise.core.row_lengths import row_lengths
from leastwise.core.sparse_columns import SparseColumns
from leastwise.inference.row_bases import TriangularBasis, orthonormal_basis

LEVELS = 230
ROWS = 3000


def summed(seed):
    """Columns 0 to 2 are a small category, and the large one follows. Then three numbers, and y."""
    random = np.random.default_rng(seed)
    small = np.eye(3)[random.integers(0, 3, ROWS)]
    large = np.eye(LEVELS)[np.arange(ROWS) % LEVELS]
    numbers = random.normal(size=(ROWS, 4)) + np.array([0, 100, -5, 3])
    weights = random.uniform(0.5, 2, ROWS)
    block = Block(
        dense=numbers[:, :3],
        targets=numbers[:, 3:],
        weights=weights,
        folds=random.integers(0, 3, ROWS),
        sparse=SparseColumns.of(sparse.csr_array(np.hstack([small, large]))),
    )
    plan = Pass.first((ROWS, block.width), 3, may_be_precise=False)
    folds = replace(plan, compiled=False, levels=range(3, 3 + LEVELS))(block)
    return merge_all(folds), np.hstack([small, large, numbers]), weights


def products_of(columns, weights, centred=True):
    shifted = columns - centred * np.average(columns, axis=0, weights=weights)
    return shifted.T @ (shifted * weights[:, None])


@pytest.mark.parametrize("seed", range(3))
def test_the_products_are_those_of_the_indicators(seed):
    moments, columns, weights = summed(seed)
    expected = products_of(columns, weights)
    assert isinstance(moments.products, LevelProducts)
    assert np.allclose(moments.cross, expected, rtol=1e-11, atol=1e-9)
    assert np.allclose(moments.diagonal, expected.diagonal(), rtol=1e-12)
    assert np.allclose(moments.about_zero().cross, products_of(columns, weights, False), atol=1e-9)

    random = np.random.default_rng(seed)
    for chosen in (random.permutation(moments.width), [5, 5, 0, 235], [234, *range(9, 232), 1]):
        among = expected[np.ix_(chosen, chosen)]
        assert np.allclose(moments.select(chosen).cross, among, rtol=1e-11, atol=1e-9)
    slopes = random.normal(size=moments.width - 1)
    residuals = columns[:, -1] - columns[:, :-1] @ slopes - 2.0
    assert moments.squared_error(slopes, 2.0) == pytest.approx(weights @ residuals**2, rel=1e-11)


@pytest.mark.parametrize("ridge", [0.0, 3.0])
@pytest.mark.parametrize(
    ("before", "after"), [([], []), ([233, 1], []), ([], [2, 234]), ([235, 1], [233, 2])]
)
def test_the_root_is_the_dense_one_wherever_the_levels_are(before, after, ridge):
    moments, columns, weights = summed(0)
    chosen = [*before, *range(4, 3 + LEVELS), *after]
    gram = products_of(columns[:, chosen], weights) + ridge * np.eye(len(chosen))
    factorisation = factorise(moments.select([*chosen, moments.width - 1]), 1, ridge)
    triangle = np.linalg.inv(np.linalg.cholesky(gram).T)
    assert np.allclose(factorisation.triangular_root, triangle, rtol=1e-9, atol=1e-12)
    assert isinstance(factorisation.root, CompactRows)
    compact = as_matrix(factorisation.root)
    assert np.allclose(compact @ compact.T, np.linalg.inv(gram), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("later", [0, 4])
def test_a_triangular_basis_is_orthonormal_and_spans_its_rows(later):
    random = np.random.default_rng(1)
    width = 2 + LEVELS + later
    root = np.triu(random.normal(size=(width, width))) / 20 + np.eye(width)
    rows = root[2 : 2 + LEVELS]
    basis = orthonormal_basis(rows)
    assert isinstance(basis, TriangularBasis)
    assert np.allclose(basis.rows @ basis.rows.T, np.eye(LEVELS))
    assert np.allclose(basis.multiples() @ rows, basis.rows)
    assert np.allclose(basis.project(root[:5]), basis.rows @ root[:5].T)


def test_the_lengths_of_many_rows_may_be_beyond_squaring():
    sizes = np.repeat([1e-200, 0.0, 1.0, 1e200], 100)
    assert np.allclose(row_lengths(np.outer(sizes, np.ones(400))), 20 * sizes, rtol=1e-14, atol=0)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(2)
    codes = np.arange(ROWS) % LEVELS
    effects = random.normal(size=LEVELS)[codes]
    frame = pd.DataFrame({"a": random.normal(size=ROWS) + effects, "b": random.normal(size=ROWS)})
    frame["g"] = [f"level {code:03}" for code in codes]
    frame["y"] = frame.a + frame.b + effects + random.normal(size=ROWS)
    frame["of_level"] = np.cos(codes)
    return frame


def matrix_of(table, variables):
    indicators = pd.get_dummies(table.g, drop_first=True, dtype=float)
    return np.column_stack(
        [np.ones(ROWS), *(indicators if v == "g" else table[v] for v in variables)]
    )


def residual_sum(table, variables):
    return np.linalg.lstsq(matrix_of(table, variables), table.y, rcond=None)[1][0]


@pytest.mark.parametrize("kind", ["classical", "hc3"])
def test_a_fit_agrees_with_the_textbook(table, kind):
    model = lw.fit(table, "y ~ a + g + b", std_errors=kind)
    X = matrix_of(table, "agb")
    bread = np.linalg.inv(X.T @ X)
    estimates = bread @ X.T @ table.y
    residuals = table.y.to_numpy() - X @ estimates
    covariance = bread * (residuals @ residuals) / (ROWS - X.shape[1])
    if kind == "hc3":
        scores = X @ bread * (residuals / (1 - ((X @ bread) * X).sum(axis=1)))[:, None]
        covariance = scores.T @ scores
    assert np.allclose(model.coefficients["estimate"], estimates, rtol=1e-9)
    assert np.allclose(model.coefficients["std_error"], np.sqrt(covariance.diagonal()), rtol=1e-9)


@pytest.mark.parametrize("start", ["", "0 + "])
def test_weighted_hc3_beside_a_second_category_agrees_with_the_textbook(table, start):
    weights = 1.0 + np.arange(ROWS) % 3
    table = table.assign(h=np.where(table.b > 0.5, "yes", "no"), w=weights)
    model = lw.fit(table, f"y ~ {start}g + a + h", std_errors="hc3", weights="w", folds=0)
    levels = pd.get_dummies(table.g, dtype=float).to_numpy(copy=True)
    if not start:
        levels[:, 0] = 1.0
    X = np.column_stack([levels, table.a, table.h == "yes"]) * np.sqrt(weights)[:, None]
    y = table.y.to_numpy() * np.sqrt(weights)
    influences = X @ np.linalg.inv(X.T @ X)
    sizes = (y - X @ (y @ influences)) / (1 - (influences * X).sum(axis=1))
    expected = np.linalg.norm(influences * sizes[:, None], axis=0)
    assert np.allclose(model.coefficients["std_error"], expected, rtol=1e-9)


def test_shares_and_the_joint_test_agree_with_refitting(table):
    rows = lw.fit(table, "y ~ a + g + b", std_errors="classical").to_dict()["variables"]
    orders = list(permutations("agb"))
    sets = {frozenset(order[:count]) for order in orders for count in range(4)}
    left = {chosen: residual_sum(table, sorted(chosen)) for chosen in sets}
    for row in rows:
        name = row["variable"]
        earlier = [frozenset(order[: order.index(name)]) for order in orders]
        gain = np.mean([left[chosen] - left[chosen | {name}] for chosen in earlier])
        assert row["share"] == pytest.approx(gain / left[frozenset()], rel=1e-9)
    noise = left[frozenset("agb")] / (ROWS - LEVELS - 2)
    gain = left[frozenset("ab")] - left[frozenset("agb")]
    assert rows[1]["f_value"] == pytest.approx(gain / (LEVELS - 1) / noise, rel=1e-9)


def test_the_later_of_two_redundant_columns_is_still_the_one_dropped(table):
    coefficients = lw.fit(table, "y ~ a + g + of_level", folds=0).coefficients
    expected = np.linalg.lstsq(matrix_of(table, "ag"), table.y, rcond=None)[0]
    assert np.allclose(coefficients["estimate"].fillna(0), np.append(expected, 0), rtol=1e-9)


@pytest.mark.parametrize("kind", ["classical", "hc3"])
def test_a_loaded_model_gives_the_same_intervals_but_for_a_rare_level(table, tmp_path, kind):
    rare = pd.concat([table, table[:2].assign(g="rare")], ignore_index=True)
    model = lw.fit(rare, "y ~ a + g + b", std_errors=kind, folds=0)
    model.save(tmp_path / "model.json")
    rows = rare.iloc[[0, 1, 500, -1]]
    before = model.predict(rows, interval=0.95).select_dtypes("number").to_numpy()
    after = (
        lw.load(tmp_path / "model.json")
        .predict(rows, interval=0.95)
        .select_dtypes("number")
        .to_numpy()
    )
    assert np.allclose(after[:3], before[:3], rtol=1e-9)
    assert np.isnan(after[3, -1])


def saved(table, path):
    lw.fit(table, "y ~ a + g + b", std_errors="classical", folds=0).save(path)
    return json.loads(path.read_text())


def test_the_saved_covariance_is_compact_and_has_no_trace_of_a_lone_row(table, tmp_path):
    first, second = (
        saved(pd.concat([table, lone], ignore_index=True), tmp_path / "model.json")["uncertainty"]
        for lone in (table[:1].assign(g="rare"), table[:1].assign(g="rare", a=9.0, b=-4.0, y=30.0))
    )
    assert sum(np.size(part) for part in first["compact_root"].values()) < 20 * LEVELS
    assert np.allclose(first["centre"], second["centre"], rtol=1e-9, atol=1e-12)
    for name, part in first["compact_root"].items():
        assert np.allclose(part, second["compact_root"][name], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("columns", lambda columns: [10**6, *columns[1:]]),
        ("columns", lambda columns: [5] * len(columns)),
        ("entries", lambda entries: entries[1:]),
        ("loadings", lambda loadings: [[], *loadings[1:]]),
        ("axes", lambda axes: [*axes[1:], [0.0]]),
        ("axes", lambda axes: []),
    ],
)
def test_a_damaged_compact_root_is_refused(table, tmp_path, field, damage):
    path = tmp_path / "model.json"
    content = saved(table, path)
    root = content["uncertainty"]["compact_root"]
    root[field] = damage(root[field])
    path.write_text(json.dumps(content))
    with pytest.raises(lw.LeastwiseError, match="compact_root"):
        lw.load(path)
