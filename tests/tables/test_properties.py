"""Laws that hold for any input."""

import csv
import io
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings, strategies as st
from support import clean_text_column

from fitline.errors import FitlineError
from fitline.tables.options import ReadOptions
from fitline.tables.text.pieces import Parser

INPUTS = Path(__file__).parent / "inputs"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)

PARTS = [
    *"0123456789.,-+/: %$()eE'\"年月日１\n\0#",
    "NA",
    "nan",
    "inf",
    "2024",
    "Mar",
    "Total",
    "true",
]
cells = st.lists(st.sampled_from(PARTS), max_size=6).map("".join) | st.text(max_size=4)
plain = st.floats().map(repr) | st.integers(-(10**20), 10**20).map(str) | st.just("")


def outcome(work, *arguments, **options):
    try:
        return work(*arguments, **options)[:3]
    except FitlineError as error:
        assert error.message.text("zh")
        return str(error)


@seeded
@given(st.lists(cells | st.none(), max_size=6), st.sampled_from([None, ".", ","]))
def test_any_column_gives_a_result_or_a_clear_error(column, decimal):
    series = pl.Series("date", column, pl.String)
    with suppress(FitlineError):
        values, notes = clean_text_column(
            series, np.arange(len(column)), ReadOptions(decimal=decimal)
        )
        assert len(values) == len(column)
        # No cell goes missing in silence.
        assert not values.has_nulls() or notes[-1].key == "tables.missing"


@seeded
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'.", "\xa0,"]),
    st.sampled_from(["{}", "${}", "{} €", " {} ", "{} kg"]),
)
def test_any_style_of_number_reads_back_exactly(cents, marks, style):
    spelled = (f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents)
    column = pl.Series([style.format(number) for number in spelled])
    values, _ = clean_text_column(column, np.arange(len(cents)), ReadOptions())
    assert values.to_list() == [n / 100 for n in cents]


@seeded
@given(st.lists(st.tuples(plain, plain | cells), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_the_fast_path_gives_what_the_slow_one_does(read, rows, separator):
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows([("x", "y"), *rows])
    fast = outcome(read, saved.getvalue(), separator=separator, header=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Parser, "_suits_polars", lambda *_: False)
        assert outcome(read, saved.getvalue(), separator=separator, header=1) == fast


@seeded
@given(st.lists(st.lists(cells, max_size=4), max_size=6), st.sampled_from(",;\t "), st.booleans())
def test_any_text_gives_a_table_or_a_clear_error(read, rows, separator, lenient):
    outcome(read, "\n".join(map(separator.join, rows)), lenient=lenient)


@pytest.mark.parametrize("path", sorted(INPUTS.iterdir()), ids=lambda path: path.name)
def test_a_damaged_file_gives_a_table_or_a_clear_error(read, path):
    chance = random.Random(path.name)
    for _ in range(5):
        content = bytearray(path.read_bytes())
        at = chance.randrange(len(content) + 1)
        content[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(4))
        outcome(read, bytes(content))
