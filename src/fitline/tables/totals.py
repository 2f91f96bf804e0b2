"""Telling rows that sum up other rows from rows that only bear such a name."""

import re
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints
from fitline.tables.grid import Block, Layout
from fitline.tables.numbers import Habits, rough_values

_END = r"\s*(?:[(（].*[)）])?\s*[:：.]?[\s*]*$"
# No person, firm or category has one of these names.
SURE = (
    r"(?i)^[\s*]*(sub-? ?totals?|grand ?totals?|totals|zwischensumme|gesamtsumme|"
    rf"[合总總小共累]\s*[计計]|总\s*和|總\s*和|汇\s*总|平均[值数數分]|均值|标准差|標準差){_END}"
)
# Total is also an oil company, and Average a rating.
_TOTAL = r"total|sum|summe|gesamt|insgesamt|totale|totaal|somme|suma|итого|总数|總數"
TOTAL = rf"(?i)^[\s*]*({_TOTAL}){_END}"
MEAN = rf"(?i)^[\s*]*(averages?|avg|means?|mittelwert|moyenne|平\s*均){_END}"
PHRASE = r"(?i)^\s*(total|sum of)\s|\s((?:sub)?total)\s*:?\s*$|([合总總小][计計]|汇总)"
STATISTIC = (
    r"(?i)^\s*(all|overall|count|n|min|max|minimum|maximum|median|sd|st\.? ?dev|std(?:\.? ?dev)?|"
    rf"standard deviation|variance|(?:average|mean) \w+|最[大小高低][值分]?|中位数|全部|全体|全国){_END}"
)
_ANYWHERE = "|".join(f"(?:{pattern})" for pattern in (SURE, TOTAL, PHRASE))
_HINTS = ["total", "sum", "gesamt", "totaal", "somme", "Итого", "итого", "ИТОГО", *"计計和总總均差"]


def label_in(cells: list[str], *patterns: str) -> str | None:
    """The word by which one of the cells calls its row a summary."""
    for pattern in patterns:
        for found in filter(None, (re.search(pattern, cell) for cell in cells if len(cell) < 60)):
            return next(filter(None, found.groups()))
    return None


def label_positions(layout: Layout) -> list[int]:
    """Where a total's label may stand: the first column, and the first two that hold text."""
    labels = [position for position in layout.names if position not in layout.numeric]
    return sorted({min(layout.names), *labels[:2]})


class Totals:
    """Checks labelled rows against the sums of the others.

    Most files have no such row, so nothing is added up until one appears. `again` then gives the
    blocks that went by.
    """

    def __init__(
        self, layout: Layout, habits: Habits, again: Callable[[], Iterator[Block]]
    ) -> None:
        self.layout, self.habits = layout, habits
        self.numeric = sorted(layout.numeric)
        self.again = again()
        self.reached = layout.start - 1  # the last row that has been added
        self.pending: Block | None = None
        # Sums in the first row, counts in the second.
        self.running = np.zeros((2, len(self.numeric)))
        self.at_last_label = self.running

    def labelled(self, block: Block) -> tuple[Bools, Bools]:
        """The rows that are called totals, and those among them that cannot be anything else."""
        called, sure = np.zeros((2, len(block)), dtype=bool)
        for position in label_positions(self.layout):
            column = block.column(position)
            if column.dtype != pl.String:
                continue
            at = column.str.contains_any(_HINTS, ascii_case_insensitive=True).arg_true()
            if len(at):
                cells, index = column.gather(at), at.to_numpy()
                called[index] |= cells.str.contains(_ANYWHERE).to_numpy()
                certain = _ANYWHERE if position in self.layout.numeric else SURE
                sure[index] |= cells.str.contains(certain).to_numpy()
        return called, sure

    def values(self, block: Block) -> Floats:
        columns = [rough_values(block.column(p), self.habits).to_numpy() for p in self.numeric]
        values = np.array(columns, dtype=float).reshape(len(columns), len(block)).T
        return np.where(np.abs(values) < 1e150, values, np.nan)

    def subtotals(self, block: Block, called: Bools) -> Bools:
        """Which of the `called` rows add up the rows before them, or the rows after them."""
        self.catch_up(block)
        values, at = self.values(block), np.flatnonzero(called)
        steps = _steps(np.where(called[:, None], np.nan, values))
        edges = np.concatenate(
            [
                self.at_last_label[None],
                self.running + np.cumsum(steps, axis=0)[np.append(at, len(block) - 1)],
            ]
        )
        groups, own = np.diff(edges, axis=0), values[at]
        self.running, self.at_last_label = edges[-1], edges[-2]
        self.reached = int(block.rows[-1])
        adds_up = np.zeros(len(at), dtype=bool)
        for sums in (groups[:-1], groups[1:], edges[1:-1], edges[-1:]):
            agrees = np.isclose(own, sums[:, 0], rtol=1e-3, atol=0) & (own != 0)
            filled = np.count_nonzero(np.nan_to_num(own), axis=1)
            needed = np.where(sums[:, 1].max(axis=1, initial=0) > 1, filled / 2, filled)
            adds_up |= agrees.sum(axis=1) >= np.maximum(needed, 1)
        found = np.zeros(len(block), dtype=bool)
        # Among many rows of a firm called Total, a few will add up by chance.
        found[at] = adds_up & (2 * adds_up.sum() >= len(at))
        return found

    def catch_up(self, block: Block) -> None:
        """Add the rows that come before `block`."""
        while self.reached < block.rows[0] - 1:
            earlier = self.pending or next(self.again, None)
            if earlier is None:
                return
            is_before = earlier.rows < block.rows[0]
            self.pending = None if is_before.all() else earlier
            new = earlier.where(is_before & (earlier.rows > self.reached))
            if len(new):
                self.running = self.running + _steps(self.values(new)).sum(axis=0)
                self.reached = int(new.rows[-1])
            if self.pending:
                return

    def sums_before(self, block: Block, above: Bools) -> Floats:
        """Sums and counts of the earlier blocks and of the rows marked `above` in this one."""
        self.catch_up(block)
        sums: Floats = self.running + _steps(self.values(block)[above]).sum(axis=0)
        return sums


def matches(own: Floats, expected: Floats) -> Bools:
    """Which numbers are the expected ones, as far as their last digit goes."""
    places: Ints = sum((np.round(own, digits) != own for digits in range(8)), np.zeros(1, int))
    is_near: Bools = np.abs(own - expected) <= 0.5 * 10.0**-places + 1e-3 * np.abs(own)
    return is_near & (own != 0)


def _steps(values: Floats) -> Floats:
    return np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)
