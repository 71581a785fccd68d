"""Warnings about the model as a whole need evidence, and their advice must fit the model."""

import numpy as np
import polars as pl
import pytest
from oracle import messages
from scipy.signal import lfilter
from statsmodels.tsa.adfvalues import mackinnoncrit
from statsmodels.tsa.stattools import adfuller

import leastwise as lw
from leastwise.inference.unit_roots import dickey_fuller, engle_granger_bound

FIT_KINDS = {"overfitting", "underfitting"}
TERM_KINDS = {"curvature", "interaction"}


def warned(model):
    return {finding.kind for finding in model.findings if finding.level == "warning"}


def statistics(model):
    return model.to_dict()["statistics"]


def linear(seed, rows, features, slope=1.0):
    random = np.random.default_rng(seed)
    columns = random.normal(size=(features, rows))
    target = slope * columns.sum(axis=0) + random.normal(size=rows)
    return pl.DataFrame({f"x{at}": column for at, column in enumerate(columns)} | {"y": target})


def share(is_met, runs):
    return np.mean([bool(is_met(seed)) for seed in range(runs)])


def persistent(random, rows, correlation):
    return lfilter([1], [1, -correlation], random.normal(size=rows))


# Overfitting and underfitting


@pytest.mark.parametrize(
    ("file", "formula"),
    [
        ("textbook/Animals.csv", "log(brain) ~ log(body)"),
        ("misleading/loglog.csv", "log(y) ~ log(x)"),
        ("misleading/calib.csv", "signal ~ conc"),
        ("textbook/Formaldehyde.csv", "optden ~ carb"),
    ],
)
def test_a_true_line_neither_overfits_nor_underfits(data, file, formula):
    model = lw.fit(data / file, formula)
    assert not warned(model) & FIT_KINDS
    assert statistics(model)["beats_mean"]


@pytest.mark.parametrize("rows", [5, 6, 8, 12, 20])
def test_a_small_clean_table_rarely_raises_a_warning(rows):
    def warns(seed):
        return warned(lw.fit(linear(seed, rows, features=1 + seed % 3, slope=3), target="y"))

    assert share(warns, 60) <= 0.05


@pytest.mark.parametrize("slope", [0.0, 0.3])
def test_many_idle_features_overfit(slope):
    for seed in range(5):
        assert "overfitting" in warned(lw.fit(linear(seed, 60, 40, slope), target="y"))


def test_noise_underfits_only_where_there_are_rows_to_show_it():
    assert "underfitting" in warned(lw.fit(linear(0, 1000, 3, slope=0), target="y"))
    assert not warned(lw.fit(linear(0, 30, 3, slope=0), target="y")) & FIT_KINDS


def test_held_out_r_squared_is_on_the_fitted_scale():
    frame = linear(0, 80, 2)
    in_logs = lw.fit(frame.with_columns(pl.col("y").exp()), "log(y) ~ x0 + x1")
    errors = lw.fit(frame, "y ~ x0 + x1").metrics["cv"]
    expected = 1 - (errors["rmse"] / errors["baseline_rmse"]) ** 2
    assert statistics(in_logs)["held_out_r_squared"] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("slope", "least", "most"), [(0, 0, 0.05), (0.5, 0.9, 1)])
def test_a_penalised_fit_beats_the_mean_only_with_a_relation(slope, least, most):
    def beats_mean(seed):
        model = lw.fit(linear(seed, 60, 5, slope), target="y", penalty="ridge", strength=0.5)
        return statistics(model)["beats_mean"]

    assert least <= share(beats_mean, 60) <= most


def test_saved_moments_are_judged_alike():
    frame = linear(0, 80, 2)
    from_rows = statistics(lw.fit(frame, target="y"))
    from_moments = statistics(lw.Moments.compute(frame, target="y").fit())
    assert from_moments["beats_mean"]
    assert from_moments["held_out_r_squared"] == pytest.approx(from_rows["held_out_r_squared"])


# Identities and dropped rows


def test_the_sum_of_parts(data):
    model = lw.fit(data / "misleading" / "sum_of_parts.csv", target="total")
    assert "identity" in warned(model)
    assert messages(model, "identity").startswith("total = walk_in + member in every")


