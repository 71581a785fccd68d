"""Which interval a model gives for a new row, and how often that interval covers rows held out."""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats, Mask
from leastwise.core.blocks import Block
from leastwise.core.coefficients import Coefficients
from leastwise.design.splits import Splitter
from leastwise.inference.conformal import Conformal
from leastwise.inference.covariance import Covariance
from leastwise.inference.inspection import fitted_and_held_out

LEVEL, TOLERANCE = 0.95, 0.015


class Intervals(NamedTuple):
    kind: str | None  # "row" or "conformal"
    conformal: Conformal | None
    coverage: dict[str, float]  # of the 95% interval


class HeldOut:
    """The sampled rows' errors when they are held out, scaled to those of a row of typical weight."""

    def __init__(
        self,
        block: Block,
        coefficients: Coefficients,
        fold_coefficients: dict[int, Coefficients],
        splitter: Splitter,
        typical_weight: float | None,
    ) -> None:
        """`typical_weight` is None where the weights are frequencies."""
        assert block.folds is not None
        self.block, self.folds = block, block.folds
        self.fitted, predicted = fitted_and_held_out(block, coefficients, fold_coefficients)
        weights = np.ones(len(block)) if block.weights is None else block.weights
        self.precisions = (
            np.ones(len(block)) if typical_weight is None else weights / typical_weight
        )
        self.copies = weights if typical_weight is None else np.ones(len(block))
        self.errors = (block.targets[:, 0] - predicted) * np.sqrt(self.precisions)
        sets = {
            "cv": np.isin(self.folds, list(fold_coefficients)),
            "validation": self.folds == splitter.validation,
            "test": self.folds == splitter.test,
        }
        self.sets = {name: rows for name, rows in sets.items() if rows.any()}
        self.calibrating: Mask = sets["cv"] | sets["validation"]  # test rows decide nothing

    def conformal(self, rows: Mask, adapts: bool) -> Conformal | None:
        return (
            Conformal.of(self.fitted[rows], self.errors[rows], self.copies[rows], adapts)
            if rows.any()
            else None
        )

    def coverage(self, margins: Floats, rows: Mask) -> float:
        return float(
            np.average(np.abs(self.errors[rows]) <= margins[rows], weights=self.copies[rows])
        )


def choose_intervals(
    held: HeldOut, covariance: Covariance | None, matrix_columns: list[int], is_uneven: bool
) -> Intervals:
    """The classical interval where its assumptions hold and it covers as it should, and otherwise a conformal one."""
    conformal = held.conformal(held.calibrating, is_uneven)
    is_usable = conformal is not None and conformal.reaches(LEVEL)
    if covariance and not (is_usable and is_uneven and covariance.row_variance):
        variances = covariance.row_variance + held.precisions * covariance.row_variances(
            held.block, matrix_columns
        )
        margins = covariance.critical_value(LEVEL) * np.sqrt(variances)
        if not covariance.row_variance:
            return Intervals("row", conformal, {})
        if not (
            is_usable
            and _misses(held.coverage(margins, held.calibrating), int(held.calibrating.sum()))
        ):
            return Intervals(
                "row",
                conformal,
                {name: held.coverage(margins, rows) for name, rows in held.sets.items()},
            )
    if conformal is None or not is_usable:
        return Intervals("conformal" if conformal else None, conformal, {})
    # Rows that set the interval would flatter it, so each is judged by an interval from the others.
    margins, groups = conformal.margins(held.fitted, LEVEL), np.arange(len(held.folds)) % 4
    for rows in (held.calibrating & (groups == group) for group in range(4)):
        others = held.conformal(held.calibrating & ~rows, is_uneven)
        margins[rows] = others.margins(held.fitted[rows], LEVEL) if others else np.nan
    coverage = {
        name: held.coverage(margins, rows)
        for name, rows in held.sets.items()
        if not np.isnan(margins[rows]).any()
    }
    return Intervals("conformal", conformal, coverage)


def _misses(coverage: float, rows: int) -> bool:
    surprise = abs(coverage - LEVEL) / np.sqrt(LEVEL * (1 - LEVEL) / rows)
    return rows >= 200 and abs(coverage - LEVEL) > TOLERANCE and special.ndtr(-surprise) < 0.005
