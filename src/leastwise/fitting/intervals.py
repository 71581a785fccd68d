"""Which interval a model gives for a new row, and how often it covers the rows held out."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.sampling import deal
from leastwise.core.weights import frequencies_of, precisions_of
from leastwise.fitting.data.protocol import TrainingData, sets_rows_aside
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.validation.predictions import fitted_and_held_out
from leastwise.inference.conformal import Conformal, Offsets
from leastwise.inference.covariance import Covariance

LEVEL = 0.95  # of the interval whose coverage is judged and reported
TOLERANCE = 0.015  # the classical interval is kept if its coverage is no further off than this
FEWEST_ROWS = 200  # fewer cannot show that it is, nor how the noise's size changes
CHANCE = 0.005  # how seldom chance alone may put the coverage so far off
CALIBRATION_GROUPS = 4  # each is judged by a conformal interval from the others
CALIBRATION_SEED = 977  # not the folds' own, so that a group is not a fold


@dataclass(frozen=True, slots=True)
class IntervalChoice:
    kind: str | None  # "row" or "conformal"
    conformal: Conformal | None
    coverage: dict[str, float] = field(default_factory=dict)  # of the 95% interval, by set of rows


class _HeldOut(NamedTuple):
    """The sampled rows' errors when they are held out, scaled to a row of typical weight."""

    block: Block
    fitted: Floats
    errors: Floats
    precisions: Floats  # relative to the typical weight
    frequencies: Floats
    sets: dict[str, Mask]  # those of "cv", "validation" and "test" that have rows
    calibrating: Mask  # test rows decide nothing
    is_centred: bool  # whether the fit is a mean, and so near the middle of its noise

    def conformal(self, rows: Mask, adapts: bool) -> Conformal | None:
        if not rows.any():
            return None
        calibrate = Conformal.of if self.is_centred else Conformal.with_equal_tails
        return calibrate(self.fitted[rows], self.errors[rows], self.frequencies[rows], adapts)

    def coverage(self, offsets: Offsets, rows: Mask) -> float:
        errors = self.errors[rows]
        is_covered = (offsets.below[rows] <= errors) & (errors <= offsets.above[rows])
        return float(np.average(is_covered, weights=self.frequencies[rows]))


def choose_intervals(
    data: TrainingData,
    estimate: Estimate,
    first_look: FirstLook | None,
    covariance: Covariance | None,
) -> IntervalChoice | None:
    """The classical interval where it holds and covers as it should, and else a conformal one."""
    if first_look is None:
        return None
    if estimate.design.absorbed:  # the error of a row depends on how well its effects are known
        return IntervalChoice(kind="row", conformal=None)
    held_out = _held_out(data, estimate, first_look)
    is_uneven = first_look.heteroscedasticity is not None
    if estimate.loss:  # which makes no claim that the noise is normal, or even
        covariance = None
        is_uneven = bool(held_out.calibrating.sum() >= FEWEST_ROWS)
    conformal = held_out.conformal(held_out.calibrating, adapts=is_uneven)
    if covariance and covariance.is_exact_fit:
        return IntervalChoice(kind="row", conformal=conformal)
    usable = conformal if conformal and conformal.reaches(LEVEL) else None
    prefers_conformal = usable is not None and is_uneven
    if covariance and not prefers_conformal:
        coverage = _classical_coverage(held_out, covariance, estimate.matrix_columns)
        if usable is None or not _miscovers(coverage, held_out):
            by_set = {name: coverage[name] for name in held_out.sets if name in coverage}
            return IntervalChoice(kind="row", conformal=conformal, coverage=by_set)
    if usable is None:
        return IntervalChoice(kind="conformal" if conformal else None, conformal=conformal)
    coverage = _conformal_coverage(held_out, usable, is_uneven)
    return IntervalChoice(kind="conformal", conformal=usable, coverage=coverage)


def _held_out(data: TrainingData, estimate: Estimate, first_look: FirstLook) -> _HeldOut:
    splitter = data.splitter
    assert data.dataset
    sample = first_look.sample if sets_rows_aside(data.dataset) else first_look.residuals.sample
    block = sample.block
    assert block.folds is not None
    fitted, predicted = fitted_and_held_out(
        block, estimate.coefficients, estimate.fold_coefficients
    )

    precisions = precisions_of(block, data.by_frequency) / estimate.design.typical_weight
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
        frequencies=frequencies_of(block, data.by_frequency),
        sets={name: rows for name, rows in sets.items() if rows.any()},
        calibrating=sets["cv"] | sets["validation"],
        is_centred=estimate.loss is None,
    )


def _classical_coverage(
    held_out: _HeldOut, covariance: Covariance, matrix_columns: list[int]
) -> dict[str, float]:
    """For each set, and for the calibrating rows together."""
    if not held_out.sets:
        return {}
    mean_variances = covariance.mean_variances(held_out.block, matrix_columns)
    variances = covariance.typical_noise_variance + held_out.precisions * mean_variances
    offsets = Offsets.either_side(covariance.critical_value(LEVEL) * np.sqrt(variances))
    sets = held_out.sets | {"calibrating": held_out.calibrating}
    return {name: held_out.coverage(offsets, rows) for name, rows in sets.items() if rows.any()}


def _miscovers(coverage: dict[str, float], held_out: _HeldOut) -> bool:
    rows = int(held_out.calibrating.sum())
    gap = abs(coverage["calibrating"] - LEVEL)
    z_value = gap / np.sqrt(LEVEL * (1 - LEVEL) / rows)
    return rows >= FEWEST_ROWS and gap > TOLERANCE and special.ndtr(-z_value) < CHANCE


def _conformal_coverage(held_out: _HeldOut, conformal: Conformal, adapts: bool) -> dict[str, float]:
    """Rows that set the interval would flatter it, so each is judged by one from the others."""
    offsets = conformal.offsets(held_out.fitted, LEVEL)
    groups = deal(np.arange(CALIBRATION_GROUPS), 0, len(held_out.fitted), CALIBRATION_SEED)
    for group in range(CALIBRATION_GROUPS):
        rows = held_out.calibrating & (groups == group)
        others = held_out.conformal(held_out.calibrating & ~rows, adapts)
        of_group = others.offsets(held_out.fitted[rows], LEVEL) if others else None
        offsets.below[rows] = of_group.below if of_group else np.nan
        offsets.above[rows] = of_group.above if of_group else np.nan
    return {
        name: held_out.coverage(offsets, rows)
        for name, rows in held_out.sets.items()
        if not np.isnan(offsets.above[rows]).any()
    }
