"""Headers, titles, totals and footnotes, alone and in combination."""

import itertools

import pytest

from fitline.errors import FitlineError

X, Y = [152.5, 158, 160.5, 163, 170.5], [48.2, 52.5, 51.8, 57, 66]
NAMES = ["Ann", "Beth", "Cara", "Dina", "Eli"]
BARE = "".join(f"{x},{y}\n" for x, y in zip(X, Y, strict=True))
NAMED = "".join(f"{n},{x},{y}\n" for n, x, y in zip(NAMES, X, Y, strict=True))
TWO, THREE = "x,y\n" + BARE, "name,x,y\n" + NAMED

TITLES = [
    "",
    "Health survey\n",
    "Health survey, class 3\n",
    "Health survey,,\n,,\n",
    "2024\n\n",
    "Measured on 5 March, 2024\n\n",
    "Report,Health\nExported,2024-03-05\nRows,5\n\n",
    "Year,2024\nClass,3\nSize,5\nWeek,9\n\n",
    "# made by a logger\n# version 2, build 7\n",
    '"Survey of\nclass 3"\n',
    '"Class 3 survey\n',
    "One, two, three, four, five\n\n",
    "体检结果\n单位：厘米，千克\n",
    "\n\n\n",
]
FOOTERS = [
    "",
    "\n\n,,\n",
    "Source: school nurse\n",
    "Source: school nurse, 2024\n",
    "\nMeasured by the nurse, without shoes, in March, at school\n",
    "* without shoes\n",
    "1. Without shoes\n2. In March\n",
    "注：单位为千克\n制表：王老师\n",
    "(5 rows)\n",
    "数据由校医室提供\n",
    'Note: the 5" step was used\n',
]


@pytest.mark.parametrize("table", [TWO, THREE], ids=["two", "three"])
@pytest.mark.parametrize("columns", [None, ["x", "y"]])
def test_titles_and_footnotes_change_nothing(read, table, columns):
    clean = read(table, columns)
    pairs = zip(TITLES * 2, itertools.cycle(FOOTERS))
    for title, footer in pairs:
        found = read(title + table + footer, columns)
        assert found.cells == clean.cells, (title, footer)
        assert found.rows == [row + title.count("\n") for row in clean.rows]


def test_notes_name_rows_but_never_quote_them(read):
    notes = read("Secret study\n\n" + THREE + "Total,804.5,275.5\n\nSource: secret\n").notes
    assert "titles above the table: row 1." in notes
    assert "(Total): row 9." in notes
    assert "footnotes below the table: row 11." in notes
    assert "ecret" not in notes


@pytest.mark.parametrize(
    "ending",
    [
        "Total,804.5,275.5\n",
        "TOTAL:,805,276\n",
        "合 计,804.5,275.5\n",
        "Total,,275.5\n",
        "Total,,\n",
        "Total,760,250\n",
        "Total (n=5),804.5,275.5\n",
        "Class total,804.5,275.5\n",
        "Average,160.9,55.1\n",
        "Class 3 mean,160.9,55.1\n",
        "平均,160.9,55.1\n",
        "Sum,804.5,275.5\nMean,160.9,55.1\nSD,6.6,6.9\nMax,170.5,66\n",
        "Min,152.5,48.2\nMax,170.5,66\n",
        "\nTotal,160,50\n",
        ",804.5,275.5\n",
        "Everyone,804.5,275.5\n",
        "Total,804.5,275.5\nSource: nurse\n",
    ],
)
def test_summary_rows_are_left_out_and_reported(read, ending):
    found = read(THREE + ending)
    assert found.cells == read(THREE).cells
    assert "total" in found.notes


@pytest.mark.parametrize("ending", ["Total,275.5\n", "804.5,275.5\n", "合计,275.5\n"])
def test_total_under_numbers_alone(read, ending):
    assert read(TWO + ending).cells == {"x": X, "y": Y}


def test_subtotals_and_a_total_on_top(read):
    rows = "a,1,10\nb,2,25\nEast Total,3,35\nc,4,30\nd,7,45\nWest Total,11,75\nGrand Total,14,110\n"
    assert read("g,x,y\n" + rows).cells["g"] == list("abcd")
    assert read("name,x,y\nTotal,804.5,275.5\n" + NAMED).cells["name"] == NAMES
    assert read("g,x\na,1\nb,2\n小计,3\nc,4\nd,5\n小计,9\n合计,12\n").cells["x"] == [1, 2, 4, 5]


