"""The terms in format 2 of models and moments, as what they add to format 1.

A new field has a default, which is what a file of format 1 is read with.
"""

from typing import Literal

from msgspec import Struct

from leastwise.saving.schemas import encoding


class Standardisation(Struct, tag_field="kind", tag="standardisation"):
    mean: float
    deviation: float


class Polynomials(Struct, tag_field="kind", tag="polynomials"):
    centres: tuple[float, ...]
    couplings: tuple[float, ...]
    norms: tuple[float, ...]


class NaturalSpline(Struct, tag_field="kind", tag="natural_spline"):
    knots: tuple[float, ...]


Basis = Standardisation | Polynomials | NaturalSpline


class Step(encoding.Step, omit_defaults=True):
    function: Literal[  # type: ignore[assignment]
        "log",
        "log2",
        "log10",
        "sqrt",
        "boxcox",
        "power",
        "shift",
        "abs",
        "exp",
        "negate",
        "add",
        "subtract",
        "multiply",
        "divide",
        "raise",
        "equal",
        "unequal",
        "less",
        "at_most",
        "greater",
        "at_least",
        "in",
        "and",
        "or",
        "not",
        "scale",
        "poly",
        "raw_poly",
        "spline",
    ]
    operand: "Factor | str | tuple[float | str, ...] | None" = None
    reflected: bool = False
    basis: Basis | None = None


class Factor(encoding.Factor):
    steps: list[Step]  # type: ignore[assignment]


class Encoding(encoding.Encoding):
    target: Factor
    terms: list[list[Factor]]  # type: ignore[assignment]
