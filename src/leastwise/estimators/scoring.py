"""Scoring with whatever scikit-learn accepts as `scoring`."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import get_routing_for_object

from leastwise.core.arrays import Floats
from leastwise.core.blocks import Block
from leastwise.errors import OptionError
from leastwise.estimators.parameters import ParameterError

Scoring = str | Callable[..., float]


class Scorer:
    """A scikit-learn scorer, bound to some rows' targets and weights."""

    def __init__(self, scoring: Scoring, block: Block, *, flat: bool) -> None:
        """With `flat`, the scorer sees its one target as a vector."""
        if not (isinstance(scoring, str) or callable(scoring)):
            raise OptionError(f"scoring must be one name or one function, not {scoring!r}.")
        try:
            self._scorer = check_scoring(scoring=scoring)
        except ValueError as error:
            raise ParameterError(str(error)) from None
        self._flat = flat
        self._targets = block.targets[:, 0] if flat else block.targets
        is_weighted = block.weights is not None and _wants_weights(self._scorer)
        self._weighting = {"sample_weight": block.weights} if is_weighted else {}

    def of_model(self, model: BaseEstimator, X: Floats | sparse.csr_array) -> float:
        return self._scorer(model, X, self._targets, **self._weighting)

    def of_predictions(self, predictions: Floats) -> Floats:
        """A score for each alpha, from predictions that are rows × targets × alphas."""
        by_alpha = np.moveaxis(predictions, -1, 0)
        if self._flat:
            by_alpha = by_alpha[:, :, 0]
        return np.array([self.of_model(_Echo(), predicted) for predicted in by_alpha])


def _wants_weights(scorer: Scoring) -> bool:
    """Under metadata routing, a scorer gets the weights only if it asks for them."""
    if not get_config()["enable_metadata_routing"]:
        return True
    return bool(get_routing_for_object(scorer).consumes("score", ["sample_weight"]))


class _Echo(RegressorMixin, BaseEstimator):
    """Predicts its own input, which lets a scorer score predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions
