"""The interval around a prediction: for the mean, for a new row, or conformal."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.errors import DataError, OptionError
from leastwise.findings import FEW_ROWS
from leastwise.inference.conformal import Offsets
from leastwise.inference.covariance import Covariance
from leastwise.postfit.absorbed import for_workers, precision_of, why_no_precision
from leastwise.postfit.fitted_statistic import predicted_statistic, what_is_predicted
from leastwise.postfit.obstacles import instrument_caution, why_no_covariance
from leastwise.results import Result
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.precision import Precision
    from leastwise.postfit.absorbed.rows import RowEffects


def choose_interval_kind(result: Result, asked: str, level: float) -> str:
    """The kind that was asked for or, for "auto", the kind that the fit recommends."""
    if asked == "row" and result.summary.loss:
        raise OptionError(
            "--interval-kind row assumes normal noise about a mean, so it cannot be used with a "
            f"model of {what_is_predicted(result)}. Use conformal for a new row, or mean for the "
            f"fitted {predicted_statistic(result)} itself."
        )
    if asked != "auto":
        return asked
    if result.summary.loss:
        return "conformal"
    conformal_reaches_level = result.conformal and result.conformal.reaches(level)
    if conformal_reaches_level and _why_not_for_effects(result, "row"):
        return "conformal"
    if result.covariance and not conformal_reaches_level:
        return "row"
    return str(result.summary.statistics.get("interval_kind"))


def _why_not_for_effects(result: Result, kind: str) -> str | None:
    """Why a classical interval of this kind could not allow for the absorbed effects' errors."""
    if result.fixed_effects is None or kind == "conformal":
        return None
    if kind == "row" and result.fixed_effects.allowance is not None:
        return None
    if reason := why_no_precision(result):
        return reason
    if kind == "mean" and result.summary.std_errors not in ("classical", None):
        return "an absorbed effect has no robust error, so a mean needs --std-errors classical"
    return None


@dataclass(frozen=True)
class Intervals:
    """Intervals of one kind and level, for the rows that a reader gives."""

    result: Result
    reader: Reader
    level: float
    kind: str  # "mean", "row" or "conformal"
    precision: "Precision | None" = None  # of any absorbed effects, if this kind needs it

    @classmethod
    def of(cls, result: Result, reader: Reader, level: float, asked: str) -> "Intervals":
        kind = choose_interval_kind(result, asked, level)
        is_classical = kind != "conformal" and result.covariance is not None
        needs_precision = is_classical and not _why_not_for_effects(result, kind)
        precision = precision_of(result) if needs_precision else None
        light = for_workers(result)
        return cls(result=light, reader=reader, level=level, kind=kind, precision=precision)

    def offsets(
        self, chunk: Chunk, block: Block, fitted: Floats, absorbed: "RowEffects | None"
    ) -> Offsets:
        """From each fitted value to its limits, on the scale of the fit. NaN if it has none."""
        conformal = self.result.conformal
        if self.kind == "conformal" and conformal:
            below, above = conformal.offsets(fitted, self.level)
            root_weights = np.sqrt(self._relative_weights(chunk))
            return Offsets(below=below / root_weights, above=above / root_weights)
        return Offsets.either_side(self._margins(chunk, block, absorbed))

    def _margins(self, chunk: Chunk, block: Block, absorbed: "RowEffects | None") -> Floats:
        """Half the width of each row's classical interval.

        For the mean that is t √(xᵀVx), with V the coefficients' covariance. For a new row of
        weight w it is t √(xᵀVx + σ² / w), and wider where a panel's noise persists.
        """
        covariance = self.result.covariance
        if self.kind == "conformal" or covariance is None:
            return np.full(len(block), np.nan)
        if absorbed:
            variances = self._with_effects(block, absorbed, covariance)
        else:
            variances = covariance.mean_variances(block, self.result.design.matrix_columns)
        if self.result.summary.has_finding(FEW_ROWS):
            from leastwise.postfit.prediction.thin import is_decided_by_few

            variances[is_decided_by_few(self.result, block)] = np.nan
        if self.kind != "mean":
            variances += covariance.typical_noise_variance / self._relative_weights(chunk)
            variances *= self.result.summary.statistics.get("next_period_inflation", 1.0)
        return covariance.critical_value(self.level) * np.sqrt(variances)

    def why_missing(self) -> str:
        """Why a row that has a prediction may have no interval."""
        if self.kind == "conformal":
            return "too few rows were held out for a conformal interval at this level"
        summary = self.result.summary
        if summary.std_errors and (reason := _why_not_for_effects(self.result, self.kind)):
            return reason
        if summary.std_errors and summary.has_finding("withheld"):
            return "a level or a pattern has under 5 training rows, and a saved model hides them"
        if self.result.covariance and summary.has_finding(FEW_ROWS):
            return "it may rest on too few training rows"
        if summary.loss and self.result.covariance is None:
            return why_no_covariance(self.result)
        return "the model has no standard errors"

    def doubt(self) -> str | None:
        """Why the intervals that there are may mislead. Conformal ones use no standard error."""
        if self.kind == "conformal":
            return None
        doubts = [instrument_caution(self.result)]
        if "next_period_inflation" in self.result.summary.statistics:
            limit = "is too narrow" if self.kind == "mean" else "holds for the next period only"
            doubts.append(f"the noise is autocorrelated, so the interval {limit}")
        return "; ".join(filter(None, doubts)) or None

    def _with_effects(self, block: Block, absorbed: "RowEffects", covariance: Covariance) -> Floats:
        """The variance of each row's fitted mean: the slopes' part, and its effects' own."""
        if _why_not_for_effects(self.result, self.kind):
            return np.full(len(block), np.nan)
        if self.precision is None:
            from leastwise.postfit.absorbed.allowance import bounded_variances

            return bounded_variances(self.result, block, absorbed, covariance)
        within = absorbed.within(block, self.result.design.matrix_columns)
        noise_variance = covariance.typical_noise_variance * covariance.typical_weight
        of_effects = noise_variance * self.precision.variances(absorbed.codes)
        return covariance.slope_variances(within) + of_effects

    def _relative_weights(self, chunk: Chunk) -> Floats | float:
        design = self.result.design
        return relative_weights(chunk, self.reader, design.weights, design.typical_weight)


def relative_weights(
    chunk: Chunk, reader: Reader, column: str | None, typical: Floats | float
) -> Floats | float:
    """A new row is as precise as its weight says or, with none, as the typical training row."""
    if column not in reader.column_types:
        return 1.0
    weights = reader.numbers(chunk, column).values
    is_negative = weights < 0
    if is_negative.any():
        place = reader.place(chunk, int(is_negative.argmax()), column)
        raise DataError(f"{place}: the weight is negative.")
    return np.where(weights > 0, weights / typical, 1.0)
