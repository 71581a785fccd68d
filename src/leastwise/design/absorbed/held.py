"""The factors that the effects absorb, but that the model has only in products.

No relation among the model's columns then shows that a new row has changed such a factor, as when
a country is given another status. So each level keeps what it adds to one number, the factor's
signature: a number's own value, or a category's code.
"""

from dataclasses import replace

import numpy as np

from leastwise.core.arrays import Floats
from leastwise.design.encoder import Encoding
from leastwise.design.terms import Factor, factors_of


def factors_by_name(encoding: Encoding) -> dict[str, Factor]:
    return {factor.name(): factor for factor in factors_of(encoding.terms)}


def alone(encoding: Encoding, factor: Factor) -> Encoding:
    return replace(encoding, terms=((factor,),), joint=None)


def signature_multiples(width: int) -> Floats:
    """Of a factor's columns. They differ, so that no two levels of a category come out alike."""
    return np.arange(1.0, width + 1)