def test_an_identity_is_written_with_its_constant_and_without_bystanders():
    frame = linear(0, 50, 3).with_columns(y=32 + 1.8 * pl.col("x0") - pl.col("x2"))
    assert "y = 32 + 1.8 x0 - x2 in" in messages(lw.fit(frame, target="y"), "identity")


@pytest.mark.parametrize(
    ("file", "target", "column"),
    [("awkward/sparse_column.csv", "y", "built"), ("ordinary/ames_train.csv", "SalePrice", "Lot")],
)
def test_real_tables_that_lose_many_rows(data, file, target, column):
    model = lw.fit(data / file, target=target)
    assert "dropped_rows" in warned(model)
    assert f'leave out "{column}' in messages(model, "dropped_rows")


@pytest.mark.parametrize(
    ("column", "gaps", "is_warning", "has_way_out"),
    [("x0", 10, False, False), ("x0", 11, True, True), ("y", 11, True, False)],
)
def test_losing_over_a_tenth_of_the_rows(column, gaps, is_warning, has_way_out):
    gappy = pl.when(pl.int_range(100) >= gaps).then(pl.col(column))
    model = lw.fit(linear(0, 100, 2).with_columns(gappy), target="y")
    assert ("dropped_rows" in warned(model)) == is_warning
    assert ("--missing impute" in messages(model, "dropped_rows")) == has_way_out


# Copied rows


@pytest.mark.parametrize("order", [np.repeat(np.arange(60), 5), np.tile(np.arange(60), 5)])
def test_copies_of_noise_predict_nothing(order):
    model = lw.fit(linear(1, 60, 20, slope=0)[order], target="y")
    assert model.metrics["cv"]["r_squared"] < 0
    assert "80% of the rows are copies" in messages(model, "copied_rows")
    assert "p-values are too small" in messages(model, "copied_rows")
    assert model.answers["relation"].startswith("There is no evidence")
    assert not warned(model) & {"uneven_noise", "autocorrelation", *TERM_KINDS}


def test_copied_test_rows_are_no_new_evidence():
    def beats_mean(seed):
        frame = linear(seed, 30, 1, slope=0)[np.tile(np.arange(30), 20)]
        return statistics(lw.fit(frame, target="y", split="70/30"))["beats_mean"]

    assert share(beats_mean, 40) <= 0.05


def test_a_split_parts_no_copies():
    model = lw.fit(linear(0, 20, 2)[np.tile(np.arange(20), 7)], target="y", split="60/20/20")
    assert [model.metrics[name]["rows"] for name in ("train", "validation", "test")] == [84, 28, 28]


def test_distant_copies_in_a_large_table_are_found_on_every_route(tmp_path, monkeypatch):
    frame = linear(0, 15_000, 3)
    frame = pl.concat([frame, frame[::3]])
    frame.write_csv(tmp_path / "copied.csv")
    in_memory = lw.fit(frame, target="y")
    monkeypatch.setattr("leastwise.tables.sources.content.CHUNK_BYTES", 1 << 16)
    monkeypatch.setattr("leastwise.tables.sources.delimited.MEMORY_BYTES", 1 << 17)
    streamed = lw.fit(tmp_path / "copied.csv", target="y")
    assert "copied_rows" in warned(in_memory)
    assert messages(streamed, "copied_rows") == messages(in_memory, "copied_rows")
    for other in (streamed, lw.Moments.compute(frame, target="y").fit()):
        assert other.metrics["cv"]["rmse"] == pytest.approx(in_memory.metrics["cv"]["rmse"], 1e-10)


@pytest.mark.parametrize(("rows", "features"), [(24, 1), (200, 2), (200, 4), (6000, 4)])
def test_ratings_that_coincide_are_not_copies(rows, features):
    def has_copies(seed):
        ratings = linear(seed, rows, features, slope=0.7).select(pl.all().round().clip(-2, 2))
        return "copied_rows" in warned(lw.fit(ratings, target="y"))

    assert not share(has_copies, 5)


# Trending series


