"""Footnotes: the last rows of a table that start with words and hold no data."""

import re

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.tables.grid import CellBlock, Layout, Row
from fitline.tables.layout.labels import label_of
from fitline.tables.spelling import SPACES, YEAR, Look, look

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


def footnotes(block: CellBlock, layout: Layout) -> Ints:
    """The numbers of the footnotes in a table's last block. Summaries may stand among them."""
    start, least = len(block), max(0, len(block) - FOOTER_ROWS)
    while start > least and (
        _is_labelled(row := block.row(start - 1), layout) or _is_suspect(row, layout)
    ):
        start -= 1
    above = block.part(0, start)
    usual_step = np.median(np.diff(above.rows[-50:])) if start > 1 else 1
    found, is_apart = [], False
    for index in range(start, len(block)):
        row = block.row(index)
        is_apart |= bool(index and row.number - block.rows[index - 1] > usual_step)
        if _is_labelled(row, layout):
            is_apart = True
        elif is_apart := _is_note(row, layout, above, is_apart):
            found.append(row.number)
    return np.array(found, dtype=int)


def _is_labelled(row: Row, layout: Layout) -> bool:
    """Whether the row is for arithmetic to judge, unlike "Note: totals are rounded"."""
    text = row.first()[1]
    label = label_of(text)
    has_data = label and (label.is_whole or (layout.values_in(row) and not _SURE_NOTE.match(text)))
    return bool(has_data and layout.numeric)


def _is_suspect(row: Row, layout: Layout) -> bool:
    """Whether the row starts with words and lacks data."""
    position, text = row.first()
    if look(text) is not Look.TEXT:
        return False
    values = layout.values_in(row)
    if not values:
        return bool(layout.numeric) or sum(map(bool, row.cells)) == 1
    # Prose may hold commas, and so spill numbers into the next columns.
    if position in layout.numeric:
        return bool(_NOTE.match(text)) or len(text.split()) > 2
    if values < len(layout.numeric) and re.fullmatch(_KEYWORD, text):
        return True
    usual = [_is_remark(other.cell(position)) for other in layout.sample]
    return _is_remark(text) and sum(usual) <= max(2, len(usual) / 20)


def _is_note(row: Row, layout: Layout, above: CellBlock, is_apart: bool) -> bool:
    position, text = row.first()
    if position not in layout.names:
        return True
    if not layout.numeric and len(layout.names) == 1:
        return is_apart and bool(_NOTE.match(text))
    # Three words, or six Chinese characters.
    is_prose = len(text.split()) > 2 or len(text.encode()) - len(text) > 10
    if position in layout.numeric:
        if not is_apart and _has_one_typo(row, layout):
            return False
        # "5O" is a typo wherever it stands, and so is any one word directly under numbers.
        is_worded = not text[0].isdigit() and (is_apart or " " in text)
        return is_prose or is_worded or bool(_NOTE.match(text))
    others = above.column(position).cast(pl.String).str.strip_chars(SPACES)
    if (others == text).any():
        return False
    if layout.values_in(row):
        return is_apart or bool(_SURE_NOTE.match(text) or re.fullmatch(_KEYWORD, text))
    # A name with no numbers beside it is a row of missing values, unless it stands out.
    is_long = is_prose and not (others.str.len_chars() >= len(text)).any()
    return is_apart or is_long or bool(_NOTE.match(text))


def _has_one_typo(row: Row, layout: Layout) -> bool:
    """Whether the row is whole but for a marked number, unlike "Updated May 5, 2024"."""
    position, text = row.first()
    is_whole = layout.values_in(row) == len(layout.numeric) - 1 > 0
    is_marked = re.search(r"\d", text) and len(text.split()) < 4 and not _SURE_NOTE.match(text)
    return bool(is_whole and is_marked) and not re.fullmatch(YEAR, row.cell(position + 1))


def _is_remark(text: str) -> bool:
    return bool(_SURE_NOTE.match(text)) or len(text.split()) > 3
