"""How far any weights are from the exact optimum, from the moments alone: no epoch rereads the rows for it."""

from functools import cached_property
from typing import Any

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.core.double_double import rounded
from leastwise.core.factorisation import Factorisation
from leastwise.core.moments import DenseMoments
from leastwise.core.wide import WideMoments
from leastwise.descent.scaling import Scaling

# Excess below these shares of the target's variance, and of its mean square, is rounding.
VARIANCE_FLOOR, SQUARE_FLOOR = 1e-20, 1e-28


class OptimalityGap:
    """All errors are mean squares, and each is exactly quadratic in the gap between weights and optimum.

    `stretch` maps a gap to a vector whose squared length is the excess of the objective, doubled. A sum of
    squares cannot cancel, so no rounding can pass off distant weights as the optimum.
    """

    def __init__(
        self,
        scaling: Scaling,
        optimum: Floats,
        stretch: Any,
        decay: Floats,
        best_error: float,
        target: DenseMoments,
        degrees: float,
    ) -> None:
        self.scaling, self.optimum, self.stretch, self.decay, self.best_error = (
            scaling,
            optimum,
            stretch,
            decay,
            best_error,
        )
        variance, mean = float(target.deviations[0] ** 2), float(rounded(target.mean)[0])
        self.starting_error = variance + mean**2
        self.floor = VARIANCE_FLOOR * variance + SQUARE_FLOOR * self.starting_error
        self.noise = (
            best_error / degrees if degrees > 0 else 0.0
        )  # the excess at one standard error
        self.best_validation_error: float | None = None
        self._validation: Any = None
        self._is_penalised = bool(decay.any())

    @classmethod
    def of(
        cls,
        training: DenseMoments,
        fit: Factorisation,
        ridge: Floats,
        scaling: Scaling,
        observations: float,
    ) -> "OptimalityGap":
        from scipy.linalg import lapack

        weight, count, kept = training.total_weight, len(fit.kept), np.flatnonzero(fit.kept)
        slopes, intercept = fit.slopes[:, 0], float(fit.intercepts[0])
        stretch = np.zeros((count + 1, count + 1))
        stretch[:, 0] = _scaled_mean(training, scaling) * scaling.intercept
        if len(kept):
            upper = lapack.dtrtri(fit.root[np.ix_(kept, kept)])[0]
            stretch[np.ix_(kept + 1, kept + 1)] = (
                upper.T * scaling.factor[kept, None] / np.sqrt(weight)
            )
        error = (
            training.squared_error(slopes, intercept)
            if ridge.any()
            else max(0.0, float(fit.residual_sums[0]))
        )
        decay = np.append(0.0, ridge * scaling.factor**2 / weight)
        degrees = observations - len(kept) - scaling.intercept
        return cls(
            scaling,
            scaling.to_weights(slopes, intercept),
            stretch,
            decay,
            error / weight,
            training.select([count]),
            degrees,
        )

    @classmethod
    def of_rows(
        cls,
        training: WideMoments,
        slopes: Floats,
        intercept: float,
        ridge: Floats,
        scaling: Scaling,
    ) -> "OptimalityGap":
        """For data too wide for moments, where each measurement does cost a pass over the rows."""
        weight, decay = (
            training.total_weight,
            np.append(0.0, ridge * scaling.factor**2 / training.total_weight),
        )
        error, degrees = (
            training.squared_error(slopes, intercept) / weight,
            training.rows - np.count_nonzero(scaling.factor) - 1,
        )
        stretch, target = _RowStretch(training, scaling, decay), training.select([len(slopes)])
        return cls(
            scaling,
            scaling.to_weights(slopes, intercept),
            stretch,
            decay,
            error,
            target,
            int(degrees),
        )

    def validate_on(self, held: DenseMoments | WideMoments) -> None:
        slopes, intercept = self.scaling.to_coefficients(self.optimum)
        self.best_validation_error = held.squared_error(slopes, intercept) / held.total_weight
        if isinstance(held, WideMoments):
            self._validation = held
            return
        factor, mean = np.append(0.0, self.scaling.factor), _scaled_mean(held, self.scaling)
        residual = np.append(slopes, -1.0)
        curvature = (
            np.pad(rounded(held.cross)[:-1, :-1], (1, 0))
            * np.outer(factor, factor)
            / held.total_weight
        )
        tilt = np.append(0.0, rounded(held.cross @ residual)[:-1]) * factor / held.total_weight
        bias = float(rounded(held.mean @ residual + intercept))
        self._validation = np.column_stack([curvature, mean, 2 * (tilt + bias * mean)])

    def measure(self, weights: Floats) -> list[tuple[float, float, float | None]]:
        """For each row of weights: the excess over the optimum, the training error, and the validation error."""
        gaps = weights - self.optimum
        excess = np.square(gaps @ self.stretch).sum(axis=1)
        training = (
            excess - (gaps * (weights + self.optimum)) @ self.decay
            if self._is_penalised
            else excess
        )
        return [
            (above, abs(self.best_error + rise), held)
            for above, rise, held in zip(
                excess.tolist(), training.tolist(), self._validation_errors(gaps), strict=True
            )
        ]

    def _validation_errors(self, gaps: Floats) -> list[Any]:
        if self.best_validation_error is None:
            return [None] * len(gaps)
        if isinstance(held := self._validation, WideMoments):
            return [
                held.squared_error(*self.scaling.to_coefficients(self.optimum + gap))
                / held.total_weight
                for gap in gaps
            ]
        products = gaps @ self._validation
        spreads = (products[:, :-2] * gaps).sum(axis=1).tolist()
        pairs = zip(spreads, products[:, -2:].tolist(), strict=True)
        return [
            abs(self.best_validation_error + spread + shift * shift + tilt)
            for spread, (shift, tilt) in pairs
        ]

    def curvature_times(self, direction: Floats) -> Floats:
        return self.stretch @ (direction @ self.stretch)

    @cached_property
    def steepest(self) -> float:
        """The largest curvature, by power iteration, which approaches it from below."""
        direction, value = np.random.default_rng(0).normal(size=len(self.optimum)), 0.0
        for _ in range(200):
            direction = self.curvature_times(direction / (np.linalg.norm(direction) or 1.0))
            previous, value = value, float(np.linalg.norm(direction))
            if value - previous <= 1e-6 * value:
                break
        return value or 1.0


