"""The sheets of .xlsx, .xls, .xlsb and .ods workbooks as grids."""

import re
import struct
import zipfile
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.formats.archive import inspect
from fitline.tables.formats.sheet_parts import Part, xls_parts
from fitline.tables.grid import TOP_ROWS, CellBlock, Layout, Row
from fitline.tables.layout.header import find_layout
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.spelling import SPACES, STORED_POINT, UNSAVED

_CLOCKS = {time, timedelta}
_DURATION = re.compile(r"(-?)PT(\d{1,9})H(\d\d)M(\d\d(?:\.\d+)?)S")
_DAY = timedelta(days=1)
# Spreadsheets count days from here, until their 29 February 1900.
_DAY_ZERO, _LEAP_DAY = datetime(1899, 12, 31), datetime(1900, 3, 1)


class Sheet:
    """One sheet's grid."""

    separator: str | None = None

    def __init__(self, book: CalamineWorkbook, name: str, part: Part, header: int | None) -> None:
        self.name, self.others = name, [other for other in book.sheet_names if other != name]
        self.cells = book.get_sheet_by_name(name, load_merged_cells=part.has_merges)
        self.merges = self.cells.merged_cell_ranges if part.has_merges else part.merges
        self.unsaved, self.hidden = part.unsaved, np.array(part.hidden, dtype=np.int64)
        self.clocks: dict[int, set[type]] = {}  # the types in each column that has times
        # The empty rows and columns before the first cell are not loaded.
        self.above, self.left = self.cells.start or (0, 0)
        self.top = self._top(TOP_ROWS + (header or 0)) if self.cells.start else []
        self._block: CellBlock | None = None

    def notes(self) -> list[Message]:
        return [Message("tables.read_sheet", sheet=self.name)]

    def blocks(self, layout: Layout, plain: set[int], brief: bool) -> Generator[CellBlock]:
        if self._block is None:
            rows: list[list[Any]] = self.cells.to_python(preserve_errors=True, empty_as_none=True)
            del rows[: layout.start - self.above - 1]
            self._restore(rows, layout)
            columns = (
                self._column(position, list(map(itemgetter(position), rows))).alias(str(position))
                if position in layout.names
                else pl.Series(str(position), dtype=pl.String).extend_constant(None, len(rows))
                for position in range(max(layout.names) + 1)
            )
            self._block = CellBlock(pl.DataFrame(columns), layout.start + np.arange(len(rows)))
        yield self._block

    def _column(self, position: int, cells: list[Any]) -> pl.Series:
        types = set(map(type, cells)) - {type(None)}
        if str in types and any(type(cell) is str and "PT" in cell for cell in cells):
            cells = list(map(_parsed, cells))
            types = set(map(type, cells)) - {type(None)}
        if types & _CLOCKS:
            self.clocks[position] = types
            cells = list(map(_in_days, cells))
            types = set(map(type, cells)) - {type(None)}
        if types <= {float, int}:
            return pl.Series(cells, dtype=pl.Float64, strict=False)
        if types == {date}:
            return pl.Series(cells, dtype=pl.Date).cast(pl.String)
        return pl.Series(cells if types == {str} else list(map(_text, cells)), dtype=pl.String)

    def _top(self, count: int) -> list[Row]:
        rows = self.cells.iter_rows(preserve_errors=True, empty_as_none=True)
        filled = (
            (number, cells)
            for number, cells in enumerate(rows, 1)
            if cells.count(None) < len(cells) and any(map(_is_filled, cells))
        )
        top = [(number, list(map(_parsed, cells))) for number, cells in islice(filled, count)]
        # A column's only time may be its name, such as 08:00.
        times = Counter(p for _, row in top for p, cell in enumerate(row) if type(cell) in _CLOCKS)
        return [
            Row.of(number, [_text(_in_days(c) if times[p] > 1 else c) for p, c in enumerate(cells)])
            for number, cells in top
        ]

    def _restore(self, rows: list[list[Any]], layout: Layout) -> None:
        """Fill the cells that look empty here but do not in a spreadsheet."""
        for (row, column), formula in self.unsaved.items():
            index, position = row + 1 - layout.start, column - self.left
            if 0 <= index < len(rows) and position in layout.names:
                rows[index][position] = UNSAVED + formula
        # A cell merged downwards belongs to each of its rows.
        for (top, left), (bottom, _) in self.merges:
            index, position = top + 1 - layout.start, left - self.left
            if 0 <= index < len(rows) and position in layout.names:
                for cells in rows[index + 1 : index + 1 + bottom - top]:
                    if cells.count(None) < len(cells):
                        cells[position] = rows[index][position]


