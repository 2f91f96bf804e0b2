"""Writing a table as CSV, TSV, .xlsx or Parquet, a block at a time."""

import codecs
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl

from fitline.atomic import atomic_path
from fitline.errors import FitlineError

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_TEXT = 1_048_576, 16_384, 32_767
# What a spreadsheet would run as a formula. Text that is only a number or a dash is harmless.
_FORMULA = r"^(?:\s*[-=+@＝＋－＠]|[\t\r])"
_MOMENT = "%Y-%m-%d %H:%M:%S%.f"  # Excel does not read ISO's "T"
_HARMLESS = r"^(?:[-+]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?|-+|\+)$"


def write_table(
    frames: Iterable[pl.DataFrame], path: str | os.PathLike[str], inputs: Iterable[Path] = ()
) -> None:
    """Write `frames` one below the other, in the format of the suffix; "-" is standard output."""
    if os.fspath(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.writelines(text.encode() for text in _delimited(iter(frames), ","))
        sys.stdout.buffer.flush()
        return
    write = _WRITERS.get(Path(path).suffix.lower())
    if write is None:
        raise FitlineError("tables.output_format", path=os.fspath(path), formats=list(_WRITERS))
    with atomic_path(path, inputs) as scratch, scratch.open("wb") as file:
        write(iter(frames), file)


def _write_text(frames: Iterator[pl.DataFrame], file: IO[bytes], separator: str) -> None:
    # Without the byte-order mark, Excel reads the file in the system's legacy encoding.
    file.write(codecs.BOM_UTF8)
    for text in _delimited(frames, separator):
        file.write(text.encode())


def _delimited(frames: Iterator[pl.DataFrame], separator: str) -> Iterator[str]:
    for number, frame in enumerate(frames):
        if number == 0:
            names = _defused(pl.Series(frame.columns, dtype=pl.String))
            header = pl.DataFrame({str(i): [name] for i, name in enumerate(names)})
            yield header.write_csv(include_header=False, separator=separator)
        columns = _flattened(frame)
        safe = pl.DataFrame(_defused(c) if c.dtype == pl.String else c for c in columns)
        for part in safe.iter_slices(100_000):
            yield part.write_csv(include_header=False, separator=separator, datetime_format=_MOMENT)


def _defused(text: pl.Series) -> pl.Series:
    """Text with an apostrophe before anything that a spreadsheet would run."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(is_formula.fill_null(False), text).alias(text.name)


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    # Renamed, since polars takes a name such as "^a$" for a pattern.
    return pl.DataFrame(_flat(column.alias(str(i))) for i, column in enumerate(frame))


def _flat(column: pl.Series) -> pl.Series:
    """A column in one of the types that a spreadsheet has."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None)
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.dt.to_string("iso")
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    is_native = dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime)
    return column if is_native else column.cast(pl.String)


def _folder_beside(file: IO[bytes]) -> "tempfile.TemporaryDirectory[str]":
    # The system's temporary folder may be small, or held in memory.
    return tempfile.TemporaryDirectory(prefix=".fitline-", dir=Path(file.name).parent)


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    # polars writes only from its own sources, so the blocks wait on disk for a moment.
    with _folder_beside(file) as folder:
        parts = []
        for number, frame in enumerate(frames):
            parts.append(Path(folder, f"{number}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        scans = [pl.scan_ipc(part, glob=False) for part in parts] or [pl.LazyFrame()]
        try:
            pl.concat(scans, how="vertical_relaxed", parallel=False).sink_parquet(file)
        except pl.exceptions.ComputeError as error:
            raise OSError(str(error)) from error


def _write_workbook(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    import xlsxwriter

    with _folder_beside(file) as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(file, settings)
        sheet = book.add_worksheet()
        try:
            _fill(book, sheet, frames)
        except BaseException:
            sheet._opt_close()  # or Windows could not remove the folder
            raise
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError, such as a full disk


def _fill(book: Any, sheet: Any, frames: Iterator[pl.DataFrame]) -> None:
    first = next(frames, pl.DataFrame())
    if first.width > EXCEL_COLUMNS:
        raise FitlineError("tables.too_large_for_excel")
    bold = book.add_format({"bold": True})
    day = book.add_format({"num_format": "yyyy-mm-dd"})
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    for position, (name, dtype) in enumerate(first.schema.items()):
        # A date in too narrow a column shows as ####.
        least = 20 if dtype == pl.Datetime else 12
        sheet.set_column(position, position, min(40, max(least, len(name.encode()) + 2)))
        sheet.write_string(0, position, name, bold)
    sheet.freeze_panes(1, 0)

    def write(row: int, position: int, cell: Any) -> None:
        if isinstance(cell, bool):
            sheet.write_boolean(row, position, cell)
        elif isinstance(cell, date) and (cell.year, cell.month) >= (1900, 3):
            sheet.write_datetime(row, position, cell, day if type(cell) is date else moment)
        elif isinstance(cell, str | date) or not abs(cell) < (
            1e308 if type(cell) is float else 1e15
        ):
            # Excel has no early dates, no infinity, and only 15 digits for an integer.
            if len(str(cell)) > EXCEL_TEXT:
                raise FitlineError("tables.too_large_for_excel")
            sheet.write_string(row, position, str(cell))
        else:
            sheet.write_number(row, position, cell)

    row = 0
    for frame in chain([first], frames):
        if row + frame.height >= EXCEL_ROWS:
            raise FitlineError("tables.too_large_for_excel")
        for cells in _flattened(frame).iter_rows():
            row += 1
            for position, cell in enumerate(cells):
                if cell is not None:
                    write(row, position, cell)


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], IO[bytes]], None]] = {
    ".csv": lambda frames, file: _write_text(frames, file, ","),
    ".tsv": lambda frames, file: _write_text(frames, file, "\t"),
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
}
