"""A saved model with absorbed effects: what it keeps, what it hides, and what damage it notices."""

import base64
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import simulated_panel

import leastwise as lw
from leastwise.saving.envelope import HEADER, checksum

PANEL = simulated_panel()
SECRET = 17.654321  # the rare unit's educ
RARE_ROWS = PANEL.head(2).assign(unit="rare", educ=SECRET, x=[3.456789, 4.567891])
WITH_RARE_UNIT = pd.concat([PANEL, RARE_ROWS], ignore_index=True)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1 | unit",
        "log(y) ~ x * g + educ + age | unit + year",
        "y ~ x | unit + firm + island:year",
        "y ~ x | unit + factor(age > 23)",
    ],
)
def test_a_saved_model_predicts_as_it_did(saved, formula, tmp_path):
    model, path = saved(PANEL, formula)
    loaded = lw.load(path)
    new = pd.concat([PANEL, PANEL.assign(educ=12.0), PANEL.assign(firm=3 - PANEL.firm)])
    pd.testing.assert_frame_equal(loaded.predict(new), model.predict(new), check_exact=True)
    assert loaded.fixed_effects.to_dict(as_series=False) == model.fixed_effects.to_dict("list")
    assert loaded.to_dict()["formula"] == model.to_dict()["formula"]
    assert loaded.answers == model.answers
    assert_allclose(loaded.covariance, model.covariance)
    loaded.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert again["absorbed"] == json.loads(path.read_text())["absorbed"]


def test_a_saved_model_has_residuals_and_charts_but_no_interval_for_the_mean(saved):
    model, path = saved(PANEL, "y ~ x | unit + year")
    loaded = lw.load(path)
    rows = loaded.residuals(PANEL)
    assert_allclose(rows.residual, model.residuals().residual)
    reason = "a saved model does not hold the errors of its absorbed effects"
    assert set(rows.note) == {f"no influence: {reason}"}
    assert set(loaded.predict(PANEL, 0.9, interval_kind="mean").note) == {f"no interval: {reason}"}
    drawn = loaded.plot("residuals", PANEL).axes[0].lines[0].get_ydata()
    assert_allclose(np.sort(drawn), np.sort(rows.residual))


def test_a_saved_models_charts_are_the_fits_own(saved):
    model, path = saved(PANEL, "log(y) ~ x + educ + g | unit + year")
    loaded = lw.load(path)
    with_strangers = pd.concat([PANEL.head(2).assign(unit=["new", None]), PANEL])
    for kind in ("predicted", "feature"):
        figures = [model.plot(kind), loaded.plot(kind, with_strangers)]
        assert_allclose(*(figure.axes[0].lines[0].get_xydata() for figure in figures))
    with pytest.raises(lw.DataError, match="has both a target and a prediction"):
        loaded.plot("residuals", PANEL.assign(unit=None))


@pytest.mark.parametrize("std_errors", ["classical", "hc1"])
@pytest.mark.parametrize("factors", ["unit", "unit + year", "year + unit + g"])
def test_a_saved_models_intervals_are_a_little_wider_and_cover_new_rows(saved, factors, std_errors):
    frame = simulated_panel(units=5_000, years=4)
    frame["y"] -= np.sin(frame.year - 2000) + (frame.g == "b")
    is_new = np.random.default_rng(1).random(len(frame)) < 0.3
    model, path = saved(frame[~is_new], f"y ~ x | {factors}", std_errors=std_errors, folds=0)
    own, loaded = (
        one.predict(frame[is_new], 0.9).dropna(subset="prediction")
        for one in (model, lw.load(path))
    )
    ratios = (loaded.upper - loaded.lower) / (own.upper - own.lower)
    assert 1 <= ratios.min() <= ratios.max() < 1.1
    for intervals in (own, loaded):
        is_covered = frame.y[intervals.index].between(intervals.lower, intervals.upper)
        assert is_covered.mean() == pytest.approx(0.9, abs=0.015)


@settings(max_examples=15)
@given(st.lists(st.text('aB\\n\n"é:1 ', min_size=1, max_size=4), min_size=4, max_size=4))
def test_any_name_of_a_level_survives(tmp_path_factory, endings):
    names = np.resize([f"k{ending}" for ending in endings], len(PANEL))
    frame = PANEL.assign(unit=names)
    path = tmp_path_factory.mktemp("levels") / "model.json"
    model = lw.fit(frame, "y ~ x | unit:island", folds=0, save=path)
    pd.testing.assert_frame_equal(lw.load(path).predict(frame), model.predict(frame))
    assert list(lw.load(path).fixed_effects["level"]) == list(model.fixed_effects.level)


