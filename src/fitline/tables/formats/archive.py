"""A look inside a zipped workbook before it is loaded, since loading cannot be stopped.

The reader holds a whole sheet in memory as a dense block, so a small file could exhaust it. It
also says nothing of hidden rows, or of formulas that were saved without their results.
"""

import re
import zipfile
from collections.abc import Iterator
from html import unescape
from itertools import chain
from typing import IO
from xml.etree.ElementTree import fromstring

import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message
from fitline.tables.formats.sheet_parts import Part, open_document_parts, xlsb_sheets, xlsb_survey

MOST_MEGABYTES = 1000
MOST_SWELLING = 100  # past 100 MB; real sheets unpack to 5 to 30 times their size
MOST_CELLS = 50_000_000
_PIECE = 4 << 20
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str"[^>]*><f[^<]*</f><v)[^>]*>'
    rb"<f[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>"
)
_SAVED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]*><f(?![^>]*t="shared")[^>]*>([^<]*)</f><v>([^<]+)</v>'
)
# A library that cannot calculate asks the spreadsheet to, or is told to leave that to the user.
_NOT_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"|calcId="124519"[^>]*calcOnSave="0"')
_HIDDEN = re.compile(rb'<(?:\w+:)?row(?=[^>]* hidden="(?:1|true)")[^>]*? r="(\d{1,9})"')
_OPEN_EXTRAS = re.compile(rb'rows-spanned="(?!1")|:visibility="(?:collapse|filter)"')


