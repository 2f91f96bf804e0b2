"""Opening a file as a table."""

import os
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells.clock import as_duration
from fitline.tables.cells.column import Column
from fitline.tables.cells.numbers import Habits
from fitline.tables.cells.style import CellKind
from fitline.tables.copied import Copied, distinct
from fitline.tables.formats.parquet import ParquetTable
from fitline.tables.formats.signatures import format_of
from fitline.tables.formats.statistical import StatisticalTable
from fitline.tables.formats.workbook import Sheet, open_sheet
from fitline.tables.formats.zipped import is_workbook, table_in
from fitline.tables.grid import CellBlock, Grid, Layout, RowList
from fitline.tables.layout.body import Body
from fitline.tables.layout.header import find_layout
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.table import OpenTable, Raw
from fitline.tables.text.delimited import Delimited

MOST_LAYERS = 8  # of archives within archives, which could otherwise go on for ever


def open_table(
    path: str | os.PathLike[str], options: ReadOptions, wanted: Sequence[str] = ()
) -> OpenTable:
    """The table in a file, or on standard input for "-". Its content decides its format.

    `wanted` are the names that a formula mentions. They choose the sheet and confirm the header.
    """
    return _open(ByteSource(path), options, list(dict.fromkeys(wanted)))


def _open(source: ByteSource, options: ReadOptions, wanted: list[str], depth: int = 0) -> OpenTable:
    if depth > MOST_LAYERS:
        raise FitlineError("formats.nested", path=source.name)
    found = format_of(source)
    if found != "text" and source.is_packed:
        return _open(source.extracted(), options, wanted, depth + 1)
    if found == "zip" and not is_workbook(source):
        return _open(table_in(source), options, wanted, depth + 1)
    if found in ("zip", "compound"):
        return GridTable(source, options, *open_sheet(source, options, wanted))
    if found == "parquet":
        return ParquetTable(source, options)
    if found != "text":
        return StatisticalTable(source, options, found)
    grid = Delimited(source, options)
    if not grid.top:
        raise FitlineError("tables.empty", path=source.name)
    return GridTable(source, options, grid, find_layout(grid.top, options.header, wanted))


class GridTable(OpenTable):
    """A table in a text file or on a sheet."""

    has_header_row = True

    def __init__(
        self, source: ByteSource, options: ReadOptions, grid: Grid, layout: Layout
    ) -> None:
        habits = Habits.of(layout, grid.separator)
        if options.decimal:
            habits = Habits(None, frozenset(options.decimal), habits.gaps)
        super().__init__(source, options, list(layout.names.values()), habits)
        self.grid, self.layout, self.has_types = grid, layout, isinstance(grid, Sheet)
        self.positions: dict[str, list[int]] = {}
        for position, name in layout.names.items():
            self.positions.setdefault(name, []).append(position)
        self._left_out: list[Message] = []
        self._hidden = RowList()

    def numeric_names(self) -> set[str]:
        return {self.layout.names[position] for position in self.layout.numeric}

    def copies(self) -> Iterator[list[Copied]]:
        names = list(self.layout.names.values())
        if len(names) == len(self.names):
            for columns in super().copies():
                yield list(map(self._as_shown, columns))
            return
        apart = dict(zip(self.layout.names, distinct(names), strict=True))
        table = GridTable(self.source, self.options, self.grid, replace(self.layout, names=apart))
        table.usual = self.usual
        for columns in table.copies():
            self._left_out, self._hidden = table._left_out, table._hidden
            yield [column._replace(name=name) for column, name in zip(columns, names, strict=True)]

    def hint(self) -> Message:
        header = self.layout.header
        where = Message("tables.header_row", row=header.number) if header else self.layout.notes[0]
        if isinstance(self.grid, Sheet):
            key = "tables.hint_sheets" if self.grid.others else "tables.hint_sheet"
            return Message(key, read=self.grid.notes()[0], header=where, sheets=self.grid.others)
        return Message("tables.hint_text", read=self.grid.notes()[0], header=where)

    def _clocks(self, name: str) -> set[type]:
        """The types of a column's cells, if a sheet stores times among them."""
        clocks = self.grid.clocks if isinstance(self.grid, Sheet) else {}
        return clocks.get(self.positions[name][0], set())

    def _as_shown(self, column: Copied) -> Copied:
        """A sheet's times as times again, and not as the days that a model takes."""
        if not self._clocks(column.name) or not column.values.dtype.is_numeric():
            return column
        written = column.written
        return Copied(
            column.name,
            as_duration(column.values),
            written if written is None else written.set(column.values.is_not_null(), None),
        )

    def _body(self) -> Body:
        return Body(self.grid, self.layout, self.habits, self.options.keep_totals)

    def _raw(self, columns: list[Column], head: int | None, as_written: bool) -> Generator[Raw]:
        typed = {self.positions[c.name][0]: c for c in columns if c.takes_floats and not as_written}
        plain = set(self.layout.numeric.intersection(typed))
        body, self._hidden = self._body(), RowList()
        for block in body.blocks(plain, head):
            if isinstance(self.grid, Sheet):
                self._hidden.add(block.rows[np.isin(block.rows, self.grid.hidden)])
            self._left_out = body.notes()
            yield self._raw_block(block, body.is_whole)
            plain -= {position for position, column in typed.items() if not column.is_plain}
        self._left_out = body.notes()

    def _raw_block(self, block: CellBlock, is_whole: bool) -> Raw:
        spelled = cache(block.spelled)

        def cells(column: Column) -> pl.Series:
            first, *repeats = self.positions[column.name]
            for other in () if column.is_lenient else repeats:
                if not spelled().column(first).equals(spelled().column(other)):
                    places = [position + 1 for position in (first, other)]
                    raise FitlineError("tables.same_name", column=column.name, places=places)
            found = block.column(first)
            is_usable = found.dtype == pl.String or column.takes_floats or not block.reread
            return found if is_usable else spelled().column(first)

        return Raw(cells, block.rows, block.share, is_whole, block.short)

    def _ahead(self, name: str) -> Iterator[pl.Series]:
        # A fault further down is for the pass itself to report, if it gets that far.
        with suppress(FitlineError):
            for block in self._body().blocks(set()):
                yield block.column(self.positions[name][0])

    def _file_notes(self) -> list[Message]:
        notes = [*self.source.notes, *self.grid.notes(), *self.layout.notes, *self._left_out]
        if self._hidden.count:
            notes.append(Message("formats.hidden_rows", rows=self._hidden.message()))
        timed = (name for name, c in self._columns.items() if c.kind is CellKind.NUMBER)
        return notes + [Message("formats.read_days", column=n) for n in timed if self._clocks(n)]
