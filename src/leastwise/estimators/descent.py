"""`GradientDescentRegressor`."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from leastwise.core.blocks import Block
from leastwise.core.factorisation import Factorisation, factorise, standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.passes import Pass, with_enough_precision
from leastwise.core.rows import ArrayRows
from leastwise.core.sampling import deal, spread_evenly
from leastwise.core.wide import WideMoments
from leastwise.descent.backends import State
from leastwise.descent.loop import Rule, Run, descend
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.problem import DescentProblem, history_records
from leastwise.descent.scaling import Scaling, extremes_of
from leastwise.descent.schedule import FIRST_BATCH, DecayingRate, Fixed, stable_rate
from leastwise.descent.spool import Spool
from leastwise.errors import DataError
from leastwise.estimators.base import LinearModel
from leastwise.estimators.inputs import naming_bad_cells, require_weight, training_block
from leastwise.estimators.moments import as_rows, keeps_rows
from leastwise.options import DescentOptions
from leastwise.solvers.solution import Solution
from leastwise.support.arguments import check_number


class GradientDescentRegressor(LinearModel):
    """Least squares or ridge by gradient descent, checked each epoch against the exact optimum.

    The parameters are those of `fit(solver="descent")`. Features are scaled inside, and `coef_` is in their
    own units. `strength` is the ridge penalty on standardised features. The stops "direct" and "patience"
    hold out `validation_fraction` of the rows. Divergence raises `DivergenceError`.

    After fitting, `status_`, `n_iter_` and `history_` say how it went.
    """

    takes_several_targets = False
    _moments: Any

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
        random_state: Any = 0,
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
        options, seed = self._options(), self._seed()
        block = _weighted_rows(training_block(self, X, y, sample_weight)[0])
        require_weight(block)
        is_wide = keeps_rows(block)
        block, held = (
            self._split(block, seed) if self.stop in ("direct", "patience") else (block, None)
        )
        descent_problem = (
            self._wide_descent_problem(block, options, seed)
            if is_wide
            else self._descent_problem(block, None, options, seed)
        )
        if held is not None:
            with naming_bad_cells(held):
                measured = (
                    WideMoments.of(held, keep_sparse=True)
                    if is_wide
                    else Pass.first((len(held), held.width), compiled=True)(held)[0]
                )
            descent_problem.optimality_gap.validate_on(measured)
        run, rule = descent_problem.fit(options, quiet=False)
        if run.status == "epoch_limit":
            warnings.warn(descent_problem.shortfall(run, rule), ConvergenceWarning, stacklevel=2)
        self._order, self._damping, self._velocity = (
            descent_problem.order(),
            1.0,
            np.zeros(len(run.weights)),
        )
        self.history_: list[dict[str, Any]] = []
        return self._finish(descent_problem, run)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One epoch over these rows, from the present weights. Scaling follows all the rows seen so far."""
        options, started = self._options(), self.__sklearn_is_fitted__()
        block = _weighted_rows(training_block(self, X, y, sample_weight, reset=not started)[0])
        if not len(block) or (block.weights is not None and not block.weights.any()):
            return self
        descent_problem = self._descent_problem(
            block, self._moments if started else None, options, self._seed()
        )
        optimality_gap, state = descent_problem.optimality_gap, State.zeros(1, block.width)
        if started:
            state.weights[0], state.velocity[0] = (
                optimality_gap.scaling.to_weights(self.coef_, self.intercept_),
                self._velocity,
            )
        else:
            self._order, self._damping, self.history_ = descent_problem.order(), 1.0, []
        size = min(
            len(block),
            {"auto": FIRST_BATCH, "full": len(block)}.get(str(self.batch_size))
            or int(self.batch_size),
        )
        momentum = self.momentum or 0.0
        if isinstance(
            self.learning_rate, str
        ):  # a chunk is a mini-batch of the whole, however much of it is taken
            ceiling = min(
                stable_rate(size, momentum, descent_problem.batches, optimality_gap),
                size / descent_problem.batches.largest_square
                if descent_problem.batches.largest_square
                else 1,
            )
            schedule: Fixed = DecayingRate(size, ceiling, momentum, self._damping)
        else:
            schedule = Fixed(size, np.array([float(self.learning_rate)]), momentum)
        (run,) = descend(
            descent_problem.batches,
            optimality_gap,
            schedule,
            Rule("partial", 1, None, 0),
            self._order,
            lambda _: None,
            state,
        )
        descent_problem.refuse_divergence(run)
        self._damping, self._velocity = getattr(schedule, "damping", 1.0), state.velocity[0]
        return self._finish(descent_problem, run)

    def _options(self) -> DescentOptions:
        check_number("strength", self.strength, 0)
        shared = (
            "batch_size",
            "learning_rate",
            "momentum",
            "epochs",
            "stop",
            "scale",
            "backend",
            "device",
            "stop_factor",
            "patience",
        )
        return DescentOptions.of(
            **{name: getattr(self, name) for name in shared}, no_shuffle=not self.shuffle
        )

    def _seed(self) -> int:
        state = self.random_state
        return (
            int(state) % 2**63
            if isinstance(state, Integral)
            else int(check_random_state(state).randint(2**31))
        )

    def _split(self, block: Block, seed: int) -> tuple[Block, Block]:
        check_number("validation_fraction", self.validation_fraction, 0.01, 0.99, "[]")
        if not isinstance(block, Block):
            raise DataError(
                f"stop={self.stop!r} holds rows out in memory, so it cannot take Dask arrays. Use lw.fit."
            )
        share = round(100 * self.validation_fraction)
        is_held = deal(spread_evenly([100 - share, share]), 0, len(block), seed) == 1
        if is_held.all() or not is_held.any():
            raise DataError(
                f"With {len(block)} sample(s), validation_fraction leaves one side empty. Use stop='optimum'."
            )
        return block.take(np.flatnonzero(~is_held)), block.take(np.flatnonzero(is_held))

    def _descent_problem(
        self, block: Block, earlier: DenseMoments | None, options: DescentOptions, seed: int
    ) -> DescentProblem:
        def solve(folds: list[DenseMoments]) -> tuple[DenseMoments, Factorisation, Any]:
            moments = earlier.settled().merge(folds[0]) if earlier else folds[0]
            ridge = standardised_ridge(moments, self.strength)
            return (
                moments,
                factorise(
                    moments if self.fit_intercept else moments.about_zero(),
                    1,
                    ridge,
                    residuals=True,
                ),
                ridge,
            )

        rows = as_rows(block)
        with naming_bad_cells(block):
            self._moments, fit, ridge = with_enough_precision(
                rows, solve, Pass.first(rows.shape, compiled=True)
            )
        rows = rows if isinstance(block, Block) else Spool(rows.blocks())
        seen = self._extremes if earlier else None
        self._extremes: Any = extremes_of(rows, options.scale, seen)
        scaling = Scaling.of(
            options.scale, self._moments, fit.kept, self.fit_intercept, self._extremes
        )
        return DescentProblem.of(
            rows,
            OptimalityGap.of(self._moments, fit, ridge, scaling, self._moments.rows),
            self._moments,
            options,
            seed,
        )

    def _wide_descent_problem(
        self, block: Block, options: DescentOptions, seed: int
    ) -> DescentProblem:
        from leastwise.solvers.iterative import RowSystem

        with naming_bad_cells(block):
            moments: Any = WideMoments.of(block, keep_sparse=True)
        system, rows, ridge = (
            RowSystem(block, self.fit_intercept),
            ArrayRows(block),
            standardised_ridge(moments, self.strength),
        )
        scaling = Scaling.of(
            options.scale,
            moments,
            system.varies,
            self.fit_intercept,
            extremes_of(rows, options.scale),
        )
        self._moments = None
        return DescentProblem.of(
            rows,
            OptimalityGap.of_rows(moments, *system.solve(0, ridge)[:2], ridge, scaling),
            moments,
            options,
            seed,
        )

    def _finish(self, descent_problem: DescentProblem, run: Run) -> Self:
        slopes, intercept = descent_problem.optimality_gap.scaling.to_coefficients(run.weights)
        self._adopt(Solution(slopes[:, None], np.array([intercept])), flat=True)
        done = len(self.history_)
        self.history_ += [
            record | {"epoch": done + record["epoch"]} for record in history_records(run)
        ]
        self.status_, self.n_iter_ = run.status, len(self.history_)
        return self


def _weighted_rows(block: Block) -> Block:
    """Without the rows of zero weight, which would only dilute their batches."""
    if block.weights is None or block.weights.all() or not block.weights.any():
        return block
    return block.take(np.flatnonzero(block.weights))
