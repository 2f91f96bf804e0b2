"""Raw cells with their row numbers: what every format hands to the shared rules."""

import re
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from fitline.arrays import Bools, Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.spelling import SPACES, Look, as_text, look

TOP_ROWS = 300  # the header is looked for in this many rows
_RULE = re.compile(r"[-=_:+─═ ]{3,}|```\w*")  # a line drawn under a header, or a code fence


class Row(NamedTuple):
    number: int
    cells: list[str]  # stripped; "" when empty

    @classmethod
    def of(cls, number: int, cells: Sequence[str | None]) -> "Row":
        return cls(number, [(cell or "").strip(SPACES) for cell in cells])

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    def first(self) -> tuple[int, str]:
        """The first cell that is not empty, after its position."""
        return next(((position, cell) for position, cell in enumerate(self.cells) if cell), (0, ""))

    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    def looks(self) -> list[Look]:
        return [Look.VALUE if _is_plain(cell) else look(cell) for cell in self.cells]

    def has_value(self) -> bool:
        return any(map(_is_plain, self.cells)) or Look.VALUE in map(look, self.cells)

    def is_rule(self) -> bool:
        return bool(_RULE.fullmatch(" ".join(self.cells).strip()))

    def is_comment(self) -> bool:
        """Whether the row starts with #, but not as "#,name", "# of rooms,price" or "#7,165" do."""
        text = next(filter(None, self.cells), "")
        if not text.startswith("#") or look(text) is Look.MISSING:
            return False
        return self.filled() == 1 or bool(re.match(r"#+\s+(?!of\b)|##+[^#]", text))

    def is_remark(self) -> bool:
        return self.is_comment() or self.is_rule()


def _is_plain(cell: str) -> bool:
    """Most cells are plain numbers, which need no pattern to tell them."""
    digits = cell.removeprefix("-").replace(".", "", 1)
    return digits.isdecimal() and digits.isascii() and len(cell) < 64


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its grid."""

    header: Row | None
    start: int  # the first row that may be data
    names: dict[int, str]  # by position
    numeric: frozenset[int]  # positions that hold numbers or dates in the top rows
    sample: list[Row]  # the top rows of the body
    notes: list[Message]
    heading: Sequence[Row] = ()  # the titles, the header and its units, which a page may repeat

    @property
    def is_titled(self) -> bool:
        return self.header is not None and any(
            row.number < self.header.number and not row.is_remark() for row in self.heading
        )

    def values_in(self, row: Row) -> int:
        return sum(look(row.cell(position)) is Look.VALUE for position in self.numeric)


@dataclass(frozen=True)
class CellBlock:
    """Consecutive rows. Column "0" is position 0; a column is String, or Float64 if plain."""

    frame: pl.DataFrame
    rows: Ints
    share: float = 1.0  # of the source, read so far
    # Faults wait here, because a footnote or a row after `head` must stop nothing.
    faults: dict[int, FitlineError] = field(default_factory=dict)
    short: Sequence[int] = ()  # rows that end early, so that their cells may have shifted
    reread: Callable[[], pl.DataFrame] | None = None  # the frame again, all as text

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, position: int) -> pl.Series:
        return self.frame.get_column(str(position))

    def spelled(self) -> "CellBlock":
        """The same rows, with every cell as it was written."""
        if all(dtype == pl.String for dtype in self.frame.dtypes):
            return self
        frame = self.reread() if self.reread else pl.DataFrame(map(as_text, self.frame))
        return replace(self, frame=frame, reread=None)

    def where(self, keep: Bools) -> "CellBlock":
        if keep.all():
            return self
        at, reread = np.flatnonzero(keep), self.reread

        def kept(frame: pl.DataFrame) -> pl.DataFrame:
            is_run = len(at) and at[-1] - at[0] + 1 == len(at)
            return frame.slice(int(at[0]), len(at)) if is_run else frame.filter(keep)

        again = reread and (lambda: kept(reread()))
        return replace(self, frame=kept(self.frame), rows=self.rows[at], reread=again)

    def part(self, start: int, end: int) -> "CellBlock":
        """The rows from one index up to another."""
        length, reread = max(0, end - start), self.reread
        again = reread and (lambda: reread().slice(start, length))
        frame = self.frame.slice(start, length)
        return replace(self, frame=frame, rows=self.rows[start:end], reread=again)

    def without(self, rows: Iterable[Ints]) -> "CellBlock":
        dropped = [some for some in rows if len(some)]
        return self.where(~np.isin(self.rows, np.concatenate(dropped))) if dropped else self

    def followed_by(self, other: "CellBlock") -> "CellBlock":
        def spelled() -> pl.DataFrame:
            return pl.concat([self.spelled().frame, other.spelled().frame])

        is_alike = self.frame.dtypes == other.frame.dtypes
        return CellBlock(
            pl.concat([self.frame, other.frame]) if is_alike else spelled(),
            np.concatenate([self.rows, other.rows]),
            other.share,
            self.faults | other.faults,
            [*self.short, *other.short],
            spelled,
        )

    def matching(self, cells: dict[int, str]) -> Bools:
        """The rows that hold just these cells, found by narrowing down column by column."""
        found = np.zeros(len(self), dtype=bool)
        columns = {position: self.column(position) for position in cells}
        for position, column in columns.items():
            if column.dtype != pl.String and (cells[position] or not column.has_nulls()):
                return found
        at = None
        for position, column in columns.items():
            column = column if at is None else column.gather(at)
            if column.dtype == pl.String:
                is_same = (column.str.strip_chars(SPACES) == cells[position]).fill_null(
                    not cells[position]
                )
            else:
                is_same = column.is_null()
            at = is_same.arg_true() if at is None else at.filter(is_same)
            if at.is_empty():
                return found
        found[np.asarray(at)] = True
        return found

    def row(self, index: int) -> Row:
        cells = [None if cell is None else str(cell) for cell in self.frame.row(index)]
        return Row.of(int(self.rows[index]), cells)


class Grid(Protocol):
    """One sheet, or one text file."""

    top: list[Row]  # the first rows that are not blank
    separator: str | None

    def blocks(self, layout: Layout, plain: set[int], brief: bool) -> Generator[CellBlock]:
        """The rows from `layout.start` on, in small blocks if `brief`.

        Positions in `plain` may come as Float64. The caller may shrink that set as it reads.
        """

    def notes(self) -> list[Message]:
        """How the file was opened."""


class RowList:
    """Row numbers for a note: the first few, and how many there are."""

    SHOWN = 6

    def __init__(self) -> None:
        self.first: list[int] = []
        self.count = 0

    def add(self, rows: Sequence[int] | Ints) -> "RowList":
        self.first += [int(row) for row in rows[: self.SHOWN - len(self.first)]]
        self.count += len(rows)
        return self

    def message(self) -> Message:
        if self.count == 1:
            return Message("tables.row", row=self.first[0])
        key = "tables.rows" if self.count <= self.SHOWN else "tables.many_rows"
        return Message(key, rows=self.first, more=self.count - self.SHOWN)
