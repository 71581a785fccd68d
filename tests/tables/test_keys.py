"""Keys agree with the rule for levels, however the rows are cut and whatever type holds them."""

import datetime as dt
from collections import Counter
from functools import reduce

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leastwise as lw
from leastwise.tables.cells.column_types import ColumnType
from leastwise.tables.cells.text import MISSING_NAME, level_key
from leastwise.tables.keys import tally
from leastwise.tables.keys.integers import NO_LEVEL, ranked
from leastwise.tables.keys.levels import Coded
from leastwise.tables.keys.tally import Tally
from leastwise.tables.scan import Reader
from leastwise.tables.table import Chunk

TRICKY = [
    *["1", "1.0", "1,00", "01", "+1", "-0", "0", "-1", "10", "2", "1,5", "1.5", "1.", "-999", " 2"],
    *["a", "A", "a.", "a  b", "A b", "Straße", "STRASSE", "é", "e\u0301", "É", "Я", "я", "\uff11"],
    *["", " ", "NA", "n/a", ".", MISSING_NAME, "9" * 19, "9" * 18, None],
]
CELLS = st.lists(st.sampled_from(TRICKY) | st.text(max_size=3), max_size=25)
READER = Reader(
    column_types=dict.fromkeys("ab", ColumnType("category")),
    spellings={"a": "a", "b": "b"},
    na=("-999",),
    exceptions={},
)


def chunk_of(**columns):
    return Chunk(label="t", columns=columns, count=len(columns["a"]), numbering=1)


def coded(cells, case_sensitive=False):
    return READER.key(chunk_of(a=cells), ("a",), case_sensitive)


def text(cells):
    return pl.Series(cells, dtype=pl.String)


def by_the_rule(cells, case_sensitive=False):
    names, codes = READER.levels(chunk_of(a=cells), "a")
    keys = [None if name == MISSING_NAME else level_key(name, case_sensitive) for name in names]
    return [keys[code] for code in codes]


def keys_of(levels, codes, part=0):
    keys = levels.parts[part].keys.cast(pl.String).to_list()
    return [None if code == NO_LEVEL else keys[code] for code in codes]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(CELLS, st.booleans())
def test_text_follows_the_rule_for_levels(cells, case_sensitive):
    found = coded(text(cells), case_sensitive)
    expected = by_the_rule(text(cells), case_sensitive)
    assert keys_of(found.levels, found.codes) == expected
    assert len(found.levels) == len(set(expected) - {None})


def test_every_early_character_follows_the_rule():
    points = [*range(0x500), *range(0x4E00, 0xA000, 97)]
    cells = text([f"x{chr(point)}y" for point in points])
    found = coded(cells)
    assert keys_of(found.levels, found.codes) == by_the_rule(cells)


@pytest.mark.parametrize(
    "cells",
    [
        np.array([3, -999, 3, 10**15], np.int64),
        np.array([3, 200, 3], np.uint8),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([3.0, np.nan, -2.0]),
        np.array([3.0, 0.5, np.nan, np.inf], np.float32),
        pl.Series([7, None, -7]),
        pl.Series([None, None]),
        pl.Series([True, None, False]),
        pl.Series([dt.date(2020, 1, 2), None, dt.date(2019, 5, 5)] * 4000),
        pl.Series(["b", None, "B", "a"] * 3000, dtype=pl.Categorical),
    ],
)
def test_typed_columns_follow_the_rule_for_levels(cells):
    found = coded(cells)
    assert keys_of(found.levels, found.codes) == by_the_rule(cells)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-5, 40), max_size=30))
