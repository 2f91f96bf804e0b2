"""Stata, SPSS and SAS files, with their value labels and declared missing values."""

import codecs
import math
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells.clock import as_days
from fitline.tables.cells.column import Column
from fitline.tables.cells.style import CellKind
from fitline.tables.formats.epochs import Count, as_time, count_of
from fitline.tables.formats.stored import LAYOUT_OPTIONS, StoredTable
from fitline.tables.formats.value_labels import MOST_CODES, Code, Coding, as_codes, spelled
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.table import Raw
from fitline.tables.text.decoding import detect_encoding

PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS"}
BATCH_CELLS = 2_000_000  # each arrives as a Python object, of 32 bytes if it is a number
_DTYPES = {"string": pl.String, "float": pl.Float32, "double": pl.Float64}


class StatisticalTable(StoredTable):
    """Only the requested columns are converted, some rows at a time."""

    def __init__(self, source: ByteSource, options: ReadOptions, form: str) -> None:
        self.source, self.form, self.program = source, form, PROGRAMS[form]
        refused = [*LAYOUT_OPTIONS, *["encoding"] * (form == "por")]
        options.refuse(refused, Message("formats.a_file", program=self.program))
        self.encoding = options.encoding or self._undeclared_encoding()
        _, self.about = self._read(self.encoding, metadataonly=True)
        if not (self.about.column_names and all(self.about.column_names)):
            raise FitlineError("formats.damaged", path=source.name, program=self.program)
        super().__init__(source, options, self.about.column_names)
        # The distinct codes of labelled columns, which every pass and every copy of this shares.
        self._codes: dict[str, set[Code]] = {}
        self._notes: dict[str, list[Message]] = {}

    def numeric_names(self) -> set[str]:
        return {
            name
            for name in self.names
            if self._dtype(name) != pl.String and not self._labels(name) and not self._count(name)
        }

    def coded_names(self) -> set[str]:
        """The columns of numbers that have value labels, and so can be read in two ways."""
        return {
            name for name in self.names if self._dtype(name) != pl.String and self._labels(name)
        }

    def _clean(self, column: Column, raw: Raw) -> pl.Series:
        cells = raw.cells(column)
        if column.name in self._codes and cells.dtype.is_numeric():
            # This settles that the column holds numbers, for further files and for predictions.
            return column.clean(cells, raw.rows)
        return super()._clean(column, raw)

    def _file_notes(self) -> list[Message]:
        key = "formats.read_file_in" if self.encoding else "formats.read_file"
        read = Message(key, program=self.program, encoding=self.encoding)
        labelled = (note for name in self._columns for note in self._notes.get(name, ()))
        return [*self.source.notes, read, *labelled]

    def _raw(self, columns: list[Column], head: int | None, as_written: bool) -> Generator[Raw]:
        names = [column.name for column in columns]
        self._find_codes([name for name in names if self._labels(name)])
        codings = {c.name: self._coding(c) for c in columns if c.name in self._codes}
        height = min(filter(None, [head, self.about.number_rows]), default=0)
        for rows, lists in self._batches(names, head):
            found = {}
            for column in columns:
                cells = self._present(column.name, lists.pop(column.name), column.missing)
                if coding := codings.get(column.name):
                    cells = coding.applied(cells, column.missing)
                elif count := self._count(column.name):
                    cells = self._times(column, cells, count, rows)
                is_amount = cells.dtype == pl.Duration and not as_written
                found[column.name] = as_days(cells) if is_amount else cells
            share = min(1, rows[-1] / height) if height else 0
            yield Raw(partial(_named, found), rows, share, len(rows) == height)

    def _present(self, name: str, values: list[Any], missing: Counter[str]) -> pl.Series:
        """The values as stored, with those that the file declares missing counted and null."""
        dtype = self._dtype(name)
        try:
            cells = pl.Series(values, dtype=dtype)
        except TypeError:
            # Stata's .a to .z, and SAS's .A to .Z, arrive as letters among the numbers.
            missing.update(f".{value}" for value in values if isinstance(value, str))
            cells = pl.Series([None if isinstance(v, str) else v for v in values], dtype=dtype)
        missing[""] += 0 if dtype == pl.String else cells.null_count()
        for span in self.about.missing_ranges.get(self.stored[name], ()):
            is_declared = ((cells >= span["lo"]) & (cells <= span["hi"])).fill_null(False)
            for code, count in cells.filter(is_declared).value_counts().iter_rows():
                missing[spelled(code)] += count
            cells = cells.set(is_declared, None)
        return cells.fill_nan(None) if dtype.is_float() else cells

    def _times(self, column: Column, cells: pl.Series, count: Count, rows: Ints) -> pl.Series:
        times = as_time(cells, self.program, count)
        if times.count() < cells.count() and not column.is_lenient:
            index = (times.is_null() & cells.is_not_null()).arg_true()[0]
            place = {"row": int(rows[index]), "column": column.name}
            raise FitlineError("formats.far_date", **place, value=spelled(cells[index]))
        return times

    def _coding(self, column: Column) -> Coding:
        """A column that is asked for as numbers, as a response is, gives its codes."""
        name = column.name
        wants_labels = None if column.kind is None else column.kind is CellKind.LABEL
        coding = Coding(self._labels(name), self._codes[name], column.listed or (), wants_labels)
        self._notes[name] = coding.notes(name)
        return coding

    def _find_codes(self, names: list[str]) -> None:
        """A pass over all the rows, so that a column reads alike in every batch."""
        found: dict[str, set[Code]] = {name: set() for name in names if name not in self._codes}
        for _, lists in self._batches(list(found), None) if found else ():
            for name, codes in found.items():
                cells = self._present(name, list(set(lists[name])), Counter())
                distinct = set(as_codes(cells).drop_nulls())
                codes |= distinct.intersection(self._labels(name))
                codes |= set(
                    islice(distinct - {""}, 0 if len(codes) > MOST_CODES else MOST_CODES + 1)
                )
        self._codes |= found

    def _labels(self, name: str) -> dict[Code, str]:
        """The labels of a column's values, less those of its declared missing values."""
        stored, is_text = self.stored[name], self._dtype(name) == pl.String
        labels = self.about.variable_value_labels.get(stored)
        if not labels or self._count(name):
            return {}
        spans = self.about.missing_ranges.get(stored, ())
        return {
            code if is_text else float(code): label
            for code, label in labels.items()
            if (code != "" if is_text else not isinstance(code, str) and math.isfinite(code))
            and not any(span["lo"] <= code <= span["hi"] for span in spans)
        }

    def _dtype(self, name: str) -> type[pl.DataType]:
        return _DTYPES.get(self.about.readstat_variable_types[self.stored[name]], pl.Int64)

    def _count(self, name: str) -> Count | None:
        display = self.about.original_variable_types[self.stored[name]] or ""
        return None if self._dtype(name) == pl.String else count_of(self.program, display)

    def _batches(
        self, names: Sequence[str], head: int | None
    ) -> Iterator[tuple[Ints, dict[str, list[Any]]]]:
        # With no column to read, the rows could not be counted.
        stored = [self.stored[name] for name in names or self.names[:1]]
        widths = self.about.variable_storage_width
        step = max(100, BATCH_CELLS // sum(1 + widths[name] // 32 for name in stored))
        start = 0
        while count := step if head is None else min(step, head - start):
            lists, _ = self._read(self.encoding, usecols=stored, row_offset=start, row_limit=count)
            size = len(lists[stored[0]])
            if size:
                rows = np.arange(start + 1, start + size + 1)
                yield rows, {name: lists.pop(self.stored[name]) for name in names}
            start += size
            if size < count or start == self.about.number_rows:
                return

    def _undeclared_encoding(self) -> str | None:
        """Transport files, and Stata's before version 14, do not say how their text is encoded."""
        is_old = not self.source.start.startswith(b"<") or b"<release>117<" in self.source.start
        if not (self.form == "xport" or (self.form == "dta" and is_old)):
            return None
        lists, about = self._read("latin-1", row_limit=200)
        labels = (labels.values() for labels in about.value_labels.values())
        words = chain(about.column_names, about.column_labels, *labels, *lists.values())
        text = "\n".join(dict.fromkeys(word for word in words if isinstance(word, str)))
        return None if text.isascii() else detect_encoding(text.encode("latin-1"), self.source.name)

    def _read(self, encoding: str | None, **part: Any) -> tuple[dict[str, list[Any]], Any]:
        import pyreadstat

        settings = {"output_format": "dict", "disable_datetime_conversion": True, **part}
        if self.form not in ("xport", "por"):
            settings["user_missing"] = True
        if encoding:
            # The library knows encodings by iconv's names.
            name = codecs.lookup(encoding).name.removesuffix("-sig")
            settings["encoding"] = name.replace("_", "-").replace("iso8859", "iso-8859").upper()
        read = getattr(pyreadstat, f"read_{self.form}")
        failures = (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError)
        with self.source.explained(), self.source.open() as stream:
            try:
                lists, about = read(stream, **settings)
            except failures as error:
                is_text = isinstance(error, UnicodeError) or "encoding" in str(error)
                key = "formats.bad_text" if is_text else "formats.damaged"
                raise FitlineError(key, path=self.source.name, program=self.program) from error
        return lists, about


def _named(cells: dict[str, pl.Series], column: Column) -> pl.Series:
    return cells[column.name]
