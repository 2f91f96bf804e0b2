"""What a sheet holds besides values: formulas' results, times, merges, hidden rows, passwords."""

import io
import struct
import zipfile
from datetime import time, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

import fitline
from fitline.errors import FitlineError
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table
from fitline.tables.writer import write_table

# Made-up rows that LibreOffice saved. password.xlsx is such a workbook, encrypted.
SAVED = Path(__file__).parent / "workbooks"


def written(fill):
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 0, [1, 2, 3, 4])
        fill(book, sheet)
    return saved.getvalue()


def zipped(parts):
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return saved.getvalue()


@pytest.mark.parametrize("mode", ["auto", "manual"])
@pytest.mark.parametrize("formula", ["=2*A4", "{=SUM(A2:A3*2)}", '=IF(A4<1,"a",2)'])
def test_a_placeholder_is_not_a_result(read, mode, formula):
    def fill(book, sheet):
        book.set_calc_mode(mode)
        sheet.write_column(1, 1, [2, 4, formula])
        sheet.write_formula(4, 1, "=SUM(B2:B3)", None, 6)

    with pytest.raises(FitlineError, match=r'Row 4, column "y".*without its result'):
        read(written(fill))
    assert read(written(fill), ["x"]).cells == {"x": [1, 2, 3, 4]}
    assert read(written(fill), head=2).cells["y"] == [2, 4]


def test_true_zeros_are_read(read):
    def fill(_, sheet):
        for row in range(1, 5):
            sheet.write_formula(row, 1, f"=A{row + 1}-2", None, row - 2)

    assert read(written(fill)).cells["y"] == [-1, 0, 1, 2]
    assert read(SAVED / "true_zeros.xlsx").cells["y"] == [0, 0, 6, 7]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "ods"])
def test_merges_times_and_hidden_rows_in_each_format(read, suffix):
    found = read(SAVED / f"features.{suffix}")
    assert found.cells["g"] == ["a", "a", "a", "b", "b", "c"]
    assert found.cells["took"] == [hours / 24 for hours in (3, 12, 21, 30, 39, 48)]
    assert found.cells["at"] == [hours / 24 for hours in (3, 6, 9, 12, 15, 18)]
    # Row 12 is hidden too, but is not one of the table's.
    assert "but read like the other rows: rows 4, 7." in found.notes
    assert '"took" were read as numbers of days' in found.notes
    assert "other rows: row 4." in read(SAVED / f"features.{suffix}", head=3).notes


def test_merges_and_hidden_rows_in_xlsb(read):
    def record(kind, body=b""):
        number = bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])
        return number + bytes([len(body)]) + body

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    rows = [["g", "x"], ["a", 1.0], [None, 2.0], ["b", 3.0]]
    sheet = record(129) + record(148, struct.pack("<4I", 0, 3, 0, 1)) + record(145)
    for number, cells in enumerate(rows):
        sheet += record(0, struct.pack("<IIHBBBI", number, 0, 300, 0, 0x10 * (number == 3), 0, 0))
        for place, cell in enumerate(cells):
            start = struct.pack("<II", place, 0)
            if isinstance(cell, str):
                sheet += record(6, start + text(cell))
            elif cell:
                sheet += record(5, start + struct.pack("<d", cell))
    sheet += record(146) + record(177, struct.pack("<I", 1))
    sheet += record(176, struct.pack("<4I", 1, 2, 0, 0)) + record(178) + record(130)
    listed = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("Data"))
    link = '<Relationships><Relationship Id="rId1" Type="{}" Target="{}"/></Relationships>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/"
    parts = {
        "_rels/.rels": link.format(kinds + "officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": link.format(kinds + "worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(132),
        "xl/worksheets/sheet1.bin": sheet,
    }
    found = read(zipped(parts))
    assert found.cells == {"g": ["a", "a", "b"], "x": [1, 2, 3]}
    assert "other rows: row 4." in found.notes


def test_rows_that_a_filter_hides_are_named(read):
    def fill(_, sheet):
        sheet.write_column(1, 1, [2, 4, 7, 8])
        sheet.autofilter(0, 0, 4, 1)
        sheet.filter_column(0, "x > 2")
        sheet.set_column(1, 1, options={"hidden": True})
        for row in (1, 2):
            sheet.set_row(row, options={"hidden": True})

    found = read(written(fill))
    assert found.rows == [2, 3, 4, 5] and "other rows: rows 2, 3." in found.notes


def test_times_of_every_format_are_days(read):
    def fill(book, sheet):
        shown = ["h:mm", "[h]:mm", "h:mm", "mm:ss"]
        for row, (days, display) in enumerate(zip([0.25, 1.5, 1.75, 0], shown, strict=True), 1):
            sheet.write_number(row, 1, days, book.add_format({"num_format": display}))

    assert read(written(fill)).cells["y"] == [0.25, 1.5, 1.75, 0]


def test_a_time_may_name_a_column(read):
    book = openpyxl.Workbook()
    for row in [["id", time(8)], [1, 2.5], [2, 3.5]]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    assert read(saved.getvalue()).cells == {"id": [1, 2], "08:00:00": [2.5, 3.5]}


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_times_give_the_fit_that_a_frame_gives(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "took": [timedelta(minutes=minutes) for minutes in (50, 700, 1500, 2011, 95)] + [None],
            "at": [time(hour, 10) for hour in (7, 1, 23, 12, 15, 4)],
            "y": [1.0, 4.0, 2.0, 8.0, 5.0, 7.0],
        }
    )
    path = tmp_path / f"times.{suffix}"
    if suffix == "parquet":
        frame.write_parquet(path)
    else:
        book = openpyxl.Workbook()
        for row in [frame.columns, *frame.rows()]:
            book.active.append(row)
        book.save(path)
    expected = dict(fitline.ols("y ~ took + at", frame).coef)
    for formula in ("y ~ took + at", "y ~ ."):
        assert dict(fitline.ols(formula, path).coef) == pytest.approx(expected, rel=1e-13)

    write_table(open_table(path, ReadOptions()).copies(), tmp_path / "copy.csv")
    assert (tmp_path / "copy.csv").read_text("utf-8").splitlines()[3].startswith("25:00:00,23:10")
    write_table(open_table(path, ReadOptions()).copies(), tmp_path / "copy.xlsx")
    assert openpyxl.load_workbook(tmp_path / "copy.xlsx").active["A4"].value == timedelta(hours=25)


def locked_xls():
    # A FILEPASS record takes the place of the one after the start of the workbook.
    content = bytearray((SAVED / "features.xls").read_bytes())
    after = content.index(b"\x09\x08\x10\x00\x00\x06\x05\x00") + 20
    content[after : after + 2] = b"\x2f\x00"
    return bytes(content)


def locked_ods():
    manifest = "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    return {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": manifest,
    }


@pytest.mark.parametrize(
    "make",
    [
        (SAVED / "password.xlsx").read_bytes,
        locked_xls,
        lambda: zipped(locked_ods() | {"content.xml": b"\x93\x01"}),
        lambda: zipped(locked_ods() | {"encrypted-package": b"\x93\x01"}),
    ],
    ids=["xlsx", "xls", "ods", "whole ods"],
)
def test_a_password_is_said_to_be_one(read, make):
    with pytest.raises(FitlineError, match="protected by a password"):
        read(make())
