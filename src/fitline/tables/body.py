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
            if held and block and self._may_be_footer(block):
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
        is_small = len(block) * block.frame.width < 100_000
        return len(block) < FOOTER_ROWS and (block.share == 1 or is_small)

    def _blank(self, block: Block) -> Bools:
        is_blank = _matching(block, dict.fromkeys(self.layout.names, ""))
        return is_blank & ~np.isin(block.rows, list(block.faults)) if block.faults else is_blank

    def _data(self, block: Block, is_last: bool) -> tuple[Block, _Left]:
        """The block's data rows, and the numbers of the others."""
        left = {"headers": self._repeats(block), "comments": self._comments(block)}
        block = block.without(left.values())
        if not block:
            return block, left
        footer = Footer(block, self.layout, self.totals, self.given) if is_last else None
        inner = footer.above if footer else block
        left["totals"], namesakes = self.totals.among(inner)
        if footer:
            ending, faults = footer.judge(left["totals"])
            namesakes = np.append(namesakes, ending.pop("in"))
            left |= ending | {"totals": np.append(left["totals"], ending["totals"])}
            block = replace(block, faults=block.faults | faults)
        return block.without(left.values()), left | {"in": namesakes}

    def _repeats(self, block: Block) -> Ints:
        """Rows that repeat the header, as where files were joined end to end."""
        header, names = self.layout.header, self.layout.names
        if not header or not (self.layout.numeric or len(names) > 1):
            return block.rows[:0]
        # A numeric column rules out most rows at once.
        order = sorted(names, key=lambda position: position not in self.layout.numeric)
        return block.rows[_matching(block, {p: header.cell(p) for p in order})]

    def _comments(self, block: Block) -> Ints:
        """Rows that are a comment or a drawn line."""
        first, *others = self.layout.names
        column = block.column(first)
        found = []
        if column.dtype == pl.String:
            for index in column.str.contains(r"^\s*(?:# |:?[-=_─═`]{3})").arg_true():
                row = block.row(index)
                is_alone = first in self.layout.numeric or not any(map(row.cell, others))
                is_comment = row.cell(first).startswith("# ") and is_alone
                if is_comment or re.fullmatch(RULE, "".join(row.cells)):
                    found.append(row.number)
        return np.array(found, dtype=int)


def _matching(block: Block, cells: dict[int, str]) -> Bools:
    """The rows that hold just these cells, found by narrowing down column by column."""
    found = np.zeros(len(block), dtype=bool)
    columns = {position: block.column(position) for position in cells}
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
