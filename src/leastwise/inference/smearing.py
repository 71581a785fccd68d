"""The mean of a transformed target, by smearing (Duan, 1983).

With g the inverse of the transform, the estimate at a fitted value f is the weighted mean of
g(f + e) over the training residuals e. A few values stand in for those residuals. If g is an
exponential, one value gives the same mean exactly. Otherwise they are the nodes of the residuals'
Gauss quadrature rule, which has the same first 2m − 1 moments with m nodes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from leastwise.core.arrays import Floats

MOST_NODES = 7  # enough for the inverse of any usual power, or a Box-Cox that is nearly a log
FEWEST_NODES = 4  # once rounded, they still match the variance and the skewness
ROWS_PER_NODE = 5  # with fewer, the nodes would be close to the residuals themselves
NODE_DIGITS = 3  # so that the node which an outlier draws to itself is not that row's residual
WEIGHT_DIGITS = 9  # for the weights, and a logarithm's one node, which no one row decides
EXHAUSTED = 1e-12  # of the residuals' spread: what is left beyond this is rounding


class Smearing(NamedTuple):
    """Values that stand in for the training residuals, with weights that add up to one."""

    nodes: Floats
    weights: Floats

    def means(self, fitted: Floats, restore: Callable[[Floats], Floats]) -> Floats:
        """The mean in original units at each fitted value. Infinite where there is none."""
        total = np.zeros(len(fitted))
        for node, weight in zip(self.nodes, self.weights, strict=True):
            restored = restore(fitted + node)
            total += np.where(np.isinf(restored), np.inf, weight * restored)
        # A weight below zero must not take the mean out of the target's range.
        return np.maximum(total, restore(fitted + self.nodes.min()))


class ResidualSummary(NamedTuple):
    """A few weighted values in place of some rows' residuals. Merging loses nothing more."""

    nodes: Floats
    weights: Floats  # they add up to the rows' own
    rate: float | None  # c, if the inverse of the transform grows as exp(c f)

    @classmethod
    def of(cls, residuals: Floats, weights: Floats, rate: float | None) -> "ResidualSummary":
        if len(residuals) <= 1:
            return cls(nodes=residuals, weights=weights, rate=rate)
        total = weights.sum()
        if rate is None:
            rule = _gauss_rule(residuals, weights / total, MOST_NODES)
        else:
            rule = _exponential_rule(residuals, weights / total, rate)
        return cls(nodes=rule.nodes, weights=total * rule.weights, rate=rate)

    def merge(self, other: "ResidualSummary") -> "ResidualSummary":
        nodes = np.concatenate([self.nodes, other.nodes])
        weights = np.concatenate([self.weights, other.weights])
        return ResidualSummary.of(nodes, weights, self.rate)

    def smearing(self, rows: int) -> Smearing:
        """The summary of so many rows, made coarse enough to be saved."""
        if self.rate is not None:
            return Smearing(nodes=_significant(self.nodes, WEIGHT_DIGITS), weights=np.ones(1))
        count = max(FEWEST_NODES, rows // ROWS_PER_NODE)
        rule = _gauss_rule(self.nodes, self.weights / self.weights.sum(), count)
        return _with_round_nodes(rule)


def _exponential_rule(values: Floats, shares: Floats, rate: float) -> Smearing:
    """The one value v for which exp(rate · v) is the mean of exp(rate · value)."""
    largest = values.max()  # taken out, so that nothing overflows
    factor = shares @ np.exp(rate * (values - largest))
    return Smearing(nodes=np.array([largest + np.log(factor) / rate]), weights=np.ones(1))


def _gauss_rule(values: Floats, shares: Floats, count: int) -> Smearing:
    """At most so many nodes, from the Jacobi matrix (Golub and Welsch, 1969).

    Lanczos's iteration builds that matrix. Its vectors are the values' orthogonal polynomials.
    """
    if len(values) <= count:
        return Smearing(nodes=values, weights=shares)
    centre = shares @ values
    spread = np.abs(values - centre).max() or 1.0
    scaled = (values - centre) / spread

    basis = np.zeros((count, len(values)))
    jacobi = np.zeros((count + 1, count))
    vector = np.sqrt(shares)
    for size in range(1, count + 1):
        basis[size - 1] = vector
        vector = scaled * vector
        jacobi[:size, size - 1] = basis[:size] @ vector
        vector -= jacobi[:size, size - 1] @ basis[:size]
        vector -= (basis[:size] @ vector) @ basis[:size]  # again, or an outlier's node repeats
        length = np.linalg.norm(vector)
        if length <= EXHAUSTED:
            break
        jacobi[size, size - 1] = length
        vector /= length
    nodes, eigenvectors = np.linalg.eigh(jacobi[:size, :size])
    return Smearing(nodes=centre + spread * nodes, weights=eigenvectors[0] ** 2)


def _with_round_nodes(rule: Smearing) -> Smearing:
    """The nodes rounded, and weighted afresh so that m of them keep the first m − 1 moments.

    A node's weight is the mean of its Lagrange polynomial. A tiny one may come out negative.
    """
    size = math.sqrt(rule.weights @ rule.nodes**2)
    if not 0 < size < math.inf:
        return Smearing(nodes=np.zeros(1), weights=np.ones(1))
    # A node near zero gets no more decimals than one of typical size.
    decimals = NODE_DIGITS - 1 - math.floor(math.log10(size))
    nodes = np.unique(_significant(np.round(rule.nodes, decimals), NODE_DIGITS))
    weights = np.empty(len(nodes))
    for at, node in enumerate(nodes):
        others = np.delete(nodes, at)
        lagrange = np.prod((rule.nodes[:, None] - others) / (node - others), axis=1)
        weights[at] = rule.weights @ lagrange
    return Smearing(nodes=nodes, weights=_significant(weights, WEIGHT_DIGITS))


def _significant(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values])
