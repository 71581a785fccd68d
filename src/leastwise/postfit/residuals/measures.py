"""The figures of each row, as R's `hatvalues`, `rstudent` and `cooks.distance` give them.

A fit by Huber's loss or MM has its robustness weights in their place, as `rlm` has in `w`.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from leastwise.core.arrays import Floats, Integers
from leastwise.core.blocks import Block
from leastwise.core.degrees_of_freedom import FULL_LEVERAGE
from leastwise.core.rows import stretches
from leastwise.core.weights import precisions_of
from leastwise.diagnostics.influence import cooks_distance
from leastwise.diagnostics.outliers import externally_studentised
from leastwise.figures import LossRecord
from leastwise.inference.covariance import Covariance
from leastwise.parallel.threads import single_threaded_blas
from leastwise.postfit.absorbed import why_no_precision
from leastwise.postfit.estimable_rows import is_predictable
from leastwise.postfit.obstacles import why_no_covariance
from leastwise.postfit.residuals.observed import TRAINING, Observer
from leastwise.results import Result, loss_function
from leastwise.tables.table import Chunk

if TYPE_CHECKING:
    from leastwise.postfit.absorbed.precision import Precision
    from leastwise.postfit.absorbed.rows import RowEffects

OF_EVERY_FIT = ("fitted", "residual")
FIGURES = (*OF_EVERY_FIT, "leverage", "studentised", "cooks_distance")
ROBUST_FIGURES = (*OF_EVERY_FIT, "scaled", "robustness_weight")

MANY_ROWS = 10_000  # of a chunk: its own thread is busy enough, and BLAS's would only spin

_NO_NOTES = pl.Series("note", [], pl.String)


class Lack(IntEnum):
    """Why a row has fewer than all the figures."""

    NOTHING = 0
    DROPPED = 1  # it has no figures, since it cannot be used
    PREDICTION = 2  # nor has it any if it is not estimable
    TRAINING = 3  # it did not train the model, so it has no influence
    FREEDOM = 4  # its leverage is one
    NOISE = 5  # the other rows fit exactly


def why_no_influence(result: Result) -> str | None:
    """Why no row of any table has a leverage."""
    if result.summary.loss:
        return "its formulas hold only for least squares"
    lacks_covariance = result.design.absorbed and result.covariance is None
    if result.summary.std_errors is None or lacks_covariance:
        return why_no_covariance(result)
    if result.design.endogenous:
        return "its formulas do not hold with instruments"
    return why_no_precision(result)


@dataclass(frozen=True, slots=True)
class RowMeasures:
    """Called on a chunk, it gives a frame with a row for each of the chunk's."""

    observer: Observer
    bread: Covariance | None  # None unless the observer's training rows are the model's
    precision: "Precision | None" = None  # of any absorbed effects, if there is a bread
    compiled: bool = False  # whether the table is so large that its moments have loaded numba

    @property
    def result(self) -> Result:
        return self.observer.result

    @property
    def names(self) -> tuple[str, ...]:
        """Of the figures. Those of influence hold for least squares alone."""
        loss = self.result.summary.loss
        if loss is None:
            return FIGURES
        return ROBUST_FIGURES if "scale" in loss else OF_EVERY_FIT

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        rows, block, absorbed = self.observer(chunk)
        with single_threaded_blas() if len(block) > MANY_ROWS else nullcontext():
            figures, lacks = self._of_block(block, absorbed)
        if rows is not None:
            of_all = np.full((len(figures), chunk.count), np.nan)
            of_all[:, rows] = figures
            figures = of_all
            all_lacks = np.full(chunk.count, Lack.DROPPED, np.uint32)
            all_lacks[rows] = lacks
            lacks = all_lacks
        named = zip(self.names, figures, strict=True)
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in named]
        notes = self._notes().gather(lacks) if lacks.any() else _NO_NOTES.clear(chunk.count)
        return pl.DataFrame([*columns, notes])

    def _of_block(self, block: Block, absorbed: "RowEffects | None") -> tuple[Floats, Integers]:
        """A row of the matrix for each of the figures, and each of the block's rows' `Lack`."""
        figures = np.full((len(self.names), len(block)), np.nan)
        lacks = np.full(len(block), Lack.TRAINING, np.uint32)
        if not len(block):
            return figures, lacks
        fitted, residuals = figures[: len(OF_EVERY_FIT)]
        of_method = figures[len(OF_EVERY_FIT) :]
        fitted[:] = self.result.coefficients.predict(block, compiled=self.compiled)
        if absorbed:
            fitted += absorbed.totals
        residuals[:] = block.targets[:, 0] - fitted
        is_training = np.asarray(block.folds == TRAINING)
        loss = self.result.summary.loss
        if loss is not None:
            if "scale" in loss:
                of_method[:] = self._robustness(block, residuals, loss)
            lacks[is_training] = Lack.NOISE if loss.get("scale") == 0 else Lack.NOTHING
        elif self.bread is not None:
            variances = self._mean_variances(block, absorbed, self.bread)
            precisions = precisions_of(block, self.result.summary.is_by_frequency)
            for rows in stretches(len(block), len(FIGURES)):  # whose workings stay in cache
                of_method[:, rows], lacks[rows] = self._influence(
                    residuals[rows], variances[rows], precisions[rows], self.bread
                )
            held_out = np.flatnonzero(~is_training)
            of_method[:, held_out] = np.nan
            lacks[held_out] = Lack.TRAINING
        if loss is not None or (lacks == Lack.TRAINING).any():
            lacks_prediction = ~is_predictable(self.result, block, absorbed)
            figures[:, lacks_prediction] = np.nan
            lacks[lacks_prediction] = Lack.PREDICTION
        return figures, lacks

    def _robustness(self, block: Block, residuals: Floats, loss: LossRecord) -> list[Floats]:
        """Each residual in units of the fit's scale, and the weight that the loss gives to that."""
        from leastwise.diagnostics.by_loss.scores import Scoring

        result = self.result
        if block.weights is None and result.design.weights:  # the table lacks them
            block = replace(block, weights=np.full(len(block), result.design.typical_weight))
        function = loss_function(loss)
        by_frequency = result.summary.is_by_frequency
        scoring = Scoring.of_fit(loss, function, result.coefficients, by_frequency)
        scaled = scoring.in_scales(block, residuals)
        return [scaled if loss["scale"] else np.full(len(block), np.nan), function.weight(scaled)]

    def _mean_variances(
        self, block: Block, absorbed: "RowEffects | None", bread: Covariance
    ) -> Floats:
        """Of each row's fitted value, for noise of variance one."""
        matrix_columns = self.result.design.matrix_columns
        if absorbed is None:
            return bread.mean_variances(block, matrix_columns, compiled=self.compiled)
        assert self.precision
        within = absorbed.within(block, matrix_columns)
        return bread.slope_variances(within) + self.precision.variances(absorbed.codes)

    def _influence(
        self, residuals: Floats, variances: Floats, precisions: Floats, bread: Covariance
    ) -> tuple[list[Floats], Integers]:
        """Leverage, the externally studentised residual and Cook's distance, as if all trained."""
        leverages = precisions * variances
        is_free = leverages < FULL_LEVERAGE
        free_leverages = np.where(is_free, leverages, np.nan)
        deviation = self.result.summary.statistics.get("residual_std_error") or np.nan
        internal = residuals * np.sqrt(precisions / (1 - free_leverages)) / deviation
        external = np.full(len(residuals), np.nan)
        if bread.degrees_of_freedom > 1:  # or else leaving out a row leaves no noise
            external = externally_studentised(internal, bread.degrees_of_freedom)
        distances = cooks_distance(internal, free_leverages, bread.rank)
        lacks = np.where(np.isnan(external), Lack.NOISE, Lack.NOTHING)
        lacks[~is_free] = Lack.FREEDOM
        return [np.where(is_free, leverages, 1.0), external, distances], lacks

    def _notes(self) -> pl.Series:
        """For each `Lack`, in order."""
        dropped = "left out of the fit"
        if self.bread is not None or self.result.summary.loss:
            no_influence = "held out, so it has no influence on the fit"
        elif reason := why_no_influence(self.result):
            no_influence = f"no influence: {reason}"
        else:
            no_influence = "no influence: this table's rows are not exactly the training rows"
        if self.bread is None and not self.observer.knows_rows:
            dropped = "a value is missing, or the weight is zero"
        not_estimable = "it has an unseen level, or breaks a relation"
        if self.result.design.absorbed:
            not_estimable = "it has an unseen or singleton level, or breaks a link or a relation"
        notes = {
            Lack.NOTHING: None,
            Lack.DROPPED: dropped,
            Lack.PREDICTION: f"not estimable: {not_estimable}",
            Lack.TRAINING: no_influence,
            Lack.FREEDOM: "it has a coefficient to itself, so its residual says nothing",
            Lack.NOISE: "the other rows leave no noise to judge it by",
        }
        return pl.Series("note", [notes[lack] for lack in Lack], pl.String)
