"""Finding the one table in a zip archive."""

import re
import zipfile
from pathlib import PurePosixPath

from fitline.errors import FitlineError
from fitline.tables.formats.signatures import format_of
from fitline.tables.layout.header import find_layout
from fitline.tables.options import ReadOptions
from fitline.tables.source import ByteSource
from fitline.tables.text.delimited import Delimited

# Folders, and what operating systems and Office leave in them.
_LITTER = re.compile(r"(?:^|/)(?:$|__MACOSX/|\.[^./]|~\$|(?:thumbs\.db|desktop\.ini)$)", re.I)
_DOCUMENT = re.compile(
    r"(?:read_?me|licen[cs]e|copying|citation|changelog)(?:\.txt)?"
    r"|.*\.(?:pdf|docx?|odt|rtf|pptx?|md|rst|tex|bib|html?|xml|json|ya?ml|log|url|png|jpe?g|gif|svg"
    r"|do|dct|sps|spv|sas|sas7bcat|r|rmd|py|ipynb|m|sql|names)",
    re.I,
)
_WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml", "encrypted-package")
_OTHER_DOCUMENTS = {"word/document.xml": "Word", "ppt/presentation.xml": "PowerPoint"}
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED = 1  # a bit of an entry's flags
MOST_NAMED = 10


def is_workbook(source: ByteSource) -> bool:
    return any(entry.filename.lower() in _WORKBOOK_PARTS for entry in _entries(source))


def table_in(source: ByteSource) -> ByteSource:
    """The archive's only file, or its only one that is not documentation."""
    entries = [e for e in _entries(source) if not _LITTER.search(_path(e))]
    for entry in entries:
        if program := _OTHER_DOCUMENTS.get(entry.filename):
            raise FitlineError("formats.document", path=source.name, program=program)
    if len(entries) > 1:
        entries = [e for e in entries if not _DOCUMENT.fullmatch(PurePosixPath(_path(e)).name)]
    if 1 < len(entries) <= MOST_NAMED:
        entries = [entry for entry in entries if not _is_prose(source, entry)] or entries
    if not entries:
        raise FitlineError("formats.no_table", path=source.name)
    if len(entries) > 1:
        names = [entry.filename for entry in entries[:MOST_NAMED]]
        names += ["…"] * (len(entries) > MOST_NAMED)
        raise FitlineError("formats.several", path=source.name, count=len(entries), names=names)
    return _member(source, entries[0])


def _entries(source: ByteSource) -> list[zipfile.ZipInfo]:
    with source.explained(), source.open() as stream:
        try:
            return zipfile.ZipFile(stream).infolist()
        except (zipfile.BadZipFile, NotImplementedError) as error:
            raise FitlineError("formats.bad_zip", path=source.name) from error


def _path(entry: zipfile.ZipInfo) -> str:
    return entry.filename.replace("\\", "/")


def _member(source: ByteSource, entry: zipfile.ZipInfo) -> ByteSource:
    if entry.flag_bits & _ENCRYPTED:
        raise FitlineError("tables.password", path=source.name)
    if entry.compress_type not in _METHODS:
        raise FitlineError("formats.zip_method", path=source.name)
    return source.member(entry)


def _is_prose(source: ByteSource, entry: zipfile.ZipInfo) -> bool:
    """Whether a file whose name leaves it open is empty, or text with no column of numbers."""
    if PurePosixPath(_path(entry)).suffix.lower() not in ("", ".txt"):
        return False
    if not entry.file_size:
        return True
    member = _member(source, entry)
    if format_of(member) != "text":
        return False
    try:
        top = Delimited(member, ReadOptions()).top
        return not (top and find_layout(top, None, ()).numeric)
    except FitlineError:
        # It may be a table that needs an option, and no table is passed over in silence.
        return False