def inspect(stream: IO[bytes], name: str | Message) -> dict[str, Part]:
    """Refuse a workbook that is past the limits, and else describe its sheets, by name."""
    with zipfile.ZipFile(stream) as archive:
        packed = sum(entry.compress_size for entry in archive.infolist())
        limit = min(MOST_MEGABYTES, max(100, MOST_SWELLING * packed // 10**6))
        if sum(entry.file_size for entry in archive.infolist()) > limit * 10**6:
            raise FitlineError("tables.too_large", path=name, limit=limit)
        is_locked = any(entry.flag_bits & 1 for entry in archive.infolist())
        if is_locked or b"encryption-data" in _whole(archive, "META-INF/manifest.xml"):
            raise FitlineError("tables.password", path=name)
        is_calculated = not _NOT_CALCULATED.search(_whole(archive, "xl/workbook.xml"))
        parts = {}
        for path in archive.namelist():
            # Reading every part to its end also proves that its stated size is true.
            if re.fullmatch(r"xl/worksheets/sheet\d+\.bin", path):
                cells, parts[path] = xlsb_survey(archive.read(path))
            else:
                cells, parts[path] = _survey(_pieces(archive, path), is_calculated)
            if cells > MOST_CELLS:
                raise FitlineError("tables.too_wide", path=name, limit=MOST_CELLS)
        if "content.xml" in parts:
            if not any(map(_OPEN_EXTRAS.search, _pieces(archive, "content.xml"))):
                return {}
            with archive.open("content.xml") as content:
                return open_document_parts(content)
        return {sheet: parts[path] for sheet, path in _sheet_paths(archive) if path in parts}


def _whole(archive: zipfile.ZipFile, path: str) -> bytes:
    return archive.read(path) if path in archive.namelist() else b""


def _pieces(archive: zipfile.ZipFile, path: str) -> Iterator[bytes]:
    """A part's XML, cut between rows."""
    with archive.open(path) as part:
        rest = b""
        while data := part.read(_PIECE):
            data = rest + data
            end = data.rfind(b"row>") + 4 if b"row>" in data else len(data)
            rest = data[end:]
            yield data[:end]
        yield rest


def _survey(pieces: Iterator[bytes], is_calculated: bool) -> tuple[int, Part]:
    height = width = repeated = 0
    has_merges, formulas, hidden = False, _Formulas(is_calculated), list[int]()
    for piece in pieces:
        has_merges |= b"mergeCell " in piece
        if b"-repeated=" in piece:
            repeated += _repeated_cells(piece)
        if b"</f>" in piece:
            formulas.add(piece)
        if b' hidden="1"' in piece or b' hidden="true"' in piece:
            hidden += map(int, _HIDDEN.findall(piece))
        # Cells that only carry a style close at once, and take no room.
        xml = pl.Series([piece.decode(errors="replace")])
        far = xml.str.extract_all(r'c r="[A-Z]{2,3}[0-9]+"[^>]*[^/]>').explode().drop_nulls()
        letters = far.str.extract('"([A-Z]+)').unique()
        width = max([width, 26, *(_position(column) + 1 for column in letters)])
        last = re.findall(rb'c r="[A-Z]+(\d{1,12})"[^>]*(?<!/)>', _last_value(piece))
        height = max([height, *map(int, last)])
    return max(height * width, repeated), Part(has_merges, (), formulas.unsaved(), hidden)


class _Formulas:
    """Finds the formulas that have no result.

    A library that cannot calculate saves nothing, or 0. Its caller may give it results, so a 0 is
    true if the same formula has another result elsewhere in its column.
    """

    def __init__(self, is_calculated: bool) -> None:
        self.is_calculated = is_calculated
        self.empty: list[tuple[bytes, bytes, bytes]] = []
        self.zeros: list[tuple[bytes, bytes, bytes]] = []
        self.given: set[tuple[bytes, bytes]] = set()

    def add(self, piece: bytes) -> None:
        self.empty += _UNSAVED.findall(piece)
        for letters, row, formula, result in () if self.is_calculated else _SAVED.findall(piece):
            if result == b"0":
                self.zeros.append((letters, row, formula))
            else:
                self.given.add(_shape(letters, formula))

    def unsaved(self) -> dict[tuple[int, int], str]:
        zeros = (cell for cell in self.zeros if _shape(cell[0], cell[2]) not in self.given)
        return {
            (int(row) - 1, _position(letters.decode())): "="
            + unescape(text.decode(errors="replace"))
            for letters, row, text in chain(self.empty, zeros)
        }


def _shape(letters: bytes, formula: bytes) -> tuple[bytes, bytes]:
    """What stays the same when a formula is filled down its column."""
    return letters, formula.translate(None, b"0123456789")


def _last_value(piece: bytes) -> bytes:
    end = max(piece.rfind(b"</c>"), piece.rfind(b":c>"))
    return piece[max(0, piece.rfind(b'c r="', 0, max(end, 0))) : max(end, 0)]


def _repeated_cells(piece: bytes) -> int:
    """How many filled cells the repeat counts of an OpenDocument sheet stand for."""
    total = 0
    for row in re.findall(rb"<table:table-row.*?</table:table-row>", piece, re.S):
        if b"value-type" in row:
            rows = re.search(rb'rows-repeated="(\d{1,18})', row)
            filled = row[: row.index(b">", row.rindex(b"value-type"))]
            columns = map(int, re.findall(rb'columns-repeated="(\d{1,18})', filled))
            total += int(rows[1] if rows else 1) * (sum(columns) + row.count(b"office:value-type"))
    return total


def _position(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1


def _sheet_paths(archive: zipfile.ZipFile) -> Iterator[tuple[str, str]]:
    for kind in ("xml", "bin"):
        book = _whole(archive, f"xl/workbook.{kind}")
        links = _whole(archive, f"xl/_rels/workbook.{kind}.rels")
        if book and links:
            targets = {link.get("Id"): link.get("Target", "") for link in fromstring(links)}
            for name, link in xlsb_sheets(book) if kind == "bin" else _xlsx_sheets(book):
                yield name, "xl/" + targets.get(link, "").lstrip("/").removeprefix("xl/")


def _xlsx_sheets(book: bytes) -> Iterator[tuple[str, str]]:
    for sheet in fromstring(book).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), "")
        yield sheet.get("name", ""), link
