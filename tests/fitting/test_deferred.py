"""The tables of variables and terms wait until they are wanted, which must change nothing."""

import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import pytest

import leastwise as lw
from leastwise.fitting.methods.by_loss.rows import KeptRows

FORMULA = "y ~ log(x) * g + spline(z, 4)"


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    x, z = random.uniform(1, 9, (2, 200))
    y = np.log(x) + np.sin(z) + random.standard_normal(200) / 4
    return pd.DataFrame({"x": x, "z": z, "g": random.choice(["a", "b"], 200), "y": y})


@pytest.mark.parametrize("loss", [None, "huber", "quantile"])
def test_columns_that_change_after_the_fit_change_no_figure(frame, loss):
    columns = {name: frame[name].to_numpy(copy=True) for name in frame}
    expected = lw.fit(columns, FORMULA, loss=loss).to_dict()
    model = lw.fit(columns, FORMULA, loss=loss)
    for name in "xzy":
        columns[name] *= 3
    assert model.to_dict() == expected


def test_the_file_may_be_gone_before_the_variables_are_wanted(frame, tmp_path):
    path = tmp_path / "rows.parquet"
    frame.to_parquet(path)
    model = lw.fit(path, "y ~ log(x)")
    path.unlink()
    slope = np.polyfit(np.log(frame.x), frame.y, 1)[0]
    assert model.variables["effect"][0] == pytest.approx(slope * np.mean(1 / frame.x), rel=1e-12)


def test_a_model_that_was_never_shown_pickles_whole(frame):
    copy = pickle.loads(pickle.dumps(lw.fit(frame, FORMULA)))
    assert copy.to_dict() == lw.fit(frame, FORMULA).to_dict()


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_model_does_not_keep_the_copy_of_the_rows_that_its_loss_made(frame, loss, monkeypatch):
    copies = []
    keep = KeptRows.__init__

    def keep_and_watch(self, data):
        keep(self, data)
        copies.extend(weakref.ref(block.targets) for block in self._blocks)

    monkeypatch.setattr(KeptRows, "__init__", keep_and_watch)
    model = lw.fit(frame, "log(x) ~ y + z", loss=loss)
    gc.collect()
    assert copies
    assert all(copy() is None for copy in copies)
    assert len(model.variables) == 2
