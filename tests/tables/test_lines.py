"""Every line of a file is used, or counted in a note with its reason."""

import csv
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import column, messages, terms

import leastwise as lw
from leastwise.tables.sources import content, delimited

ROWS = 600
RANDOM = np.random.default_rng(3)
X = RANDOM.integers(1, 90, ROWS)
Y = 2 * X + RANDOM.integers(1, 30, ROWS)
HEADER = "id,x,y"
MARK = "\N{BYTE ORDER MARK}"


def rows(pattern="r{i},{x},{y}", count=ROWS):
    return [pattern.format(i=i, x=X[i], y=Y[i]) for i in range(count)]


def text(*lines):
    return "\n".join(lines) + "\n"


def with_lines(*inserted, at=300, pattern="r{i},{x},{y}", header=HEADER):
    body = rows(pattern)
    return text(header, *body[:at], *inserted, *body[at:])


def counted_rows(model):
    note = messages(model, "assumed")
    return sum(map(int, re.findall(r"(\d+) rows? [^;]*skipped", note)))


def assert_fits_all(model, count=ROWS):
    assert model.to_dict()["rows"]["used"] == count
    assert_allclose(column(model), np.polyfit(X[:count], Y[:count], 1)[::-1], rtol=1e-9)


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 11)
        monkeypatch.setattr(delimited, "SMALLEST_BLOCK_BYTES", 1 << 10)


REMARK = '"' + "\n".join(['a ""line"", of prose'] * 10) + '"'
SPACED = "{i}  {x}  {y}"
# Each file, with how many of its records are neither data nor the header.
FILES = {
    "hashed ids": (text("id,x,y,z", *rows("#{i},{x},{y},1")[:450], *rows("#{i},{x},{y}")[450:]), 0),
    "hashed ids, short at the end": (
        text("id,x,y,z", *rows("#{i},{x},{y},1")[:450], *rows("#{i},{x},{y}")[450:]).rstrip(),
        0,
    ),
    "spaced hashed ids": (with_lines(pattern="# {i},{x},{y}"), 0),
    "colours": (with_lines(pattern="#{x:x}f{y:03x},{x},{y}"), 0),
    "comments among hashed ids": (
        with_lines("# #7,3,999", "#checked by us", "##8,3,999", pattern="#{i},{x},{y}"),
        3,
    ),
    "a label with a hash": (with_lines().replace("r300,", "#1 hit,").replace("r9,", "#N/A,"), 0),
    "a quoted hash": (with_lines().replace("r300,", '"# 1 seed",'), 0),
    "a hash for a heading": (with_lines(header="#,x,y"), 0),
    "a heading that counts": (with_lines(header="# of rooms,x,y"), 0),
    "a row commented out": (with_lines("# r500,3,99999"), 1),
    "one with no space": (with_lines("#r500,3,99999", at=5), 1),
    "one among numbers": (with_lines("#500,3,99999", pattern="{i},{x},{y}"), 1),
    "the first commented out": (with_lines("# r500,3,99999", at=0), 1),
    "prose with commas": (with_lines("#checked, by us, today", "# so, far, so, good"), 2),
    "a long preamble": ("# a preamble, of x and y\n" * 300 + with_lines(), 300),
    "labels like remarks": (with_lines(pattern="source: web,{x},{y}"), 0),
    "the last label like a remark": (with_lines().replace("r599,", "Note: late,"), 0),
    "a citation": (with_lines("", "Source: us, 2024", "Note: a, b, c, d", at=ROWS), 3),
    "inch marks": (with_lines().replace("r100,", '5" pipe,').replace("r500,", '7" pipe,'), 0),
    "remarks of ten lines": (with_lines(pattern=REMARK + ",{x},{y}"), 0),
    "those and an inch mark": (with_lines(pattern=REMARK + ",{x},{y}").replace(REMARK, '5"', 1), 0),
    "a huge cell": (with_lines().replace("r0,", '"' + "word, word\n" * 30_000 + '",'), 0),
    "a huge line": (with_lines().replace("r599,", "w" * 200_000 + ","), 0),
    "a second table": (with_lines("", "Yearly", HEADER, *rows("a,{y},{x}"), at=ROWS), ROWS + 3),
    "one with no empty row": (with_lines("Yearly figures", HEADER, "a,1,2", at=ROWS), 3),
    "a wider second table": (with_lines("", "a,b,c,d", "1,2,3,4", at=ROWS), 3),
    "a total, then a second table": (
        with_lines(f"Total,{X.sum()},{Y.sum()}", "", "Yearly", "", HEADER, "a,1,2", at=ROWS),
        6,
    ),
    "joined with their titles": ("Sales\n" + with_lines("", "Sales", HEADER), 4),
    "joined with their units": (with_lines(HEADER, ",kg,m", header=HEADER + "\n,kg,m"), 3),
    "joined with marks": (MARK + with_lines(MARK + HEADER), 1),
    "joined with marks and quotes": (MARK + with_lines(MARK + '"id","x","y"'), 1),
    "stacked headings": (with_lines("Who?,How long?,How far?", "{a},{b},{c}", at=0), 2),
    "comments after values": (with_lines().replace("\nr301,", "  # odd, but true\nr301,"), 0),
    "remarks after most values": (
        text("n x y", *rows(SPACED)[:20], *rows(SPACED + "  Not yet checked")[20:]),
        0,
    ),
    "spaces, with a source": (text("n x y", *rows(SPACED), "", "Source: our own survey"), 2),
    "spaces and a tab": (text("x y\tname", *rows('{x}   {y}\t"item {i}"')), 0),
    "spaces or tabs": (text("n\tx y", *rows("{i}\t\t{x} {y}")[:99], *rows(SPACED)[99:]), 0),
    "a header among comments": (text("# x and y", "# n x y", "# -----", *rows(SPACED)), 2),
}


