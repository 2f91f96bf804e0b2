"""Tables under one another, and pages of one table."""

import io

import openpyxl
import pytest

from fitline.errors import FitlineError

X = [1.5, 2.5, 4, 7.5, 9.5, 3.5]
ROWS = "".join(f"{x},{x * x + 1}\n" for x in X)
NAMED = "".join(f"p{i}x,{row}\n" for i, row in enumerate(ROWS.split()))
OTHER = "20.5,3\n31.5,8\n17.5,2\n"


def as_sheet(content):
    book = openpyxl.Workbook()
    for line in content.split("\n"):
        cells = line.split(",")
        book.active.append([float(c) if c.replace(".", "").isdigit() else c or None for c in cells])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def as_aligned(content):
    return "\n".join(
        "".join(f"{cell:>12}" for cell in line.split(",")) if "," in line else line
        for line in content.split("\n")
    )


forms = pytest.mark.parametrize("form", [str, as_sheet, as_aligned])


@forms
@pytest.mark.parametrize(
    "content",
    [
        f"x,y\n{ROWS}\nYearly\nx,y\n{OTHER}",
        f"x,y\n{ROWS}Yearly\nx,y\n{OTHER}",
        f"2023\nx,y\n{ROWS}2024\nx,y\n{OTHER}",
        f"Sample,A\nx,y\n{ROWS}\nSample,B\nTemp,25\nx,y\n{OTHER}",
        f"x,y\n{ROWS}Total,28.5,\n\nSource: us\n\nTable 2\n\na,b\ncm,kg\n{OTHER}".replace(
            ",\n", "\n"
        ),
        f"x,y\n{ROWS}\nWider\na,b,c,d,e\n" + "1,2,3,4,5.5\n" * 40,
        f"name,x,y\n{NAMED}\nNarrower\nkind,b\n" + "apple,2\n" * 40,
        f"Boys\nname,x,y\n{NAMED}Girls\nname,x,y\n{NAMED}",
        f"name,x,y\n{NAMED}\nBy year\nname,2019,2020\n{NAMED}",
    ],
    ids=range(9),
)
def test_a_title_and_a_header_start_another_table(read, form, content):
    for columns in (None, ["x", "y"]):
        found = read(form(content), columns)
        assert found.cells["x"] == X
        assert "another table" in found.notes


@forms
@pytest.mark.parametrize(
    "content",
    [
        f"x,y\n{ROWS}x,y\n{ROWS}",
        f"Report\nx,y\n{ROWS}\nx,y\n{ROWS}",
        f"Report on page 1\nx,y\ncm,kg\n{ROWS}\nReport on page 2\nx,y\ncm,kg\n{ROWS}",
        f"x,y\n{ROWS}Page 1 of 2\nx,y\n{ROWS}",
        f"Table 1\nx,y\n{ROWS}\nTable 1 (continued)\nx,y\n{ROWS}",
    ],
    ids=range(5),
)
def test_a_header_with_no_new_title_starts_a_page(read, form, content):
    assert read(form(content)).cells["x"] == X * 2


def test_a_page_repeats_the_group_names(read):
    page = "A,,B,\nx,y,x,y\n1,2,3,4\n2,5,7,1\n"
    assert read(page * 2).cells["B x"] == [3, 7, 3, 7]


def test_a_row_of_data_above_a_new_page_is_no_title(read):
    assert len(read(f"name,x,y\n{NAMED}Zed,NA,NA\nname,x,y\n{NAMED}").rows) == 13
    with pytest.raises(FitlineError, match=r'Row 8, column "x": "5O"'):
        read(f"x,y\n{ROWS}5O,3\nx,y\n{ROWS}")


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (f"x,y\n{ROWS}\na,b\n{ROWS}", 9),
        (f"name,x,y\n{NAMED}Girls\nname,x,y\n{NAMED}", 9),
        (f"# monthly\nx,y\n{ROWS}\n# yearly\nx,y\n{ROWS}", 11),
    ],
    ids=range(3),
)
def test_what_may_be_another_table_is_asked_about(read, content, row):
    with pytest.raises(FitlineError, match=rf"Row {row}.*head=6.*header={row}"):
        read(content)
    assert read(content, head=6).cells["x"] == X
    assert read(content, header=row).rows == list(range(row + 1, row + 7))


@forms
def test_the_formula_or_the_option_chooses_a_later_table(read, form):
    content = form(f"name,x,y\n{NAMED}\nSecond\na,b\n{OTHER}\nThird\na,b\n{ROWS}")
    found = read(content, ["a", "b"])
    assert found.cells["b"] == [3, 8, 2]
    assert "header=16" in found.notes
    assert read(content, header=16).cells["a"] == X


def test_aligned_tables_have_columns_of_their_own(read):
    content = as_aligned(f"x,y\n{ROWS}\nSecond\n") + "a  b  c\n1  2  3\n4  5  6\n7  8  10\n"
    assert read(content, ["a", "c"]).cells == {"a": [1, 4, 7], "c": [3, 6, 10]}