def test_a_column_that_says_total_throughout(read):
    assert len(read("性别,年份,x\n合计,2020,5\n合计,2021,6\n合计,2022,8\n").rows) == 3


def test_a_firm_called_total_is_data(read):
    found = read("firm,x,y\nBP,5,3\nShell,7,4\nTotal,6,5\nEni,3,2\n")
    assert found.cells["firm"] == ["BP", "Shell", "Total", "Eni"]
    assert "Kept as data" in found.notes
    panel = "firm,x,y\nBP,5,3\nEni,7,4\nTotal,6,5\nBP,4,3\nEni,8,2\nTotal,5,6\n"
    assert len(read(panel).rows) == 6
    assert read("firm,x,y\nBP,5,3\nTotal,6,5\nShell,7,4\nEni,3,2\nTotal,21,14\n").rows == [
        2,
        3,
        4,
        5,
    ]


def test_a_last_row_called_total_that_is_no_sum_is_asked_about(read):
    content = THREE + "Total,165,60\n"
    with pytest.raises(FitlineError, match=r"Row 7 .*Total.*keep_totals.*head=5"):
        read(content)
    assert len(read(content, keep_totals=True).rows) == 6
    assert len(read(content, head=5).rows) == 5


@pytest.mark.parametrize(
    "ending",
    [
        "Max,165,60\n",
        "Total Recall,165,60\n",
        "Leo,,\n",
        "N,161,50\n",
        "#7,165,\n",
        "Max,170.5,66\n",
        "Alien: Covenant,165,60\n",
        "Note 10,165,\n",
        "The Lord of the Rings,165,60\n",
        "综合计划部,161,55\n",
    ],
)
def test_last_rows_that_are_data(read, ending):
    assert len(read(THREE + ending).rows) == 6


@pytest.mark.parametrize("label", ["N", "Average", "Total", "Max"])
def test_a_last_group_with_such_a_name_is_data(read, label):
    rows = "Y,1\nY,2\nY,3\n" + "".join(f"{label},{x}\n" for x in (2, 6, 3, 1))
    assert len(read("g,x\n" + rows).rows) == 7


def test_prose_with_a_number_under_two_columns(read):
    for note in ("Source: WHO, 2024\n", "\nMeasured at school in March, 2024\n"):
        assert read("g,x\na,1\nb,2\nc,4\n" + note).cells["x"] == [1, 2, 4]


def test_a_rating_called_average_is_data(read):
    assert len(read("r,x\nGood,3\nAverage,2\nPoor,1\nAverage,2\n").rows) == 4


@pytest.mark.parametrize("last", ["17O,66", "abc,66", "17O,", "170,6b", "17O,6b", "abc,"])
def test_a_typo_in_the_last_row_is_no_footnote(read, last):
    with pytest.raises(FitlineError, match="Row 7, column"):
        read(TWO + last + "\n")


@pytest.mark.parametrize(
    ("content", "columns", "row"),
    [
        ("x,y\n15O,48\n" + BARE, None, 2),
        ("name,x\nAnn,15O\nBo,1\nCy,2\nDi,3\n", None, 2),
        ("x,y\nabc,48\n" + BARE, None, 2),
        ("x,y\nabc,48\n" + BARE, ["x", "y"], 2),
        ("15O,48\n" + BARE, None, 1),
        ("abc,48\n" + BARE, ["V1", "V2"], 1),
        ("x\n1\n2\n3\n5O\n", None, 5),
    ],
)
def test_a_typo_in_the_first_row_is_no_header(read, content, columns, row):
    with pytest.raises(FitlineError, match=f"Row {row}, column"):
        read(content, columns)


@pytest.mark.parametrize(
    "top",
    [
        "name,x,y\n,cm,kg\n",
        "name,x,y\n(text),(cm),(kg)\n",
        "name,x,y\npupil,standing height,body mass\n",
        "who,measures,\nname,x,y\n",
        "name,measures,\n,x,y\n",
        "name,x,y\n-----,---,---\n",
        ' name ,"x\n", y \n',
        "# name,x,y\n",
    ],
)
@pytest.mark.parametrize("columns", [None, ["name", "x", "y"]])
def test_headers_of_more_than_one_row(read, top, columns):
    assert read(top + NAMED, columns).cells == {"name": NAMES, "x": X, "y": Y}


