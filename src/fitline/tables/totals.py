"""Finding a table's summary rows as its blocks go by, at no cost to a table that has none."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.tables.arithmetic import Runs, as_terms, merged
from fitline.tables.grid import TOP_ROWS, Block, Layout, RowList
from fitline.tables.labels import label_of, labels_in
from fitline.tables.numbers import Habits, rough_values
from fitline.tables.spelling import shown
from fitline.tables.summaries import TRIALS, UNLABELLED, Judge, Key, Outline, Verdict

_COLUMNS = 12  # so many numeric columns are evidence enough
_SINGLE_ROWS = 1000  # summaries without a label are looked for in so many rows, and in the last
_LAST_ROWS = 30  # room for a block of statistics under the table

Blocks = Iterator[tuple[Block, bool]]  # each with whether it is the last


class Found(NamedTuple):
    summaries: Ints
    namesakes: Ints  # labelled like a summary, but data
    faults: dict[int, FitlineError]


class Totals:
    """Nothing is added up until some row looks like a summary. `again` then gives the blocks."""

    def __init__(self, layout: Layout, habits: Habits, again: Callable[[], Blocks]) -> None:
        self.layout, self.habits, self.again = layout, habits, again
        self.numeric = sorted(layout.numeric.intersection(_main_columns(layout)))[:_COLUMNS]
        self.positions = label_positions(layout)
        self.words: dict[str, None] = {}  # the labels of the rows that were left out
        self.passed = 0  # data rows so far
        self.tries_all = False
        # What has been outlined, and what was made of it.
        self.unread: Blocks | None = None
        self.parts: list[Outline] = []
        self.seen: Counter[Key] = Counter()
        self.verdicts: dict[int, Verdict] = {}
        self.proven: set[Key] = set()

    def among(self, block: Block, is_last: bool) -> Found:
        codes, keys = self._keys(block, everyday=bool(self.verdicts))
        if self.numeric and self._needs_outline(block, is_last, keys):
            is_whole = is_last and not self.passed
            self.unread = self.unread or (iter([(block, True)]) if is_whole else self.again())
            self._judge(keys, to_end=is_last or len(keys) == 1 or self.tries_all)
            codes, keys = self._keys(block, everyday=True)

        def marked(*verdicts: Verdict) -> Bools:
            rows = [row for row, verdict in self.verdicts.items() if verdict in verdicts]
            return np.isin(block.rows, rows) if rows else np.zeros(len(block), dtype=bool)

        def having(has: Callable[[Key], bool]) -> Bools:
            return np.array([has(key) for key in keys])[codes]

        is_out = having(lambda key: key in self.proven or self._has_no_place(key))
        is_doubtful = marked(Verdict.DOUBTFUL) & ~having(self._has_no_place)
        is_out = (is_out | marked(Verdict.SUMMARY)) & ~is_doubtful
        for index in np.flatnonzero(is_out & (codes > 0))[: RowList.SHOWN]:
            self.words[self._word(block, index, keys[codes[index]])] = None
        faults = {}
        for index in np.flatnonzero(is_doubtful)[:1]:
            row, key = int(block.rows[index]), keys[codes[index]]
            count = self.passed + int(np.sum(~is_out[:index]))
            which = "open_total" if key else "open_summary"
            word = self._word(block, index, key) if key else ""
            faults[row] = FitlineError(f"tables.{which}", row=row, word=word, count=count)
        self.passed += int(np.sum(~is_out))
        is_named = having(lambda key: any(label.is_whole and label.is_plain for _, label in key))
        return Found(block.rows[is_out], block.rows[is_named & ~is_out], faults)

    def _has_no_place(self, key: Key) -> bool:
        """A row with "Total" where a number belongs is no data, whatever its other cells hold."""
        texts = set(self.layout.names) - self.layout.numeric
        return any(label.is_plain and position not in texts for position, label in key)

    def _word(self, block: Block, index: int | np.intp, key: Key) -> str:
        """The row's label for a message, without the user's other words."""
        position, label = key[0]
        return shown(block.column(position)[int(index)]) if label.is_whole else label.word

    def _keys(self, block: Block, everyday: bool) -> tuple[Ints, list[Key]]:
        """Each row's place in a list of keys, which begins with the empty key."""
        codes, keys = np.zeros(len(block), dtype=np.int64), list[Key]([()])
        for position in self.positions:
            if position >= block.frame.width:
                continue
            column = block.column(position)
            found = labels_in(column, everyday)
            for label in sorted(set(found.values())):
                cells = [cell for cell in found if found[cell] == label]
                has_it = column.is_in(cells).fill_null(False).to_numpy()
                for code in np.unique(codes[has_it]):
                    # An everyday word counts only in a row that has no plain one.
                    plain = tuple(pair for pair in keys[code] if pair[1].is_plain)
                    if label.is_plain or not keys[code]:
                        key = (*plain, (position, label))
                        keys += [key] * (key not in keys)
                        codes[has_it & (codes == code)] = keys.index(key)
        return codes, keys

    def _values(self, block: Block) -> Floats:
        """The numeric columns, with NaN for whatever is not a number or cannot be squared."""
        columns = [rough_values(block.column(p), self.habits).to_numpy() for p in self.numeric]
        values = np.array(columns, dtype=float).T
        return np.where(np.abs(values) < 1e100, values, np.nan)

    def _needs_outline(self, block: Block, is_last: bool, keys: list[Key]) -> bool:
        if self.parts and self.parts[-1].is_whole:
            return False
        is_open = any(self.seen[key] < TRIALS for key in keys[1:])
        if not self.passed:
            top = self._values(block.part(0, TOP_ROWS))
            sums_up = _any_sums_up(top)
            # Among the rows, even a summary without a known label has some word, or a gap.
            has_words = len(self.layout.names) > len(self.layout.numeric)
            self.tries_all = sums_up and (has_words or bool(np.isnan(top).any()))
            is_open |= self.tries_all or (sums_up and is_last) or _towers(top[0], top[1:])
        if is_last and len(block) > 2:
            end = block.part(max(0, len(block) - TOP_ROWS), len(block))
            values = self._values(end) if self.passed or len(block) > TOP_ROWS else top
            is_open |= _towers(values[-1], values[:-1]) or self._ends_oddly(end)
        return is_open

    def _ends_oddly(self, block: Block) -> bool:
        """Whether the last row lacks its first cell, or has a label that few others have."""
        last = block.row(len(block) - 1)
        return self._ends_bare(block) or any(
            label_of(last.cell(p))
            and (block.column(p) == block.column(p)[-1]).sum() <= max(1, len(block) / 5)
            for p in self.positions
        )

    def _ends_bare(self, block: Block) -> bool:
        first = min(self.layout.names)
        cells = [block.row(i).cell(first) for i in range(max(0, len(block) - 3), len(block))]
        return all(cells[:-1]) and not cells[-1]

    def _judge(self, keys: list[Key], to_end: bool) -> None:
        """Outline the table until each of these labels has had its trials, and judge it."""
        assert self.unread is not None
        for block, is_last in self.unread:
            self.parts.append(self._outline(block, is_last))
            if not to_end and all(self.seen[key] >= TRIALS for key in keys[1:]):
                break
        whole = _joined(self.parts)
        judge = Judge(whole)
        self.verdicts = {int(whole.rows[index]): v for index, v in judge.verdicts.items()}
        self.proven = judge.proven
        inner = [i for i in judge.summaries() if not whole.keys[i] and 0 < i < judge.last]
        if len(inner) > 1 and not whole.is_single.all():
            # There will be more of them further down, where they cannot be told from data.
            self.verdicts[int(whole.rows[min(inner)])] = Verdict.DOUBTFUL

    def _outline(self, block: Block, is_last: bool) -> Outline:
        codes, keys = self._keys(block, everyday=True)
        is_single = np.arange(len(block)) < _SINGLE_ROWS - self.seen.total()
        is_single[-_LAST_ROWS:] |= is_last
        for code, key in enumerate(keys):
            at = np.flatnonzero(codes == code)
            is_single[at[: max(0, TRIALS - self.seen[key])]] |= bool(key)
            self.seen[key] += len(at)
        entries = (2 * np.cumsum(is_single) - is_single) * len(keys) + codes
        order = np.argsort(entries, kind="stable")
        starts = np.flatnonzero(np.diff(entries[order], prepend=-1))
        first = order[starts]
        steps = np.diff(block.rows, prepend=block.rows[0] - 1)
        return Outline(
            block.rows[first],
            [keys[code] for code in codes[first]],
            merged(as_terms(self._values(block)[order]), starts),
            is_single[first],
            steps[first] > np.median(steps),
            is_last,
            self.tries_all,
            is_last and self._ends_bare(block),
        )


