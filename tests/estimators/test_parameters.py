"""Bad parameters get the errors that scikit-learn's classes raise."""

import pickle
import re
from numbers import Integral

import numpy as np
import pytest
from oracle import simulated
from sklearn import linear_model

import leastwise as lw

NAMES = [
    "LinearRegression",
    "Ridge",
    "RidgeCV",
    "Lasso",
    "LassoCV",
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "QuantileRegressor",
]
X, Y = simulated(30, 3)


def words(error):
    """Without the choices, which scikit-learn prints in any order."""
    return re.sub(r"{.*?}", "{}", str(error))


def choices(error):
    """A later scikit-learn may drop one that we still take."""
    return {
        choice for listed in re.findall(r"{(.*?)}", str(error)) for choice in listed.split(", ")
    }


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("value", [-1, -0.5, 1.5, np.nan, np.inf, "other", None, object], ids=str)
def test_what_the_namesake_refuses_is_refused_in_its_words(name, value):
    for parameter in getattr(linear_model, name)().get_params().keys() - {"scoring"}:
        try:
            getattr(linear_model, name)(**{parameter: value})._validate_params()
        except ValueError as theirs:
            kind = type(theirs)
            expected = str(theirs)
        else:
            continue
        with pytest.raises(kind) as ours:
            getattr(lw, name)(**{parameter: value}).fit(X, Y)
        assert isinstance(ours.value, lw.OptionError)
        assert words(ours.value) == words(expected)
        assert choices(ours.value) >= choices(expected)


@pytest.mark.parametrize("name", NAMES)
def test_the_parameters_and_their_defaults_are_the_namesakes(name):
    ours = getattr(lw, name)().get_params()
    assert ours.keys() == getattr(lw, name)._parameter_constraints.keys()
    ours.pop("penalty_factors", None)
    assert ours == getattr(linear_model, name)().get_params()


@pytest.mark.parametrize("name", NAMES)
def test_every_attribute_and_method_of_the_namesake_is_there(name):
    ours = getattr(lw, name)().fit(X, Y)
    theirs = getattr(linear_model, name)().fit(X, Y)
    public = [attribute for attribute in dir(theirs) if not attribute.startswith("_")]
    assert not [attribute for attribute in public if not hasattr(ours, attribute)]
    for attribute in public:
        expected = getattr(theirs, attribute)
        if attribute.endswith("_") and expected is not None:
            # Whether a rank is Python's integer or NumPy's depends on SciPy's version.
            kind = Integral if isinstance(expected, Integral) else type(expected)
            assert isinstance(getattr(ours, attribute), kind), attribute


@pytest.mark.parametrize("kind", [lw.RidgeCV, lw.LassoCV])
@pytest.mark.parametrize("alpha", [-1, np.nan, np.inf, "1"])
def test_a_bad_alpha_is_named_by_its_place(kind, alpha):
    with pytest.raises(lw.OptionError, match=r"alphas\[1\]"):
        kind(alphas=[1.0, alpha]).fit(X, Y)


def test_the_error_survives_the_trip_from_a_worker():
    with pytest.raises(lw.OptionError) as raised:
        lw.Lasso(alpha=-1).fit(X, Y)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_a_subclass_may_take_fewer_parameters():
    class Fixed(lw.Ridge):
        def __init__(self, alpha=1.0):
            super().__init__(alpha=alpha, fit_intercept=False)

    assert Fixed().fit(X, Y).intercept_ == 0
