"""Parquet files, of which only the requested columns are read."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells import Column, Kind
from fitline.tables.clock import as_days
from fitline.tables.options import ReadOptions
from fitline.tables.source import Source
from fitline.tables.stored import LAYOUT_OPTIONS, StoredTable
from fitline.tables.table import Raw

BATCH_CELLS = 4_000_000


class ParquetTable(StoredTable):
    def __init__(self, source: Source, options: ReadOptions) -> None:
        options.refuse([*LAYOUT_OPTIONS, "encoding"], Message("tables.a_parquet_file"))
        self.source = source
        with self._explained():
            stored = self._scan().collect_schema().names()
            self.height: int = self._scan().select(pl.len()).collect().item()
        super().__init__(source, options, stored)

    def numeric_names(self) -> set[str]:
        with self._explained():
            schema = self._scan().collect_schema()
        return {name for name, stored in self.stored.items() if schema[stored].is_numeric()}

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(
            self.source.path or self.source.open(), glob=False, hive_partitioning=False
        )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with self.source.explained():
            try:
                yield
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise FitlineError("tables.bad_parquet", path=self.source.name) from error

    def _raw(self, columns: list[Column], head: int | None, as_written: bool) -> Generator[Raw]:
        end = self.height if head is None else min(head, self.height)
        step = max(1000, BATCH_CELLS // max(1, len(columns)))
        # By position, since pl.col would take "*" or "^a$" for a pattern.
        index = {name: position for position, name in enumerate(self.stored)}
        selected = [pl.nth(index[column.name]).alias(column.name) for column in columns]
        for start in range(0, end, step):
            count = min(step, end - start)
            with self._explained():
                frame = self._scan().slice(start, count).select(selected).collect()
            rows = np.arange(start + 1, start + count + 1)
            cells = partial(_cells, frame, as_written)
            yield Raw(cells, rows, (start + count) / end, count == end)

    def _file_notes(self) -> list[Message]:
        return list(self.source.notes)


def _cells(frame: pl.DataFrame, as_written: bool, column: Column) -> pl.Series:
    cells = frame.get_column(column.name).alias("")
    dtype, lenient = cells.dtype, column.is_lenient
    if dtype in (pl.Time, pl.Duration):
        return cells if as_written else as_days(cells)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        if lenient and column.kind is not Kind.LABEL:
            return cells
        raise FitlineError("tables.odd_type", column=column.name, dtype=str(dtype))
    if dtype == pl.Null or (dtype.is_decimal() and not lenient and column.kind is not Kind.LABEL):
        return cells.cast(pl.Float64)
    return cells.fill_nan(None) if dtype.is_float() and column.kind is Kind.LABEL else cells