def test_group_names_tell_repeated_names_apart(read):
    content = "Before,,After,\nx,y,x,y\n1,2,3,4\n2,3,5,7\n"
    assert list(read(content).cells) == ["Before x", "Before y", "After x", "After y"]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("name,2019,2020\n" + NAMED, ["name", "2019", "2020"]),
        ("octane,900,902\n1,2,3\n4,5,6\n7,8,8\n", ["octane", "900", "902"]),
        ("0,1\n" + BARE, ["0", "1"]),
        (",x,y\n" + NAMED, ["V1", "x", "y"]),
        (NAMED, ["V1", "V2", "V3"]),
        ("A title\n" + BARE, ["V1", "V2"]),
        ("".join(f",,{line},\n" for line in BARE.split()), ["V1", "V2"]),
        ("a,b\nx,y\nz,w\n", ["a", "b"]),
        ("Title\nfloor area\n1\n2\n", ["floor area"]),
        ("x,y\n1,2\n", ["x", "y"]),
        ("x,y,note\n1,2,\n3,4,\n", ["x", "y", "note"]),
    ],
)
def test_names(read, content, names):
    assert list(read(content).cells) == names


def test_the_formula_finds_a_header_of_numbers(read):
    assert read("name,7,30\n" + NAMED, ["7", "30"]).cells == {"7": X, "30": Y}


def test_header_option(read):
    assert read("a,b\nx,y\n" + BARE, header=1).cells == {"a": X, "b": Y}
    assert read("a,b\nc,d\n", header=0).cells == {"V1": ["a", "c"], "V2": ["b", "d"]}
    assert read("1,2\n3,4\n", header=1).cells == {"1": [3], "2": [4]}
    with pytest.raises(FitlineError, match="row 40"):
        read(TWO, header=40)


def test_first_rows_of_missing_values_are_data(read):
    assert read("x,y\nNA,NA\n-,3\n" + BARE).rows[:2] == [2, 3]
    assert read("name,x,y\nZed,,\n" + NAMED).cells["name"][0] == "Zed"
    assert len(read("NA,3\n" + BARE).rows) == 6


def test_repeated_headers_and_comments(read):
    found = read(TWO + "# second day\n" + TWO)
    assert found.cells == {"x": X * 2, "y": Y * 2}
    assert "header: row 8" in found.notes


def test_a_second_table_is_not_merged_into_the_first(read):
    with pytest.raises(FitlineError, match='Row 8, column "x"'):
        read(TWO + "\nage,score\n" + BARE)


def test_a_repeated_name_matters_only_if_used_and_different(read):
    content = "x,y,y,z,z\n1,2,3,4,4\n2,3,4,5,5\n"
    assert read(content, ["x", "z"]).cells == {"x": [1, 2], "z": [4, 5]}
    with pytest.raises(FitlineError, match=r'"y" \(columns 2, 3\)'):
        read(content, ["x", "y"])


@pytest.mark.parametrize(
    "content",
    [
        THREE + "Total/Average,160.9,275.5\n",
        THREE + "合计/平均,160.9,275.5\n",
        THREE + "\n,160.9,55.1\n",
        "id,age,x,y\n1,20,152.5,48.2\n2,21,158,52.5\n,Subtotal,310.5,100.7\n"
        "3,22,160.5,51.8\n4,23,163,57\n5,24,170.5,66\n",
    ],
)
def test_summaries_with_an_odd_label_or_none(read, content):
    found = read(content, ["x", "y"])
    assert found.cells == {"x": X, "y": Y}
    assert "Left out" in found.notes


def test_a_nameless_row_that_is_average_by_chance_stays(read):
    assert len(read("name,x,y\na,1,2\nb,3,6\nc,1,2\nd,3,6\n,2,4\n").rows) == 5


@pytest.mark.parametrize("mark", ",\t;")
def test_row_names_as_r_writes_them(read, mark):
    rows = [f'"{name}",{x},{y}\n' for name, x, y in zip(NAMES, X, Y, strict=True)]
    content = "".join(['"x","y"\n', *rows]).replace(",", mark)
    assert read(content).cells == {"V1": NAMES, "x": X, "y": Y}


def test_a_header_with_full_width_commas(read):
    assert read("身高，体重\n" + BARE).cells == {"身高": X, "体重": Y}


