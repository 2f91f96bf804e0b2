"""Parquet files, of which only the requested columns are read."""

import json
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import IO

import numpy as np
import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells.clock import as_days
from fitline.tables.cells.column import Column
from fitline.tables.cells.style import CellKind
from fitline.tables.formats.stored import LAYOUT_OPTIONS, StoredTable
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.table import Raw

BATCH_CELLS = 4_000_000


class ParquetTable(StoredTable):
    def __init__(self, source: ByteSource, options: ReadOptions) -> None:
        options.refuse([*LAYOUT_OPTIONS, "encoding"], Message("tables.a_parquet_file"))
        self.source = source
        with self._explained():
            self.schema = self._scan().collect_schema()
            self.height: int = self._scan().select(pl.len()).collect().item()
            about = pl.read_parquet_metadata(source.path or source.open())
        super().__init__(source, options, self.schema.names())
        self.categoricals = {
            name: is_ordered
            for name, is_ordered in _pandas_categoricals(about.get("pandas")).items()
            if (dtype := self.schema.get(name)) and (dtype.is_numeric() or dtype == pl.Categorical)
        }

    def numeric_names(self) -> set[str]:
        return {
            name
            for name, stored in self.stored.items()
            if self.schema[stored].is_numeric() and stored not in self.categoricals
        }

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
        names = [c.name for c in columns if self.stored[c.name] in self.categoricals]
        declared = {name: self._declared(self.stored[name]) for name in names if not as_written}
        for start in range(0, end, step):
            count = min(step, end - start)
            with self._explained():
                frame = self._scan().slice(start, count).select(selected).collect()
                for name, dtype in declared.items():
                    labels = _as_labels(frame.get_column(name).alias("")).cast(dtype)
                    frame.replace_column(frame.get_column_index(name), labels.alias(name))
            rows = np.arange(start + 1, start + count + 1)
            cells = partial(_cells, frame, as_written)
            yield Raw(cells, rows, (start + count) / end, count == end)

    def _declared(self, stored: str) -> pl.DataType:
        """The type that polars has for a pandas categorical: an Enum, if its order was chosen."""
        if self.schema[stored].is_numeric():
            return pl.Categorical()
        with self._explained(), self.source.open() as stream:
            levels = _stored_levels(stream, stored)
        if levels and (self.categoricals[stored] or levels != sorted(levels)):
            return pl.Enum(levels)
        return pl.Categorical()

    def _file_notes(self) -> list[Message]:
        return list(self.source.notes)


def _pandas_categoricals(about: str | None) -> dict[str, bool]:
    """The columns that pandas saved as categoricals, and whether each is ordered."""
    try:
        columns = json.loads(about or "")["columns"]
        found = (column for column in columns if column["pandas_type"] == "categorical")
        return {column["field_name"]: bool(column["metadata"]["ordered"]) for column in found}
    except (ValueError, LookupError, TypeError):
        return {}


def _stored_levels(stream: IO[bytes], name: str) -> list[str]:
    """A text column's categories in their stored order, which polars does not tell.

    Whoever writes Parquet with pandas has pyarrow. Without it, the levels are sorted.
    """
    try:
        import pyarrow.parquet
    except ImportError:
        return []
    file, levels = pyarrow.parquet.ParquetFile(stream), []
    for group in range(file.num_row_groups):
        for batch in islice(file.iter_batches(1, row_groups=[group], columns=[name]), 1):
            levels += batch.column(0).dictionary.to_pylist()
    return list(dict.fromkeys(levels))


def _as_labels(cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def _cells(frame: pl.DataFrame, as_written: bool, column: Column) -> pl.Series:
    cells = frame.get_column(column.name).alias("")
    dtype, lenient = cells.dtype, column.is_lenient
    if dtype in (pl.Time, pl.Duration):
        return cells if as_written else as_days(cells)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        if lenient and column.kind is not CellKind.LABEL:
            return cells
        raise FitlineError("tables.odd_type", column=column.name, dtype=str(dtype))
    if dtype == pl.Null or (
        dtype.is_decimal() and not lenient and column.kind is not CellKind.LABEL
    ):
        return cells.cast(pl.Float64)
    return cells.fill_nan(None) if dtype.is_float() and column.kind is CellKind.LABEL else cells
