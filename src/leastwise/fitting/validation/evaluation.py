"""A fit's error on its training rows, under cross-validation, and on the rows held out."""

from typing import TYPE_CHECKING, NamedTuple

from leastwise.design.dataset import Dataset
from leastwise.errors import DataError
from leastwise.fitting.data.protocol import TrainingData, filled_folds
from leastwise.fitting.estimate import Estimate, FoldFit, blas_threads_for
from leastwise.fitting.methods.protocol import Method
from leastwise.fitting.validation.cross_validation import cross_validate, pooled
from leastwise.inference.prediction_error import PredictionError

if TYPE_CHECKING:
    from leastwise.fitting.within.evaluation import WithinEvaluation


class Evaluation(NamedTuple):
    errors: dict[str, PredictionError]  # under "train" and any of "cv", "validation" and "test"
    within: "WithinEvaluation | None" = None  # with absorbed effects, the held-out sets are here


def evaluate(
    method: Method, data: TrainingData, estimate: Estimate, *, cross_validates: bool
) -> Evaluation:
    """Absorbed effects must be learned again for each held-out set, which moments cannot do."""
    splitter = data.splitter
    training = list(range(splitter.training_folds))
    whole = FoldFit(estimate.coefficients, training)
    by_fold = method.score(data, dict.fromkeys(filled_folds(data), whole))

    errors = {"train": pooled(by_fold[fold] for fold in training if fold in by_fold)}
    if estimate.design.absorbed:
        from leastwise.fitting.within.evaluation import evaluate_within

        with blas_threads_for(estimate):
            return Evaluation(errors, evaluate_within(method, data, estimate, cross_validates))
    if cross_validates and (folds := cross_validate(method, data, estimate)):
        errors["cv"] = pooled(folds)
    for name, fold in (("validation", splitter.validation), ("test", splitter.test)):
        if fold in by_fold:
            errors[name] = by_fold[fold]
    if data.dataset:
        _check_held_out_rows(data.dataset, errors)
    return Evaluation(errors)


def _check_held_out_rows(dataset: Dataset, errors: dict[str, PredictionError]) -> None:
    """Refuse validation or test rows that were asked for, but of which none is usable."""
    shares = dataset.splitter.shares
    asked = [
        ("validation", shares.validation, dataset.options.validation),
        ("test", shares.test, dataset.options.test),
    ]
    for name, share, table in asked:
        if name not in errors and (share or table is not None):
            fix = "Give it a larger share, or use cross-validation" if share else "Check that table"
            raise DataError(f"No usable row is left for {name}. {fix}.")
