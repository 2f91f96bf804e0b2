"""Telling rows that sum up other rows from rows that only bear such a name."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints
from fitline.tables.grid import Block, Layout, RowList
from fitline.tables.numbers import Habits, rough_values

_START, _END = r"(?i)^[\s*]*", r"\s*(?:[(（].*[)）])?\s*[:：.]?[\s*]*$"
# No person, firm or category has one of these names.
SURE = (
    rf"{_START}(sub-? ?totals?|grand ?totals?|totals|zwischensumme|gesamtsumme|"
    rf"[合总總小共累]\s*[计計]|[总總]\s*和|汇\s*总|平均[值数數分]|均值|[标標][准準][差误誤]|方差){_END}"
)
# But Total is also an oil company, Average a rating and Max a person.
TOTAL = (
    rf"{_START}(total[e]?|sum(?:me|a)?|(?:ins)?gesamt|totaal|somme|итого|总数|總數|[总總]分){_END}"
)
PHRASE = (
    r"(?i)^\s*((?:sub)?total|sum of)[\s/&:]|[\s/&]((?:sub)?total)\s*:?\s*$|"
    r"([合总總小][计計]|汇总)(?:\W*$|[/／、及与])"
)
MEAN = rf"{_START}(averages?|avg|means?|mittelwert|moyenne|平\s*均){_END}"
STATISTIC = (
    rf"{_START}(all|overall|count|n|min|max|minimum|maximum|median|sd|st\.? ?dev|std(?:\.? ?dev)?|"
    rf"standard deviation|variance|最[大小高低][值分]?|中位数|全部|全体|全国){_END}"
    r"|^(average|mean) |\s(average|mean)\W*$|(平均)[值数分]?$"
)
# These are summaries only under another one: SE is also Sweden.
FURTHER = (
    rf"{_START}(s\.?e\.?m?|(?:std\.?|standard) ?err(?:or)?|cv|rsd|var|sample variance|range|mode|"
    rf"skew(?:ness)?|kurt(?:osis)?|iqr|q[13]|众数|极差|偏度|峰度|变异系数|样本量){_END}"
)
SUMMARIES = (SURE, TOTAL, MEAN, PHRASE, STATISTIC, FURTHER)
_CALLED = "|".join(f"(?:{pattern})" for pattern in (SURE, TOTAL, PHRASE, "^全国$"))
# A quick search that every match of _CALLED also passes.
_HINTS = ["tota", "sum", "gesamt", "somme", "того", "ТОГО", "全国", *"计計总總均差误誤"]


def label_in(cells: Iterable[str], *patterns: str) -> str | None:
    """The word by which one of the cells calls its row a summary."""
    for cell in cells:
        for found in filter(None, (re.search(pattern, cell[:100]) for pattern in patterns)):
            return next(filter(None, found.groups()))
    return None


class Totals:
    """Checks labelled rows against the sums of the others.

    Most files have no such row, so nothing is added up until one appears. `again` then gives the
    blocks that went by.
    """

    def __init__(
        self, layout: Layout, habits: Habits, again: Iterator[Block], keeps_all: bool
    ) -> None:
        self.habits, self.again, self.keeps_all = habits, again, keeps_all
        self.numeric = sorted(layout.numeric)
        own = _main_columns(layout)
        labels = [position for position in own if position not in layout.numeric]
        # Where a total's label may stand: the first three columns, and the first three of text.
        positions = sorted({*own[:3], *labels[:3]})
        # A column that says "Total" in every row, as for both sexes, marks no row out.
        self.constant = {
            position
            for position in positions
            if len({row.cell(position) for row in layout.sample}) == 1 < len(layout.sample)
            and label_in([layout.sample[0].cell(position)], *SUMMARIES)
        }
        self.positions = [position for position in positions if position not in self.constant]
        self.words: dict[str, None] = {}  # the labels of the totals that were left out
        self.added = layout.start - 1  # the last row that is in the sums
        self.pending: Block | None = None
        # Sums in the first row, counts in the second.
        self.running: Floats = np.zeros((2, len(self.numeric)))
        self.at_last_total = self.running

    def among(self, block: Block) -> tuple[Ints, Ints]:
        """The rows of the block that are totals, and those that are only named like one."""
        called, is_total = self._labelled(block)
        if called.any():
            is_total[called] |= self._add_up(block, called)
            for index in np.flatnonzero(is_total)[: RowList.SHOWN]:
                self.words[label_in(block.row(index).cells, *SUMMARIES) or ""] = None
        return block.rows[is_total], block.rows[called & ~is_total]

    def values(self, block: Block) -> Floats:
        """The block's numeric columns, with NaN for whatever is not a number."""
        columns = [rough_values(block.column(p), self.habits).to_numpy() for p in self.numeric]
        values = np.array(columns, dtype=float).reshape(len(columns), len(block)).T
        return np.where(np.abs(values) < 1e150, values, np.nan)

    def sums_to(self, row: int) -> Floats:
        """Sums and counts of the rows up to `row` that are not called totals."""
        while self.added < row and (block := self.pending or next(self.again, None)) is not None:
            new = block.where((block.rows > self.added) & (block.rows <= row))
            if new:
                self.running = self.running + _steps(self.values(new)).sum(axis=0)
            self.pending = block if (block.rows > row).any() else None
            self.added = row if self.pending else int(block.rows.max(initial=self.added))
        return self.running

    def _labelled(self, block: Block) -> tuple[Bools, Bools]:
        """The rows that are called totals, and those among them that cannot be anything else."""
        called, sure = np.zeros((2, len(block)), dtype=bool)
        for position in () if self.keeps_all else self.positions:
            column = block.column(position)
            if column.dtype != pl.String:
                continue
            at = column.str.contains_any(_HINTS, ascii_case_insensitive=True).arg_true()
            if len(at):
                cells, index = column.gather(at), at.to_numpy()
                called[index] |= cells.str.contains(_CALLED).to_numpy()
                certain = _CALLED if position in self.numeric else SURE
                sure[index] |= cells.str.contains(certain).to_numpy()
        return called, sure

    def _add_up(self, block: Block, called: Bools) -> Bools:
        """Which of the `called` rows are the sum of the rows before them, or of those after."""
        values, at = self.values(block), np.flatnonzero(called)
        steps = np.cumsum(_steps(np.where(called[:, None], np.nan, values)), axis=0)
        reached = self.sums_to(int(block.rows[0]) - 1) + steps[np.append(at, len(block) - 1)]
        groups = np.diff(reached, axis=0, prepend=self.at_last_total[None])
        self.running, self.at_last_total = reached[-1], reached[-2]
        self.added = int(block.rows[-1])
        own = values[at]
        filled = np.count_nonzero(np.nan_to_num(own), axis=1)
        has_digits = (np.abs(own) >= 100) | (own != np.round(own))
        adds_up = np.zeros(len(at), dtype=bool)
        for sums in (groups[:-1], groups[1:], reached[:-1], reached[-1:]):
            agrees = np.isclose(own, sums[:, 0], rtol=1e-3, atol=0) & (own != 0)
            # Years, ranks and rates do not add up. So most columns will do, or else one that
            # agrees in too many digits for chance.
            is_exact = np.isclose(own, sums[:, 0], rtol=1e-9, atol=0) & has_digits
            is_sum = (agrees.sum(axis=1) > filled / 2) | is_exact.any(axis=1)
            has_terms = sums[:, 1].max(axis=1, initial=0) > 1
            adds_up |= is_sum & (has_terms | (agrees.sum(axis=1) == filled))
        # Among many rows of a firm called Total, a few will add up by chance.
        adds_up &= 2 * adds_up.sum() >= len(at)
        return adds_up


def _main_columns(layout: Layout) -> list[int]:
    """Positions up to a gap after the numbers. A label beyond it belongs to a table at the side."""
    positions = sorted(layout.names)
    for count, position in enumerate(positions, 1):
        if position + 1 not in layout.names and sum(p <= position for p in layout.numeric) > 1:
            return positions[:count]
    return positions


def _steps(values: Floats) -> Floats:
    return np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)
