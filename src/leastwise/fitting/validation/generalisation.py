"""Training and held-out error side by side, on the scale that the model was fitted on."""

from collections.abc import Sequence

from leastwise.core.column_moments import ColumnMoments, target_alone
from leastwise.diagnostics.generalisation import Generalisation
from leastwise.figures import judged_set
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.estimate import Estimate, FoldFit
from leastwise.fitting.validation.cross_validation import pooled
from leastwise.inference.held_out_gain import Departures, beats_mean
from leastwise.inference.prediction_error import PredictionError, target_mean


def measure_generalisation(
    data: TrainingData, estimate: Estimate, errors: dict[str, PredictionError]
) -> Generalisation | None:
    """None if no rows were held out. `errors` are in the target's own units."""
    name = judged_set(errors)
    if name is None:
        return None
    splitter = data.splitter
    whole = FoldFit(estimate.coefficients, list(range(splitter.training_folds)))
    fits = {
        "cv": estimate.fold_fits,
        "validation": {splitter.validation: whole},
        "test": {splitter.test: whole},
    }[name]
    folds = data.folds
    if name == "cv" and (relearned := estimate.relearned) and relearned.moments:
        fits = relearned.fits
        folds = [relearned.moments.get(fold, moments) for fold, moments in enumerate(folds)]

    training = errors["train"]
    held_out = errors[name]
    if estimate.design.encoding.target.is_transformed:
        filled = [fold for fold in whole.training if data.folds[fold].rows]
        training = _fitted_error(data.folds, dict.fromkeys(filled, whole))
        held_out = _fitted_error(folds, fits)
    is_better = held_out.squared_error < held_out.baseline_error
    if is_better:  # but perhaps by chance
        is_better = beats_mean(_departures(data, folds, fits), splitter.has_related_rows)
    return Generalisation(
        training=training,
        held_out=held_out,
        beats_mean=is_better,
        in_time=splitter.time is not None,
    )


def _fitted_error(folds: Sequence[ColumnMoments], fits: dict[int, FoldFit]) -> PredictionError:
    """The error of each fit on the fold that it is listed under, with no transform undone."""
    targets = [target_alone(fold.coarse()) for fold in folds]
    errors = []
    for fold, fit in fits.items():
        coefficients = fit.coefficients
        squared_error = folds[fold].squared_error(coefficients.slopes, coefficients.intercept)
        error = PredictionError.of(
            target=targets[fold],
            squared_error=squared_error,
            training_mean=target_mean(targets[other] for other in fit.training),
            unseen_rows=0,
        )
        errors.append(error)
    return pooled(errors)


def _departures(
    data: TrainingData, folds: Sequence[ColumnMoments], fits: dict[int, FoldFit]
) -> list[Departures]:
    folds = [fold.coarse() for fold in folds]
    copies = data.dataset.copies if data.dataset else None
    distinct_share = 1 - copies.share if copies else 1.0  # a copy is no new evidence
    departures = []
    for fold, fit in fits.items():
        training_mean = target_mean(folds[other] for other in fit.training)
        sums = Departures.of(folds[fold], fit.coefficients, training_mean)
        departures.append(sums._replace(rows=max(1, round(sums.rows * distinct_share))))
    return departures
