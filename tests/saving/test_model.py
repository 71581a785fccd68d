import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column, simulated_table

import leastwise as lw

FRAME = simulated_table(150)
EVERY_TERM = (
    "boxcox(y) ~ day + sale + C(w) + zone * log(price + 1) + powers(area, 2)"
    " + boxcox(price):sqrt(area)"
)
FORMATS = Path(__file__).parents[1] / "formats"


def test_a_saved_model_replays_every_kind_of_term(saved):
    frame = FRAME.assign(area=FRAME.area.mask(FRAME.index % 11 == 0))
    model, path = saved(frame, EVERY_TERM, missing="impute")
    pd.testing.assert_frame_equal(
        lw.load(path).predict(frame, 0.9), model.predict(frame, 0.9), check_exact=True
    )
    assert lw.load(path).to_dict() == model.to_dict()


@pytest.mark.parametrize("path", sorted(FORMATS.glob("model-*.json")), ids=lambda path: path.stem)
def test_each_released_format_opens(path):
    """The CSV beside each model holds what it predicted when it was released."""
    rows = pd.read_csv(path.with_suffix(".csv"))
    columns = ["prediction", "lower", "upper"]
    assert_allclose(lw.load(path).predict(rows, 0.95)[columns], rows[columns], rtol=1e-12)
    assert "cross-validation" in repr(lw.load(path))


def test_moments_of_format_2_open():
    fitted = lw.Moments.load(FORMATS / "moments-2.json").fit()
    expected = pd.read_csv(FORMATS / "moments-2.csv")
    assert list(fitted.coefficients["term"]) == list(expected.term)
    assert_allclose(column(fitted), expected.estimate, rtol=1e-12)
    assert fitted.to_dict()["formula"] == "y ~ a + town + C(sale)"
    assert fitted.to_dict()["baselines"]["town"] == "q2"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("log(y) ~ log(price) + area * sale + area^2 + day", {}),
        ("sqrt(y) ~ price * C(zone, base=south)", {"std_errors": "hc3"}),
        ("y ~ zone * sale - 1", {}),
        ("y ~ price + area + total + zone + region", {}),
        ("y ~ price + zone", {"cluster": "batch"}),
        ("y ~ price + zone", {"cluster": "zone"}),
        ("y ~ price * area + zone", {"penalty": "lasso"}),
    ],
    ids=str,
)
def test_a_saved_model_gives_the_same_answers_and_predictions(saved, formula, options):
    frame = FRAME.assign(
        total=FRAME.price + FRAME.area,
        region=FRAME.zone.where(FRAME.zone == "north", "other"),
        batch=FRAME.index // 6,
    )
    model, path = saved(frame, formula, **options)
    loaded = lw.load(path)
    assert loaded.answers == model.answers
    assert loaded.to_dict() | {"findings": None} == model.to_dict() | {"findings": None}
    assert loaded._result.summary.shapes == model._result.summary.shapes

    new = frame.assign(total=frame.total.mask(frame.index < 9, 0), region=frame.region[::-1].array)
    for keywords in ({"interval": 0.9}, {"back_transform": "mean"}):
        expected = model.predict(new, **keywords)
        pd.testing.assert_frame_equal(loaded.predict(new, **keywords), expected, check_exact=True)
    assert loaded.export("sql") == model.export("sql")


def test_the_file_holds_no_rows_and_nothing_of_an_unused_column(saved):
    frame = simulated_table(3000).assign(diagnosis=[f"secret {k}" for k in range(3000)])
    text = saved(frame, target="y")[1].read_text()
    assert "secret" not in text
    assert "diagnosis" not in text
    assert len(text) < 12_000  # the rows alone would take ten times as much
    assert not any(
        repr(value) in text for value in (frame.price.max(), frame.area.min(), frame.y.max())
    )


def test_a_key_that_the_schema_does_not_list_is_not_written(saved):
    model, path = saved(FRAME, "y ~ price + zone", penalty="ridge", solver="descent", weights="w")
    before = path.read_text()
    summary = model._result.summary
    sections = [
        summary.rows,
        summary.metrics["train"],
        summary.statistics,
        summary.weights,
        summary.penalty,
        summary.penalty["path"],
        summary.descent,
        summary.descent["history"][0],
    ]
    for section in sections:
        section["first_row"] = 12345
    assert json.dumps(model.to_dict()).count("first_row") == len(sections)
    model.save(path)
    assert path.read_text() == before


@pytest.mark.parametrize(
    "options",
    [
        {"positive": 1, "case_sensitive": 1},
        {"positive": np.True_, "confidence": np.float32(0.5)},
        {"penalty": np.str_("elastic-net"), "l1_ratio": 1, "folds": np.int32(3)},
        {"std_errors": "hac", "lags": np.int64(2)},
        {"cluster": "w"},
        {"stop": "patience"},
    ],
    ids=str,
)
def test_a_fit_with_unusual_options_opens_again(saved, options):
    model, path = saved(FRAME, "y ~ price + zone", **options)
    assert lw.load(path).coefficients["estimate"].to_list() == list(model.coefficients["estimate"])


@pytest.mark.parametrize(
    ("rows", "formula"),
    [
        (150, "y ~ 1"),
        (150, "y ~ zone - 1"),
        (150, "flat ~ price"),
        (150, "exact ~ price"),
        (150, "y ~ price + exact"),
        (3, "y ~ price + area"),
        (1, "y ~ price"),
    ],
)
def test_a_degenerate_fit_opens_again(saved, rows, formula):
    frame = FRAME.assign(flat=2, exact=3 * FRAME.price)[:rows]
    model, path = saved(frame, formula)
    pd.testing.assert_frame_equal(lw.load(path).predict(frame), model.predict(frame))
    moments = lw.Moments.compute(frame, formula)
    moments.save(path)
    assert lw.Moments.load(path).fit().to_dict() == moments.fit().to_dict()


def test_a_figure_that_overflowed_is_null_and_the_file_opens(saved):
    with np.errstate(all="ignore"):
        model, path = saved(FRAME.assign(y=1e99 * FRAME.y), "y ~ price", penalty="ridge")
    assert None in json.loads(path.read_text())["summary"]["penalty"]["path"]["rmse_high"]
    assert lw.load(path).to_dict()["penalty"] == model.to_dict()["penalty"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[1]", "not a model"),
        (lambda text: text.replace('"version":2', '"version":99'), "newer format 99"),
        (lambda text: text.replace('"slopes":[', '"slopes":[1,'), "does not match its checksum"),
        (lambda text: text.replace('"function":"log"', '"function":"system"'), "damaged"),
        (lambda text: text.replace('"centre":[', '"centre":[null,'), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, spoil, message):
    path = saved(FRAME, "y ~ log(price)")[1]
    path.write_text(spoil(path.read_text()))
    with pytest.raises(lw.ModelFileError, match=message):
        lw.load(path)


def test_a_reformatted_file_opens(saved):
    model, path = saved(FRAME, "y ~ log(price) + zone")
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True))
    assert lw.load(path).to_dict() == model.to_dict()


def test_a_failed_save_leaves_the_old_file(saved, monkeypatch):
    model, path = saved(FRAME, "y ~ price")
    before = path.read_bytes()

    def fail(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(lw.FileError, match="No space left"):
        model.save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]
