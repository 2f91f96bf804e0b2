"""Finding a table's summary rows as its blocks go by, at little cost to a table that has none."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.tables.cells.numbers import Habits
from fitline.tables.grid import TOP_ROWS, CellBlock, Layout, RowList
from fitline.tables.layout.arithmetic import Runs, as_terms, come_close
from fitline.tables.layout.labels import label_of
from fitline.tables.layout.outline import TRIALS, Key, Outline, ends_bare
from fitline.tables.layout.summaries import WORTH_A_LOOK, Judge, RowRole
from fitline.tables.spelling import shown

_PROMISING = 2e-3  # a chance, times the rows tried, that is worth trying every row for

Blocks = Iterator[tuple[CellBlock, bool]]  # each with whether it is the last


class Found(NamedTuple):
    summaries: Ints
    namesakes: Ints  # labelled like a summary, but data
    faults: dict[int, FitlineError]


class Totals:
    """Nothing is added up until some row looks like a summary. `again` then gives the blocks."""

    def __init__(self, layout: Layout, habits: Habits, again: Callable[[], Blocks]) -> None:
        self.layout, self.again = layout, again
        self.outline = Outline(layout, habits)
        self.unread: Blocks | None = None  # the blocks that the outline lacks
        self.tries_all = False  # whether rows without a label are tried anywhere
        self.verdicts: dict[int, RowRole] = {}  # by row, for those that are not data
        self.proven: set[Key] = set()
        self.categories: set[Key] = set()  # not worth finding again, even for a note
        self.words: dict[str, None] = {}  # the labels of the rows that were left out
        self.kept = 0

    def among(self, block: CellBlock, is_last: bool) -> Found:
        codes, keys = self.outline.keys_of(block, ignored=self.categories)
        if self._needs_judging(block, is_last, keys):
            is_whole = is_last and not self.kept
            self.unread = self.unread or (iter([(block, True)]) if is_whole else self.again())
            if self.outline.learned:
                codes, keys = self.outline.keys_of(block)
            self._judge(self.unread, keys[1:], to_end=is_last or self.tries_all)
            codes, keys = self.outline.keys_of(block) if self.outline.learned else (codes, keys)
        if len(keys) == 1 and not self.verdicts:
            self.kept += len(block)
            return Found(block.rows[:0], block.rows[:0], {})

        def judged(verdict: RowRole) -> Bools:
            return np.isin(block.rows, [row for row, v in self.verdicts.items() if v is verdict])

        def having(has: Callable[[Key], bool]) -> Bools:
            return np.array([has(key) for key in keys])[codes]

        is_doubtful = judged(RowRole.DOUBTFUL)
        is_out = (judged(RowRole.SUMMARY) | having(self.proven.__contains__)) & ~is_doubtful
        is_out |= having(self._has_no_place)
        for index in np.flatnonzero(is_out & (codes > 0))[: RowList.SHOWN]:
            if word := _word(block, int(index), keys[codes[index]]):
                self.words[word] = None
        faults = {}
        for index in np.flatnonzero(is_doubtful & ~is_out)[:1]:
            row, word = int(block.rows[index]), _word(block, int(index), keys[codes[index]])
            count = self.kept + int(np.sum(~is_out[:index]))
            which = "open_total" if word else "open_summary"
            faults[row] = FitlineError(f"tables.{which}", row=row, word=word, count=count)
        self.kept += int(np.sum(~is_out))
        return Found(block.rows[is_out], block.rows[having(_is_named) & ~is_out], faults)

    def _has_no_place(self, key: Key) -> bool:
        """A row with "Total" where a number belongs is no data, whatever its other cells hold."""
        texts = set(self.layout.names) - self.layout.numeric
        return any(label.is_plain and position not in texts for position, label in key)

    def _needs_judging(self, block: CellBlock, is_last: bool, keys: list[Key]) -> bool:
        """Whether the block has a new label, or a row that may be a summary without one."""
        outline = self.outline
        if outline.is_whole or not outline.numeric:
            return False
        is_open = any(outline.seen[key] < TRIALS for key in keys[1:])
        if not self.kept:
            top = outline.values(block.part(0, TOP_ROWS))
            hits = _summing_rows(top)
            self.tries_all = any(chance * at < _PROMISING for at, chance in hits.items())
            is_open |= outline.learn(block.part(0, TOP_ROWS), list(hits)) if hits else False
            is_open |= self.tries_all or (is_last and len(block) - 1 in hits)
            is_open |= _towers(top[0], top[1:])
        if is_last and len(block) > 2:
            end = block.part(max(0, len(block) - TOP_ROWS), len(block))
            values = outline.values(end) if self.kept or len(block) > TOP_ROWS else top
            is_open |= _towers(values[-1], values[:-1]) or ends_bare(end, self.layout)
            # An everyday label, unless it is as common as the N of Y and N.
            is_open |= any(
                label_of(column[-1] or "") and (column == column[-1]).sum() <= max(1, len(end) / 5)
                for _, column in outline.label_columns(end)
            )
        return is_open

    def _judge(self, unread: Blocks, keys: list[Key], to_end: bool) -> None:
        """Outline the table until each of these labels has had its trials, and judge it."""
        outline = self.outline
        for block, is_last in unread:
            outline.add(block, is_last)
            if keys and not to_end and all(outline.seen[key] >= TRIALS for key in keys):
                break
        judge = Judge(outline, self.tries_all)
        self.verdicts = {
            outline.rows[index]: verdict
            for index, verdict in judge.verdicts.items()
            if verdict is not RowRole.DATA
        }
        self.proven = judge.proven
        settled = {key for key, count in outline.seen.items() if key and count >= TRIALS}
        self.categories = {key for key in settled - self.proven if not _is_named(key)}
        if not self.verdicts:
            outline.learned.clear()


def _word(block: CellBlock, index: int, key: Key) -> str:
    """The row's label for a message, without the user's other words."""
    if not (key and key[0][1].is_known):
        return ""
    position, label = key[0]
    return shown(block.column(position)[index]) if label.is_whole else label.word


def _is_named(key: Key) -> bool:
    return any(label.is_whole and label.is_total_or_mean for _, label in key)


def _summing_rows(values: Floats) -> dict[int, float]:
    """The rows that seem to be the sum or the mean of all the rows above, with their chances."""
    at = 2 + np.flatnonzero(come_close(values)[2:])
    if len(values) < 4 or not len(at):
        return {}
    runs = Runs(as_terms(values, np.arange(len(values))), at)
    chances = runs.chances(values[at], ("sum", "mean"), is_labelled=False)
    return {int(row): float(c) for row, c in zip(at, chances, strict=True) if c < WORTH_A_LOOK}


def _towers(own: Floats, others: Floats) -> bool:
    """Whether most of the numbers are large enough to be the sum of the others, and of more."""
    is_large = np.abs(own) >= np.abs(np.nansum(others, axis=0)) * 0.999
    is_large &= np.abs(own) > np.fmax.reduce(np.abs(others), axis=0, initial=0)
    return len(others) > 2 and 2 * int(is_large.sum()) > int(np.sum(~np.isnan(own)))
