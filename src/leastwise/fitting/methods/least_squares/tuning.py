"""Choosing a penalty's strength from moments: for the whole fit, and afresh within each fold."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments, merge_all
from leastwise.design.folds.splits import Splitter
from leastwise.errors import DataError
from leastwise.figures import PenaltyPath
from leastwise.fitting.methods.least_squares.problem import (
    LeastSquaresProblem,
    Restricted,
    is_tuned,
)
from leastwise.fitting.validation.rounds import Round, fold_plan
from leastwise.solvers.held_out import Curve, held_out_errors
from leastwise.solvers.solution import Solution

GRID_SIZE = 100  # strengths, as in glmnet
STRONGEST_RIDGE = 1e3  # leaves almost nothing of a standardised slope
WEAKEST_RIDGE = 1e-7  # leaves almost all of one
LASSO_SPAN = 1e-4  # the weakest strength over the strongest, as in glmnet
WIDE_LASSO_SPAN = 1e-2  # with more columns than rows
MOST_TRACED = 50  # terms whose paths are kept for the chart


class Tuner:
    """Gives the strength for any set of folds: the user's own, or that of least held-out error."""

    def __init__(
        self, problem: LeastSquaresProblem, folds: Sequence[ColumnMoments], splitter: Splitter
    ) -> None:
        self.problem = problem
        self.folds = folds
        self.splitter = splitter
        self.training = [fold for fold in range(splitter.training_folds) if folds[fold].rows]
        self.shortfall: str | None = None  # of the first path that did not converge
        self._errors: dict[tuple[int, ...], dict[int, Floats]] = {}

    @property
    def uses_validation_rows(self) -> bool:
        return is_tuned(self.problem.options) and self.splitter.training_folds == 1

    def strength(self, training: list[int]) -> float | None:
        """As chosen from these folds alone. None if they are too few to choose from."""
        options = self.problem.options
        if not is_tuned(options):
            return float(options.strength or 0.0)
        curve = self.curve(training)
        if curve is None:
            return None
        return float(self.grid[curve.choice(within_one_error=options.strength == "cv-1se")])

    def final_strength(self) -> float:
        """As chosen from all the training rows."""
        strength = self.strength(self.training)
        if strength is None:
            raise DataError(
                "There are too few rows or groups to choose a strength from. "
                "Give one, such as --strength 0.1."
            )
        return strength

    @cached_property
    def grid(self) -> Floats:
        """The strengths to try, the strongest first."""
        restricted = self.problem.restrict(merge_all(self.folds[fold] for fold in self.training))
        moments = restricted.moments
        if not restricted.penalty.l1_ratio:
            top = STRONGEST_RIDGE * max(1, moments.width / moments.rows)
            return np.geomspace(top, WEAKEST_RIDGE, GRID_SIZE)
        from leastwise.solvers.paths import strongest

        top = strongest(moments, restricted.penalty) or 1.0
        span = WIDE_LASSO_SPAN if moments.width > moments.rows else LASSO_SPAN
        return np.geomspace(top, top * span, GRID_SIZE)

    def curve(self, training: list[int]) -> Curve | None:
        """The held-out error at each strength, from these folds alone."""
        errors = [
            self._round_errors(one)
            for one in self._rounds(training)
            if all(self.folds[fold].rows for fold in one.held_out)
        ]
        return Curve.over(errors) if errors else None

    def record(self, names: list[str], deviations: Floats) -> PenaltyPath:
        """The error curve, and the standardised slopes along the path."""
        curve = self.curve(self.training)
        assert curve
        path, _ = self._path(tuple(self.training))
        standardised = path.slopes.T * deviations
        largest = np.argsort(-np.abs(standardised).sum(axis=0), kind="stable")[:MOST_TRACED]
        return PenaltyPath(
            strengths=self.grid.tolist(),
            rmse=np.sqrt(curve.errors).tolist(),
            rmse_low=np.sqrt(np.maximum(curve.errors - curve.standard_errors, 0)).tolist(),
            rmse_high=np.sqrt(curve.errors + curve.standard_errors).tolist(),
            nonzero=np.count_nonzero(path.slopes, axis=0).tolist(),
            standardised={names[at]: standardised[:, at].tolist() for at in largest},
        )

    def _rounds(self, training: list[int]) -> list[Round]:
        filled = [fold for fold in training if self.folds[fold].rows]
        if self.uses_validation_rows:
            return [Round(filled, [self.splitter.validation])]
        return fold_plan(filled, self.splitter)

    def _round_errors(self, one: Round) -> tuple[Floats, float]:
        """The mean squared error at each strength, and the weight of the rows that were scored."""
        by_fold = self._held_out_errors(tuple(one.training))
        errors = np.array([by_fold[fold] for fold in one.held_out])
        weights = np.array([self.folds[fold].total_weight for fold in one.held_out])
        return (weights / weights.sum()) @ errors, float(weights.sum())

    def _held_out_errors(self, training: tuple[int, ...]) -> dict[int, Floats]:
        """One path serves every fold that it did not train on, which halves the cost of nesting."""
        if training in self._errors:
            return self._errors[training]
        path, restricted = self._path(training)
        slopes = self.problem.on_every_column(
            restricted.matrix_columns, path.slopes.T, restricted.sizes
        )
        widened = path._replace(slopes=slopes.T)
        if self.uses_validation_rows:
            others = {self.splitter.validation}
        else:
            others = set(self.training) - set(training)
        self._errors[training] = {
            fold: held_out_errors(widened, self.folds[fold])
            for fold in others
            if self.folds[fold].rows
        }
        return self._errors[training]

    def _path(self, training: tuple[int, ...]) -> tuple[Solution, Restricted]:
        from leastwise.solvers.paths import solve_path

        restricted = self.problem.restrict(merge_all(self._coarse_folds[fold] for fold in training))
        path = solve_path(restricted.moments, restricted.penalty, self.grid)
        self.shortfall = self.shortfall or path.shortfall()
        return path, restricted

    @cached_property
    def _coarse_folds(self) -> list[ColumnMoments]:
        """Paths are solved in float64 anyway."""
        return [fold.coarse() for fold in self.folds]
