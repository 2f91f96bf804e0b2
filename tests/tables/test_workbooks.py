"""Workbooks: the choice of sheet, cells of mixed types, and the limits on size."""

import io
import subprocess
import sys
import zipfile
from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

from fitline.errors import FitlineError
from fitline.tables.formats import archive

INPUTS = Path(__file__).parent / "inputs"
TABLE = [["x", "y"], [1, 2.5], [2, 3.5], [4, 4]]
CELLS = {"x": [1, 2, 4], "y": [2.5, 3.5, 4]}


def workbook(change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def rezipped(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name, part in parts.items():
            target.writestr(name, part.replace(old, new))
    return saved.getvalue()


@pytest.mark.parametrize("columns", [None, ["x", "y"]])
def test_the_data_sheet_is_found(read, columns):
    cover = [["Survey"], [], ["Author", "Ann"], ["Date", date(2024, 1, 5)], ["Version", 2]]
    legend = [["column", "meaning"], ["x", "height"], ["y", "weight"]]
    found = read(workbook(Cover=cover, Legend=legend, Data=TABLE, Empty=[]), columns)
    assert found.cells == CELLS
    assert '"Data"' in found.notes


def test_sheets_that_both_fit_need_the_option(read):
    content = workbook(Old=[["x", "y"], [7, 8], [9, 9]], New=TABLE, Other=[["a", "b"], [1, 2]])
    with pytest.raises(FitlineError, match=r"Old, New\. .*--sheet"):
        read(content, ["x", "y"])
    for sheet in ("New", "new", 2, "2"):
        assert read(content, sheet=sheet).cells == CELLS
    with pytest.raises(FitlineError, match="Old, New, Other"):
        read(content, sheet=4)
    with pytest.raises(FitlineError, match=r"^separator="):
        read(content, separator=";")


def test_a_hidden_copy_does_not_compete(read):
    def hide(book):
        book["Backup"].sheet_state = "hidden"

    assert read(workbook(hide, Data=TABLE, Backup=TABLE[:3])).cells == CELLS


def test_a_table_far_from_the_corner_has_the_sheet_s_row_numbers(read):
    rows = [[]] * 500 + [[None] * 30 + row for row in TABLE]
    found = read(workbook(Data=[["A title"], *rows]))
    assert (found.cells, found.rows) == (CELLS, [503, 504, 505])


def test_stored_numbers_keep_their_digits_beside_text(read):
    stored = [1.234, 1.2345678912e-12, 0.1234567890123456, 1e22]
    rows = [["x"], *([value] for value in stored), ["2,5"], ["1.204,5"], ["n/a"]]
    assert read(workbook(Data=rows)).cells["x"] == [*stored, 2.5, 1204.5, None]


def test_stored_cells_as_labels_dates_and_truth_values(read):
    rows = [
        ["g", "d", "t", 2.5],
        [4.0, date(2024, 1, 5), True, 1],
        [2.5, "2024/1/6", "false", 2],
        ["b", datetime(2024, 1, 7, 12), False, 3],
    ]
    found = read(workbook(Data=rows), text=["g"])
    assert found.cells["g"] == ["4", "2.5", "b"]
    assert found.cells["d"][1:] == [datetime(2024, 1, 6), datetime(2024, 1, 7, 12)]
    assert found.cells["t"] == [True, False, False]
    assert found.cells["2.5"] == [1, 2, 3]


@pytest.mark.parametrize("cell", ["5O", date(2024, 1, 5), True])
def test_a_stray_cell_among_numbers(read, cell):
    with pytest.raises(FitlineError, match='Row 5, column "y"'):
        read(workbook(Data=[*TABLE, [5, cell], [6, 7]]))


def test_a_label_merged_downwards_belongs_to_each_row(read):
    rows = [["g", "x"], ["a", 1], [None, 2], [None, 3], ["b", 4], [None, 5]]
    content = workbook(lambda book: book["Data"].merge_cells("A2:A4"), Data=rows)
    assert read(content).cells["g"] == ["a", "a", "a", "b", None]


def test_a_formula_with_no_saved_result_is_not_missing(read):
    rows = [["x", "y", "z"], [1, 2, 3], [2, "=A3*2", 4], [3, 5, 6], ["Total", "=SUM(B2:B4)"]]
    with pytest.raises(FitlineError, match=r'Row 3, column "y".*=A3\*2'):
        read(workbook(Data=rows))
    assert read(workbook(Data=rows), ["x", "z"]).cells["z"] == [3, 4, 6]


def test_notes_beside_the_table_are_no_columns(read):
    rows = [
        ["x", "y"],
        [1, 2.5, None, "mean of y", 3.3],
        [2, 3.5],
        [4, 4],
        [None, None, None, "ok"],
    ]
    assert read(workbook(Data=rows)).cells == CELLS


def test_the_unpacked_size_is_limited(read, monkeypatch):
    monkeypatch.setattr(archive, "MOST_MEGABYTES", 1)
    content = rezipped(workbook(Data=TABLE), b"<sheetData>", b"<sheetData>" + b" " * 2_000_000)
    with pytest.raises(FitlineError, match="more than 1 MB"):
        read(content)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_small_files_that_would_exhaust_memory_are_refused(tmp_path):
    def far(book):
        book["Data"]["CQ1000000"] = 1

    repeated = b'<table:table-row table:number-rows-repeated="99999999">'
    (tmp_path / "far.xlsx").write_bytes(workbook(far, Data=TABLE))
    (tmp_path / "many.ods").write_bytes(
        rezipped((INPUTS / "table.ods").read_bytes(), b"<table:table-row>", repeated)
    )
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from fitline.errors import FitlineError
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table
for path in sys.argv[1:]:
    try:
        open_table(path, ReadOptions())
    except FitlineError as error:
        print(error.message.key)
"""
    command = [sys.executable, "-c", script, *map(str, tmp_path.iterdir())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout.split() == ["tables.too_wide"] * 2
