"""Zip archives, other compressed files, and the formats that are not read."""

import bz2
import gzip
import io
import lzma
import pickle
import sqlite3
import sys
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.errors import FitlineError
from fitline.tables import source

FRAME = pl.DataFrame({"x": [1.0, 2.0, 4.0], "y": [2.5, 3.5, 4.0]})
CELLS = FRAME.to_dict(as_series=False)
CSV = FRAME.write_csv().encode()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return saved.getvalue()


def saved_by(write):
    write(saved := io.BytesIO())
    return saved.getvalue()


TABLES = {
    "csv": lambda: CSV,
    "utf-16": lambda: CSV.decode().encode("utf-16"),
    "gzip": lambda: gzip.compress(CSV),
    "zip": lambda: zipped({"inner.csv": CSV}),
    "xlsx": lambda: saved_by(FRAME.write_excel),
    "parquet": lambda: saved_by(FRAME.write_parquet),
    "dta": lambda: saved_by(lambda file: FRAME.to_pandas().to_stata(file, write_index=False)),
}
PACKERS = {
    "zip": lambda content: zipped({"folder/table": content}),
    "gzip": gzip.compress,
    "bzip2": lambda content: bz2.compress(content, 1),
    "xz": lzma.compress,
}


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("table", TABLES)
def test_any_format_in_any_packing(read, table, packer):
    assert read(PACKERS[packer](TABLES[table]())).cells == CELLS


@pytest.mark.parametrize(
    "beside",
    [
        {"__MACOSX/d/._t.csv": b"\0\5\x16\7", "d/.DS_Store": b"\0\0\0\1Bud1", "d/": b""},
        {"d\\Thumbs.db": b"\xd0\xcf\x11\xe0", "d/~$t.xlsx": b"\3Ann", "desktop.ini": b"[a]"},
        {"README.txt": "1 2\n3 4\n", "LICENSE": "MIT", "codebook.pdf": "%PDF-", "run.do": "reg"},
        {"about.txt": "Made-up rows.\nThey mean nothing at all.\n", "empty": ""},
    ],
)
def test_litter_and_documents_are_passed_over(read, beside):
    found = read(zipped(beside | {"d/t.csv": CSV}))
    assert found.cells == CELLS and 'Read "d/t.csv" from the archive' in found.notes


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.csv": CSV, "b/c.txt": CSV, "readme.md": "A"}, r"2 files .*: a\.csv, b/c\.txt\. "),
        ({f"{n}.csv": CSV for n in range(30)}, r"30 files .*9\.csv, …"),
        ({}, "holds no table"),
        ({"a.pdf": "%PDF-", "b.png": "?"}, "holds no table"),
        ({"a.csv": ""}, r"a\.csv in .* is empty"),
        ({"word/document.xml": "<a/>", "[Content_Types].xml": "<a/>"}, "Word document"),
    ],
)
def test_an_archive_without_exactly_one_table(read, files, said):
    with pytest.raises(FitlineError, match=said):
        read(zipped(files))


def test_archives_that_cannot_be_unpacked(read):
    content = zipped({"a.csv": CSV}, zipfile.ZIP_STORED)
    entry = content.index(b"PK\1\2")
    for offset, byte, said in [(8, b"\1", "password"), (10, b"\x09", "method")]:
        with pytest.raises(FitlineError, match=said):
            read(content[: entry + offset] + byte + content[entry + offset + 1 :])
    with pytest.raises(FitlineError, match="CRC"):
        read(content.replace(b"3.5", b"9.5"))
    with pytest.raises(FitlineError, match="damaged or incomplete"):
        read(content[:-30])


def test_what_unpacks_without_end_is_refused(read, monkeypatch):
    nested = CSV
    for _ in range(12):
        nested = zipped({"again.zip": nested})
    with pytest.raises(FitlineError, match="too many archives"):
        read(nested)
    monkeypatch.setattr(source, "FREE_MEGABYTES", 1)
    blank = bytes(3_000_000)
    for content in (zipped({"a.csv": CSV + blank}), gzip.compress(b"PAR1" + blank)):
        with pytest.raises(FitlineError, match="unpacks to more than 1 MB"):
            read(content)


@pytest.mark.parametrize("table", ["csv", "xlsx", "dta"])
def test_an_archive_on_standard_input(monkeypatch, table):
    content = zipped({"table": TABLES[table]()})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert fitline.ols("y ~ x", "-", test=1).n == 2


def tarred(file):
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (x)")
        return connection.serialize()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: gzip.compress(b"X\n\0\0\0\3\0\4\2\2" + bytes(40)), r"R \.rds.*write\.csv"),
        (lambda: lzma.compress(b"RDX3\nX\n\0\0\0\3" + bytes(40)), r"R \.RData"),
        (lambda: saved_by(FRAME.write_ipc), "Feather"),
        (lambda: saved_by(FRAME.write_ipc_stream), "Feather"),
        (lambda: saved_by(FRAME.write_avro), "Avro"),
        (lambda: pickle.dumps(CELLS), "pickle"),
        (lambda: saved_by(lambda file: np.savez(file, np.eye(3))), "NumPy"),
        (lambda: saved_by(tarred), "tar. Unpack"),
        (database, "SQLite"),
        (lambda: np.random.default_rng(0).bytes(3000), "not a table"),
    ],
)
def test_other_formats_are_named_and_not_taken_for_text(read, make, said):
    with pytest.raises(FitlineError, match=said) as caught:
        read(make())
    assert "utf-16" not in str(caught.value).lower()


@pytest.mark.parametrize("name", ["PAR1", "ORC", "X", "A", "CDF", "$FL2", "Obj", "BZh", "PK", "r"])
def test_a_name_like_a_format_s_mark_is_a_name(read, name):
    assert read(f"{name}\n2\n3\n").cells == {name: [2, 3]}
    assert read(f"{name}\ty\n2\t1\n3\t5\n").cells == {name: [2, 3], "y": [1, 5]}
