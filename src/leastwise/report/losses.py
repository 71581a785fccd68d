"""The names of what a fit models and of its R², which depend on its loss."""

from leastwise.design.terms import Factor
from leastwise.postfit.fitted_statistic import measure_of, predicted_statistic
from leastwise.results import Result, Summary

R_SQUARED_NAMES = {"robust": "robust R²", "quantile": "R¹"}


def rising_with_fit(target: Factor) -> str:
    """What the target is predicted as, unless a power or a sign may have turned its order round."""
    undone = target.steps[len(target.outcome.steps) :]
    is_turned = any(step.function == "power" for step in undone) or target.is_reversed
    return target.spoken_name if is_turned else target.outcome_name


def modelled(summary: Summary, name: str) -> str:
    """What a slope is a change in: "price" for least squares, or else "the median of price"."""
    return f"the {measure_of(summary.loss, name)}" if summary.loss else name


def modelled_target(result: Result) -> str:
    """Such as "the median of price", even for log(price): a quantile survives a transform."""
    return modelled(result.summary, rising_with_fit(result.encoding.target))


def predicted_name(result: Result, name: str) -> str:
    """What a prediction in the target's own units is of."""
    statistic = predicted_statistic(result)
    return f"{statistic} of {name}" if statistic else name


def fits_from_zero(result: Result) -> bool:
    """Whether the model has no constant, so that its R² is measured from zero."""
    statistics = result.summary.statistics
    return statistics.get("r_squared_kind") == "uncentred" or "is_from_zero" in statistics


def r_squared_name(result: Result) -> str:
    """Of the figure that the variables share out."""
    if result.design.absorbed:
        return "within R²"
    return R_SQUARED_NAMES.get(result.summary.statistics.get("r_squared_kind", ""), "R²")
