"""Gradient descent, row by row and as a study."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import SGDRegressor
from sklearn.model_selection import train_test_split

import leastwise as lw
from benchmarks.timing import US, is_smoke, race, row, shape, simulated

# Each shape has its number of epochs.
SHAPES = {(6_000, 8): 100, (1_000_000, 8): 3, (500_000, 32): 3, (100_000, 200): 3}
SWEEPS = {(6_000, 8): 100, (200_000, 8): 3, (100_000, 32): 3, (30_000, 200): 3}
RATE = 1e-4


def standardised(rows, columns):
    X, y = simulated(rows, columns)
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def numpy_epoch(Z, y, weights, batch_size, rate, random):
    order = random.permutation(len(y))
    Z, y = Z[order], y[order]
    for start in range(0, len(y), batch_size):
        batch = Z[start : start + batch_size]
        weights -= rate / len(batch) * ((batch @ weights - y[start : start + batch_size]) @ batch)


def sgd(X, y, epochs, rate=RATE):
    return (
        SGDRegressor(penalty=None, learning_rate="constant", eta0=rate, max_iter=epochs, tol=None)
        .fit(X, y)
        .coef_
    )


def contenders(X, y, epochs, batch_size):
    Z = np.column_stack([np.ones(len(y)), X])

    def numpy_loop():
        weights, random = np.zeros(Z.shape[1]), np.random.default_rng(0)
        for _ in range(epochs):
            numpy_epoch(Z, y, weights, batch_size, RATE * batch_size, random)
        return weights[1:]

    ours = lw.GradientDescentRegressor(batch_size, RATE * batch_size, epochs=epochs, stop="never")
    peers = {US: lambda: ours.fit(X, y).coef_, "SGDRegressor": lambda: sgd(X, y, epochs)}
    return peers | ({"NumPy loop": numpy_loop} if batch_size > 1 else {})


def rows():
    for size, epochs in SHAPES.items():
        X, y = standardised(*size)
        for batch_size in (1, 128):
            agree = None if is_smoke() else 0.05  # too few rows do not converge
            times = race(contenders(X, y, epochs, batch_size), agree)
            per_row = {name: seconds / (epochs * len(y)) for name, seconds in times.items()}
            yield row(f"{shape(*size)}, batch {batch_size}, per row", per_row, 3)


def many_rates(X, y, epochs):
    rates, frame = np.geomspace(RATE / 30, RATE, 32), pd.DataFrame(X).assign(y=y)
    options = {
        "batch_sizes": [1],
        "learning_rates": rates,
        "stop": "never",
        "epochs": epochs,
        "split": "100/0",
    }

    def on_every_core():
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(partial(sgd, X, y, epochs), rates))

    ours = {US: lambda: lw.sweep(frame, target="y", **options)}
    return race(ours | {"32 SGDRegressor fits on every core": on_every_core}, agree=None)


def sweeps():
    for size, epochs in SWEEPS.items():
        yield row(
            f"{shape(*size)}, 32 rates, batch 1, {epochs} epochs",
            many_rates(*standardised(*size), epochs),
            20,
        )
    if folder := os.environ.get("LEASTWISE_DATA"):
        yield row(
            "The Seoul study, 5 batch sizes × 11 rates",
            seoul_study(Path(folder, "SeoulBikeData.csv")),
            10,
        )


def seoul_study(path):
    weather = pd.read_csv(path, encoding="cp1252").loc[:, "Temperature(°C)":"Snowfall (cm)"]
    rest, test = train_test_split(weather, test_size=0.15, random_state=40)
    train, validation = train_test_split(rest, test_size=0.17647, random_state=40)
    sizes, rates = [128, 256, 512, 1024, 2048], np.linspace(0.005, 0.015, 11)

    def ours():
        study = {"target": weather.columns[0], "validation": validation, "test": test}
        return lw.sweep(train, **study, batch_sizes=sizes, learning_rates=rates).runs.epochs

    def plain():
        mean, spread = train.mean(), train.std(ddof=0)
        (Z, y), (held_Z, held_y) = (
            (
                np.column_stack([np.ones(len(part)), ((part - mean) / spread).iloc[:, 1:]]),
                part.iloc[:, 0].to_numpy(),
            )
            for part in (train, validation)
        )
        goal, counts = 1.001 * np.linalg.norm(held_Z @ np.linalg.lstsq(Z, y)[0] - held_y), []
        for size in sizes:
            for rate in rates:
                weights, random, history = np.zeros(8), np.random.default_rng(0), []
                while not history or history[-1][1] > goal:
                    numpy_epoch(Z, y, weights, size, rate, random)
                    history.append(
                        (np.linalg.norm(Z @ weights - y), np.linalg.norm(held_Z @ weights - held_y))
                    )
                counts.append(len(history))
        return counts

    return race({US: ours, "NumPy loop": plain}, agree=0.01)