def open_sheet(
    source: ByteSource, options: ReadOptions, wanted: Sequence[str]
) -> tuple[Sheet, Layout]:
    """The sheet that was asked for, or else the only one that has the wanted columns."""
    options.refuse(["encoding", "separator"], Message("tables.a_workbook"))
    with _explained(source), source.open() as stream:
        parts = (inspect if source.start.startswith(b"PK") else xls_parts)(stream, source.name)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)

        def load(name: str) -> Sheet:
            return Sheet(book, name, parts.get(name, Part()), options.header)

        if options.sheet is not None:
            sheet = load(_named(options.sheet, book.sheet_names))
            if not sheet.top:
                raise FitlineError("tables.empty_sheet", sheet=sheet.name)
            return sheet, find_layout(sheet.top, options.header, wanted)
        sheets = (
            (load(about.name), about.visible == SheetVisibleEnum.Visible)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
        )
        return _choose(sheets, source, options.header, wanted)


def _choose(
    sheets: Iterator[tuple[Sheet, bool]],
    source: ByteSource,
    header: int | None,
    wanted: Sequence[str],
) -> tuple[Sheet, Layout]:
    best: tuple[Sheet, Layout] | None = None
    rank: tuple[int, ...] = ()
    equals: list[str] = []
    failure = FitlineError("tables.empty", path=source.name)
    for sheet, is_visible in sheets:
        if not sheet.top:
            continue
        try:
            layout = find_layout(sheet.top, header, wanted)
        except FitlineError as error:
            failure = error
            continue
        found = sum(find_name(name, list(layout.names.values())) is not None for name in wanted)
        is_table = bool(layout.sample and layout.numeric)
        # A cover sheet is often a short list of labels and values, such as "Version, 2".
        is_cover = len(layout.names) == 2 == len(layout.numeric) + 1 and len(layout.sample) < 6
        merit = (found, bool(layout.sample), is_visible, is_table, bool(wanted) or not is_cover)
        if merit > rank:
            best, rank, equals = (sheet, layout), merit, []
        if merit == rank:
            equals.append(sheet.name)
    if best is None:
        raise failure
    if len(equals) > 1 and rank[0] == len(wanted):
        raise FitlineError(
            "tables.several_sheets", path=source.name, sheets=equals, first=equals[0]
        )
    return best


@contextmanager
def _explained(source: ByteSource) -> Iterator[None]:
    damage = (
        CalamineError,
        zipfile.BadZipFile,
        SyntaxError,
        LookupError,
        RuntimeError,
        struct.error,
    )
    with source.explained():
        try:
            yield
        except PasswordError as error:
            raise FitlineError("tables.password", path=source.name) from error
        except BaseException as error:
            # A panic in the Rust library arrives as a BaseException that cannot be imported.
            if isinstance(error, damage) or type(error).__name__ == "PanicException":
                raise FitlineError("formats.bad_workbook", path=source.name) from error
            raise


def _named(sheet: str | int, names: list[str]) -> str:
    if isinstance(sheet, str) and (name := find_name(sheet, names)):
        return name
    if str(sheet).isdecimal() and len(str(sheet)) < 9 and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise FitlineError("tables.no_sheet", sheet=str(sheet), sheets=names)


def _is_filled(cell: object) -> bool:
    return bool(cell.strip(SPACES)) if isinstance(cell, str) else cell is not None


def _parsed(cell: object) -> object:
    """In .ods, a duration that is negative or past 24:00 arrives as the text that is stored."""
    if not (isinstance(cell, str) and (found := _DURATION.fullmatch(cell))):
        return cell
    sign, hours, minutes, seconds = found.groups()
    span = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return -span if sign else span


def _in_days(cell: object) -> object:
    """A cell of a column of times. One past 24:00 that is shown as h:mm arrives as a date."""
    if isinstance(cell, time):
        cell = datetime.combine(_DAY_ZERO, cell)
    elif type(cell) is date and cell < _LEAP_DAY.date():
        cell = datetime.combine(cell, time())
    if isinstance(cell, datetime) and cell < _LEAP_DAY:
        cell -= _DAY_ZERO
    return cell / _DAY if isinstance(cell, timedelta) else cell


def _text(cell: object) -> str | None:
    """A cell in a column of mixed types, spelled so that it reads back exactly."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", STORED_POINT)
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