def label_positions(layout: Layout) -> list[int]:
    """Where a summary's label may stand: up to the third column, and in the first three of text."""
    own = _main_columns(layout)
    texts = [position for position in own if position not in layout.numeric]
    # A column that says "Total" in every row, as for both sexes, marks no row out.
    return [
        position
        for position in sorted({*range(own[0])[-2:], *own[:3], *texts[:3]})
        if len(cells := {row.cell(position) for row in layout.sample}) != 1
        or len(layout.sample) == 1
        or not label_of(cells.pop())
    ]


def _main_columns(layout: Layout) -> list[int]:
    """Positions up to a gap after the numbers. A label beyond it belongs to a table at the side."""
    positions = sorted(layout.names)
    for count, position in enumerate(positions, 1):
        if position + 1 not in layout.names and sum(p <= position for p in layout.numeric) > 1:
            return positions[:count]
    return positions


def _any_sums_up(values: Floats) -> bool:
    """Whether some row is the sum or the mean of all the rows above it."""
    if len(values) < 4:
        return False
    runs = Runs(as_terms(values), np.arange(2, len(values)))
    return bool((runs.chances(values[2:], ("sum", "mean"), False) < UNLABELLED).any())


def _towers(own: Floats, others: Floats) -> bool:
    """Whether most of the numbers are large enough to be the sum of the others, and of more."""
    is_large = np.abs(own) >= np.abs(np.nansum(others, axis=0)) * 0.999
    is_large &= np.abs(own) > np.fmax.reduce(np.abs(others), axis=0, initial=0)
    return len(others) > 2 and 2 * int(is_large.sum()) > np.count_nonzero(~np.isnan(own))


def _joined(parts: list[Outline]) -> Outline:
    last = parts[-1]
    return Outline(
        np.concatenate([part.rows for part in parts]),
        [key for part in parts for key in part.keys],
        np.concatenate([part.terms for part in parts]),
        np.concatenate([part.is_single for part in parts]),
        np.concatenate([part.is_apart for part in parts]),
        last.is_whole,
        last.tries_all,
        last.ends_bare,
    )
