"""Write the files of one format into this folder, each beside a CSV of what it must give.

    python tests/formats/freeze.py 2

Run it only for a format that is not yet released: the files of a released one must never change.
Those of format 1 were written with the release that made it first on the path.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import leastwise as lw

FOLDER = Path(__file__).parent


def simulated_rows(count, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "a": random.uniform(10, 14, count).round(2),
            "b": random.uniform(20, 24, count).round(2),
            "size": random.lognormal(3, 1, count).round(2),
            "idle": random.normal(0, 1, count).round(2),
            "sale": np.resize(["no", "no", "yes"], count),
            "town": np.resize(["p1", "p2", "q1", "q2"], count),
            "firm": np.arange(count) // 5,
        }
    )
    noise = random.normal(0, 1, count)
    rows["state"] = rows.town.str[0]
    rows["tax"] = rows.town.map({"p1": 3, "p2": 5, "q1": 4, "q2": 9})
    rows["flat"] = (50 + noise).round(3)
    rows["total"] = rows.a + rows.b
    rows["y"] = (5 + 2 * rows.a - rows.b + rows.tax + 3 * (rows.sale == "yes") + noise).round(3)
    rows["arch"] = (40 - 5 * (rows.a - 12) ** 2 + rows.tax + noise).round(3)
    product = (rows.a - 11) * (rows.b - 21)
    rows["price"] = np.exp(0.7 * np.log(rows["size"]) + 0.3 * product + 0.4 * noise).round(3)
    return rows


ROWS = simulated_rows(40, seed=0)
WITH_RARE_LEVEL = ROWS.assign(town=ROWS.town.mask(ROWS.index == 0, "castle"))
DATED_ROWS = simulated_rows(120, seed=1).assign(
    day=pd.date_range("2019-11-01", periods=120, freq="78h").astype(str)
)
WITH_MANY_LEVELS = simulated_rows(1050, seed=2)
EVERY_KIND_OF_TERM = (
    "log(price / 10) ~ I((a - 11)^2 / b + 2^idle) + abs(5 - tax * idle) + exp(-idle) + scale(flat)"
    " + I(a > 12 and not b <= 22 or sale == 'yes') + I(firm in (1, 2, 3)) + poly(a, 2)"
    " + I(day >= '2020-06-01') + spline(log(size), 3) + lag(y, 2) + diff(log(b)) + factor(tax - 4)"
    " + year(day) + month(day) + weekday(day) + hour(day)"
)

# For each format: the end of the file's name, and the rows, formula and options of its fit.
MODELS = {
    1: {
        "-plain": (ROWS, "y ~ a + b + sale + idle + town", {}),
        "-products": (ROWS, "log(price) ~ log(size) + a * b + idle", {}),
        "-levels": (ROWS, "flat ~ town - 1", {}),
        "-tied": (ROWS, "y ~ a + tax + town", {}),
        "-exact": (ROWS, "total ~ a + b + idle", {}),
        "-clusters": (ROWS, "y ~ state", {"cluster": "state"}),
        "-six-rows": (simulated_rows(6, seed=3), "total ~ a", {}),
    },
    2: {
        "": (ROWS, "log(price) ~ log(size) + a * b + C(sale, base=yes)", {}),
        "-curve": (ROWS, "sqrt(arch) ~ a + a^2 + town", {"std_errors": "hc3"}),
        "-bases": (ROWS, "scale(arch) ~ sale * spline(a, 3) + poly(log(size), 2) + scale(b)", {}),
        "-relations": (ROWS, "y ~ a + state + town + tax", {}),
        "-rare": (WITH_RARE_LEVEL, "y ~ a * town + b", {}),
        "-clusters": (ROWS, "y ~ a + town", {"cluster": "firm"}),
        "-terms": (DATED_ROWS, EVERY_KIND_OF_TERM, {"time": "day", "where": "idle > -2"}),
        "-lasso": (ROWS, "y ~ a + b + idle + town", {"penalty": "lasso", "strength": 0.2}),
        "-absorbed": (DATED_ROWS, "y ~ a + tax | town + state:sale", {}),
        "-lags": (ROWS, "diff(y) ~ lag(a) + lag(sale) + factor(b > 22)", {"panel": "firm"}),
        "-instruments": (ROWS, "y ~ b + sale | tax ~ state + idle", {"std_errors": "hc1"}),
        "-compact": (WITH_MANY_LEVELS, "y ~ a + factor(firm)", {"std_errors": "classical"}),
        "-huber": (ROWS, "y ~ a + b + sale", {"loss": "huber"}),
        "-quantile": (ROWS, "log(price) ~ log(size) + sale", {"quantile": 0.75}),
    },
}


def freeze_models(version):
    for ending, (rows, formula, options) in MODELS[version].items():
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, "model.json")
            lw.fit(rows, formula, save=draft, **options)
            text = draft.read_bytes()
        if json.loads(text)["version"] != version:
            sys.exit(f"This release does not write format {version}.")
        path = FOLDER / f"model-{version}{ending}.json"
        path.write_bytes(text)
        predicted = lw.load(path).predict(rows, 0.95)[["prediction", "lower", "upper"]]
        used = [name for name in rows if name in formula or name in options.values()]
        rows[used].join(predicted).to_csv(path.with_suffix(".csv"), index=False)


def freeze_moments(version):
    """With all that format 2 added: an ordered category, and one that is declared."""
    towns = pd.Categorical(ROWS.town, ["q2", "q1", "p2", "p1"], ordered=True)
    moments = lw.Moments.compute(ROWS.assign(town=towns), "y ~ a + town + C(sale)", folds=2)
    path = FOLDER / f"moments-{version}.json"
    moments.save(path)
    fitted = lw.Moments.load(path).fit().to_dict()["coefficients"]
    pd.DataFrame(fitted)[["term", "estimate"]].to_csv(path.with_suffix(".csv"), index=False)


def freeze_fits():
    """Their format 1 came with format 2 of models."""
    rows = DATED_ROWS.assign(town=DATED_ROWS.town.mask(DATED_ROWS.index < 2, "castle"))
    many = {
        "groups": (lw.fit_groups(rows, "log(price) ~ a + sale + tax", by="town"), 0.95),
        "rolling": (lw.fit_rolling(rows, "y ~ a", window="200d", time="day", by="town"), None),
    }
    for name, (fits, level) in many.items():
        path = FOLDER / f"fits-1-{name}.json"
        fits.save(path)
        predicted = lw.load(path).predict(rows[:24], level).drop(columns="note")
        used = rows[:24][["town", "day", "a", "sale", "tax"]]
        used.join(predicted).to_csv(path.with_suffix(".csv"), index=False)


if __name__ == "__main__":
    version = int(sys.argv[1])
    freeze_models(version)
    if version > 1:
        freeze_moments(version)
    if version == 2:
        freeze_fits()
