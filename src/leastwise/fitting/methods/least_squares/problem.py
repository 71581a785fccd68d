"""A table's least-squares problem: from the moments of its model matrix to coefficients."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.column_moments import ColumnMoments, has_rows_in
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation, factorise, is_constant, standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.penalty import Penalty
from leastwise.design.encoder import FittedEncoder
from leastwise.design.model_matrix import coded_columns
from leastwise.design.terms import Factor, term_name
from leastwise.errors import OptionError
from leastwise.options import PenaltyOptions
from leastwise.solvers.choice import can_solve_directly
from leastwise.support.arguments import check_number
from leastwise.support.wording import quoted
from leastwise.tables.names import find_column

if TYPE_CHECKING:
    from leastwise.inference.instruments.regressions import InstrumentedFit

DEFAULT_L1_RATIO = 0.5  # of an elastic net


def check_penalty(options: PenaltyOptions) -> None:
    """Refuse settings of a penalty that is not there."""
    settings = {
        "strength": options.strength,
        "l1_ratio": options.l1_ratio,
        "penalty_factors": options.penalty_factors,
    }
    for name, value in settings.items():
        if value not in (None, ()) and not options.penalty:
            raise OptionError(f"{name} needs a penalty. Add --penalty ridge, lasso or elastic-net.")
    if options.l1_ratio is not None and options.penalty != "elastic-net":
        raise OptionError(f"l1_ratio goes with --penalty elastic-net, not {options.penalty}.")


def is_tuned(options: PenaltyOptions) -> bool:
    """Whether the penalty's strength is to be chosen from the data."""
    return bool(options.penalty) and options.strength in (None, "cv", "cv-1se")


class Restricted(NamedTuple):
    """The problem on just the columns of the model matrix that some training rows fill."""

    matrix_columns: list[int]
    moments: ColumnMoments  # of those columns, and the target
    penalty: Penalty
    sizes: Floats  # of every column: a level's weight, and one for a number


class Optimum(NamedTuple):
    """The solution for one set of training rows, at one strength."""

    coefficients: Coefficients
    matrix_columns: list[int]  # those that have a slope
    moments: ColumnMoments  # of those columns, and the target
    all_moments: ColumnMoments  # of every column
    kept: Mask  # the slopes that are not redundant
    sizes: Floats  # as in `Restricted`
    strength: float
    factorisation: Factorisation | None  # from the direct solver
    shortfall: str | None  # from an iterative one that did not converge
    instrumented: "InstrumentedFit | None" = None


