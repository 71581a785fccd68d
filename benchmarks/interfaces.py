"""Every feature through every interface, on inputs that nothing was tuned to."""

import tempfile
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
import statsmodels.formula.api as smf
from polars_ds.linear_models import LR
from sklearn import linear_model, model_selection

import leastwise as lw
from benchmarks.by_hand import NUMPY, errors_by_hand
from benchmarks.outside import FIXEST, in_r
from benchmarks.timing import BARE, US, mixed_frame, race, row, scaled, shape, simulated

TINY_FITS = 1_000
FOLDS = 5


def beside(name, *data, **options):
    """One of our classes beside its namesakes, each with its quickest settings."""
    quickest = {"precompute": True} if name == "Lasso" else {}
    models = {
        US: lambda: getattr(lw, name)(**options),
        "sklearn": lambda: getattr(linear_model, name)(**options, **quickest),
    }
    if name == "Ridge" and len(data[0]) > data[0].shape[1]:
        with suppress(ImportError):  # built for x86-64 only
            from sklearnex import linear_model as intel

            models["sklearn-intelex"] = lambda: intel.Ridge(**options)
    contenders = {
        label: lambda make=make: make().fit(*data).coef_ for label, make in models.items()
    }
    return race(contenders, agree=2e-2)


def estimators():
    X, y = simulated(333_331, 47, seed=1)
    weights, size = np.random.default_rng(1).uniform(0.5, 2, len(y)), shape(*X.shape)
    variants = {
        "float32": (X.astype(np.float32), y),
        "Fortran order": (np.asfortranarray(X), y),
        "integers": ((X * 100).astype(np.int32), y),
        "a pandas frame": (pd.DataFrame(X).add_prefix("x"), pd.Series(y)),
        "weights": (X, y, weights),
        "25 targets": (X, y[:, None] + X[:, :25]),
    }
    for variant, data in variants.items():
        yield row(f"`Ridge.fit`, {size}, {variant}", beside("Ridge", *data))
    yield row("`Ridge.fit`, 211 × 9,001", beside("Ridge", *simulated(211, 9001)))
    for data in (simulated(97, 5), (X, y)):
        for name, options in (("Lasso", {"alpha": 0.1}), ("ElasticNetCV", {}), ("RidgeCV", {})):
            yield row(f"`{name}.fit`, {shape(*data[0].shape)}", beside(name, *data, **options))
        descents = {
            US: lw.GradientDescentRegressor(),
            "SGDRegressor": linear_model.SGDRegressor(eta0=1e-3, tol=1e-2),
        }
        times = race(
            {name: lambda one=one, data=data: one.fit(*data) for name, one in descents.items()},
            agree=None,
        )
        yield row(f"`GradientDescentRegressor.fit`, {shape(*data[0].shape)}", times)

    tiny = [simulated(23, 3, seed) for seed in range(scaled(TINY_FITS, floor=10))]
    fits = {
        US: lambda X, y: lw.LinearRegression().fit(X, y).coef_,
        "polars-ds": lambda X, y: LR(has_bias=True).fit(X, y.reshape(-1, 1)).coeffs(),
    }
    yield row(
        f"{TINY_FITS:,} fits of 23 × 3",
        race(
            {name: lambda fit=fit: [fit(*data) for data in tiny] for name, fit in fits.items()},
        ),
    )
    fitted = {US: lw.Ridge().fit(X, y), "sklearn": linear_model.Ridge().fit(X, y)}
    for job, rows in (("one row", X[:1]), (size, X), (f"{size}, float32", variants["float32"][0])):
        yield row(
            f"`Ridge.predict`, {job}",
            race(
                {
                    name: lambda one=one, rows=rows: one.predict(rows)
                    for name, one in fitted.items()
                },
            ),
        )


def encoded(frame):
    """The features, one-hot and standardised, and the target."""
    X = pd.get_dummies(frame.drop(columns="y"), drop_first=True).to_numpy(float)
    return (X - X.mean(axis=0)) / X.std(axis=0), frame.y.to_numpy()


def formula_of(frame):
    return "y ~ " + " + ".join(frame.columns[:-1])


def cross_validated(frame):
    """Like ours, it also fits all the rows."""

    def theirs():
        X, y = encoded(frame)
        model_selection.cross_val_score(linear_model.Ridge(), X, y, cv=FOLDS)
        linear_model.Ridge().fit(X, y)

    return {US: lambda: lw.fit(frame, target="y"), "sklearn": theirs}


def fits(frame, r):
    """Each job, with its contenders."""
    yield f"fit, with {FOLDS} folds", cross_validated(frame)
    yield (
        "fit, HC3",
        {
            US: lambda: lw.fit(frame, target="y", std_errors="hc3", **BARE),
            NUMPY: lambda: errors_by_hand(*encoded(frame), hc3=True),
            **r({"fixest": f"se(feols({formula_of(frame)}, d, vcov = 'hc3'))"}),
        },
    )
    yield (
        "fit, tuned lasso",
        {
            US: lambda: lw.fit(frame, target="y", penalty="lasso"),
            "sklearn, not nested": lambda: linear_model.LassoCV().fit(*encoded(frame)),
        },
    )
    yield (
        "fit, descent",
        {
            US: lambda: lw.fit(frame, target="y", solver="descent", **BARE),
            "SGDRegressor": lambda: linear_model.SGDRegressor().fit(*encoded(frame)),
        },
    )
    table = pl.from_pandas(frame)
    numbers = table.select(pl.selectors.numeric())
    yield (
        "explore",
        {
            US: lambda: lw.explore(table, "y"),
            "polars": lambda: (table.describe(), table.select(pl.all().n_unique()), numbers.corr()),
        },
    )


def uses(frame, r):
    """Each job for a fitted model, with its contenders."""
    model = lw.fit(frame, target="y")
    reference = smf.ols(formula_of(frame), frame).fit()
    few = frame[:1]
    yield (
        "predict, with intervals",
        {
            US: lambda: model.predict(frame, 0.95),
            "statsmodels": lambda: reference.get_prediction(frame).conf_int(obs=True),
            **r({"R's lm": "predict(m, d, interval = 'prediction'); NULL"}),
        },
    )
    yield (
        "predict one row",
        {
            US: lambda: model.predict(few),
            "statsmodels": lambda: reference.predict(few),
            **r({"R's lm": "predict(m, few)"}),
        },
    )
    # Fitted on arrays, since a formula's model keeps its frame even after remove_data.
    lean = sm.OLS(reference.model.endog, reference.model.exog).fit()
    lean.summary()
    lean.remove_data()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        yield (
            "save and load",
            {
                US: lambda: (model.save(path), lw.load(path)),
                "statsmodels without its rows": lambda: (lean.save(path), sm.load(path)),
            },
        )


def tables():
    for rows in (173, 100_003):
        frame = mixed_frame(rows)
        with in_r(frame, f"{FIXEST}; m <- lm(y ~ ., d); few <- d[1, ]") as r:
            for job, contenders in chain(fits(frame, r), uses(frame, r)):
                yield row(f"{job}, {rows:,} rows", race(contenders, agree=None))
    times = race(cross_validated(mixed_frame(50_021, 3, 25, 12)), agree=None)
    yield row(f"fit, with {FOLDS} folds, 50,021 rows, 25 categories", times)