def figures(value):
    """Every float in a document, even among its bytes."""
    if isinstance(value, dict):
        for name, inner in value.items():
            if name in ("effects", "links", "offsets") and isinstance(inner, str):
                yield from np.frombuffer(base64.b64decode(inner))
            yield from figures(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from figures(inner)
    elif isinstance(value, float):
        yield value


def guesses_of_educ(path):
    """Any figure; or any figure as a mean, less what the offsets say of the other units."""
    document = json.loads(path.read_text())
    found = np.array(list(figures(document)))
    unit = document["absorbed"][0]
    counts = np.array(unit["rows"].split(), float)
    offsets = np.frombuffer(base64.b64decode(unit["offsets"])).reshape(len(counts), -1)
    guesses = [found]
    for own, sign in itertools.product(offsets.T, (1, -1)):
        hidden_rows = counts[np.isnan(own)].sum()
        from_means = (found * counts.sum() - sign * np.nansum(own * counts)) / max(hidden_rows, 1)
        guesses.append(from_means)
        # Had the offsets been left centred, or scaled, these would undo it.
        guesses += [centre + scale * from_means for centre in found for scale in (1, -1)]
    return np.abs(np.concatenate(guesses))


@pytest.mark.parametrize("terms", ["x + educ", "x + educ + age", "x + scale(educ)", "x * educ"])
def test_a_rare_units_features_cannot_be_read_from_the_file(saved, terms, monkeypatch):
    formula = f"y ~ {terms} | unit + year"
    model, path = saved(WITH_RARE_UNIT, formula)
    for secret in (SECRET, RARE_ROWS.x.mean(), *RARE_ROWS.x):
        assert np.nanmin(np.abs(guesses_of_educ(path) - secret)) > 1e-7
    loaded = lw.load(path)
    assert "withheld" in [finding.kind for finding in loaded.findings]
    predicted = loaded.predict(WITH_RARE_UNIT)
    assert_allclose(predicted.prediction, model.predict(WITH_RARE_UNIT).prediction)
    assert "may not be estimable" in predicted.note.iloc[-1]

    if "scale" not in terms:  # the attack does work on a file that hides nothing
        monkeypatch.setattr("leastwise.saving.privacy.has_rare_absorbed_level", lambda _: False)
        model.save(path)
        assert np.nanmin(np.abs(guesses_of_educ(path) - SECRET)) < 1e-7


def test_the_file_has_no_trace_of_a_singleton_or_of_a_levels_weight(saved):
    lone = PANEL.head(1).assign(unit="hermit", x=SECRET)
    frame = pd.concat([WITH_RARE_UNIT.assign(w=WITH_RARE_UNIT.w + 0.123), lone])
    _, path = saved(frame, "y ~ x | unit", weights="w")
    assert "hermit" not in path.read_text()
    found = np.array(list(figures(json.loads(path.read_text()))))
    for secret in (SECRET, frame.w[frame.unit == "rare"].sum()):
        assert np.abs(found - secret).min() > 1e-6


@pytest.mark.parametrize("units", [12, 2_000])
@pytest.mark.parametrize("kind", ["nearly a copy", "mostly five"])
def test_a_row_that_the_slopes_single_out_within_its_unit_is_hidden(saved, kind, units):
    frame = simulated_panel(units)
    is_odd = frame.index == 40
    frame["odd"] = frame.x + is_odd if kind == "nearly a copy" else 5.0 + 2 * is_odd
    _, path = saved(frame, "y ~ x + odd | unit", folds=0)
    assert json.loads(path.read_text())["uncertainty"] is None


def test_a_large_panel_with_nothing_rare_hides_nothing(saved):
    frame = simulated_panel(2_000)
    model, path = saved(frame.assign(x=frame.x + 1000 * frame.educ), "y ~ x + educ | unit", folds=0)
    assert lw.load(path).to_dict()["statistics"] == model.to_dict()["statistics"]
    assert path.stat().st_size < 40 * 2_000


def as_base64(*values):
    return base64.b64encode(np.array(values, "<f8").tobytes()).decode()


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("key", ["other"], "`readings` lacks"),
        ("key", [], "has no columns"),
        ("levels", ["0\n1\n2"], "differ in length"),
        ("levels", ["0\n1\n2\n2.0"], "the same entry twice"),
        ("rows", "1\n2\n3\n-4", "not a count"),
        ("effects", as_base64(1, 2, 3), "has length 24, not 32"),
        ("effects", as_base64(1, 2, 3, np.nan), "not a number"),
        ("effects", "?", "base64"),
        ("links", None, "only some"),
        ("offsets", None, "has length 0"),
    ],
)
def test_damaged_effects_are_refused(saved, field, value, complaint):
    _, path = saved(PANEL, "y ~ x + educ | unit + firm", folds=0)
    document = json.loads(path.read_text())
    document["absorbed"][1][field] = value
    content = {name: document[name] for name in document if name not in HEADER}
    path.write_text(json.dumps(document | {"checksum": checksum(content)}))
    with pytest.raises(lw.ModelFileError, match=complaint):
        lw.load(path)
