"""The one second look at the rows: absolute errors, outlying and influential rows, and a sandwich's meat."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.core.identity import Identity
from leastwise.core.rows import BLOCK_CELLS, CACHE_CELLS, stretches
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance
from leastwise.inference.sandwich import ALONE, Clustered, Independent, Serial, Unsorted

MOST_SUSPECTS = 100
INFLUENTIAL = 1.0  # Cook's distance


class Suspect(NamedTuple):
    size: float  # in standard deviations of the noise, or as Cook's distance
    label: str
    number: int
    values: Floats  # of its numeric terms


@dataclass(frozen=True, slots=True)
class Suspects:
    count: int
    worst: list[Suspect]

    def merge(self, other: "Suspects") -> "Suspects":
        return Suspects(
            self.count + other.count,
            sorted(self.worst + other.worst, key=lambda row: -row.size)[:MOST_SUSPECTS],
        )


NOBODY = Suspects(0, [])


@dataclass(frozen=True, slots=True)
class Inspection:
    errors: Floats  # for each part: its weight, then the absolute errors of the model and of the part's own fold
    outliers: Suspects
    influential: Suspects
    meat: Any

    def merge(self, later: "Inspection") -> "Inspection":
        meat = self.meat.merge(later.meat) if self.meat and later.meat else self.meat or later.meat
        suspects = self.outliers.merge(later.outliers), self.influential.merge(later.influential)
        return Inspection(self.errors + later.errors, *suspects, meat)


@dataclass(frozen=True, slots=True)
class Scrutiny:
    """What a least-squares fit brings to the inspection of its training rows."""

    unit: Covariance
    matrix_columns: list[int]
    variance: float
    by_frequency: bool
    cutoff: float  # for a standardised residual
    noise: (
        Conformal | None
    )  # its scale, over `usual_scale`, raises the cutoff where the noise is larger
    usual_scale: float
    has_far_rows: bool  # if not, only a large residual can make a row influential
    kind: str
    lags: int
    is_sorted: bool


@dataclass(frozen=True, slots=True)
class Inspector:
    coefficients: Coefficients
    fold_coefficients: dict[int, Coefficients]
    restore: Callable[[Floats], Floats]
    folds: int
    scrutiny: Scrutiny | None

    def __call__(self, block: Block, identity: Identity) -> Inspection:
        assert block.folds is not None
        fitted, own = fitted_and_held_out(block, self.coefficients, self.fold_coefficients)
        actual, errors = self.restore(block.targets[:, 0]), np.zeros((self.folds + 2, 3))
        errors[:, 0] = np.bincount(block.folds, block.weights, self.folds + 2)
        for at, predicted in enumerate((fitted, own), 1):
            sizes = np.abs(actual - self.restore(predicted))
            errors[:, at] = np.bincount(
                block.folds,
                sizes if block.weights is None else sizes * block.weights,
                self.folds + 2,
            )
        if self.scrutiny is None or not errors[: self.folds, 0].any():
            return Inspection(errors, NOBODY, NOBODY, None)
        if errors[self.folds :, 0].any():
            training = np.flatnonzero(block.folds < self.folds)
            block, identity, fitted = (
                block.take(training),
                identity.take(training),
                fitted[training],
            )
        residuals = block.targets[:, 0] - fitted
        outliers, influential = _suspects(self.scrutiny, block, identity, fitted, residuals)
        return Inspection(
            errors, outliers, influential, _meat(self.scrutiny, block, identity, residuals)
        )


def fitted_and_held_out(
    block: Block, coefficients: Coefficients, fold_coefficients: dict[int, Coefficients]
) -> tuple[Floats, Floats]:
    """Each row's prediction by the model, and by the line that was fitted without its part, if there is one."""
    assert block.folds is not None
    fits = [coefficients, *fold_coefficients.values()]
    choice = np.zeros(max([int(block.folds.max(initial=0)), *fold_coefficients]) + 1, np.intp)
    choice[list(fold_coefficients)] = np.arange(1, len(fits))
    if block.sparse or len(fits) > 12:
        every = np.array([one.predict(block) for one in fits])
    else:
        slopes, every = np.array([one.slopes for one in fits]), np.empty((len(fits), len(block)))
        for rows in stretches(len(block), block.width):
            every[:, rows] = slopes @ block.dense[rows].T
        every += np.array([[one.intercept] for one in fits])
    return every[0], every.ravel().take(
        choice.take(block.folds) * len(block) + np.arange(len(block))
    )


