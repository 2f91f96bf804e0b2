"""Text files: separators, quotes, line ends, encodings, compression and pipes."""

import bz2
import gzip
import io
import lzma
import sys

import pytest

from fitline.errors import FitlineError
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table

ROWS = [["name", "x", "y"], ["Ann Lee", "1.5", "10"], ["Bo", "2", "21.5"], ["Cy", "3.5", "30"]]
CELLS = {"name": ["Ann Lee", "Bo", "Cy"], "x": [1.5, 2, 3.5], "y": [10, 21.5, 30]}
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|", ", ", " ; ", " | ", "，", "   "])
@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("title", ["", "A survey; of pupils, in March\n\n"])
def test_separators(read, separator, quote, title):
    lines = (separator.join(quote + cell + quote for cell in row) for row in ROWS)
    assert read(title + "\n".join(lines)).cells == CELLS


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("0\n", "0,\n"),
        CLEAN.replace("y\n", "y,,\n"),
        CLEAN.replace("\n", " \n") + "  \n\x1a",
        "```csv\n" + CLEAN + "```\n",
        "| name | x | y |\n|---|--:|--:|\n|Ann Lee|1.5|10|\n|Bo|2|21.5|\n|Cy|3.5|30|\n",
        "name      x     y\nAnn Lee 1.5    10\nBo        2  21.5\nCy      3.5    30\n",
        'name x y\n"Ann Lee" 1.5 10\nBo 2 21.5\nCy 3.5 30\n',
        gzip.compress(CLEAN.encode("utf-16"), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
    ],
)
def test_forms_of_one_table(read, content):
    assert read(content).cells == CELLS


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("x;y\n1,5;2,5\n2,5;3,5\n", {"x": [1.5, 2.5], "y": [2.5, 3.5]}),
        ("1,5;2,5\n2,5;3,5\n", {"V1": [1.5, 2.5], "V2": [2.5, 3.5]}),
        ("a, m;b, m\n1,5;2,5\n2,5;3,5\n", {"a, m": [1.5, 2.5], "b, m": [2.5, 3.5]}),
        ("x\ty\n1,5\t2,5\n2,5\t3,5\n", {"x": [1.5, 2.5], "y": [2.5, 3.5]}),
        ("x y\n1,5 2,5\n2,5 3,5\n", {"x": [1.5, 2.5], "y": [2.5, 3.5]}),
        ("x,tags\n1,a;b;c\n2,d;e;f\n", {"x": [1, 2], "tags": ["a;b;c", "d;e;f"]}),
        ("a b,c d\n1,2\n3,4\n", {"a b": [1, 3], "c d": [2, 4]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("room\nRoom 1\nRoom 2\n", {"room": ["Room 1", "Room 2"]}),
        ("Survey 2024\na,b\nc,d\ne,f\n", {"a": ["c", "e"], "b": ["d", "f"]}),
        ('x,y\n="1",2\n="3",4\n', {"x": [1, 3], "y": [2, 4]}),
        (
            "            mpg  disp\nMazda RX4  21.0 160.0\nFiat 128   32.4  78.7\n"
            "Valiant GT 18.1 225.0\n",
            {
                "V1": ["Mazda RX4", "Fiat 128", "Valiant GT"],
                "mpg": [21, 32.4, 18.1],
                "disp": [160, 78.7, 225],
            },
        ),
        ("x,picks\n1,3;4;5\n2,4;5;6\n", {"x": [1, 2], "picks": ["3;4;5", "4;5;6"]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ('x\n"1,500"\n"2,250"\n', {"x": [1500, 2250]}),
        ("x^2,y\nx^a,1\nx^b,2\n", {"x^2": ["x^a", "x^b"], "y": [1, 2]}),
        ("# x y\n1 2\n30 4\n", {"x": [1, 30], "y": [2, 4]}),
        ('"x" "y"\n"1" 5 2\n"2" 30 4\n', {"V1": [1, 2], "x": [5, 30], "y": [2, 4]}),
        ("    x  y\n0   5  2\n1  30  4\n", {"V1": [0, 1], "x": [5, 30], "y": [2, 4]}),
        (
            "  a    b   c\n1.5   20   3\n2.5        4\n3.5   40   5\n",
            {"a": [1.5, 2.5, 3.5], "b": [20, None, 40], "c": [3, 4, 5]},
        ),
        (
            "floor area  sale price\n        50         100\n        70         150\n",
            {"floor area": [50, 70], "sale price": [100, 150]},
        ),
        (
            "姓名    身高  体重\n王芳    152   48\n欧阳娜  158\n李娜    160   52\n",
            {"姓名": ["王芳", "欧阳娜", "李娜"], "身高": [152, 158, 160], "体重": [48, None, 52]},
        ),
    ],
)
def test_separators_that_compete(read, content, cells):
    assert read(content).cells == cells


def test_inch_marks_lose_no_rows(read):
    found = read('item,x\n5" pipe,1\n6" pipe,2\n7" pipe,3\n"Big" Joe,4\n')
    assert found.cells["x"] == [1, 2, 3, 4]
    assert found.cells["item"][0] == '5" pipe'


def test_rows_are_lines_even_after_a_cell_of_two_lines(read):
    assert read('note,x\n"a\nb",1\n\nc,2\n').rows == [2, 5]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('n,x\na,1\n"b,2\nc,3\nd,4\n', "Row 3 opens"),
        ('n,x\na,1\n"b,2\n"c,3\nd,4\n', "Row 3 opens"),
        ('x,y,n\n1,2,a\n3,4,"\n5,6,"\n7,8,b\n', "Row 3 opens"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "Row 4 has 3 cells"),
        ("x,y\n1,2,5\n3,4\n5,6\n7,8\n", "Row 2 has 3 cells"),
        ("x,y,,\n1,2,,\n3,4,5,,\n5,6,,\n", "Row 3 has 5 cells"),
        ("x,y,note\n1,2,\n3,4,5,\n5,6,ok\n", "Row 3 has 4 cells"),
        ("1,2\n3,4\n5,6,7\n8,9\n", "Row 3 has 3 cells"),
        ("x y\n1 2\n33 4 5\n555 6\n", "Row 3"),
    ],
)
def test_rows_that_would_be_misread(read, content, said):
    with pytest.raises(FitlineError, match=said):
        read(content)


