"""The rows of a table that are data: not blank rows, repeated headers, totals or footnotes."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Bools, Ints
from fitline.messages import Message
from fitline.tables.footer import FOOTER_ROWS, Footer
from fitline.tables.grid import Block, Grid, Layout, RowList
from fitline.tables.header import RULE
from fitline.tables.numbers import Habits
from fitline.tables.spelling import SPACES
from fitline.tables.totals import Totals

_Left = dict[str, Ints]  # row numbers, by the reason for leaving them out


class Body:
    """One pass over a table's data rows, which records what it leaves out."""

    def __init__(self, grid: Grid, layout: Layout, habits: Habits, keep_totals: bool) -> None:
        self.grid, self.layout = grid, layout
        self.totals = Totals(layout, habits, self._again(), keep_totals)
        self.left: defaultdict[str, RowList] = defaultdict(RowList)
        self.given = 0
        self.is_whole = False  # whether one block holds all the rows that will be given

    def blocks(self, plain: set[int], head: int | None = None) -> Generator[Block]:
        """Blocks of data rows, none of them empty. A fault in one of those rows is raised."""
        with closing(self.grid.blocks(self.layout, plain, head is not None)) as source:
            for block, blanks, is_last in self._with_last(source):
                block, left = self._data(block, is_last)
                room = len(block) + 1 if head is None else head - self.given
                block, is_cut = block.where(np.arange(len(block)) < room), len(block) > room
                end = block.rows.max(initial=0)
                self.left["blank"].add(blanks[blanks < end] if is_last or is_cut else blanks)
                for why, rows in left.items():
                    self.left[why].add(rows[rows < end] if is_cut else rows)
                if block.faults:
                    for row in block.rows[np.isin(block.rows, list(block.faults))][:1]:
                        raise block.faults[int(row)]
                is_last |= len(block) == room
                if len(block):
                    self.is_whole = is_last and not self.given
                    self.given += len(block)
                    yield block
                if is_last:
                    return

    def notes(self) -> list[Message]:
        words = list(self.totals.words)
        return [
            Message(f"tables.left_{why}", rows=rows.message(), words=words)
            for why, rows in self.left.items()
            if rows.count
        ]

    def _again(self) -> Iterator[Block]:
        for block in self.grid.blocks(self.layout, set(self.layout.numeric), False):
            yield block.where(~self._blank(block))

    def _with_last(self, source: Iterator[Block]) -> Iterator[tuple[Block, Ints, bool]]:
        """Blocks apart from their blank rows. The last holds the whole footer, and is marked."""
        held: Block | None = None
        blanks: list[Ints] = []
        for block in source:
            is_blank = self._blank(block)
            skipped, block = block.rows[is_blank], block.where(~is_blank)
            if held and block and (len(block) < FOOTER_ROWS and self._may_be_footer(block)):
                held = held.followed_by(block)
            elif block:
                if held:
                    yield held, np.concatenate(blanks), False
                    blanks = []
                held = block
            blanks.append(skipped)
        if held:
            yield held, np.concatenate(blanks), True

    def _may_be_footer(self, block: Block) -> bool:
        # A very wide table has few rows in every block, and those must not pile up in memory.
        is_short = len(block) * block.frame.width < 100_000
        return block.share == 1 or is_short

    def _blank(self, block: Block) -> Bools:
        is_blank = np.zeros(len(block), dtype=bool)
        columns = [block.column(position) for position in self.layout.names]
        if any(column.dtype != pl.String and not column.has_nulls() for column in columns):
            return is_blank
        at = None
        for column in columns:
            cells = column if at is None else column.gather(at)
            is_empty = cells.is_null()
            if cells.dtype == pl.String:
                is_empty |= cells.str.strip_chars_start(SPACES) == ""
            at = is_empty.arg_true() if at is None else at.filter(is_empty)
            if at.is_empty():
                return is_blank
        is_blank[np.asarray(at)] = True
        return is_blank & ~np.isin(block.rows, list(block.faults))

    def _data(self, block: Block, is_last: bool) -> tuple[Block, _Left]:
        """The block's data rows, and the numbers of the others."""
        left = self._asides(block)
        block = block.without(left.values())
        if not block:
            return block, left
        footer = Footer(block, self.layout, self.totals, self.given) if is_last else None
        inner = footer.above if footer else block
        left["totals"], namesakes = self.totals.among(inner)
        if footer:
            ending, faults = footer.judge(left["totals"])
            left |= ending | {"totals": np.append(left["totals"], ending["totals"])}
            block = replace(block, faults=block.faults | faults)
        return block.without(left.values()), left | {"in": namesakes}

    def _asides(self, block: Block) -> _Left:
        """Rows that repeat the header, and rows that are a comment or a drawn line."""
        header, positions = self.layout.header, list(self.layout.names)
        first = next((p for p in positions if header and header.cell(p)), positions[0])
        # Neither kind of row lets a column of the block be read as plain numbers.
        columns = [block.column(position) for position in {positions[0], first}]
        pattern = rf"^\s*(?:# |{RULE}$)"
        if header and (self.layout.numeric or len(positions) > 1):
            pattern += rf"|^\W?\s*{pl.escape_regex(header.cell(first))}\s*$"
        suspects = (c.str.contains(pattern).arg_true() for c in columns if c.dtype == pl.String)
        repeats, comments = [], []
        for index in sorted({index for found in suspects for index in found}):
            row = block.row(index)
            cells = [row.cell(position) for position in positions]
            if header and cells == [header.cell(position) for position in positions]:
                repeats.append(row.number)
            elif cells[0].startswith("# "):
                if positions[0] in self.layout.numeric or not any(cells[1:]):
                    comments.append(row.number)
            elif re.search("[-=_─═`]{3}", cells[0]) and re.fullmatch(RULE, "".join(cells)):
                comments.append(row.number)
        return {"headers": np.array(repeats, dtype=int), "comments": np.array(comments, dtype=int)}