def _precisions_and_copies(scrutiny: Scrutiny, block: Block) -> tuple[Floats, Floats]:
    ones = np.ones(len(block))
    weights = ones if block.weights is None else block.weights
    return (ones, weights) if scrutiny.by_frequency else (weights, ones)


def _suspects(
    scrutiny: Scrutiny, block: Block, identity: Identity, fitted: Floats, residuals: Floats
) -> tuple[Suspects, Suspects]:
    if not scrutiny.variance or not np.isfinite(scrutiny.cutoff):
        return NOBODY, NOBODY
    precisions = _precisions_and_copies(scrutiny, block)[0]
    sizes = np.abs(residuals) * (
        scrutiny.variance**-0.5
        if block.weights is None
        else np.sqrt(precisions / scrutiny.variance)
    )
    rows = (
        np.arange(len(block))
        if scrutiny.has_far_rows
        else np.flatnonzero(sizes > 0.9 * scrutiny.cutoff)
    )
    leverages = precisions[rows] * scrutiny.unit.row_variances(
        block if scrutiny.has_far_rows else block.take(rows), scrutiny.matrix_columns
    )
    rows, leverages = rows[leverages < ALONE], leverages[leverages < ALONE]
    standardised = sizes[rows] / np.sqrt(1 - leverages)
    distances = standardised**2 * leverages / (1 - leverages) / max(1, scrutiny.unit.rank)
    bar = (
        np.maximum(1.0, scrutiny.noise.scale(fitted[rows]) / scrutiny.usual_scale)
        if scrutiny.noise
        else 1.0
    )

    def named(values: Floats, chosen: Any) -> Suspects:
        worst = np.flatnonzero(chosen)[np.argsort(-values[chosen], kind="stable")[:MOST_SUSPECTS]]
        found = [
            Suspect(float(values[at]), *identity.place(rows[at]), block.dense[rows[at]].copy())
            for at in worst
        ]
        return Suspects(int(chosen.sum()), found)

    return named(standardised, standardised > scrutiny.cutoff * bar), named(
        distances, (distances > INFLUENTIAL) & (standardised > 2)
    )


def _meat(scrutiny: Scrutiny, block: Block, identity: Identity, residuals: Floats) -> Any:
    if scrutiny.kind == "classical":
        return None
    precisions, copies = _precisions_and_copies(scrutiny, block)

    def of(rows: slice) -> Any:
        spread = scrutiny.unit.spread(block[rows], scrutiny.matrix_columns)
        if scrutiny.kind.startswith("hc"):
            return Independent.of(
                scrutiny.kind,
                spread,
                residuals[rows],
                precisions[rows],
                copies[rows],
                scrutiny.variance,
            )
        spread *= (residuals[rows] * precisions[rows] * copies[rows])[:, None]
        if scrutiny.kind == "cluster":
            assert identity.clusters is not None
            return Clustered.of(identity.cluster_keys, identity.clusters[rows], spread)
        if scrutiny.is_sorted or identity.times is None:
            return Serial.of(scrutiny.lags, spread)
        return Unsorted(scrutiny.lags, [identity.times[rows]], [spread])

    # Independent rows go in cache-sized stretches. The other kinds cost more to merge, so they take long ones.
    cells = CACHE_CELLS if scrutiny.kind.startswith("hc") and block.width < 200 else BLOCK_CELLS
    return reduce(
        lambda first, second: first.merge(second),
        map(of, stretches(len(block), block.width, cells)),
    )
