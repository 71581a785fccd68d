"""One coefficient's estimates in many groups, each judged by its own noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from leastwise.core.arrays import Floats

# A slope's robust variance rests on the rows with far values. For a normal column, Bell and
# McCaffrey's degrees of freedom are a third of the residuals'.
ROBUST_FREEDOM_SHARE = 1 / 3
# A group's own error sets its weight only when it is over 1 + this / freedom times the usual, which
# chance seldom makes it. Otherwise those whose errors happen to be small would count for too much.
STRAYING = 20


@dataclass(frozen=True, kw_only=True)
class GroupEstimates:
    """Independent estimates. Each, less its true value and over its error, is taken to follow t."""

    values: Floats
    errors: Floats  # all above zero
    freedom: Floats
    noise: Floats  # about each variance, but all but independent of the errors, to weigh them by
    are_robust: bool = False

    @classmethod
    def classical(
        cls, *, values: Floats, errors: Floats, freedom: Floats, residual_errors: Floats
    ) -> "GroupEstimates":
        """A group's `noise` is the variance that it would have with the usual residual variance."""
        chi_squared_medians = (1 - 2 / (9 * freedom)) ** 3  # Wilson and Hilferty's
        usual = np.median(residual_errors / np.sqrt(chi_squared_medians))
        unusual = 1 + STRAYING / freedom
        noise = (errors * np.maximum(usual / residual_errors, 1 / unusual)) ** 2
        return cls(values=values, errors=errors, freedom=freedom, noise=noise)

    def __len__(self) -> int:
        return len(self.values)

    def made_robust(self, robust_errors: Floats) -> "GroupEstimates":
        """These classical estimates, with HC3's errors, which allow for uneven noise in a group.

        A small group's robust error is often far too small, and among many groups some will be.
        So it is never let fall below the classical one, and it has fewer degrees of freedom.
        """
        return replace(
            self,
            errors=np.maximum(self.errors, robust_errors),
            freedom=np.ceil(self.freedom * ROBUST_FREEDOM_SHARE),
            are_robust=True,
        )


def squared_normal_scores(t_values: Floats, freedom: Floats) -> Floats:
    """z², where a normal z has the same tail as t, much faster than by t's distribution function.

    One and two degrees of freedom have closed forms.
    """
    squares = _hill_series(t_values, freedom)
    has_one = freedom == 1
    squares[has_one] = special.ndtri(np.arctan2(1, np.abs(t_values[has_one])) / np.pi) ** 2
    has_two = freedom == 2
    sizes = np.abs(t_values[has_two])
    roots = np.sqrt(2 + sizes**2)
    squares[has_two] = special.ndtri(1 / (roots * (roots + sizes))) ** 2
    return squares


def _hill_series(t_values: Floats, freedom: Floats) -> Floats:
    """z² by Hill (1970, Algorithm 395). From three degrees of freedom, z is good to 1%."""
    shifted = freedom - 0.5
    scale = 48 * shifted**2
    first = shifted * np.log1p(t_values**2 / freedom)
    cubic = ((0.4 * first + 3.3) * first + 24) * first + 85.5
    correction = first + 3 - cubic / (0.8 * first**2 + 100 + scale)
    return first * (1 + correction / scale) ** 2