def test_whole_numbers_are_ranked_as_numpy_ranks_them(numbers):
    array = np.array(numbers, np.int64)
    distinct, codes = np.unique(array, return_inverse=True)
    assert ranked(array).distinct.tolist() == distinct.tolist()
    assert ranked(array).codes.tolist() == codes.tolist()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(TRICKY), st.sampled_from(TRICKY[:10])), max_size=25),
    st.integers(1, 9),
    st.sampled_from([("a",), ("a", "b")]),
)
def test_levels_counts_and_ids_do_not_depend_on_the_chunks(rows, length, columns):
    def key(some):
        chunk = chunk_of(a=text([row[0] for row in some]), b=text([row[1] for row in some]))
        return READER.key(chunk, columns, False)

    whole = key(rows)
    pieces = [key(rows[at : at + length]) for at in range(0, len(rows) + 1, length)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "FEWEST_MERGED_LEVELS", 3)
        levels, (counts,) = reduce(Tally.merge, map(Tally.of_rows, pieces)).whole
    assert levels.names(columns).equals(Tally.of_rows(whole).whole.levels.names(columns))
    codes = np.concatenate([levels.codes_of(piece) for piece in pieces])
    by_part = [by_the_rule(text([row[at] for row in rows])) for at in range(len(columns))]
    expected = [None if None in row else row for row in zip(*by_part, strict=True)]
    found = zip(*(keys_of(levels, codes, at) for at in range(len(columns))), strict=True)
    assert [None if None in row else row for row in found] == expected
    assert dict(enumerate(counts)) == Counter(codes[codes != NO_LEVEL].tolist())
    assert len(set(levels.ids)) == len(levels)
    for piece in pieces:
        assert levels.ids[levels.find(piece.levels)].tolist() == piece.levels.ids.tolist()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(2**63), 2**63 - 1).map(str) | st.sampled_from(TRICKY[:14]), max_size=4)
)
def test_digits_are_a_number_only_in_their_plainest_spelling(cells):
    found = coded(text(cells))
    assert keys_of(found.levels, found.codes) == by_the_rule(text(cells))


def test_a_new_table_is_looked_up_whatever_its_type():
    levels = coded(np.array([30, 4, 100])).levels
    assert levels.labels().to_list() == ["4", "30", "100"]
    assert levels.codes_of(coded(text(["100.0", "x", "", "04", "4"]))).tolist() == [
        2,
        -1,
        -1,
        -1,
        0,
    ]
    assert levels.codes_of(coded(np.array([30.0, 5.0]))).tolist() == [1, -1]


def test_a_level_is_named_by_its_first_spelling():
    levels = coded(text(["Oslo ", "paris", "OSLO", "New  York"])).levels
    assert levels.labels().to_list() == ["New York", "Oslo", "paris"]


@pytest.mark.parametrize("run", [1, 5])
def test_long_columns_of_many_levels_follow_the_rule(run):
    random = np.random.default_rng(0)
    spellings = [*TRICKY, *(f"Unit {number}" for number in range(3000))]
    cells = text(spellings).gather(random.integers(0, len(spellings), 12_000).repeat(run))
    for column in (cells, cells.drop_nulls(), pl.Series(random.integers(0, 3000, 12_000) / 4)):
        found = coded(column)
        assert keys_of(found.levels, found.codes) == by_the_rule(column)


@pytest.mark.parametrize(("other", "clusters"), [("ZA", 3), ("South Africa", 2)])
def test_na_is_a_cluster_only_among_codes_in_a_long_table(other, clusters):
    x, y = np.random.default_rng(0).standard_normal((2, 12_000))
    table = pl.DataFrame({"x": x, "y": y, "country": ["FR", "NA", other] * 4000})
    model = lw.fit(table, "y ~ x", cluster="country", folds=0, no_checks=True)
    assert model.to_dict()["statistics"]["clusters"] == clusters


@settings(max_examples=200)
@given(
    known=st.lists(st.integers(0, 5), max_size=12),
    given_numbers=st.lists(st.integers(-1, 6), max_size=6),
    offset=st.sampled_from([0, -3, 2**40, -(2**62)]),
)
def test_whole_numbers_find_their_places_among_other_levels(known, given_numbers, offset):
    levels = Coded.of_integers(np.array(known, np.int64) + offset).levels
    coded = Coded.of_integers(np.array(given_numbers, np.int64) + offset)
    places = {number: place for place, number in enumerate(sorted(set(known)))}
    assert levels.codes_of(coded).tolist() == [places.get(one, NO_LEVEL) for one in given_numbers]


def test_a_key_may_have_a_name_that_polars_takes_for_a_pattern():
    x, y = np.random.default_rng(0).normal(size=(2, 60))
    plain = pl.DataFrame({"g": np.resize(list("abcdef"), 60), "x": x, "y": y})
    odd = plain.rename({"g": "^g$"})
    for fit, option in ((lw.fit, "cluster"), (lw.fit_groups, "by")):
        expected = fit(plain, "y ~ x", **{option: "g"}).coefficients
        assert fit(odd, "y ~ x", **{option: "^g$"}).coefficients.rows() == expected.rows()
