"""Tuned penalties.

The lasso's peers run in an environment of their own, since adelie needs NumPy 1.
"""

import json
import warnings

import numpy as np
from sklearn import linear_model, model_selection

import leastwise as lw
from benchmarks.timing import US, elsewhere, race, row, shape

SHAPES = [(6_000, 7), (500_000, 50), (100_000, 300)]


def sparse_signal(rows, columns, correlation=0.0):
    """Ten columns matter. Every pair of columns has this correlation."""
    random = np.random.default_rng(0)
    X = np.sqrt(1 - correlation) * random.standard_normal((rows, columns)) + np.sqrt(
        correlation
    ) * random.standard_normal((rows, 1))
    return X, X[:, :10] @ random.standard_normal(min(10, columns)) + random.standard_normal(rows)


def lasso_contenders(X, y, folds, eps):
    """Each fits the same 100 strengths on every fold, and returns the mean error at each."""
    import adelie
    import skglm

    grid, splitter = lw.LassoCV(cv=folds, eps=eps).fit(X, y).alphas_, model_selection.KFold(folds)

    def by_folds(path):
        errors = []
        for training, held in splitter.split(X):
            slopes, intercepts = path(np.asfortranarray(X[training]), y[training])
            errors.append(np.mean((X[held] @ slopes + intercepts - y[held, None]) ** 2, axis=0))
        return np.mean(errors, axis=0)

    def adelie_path(X, y):
        state = adelie.grpnet(
            X, adelie.glm.gaussian(y), lmda_path=grid, early_exit=False, progress_bar=False
        )
        return state.betas.toarray().T, state.intercepts

    def skglm_path(X, y):
        weights = skglm.Lasso().path(X, y, grid)[1]
        return weights[:-1], weights[-1]

    return {
        US: lambda: lw.LassoCV(cv=folds, eps=eps).fit(X, y).mse_path_.mean(axis=1),
        "sklearn": lambda: linear_model.LassoCV(cv=folds, eps=eps).fit(X, y).mse_path_.mean(axis=1),
        "adelie": lambda: by_folds(adelie_path),
        "skglm": lambda: by_folds(skglm_path),
    }


def measure_lasso():
    warnings.simplefilter("ignore")  # the peers' own notes that they stopped short
    for size in SHAPES:
        contenders = lasso_contenders(*sparse_signal(*size), 10, 1e-3)
        del contenders["skglm"]  # built for wide data, and minutes slower here
        yield row(f"{shape(*size)}, 10 folds", race(contenders, agree=0.01, rounds=3, budget=8), 30)
    for size, correlation, eps in [((500, 20_000), 0.0, 1e-2), ((2_000, 200), 0.95, 1e-3)]:
        times = race(
            lasso_contenders(*sparse_signal(*size, correlation), 5, eps),
            agree=0.05,
            rounds=3,
            budget=8,
        )
        yield row(f"{shape(*size)}, correlation {correlation:g}, 5 folds", times, 2)


def lasso():
    return elsewhere(".venv-adelie/bin/python", "benchmarks.penalties")


def ridge():
    alphas = np.geomspace(1e-2, 1e5, 100)
    for size in SHAPES:
        X, y = sparse_signal(*size)
        contenders = {
            name: lambda package=package, X=X, y=y: package.RidgeCV(alphas).fit(X, y).best_score_
            for name, package in ((US, lw), ("sklearn", linear_model))
        }
        yield row(shape(*size), race(contenders, rounds=3, budget=8), 20 if size[0] > 10_000 else 1)


if __name__ == "__main__":
    print(json.dumps(list(measure_lasso())))
