"""Raw cells with their row numbers: what every format hands to the shared rules."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from fitline.arrays import Bools, Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.spelling import SPACES, as_text

TOP_ROWS = 300  # the header is looked for in this many rows


class Row(NamedTuple):
    number: int
    cells: list[str]  # stripped; "" when empty

    @classmethod
    def of(cls, number: int, cells: Sequence[str | None]) -> "Row":
        return cls(number, [(cell or "").strip(SPACES) for cell in cells])

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its grid."""

    header: Row | None
    start: int  # the first row that may be data
    names: dict[int, str]  # by position
    numeric: frozenset[int]  # positions that hold numbers or dates in the top rows
    sample: list[Row]  # the top rows of the body
    notes: list[Message]


@dataclass(frozen=True)
class Block:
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

    def spelled(self) -> "Block":
        """The same rows, with every cell as it was written."""
        if all(dtype == pl.String for dtype in self.frame.dtypes):
            return self
        frame = self.reread() if self.reread else pl.DataFrame(map(as_text, self.frame))
        return replace(self, frame=frame, reread=None)

    def where(self, keep: Bools) -> "Block":
        if keep.all():
            return self
        at, reread = np.flatnonzero(keep), self.reread

        def kept(frame: pl.DataFrame) -> pl.DataFrame:
            is_run = len(at) and at[-1] - at[0] + 1 == len(at)
            return frame.slice(int(at[0]), len(at)) if is_run else frame.filter(keep)

        again = reread and (lambda: kept(reread()))
        return replace(self, frame=kept(self.frame), rows=self.rows[at], reread=again)

    def without(self, rows: Iterable[Ints]) -> "Block":
        dropped = [some for some in rows if len(some)]
        return self.where(~np.isin(self.rows, np.concatenate(dropped))) if dropped else self

    def followed_by(self, other: "Block") -> "Block":
        def spelled() -> pl.DataFrame:
            return pl.concat([self.spelled().frame, other.spelled().frame])

        is_alike = self.frame.dtypes == other.frame.dtypes
        return Block(
            pl.concat([self.frame, other.frame]) if is_alike else spelled(),
            np.concatenate([self.rows, other.rows]),
            other.share,
            self.faults | other.faults,
            [*self.short, *other.short],
            spelled,
        )

    def row(self, index: int) -> Row:
        cells = [None if cell is None else str(cell) for cell in self.frame.row(index)]
        return Row.of(int(self.rows[index]), cells)


class Grid(Protocol):
    """One sheet, or one text file."""

    top: list[Row]  # the first rows that are not blank
    separator: str | None

    def blocks(self, layout: Layout, plain: set[int], brief: bool) -> Generator[Block]:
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
