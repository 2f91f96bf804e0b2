"""The rows of a table that are data: not blank rows, repeated headers, totals or footnotes."""

import re
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables import totals
from fitline.tables.grid import Block, Grid, Layout, Row, RowList
from fitline.tables.header import RULE
from fitline.tables.numbers import Habits
from fitline.tables.spelling import SPACES, Look, look
from fitline.tables.totals import Totals, label_in, matches

FOOTER_ROWS = 200  # the most rows of notes that may follow a table
_NOTE = re.compile(
    r"(?i)(?:notes?|sources?|data source|exported|generated|printed|copyright)\b|[*†‡※©#]|"
    r"[\[(（]?\d+[\])）.、]\s*[^\W\d]{2}|\(?\d+ (?:rows?|records?)\b|"
    r"(?:[备備附]?[注註]|说明|說明|(?:数据|资料|資料)?[来來]源|制表|填表|单位|單位)|[^\d:：]{1,30}[:：]"
)
_SUMMARIES = (totals.SURE, totals.TOTAL, totals.MEAN, totals.PHRASE, totals.STATISTIC)


class Body:
    """One pass over a table's data rows, which records what it leaves out."""

    def __init__(self, grid: Grid, layout: Layout, habits: Habits, keep_totals: bool) -> None:
        self.grid, self.layout, self.keep_totals = grid, layout, keep_totals
        self.totals = Totals(layout, habits, self._filled)
        self.left: defaultdict[str, RowList] = defaultdict(RowList)
        self.words: dict[str, None] = {}  # the labels of the totals that were left out
        self.kept_words: set[str] = set()
        self.is_whole = False  # whether the first block holds all the rows that will be given

    def blocks(self, plain: set[int], head: int | None = None) -> Generator[Block]:
        """Blocks of data rows, none of them empty. A fault in one of those rows is raised."""
        given = 0
        with closing(self.grid.blocks(self.layout, plain, head is not None)) as source:
            for block, blanks, is_last in self._with_last(source):
                block, left = self._data(block, is_last, given)
                is_cut = head is not None and given + len(block) >= head
                if head is not None and given + len(block) > head:
                    block = block.where(np.arange(len(block)) < head - given)
                    left = {
                        why: rows[rows < block.rows.max(initial=0)] for why, rows in left.items()
                    }
                left["blank"] = (
                    blanks[blanks < block.rows.max(initial=0)] if is_last or is_cut else blanks
                )
                for why, rows in left.items():
                    self.left[why].add(rows)
                for row in block.rows[np.isin(block.rows, list(block.faults))][:1]:
                    raise block.faults[int(row)]
                if len(block):
                    self.is_whole = not given and (is_last or is_cut)
                    given += len(block)
                    yield block
                if is_cut:
                    return

    def notes(self) -> list[Message]:
        return [
            Message(f"tables.left_{why}", rows=rows.message(), words=list(self.words))
            for why, rows in self.left.items()
            if rows.count
        ]

    def _filled(self) -> Iterator[Block]:
        blocks = self.grid.blocks(self.layout, set(self.layout.numeric), False)
        return (block.where(~self._blank(block)) for block in blocks)

    def _with_last(self, source: Iterator[Block]) -> Iterator[tuple[Block, Ints, bool]]:
        """Blocks without their blank rows. The last holds the whole footer and is marked."""
        held: Block | None = None
        blanks: Ints = np.zeros(0, dtype=int)
        for block in source:
            is_blank = self._blank(block)
            skipped, block = block.rows[is_blank], block.where(~is_blank)
            if held and len(block) < FOOTER_ROWS and (block.share == 1 or len(held) < FOOTER_ROWS):
                held = held.followed_by(block) if len(block) else held
            elif len(block):
                if held:
                    yield held, blanks, False
                    blanks = blanks[:0]
                held = block
            blanks = np.concatenate([blanks, skipped])
        if held:
            yield held, blanks, True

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

    def _data(self, block: Block, is_last: bool, given: int) -> tuple[Block, dict[str, Ints]]:
        """The block's data rows, and the numbers of the others by the reason for leaving them."""
        repeats, comments = self._asides(block)
        called, sure = self.totals.labelled(block)
        if self.keep_totals:
            called, sure = called & False, sure & False
        is_data = ~(repeats | comments)
        footer = self._footer(block, is_data, called) if is_last else {}
        start = min(footer, default=len(block))
        is_total, is_note = np.zeros((2, len(block)), dtype=bool)
        inner = is_data & (np.arange(len(block)) < start)
        if (called & inner).any():
            is_total[inner] = self.totals.subtotals(block.where(inner), called[inner])
            is_total |= sure & inner
            for index in np.flatnonzero(is_total)[: RowList.SHOWN]:
                self.words[label_in(block.row(index).cells, *_SUMMARIES) or ""] = None
        is_namesake = called & inner & ~is_total
        faults = dict(block.faults)
        if is_last:
            above = inner & ~is_total
            ending = _Ending(self, block, above, given, counted=(called & inner).any())
            for index, is_summary in sorted(footer.items()):
                verdict = ending.judge(index, is_summary)
                if isinstance(verdict, FitlineError):
                    faults[int(block.rows[index])] = verdict
                elif verdict:
                    (is_total if is_summary else is_note)[index] = True
            is_bare = ending.bare_total(has_footer_total=is_total[start:].any())
        else:
            is_bare = np.zeros(len(block), dtype=bool)
        reasons = {
            "headers": repeats,
            "comments": comments,
            "totals": is_total,
            "sums": is_bare,
            "footnotes": is_note,
        }
        keep = ~np.logical_or.reduce(list(reasons.values()))
        left = {why: block.rows[rows] for why, rows in {**reasons, "in": is_namesake}.items()}
        return replace(block, faults=faults).where(keep), left

    def _asides(self, block: Block) -> tuple[Bools, Bools]:
        """Rows that repeat the header, and rows that are a comment or a drawn line."""
        repeats, comments = np.zeros((2, len(block)), dtype=bool)
        header = self.layout.header
        first = next(
            (p for p in self.layout.names if not header or header.cell(p)), min(self.layout.names)
        )
        if any(dtype != pl.String for dtype in block.frame.dtypes) and (
            block.column(first).dtype != pl.String
        ):
            return repeats, comments
        name = pl.escape_regex(header.cell(first)) if header else "#"
        suspects = block.column(first).str.contains(rf"^\W?\s*{name}\s*$|^\s*(?:#|{RULE}$)")
        for index in suspects.arg_true():
            row = block.row(index)
            cells = [row.cell(position) for position in self.layout.names]
            if header and cells == [header.cell(position) for position in self.layout.names]:
                repeats[index] = len(cells) > 1 or bool(self.layout.numeric)
            elif cells[0].startswith("#") and look(cells[0]) is Look.TEXT:
                is_spaced = cells[0].startswith("# ")
                is_numeric = first in self.layout.numeric
                comments[index] = is_spaced and (is_numeric or not self.values_in(row))
            else:
                comments[index] = bool(re.fullmatch(RULE, "".join(cells))) and "---" in cells[0]
        return repeats, comments

    def _footer(self, block: Block, is_data: Bools, called: Bools) -> dict[int, bool]:
        """The last rows that may be no data, and for each whether it is called a summary."""
        footer = {}
        for index in np.flatnonzero(is_data)[: -FOOTER_ROWS - 1 : -1].tolist():
            row = block.row(index)
            filled = [cell for cell in row.cells if cell]
            labels = [row.cell(p) for p in totals.label_positions(self.layout)] + filled[:1]
            if not self.keep_totals and (called[index] or label_in(labels, *_SUMMARIES)):
                footer[index] = True
            elif filled and look(filled[0]) is Look.TEXT and self._lacks_data(row):
                footer[index] = False
            else:
                break
        # A name that the data above also uses is a name, such as the rating "Average".
        inner = block.where(is_data & (np.arange(len(block)) < min(footer, default=0)))
        for index in [index for index, is_summary in footer.items() if is_summary]:
            for position in totals.label_positions(self.layout):
                cell = block.column(position)[index]
                if isinstance(cell, str) and (inner.column(position) == cell).any():
                    self.kept_words.add(label_in([cell.strip(SPACES)], *_SUMMARIES) or "")
        return footer

    def values_in(self, row: Row) -> int:
        """How many of the numeric columns hold a value in this row."""
        return sum(look(row.cell(position)) is Look.VALUE for position in self.layout.numeric)

    def _lacks_data(self, row: Row) -> bool:
        """Whether a row that starts with words is no ordinary row. Prose may hold commas."""
        position, text = next((p, cell) for p, cell in enumerate(row.cells) if cell)
        if not self.values_in(row):
            return bool(self.layout.numeric) or sum(map(bool, row.cells)) == 1
        is_partial = self.values_in(row) < len(self.layout.numeric)
        if position in self.layout.numeric:
            return bool(_NOTE.match(text)) or len(text.split()) > 2
        usual = [earlier.cell(position) for earlier in self.layout.sample]
        is_usual = 2 * sum(bool(_NOTE.match(cell)) for cell in usual) > len(usual)
        return is_partial and bool(_NOTE.match(text)) and not is_usual


