"""Descent on a table's training rows."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.factorisation import standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows
from leastwise.core.sparse_columns import SparseColumns
from leastwise.descent.backends import backend_maker
from leastwise.descent.loop import Rule, Run
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.problem import DescentProblem, history_records
from leastwise.descent.scaling import Scaling, extremes_of
from leastwise.descent.spool import Spool
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.data.protocol import TrainingData, observations
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.least_squares import LeastSquares, Solved
from leastwise.options import FitOptions, ModelOptions, SweepOptions

Settings = TypeVar("Settings", bound=ModelOptions)

DENSE_UP_TO_COLUMNS = 300


class DescentMethod(LeastSquares):
    """What a single descent and a sweep share: both are measured against the exact solution."""

    def __init__(self, options: FitOptions | SweepOptions, stop: str) -> None:
        super().__init__(options)
        self.options = options
        self.stop = stop

    def set_up(self, data: TrainingData, solved: Solved) -> DescentProblem:
        return make_descent_problem(data, solved, self.options, self.stop)

    def conclude(
        self, data: TrainingData, solved: Solved, problem: DescentProblem, run: Run, rule: Rule
    ) -> Estimate:
        """The exact estimate, with the coefficients that this run reached in place of its own."""
        return conclude(self.estimate(data, solved), solved, problem, run, rule)


class GradientDescent(DescentMethod):
    """Implements `Method`."""

    options: FitOptions

    def __init__(self, options: FitOptions) -> None:
        backend_maker(options.backend, options.device)  # a missing framework is best found early
        super().__init__(options, options.stop or "optimum")

    def hold_out(self, options: ModelOptions) -> ModelOptions:
        return super().hold_out(with_validation_rows(options, self.stop))

    def fit(self, data: TrainingData) -> Estimate:
        solved = self.solve(data)
        problem = self.set_up(data, solved)
        run, rule = problem.fit(self.options, self.options.quiet)
        return self.conclude(data, solved, problem, run, rule)


@dataclass(frozen=True, slots=True)
class _TrainingRows:
    """The training rows of a block, with just the model's columns, in one array."""

    folds: int
    matrix_columns: list[int]

    def __call__(self, block: Block) -> Block:
        assert block.folds is not None
        if (block.folds >= self.folds).any():
            block = block.take(np.flatnonzero(block.folds < self.folds))
        if not block.sparse or len(self.matrix_columns) <= DENSE_UP_TO_COLUMNS:
            return Block(
                np.ascontiguousarray(block.features()[:, self.matrix_columns]),
                block.targets,
                block.weights,
            )
        from scipy import sparse

        columns = sparse.hstack([block.sparse.to_scipy(), sparse.csr_array(block.dense)], "csr")[
            :, self.matrix_columns
        ]
        return Block(
            block.dense[:, :0], block.targets, block.weights, sparse=SparseColumns.of(columns)
        )


def with_validation_rows(options: Settings, stop: str) -> Settings:
    """The stops that watch validation rows get some, unless the user's own split leaves none."""
    if (
        stop not in ("direct", "patience")
        or options.validation is not None
        or options.split is not None
    ):
        return options
    return replace(options, split="70/15/15" if options.test is None else "85/15/0")


def make_descent_problem(
    data: TrainingData, solved: Solved, options: FitOptions | SweepOptions, stop: str
) -> DescentProblem:
    estimate, splitter, model = solved.optimum, data.splitter, options
    assert data.dataset
    if model.penalty not in (None, "ridge") or model.positive:
        raise OptionError(
            "Descent takes a ridge penalty or none, and no --positive. Use the direct solver."
        )
    if estimate.factorisation is None:
        raise OptionError(
            "With more columns than rows, the direct solver is far faster than descent. Use it."
        )
    blocks = data.dataset.rows(data.encoder.encoding).training_table(
        _TrainingRows(splitter.training_folds, estimate.matrix_columns)
    )
    rows = (
        ArrayRows(Block.join(list(blocks)))
        if data.dataset.scan.table.fits_in_memory
        else Spool(blocks)
    )
    moments, fit = estimate.moments, estimate.factorisation
    assert isinstance(moments, DenseMoments)
    ridge = (
        standardised_ridge(moments, estimate.strength)
        * solved.problem.factors[estimate.matrix_columns]
    )
    extremes = extremes_of(rows, options.scale)
    scaling = Scaling.of(options.scale, moments, fit.kept, solved.problem.intercept, extremes)
    optimality_gap = OptimalityGap.of(moments, fit, ridge, scaling, observations(data, moments))
    folds = data.folds
    if len(folds) > splitter.validation and (held := folds[splitter.validation]).rows:
        assert isinstance(held, DenseMoments)
        optimality_gap.validate_on(solved.problem.as_seen_by(estimate, held))
    elif stop in ("direct", "patience"):
        raise DataError(
            f"--stop {stop} needs validation rows. Give three shares, as in --split 70/15/15, or --validation."
        )
    return DescentProblem.of(rows, optimality_gap, moments, options, model.seed)


def conclude(
    exact: Estimate, solved: Solved, descent_problem: DescentProblem, run: Run, rule: Rule
) -> Estimate:
    assert run.step_settings
    estimate = solved.optimum
    coefficients = solved.problem.coefficients(
        estimate.matrix_columns,
        *descent_problem.optimality_gap.scaling.to_coefficients(run.weights),
        estimate.sizes,
    )
    (size, (rate,), momentum), options = run.step_settings, descent_problem.options
    record: Any = {
        "status": run.status,
        "epochs": len(run.history),
        "stop": rule.kind,
        "batch_size": min(size, descent_problem.batches.count),
        "learning_rate": float(rate),
        "momentum": float(momentum),
        "adapted": not run.was_fixed,
        "scale": options.scale,
        "backend": options.backend,
        "distance": run.history[run.best_epoch - 1].distance,
        "direct_train_rmse": descent_problem.optimality_gap.best_error**0.5,
        "history": history_records(run),
    }
    if descent_problem.optimality_gap.best_validation_error is not None:
        record["direct_validation_rmse"] = descent_problem.optimality_gap.best_validation_error**0.5
    findings, is_at_optimum = [], descent_problem.is_at_optimum(run)
    if run.status == "epoch_limit":
        findings.append(Finding("not_converged", descent_problem.shortfall(run, rule)))
    elif not is_at_optimum:
        findings.append(
            note(
                "not_at_optimum",
                "The weights stopped short of the optimum, so they get no p-values or intervals.",
            )
        )
    return replace(
        exact,
        coefficients=coefficients,
        fold_fits=exact.fold_fits if is_at_optimum else {},  # they say nothing of other weights
        findings=[*findings, *exact.findings],
        is_optimal=is_at_optimum,
        descent=record,
    )
