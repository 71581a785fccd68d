"""In memory, streamed and on a cluster, the same call gives the same model."""

import multiprocessing
import os
import socket
import time
from importlib import import_module

import nist
import numpy as np
import pandas as pd
import polars as pl
import pytest
from many import assert_each_group_is_its_own_fit, figures_of
from numpy.testing import assert_allclose
from oracle import coefficients, column, correct_digits, simulated, simulated_table, terms

import leastwise as lw
from leastwise.core import order_statistics
from leastwise.descent.batches import RowOrder
from leastwise.fitting.many.groups import first_read
from leastwise.postfit.prediction.table import Predictor
from leastwise.support.process import runs_one_command
from leastwise.tables.keys import tally
from leastwise.tables.sources import content, delimited, frames, multi_file

needs_dask = pytest.mark.framework("distributed")

FRAME = simulated_table(14_000)
FRAME.loc[13_990:, "zone"] = "late"
FRAME.loc[::501, "price"] = np.nan
PIECES = [FRAME[:5000], FRAME[:0], FRAME[5000:9001], FRAME[9001:]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    FRAME.to_csv(folder / "whole.csv", index=False)
    FRAME.to_parquet(folder / "whole.parquet", row_group_size=3000)
    (folder / "parts").mkdir()
    for number, piece in zip((1, 2, 9, 10), PIECES, strict=True):
        columns = piece.columns[::-1] if number == 9 else piece.columns
        piece[columns].to_csv(folder / "parts" / f"part-{number}.csv", index=False)
    return folder


@pytest.fixture
def small_memory(monkeypatch):
    limits = {
        content: ["CHUNK_BYTES"],
        delimited: ["CHUNK_BYTES", "MEMORY_BYTES", "SHARD_BYTES"],
        multi_file: ["MEMORY_BYTES"],
    }
    for module, names in limits.items():
        for name in names:
            monkeypatch.setattr(module, name, 1 << 17)
    for name in ("MEMORY_CELLS", "STREAMED_CHUNK_CELLS", "SHARD_CELLS"):
        monkeypatch.setattr(frames, name, 1 << 14)


@pytest.fixture(scope="module")
def client():
    distributed = import_module("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def on_the_cluster(request):
    """The option that sends a call to the shared cluster, which starts when first asked for."""
    return {"scheduler": request.getfixturevalue("client").scheduler.address}


def dask_frame(pieces):
    return import_module("dask.dataframe").from_map(pd.DataFrame.copy, pieces, meta=pieces[0][:0])


ROUTES = ["whole.csv", "whole.parquet", "parts", "parts/*.csv", "lazy"]
ROUTES += [
    pytest.param(name, marks=needs_dask)
    for name in ("dask", "cluster whole.csv", "cluster whole.parquet", "cluster parts")
]


@pytest.fixture(params=ROUTES)
def route(request, folder, small_memory):
    """The data, and the options that send it this way."""
    if request.param == "lazy":
        return pl.scan_parquet(folder / "whole.parquet"), {}
    if request.param == "dask":
        request.getfixturevalue("client")
        return dask_frame(PIECES), {}
    path = str(folder / request.param.removeprefix("cluster "))
    if request.param.startswith("cluster "):
        return path, on_the_cluster(request)
    return path, {}


def assert_same(model, expected):
    order = [terms(model).index(name) for name in terms(expected)]
    for field in ("estimate", "std_error"):
        assert_allclose(column(model, field)[order], column(expected, field), rtol=1e-10)
    for name, figures in expected.metrics.items():
        assert model.metrics[name]["rmse"] == pytest.approx(figures["rmse"], rel=1e-10)
    assert model.to_dict()["rows"] == expected.to_dict()["rows"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"std_errors": "hc3", "weights": "w", "split": "80/20", "folds": 3},
        {"lags": 5},
        {"group": "day"},
        {"penalty": "lasso", "time": "day"},
    ],
    ids=lambda options: "-".join(options),
)
def test_every_route_gives_the_same_model(route, options):
    data, running = route
    model = lw.fit(data, target="y", **options, **running)
    assert_same(model, lw.fit(FRAME, target="y", **options))


