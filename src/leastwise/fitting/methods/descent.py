"""Least squares or ridge by gradient descent, on a table's training rows."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.core.blocks import Block
from leastwise.core.factorisation import standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.rows import ArrayRows
from leastwise.core.sparse_columns import SparseColumns
from leastwise.core.spool import Spool
from leastwise.descent.backends import backend_maker
from leastwise.descent.exact import FactorisedSolution
from leastwise.descent.failures import shortfall_message
from leastwise.descent.problem import DescentProblem
from leastwise.descent.stopping import STOPS_THAT_VALIDATE, StopRule
from leastwise.descent.trajectory import Trajectory
from leastwise.errors import DataError, OptionError
from leastwise.findings import Finding, note
from leastwise.fitting.data.protocol import TrainingData, observations
from leastwise.fitting.estimate import Estimate
from leastwise.fitting.methods.least_squares.method import ExactFits, LeastSquares
from leastwise.options import FitOptions, ModelOptions, StopKind, SweepOptions

DENSE_UP_TO_COLUMNS = 300  # with more, a category's levels stay sparse


class DescentMethod(LeastSquares):
    """What a single descent and a sweep share: both are measured against the exact solution."""

    def __init__(self, options: FitOptions | SweepOptions, stop: StopKind) -> None:
        super().__init__(options)
        self.options = options
        self.stop = stop

    def set_up(self, data: TrainingData, exact_fits: ExactFits) -> DescentProblem:
        """A descent through the training rows, towards the exact solution."""
        if self.options.penalty not in (None, "ridge") or self.options.positive:
            raise OptionError(
                "Descent takes a ridge penalty or none, and no --positive. Use the direct solver."
            )
        exact = _exact_solution(data, exact_fits)
        held = _validation_moments(data, exact_fits)
        if held is None and self.stop in STOPS_THAT_VALIDATE:
            raise DataError(
                f"--stop {self.stop} needs validation rows. "
                "Give three shares, as in --split 70/15/15, or --validation."
            )
        rows = _read_training_rows(data, exact_fits.optimum.matrix_columns)
        problem = DescentProblem.of(rows, exact, self.options, self.options.seed)
        if held is not None:
            problem.optimality_gap.validate_on(held)
        return problem

    def conclude(
        self,
        data: TrainingData,
        exact_fits: ExactFits,
        problem: DescentProblem,
        run: Trajectory,
        rule: StopRule,
    ) -> Estimate:
        """The exact estimate, with the coefficients that this run reached in place of its own."""
        exact = self.estimate(data, exact_fits)
        optimum = exact_fits.optimum
        slopes, intercept = problem.scaling.to_coefficients(run.weights)
        coefficients = exact_fits.problem.coefficients(
            optimum.matrix_columns, slopes, intercept, optimum.sizes
        )
        is_at_optimum = problem.is_at_optimum(run)
        return replace(
            exact,
            coefficients=coefficients,
            fold_fits=exact.fold_fits if is_at_optimum else {},  # they say nothing of other weights
            findings=[*_findings(problem, run, rule), *exact.findings],
            is_optimal=is_at_optimum,
            descent=problem.record(run, rule),
        )


class GradientDescent(DescentMethod):
    """Implements `Method`, with a single run."""

    options: FitOptions

    def __init__(self, options: FitOptions) -> None:
        backend_maker(options.backend, options.device)  # a missing framework is best found early
        super().__init__(options, options.stop or "optimum")

    def hold_out(self, options: ModelOptions) -> ModelOptions:
        if self.stop in STOPS_THAT_VALIDATE:
            options = with_validation_rows(options)
        return super().hold_out(options)

    def fit(self, data: TrainingData) -> Estimate:
        exact_fits = self.solve(data)
        problem = self.set_up(data, exact_fits)
        run, rule = problem.fit(self.options, quiet=self.options.quiet)
        return self.conclude(data, exact_fits, problem, run, rule)


def with_validation_rows(options: ModelOptions) -> ModelOptions:
    """Options that hold some rows out for validation, unless the user has made that choice."""
    if options.validation is not None or options.split is not None:
        return options
    return replace(options, split="70/15/15" if options.test is None else "85/15/0")


def _exact_solution(data: TrainingData, exact_fits: ExactFits) -> FactorisedSolution:
    optimum = exact_fits.optimum
    if optimum.factorisation is None:
        raise OptionError(
            "With more columns than rows, the direct solver is far faster than descent. Use it."
        )
    moments = optimum.moments
    assert isinstance(moments, DenseMoments), "only these are factorised"
    penalty_factors = exact_fits.problem.penalty_factors[optimum.matrix_columns]
    return FactorisedSolution(
        moments=moments,
        factorisation=optimum.factorisation,
        ridge=standardised_ridge(moments, optimum.strength) * penalty_factors,
        has_intercept=exact_fits.problem.intercept,
        observations=observations(data, moments),
    )


def _validation_moments(data: TrainingData, exact_fits: ExactFits) -> DenseMoments | None:
    """The validation rows' moments, in the model's own columns, if there are such rows."""
    fold = data.splitter.validation
    if fold >= len(data.folds):
        return None
    held = data.folds[fold]
    if not held.rows:
        return None
    assert isinstance(held, DenseMoments), "as the training rows' are"
    return exact_fits.problem.as_seen_by(exact_fits.optimum, held)


def _read_training_rows(data: TrainingData, matrix_columns: list[int]) -> ArrayRows | Spool:
    """The rows that every epoch goes through: in memory if the table fits, and else on disk."""
    dataset = data.dataset
    assert dataset, "descent needs the rows themselves"
    select = _TrainingRows(data.splitter.training_folds, matrix_columns)
    blocks = dataset.rows(data.encoder.encoding).training_table(select)
    if dataset.scan.table.fits_in_memory:
        return ArrayRows(Block.join(list(blocks)))
    return Spool(blocks)


@dataclass(frozen=True, slots=True)
class _TrainingRows:
    """The training rows of a block, with just the model's columns, all dense or all sparse."""

    training_folds: int
    matrix_columns: list[int]

    def __call__(self, block: Block) -> Block:
        assert block.folds is not None
        is_training = block.folds < self.training_folds
        if not is_training.all():
            block = block.take(np.flatnonzero(is_training))

        if not block.sparse or len(self.matrix_columns) <= DENSE_UP_TO_COLUMNS:
            dense = np.ascontiguousarray(block.features(self.matrix_columns))
            return Block(dense=dense, targets=block.targets, weights=block.weights)

        from scipy import sparse

        features = sparse.hstack([block.sparse.to_scipy(), sparse.csr_array(block.dense)], "csr")
        return Block(
            dense=block.dense[:, :0],
            targets=block.targets,
            weights=block.weights,
            sparse=SparseColumns.of(features[:, self.matrix_columns]),
        )


def _findings(problem: DescentProblem, run: Trajectory, rule: StopRule) -> list[Finding]:
    if run.status == "epoch_limit":
        return [Finding("not_converged", shortfall_message(run, rule, problem.optimality_gap))]
    if not problem.is_at_optimum(run):
        message = "The weights stopped short of the optimum, so they get no p-values or intervals."
        return [note("not_at_optimum", message)]
    return []
