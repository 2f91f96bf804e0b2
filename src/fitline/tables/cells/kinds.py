"""Deciding whether a column's text is numbers, dates, truth values or labels.

It is plain Python until a cell resembles a date, so that labels never start polars' threads.
"""

import re
from collections.abc import Collection, Mapping

from fitline.tables.cells.numbers import is_number
from fitline.tables.cells.style import CellKind
from fitline.tables.spelling import MONTH, SPACES, is_missing_value, narrow_cell

# Every date has a year of four digits beside another number, three numbers, or a month's name.
_DATE_LIKE = re.compile(
    rf"[0-9]{{4}}\D{{1,3}}[0-9]{{1,2}}(?:$|\D)|[0-9]\D{{1,3}}[0-9]{{4}}|"
    rf"[0-9]\D{{1,3}}[0-9]{{1,2}}\D{{1,3}}[0-9]|{MONTH}\W*[0-9]"
)
_QUARTER = re.compile(r"[0-9]{4}\W?[qhw][0-9]{1,2}|[qhw][0-9]{1,2}\W?[0-9]{4}")


def kind_of(counts: Mapping[str, int], listed: Collection[str] = ()) -> CellKind | None:
    """What most of the cells, or most of their spellings, are. None if all of them are missing."""
    cells = {
        cell: count
        for cell, count in counts.items()
        if not is_missing_value(cell) and cell.strip(SPACES) not in listed
    }
    if not cells:
        # Nothing but "None" and "-" is a column of labels; nothing but "NA" says nothing.
        is_worded = any(re.search(r"(?i)none|nil|[无無]", cell) for cell in counts)
        is_rating = sum(cell.startswith("*") for cell in counts) > 1
        return CellKind.LABEL if is_worded or is_rating else None
    plain = {cell: narrow_cell(cell).strip(SPACES).lower() for cell in cells}
    if set(plain.values()) <= {"true", "false"}:
        return CellKind.TRUTH

    def are_most(some: list[str]) -> bool:
        # Many numbers beside one repeated word such as "unknown" are still numbers.
        are_most_cells = 2 * sum(cells[cell] for cell in some) >= sum(cells.values())
        return are_most_cells or 2 * len(some) > len(cells)

    if are_most(list(filter(is_number, cells))):
        return CellKind.NUMBER
    dated = [c for c in cells if _DATE_LIKE.search(plain[c]) and not _QUARTER.fullmatch(plain[c])]
    if are_most(dated):
        import polars as pl

        from fitline.tables.cells.dates import are_dates

        text = pl.Series(dated)
        if are_most(text.filter(are_dates(text)).to_list()):
            return CellKind.DATE
    return CellKind.LABEL
