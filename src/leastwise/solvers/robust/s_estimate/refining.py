"""Lowering the scale of many fits at once, as in fast-S (Salibian-Barrera and Yohai, 2006)."""

from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.solvers.robust.s_estimate.points import Points, room_left

SETTLED = 1e-8  # the relative fall in the scale, in one step
MOST_STEPS = 200
SAME_SCALE = 1e-7  # fits whose scales are relatively so near are taken to be one
ROUGH_TOLERANCE = 0.2  # of a step of the scale, which leaves it a few percent out
STRETCH = 3.0  # reweighting falls short, by about so much where the loss is flat


class Fits(NamedTuple):
    """Candidates, of which the first is the best."""

    coefficients: Floats  # a row for each
    scales: Floats

    @classmethod
    def ranked(cls, points: Points, coefficients: Floats, near: Floats | None = None) -> "Fits":
        """By their scales; and exact fits, whose scales tie, by how many rows they miss."""
        residuals = points.residuals(coefficients)
        scales = points.scales(residuals, near)
        order = np.lexsort([points.losses(residuals, scales[:, None]), scales])
        return cls(coefficients=coefficients[order], scales=scales[order])

    @classmethod
    def roughly_ranked(cls, points: Points, coefficients: Floats) -> "Fits":
        """With scales that are only good enough to reweight by."""
        scales = points.scales(points.residuals(coefficients), tolerance=ROUGH_TOLERANCE)
        order = np.argsort(scales, kind="stable")
        return cls(coefficients=coefficients[order], scales=scales[order])

    def best(self, count: int, apart: float = SAME_SCALE) -> "Fits":
        """So many at most, no two of which are the same."""
        is_new = np.diff(self.scales, prepend=0) > apart * self.scales
        chosen = np.flatnonzero(is_new)[:count]
        return Fits(coefficients=self.coefficients[chosen], scales=self.scales[chosen])


def reweighted(points: Points, fits: Fits, steps: int) -> Fits:
    """After so many steps of reweighted least squares, in which the scale only roughly follows."""
    coefficients, scales = fits
    residuals = points.residuals(coefficients)
    for _ in range(steps):
        weights = room_left(residuals, scales[:, None]) ** 2
        coefficients = coefficients + points.steps(weights, weights * residuals)
        residuals = points.residuals(coefficients)
        loss_ratios = points.losses(residuals, scales[:, None]) / points.loss_share
        scales = np.maximum(scales * np.sqrt(np.maximum(loss_ratios, 0.0)), points.least_scale)
    return Fits.ranked(points, coefficients, near=scales)


def settled(points: Points, fits: Fits, tolerance: float = SETTLED) -> Fits:
    """Each at the local minimum of the scale that it leads to."""
    coefficients = fits.coefficients.copy()
    scales = fits.scales.copy()
    moving = np.arange(len(scales))
    for _ in range(MOST_STEPS):
        before = scales[moving]
        coefficients[moving], residuals = _stepped(points, coefficients[moving], before)
        scales[moving] = points.scales(residuals, near=before)
        moving = moving[scales[moving] < before * (1 - tolerance)]
        if not len(moving):
            break
    return Fits.ranked(points, coefficients, near=scales)


def _stepped(points: Points, coefficients: Floats, scales: Floats) -> tuple[Floats, Floats]:
    """The fits and their residuals after the best of a few steps.

    Reweighting never raises the loss. Newton's method may, but near a minimum it is far quicker.
    """
    residuals = points.residuals(coefficients)
    room = room_left(residuals, scales[:, None])
    weights = room * room
    pulls = weights * residuals
    curvatures = 5 * weights - 4 * room  # the bisquare's second derivative
    both = points.steps(np.concatenate([weights, curvatures]), np.concatenate([pulls, pulls]))
    plain, newton = both.reshape(2, *coefficients.shape)
    tried = coefficients + np.array([plain, STRETCH * plain, newton / STRETCH, newton])
    residuals = points.residuals(tried)
    best = points.losses(residuals, scales[:, None]).argmin(axis=0)
    each = np.arange(len(best))
    return tried[best, each], residuals[best, each]
