"""Which method the options ask for."""

from leastwise.fitting.methods.descent import GradientDescent
from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.methods.protocol import Method
from leastwise.options import FitOptions


def choose_method(options: FitOptions) -> Method:
    if options.descends:
        return GradientDescent(options)
    return LeastSquares(options)
