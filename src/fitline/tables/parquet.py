"""Parquet files, of which only the requested columns are read."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells import Column, Kind
from fitline.tables.names import clean_name
from fitline.tables.numbers import Habits
from fitline.tables.options import ReadOptions
from fitline.tables.source import Source
from fitline.tables.table import Raw, Table

BATCH_CELLS = 4_000_000


class ParquetTable(Table):
    """Columns keep their stored types. Only text columns go through the cell rules."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        refused = ["sheet", "encoding", "separator", "header", "keep_totals"]
        options.refuse(refused, Message("tables.a_parquet_file"))
        self.source = source
        with self._explained():
            stored = self._scan().collect_schema().names()
            self.height: int = self._scan().select(pl.len()).collect().item()
        cleaned = [clean_name(name) or name for name in stored]
        is_distinct = len(set(cleaned)) == len(stored)
        self.stored = dict(zip(cleaned if is_distinct else stored, stored, strict=True))
        super().__init__(source, options, list(self.stored), Habits())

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

    def _frames(
        self, names: list[str], head: int | None
    ) -> Iterator[tuple[int, int, pl.DataFrame]]:
        end = self.height if head is None else min(head, self.height)
        step = max(1000, BATCH_CELLS // max(1, len(names)))
        # By name, since pl.col would take "*" or "^a$" for a pattern.
        index = {name: position for position, name in enumerate(self.stored)}
        columns = [pl.nth(index[name]).alias(name) for name in names]
        for start in range(0, end, step):
            count = min(step, end - start)
            with self._explained():
                frame = self._scan().slice(start, count).select(columns).collect()
            yield start, count, frame

    def _raw(self, columns: list[Column], head: int | None, as_written: bool) -> Generator[Raw]:
        end = self.height if head is None else min(head, self.height)
        for start, count, frame in self._frames([column.name for column in columns], head):
            rows = np.arange(start + 1, start + count + 1)
            yield Raw(partial(_cells, frame), rows, (start + count) / end, count == end)

    def _ahead(self, name: str) -> Iterator[pl.Series]:
        return (frame.to_series().alias("") for _, _, frame in self._frames([name], None))

    def _file_notes(self) -> list[Message]:
        return []

    def _clean(self, column: Column, raw: Raw) -> pl.Series:
        cells = raw.cells(column)
        if cells.dtype == pl.String or column.kind is Kind.LABEL:
            return super()._clean(column, raw)
        return (
            column.without_listed(column.without_nan(cells)) if cells.dtype.is_numeric() else cells
        )


def _cells(frame: pl.DataFrame, column: Column) -> pl.Series:
    cells = frame.get_column(column.name).alias("")
    dtype, lenient = cells.dtype, column.is_lenient
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Time, pl.Duration):
        if lenient and column.kind is not Kind.LABEL:
            return cells
        raise FitlineError("tables.odd_type", column=column.name, dtype=str(dtype))
    if dtype == pl.Null or (dtype.is_decimal() and not lenient and column.kind is not Kind.LABEL):
        return cells.cast(pl.Float64)
    return cells.fill_nan(None) if dtype.is_float() and column.kind is Kind.LABEL else cells