def test_every_route_gives_the_same_quantile(route):
    data, running = route
    options = {"quantile": 0.8, "split": "80/20", "folds": 0, "no_checks": True}
    model = lw.fit(data, "y ~ price + area", **options, **running)
    expected = lw.fit(FRAME, "y ~ price + area", **options)
    assert_allclose(column(model, "estimate"), column(expected, "estimate"), rtol=1e-10)
    assert model.metrics["test"]["loss"] == pytest.approx(expected.metrics["test"]["loss"])


def test_every_route_gives_each_group_its_own_fit(route):
    data, running = route
    frame = pl.from_pandas(FRAME)
    options = {"std_errors": "hc3", "weights": "w", "where": "area > 600"}
    assert_each_group_is_its_own_fit(data, frame, "y ~ price + area", ["zone"], running, **options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ sale | price ~ zone + log(w)", {"lags": 5, "split": "80/20"}),
        ("y ~ 1 | day | price ~ zone + sale", {"cluster": "day", "weights": "w"}),
    ],
    ids=["hac", "absorbed"],
)
@pytest.mark.parametrize("route", ["parts", pytest.param("dask", marks=needs_dask)], indirect=True)
def test_streams_and_clusters_give_the_same_instrumented_fit(route, formula, options):
    data, running = route
    model = lw.fit(data, formula, no_checks=True, **options, **running)
    expected = lw.fit(FRAME, formula, no_checks=True, **options)
    assert_same(model, expected)
    ours, theirs = (one.to_dict() for one in (model, expected))
    assert_allclose(ours["first_stage"][0]["f_value"], theirs["first_stage"][0]["f_value"], 1e-9)
    for name in ("overidentification", "endogeneity", "anderson_rubin"):
        statistics = [one["instrument_tests"][name]["statistic"] for one in (ours, theirs)]
        assert_allclose(*statistics, rtol=1e-9)


def test_every_route_gives_the_same_effects(route):
    data, running = route
    options = {"split": "80/20", "no_checks": True, "folds": 0}
    model = lw.fit(data, "y ~ log(price) * zone + sale", **options, **running)
    expected = lw.fit(FRAME, "y ~ log(price) * zone + sale", **options)
    for ask in (lambda one: one.effects("price", by=["w", "sale"]), lambda one: one.means("zone")):
        assert_allclose(ask(model)["estimate"], ask(expected)["estimate"], rtol=1e-10)


def test_every_route_learns_the_same_bases(route, monkeypatch):
    data, running = route
    formula = "y ~ spline(price, 4) + poly(w, 3)"
    expected = lw.fit(FRAME, formula, folds=3)
    monkeypatch.setattr(order_statistics, "MOST_BINS", 256)  # so that the knots take two passes
    assert_same(lw.fit(data, formula, folds=3, **running), expected)


def test_predict_and_explore_take_every_route(route):
    data, running = route
    model = lw.fit(FRAME, target="y")
    predicted = model.predict(data, 0.9, **running)
    assert_allclose(np.asarray(predicted["upper"]), model.predict(FRAME, 0.9).upper, rtol=1e-12)

    def deviations(exploration):
        return [entry.get("sd", 0) for entry in exploration.to_dict()["columns"]]

    expected = deviations(lw.explore(FRAME))
    assert deviations(lw.explore(data, **running)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("by", [["day"], ["sale", "zone"]])
def test_every_route_sums_groups_as_it_finds_them(route, monkeypatch, by):
    monkeypatch.setattr(first_read, "FEWEST_PILED_CELLS", 0)
    monkeypatch.setattr(tally, "FEWEST_MERGED_LEVELS", 0)
    data, running = route
    fits = lw.fit_groups(data, "y ~ price + area", by=by, **running)
    expected = lw.fit_groups(FRAME, "y ~ price + area", by=by)
    for name in ("coefficients", "std_errors"):
        figures = figures_of(getattr(fits, name), by)
        assert_allclose(figures, figures_of(getattr(expected, name), by), rtol=1e-9)


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (lw.fit, {"penalty": "lasso"}),
        (lw.fit, {"std_errors": "classical"}),
        (lw.fit_groups, {"by": "w", "features": ["price", "zone"], "std_errors": "classical"}),
    ],
)
def test_a_large_file_is_read_once(write, reads, fit, options):
    path = write(simulated_table(40_000).drop(columns="day").to_csv(index=False))
    fit(path, target="y", **options)
    assert len(reads) == 1


