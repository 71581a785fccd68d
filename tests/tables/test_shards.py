"""The same rows give the same model, however they are cut into files and chunks."""

import tracemalloc
from datetime import date, time, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracle import column, terms

import leastwise as lw
from leastwise.tables.sources import content, delimited, multi_file


@pytest.fixture(params=["kept", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(delimited, "MEMORY_BYTES", 0)
        monkeypatch.setattr(multi_file, "MEMORY_BYTES", 0)


@pytest.fixture
def folder(write, tmp_path):
    """Write each text as a file, and return their folder."""

    def folder(*texts):
        for number, text in enumerate(texts):
            write(text, f"{number}.csv")
        return tmp_path

    return folder


POINTS = "x,y\n6.096,12.192\n3.048,6.096\n1.524,3.048\n"


@pytest.mark.parametrize(
    "other",
    [
        "x;y\n6,096;12,192\n9,144;18,288\n",  # only the other file's sizes can settle this one
        "x;y\n6,096;12,192\n9,125;18,25\n",
        "y;x\n2.500,5;1.250,25\n4.000;2.000\n",
        'x,y\n"6,096","12,192"\n"9,125","18,25"\n',
        "x\ty\n6,5\t13\n9,144\t18,288\n",
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_each_file_has_its_own_decimal_mark(folder, either_way, other, step):
    files = folder(*[POINTS, other][::step])
    model = lw.fit(files, "y ~ x")
    assert_allclose(column(model), [0, 2], atol=1e-9)
    assert {"6.096", "3.048"} <= {f"{y / 2:.3f}" for y in model.predict(files)[:, 0]}


def test_a_file_in_doubt_follows_those_that_look_like_it(folder):
    files = folder("x;y\n1.250;2501\n3.000;6001\n", "x,y\n1.5,4\n2.125,5.25\n", "x;y\n90,5;182\n")
    assert_allclose(column(lw.fit(files, "y ~ x")), [1, 2])


def test_the_decimal_option_settles_only_the_file_in_doubt(folder):
    files = folder(POINTS, "x;y\n1.250;2.500\n3.000;6.000\n")
    with pytest.raises(lw.DataError, match=r'1.csv, row 2, column "y": "2.500".*--decimal'):
        lw.fit(files, "y ~ x")
    explored = lw.explore(files, decimal=",").to_dict()["columns"][0]
    assert (explored["min"], explored["max"]) == (1.524, 3000)


def test_files_share_one_unit(folder):
    with pytest.raises(lw.DataError, match="lb"):
        lw.fit(folder("x,y\n1.5 kg,2\n2 kg,3\n3 kg,5\n", "x;y\n2,5 lb;4\n"), "y ~ x")


def test_rows_of_units_agree_though_the_first_file_has_none(folder):
    files = folder("x,y\n1,2\n2,5\n", "x,y\nkg,m\n1,2\n2,5\n", "x,y\ng,m\n1,2\n2,5\n")
    with pytest.raises(lw.DataError, match='"x" is in kg in'):
        lw.fit(files, "y ~ x")


def dated(pattern, days, separator=","):
    """A file in which y is the day, counted from 1970."""
    rows = [f"{date(1970, 1, 1) + timedelta(day):{pattern}}{separator}{day}\n" for day in days]
    return f"day{separator}y\n" + "".join(rows)


TELLING = [19724, 19740, 19750]  # 2, 18 and 28 January 2024
IN_DOUBT = [19756, 19790]  # 3 February and 8 March


@pytest.mark.parametrize(
    "texts",
    [
        [dated("%d/%m/%Y", TELLING), dated("%m/%d/%Y", TELLING), dated("%Y-%m-%d", IN_DOUBT)],
        [dated("%m/%d/%Y", IN_DOUBT), dated("%m/%d/%Y", TELLING)],
        [dated("%m/%d/%Y", TELLING), dated("%d.%m.%Y", IN_DOUBT)],
    ],
)
def test_each_file_has_its_own_order_of_dates(folder, either_way, texts):
    assert_allclose(column(lw.fit(folder(*texts), "y ~ day")), [0, 1], atol=1e-6)


def test_dates_in_doubt_do_not_follow_a_file_of_another_dialect(folder):
    files = folder(dated("%m/%d/%Y", TELLING), dated("%d/%m/%Y", IN_DOUBT, ";"))
    with pytest.raises(lw.DataError, match=r'1.csv, row 2, column "day".*--date-order'):
        lw.fit(files, "y ~ day")
    assert_allclose(column(lw.fit(files, "y ~ day", date_order="dmy")), [0, 1], atol=1e-6)


@pytest.mark.parametrize("codes", [("001", "002"), ("1", "2.0"), ("1.50", "1e3")])
@pytest.mark.parametrize("cut", ["files", "chunks"])
def test_codes_keep_their_spelling_where_they_look_like_numbers(
    folder, either_way, monkeypatch, codes, cut
):
    early = "".join(f"{codes[row % 2]},{row % 2}\n" for row in range(100))
    late = f"{codes[0]},0\n" + "A1,5\n" * 150
    monkeypatch.setattr(content, "CHUNK_BYTES", 256)
    monkeypatch.setattr(delimited, "SMALLEST_BLOCK_BYTES", 0)
    texts = [early, late] if cut == "files" else [early + late]
    files = folder(*("g,y\n" + text for text in texts))
    model = lw.fit(files, "y ~ g")
    assert terms(model) == terms(lw.fit(files, "y ~ C(g)"))
    assert_allclose(column(model), [5, -5, -4])


@pytest.mark.parametrize(
    ("cells", "coefficients"),
    [
        (["48201", "36061"] * 40 + ["01001"] * 10, 3),  # codes, whose zeros come late
        (["12", "3", "145"] * 25 + ["07"] * 15, 2),  # numbers, though the last rows look like codes
        ([f"{pressure}psi" for pressure in range(90)], 2),  # no few rows show that psi is a unit
        (["7"] * 60 + [f"T{ticket}" for ticket in range(30)], 31),  # nor that these are no slips
    ],
)
def test_a_column_has_the_meaning_that_all_its_rows_show(folder, either_way, cells, coefficients):
    rows = [f"{cell},{row % 7}\n" for row, cell in enumerate(cells)]
    files = folder(*("x,y\n" + "".join(rows[start : start + 10]) for start in range(0, 90, 10)))
    model = lw.fit(files, "y ~ x")
    expected = lw.fit({"x": cells, "y": [row % 7 for row in range(90)]}, "y ~ x")
    assert (len(terms(model)), terms(model)) == (coefficients, terms(expected))
    assert_allclose(column(model), column(expected), atol=1e-10)


@pytest.mark.parametrize(
    ("first", "second", "meaning"),
    [
        ([True, False, True], [0, 1, 1], "true and false"),
        ([timedelta(hours=hours) for hours in (1, 2, 4)], [1.0, 2.0, 5.0], "durations"),
        ([time(1), time(2), time(4)], [timedelta(days) for days in (1, 2, 4)], "times of day"),
        ([date(2024, 1, day) for day in (1, 2, 4)], [19730, 19731, 19735], "dates"),
    ],
)
def test_shards_that_store_different_things_are_refused(tmp_path, first, second, meaning):
    for name, x in {"a": first, "b": second}.items():
        pl.DataFrame({"x": x, "y": [1, 2, 4]}).write_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(lw.DataError, match=rf'"x" holds .*{meaning} in \S*a.parquet'):
        lw.fit(tmp_path, "y ~ x")


def test_shards_may_differ_in_how_they_store_numbers(tmp_path):
    shards = [[1, 2], [2.5, 4.0], ["5", "7.5"], pl.Series([None, None], dtype=pl.Boolean)]
    targets = [[3, 5], [6, 9], [11, 16], [0, 0]]
    for number, (x, y) in enumerate(zip(shards, targets, strict=True)):
        pl.DataFrame({"x": x, "y": y}).write_parquet(tmp_path / f"{number}.parquet")
    assert_allclose(column(lw.fit(tmp_path, "y ~ x")), [1, 2])


def test_a_long_cluster_id_takes_little_memory():
    random = np.random.default_rng(0)
    short = [f"c{row // 2}" for row in range(20_000)]
    long = [name + "!" * 1000 + name if name in ("c0", "c1") else name for name in short]
    frame = pl.DataFrame({"x": random.normal(size=20_000), "y": random.normal(size=20_000)})
    expected = lw.fit(frame.with_columns(id=pl.Series(short)), "y ~ x", cluster="id")
    tracemalloc.start()
    try:
        model = lw.fit(frame.with_columns(id=pl.Series(long)), "y ~ x", cluster="id")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 25e6  # one array of ids, each as wide as the longest, would take 40 MB
    assert_allclose(column(model, "std_error"), column(expected, "std_error"), rtol=1e-10)
