"""A saved file whose content was changed, under a valid checksum, is refused or works in full.

The runs are seeded and short. `--hypothesis-profile long` tries many more changes.
"""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import simulated_table

import leastwise as lw
from leastwise.saving.envelope import HEADER, checksum

FRAME = simulated_table(60)
FORMATS = Path(__file__).parents[1] / "formats"
SAVED = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FORMATS.glob("*.json"))}
MODEL = "model-1"
PENALISED = "model-1-descent"
MOMENTS = "moments-1"
INSTRUMENTED = "model-2-instruments"
PRODUCT = "model-2"
CURVE = "model-2-curve"
RELATIONS = "model-2-relations"
BASES = "model-2-bases"
SPLINE = "design.encoding.terms.1.0.steps.0"
POLY = "design.encoding.terms.2.0.steps.1"

REMOVED = object()
VALUES = [REMOVED, None, True, -1, 0, 1e300, 10**30, "", "x", [], {}, [[]], [1.5], ["x"]]


def places(value, path=()):
    """The path to every value inside a document, but only to the first two of a list."""
    keys = []
    if isinstance(value, dict):
        keys = list(value)
    elif isinstance(value, list):
        keys = range(min(2, len(value)))
    for key in keys:
        yield (*path, key)
        yield from places(value[key], (*path, key))


PLACES = [(name, path) for name, text in SAVED.items() for path in places(json.loads(text))]


def open_changed(name, path, value):
    """Open a released file with one value changed, and with the checksum of its new content."""
    document = json.loads(SAVED[name])
    *parents, key = path
    holder = document
    for parent in parents:
        holder = holder[parent]
    if value is REMOVED:
        del holder[key]
    else:
        holder[key] = value
    if path != ("checksum",):
        content = {field: document[field] for field in document if field not in HEADER}
        document["checksum"] = checksum(content)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "changed.json")
        file.write_text(json.dumps(document))
        return lw.Moments.load(file) if name.startswith("moments") else lw.load(file)


def use(model, rows):
    """All that a model must be able to do. New rows may lack a column that a change renamed."""
    json.dumps(model.to_dict(), allow_nan=False)
    assert repr(model)
    assert len(model.coefficients)
    assert (model.statistics if isinstance(model, lw.Fits) else model.variables) is not None
    with suppress(lw.OptionError):  # SQL refuses lags, and many fits, by name
        model.export("sql")
    with suppress(lw.DataError, lw.OptionError):
        model.predict(rows, interval=0.9)
    with suppress(lw.DataError, lw.OptionError):
        model.predict(rows, back_transform="mean")


def check_change(name, path, value):
    try:
        opened = open_changed(name, path, value)
    except lw.ModelFileError as error:
        stopped_at_checksum = "checksum" in str(error)
        assert stopped_at_checksum == (path == ("checksum",))
        return
    with np.errstate(all="ignore"):
        if name.startswith("moments"):
            use(opened.fit(), FRAME)
            use((opened + opened).fit(penalty="ridge", strength=0.1), FRAME)
        else:
            rows = FORMATS / f"{name}.csv"
            use(opened, rows if rows.exists() else FRAME)


@settings(max_examples=5 * settings().max_examples)
@given(st.sampled_from(PLACES), st.sampled_from(VALUES))
def test_saved_files(place, value):
    name, path = place
    check_change(name, path, value)


def test_a_harmless_change_reaches_the_loaded_model():
    assert open_changed(MODEL, ("summary", "confidence"), 0.5).to_dict()["confidence"] == 0.5
    assert open_changed(MOMENTS, ("counts", 0), 999).fit().to_dict()["rows"]["read"] == 999


