"""The end of a table: which of its last rows are footnotes or summaries, and which are data."""

import re
import warnings

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints
from fitline.errors import FitlineError
from fitline.lazy import cached_property
from fitline.tables.grid import Block, Layout, Row
from fitline.tables.spelling import SPACES, YEAR, Look, look
from fitline.tables.totals import FURTHER, MEAN, PHRASE, SUMMARIES, SURE, TOTAL, Totals, label_in

FOOTER_ROWS = 200  # the most rows of notes that may follow a table
_KEYWORD = (
    r"(?i:notes?|sources?|data source|exported|generated|printed|copyright|"
    r"[备備附]?[注註]|说明|說明|(?:数据|资料|資料)?[来來]源|制表|填表)"
)
# A row that starts like this is a note even with numbers in it: "Source: WHO, 2024".
_SURE_NOTE = re.compile(rf"{_KEYWORD}[^:：]{{0,4}}[:：]|[*†‡※©] ?\w+ ")
_NOTE = re.compile(
    rf"{_KEYWORD}\b|[*†‡※©#].{{2}}|[^\d:：]{{1,30}}[:：]|[\[(（]?\d+[\])）.、]\s*[^\W\d]{{2}}|"
    r"\(?\d+ (?:rows?|records?)\b|共 ?\d+ ?[条行人]"
)
_EVERYDAY = ("max", "min", "n", "all", "count")  # as often names or answers as statistics


