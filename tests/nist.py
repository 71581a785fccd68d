"""NIST's reference sets for linear least squares."""

import json

import numpy as np

NAMES = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{k}" for k in range(1, 6)),
]


def load(data, name):
    """X, y, and the certified values with the digits that we require of them."""
    certified = json.loads((data / "nist" / "certified.json").read_text())[name]
    table = np.loadtxt(data / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    y = table[:, 0]
    X = table[:, 1:]
    if certified["model"] != "linear":
        X = X ** np.arange(1, certified["model"] + 1)
    if name == "Filip":  # rounding its powers to float64 already costs half of the digits
        certified.update(coef_digits=7.5, std_err_digits=7)
    else:
        certified.update(coef_digits=13, std_err_digits=12)
    return X, y, certified
