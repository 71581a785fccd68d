"""Which method the options ask for."""

from leastwise.fitting.methods.least_squares.method import LeastSquares
from leastwise.fitting.methods.protocol import Method
from leastwise.options import FitOptions


def choose_method(options: FitOptions) -> Method:
    if options.descends:
        # Imported here, since a small direct fit should not wait for it.
        from leastwise.fitting.methods.descent import GradientDescent

        return GradientDescent(options)
    return LeastSquares(options)