def test_decimal_commas_without_quotes_are_refused(read):
    with pytest.raises(FitlineError, match="Row 2 has 4 cells"):
        read("x,y\n1,5,2,5\n3,5,4,5\n5,5,6,5\n", ["x", "y"])


def test_a_short_row_is_refused_only_if_it_would_be_used(read):
    content = "x,y,z\n1,2,3\n4,6\n7,8,9\n2,5,1\n3,1,4\n"
    with pytest.raises(FitlineError, match="Row 3 has fewer"):
        read(content, ["x", "y"])
    assert read(content).cells["z"][1] is None
    assert read("x,y,note\n1,2\n3,4,ok\n5,6\n", ["x", "y"]).cells["y"] == [2, 4, 6]


def test_a_mess_in_an_unused_column_stops_nothing(read):
    content = b'x,y,z,\n1,2,5O,\n3,4,\xff\x00,see me\n5,6,01/02/2024,\n7,8,5" x,\n'
    found = read(content, ["x", "y"], encoding="utf-8")
    assert found.cells == {"x": [1, 3, 5, 7], "y": [2, 4, 6, 8]}
    with pytest.raises(FitlineError, match=r"Row 3.*encoding"):
        read(content, ["z"], text=["z"], encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n\n", "empty"),
        (",,\n,,\n", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot read"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, "not a table"),
        (b"%PDF-1.7\n1 0 obj\n", "not a table"),
        ("<html><table><tr><td>1</td></tr></table>", "HTML"),
        ('[{"x": 1, "y": 2}]', "JSON"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15\x00 and no more", "damaged"),
    ],
)
def test_files_that_hold_no_table(read, content, said):
    with pytest.raises(FitlineError, match=said):
        read(content)


def test_paths_that_name_no_file(read, tmp_path):
    with pytest.raises(FitlineError, match="no file"):
        read(tmp_path / "absent.csv")
    with pytest.raises(FitlineError, match="folder"):
        read(tmp_path)


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode(), mtime=0)))
    )
    table = open_table("-", ReadOptions())
    for _ in range(2):
        assert next(table.batches(["y"])).frame["y"].to_list() == CELLS["y"]


def test_options_override_and_the_hint_names_them(read, tmp_path):
    content = "рост:вес\n1:2\n3:4\n".encode("cp1251")
    assert read(content, encoding="cp1251", separator=":").cells == {"рост": [1, 3], "вес": [2, 4]}
    (tmp_path / "a.csv").write_bytes("身高,体重\n1,2\n".encode("gbk"))
    hint = str(open_table(tmp_path / "a.csv", ReadOptions()).hint())
    assert "gb18030" in hint
    assert "--encoding" in hint


@pytest.mark.parametrize(
    "option",
    [
        {"sheet": 0},
        {"encoding": "nonesuch"},
        {"encoding": "hex"},
        {"separator": ";;"},
        {"decimal": "comma"},
        {"dates": "dmy"},
        {"header": -1},
        {"header": True},
        {"keep_totals": "no"},
        {"sheet": "Sheet1"},
    ],
)
def test_a_bad_or_useless_option_is_refused_by_name(read, option):
    with pytest.raises(FitlineError, match=f"^{next(iter(option))}="):
        read(CLEAN, **option)


def test_find_name():
    names = ["Weight", "weight", "Floor area", "面积（㎡）"]
    assert find_name("weight", names) == "weight"
    assert find_name("WEIGHT", names) is None
    assert find_name("floor_area", names) == "Floor area"
    assert find_name("面积 (m2)", names) == "面积（㎡）"
    assert find_name("height", names) is None


