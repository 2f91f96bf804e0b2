"""The rows of a table that are data: not blank rows, repeated headers, totals or footnotes."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Bools, Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.cells.numbers import Habits
from fitline.tables.grid import CellBlock, Grid, Layout, Row, RowList
from fitline.tables.layout.footer import FOOTER_ROWS, footnotes
from fitline.tables.layout.stacked import REACH, Break, find_breaks, is_data
from fitline.tables.layout.totals import Blocks, Totals
from fitline.tables.spelling import Look, look, shown

_Left = dict[str, Ints]  # row numbers, by the reason for leaving them out


class Body:
    """One pass over a table's data rows, which records what it leaves out."""

    def __init__(self, grid: Grid, layout: Layout, habits: Habits, keep_totals: bool) -> None:
        self.grid, self.layout, self.keep_totals = grid, layout, keep_totals
        self.totals = Totals(layout, habits, self._again)
        self.left: defaultdict[str, RowList] = defaultdict(RowList)
        self.next_header: Row | None = None  # of a table under this one
        self.given = 0
        self.is_whole = False  # whether one block holds all the rows that will be given

    def blocks(self, plain: set[int], head: int | None = None) -> Generator[CellBlock]:
        """Blocks of data rows, none of them empty. A fault in one of those rows is raised."""
        with closing(self._rows(plain, head is not None)) as source:
            for block, left, is_last, below in source:
                if block and not self.keep_totals:
                    left["totals"], namesakes, faults = self.totals.among(block, is_last)
                    block = replace(block, faults=block.faults | faults).without([left["totals"]])
                    left["in"] = namesakes
                room = len(block) + 1 if head is None else head - self.given
                block, is_cut = block.part(0, room), len(block) > room
                end = block.rows.max(initial=0)
                for why, rows in left.items():
                    is_beyond = is_cut or (is_last and why == "blank")
                    self.left[why].add(rows[rows <= end] if is_beyond else rows)
                if block.faults:
                    for row in block.rows[np.isin(block.rows, list(block.faults))][:1]:
                        raise block.faults[int(row)]
                if below and len(block) < room:
                    self._end_at(below, count=self.given + len(block))
                is_last |= len(block) == room
                if len(block):
                    self.is_whole = is_last and not self.given
                    self.given += len(block)
                    yield block
                if is_last:
                    return

    def notes(self) -> list[Message]:
        words = list(self.totals.words)
        notes = [
            Message(
                "tables.left_sums" if why == "totals" and not words else f"tables.left_{why}",
                rows=rows.message(),
                words=words,
            )
            for why, rows in self.left.items()
            if rows.count
        ]
        if self.next_header:
            notes.append(Message("tables.left_below", row=self.next_header.number))
        return notes

    def _end_at(self, found: Break, count: int) -> None:
        self.next_header = header = found.header
        if not found.is_sure:
            worded = (p for p in sorted(self.layout.numeric) if look(header.cell(p)) is Look.TEXT)
            position = next(worded, min(self.layout.names))
            place = {"column": self.layout.names[position], "value": shown(header.cell(position))}
            raise FitlineError("tables.open_table", row=header.number, count=count, **place)

    def _again(self) -> Blocks:
        for block, _, is_last, _ in self._rows(set(self.layout.numeric), False):
            if block:
                yield block, is_last

    def _rows(
        self, plain: set[int], brief: bool
    ) -> Generator[tuple[CellBlock, _Left, bool, Break | None]]:
        """Blocks of data and summaries, with the rows left out, up to the next table's header."""
        held: CellBlock | None = None
        left: defaultdict[str, list[Ints]] = defaultdict(list)
        below = None

        def taken() -> _Left:
            return {why: np.concatenate(left.pop(why)) for why in list(left)}

        with closing(self.grid.blocks(self.layout, plain, brief)) as source:
            for block, blanks in self._unbroken(source):
                pages, below = find_breaks(block, self.layout)
                if below:
                    block = block.where(block.rows < below.rows[0])
                comments = self._comments(block)
                block = block.without([pages, comments])
                # A block is held back until it is known not to be the last, which has the footer.
                if held and block and self._may_be_footer(block):
                    held = held.followed_by(block)
                elif block:
                    if held:
                        yield held, taken(), False, None
                    held = block
                left["blank"].append(blanks)
                left["headers"].append(np.setdiff1d(pages, comments) if len(pages) else pages)
                left["comments"].append(comments)
                if below:
                    break
        if held:
            left["footnotes"].append(notes := footnotes(held, self.layout))
            yield held.without([notes]), taken(), True, below

    def _unbroken(self, source: Iterator[CellBlock]) -> Iterator[tuple[CellBlock, Ints]]:
        """Blocks apart from their blank rows, never cut between a title and the data under it."""
        carried: CellBlock | None = None
        for block in source:
            is_blank = self._blank(block)
            blanks, block = block.rows[is_blank], block.where(~is_blank)
            block = carried.followed_by(block) if carried and block else carried or block
            end, least = len(block), max(0, len(block) - 2 * REACH)
            if self.layout.numeric and block.share < 1:
                while end > least and not is_data(block.row(end - 1), self.layout):
                    end -= 1
            # The row of data above goes along, to show whether a blank row follows it.
            end = end if end == len(block) else max(0, end - 1)
            carried = block.part(end, len(block))
            yield block.part(0, end), blanks
        if carried:
            yield carried, carried.rows[:0]

    def _may_be_footer(self, block: CellBlock) -> bool:
        # A very wide table has few rows in every block, and those must not pile up in memory.
        is_small = len(block) * block.frame.width < 100_000
        return len(block) < FOOTER_ROWS and (block.share == 1 or is_small)

    def _blank(self, block: CellBlock) -> Bools:
        is_blank = block.matching(dict.fromkeys(self.layout.names, ""))
        return is_blank & ~np.isin(block.rows, list(block.faults)) if block.faults else is_blank

    def _comments(self, block: CellBlock) -> Ints:
        """Rows that are a comment or a drawn line."""
        first = min(self.layout.names)
        column = block.column(first)
        found = []
        if column.dtype == pl.String:
            for index in column.str.contains(r"^\s*(?:#(?:\D|$)|:?[-=_─═`]{3})").arg_true():
                row = block.row(index)
                text = row.cell(first)
                # In a column of names, "# 5" beside numbers is a name.
                is_name = first not in self.layout.numeric and self.layout.values_in(row)
                is_hashed = text.startswith("#") and look(text) is Look.TEXT
                if not is_name and (row.is_remark() or (is_hashed and self.layout.numeric)):
                    found.append(row.number)
        return np.array(found, dtype=int)
