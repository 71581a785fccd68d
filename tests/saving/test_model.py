import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from oracle import column, simulated_table

import leastwise as lw

FRAME = simulated_table(150)
EVERY_TERM = "boxcox(y) ~ day + sale + C(w) + zone * log(price + 1) + powers(area, 2) + boxcox(price):sqrt(area)"
FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture
def saved(tmp_path):
    def saved(*arguments, **options):
        return lw.fit(*arguments, save=tmp_path / "m.json", **options), tmp_path / "m.json"

    return saved


def test_a_saved_model_replays_every_kind_of_term(saved):
    frame = FRAME.assign(area=FRAME.area.mask(FRAME.index % 11 == 0))
    model, path = saved(frame, EVERY_TERM, missing="impute")
    pd.testing.assert_frame_equal(
        lw.load(path).predict(frame, 0.9), model.predict(frame, 0.9), check_exact=True
    )
    assert lw.load(path).to_dict() == model.to_dict()


@pytest.mark.parametrize("path", sorted(FORMATS.glob("model-*.json")), ids=lambda path: path.stem)
def test_each_released_format_opens(path):
    """The model was fitted on simulated data, and the CSV beside it holds what it predicted then."""
    rows = pd.read_csv(path.with_suffix(".csv"))
    columns = ["prediction", "lower", "upper"]
    assert_allclose(lw.load(path).predict(rows, 0.95)[columns], rows[columns], rtol=1e-12)
    assert "cross-validation" in repr(lw.load(path))


def test_the_file_holds_no_rows_and_nothing_of_an_unused_column(saved):
    frame = simulated_table(3000).assign(diagnosis=[f"secret {k}" for k in range(3000)])
    text = saved(frame, target="y")[1].read_text()
    assert "secret" not in text
    assert "diagnosis" not in text
    assert len(text) < 8000
    assert not any(
        repr(value) in text for value in (frame.price.max(), frame.area.min(), frame.y.max())
    )


def test_the_row_of_a_one_row_level_leaves_no_trace(saved):
    """Move that row along the fitted plane. If the file does not change, it cannot tell where the row is."""
    frame, formula = simulated_table(3000), "y ~ price + area + zone"
    frame.loc[0, "zone"] = "castle"
    model, path = saved(frame, formula, folds=0)
    before = json.loads(path.read_text())
    frame.loc[0, ["price", "area", "y"]] += [4, 900, column(model)[1:3] @ [4, 900]]
    after = json.loads(saved(frame, formula, folds=0)[1].read_text())

    def numbers(value):
        if isinstance(value, dict | list):
            return [
                n
                for inner in (value.values() if isinstance(value, dict) else value)
                for n in numbers(inner)
            ]
        return [value] if isinstance(value, float) else []

    assert_allclose(numbers(after), numbers(before), rtol=1e-8, atol=1e-12)
    reloaded = lw.load(path).predict(frame, 0.95)
    assert np.isnan(reloaded.lower[0])
    assert "under 5 training rows" in reloaded.note[0]
    assert_allclose(reloaded.lower[1:], model.predict(frame, 0.95).lower[1:], rtol=1e-10)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "not valid JSON"),
        (lambda text: "[1]", "not a model"),
        (lambda text: text.replace('"version":1', '"version":99'), "newer format 99"),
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