@pytest.mark.parametrize("name", FILES)
def test_every_row_is_used_or_counted(write, blocks, name):
    saved, others = FILES[name]
    model = lw.fit(write(saved), "y ~ x")
    assert_fits_all(model)
    assert counted_rows(model) == others


OTHER_LINES = ["", ",,", "# checked", "# r1,2,999", "#r1,2,999", HEADER, MARK + HEADER]


@given(
    above=st.lists(st.sampled_from(["", "Sales", "# made by us"]), max_size=3),
    among=st.lists(st.tuples(st.integers(0, 40), st.sampled_from(OTHER_LINES)), max_size=8),
    below=st.lists(st.sampled_from(["", "Source: us", "All made up"]), max_size=3),
)
def test_the_counts_add_up_to_the_lines(tmp_path_factory, above, among, below):
    body = rows(count=40)
    for at, line in among:
        body.insert(at, line)
    lines = [*above, HEADER, *body, *below]
    path = tmp_path_factory.mktemp("lines") / "table.csv"
    path.write_bytes(text(*lines).encode())
    model = lw.fit(path, "y ~ x")
    assert_fits_all(model, 40)
    assert 1 + 40 + counted_rows(model) == len(lines)


def test_the_counts_of_several_files_are_added(write):
    write(text(HEADER, "# one", *rows()[:300]), "a.csv")
    folder = write(text(HEADER, "# two", *rows()[300:]), "b.csv").parent
    assert "2 rows of comments skipped" in messages(lw.fit(folder, "y ~ x"), "assumed")