ABC = {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, 10]}


@pytest.mark.parametrize(
    "content",
    [
        "a\t\tb\t\tc\n1\t2\t3\n4\t5\t6\n7\t8\t10\n",
        "a\t\tb\tc\n1\t2\t3\t\n4\t5\t6\t\n7\t8\t10\t\n",
        "a\tb\tc\n1\t\t2\t3\n4\t\t5\t6\n7\t\t8\t10\n",
        "a\t\tb\tc\n1\t2\t\t3\n4\t5\t\t\t6\n7\t8\t10\n",
        "A title\n\na\t\tb\t\tc\ns\t\tcm\t\tkg\n1\t2\t3\n4\t5\t6\n7\t8\t10\n",
        "a  b  c\n1  2\t3\n4  5\t6\n7  8\t10\n",
        "a\tb c\n1   2   3\t\n4   5   6\t\n7   8   10\t\n",
    ],
)
def test_tabs_that_line_cells_up(read, content):
    assert read(content).cells == ABC


@pytest.mark.parametrize(
    ("content", "cells"),
    [
        ("a\tb\tc\n1\t\t3\n4\t5\t\n", {"a": [1, 4], "b": [None, 5], "c": [3, None]}),
        ("1\t\t3\n4\t5\t\n", {"V1": [1, 4], "V2": [None, 5], "V3": [3, None]}),
        ("a\t\tc\n1\t2\t3\n4\t5\t7\n", {"a": [1, 4], "V2": [2, 5], "c": [3, 7]}),
        ("a\t\tb\tc\n1\t\t3\n4\t5\t7\n", {"a": [1, 4], "b": [None, 5], "c": [3, 7]}),
        ("a\tb\n1 204\t3\n12 000\t8\n", {"a": [1204, 12000], "b": [3, 8]}),
        ("a\tb\n555 1234\t3\n555 9876\t8\n", {"a": ["555 1234", "555 9876"], "b": [3, 8]}),
    ],
)
def test_tabs_that_part_every_cell(read, content, cells):
    assert read(content).cells == cells


def test_an_empty_cell_among_doubled_tabs_is_not_placed_by_guess(read):
    content = "n\tx\ty\nAl\t\t1\t2\nChristopher\t\t4\nBo\t\t5\t7\nCy\t\t3\t3\n"
    with pytest.raises(FitlineError, match="Row 3 has fewer"):
        read(content, ["n", "x"])


@pytest.mark.parametrize("quote", ["", '"'])
@pytest.mark.parametrize("gap", [" ", "   "])
def test_spaced_numbers_and_then_a_tab(read, quote, gap):
    names = ["red van", "bus", "big blue car 320"]
    rows = (f"{i}.5{gap}{7 * i}{gap}2\t{quote}{name}{quote}\n" for i, name in enumerate(names))
    found = read("".join(rows))
    assert found.cells == {"V1": [0.5, 1.5, 2.5], "V2": [0, 7, 14], "V3": [2] * 3, "V4": names}


@pytest.mark.parametrize("mark", ", \t;")
@pytest.mark.parametrize(
    "comments",
    [
        "# All the values\n",
        "# Made by me, on Monday, at home; or not\n#\n",
        "#Station: 5\n#Lat: 45.2\n#Lon: 3.1\n#Alt: 100\n",
        '# It said "hello there\n',
        "# words\n" * 400,
    ],
    ids=range(5),
)
def test_comments_are_neither_header_nor_rows(read, mark, comments):
    rows = "1,2,3\n# a pause, at 10\n4,5,6\n#odd\n7,8,10\n# end\n".replace(",", mark)
    assert read(comments + "a,b,c\n".replace(",", mark) + rows).cells == ABC
    assert read(comments + rows).cells == dict(zip(["V1", "V2", "V3"], ABC.values(), strict=True))


def test_the_formula_says_whether_a_comment_is_the_header(read):
    content = "# Some record\n#  a  b  c\n#     cm\n1 2 3\n4 5 6 # odd\n7 8 10\n"
    assert read(content, list(ABC)).cells == ABC
    assert read("# a b c\n1 2 3\n4 5 6\n", ["V1"]).cells == {"V1": [1, 4]}
    assert read("#x,y\n1,2\n3,5\n", ["x"]).cells == {"x": [1, 3]}


@pytest.mark.parametrize("header", ["#,y", "# of rooms,y", "#id,y"])
def test_a_name_may_begin_like_a_comment(read, header):
    assert list(read(f"{header}\n1,2\n3,5\n").cells) == header.split(",")
    assert len(read(f"{header}\n#love,2\n#fun,5\n# 3,4\n").rows) == 3


def test_a_caption_before_the_names_does_not_shift_them(read):
    content = "Data:   a   b   c\n1 2 3\n  4 5 6\n 7  8 10\n"
    assert read(content).cells == ABC
