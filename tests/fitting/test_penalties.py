"""Penalised table fits, against scikit-learn on rows that are standardised by hand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column, messages, simulated, simulated_table, terms
from sklearn import linear_model

import leastwise as lw
from leastwise.core.sampling import deal
from leastwise.design import dataset

X, _ = simulated(90, 12)
Y = X[:, :3] @ [1, -0.6, 0.3] + np.random.default_rng(5).normal(size=90)
FRAME = pd.DataFrame(X * np.geomspace(1e-3, 1e4, 12)).assign(y=Y)
FOLDS = deal(np.arange(5), 0, 90, 0)
RATIOS = {"lasso": 1.0, "elastic-net": 0.5, "ridge": 0.0}


def predictions(penalty, strength, training, new):
    """Standardised from the training rows alone."""
    Z, y = (X - X[training].mean(axis=0)) / X[training].std(axis=0), Y[training]
    model = linear_model.ElasticNet(strength, l1_ratio=RATIOS[penalty], tol=1e-13, max_iter=100_000)
    if penalty == "ridge":
        model = linear_model.Ridge(strength * len(y))
    return y.std() * model.fit(Z[training], y / y.std()).predict(Z[new])


def fold_errors(penalty, grid, folds):
    return np.array(
        [
            [
                np.mean(
                    (
                        Y[k == FOLDS]
                        - predictions(penalty, s, np.isin(FOLDS, folds) & (k != FOLDS), k == FOLDS)
                    )
                    ** 2
                )
                for s in grid
            ]
            for k in folds
        ]
    )


def penalty_of(model):
    return model.to_dict()["penalty"]


@pytest.mark.parametrize("penalty", RATIOS)
def test_a_given_strength(penalty):
    model, everything = lw.fit(FRAME, target="y", penalty=penalty, strength=0.07), np.ones(90, bool)
    assert_allclose(
        model.predict(FRAME).prediction,
        predictions(penalty, 0.07, everything, everything),
        rtol=1e-8,
    )
    assert np.isnan(column(model, "p_value")).all()


@pytest.mark.parametrize("penalty", ["lasso", "ridge"])
def test_the_choice_of_strength_and_its_nested_error(monkeypatch, penalty):
    monkeypatch.setattr("leastwise.fitting.methods.least_squares.tuning.GRID_SIZE", 20)
    model = lw.fit(FRAME, target="y", penalty=penalty)
    grid = np.array(penalty_of(model)["path"]["strengths"])
    errors = fold_errors(penalty, grid, range(5))
    curve, best = errors.mean(axis=0), errors.mean(axis=0).argmin()
    assert penalty_of(model)["strength"] == grid[best]
    simplest = grid[curve <= curve[best] + errors[:, best].std(ddof=1) / np.sqrt(5)].max()
    assert (
        penalty_of(lw.fit(FRAME, target="y", penalty=penalty, strength="cv-1se"))["strength"]
        == simplest
    )

    nested = []
    for k in range(5):
        chosen = grid[
            fold_errors(penalty, grid, [j for j in range(5) if j != k]).mean(axis=0).argmin()
        ]
        nested += list(Y[k == FOLDS] - predictions(penalty, chosen, k != FOLDS, k == FOLDS))
    assert model.metrics["cv"]["rmse"] == pytest.approx(
        np.sqrt(np.mean(np.square(nested))), rel=1e-8
    )


@pytest.mark.parametrize("penalty", RATIOS)
def test_the_targets_units_change_nothing(penalty):
    plain, scaled = (
        lw.fit(FRAME.assign(y=Y * k), target="y", penalty=penalty).metrics for k in (1, 1000)
    )
    assert [scaled[name]["r_squared"] for name in plain] == pytest.approx(
        [plain[name]["r_squared"] for name in plain], rel=1e-10
    )


def test_validation_rows_choose_and_test_rows_do_not():
    options = {"target": "y", "penalty": "lasso", "validation": FRAME[60:]}
    model = lw.fit(FRAME[:60], **options, test=FRAME)
    assert model.metrics["validation"]["rmse"] == pytest.approx(
        min(penalty_of(model)["path"]["rmse"])
    )
    assert column(lw.fit(FRAME[:60], **options, test=FRAME.assign(y=0))) == pytest.approx(
        column(model)
    )
    assert messages(model, "tuned")


@pytest.mark.parametrize(
    "options",
    [{"group": "w"}, {"time": "day"}, {"missing": "impute"}, {"split": "80/20"}, {"folds": 0}],
)
def test_tuning_works_with_every_kind_of_fold(options):
    model = lw.fit(
        simulated_table(300), "y ~ price + area + zone + sale", penalty="elastic-net", **options
    )
    assert all(figures["r_squared"] > 0.85 for figures in model.metrics.values())
    assert ("cv" in model.metrics) == (options != {"folds": 0})


def test_a_zero_factor_keeps_a_term_unshrunk(run, write):
    model = lw.fit(FRAME, target="y", penalty="lasso", strength=50, penalty_factors={"7": 0})
    assert_allclose(column(model)[column(model) != 0], column(lw.fit(FRAME, "y ~ `7`")), rtol=1e-10)
    output = run(
        "fit",
        write(FRAME.to_csv(index=False)),
        "--target",
        "y",
        "--penalty",
        "lasso",
        "--strength",
        50,
        "--penalty-factor",
        "7=0",
    )[1]
    assert "1 of 12 slopes is nonzero" in output


def test_positive_slopes_get_no_p_values():
    model = lw.fit(FRAME, target="y", positive=True)
    assert_allclose(
        model.predict(FRAME).prediction,
        linear_model.LinearRegression(positive=True).fit(X, Y).predict(X),
    )
    assert np.isnan(column(model, "p_value")).all()


@pytest.mark.parametrize("penalty", RATIOS)
def test_wide_tables_need_no_cross_product_matrix_and_give_the_same_model(
    monkeypatch, penalty, tmp_path
):
    wide, _ = simulated(40, 520, seed=3)
    frame = pd.DataFrame(wide).assign(g=list("abcd") * 9 + list("abce"), y=wide[:, :3] @ [3, 2, 1])
    model = lw.fit(frame, target="y", penalty=penalty, save=tmp_path / "m.json")
    monkeypatch.setattr(dataset, "WIDE_FROM", 10_000)
    from_moments = lw.fit(frame, target="y", penalty=penalty)
    assert terms(model) == terms(from_moments) == terms(lw.load(tmp_path / "m.json"))
    assert_allclose(
        model.predict(frame).prediction, from_moments.predict(frame).prediction, atol=1e-6
    )
    assert model.metrics["cv"] == pytest.approx(from_moments.metrics["cv"], rel=1e-5)


def test_the_charts_show_the_chosen_strength():
    model = lw.fit(FRAME, target="y", penalty="lasso")
    for kind in ("path", "error_curve"):
        assert f"{penalty_of(model)['strength']:.3g}" in model.plot(kind).axes[0].get_xlabel()


@pytest.mark.parametrize("penalty", RATIOS)
def test_a_level_that_every_row_has_gets_no_estimate(penalty):
    frame = simulated_table(5000)
    model = lw.fit(frame.assign(kind="same"), "y ~ price + kind", penalty=penalty)
    assert_allclose(
        column(model), [*column(lw.fit(frame, "y ~ price", penalty=penalty)), np.nan], rtol=1e-8
    )