class _Ending:
    """Judges the rows at the end of a table, from the top down."""

    def __init__(self, body: Body, block: Block, above: Bools, given: int, counted: bool) -> None:
        self.body, self.block, self.above, self.counted = body, block, above, counted
        self.count = given + int(above.sum())
        self.has_ended = False
        steps = np.diff(block.rows[above][-50:])
        self.usual_step = int(np.median(steps)) if len(steps) else 1

    def judge(self, index: int, is_summary: bool) -> bool | FitlineError:
        """Whether to leave the row out, or the error if there is no telling."""
        row = self.block.row(index)
        is_apart = self.has_ended or (
            index > 0 and row.number - self.block.rows[index - 1] > self.usual_step
        )
        verdict = (
            self._is_summary(row, index, is_apart) if is_summary else self._is_note(row, is_apart)
        )
        if verdict is True:
            self.has_ended = True
        elif not self.has_ended:
            self.count += 1
        return verdict

    def bare_total(self, has_footer_total: bool) -> Bools:
        """Marks the last row if it has no label but is the sum of the rest in every column."""
        found = np.zeros(len(self.block), dtype=bool)
        at = np.flatnonzero(self.above)
        if self.body.keep_totals or has_footer_total or self.counted or len(at) < 4:
            return found
        # A sum towers over its terms, which spares other tables from being added up.
        near = np.zeros(len(self.block), dtype=bool)
        near[at[-4:]] = True
        *before, own = np.abs(self.body.totals.values(self.block.where(near)))
        if 2 * np.sum(own > 1.5 * np.fmax.reduce(before)) < max(1, np.sum(~np.isnan(own))):
            return found
        others = self.above.copy()
        others[at[-1]] = False
        terms = np.count_nonzero(np.nan_to_num(self.body.totals.values(self.block)[others]), axis=0)
        sums = np.abs(self.body.totals.sums_before(self.block, others)[0])
        agrees = np.isclose(own, sums, rtol=1e-6, atol=0) & (terms > 2)
        has_gap = not all(self.block.row(at[-1]).cell(p) for p in self.body.layout.names)
        found[at[-1]] = agrees.sum() >= max(2 - has_gap, np.sum(~np.isnan(own)))
        return found

    def _is_note(self, row: Row, is_apart: bool) -> bool:
        layout = self.body.layout
        position, text = next((p, cell) for p, cell in enumerate(row.cells) if cell)
        is_prose = len(text.split()) > 2 or len(text.encode()) > 30
        if _NOTE.match(text) or position not in layout.names:
            return True
        if position in layout.numeric:
            # "5O" is a typo wherever it stands, and so is any lone word in a lone column.
            is_lone = sum(map(bool, row.cells)) == 1 < len(layout.names)
            is_worded = not text[0].isdigit() and (is_apart or (is_lone and " " in text))
            return is_prose or is_worded
        longest = max(
            (len(other.cell(position)) for other in layout.sample if other != row), default=0
        )
        return bool(layout.numeric or len(layout.names) > 1) and (
            is_apart or (is_prose and len(text) > longest)
        )

    def _is_summary(self, row: Row, index: int, is_apart: bool) -> bool | FitlineError:
        body, layout = self.body, self.body.layout
        word = label_in(row.cells, *_SUMMARIES) or ""
        in_numbers = label_in([row.cell(position) for position in layout.numeric], *_SUMMARIES)
        is_sure = in_numbers or label_in(row.cells, totals.SURE)
        is_name = word in body.kept_words and not body.left["totals"].count and not body.words
        is_named = label_in(row.cells, totals.TOTAL, totals.MEAN)
        if is_name and not is_sure:
            return False
        is_empty = layout.numeric and not body.values_in(row)
        if (
            is_sure
            or ((is_apart or is_empty) and is_named)
            or self.has_ended
            or self._adds_up(row, index)
        ):
            body.words[word] = None
            return True
        if is_named and layout.numeric and self.count > 1:
            return FitlineError("tables.open_total", row=row.number, word=word, count=self.count)
        return False

    def _adds_up(self, row: Row, index: int) -> bool:
        values = self.body.totals.values(self.block)
        own, others = values[index], values[self.above]
        if len(others) < 2 or not own.size:
            return False
        state = self.body.totals
        sums, counts = state.running if self.counted else state.sums_before(self.block, self.above)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # from columns with no numbers
            means: Floats = sums / counts
            statistics = [f(others, axis=0) for f in (np.nanmin, np.nanmax, np.nanmedian)]
            statistics += [np.nanstd(others, axis=0, ddof=1), counts, means]
            largest = np.nanmax(np.abs(others), axis=0)
        if label_in(row.cells, totals.TOTAL, totals.PHRASE):
            # A total that was typed, or not kept up to date, is still near the sum.
            is_near = (np.abs(own - sums) < 0.3 * np.abs(sums)) & (np.abs(own) > 1.5 * largest)
            group = sums - state.at_last_label[0]
            if (is_near | matches(own, sums) | matches(own, group)).any():
                return True
            statistics = [means]
        filled = max(1, np.count_nonzero(np.nan_to_num(own)))
        return any(2 * matches(own, expected).sum() > filled for expected in [sums, *statistics])
