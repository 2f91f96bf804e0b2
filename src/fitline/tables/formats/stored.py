"""What the formats have in common whose columns are stored with their names and types."""

from collections.abc import Iterator, Sequence

import polars as pl

from fitline.tables.cells.column import Column
from fitline.tables.cells.numbers import Habits
from fitline.tables.cells.style import CellKind
from fitline.tables.names import clean_name
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.table import OpenTable, Raw

LAYOUT_OPTIONS = ("sheet", "separator", "header", "keep_totals")


class StoredTable(OpenTable):
    """Columns keep their stored types. Only text columns go through the cell rules."""

    def __init__(self, source: ByteSource, options: ReadOptions, stored: Sequence[str]) -> None:
        cleaned = [clean_name(name) or name for name in stored]
        is_distinct = len(set(cleaned)) == len(stored)
        self.stored = dict(zip(cleaned if is_distinct else stored, stored, strict=True))
        super().__init__(source, options, list(self.stored), Habits())

    def _ahead(self, name: str) -> Iterator[pl.Series]:
        column = self._column(name, False, False)
        return (raw.cells(column) for raw in self.fresh()._raw([column], None, False))

    def _clean(self, column: Column, raw: Raw) -> pl.Series:
        cells = raw.cells(column)
        is_categorical = cells.dtype == pl.Categorical and column.kind is not CellKind.LABEL
        if is_categorical or cells.dtype == pl.Enum:
            return _without_listed_levels(column, cells)
        if cells.dtype == pl.String or column.kind is CellKind.LABEL:
            return super()._clean(column, raw)
        return (
            column.without_listed(column.without_nan(cells)) if cells.dtype.is_numeric() else cells
        )


def _without_listed_levels(column: Column, cells: pl.Series) -> pl.Series:
    """Declared categories keep their order and their spelling, unless the user lists them."""
    for level in column.listed or ():
        is_listed = (cells.cast(pl.String) == level).fill_null(False)
        column.missing[level] += int(is_listed.sum())
        cells = pl.select(pl.when(~is_listed).then(cells)).to_series().alias("")
    return cells
