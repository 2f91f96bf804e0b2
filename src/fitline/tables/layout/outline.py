"""A table's numbers and labels, in little memory however long the table is."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import pairwise

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.tables.cells.numbers import Habits, rough_values
from fitline.tables.grid import CellBlock, Layout
from fitline.tables.layout.arithmetic import as_terms
from fitline.tables.layout.labels import Label, label_of, plain_labels

TRIALS = 20  # so many of a label's rows speak for those far down a long table
_COLUMNS = 12  # so many numeric columns are evidence enough
_FIRST_ROWS = 1000
_LAST_ROWS = 30  # room for a block of statistics

Key = tuple[tuple[int, Label], ...]  # a row's labels with their positions
_LARGEST = 1e100  # the squares and sums of larger numbers could overflow


class Outline:
    """The blocks added so far, as entries.

    The first and the last rows, and the first rows of each key, are entries of their own. The
    rows between those are merged, into one entry for each key.
    """

    def __init__(self, layout: Layout, habits: Habits) -> None:
        self.layout, self.habits = layout, habits
        self.numeric = sorted(layout.numeric.intersection(_main_columns(layout)))[:_COLUMNS]
        self.positions = _label_positions(layout)
        # Cells that are searched for besides the plain labels, by position.
        self.learned: defaultdict[int, dict[str, Label]] = defaultdict(dict)
        self.seen: Counter[Key] = Counter()
        self.keys: list[Key] = []
        self.rows: list[int] = []
        self.terms: Floats = np.zeros((0, 5, len(self.numeric)))
        self.is_single: list[bool] = []
        self.is_apart: list[bool] = []  # under a blank row
        self.is_whole = False  # whether it reaches the table's end
        self.ends_bare = False

    def add(self, block: CellBlock, is_last: bool) -> None:
        is_single = np.arange(len(block)) < _FIRST_ROWS - self.seen.total()
        is_single[-_LAST_ROWS:] |= is_last
        codes, keys = self.keys_of(block)
        # Everyday labels are too common to search for, except where summaries are likely.
        is_near = is_single.copy()
        for at in np.flatnonzero(codes)[:TRIALS]:
            is_near[max(0, at - _LAST_ROWS) : at + _LAST_ROWS] = True
        for position, column in self.label_columns(block):
            for cell in column.filter(is_near).drop_nulls().unique():
                if (label := label_of(cell)) and not label.is_plain:
                    self.learned[position][cell] = label
        codes, keys = self.keys_of(block) if self.learned else (codes, keys)
        for code, key in enumerate(keys):
            members = np.flatnonzero(codes == code)
            is_single[members[: max(0, TRIALS - self.seen[key])]] |= bool(key)
            self.seen[key] += len(members)
        entries = (2 * np.cumsum(is_single) - is_single) * len(keys) + codes
        order = np.argsort(entries, kind="stable")
        starts = np.flatnonzero(np.diff(entries[order], prepend=-1))
        first, values = order[starts], self.values(block)
        terms = as_terms(values[order] if len(keys) > 1 else values, starts)
        steps = np.diff(block.rows, prepend=block.rows[0] - 1)
        self.terms = np.concatenate([self.terms, terms])
        self.keys += [keys[code] for code in codes[first]]
        self.rows += block.rows[first].tolist()
        self.is_single += is_single[first].tolist()
        self.is_apart += (steps[first] > np.median(steps)).tolist()
        self.is_whole, self.ends_bare = is_last, is_last and ends_bare(block, self.layout)

    def learn(self, top: CellBlock, hits: list[int]) -> bool:
        """Take for labels the cells that recur in these rows, and in the rows under them."""
        for position, column in self.label_columns(top):
            if position in self.layout.numeric or position not in self.layout.names:
                continue
            cells = column.fill_null("").to_list()
            counts = Counter(cells)
            # A category, unlike a summary, comes twice running.
            running = {upper for upper, lower in pairwise(cells[:-1]) if upper == lower}
            for start in (at for at in hits if cells.index(cells[at]) == at):
                for cell in cells[start:]:
                    if cell in running or counts[cell] < 2 or counts[cell] != counts[cells[start]]:
                        break
                    if not label_of(cell):
                        self.learned[position][cell] = Label(cell, is_whole=True)
        return bool(self.learned)

    def keys_of(self, block: CellBlock, ignored: Collection[Key] = ()) -> tuple[Ints, list[Key]]:
        """Each row's place in a list of keys, which begins with the empty key."""
        codes, keys = np.zeros(len(block), dtype=np.int64), list[Key]([()])
        for position, column in self.label_columns(block):
            found = plain_labels(column)
            for cell, label in self.learned.get(position, {}).items():
                found.setdefault(label, []).append(cell)
            for label in sorted(found):
                if ((position, label),) in ignored:
                    continue
                has_it = column.is_in(found[label]).fill_null("" in found[label]).to_numpy()
                for code in np.flatnonzero(np.bincount(codes[has_it])):
                    # An everyday word counts only in a row that has no plain one.
                    plain = tuple(pair for pair in keys[code] if pair[1].is_plain)
                    if label.is_plain or not keys[code]:
                        key = (*plain, (position, label))
                        keys += [key] * (key not in keys)
                        codes[has_it & (codes == code)] = keys.index(key)
        return codes, keys

    def label_columns(self, block: CellBlock) -> list[tuple[int, pl.Series]]:
        columns = ((p, block.column(p)) for p in self.positions if p < block.frame.width)
        return [(position, column) for position, column in columns if column.dtype == pl.String]

    def values(self, block: CellBlock) -> Floats:
        """The numeric columns, with NaN for whatever is not a number or cannot be squared."""
        columns = []
        for column in map(block.column, self.numeric):
            plain = column.cast(pl.Float64, strict=False)
            is_plain = plain.count() == column.count() and self.habits.mark_for(",") != ","
            columns.append((plain if is_plain else rough_values(column, self.habits)).to_numpy())
        values = np.array(columns, dtype=float).T
        return np.where(np.abs(values) < _LARGEST, values, np.nan)


def ends_bare(block: CellBlock, layout: Layout) -> bool:
    """Whether the last row lacks its first cell, unlike the rows above it."""
    first = min(layout.names)
    cells = [block.row(i).cell(first) for i in range(max(0, len(block) - 3), len(block))]
    return all(cells[:-1]) and not cells[-1]


def _label_positions(layout: Layout) -> list[int]:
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
