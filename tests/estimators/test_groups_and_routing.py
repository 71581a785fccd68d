"""`groups` are heeded or refused, and metadata is routed as with scikit-learn's classes."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    GroupShuffleSplit,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leastwise as lw

RANDOM = np.random.default_rng(1)
GROUPS = np.arange(60) % 10
X = RANDOM.normal(size=(60, 3)) + RANDOM.normal(size=(10, 3))[GROUPS]  # simulated
y = X @ [1, -1, 0] + RANDOM.normal(size=10)[GROUPS] + RANDOM.normal(size=60)
WEIGHTS = RANDOM.uniform(0.2, 3, 60)
ALPHAS = [0.01, 0.3, 10]

every_class = pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def make(library, name, **parameters):
    exact = {} if name == "RidgeCV" else {"tol": 1e-12}
    return getattr(library, name)(alphas=ALPHAS, **exact, **parameters)


def evidence(model):
    """The held-out scores on which alpha was chosen."""
    return model.best_score_ if hasattr(model, "best_score_") else model.mse_path_


class FirstGroupOut:
    def get_n_splits(self, X=None, y=None, groups=None):
        return 1

    def split(self, X, y=None, groups=None):
        yield np.flatnonzero(groups != 0), np.flatnonzero(groups == 0)


@every_class
@pytest.mark.parametrize(
    ("cv", "meaning"),
    [
        (3, GroupKFold(3)),
        (GroupKFold(4), GroupKFold(4)),
        (LeaveOneGroupOut(), LeaveOneGroupOut()),
        (GroupShuffleSplit(2, random_state=0), GroupShuffleSplit(2, random_state=0)),
        (list(GroupKFold(2).split(X, y, GROUPS)), GroupKFold(2)),
        (FirstGroupOut(), FirstGroupOut()),
    ],
)
def test_groups_stay_whole(name, cv, meaning):
    theirs = make(linear_model, name, cv=list(meaning.split(X, y, GROUPS))).fit(X, y)
    assert_allclose(evidence(make(lw, name, cv=cv).fit(X, y, groups=GROUPS)), evidence(theirs))


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV"])
def test_the_default_is_five_folds_of_whole_groups(name):
    sites = [f"site {group}" for group in GROUPS]
    theirs = make(linear_model, name, cv=list(GroupKFold(5).split(X, y, sites))).fit(X, y)
    assert_allclose(make(lw, name).fit(X, y, groups=sites).mse_path_, theirs.mse_path_)


@every_class
@pytest.mark.parametrize(
    "cv",
    [KFold(3), ShuffleSplit(random_state=0), TimeSeriesSplit(), LeaveOneOut(), [*KFold().split(X)]],
)
def test_splits_that_ignore_the_groups_are_refused(name, cv):
    with pytest.raises(lw.OptionError, match="ignores groups"):
        make(lw, name, cv=cv).fit(X, y, groups=GROUPS)


def test_leaving_out_one_row_refuses_groups():
    with pytest.raises(lw.OptionError, match="would ignore groups"):
        lw.RidgeCV().fit(X, y, groups=GROUPS)


@pytest.mark.framework("distributed")
@every_class
def test_dask_arrays_refuse_groups(name):
    import dask.array

    with pytest.raises(lw.OptionError, match="cannot follow groups"):
        make(lw, name, cv=3).fit(dask.array.from_array(X), y, groups=GROUPS)


@every_class
def test_bad_groups_and_unknown_keywords_are_refused(name):
    model = make(lw, name, cv=3)
    with pytest.raises(lw.DataError, match="groups has shape"):
        model.fit(X, y, groups=GROUPS[1:])
    with pytest.raises(lw.DataError, match="number of groups"):
        model.fit(X, y, groups=GROUPS % 2)
    with pytest.raises(lw.OptionError, match="leave out group"):
        model.fit(X, y, group=GROUPS)


def by_cross_validate(model, **params):
    return cross_validate(model, X, y, cv=GroupKFold(2), params=params)["test_score"]


def by_pipeline(model, **params):
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    return make_pipeline(scaler, model).fit(X, y, **params).predict(X)


def by_grid_search(model, **params):
    search = GridSearchCV(model, {"fit_intercept": [True, False]}, cv=GroupKFold(2))
    return search.fit(X, y, **params).cv_results_["mean_test_score"]


def weighted(model):
    return model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)


@pytest.mark.usefixtures("routing")
@every_class
@pytest.mark.parametrize("route", [by_cross_validate, by_pipeline, by_grid_search])
def test_groups_and_weights_are_routed(name, route):
    ours, theirs = (
        route(weighted(make(library, name, cv=GroupKFold(3))), groups=GROUPS, sample_weight=WEIGHTS)
        for library in (lw, linear_model)
    )
    assert_allclose(ours, theirs)


@pytest.mark.usefixtures("routing")
@every_class
def test_groups_for_an_outer_splitter_pass_the_estimator_by(name):
    ours = by_cross_validate(make(lw, name), groups=GROUPS)
    assert_allclose(ours, by_cross_validate(make(linear_model, name), groups=GROUPS))


@pytest.mark.usefixtures("routing")
@every_class
def test_a_splitter_may_ask_for_the_groups_by_another_name(name):
    cv = GroupKFold(3).set_split_request(groups="site")
    ours = make_pipeline(make(lw, name, cv=cv)).fit(X, y, site=GROUPS)
    theirs = make(linear_model, name, cv=GroupKFold(3)).fit(X, y, groups=GROUPS)
    assert_allclose(evidence(ours[-1]), evidence(theirs))


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("wants_weights", [True, False])
def test_a_scorer_gets_the_weights_only_if_it_asks(cv, wants_weights):
    scorer = get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=wants_weights)
    ours, theirs = (
        make(library, "RidgeCV", cv=cv, scoring=scorer).fit(X, y, sample_weight=WEIGHTS)
        for library in (lw, linear_model)
    )
    assert_allclose(ours.best_score_, theirs.best_score_)


@pytest.mark.usefixtures("routing")
def test_other_metadata_for_a_scorer_is_refused():
    scorer = get_scorer("r2").set_score_request(sample_weight="stakes")
    with pytest.raises(lw.OptionError, match="gives its scorer no metadata"):
        lw.RidgeCV(scoring=scorer).fit(X, y, stakes=WEIGHTS)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize(
    "estimator",
    [getattr(lw, name) for name in lw.__all__ if hasattr(getattr(lw, name), "get_params")],
)
def test_weights_reach_every_class_that_asks_for_them(estimator):
    with pytest.raises(UnsetMetadataPassedError):
        by_pipeline(estimator(), sample_weight=WEIGHTS)
    scaled = StandardScaler().fit_transform(X)
    expected = estimator().fit(scaled, y, sample_weight=WEIGHTS).predict(scaled)
    assert_allclose(by_pipeline(weighted(estimator()), sample_weight=WEIGHTS), expected)
