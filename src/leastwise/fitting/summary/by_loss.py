"""The figures of a Huber, MM or quantile fit that take the place of those of least squares."""

from leastwise.figures import Metrics, Statistics, defined, judged_set
from leastwise.fitting.analysis import Analysis
from leastwise.fitting.estimate import Estimate, Explained
from leastwise.inference.estimating_equations import least_squares_bread
from leastwise.inference.hypotheses import Combinations, squared_distance
from leastwise.inference.loss_error import LossError, beats_constant


def with_loss_metrics(metrics: Metrics, error: LossError) -> Metrics:
    """An R² of squared errors would judge the fit by the rows that it is meant to resist."""
    metrics = metrics.copy()
    metrics["r_squared"] = None
    metrics["loss"] = defined(error.model.loss / error.loss_weight)
    metrics["baseline_loss"] = defined(error.constant.loss / error.loss_weight)
    if error.model.sizes and error.constant.sizes:
        metrics["median_error"] = defined(error.model.sizes.median())
        metrics["baseline_median_error"] = defined(error.constant.sizes.median())
    else:
        metrics["share_below"] = error.model.below / error.weight
        metrics["baseline_share_below"] = error.constant.below / error.weight
    return metrics


def whole_fit_by_loss(analysis: Analysis, explained: Explained) -> Statistics:
    """There is no likelihood and no sum of squares, so F is Wald's and there is no AIC."""
    statistics = Statistics(r_squared=defined(explained.r_squared), r_squared_kind=explained.kind)
    if not analysis.submodels.has_constant:
        statistics["is_from_zero"] = True
    return statistics | _held_out(analysis, explained) | _tested(analysis, explained)


def _held_out(analysis: Analysis, explained: Explained) -> Statistics:
    errors = analysis.prediction_errors
    name = judged_set(errors)
    if name is None:
        return Statistics()
    judged = errors[name]
    share_gained = defined(judged.pooled_loss.share_gained)
    if share_gained is None:  # the scale is zero, or the target does not vary
        return Statistics()
    has_slopes = bool(analysis.estimate.slopes.any())
    is_better = has_slopes and beats_constant(
        judged.by_loss, analysis.data.splitter.has_related_rows
    )
    statistics = Statistics(beats_constant=is_better)
    if explained.kind == "quantile":  # the robust R² is no share of a loss
        statistics["held_out_r_squared"] = share_gained
    return statistics


def _tested(analysis: Analysis, explained: Explained) -> Statistics:
    equations = analysis.std_errors.equations
    if equations is None:
        return Statistics()
    freedom = max(equations.degrees_of_freedom, 0)
    statistics = Statistics(degrees_of_freedom=freedom, f_value=None, f_p_value=None)
    every_term = analysis.submodels.without_any_term()
    if analysis.covariance and len(every_term):
        test = analysis.wald.test(every_term)
        statistics["f_value"] = test.f_value
        statistics["f_p_value"] = test.p_value
    if explained.kind == "robust" and explained.r_squared is not None and freedom:
        total_freedom = equations.observations - int(analysis.submodels.has_constant)
        statistics["adjusted_r_squared"] = 1 - (1 - explained.r_squared) * total_freedom / freedom
    return statistics


def unique_share_by_loss(
    estimate: Estimate, explained: Explained, hypothesis: Combinations
) -> float | None:
    """What the robust R² loses under the hypothesis, if each row keeps its weight."""
    if not (explained.has_unique_shares and explained.total):
        return None
    if not len(hypothesis):
        return 0.0
    moments = explained.moments
    factorisation = explained.factorisation
    bread = least_squares_bread(moments, factorisation, estimate.design.intercept, moments.rows)
    gain = squared_distance(hypothesis, factorisation.slopes[:, 0], bread)
    return None if gain is None else gain / explained.total
