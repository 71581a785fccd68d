"""How the `CV` classes take part in scikit-learn's metadata routing."""

from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from leastwise.errors import OptionError
from leastwise.estimators.arrays import as_data_errors
from leastwise.estimators.base import LinearModel


class CrossValidatedModel(LinearModel):
    """An estimator whose `fit` passes metadata on to its splitter, `cv`."""

    # It is the splitter that asks for the groups, as with scikit-learn's classes.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    cv: Any

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` asks for: for itself, for its splitter and for its scorer."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        if hasattr(self.cv, "split"):
            to_split = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=self.cv, method_mapping=to_split)
        if (scoring := getattr(self, "scoring", None)) is not None:
            to_score = MethodMapping().add(caller="fit", callee="score")
            router.add(scorer=check_scoring(scoring=scoring), method_mapping=to_score)
        return router

    def _routed_cv(
        self, X: object, y: object, sample_weight: object, groups: object, params: dict[str, object]
    ) -> object:
        """`cv`, or its splits if it asks for metadata other than `groups`."""
        name = type(self).__name__
        if not get_config()["enable_metadata_routing"]:
            if params:
                raise OptionError(
                    f"Passing extra keyword arguments to {name}.fit is only supported if "
                    f"enable_metadata_routing=True. Turn that on, or leave out {', '.join(params)}."
                )
            return self.cv

        routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
        for_scorer = routed.get("scorer", {}).get("score", {})
        if any(value is not sample_weight for value in for_scorer.values()):
            raise OptionError(
                f"{name} gives its scorer no metadata but fit's own sample_weight. "
                "Use GridSearchCV with Ridge."
            )
        for_splitter = routed.get("splitter", {}).get("split", {})
        if all(value is None for value in for_splitter.values()):
            return self.cv
        grouping = {} if groups is None else {"groups": groups}
        with as_data_errors():
            return _Listed(list(self.cv.split(X, y, **(grouping | for_splitter))))


class _Listed:
    """A splitter whose splits are already made, from whatever metadata it wanted."""

    def __init__(self, splits: list[tuple[ArrayLike, ArrayLike]]) -> None:
        self._splits = splits

    def split(
        self, X: object, y: object, groups: object = None
    ) -> list[tuple[ArrayLike, ArrayLike]]:
        return self._splits