class _RowStretch:
    """`Yardstick.stretch` as an operator: a gap goes to the change in each row's fit, then in each penalty."""

    __array_ufunc__ = None  # makes `array @ stretch` defer to this class

    def __init__(self, moments: WideMoments, scaling: Scaling, decay: Floats) -> None:
        self.moments, self.factor, self.decay_roots = moments, scaling.factor, np.sqrt(decay)
        self.mean, self.roots = (
            _scaled_mean(moments, scaling),
            np.sqrt(moments.weights / moments.total_weight),
        )

    def __rmatmul__(self, gaps: Floats) -> Floats:
        changes = (
            self.moments.combine(slice(0, -1), (gaps[..., 1:] * self.factor).T) + gaps @ self.mean
        )
        return np.concatenate([changes.T * self.roots, gaps * self.decay_roots], axis=-1)

    def __matmul__(self, stretched: Floats) -> Floats:
        rows, penalties = stretched[: len(self.roots)], stretched[len(self.roots) :]
        changes = np.divide(rows, self.roots, out=np.zeros(len(rows)), where=self.roots > 0)
        slopes = self.moments.correlate(changes)[:-1] * self.factor / self.moments.total_weight
        return (
            np.append(0.0, slopes) + self.mean * (rows @ self.roots) + penalties * self.decay_roots
        )


def _scaled_mean(moments: DenseMoments | WideMoments, scaling: Scaling) -> Floats:
    centred = (moments.origin[:-1] - scaling.centre) + rounded(moments.offset)[:-1]
    return np.append(float(scaling.intercept), centred * scaling.factor)
