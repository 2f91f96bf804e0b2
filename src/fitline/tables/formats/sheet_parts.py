"""What the workbook reader does not report of .xls, .xlsb and .ods sheets, such as hidden rows."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import MappingProxyType
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, iterparse

from fitline.errors import FitlineError
from fitline.messages import Message

Merge = tuple[tuple[int, int], tuple[int, int]]  # the first and last row and column, from 0

# The numbers of records, from Microsoft's [MS-XLS] and [MS-XLSB].
_XLS_END, _XLS_PASSWORD, _XLS_SHEET, _XLS_ROW = 0x0A, 0x2F, 0x85, 0x208
_XLSB_ROW, _XLSB_SHEET, _XLSB_MERGE = 0, 156, 176
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OTHER_DOCUMENTS = {"WordDocument": "Word", "PowerPoint Document": "PowerPoint"}


class Part(NamedTuple):
    """What one sheet holds besides values."""

    has_merges: bool = False  # that the workbook reader can list
    merges: Sequence[Merge] = ()  # that it cannot
    # Formulas with no result, by row and column from 0.
    unsaved: Mapping[tuple[int, int], str] = MappingProxyType({})
    hidden: Sequence[int] = ()  # rows, from 1


def xls_parts(stream: IO[bytes], name: str | Message) -> dict[str, Part]:
    """The sheets of a compound file, which is also what holds any workbook with a password."""
    import olefile

    try:
        compound = olefile.OleFileIO(stream)
        if compound.exists("EncryptedPackage"):
            raise FitlineError("tables.password", path=name)
        found = next(filter(compound.exists, ["Workbook", "Book", *_OTHER_DOCUMENTS]), "Workbook")
        if found in _OTHER_DOCUMENTS:
            raise FitlineError("formats.document", path=name, program=_OTHER_DOCUMENTS[found])
        book = compound.openstream(found).read()
    except (OSError, OverflowError) as error:
        raise FitlineError("formats.bad_workbook", path=name) from error
    starts = {}
    for kind, record in _xls_records(book, 0):
        if kind == _XLS_PASSWORD:
            raise FitlineError("tables.password", path=name)
        if kind == _XLS_SHEET:
            starts[_xls_name(record, found == "Book")] = int.from_bytes(record[:4], "little")
    return {sheet: Part(True, hidden=_xls_hidden(book, start)) for sheet, start in starts.items()}


def _xls_records(book: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    while at + 4 <= len(book):
        kind, size = struct.unpack_from("<HH", book, at)
        if kind == _XLS_END:
            return
        if kind in (_XLS_PASSWORD, _XLS_SHEET, _XLS_ROW):
            yield kind, book[at + 4 : at + 4 + size]
        at += 4 + size


def _xls_name(record: bytes, is_old: bool) -> str:
    if is_old:
        return record[7 : 7 + record[6]].decode("cp1252", "replace")
    return record[8:].decode("utf-16-le" if record[7] & 1 else "latin-1", "replace")[: record[6]]


def _xls_hidden(book: bytes, start: int) -> list[int]:
    rows = (record for kind, record in _xls_records(book, start) if kind == _XLS_ROW)
    return [int.from_bytes(row[:2], "little") + 1 for row in rows if row[12] & 0x20]


def xlsb_sheets(book: bytes) -> Iterator[tuple[str, str]]:
    """Each sheet's name, and the name of the link to its part."""
    for kind, record in _xlsb_records(book):
        if kind == _XLSB_SHEET:
            end = 12 + 2 * int.from_bytes(record[8:12], "little")
            name, link = record[end + 4 :], record[12:end]
            yield name.decode("utf-16-le", "replace"), link.decode("utf-16-le", "replace")


def xlsb_survey(sheet: bytes) -> tuple[int, Part]:
    """How many places a sheet's rows span, and what else it holds."""
    has_merges, hidden = False, []
    height = width = 0
    for kind, record in _xlsb_records(sheet):
        has_merges |= kind == _XLSB_MERGE
        if kind == _XLSB_ROW:
            row = int.from_bytes(record[:4], "little") + 1
            hidden += [row] * bool(record[11] & 0x10)
            # The record ends with the last of its spans of cells, if it has any.
            if len(record) > 17:
                height, width = row, max(width, int.from_bytes(record[-4:], "little") + 1)
    return height * width, Part(has_merges, hidden=hidden)


def _xlsb_records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """The records that are not cells. Their kinds and sizes are written seven bits to a byte."""
    at, heading = 0, _xlsb_heading()
    while found := heading.match(part, at):
        kind, size = (sum((b & 127) << 7 * i for i, b in enumerate(n)) for n in found.groups())
        at = found.end() + size
        yield kind, part[found.end() : at]


@cache
def _xlsb_heading() -> re.Pattern[bytes]:
    """Steps over short cell records, since a loop in Python would take longer than loading them."""
    sized = b"|".join(rb"\x%02x.{%d}" % (size, size) for size in range(8, 128))
    number = rb"([\x80-\xff]{0,3}[\0-\x7f])"
    return re.compile(rb"(?:[\x01-\x0b](?:" + sized + rb"))*+" + number + number, re.S)


def open_document_parts(content: IO[bytes]) -> dict[str, Part]:
    """The merged cells and hidden rows of the sheets of an .ods file."""
    parts, row = {}, 0
    merges: list[Merge] = []
    hidden: list[int] = []
    for _, element in iterparse(content):
        if element.tag == _TABLE + "table":
            parts[element.get(_TABLE + "name", "")] = Part(merges=merges, hidden=hidden)
            merges, hidden, row = [], [], 0
        elif element.tag == _TABLE + "table-row":
            repeats, column = _number(element, "rows-repeated"), 0
            is_hidden = element.get(_TABLE + "visibility", "visible") != "visible"
            if is_hidden and any(len(cell) for cell in element):
                hidden += range(row + 1, row + 1 + repeats)
            for cell in element:
                if (height := _number(cell, "rows-spanned")) > 1:
                    merges.append(((row, column), (row + height - 1, column)))
                column += _number(cell, "columns-repeated")
            row += repeats
            element.clear()
    return parts


def _number(element: Element, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))
