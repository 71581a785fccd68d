"""The steps in the choice of standard errors that depend on the loss, for the squared one."""

from dataclasses import dataclass

from leastwise.fitting.estimate import Estimate
from leastwise.fitting.first_look import FirstLook
from leastwise.fitting.standard_errors.classical_doubts import understates_variance
from leastwise.fitting.standard_errors.records import StandardErrors
from leastwise.inference.estimating_equations import EstimatingEquations


@dataclass(frozen=True)
class LeastSquaresRules:
    """The other losses override each of these, in `LossRules`."""

    estimate: Estimate
    equations: EstimatingEquations
    first_look: FirstLook

    def look_in_time(self) -> FirstLook:
        """The sample in which to look for noise that lasts, or that the rows of a time share."""
        return self.first_look

    def kind_for_independent_rows(self) -> str:
        """What "auto" chooses where nothing ties the rows together, and the fit is not exact."""
        look = self.first_look
        is_uneven = look.heteroscedasticity or understates_variance(self.estimate, look.residuals)
        return "hc3" if is_uneven else "classical"

    def completed(self, chosen: StandardErrors, *, is_automatic: bool) -> StandardErrors:
        """With what errors of the chosen kind need of the loss."""
        return chosen