@dataclass(frozen=True)
class LeastSquaresProblem:
    encoder: FittedEncoder
    intercept: bool
    options: PenaltyOptions
    absorbed: frozenset[frozenset[Factor]]  # lower terms that absorbed effects span

    @property
    def l1_ratio(self) -> float:
        if self.options.penalty == "elastic-net":
            return DEFAULT_L1_RATIO if self.options.l1_ratio is None else self.options.l1_ratio
        return 1.0 if self.options.penalty == "lasso" else 0.0

    @property
    def baselines(self) -> dict[str, str]:
        """Empty under a penalty, which would otherwise shrink every level towards the baseline."""
        return {} if self.options.penalty else self.encoder.baselines

    @cached_property
    def penalty_factors(self) -> Floats:
        """Each column's multiple of the penalty."""
        encoding = self.encoder.encoding
        by_term = dict(zip(map(term_name, encoding.terms), encoding.term_columns, strict=True))
        factors = np.ones(encoding.width)
        given: dict[str, float | str] = {}
        for name, factor in _named_factors(self.options.penalty_factors):
            with suppress(ValueError, TypeError):
                factor = float(factor)
            check_number("A penalty factor, given as TERM=X,", factor if name else None, 0)
            term = find_column(name, list(by_term), "The model")
            if given.setdefault(term, factor) != factor:
                raise OptionError(f"{quoted(term)} was given two penalty factors. Keep one.")
            factors[by_term[term]] = factor
        return factors

    def restrict(self, training: ColumnMoments) -> Restricted:
        sizes = self._sizes(training)
        columns = [column for column in self._coded_columns if sizes[column]]
        penalty = Penalty(
            l1_ratio=self.l1_ratio,
            standardised=True,
            intercept=self.intercept,
            positive=self.options.positive,
            factors=self.penalty_factors[columns],
        )
        moments = training.select([*columns, training.width - 1])
        return Restricted(matrix_columns=columns, moments=moments, penalty=penalty, sizes=sizes)

    def solve(self, training: ColumnMoments, strength: float, residuals: bool = False) -> Optimum:
        """`residuals` asks for an accurate residual sum too, which may take more precision."""
        restricted = self.restrict(training)
        moments = restricted.moments
        penalty = restricted.penalty
        has_lasso = bool(penalty.l1_ratio and strength)
        factorisation = None
        shortfall = None
        if can_solve_directly(moments, positive=penalty.positive, has_lasso=has_lasso):
            ridge = standardised_ridge(moments, strength) * penalty.factors
            centred = moments if self.intercept else moments.about_zero()
            factorisation = factorise(centred, 1, ridge, residuals=residuals)
            slopes = factorisation.slopes[:, 0]
            intercept = factorisation.intercepts[0]
            kept = factorisation.kept
        else:
            from leastwise.solvers.paths import solve_at

            solution = solve_at(moments, penalty, strength)
            slopes, intercept, _ = solution.coefficients()
            kept = ~is_constant(moments if self.intercept else moments.about_zero())[:-1]
            shortfall = solution.shortfall()
        columns = restricted.matrix_columns
        return Optimum(
            all_moments=training,
            coefficients=self.coefficients(columns, slopes, float(intercept), restricted.sizes),
            matrix_columns=columns,
            moments=moments,
            kept=kept,
            sizes=restricted.sizes,
            strength=strength,
            factorisation=factorisation,
            shortfall=shortfall,
        )

    def coefficients(
        self, matrix_columns: list[int], slopes: Floats, intercept: float, sizes: Floats
    ) -> Coefficients:
        """Slopes on these columns, as coefficients of the whole model matrix."""
        (everywhere,) = self.on_every_column(matrix_columns, slopes[None], sizes)
        return Coefficients(slopes=everywhere, intercept=intercept, unseen=sizes == 0)

    def on_every_column(self, matrix_columns: list[int], slopes: Floats, sizes: Floats) -> Floats:
        """Rows of slopes, widened. A level that did not train gets its term's mean effect."""
        everywhere = np.zeros((len(slopes), len(sizes)))
        everywhere[:, matrix_columns] = slopes
        for levels in self._level_columns:
            weights = sizes[levels]
            if weights.any():
                effects = everywhere[:, levels]
                effects[:, weights == 0] = (effects @ weights / weights.sum())[:, None]
        return everywhere

    def as_seen_by(self, optimum: Optimum, held_out: DenseMoments) -> DenseMoments:
        """Held-out moments in the optimum's columns. A new level is a mix of the known ones."""
        columns = [*optimum.matrix_columns, held_out.width - 1]
        seen = held_out.select(columns)
        if not has_rows_in(held_out, optimum.coefficients.unseen):
            return seen
        mixing = np.eye(held_out.width)
        for levels in self._level_columns:
            weights = optimum.sizes[levels]
            if weights.any():
                mixing[levels, levels][weights == 0] = weights / weights.sum()
        mixing = mixing[:, columns]
        return replace(
            seen,
            offset=rounded(held_out.offset) @ mixing,  # the origin of a level's column is zero
            products=mixing.T @ rounded(held_out.cross) @ mixing,
            weight=held_out.total_weight,
        )

    @cached_property
    def _coded_columns(self) -> list[int]:
        return coded_columns(self.encoder.encoding, self.intercept, self.baselines, self.absorbed)

    @cached_property
    def _level_columns(self) -> list[slice]:
        """The columns of each term that has a category."""
        encoding = self.encoder.encoding
        return [
            slice(columns.start, columns.stop)
            for term, columns in zip(encoding.terms, encoding.term_columns, strict=True)
            if not encoding.is_numeric(term)
        ]

    def _sizes(self, training: ColumnMoments) -> Floats:
        """A level's sum of squares, which is its weight. A numeric column is never empty."""
        squares = training.sums_of_squares + training.total_weight * rounded(training.mean) ** 2
        sizes = np.ones(training.width - 1)
        for levels in self._level_columns:
            sizes[levels] = squares[levels]
        return sizes


def _named_factors(given: Mapping[str, float] | Sequence[str]) -> list[tuple[str, float | str]]:
    """From a dictionary, or from texts such as "price=0"."""
    if isinstance(given, Mapping):
        return [(str(name), factor) for name, factor in given.items()]
    pieces = (str(entry).rpartition("=") for entry in np.ravel(given))
    return [(name, factor) for name, _, factor in pieces]