def test_an_empty_last_cell_does_not_shift_the_names(read):
    assert read('"x","y"\n"1","2",""\n"3","5",""\n').cells == {"x": [1, 3], "y": [2, 5]}


@pytest.mark.parametrize("cell", ["*180", "#180", "est: 180", "more than 180"])
def test_a_marked_number_in_the_last_row_is_no_footnote(read, cell):
    with pytest.raises(FitlineError, match="Row 7"):
        read(f"{TWO}{cell},70\n")
    assert read(TWO + "Updated May 5, 2024\n").cells == {"x": X, "y": Y}


def test_words_in_the_first_row_of_data_are_no_units(read):
    content = "name,x,y\nZed,absent,absent\n" + NAMED
    with pytest.raises(FitlineError, match=r"Row 2.*absent"):
        read(content)
    assert read(content, missing="absent").cells["x"] == [None, *X]


@pytest.mark.parametrize(
    "names", ["2024-01-01,2024-02-01", "Jan-24,Feb-24", "10mg,20mg", "25%,50%"]
)
def test_a_header_of_dates_or_amounts(read, names):
    assert list(read(f"name,{names}\n{NAMED}").cells) == ["name", *names.split(",")]


def test_labels_in_a_table_at_the_side_drop_no_rows(read):
    side = ["合计,6", "平均值,9", "Subtotal,1", "Max,2", "Total,3"]
    rows = (f"{row},,{beside}\n" for row, beside in zip(BARE.split(), side, strict=True))
    assert read("x,y,,,\n" + "".join(rows), ["x", "y"]).cells == {"x": X, "y": Y}


def test_a_block_of_statistics_is_left_out_whole(read):
    block = "Mean,160.9,55.1\nStandard Error,3,3.1\nRange,18,17.8\nSkewness,0.4,1.2\n"
    assert read(THREE + block).cells["x"] == X
    assert read(THREE + "SE,170.5,66\n").cells["name"][-1] == "SE"


@pytest.mark.parametrize(
    "upper", ["Before,,,After,,", ",Before,,,After,", ",,Before,,,After", ",Before,,After,,"]
)
def test_a_group_name_may_stand_anywhere_over_its_block(read, upper):
    found = read(f",{upper}\nid,x,y,z,x,y,z\na,1,2,3,4,5,6\nb,2,4,4,9,7,1\n")
    assert found.cells["Before x"] == [1, 2]
    assert found.cells["After x"] == [4, 9]
    assert found.cells["After z"] == [6, 1]


def test_group_names_that_do_not_fit_the_blocks_name_none(read):
    content = ",A,B,,,\nx,y,z,x,y,z\n1,2,3,4,5,6\n2,4,4,9,7,1\n"
    with pytest.raises(FitlineError, match='no column "B x"'):
        read(content, ["B x"])
    with pytest.raises(FitlineError, match='both named "x"'):
        read(content, ["x"])


def test_two_rows_of_group_names(read):
    content = (
        ",M,,,,F,,\n,pre,,post,pre,,post,\nx,y,x,y,x,y,x,y\n1,2,3,4,5,6,7,8\n2,1,5,3,9,8,4,4\n"
    )
    found = read(content)
    assert (found.cells["M post x"], found.cells["F pre y"]) == ([3, 5], [6, 8])


@pytest.mark.parametrize(
    "under",
    [
        "姓名,身高,体重\n没有单位,厘米,千克\n",
        "姓名,身高,体重\n没有单位,没有单位,没有单位\n",
        "Name,Height,Weight\n,cm,kg\n",
        "Name,Height,Weight\nnone,percent,percent\n",
        "Name of pupil,Height at 12,Body mass\nnone,10^-2 m,1000 grams\n",
        "string,float,double\nName,Height,Weight\n-,cm,kg\n",
    ],
)
@pytest.mark.parametrize("columns", [None, ["name", "x", "y"]])
def test_descriptions_and_units_under_the_names(read, under, columns):
    found = read("name,x,y\n" + under + NAMED, columns)
    assert found.cells == {"name": NAMES, "x": X, "y": Y}
    assert "under the header: rows 2, 3" in found.notes


def test_the_formula_may_use_the_descriptions(read):
    content = "name,x,y\n姓名,身高,体重\n没有单位,厘米,千克\n" + NAMED
    assert read(content, ["身高", "体重"]).cells == {"身高": X, "体重": Y}
