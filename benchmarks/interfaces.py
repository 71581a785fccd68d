"""Every feature through every interface, on inputs that nothing was tuned to."""

import os
import pickle
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from polars_ds.linear_models import LR
from sklearn import linear_model, model_selection

import leastwise as lw
from benchmarks.timing import COMMAND, US, process, race, row, shape, simulated

PRELUDE = (
    "import sys, pandas as pd\ntable = pd.read_csv(sys.argv[1])\nX = "
    "pd.get_dummies(table.drop(columns='y'), dtype=float)\n"
)
SCRIPTS = {
    "lasso": (
        "from sklearn.linear_model import LassoCV\nLassoCV().fit((X - X.mean()) / X.std(), table.y)"
    ),
    "hc3": "import statsmodels.api as sm\nprint(sm.OLS(table.y, X).fit(cov_type='HC3').summary())",
    "descent": (
        "from sklearn.linear_model import SGDRegressor\n"
        "SGDRegressor().fit((X - X.mean()) / X.std(), table.y)"
    ),
    "sweep": (
        "from sklearn.linear_model import SGDRegressor as S\n"
        "Z = (X - X.mean()) / X.std()\n"
        "for rate in (0.0003, 0.001, 0.003, 0.01): "
        "S(learning_rate='constant', eta0=rate, max_iter=5, tol=None).fit(Z, table.y)"
    ),
    "explore": (
        "print(table.describe(include='all'), table.nunique(), table.corr(numeric_only=True))"
    ),
    "report": (
        "import statsmodels.api as sm, matplotlib; matplotlib.use('svg')\n"
        "fit = sm.OLS(table.y, X).fit()\n"
        "import matplotlib.pyplot as plt\n"
        "some = slice(2000)\n"
        "for at in range(8):\n"
        "    plt.figure(layout='constrained'); "
        "plt.plot(X.iloc[some, at], fit.resid[some], '.', rasterized=True); "
        "plt.savefig(sys.argv[1] + '.svg')"
    ),
    "predict": "(X @ ([1.0] * X.shape[1])).to_csv(sys.argv[1] + '.out', index=False)",
}


def mixed_frame(rows, columns=9, categories=2, levels=7):
    X, y = simulated(rows, columns, seed=3)
    frame, random = pd.DataFrame(X.round(4)).add_prefix("x"), np.random.default_rng(3)
    for at in range(categories):
        frame[f"c{at}"] = np.array([f"level {k}" for k in range(levels)])[
            random.integers(0, levels, rows)
        ]
    return frame.assign(y=y.round(4))


def beside(name, *data, method="fit", peers=(), **options):
    """One of our classes beside its namesake and any other peers."""
    contenders = {
        label: lambda package=package: (
            getattr(getattr(package, name)(**options), method)(*data).coef_
        )
        for label, package in ((US, lw), ("sklearn", linear_model))
    }
    return race(contenders | dict(peers), agree=2e-2, rounds=3, budget=4)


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
            None,
            3,
        )
        yield row(f"`GradientDescentRegressor.fit`, {shape(*data[0].shape)}", times)

    tiny = [simulated(23, 3, seed) for seed in range(10_000)]
    fits = {
        US: lambda X, y: lw.LinearRegression().fit(X, y).coef_,
        "sklearn": lambda X, y: linear_model.LinearRegression().fit(X, y).coef_,
        "polars-ds": lambda X, y: LR(has_bias=True).fit(X, y.reshape(-1, 1)).coeffs(),
    }
    yield row(
        "10,000 fits of 23 × 3",
        race(
            {name: lambda fit=fit: [fit(*data) for data in tiny] for name, fit in fits.items()},
            rounds=2,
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
                rounds=3,
            ),
        )


