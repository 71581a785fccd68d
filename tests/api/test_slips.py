"""Slips in options and paths are refused by name, and never decide anything in silence."""

import numpy as np
import pandas as pd
import pytest
from oracle import A, G, table

import leastwise as lw


@pytest.fixture
def file(write):
    return write(pd.DataFrame(table(g=G)).to_csv(index=False))


@pytest.mark.parametrize(
    ("flag", "first", "second"),
    [("--group", "a", "b"), ("--weights", "a", "b"), ("--target", "y", "a"), ("--seed", 0, 1)],
)
def test_a_repeated_option_is_refused(run, file, flag, first, second):
    status, _, errors = run("fit", file, "--target", "y", flag, first, f"{flag}={second}")
    assert status == lw.OptionError.exit_status
    assert f'{flag} takes one value, but was given "{first}" and "{second}"' in errors


def test_a_repeated_option_of_export_is_refused(run):
    _, _, errors = run("export", "model.json", "--to", "sql", "--to", "onnx")
    assert "--to takes one value" in errors


def test_an_option_may_be_repeated_with_an_equal_value(run, file):
    status, _, _ = run("fit", file, "y ~ a", "--confidence", "0.9", "--confidence", ".90")
    assert status == 0


def test_a_term_has_one_penalty_factor_and_a_category_one_baseline():
    with pytest.raises(lw.OptionError, match='"a" was given two penalty factors'):
        lw.fit(table(), "y ~ a", penalty="ridge", penalty_factors=["a=0", "A=2"])
    with pytest.raises(lw.OptionError, match='"g" already has another baseline'):
        lw.fit(table(g=G), "y ~ C(g, base=p) + C(g, base=q):a")


@pytest.mark.parametrize("value", ["no", "False", "", 2, 0.5, [False], np.array([True, False])])
def test_a_switch_takes_only_a_truth_value(value):
    with pytest.raises(lw.OptionError, match="no_intercept must be True or False"):
        lw.fit(table(), "y ~ a", no_intercept=value)


@pytest.mark.parametrize("value", [True, False, 0, 1, np.True_, np.False_])
def test_a_switch_may_be_a_number_or_from_numpy(value):
    formula = lw.fit(table(), "y ~ a", no_intercept=value).to_dict()["formula"]
    assert formula == ("y ~ a - 1" if value else "y ~ a")


@pytest.mark.parametrize("scalar", [np.float64, np.float32])
def test_numpy_scalars_are_numbers(scalar):
    def fitted(number):
        settings = {"strength": number(0.25), "l1_ratio": number(0.5)}
        return lw.fit(table(), "y ~ a + b", penalty="elastic-net", **settings).to_dict()

    assert fitted(scalar) == fitted(float)


@pytest.mark.parametrize("term", ["log(`a+ -b` + 1)", "log(`a+ -b` - 0.5)"])
def test_a_shift_leaves_the_columns_name_alone(term):
    model = lw.fit(table(**{"a+ -b": A}), f"y ~ {term}")
    assert model.to_dict()["formula"] == f"y ~ {term}"


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda model, path: model.export("sql", path),
        lambda model, path: model.predict(table(), output=path),
        lambda model, path: model.report(path),
    ],
)
def test_a_loaded_model_never_destroys_its_file(tmp_path, overwrite):
    path = tmp_path / "model.json"
    lw.fit(table(), "y ~ a", save=path)
    saved = path.read_bytes()
    with pytest.raises(lw.FileError, match="is an input"):
        overwrite(lw.load(path), path)
    assert path.read_bytes() == saved


def test_a_file_may_be_saved_again_only_as_what_it_was(tmp_path):
    path = tmp_path / "saved.json"
    lw.fit(table(), "y ~ a", save=path)
    lw.load(path).save(path)

    lw.Moments.compute(table(), "y ~ a").save(path)
    moments = lw.Moments.load(path)
    (moments + moments).save(path)
    with pytest.raises(lw.FileError, match="is an input"):
        moments.fit().save(path)