class Footer:
    """The last rows of the last block that may be no data, and the rows `above` them."""

    def __init__(self, block: Block, layout: Layout, totals: Totals, earlier: int) -> None:
        self.block, self.layout, self.totals = block, layout, totals
        start = len(block)
        while start > max(0, len(block) - FOOTER_ROWS) and self._is_suspect(block.row(start - 1)):
            start -= 1
        self.start = start
        self.above = block.where(np.arange(len(block)) < start)
        self.count = earlier + start  # of the data rows so far

    def judge(self, subtotals: Ints) -> tuple[dict[str, Ints], dict[int, FitlineError]]:
        """The rows to leave out by reason, and an error for a row that could be either."""
        self.start -= len(subtotals)
        self.count -= len(subtotals)
        rows = self.block.rows[len(subtotals) :]  # so that the footer's gaps are as written
        self.above, self.block = self.above.without([subtotals]), self.block.without([subtotals])
        left: dict[str, list[int]] = {"totals": [], "sums": [], "footnotes": [], "in": []}
        faults = {}
        usual_step = np.diff(self.above.rows[-50:])
        step = np.median(usual_step) if len(usual_step) else 1
        has_ended = False
        for index in range(self.start, len(self.block)):
            row = self.block.row(index)
            is_apart = has_ended or (index > 0 and row.number - rows[index - 1] > step)
            word = self._summary_word(row)
            if word and self._is_summary(row, is_apart, has_ended):
                left["totals"].append(row.number)
                self.totals.words[word] = None
            elif not word and self._is_note(row, is_apart):
                left["footnotes"].append(row.number)
            else:
                if word and self._is_doubtful(row):
                    values = {"row": row.number, "word": word, "count": self.count}
                    faults[row.number] = FitlineError("tables.open_total", **values)
                elif word and label_in(self._labels(row), TOTAL):
                    left["in"].append(row.number)
                self.count += 1
                continue
            has_ended = True
        if not (self.totals.words or self.totals.keeps_all) and self._ends_in_bare_summary():
            left["sums"].append(int(self.above.rows[-1]))
        return {why: np.array(found, dtype=int) for why, found in left.items()}, faults

    def _labels(self, row: Row) -> list[str]:
        """The cells that may name the row. A summary's name may also stand left of the table."""
        first = {_first_cell(row)[0]} - self.totals.constant
        return [row.cell(position) for position in (*first, *self.totals.positions)]

    def _summary_word(self, row: Row) -> str | None:
        if self.totals.keeps_all or not self.layout.numeric:
            return None
        return label_in(self._labels(row), *SUMMARIES)

    def _values_in(self, row: Row) -> int:
        return sum(look(row.cell(position)) is Look.VALUE for position in self.layout.numeric)

    def _is_suspect(self, row: Row) -> bool:
        """Whether the row is named like a summary, or starts with words and lacks data."""
        if self._summary_word(row):
            return True
        position, text = _first_cell(row)
        if look(text) is not Look.TEXT:
            return False
        if not self._values_in(row):
            return bool(self.layout.numeric) or sum(map(bool, row.cells)) == 1
        # Prose may hold commas, and so spill numbers into the next columns.
        if position in self.layout.numeric:
            return bool(_NOTE.match(text)) or len(text.split()) > 2
        is_partial = self._values_in(row) < len(self.layout.numeric)
        if is_partial and re.fullmatch(_KEYWORD, text):
            return True
        usual = [_is_remark(other.cell(position)) for other in self.layout.sample]
        return _is_remark(text) and sum(usual) <= max(2, len(usual) / 20)

    def _is_note(self, row: Row, is_apart: bool) -> bool:
        position, text = _first_cell(row)
        if position not in self.layout.names:
            return True
        if not self.layout.numeric and len(self.layout.names) == 1:
            return is_apart and bool(_NOTE.match(text))
        # Three words, or six Chinese characters.
        is_prose = len(text.split()) > 2 or len(text.encode()) - len(text) > 10
        if position in self.layout.numeric:
            if not is_apart and self._has_one_typo(row):
                return False
            # "5O" is a typo wherever it stands, and so is any one word directly under numbers.
            is_worded = not text[0].isdigit() and (is_apart or " " in text)
            return is_prose or is_worded or bool(_NOTE.match(text))
        if _count_label(self.above, position, text):
            return False
        if self._values_in(row):
            return is_apart or bool(_SURE_NOTE.match(text) or re.fullmatch(_KEYWORD, text))
        # A label with no numbers beside it is a row of missing values, unless it stands out.
        longest = self.above.column(position).cast(pl.String).str.len_chars().max()
        is_long = is_prose and len(text) > (longest if isinstance(longest, int) else 0)
        return is_apart or is_long or bool(_NOTE.match(text))

    def _has_one_typo(self, row: Row) -> bool:
        """Whether the row is whole but for a marked number, unlike "Updated May 5, 2024"."""
        position, text = _first_cell(row)
        is_whole = self._values_in(row) == len(self.layout.numeric) - 1 > 0
        is_marked = re.search(r"\d", text) and len(text.split()) < 4 and not _SURE_NOTE.match(text)
        return bool(is_whole and is_marked) and not re.fullmatch(YEAR, row.cell(position + 1))

    def _is_namesake(self, row: Row) -> bool:
        """Whether other rows have this label too, as they have the rating "Average"."""
        labels = {position: row.cell(position) for position in self.totals.positions}
        return any(
            label_in([label], *SUMMARIES) and _count_label(self.block, position, label) > 1
            for position, label in labels.items()
        )

    def _is_summary(self, row: Row, is_apart: bool, has_ended: bool) -> bool:
        labels = self._labels(row)
        position, first = _first_cell(row)
        has_no_place = position in self.layout.numeric or position not in self.layout.names
        if label_in(labels, SURE) or (has_no_place and label_in([first], *SUMMARIES)):
            return True
        if self._is_namesake(row):
            # A table that lists the firm Total may still end in a total.
            has_terms = len(self.above) > 3 and bool(label_in(labels, TOTAL))
            own, sums = self._values_of(row), np.nansum(self._numbers, axis=0)
            return has_terms and 2 * int(_matches(own, sums).sum()) > len(own)
        stands_out = is_apart or not self._values_in(row)
        is_named = label_in(labels, TOTAL, MEAN, PHRASE)
        return has_ended or bool(stands_out and is_named) or self._adds_up(row, is_apart)

    def _is_doubtful(self, row: Row) -> bool:
        is_named = label_in(self._labels(row), TOTAL, MEAN)
        return bool(is_named) and self.count > 1 and not self._is_namesake(row)

    @cached_property
    def _numbers(self) -> Floats:
        return self.totals.values(self.above)

    def _values_of(self, row: Row) -> Floats:
        return self.totals.values(self.block.where(self.block.rows == row.number)).ravel()

    def _adds_up(self, row: Row, is_apart: bool) -> bool:
        if len(self.above) < 2 or label_in([self._summary_word(row) or ""], FURTHER):
            return False
        own, others = self._values_of(row), self._numbers
        sums, counts = self.totals.sums_to(int(self.above.rows[-1]))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # from columns with no numbers
            statistics = [sums, sums / counts, counts, np.nanstd(others, axis=0, ddof=1)]
            statistics += [of(others, axis=0) for of in (np.nanmin, np.nanmax, np.nanmedian)]
            towers = np.abs(own) > 1.5 * np.nanmax(np.abs(others), axis=0)
        if label_in(self._labels(row), TOTAL, PHRASE):
            # A total that was typed, or not kept up to date, is still near the sum.
            is_near = towers & (np.abs(own - sums) < 0.3 * np.abs(sums))
            group = sums - self.totals.at_last_total[0]
            if (is_near | _matches(own, sums) | _matches(own, group)).any():
                return True
            statistics = statistics[: 2 if label_in(self._labels(row), TOTAL) else 1]
        elif (self._summary_word(row) or "").lower() in _EVERYDAY and not is_apart:
            others_follow = self._summary_word(self.block.row(len(self.block) - 1))
            if others_follow in (None, self._summary_word(row)):
                statistics = statistics[:1]
        filled = max(1, np.count_nonzero(np.nan_to_num(own)))
        return any(2 * _matches(own, expected).sum() > filled for expected in statistics)

    def _ends_in_bare_summary(self) -> bool:
        """Whether the last data row has no such label, but is the sum or the mean of the rest."""
        above = self.above
        if len(above) < 4:
            return False
        # A sum towers over its terms, and a mean lacks a first cell. Other tables are not added up.
        *before, own = self.totals.values(above.where(above.rows >= above.rows[-4]))
        filled = np.count_nonzero(~np.isnan(own))
        towers = 2 * np.sum(np.abs(own) > 1.5 * np.fmax.reduce(np.abs(before))) >= max(1, filled)
        previous, last, first = (
            *map(above.row, (len(above) - 2, len(above) - 1)),
            min(self.layout.names),
        )
        if not towers and (last.cell(first) or not previous.cell(first)):
            return False
        others = self._numbers[:-1]
        sums, counts = self.totals.sums_to(last.number) - [np.nan_to_num(own), ~np.isnan(own)]
        if not towers:
            # A whole number may be the mean by chance, and so may one column.
            agrees = np.isclose(own * counts, sums, rtol=1e-6, atol=0) & ~(others == own).any(
                axis=0
            )
            return bool(agrees.sum() >= max(2, filled) and (own[agrees] % 1).any())
        terms = np.count_nonzero(np.nan_to_num(others), axis=0)
        agrees = np.isclose(own, sums, rtol=1e-6, atol=0) & (terms > 2)
        has_gap = not all(map(last.cell, self.layout.names))
        return bool(agrees.sum() >= (max(1, filled / 2) if has_gap else max(2, filled)))


def _count_label(block: Block, position: int, label: str) -> int:
    column = block.column(position)
    return int((column.str.strip_chars(SPACES) == label).sum()) if column.dtype == pl.String else 0


def _is_remark(text: str) -> bool:
    return bool(_SURE_NOTE.match(text)) or len(text.split()) > 3


def _first_cell(row: Row) -> tuple[int, str]:
    return next(((position, cell) for position, cell in enumerate(row.cells) if cell), (0, ""))


def _matches(own: Floats, expected: Floats) -> Bools:
    """Which numbers are the expected ones, as far as their last digit goes."""
    places = np.sum([np.round(own, digits) != own for digits in range(8)], axis=0)
    is_near: Bools = np.abs(own - expected) <= 0.5 * 10.0**-places + 1e-3 * np.abs(own)
    is_near &= own != 0
    return is_near