def walks(seed, rows=200, drift=0.0):
    steps = drift + np.random.default_rng(seed).normal(size=(2, rows))
    x, y = steps.cumsum(axis=1)
    return pl.DataFrame({"t": np.arange(rows), "x": x, "y": y})


@pytest.mark.parametrize(("rows", "drift"), [(200, 0.0), (200, 0.3), (60, 0.0)])
def test_unrelated_walks_are_rarely_called_related(rows, drift):
    models = [lw.fit(walks(seed, rows, drift), "y ~ x", time="t") for seed in range(50)]
    assert np.mean([model.answers["relation"].startswith("Yes") for model in models]) <= 0.1
    assert np.mean(["differences" in messages(model, "trending") for model in models]) >= 0.85


def test_a_date_column_orders_the_rows_too():
    frame = walks(0).with_columns(pl.col("t").cast(pl.Date))
    assert lw.fit(frame, "y ~ x").answers["relation"].startswith("Cannot tell")


@pytest.mark.parametrize(
    ("x_persistence", "noise_persistence"), [(1.0, 0.0), (1.0, 0.8), (1.0, 1.0), (0.8, 0.8)]
)
def test_related_series_keep_their_answers(x_persistence, noise_persistence):
    def is_trending(seed):
        random = np.random.default_rng(seed)
        x = persistent(random, 200, x_persistence)
        y = x + persistent(random, 200, noise_persistence)
        return "trending" in warned(lw.fit({"t": range(200), "x": x, "y": y}, "y ~ x", time="t"))

    assert not share(is_trending, 10)


def test_a_plain_trend_keeps_its_answer():
    for seed in range(10):
        year = np.arange(1980, 2020)
        y = 0.2 * year + np.random.default_rng(seed).normal(size=40)
        model = lw.fit({"year": year, "y": y}, "y ~ year", time="year")
        assert model.answers["relation"].startswith("Yes")


@pytest.mark.filterwarnings("ignore:adfuller currently returns")
@pytest.mark.parametrize("persistence", [0.0, 0.6])
def test_the_dickey_fuller_statistic_matches_statsmodels(persistence):
    series = persistent(np.random.default_rng(0), 200, persistence).cumsum()
    lags = adfuller(series, maxlag=5, autolag="BIC")[2]
    expected = adfuller(series[5 - lags :], maxlag=lags, autolag=None)[0]  # on the same rows
    assert dickey_fuller(series) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("features", [1, 2, 5, 11])
@pytest.mark.parametrize("times", [30, 200, 5000])
def test_critical_values_follow_mackinnons_table(features, times):
    expected = mackinnoncrit(features + 1, "c", times)[1]
    assert engle_granger_bound(features, times) == pytest.approx(expected, rel=0.025)


# Advice


def grouped(seed, rows=200):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "x": random.uniform(1, 5, rows),
            "z": random.normal(size=rows),
            "g": random.integers(1, 4, rows),
            "noise": random.normal(size=rows),
        }
    )


def suggested(model):
    return {finding.kind: finding for finding in model.findings if finding.kind in TERM_KINDS}


@pytest.mark.parametrize(
    "formula",
    ["log(y) ~ x + z + C(g, base=2)", "log(y) ~ z + C(g) + x - 1", "log(y) ~ C(g, base=3) + x + z"],
)
def test_following_a_suggestion_keeps_the_other_choices(formula):
    log_y = pl.col("x") * pl.col("g") + pl.col("z") + pl.col("noise") / 4
    frame = grouped(0).with_columns(y=log_y.exp())
    model = lw.fit(frame, formula)
    finding = suggested(model)["interaction"]
    better = lw.fit(frame, finding.formula)
    assert finding.formula.endswith(" + g:x")
    assert {row["term"] for row in model.to_dict()["coefficients"]} < {
        row["term"] for row in better.to_dict()["coefficients"]
    }
    assert not warned(better) & {"redundant", *TERM_KINDS}
    in_other_units = lw.fit(frame.with_columns(pl.col("x") * 1e3 + 50), "log(y) ~ x + z + C(g)")
    assert finding.evidence == pytest.approx(suggested(in_other_units)["interaction"].evidence)


