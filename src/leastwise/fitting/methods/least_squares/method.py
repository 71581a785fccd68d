"""Least squares, with or without a penalty, solved exactly from the folds' moments."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments, merge_all
from leastwise.core.passes import NeedsPrecision
from leastwise.design.folds.splits import DEFAULT_FOLDS, plain_splitter
from leastwise.design.model_matrix import Design
from leastwise.diagnostics.redundancy import check_redundancy
from leastwise.figures import PenaltyRecord
from leastwise.findings import Finding, note
from leastwise.fitting.data.protocol import (
    TrainingData,
    absorbed_count,
    absorbed_terms,
    observations,
)
from leastwise.fitting.data.records import limits_of
from leastwise.fitting.estimate import Estimate, FoldFit
from leastwise.fitting.methods.least_squares.problem import (
    LeastSquaresProblem,
    Optimum,
    check_penalty,
    is_tuned,
)
from leastwise.fitting.methods.least_squares.scoring import squared_errors
from leastwise.fitting.methods.least_squares.tuning import Tuner
from leastwise.fitting.validation.rounds import rounds_with_moments
from leastwise.inference.estimating_equations import EstimatingEquations, least_squares_bread
from leastwise.inference.far_means import FarMeans
from leastwise.inference.prediction_error import PredictionError
from leastwise.options import ModelOptions, PenaltyOptions

TYPICAL_STRENGTH = 0.1  # stands in for one that is yet to be tuned


class ExactFits(NamedTuple):
    """The exact solution, for all the training rows and without each fold."""

    problem: LeastSquaresProblem
    tuner: Tuner
    optimum: Optimum
    fold_fits: dict[int, FoldFit]
    fold_moments: Sequence[ColumnMoments]  # of the training folds, as precise as those fits needed


class LeastSquares:
    """Implements `Method`."""

    def __init__(self, options: PenaltyOptions) -> None:
        check_penalty(options)
        self.penalty_options = options
        self.is_tuned = is_tuned(options)

    def hold_out(self, options: ModelOptions) -> ModelOptions:
        if not self.is_tuned or options.folds:
            return options
        validation_share = plain_splitter(options).shares.validation
        has_validation = options.validation is not None or validation_share > 0
        if has_validation and options.strength != "cv-1se":  # that rule needs the folds' spread
            return options
        return replace(options, folds=DEFAULT_FOLDS)

    def anticipate(self, data: TrainingData) -> None:
        """A plain solve shows whether the moments will be needed in double-double."""
        problem = self._problem(data)
        given = self.penalty_options.strength
        strength = TYPICAL_STRENGTH if self.is_tuned else float(given or 0.0)
        data.with_enough_precision(
            lambda folds: problem.solve(merge_all(folds), strength, residuals=True)
        )

    def fit(self, data: TrainingData) -> Estimate:
        return self.estimate(data, self.solve(data))

    def solve(self, data: TrainingData) -> ExactFits:
        problem = self._problem(data)

        def solve_all(folds: Sequence[ColumnMoments]) -> ExactFits:
            tuner = Tuner(problem, folds, data.splitter)
            training = merge_all(folds[: data.splitter.training_folds])
            optimum = problem.solve(training, tuner.final_strength(), residuals=True)
            fold_fits, fold_moments = _fit_without_each_fold(tuner)
            return ExactFits(problem, tuner, optimum, fold_fits, fold_moments)

        return data.with_enough_precision(solve_all)

    def estimate(self, data: TrainingData, exact_fits: ExactFits) -> Estimate:
        optimum = exact_fits.optimum
        design = _design(data, exact_fits)
        findings = list(_findings(design, exact_fits))
        return Estimate(
            design=design,
            coefficients=optimum.coefficients,
            moments=optimum.moments,
            all_moments=optimum.all_moments,
            kept=optimum.kept,
            factorisation=optimum.factorisation,
            fold_fits=exact_fits.fold_fits,
            findings=findings,
            penalty=_penalty_record(design, exact_fits),
        )

    def refit(self, data: TrainingData, training: list[int]) -> Coefficients | None:
        problem = self._problem(data)

        def solve(folds: Sequence[ColumnMoments]) -> Coefficients | None:
            strength = Tuner(problem, folds, data.splitter).strength(training)
            if strength is None:
                return None
            moments = merge_all(folds[fold] for fold in training)
            return problem.solve(moments, strength, residuals=True).coefficients

        return data.with_enough_precision(solve)

    def score(self, data: TrainingData, fits: dict[int, FoldFit]) -> dict[int, PredictionError]:
        return squared_errors(data, fits)

    def estimating_equations(
        self, data: TrainingData, estimate: Estimate
    ) -> EstimatingEquations | None:
        if estimate.penalty or not estimate.is_optimal or estimate.factorisation is None:
            return None
        return least_squares_equations(data, estimate)

    def _problem(self, data: TrainingData) -> LeastSquaresProblem:
        return LeastSquaresProblem(
            encoder=data.encoder,
            intercept=data.intercept,
            options=self.penalty_options,
            absorbed=absorbed_terms(data),
        )


def least_squares_equations(data: TrainingData, estimate: Estimate) -> EstimatingEquations:
    """Of the plain fit that the estimate's factorisation gives."""
    factorisation = estimate.factorisation
    assert factorisation
    count = observations(data, estimate.moments)
    absorbed = absorbed_count(data)
    far = FarMeans.of(estimate.all_moments) if data.intercept else None
    return EstimatingEquations(
        bread=least_squares_bread(estimate.moments, factorisation, data.intercept, count, absorbed),
        matrix_columns=estimate.matrix_columns,
        psi=_derivative_of_half_square,
        residual_sum=float(factorisation.residual_sums[0]),
        observations=count,
        by_frequency=data.by_frequency,
        absorbed=absorbed,
        residuals=partial(far.residuals, slopes=estimate.coefficients.slopes) if far else None,
    )


