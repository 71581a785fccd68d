"""The table of errors: on the training rows, and on each set that was held out."""

from leastwise.figures import Metrics, defined
from leastwise.fitting.analysis import Analysis
from leastwise.inference.prediction_error import PredictionError


def metric_table(analysis: Analysis) -> dict[str, Metrics]:
    table = {}
    for name, error in analysis.prediction_errors.items():
        metrics = Metrics(
            rmse=defined(error.rmse()),
            r_squared=defined(error.r_squared()),
            baseline_rmse=defined(error.baseline_rmse()),
            rows=error.target.rows,
        )
        if name == "cv":
            metrics["folds"] = error.folds
        if error.by_loss:
            from leastwise.fitting.summary.by_loss import with_loss_metrics

            metrics = with_loss_metrics(metrics, error.pooled_loss)
        elif name == "train" and not analysis.data.intercept:
            _use_uncentred_r_squared(metrics, error)
        if analysis.measured:
            errors = analysis.measured.absolute_errors
            metrics["mae"] = defined(errors.mean(_folds_of(name, analysis), held_out=name == "cv"))
        if analysis.intervals and name != "train":
            metrics["coverage"] = analysis.intervals.coverage.get(name)
        table[name] = metrics
    if analysis.within:
        _use_within_r_squared(table["train"], analysis)
        table |= {name: scores.metrics for name, scores in analysis.within.scores.items()}
    return table


def _use_uncentred_r_squared(metrics: Metrics, error: PredictionError) -> None:
    """As in R and statsmodels, a fit through the origin is compared with predicting zero."""
    metrics["r_squared_kind"] = "uncentred"
    metrics["centred_r_squared"] = metrics["r_squared"]
    metrics["r_squared"] = defined(error.r_squared(centred=False))


def _use_within_r_squared(metrics: Metrics, analysis: Analysis) -> None:
    """The baseline is the effects alone, so the error of the plain mean is given beside it."""
    assert analysis.within
    metrics["r_squared_kind"] = "within"
    if from_rows := analysis.within.training:
        metrics["mean_rmse"] = from_rows.metrics["mean_rmse"]
        metrics["baseline_rmse"] = from_rows.metrics["baseline_rmse"]
        metrics["r_squared"] = from_rows.metrics["r_squared"]
    else:
        variance = analysis.overall_sum_of_squares / analysis.estimate.moments.total_weight
        metrics["mean_rmse"] = variance**0.5


def _folds_of(name: str, analysis: Analysis) -> list[int]:
    splitter = analysis.data.splitter
    return {
        "train": list(range(splitter.training_folds)),
        "cv": list(analysis.estimate.fold_fits),
        "validation": [splitter.validation],
        "test": [splitter.test],
    }[name]
