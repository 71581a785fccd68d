"""Is it linear? Each candidate term is tried beside the model's own, and judged by leave-one-out error."""

from typing import NamedTuple

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats
from leastwise.inference.noise import ALARM_RATE

WORTHWHILE_GAIN = 0.02  # of RMSE


class Improvement(NamedTuple):
    candidate: int
    before: float  # leave-one-out RMSE
    after: float
    p_value: float


class Trial:
    """A least-squares fit to some rows, ready to have columns added."""

    def __init__(self, columns: Floats, residuals: Floats, weights: Floats) -> None:
        """`columns` span the model, and are near enough to orthonormal that their cross-products lose nothing."""
        self.roots = np.sqrt(weights / weights.mean())
        self.basis = _orthonormal(columns * self.roots[:, None], 1e-10)
        residuals = residuals * self.roots
        self.residuals = residuals - self.basis @ (residuals @ self.basis)
        self.leverages = np.einsum("ij,ij->i", self.basis, self.basis)
        self.degrees = len(residuals) - self.basis.shape[1]

    def best(self, singles: Floats, groups: list[Floats]) -> Improvement | None:
        """The best worthwhile candidate. They are numbered through the rows of `singles`, then through `groups`."""
        singles = singles * self.roots
        squares = np.einsum("ij,ij->i", singles, singles)
        remainders = squares - np.square(singles @ self.basis).sum(axis=1)
        gains = list(
            (singles @ self.residuals) ** 2
            / np.where(remainders > 1e-9 * squares, remainders, np.inf)
        )
        added = [self._new_directions(group * self.roots[:, None]) for group in groups]
        gains += [np.square(self.residuals @ directions).sum() for directions in added]
        sizes = np.array([1] * len(singles) + [max(1, directions.shape[1]) for directions in added])
        left, total = np.maximum(self.degrees - sizes, 1), self.residuals @ self.residuals
        f_values = (
            np.array(gains) / sizes / np.maximum((total - np.array(gains)) / left, 1e-18 * total)
        )
        p_values = np.where(
            self.degrees > sizes, special.fdtrc(sizes, left, f_values) * len(gains), 1.0
        )
        found = []
        for at in (
            at for at in np.lexsort((-np.array(gains), p_values))[:4] if p_values[at] < ALARM_RATE
        ):
            directions = (
                added[at - len(singles)]
                if at >= len(singles)
                else self._new_directions(singles[at][:, None])
            )
            found.append(Improvement(int(at), *self._errors(directions), float(p_values[at])))
        worthwhile = [one for one in found if one.after < (1 - WORTHWHILE_GAIN) * one.before]
        return min(worthwhile, key=lambda one: one.after, default=None)

    def _new_directions(self, columns: Floats) -> Floats:
        lengths = np.linalg.norm(columns, axis=0)
        columns = columns[:, lengths > 0] / lengths[lengths > 0]
        return _orthonormal(columns - self.basis @ (self.basis.T @ columns), 1e-9, scale=1.0)

    def _errors(self, directions: Floats) -> tuple[float, float]:
        residuals = self.residuals - directions @ (self.residuals @ directions)
        leverages = self.leverages + np.square(directions).sum(axis=1)
        scored = leverages < 1 - 1e-8
        before, after = (
            self.residuals[scored] / (1 - self.leverages[scored]),
            residuals[scored] / (1 - leverages[scored]),
        )
        return float(np.sqrt(np.mean(before**2))), float(np.sqrt(np.mean(after**2)))


def _orthonormal(columns: Floats, tolerance: float, scale: float | None = None) -> Floats:
    values, vectors = np.linalg.eigh(columns.T @ columns)
    real = values > tolerance * (scale or values.max(initial=0))
    return columns @ (vectors[:, real] / np.sqrt(values[real]))
