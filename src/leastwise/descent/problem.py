"""Setting up a descent, and running a single fit."""

from dataclasses import dataclass

from leastwise.core.rows import ArrayRows
from leastwise.core.spool import Spool
from leastwise.descent.backends import Iterates, Objective, backend_maker
from leastwise.descent.batches import Batches, RowOrder, ignore_progress
from leastwise.descent.exact import ExactSolution
from leastwise.descent.failures import divergence_error
from leastwise.descent.loop import descend
from leastwise.descent.optimality_gap import OptimalityGap
from leastwise.descent.scaling import Extremes, Scaling, extremes_for
from leastwise.descent.schedule import choose_chunk_schedule, choose_schedule
from leastwise.descent.stopping import StopRule
from leastwise.descent.trajectory import Trajectory
from leastwise.figures import DescentRecord
from leastwise.options import DescentOptions, TrainingOptions
from leastwise.support.progress import Progress

FIT_ROW_BUDGET = 5e8  # the rows that a fit may visit, unless the user sets the epochs


@dataclass(slots=True)
class StreamState:
    """What a descent carries from one chunk of a stream to the next."""

    iterates: Iterates
    order: RowOrder
    damping: float = 1.0  # of a rate left on auto


@dataclass(frozen=True)
class DescentProblem:
    """Everything that the runs on one data set share."""

    batches: Batches
    optimality_gap: OptimalityGap
    extremes: Extremes | None  # of the features, if the scaling goes by their range
    options: TrainingOptions
    seed: int

    @classmethod
    def of(
        cls,
        rows: ArrayRows | Spool,
        exact: ExactSolution,
        options: TrainingOptions,
        seed: int,
        earlier_extremes: Extremes | None = None,
    ) -> "DescentProblem":
        """Set up a descent through these rows, towards this solution.

        In a stream, the solution and `earlier_extremes` also cover the rows that came before.
        """
        moments = exact.moments
        extremes = extremes_for(options.scale, rows, earlier_extremes)
        scaling = Scaling.of(
            options.scale, moments, extremes, kept=exact.kept, has_intercept=exact.has_intercept
        )
        optimality_gap = exact.optimality_gap(scaling)
        objective = Objective(
            scaling=scaling,
            decay=optimality_gap.decay,
            mean_weight=moments.total_weight / moments.rows,
        )
        make_backend = backend_maker(options.backend, options.device)
        return cls(
            batches=Batches.of(rows, objective, make_backend),
            optimality_gap=optimality_gap,
            extremes=extremes,
            options=options,
            seed=seed,
        )

    @property
    def scaling(self) -> Scaling:
        return self.optimality_gap.scaling

    def row_order(self) -> RowOrder:
        """A new source of row orders. Every one gives the same sequence."""
        return RowOrder(None if self.options.no_shuffle else self.seed)

    def is_at_optimum(self, run: Trajectory) -> bool:
        """Whether the run's weights are within a tenth of a standard error of the optimum."""
        return run.excess <= self.optimality_gap.negligible_excess

    def fit(self, options: DescentOptions, *, quiet: bool) -> tuple[Trajectory, StopRule]:
        """Descend from zero weights. Raises DivergenceError if they blow up."""
        gap = self.optimality_gap
        schedule = choose_schedule(options, self.batches, gap)
        rule = StopRule.of(
            options,
            default_kind="optimum",
            rate_is_fixed=options.learning_rate != "auto",
            rows=self.batches.count,
            row_budget=FIT_ROW_BUDGET,
        )
        with Progress("Descending", rule.epochs, "epochs", quiet=quiet) as progress:
            (run,) = descend(self.batches, gap, schedule, rule, self.row_order(), progress.advance)
        self._refuse_divergence(run, options)
        return run, rule

    def fit_chunk(self, options: DescentOptions, stream: StreamState) -> Trajectory:
        """Continue a stream for one epoch, and update its state. Raises DivergenceError too."""
        gap = self.optimality_gap
        schedule = choose_chunk_schedule(options, self.batches, gap, stream.damping)
        rule = StopRule("partial", epochs=1)
        (run,) = descend(
            self.batches, gap, schedule, rule, stream.order, ignore_progress, start=stream.iterates
        )
        self._refuse_divergence(run, options)
        stream.damping = schedule.damping
        return run

    def record(self, run: Trajectory, rule: StopRule) -> DescentRecord:
        """How a run went, for the summary."""
        gap = self.optimality_gap
        settings = run.final_settings
        assert settings is not None
        record = DescentRecord(
            status=run.status,
            epochs=len(run.history),
            stop=rule.kind,
            batch_size=settings.batch_size,
            learning_rate=settings.rate,
            momentum=settings.momentum,
            adapted=run.adapted,
            scale=self.options.scale,
            backend=self.options.backend,
            distance=run.kept_epoch.distance,
            direct_train_rmse=gap.best_error**0.5,
            history=run.history_records(),
        )
        if gap.best_validation_error is not None:
            record["direct_validation_rmse"] = gap.best_validation_error**0.5
        return record

    def _refuse_divergence(self, run: Trajectory, options: DescentOptions) -> None:
        if run.status == "diverged":
            raise divergence_error(
                run,
                self.batches,
                self.optimality_gap,
                rate_was_auto=options.learning_rate == "auto",
            )
