"""The sheets of .xlsx, .xls, .xlsb and .ods workbooks as grids."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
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
from fitline.tables.grid import TOP_ROWS, Block, Layout, Row
from fitline.tables.header import find_layout
from fitline.tables.names import find_name
from fitline.tables.options import ReadOptions
from fitline.tables.source import Source
from fitline.tables.spelling import STORED_POINT

_NOTHING = type(None)


class Sheet:
    """One sheet's grid."""

    separator: str | None = None

    def __init__(self, book: CalamineWorkbook, name: str, header: int | None) -> None:
        self.name, self.others = name, [other for other in book.sheet_names if other != name]
        self.cells = book.get_sheet_by_name(name, load_merged_cells=False)
        self.first = self.cells.start[0] + 1 if self.cells.start else 1
        rows = self._rows(TOP_ROWS + max(0, (header or 0) - self.first))
        top = (Row.of(self.first + i, list(map(_text, row))) for i, row in enumerate(rows))
        self.top = [row for row in top if any(row.cells)]
        self._block: Block | None = None

    def notes(self) -> list[Message]:
        return [Message("tables.read_sheet", sheet=self.name)]

    def blocks(self, layout: Layout, plain: set[int], brief: bool) -> Generator[Block]:
        if self._block is None:
            rows = self._rows(None)[layout.start - self.first :]
            columns = (
                _column(
                    str(position),
                    [row[position] for row in rows]
                    if position in layout.names
                    else [None] * len(rows),
                )
                for position in range(max(layout.names) + 1)
            )
            self._block = Block(pl.DataFrame(columns), layout.start + np.arange(len(rows)))
        yield self._block

    def _rows(self, count: int | None) -> list[list[Any]]:
        return self.cells.to_python(nrows=count, preserve_errors=True, empty_as_none=True)


def open_sheet(source: Source, options: ReadOptions, wanted: Sequence[str]) -> tuple[Sheet, Layout]:
    """The sheet that was asked for, or else the only one that has the wanted columns."""
    options.refuse(["encoding", "separator"], Message("tables.a_workbook"))
    with _explained(source), source.open() as stream:
        book = CalamineWorkbook.from_filelike(stream)
        if options.sheet is not None:
            sheet = Sheet(book, _named(options.sheet, book.sheet_names), options.header)
            if not sheet.top:
                raise FitlineError("tables.empty_sheet", sheet=sheet.name)
            return sheet, find_layout(sheet.top, options.header, wanted)
        best: list[tuple[Sheet, Layout]] = []
        rank: tuple[int, ...] = ()
        failure = FitlineError("tables.empty", path=source.name)
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = Sheet(book, about.name, options.header)
            if not sheet.top:
                continue
            try:
                layout = find_layout(sheet.top, options.header, wanted)
            except FitlineError as error:
                failure = error
                continue
            found = sum(find_name(name, list(layout.names.values())) is not None for name in wanted)
            is_table = len(layout.sample) > 1 and bool(layout.numeric)
            is_visible = about.visible == SheetVisibleEnum.Visible
            is_headed = is_table and layout.header is not None and len(layout.names) > 1
            merit = (found, bool(layout.sample), is_visible, is_table, is_headed)
            if merit > rank:
                best, rank = [], merit
            if merit == rank:
                best.append((sheet, layout))
    if not best:
        raise failure
    if len(best) > 1 and rank[0] == len(wanted):
        names = [sheet.name for sheet, _ in best]
        raise FitlineError("tables.several_sheets", path=source.name, sheets=names, first=names[0])
    return best[0]


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    with source.explained():
        try:
            yield
        except PasswordError as error:
            raise FitlineError("tables.password", path=source.name) from error
        except BaseException as error:
            # A panic in the Rust library arrives as a BaseException that cannot be imported.
            if isinstance(error, CalamineError) or type(error).__name__ == "PanicException":
                raise FitlineError("tables.bad_workbook", path=source.name) from error
            raise


def _named(sheet: str | int, names: list[str]) -> str:
    if isinstance(sheet, str) and (name := find_name(sheet, names)):
        return name
    if str(sheet).isdecimal() and len(str(sheet)) < 9 and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise FitlineError("tables.no_sheet", sheet=str(sheet), sheets=names)


def _column(name: str, cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {_NOTHING}
    if types <= {float, int}:
        return pl.Series(name, cells, pl.Float64, strict=False)
    if types == {date}:
        return pl.Series(name, cells, pl.Date).cast(pl.String)
    return pl.Series(name, cells if types == {str} else list(map(_text, cells)), pl.String)


def _text(cell: object) -> str | None:
    """A cell in a column of mixed types, spelled so that it reads back exactly."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", STORED_POINT)
    if isinstance(cell, bool):
        return str(cell).upper()
    return cell.value if isinstance(cell, CellError) else str(cell)
