"""Tables under one another. A title and a header start a table; a bare header starts a page."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from fitline.arrays import Bools, Ints
from fitline.tables.grid import CellBlock, Layout, Row
from fitline.tables.layout.labels import label_of
from fitline.tables.names import name_key
from fitline.tables.spelling import MISSING_VALUES, SPACES, YEAR, Look, look

REACH = 12  # the most rows of titles above a header that are looked at
_UNDER = 4  # a header's first data is within so many rows
_MOST_HEADERS = 100  # more rows of words than this in a block are data, such as "absent"
_NUMBER = re.compile("^[^a-zA-Z]*[0-9]")  # roughly, and quickly
_YEAR = rf"{YEAR}(?:\.0)?"  # as text, or as a column of plain numbers spells it
_PAGE = re.compile(
    r"(?i)\bpage \d+(?: ?(?:of|/) ?\d+)?|[第共] ?\d+ ?[页頁]|\bcont(?:inued|'?d)\b|[续續]表"
)


class Break(NamedTuple):
    """A header among the rows."""

    header: Row
    rows: list[int]  # its own number, after those of its titles
    is_page: bool  # the same table goes on
    is_sure: bool


def choose_table(rows: list[Row], header: int | None, wanted: Sequence[str]) -> list[Row]:
    """The rows of the table with the given header, or with the wanted names, or else the first."""
    parts = split_tables(rows)
    if header or len(parts) == 1:
        return next((part for part in parts if part[-1].number >= (header or 0)), parts[-1])
    keys = set(map(name_key, wanted))

    def merit(part: list[Row]) -> tuple[int, bool, int]:
        names = max(len(keys.intersection(map(name_key, row.cells))) for row in part)
        is_table = width_of(part) > 0 or (bool(names) and _is_headed(part))
        return names, is_table, 0 if is_table else part[0].number

    return max(parts, key=merit)


def split_tables(rows: list[Row]) -> list[list[Row]]:
    """The first rows, cut above each header that follows data and a title or a blank row."""
    starts = [0]
    for at in range(1, len(rows)):
        stands_out = rows[at].number > rows[at - 1].number + 1 or not rows[at - 1].has_value()
        if stands_out and _names_over_values(rows[at], rows[at + 1 : at + 1 + _UNDER]):
            start = at
            while start > starts[-1] and not rows[start - 1].has_value():
                start -= 1
            starts += [start] * (start > starts[-1] + 1)
    return [rows[start:end] for start, end in pairwise([*starts, len(rows)])]


def width_of(rows: list[Row]) -> int:
    """How many cells the data has; 0 for prose, and for a list of lines such as "Rows,12"."""
    data = [row for row in rows if row.has_value()]
    shapes = Counter((row.filled(), row.looks().count(Look.VALUE)) for row in data)
    (width, values), count = shapes.most_common(1)[0] if shapes else ((0, 0), 0)
    is_headed = _is_headed(rows)
    if count < (2 if is_headed and len(data) == 2 else 3) or 3 * count < len(data):
        return 0
    return width if 2 * values > width or (is_headed and count > (2 if width > 2 else 5)) else 0


def _is_headed(rows: list[Row]) -> bool:
    return any(
        _is_words(upper) and lower.has_value() and abs(upper.filled() - lower.filled()) <= 1
        for upper, lower in pairwise(rows)
    )


def find_breaks(block: CellBlock, layout: Layout) -> tuple[Ints, Break | None]:
    """The numbers of the rows that only start a new page, up to the start of another table."""
    if not layout.numeric:
        return block.rows[_repeats(block, layout) & (len(layout.names) > 1)], None
    header, pages = layout.header, list[int]()
    units = [_words(row) for row in layout.heading if header and row.number > header.number]
    may_be_header = _worded(block, layout)
    names = [header.cell(position) for position in sorted(layout.numeric)] if header else []
    is_worded = any(look(name) is Look.TEXT for name in names[:REACH]) and not any(
        map(_NUMBER.match, names)
    )
    if not is_worded or may_be_header.sum() > _MOST_HEADERS:
        may_be_header[np.flatnonzero(may_be_header)[_MOST_HEADERS:]] = False
        may_be_header |= _repeats(block, layout)
    may_be_header |= _dated(block, layout)
    for index in np.flatnonzero(may_be_header).tolist():
        row = block.row(index)
        above: list[Row] = []
        while len(above) < min(index, REACH) and not (above and is_data(above[0], layout)):
            above.insert(0, block.row(index - 1 - len(above)))
        under: list[Row] = []
        while len(under) < min(len(block) - 1 - index, _UNDER) and not any(
            map(Row.has_value, under)
        ):
            under.append(block.row(index + 1 + len(under)))
        # A row of group names, or of units, is judged with the header that it belongs to.
        is_upper = any(_is_header(other, layout) for other in under)
        if row.number in pages[-_UNDER:] or (is_upper and not _is_header(row, layout)):
            continue
        found = _judge(above, row, under, layout)
        earlier = (other for other in layout.sample if other.number < row.number)
        if found and not found.is_page and any(is_data(other, layout) for other in earlier):
            return np.unique(pages), found
        if found and found.is_page:
            pages += found.rows + [other.number for other in under if _words(other) in units]
    return np.unique(pages), None


def is_data(row: Row, layout: Layout) -> bool:
    """Whether the row has numbers, and no words, where the table has numbers."""
    looks = [look(row.cell(position)) for position in sorted(layout.numeric)[:REACH]]
    return Look.VALUE in looks and Look.TEXT not in looks and row.filled() > (len(layout.names) > 1)


def _judge(above: list[Row], row: Row, under: list[Row], layout: Layout) -> Break | None:
    is_same = _is_header(row, layout)
    names = _names_over_values(row, under)
    if not (is_same or names):
        return None
    run = [row]
    while len(run) <= len(above) and _may_be_title(above[-len(run)], layout):
        run.insert(0, above[-len(run)])
    edges = [*above, row][-len(run) - 1 :]
    gaps = [lower.number for upper, lower in pairwise(edges) if lower.number > upper.number + 1]
    known = {_words(other) for other in layout.heading} | {""}
    # A row with numbers is data with a typo, unless it follows a blank row or is like a title.
    like = {
        other.filled() for other in layout.heading if other.has_value() and other != layout.header
    }
    while (
        len(run) > 1
        and run[0].has_value()
        and not (run[0].number in gaps or run[0].filled() in like)
    ):
        del run[0]
    titles = [other for other in run[:-1] if not other.is_rule() and _words(other) not in known]
    comments = [title for title in titles if title.is_comment()]
    titles = [title for title in titles if title not in comments]
    if is_same and not (comments and gaps) and all(_PAGE.search(" ".join(t.cells)) for t in titles):
        return Break(row, [other.number for other in run], is_page=True, is_sure=True)
    # A title in a column of names could also be a row whose numbers are missing.
    is_titled = bool(titles) and bool(
        gaps or (is_same and layout.is_titled) or titles[-1].first()[0] in layout.numeric
    )
    if not (is_same or is_titled or (gaps and names > 1)):
        return None
    start = max((gap for gap in gaps if titles and gap <= titles[-1].number), default=0)
    numbers = [other.number for other in run if other.number >= start]
    return Break(row, numbers, is_page=False, is_sure=is_titled)


def _is_header(row: Row, layout: Layout) -> bool:
    header = layout.header
    return header is not None and all(row.cell(p) == header.cell(p) for p in layout.names)


def _repeats(block: CellBlock, layout: Layout) -> Bools:
    if not layout.header:
        return np.zeros(len(block), dtype=bool)
    # A numeric column rules out most rows at once.
    order = sorted(layout.names, key=lambda position: position not in layout.numeric)
    return block.matching({position: layout.header.cell(position) for position in order})


def _worded(block: CellBlock, layout: Layout) -> Bools:
    """The rows that have words, and no number, where the table has numbers."""
    found = np.zeros(len(block), dtype=bool)
    columns = [block.column(position) for position in sorted(layout.numeric)[:REACH]]
    texts = [column for column in columns if column.dtype == pl.String]
    floats = [column for column in columns if column.dtype != pl.String]
    if not texts or not all(column.has_nulls() for column in floats):
        return found
    at = None
    for column in floats + texts:
        cells = column if at is None else column.gather(at)
        is_text = column.dtype == pl.String
        is_number = cells.str.contains(_NUMBER.pattern) if is_text else cells.is_not_null()
        lacks = ~is_number.fill_null(False)
        at = lacks.arg_true() if at is None else at.filter(lacks)
        if at.is_empty():
            return found
    assert at is not None
    for column in texts:
        cells = column.gather(at).str.strip_chars(SPACES).str.to_lowercase()
        found[at.filter(~cells.is_in(list(MISSING_VALUES))).to_numpy()] = True
    return found


def _dated(block: CellBlock, layout: Layout) -> Bools:
    """The rows soon after a blank row that end in a year."""
    found = np.zeros(len(block), dtype=bool)
    if block and block.rows[-1] - block.rows[0] >= len(block):
        after = (
            np.flatnonzero(np.diff(block.rows) > 1)[:_MOST_HEADERS, None] + 1 + np.arange(_UNDER)
        )
        at = after[after < len(block)]
        cells = block.column(max(layout.numeric)).gather(at).cast(pl.String)
        found[at] = cells.str.contains(rf"^\s*{_YEAR}\s*$").fill_null(False).to_numpy()
    return found


def _may_be_title(row: Row, layout: Layout) -> bool:
    is_summary = label_of(row.first()[1]) is not None and layout.values_in(row) > 0
    looks = row.looks()
    has_words = (row.filled() == 1 or Look.TEXT in looks) and Look.MISSING not in looks
    return has_words and not (is_summary or is_data(row, layout))


def _names_over_values(row: Row, under: list[Row]) -> int:
    """In a row of distinct words, or of years, how many stand above the next values."""
    years = _years(row)
    data = next(filter(Row.has_value, under), None) if years or _is_words(row) else None
    if data is None or row.is_remark():
        return 0
    if years:
        return 0 if any(re.fullmatch(_YEAR, data.cell(p)) for p in years) else len(years)
    names = [cell for p, cell in enumerate(row.cells) if look(data.cell(p)) is Look.VALUE]
    words = {name for name in names if look(name) is Look.TEXT}
    # One word throughout is a row of data: "Ann,absent,absent".
    is_header = len(words) > 1 or (
        len(list(filter(None, names))) == 1 and row.filled() >= data.filled() - 1
    )
    return len(words) if is_header else 0


def _years(row: Row) -> list[int]:
    """The positions of the row's values, if they are years in equal steps."""
    at = [p for p, cell in enumerate(row.cells) if re.fullmatch(_YEAR, cell)]
    steps = {float(row.cell(right)) - float(row.cell(left)) for left, right in pairwise(at)}
    is_all = len(steps - {0}) == 1 and row.looks().count(Look.VALUE) == len(at)
    return at if is_all else []


def _is_words(row: Row) -> bool:
    return row.filled() > 1 and not row.has_value()


def _words(row: Row) -> str:
    """The row's letters and digits, without a page number or "continued"."""
    return "".join(re.findall(r"\w+", _PAGE.sub("", " ".join(row.cells))))