@pytest.mark.parametrize("surprise", ["copies", "level"])
def test_a_surprise_costs_one_more_read(write, reads, monkeypatch, surprise):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 1 << 20)  # or the rehearsal would have every row
    frame = simulated_table(10_000).drop(columns="day")
    if surprise == "copies":
        frame = pd.concat([frame, frame])
    else:
        frame.loc[9_000:, "zone"] = "late"
    model = lw.fit(write(frame.to_csv(index=False)), target="y", std_errors="classical")
    assert len(reads) == 2
    assert_same(model, lw.fit(frame, target="y", std_errors="classical"))


@pytest.mark.parametrize(
    ("cell", "value", "expected_reads"),
    [("2.5", 2.5, 1), ('"$1,200.5"', 1200.5, 2), ("n/a", np.nan, 2)],
)
def test_predictions_survey_a_file_only_if_they_must(write, reads, cell, value, expected_reads):
    model = lw.fit({"x": [0.0, 1.0, 2.0], "y": [1.0, 3.0, 5.0]}, "y ~ x")
    plain = "1.5,a\n" * 50_000
    predicted = model.predict(write(f"x,label\n{plain}{cell},a\n{plain}"))
    assert_allclose(predicted["prediction"], [4.0] * 50_000 + [1 + 2 * value] + [4.0] * 50_000)
    assert len(reads) == expected_reads


def test_a_late_bad_cell_leaves_no_predictions(write, small_memory, tmp_path):
    model = lw.fit({"x": [0.0, 1.0, 2.0], "y": [1.0, 3.0, 5.0]}, "y ~ x")
    path = write("x,label\n" + "1.5,a\n" * 100_000 + "oops,a\n")
    for name in ("predicted.csv", "predicted.parquet"):
        with pytest.raises(lw.DataError, match=r'row 100002, column "x": "oops"'):
            model.predict(path, output=tmp_path / name)
        assert not (tmp_path / name).exists()


def test_the_command_sums_a_streamed_file_without_kernels(folder, small_memory, monkeypatch):
    expected = lw.fit(FRAME, target="y")
    monkeypatch.setattr("leastwise.core.passes.COMPILED_IN_COMMAND_FROM_WORK", 1_000_000)
    monkeypatch.setattr("leastwise.core.accumulators.compiled.shifted_sums", None)
    monkeypatch.setattr(runs_one_command, "is_set", lambda: True)
    assert_same(lw.fit(folder / "whole.csv", target="y"), expected)


@pytest.fixture
def reads(small_memory, monkeypatch):
    """It gains an item whenever a streamed text file is read."""
    reads = []
    raw_chunks = delimited.DelimitedTable.raw_chunks

    def count_and_read(*arguments, **keywords):
        reads.append(1)
        return raw_chunks(*arguments, **keywords)

    monkeypatch.setattr(delimited.DelimitedTable, "raw_chunks", count_and_read)
    return reads


@pytest.mark.parametrize("size", [8, 1e5])
@pytest.mark.parametrize(
    "way", ["frame", "file", "streamed", "folder", pytest.param("dask", marks=needs_dask)]
)
def test_one_outlier_is_named_on_every_route(request, tmp_path, monkeypatch, way, size):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=300_000), "noise": random.normal(size=300_000)})
    frame.loc[123_456, "noise"] = size
    frame["y"] = 30 * frame.x + frame.pop("noise")  # the smaller outlier is well within y's range
    pieces = [frame[:100_000], frame[100_000:]]
    if way in ("streamed", "folder"):
        monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
        monkeypatch.setattr(multi_file, "MEMORY_BYTES", 0)
        monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 20)
    source, row = frame, 123_457
    if way in ("file", "streamed"):
        source, row = tmp_path / "whole.csv", 123_458
        pl.DataFrame(frame.to_dict("series")).write_csv(source)
    elif way == "folder":
        source, row = tmp_path, 23_458
        for number, piece in enumerate(pieces):
            pl.DataFrame(piece.to_dict("series")).write_csv(tmp_path / f"{number}.csv")
    elif way == "dask":
        request.getfixturevalue("client")
        source = dask_frame(pieces)
    (found,) = (one for one in lw.fit(source, "y ~ x").findings if one.level == "warning")
    assert (found.kind, found.rows) == ("outliers", (row,))
    assert found.evidence["largest"] == pytest.approx(size, rel=0.01)


