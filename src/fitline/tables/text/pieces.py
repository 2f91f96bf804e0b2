"""Parsing one piece of a text file into a block."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, pairwise

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.tables.grid import CellBlock, Layout
from fitline.tables.spelling import SPACES
from fitline.tables.text.records import SplitLine, holds_rows, split_lines

Splitter = Callable[[list[str]], Iterator[SplitLine]]
_Faults = dict[int, Callable[[int], FitlineError]]  # they learn their row number later
Parsed = tuple[CellBlock, int, _Faults]  # rows counted from 0, and the number of lines


class Parser:
    """Turns a piece into a block: by polars where it is regular, and else line by line."""

    def __init__(self, separator: str, split: Splitter, is_regular: bool, layout: Layout) -> None:
        self.separator, self.split, self.is_regular = separator, split, is_regular
        lengths = Counter(len(row.cells) for row in layout.sample)
        usual = lengths.most_common(1)[0][0] if lengths else 0
        self.named = max(layout.names) + 1
        self.headed = max(self.named, len(layout.header.cells) if layout.header else 0)
        self.width = max(self.headed, usual)
        last = [row.cell(self.named - 1) for row in layout.sample if len(row.cells) >= self.named]
        # Where every full row has its last cell, a row that ends early has lost one, and an empty
        # cell past the end has pushed nothing aside.
        self.last_is_filled = all(last) and len(last) > 0.7 * len(layout.sample)

    def parse(self, piece: bytes, plain: set[int]) -> Parsed:
        has_quotes = b'"' in piece
        if self._suits_polars(piece, has_quotes):
            for numbers in dict.fromkeys([frozenset(plain), frozenset()]):
                with suppress(pl.exceptions.PolarsError):
                    frame = self._read(piece, has_quotes, numbers)
                    if not _has_nan(piece, frame):
                        return self._checked(piece, has_quotes, frame)
        return self._line_by_line(piece)

    def _suits_polars(self, piece: bytes, has_quotes: bool) -> bool:
        if self.separator == " ":
            return self.is_regular and not has_quotes and b"#" not in piece and piece.isascii()
        # polars takes a quote after a space for text. Searching for one byte is far quicker.
        has_both = has_quotes and b" " in piece
        return self.is_regular and not (has_both and f'{self.separator} "'.encode() in piece)

    def _read(
        self, piece: bytes, has_quotes: bool, numbers: frozenset[int] = frozenset()
    ) -> pl.DataFrame:
        if self.separator == " ":
            squeezed = pl.Series([piece.decode()]).str.replace_all("[ \t]{2,}|\t", " ")
            piece = squeezed.str.replace_all("(?m)^ | \r?$", "")[0].encode()
        # polars would take a piece that starts "x^" for zlib data.
        guard = int(piece.startswith(b"x"))
        return pl.read_csv(
            b"\n" * guard + piece,
            has_header=False,
            separator=self.separator,
            quote_char='"' if has_quotes else None,
            schema={str(i): pl.Float64 if i in numbers else pl.String for i in range(self.width)},
            missing_columns="insert",
            raise_if_empty=False,
        ).slice(guard)

    def _checked(self, piece: bytes, has_quotes: bool, frame: pl.DataFrame) -> Parsed:
        spare = frame.get_columns()[self.headed :]
        if any((column.str.strip_chars(SPACES) != "").any() for column in spare):
            return self._line_by_line(piece)
        if self.separator == " " and len({column.null_count() for column in frame}) > 1:
            return self._line_by_line(piece)  # only its place tells which cell is absent
        rows: Ints = np.arange(frame.height)
        lines = frame.height
        if has_quotes and (lines := count_of(piece, "\n")) != frame.height:
            text = [column for column in frame if column.dtype == pl.String]
            breaks = sum(c.str.count_matches("\n").fill_null(0).to_numpy() for c in text)
            tall = chain.from_iterable(c.filter(c.str.contains("\n")) for c in text)
            if frame.height + np.sum(breaks) != lines or any(map(self._holds_rows, tall)):
                return self._line_by_line(piece)
            rows = rows + np.cumsum(breaks, dtype=np.int64) - breaks
        short = self._short_rows(piece, frame, rows)
        return (
            CellBlock(frame, rows, short=short, reread=partial(self._read, piece, has_quotes)),
            lines,
            {},
        )

    def _short_rows(self, piece: bytes, frame: pl.DataFrame, rows: Ints) -> list[int]:
        """polars pads a short row, so count the separators of the rows that end in nothing."""
        last = frame.to_series(self.named - 1)
        if not (self.last_is_filled and last.has_nulls()) or self.separator == " ":
            return []
        data = np.frombuffer(piece, np.uint8)
        starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
        edges = np.append(starts[rows], len(piece))
        marks = np.diff(np.searchsorted(np.flatnonzero(data == ord(self.separator)), edges))
        short: list[int] = rows[marks < self.named - 1].tolist()
        return short

    def _holds_rows(self, cell: str) -> bool:
        return "\n" in cell and holds_rows(cell, self.separator, self.width)

    def _line_by_line(self, piece: bytes) -> Parsed:
        lines = split_lines(piece)
        faults: _Faults = {}
        rows, short = [], []
        # One list of all the cells: a list for each row would keep the garbage collector busy.
        flat: list[str | None] = []
        for record, after in pairwise(chain(self.split(lines), [SplitLine(len(lines), [])])):
            cells, is_tall = record.cells, after.line > record.line + 1
            rows.append(record.line)
            flat += cells[: self.width]
            flat += [None] * (self.width - len(cells))
            if record.open_quote or (is_tall and any(map(self._holds_rows, cells))):
                faults[record.line] = record.fault
            elif len(cells) > self.headed and self._is_too_long(cells):
                faults[record.line] = self._too_long(len(cells))
            elif len(cells) < self.named and (self.last_is_filled or self.separator == " "):
                short.append(record.line)
        frame = pl.DataFrame(
            pl.Series(str(position), flat[position :: self.width], pl.String)
            for position in range(self.width)
        )
        return CellBlock(frame, np.array(rows), short=short), len(lines), faults

    def _is_too_long(self, cells: list[str]) -> bool:
        filled = [bool(cell.strip(SPACES)) for cell in cells]
        if any(filled[self.headed :]):
            return True
        may_have_shifted = filled[self.named - 1] and not self.last_is_filled
        return len(cells) > self.width and (any(filled[self.named :]) or may_have_shifted)

    def _too_long(self, cells: int) -> Callable[[int], FitlineError]:
        return lambda row: FitlineError("tables.long_row", row=row, cells=cells, width=self.headed)


def _has_nan(piece: bytes, frame: pl.DataFrame) -> bool:
    """NaN is a spelling of missing, and so is left to the cell rules."""
    sums = (column.sum() for column in frame if column.dtype == pl.Float64)
    return (b"n" in piece or b"N" in piece) and any(map(math.isnan, sums))


def count_of(piece: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))
