"""The interval around a prediction: for the mean, for a new row, or conformal."""

from dataclasses import dataclass

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.errors import DataError
from leastwise.postfit.obstacles import caution
from leastwise.results import Result
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk


def choose_interval_kind(result: Result, asked: str, level: float) -> str:
    """The kind that was asked for or, for "auto", the kind that the fit recommends."""
    if asked != "auto":
        return asked
    conformal_reaches_level = result.conformal and result.conformal.reaches(level)
    if result.covariance and not conformal_reaches_level:
        return "row"
    return str(result.summary.statistics.get("interval_kind"))


@dataclass(frozen=True)
class Intervals:
    """Intervals of one kind and level, for the rows that a reader gives."""

    result: Result
    reader: Reader
    level: float
    kind: str  # "mean", "row" or "conformal"

    def margins(self, chunk: Chunk, block: Block, fitted: Floats) -> Floats:
        """Half the width of each row's interval, on the scale of the fit. NaN where there is none.

        For the mean that is t √(xᵀVx), with V the coefficients' covariance. For a new row of
        weight w it is t √(xᵀVx + σ² / w).
        """
        covariance = self.result.covariance
        conformal = self.result.conformal
        if self.kind == "conformal" and conformal:
            return conformal.margins(fitted, self.level) / np.sqrt(self._relative_weights(chunk))
        if self.kind == "conformal" or covariance is None:
            return np.full(len(block), np.nan)
        variances = covariance.mean_variances(block, self.result.design.matrix_columns)
        if self.kind != "mean":
            variances += covariance.typical_noise_variance / self._relative_weights(chunk)
        return covariance.critical_value(self.level) * np.sqrt(variances)

    def why_missing(self) -> str:
        """Why a row that has a prediction may have no interval."""
        if self.kind == "conformal":
            return "too few rows were held out for a conformal interval at this level"
        summary = self.result.summary
        if summary.std_errors and summary.has_finding("withheld"):
            return "a level or a pattern has under 5 training rows, and a saved model hides them"
        return "the model has no standard errors"

    def doubt(self) -> str | None:
        """Why the intervals that there are may mislead. Conformal ones use no standard error."""
        return None if self.kind == "conformal" else caution(self.result)

    def _relative_weights(self, chunk: Chunk) -> Floats | float:
        """A new row is as precise as its weight says or, with none, as the typical training row."""
        design = self.result.design
        if design.weights not in self.reader.column_types:
            return 1.0
        weights = self.reader.numbers(chunk, design.weights).values
        is_negative = weights < 0
        if is_negative.any():
            place = self.reader.place(chunk, int(is_negative.argmax()), design.weights)
            raise DataError(f"{place}: the weight is negative.")
        return np.where(weights > 0, weights / design.typical_weight, 1.0)
