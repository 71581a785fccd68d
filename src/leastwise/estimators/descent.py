"""`GradientDescentRegressor`."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.core.factorisation import factorise, standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.core.sampling import deal, spread_evenly
from leastwise.core.wide import MAX_MOMENT_COLUMNS, WideMoments
from leastwise.descent.backends import Iterates
from leastwise.descent.batches import RowOrder
from leastwise.descent.exact import FactorisedSolution, WideSolution
from leastwise.descent.failures import shortfall_message
from leastwise.descent.problem import DescentProblem, StreamState
from leastwise.descent.scaling import Extremes
from leastwise.descent.stopping import STOPS_THAT_VALIDATE
from leastwise.descent.trajectory import Status, Trajectory
from leastwise.errors import DataError, OptionError
from leastwise.estimators.arrays import naming_bad_cells
from leastwise.estimators.base import LinearModel
from leastwise.estimators.in_memory import MemoryRows
from leastwise.estimators.kept_moments import KeptMoments
from leastwise.estimators.moments import COMPILED_FROM_WORK, first_pass, require_room_for_matrix
from leastwise.estimators.rows import TrainingRows
from leastwise.figures import EpochRecord
from leastwise.options import DescentOptions
from leastwise.solvers.solution import Solution
from leastwise.support.arguments import check_number


class GradientDescentRegressor(LinearModel):
    """Least squares or ridge by gradient descent, checked each epoch against the exact optimum.

    The parameters are those of `fit(solver="descent")`. Features are scaled inside, and `coef_` is
    in their own units. `strength` is the ridge penalty on standardised features. The stops "direct"
    and "patience" hold out `validation_fraction` of the rows. Divergence raises `DivergenceError`.

    After fitting, `status_`, `n_iter_` and `history_` say how it went.
    """

    takes_several_targets = False

    status_: Status
    n_iter_: int
    history_: list[EpochRecord]

    # What `partial_fit` continues from, beside the coefficients.
    _kept: KeptMoments
    _extremes: Extremes | None
    _order: RowOrder
    _damping: float
    _velocity: Floats

    def __init__(
        self,
        batch_size: int | str = "auto",
        learning_rate: float | str = "auto",
        momentum: float | None = None,
        epochs: int | None = None,
        stop: str = "optimum",
        scale: str = "standard",
        backend: str = "native",
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
        *,
        strength: float = 0.0,
        fit_intercept: bool = True,
        shuffle: bool = True,
        stop_factor: float | None = None,
        patience: int = 10,
        validation_fraction: float = 0.15,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Descend from zero weights until the stop rule is met."""
        options = self._options()
        seed = self._seed()
        rows = _without_weightless_rows(self._training_rows(X, y, sample_weight))
        rows.require_weight()

        is_wide = rows.wide_block is not None
        held = None
        if self.stop in STOPS_THAT_VALIDATE:
            rows, held = self._hold_out(rows, seed)
        if is_wide and rows.block is not None:
            problem = self._wide_problem(rows.block, options, seed)
        else:
            problem = self._problem(rows, first_pass(rows), options, seed, earlier=None)
        if held is not None:
            _validate_on(problem, held, is_wide=is_wide)

        run, rule = problem.fit(options, quiet=False)
        if run.status == "epoch_limit":
            message = shortfall_message(run, rule, problem.optimality_gap)
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._start_stream(problem)
        self._adopt_run(problem, run)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, decay: float = 1.0) -> Self:
        """One epoch over these rows, from the present weights.

        The scaling follows all the rows seen so far. Any `decay` but 1 is refused.
        """
        if decay != 1:
            raise OptionError(
                "decay has no meaning in descent, whose steps never weigh the earlier rows. "
                "Use LinearRegression or Ridge, or a larger learning_rate to forget sooner."
            )
        options = self._options()
        is_started = self.__sklearn_is_fitted__()
        rows = self._training_rows(X, y, sample_weight, reset=not is_started)
        rows = _without_weightless_rows(rows)
        count, width = rows.shape
        weights = None if rows.block is None else rows.block.weights
        is_weightless = weights is not None and not weights.any()
        if not count or is_weightless:
            return self

        earlier = self._kept.resumed() if is_started else None
        plan = Pass.first(rows.shape, compiled_from=0)  # precise for a small chunk, as of a stream
        problem = self._problem(rows, plan, options, self._seed(), earlier)
        self._kept = KeptMoments(self._kept.moments, is_streamed=True)
        iterates = Iterates.zeros(runs=1, size=width)
        if is_started:
            iterates.weights[0] = problem.scaling.to_weights(self.coef_, self.intercept_)
            iterates.velocity[0] = self._velocity
        else:
            self._start_stream(problem)

        stream = StreamState(iterates=iterates, order=self._order, damping=self._damping)
        run = problem.fit_chunk(options, stream)
        self._damping = stream.damping
        self._velocity = iterates.velocity[0]
        self._adopt_run(problem, run)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """The features' extremes are cells of rows, so they are saved only with the moments."""
        state = super().__getstate__()
        if (extremes := state.get("_extremes")) is not None:
            state["_extremes"] = None if state["_kept"]["moments"] is None else list(extremes)
        if "_order" in state:
            state["_order"] = dict(vars(self._order))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if isinstance(state.get("_extremes"), list):
            self._extremes = Extremes(*state["_extremes"])
        if isinstance(state.get("_order"), dict):
            self._order = RowOrder(seed=None)
            vars(self._order).update(state["_order"])

    def _options(self) -> DescentOptions:
        """The parameters, checked."""
        check_number("strength", self.strength, 0)
        return DescentOptions.of(
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            momentum=self.momentum,
            epochs=self.epochs,
            stop=self.stop,
            scale=self.scale,
            backend=self.backend,
            device=self.device,
            stop_factor=self.stop_factor,
            patience=self.patience,
            no_shuffle=not self.shuffle,
        )

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state) % 2**63
        return int(check_random_state(self.random_state).randint(2**31))

    def _hold_out(self, rows: TrainingRows, seed: int) -> tuple[TrainingRows, Block]:
        """The training rows and the validation rows."""
        check_number("validation_fraction", self.validation_fraction, 0.01, 0.99, ends="[]")
        block = rows.block
        if block is None:
            raise DataError(
                f"stop={self.stop!r} holds rows out in memory, so it cannot take Dask arrays. "
                "Use lw.fit."
            )
        percent_held = round(100 * self.validation_fraction)
        pattern = spread_evenly([100 - percent_held, percent_held])
        is_held = deal(pattern, 0, len(block), seed) == 1
        if is_held.all() or not is_held.any():
            raise DataError(
                f"With {len(block)} sample(s), validation_fraction leaves one side empty. "
                "Use stop='optimum'."
            )
        training = MemoryRows(block.take(np.flatnonzero(~is_held)))
        return training, block.take(np.flatnonzero(is_held))

    def _problem(
        self,
        rows: TrainingRows,
        plan: Pass,
        options: DescentOptions,
        seed: int,
        earlier: DenseMoments | None,
    ) -> DescentProblem:
        """A descent through these rows, towards the optimum of them and the earlier ones."""

        def solve(folds: list[DenseMoments]) -> FactorisedSolution:
            moments = earlier.settled().merge(folds[0]) if earlier else folds[0]
            return self._solve_exactly(moments)

        require_room_for_matrix(rows)
        with rows.naming_bad_cells():
            exact = with_enough_precision(rows, solve, plan)
        self._kept = KeptMoments(exact.moments)

        earlier_extremes = self._extremes if earlier else None
        problem = DescentProblem.of(rows.held_locally(), exact, options, seed, earlier_extremes)
        self._extremes = problem.extremes
        return problem

    def _solve_exactly(self, moments: DenseMoments) -> FactorisedSolution:
        ridge = standardised_ridge(moments, self.strength)
        solved_moments = moments if self.fit_intercept else moments.about_zero()
        return FactorisedSolution(
            moments=moments,
            factorisation=factorise(solved_moments, ridge=ridge, residuals=True),
            ridge=ridge,
            has_intercept=self.fit_intercept,
            observations=moments.rows,
        )

    def _wide_problem(self, block: Block, options: DescentOptions, seed: int) -> DescentProblem:
        """A descent through a block that is too wide for a cross-product matrix."""
        from leastwise.solvers.iterative import RowSystem

        with naming_bad_cells(block):
            moments = WideMoments.of(block, keep_sparse=True)
        system = RowSystem(block, self.fit_intercept)
        ridge = standardised_ridge(moments, self.strength)
        optimum = system.solve(0, ridge).coefficients()
        exact = WideSolution(
            moments=moments,
            slopes=optimum.slopes,
            intercept=optimum.intercept,
            kept=system.varies,
            ridge=ridge,
            has_intercept=self.fit_intercept,
        )
        may_resume = moments.width <= MAX_MOMENT_COLUMNS
        self._kept = KeptMoments(None, wide=moments if may_resume else None)
        problem = DescentProblem.of(ArrayRows(block), exact, options, seed)
        self._extremes = problem.extremes
        return problem

    def _start_stream(self, problem: DescentProblem) -> None:
        """Forget earlier epochs, so that `partial_fit` goes on from rest."""
        self._order = problem.row_order()
        self._damping = 1.0
        self._velocity = np.zeros(len(problem.optimality_gap.optimum))
        self.history_ = []

    def _adopt_run(self, problem: DescentProblem, run: Trajectory) -> None:
        """Take the run's weights as the coefficients, and add its epochs to the history."""
        slopes, intercept = problem.scaling.to_coefficients(run.weights)
        self._adopt(Solution(slopes=slopes[:, None], intercepts=np.array([intercept])), flat=True)

        earlier_epochs = len(self.history_)
        for record in run.history_records():
            record["epoch"] += earlier_epochs
            self.history_.append(record)
        self.status_ = run.status
        self.n_iter_ = len(self.history_)


def _validate_on(problem: DescentProblem, held: Block, *, is_wide: bool) -> None:
    with naming_bad_cells(held):
        if is_wide:
            problem.optimality_gap.validate_on_wide(WideMoments.of(held, keep_sparse=True))
        else:
            measure = Pass.first((len(held), held.width), compiled_from=COMPILED_FROM_WORK)
            problem.optimality_gap.validate_on(measure(held)[0])


def _without_weightless_rows(rows: TrainingRows) -> TrainingRows:
    """Rows of zero weight would only dilute their batches."""
    block = rows.block
    if block is None or block.weights is None or block.weights.all() or not block.weights.any():
        return rows
    return MemoryRows(block.take(np.flatnonzero(block.weights)))
