"""A sum of multiples of the columns of `scale`, `poly` or `spline`, as one function in SQL."""

from collections.abc import Sequence

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.bases.columns import Basis, NaturalSpline, Polynomials, Standardisation
from leastwise.export.sql.dialects import first_that_applies, number


def combination(basis: Basis, multiples: Sequence[float], value: str) -> str:
    """The basis's columns at this value, each times its multiple, and added up."""
    match basis:
        case Standardisation():
            standardised = f"({value} - {number(basis.mean)}) / {number(basis.deviation)}"
            return f"({standardised} * {number(multiples[0])})"
        case Polynomials():
            nodes = _nodes(basis)
            return _nested(np.array(multiples) @ _in_newton_form(basis, nodes), nodes, value)
        case NaturalSpline():
            return _piecewise(basis, np.array(multiples), value)


def _nested(coefficients: Floats, nodes: Floats, value: str) -> str:
    """c₀ + (x − z₀)(c₁ + (x − z₁)(c₂ + …)), written from the inside out."""
    text = number(coefficients[-1])
    for coefficient, node in zip(coefficients[-2::-1], nodes[::-1], strict=True):
        text = f"({text} * ({value} - {number(node)}) + {number(coefficient)})"
    return text


def _nodes(basis: Polynomials) -> Floats:
    """The roots of the last polynomial, each as far as can be from those before it.

    In that order, Leja's, Newton's form loses few digits at any degree, where plain powers would
    lose most. The recurrence itself would double in length at each step.
    """
    couplings = np.sqrt(np.abs(np.multiply(basis.couplings[1:], basis.norms[1:-1])))
    remaining = np.linalg.eigvalsh(np.diag(basis.centres) + np.diag(couplings, -1)).tolist()
    spread = np.ptp(remaining) or 1.0
    nodes = [remaining.pop()]
    while remaining:
        distances = np.abs(np.subtract.outer(remaining, nodes) / spread).prod(axis=1)
        nodes.append(remaining.pop(int(distances.argmax())))
    return np.array(nodes)


def _in_newton_form(basis: Polynomials, nodes: Floats) -> Floats:
    """A row for each polynomial: its multiples of 1, x − z₀, (x − z₀)(x − z₁) and so on."""
    previous = np.zeros(len(nodes) + 1)
    current = np.append(1 / basis.norms[0], previous[1:])
    rows = []
    for centre, coupling, norm in zip(basis.centres, basis.couplings, basis.norms[1:], strict=True):
        times_offset = np.roll(current, 1) + current * np.append(nodes - centre, 0)
        following = (times_offset - coupling * previous) / norm
        rows.append(following)
        previous = current
        current = following
    return np.array(rows)


def _piecewise(spline: NaturalSpline, multiples: Floats, value: str) -> str:
    """A cubic between each two knots, and a line beyond the outer ones."""
    cubics = multiples @ spline.cubics
    pieces = []
    for at, (cubic, origin) in enumerate(zip(cubics, spline.origins, strict=True)):
        degree = 1 if at in (0, len(cubics) - 1) else 3
        pieces.append(_nested(cubic[: degree + 1], np.full(degree, origin), value))
    tests = [f"{value} < {number(knot)}" for knot in spline.breaks]
    return first_that_applies(list(zip(tests, pieces[:-1], strict=True)), otherwise=pieces[-1])
