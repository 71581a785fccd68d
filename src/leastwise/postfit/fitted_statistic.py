"""What a model's fitted values and predictions are of, if not of the target's mean."""

from leastwise.figures import LossRecord
from leastwise.results import Result
from leastwise.support.wording import percentile

TYPICAL = "typical value"


def fitted_statistic(loss: LossRecord | None) -> str:
    """Of the target on its fitted scale: "mean", "typical value", "90th percentile" and so on."""
    if loss is None:
        return "mean"
    return percentile(loss["quantile"]) if "quantile" in loss else TYPICAL


def measure_of(loss: LossRecord, name: str) -> str:
    """Such as "median of price" or "typical value of price", if price rises with the fit."""
    return f"{fitted_statistic(loss)} of {name}"


def predicted_statistic(result: Result) -> str | None:
    """Of the target in its own units. None for least squares.

    A quantile passes through a rising transform. A falling one turns Q into 1 − Q.
    """
    loss = result.summary.loss
    if loss is None:
        return None
    if "quantile" in loss and result.encoding.target.is_reversed:
        return percentile(1 - loss["quantile"])
    return fitted_statistic(loss)


def what_is_predicted(result: Result) -> str | None:
    """Such as "the 90th percentile of price". None for least squares."""
    statistic = predicted_statistic(result)
    return statistic and f"the {statistic} of {result.encoding.target.outcome_name}"


def reversal(result: Result) -> str | None:
    """A caution, if the quantile that is predicted is not the one that was fitted."""
    fitted = fitted_statistic(result.summary.loss)
    if predicted_statistic(result) in (None, fitted):
        return None
    target = result.encoding.target
    return f"this is {what_is_predicted(result)}, being the {fitted} of {target.spoken_name}"