@pytest.mark.parametrize("name", nist.NAMES)
@pytest.mark.parametrize("way", ["files", pytest.param("dask", marks=needs_dask)])
def test_nist_accuracy_holds_on_every_route(request, data, name, way, tmp_path, monkeypatch):
    X, y, certified = nist.load(data, name)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    pieces = [frame[start : start + 7] for start in range(0, len(frame), 7)]
    monkeypatch.setattr(multi_file, "MEMORY_BYTES", 0)
    for number, piece in enumerate(pieces):
        piece.to_csv(tmp_path / f"{number}.csv", index=False)
    source = tmp_path
    if way == "dask":
        request.getfixturevalue("client")
        source = dask_frame(pieces)
    model = lw.fit(
        source,
        target="y",
        features=frame.columns[:-1],
        no_intercept=not certified["intercept"],
        std_errors="classical",
    )
    assert correct_digits(column(model), certified["coef"]) >= certified["coef_digits"]
    std_errors = column(model, "std_error")
    assert correct_digits(std_errors, certified["std_err"]) >= certified["std_err_digits"]


@pytest.mark.parametrize("batch_size", [1, 100, 5000, "full"])
def test_streamed_descent_makes_the_same_updates(folder, small_memory, batch_size):
    options = {
        "target": "y",
        "batch_size": batch_size,
        "learning_rate": 0.0002,
        "momentum": 0.4,
        "stop": "never",
        "epochs": 3,
        "no_shuffle": True,
    }
    streamed = lw.fit(folder / "parts", **options)
    assert_allclose(column(streamed), column(lw.fit(FRAME, **options)), rtol=1e-9)


def test_streamed_descent_shuffles_chunks_and_rows(folder, small_memory, monkeypatch):
    shuffled = []
    draw = RowOrder.next

    def record_and_draw(self, count, matters):
        shuffled.append(count if matters else 0)
        return draw(self, count, matters=matters)

    monkeypatch.setattr(RowOrder, "next", record_and_draw)
    model = lw.fit(folder / "whole.csv", "y ~ price + area", batch_size=64)
    assert model.to_dict()["descent"]["status"] == "converged"
    chunk_count, *row_counts = shuffled
    assert chunk_count > 3
    assert sum(row_counts[:chunk_count]) == FRAME.price.count()


@needs_dask
def test_a_worker_killed_mid_fit_changes_nothing(client, tmp_path):
    def die_on_the_second_read(piece):
        (tmp_path / f"{time.monotonic_ns()}").touch()
        if len(list(tmp_path.iterdir())) > 9 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), 9)
        return piece

    frame = import_module("dask.dataframe").from_map(die_on_the_second_read, PIECES, meta=FRAME[:0])
    assert_same(lw.fit(frame, target="y"), lw.fit(FRAME, target="y"))
    assert (tmp_path / "killed").exists()


@needs_dask
@pytest.mark.parametrize(
    "name",
    ["LinearRegression", "Ridge", "Lasso", "RidgeCV", "ElasticNetCV", "GradientDescentRegressor"],
)
def test_estimators_take_dask_arrays(client, name):
    array = import_module("dask.array")
    estimator = getattr(lw, name)
    X, y = simulated(900, 5)
    weights = np.linspace(1, 2, 900)
    lazy = array.from_array(X, chunks=((400, 0, 500), 2))
    model = estimator().fit(lazy, array.from_array(y, chunks=250), weights)
    expected = estimator().fit(X, y, weights)
    assert_allclose(coefficients(model), coefficients(expected), rtol=1e-10)
    assert_allclose(model.predict(lazy).compute(), expected.predict(X), rtol=1e-9)


