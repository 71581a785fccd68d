"""What a fit by another loss than the square models, and how well, in words."""

from leastwise.design.terms import Factor
from leastwise.figures import LOSS_NAMES, Metrics
from leastwise.postfit.fitted_statistic import measure_of, predicted_statistic
from leastwise.report.quantities import percent
from leastwise.results import Result, Summary
from leastwise.support.wording import figure, percentile

METHOD_NAMES = {
    "huber": "Huber regression",
    "mm": "MM regression",
    "quantile": "Quantile regression",
}
R_SQUARED_NAMES = {"robust": "robust R²", "quantile": "R¹"}
# Rows to a coefficient, so that half of them are twice what any fit passes through.
SPARE_FACTOR = 4
AT_THE_EDGE = "In these charts, a triangle stands for a row that lies further out than is shown."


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


def fits_most_rows_exactly(result: Result) -> bool:
    """Not if the fit is flat, nor if it has so many coefficients that any rows would lie on it."""
    summary = result.summary
    if not summary.loss or summary.loss.get("scale") != 0:
        return False
    has_rows_to_spare = summary.metrics["train"]["rows"] > SPARE_FACTOR * len(summary.coefficients)
    return has_rows_to_spare and summary.statistics.get("r_squared") == 1


def r_squared_name(result: Result) -> str:
    """Of the figure that the variables share out."""
    if result.design.absorbed:
        return "within R²"
    return R_SQUARED_NAMES.get(result.summary.statistics.get("r_squared_kind", ""), "R²")


def strength(result: Result, share: float) -> str:
    """How much better than a constant the model fits, as a sentence without its end."""
    loss = result.summary.loss
    assert loss
    subject = f"For {modelled_target(result)}, the model"
    target = result.encoding.target
    if "quantile" not in loss:
        about = " about zero" if fits_from_zero(result) else ""
        return (
            f"{subject} accounts for {percent(share)} of the variation in {target.name()}{about}, "
            "once far rows are down-weighted"
        )
    rival = "predicting zero" if fits_from_zero(result) else "a constant"
    return f"{subject} has {percent(share)} less pinball loss{_scale_of(target)} than {rival}"


def held_out_sentences(result: Result, metrics: Metrics, opening: str, digits: int) -> str:
    """The error by the fit's own loss. `opening` says which rows were held out."""
    loss = result.summary.loss
    assert loss
    target = result.encoding.target
    sentences = [f"It predicts {modelled_target(result)}."]
    if losses := _two_losses(metrics, digits):
        name = f"{LOSS_NAMES[loss['kind']]}{_scale_of(target)}"
        sentences.append(f"{opening} its mean {name} is {losses}.")
    if (share := metrics.get("share_below")) is not None:
        aim = f"{100 * loss['quantile']:.10g}%"
        has_ties = result.summary.statistics.get("f_value") is None
        ties = ", counting any that lie on it as half" if has_ties else ""
        sentences.append(f"Of those rows {share:.1%} fall below it{ties}, where {aim} should.")
    if (error := metrics.get("median_error")) is not None:
        units = f" in the units of {target.outcome_name}" if target.steps else ""
        baseline = figure(metrics.get("baseline_median_error"), digits)
        subject = "Its" if losses else f"{opening} its"
        rival = "" if losses else " for a constant"
        sentences.append(
            f"{subject} median error is {figure(error, digits)}{units}, against {baseline}{rival}."
        )
    return " ".join(sentences)


def _two_losses(metrics: Metrics, digits: int) -> str | None:
    """The model's and a constant's. None if the scale is zero, so that there are none."""
    ours = metrics.get("loss")
    constant = metrics.get("baseline_loss")
    if ours is None or constant is None:
        return None
    if ours < constant and figure(ours, digits) == figure(constant, digits):  # as with a wild row
        return f"{figure(ours, digits)}, which is {figure(constant - ours, 2)} below a constant's"
    return f"{figure(ours, digits)}, against {figure(constant, digits)} for a constant"


def loss_captions(result: Result) -> dict[str, str]:
    """By the name of each chart whose usual caption is about least squares."""
    loss = result.summary.loss
    if loss is None:
        return {}
    r_squared = r_squared_name(result)
    local = percentile(loss.get("quantile", 0.5))
    captions = {
        "shares": (
            f"A share is what a variable adds to {r_squared}, averaged over the orders in which "
            "variables can be added. A unique share is what is lost without the variable."
        ),
        "residuals": f"Orange is the local {local}. Where it leaves zero, a term may be missing.",
        "partial_residuals": (
            f"Grey is the fitted slope, and orange the local {local}. Where they part, the term is "
            "curved."
        ),
    }
    if "quantile" in loss:
        modelled_name = predicted_name(result, result.encoding.target.outcome_name)
        return captions | {
            "shares": (
                "R¹ is the part of a constant's pinball loss that the model removes. It is divided "
                "by each variable's part in the variation of the fitted values."
            ),
            "predicted": f"The line is the fitted {modelled_name}. {AT_THE_EDGE}",
        }
    return captions | {
        "predicted": f"Red rows have a weight under 0.5. {AT_THE_EDGE}",
        "qq": "Normal noise lies along the line. This fit allows for ends that peel away.",
        "weights": (
            "How much each row counts, beside one that is fitted exactly. Most weights are near 1, "
            "and normal noise alone puts about one row in a hundred below the dashed line."
        ),
    }


def _scale_of(target: Factor) -> str:
    return f" in {target.name()}" if target.is_transformed else ""