def test_a_suggestion_brings_its_lower_terms_and_repeats_none():
    x = pl.col("x") - 3
    frame = grouped(0).with_columns(y=3 * x**3 + pl.col("noise"))
    assert suggested(lw.fit(frame, "y ~ x"))["curvature"].formula == "y ~ x + powers(x, 3)"
    assert suggested(lw.fit(frame, "y ~ x + x^2"))["curvature"].formula == "y ~ x + x^2 + x^3"
    frame = frame.with_columns(y=x**2 * pl.col("z") + pl.col("noise"))
    assert "x^2:z" not in messages(lw.fit(frame, "y ~ x + x^2 + z"), "interaction")


@pytest.mark.parametrize("fault", ["outlier", "uneven", "persistent"])
def test_other_faults_are_not_taken_for_a_curve(fault):
    def seems_curved(seed):
        random = np.random.default_rng(seed)
        x = persistent(random, 100, 0.9)
        noise = {
            "outlier": random.normal(size=100) + 15 * (x == x.max()),
            "uneven": random.normal(size=100) * x**2,
            "persistent": persistent(random, 100, 0.8),
        }[fault]
        model = lw.fit({"t": range(100), "x": x, "y": 3 * x + noise}, "y ~ x", time="t")
        return warned(model) & TERM_KINDS

    assert share(seems_curved, 40) <= 0.025


@pytest.mark.parametrize(("bend", "least", "most"), [(0, 0, 0.05), (1.5, 0.8, 1)])
def test_a_curve_needs_evidence_from_clusters_and_not_from_their_rows(bend, least, most):
    def seems_curved(seed):
        random = np.random.default_rng(seed)
        unit = random.permutation(np.repeat(np.arange(40), 10))
        x = random.uniform(-2, 2, 40)[unit]
        y = x + bend * x**2 + random.normal(size=40)[unit] + random.normal(size=400)
        return warned(lw.fit({"unit": unit, "x": x, "y": y}, "y ~ x", cluster="unit")) & TERM_KINDS

    assert least <= share(seems_curved, 20) <= most


def test_a_penalty_is_advised_only_where_one_can_be_used():
    frame = linear(0, 60, 40, slope=0).with_columns(
        twin=pl.col("x0") + pl.col("x1") ** 3 / 1e3, unit=pl.int_range(60) // 2
    )
    for options, is_advised in [({}, True), ({"cluster": "unit"}, False)]:
        model = lw.fit(frame, "y ~ . - unit" if is_advised else "y ~ .", **options)
        for kind in ("overfitting", "collinearity"):
            assert kind in warned(model)
            assert ("--penalty" in messages(model, kind)) == is_advised


@pytest.mark.parametrize(("shift", "is_advised"), [(100, True), (0, False)])
def test_a_log_is_advised_only_for_a_positive_target(shift, is_advised):
    frame = grouped(0).with_columns(y=shift + pl.col("x") ** 2 * pl.col("noise"))
    message = messages(lw.fit(frame, "y ~ x"), "uneven_noise")
    assert "even it out" in message
    assert ("log target" in message) == is_advised


@pytest.mark.parametrize(
    ("mean", "formula", "answer"),
    [
        (pl.col("x") ** 2, "y ~ x + x^2", "No. The model needs x^2, which it has."),
        (pl.col("x") * pl.col("z"), "y ~ x * z", "No. The model needs x:z, which it has."),
        (pl.col("x"), "y ~ x + x^2", "No curve or product beyond"),
        (pl.col("g"), "y ~ C(g)", "That does not arise"),
        (pl.col("x"), "y ~ x + z", "As far as can be seen"),
    ],
)
def test_is_it_linear(mean, formula, answer):
    model = lw.fit(grouped(1).with_columns(y=mean + pl.col("noise")), formula)
    assert model.answers["linearity"].startswith(answer)


def test_weak_evidence_of_a_term_is_not_called_linear(data):
    assert "Adding" in lw.fit(data / "mtcars.csv", "mpg ~ wt + hp").answers["linearity"]
