"""Choosing a penalty's strength from the moments of the parts, for the whole fit and afresh within each fold."""

from functools import cached_property
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.moments import DenseMoments, merge_all
from leastwise.design.splits import Splitter
from leastwise.errors import DataError
from leastwise.fitting.problem import Problem
from leastwise.inference.scores import fold_plan
from leastwise.solvers.paths import Curve, Path, held_out_errors, solve_path, strongest

GRID_SIZE = 100
MOST_TRACED = 50  # terms whose paths are kept for the chart


class Tuner:
    def __init__(self, problem: Problem, folds: list[Any], splitter: Splitter) -> None:
        self.problem, self.folds, self.splitter = problem, folds, splitter
        self.training = [fold for fold in range(splitter.training_folds) if folds[fold].rows]
        self._errors: dict[tuple[int, ...], dict[int, Floats]] = {}
        self.shortfall: str | None = None

    @property
    def uses_validation_rows(self) -> bool:
        return self.problem.is_tuned and self.splitter.training_folds == 1

    def strength(self, training: list[int]) -> float | None:
        """As chosen from these folds alone. None if they are too few to choose from."""
        options = self.problem.options
        if not self.problem.is_tuned:
            return float(options.strength or 0.0)
        curve = self.curve(training)
        return (
            None if curve is None else float(self.grid[curve.choice(options.strength == "cv-1se")])
        )

    def final_strength(self) -> float:
        strength = self.strength(self.training)
        if strength is None:
            raise DataError(
                "There are too few rows or groups to choose a strength from. Give one, such as --strength 0.1."
            )
        return strength

    @cached_property
    def _coarse(self) -> list[Any]:
        """Paths are solved in float64 anyway."""
        return [fold.coarse() if isinstance(fold, DenseMoments) else fold for fold in self.folds]

    @cached_property
    def grid(self) -> Floats:
        moments, penalty, _, _ = self.problem.penalised(
            merge_all(self.folds[fold] for fold in self.training)
        )
        if not penalty.l1_ratio:
            return np.geomspace(1e3 * max(1, moments.width / moments.rows), 1e-7, GRID_SIZE)
        top = strongest(moments, penalty) or 1.0
        return np.geomspace(top, top * (1e-2 if moments.width > moments.rows else 1e-4), GRID_SIZE)

    def curve(self, training: list[int]) -> Curve | None:
        training = [fold for fold in training if self.folds[fold].rows]
        plan = [
            ([training[at] for at in inner], training[held])
            for inner, held in fold_plan(len(training), self.splitter.time is not None)
        ]
        if self.uses_validation_rows:
            plan = [(training, self.splitter.validation)]
        folds = [
            (self._held_out(tuple(inner))[held], self.folds[held].total_weight)
            for inner, held in plan
            if self.folds[held].rows
        ]
        return Curve.over(folds) if folds else None

    def _held_out(self, training: tuple[int, ...]) -> dict[int, Floats]:
        """One path serves every part that it did not train on, which halves the cost of nesting."""
        if training not in self._errors:
            path, matrix_columns, sizes = self._path(training)
            others = (
                [self.splitter.validation]
                if self.uses_validation_rows
                else set(self.training) - set(training)
            )
            slopes = self.problem.everywhere(matrix_columns, path.slopes, sizes)
            everywhere = Path(slopes, path.intercepts, path.gaps, path.sweeps)
            self._errors[training] = {
                fold: held_out_errors(everywhere, self.folds[fold])
                for fold in others
                if self.folds[fold].rows
            }
        return self._errors[training]

    def _path(self, training: tuple[int, ...]) -> tuple[Path, list[int], Floats]:
        moments, penalty, matrix_columns, sizes = self.problem.penalised(
            merge_all(self._coarse[fold] for fold in training)
        )
        path = solve_path(moments, penalty, self.grid)
        self.shortfall = self.shortfall or path.shortfall()
        return path, matrix_columns, sizes

    def record(self, names: list[str], deviations: Floats) -> dict[str, Any]:
        """The error curve, and the standardised slopes along the path."""
        curve, path = self.curve(self.training), self._path(tuple(self.training))[0]
        assert curve
        standardised = path.slopes * deviations
        largest = np.argsort(-np.abs(standardised).sum(axis=0), kind="stable")[:MOST_TRACED]
        return {
            "strengths": self.grid.tolist(),
            "rmse": np.sqrt(curve.errors).tolist(),
            "rmse_low": np.sqrt(np.maximum(curve.errors - curve.standard_errors, 0)).tolist(),
            "rmse_high": np.sqrt(curve.errors + curve.standard_errors).tolist(),
            "nonzero": np.count_nonzero(path.slopes, axis=1).tolist(),
            "standardised": {names[at]: standardised[:, at].tolist() for at in largest},
        }
