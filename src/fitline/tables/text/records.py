"""Splitting lines into cells one by one, for the top of a file and for irregular stretches."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from fitline.errors import FitlineError
from fitline.tables.spelling import Look, look

LONGEST_CELL = 1 << 20


class SplitLine(NamedTuple):
    line: int  # from 0, within the text that was split
    cells: list[str]
    open_quote: bool = False

    def fault(self, row: int) -> FitlineError:
        return FitlineError("tables.open_quote", row=row)


def split_lines(piece: bytes) -> list[str]:
    text = piece.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    return text.removesuffix("\n").split("\n")


def records(lines: list[str], separator: str) -> Iterator[SplitLine]:
    """The CSV records in `lines`. A quote that never closes spoils only its own line."""
    csv.field_size_limit(max(csv.field_size_limit(), 64 * LONGEST_CELL))
    opened = _open_quote(separator)
    start = 0
    while start < len(lines):
        line, end = lines[start], start + 1
        if '"' not in line:
            yield SplitLine(start, line.split(separator))
        elif not opened.fullmatch(line):
            yield SplitLine(start, _cells(line, separator))
        elif end := _record_end(lines, start, separator):
            yield SplitLine(start, _cells("\n".join(lines[start:end]), separator))
        else:
            yield SplitLine(start, line.split(separator), open_quote=True)
        start = end or start + 1


def ends_in_quotes(piece: bytes, separator: str) -> bool:
    """Whether the piece stops inside a quoted cell that began near its end."""
    opened = re.compile(rb'(?:^|%b) *"(?:[^"]++|"")*+("?)' % re.escape(separator.encode()), re.M)
    last = None
    for last in opened.finditer(piece):  # noqa: B007
        pass
    return last is not None and not last[1] and len(piece) - last.start() < LONGEST_CELL


def holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a cell of several lines is really rows, caught between two stray quotes."""
    for line in cell.split("\n")[1:]:
        cells = line.split(separator)
        values = sum(look(cell.strip()) is Look.VALUE for cell in cells)
        if len(cells) == width > 1 and 2 * values >= width:
            return True
    return False


def _open_quote(separator: str) -> re.Pattern[str]:
    """Matches a line that ends inside a quoted cell."""
    mark = re.escape(separator)
    inside = '(?:[^"]++|"")*+'
    return re.compile(f'(?:(?: *+"{inside}"|(?! *"))[^{mark}]*+{mark})*+ *"{inside}')


def _record_end(lines: list[str], start: int, separator: str) -> int:
    """The line after the record that opens a quote at `start`, or 0 if it never closes cleanly."""
    opened = _open_quote(separator)
    closed = re.compile(f'(?:[^"]++|"")*+(?:" *(?:{re.escape(separator)}|$)|$)')
    for end in range(start + 1, len(lines)):
        if '"' not in lines[end]:
            continue
        if not closed.match(lines[end]):
            return 0
        if not opened.fullmatch('"' + lines[end]):
            return end + 1
    return 0


def _cells(record: str, separator: str) -> list[str]:
    return next(csv.reader([record], delimiter=separator, skipinitialspace=True))
