"""Choosing a text file's separator."""

import re
from collections import Counter

import polars as pl

from fitline.tables.cells.dates import are_dates
from fitline.tables.cells.numbers import are_numbers
from fitline.tables.spelling import Look, look

ONE_COLUMN = "\x1f"  # a separator that splits nothing
_MARKS = ",;\t|，"
_WEIGHTS = {"\t": 1.5, "|": 1.01, ";": 1.005}
_NUMBER = r"[-+]?[.]?\d[\d.]*(?:[eE][-+]?\d+)?"
_SPACED_NUMBERS = re.compile(
    rf"(?:^|  ){_NUMBER}  +{_NUMBER}(?: |$)|^ *{_NUMBER}(?: +{_NUMBER})+ *$"
)
_THOUSANDS = r"[-+]?\d{1,3}(?: \d{3})+(?:\.\d+)?"


def find_separator(lines: list[str]) -> str:
    """Of the marks that are not part of the numbers or the words, the one that cuts most evenly."""
    lines = [line.strip(" ") for line in lines if line.strip()]
    masked = [re.sub('"[^"]*"', lambda cell: _masked(cell[0]), line) for line in lines]
    marks = _candidates(masked)
    if not marks or _is_one_column(lines, marks):
        return ONE_COLUMN

    def merit(mark: str) -> float:
        counts = Counter(len(line.split(None if mark == " " else mark)) for line in masked)
        # Lines cut alike count for more the more cells they have. Tabs are seldom part of a cell.
        evenness = max(times * (1 - 1 / cells) for cells, times in counts.items() if cells)
        return evenness * _WEIGHTS.get(mark, 1)

    return max(marks, key=merit) if len(marks) > 1 else marks[0]


def _masked(quoted: str) -> str:
    return "0" if look(quoted[1:-1]) is Look.VALUE else "a"


def _candidates(lines: list[str]) -> list[str]:
    # Lines with no digit are mostly titles and notes, which may hold any mark.
    data = [line for line in lines if re.search(r"\d", line)]
    data = data if 3 * len(data) > len(lines) else lines
    marks = [mark for mark in _MARKS + " " if 3 * sum(mark in line for line in data) > len(data)]
    if "\t" in marks and " " in marks and _spaces_part_numbers(lines, data):
        marks = [mark for mark in marks if mark != "\t"]
        if marks == [" "]:
            return marks
    if len(marks) == 1 and marks != [" "]:
        return marks
    values = {mark: _share_of_values(data[-40:], mark) for mark in marks}
    others = [mark for mark in marks if mark not in ", "]
    # Spaces are everywhere, so they part the columns only where nothing else could.
    bare_commas = sum(bool(re.search(r"\D,|,\D", line)) for line in data) > len(data) / 2
    if not (others or bare_commas) and sum("  " in line for line in data) > len(data) / 2:
        return [" "]
    if " " in marks and (others or bare_commas or values[" "] < values.get(",", 0.01)):
        marks.remove(" ")
    rivals = [mark for mark in marks if values[mark] > values.get(",", 1)]
    if rivals:
        # These are decimal commas, unless a header has commas alone, over lists such as 3;4;5.
        commas = data[len(data) // 2].count(",")
        headers = (line for line in lines[:20] if rivals[0] not in line and ", " not in line)
        is_list = commas and any(line.count(",") == commas for line in headers if line[0].isalpha())
        return [","] if is_list else [mark for mark in marks if mark != ","]
    return marks


def _spaces_part_numbers(lines: list[str], data: list[str]) -> bool:
    """Whether numbers stand side by side between the tabs of most lines."""
    tabs = data[-1].count("\t")
    # Where the header names just one cell, 555 1234 is one.
    is_headed = any(line.count("\t") == tabs for line in lines[:20] if line not in data)
    whole = re.compile(r"[-+]?\d+(?: \d{2,})+(?:\.\d+)?" if is_headed else _THOUSANDS)
    spaced = sum(
        any(
            _SPACED_NUMBERS.search(cell) and not whole.fullmatch(cell.strip())
            for cell in line.split("\t")
        )
        for line in data[-40:]
    )
    return 2 * spaced > len(data[-40:])


def _share_of_values(lines: list[str], mark: str) -> float:
    cells = [cell.strip() for line in lines for cell in line.split(mark)[:50] if cell.strip()]
    values = sum(look(cell) is Look.VALUE and not re.search(r"\d +\d", cell) for cell in cells)
    return values / max(1, len(cells))


def _is_one_column(lines: list[str], marks: list[str]) -> bool:
    """Whether a name stands above whole lines such as 1,5 or Room 12 or 2024-01-05 10:00."""
    name, *rest = lines
    if marks[0] in name or not rest or look(name) is not Look.TEXT:
        return False
    if any(look(line) is Look.TEXT for line in rest):
        is_spaced = marks == [" "] and rest[0][-1].isdigit() and "  " not in rest[0]
        return is_spaced and all(re.fullmatch(r"\D+( \d+)?", line) for line in rest)
    cells = pl.Series([line for line in rest if look(line) is Look.VALUE], dtype=pl.String)
    return (are_numbers(cells) | are_dates(cells)).all()
