"""Tuned penalties.

The lasso's peers run in an environment of their own, since adelie needs NumPy 1.
"""

import json
import warnings
from contextlib import contextmanager, nullcontext

import numpy as np
from sklearn import linear_model, model_selection

import leastwise as lw
from benchmarks.outside import in_r
from benchmarks.timing import US, as_table, elsewhere, race, row, scaled, shape

# The shape, the columns' correlation, the folds, the path's length, the peers, and the target.
LASSOS = [
    ((6_000, 7), 0.0, 10, 1e-3, ["sklearn", "adelie", "glmnet"], 30),
    ((200_000, 50), 0.0, 10, 1e-3, ["sklearn"], 30),
    ((40_000, 300), 0.0, 10, 1e-3, ["sklearn"], 30),
    ((500, 10_000), 0.0, 5, 1e-2, ["adelie", "glmnet"], 2),
    ((2_000, 200), 0.95, 5, 1e-3, ["sklearn", "adelie", "glmnet"], 2),
]
RIDGES = {(6_000, 7): 1, (50_000, 50): 20, (10_000, 300): 20}  # and their targets


def sparse_signal(rows, columns, correlation=0.0):
    """Ten columns matter. Every pair of columns has this correlation."""
    rows = scaled(rows)
    columns = scaled(columns, floor=50)
    random = np.random.default_rng(0)
    X = np.sqrt(1 - correlation) * random.standard_normal((rows, columns)) + np.sqrt(
        correlation
    ) * random.standard_normal((rows, 1))
    return X, X[:, :10] @ random.standard_normal(min(10, columns)) + random.standard_normal(rows)


def lasso_contenders(X, y, folds, eps):
    """Each fits the same 100 strengths on every fold, and returns the mean error at each."""
    import adelie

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

    return {
        US: lambda: lw.LassoCV(cv=folds, eps=eps).fit(X, y).mse_path_.mean(axis=1),
        "sklearn": lambda: linear_model.LassoCV(cv=folds, eps=eps).fit(X, y).mse_path_.mean(axis=1),
        "adelie": lambda: by_folds(adelie_path),
    }


@contextmanager
def with_glmnet(X, y, folds, eps):
    """A contender on the same strengths and folds, or none if R is absent."""
    grid = ", ".join(map(str, lw.LassoCV(cv=folds, eps=eps).fit(X, y).alphas_))
    setup = (
        f"library(glmnet); x <- as.matrix(d[names(d) != 'y']); grid <- c({grid}); "
        f"fold <- rep(1:{folds}, each = nrow(d) / {folds})"
    )
    job = "cv.glmnet(x, d$y, lambda = grid, foldid = fold, standardize = FALSE)$cvm"
    with in_r(as_table(X, y), setup) as r:
        yield r({"glmnet": job})


def measure_lasso():
    warnings.simplefilter("ignore")  # the peers' own notes that they stopped short
    for size, correlation, folds, eps, peers, target in LASSOS:
        X, y = sparse_signal(*size, correlation)
        every = lasso_contenders(X, y, folds, eps)
        contenders = {name: run for name, run in every.items() if name in (US, *peers)}
        with with_glmnet(X, y, folds, eps) if "glmnet" in peers else nullcontext({}) as glmnet:
            times = race(contenders | glmnet, agree=0.05)
        yield row(f"{shape(*size)}, correlation {correlation:g}, {folds} folds", times, target)


def lasso():
    return elsewhere(".venv-adelie/bin/python", "benchmarks.penalties")


def ridge():
    alphas = np.geomspace(1e-2, 1e5, 100)
    for size, target in RIDGES.items():
        X, y = sparse_signal(*size)
        contenders = {
            name: lambda package=package, X=X, y=y: package.RidgeCV(alphas).fit(X, y).best_score_
            for name, package in ((US, lw), ("sklearn", linear_model))
        }
        yield row(shape(*size), race(contenders), target)


if __name__ == "__main__":
    print(json.dumps(list(measure_lasso())))