def _derivative_of_half_square(residuals: Floats) -> Floats:
    return residuals


def _fit_without_each_fold(tuner: Tuner) -> tuple[dict[int, FoldFit], Sequence[ColumnMoments]]:
    """The fits and their moments. They are only scored, so float64 serves unless it is in doubt."""
    folds = tuner.folds[: tuner.splitter.training_folds]
    if folds[0].is_precise:
        coarse = [fold.coarse() for fold in folds]
        with suppress(NeedsPrecision):
            return _fit_folds(tuner, coarse), coarse
    return _fit_folds(tuner, folds), folds


def _fit_folds(tuner: Tuner, folds: Sequence[ColumnMoments]) -> dict[int, FoldFit]:
    """Each fold's strength is tuned without it too. One with no rows on either side is left out."""
    fits: dict[int, FoldFit] = {}
    for (training, held_out), moments in rounds_with_moments(folds, tuner.splitter):
        filled = [fold for fold in held_out if folds[fold].rows]
        if not (moments.rows and filled):
            continue
        strength = tuner.strength(training)
        if strength is not None:
            fit = FoldFit(tuner.problem.solve(moments, strength).coefficients, training)
            fits |= dict.fromkeys(filled, fit)
    return fits


def _design(data: TrainingData, exact_fits: ExactFits) -> Design:
    optimum = exact_fits.optimum
    precisions = None if data.by_frequency else data.weights
    mean_weight = optimum.moments.total_weight / observations(data, optimum.moments)
    return Design(
        encoding=data.encoder.encoding,
        column_types=data.column_types,
        intercept=data.intercept,
        baselines=exact_fits.problem.baselines,
        matrix_columns=tuple(optimum.matrix_columns),
        unseen=tuple(np.flatnonzero(optimum.coefficients.unseen).tolist()),
        limits=limits_of(data.encoder, data.column_types),
        weights=precisions,
        typical_weight=mean_weight if precisions else 1.0,
        na=data.na,
        declared=data.encoder.declared,
        storage=data.encoder.storage(data.column_types, data.derived.definitions),
        derived=data.derived,
        absorbed=data.dataset.formula.absorbed if data.dataset else (),
        array_columns=data.dataset.scan.table.features if data.dataset else (),
    )


def _findings(design: Design, exact_fits: ExactFits) -> Iterator[Finding]:
    optimum = exact_fits.optimum
    yield from check_redundancy(design, optimum.moments, optimum.kept, optimum.factorisation)
    if shortfall := optimum.shortfall or exact_fits.tuner.shortfall:
        yield Finding("not_converged", shortfall)
    if exact_fits.tuner.uses_validation_rows:
        yield note(
            "tuned",
            "The validation rows chose the strength, so their error flatters the model a little.",
        )


def _penalty_record(design: Design, exact_fits: ExactFits) -> PenaltyRecord | None:
    options = exact_fits.problem.options
    optimum = exact_fits.optimum
    if not (options.penalty or options.positive):
        return None
    record = PenaltyRecord(
        kind=options.penalty,
        strength=optimum.strength,
        l1_ratio=exact_fits.problem.l1_ratio,
        positive=options.positive,
        nonzero=int(np.count_nonzero(optimum.coefficients.slopes[optimum.matrix_columns])),
    )
    if is_tuned(options):
        rule = str(options.strength or "cv")
        record["chosen_by"] = "validation" if exact_fits.tuner.uses_validation_rows else rule
        record["path"] = exact_fits.tuner.record(design.names, optimum.moments.deviations[:-1])
    return record