@needs_dask
def test_a_local_cluster_starts_and_stops(folder, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    before = set(multiprocessing.active_children())
    assert_same(
        lw.fit(folder / "parts", target="y", scheduler="local", threads=1),
        lw.fit(FRAME, target="y"),
    )
    assert set(multiprocessing.active_children()) <= before
    assert os.environ["OMP_NUM_THREADS"] == "2"
    assert "MKL_NUM_THREADS" not in os.environ


@needs_dask
def test_an_unreachable_scheduler_is_named(run, folder, monkeypatch):
    monkeypatch.setattr("leastwise.parallel.dask_tasks.CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, errors = run(
            "fit", folder / "whole.csv", "--target", "y", "--scheduler", address
        )
    assert status == 2
    assert f"Cannot reach a Dask scheduler at {address}" in errors


@pytest.mark.parametrize("on_cluster", [False, pytest.param(True, marks=needs_dask)])
class TestFaults:
    @pytest.fixture
    def running(self, request, on_cluster, small_memory):
        return on_the_cluster(request) if on_cluster else {}

    def test_a_bad_cell_deep_in_a_file(self, running, write):
        path = write("x,y\n" + "1.5,2\n\n2.5,3\n" * 30_000 + "oops,4\n" + "1.5,2\n" * 50_000)
        with pytest.raises(lw.DataError, match=r'table.csv, row 90002, column "x": "oops"'):
            lw.fit(path, target="y", **running)

    def test_quoted_line_ends_and_a_total_survive_the_cuts(self, running, write):
        path = write("x,y\n" + '"a\n\n\n\n\n\n\nb",1\nc,2\n' * 30_000 + "Total,90000\n")
        assert column(lw.fit(path, target="y", **running)) == pytest.approx([1, 1])

    def test_files_whose_columns_differ(self, running, write):
        write("x,y\n1,2\n", "a.csv")
        with pytest.raises(
            lw.DataError, match=r'b.csv differ from those of .*a.csv: it lacks "x" and adds "z"'
        ):
            lw.fit(write("z,y\n1,2\n", "b.csv").parent, target="y", **running)

    def test_a_truncated_file(self, running, write):
        with pytest.raises(lw.DataError, match="row 60002: the file ends after 1 of 2 cells"):
            lw.fit(write("x,y\n" + "1.5,2\n2.5,3\n" * 30_000 + "1."), target="y", **running)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_fault_while_writing_leaves_nothing(
    run, folder, tmp_path, small_memory, monkeypatch, fault, name
):
    lw.fit(FRAME, target="y", save=tmp_path / "m.json")
    predict = Predictor.__call__

    def fail_later(self, chunk):
        if chunk.first > 5000:
            raise fault
        return predict(self, chunk)

    monkeypatch.setattr(Predictor, "__call__", fail_later)
    status, _, errors = run(
        "predict", tmp_path / "m.json", folder / "whole.csv", "--output", tmp_path / name
    )
    assert [path.name for path in tmp_path.iterdir()] == ["m.json"]
    if isinstance(fault, OSError):
        assert status == 2
        assert f"{name}: No space left" in errors
    else:
        assert status == 130


@pytest.mark.parametrize(
    "reach", [{"window": "2w", "time": "day"}, {"window": 90, "time": "day", "where": "w > 1"}]
)
def test_every_route_gives_the_same_windows_or_is_refused(route, reach):
    data, running = route
    options = {"by": "sale", "min_rows": 40, "weights": "w", **reach}
    if running or hasattr(data, "dask"):
        with pytest.raises(lw.OptionError, match="Dask's workers"):
            lw.fit_rolling(data, "y ~ price + zone", **options, **running)
        return
    fits = lw.fit_rolling(data, "y ~ price + zone", **options)
    expected = lw.fit_rolling(pl.from_pandas(FRAME), "y ~ price + zone", **options)
    for name in ("coefficients", "forecasts"):
        found, wanted = (getattr(one, name).drop("sale", "day") for one in (fits, expected))
        assert found.columns == wanted.columns
        assert np.allclose(found.to_numpy(), wanted.to_numpy(), rtol=1e-9, atol=0, equal_nan=True)