def table_fits(frame):
    """For each job, our call and the peers'."""
    formula, few = "y ~ " + " + ".join(frame.columns[:-1]), frame[:1]
    model, reference = lw.fit(frame, target="y"), smf.ols(formula, frame).fit()

    def dummies():
        X = pd.get_dummies(frame.drop(columns="y"), dtype=float, drop_first=True)
        return (X - X.mean()) / X.std(), frame.y

    yield (
        "fit, with 5 folds",
        lambda: lw.fit(frame, target="y"),
        {"sklearn": lambda: model_selection.cross_validate(linear_model.Ridge(), *dummies())},
    )
    yield (
        "fit, HC3",
        lambda: lw.fit(frame, target="y", std_errors="hc3", folds=0, no_checks=True),
        {"statsmodels": lambda: smf.ols(formula, frame).fit(cov_type="HC3").bse},
    )
    yield (
        "fit, tuned lasso",
        lambda: lw.fit(frame, target="y", penalty="lasso"),
        {"sklearn, not nested": lambda: linear_model.LassoCV().fit(*dummies())},
    )
    yield (
        "fit, descent",
        lambda: lw.fit(frame, target="y", solver="descent", folds=0, no_checks=True),
        {"SGDRegressor": lambda: linear_model.SGDRegressor().fit(*dummies())},
    )
    yield (
        "explore",
        lambda: lw.explore(frame, "y"),
        {
            "pandas": lambda: (
                frame.describe(include="all"),
                frame.nunique(),
                frame.corr(numeric_only=True),
            )
        },
    )
    yield (
        "predict, with intervals",
        lambda: model.predict(frame, 0.95),
        {"statsmodels": lambda: reference.get_prediction(frame).conf_int(obs=True)},
    )
    yield (
        "predict one row",
        lambda: model.predict(few),
        {"statsmodels": lambda: reference.predict(few)},
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        peers = {
            "statsmodels pickle": lambda: (reference.save(path), pickle.loads(path.read_bytes()))
        }
        yield "save and load", lambda: (model.save(path), lw.load(path)), peers


def tables():
    for rows in (173, 250_007):
        for job, ours, peers in table_fits(mixed_frame(rows)):
            yield row(
                f"{job}, {rows:,} rows", race({US: ours} | peers, agree=None, rounds=3, budget=4)
            )
    job, ours, peers = next(table_fits(mixed_frame(50_021, 3, 25, 12)))
    yield row(
        f"{job}, 50,021 rows, 25 categories",
        race({US: ours} | peers, agree=None, rounds=3, budget=4),
    )


def commands():
    with tempfile.TemporaryDirectory() as folder:
        path, model = Path(folder, "table.csv"), Path(folder, "model.json")
        fit = ["fit", path, "--target", "y"]
        jobs = {
            "hc3": [*fit, "--std-errors", "hc3", "--save", model],
            "lasso": [*fit, "--penalty", "lasso"],
            "descent": [*fit, "--solver", "descent"],
            "sweep": [
                "sweep",
                *fit[1:],
                "--batch-sizes",
                1,
                "--learning-rates",
                "0.0003,0.001,0.003,0.01",
                "--stop",
                "never",
                "--epochs",
                5,
            ],
            "explore": ["explore", *fit[1:]],
            "report": [*fit, "--report", Path(folder, "report.html")],
            "predict": ["predict", model, path, "--output", Path(folder, "out.csv")],
        }
        for rows in (173, 250_007):
            mixed_frame(rows).to_csv(path, index=False)
            for job, arguments in jobs.items():
                script = process(sys.executable, "-c", PRELUDE + SCRIPTS[job], path)
                yield row(
                    f"{job}, {rows:,} rows",
                    race({US: process(COMMAND, *arguments), "a script": script}, rounds=2),
                )


def first_calls():
    """Each in a new process: with no compiled kernels, as after installing, then with a cache."""
    calls = {
        "`LinearRegression.fit`": "LinearRegression()",
        "`RidgeCV.fit`": "RidgeCV()",
        "`HuberRegressor.fit`": "HuberRegressor()",
        "`LassoCV.fit`": "LassoCV()",
        "`GradientDescentRegressor.fit`": "GradientDescentRegressor()",
    }
    for job, call in calls.items():
        script = (
            "import numpy as np, leastwise as lw; X = np.random.rand(5000, 9); "
            f"lw.{call}.fit(X[:, 1:].copy(), X[:, 0])"
        )
        with tempfile.TemporaryDirectory() as cache:
            os.environ["NUMBA_CACHE_DIR"], times = cache, []
            for code in (
                script,
                script,
                script.replace("leastwise", "sklearn.linear_model").replace(
                    "GradientDescent", "SGD"
                ),
            ):
                start = time.perf_counter()
                process(sys.executable, "-c", code)()
                times.append(time.perf_counter() - start)
            del os.environ["NUMBA_CACHE_DIR"]
        for when, seconds in zip(("first after installing", "later"), times, strict=False):
            yield row(f"{job}, 5,000 × 8, {when}", {US: seconds, "sklearn": times[2]})
