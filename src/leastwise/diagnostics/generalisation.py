"""Overfitting and underfitting: how does the error on held-out rows compare?"""

from collections.abc import Iterator

from leastwise.findings import Finding
from leastwise.inference.prediction_error import PredictionError
from leastwise.support.wording import figure

OVERFITTING_RATIO = 1.5  # of held-out RMSE to training RMSE
EXPLAINS_LITTLE = 0.1  # as training R²
ROUNDING = 1e-20  # of the squared error of the mean: an exact fit's errors have no meaningful ratio


def check_generalisation(
    errors: dict[str, PredictionError], coefficients: int, is_penalised: bool
) -> Iterator[Finding]:
    training = errors["train"]
    held_out = errors.get("validation") or errors.get("cv") or errors.get("test")
    if not held_out or coefficients < 2 or not held_out.baseline_error:
        return
    overfits = (
        f"The model overfits: its RMSE is {figure(training.rmse())} on the training rows but "
        f"{figure(held_out.rmse())} on held-out rows"
    )
    advice = "fewer features or more rows" if is_penalised else "--penalty ridge, or fewer features"
    if held_out.squared_error < held_out.baseline_error:
        is_exact = held_out.squared_error <= ROUNDING * held_out.baseline_error
        if held_out.rmse() > OVERFITTING_RATIO * training.rmse() and not is_exact:
            yield Finding("overfitting", f"{overfits}. Try {advice}.")
    elif (training.r_squared() or 0) > EXPLAINS_LITTLE:
        baseline = figure(held_out.baseline_rmse())
        message = f"{overfits}, no better than predicting the mean ({baseline}). Try {advice}."
        yield Finding("overfitting", message)
    else:
        message = (
            "The model underfits: on held-out rows it does no better than predicting the mean. "
            "Try other features, products or transforms."
        )
        yield Finding("underfitting", message)
