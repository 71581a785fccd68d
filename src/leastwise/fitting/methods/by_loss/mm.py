"""MM regression, which withstands outliers in the features as well as in the target."""

from leastwise.core.losses import BISQUARE_TUNING, Bisquare
from leastwise.fitting.methods.by_loss.method import Task
from leastwise.fitting.methods.by_loss.robust import RobustRegression
from leastwise.solvers.robust.basis import Basis
from leastwise.solvers.robust.mm import solve_mm
from leastwise.solvers.solution import Solution


class MMRegression(RobustRegression):
    """Implements `Method`, as R's `MASS::rlm(method = "MM")` does."""

    kind = "mm"
    tuning = BISQUARE_TUNING

    def minimise(self, task: Task, start: Solution | None) -> Solution:
        """Each fold searches afresh: `start` has seen its held-out rows."""
        return solve_mm(
            task.rows,
            Basis.of(task.moments, task.factorisation, intercept=task.intercept),
            Bisquare(self.tuning),
            by_frequency=task.by_frequency,
            seed=self.options.seed,
        )
