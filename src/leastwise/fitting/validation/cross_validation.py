"""Each round's error, under a fit that learned nothing from the round's held-out rows."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import groupby

from leastwise.design.bases.passes import is_only_scaled, learned_bases
from leastwise.design.dataset import Dataset
from leastwise.design.folds.fold_models import FoldModel
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.data.table import TableData
from leastwise.fitting.estimate import Estimate, FoldFit, Relearned
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.validation.rounds import Round
from leastwise.inference.prediction_error import PredictionError


def cross_validate(method: Method, data: TrainingData, estimate: Estimate) -> list[PredictionError]:
    """Each round's error on its held-out rows, under the fit that was made without them."""
    rounds = _rounds(estimate.fold_fits)
    if relearned := estimate.relearned or _relearn(method, data, estimate):
        by_fold = relearned.errors
    else:
        by_fold = method.score(data, estimate.fold_fits)
    return [
        replace(pooled(by_fold[fold] for fold in one.held_out), folds=1)
        for one in rounds
        if one.held_out[0] in by_fold
    ]


def fit_with_rounds(method: Method, data: TrainingData) -> Estimate:
    """The method's estimate, with fold fits that learned their own bases.

    A spline is ill determined wherever a fold has no rows between two of the whole's knots.
    Absorbed effects were learned from every fold, so with them no fold fit here is honest.
    """
    estimate = method.fit(data)
    if estimate.design.absorbed:
        return replace(estimate, fold_fits={})
    encoding = estimate.design.encoding
    target = encoding.target
    is_comparable = not target.is_learned or is_only_scaled(target, data.intercept)
    if not (is_comparable and learned_bases(encoding)):
        return estimate
    return replace(estimate, relearned=_relearn(method, data, estimate))


def _rounds(fits: dict[int, FoldFit]) -> list[Round]:
    """Folds whose fits have the same training rows were held out together."""
    by_training = groupby(fits, key=lambda fold: fits[fold].training)
    return [Round(training, list(held_out)) for training, held_out in by_training]


def must_relearn(dataset: Dataset, estimate: Estimate) -> bool:
    """Whether each round must learn its own columns.

    Not if only their coordinates would differ, since plain least squares predicts alike in any.
    """
    is_plain = estimate.penalty is None and not dataset.options.positive
    return dataset.learns_numbers and not (is_plain and dataset.learns_only_coordinates)


def _relearn(method: Method, data: TrainingData, estimate: Estimate) -> Relearned | None:
    """Imputed values, lambdas and bases must not come from the rows that they are scored on."""
    if data.dataset is None or not must_relearn(data.dataset, estimate):
        return None
    rounds = _rounds(estimate.fold_fits)
    fold_sets = [one.training for one in rounds]
    # Only the direct solver can tell whether float64 has left the errors their digits.
    is_least_squares = not (estimate.loss or estimate.descent or estimate.instrumented)
    is_direct = is_least_squares and estimate.factorisation is not None
    by_round = TableData.relearned(
        data.dataset, fold_sets, data.encoder.encoding, tries_float64=is_direct
    )
    relearned = Relearned(errors={}, fits={}, moments={}, models=())
    models = []
    for (training, held_out), own in zip(rounds, by_round, strict=True):
        coefficients = method.refit(own, training)
        if coefficients is not None:
            fits = dict.fromkeys(held_out, FoldFit(coefficients, training))
            relearned.fits.update(fits)
            relearned.errors.update(method.score(own, fits))
            if not data.dataset.keeps_rows(own.encoder.encoding):  # each would hold every row
                relearned.moments.update({fold: own.folds[fold] for fold in held_out})
            models.append(FoldModel(held_out, own.encoder.encoding, coefficients))
    return relearned._replace(models=tuple(models))


def pooled(errors: Iterable[PredictionError]) -> PredictionError:
    """The error over all these sets of rows."""
    return reduce(PredictionError.merge, errors)
