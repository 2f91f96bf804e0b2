"""Tables written out: they read back, stay text where they are text, and appear whole or not."""

import csv
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

from fitline.errors import FitlineError
from fitline.tables import writer
from fitline.tables.copied import Copied
from fitline.tables.options import ReadOptions
from fitline.tables.reader import open_table

FORMATS = [".csv", ".tsv", ".xlsx", ".parquet"]
FRAME = pl.DataFrame(
    {
        "姓名": ["王芳", 'a,"b"\nc', None],
        "x": [-1.5, 0.1234567890123456, None],
        "n": [1, -2, 3],
        "day": [date(2024, 1, 5), date(1850, 1, 1), None],
        "time": [datetime(2024, 1, 5, 10, 30), None, datetime(2024, 1, 6)],
        "ok": [True, False, None],
    }
)
HOSTILE = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "＝1"]
MESSY = [
    ["id", "note", "x", "note", "share", "when", "price"],
    ["007", "NA", "1.50", "Ann ", "12%", "15/01/2024", "$1,130.25"],
    ["008", "b", "NA", "-", "n/a", "", "$5"],
]


def write_table(frames, *where):
    writer.write_table(([Copied(c.name, c) for c in frame] for frame in frames), *where)


def copy(tmp_path, content, suffix):
    source, path = tmp_path / "in.csv", tmp_path / f"out{suffix}"
    source.write_text(content, "utf-8")
    writer.write_table(open_table(source, ReadOptions()).copies(), path)
    return path


@pytest.mark.parametrize("suffix", FORMATS[1:])
def test_copied_columns_come_out_as_they_went_in(tmp_path, suffix):
    content = "".join("\t".join(row) + "\n" for row in MESSY)
    path = copy(tmp_path, content, suffix)
    if suffix == ".tsv":
        assert path.read_text("utf-8-sig") == content
    elif suffix == ".xlsx":
        assert list(openpyxl.load_workbook(path).active.values) == [
            tuple(MESSY[0]),
            ("007", "NA", 1.5, "Ann ", 0.12, datetime(2024, 1, 15), 1130.25),
            ("008", "b", "NA", "-", "n/a", None, 5),
        ]
    else:
        found = pl.read_parquet(path)["note", "x", "note_"]
        assert found.rows() == [("NA", 1.5, "Ann "), ("b", None, "-")]


def test_copied_numbers_keep_their_meaning_in_text(tmp_path):
    path = copy(tmp_path, "x;y\n1,204;-$5\nNA;$6\n2,5;$7\n", ".csv")
    assert path.read_text("utf-8-sig") == "x,y\n1.204,-5\nNA,$6\n2.5,$7\n"


@pytest.mark.parametrize("suffix", FORMATS)
def test_what_is_written_reads_back(read, tmp_path, suffix):
    write_table([FRAME.head(2), FRAME.tail(1)], path := tmp_path / f"out{suffix.upper()}")
    assert read(path).cells == FRAME.to_dict(as_series=False)
    assert list(tmp_path.iterdir()) == [path]


def test_csv_opens_in_excel_and_runs_nothing(tmp_path):
    harmless = ["-5", "-", "007", "a=b"]
    frame = pl.DataFrame({"=head": HOSTILE + harmless, "x": -1.5})
    labels = frame.with_columns(pl.first().cast(pl.Categorical))
    write_table([frame, labels], path := tmp_path / "out.csv")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf'=head,x")
    with path.open(encoding="utf-8-sig", newline="") as file:
        text, numbers = zip(*list(csv.reader(file))[1:], strict=True)
    assert list(text) == (["'" + cell for cell in HOSTILE] + harmless) * 2
    assert set(numbers) == {"-1.5"}


def test_workbook_cells_keep_their_types(tmp_path):
    cells = {"=a": "=1+1", "b": "007", "c": 110101199003071234, "d": -1.5, "e": float("nan")}
    write_table([pl.DataFrame([cells | {"f": float("inf")}])], path := tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(path).active.iter_rows()
    assert [cell.value for cell in row] == ["=1+1", "007", "110101199003071234", -1.5, None, "inf"]
    assert header[0].data_type == row[0].data_type == "s"


def test_standard_output(capsys):
    write_table([pl.DataFrame({"名": ["=1"], "x": [-1]})] * 2, "-")
    assert capsys.readouterr().out == "名,x\n'=1,-1\n'=1,-1\n"


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_interruption_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch, suffix):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (path := tmp_path / f"out{suffix}").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_refusals(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "EXCEL_ROWS", 6)
    with pytest.raises(FitlineError, match="1,048,576 rows"):
        write_table([FRAME, FRAME], tmp_path / "out.xlsx")
    with pytest.raises(FitlineError, match=r"\.csv, \.tsv"):
        write_table([FRAME], tmp_path / "out.xls")
    assert not list(tmp_path.iterdir())
    (path := tmp_path / "in.csv").write_text("x\n1\n")
    with pytest.raises(FitlineError, match="one of the inputs"):
        write_table([FRAME], path, [path])
