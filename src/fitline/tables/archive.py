"""A look inside a zipped workbook before it is loaded, since loading cannot be stopped.

The reader holds a whole sheet in memory as a dense block, so a small file could exhaust it. It
also reports a formula that has no saved result as an empty cell.
"""

import re
import zipfile
from collections.abc import Iterator
from html import unescape
from typing import IO, NamedTuple

import polars as pl

from fitline.errors import FitlineError
from fitline.messages import Message

MOST_MEGABYTES = 1000
MOST_SWELLING = 100  # past 100 MB; real sheets unpack to 5 to 30 times their size
MOST_CELLS = 50_000_000
_PIECE = 4 << 20
_UNSAVED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str"[^>]*><f[^<]*</f><v)[^>]*>'
    rb"<f[^>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>"
)


class Part(NamedTuple):
    """What one sheet's XML holds besides values."""

    has_merges: bool
    unsaved: dict[tuple[int, int], str]  # formulas with no result, by row and column from 0


def inspect(stream: IO[bytes], name: str | Message) -> dict[str, Part]:
    """Refuse a workbook that is past the limits, and else describe its sheets, by name."""
    with zipfile.ZipFile(stream) as archive:
        packed = sum(entry.compress_size for entry in archive.infolist())
        limit = min(MOST_MEGABYTES, max(100, MOST_SWELLING * packed // 10**6))
        if sum(entry.file_size for entry in archive.infolist()) > limit * 10**6:
            raise FitlineError("tables.too_large", path=name, limit=limit)
        parts = {}
        for path in archive.namelist():
            # Reading every part to its end also proves that its stated size is true.
            cells, parts[path] = _survey(_pieces(archive, path))
            if cells > MOST_CELLS:
                raise FitlineError("tables.too_wide", path=name, limit=MOST_CELLS)
        return {sheet: parts[path] for sheet, path in _sheet_paths(archive) if path in parts}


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


def _survey(pieces: Iterator[bytes]) -> tuple[int, Part]:
    height = width = repeated = 0
    has_merges, unsaved = False, {}
    for piece in pieces:
        has_merges |= b"mergeCell " in piece
        if b"-repeated=" in piece:
            repeated += _repeated_cells(piece)
        if b"</f>" in piece:
            for letters, row, formula in _UNSAVED.findall(piece):
                place = int(row) - 1, _position(letters.decode())
                unsaved[place] = "=" + unescape(formula.decode(errors="replace"))
        # Cells that only carry a style close at once, and take no room.
        xml = pl.Series([piece.decode(errors="replace")])
        far = xml.str.extract_all(r'c r="[A-Z]{2,3}[0-9]+"[^>]*[^/]>').explode().drop_nulls()
        letters = far.str.extract('"([A-Z]+)').unique()
        width = max([width, 26, *(_position(column) + 1 for column in letters)])
        last = re.findall(rb'c r="[A-Z]+(\d{1,12})"[^>]*(?<!/)>', _last_value(piece))
        height = max([height, *map(int, last)])
    return max(height * width, repeated), Part(has_merges, unsaved)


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
    from xml.etree.ElementTree import fromstring

    book, links = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
    if {book, links} <= set(archive.namelist()):
        targets = {
            link.get("Id"): link.get("Target", "") for link in fromstring(archive.read(links))
        }
        for sheet in fromstring(archive.read(book)).iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            yield (
                sheet.get("name", ""),
                "xl/" + targets.get(link, "").lstrip("/").removeprefix("xl/"),
            )
