"""From the moments of a table's slots to a line through them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from leastwise.core.arrays import Floats, Mask
from leastwise.core.coefficients import Coefficients
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation, factorise, is_constant, standardised_ridge
from leastwise.core.moments import DenseMoments
from leastwise.core.penalty import Penalty
from leastwise.design.encoder import FittedEncoder
from leastwise.design.model_matrix import coded_columns
from leastwise.design.terms import term_name
from leastwise.errors import OptionError
from leastwise.options import ModelOptions, PenaltyOptions
from leastwise.solvers.paths import solve_at
from leastwise.support.arguments import check_number
from leastwise.tables.names import find_column


class Estimate(NamedTuple):
    coefficients: Coefficients
    matrix_columns: list[int]  # those with a coefficient
    moments: DenseMoments  # of those slots and the target
    kept: Mask  # those that are not redundant
    sizes: Floats  # of every slot
    strength: float
    factorisation: Factorisation | None = None  # from the direct solver
    shortfall: str | None = None  # from an iterative one


def check_penalty(options: PenaltyOptions) -> None:
    for name in ("strength", "l1_ratio", "penalty_factors"):
        if getattr(options, name) not in (None, ()) and not options.penalty:
            raise OptionError(f"{name} needs a penalty. Add --penalty ridge, lasso or elastic-net.")
    if options.l1_ratio is not None and options.penalty != "elastic-net":
        raise OptionError(f"l1_ratio goes with --penalty elastic-net, not {options.penalty}.")


def is_tuned(options: PenaltyOptions) -> bool:
    return bool(options.penalty) and (options.strength is None or isinstance(options.strength, str))


@dataclass(frozen=True)
class Problem:
    encoder: FittedEncoder
    intercept: bool
    options: ModelOptions

    @property
    def is_tuned(self) -> bool:
        return is_tuned(self.options)

    @property
    def l1_ratio(self) -> float:
        mixed = 0.5 if self.options.l1_ratio is None else self.options.l1_ratio
        return {"lasso": 1.0, "elastic-net": mixed}.get(self.options.penalty or "", 0.0)

    @property
    def baselines(self) -> dict[str, str]:
        return {} if self.options.penalty else self.encoder.baselines

    @cached_property
    def _coded(self) -> list[int]:
        return coded_columns(self.encoder.encoding, self.intercept, self.baselines)

    @cached_property
    def factors(self) -> Floats:
        """Each slot's multiple of the penalty."""
        given, encoding = self.options.penalty_factors, self.encoder.encoding
        factors, matrix_columns = (
            np.ones(encoding.width),
            dict(zip(map(term_name, encoding.terms), encoding.term_columns, strict=True)),
        )
        if isinstance(given, Mapping):
            pairs = list(given.items())
        else:
            pairs = [str(entry).rpartition("=")[::2] for entry in np.ravel(given)]
        for name, factor in pairs:
            with suppress(ValueError, TypeError):
                factor = float(factor)
            check_number("A penalty factor, given as TERM=X,", factor if name != "" else None, 0)
            factors[matrix_columns[find_column(str(name), list(matrix_columns), "The model")]] = (
                factor
            )
        return factors

    def penalised(self, training: Any) -> tuple[Any, Penalty, list[int], Floats]:
        """The moments of the slots that these rows fill, the penalty on them, the slots, and every slot's size."""
        sizes = self._sizes(training)
        matrix_columns = [matrix_column for matrix_column in self._coded if sizes[matrix_column]]
        penalty = Penalty(
            self.l1_ratio, True, self.intercept, self.options.positive, self.factors[matrix_columns]
        )
        return (
            training.select([*matrix_columns, training.width - 1]),
            penalty,
            matrix_columns,
            sizes,
        )

    def solve(self, training: Any, strength: float, residuals: bool = False) -> Estimate:
        moments, penalty, matrix_columns, sizes = self.penalised(training)
        if isinstance(moments, DenseMoments) and not (
            penalty.positive or (penalty.l1_ratio and strength)
        ):
            ridge = standardised_ridge(moments, strength) * penalty.factors
            fit = factorise(
                moments if self.intercept else moments.about_zero(), 1, ridge, residuals=residuals
            )
            coefficients = self.coefficients(
                matrix_columns, fit.slopes[:, 0], float(fit.intercepts[0]), sizes
            )
            return Estimate(coefficients, matrix_columns, moments, fit.kept, sizes, strength, fit)
        path = solve_at(moments, penalty, strength)
        kept = ~is_constant(moments if self.intercept else moments.about_zero())[:-1]
        coefficients = self.coefficients(
            matrix_columns, path.slopes[0], float(path.intercepts[0]), sizes
        )
        return Estimate(
            coefficients, matrix_columns, moments, kept, sizes, strength, shortfall=path.shortfall()
        )

    def as_seen_by(self, estimate: Estimate, held: DenseMoments) -> DenseMoments:
        """Held-out moments in the estimate's own columns. A new level counts as the mix of levels that trained."""
        columns = [*estimate.matrix_columns, held.width - 1]
        if not held.error[:-1][estimate.coefficients.unseen].any():
            return held.select(columns)
        mixing = np.eye(held.width)
        for owned in self._categorical_columns:
            if (sizes := estimate.sizes[owned]).any():
                mixing[owned, owned][sizes == 0] = sizes / sizes.sum()
        mixing, seen = mixing[:, columns], held.select(columns)
        offset = rounded(held.offset) @ mixing  # the origin of a sparse column is zero
        return replace(
            seen,
            offset=offset,
            cross=mixing.T @ rounded(held.cross) @ mixing,
            weight=held.total_weight,
        )

    @cached_property
    def _categorical_columns(self) -> list[slice]:
        return [
            slice(matrix_columns.start, matrix_columns.stop)
            for matrix_columns in self.encoder.encoding.term_columns
            if len(matrix_columns) > 1
        ]

    def _sizes(self, training: DenseMoments) -> Floats:
        """Each slot's sum of squares, which for a level is its weight. A numeric slot is never empty."""
        sizes = (training.sums_of_squares + training.total_weight * rounded(training.mean) ** 2)[
            :-1
        ]
        sizes[
            [
                matrix_columns.start
                for matrix_columns in self.encoder.encoding.term_columns
                if len(matrix_columns) == 1
            ]
        ] = 1.0
        return sizes

    def coefficients(
        self, matrix_columns: list[int], slopes: Floats, intercept: float, sizes: Floats
    ) -> Coefficients:
        return Coefficients(
            self.everywhere(matrix_columns, slopes[None], sizes)[0], intercept, sizes == 0
        )

    def everywhere(self, matrix_columns: list[int], slopes: Floats, sizes: Floats) -> Floats:
        """Rows of slopes over every slot. A level that did not train gets its term's mean effect, to be scored by."""
        everywhere = np.zeros((len(slopes), len(sizes)))
        everywhere[:, matrix_columns] = slopes
        for owned in self._categorical_columns:
            if (shares := sizes[owned]).any():
                everywhere[:, owned][:, shares == 0] = (
                    everywhere[:, owned] @ shares / shares.sum()
                )[:, None]
        return everywhere
