"""What the losses share: from least squares to the rows, each fold's fit, and the errors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments, merge_all, target_alone
from leastwise.core.factorisation import Factorisation, factorise
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import Rows
from leastwise.design.terms import Factor
from leastwise.diagnostics.by_loss.scores import Scoring
from leastwise.errors import DataError
from leastwise.figures import LossRecord, defined
from leastwise.findings import Finding
from leastwise.fitting.data.protocol import TrainingData, filled_folds, observations
from leastwise.fitting.estimate import Estimate, FoldFit
from leastwise.fitting.methods.by_loss.rows import KeptRows
from leastwise.fitting.methods.by_loss.scoring import Rivals, ScoreFolds
from leastwise.fitting.methods.least_squares.method import ExactFits, LeastSquares
from leastwise.fitting.methods.least_squares.problem import Optimum
from leastwise.fitting.standard_errors.by_loss import loss_equations
from leastwise.fitting.validation.rounds import rounds_with_moments
from leastwise.inference.estimating_equations import EstimatingEquations
from leastwise.inference.loss_error import LossError
from leastwise.inference.prediction_error import PredictionError
from leastwise.options import ModelOptions
from leastwise.parallel.threads import blas_threads
from leastwise.results import loss_function
from leastwise.solvers.solution import Solution
from leastwise.support.wording import counted, figure
from leastwise.tables.scan import merge_by_key


class Task(NamedTuple):
    """Some training rows in the columns that least squares kept, and what it made of them."""

    rows: Rows
    matrix_columns: list[int]  # rising, which puts the sparse ones first as a block must
    moments: ColumnMoments
    factorisation: Factorisation
    intercept: bool
    by_frequency: bool


class Whole(NamedTuple):
    """The fit of all the training rows, which the folds' fits start from."""

    optimum: Optimum  # of least squares
    solution: Solution


@dataclass
class _Table:
    """The rows in one encoding, and the constants that have been fitted to them."""

    data: TrainingData
    rows: KeptRows
    constants: dict[tuple[int, ...], Solution] = field(default_factory=dict)  # by training folds

    @cached_property
    def targets(self) -> list[ColumnMoments]:
        """Each fold's moments of the target. They only start a solver, so float64 serves."""
        return [target_alone(fold.coarse()) for fold in self.data.folds]


