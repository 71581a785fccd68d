"""A fit's error on its training rows, under cross-validation, and on the rows held out."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from itertools import groupby

from leastwise.design.bases.passes import is_only_scaled, learned_bases
from leastwise.design.dataset import Dataset
from leastwise.design.folds.fold_models import FoldModel
from leastwise.errors import DataError
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.data.table import TableData
from leastwise.fitting.estimate import Estimate, FoldFit, Relearned
from leastwise.fitting.folds import Round
from leastwise.fitting.methods.protocol import Method
from leastwise.inference.prediction_error import PredictionError


def evaluate(
    method: Method, data: TrainingData, estimate: Estimate, cross_validates: bool
) -> dict[str, PredictionError]:
    """The errors under "train" and, where they apply, "cv", "validation" and "test"."""
    splitter = data.splitter
    training = list(range(splitter.training_folds))
    whole = FoldFit(estimate.coefficients, training)
    filled = [fold for fold, moments in enumerate(data.folds) if moments.rows]
    by_fold = method.score(data, dict.fromkeys(filled, whole))

    errors = {"train": pooled(by_fold[fold] for fold in training if fold in by_fold)}
    if estimate.design.absorbed:  # `within` scores its held-out rows
        return errors
    if cross_validates and (folds := cross_validate(method, data, estimate)):
        errors["cv"] = pooled(folds)
    for name, fold in (("validation", splitter.validation), ("test", splitter.test)):
        if fold in by_fold:
            errors[name] = by_fold[fold]
    if data.dataset:
        _check_held_out_rows(data.dataset, errors)
    return errors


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


def with_own_bases(method: Method, data: TrainingData, estimate: Estimate) -> Estimate:
    """With fold fits that learned their own bases, for every held-out figure to come from.

    A spline is ill determined wherever a fold has no rows between two of the whole's knots.
    Absorbed effects were learned from every fold, so with them no fold fit here is honest.
    """
    if estimate.design.absorbed:
        return replace(estimate, fold_fits={})
    encoding = estimate.design.encoding
    is_comparable = not encoding.target.is_learned or is_only_scaled(
        encoding.target, data.intercept
    )
    if not (is_comparable and learned_bases(encoding)):
        return estimate
    return replace(estimate, relearned=_relearn(method, data, estimate))


def _rounds(fits: dict[int, FoldFit]) -> list[Round]:
    """Folds whose fits have the same training rows were held out together."""
    by_training = groupby(fits, key=lambda fold: fits[fold].training)
    return [Round(training, list(held_out)) for training, held_out in by_training]


def must_relearn(dataset: Dataset, estimate: Estimate) -> bool:
    """Least squares predicts alike in any coordinates, so a fold's own would change nothing."""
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


def _check_held_out_rows(dataset: Dataset, errors: dict[str, PredictionError]) -> None:
    """Refuse validation or test rows that were asked for, but of which none is usable."""
    _, validation_share, test_share = dataset.splitter.shares
    asked = [
        ("validation", validation_share, dataset.options.validation),
        ("test", test_share, dataset.options.test),
    ]
    for name, share, table in asked:
        if name not in errors and (share or table is not None):
            fix = "Give it a larger share, or use cross-validation" if share else "Check that table"
            raise DataError(f"No usable row is left for {name}. {fix}.")
