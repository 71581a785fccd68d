"""Statistics packages' files, archives, compression and encodings."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from oracle import column, messages, terms

import leastwise as lw
from leastwise.options import TableOptions
from leastwise.tables.sources import content, delimited, json_rows
from leastwise.tables.sources.opening import open_table

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

X = [3, 9, 4, 12, 7, 15, 2, 10, 6, 13, 5, 11]
Y = [16, 31, 15, 42, 22, 50, 12, 29, 27, 38, 21, 39]
FRAME = pd.DataFrame({"x": X, "y": Y}, dtype=float)
CSV = FRAME.to_csv(index=False).encode()
OTHER = FRAME.assign(y=-FRAME.y).to_csv(index=False).encode()
LINE = np.polyfit(X, Y, 1)[::-1]


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, stored in files.items():
            archive.writestr(name, stored)
    return stream.getvalue()


def tarred(files):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        for name, stored in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(stored)
            archive.addfile(entry, io.BytesIO(stored))
    return stream.getvalue()


def workbook():
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as book:
        for name, sign in [("down", -1), ("up", 1)]:
            sheet = book.add_worksheet(name)
            sheet.write_column(0, 0, ["x", *X])
            sheet.write_column(0, 1, ["y", *(sign * FRAME.y)])
    return stream.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "zip": lambda stored: zipped({"t.csv": stored}),
    "tar": lambda stored: tarred({"./data/t.csv": stored}),
}


@pytest.mark.parametrize("name", ["t.dta", "t.sav", "t.arff", "t.zip", "t.csv.bz2"])
def test_files_as_others_saved_them(data, name):
    assert_allclose(column(lw.fit(data / "awkward" / name, "y ~ x")), LINE)


# Packing.


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("stored", [CSV, FRAME.to_parquet()], ids=["csv", "parquet"])
def test_a_packed_table(write, packer, stored):
    packed = PACKERS[packer](stored)
    assert_allclose(column(lw.fit(write(packed), "y ~ x")), LINE)
    assert_allclose(column(lw.fit(io.BytesIO(packed), "y ~ x")), LINE)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_packed_table_that_is_cut_short(write, packer):
    packed = PACKERS[packer](CSV)
    with pytest.raises(lw.DataError, match="cut short"):
        lw.fit(write(packed[: len(packed) * 2 // 3]), "y ~ x")


@pytest.mark.parametrize("packer", PACKERS)
def test_much_text_in_a_small_file_is_not_kept_in_memory(write, monkeypatch, packer):
    monkeypatch.setattr(delimited, "MEMORY_BYTES", 1 << 17)
    monkeypatch.setattr(content, "MEASURED_BYTES", 1 << 18)
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 17)
    header, _, body = CSV.partition(b"\n")
    path = write(PACKERS[packer](header + b"\n" + body * 4000))
    assert path.stat().st_size < 1 << 13
    assert not open_table(path, TableOptions()).fits_in_memory
    model = lw.fit(path, "y ~ x")
    assert model.to_dict()["rows"]["used"] == 48_000
    assert_allclose(column(model), LINE)


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_of_several_tables(write, pack):
    path = write(pack({"in/down.txt": OTHER, "in/up.csv": CSV, "README.txt": b"Hello"}))
    with pytest.raises(lw.DataError, match=r'2 tables: "in/down.txt", "in/up.csv".*--sheet'):
        lw.fit(path, "y ~ x")
    for sheet in ["in/up.csv", "up.csv", "UP", 2]:
        assert_allclose(column(lw.fit(path, "y ~ x", sheet=sheet)), LINE)
    with pytest.raises(lw.OptionError, match='no table "sideways"'):
        lw.fit(path, "y ~ x", sheet="sideways")


def test_documents_in_an_archive_are_not_tables(write):
    files = {"README": b"Hello", "__MACOSX/._t.csv": b"\0", "t.csv": CSV, "guide.pdf": b"%PDF-"}
    model = lw.fit(write(zipped(files)), "y ~ x")
    assert_allclose(column(model), LINE)
    assert 'only "t.csv", of 4 files' in messages(model, "assumed")


def test_the_sheet_of_a_workbook_in_an_archive(write):
    path = write(zipped({"book.xlsx": workbook()}))
    assert_allclose(column(lw.fit(path, "y ~ x", sheet="up")), LINE)


# Statistics packages.


@pytest.mark.parametrize("kind", ["dta", "sav", "por", "xport"])
def test_a_file_of_a_statistics_package(tmp_path, write, kind):
    getattr(pyreadstat, f"write_{kind}")(FRAME, tmp_path / "t")
    assert_allclose(column(lw.fit(tmp_path / "t", "y ~ x")), LINE)
    stored = (tmp_path / "t").read_bytes()
    with pytest.raises(lw.DataError, match="cannot be read as a file of"):
        lw.fit(write(stored[: len(stored) // 3]), "y ~ x")


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_files_of_another_writer(tmp_path, version):
    frame = FRAME.assign(g=pd.Categorical(["a", "a", "b"] * 4))
    frame.to_stata(tmp_path / "t.dta", version=version, write_index=False)
    model = lw.fit(tmp_path / "t.dta", target="y")
    design = np.column_stack([np.ones(12), X, frame.g == "b"])
    assert terms(model) == ["(intercept)", "x", "g[b]"]
    assert_allclose(column(model), np.linalg.lstsq(design, FRAME.y, rcond=None)[0])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({1: "north", 2: "south", 3: "east"}, ["g[east]", "g[south]"]),
        ({1: "18-24", 2: "25-34", 3: "35+"}, ["g[25-34]", "g[35+]"]),
        ({1: "north", 2: "other", 3: "other"}, ["g[other (2)]", "g[other (3)]"]),
        ({1: "never", 3: "always"}, ["g"]),
        ({1: "never", 2: "2", 3: "always"}, ["g"]),
    ],
)
@pytest.mark.parametrize("kind", ["dta", "sav"])
def test_value_labels(tmp_path, kind, labels, expected):
    frame = FRAME.assign(g=[1, 1, 2, 3] * 3)
    save = getattr(pyreadstat, f"write_{kind}")
    save(frame, tmp_path / "t", variable_value_labels={"g": labels})
    assert sorted(terms(lw.fit(tmp_path / "t", "y ~ g"))[1:]) == expected


def test_declared_missing_values(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"x": [*X, 99, -5], "y": [*Y, 1, 1]}),
        tmp_path / "t.sav",
        missing_ranges={"x": [99, {"lo": -9, "hi": -1}]},
        variable_value_labels={"x": {99: "refused"}},
    )
    pyreadstat.write_dta(
        pd.DataFrame({"x": [*X, "a"], "y": [*Y, 1]}),
        tmp_path / "t.dta",
        missing_user_values={"x": ["a"]},
    )
    for name in ["t.sav", "t.dta"]:
        assert_allclose(column(lw.fit(tmp_path / name, "y ~ x")), LINE)


def test_a_time_past_24_hours_does_not_wrap(tmp_path):
    seconds = FRAME.assign(x=FRAME.x * 6 * 3600)
    pyreadstat.write_sav(seconds, tmp_path / "t.sav", variable_format={"x": "TIME8"})
    assert_allclose(column(lw.fit(tmp_path / "t.sav", "y ~ x")), LINE * [1, 4])


def test_arff(write):
    header = (
        "% a long comment\n" * 100
        + "@RELATION\tmy table\n@ATTRIBUTE\t'the x'\tINTEGER\n@attribute size {1, 2}\n"
        + '@attribute day date "yyyy-MM-dd"\n@attribute note string\n@attribute y real\n@data\n'
    )
    rows = [f"{x / 2},{1 + x % 2},2024-01-{x:02},'é, b',{y}\n" for x, y in zip(X, Y, strict=True)]
    path = write(header + "".join(rows) + "?,1,?,?,7\n")
    assert_allclose(column(lw.fit(path, "y ~ `the x`")), LINE * [1, 2])
    assert column(lw.fit(path, "y ~ day"))[1] == pytest.approx(LINE[1])
    assert terms(lw.fit(path, "y ~ size"))[1] == "size[1]"
    with pytest.raises(lw.DataError, match=r"cannot be read as ARFF.*line 108"):
        lw.fit(write(header + "1,3,?,?,7\n"), "y ~ size")


@pytest.mark.parametrize(
    ("stored", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\5\0"), "an R data file"),
        (lzma.compress(b"RDX3\nX\n\0\0\0\3"), "an R data file"),
        (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
        (b"SQLite format 3\0\x10\0", "an SQLite database"),
        (b"\n<!DOCTYPE html>\n<p>Please sign in</p>", "a web page"),
        (zipped({"[Content_Types].xml": b"", "word/document.xml": b""}), "a Word or"),
        (b"\1\2\0\0\xff\x81", "neither text nor a format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(write, stored, name):
    with pytest.raises(lw.DataError, match=f"table.csv is {name}") as refusal:
        lw.fit(write(stored), "y ~ x")
    assert "Set --encoding" not in str(refusal.value)


# JSON.

RECORDS = [
    {"remark": 'NaN, "NaN"', "x": x, "y": y} for x, y in zip([*X, np.nan], [*Y, 1], strict=True)
]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize("text", [JSON_LINES, json.dumps(RECORDS)], ids=["lines", "array"])
def test_json_with_nan(write, text):
    model = lw.fit(write(text), "y ~ x")
    assert_allclose(column(model), LINE)
    assert model.predict(write(text), keep=["remark"])["remark"][0] == 'NaN, "NaN"'
    with pytest.raises(lw.DataError, match=r"row 13.*is infinite"):
        lw.fit(write(text.replace(": NaN", ": Infinity")), "y ~ x")


def test_large_json_lines_are_read_in_blocks(write, monkeypatch):
    monkeypatch.setattr(json_rows, "MEMORY_BYTES", 100)
    monkeypatch.setattr(content, "CHUNK_BYTES", 100)
    path = write(JSON_LINES + '{"y": 2.5, "x": 1.5, "late": true}\n')
    assert not open_table(path, TableOptions()).fits_in_memory
    assert_allclose(column(lw.fit(path, "y ~ x")), np.polyfit([*X, 1.5], [*Y, 2.5], 1)[::-1])


# Encodings.


NEEDS_DETECTOR = pytest.mark.skipif(
    sys.version_info >= (3, 15), reason="the detector of encodings has no build for this Python"
)


@pytest.mark.parametrize(
    ("name", "area", "district", "level"),
    [("gbk.csv", "面积", "区", "西区"), ("sjis.csv", "面積", "地区", "西")],
)
@NEEDS_DETECTOR
def test_east_asian_files(data, name, area, district, level):
    model = lw.fit(data / "awkward" / name, target="y", features=[area])
    assert_allclose(column(model), LINE)
    by_district = lw.fit(data / "awkward" / name, target="y", features=[district])
    assert terms(by_district)[1] == f"{district}[{level}]"


@pytest.mark.parametrize(
    ("encoding", "name", "levels"),
    [
        ("cp1252", "Größe", ["a", "b"]),
        ("cp1252", "Temperature(°C)", ["a", "b"]),
        ("cp1252", "m²", ["a", "b"]),
        ("cp1252", "dust (µg/m³)", ["under 3 µm", "over 3 µm"]),
        ("cp1252", "price (£)", ["a", "b"]),
        ("cp1252", "año", ["España", "Perú"]),
        ("cp1252", "x", ["a", "é"]),
        ("cp1252", "x", ["Malmö", "Tromsø"]),
        ("utf-16", "面积", ["a", "é"]),
        ("utf-8", "x", ["a", "é"]),
        pytest.param("gbk", "价格", ["上海", "北京"], marks=NEEDS_DETECTOR),
        pytest.param("cp932", "価格", ["大阪", "東京①"], marks=NEEDS_DETECTOR),
        pytest.param("cp949", "면적", ["부산", "서울"], marks=NEEDS_DETECTOR),
        pytest.param("cp1251", "площадь", ["Казань", "Москва"], marks=NEEDS_DETECTOR),
    ],
)
def test_an_encoding_is_found(write, encoding, name, levels):
    first, second = levels
    frame = FRAME.rename(columns={"x": name}).assign(g=[first, first, second] * 4)
    model = lw.fit(write(frame.to_csv(index=False).encode(encoding)), target="y")
    assert terms(model) == terms(lw.fit(frame, target="y"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_western_text_needs_no_detector(write, monkeypatch, encoding):
    monkeypatch.setitem(sys.modules, "chardetng_py", None)
    frame = FRAME.rename(columns={"x": "Größe (°C)"})
    model = lw.fit(write(frame.to_csv(index=False).encode(encoding)), target="y")
    assert terms(model) == terms(lw.fit(frame, target="y"))


@pytest.mark.parametrize("pattern", ["£{}", "{}°", "{} m²", "{} €", "{} µm"])
def test_a_symbol_down_a_long_column_stays_cp1252(write, pattern):
    text = "x,y\n" + "".join(f"{pattern.format(x)},{2 * x + 1}\n" for x in range(500))
    model = lw.fit(write(text.encode("cp1252")), "y ~ x")
    assert "encoding cp1252" in messages(model, "assumed")
    assert_allclose(column(model), [1, 2])


def test_long_utf8_is_not_mistaken_where_the_sample_cuts_a_character(write):
    for padding in range(3):
        text = f"g,y\n{'a' * padding}東,0\n" + f"{'東京' * 20},1\n{'大阪' * 20},2\n" * 400
        assert "encoding" not in messages(lw.fit(write(text), "y ~ g"), "assumed")


# Streams.


def test_the_file_behind_a_stream_is_not_overwritten(run, write, monkeypatch):
    path = write(CSV)
    with path.open() as stream:
        monkeypatch.setattr(
            "sys.stdin", io.TextIOWrapper(io.FileIO(stream.fileno(), closefd=False))
        )
        status, _, errors = run("fit", "-", "y ~ x", "--save", path)
    assert status != 0
    assert "is an input" in errors
    with path.open() as stream, pytest.raises(lw.FileError, match="is an input"):
        lw.fit(stream, "y ~ x", report=path)
    assert path.read_bytes() == CSV


def survey_with_code(label, folder):
    frame = pd.DataFrame({"x": [1.0, 2, 3, 4, 5, -9], "y": [2.0, 3, 5, 4, 7, 1]})
    labels = {"x": {1: "Never", 5: "Always", -9: label}}
    pyreadstat.write_sav(frame, folder / "t.sav", variable_value_labels=labels)
    return folder / "t.sav"


@pytest.mark.parametrize("label", ["Refused", "-9. Don't know", "NOT APPLICABLE"])
def test_a_code_that_is_labelled_as_no_answer_is_missing(label, tmp_path):
    model = lw.fit(survey_with_code(label, tmp_path), "y ~ x")
    assert_allclose(column(model), [0.9, 1.1])  # by hand, from the other five rows
    assert f'-9 "{label}" in x as missing' in messages(model, "assumed")


def test_another_labelled_code_that_lies_apart_is_named(tmp_path):
    path = survey_with_code("Verweigert", tmp_path)
    note = messages(lw.fit(path, "y ~ x"), "assumed")
    assert '-9 "Verweigert" in x as numbers' in note
    assert "Always" not in note
    assert lw.fit(path, "y ~ x", na=["-9"]).to_dict()["rows"]["used"] == 5
