"""The grid of alphas along a lasso or elastic-net path, and the classes' static `path` method."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from leastwise.core.arrays import Floats
from leastwise.core.column_moments import ColumnMoments
from leastwise.core.double_double import rounded
from leastwise.core.penalty import Penalty
from leastwise.errors import DataError, OptionError
from leastwise.estimators import parameters
from leastwise.estimators.base import LinearModel, warn_if_short
from leastwise.estimators.gram import check_gram
from leastwise.solvers.paths import solve_path, strongest
from leastwise.solvers.solution import Solution
from leastwise.support.arguments import check_number, check_whole

DEFAULT_ALPHAS = 100
MOST_ALPHAS = 100_000  # a path holds every slope at each of them
# Where no feature is correlated with the target, scikit-learn's grid holds only this.
SMALLEST_TOP_ALPHA = float(np.finfo(float).resolution)

# The alphas, the coefficients and the duality gaps; and then the sweeps, if they are asked for.
PathResult = tuple[Floats, Floats, Floats] | tuple[Floats, Floats, Floats, list[int]]


def alpha_grid(moments: ColumnMoments, penalty: Penalty, alphas: ArrayLike, eps: float) -> Floats:
    """The alphas, from strongest to weakest: those given, or so many over the ratio `eps`."""
    if not isinstance(alphas, Integral):
        return np.sort(parameters.checked_alphas(alphas))[::-1]
    check_whole("alphas", alphas, 1, MOST_ALPHAS)
    check_number("eps", eps, 0, 1, "(]")
    if not penalty.l1_ratio:
        raise OptionError(
            "Automatic alpha grid generation is not supported for l1_ratio=0. Please supply a grid "
            "by providing your estimator with the appropriate `alphas=` argument. Or use RidgeCV."
        )
    top = strongest(moments, penalty)
    if not top:
        return np.full(int(alphas), SMALLEST_TOP_ALPHA)
    return top * eps ** np.linspace(0, 1, int(alphas))


def gaps_in_own_units(solution: Solution, moments: ColumnMoments, penalty: Penalty) -> Floats:
    """The duality gaps in the objective's own units, as scikit-learn gives them."""
    features = len(solution.slopes)
    mean_squares = moments.deviations[features:] ** 2
    if not penalty.intercept:
        mean_squares += rounded(moments.mean)[features:] ** 2
    return solution.gaps * mean_squares


def elastic_net_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int = DEFAULT_ALPHAS,
    alphas: ArrayLike | None = None,
    precompute: ArrayLike = "auto",
    Xy: ArrayLike | None = None,
    copy_X: bool = True,
    coef_init: ArrayLike | None = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    max_iter: int = 1000,
    tol: float = 1e-4,
    random_state: int | np.random.RandomState | None = None,
    selection: str = "cyclic",
) -> PathResult:
    """The alphas, the coefficients at each (features × alphas), and their duality gaps.

    As in scikit-learn there is no intercept, so centre X and y first. `alphas` is a grid, or how
    many values to spread over the ratio `eps`. `Xy` and `coef_init` have no effect, nor have the
    solver's settings that `ElasticNet` lists.
    """
    path = _Path(
        l1_ratio=l1_ratio,
        eps=eps,
        alphas=n_alphas if alphas is None else alphas,
        precompute=precompute,
        copy_X=copy_X,
        verbose=verbose,
        positive=positive,
        max_iter=max_iter,
        tol=tol,
        random_state=random_state,
        selection=selection,
    )
    grid, coefficients, gaps, sweeps = path.follow(X, y)
    return (grid, coefficients, gaps, sweeps) if return_n_iter else (grid, coefficients, gaps)


def lasso_path(X: Any, y: Any, **settings: Any) -> PathResult:
    """`ElasticNet.path`, with `l1_ratio=1`."""
    return elastic_net_path(X, y, l1_ratio=1.0, **settings)


class _Path(LinearModel):
    """A path's settings, held as a class's parameters so that all input is checked alike."""

    _parameter_constraints = parameters.ELASTIC_NET_PATH

    l1_ratio: float
    eps: float
    alphas: ArrayLike
    precompute: ArrayLike
    max_iter: int

    def __init__(self, **settings: object) -> None:
        self._keep_parameters({**settings, "fit_intercept": False})

    def follow(self, X: Any, y: Any) -> tuple[Floats, Floats, Floats, list[int]]:
        parameters.check_parameters(self, "path")
        rows = self._training_rows(X, y, None)
        if rows.target_count > 1:
            raise DataError(
                f"path takes one target, not {rows.target_count}. Call it for each, or use "
                "scikit-learn's enet_path for the penalty that ties several targets together."
            )
        with rows.naming_bad_cells():
            moments = rows.with_moments(lambda moments: moments)
        check_gram(self.precompute, rows, moments, intercept=False)

        penalty = Penalty(
            l1_ratio=float(self.l1_ratio),
            standardised=False,
            intercept=False,
            positive=self.positive,
        )
        grid = alpha_grid(moments, penalty, self.alphas, self.eps)
        solution = solve_path(moments, penalty, grid, self.max_iter)
        warn_if_short([solution])
        coefficients = solution.slopes if rows.is_flat else solution.slopes[None]
        gaps = gaps_in_own_units(solution, moments, penalty)
        return grid, coefficients, gaps, solution.steps.tolist()