def test_the_counts_are_the_same_on_a_cluster(write, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(delimited, "SHARD_BYTES", 1 << 12)
    settings = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster:
        for name in ("prose with commas", "joined with their titles", "a second table"):
            saved, others = FILES[name]
            model = lw.fit(write(saved), "y ~ x", scheduler=cluster.scheduler_address)
            assert_fits_all(model)
            assert counted_rows(model) == others


def quoted_twice(first, second, gap=400):
    return with_lines().replace("r100,", f"{first},").replace(f"r{100 + gap},", f"{second},")


REFUSED = {
    "a long and a short row": (
        with_lines("a,1,2,3,4", "b,1,2", pattern="r{i},{x},{y},0", header="id,x,y,z"),
        "row 302: 5 cells",
    ),
    "those, beside unused columns": (
        with_lines("a,1,2,3,4,5", "b,1,2,3", pattern="r{i},{x},{y},0,0", header="id,x,y,z,w"),
        "row 302: 6 cells",
    ),
    "quotes that pair up": (quoted_twice('"a', 'b"'), "row 102: a quote opens"),
    "two that open": (quoted_twice('"a', '"b'), "row 102: a quote opens"),
    "ditto marks": (quoted_twice('"', '"', gap=1), "row 102: a quote opens"),
    "a scale is no remark": (text("n x y", *rows(SPACED), "1 2 3 million"), "row 602: 4 cells"),
    "a split label is no remark": (text("n x y", *rows(SPACED), "a b 2 3"), "row 602: 4 cells"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_broken_row_is_refused(write, blocks, name):
    saved, message = REFUSED[name]
    with pytest.raises(lw.DataError, match=message):
        lw.fit(write(saved), "y ~ x")


def test_long_remarks_do_not_pile_up_in_one_block(write, monkeypatch):
    monkeypatch.setattr(content, "CHUNK_BYTES", 1 << 11)
    monkeypatch.setattr(delimited, "SMALLEST_BLOCK_BYTES", 1 << 10)
    monkeypatch.setattr("leastwise.tables.sources.blocks.LONGEST_RECORD_BYTES", 1 << 12)
    assert_fits_all(lw.fit(write(FILES["remarks of ten lines"][0]), "y ~ x"))


def test_one_column_of_integers_needs_no_header(write):
    model = lw.fit(write(text(*rows("{y}"))), "column_1 ~ 1")
    assert column(model) == pytest.approx([Y.mean()])
    assert "row names" not in messages(model, "assumed")


def test_a_sparse_first_row_is_no_title(write):
    body = rows("{x},{y},1,2,3")
    saved = text(f"{X[0]},{Y[0]},,,", *body[1:])
    assert_fits_all(lw.fit(write(saved), "column_2 ~ column_1"))


def test_a_short_row_does_not_make_spaces_separate(write):
    model = lw.fit(write(text("id\tx\ty", *rows("r\t{x}\t{y}", 30), "site 4\t3")), "y ~ x")
    assert_fits_all(model, 30)


def test_titles_in_a_spaced_file_are_not_its_header(write):
    saved = text("Invented station", "It lies on a low hill.", "n x y", *rows(SPACED))
    assert lw.fit(write(saved), "y ~ x").to_dict()["rows"]["used"] == ROWS
    assert "column_" not in str(lw.explore(write(saved)).to_dict())
    assert "Invented" not in str(lw.explore(write(saved)).to_dict())


@pytest.mark.parametrize(
    ("file", "formula", "intercept", "others"),
    [
        ("two_tables.csv", "y ~ x", 6.3339, 10),
        ("qualtrics.csv", "Q2 ~ Q1", 6.3339, 2),
        ("yfinance.csv", "Close ~ Volume", 6.3339, 2),
        ("comment_header.txt", "column_3 ~ column_2", 6.8339, 5),
        ("station.txt", "y ~ x", 6.3339, 2),
        ("tabs_and_spaces.data", "y ~ x", 6.3339, 0),
    ],
)
def test_awkward_files(data, file, formula, intercept, others):
    model = lw.fit(data / "awkward" / file, formula)
    assert model.to_dict()["rows"]["used"] == 12
    assert column(model) == pytest.approx([intercept, 2.7422], abs=1e-4)
    assert counted_rows(model) == others


def test_an_index_below_stacked_headings_has_its_own_name(write):
    saved = text("Price,y,x", "Ticker,ZZZ,ZZZ", "Day,,", *rows("{i},{y},{x}"))
    assert terms(lw.fit(write(saved), "y ~ Day"))[1] == "Day"


def test_a_row_of_words_after_an_empty_row_does_not_end_the_table(write):
    path = write(with_lines("", "late,refused,declined"))
    assert_fits_all(lw.fit(path, "y ~ x", na=["refused", "declined"]))
    with pytest.raises(lw.DataError, match=r"refused|declined"):
        lw.fit(path, "y ~ x")


@pytest.mark.parametrize("word", ["lakh", "Millionen", "kg"])
def test_a_multiple_or_a_unit_is_not_a_remark(write, word):
    path = write(with_lines(f"a 3 730 {word}", pattern="r{i} {x} {y}", header="id x y"))
    with pytest.raises(lw.DataError, match="row 302"):
        lw.fit(path, "y ~ x")


def test_rotated_files_are_read_and_overlapping_names_are_read_once(write):
    first = write(text(HEADER, *rows()[:300]), "log.csv")
    write(text(HEADER, *rows()[300:]), "log.csv.1")
    folder = first.parent
    for source in (folder, [folder, first], [folder, folder / "*.csv"]):
        assert_fits_all(lw.fit(source, "y ~ x"))


def test_a_long_cell_leaves_the_limit_of_the_csv_module_alone(write):
    limit = csv.field_size_limit()
    remark = "a" * (limit + 1)
    path = write(f'x,y,remark\n1,3,"{remark}"\n# a comment\n2,5,b\n3,7,c\n')
    assert list(lw.fit(path, "y ~ x").coefficients["estimate"]) == pytest.approx([1, 2])
    assert csv.field_size_limit() == limit