class ByLoss(LeastSquares, ABC):
    """Implements `Method`. Least squares decides the columns and the rank, and gives a start.

    One of these serves one fit, since it keeps that fit's rows and scale.
    """

    # `fit` sets these, from the fit of all the training rows.
    scoring: Scoring
    _target: Factor
    _errors: dict[int, LossError]  # by fold

    def __init__(self, options: ModelOptions) -> None:
        super().__init__(options)
        self.options = options
        self._tables: list[_Table] = []  # the whole fit's, and that of the latest relearned round
        self._short_fits: list[Coefficients] = []  # of rounds that stopped short of their optimum

    @abstractmethod
    def minimise(self, task: Task, start: Solution | None) -> Solution:
        """`start` is the fit of more rows in the same columns, if there is one."""

    @abstractmethod
    def describe(self, solution: Solution) -> LossRecord:
        """What was fitted. `conclude` adds what takes a pass over the rows."""

    @abstractmethod
    def conclude(self, data: TrainingData, estimate: Estimate, solution: Solution) -> Estimate:
        """With its R², and what else this loss has to say."""

    def fit(self, data: TrainingData) -> Estimate:
        exact_fits = self.solve(data)
        self._check_spare_rows(data, exact_fits.optimum)
        with _blas_threads(data):
            return self._fit_from(data, exact_fits)

    def _fit_from(self, data: TrainingData, exact_fits: ExactFits) -> Estimate:
        optimum = exact_fits.optimum
        self._tables = []
        self._short_fits = []
        training = range(data.splitter.training_folds)
        solution, coefficients = self._solve(data, optimum, training, None)
        record = self.describe(solution)
        loss = loss_function(record)
        self.scoring = Scoring.of_fit(record, loss, coefficients, data.by_frequency)
        self._target = data.encoder.encoding.target
        whole = FoldFit(coefficients, list(training))
        self._errors = self._loss_errors(data, dict.fromkeys(filled_folds(data), whole))
        record["objective"] = defined(sum(error.model.loss for error in self.training_errors(data)))
        estimate = replace(
            self.estimate(data, exact_fits),
            coefficients=coefficients,
            fold_fits=self._fit_folds(data, exact_fits, Whole(optimum, solution)),
            is_optimal=record["converged"],
            loss=record,
        )
        if shortfall := solution.shortfall():
            estimate.findings.append(Finding("not_converged", shortfall))
        return self.conclude(data, estimate, solution)

    def refit(self, data: TrainingData, training: list[int]) -> Coefficients | None:
        problem = self._problem(data)
        optimum = data.with_enough_precision(
            lambda folds: problem.solve(merge_all(folds[fold] for fold in training), 0.0)
        )
        with _blas_threads(data):
            return self._fit_round(data, optimum, training, None)

    def score(self, data: TrainingData, fits: dict[int, FoldFit]) -> dict[int, PredictionError]:
        """A fit that is not of the mean has no residuals for smearing."""
        if not fits:
            return {}
        is_whole = all(fit.coefficients is self.scoring.coefficients for fit in fits.values())
        by_loss = self._errors if is_whole else self._loss_errors(data, fits)
        return {
            fold: replace(
                error,
                by_loss=(by_loss[fold],),
                residuals=None,
                is_short=any(fits[fold].coefficients is short for short in self._short_fits),
            )
            for fold, error in super().score(data, fits).items()
        }

    def estimating_equations(
        self, data: TrainingData, estimate: Estimate
    ) -> EstimatingEquations | None:
        plain = super().estimating_equations(data, estimate)
        if plain is None or not plain.noise_variance:  # every loss gives the same exact fit
            return plain
        return loss_equations(data, estimate, plain, self._table(data).rows.all)

    def training_rows(self, data: TrainingData) -> Rows:
        """With every column of the model matrix. Reading them parses nothing again."""
        return self._table(data).rows.in_folds(range(data.splitter.training_folds))

    def training_errors(self, data: TrainingData) -> list[LossError]:
        """The whole fit's, on each of its training folds."""
        training_folds = data.splitter.training_folds
        return [error for fold, error in self._errors.items() if fold < training_folds]

    def _loss_errors(self, data: TrainingData, fits: dict[int, FoldFit]) -> dict[int, LossError]:
        with _blas_threads(data):
            rivals = {
                fold: Rivals(fit.coefficients, self._constant(data, fit.training))
                for fold, fit in fits.items()
            }
            measure = ScoreFolds(
                rivals=rivals,
                cost=self.scoring.cost,
                common_target=self._target,
                target=data.encoder.encoding.target,
            )
            return self._table(data).rows.all.reduce(measure, merge_by_key)

    def _constant(self, data: TrainingData, training: Sequence[int]) -> float:
        """What this loss would fit to these folds with no features."""
        table = self._table(data)
        constants = table.constants
        key = tuple(training)
        if key not in constants:
            moments = merge_all(table.targets[fold] for fold in training)
            task = Task(
                rows=table.rows.copied(training, []),
                matrix_columns=[],
                moments=moments,
                factorisation=_factorised(moments, intercept=True),
                intercept=True,
                by_frequency=data.by_frequency,
            )
            constants[key] = self.minimise(task, next(iter(constants.values()), None))
        return float(constants[key].intercepts[0])

    def _check_spare_rows(self, data: TrainingData, optimum: Optimum) -> None:
        """With none to spare, every loss would give the same fit, through all the rows."""
        count = observations(data, optimum.moments)
        if optimum.factorisation is None or count <= optimum.kept.sum() + data.intercept:
            coefficients = counted(len(optimum.matrix_columns) + data.intercept, "coefficient")
            raise DataError(
                f"{self.options.loss_flag} needs more training rows than coefficients, but has "
                f"{figure(count)} for {coefficients}. "
                "Use fewer features, or least squares with --penalty."
            )

    def _table(self, data: TrainingData) -> _Table:
        for table in self._tables:
            if table.data is data:
                return table
        del self._tables[1:]
        self._tables.append(_Table(data, KeptRows(data)))
        return self._tables[-1]

    def _task(self, data: TrainingData, optimum: Optimum, training: Sequence[int]) -> Task:
        kept = np.flatnonzero(optimum.kept).tolist()
        places = sorted(kept, key=lambda place: optimum.matrix_columns[place])
        moments = optimum.moments.select([*places, optimum.moments.width - 1])
        columns = [optimum.matrix_columns[place] for place in places]
        factorisation = optimum.factorisation
        if factorisation is None or columns != optimum.matrix_columns:
            factorisation = _factorised(moments, intercept=data.intercept)
        return Task(
            rows=self._table(data).rows.copied(training, columns),
            matrix_columns=columns,
            moments=moments,
            factorisation=factorisation,
            intercept=data.intercept,
            by_frequency=data.by_frequency,
        )

    def _solve(
        self, data: TrainingData, optimum: Optimum, training: Sequence[int], start: Solution | None
    ) -> tuple[Solution, Coefficients]:
        """The solver's answer, and the same on the whole model matrix."""
        task = self._task(data, optimum, training)
        solution = self.minimise(task, start)
        if start and not solution.converged.all():  # a held-out row may have led the start astray
            solution = self.minimise(task, None)
        slopes, intercept, _ = solution.coefficients()
        problem = self._problem(data)
        return solution, problem.coefficients(task.matrix_columns, slopes, intercept, optimum.sizes)

    def _fit_folds(self, data: TrainingData, plain: ExactFits, whole: Whole) -> dict[int, FoldFit]:
        """For the folds that least squares could fit."""
        fits: dict[int, FoldFit] = {}
        for (training, held_out), moments in rounds_with_moments(plain.fold_moments, data.splitter):
            scored = [fold for fold in held_out if fold in plain.fold_fits]
            if not scored:
                continue
            optimum = plain.problem.solve(moments, 0.0)
            coefficients = self._fit_round(data, optimum, training, whole)
            if coefficients is not None:
                fits |= dict.fromkeys(scored, FoldFit(coefficients, training))
        return fits

    def _fit_round(
        self, data: TrainingData, optimum: Optimum, training: list[int], whole: Whole | None
    ) -> Coefficients | None:
        if optimum.factorisation is None:
            return None
        start = whole.solution if whole and _has_same_columns(optimum, whole.optimum) else None
        solution, coefficients = self._solve(data, optimum, training, start)
        if not solution.converged.all():
            self._short_fits.append(coefficients)
        return coefficients


def _factorised(moments: ColumnMoments, *, intercept: bool) -> Factorisation:
    assert isinstance(moments, DenseMoments), "only these are factorised"
    settled = moments.settled()
    return factorise(settled if intercept else settled.about_zero())


def _blas_threads(data: TrainingData) -> AbstractContextManager[None]:
    return blas_threads(data.encoder.summary.training, data.encoder.encoding.width)


def _has_same_columns(first: Optimum, second: Optimum) -> bool:
    return first.matrix_columns == second.matrix_columns and np.array_equal(first.kept, second.kept)
