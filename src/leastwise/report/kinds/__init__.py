"""What is said differently of each kind of fit. Each kind overrides the words of least squares."""

from leastwise.report.kinds.least_squares import FitWording
from leastwise.results import Result


def wording_of(result: Result) -> FitWording:
    """That of the fit's own kind, which is imported only when it is needed."""
    design = result.design
    if loss := result.summary.loss:
        from leastwise.report.kinds.by_loss import LossWording

        return LossWording(result, loss)
    if design.endogenous:
        from leastwise.report.kinds.instrumented import (
            InstrumentedWithinWording,
            InstrumentedWording,
        )

        return InstrumentedWithinWording(result) if design.absorbed else InstrumentedWording(result)
    if design.absorbed:
        from leastwise.report.kinds.absorbed import WithinWording

        return WithinWording(result)
    return FitWording(result)
