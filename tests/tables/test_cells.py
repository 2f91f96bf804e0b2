"""The cell rules: numbers, dates, truth values, labels and missing values."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from support import clean_text_column

from fitline.errors import FitlineError
from fitline.tables.options import ReadOptions


def clean(cells, name="x", **options):
    """`cells` are written with | between them, and numbered from 1."""
    column = pl.Series(name, cells.split("|"))
    values, notes = clean_text_column(column, np.arange(len(column)) + 1, ReadOptions(**options))
    assert all(note.text("zh") for note in notes)
    return values.to_list(), " ".join(map(str, notes))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1| 2 |+3|.5|5.|1e-3|1E+2|'7", [1, 2, 3, 0.5, 5, 0.001, 100, 7]),
        ("1,204|980", [1204, 980]),
        ("1,204|980,5", [1.204, 980.5]),
        ("0,204|1,204", [0.204, 1.204]),
        ("1.204,5|2.500|7", [1204.5, 2500, 7]),
        ("1.204.000|2.500", [1204000, 2500]),
        ("1,204.5|12,34,567", [1204.5, 1234567]),
        ("1\xa0204,5|12 000|1'204", [1204.5, 12000, 1204]),
        ("1,5E-3|2,5", [0.0015, 2.5]),
        ("5.5%|12 %|-7％|0", [0.055, 0.12, -0.07, 0]),
        ("0.1|0.2|30%", [0.1, 0.2, 0.3]),
        ("$1,130.25|-$5|$-6|($7)|$ (8)|9", [1130.25, -5, -6, -7, -8, 9]),
        ("12,5 €|1.200,00 €", [12.5, 1200]),
        ("￥１，２００|¥5|30元", [1200, 5, 30]),
        ("１７０．５|−3|－４", [170.5, -3, -4]),
        ("(12)|3-|4-|5", [-12, -3, -4, 5]),
        ("48 kg|52.5kg", [48, 52.5]),
        ("50m2|70.5 m2", [50, 70.5]),
        ("1.5 bar|2.5 bar|3 bar", [1.5, 2.5, 3]),
        ("1|NA|n/a|#N/A|-|—|NULL|None|nan|#DIV/0!|.| ", [1, *[None] * 11]),
        ("1|inf|-inf", [1, np.inf, -np.inf]),
        ("TRUE|false|NA| True", [True, False, None, True]),
    ],
)
def test_values(cells, values):
    assert clean(cells)[0] == values


@pytest.mark.parametrize(
    "typo",
    [
        "5O",
        "l2",
        "1.2.3",
        "4,5",
        "1..5",
        "7 8",
        "<5",
        "10²",
        "3-",
        "1-2",
        "5 kg",
        "12%",
        "(3",
        "1e",
    ],
)
def test_one_typo_is_an_error_that_names_it(typo):
    with pytest.raises(FitlineError) as caught:
        clean(f"1.5|2.5|{typo}|4.5|NA")
    assert f'Row 3, column "x": "{typo}"' in str(caught.value)


@pytest.mark.parametrize(
    "cells",
    [
        "5 kg|6 kg|700 g",
        "5%|6%|7",
        "0.5|0.7|<0.1|<0.1|<0.1",
        "$5|$6|€7",
        "1.2万|1.5万|8000",
        "1|2|unknown|unknown|unknown|3|4|unknown|unknown",
        "2024-01-05|2024-01-06|2024-02-30",
        "2024-01-05|2024-01-06|45300",
        "13/01/2024|14/01/2024|01/15/2024",
        "2024-01-05T10:00Z|2024-01-05T11:00Z|2024-01-05T12:00",
    ],
)
def test_a_cell_unlike_the_others_is_an_error(cells):
    with pytest.raises(FitlineError, match="Row 3, column"):
        clean(cells)


def test_one_stray_comma_does_not_multiply_a_column():
    with pytest.raises(FitlineError, match="decimal="):
        clean("1.204|2.345|3,45|4.125")


@pytest.mark.parametrize(
    "cells",
    [
        "1st|2nd|3rd",
        "1班|2班",
        "A1|B2|3",
        "18-24|25-34|35-44",
        "yes|no",
        "None|-|Low",
        "1.2.10|2.0.1",
    ],
)
def test_labels_stay_labels(cells):
    assert clean(cells)[0] == cells.split("|")


def test_missing_labels_are_counted_by_spelling():
    values, notes = clean("EU| NA|N/A||None|-|NA|e\u0301 ")
    assert values == ["EU", None, None, None, "None", "-", None, "é"]
    assert 'empty (1), "N/A" (1), "NA" (2)' in notes


def test_labels_that_look_alike_are_pointed_out():
    values, notes = clean("east|East|west|east.")
    assert len(set(values)) == 4
    assert "categories: East, east, east.." in notes


@pytest.mark.parametrize("lenient", [False, True])
def test_names_that_polars_would_take_for_patterns(read, lenient):
    found = read("*,^a$,^.*$\n1,5%,2024-01-05\n2,6%,2024-01-06\n", lenient=lenient)
    assert found.frame.row(0, named=True) == {"*": 1, "^a$": 0.05, "^.*$": date(2024, 1, 5)}


def test_missing_option():
    assert clean("EU|NA|?|", missing=("?",))[0] == ["EU", "NA", None, None]
    assert clean("1|-999|-999.0|NA|none given", missing=(-999, "none given"))[0] == [1, *[None] * 4]


def test_decimal_option():
    assert clean("1,204|2,500", decimal=",")[0] == [1.204, 2.5]
    assert clean("1.204|2.500", decimal=",")[0] == [1204, 2500]
    with pytest.raises(FitlineError, match="Row 1"):
        clean("1.5|2.5", decimal=",")


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("x;y\n1;1,204\n2;2,500\n", [1.204, 2.5]),
        ("x\ty\n1\t1,204\n2\t2,500\n", [1204, 2500]),
        ("x\ty\n1,5\t1,204\n2\t2,500\n", [1.204, 2.5]),
        ("x;y\n1,5;1.204\n2;2.500\n", [1204, 2500]),
        ("x;y\n1.5;1.204\n2;2.500\n", [1.204, 2.5]),
        ('x,y\n"1,5",1.204\n2,2.500\n', [1204, 2500]),
    ],
)
def test_the_table_settles_what_a_column_leaves_open(read, content, y):
    assert read(content, ["y"]).cells["y"] == y


def test_a_mark_that_nothing_settles_is_asked_about(read):
    with pytest.raises(FitlineError, match="--decimal"):
        read("x;y\n1;1.204\n2;2.500\n")


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-15",
        "2024/3/15",
        "2024.03.15",
        "２０２４年３月１５日",
        "2024年3月15日 星期五",
        "15/03/2024",
        "3/15/24",
        "15.03.2024",
        "15 March 2024",
        "15-Mar-24",
        "15MAR2024",
        "Friday, March 15th, 2024",
        "Mar. 15, 2024",
        "2024-03-15 00:00:00",
        "20240315",
    ],
)
def test_dates(spelling):
    assert clean(f"{spelling}|NA", "visit_date")[0] == [date(2024, 3, 15), None]


@pytest.mark.parametrize(
    "spelling", ["2024-03", "2024/3", "2024年3月", "Mar 2024", "03/2024", "Mar-24"]
)
def test_a_month_is_its_first_day(spelling):
    assert clean(spelling)[0] == [date(2024, 3, 1)]


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-15T14:30:00",
        "2024-03-15 14:30:00.000",
        "3/15/2024 2:30 PM",
        "2024年3月15日 下午2:30",
        "2024年3月15日14时30分",
        "2024-03-15T14:30Z",
        "2024-03-15T20:00:00+05:30",
        "2024-03-15 09:30:00 -0500",
    ],
)
def test_times(spelling):
    assert clean(spelling)[0] == [datetime(2024, 3, 15, 14, 30)]


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        ("05/01/2024|06/02/2024", "day-first", date(2024, 1, 5)),
        ("05/01/2024|06/02/2024", "month-first", date(2024, 5, 1)),
        ("24/01/05|24/01/14|24/02/21", "year-first", date(2024, 1, 5)),
        ("2024-05-01|2024-06-02|14/02/2024", "day-first", date(2024, 5, 1)),
    ],
)
def test_dates_that_read_two_ways_need_the_option(cells, order, first):
    with pytest.raises(FitlineError, match="--dates"):
        clean(cells)
    assert clean(cells, dates=order)[0][0] == first


def test_eight_digits_are_a_date_only_under_such_a_name():
    assert clean("20240105|20240106", "student")[0] == [20240105, 20240106]


def test_text_columns_are_labels_whatever_they_look_like(read):
    assert read("g,x\n4,1\n 007 ,2\n5O,3\nNA,4\n", text=["g"]).cells["g"] == [
        "4",
        "007",
        "5O",
        None,
    ]


def test_lenient_reading_keeps_codes_and_messes(read):
    content = "zip,id,n,x,bad\n007,110101199003071234,1,1.5,1\n120,110101199003071235,2,2,5O\n"
    found = read(content + "130,110101199003071236,3,4,2\n", lenient=True)
    assert found.frame.row(1) == ("120", "110101199003071235", 2, 2.0, "5O")
    assert found.frame.dtypes[2:4] == [pl.Int64, pl.Float64]


@pytest.mark.parametrize(
    "spelling",
    [
        "Fri Mar 01 00:00:00 2024",
        "2024. 03. 01.",
        "01.03.2024.",
        "01 03 2024",
        "03-2024",
        "2024M03",
    ],
)
def test_dates_of_other_countries_and_programs(spelling):
    assert clean(spelling, dates="day-first")[0] == [date(2024, 3, 1)]


def test_error_cells_in_other_languages():
    assert clean("1,5|#WERT!|#NV|#¡DIV/0!|2,5")[0] == [1.5, None, None, None, 2.5]
