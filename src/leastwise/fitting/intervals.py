"""Which interval a model gives for a new row, and how often it covers the rows held out."""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.measurements import fitted_and_held_out
from leastwise.fitting.sampled import Sampled
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance

LEVEL = 0.95
# The classical interval is given up only if its coverage is off by this much, on so many rows, and
# by more than chance would explain.
TOLERANCE = 0.015
FEWEST_ROWS = 200
CHANCE = 0.005
CALIBRATION_GROUPS = 4


@dataclass(frozen=True, slots=True)
class Intervals:
    kind: str | None  # "row" or "conformal"
    conformal: Conformal | None
    coverage: dict[str, float] = field(default_factory=dict)  # of the 95% interval, by set of rows


@dataclass(frozen=True, slots=True)
class _HeldOut:
    """The sampled rows' errors when they are held out, scaled to a row of typical weight."""

    block: Block
    fitted: Floats
    errors: Floats
    precisions: Floats  # relative to the typical weight
    frequencies: Floats
    sets: dict[str, Mask]  # those of "cv", "validation" and "test" that have rows
    calibrating: Mask  # test rows decide nothing

    def conformal(self, rows: Mask, adapts: bool) -> Conformal | None:
        if not rows.any():
            return None
        return Conformal.of(self.fitted[rows], self.errors[rows], self.frequencies[rows], adapts)

    def coverage(self, margins: Floats, rows: Mask) -> float:
        is_covered = np.abs(self.errors[rows]) <= margins[rows]
        return float(np.average(is_covered, weights=self.frequencies[rows]))


def choose_intervals(
    data: TrainingData, estimate: Estimate, sampled: Sampled | None, covariance: Covariance | None
) -> Intervals | None:
    """The classical interval where it holds and covers as it should, and else a conformal one."""
    if sampled is None:
        return None
    held_out = _held_out(data, estimate, sampled)
    is_uneven = sampled.heteroscedasticity is not None
    conformal = held_out.conformal(held_out.calibrating, adapts=is_uneven)
    has_choice = conformal is not None and conformal.reaches(LEVEL)

    if covariance and not covariance.row_variance:  # an exact fit
        return Intervals("row", conformal)
    if covariance and not (has_choice and is_uneven):
        margins = _classical_margins(held_out, covariance, estimate.matrix_columns)
        if not (has_choice and _miscovers(held_out, margins)):
            sets = held_out.sets
            return Intervals(
                "row", conformal, {n: held_out.coverage(margins, sets[n]) for n in sets}
            )
    if conformal is None:
        return Intervals(None, None)
    if not has_choice:
        return Intervals("conformal", conformal)
    return Intervals("conformal", conformal, _conformal_coverage(held_out, conformal, is_uneven))


def _held_out(data: TrainingData, estimate: Estimate, sampled: Sampled) -> _HeldOut:
    splitter = data.splitter
    has_other_rows = len(data.folds) > splitter.training_folds
    sample = sampled.sample if has_other_rows else sampled.residuals.sample
    block = sample.block
    assert block.folds is not None
    fitted, predicted = fitted_and_held_out(
        block, estimate.coefficients, estimate.fold_coefficients
    )

    precisions = np.ones(len(block))
    frequencies = np.ones(len(block))
    if block.weights is not None and data.weight_kind == "frequency":
        frequencies = block.weights
    elif block.weights is not None:
        precisions = block.weights / estimate.design.typical_weight
    sets = {
        "cv": np.isin(block.folds, list(estimate.fold_fits)),
        "validation": block.folds == splitter.validation,
        "test": block.folds == splitter.test,
    }
    return _HeldOut(
        block=block,
        fitted=fitted,
        errors=(block.targets[:, 0] - predicted) * np.sqrt(precisions),
        precisions=precisions,
        frequencies=frequencies,
        sets={name: rows for name, rows in sets.items() if rows.any()},
        calibrating=sets["cv"] | sets["validation"],
    )


def _classical_margins(
    held_out: _HeldOut, covariance: Covariance, matrix_columns: list[int]
) -> Floats:
    mean_variances = covariance.row_variances(held_out.block, matrix_columns)
    variances = covariance.row_variance + held_out.precisions * mean_variances
    return covariance.critical_value(LEVEL) * np.sqrt(variances)


def _miscovers(held_out: _HeldOut, margins: Floats) -> bool:
    rows = int(held_out.calibrating.sum())
    gap = abs(held_out.coverage(margins, held_out.calibrating) - LEVEL)
    z_value = gap / np.sqrt(LEVEL * (1 - LEVEL) / rows)
    return rows >= FEWEST_ROWS and gap > TOLERANCE and special.ndtr(-z_value) < CHANCE


def _conformal_coverage(held_out: _HeldOut, conformal: Conformal, adapts: bool) -> dict[str, float]:
    """Rows that set the interval would flatter it, so each is judged by one from the others."""
    margins = conformal.margins(held_out.fitted, LEVEL)
    groups = np.arange(len(margins)) % CALIBRATION_GROUPS
    for group in range(CALIBRATION_GROUPS):
        rows = held_out.calibrating & (groups == group)
        others = held_out.conformal(held_out.calibrating & ~rows, adapts)
        margins[rows] = others.margins(held_out.fitted[rows], LEVEL) if others else np.nan
    return {
        name: held_out.coverage(margins, rows)
        for name, rows in held_out.sets.items()
        if not np.isnan(margins[rows]).any()
    }