@pytest.mark.parametrize(
    ("name", "place", "value", "complaint"),
    [
        (MODEL, "slopes.0", REMOVED, "`slopes` has length 9, not 10"),
        (MODEL, "design.slots.0", 10**30, "`slots` holds 1000"),
        (MODEL, "design.slots.0", -1, "`slots` holds -1"),
        (MODEL, "design.slots.0", 9, "`slots` holds the same entry twice"),
        (MODEL, "design.unseen.0", 1, "`slots` and `unseen` share a column"),
        (MODEL, "design.readings.day", REMOVED, '"day", which `readings` lacks'),
        (MODEL, "design.encoding.terms.0", [], "a term has no factors"),
        (MODEL, "design.encoding.levels.zone", [], 'category "zone" has no levels'),
        (MODEL, "design.encoding.target.steps.0.argument", None, "has no argument"),
        (MODEL, "design.baselines.zone", "x", 'baseline "x" is not a level'),
        (MODEL, "design.limits.zone", [0, 1], "not a numeric column"),
        (MODEL, "design.typical_weight", 0, "must be above 0"),
        (MODEL, "uncertainty.centre", [1.5], "`centre` has length 1, not 10"),
        (MODEL, "uncertainty.root.0", [], "rows of `root` differ in length"),
        (MODEL, "uncertainty.row_variance", -1, "`row_variance` holds -1"),
        (MODEL, "uncertainty.withheld", [10], "`withheld` holds 10"),
        (MODEL, "conformal.knots", [], "`knots` is empty"),
        (MODEL, "conformal.quantiles.0", REMOVED, "`quantiles` has length 14, not 15"),
        (MODEL, "summary.coefficients", [], "`coefficients` has length 0, not 11"),
        (MODEL, "summary.terms.0.term", "x", "not the design's terms"),
        (MODEL, "summary.metrics.train", REMOVED, "`metrics` lacks `train`"),
        (MODEL, "summary.metrics.train.rows", -1, "`metrics.train` holds -1"),
        (PENALISED, "summary.penalty.path.rmse", [], "`path.rmse` has length 0, not 100"),
        (PENALISED, "summary.descent.epochs", -1, "`descent` holds -1"),
        (MODEL, "summary.std_errors", "cr3", "Invalid enum value 'cr3'"),
        (INSTRUMENTED, "design.endogenous", [9], "`endogenous` holds 9"),
        (INSTRUMENTED, "design.instruments", [], "only some of"),
        (INSTRUMENTED, "summary.first_stage.0.term", "q", "has no estimate"),
        (INSTRUMENTED, "summary.first_stage.0.f_value", -1, "holds -1"),
        (INSTRUMENTED, "summary.instrument_tests.endogeneity.p_value", 2, "holds 2"),
        (INSTRUMENTED, "summary.instrument_tests.confidence_set.0.low", 99, "ascending"),
        (PRODUCT, "summary.variables.0", REMOVED, "name different variables"),
        (PRODUCT, "summary.variables.0.direction", "up", "Invalid enum value 'up'"),
        (PRODUCT, "summary.variables.0.p_value", 2, "`variables.p_value` holds 2"),
        (PRODUCT, "summary.variables.3.level", "x", "'x' is not a value of \"sale\""),
        (PRODUCT, "summary.shapes.size.steps", 2, "`shapes.steps` holds 2"),
        (PRODUCT, "summary.shapes.a.step_size", 0, "must be above 0"),
        (PRODUCT, "summary.shapes.a.modifiers.0.variable", "x", "which no term uses"),
        (PRODUCT, "summary.shapes.a.modifiers.0.values.0", "x", "is not a value of"),
        (PRODUCT, "summary.shapes.a.amount.high", None, "has only one limit"),
        (PRODUCT, "design.limits.a", REMOVED, '`limits` lacks "a"'),
        (PRODUCT, "design.declared", {"a": None}, '`declared` names "a"'),
        (PRODUCT, "smearing.weights.0", 2, "do not add up to 1"),
        (CURVE, "summary.shapes.a.turns.0.at", 1e300, "is not a value of"),
        (CURVE, "summary.shapes.town.level_gap.lowest", "x", "is not a value of"),
        (RELATIONS, "estimability.relations.0", [1.5], "`relations` has length 1"),
        (RELATIONS, "estimability.constants", [], "`constants` has length 0"),
        (RELATIONS, "estimability.slacks.0", -1, "`slacks` holds -1"),
        (BASES, f"{SPLINE}.basis", None, "no basis that it could have"),
        (BASES, f"{SPLINE}.basis.knots", [1, 2, 3], "`knots` has length 3"),
        (BASES, f"{SPLINE}.basis.knots", [1, 1, 2, 3], "no basis that it could have"),
        (BASES, f"{SPLINE}.basis.knots.3", 1e300, "no basis that it could have"),
        (BASES, f"{SPLINE}.argument", 1e300, "no possible size"),
        (BASES, f"{POLY}.basis.norms.1", 0, "no basis that it could have"),
        (BASES, "design.encoding.target.steps.0.basis.deviation", 0, "no basis that it could"),
        ("moments-2", "orders", {"a": ["x"]}, '`orders` names "a"'),
        (MOMENTS, "folds", [], "`folds` hold 0 rows"),
        (MOMENTS, "folds.0.weight.0", 0, "`folds.weight` is 0.0"),
        (MOMENTS, "folds.0.origin", [1.5], "`folds.origin` has length 1, not 6"),
        (MOMENTS, "folds.0.origin.0", 1e300, "`folds.origin` holds 1e+300"),
        (MOMENTS, "folds.0.cross.0.1", [], "`folds.cross` is not 6 by 6"),
        (MOMENTS, "folds.0.cross.0.0.0", -1, "negative sum of squares"),
        (MOMENTS, "folds.0.cross.0.0.1", 1e30, "correlation above 1"),
        (MOMENTS, "folds.0.cross.0.0.1", 0, "not symmetric"),
        (MOMENTS, "levels", [], "does not count the terms' categories"),
        (MOMENTS, "levels.0.1.0.0.0", "x", "does not count the levels"),
        (MOMENTS, "levels.0.1.0.1", -1, "`levels.zone.rows` is -1"),
        (MOMENTS, "bases", {"x": "y"}, '`bases` names "x"'),
        (MOMENTS, "spans.price.low", 1e300, "`spans.price` is not in ascending order"),
    ],
)
def test_an_inconsistent_file_is_refused_with_the_reason(name, place, value, complaint):
    path = tuple(int(key) if key.isdigit() else key for key in place.split("."))
    with pytest.raises(lw.ModelFileError, match="is damaged") as refusal:
        open_changed(name, path, value)
    assert complaint in str(refusal.value)
