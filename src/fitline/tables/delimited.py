"""CSV and its relatives as a grid.

The file is cut into pieces here rather than scanned by polars, which would map all of it into
memory, could not decode it, and would give no line number for a fault.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.aligned import Spacing
from fitline.tables.grid import TOP_ROWS, Block, Layout, Row
from fitline.tables.options import SEPARATOR_NAMES, ReadOptions
from fitline.tables.records import Record, ends_in_quotes, holds_rows, records, split_lines
from fitline.tables.separator import ONE_COLUMN, find_separator
from fitline.tables.source import Source
from fitline.tables.spelling import SPACES
from fitline.tables.text import Text

PIECE = 8 << 20
SMALL_PIECE = 1 << 20
_Splitter = Callable[[list[str]], Iterator[Record]]


class Delimited:
    """A text file's grid."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        options.refuse(["sheet"], Message("tables.a_text_file"))
        self.text = Text(source, options.encoding)
        lines = self._first_lines(TOP_ROWS + (options.header or 0))
        self._check_is_text(lines)
        declared = re.fullmatch(r'"?sep=([^\w"])"?\W*', lines[0].strip(" "), re.I)
        if declared:
            lines[0] = ""
        self.mark = options.separator or (declared[1] if declared else find_separator(lines))
        self.separator: str | None = self.mark
        spacing = Spacing(lines) if self.mark == " " else None
        self.split: _Splitter = (
            spacing.records if spacing else partial(records, separator=self.mark)
        )
        self.is_regular = spacing.is_regular if spacing else self.mark.isascii()
        rows = (Row.of(record.line + 1, record.cells) for record in self.split(lines))
        self.top = [row for row in rows if any(row.cells)]

    def notes(self) -> list[Message]:
        names = {mark: Message(f"tables.{name}") for name, mark in SEPARATOR_NAMES.items()}
        separator = names.get(self.mark, repr(self.mark))
        encoding = self.text.encoding or "utf-8"
        key = "tables.read_column" if self.mark == ONE_COLUMN else "tables.read_text"
        return [Message(key, encoding=encoding, separator=separator)]

    def blocks(self, layout: Layout, plain: set[int], brief: bool) -> Generator[Block]:
        parser = _Parser(self.mark, self.split, self.is_regular, layout)
        line = layout.start
        # The work on each block grows with its columns, so a wide table needs larger ones.
        size = max(
            SMALL_PIECE if brief else PIECE, min(2 * PIECE, SMALL_PIECE // 256 * parser.width)
        )
        with closing(self._pieces(layout.start, size)) as pieces:
            for parsed, share in _ahead(pieces, lambda piece: parser.parse(piece, plain)):
                block, lines, faults = parsed
                yield replace(
                    block,
                    rows=block.rows + line,
                    share=share,
                    faults={row + line: fault(row + line) for row, fault in faults.items()},
                    short=[row + line for row in block.short],
                )
                line += lines

    def _pieces(self, start: int, size: int) -> Generator[tuple[bytes, float]]:
        """Pieces of whole records, from line `start` on."""
        skip, held = start - 1, b""
        for piece, share in self.text.pieces(size):
            offset = 0
            while skip and offset < len(piece):
                offset, skip = piece.index(b"\n", offset) + 1, skip - 1
            piece, held = held + piece[offset:], b""
            if _has_odd_quotes(piece) and ends_in_quotes(piece, self.mark):
                held = piece
            elif piece:
                yield piece, share
        if held:
            yield held, 1.0

    def _first_lines(self, count: int) -> list[str]:
        """The lines up to the `count`th that is not blank. Very wide tables make do with fewer."""
        lines: list[str] = []
        filled = size = last = 0
        with closing(self.text.pieces(1 << 16)) as pieces:
            for piece, _ in pieces:
                for line in split_lines(piece):
                    lines.append(line)
                    if line.strip(SPACES + ",;"):
                        filled, size, last = filled + 1, size + len(line), len(lines)
                        if filled >= count - (TOP_ROWS - 30) * (size > 1 << 16):
                            return lines
        if not filled:
            raise FitlineError("tables.empty", path=self.text.source.name)
        return lines[:last]

    def _check_is_text(self, lines: list[str]) -> None:
        start = "\n".join(lines).lstrip()[:2000]
        name = self.text.source.name
        if start.startswith("%PDF") or len(re.findall("[\0-\x08]", start)) > len(start) / 10:
            raise FitlineError("tables.not_a_table", path=name)
        if re.match(r'<(?:!doctype|html|table|\?xml|meta)|(?:\[\s*)?\{\s*"', start, re.I):
            raise FitlineError("tables.markup", path=name)


_Faults = dict[int, Callable[[int], FitlineError]]  # they learn their row number later
_Parsed = tuple[Block, int, _Faults]  # rows counted from 0, and the number of lines


class _Parser:
    """Turns a piece into a block: by polars where it is regular, and else line by line."""

    def __init__(self, separator: str, split: _Splitter, is_regular: bool, layout: Layout) -> None:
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

    def parse(self, piece: bytes, plain: set[int]) -> _Parsed:
        if self._suits_polars(piece):
            for numbers in dict.fromkeys([frozenset(plain), frozenset()]):
                with suppress(pl.exceptions.PolarsError):
                    frame = self._read(piece, numbers)
                    if not _has_nan(piece, frame):
                        return self._checked(piece, frame)
        return self._line_by_line(piece)

    def _suits_polars(self, piece: bytes) -> bool:
        if self.separator == " ":
            return self.is_regular and b'"' not in piece and b"#" not in piece and piece.isascii()
        # polars takes a quote after a space for text. Searching for one byte is far quicker.
        has_both = b'"' in piece and b" " in piece
        return self.is_regular and not (has_both and f'{self.separator} "'.encode() in piece)

    def _read(self, piece: bytes, numbers: frozenset[int] = frozenset()) -> pl.DataFrame:
        if self.separator == " ":
            squeezed = pl.Series([piece.decode()]).str.replace_all("[ \t]{2,}|\t", " ")
            piece = squeezed.str.replace_all("(?m)^ | \r?$", "")[0].encode()
        # polars would take a piece that starts "x^" for zlib data.
        guard = int(piece.startswith(b"x"))
        return pl.read_csv(
            b"\n" * guard + piece,
            has_header=False,
            separator=self.separator,
            quote_char='"' if b'"' in piece else None,
            schema={str(i): pl.Float64 if i in numbers else pl.String for i in range(self.width)},
            missing_columns="insert",
            raise_if_empty=False,
        ).slice(guard)

    def _checked(self, piece: bytes, frame: pl.DataFrame) -> _Parsed:
        spare = frame.get_columns()[self.headed :]
        if any((column.str.strip_chars(SPACES) != "").any() for column in spare):
            return self._line_by_line(piece)
        if self.separator == " " and len({column.null_count() for column in frame}) > 1:
            return self._line_by_line(piece)  # only its place tells which cell is absent
        rows: Ints = np.arange(frame.height)
        lines = frame.height
        if b'"' in piece and (lines := _count(piece, "\n")) != frame.height:
            text = [column for column in frame if column.dtype == pl.String]
            breaks = sum(c.str.count_matches("\n").fill_null(0).to_numpy() for c in text)
            tall = chain.from_iterable(c.filter(c.str.contains("\n")) for c in text)
            if frame.height + np.sum(breaks) != lines or any(map(self._holds_rows, tall)):
                return self._line_by_line(piece)
            rows = rows + np.cumsum(breaks, dtype=np.int64) - breaks
        short = self._short_rows(piece, frame, rows)
        return Block(frame, rows, short=short, reread=lambda: self._read(piece)), lines, {}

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

    def _line_by_line(self, piece: bytes) -> _Parsed:
        lines = split_lines(piece)
        found = list(self.split(lines))
        faults: _Faults = {}
        short = []
        for record, after in zip(found, [*(r.line for r in found[1:]), len(lines)], strict=True):
            cells = record.cells
            if record.open_quote or (after > record.line + 1 and any(map(self._holds_rows, cells))):
                faults[record.line] = record.fault
            elif len(cells) > self.headed and self._is_too_long(cells):
                faults[record.line] = self._too_long(len(cells))
            elif len(cells) < self.named and (self.last_is_filled or self.separator == " "):
                short.append(record.line)
        columns = zip_longest([None] * self.width, *(r.cells[: self.width] for r in found))
        frame = pl.DataFrame(
            pl.Series(str(position), cells[1:], pl.String) for position, cells in enumerate(columns)
        )
        return Block(frame, np.array([r.line for r in found]), short=short), len(lines), faults

    def _is_too_long(self, cells: list[str]) -> bool:
        filled = [bool(cell.strip(SPACES)) for cell in cells]
        if any(filled[self.headed :]):
            return True
        may_have_shifted = filled[self.named - 1] and not self.last_is_filled
        return len(cells) > self.width and (any(filled[self.named :]) or may_have_shifted)

    def _too_long(self, cells: int) -> Callable[[int], FitlineError]:
        return lambda row: FitlineError("tables.long_row", row=row, cells=cells, width=self.headed)


def _ahead(
    pieces: Iterator[tuple[bytes, float]], parse: Callable[[bytes], _Parsed]
) -> Iterator[tuple[_Parsed, float]]:
    """Parse two pieces at a time, so that no core waits while the next piece is read."""
    waiting: deque[tuple[Future[_Parsed], float]] = deque()
    pool = ThreadPoolExecutor(2, "fitline-read")
    try:
        for piece, share in pieces:
            waiting.append((pool.submit(parse, piece), share))
            if len(waiting) > 2:
                parsing, done = waiting.popleft()
                yield parsing.result(), done
        for parsing, done in waiting:
            yield parsing.result(), done
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _has_nan(piece: bytes, frame: pl.DataFrame) -> bool:
    """NaN is a spelling of missing, and so is left to the cell rules."""
    sums = (column.sum() for column in frame if column.dtype == pl.Float64)
    return (b"n" in piece or b"N" in piece) and any(map(math.isnan, sums))


def _count(piece: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord(character)))


def _has_odd_quotes(piece: bytes) -> bool:
    return b'"' in piece and _count(piece, '"') % 2 == 1
