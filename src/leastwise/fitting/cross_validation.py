"""A fit's error on its training rows, under cross-validation, and on the rows held out."""

from collections.abc import Iterable, Iterator
from functools import reduce

from leastwise.design.dataset import Dataset
from leastwise.errors import DataError
from leastwise.fitting.data.protocol import TrainingData
from leastwise.fitting.data.table import TableData
from leastwise.fitting.estimate import Estimate, FoldFit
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

    errors = {"train": _pooled(by_fold[fold] for fold in training if fold in by_fold)}
    if cross_validates and (folds := cross_validate(method, data, estimate)):
        errors["cv"] = _pooled(folds)
    for name, fold in (("validation", splitter.validation), ("test", splitter.test)):
        if fold in by_fold:
            errors[name] = by_fold[fold]
    if data.dataset:
        _check_held_out_rows(data.dataset, errors)
    return errors


def cross_validate(method: Method, data: TrainingData, estimate: Estimate) -> list[PredictionError]:
    """Each fold's error under the fit that was made without it."""
    if data.dataset and data.dataset.learns_numbers:
        return list(_relearn_and_score(method, data.dataset, estimate))
    return list(method.score(data, estimate.fold_fits).values())


def _relearn_and_score(
    method: Method, dataset: Dataset, estimate: Estimate
) -> Iterator[PredictionError]:
    """Imputed values and Box-Cox's lambda must not come from the rows that they are scored on."""
    for held_out, fit in estimate.fold_fits.items():
        relearned = TableData(dataset, learn_from=fit.training)
        coefficients = method.refit(relearned, fit.training)
        if coefficients is not None:
            yield method.score(relearned, {held_out: FoldFit(coefficients, fit.training)})[held_out]


def _pooled(errors: Iterable[PredictionError]) -> PredictionError:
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
